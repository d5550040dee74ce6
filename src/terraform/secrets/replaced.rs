//! The values that secrets replace. After a rotation, nothing else says that the old one was secret.

use std::collections::HashSet;

use serde_json::Value;

use super::{Secrets, embedded_json};
use crate::terraform::plan::{Change, Plan};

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
    // Drift ends where the changes begin, so it leads one step further back.
    add_from(
        secrets,
        plan.resource_drift.iter().map(|drift| &drift.change),
    );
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
