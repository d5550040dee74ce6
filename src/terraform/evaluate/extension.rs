//! More that an evaluator can work out, for a caller that wants contents and stores no digest.
//!
//! Knowing a value changes the digest of what is made from it, and stored digests must stay as they
//! are. So only an evaluator that is given an [`Extension`] reads heredocs and calls these functions.

use super::{ModuleInstance, Value};

/// Gives a value to a reference that is otherwise unknown, such as a resource's attribute. It takes
/// and returns what [`Scope::reference`](super::Scope::reference) does.
pub type Extension = fn(&ModuleInstance, &str, &[Value]) -> Option<(Value, usize)>;

/// Functions that often make the name or the path of a Lambda function.
pub fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    match (name, arguments) {
        ("split", [separator, text]) => {
            let separator = separator.as_str().filter(|text| !text.is_empty())?;
            let parts = text.as_str()?.split(separator);
            Some(Value::list(parts.map(Value::text).collect()))
        }
        ("element", [items, index]) => {
            let (items, index) = (items.as_list()?, index.to_text()?.parse::<usize>().ok()?);
            items.get(index.checked_rem(items.len())?).cloned()
        }
        ("trimspace", [text]) => Some(Value::text(text.as_str()?.trim())),
        _ => None,
    }
}
