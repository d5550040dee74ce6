//! Bundles, made by the esbuild that each project installs.

use serde_json::json;

use super::node::{BUN, CONFIG, NPM, NPM_10, PNPM, Tool, YARN_4, lock, packages, with_tool};
use super::*;

const ESBUILD: &str = "0.28.2";

/// The function `api`, with esbuild added to this manifest and a lock file from npm.
pub fn function(settings: &str, mut manifest: Value, code: &str) -> Sandbox {
    manifest["devDependencies"]["esbuild"] = ESBUILD.into();
    let sandbox = project(&[
        (
            "lambdaseal.toml",
            &format!("{CONFIG}build = 'esbuild'\n{settings}"),
        ),
        ("api/package.json", &manifest.to_string()),
        ("api/src/index.ts", code),
    ]);
    lock(&sandbox, "api", NPM);
    sandbox
}

/// Calls the handler, with a `require` that loads no ES module, as on Lambda.
pub fn invoke(sandbox: &Sandbox, dir: &Path, file: &str) -> String {
    let script = format!("import('./{file}').then((m) => m.handler()).then(console.log)");
    run_in(
        sandbox,
        dir,
        &[
            "node",
            "--enable-source-maps",
            "--no-experimental-require-module",
            "-e",
            &script,
        ],
    )
}

pub fn digest(sandbox: &Sandbox, name: &str) -> String {
    let manifest: Value = serde_json::from_str(&sandbox.read(".lambdaseal/manifest.json")).unwrap();
    manifest["artifacts"][name]["sources"].to_string()
}

/// Two functions that use a workspace library, a `tsconfig` path and a published package.
fn workspace((tool, locker): Tool, version: &str) -> Sandbox {
    let root = json!({ "private": true, "workspaces": ["a", "b", "log"], "devDependencies": { "esbuild": ESBUILD } });
    let log = json!({ "name": "log", "version": "1.0.0", "main": "index.ts", "dependencies": { "ms": "2.1.3" } });
    let config = "[defaults]\nruntime = 'nodejs22.x'\nhandler = 'app.handler'\nsourcemap = true\n\
                  [functions.a]\nsource = 'a'\n[functions.b]\nsource = 'b'\n";
    let sandbox = project(&[
        ("lambdaseal.toml", config),
        ("package.json", &root.to_string()),
        (
            "tsconfig.json",
            r#"{ "compilerOptions": { "paths": { "@/*": ["./shared/*"] } } } // ours"#,
        ),
        ("log/package.json", &log.to_string()),
        (
            "log/index.ts",
            "import ms from 'ms'; export const took = (n: number): string => ms(n);",
        ),
        ("shared/minute.ts", "export const MINUTE: number = 60000;"),
        ("shared/unused.ts", ""),
    ]);
    for name in ["a", "b"] {
        let manifest =
            json!({ "name": name, "version": "1.0.0", "dependencies": { "log": version } });
        sandbox.write(&format!("{name}/package.json"), manifest.to_string());
        let imports = "import { took } from 'log'; import { MINUTE } from '@/minute';";
        let code =
            format!("{imports} export const handler = async () => '{name} ' + took(MINUTE);");
        sandbox.write(&format!("{name}/app.ts"), code);
    }
    if locker == PNPM {
        sandbox.write("pnpm-workspace.yaml", "packages: [a, b, log]\n");
    }
    let sandbox = with_tool(sandbox, tool);
    lock(&sandbox, "", locker);
    sandbox
}

#[test]
fn one_install_serves_a_workspace_and_the_digest_covers_what_was_bundled() {
    let sandbox = workspace(("", NPM), "*");
    // What the developer installed must not count.
    sandbox.write("a/node_modules/log/index.js", "throw 'stale'");
    let artifacts = package_reproducibly(&sandbox);
    let dir = unzip(&sandbox, &artifacts["b"]);
    assert_eq!(invoke(&sandbox, &dir, "app.js"), "b 1m");
    assert_eq!(
        Vec::from_iter(contents(&dir).keys()),
        ["app.js", "app.js.map", "bundled-dependencies.json"]
    );

    let mut last = digest(&sandbox, "a");
    for (file, counts) in [
        ("log/index.ts", true),
        ("shared/minute.ts", true),
        ("shared/unused.ts", false),
    ] {
        sandbox
            .write(file, sandbox.read(file) + "\n// edited")
            .write("b/new.ts", file);
        let run = sandbox.run(&["package"]).success().never_says("warning");
        assert_eq!(run.log().matches("Installing Node packages").count(), 1);
        let before = std::mem::replace(&mut last, digest(&sandbox, "a"));
        assert_eq!(last != before, counts, "{file}");
    }
}

