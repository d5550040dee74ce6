//! Every command, flag, action input and output, and config key of a release is still there.

use std::collections::BTreeSet;

use serde_json::Value;

use super::interface;
use crate::support::sandbox::project_root;

fn read(path: &str) -> String {
    std::fs::read_to_string(project_root().join(path)).unwrap()
}

/// One line for each thing that a user's script, workflow or config can name.
fn current_interface() -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for command in interface::commands() {
        for flag in &command.flags {
            let kind = match (flag.is_switch, flag.repeats) {
                (true, _) => "switch",
                (_, true) => "values",
                _ => "value",
            };
            lines.insert(format!("flag {} {} {kind}", command.name, flag.name));
        }
    }
    let action = interface::action();
    for (name, input) in action.inputs {
        let default = input.default.map(|value| format!(" = {value}"));
        lines.insert(format!("input {name}{}", default.unwrap_or_default()));
    }
    lines.extend(action.outputs.keys().map(|name| format!("output {name}")));
    let schema: Value = serde_json::from_str(&read("docs/lambdaseal.schema.json")).unwrap();
    config_keys(&schema, &schema, "config ", &mut lines);
    lines
}

/// Adds each key under `node` with the types and words that it accepts.
fn config_keys(schema: &Value, node: &Value, path: &str, lines: &mut BTreeSet<String>) {
    let list = |key: &str| match &node[key] {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().collect(),
        one => vec![one],
    };
    if let Some(reference) = node["$ref"].as_str() {
        let target = schema.pointer(&reference[1..]).unwrap();
        config_keys(schema, target, path, lines);
    }
    for choice in ["allOf", "anyOf", "oneOf"].into_iter().flat_map(list) {
        config_keys(schema, choice, path, lines);
    }
    let accepted = ["type", "enum", "const"].into_iter().flat_map(list);
    let accepted = accepted.filter_map(Value::as_str);
    lines.extend(
        accepted
            .filter(|one| *one != "null")
            .map(|one| format!("{path}: {one}")),
    );
    for (key, child) in node["properties"].as_object().into_iter().flatten() {
        config_keys(schema, child, &format!("{path}.{key}"), lines);
    }
    for (key, suffix) in [("additionalProperties", ".*"), ("items", "[]")] {
        if node[key].is_object() {
            config_keys(schema, &node[key], &format!("{path}{suffix}"), lines);
        }
    }
}

#[test]
fn the_interface_of_every_release_is_kept() {
    let current = current_interface();
    for release in ["0.1.0", "6ab4be3"] {
        let released = read(&format!("tests/fixtures/releases/{release}/interface.txt"));
        assert!(released.contains("flag apply plan-id value\n"));
        let lost: Vec<_> = released
            .lines()
            .filter(|line| !current.contains(*line))
            .collect();
        assert_eq!(lost, [""; 0], "of release {release}");
    }
}
