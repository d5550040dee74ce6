//! A sensitive value is hidden wherever it appears.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{change, fixture, plan_of, render};
use crate::support::github::FakeGitHub;
use crate::support::sandbox::Sandbox;

#[tokio::test]
async fn planted_secrets_reach_no_comment_summary_log_or_output() {
    let github = FakeGitHub::start().await;
    let pr = github.open_pull(&"a".repeat(40));
    let mut sandbox = Sandbox::new();
    github.on_pull_request(&mut sandbox, pr);
    let plan = fixture("secrets.json") + &fixture("lambda.json");
    sandbox.write("plan.json", &plan);
    let log = sandbox.run(&["comment", "plan.json"]).success().log();

    let header = STANDARD.encode("app:PLANTED<pass\"word>&1");
    let outputs = format!("{:?}", sandbox.outputs());
    for secret in ["PLANTED", &header[8..20], "pin=4821", "\"zq"] {
        assert!(plan.contains(secret), "{secret} is not planted");
        for shown in [&github.comment(pr), &sandbox.summary(), &log, &outputs] {
            assert!(!shown.contains(secret), "{secret} in\n{shown}");
        }
    }
    assert!(github.comment(pr).contains("still visible"));
}

#[test]
fn every_way_of_marking_a_value_hides_its_copies() {
    let secret = "PLANTED-value";
    let marked = |side: &str| {
        let mut marked = change("m", "no-op", json!({"x": [secret]}), json!({"x": [secret]}));
        marked["change"][side] = json!({"x": [true]});
        marked
    };
    let sensitive = json!({"x": {"sensitive": true}});
    let output = json!({"x": {"sensitive": true, "value": {"deep": secret}}});
    let stored = json!({"values": {"x": secret}, "sensitive_values": {"x": true}});
    let root = |module: Value| json!({"root_module": module});
    let call = |x: Value| {
        root(
            json!({"module_calls": {"m": {"expressions": {"x": x}, "module": {"variables": sensitive}}}}),
        )
    };
    let given = json!({"x": {"value": secret}});
    let places = [
        json!({"resource_drift": [marked("before_sensitive")]}),
        json!({"deferred_changes": [{"resource_change": marked("after_sensitive")}]}),
        json!({"output_changes": {"x": {"actions": ["no-op"], "after": secret, "after_sensitive": true}}}),
        json!({"planned_values": {"outputs": output}}),
        json!({"prior_state": {"values": {"outputs": output}}}),
        json!({"prior_state": {"values": root(json!({"child_modules": [{"resources": [stored]}]}))}}),
        json!({"variables": given, "configuration": root(json!({"variables": sensitive}))}),
        json!({"configuration": root(json!({"variables": {"x": {"sensitive": true, "default": secret}}}))}),
        json!({"configuration": call(json!({"constant_value": secret}))}),
        json!({"variables": given, "configuration": call(json!({"references": ["var.x"]}))}),
    ];
    let copy = change(
        "copy",
        "create",
        Value::Null,
        json!({"x": format!("<{secret}>")}),
    );
    assert!(render(plan_of([copy.clone()])).contains(secret));
    for mut plan in places {
        plan["resource_changes"] = json!([copy]);
        let comment = render(&plan);
        assert!(
            comment.contains("\"<(sensitive value)>\""),
            "{plan}\n{comment}"
        );
        assert!(!comment.contains("PLANTED"), "{plan}\n{comment}");
    }
}

#[test]
fn a_secret_is_hidden_in_every_part_of_a_change() {
    let secret = "PLANTED-value";
    let (old, new) = (
        json!({"tags": {secret: "a"}}),
        json!({"tags": {secret: "b"}}),
    );
    let mut replaced = change("a", "delete,create", old, new);
    replaced["previous_address"] = json!(format!("module.m[\"{secret}\"].aws_thing.a"));
    replaced["change"]["replace_paths"] = json!([["tags", secret]]);
    replaced["change"]["importing"] = json!({"identity": {"id": secret}});
    replaced["change"]["generated_config"] = json!(secret);
    // The cut falls inside the secret.
    let long = json!({"x": format!("{}{secret}", " ".repeat(993))});
    let mut plan = plan_of([replaced, change("b", "create", Value::Null, long)]);
    plan["planned_values"] = json!({"outputs": {"x": {"sensitive": true, "value": secret}}});
    plan["checks"] = json!([{"status": "fail", "problems": [{"message": secret}]}]);
    let comment = render(plan);
    assert!(!comment.contains("PLANT"), "{comment}");
    assert!(
        comment.contains("forced by `tags.(sensitive value)`"),
        "{comment}"
    );
}

#[test]
fn a_copy_of_a_sensitive_object_keeps_back_its_keys_and_flags() {
    let roles = json!({"alice": true, "bob": false});
    let mut both = change(
        "a",
        "create",
        Value::Null,
        json!({"x": roles, "copy": roles}),
    );
    both["change"]["after_sensitive"] = json!({"x": true});
    let comment = render(plan_of([both]));
    assert!(comment.contains("copy = (sensitive value)"), "{comment}");
    assert!(!comment.contains("alice"), "{comment}");
}
