//! What a script, a build or a workspace gives a function in the checkout: the zip gets it too, or
//! is refused.

use serde_json::json;

use super::node::{BUN, CONFIG, NPM, NPM_10, NPM_12, PNPM, YARN_1, function, lock, with_tool};
use super::*;

const PATCH: &str = "diff --git a/node_modules/ms/index.js b/node_modules/ms/index.js
index ea734fb..1111111 100644
--- a/node_modules/ms/index.js
+++ b/node_modules/ms/index.js
@@ -9,3 +9,3 @@ var h = m * 60;
 var w = d * 7;
-var y = d * 365.25;
+var y = d * 365;
 \n";
const DAYS: &str = "exports.handler = () => require('ms')('1y') / require('ms')('1d');";

fn lock_without_scripts(sandbox: &Sandbox, dir: &str, locker: &[&str]) {
    let flag = (locker == NPM || locker == PNPM).then_some("--ignore-scripts");
    lock(sandbox, dir, &[locker, flag.as_slice()].concat());
}

/// Packages the function with no warning, and calls its handler from the unzipped package.
#[track_caller]
fn answer(sandbox: &Sandbox) -> String {
    let run = sandbox.run(&["package", "--json"]).success();
    let dir = unzip(
        sandbox,
        &run.never_says("warning").json()["artifacts"]["api"],
    );
    run_in(
        sandbox,
        &dir,
        &["node", "-p", "require('./index').handler()"],
    )
}

#[test]
fn patch_packages_patches_are_applied_and_stay_out_of_the_installers_cache() {
    for ((tool, locker), event, script, folder) in [
        (("", NPM), "postinstall", "patch-package", "patches"),
        (
            ("", PNPM),
            "prepare",
            "npx patch-package --patch-dir 'my fixes'",
            "my fixes",
        ),
        (
            YARN_1,
            "postinstall",
            "patch-package --patch-dir=../fixes",
            "../fixes",
        ),
        (BUN, "prepare", "husky && patch-package", "patches"),
    ] {
        let manifest = json!({ "dependencies": { "ms": "2.1.3" }, "scripts": { event: script } });
        let sandbox = with_tool(function(manifest), tool);
        lock_without_scripts(sandbox.write("api/index.js", DAYS), "api", locker);
        let patch = format!("api/{folder}/ms+2.1.3.patch");
        sandbox.write(&patch, PATCH);
        sandbox.write(
            &format!("api/{folder}/jest+29.0.0.dev.patch"),
            "not installed",
        );
        assert_eq!(answer(&sandbox), "365", "{script}");
        std::fs::remove_file(sandbox.path(&patch)).unwrap();
        assert_eq!(answer(&sandbox), "365.25", "{script}");
    }
}

#[test]
fn a_workspaces_patch_reaches_a_bundle_and_its_digest_and_must_apply() {
    let mut sandbox = function(json!({ "name": "api", "dependencies": { "ms": "2.1.3" } }));
    let root = json!({ "workspaces": ["api"], "scripts": { "postinstall": "patch-package" }, "devDependencies": { "esbuild": "0.28.2" } });
    sandbox
        .write("package.json", root.to_string())
        .write("api/index.js", DAYS);
    sandbox.write("lambdaseal.toml", format!("{CONFIG}build = 'esbuild'"));
    lock_without_scripts(&sandbox, "", NPM);
    sandbox.write("tmp/.keep", "").commit();
    // git must not take the temporary folder for a part of this repository.
    sandbox.set("TMPDIR", sandbox.path("tmp").display());
    let digests = [PATCH.to_owned(), PATCH.replace('\n', "\r\n")].map(|patch| {
        assert_eq!(
            answer(sandbox.write("patches/ms+2.1.3.patch", patch)),
            "365"
        );
        super::esbuild::digest(&sandbox, "api")
    });
    assert_ne!(digests[0], digests[1]);

    sandbox.write("patches/ms+2.1.3.patch", PATCH.replace("365.25", "360"));
    let run = sandbox.run(&["package"]).exits(1);
    run.says("ms+2.1.3.patch` does not apply")
        .says("npx patch-package ms");
}

#[test]
fn an_addon_without_its_binary_is_refused_by_name() {
    let code = "exports.handler = () => new (require('better-sqlite3'))(':memory:');";
    let manifest = json!({ "dependencies": { "better-sqlite3": "12.2.0" }, "devDependencies": { "esbuild": "0.28.2" } });
    let sandbox = function(manifest);
    lock_without_scripts(sandbox.write("api/index.js", code), "api", NPM);
    for build in ["node", "esbuild"] {
        sandbox.write("lambdaseal.toml", format!("{CONFIG}build = '{build}'"));
        (sandbox.run(&["package"]).exits(1))
            .says("the native binary of `better-sqlite3` is missing")
            .says("set `install_scripts = true`");
    }
}

#[test]
fn an_addon_that_is_optional_or_has_its_binary_is_not_refused() {
    // ssh2 can do without cpu-features, and bufferutil is published with its binaries.
    let manifest = json!({ "dependencies": { "ssh2": "1.16.0", "bufferutil": "4.0.8" }, "devDependencies": { "esbuild": "0.28.2" } });
    let code = "require('bufferutil'); exports.handler = () => typeof new (require('ssh2').Client)().connect;";
    let sandbox = function(manifest);
    lock_without_scripts(sandbox.write("api/index.js", code), "api", NPM);
    for build in ["node", "esbuild"] {
        sandbox.write("lambdaseal.toml", format!("{CONFIG}build = '{build}'"));
        let run = sandbox.run(&["package", "--json"]).success();
        let run = run
            .says("the install scripts of `cpu-features`")
            .never_says("`bufferutil`");
        let dir = unzip(&sandbox, &run.json()["artifacts"]["api"]);
        assert_eq!(
            super::esbuild::invoke(&sandbox, &dir, "index.js"),
            "function"
        );
    }
}

