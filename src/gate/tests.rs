//! One review held against one fresh plan. `model` has the histories.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::check::{self, ReviewedSteps};
use super::path::{Author, ReviewedStep};
use super::{Base, Fault, PlannedCode, StackFacts, own_changes};
use crate::records::record::planned::{VALUE, is_blank, is_entry};
use crate::records::record::{Changes, FullPlan, Salt};
use crate::terraform::plan::Plan;
use crate::terraform::secrets::Secrets;

fn parse(document: &Value) -> Plan {
    Plan::parse(document.to_string()).unwrap()
}

fn plan(changes: &[Value]) -> Value {
    json!({"format_version": "1.2", "planned_values": {}, "resource_changes": changes})
}

fn change(address: &str, actions: &str, before: Value, after: Value) -> Value {
    let (kind, name) = address.split_once('.').unwrap();
    let actions: Vec<_> = actions.split(',').collect();
    json!({
        "address": address, "mode": "managed", "type": kind, "name": name,
        "change": {"actions": actions, "before": before, "after": after, "after_unknown": {}},
    })
}

fn with(mut value: Value, pointer: &str, key: &str, new: Value) -> Value {
    value.pointer_mut(pointer).unwrap()[key] = new;
    value
}

/// Each fault with its attribute, or with "" if it is about a whole object.
type Faults = Vec<(String, Fault)>;

fn judge(reviewed: &Value, fresh: &Value, has_begun: bool, ignore: &[String]) -> Faults {
    let (reviewed, fresh, secrets) = (parse(reviewed), parse(fresh), Secrets::default());
    let full_plan = |plan| FullPlan {
        plan,
        secrets: &secrets,
        source: None,
    };
    let (code, stack) = (PlannedCode::new(), StackFacts::default());
    let none = Changes::none(Salt::random().unwrap(), ignore, false);
    let own = own_changes(
        full_plan(&reviewed),
        &code,
        &Base::default(),
        &stack,
        none,
        &|_name| false,
    );
    let changes =
        &serde_json::from_slice(&serde_json::to_vec(&own.unwrap().changes).unwrap()).unwrap();
    let reviewed = ReviewedSteps {
        steps: vec![ReviewedStep {
            changes,
            author: Author::Pull(1),
            has_begun,
        }],
        accepts_merged_code: false,
    };
    let found = check::compare(&reviewed, full_plan(&fresh), &code, &stack).unwrap();
    let faults = found.differences.iter().map(|difference| {
        let name = difference.attribute().unwrap_or_default();
        let name = if is_entry(name) { VALUE } else { name };
        (name.to_owned(), difference.fault.clone())
    });
    faults.collect()
}

fn exact(reviewed: &[Value], fresh: &[Value]) -> Faults {
    judge(&plan(reviewed), &plan(fresh), false, &[])
}

fn resumed(reviewed: &[Value], fresh: &[Value]) -> Faults {
    judge(&plan(reviewed), &plan(fresh), true, &[])
}

fn fault(name: &str, fault: Fault) -> Faults {
    vec![(name.into(), fault)]
}

fn after(name: &str) -> Faults {
    fault(name, Fault::OtherValue)
}

#[test]
fn an_attribute_that_does_not_change_is_not_under_review() {
    let update = |other| {
        change(
            "q.a",
            "update",
            json!({"x": 1, "y": other}),
            json!({"x": 2, "y": other}),
        )
    };
    assert_eq!(exact(&[update("old")], &[update("merged")]), []);
}

#[test]
fn an_unknown_may_become_known_but_not_the_reverse() {
    let known = change("q.a", "create", json!(null), json!({"x": 1}));
    let unknown = change("q.a", "create", json!(null), json!({}));
    let unknown = with(unknown, "/change/after_unknown", "x", json!(true));
    let (known, unknown) = (&[known], &[unknown]);
    assert_eq!(exact(unknown, known), []);
    assert_eq!(exact(known, unknown), after("x"));
}

#[test]
fn what_was_left_to_the_provider_may_not_be_set_after_the_review() {
    let open = change("q.a", "create", json!(null), json!({}));
    let reviewed = plan(&[with(open, "/change/after_unknown", "policy", json!(true))]);
    let fresh = plan(&[change("q.a", "create", json!(null), json!({"policy": "*"}))]);
    let resource = json!({"address": "q.a", "expressions": {"policy": {"constant_value": "*"}}});
    let configuration = json!({"root_module": {"resources": [resource]}});
    let written = with(fresh.clone(), "", "configuration", configuration);
    for has_begun in [false, true] {
        assert_eq!(judge(&reviewed, &fresh, has_begun, &[]), []);
        let faults = judge(&reviewed, &written, has_begun, &[]);
        assert_eq!(faults, fault("policy", Fault::Expression));
    }
}

