//! `init`, in repositories laid out as teams have them.

mod advice;
mod code;
mod environments;
mod files;
mod found;
mod json;
mod layouts;
mod migrate;
mod terraform;
mod terragrunt;
mod understood;
mod versions;
mod workflows;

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

/// A Python function whose folder an `archive_file` zips, with more settings for each block.
fn archived(name: &str, of_archive: &str, of_function: &str) -> String {
    format!(
        "data \"archive_file\" \"{name}\" {{\n  source_dir = \"{name}\"\n  {of_archive}\n}}\n\
         resource \"aws_lambda_function\" \"{name}\" {{\n  runtime = \"python3.13\"\n  \
         handler = \"app.handler\"\n  filename = data.archive_file.{name}.output_path\n  {of_function}\n}}\n"
    )
}

/// The config that `init` wrote.
fn config(sandbox: &Sandbox) -> Value {
    let table: toml::Table = sandbox.read("lambdaseal.toml").parse().unwrap();
    serde_json::to_value(table).unwrap()
}

fn workflow(sandbox: &Sandbox, path: &str) -> Value {
    let mut options = serde_saphyr::Options::default();
    options.strict_booleans = true;
    serde_saphyr::from_str_with_options(&sandbox.read(path), options).unwrap()
}

/// The paths in the zip that the config gives for a function.
fn zip_files(sandbox: &Sandbox, name: &str) -> Vec<String> {
    let result = sandbox.run(&["package", "--json"]).success().json();
    let path = sandbox.path(result["artifacts"][name]["path"].as_str().unwrap());
    let mut zip = zip::ZipArchive::new(std::fs::File::open(path).unwrap()).unwrap();
    let count = zip.len();
    let name = |at| {
        zip.by_index(at)
            .unwrap()
            .enclosed_name()
            .unwrap()
            .display()
            .to_string()
    };
    (0..count).map(name).collect()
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
