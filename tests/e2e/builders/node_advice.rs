//! Node builds that go wrong: what is said, and that the advice works.

use serde_json::json;

use super::node::{CONFIG, NPM, NPM_10, YARN_1, YARN_4, function, lock, packages, with_tool};
use super::*;

/// Functions by name, each with a folder of its own and these dependencies.
fn functions(all: &[(&str, Value)]) -> Sandbox {
    let sandbox = rig::sandbox();
    let mut config = "[defaults]\nruntime = 'nodejs24.x'\nskip_checks = ['unpinned']\n".to_owned();
    for (name, dependencies) in all {
        config += &format!("[functions.{name}]\nsource = '{name}'\n");
        let manifest = json!({ "dependencies": dependencies });
        sandbox.write(&format!("{name}/package.json"), manifest.to_string());
    }
    sandbox.write("lambdaseal.toml", config);
    sandbox
}

#[test]
fn npm_10_runs_no_prepare_script_and_gives_the_hash_of_npm_11() {
    let sandbox = function(json!({ "dependencies": { "lib": "file:../lib", "ms": "2.0.0" } }));
    lock(
        sandbox.write("lib/package.json", r#"{ "name": "lib" }"#),
        "api",
        NPM,
    );
    let lib = json!({ "name": "lib", "main": "dist/lib.js", "scripts": { "prepare": "husky" } });
    let run = sandbox
        .write("lib/package.json", lib.to_string())
        .run(&["package"]);
    run.exits(1).says("`lib` is not built");

    let with_11 = package(sandbox.write("lib/dist/lib.js", ""));
    let run = with_tool(sandbox, NPM_10.0).run(&["package", "--json"]);
    let with_10 = run.success().never_says("warning").json();
    assert_eq!(
        with_10["artifacts"]["api"]["sha256"],
        with_11["api"]["sha256"]
    );
}

#[test]
fn a_warning_is_printed_once_and_names_each_function_that_it_concerns() {
    let scripted = |version: &str| json!({ "core-js-pure": version });
    let sandbox = functions(&[
        ("a", scripted("3.0.0")),
        ("b", scripted("3.1.4")),
        ("c", scripted("3.1.4")),
        ("d", scripted("3.1.3")),
    ]);
    let run = sandbox.run(&["package"]).success();
    let run = run.says("`b`, `c`, `d`: the install scripts of `core-js-pure` were not run");
    assert_eq!(run.log().matches("warning").count(), 1);
}

#[test]
fn a_failed_install_is_printed_once_and_names_each_function() {
    let sandbox = functions(&["a", "b", "c"].map(|name| (name, json!({ "ms": "0.0.999" }))));
    let run = sandbox.run(&["package"]).exits(1).says("cannot build `a`");
    let run = run.says("For the same reason: cannot build `b`, `c`.");
    assert_eq!(run.log().matches("ETARGET").count(), 1);
}

#[test]
fn a_dependency_that_is_a_dev_dependency_too_is_named_as_such() {
    let ms = json!({ "ms": "2.0.0" });
    let sandbox = function(json!({ "dependencies": ms, "devDependencies": ms }));
    lock(&sandbox, "api", NPM);
    sandbox
        .run(&["package"])
        .exits(1)
        .says("remove it from `devDependencies`");

    sandbox.write(
        "api/package.json",
        json!({ "dependencies": ms }).to_string(),
    );
    lock(&sandbox, "api", NPM);
    assert_eq!(
        packages(&unzip(&sandbox, &package(&sandbox)["api"])),
        ["ms"]
    );
}

#[test]
fn a_native_package_that_npm_leaves_out_for_this_node_is_not_blamed_on_the_lock() {
    let sandbox = function(json!({ "dependencies": { "@node-rs/crc32": "1.10.6" } }));
    lock(&sandbox, "api", NPM);
    let good = sandbox.read("api/package-lock.json");
    sandbox.write("api/package-lock.json", good.replace(">= 10", ">= 999"));
    let run = sandbox
        .run(&["package"])
        .exits(1)
        .never_says("delete the lock file");
    run.says("This one asks for Node >= 999.");
}

#[test]
fn a_lock_file_of_the_other_yarn_is_refused_and_left_as_it_is() {
    for (writer, reader, wanted) in [(YARN_1, YARN_4, "Yarn 1"), (YARN_4, YARN_1, "Yarn 3.3")] {
        let sandbox = with_tool(
            function(json!({ "dependencies": { "ms": "2.0.0" } })),
            writer.0,
        );
        lock(&sandbox, "api", writer.1);
        let mut sandbox = with_tool(sandbox, reader.0);
        sandbox.env.remove("YARN_REGISTRY");
        sandbox
            .run(&["package"])
            .exits(1)
            .says(&format!("`yarn.lock` needs {wanted}"));
    }
}

#[test]
fn manifest_names_a_package_json_under_another_name_or_a_lock_file_elsewhere() {
    let sandbox = with_tool(
        function(json!({ "dependencies": { "isarray": "2.0.5" } })),
        YARN_1.0,
    );
    sandbox.write("api/node_modules/stale/package.json", "{}");
    sandbox.write(
        "deps/production",
        r#"{ "dependencies": { "ms": "2.0.0" } }"#,
    );
    sandbox.write(
        "both/package.json",
        r#"{ "dependencies": { "is-number": "7.0.0" } }"#,
    );
    lock(&sandbox, "both", YARN_1.1);
    sandbox.write("both/package-lock.json", "out of date");
    for (manifest, expected) in [("deps/production", "ms"), ("both/yarn.lock", "is-number")] {
        sandbox.write(
            "lambdaseal.toml",
            format!("{CONFIG}build = 'node'\nmanifest = '{manifest}'"),
        );
        assert_eq!(
            packages(&unzip(&sandbox, &package(&sandbox)["api"])),
            [expected]
        );
    }
}
