//! Edits a stack's files, and tells whether the inputs that a record keeps have changed.
//!
//! In each case `@` marks what is edited. A line `--- NAME` begins another file.

mod language;
mod scripts;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Input;
use crate::records::record::{FullPlan, InputReader, Patterns, Salt, planned};
use crate::terraform::config::{Dialect, read_tree};
use crate::terraform::plan::Plan;
use crate::terraform::secrets::Secrets;
use crate::terraform::source::PlannedModules;

fn plan(address: &str, action: &str, edit: u8) -> Value {
    let unknown = json!({"x": true});
    let mut plan = json!({"format_version": "1.2", "planned_values": {}, "variables": {
        "empty": {"value": {}},
        "token": {"value": edit},
        "lambda_artifacts": {"value": {"api": {"key": edit}}},
    }});
    match action {
        "output" => {
            plan["output_changes"] = json!({"o": {"actions": ["create"], "after_unknown": true}});
        }
        "invoke" => {
            plan["action_invocations"] = json!([{"address": address, "config_unknown": unknown}]);
        }
        _ => {
            let unknown = (action != "delete").then_some(unknown);
            let change = json!({"actions": [action], "after_unknown": unknown});
            plan["resource_changes"] = json!([{"address": address, "change": change}]);
        }
    }
    plan
}

/// The inputs that a record keeps, with each `@` as the digit `edit`.
fn inputs(address: &str, action: &str, files: &str, edit: u8) -> BTreeMap<String, Input> {
    let dir = tempfile::tempdir().unwrap();
    let text = files.replace("@SPACE", &" ".repeat(edit.into()));
    let text = format!("main.tf\n{}", text.replace('@', &edit.to_string()));
    for file in text.split("--- ") {
        let (name, text) = file.split_once('\n').unwrap();
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let source = PlannedModules {
        modules: read_tree(dir.path(), Dialect::OpenTofu, &BTreeMap::new()),
        working_dir: dir.path().into(),
    };
    let mut plan = plan(address, action, edit);
    // Only the cases that name them have these, so that no other passes because of them.
    let map = json!({"k": {}, "other": {"a": edit}});
    for (name, value) in [("given", json!(edit)), ("map", map)] {
        if files.contains(&format!("var.{name}")) || files.contains(&format!("--- {name}")) {
            plan["variables"][name] = json!({"value": value});
        }
    }
    let full_plan = FullPlan {
        plan: &Plan::parse(plan.to_string()).unwrap(),
        secrets: &Secrets::default(),
        source: Some(&source),
    };
    let salt: Salt = serde_json::from_value(json!("0".repeat(64))).unwrap();
    let ignore = Patterns::new(&["var.token".into()]);
    let change = planned::all(full_plan.plan, &ignore, |_, _| true)
        .next()
        .unwrap();
    let unknown = change
        .attributes
        .iter()
        .filter(|(_, value)| !value.after().is_known());
    let names: Vec<&str> = unknown.map(|(name, _)| name.as_str()).collect();
    let inputs = InputReader::new(full_plan, &salt, &ignore)
        .inputs(&change, &names)
        .unwrap();
    let is_doubted = source
        .modules
        .values()
        .any(|module| !module.unreadable.is_empty());
    assert_eq!(is_doubted, files.contains("??"), "{files}");
    inputs
}

/// Whether the edit changes the inputs. The same text in another folder must not.
fn differs(address: &str, action: &str, files: &str) -> bool {
    let [first, again, edited] = [1, 1, 2].map(|edit| {
        let inputs = inputs(address, action, files, edit).into_iter();
        inputs
            .map(|(name, input)| (name, input.digest))
            .collect::<Vec<_>>()
    });
    assert!(!first.is_empty(), "{files}");
    assert_eq!(first, again, "{files}");
    first != edited
}
