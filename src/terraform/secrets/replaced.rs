//! The values that secrets replace. After a rotation, nothing else says that the old one was secret.

use std::collections::HashSet;

use serde_json::Value;

use super::{Secrets, embedded_json, environments};
use crate::terraform::plan::{Change, Configurations, Plan};

/// A shorter text has no room for a password and something else.
const SHORTEST_COMPOSED: usize = 8;

/// Adds each old value whose place a secret takes.
pub fn add(secrets: &mut Secrets, plan: &Plan) {
    let deferred = plan.deferred_changes.iter();
    let resources = plan
        .effective()
        .chain(deferred.map(|deferred| &deferred.resource_change));
    let outputs = plan.output_changes.iter().map(|output| &output.change);
    add_from(
        secrets,
        resources.map(|resource| &resource.change).chain(outputs),
    );
    add_before_unknowns(secrets, plan);
    // Drift ends where the changes begin, so it leads one step further back.
    add_from(
        secrets,
        plan.resource_drift.iter().map(|drift| &drift.change),
    );
}

/// Adds the old texts of attributes that become unknown and may be made from a secret variable, as with
/// `"app:${var.password}@${aws_db_instance.new.address}"`. No new text shows where the secret stands.
fn add_before_unknowns(secrets: &mut Secrets, plan: &Plan) {
    let variables = plan.units.iter().flat_map(|unit| &unit.variables);
    let hidden = variables.filter(|(_, value)| holds_secret(secrets, &value.value()));
    let hidden: Vec<String> = hidden.map(|(name, _)| format!("\"var.{name}\"")).collect();
    if hidden.is_empty() {
        return;
    }
    let (mut configurations, mut old_texts) = (Configurations::default(), Vec::new());
    for resource in plan.effective() {
        let Some((_, block)) = configurations.of(plan, resource) else {
            continue;
        };
        // The plan does not say what a local or a module's variable is made from.
        let mut signs = vec!["\"local.", "\"each.", "\"module."];
        match resource.module_address {
            Some(_) => signs.push("\"var."),
            None => signs.extend(hidden.iter().map(String::as_str)),
        }
        let values = resource.change.values();
        for (name, expression) in block["expressions"].as_object().into_iter().flatten() {
            let expression = expression.to_string();
            if signs.iter().any(|sign| expression.contains(sign)) {
                texts_where(
                    &values.before[name],
                    &values.after_unknown[name],
                    &mut old_texts,
                );
            }
        }
    }
    let names = environments::resource_names(plan);
    for text in old_texts {
        // An address may have a login or a query in it.
        let is_name = names.contains(&text) && !text.contains(['@', '=']);
        if text.len() >= SHORTEST_COMPOSED && !is_name {
            secrets.add(text);
        }
    }
}

/// The strings of a value that a mask marks one by one. A collection that is unknown as a whole is
/// shown without its old items.
fn texts_where(value: &Value, mask: &Value, found: &mut Vec<String>) {
    match mask {
        Value::Bool(true) => found.extend(value.as_str().map(str::to_owned)),
        Value::Array(masks) => {
            for (index, mask) in masks.iter().enumerate() {
                texts_where(&value[index], mask, found);
            }
        }
        Value::Object(masks) => {
            for (key, mask) in masks {
                texts_where(&value[key], mask, found);
            }
        }
        _ => {}
    }
}

fn add_from<'a>(secrets: &mut Secrets, changes: impl Iterator<Item = &'a Change>) {
    let mut old_values = Vec::new();
    for change in changes {
        let (before, after) = (change.before.text(), change.after.text());
        if before != after && before != "null" && after != "null" {
            let (before, after) = (change.before.value(), change.after.value());
            find(secrets, &before, &after, &mut old_values);
        }
    }
    for value in &old_values {
        secrets.add_value(value);
    }
}

fn find(secrets: &Secrets, before: &Value, after: &Value, found: &mut Vec<Value>) {
    match (before, after) {
        _ if before == after || before.is_null() => {}
        _ if secrets.is_copy(after) => found.push(before.clone()),
        (Value::Object(_), Value::Object(fields)) => {
            for (key, field) in fields {
                find(secrets, &before[key], field, found);
            }
        }
        (Value::Array(old_items), Value::Array(new_items)) => {
            find_in_list(secrets, old_items, new_items, found);
        }
        (Value::String(old), Value::String(new)) => {
            match (embedded_json(old), embedded_json(new)) {
                (Some(old), Some(new)) => find(secrets, &old, &new, found),
                _ => found.extend(
                    replaced_parts(secrets, old, new)
                        .into_iter()
                        .map(Value::from),
                ),
            }
        }
        _ if holds_secret(secrets, after) => found.push(before.clone()),
        _ => {}
    }
}

/// A set is ordered by its values, so a new item may replace any of those that go.
fn find_in_list(secrets: &Secrets, before: &[Value], after: &[Value], found: &mut Vec<Value>) {
    let [old_items, new_items] = [before, after].map(HashSet::<&Value>::from_iter);
    for new in new_items.difference(&old_items) {
        if holds_secret(secrets, new) {
            for old in old_items.difference(&new_items) {
                find(secrets, old, new, found);
            }
        }
    }
}

fn holds_secret(secrets: &Secrets, value: &Value) -> bool {
    secrets.is_copy(value) || !secrets.find(&value.to_string()).is_empty()
}

/// The parts of an old text that stand where the new one has secrets: `first` of `app:first@db`, if
/// that becomes `app:SECRET@db`. Of several lines, it is each line that goes.
fn replaced_parts<'a>(secrets: &Secrets, old: &'a str, new: &str) -> Vec<&'a str> {
    let mut places = secrets.find(new);
    places.retain(|place| !old.contains(&new[place.clone()]));
    let (Some(first), Some(last)) = (places.first(), places.last()) else {
        return Vec::new();
    };
    let (start, end) = (&new[..first.start], &new[last.end..]);
    let same_start = old.chars().zip(start.chars());
    let same_start = same_start.take_while(|(left, right)| left == right);
    let rest = &old[same_start.map(|(left, _)| left.len_utf8()).sum()..];
    let same_end = rest.chars().rev().zip(end.chars().rev());
    let same_end = same_end.take_while(|(left, right)| left == right);
    let middle = &rest[..rest.len() - same_end.map(|(left, _)| left.len_utf8()).sum::<usize>()];
    let kept: HashSet<&str> = new.lines().collect();
    middle.lines().filter(|line| !kept.contains(line)).collect()
}
