//! `init`, in repositories laid out as teams have them.

mod code;
mod files;
mod json;
mod terraform;
mod terragrunt;
mod versions;

use serde_json::Value;

use crate::support::sandbox::Sandbox;

const PYTHON: &str = "def handler(event, context):\n    return event\n";
const NODE: &str = "export const handler = async (event) => event;\n";
const BACKEND: &str =
    "terraform {\n  backend \"s3\" {\n    bucket = \"state\"\n    key = \"k\"\n  }\n}\n";

fn repository(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (path, content) in files {
        sandbox.write(path, content);
    }
    sandbox
}

/// The config that `init` wrote.
fn config(sandbox: &Sandbox) -> Value {
    let table: toml::Table = sandbox.read("lambdaseal.toml").parse().unwrap();
    serde_json::to_value(table).unwrap()
}

/// The names of the artifacts that the config gives.
fn packaged(sandbox: &Sandbox) -> Vec<String> {
    let result = sandbox.run(&["package", "--json"]).success().json();
    result["artifacts"]
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect()
}