#[test]
fn only_the_changing_entries_of_an_output_are_under_review() {
    let output = |before: Value, after: Value, unknown: Value| {
        let change = json!({"hashes": {
            "actions": ["update"], "before": before, "after": after, "after_unknown": unknown,
        }});
        with(plan(&[]), "", "output_changes", change)
    };
    let known = |[a, b]: [u8; 2], [new_a, new_b]: [u8; 2]| {
        let (before, after) = (json!({"a": a, "b": b}), json!({"a": new_a, "b": new_b}));
        output(before, after, json!(false))
    };
    let judge = |reviewed: &Value, fresh| judge(reviewed, &fresh, false, &[]);
    let reviewed = &known([1, 1], [2, 1]);
    assert_eq!(judge(reviewed, known([1, 7], [2, 7])), []);
    assert_eq!(
        judge(reviewed, known([1, 1], [2, 7])),
        fault("value", Fault::Extra)
    );
    assert_eq!(judge(reviewed, known([1, 1], [3, 1])), after("value"));
    assert_eq!(
        judge(reviewed, known([3, 1], [2, 1])),
        fault("value", Fault::OffPath)
    );
    let unknown = output(json!({"a": 1, "b": 1}), json!(null), json!(true));
    assert_eq!(judge(&unknown, reviewed.clone()), []);
    assert_ne!(judge(reviewed, unknown), []);
}

#[test]
fn a_resumed_create_may_be_an_update_or_a_tainted_replacement() {
    let values = |size| json!({"size": size, "name": "a"});
    let create = &[change("q.a", "create", json!(null), values(1))];
    let update = |size| [change("q.a", "update", json!({"name": "a"}), values(size))];
    assert_eq!(resumed(create, &update(1)), []);
    assert_eq!(resumed(create, &update(2)), after("size"));

    let replace = change("q.a", "delete,create", values(1), values(1));
    let tainted = with(
        replace.clone(),
        "",
        "action_reason",
        json!("replace_because_tainted"),
    );
    assert_eq!(resumed(create, &[tainted]), []);
    assert!(matches!(
        resumed(create, &[replace])[..],
        [(_, Fault::Action { .. })]
    ));
    let delete = change("q.a", "delete", values(1), json!(null));
    assert!(matches!(
        resumed(create, &[delete])[..],
        [(_, Fault::Action { .. })]
    ));
}

#[test]
fn a_resumed_replacement_may_be_either_half() {
    let (old, new) = (json!({"id": "old", "n": 1}), json!({"n": 2}));
    let replace = change("q.a", "create,delete", old.clone(), new.clone());
    let replace = &[with(replace, "/change/after_unknown", "id", json!(true))];
    assert_eq!(
        resumed(replace, &[change("q.a", "create", json!(null), new)]),
        []
    );
    let made = json!({"id": "new", "n": 2});
    let deposed = |before| {
        let delete = change("q.a", "delete", before, json!(null));
        [
            change("q.a", "no-op", made.clone(), made.clone()),
            with(delete, "", "deposed", json!("00ff")),
        ]
    };
    assert_eq!(resumed(replace, &deposed(old)), []);
    assert_ne!(resumed(replace, &deposed(json!({"id": "other"}))), []);
}

#[test]
fn a_resumed_update_may_shrink_but_not_grow_or_cover_a_console_edit() {
    let update = |before| {
        [change(
            "q.a",
            "update",
            before,
            json!({"x": 2, "y": 2, "z": 2}),
        )]
    };
    let reviewed = &update(json!({"x": 1, "y": 1, "z": 2}));
    assert_eq!(
        resumed(reviewed, &update(json!({"x": 2, "y": 1, "z": 2}))),
        []
    );
    let grown = resumed(reviewed, &update(json!({"x": 1, "y": 1, "z": 1})));
    assert_eq!(grown, fault("z", Fault::Extra));
    let edited = resumed(reviewed, &update(json!({"x": 2, "y": 9, "z": 2})));
    assert_eq!(edited, fault("y", Fault::OffPath));
}

#[test]
fn a_permission_lost_with_its_function_must_come_back_the_same() {
    let held = json!({"id": "x", "source_arn": "arn:a", "qualifier": ""});
    let reviewed = &[
        change(
            "aws_lambda_function.f",
            "delete,create",
            json!({"n": 1}),
            json!({"n": 2}),
        ),
        change("aws_lambda_permission.p", "no-op", held.clone(), held),
    ];
    let create = |values| {
        let create = change("aws_lambda_permission.p", "create", json!(null), values);
        [
            change(
                "aws_lambda_function.f",
                "no-op",
                json!({"n": 2}),
                json!({"n": 2}),
            ),
            with(create, "/change/after_unknown", "id", json!(true)),
        ]
    };
    assert_eq!(
        resumed(reviewed, &create(json!({"source_arn": "arn:a"}))),
        []
    );
    assert_ne!(resumed(reviewed, &create(json!({}))), []);
    assert_ne!(
        resumed(&reviewed[1..], &create(json!({"source_arn": "arn:a"}))),
        []
    );
}

#[test]
fn only_what_is_ignored_may_differ() {
    let tags = |at, team| json!({"tags": {"at": at, "team": team}});
    let update = |at, team| plan(&[change("q.a[0]", "update", tags(0, "a"), tags(at, team))]);
    let judge = |reviewed, fresh| judge(&reviewed, &fresh, false, &["q.*.tags.at".into()]);
    assert_eq!(judge(update(1, "b"), update(2, "b")), []);
    assert_eq!(judge(plan(&[]), update(2, "a")), []);
    assert_eq!(judge(update(1, "b"), update(2, "c")), after("tags"));
}

