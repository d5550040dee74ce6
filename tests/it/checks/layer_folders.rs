//! A layer's code in a folder that the runtime does not search.

use super::*;

fn with_layer(function_settings: &str, layer_settings: &str, files: &[(&str, &str)]) -> Run {
    let layer = format!("[layers.deps]\nsource = 'deps'\n{layer_settings}");
    let sandbox = function(&format!("{function_settings}\n{layer}"), &["notes.txt"]);
    for (path, text) in files {
        sandbox.write(path, text);
    }
    package(&sandbox)
}

#[test]
fn packages_in_the_folder_of_another_version_are_refused() {
    for (runtime, file, old, new) in [
        (
            "python3.13",
            "python/lib/python*/site-packages/six-1.dist-info/METADATA",
            "3.11",
            "3.13",
        ),
        (
            "nodejs22.x",
            "nodejs/node*/node_modules/ms/index.js",
            "18",
            "22",
        ),
        (
            "ruby3.4",
            "ruby/gems/*/specifications/rack-3.gemspec",
            "3.2.0",
            "3.4.0",
        ),
    ] {
        let run = |version| {
            let path = format!("deps/{}", file.replace('*', version));
            with_layer("", &format!("runtime = '{runtime}'"), &[(&path, "x")])
        };
        run(old)
            .exits(1)
            .says("`deps` failed the layers check")
            .says(new);
        run(new).success().never_says("warning");
    }
}

#[test]
fn code_that_a_function_could_not_import_from_its_layer_is_refused() {
    for (runtime, code, import, file) in [
        (
            "python3.13",
            "api/app.py",
            "import shared",
            "deps/shared/__init__.py",
        ),
        (
            "python3.13",
            "api/app.py",
            "",
            "deps/six-1.dist-info/METADATA",
        ),
        (
            "nodejs22.x",
            "api/app.js",
            "",
            "deps/node_modules/ms/index.js",
        ),
        (
            "ruby3.4",
            "api/app.rb",
            "require 'shared'",
            "deps/shared.rb",
        ),
        ("java21", "api/A.class", "", "deps/lib/shared.jar"),
    ] {
        let runtime = format!("runtime = '{runtime}'");
        let settings = format!("{runtime}\nlayers = ['deps']");
        let files = [(code, import), (file, "x")];
        with_layer(&settings, "", &files)
            .exits(1)
            .says("the layer `deps` has code at");
        // As the advice says.
        with_layer(&settings, &runtime, &files)
            .success()
            .never_says("warning");
    }
}

#[test]
fn a_function_may_reach_a_layers_code_by_its_path() {
    let settings = "runtime = 'nodejs22.x'\nlayers = ['deps']";
    let run = |more: &str, import: &str| {
        let files = [("api/app.js", import), ("deps/shared.js", "x")];
        with_layer(
            &format!("{settings}\n{more}"),
            "runtime = 'nodejs22.x'",
            &files,
        )
    };
    run("", "require('shared')")
        .exits(1)
        .says("code at `nodejs/shared.js`");
    run("", "require('/opt/nodejs/shared')")
        .success()
        .never_says("warning");
    run("env.NODE_PATH = '/opt/nodejs'", "require('shared')").success();
}
