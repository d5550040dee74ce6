//! Takes an address such as `module.api["eu"].aws_iam_role.this[0]` apart.

use hcl_edit::expr::{Expression, TraversalOperator};

use crate::error::{Error, Result};
use crate::terraform::evaluate::Value;

/// One name of an address, with the index that follows it.
pub struct AddressPart {
    pub name: String,
    pub key: Option<Value>,
}

pub fn parse(address: &str) -> Result<Vec<AddressPart>> {
    // An address can hold a secret, so the error does not quote it.
    let unreadable = || Error::new("cannot read an address in the plan").help("upgrade lambdaseal");
    let expression = address.parse().map_err(|_| unreadable())?;
    parts(&expression).ok_or_else(unreadable)
}

/// None if the expression is not an address.
pub fn parts(expression: &Expression) -> Option<Vec<AddressPart>> {
    let traversal = expression.as_traversal()?;
    let part = |name: &str| AddressPart {
        name: name.to_owned(),
        key: None,
    };
    let mut parts = vec![part(traversal.expr.as_variable()?)];
    for operator in &traversal.operators {
        let key = match operator.value() {
            TraversalOperator::GetAttr(name) => {
                parts.push(part(name));
                continue;
            }
            TraversalOperator::Index(Expression::String(key)) => key.value().clone(),
            TraversalOperator::Index(Expression::Number(place)) => place.value().to_string(),
            _ => return None,
        };
        parts.last_mut()?.key = Some(Value::text(&key));
    }
    Some(parts)
}

pub fn names(parts: &[AddressPart]) -> Vec<&str> {
    parts.iter().map(|part| part.name.as_str()).collect()
}
