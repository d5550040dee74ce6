//! The values that were set outside Terraform. Nobody has marked them, and any may be a secret.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{Secrets, embedded_json};
use crate::terraform::plan::Plan;

/// Adds each value that the refresh found and that no apply has put anywhere in the state.
pub fn add_all(secrets: &mut Secrets, plan: &Plan) {
    let drifts = &plan.resource_drift;
    let drifted: HashSet<_> = drifts
        .iter()
        .map(|drift| (drift.unit, &drift.address))
        .collect();
    let mut found: BTreeSet<_> = drifts
        .iter()
        .flat_map(|drift| leaves(&drift.change.after.value()))
        .collect();
    let others = plan.resource_changes.iter();
    let others = others.filter(|resource| !drifted.contains(&(resource.unit, &resource.address)));
    for resource in drifts.iter().chain(others) {
        if found.is_empty() {
            break;
        }
        for applied in leaves(&resource.change.before.value()) {
            found.remove(&applied);
        }
    }
    found.iter().for_each(|text| secrets.add(text));
}

/// The strings and numbers in a value. A string that holds JSON, such as a policy, is taken apart.
fn leaves(value: &Value) -> BTreeSet<String> {
    match value {
        Value::Null | Value::Bool(_) => BTreeSet::new(),
        Value::Number(number) => [number.to_string()].into(),
        Value::String(text) => match embedded_json(text) {
            Some(document) => leaves(&document),
            None => [text.clone()].into(),
        },
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values().flat_map(leaves).collect(),
    }
}
