//! What a reviewer reads.

use regex::Regex;
use serde_json::{Value, json};

use super::{change, dry_run, fixture, plan_of, render};

#[test]
fn real_plans() {
    // What differs each time the fixtures are remade.
    let random =
        r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{8}\b|20\d\d-[\d-]+T[\d:.]+Z";
    let random = Regex::new(random).unwrap();
    for name in ["mixed", "lambda", "secrets", "deposed", "errored", "empty"] {
        let comment = render(fixture(&format!("{name}.json")));
        insta::assert_snapshot!(name, random.replace_all(&comment, "[random]"));
    }
}

/// Shapes that only other versions and tools write.
#[test]
fn rare_actions() {
    let with = |mut change: Value, key: &str, value: Value| {
        change[key] = value;
        change
    };
    let thing = |name, actions| change(name, actions, json!({"size": 1}), json!({"size": 2}));
    let mut imported = thing("imported", "update");
    imported["change"]["importing"] = json!({"identity": {"name": "x"}});
    let mut rules = change(
        "rules",
        "delete,create",
        json!({"rule": [{"port": 80}, {"port": 22}], "cidrs": ["a"]}),
        json!({"rule": [{"port": 80}, {"port": 2222}], "cidrs": ["b"]}),
    );
    rules["change"]["replace_paths"] = json!([["rule", 1, "port"], ["cidrs"]]);
    let mut plan = plan_of([
        thing("novel", "transmute"),
        thing("tofu", "forget,create"),
        thing("terraform", "create,forget"),
        with(
            thing("renamed", "update"),
            "previous_address",
            json!("aws_thing.old"),
        ),
        with(
            thing("asked", "delete,create"),
            "action_reason",
            json!("replace_on_a_whim"),
        ),
        with(
            change("late", "read", Value::Null, json!({"size": 2})),
            "mode",
            json!("data"),
        ),
        change("marks", "update", json!({"size": 1}), json!({"size": 1})),
        imported,
        rules,
    ]);
    plan["complete"] = json!(false);
    plan["deferred_changes"] =
        json!([{"reason": "provider_config_unknown", "resource_change": thing("later", "update")}]);
    plan["resource_drift"] = json!([
        change("renamed", "update", json!({"size": 2}), json!({"size": 1})),
        change(
            "marks",
            "update",
            json!({"tags": null}),
            json!({"tags": {}})
        ),
        thing("not_in_this_plan", "update"),
    ]);
    plan["action_invocations"] = json!([{
        "address": "action.aws_lambda_invoke.migrate",
        "config_values": {"function_name": "migrate", "payload": "PLANTED"},
        "config_sensitive": {"payload": true},
        "config_unknown": {"qualifier": true},
        "lifecycle_action_trigger": {"triggering_resource_address": "aws_thing.rules"},
    }]);
    insta::assert_snapshot!(render(plan));
}

#[test]
fn a_plan_is_empty_only_if_applying_it_does_nothing() {
    let idle = |key: &str, value: Value| {
        let mut idle = change("a", "no-op", json!({}), json!({}));
        idle[key] = value;
        plan_of([idle])
    };
    let only = |key: &str, value: Value| json!({"planned_values": {}, key: value});
    let output = |action| json!({"x": {"actions": [action], "before": 1, "after": 2}});
    let mut check = change("a", "read", Value::Null, json!({}));
    check["action_reason"] = json!("read_because_check_nested");
    let importing = json!({"actions": ["no-op"], "importing": {"unknown": true}});
    let drift = json!([change("a", "delete", json!({}), Value::Null)]);
    for (plan, heading) in [
        (only("resource_changes", Value::Null), "no changes"),
        (only("output_changes", output("no-op")), "no changes"),
        (only("resource_drift", drift), "no changes"),
        (idle("change", json!({"actions": ["open"]})), "no changes"),
        (idle("previous_address", json!("aws_thing.a")), "no changes"),
        (plan_of([check]), "no changes"),
        (idle("previous_address", json!("aws_thing.b")), "1 to move"),
        (idle("change", importing), "1 to import"),
        (idle("change", json!({"actions": []})), "1 unknown"),
        (
            only("output_changes", output("update")),
            "1 output to change",
        ),
        (
            only("action_invocations", json!([{"address": "action.a.b"}])),
            "1 to invoke",
        ),
        (only("errored", json!(true)), "the plan failed"),
    ] {
        let comment = render(&plan);
        assert!(
            comment.contains(&format!("### default: {heading}\n")),
            "{comment}"
        );
        let result = dry_run(plan.to_string(), &["--json"]).success().json();
        assert_eq!(result["has_changes"], heading != "no changes", "{plan}");
    }
}

#[test]
fn a_change_deep_in_a_long_string_is_in_view() {
    let places: [fn(String) -> Value; 3] = [
        |alone| json!(alone),
        |item| json!(["first", item]),
        |line| json!(format!("first\n{line}\nlast\n")),
    ];
    for place in places {
        let text = |word| json!({"x": place(format!("{0}{word}{0}", "a".repeat(5_000)))});
        let comment = render(plan_of([change("a", "update", text("OLD"), text("NEW"))]));
        let signed = |sign, word| {
            let mut lines = comment.lines();
            lines.any(|line| line.starts_with(sign) && line.contains(word))
        };
        assert!(signed('-', "aOLDa") && signed('+', "aNEWa"), "{comment}");
        assert!(comment.len() < 3_000);
    }
}

#[test]
fn json_that_is_only_reformatted_says_so() {
    let (old, new) = (
        json!({"x": r#"{"a":1,"b":2}"#}),
        json!({"x": r#"{"b": 2, "a": 1}"#}),
    );
    let comment = render(plan_of([change("a", "update", old, new)]));
    assert!(comment.contains("only its formatting changes"), "{comment}");
}
