//! Old values that may be secrets though nothing marks them, and old layer versions.

use serde_json::{Value, json};

use super::{change, plan_of, render};

const NEW: &str = "PLANTED-new";

/// The comment for an update, in a plan that knows only the new value to be sensitive.
fn rotated(before: Value, after: Value) -> String {
    let mut plan = plan_of([change("a", "update", before, after)]);
    plan["planned_values"] = json!({"outputs": {"x": {"sensitive": true, "value": NEW}}});
    render(plan)
}

#[test]
fn the_value_that_a_secret_replaces_is_hidden_and_the_rest_is_shown() {
    let forms: [fn(&str, &str) -> Value; 5] = [
        |secret, other| json!({"password": secret, "note": other}),
        |secret, other| json!({"url": format!("app:{secret}@db"), "note": other}),
        |secret, other| json!({"json": json!({"password": secret, "note": other}).to_string()}),
        |secret, other| json!({"file": format!("note={other}\nstays\npassword={secret}\n")}),
        |secret, other| {
            let mut set = [json!({"value": secret}), json!({"value": "stays"})];
            set.rotate_left(usize::from(secret == NEW));
            json!({"set": set, "note": other})
        },
    ];
    for form in forms {
        let comment = rotated(form("PLANTED-old", "earlier"), form(NEW, "afterwards"));
        assert!(!comment.contains("PLANTED"), "{comment}");
        assert!(comment.contains("afterwards"), "{comment}");
    }
    let comment = rotated(
        json!({"url": "app:PLANTED-old@db"}),
        json!({"url": format!("app:{NEW}@db")}),
    );
    assert!(
        comment.contains("\"app:(sensitive value)@db\""),
        "{comment}"
    );
}

#[test]
fn an_edit_beside_a_secret_that_stays_hides_nothing_more() {
    let [before, after] =
        ["earlier", "afterwards"].map(|host| json!({"url": format!("{NEW}@{host}")}));
    assert!(rotated(before, after).contains("(sensitive value)@earlier"));
}

#[test]
fn an_old_text_is_hidden_where_an_unknown_one_is_made_from_a_secret_variable() {
    let before = json!({"url": "app:PLANTED-old@db", "note": "an earlier note"});
    let mut update = change("a", "update", before, json!({}));
    update["change"]["after_unknown"] = json!({"url": true, "note": true});
    let block = json!({"address": update["address"], "expressions": {
        "url": {"references": ["var.password", "t.db.host"]}, "note": {"references": ["t.db.host"]},
    }});
    let mut plan = plan_of([update]);
    plan["planned_values"] = json!({"outputs": {"x": {"sensitive": true, "value": NEW}}});
    plan["variables"] = json!({"password": {"value": NEW}});
    plan["configuration"] = json!({"root_module": {"resources": [block]}});
    let comment = render(plan);
    assert!(
        !comment.contains("PLANTED") && comment.contains("an earlier note"),
        "{comment}"
    );
}

fn function(actions: &str, before: Value, after: Value) -> Value {
    let side = |variables: Value| json!({"environment": [{"variables": variables}]});
    let mut function = change("f", actions, side(before), side(after));
    function["type"] = json!("aws_lambda_function");
    function
}

#[test]
fn a_functions_old_variable_is_hidden_unless_the_plan_has_it_from_elsewhere() {
    let before = json!({
        "DSN": "PLANTED-by-hand", "DB_PASSWORD": "PLANTED", "LEVEL": "debug", "DB_PASS": "PLANTed", "X": "PLANT3D",
        "TABLE": "orders-table", "OLD_NAME": "renamed-value", "STAGE": "production",
    });
    let after = json!({"DSN": "change me", "NEW_NAME": "renamed-value"});
    let table = json!({"name": "orders-table"});
    for actions in ["update", "delete,create"] {
        let mut plan = plan_of([
            function(actions, before.clone(), after.clone()),
            change("table", "no-op", table.clone(), table.clone()),
        ]);
        plan["variables"] = json!({"stage": {"value": "production"}});
        let comment = render(plan);
        assert!(!comment.contains("PLANT"), "{comment}");
        for shown in [
            "debug",
            "orders-table",
            "renamed-value",
            "production",
            "change me",
        ] {
            assert!(comment.contains(shown), "no {shown} in\n{comment}");
        }
    }
}

#[test]
fn an_imported_function_shows_no_variable_that_the_configuration_lacks() {
    let variables = json!({"DSN": "PLANTED-by-hand"});
    let mut imported = function("no-op", variables.clone(), variables);
    imported["change"]["importing"] = json!({"id": "f"});
    let comment = render(plan_of([imported]));
    assert!(
        comment.contains("DSN") && !comment.contains("PLANTED"),
        "{comment}"
    );
}

#[test]
fn a_layers_next_version_is_no_caution_and_another_layer_is() {
    let replaced_by = |name: &str| {
        let [before, after] = [("deps", "old"), (name, "new")]
            .map(|(name, key)| json!({"layer_name": name, "description": key}));
        let mut layer = change("deps", "delete,create", before, after);
        layer["type"] = json!("aws_lambda_layer_version");
        render(plan_of([layer]))
    };
    let next = replaced_by("deps");
    assert!(
        next.contains("- Publishes a new version of `") && !next.contains("CAUTION"),
        "{next}"
    );
    assert!(replaced_by("other").contains("> [!CAUTION]\n> Replaces `"));
}