#[test]
fn install_scripts_run_under_each_npm_unless_the_project_denies_them() {
    for (tool, locker) in [NPM_10, ("", NPM), NPM_12] {
        let mut manifest = json!({ "dependencies": { "@shop/addon": "file:../addon" } });
        let sandbox = with_tool(function(manifest.clone()), tool);
        let scripts = json!({ "install": "echo node-gyp > built.node" });
        let addon = json!({ "name": "@shop/addon", "version": "1.0.0", "scripts": scripts });
        sandbox.write("addon/package.json", addon.to_string());
        let code = "exports.handler = () => require('fs').readFileSync(require.resolve('@shop/addon/built.node'), 'utf8');";
        lock_without_scripts(sandbox.write("api/index.js", code), "api", locker);
        sandbox
            .run(&["package"])
            .exits(1)
            .says("set `install_scripts = true`");

        sandbox.write("lambdaseal.toml", format!("{CONFIG}install_scripts = true"));
        assert_eq!(answer(&sandbox), "node-gyp", "{tool}");

        manifest["allowScripts"] = json!({ "@shop/addon": false });
        let run = sandbox
            .write("api/package.json", manifest.to_string())
            .run(&["package"]);
        run.exits(1).says("`allowScripts`");
    }
}

#[test]
fn a_local_package_that_cannot_load_is_refused_until_it_can() {
    for locker in [NPM, PNPM] {
        let sandbox = function(json!({ "dependencies": { "lib": "file:../lib" } }));
        sandbox.write("api/index.js", "exports.handler = () => require('lib');");
        sandbox.write("lib/src/index.ts", "export = 'source';");
        let with = |mut manifest: Value| {
            manifest["name"] = "lib".into();
            sandbox.write("lib/package.json", manifest.to_string())
        };
        let exports = json!({ ".": { "types": "./src/index.ts", "default": "./dist/lib.js" } });
        lock(with(json!({})), "api", locker);
        for (manifest, fault) in [
            (
                json!({ "main": "src/index.ts" }),
                "`lib` starts from `src/index.ts`",
            ),
            (
                json!({ "main": "dist/lib" }),
                "`lib` is not built: it lacks `dist/lib`",
            ),
            (
                json!({ "exports": exports }),
                "`lib` is not built: it lacks `dist/lib.js`",
            ),
        ] {
            with(manifest).run(&["package"]).exits(1).says(fault);
        }
        sandbox.write("lib/dist/lib.js", "module.exports = 'built';");
        assert_eq!(answer(&sandbox), "built");
        let run = with(json!({ "exports": exports, "files": ["src"] })).run(&["package"]);
        run.exits(1).says("add that file to `files`");
    }
}

#[test]
fn a_member_of_the_workspace_that_is_imported_must_be_declared() {
    let sandbox = function(json!({ "name": "api" }));
    sandbox.write("package.json", r#"{ "workspaces": ["api", "libs/*"] }"#);
    let member = |name: &str, folder: &str, dependencies: Value| {
        // `npm init` writes this `main`, whether or not there is such a file.
        let manifest = json!({ "name": name, "version": "1.0.0", "main": "index.js", "dependencies": dependencies });
        sandbox.write(&format!("{folder}/package.json"), manifest.to_string());
        lock(&sandbox, "", NPM);
    };
    for name in ["log", "words", "types"] {
        member(name, &format!("libs/{name}"), json!({}));
    }
    (sandbox.write(
        "api/index.js",
        "/** @type {import('types').A} */\nexports.handler = () => require('./late');",
    ))
    .write("api/late.js", "module.exports = require('log');")
    .write("api/late.test.js", "require('types');")
    .write(
        "libs/log/index.js",
        "module.exports = require('words/hello');",
    )
    .write("libs/words/hello.js", "module.exports = 'hello';");
    let refusal = || sandbox.run(&["package"]).exits(1);
    refusal()
        .says("imports `log`, a member")
        .says("api/package.json`");
    member("api", "api", json!({ "log": "*" }));
    refusal()
        .says("imports `words`, a member")
        .says("libs/log/package.json`");
    member("log", "libs/log", json!({ "words": "*" }));
    assert_eq!(answer(&sandbox), "hello");
}

#[test]
fn a_prisma_client_must_be_generated_into_the_source() {
    let manifest = json!({ "dependencies": { "@prisma/client": "6.19.0" }, "devDependencies": { "esbuild": "0.28.2" } });
    let sandbox = function(manifest);
    lock_without_scripts(&sandbox, "api", NPM);
    sandbox.write(
        "api/index.js",
        "exports.handler = () => require('@prisma/client');",
    );
    let config = format!("{CONFIG}exclude = ['*.wasm-base64.*', '*.map']\n");
    for build in [
        "'esbuild'",
        "'esbuild'\nexternal = ['@prisma/client']",
        "'node'",
    ] {
        let run = sandbox
            .write("lambdaseal.toml", format!("{config}build = {build}"))
            .run(&["package"]);
        run.exits(1)
            .says("run `prisma generate` in an earlier step");
    }
    sandbox.write(
        "api/index.js",
        "exports.handler = () => typeof require('./db').Decimal;",
    );
    sandbox.write(
        "api/db/index.js",
        "module.exports = require('@prisma/client/runtime/library.js');",
    );
    assert_eq!(answer(&sandbox), "function");
}
