//! `comment`: reading a plan, rendering it and posting it.

mod combined;
mod hostile;
mod old_values;
mod posting;
mod reading;
mod rendering;
mod secrets;
mod size;

use serde_json::{Value, json};

use crate::support::sandbox::{Run, Sandbox, project_root};

/// A file that `tests/fixtures/plans/remake` made with real Terraform.
fn fixture(name: &str) -> String {
    let path = project_root().join("tests/fixtures/plans").join(name);
    std::fs::read_to_string(path).unwrap()
}

/// With no credentials of any kind.
fn dry_run(plan: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    let mut sandbox = Sandbox::new();
    sandbox.env.retain(|name, _| !name.contains("ACCESS_KEY"));
    sandbox.write("plan.json", plan);
    sandbox.run(&[&["comment", "plan.json", "--dry-run"], flags].concat())
}

#[track_caller]
fn render(plan: impl ToString) -> String {
    dry_run(plan.to_string(), &[]).success().stdout
}

fn plan_of(changes: impl IntoIterator<Item = Value>) -> Value {
    json!({"format_version": "1.2", "resource_changes": Value::from_iter(changes)})
}

/// `actions` are joined by commas.
fn change(name: &str, actions: &str, before: Value, after: Value) -> Value {
    json!({
        "address": format!("aws_thing.{name}"), "mode": "managed", "type": "aws_thing", "name": name,
        "change": {"actions": Vec::from_iter(actions.split(',')), "before": before, "after": after},
    })
}
