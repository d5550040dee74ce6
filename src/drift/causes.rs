//! Tells apart, in a plan, what was changed outside Terraform and what was never applied.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::records::record::Patterns;
use crate::records::record::planned::is_empty;
use crate::terraform::plan::{Action, Change, Plan, ResourceChange};

/// What the provider reads back of a function's code, in those versions that do.
const CODE_HASHES: [&str; 2] = ["code_sha256", "source_code_hash"];
/// What else it reads back once new code is deployed.
const CODE_STAMPS: [&str; 5] = [
    "last_modified",
    "qualified_arn",
    "qualified_invoke_arn",
    "source_code_size",
    "version",
];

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
    let is_placeholder = |change: &ResourceChange| {
        let after = change.change.after.value();
        after["s3_key"]
            .as_str()
            .is_some_and(|key| placeholders.contains(&key))
    };
    let (mut over_placeholders, mut deploys) = (Vec::new(), Vec::new());
    for drift in &plan.resource_drift {
        let traces = traces_of_a_deploy(drift);
        if is_placeholder(drift) {
            over_placeholders.extend_from_slice(&traces);
        }
        deploys.extend(traces);
    }
    for change in plan.effective().filter(|change| change.mode != "data") {
        let address = change.address.clone();
        let is_placeholder = is_placeholder(change);
        let is_ignored = |difference: &DriftDifference| {
            ignore.cover(&format!("{address}{}", difference.path))
                || (is_placeholder && difference.is_in(&CODE_HASHES))
                || difference.echoes(&over_placeholders)
        };
        let (ignored, paths): (Vec<_>, Vec<_>) = differences(&change.change)
            .into_iter()
            .partition(is_ignored);
        let known: Vec<_> = paths
            .iter()
            .filter(|difference| difference.values.is_some())
            .collect();
        let is_edit = change.action() == Action::Update || change.action().replaces();
        let drift = drifts.get(&change.address);
        let drifted = drift.map_or(Vec::new(), |drift| differences(&drift.change));
        let undoes_drift = known.iter().any(|ours| {
            let mut theirs = drifted.iter();
            ours.echoes(&deploys) || theirs.any(|theirs| ours.attribute() == theirs.attribute())
        });
        // A `local_file`, for one, is gone from every fresh checkout.
        let is_gone = drift.is_some_and(|drift| drift.action() == Action::Delete);
        if (is_edit && known.is_empty() && !ignored.is_empty())
            || (is_gone && ignore.cover(&address))
        {
            any_ignored = true;
        } else if is_gone || (is_edit && undoes_drift) {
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
    // An output that only repeats a function's new version or date is catching up with the cloud.
    let outputs = plan.output_changes.iter().filter(|output| {
        let action = output.change.action();
        let found = differences(&output.change);
        let is_echo =
            !found.is_empty() && found.iter().all(|difference| difference.echoes(&deploys));
        action != Action::NoOp && !(action == Action::Update && is_echo)
    });
    knock_on.extend(outputs.map(|output| format!("output.{}", output.name)));
    // These follow from another change, if there is one to follow from.
    if causes.outside.is_empty() && !any_ignored {
        causes.unapplied.extend(knock_on);
    }
    causes
}

#[derive(Clone)]
struct DriftDifference {
    /// Such as `.environment[0].variables.MODE`.
    path: String,
    /// The old and the new, if the plan knows the new.
    values: Option<(Value, Value)>,
}

impl DriftDifference {
    fn attribute(&self) -> Option<&str> {
        self.path.split(['.', '[']).nth(1)
    }

    fn is_in(&self, attributes: &[&str]) -> bool {
        self.attribute()
            .is_some_and(|name| attributes.contains(&name))
    }

    /// Whether it goes from the same value to the same value as one of these.
    fn echoes(&self, others: &[Self]) -> bool {
        self.values.is_some() && others.iter().any(|other| other.values == self.values)
    }
}

fn traces_of_a_deploy(drift: &ResourceChange) -> Vec<DriftDifference> {
    if drift.kind != "aws_lambda_function" {
        return Vec::new();
    }
    let mut found = differences(&drift.change);
    found.retain(|difference| difference.is_in(&CODE_HASHES) || difference.is_in(&CODE_STAMPS));
    found
}

fn differences(change: &Change) -> Vec<DriftDifference> {
    let (values, mut found) = (change.values(), Vec::new());
    if !matches!(change.action(), Action::Create | Action::Delete) {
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
    found: &mut Vec<DriftDifference>,
) {
    match (before, after) {
        _ if *unknown == true => found.push(DriftDifference { path, values: None }),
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
        // The first refresh after a create turns null into `{}` or `[]`.
        _ if before != after && !(is_empty(before) && is_empty(after)) => {
            let values = Some((before.clone(), after.clone()));
            found.push(DriftDifference { path, values });
        }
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
    fn a_value_that_is_not_an_object_is_compared_whole() {
        let change = update("f.a", json!(true), json!(false));
        assert_eq!(check(&[change], &[]).1, ["f.a"]);
    }

    #[test]
    fn a_refresh_that_only_fills_in_an_empty_value_explains_nothing() {
        let tags = |from, to| update("f.a", json!({"tags": from}), json!({"tags": to}));
        let (merged, refreshed) = (
            tags(json!({}), json!({"A": "b"})),
            tags(json!(null), json!({})),
        );
        assert_eq!(check(&[merged], &[refreshed]).1, ["f.a"]);
    }

    #[test]
    fn what_follows_code_deployed_by_hand_was_not_merged() {
        for (key, outside) in [("stand-in.zip", &[][..]), ("real.zip", &["alias.a"])] {
            let function = |version| json!({"s3_key": key, "version": version});
            let mut deploy = update("f.a", function("1"), function("2"));
            deploy["type"] = json!("aws_lambda_function");
            let alias = update("alias.a", json!({"to": "1"}), json!({"to": "2"}));
            let output =
                |after| json!({"actions": ["update"], "before": {"v": "1"}, "after": {"v": after}});
            let causes_of = |changes, outputs| {
                let plan = json!({"format_version": "1.2", "resource_drift": [deploy],
                    "resource_changes": changes, "output_changes": outputs});
                causes(
                    &Plan::parse(plan.to_string()).unwrap(),
                    &[],
                    &["stand-in.zip"],
                )
            };
            let found = causes_of(json!([alias]), json!({}));
            assert!(
                found.outside == outside && found.unapplied.is_empty(),
                "{found:?}"
            );
            let found = causes_of(
                json!([]),
                json!({"echo": output("2"), "edited": output("9")}),
            );
            assert_eq!(found.unapplied, ["output.edited"]);
        }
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