#[test]
fn each_package_manager_can_install_for_a_bundle() {
    for (tool, version) in [
        (NPM_10, "*"),
        (("", PNPM), "workspace:*"),
        (YARN_4, "workspace:*"),
        (BUN, "workspace:*"),
    ] {
        let sandbox = workspace(tool, version);
        let dir = unzip(&sandbox, &package(&sandbox)["a"]);
        assert_eq!(invoke(&sandbox, &dir, "app.js"), "a 1m", "{tool:?}");
    }
}

#[test]
fn an_es_module_has_require_and_its_own_folder_and_the_diff_names_a_new_version() {
    // debug is CommonJS, and requires modules of Node's.
    let code = "import debug from 'debug'; const minute: number = await Promise.resolve(60000);\n\
                export const handler = async () => `${debug.humanize(minute)} ${__dirname === process.cwd()}`;";
    let manifest =
        json!({ "type": "module", "dependencies": { "debug": "4.4.0", "isarray": "2.0.5" } });
    let sandbox = function("minify = true", manifest, code);
    let old = package(&sandbox)["api"].take();
    let dir = unzip(&sandbox, &old);
    assert_eq!(invoke(&sandbox, &dir, "index.mjs"), "1m true");
    let files = contents(&dir);
    assert!(!String::from_utf8_lossy(&files["index.mjs"]).contains("const minute"));
    let listed: Value = serde_json::from_slice(&files["bundled-dependencies.json"]).unwrap();
    assert_eq!(listed, json!({ "debug": ["4.4.0"], "ms": ["2.1.3"] }));

    sandbox.write(
        "api/package.json",
        sandbox.read("api/package.json").replace("4.4.0", "4.4.1"),
    );
    lock(&sandbox, "api", NPM);
    let new = package(&sandbox)["api"].take();
    let [old, new] = [&old, &new].map(|one| one["path"].as_str().unwrap());
    let diff = sandbox
        .run(&["diff", old, new])
        .success()
        .says("debug 4.4.0 → 4.4.1");
    diff.never_says("ms 2.1.3")
        .never_says("bundled-dependencies");
}

#[test]
fn a_native_package_is_that_of_the_target_whether_or_not_it_is_named_in_external() {
    let code = "import { crc32 } from '@node-rs/crc32'; import ms from 'ms';\n\
                export const handler = async () => ms(crc32('') + 1000);";
    let manifest = json!({ "dependencies": { "@node-rs/crc32": "1.10.6", "ms": "2.1.3" } });
    let sandbox = function("", manifest, code);
    let unnamed = package(&sandbox)["api"].take();

    let config = sandbox.read("lambdaseal.toml") + "external = ['@node-rs/crc32']\n";
    let other = config.replace("functions.api", "functions.arm") + "architecture = 'arm64'";
    let artifacts = package(sandbox.write("lambdaseal.toml", config + &other));
    assert_eq!(artifacts["api"]["sha256"], unnamed["sha256"]);
    let [x86, arm] = ["api", "arm"].map(|name| unzip(&sandbox, &artifacts[name]));
    assert_eq!(
        packages(&arm),
        ["@node-rs/crc32-linux-arm64-gnu", "@node-rs/crc32"]
    );
    assert_eq!(
        packages(&x86),
        ["@node-rs/crc32-linux-x64-gnu", "@node-rs/crc32"]
    );
    let native = if cfg!(target_arch = "x86_64") {
        x86
    } else {
        arm
    };
    assert_eq!(invoke(&sandbox, &native, "index.js"), "1s");
}

#[test]
fn main_and_further_arguments_are_used_and_the_target_is_the_runtime() {
    let settings =
        "main = 'other.ts'\nesbuild_args = ['--define:STAGE=\"prod\"', '--alias:word=../word.ts']";
    let sandbox = function(settings, json!({}), "");
    sandbox
        .write("word.ts", "export { default } from './deeper'")
        .write("deeper.ts", "export default 'in'");
    sandbox.write(
        "api/other.ts",
        "import word from 'word'; export const handler = async () => word?.concat(' ', STAGE);",
    );
    let dir = unzip(&sandbox, &package(&sandbox)["api"]);
    assert_eq!(invoke(&sandbox, &dir, "index.js"), "in prod");
    let has_optional_chain =
        |dir: &Path| String::from_utf8_lossy(&contents(dir)["index.js"]).contains("?.concat");
    assert!(has_optional_chain(&dir));

    sandbox.write(
        "lambdaseal.toml",
        sandbox
            .read("lambdaseal.toml")
            .replace("nodejs22", "nodejs12"),
    );
    assert!(!has_optional_chain(&unzip(
        &sandbox,
        &package(&sandbox)["api"]
    )));
}

