//! Tells apart, in a plan, what was changed outside Terraform and what was never applied.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::review::record::Patterns;
use crate::terraform::plan::{Action, Plan, ResourceChange};

/// What the provider reads back of a function's code, in those versions that do.
const CODE_HASHES: [&str; 2] = ["code_sha256", "source_code_hash"];

/// Addresses, by why the plan changes them.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Causes {
    pub outside: Vec<String>,
    pub unapplied: Vec<String>,
}

/// `placeholders` are keys: code that runs in the place of one is not drift.
pub fn causes(plan: &Plan, ignore: &[String], placeholders: &[&str]) -> Causes {
    let ignore = Patterns::new(ignore);
    let drifts = plan.resource_drift.iter();
    let drifts: BTreeMap<_, _> = drifts.map(|drift| (&drift.address, drift)).collect();
    let (mut causes, mut knock_on) = (Causes::default(), Vec::new());
    let mut any_ignored = false;
    for change in plan.effective().filter(|change| change.mode != "data") {
        let address = change.address.clone();
        let key = change.change.after.value()["s3_key"].take();
        let is_placeholder = key.as_str().is_some_and(|key| placeholders.contains(&key));
        let is_ignored = |path: &str| {
            ignore.cover(&format!("{address}{path}"))
                || (is_placeholder && CODE_HASHES.contains(&&path[1..]))
        };
        let (ignored, paths): (Vec<_>, Vec<_>) = differences(change)
            .into_iter()
            .partition(|d| is_ignored(&d.path));
        let known: Vec<_> = paths.iter().filter(|difference| difference.known).collect();
        let is_edit = change.action() == Action::Update || change.action().replaces();
        let drift = drifts.get(&change.address);
        let drifted = drift.map(|drift| differences(drift)).unwrap_or_default();
        let undoes_drift = known.iter().any(|ours| {
            drifted
                .iter()
                .any(|theirs| ours.attribute() == theirs.attribute())
        });
        if is_edit && known.is_empty() && !ignored.is_empty() {
            any_ignored = true;
        } else if drift.is_some_and(|drift| drift.action() == Action::Delete)
            || (is_edit && undoes_drift)
        {
            causes.outside.push(address);
        } else if is_edit
            && known.is_empty()
            && !paths.is_empty()
            && change.action_reason.as_deref() != Some("replace_because_tainted")
        {
            knock_on.push(address);
        } else {
            causes.unapplied.push(address);
        }
    }
    let outputs = plan
        .output_changes
        .iter()
        .filter(|output| output.change.action() != Action::NoOp);
    knock_on.extend(outputs.map(|output| format!("output.{}", output.name)));
    // These follow from another change, if there is one to follow from.
    if causes.outside.is_empty() && !any_ignored {
        causes.unapplied.extend(knock_on);
    }
    causes
}

struct Difference {
    /// Such as `.environment[0].variables.MODE`.
    path: String,
    /// Whether the plan knows the new value.
    known: bool,
}

impl Difference {
    fn attribute(&self) -> Option<&str> {
        self.path.split(['.', '[']).nth(1)
    }
}

fn differences(change: &ResourceChange) -> Vec<Difference> {
    let values = change.change.values();
    let mut found = Vec::new();
    if values.before.is_object() && values.after.is_object() {
        compare(
            &values.before,
            &values.after,
            &values.after_unknown,
            String::new(),
            &mut found,
        );
    }
    found
}

fn compare(
    before: &Value,
    after: &Value,
    unknown: &Value,
    path: String,
    found: &mut Vec<Difference>,
) {
    match (before, after) {
        _ if *unknown == true => found.push(Difference { path, known: false }),
        (Value::Object(old), Value::Object(new)) => {
            let unknowns = unknown
                .as_object()
                .into_iter()
                .flat_map(|marks| marks.keys());
            let keys: std::collections::BTreeSet<_> =
                old.keys().chain(new.keys()).chain(unknowns).collect();
            for key in keys {
                compare(
                    &before[key],
                    &after[key],
                    &unknown[key],
                    format!("{path}.{key}"),
                    found,
                );
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            for index in 0..old.len().max(new.len()) {
                compare(
                    &before[index],
                    &after[index],
                    &unknown[index],
                    format!("{path}[{index}]"),
                    found,
                );
            }
        }
        _ if before != after => found.push(Difference { path, known: true }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn update(address: &str, before: Value, after: Value) -> Value {
        json!({"address": address, "mode": "managed", "change": {"actions": ["update"],
            "before": before, "after": after, "after_unknown": {"modified": true}}})
    }

    fn check(changes: &[Value], drift: &[Value]) -> (Vec<String>, Vec<String>) {
        let plan =
            json!({"format_version": "1.2", "resource_changes": changes, "resource_drift": drift});
        let plan = Plan::parse(plan.to_string()).unwrap();
        let causes = causes(&plan, &["f.a.tags.Stamp".to_owned()], &["stand-in.zip"]);
        (causes.outside, causes.unapplied)
    }

    #[test]
    fn a_change_is_from_outside_only_if_it_undoes_what_drifted() {
        let memory = |from, to| update("f.a", json!({"memory": from}), json!({"memory": to}));
        let date = update("f.a", json!({"date": 1}), json!({"date": 2}));
        let follower = update("alias.a", json!({}), json!({}));
        let (a, none) = (vec!["f.a".to_owned()], Vec::new());
        assert_eq!(
            check(&[memory(512, 128), follower], &[memory(128, 512)]),
            (a.clone(), none.clone())
        );
        assert_eq!(
            check(&[memory(128, 256)], std::slice::from_ref(&date)),
            (none.clone(), a)
        );
        assert_eq!(check(&[], &[date]), (none.clone(), none));
    }

    #[test]
    fn ignored_attributes_and_code_over_a_placeholder_are_not_drift() {
        let stamp = |at| json!({"tags": {"Stamp": at}});
        assert_eq!(
            check(&[update("f.a", stamp(1), stamp(2))], &[]),
            Default::default()
        );
        for (key, outside) in [("stand-in.zip", 0), ("real.zip", 1)] {
            let code = |hash| json!({"s3_key": key, "code_sha256": hash});
            let (change, drift) = (
                update("f.a", code(2), code(1)),
                update("f.a", code(1), code(2)),
            );
            assert_eq!(check(&[change], &[drift]).0.len(), outside);
        }
    }
}
