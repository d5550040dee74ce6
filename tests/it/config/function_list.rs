//! `functions_from`.

use super::{artifacts, project};
use crate::support::sandbox::Sandbox;

const CONFIG: &str = "functions_from = '_common/lambdas.yaml'\n";

fn with_list(config: &str, list: &str) -> Sandbox {
    let sandbox = project(format!("{CONFIG}{config}"));
    sandbox.write("_common/lambdas.yaml", list);
    sandbox
}

#[test]
fn every_shape_of_list_gives_the_same_function() {
    let table = "[functions.api]\nsource = 'api'\nruntime = 'python3.13'\nhandler = 'app.run'\n\
                 architecture = 'arm64'";
    let expected = artifacts(&project(table));
    let fields = "handler: app.run, runtime: python3.13, architectures: [arm64], source_path: api";
    let json = r#"{"function_name": "api", "handler": "app.run", "runtime": "python3.13",
        "architectures": "arm64", "source_path": [{"path": "../api"}], "memory_size": 1.5}"#;
    for list in [
        format!("- {{function_name: api, {fields}, mine: [1, no, ~]}}"),
        format!(
            "\u{feff}---\r\nother: [a]\r\ncommonlambdas:\r\n- {{function_name: api, {fields}}}"
        ),
        format!("- function_name: api\n  runtime: nodejs22.x\n  options: {{{fields}}}"),
        format!("a:\n  b:\n    key: {{options: {{function_name: api, {fields}}}}}"),
        format!("base: &base {{{fields}}}\nall:\n- <<: *base\n  function_name: api"),
        format!("{{\n\t\"all\": [{json}]\n}}"),
    ] {
        assert_eq!(artifacts(&with_list("", &list)), expected, "{list}");
    }
}

#[test]
fn an_item_with_no_source_is_a_placeholder_until_the_config_gives_it_one() {
    let list = "commonlambdas:\n  - function_name: test-function\n    create_package: false\n    \
                description: A test\n    handler: app.run\n    runtime: python3.9\n    \
                memory_size: 128\n  - function_name: theirs\n    \
                s3_existing_package: {bucket: b, key: k}\n";
    let run = with_list("", list).run(&["package"]).success();
    run.says("test-function  placeholder").never_says("theirs");

    let sandbox = with_list("[functions.test-function]\nsource = 'api'", list);
    sandbox
        .run(&["package"])
        .success()
        .says("test-function  function");
    assert_eq!(artifacts(&sandbox)["test-function"]["runtime"], "python3.9");
}

#[test]
fn further_source_paths_are_included() {
    let list = "- function_name: api\n  source_path: [api, {path: libs, prefix_in_zip: vendor}]";
    let table = "[functions.api]\nsource = 'api'\ninclude = [{ from = 'libs', to = 'vendor' }]";
    let [listed, written] = [with_list("", list), project(table)]
        .map(|sandbox| artifacts(sandbox.write("libs/util.py", "")));
    assert_eq!(listed, written);
}

#[test]
fn one_of_several_lists_must_be_chosen() {
    let list = "envs:\n  dev: [{function_name: a}]\n  prod: [{function_name: b}]";
    let run = with_list("", list).run(&["package"]).exits(2);
    run.says("one of `envs.dev`, `envs.prod`");
    let chosen = artifacts(&with_list("functions_key = 'envs.prod'", list));
    assert!(chosen.as_object().unwrap().keys().eq(["b"]));
}

#[test]
fn another_key_that_names_a_function_does_not_hide_the_list() {
    let list = "alarm: {function_name: a}\nall: [{function_name: b}]";
    let run = with_list("", list).run(&["package"]).exits(2);
    run.says("one of `.`, `all`");
    let chosen = artifacts(&with_list("functions_key = 'all'", list));
    assert!(chosen.as_object().unwrap().keys().eq(["b"]));
}

#[test]
fn an_existing_zip_is_never_swapped_for_a_placeholder() {
    let sandbox = project("[functions.api]\nsource = 'api'");
    let built = sandbox.run(&["package", "--json"]).json()["artifacts"]["api"].take();
    let list = format!(
        "- function_name: api\n  local_existing_package: {}",
        built["path"]
    );
    assert_eq!(
        artifacts(&with_list("", &list))["api"]["sha256"],
        built["sha256"]
    );
}

#[test]
fn a_mistake_in_the_list_is_named() {
    let first = "- function_name: a\n";
    for (rest, message, place) in [
        ("- function_name: a", "`a` is listed twice", "lambdas.yaml"),
        ("- function_name: 007", "in quotes", "lambdas.yaml"),
        (
            "- function_name: b\n  package_type: Image",
            "no plain `image_uri`",
            "line 2",
        ),
        ("- function_name: b\n  a: 1\n  a: 2", "duplicate", "line 4"),
        ("- handler: x", "item 2 of", "lambdas.yaml"),
        (
            "- function_name: b c",
            "cannot be a name",
            "lambdas.yaml`, line 2",
        ),
        (
            "- function_name: b\n  architectures: [arm64, x86_64]",
            "not one",
            "yaml`, line 2",
        ),
        (
            "- function_name: b\n  source_path: ${path.module}/b",
            "[functions.b]",
            "line 2",
        ),
        (
            "- function_name: b\n  source_path: [{commands: [make]}]",
            "`commands`",
            "line 2",
        ),
        (
            "- function_name: b\n  a: b: c",
            "cannot read the function list",
            "line 3",
        ),
    ] {
        let run = with_list("", &format!("{first}{rest}")).run(&["package"]);
        run.exits(2).says(message).says(place).says("help: ");
    }
    let run = with_list("", "a: 1").run(&["package"]);
    run.exits(2).says("has no list of functions");
    let run = project(CONFIG).run(&["package"]);
    run.exits(2).says("correct `functions_from`");
}
