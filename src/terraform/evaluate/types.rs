//! What a variable's `type` does to its value: defaults of `optional` attributes, and conversions.

use hcl_edit::expr::Expression;

use super::{Evaluation, KnownContents, Value};
use crate::terraform::config::plain_key;

/// The value as the module sees it. Where its shape is not known, the whole type counts.
pub fn convert(value: &Value, kind: &Expression, evaluation: &mut Evaluation) -> Value {
    converted(value, kind, evaluation)
        .unwrap_or_else(|| Value::derived("convert", [value, &evaluation.value(kind)]))
}

fn converted(value: &Value, kind: &Expression, evaluation: &mut Evaluation) -> Option<Value> {
    let (name, parameters) = parts(kind)?;
    let mut items = |kind| {
        let entries = value.entries()?.into_iter();
        let items = entries.map(|(_, item)| convert(&item, kind, evaluation));
        Some(items.collect::<Vec<_>>())
    };
    Some(match (name, &parameters[..], value.known()) {
        ("any", ..)
        | (.., KnownContents::Null | KnownContents::Artifacts)
        | ("string", _, KnownContents::Text(_))
        | ("number", _, KnownContents::Integer(_))
        | ("bool", _, KnownContents::Bool(_)) => value.clone(),
        ("string", ..) => Value::text(&value.to_text()?),
        ("list", [kind], _) => Value::list(items(kind)?),
        ("set", [kind], _) => match items(kind) {
            Some(items) => Value::set(&Value::list(items)),
            None => Value::set(&Value::derived("convert", [value, &evaluation.value(kind)])),
        },
        ("map", [kind], KnownContents::Map(entries)) => {
            Value::map(entries.keys().cloned().zip(items(kind)?).collect())
        }
        ("object", [Expression::Object(attributes)], KnownContents::Map(given)) => {
            let attributes = attributes.iter().map(|(name, kind)| {
                let name = plain_key(name)?;
                let given = given.get(name).cloned().unwrap_or_else(Value::null);
                Some((name.to_owned(), attribute(given, kind.expr(), evaluation)))
            });
            Value::map(attributes.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

fn attribute(given: Value, kind: &Expression, evaluation: &mut Evaluation) -> Value {
    match parts(kind).as_ref().map(|(name, rest)| (*name, &rest[..])) {
        Some(("optional", [kind])) => convert(&given, kind, evaluation),
        Some(("optional", [kind, default])) => {
            let value = or_default(given, evaluation.value(default));
            convert(&value, kind, evaluation)
        }
        _ => convert(&given, kind, evaluation),
    }
}

/// The default in place of null. An unknown value may turn out to be null.
pub fn or_default(given: Value, default: Value) -> Value {
    match given.known() {
        KnownContents::Null => default,
        _ if given.may_be_null() => Value::derived("or", [&given, &default]),
        _ => given,
    }
}

/// `list(string)` is `list` with one parameter.
fn parts(kind: &Expression) -> Option<(&str, Vec<&Expression>)> {
    match kind {
        Expression::Variable(name) => Some((name.as_str(), Vec::new())),
        Expression::FuncCall(call) => Some((call.name.name.as_str(), call.args.iter().collect())),
        _ => None,
    }
}