#[test]
fn the_paths_of_a_tsconfig_that_an_argument_names_are_followed() {
    let settings = "esbuild_args = ['--tsconfig=build.json']";
    let sandbox = function(settings, json!({}), "export * from '~/far'");
    sandbox.write(
        "api/build.json",
        "\u{feff}{ \"extends\": \"../base.json\" }",
    );
    sandbox.write(
        "base.json",
        r#"{ "compilerOptions": { "paths": { "~/*": ["./shared/*"] } } }"#,
    );
    sandbox.write("shared/far.ts", "export const handler = () => 'far'");
    let dir = unzip(&sandbox, &package(&sandbox)["api"]);
    assert_eq!(invoke(&sandbox, &dir, "index.js"), "far");

    let run = sandbox
        .write("base.json", b"\xff\xfe{\0}\0")
        .run(&["package"]);
    run.exits(1).says("help: save that file as UTF-8");
}

#[test]
fn each_failure_of_a_bundle_has_advice_that_works() {
    let code = "export const handler = async () => word; const word = await 'done';";
    let sandbox = function("", json!({}), code);
    let config = sandbox.read("lambdaseal.toml");
    let run = |settings: &str| {
        sandbox
            .write("lambdaseal.toml", format!("{config}{settings}"))
            .run(&["package"])
    };
    run("main = 'app.ts'")
        .exits(2)
        .says("there is no file `app.ts`");
    run("")
        .exits(1)
        .says(r#"`esbuild_args = ["--format=esm"]`"#);
    run("esbuild_args = ['--format=esm']").success();
    run("esbuild_args = ['--outfile=a.js']")
        .exits(1)
        .says("help: remove `--outfile`");

    // No reading of the imports sees this one.
    sandbox.write(
        "far.ts",
        "export const handler = () => ({ twice: 1, twice: 2 })",
    );
    sandbox.write("api/src/index.ts", "export * from // a note\n '../../far'");
    run("")
        .exits(1)
        .says("Could not resolve")
        .says("name it in `inputs`");
    run("inputs = ['far.ts']")
        .success()
        .says("esbuild warns")
        .says("twice");

    sandbox.write("api/src/index.ts", "export * from 'in-a-layer'");
    run("external = ['in-a-layer']")
        .exits(1)
        .says("--external:in-a-layer");
    run("esbuild_args = ['--external:in-a-layer']")
        .success()
        .never_says("warning");

    sandbox.write(
        "api/src/index.ts",
        "export { cwd as handler } from 'process'",
    );
    run("external = ['process', 'unused']")
        .success()
        .never_says("warning");

    lock(sandbox.write("api/package.json", "{}"), "api", NPM);
    run("").exits(1).says("npm install --save-dev esbuild");
}

#[test]
fn a_manifest_in_another_folder_gives_the_packages_and_the_format() {
    let manifest = json!({ "type": "module", "dependencies": { "ms": "2.1.3" } });
    let sandbox = function("manifest = 'api/package.json'", manifest, "");
    let config = sandbox.read("lambdaseal.toml");
    sandbox.write(
        "lambdaseal.toml",
        config.replace("source = 'api'", "source = 'code'"),
    );
    sandbox.write(
        "code/index.ts",
        "import ms from 'ms'; export const handler = () => ms(1000);",
    );
    let dir = unzip(&sandbox, &package(&sandbox)["api"]);
    assert_eq!(invoke(&sandbox, &dir, "index.mjs"), "1s");

    sandbox.write(
        "api/package.json",
        r#"{ "devDependencies": { "esbuild": "0.16.5" } }"#,
    );
    lock(&sandbox, "api", NPM);
    let run = sandbox.run(&["package"]).exits(1);
    run.says("needs esbuild 0.17 or later, and the project has 0.16.5");
}

#[test]
fn the_oldest_esbuild_ships_an_external_package_that_only_a_dependency_imports() {
    let code =
        "import debug from 'debug'; export const handler = async () => debug.humanize(60000);";
    let manifest = json!({ "type": "module", "dependencies": { "debug": "4.4.0" } });
    let sandbox = function("external = ['ms']", manifest, code);
    let oldest = sandbox.read("api/package.json").replace(ESBUILD, "0.17.0");
    lock(sandbox.write("api/package.json", oldest), "api", NPM);
    let dir = unzip(&sandbox, &package(&sandbox)["api"]);
    assert_eq!(packages(&dir), ["ms"]);
    assert_eq!(invoke(&sandbox, &dir, "index.mjs"), "1m");
}