#[test]
fn outputs_and_invocations_are_changes_too() {
    let output = |value| {
        let change =
            json!({"url": {"actions": ["create"], "after": value, "after_unknown": false}});
        with(plan(&[]), "", "output_changes", change)
    };
    let invoke = |payload| {
        let action = json!([{"address": "action.a.b", "config_values": {"payload": payload}}]);
        with(plan(&[]), "", "action_invocations", action)
    };
    let judge = |reviewed, fresh| judge(&reviewed, &fresh, false, &[]);
    assert_eq!(judge(output("a"), output("a")), []);
    assert_eq!(judge(output("a"), output("b")), after("value"));
    assert_eq!(judge(invoke("a"), invoke("a")), []);
    assert_eq!(judge(invoke("a"), invoke("b")), after("payload"));
}

const ACTIONS: [&str; 7] = [
    "create",
    "update",
    "delete",
    "forget",
    "read",
    "delete,create",
    "create,delete",
];

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        "[a-z\"\\\\é]{0,6}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("[a-c]", inner, 0..3).prop_map(|map| json!(map)),
        ]
    })
}

fn any_changes() -> impl Strategy<Value = Vec<Value>> {
    // Providers do not keep null apart from an empty value, so the gate does not.
    let value = || any_value().prop_filter("blank", |value| !is_blank(value));
    let side = || prop::collection::btree_map("[p-t]", value(), 1..4).prop_map(|map| json!(map));
    let one = (prop::sample::select(&ACTIONS[..]), side(), side());
    prop::collection::vec(one, 1..5).prop_map(|changes| {
        let made = changes
            .into_iter()
            .enumerate()
            .map(|(index, (action, before, after))| {
                let before = if matches!(action, "create" | "read") {
                    json!(null)
                } else {
                    before
                };
                let after = if matches!(action, "delete" | "forget") {
                    json!(null)
                } else {
                    after
                };
                change(&format!("q.r{index}"), action, before, after)
            });
        made.collect()
    })
}

/// The pointer of every value inside this one.
fn places(value: &Value, pointer: &str, found: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(i, v)| (i.to_string(), v))
            .collect(),
        Value::Object(fields) => fields.iter().map(|(k, v)| (k.clone(), v)).collect(),
        _ => Vec::new(),
    };
    for (step, child) in children {
        found.push(format!("{pointer}/{step}"));
        places(child, &format!("{pointer}/{step}"), found);
    }
}

fn every_mutation(change: &Value) -> Vec<Value> {
    let set = |pointer: &str, key: &str, new| with(change.clone(), pointer, key, new);
    let mut all = vec![
        set("", "address", json!("q.other")),
        set("", "deposed", json!("00ff")),
    ];
    if change["change"]["actions"] != json!(["read"]) {
        all.push(set("", "previous_address", json!("q.old")));
        all.push(set("/change", "importing", json!({"id": "x"})));
    }
    // A create may have become an update, so only a removal is wrong whatever the values.
    let actions = [json!(["delete"]), json!(["forget"])];
    let others = actions
        .into_iter()
        .filter(|action| *action != change["change"]["actions"]);
    all.extend(others.map(|action| set("/change", "actions", action)));
    for side in ["/change/before", "/change/after"] {
        let Some(fields) = change.pointer(side).unwrap().as_object() else {
            continue;
        };
        all.push(set(side, "added", json!(1)));
        for name in fields.keys() {
            // A value that was to be cleared may be null already.
            if change["change"]["after"].get(name).is_some() {
                all.push(set(side, name, json!(null)));
                all.push(set("/change/after_unknown", name, json!(true)));
            }
        }
        let mut pointers = Vec::new();
        places(change.pointer(side).unwrap(), side, &mut pointers);
        all.extend(pointers.iter().map(|pointer| {
            let mut mutant = change.clone();
            *mutant.pointer_mut(pointer).unwrap() = json!("MUTANT");
            mutant
        }));
    }
    all
}

proptest! {
    #![proptest_config(Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_single_mutation_is_refused(changes in any_changes(), at: prop::sample::Index) {
        let at = at.index(changes.len());
        for mutant in every_mutation(&changes[at]) {
            let mut fresh = changes.clone();
            fresh[at] = mutant;
            prop_assert_ne!(exact(&changes, &fresh), [], "{}", fresh[at]);
        }
    }

    #[test]
    fn order_and_time_are_not(
        (changes, shuffled) in any_changes().prop_flat_map(|c| (Just(c.clone()), Just(c).prop_shuffle())),
        second in 0..60u8,
    ) {
        let time = json!(format!("2027-01-01T00:00:{second:02}Z"));
        let fresh = with(plan(&shuffled), "", "timestamp", time);
        let fresh = with(fresh, "", "terraform_version", json!("1.99.0"));
        prop_assert_eq!(judge(&plan(&changes), &fresh, false, &[]), []);
    }
}
