//! npm, pnpm, Yarn and Bun, against the npm registry.

use serde_json::json;

use super::*;

pub const CONFIG: &str =
    "[functions.api]\nsource = 'api'\nruntime = 'nodejs22.x'\nhandler = 'index.handler'\n";
pub const NPM: &[&str] = &["npm", "install", "--package-lock-only", "--prefer-offline"];
pub const PNPM: &[&str] = &["pnpm", "install", "--lockfile-only", "--prefer-offline"];

/// The tools of `install-node-tools`, each with its command for writing a lock file.
pub const NPM_10: Tool = ("npm-10", NPM);
pub const NPM_12: Tool = ("npm-12", NPM);
pub const YARN_1: Tool = (
    "yarn-1",
    &["yarn", "install", "--ignore-scripts", "--ignore-platform"],
);
pub const YARN_4: Tool = ("yarn-4", &["yarn", "install", "--mode=update-lockfile"]);
pub const BUN: Tool = (
    "bun",
    &["bun", "install", "--lockfile-only", "--ignore-scripts"],
);

pub type Tool = (&'static str, &'static [&'static str]);

/// Puts one of those tools first on `PATH`. An empty name leaves the usual ones.
pub fn with_tool(mut sandbox: Sandbox, name: &str) -> Sandbox {
    if !name.is_empty() {
        rig::prefer_tools(&mut sandbox, &format!("node-tools/{name}"));
    }
    // Yarn has a mirror of its own as its default.
    let registry = sandbox.env.get("NPM_CONFIG_REGISTRY").cloned();
    let registry = registry.unwrap_or("https://registry.npmjs.org".into());
    let variable = if name == "yarn-1" {
        "YARN_REGISTRY"
    } else {
        "YARN_NPM_REGISTRY_SERVER"
    };
    sandbox.set_all([
        (variable, &*registry),
        ("YARN_ENABLE_TELEMETRY", "0"),
        ("DO_NOT_TRACK", "1"),
    ]);
    sandbox
}

/// debug needs a newer `ms` than the function does.
const HANDLER: &str = "
const versionFrom = (from) => require(require.resolve('ms/package.json', { paths: [from] })).version;
exports.handler = () => [require('debug').humanize(60000), versionFrom(__dirname), versionFrom(require.resolve('debug'))];
";

pub fn function(manifest: Value) -> Sandbox {
    project(&[
        ("lambdaseal.toml", CONFIG),
        ("api/index.js", HANDLER),
        ("api/package.json", &manifest.to_string()),
    ])
}

pub fn lock(sandbox: &Sandbox, dir: &str, command: &[&str]) {
    run_in(sandbox, &sandbox.path(dir), command);
    // Yarn 1 cannot write a lock file without installing.
    if command == YARN_1.1 {
        std::fs::remove_dir_all(sandbox.path(dir).join("node_modules")).unwrap();
    }
}

fn invoke(sandbox: &Sandbox, dir: &Path) -> String {
    run_in(
        sandbox,
        dir,
        &["node", "-p", "require('./index').handler().join(' ')"],
    )
}

pub fn packages(dir: &Path) -> Vec<String> {
    let files = contents(dir).into_keys();
    let folders = files.filter_map(|path| {
        Some(
            path.strip_suffix("/package.json")?
                .replace("node_modules/", ""),
        )
    });
    folders.collect()
}

fn a_lone_project((tool, locker): Tool) {
    // semver has a `bin`.
    let mut manifest = json!({
        "dependencies": { "debug": "4.4.1", "ms": "2.0.0", "semver": "7.7.2", "lib": "file:../lib" },
        "devDependencies": { "is-number": "7.0.0" },
    });
    let sandbox = with_tool(function(manifest.clone()), tool);
    let lib = json!({ "name": "lib", "version": "1.0.0", "files": ["index.js"], "dependencies": { "isarray": "2.0.5" } });
    sandbox
        .write("lib/package.json", lib.to_string())
        .write("lib/index.js", "require('isarray')");
    sandbox
        .write("lib/notes.txt", "")
        .write("api/node_modules/stale/package.json", "{}");
    sandbox.write(
        "api/.npmrc",
        "//registry.example.com/:_authToken=correct-horse\n",
    );
    lock(&sandbox, "api", locker);

    let dir = unzip(&sandbox, &package_reproducibly(&sandbox)["api"]);
    assert_eq!(invoke(&sandbox, &dir), "1m 2.0.0 2.1.3");
    run_in(&sandbox, &dir, &["node", "-e", "require('lib')"]);
    let mut installed = packages(&dir);
    // Where it goes is the installer's choice.
    installed.retain(|package| !package.ends_with("isarray"));
    assert_eq!(installed, ["debug/ms", "debug", "lib", "ms", "semver"]);
    for path in contents(&dir).keys() {
        assert!(
            !path.starts_with('.')
                && !path.contains("node_modules/.")
                && !path.ends_with("notes.txt"),
            "{path}"
        );
    }

    manifest["dependencies"]["ms"] = "2.1.1".into();
    sandbox.write("api/package.json", manifest.to_string());
    sandbox
        .run(&["package"])
        .exits(1)
        .says("cannot build `api`")
        .says("2.1.1")
        .never_says("--dry-run");
}

#[test]
fn npm_ships_production_dependencies_from_its_lock() {
    a_lone_project(("", NPM));
}

#[test]
fn pnpm_ships_production_dependencies_from_its_lock() {
    a_lone_project(("", PNPM));
}

#[test]
fn npm_10_ships_production_dependencies_from_its_lock() {
    a_lone_project(NPM_10);
}

#[test]
fn npm_12_ships_production_dependencies_from_its_lock() {
    a_lone_project(NPM_12);
}

#[test]
fn yarn_1_ships_production_dependencies_from_its_lock() {
    a_lone_project(YARN_1);
}

#[test]
fn yarn_4_ships_production_dependencies_from_its_lock() {
    a_lone_project(YARN_4);
}

#[test]
fn bun_ships_production_dependencies_from_its_lock() {
    a_lone_project(BUN);
}

fn a_workspace((tool, locker): Tool, version: &str) {
    let sandbox = function(
        json!({ "name": "api", "version": "1.0.0", "dependencies": { "@shop/log": version, "ms": "2.0.0", "debug": "4.4.1" } }),
    );
    let sandbox = with_tool(sandbox, tool);
    for (path, manifest) in [
        (
            "package.json",
            json!({ "private": true, "workspaces": ["api", "libs/*"], "scripts": { "prepare": "exit 1" } }),
        ),
        (
            "libs/log/package.json",
            json!({ "name": "@shop/log", "version": "1.0.0", "dependencies": { "ms": "2.1.1" } }),
        ),
        (
            "libs/web/package.json",
            json!({ "name": "web", "dependencies": { "is-number": "7.0.0" } }),
        ),
    ] {
        sandbox.write(path, manifest.to_string());
    }
    sandbox.write(
        "libs/log/index.js",
        "module.exports = require('ms/package.json').version",
    );
    sandbox.write("libs/log/.env", "KEY=secret");
    if locker == PNPM {
        sandbox.write("pnpm-workspace.yaml", "packages:\n  - api\n  - libs/*\n");
    }
    let no_scripts = (locker == NPM || locker == PNPM).then_some("--ignore-scripts");
    lock(&sandbox, "", &[locker, no_scripts.as_slice()].concat());

    let dir = unzip(&sandbox, &package_reproducibly(&sandbox)["api"]);
    assert_eq!(invoke(&sandbox, &dir), "1m 2.0.0 2.1.3");
    assert_eq!(
        run_in(&sandbox, &dir, &["node", "-p", "require('@shop/log')"]),
        "2.1.1"
    );
    assert_eq!(
        packages(&dir),
        ["@shop/log/ms", "@shop/log", "debug/ms", "debug", "ms"]
    );
    assert!(!dir.join("node_modules/@shop/log/.env").exists());

    let stale = sandbox.read("api/package.json").replace("2.0.0", "2.1.2");
    let run = sandbox
        .write("api/package.json", stale)
        .run(&["package"])
        .exits(1);
    run.says(&format!(
        "run `{} install` and commit the lock file",
        locker[0]
    ));
}

#[test]
fn an_npm_workspace_member_gets_only_what_it_reaches() {
    a_workspace(("", NPM), "*");
}

#[test]
fn a_pnpm_workspace_member_gets_only_what_it_reaches() {
    a_workspace(("", PNPM), "workspace:*");
}

#[test]
fn a_yarn_1_workspace_member_gets_only_what_it_reaches() {
    a_workspace(YARN_1, "*");
}

#[test]
fn a_yarn_4_workspace_member_gets_only_what_it_reaches() {
    a_workspace(YARN_4, "workspace:*");
}

#[test]
fn a_bun_workspace_member_gets_only_what_it_reaches() {
    a_workspace(BUN, "workspace:*");
}

#[test]
fn yarn_and_bun_ship_the_targets_native_package_as_npm_does() {
    let hashes = [("", NPM), YARN_1, YARN_4, BUN].map(|(tool, locker)| {
        let manifest = json!({ "dependencies": { "@node-rs/crc32": "1.10.6" } });
        let sandbox = with_tool(function(manifest.clone()), tool);
        sandbox.write("lambdaseal.toml", format!("{CONFIG}architecture = 'arm64'"));
        lock(&sandbox, "api", locker);
        // Yarn 4 formats it.
        sandbox.write("api/package.json", manifest.to_string());
        let artifact = &package(&sandbox)["api"];
        let expected = ["@node-rs/crc32-linux-arm64-gnu", "@node-rs/crc32"];
        assert_eq!(packages(&unzip(&sandbox, artifact)), expected, "{tool}");
        artifact["sha256"].to_string()
    });
    assert!(hashes.iter().all(|hash| *hash == hashes[0]), "{hashes:?}");
}

#[test]
fn native_packages_are_those_of_the_target_and_a_lock_without_them_is_refused() {
    const NATIVE: &str = "node_modules/@node-rs/crc32-linux-arm64-gnu";
    let sandboxes = [NPM, PNPM].map(|locker| {
        let sandbox = function(json!({ "dependencies": { "@node-rs/crc32": "1.10.6" } }));
        sandbox.write("lambdaseal.toml", format!("{CONFIG}architecture = 'arm64'"));
        lock(&sandbox, "api", locker);
        let files = contents(&unzip(&sandbox, &package(&sandbox)["api"]));
        let binaries = files.iter().filter(|(path, _)| path.ends_with(".node"));
        let binaries: Vec<_> = binaries
            .map(|(path, elf)| (path.clone(), machine(elf)))
            .collect();
        assert_eq!(
            binaries,
            [(format!("{NATIVE}/crc32.linux-arm64-gnu.node"), "aarch64")]
        );
        sandbox
    });
    let npm = &sandboxes[0];
    let mut lock: Value = serde_json::from_str(&npm.read("api/package-lock.json")).unwrap();
    lock["packages"]
        .as_object_mut()
        .unwrap()
        .remove(NATIVE)
        .unwrap();
    let optional = &mut lock["packages"]["node_modules/@node-rs/crc32"]["optionalDependencies"];
    optional
        .as_object_mut()
        .unwrap()
        .retain(|name, _| !NATIVE.ends_with(name));
    npm.write("api/package-lock.json", lock.to_string());
    npm.run(&["package"])
        .exits(1)
        .says("`@node-rs/crc32-linux-arm64-gnu`, which `@node-rs/crc32` needs on Lambda");
}

#[test]
fn a_required_package_for_the_target_ships_and_a_dev_one_that_is_an_optional_peer_does_not() {
    for locker in [NPM, PNPM] {
        let sandbox = function(json!({
            "dependencies": { "@node-rs/crc32-linux-arm64-gnu": "1.10.6", "ws": "8.18.0" },
            "devDependencies": { "bufferutil": "4.0.8" },
        }));
        sandbox.write("lambdaseal.toml", format!("{CONFIG}architecture = 'arm64'"));
        lock(&sandbox, "api", &[locker, &["--force"]].concat());
        let dir = unzip(&sandbox, &package(&sandbox)["api"]);
        assert_eq!(packages(&dir), ["@node-rs/crc32-linux-arm64-gnu", "ws"]);
    }
}

#[test]
fn a_folder_can_take_the_place_of_a_dependencys_dependency() {
    let own = json!({ "ms": "file:../own" });
    for ((tool, locker), key, table) in [
        (("", PNPM), "pnpm", &json!({ "overrides": own })),
        (YARN_1, "resolutions", &own),
        (YARN_4, "resolutions", &own),
        (BUN, "overrides", &own),
    ] {
        let manifest = json!({ "dependencies": { "debug": "4.4.1" }, key: table });
        let sandbox = with_tool(function(manifest), tool);
        sandbox.write(
            "own/package.json",
            r#"{ "name": "ms", "version": "2.1.3" }"#,
        );
        lock(
            sandbox.write("own/index.js", "module.exports = () => 'own'"),
            "api",
            locker,
        );
        let dir = unzip(&sandbox, &package(&sandbox)["api"]);
        let script = ["node", "-p", "require('debug').humanize()"];
        assert_eq!(run_in(&sandbox, &dir, &script), "own", "{tool}");
    }
}

#[test]
fn pnpms_patches_are_applied() {
    let patches = json!({ "patchedDependencies": { "ms@2.0.0": "../ms.patch" } });
    a_patched_project(
        ("", PNPM),
        json!({ "dependencies": { "ms": "2.0.0" }, "pnpm": patches }),
    );
}

#[test]
fn the_patches_of_yarn_and_bun_are_applied() {
    a_patched_project(
        YARN_4,
        json!({ "dependencies": { "ms": "patch:ms@npm%3A2.0.0#~/../ms.patch" } }),
    );
    let patches = json!({ "ms@2.0.0": "../ms.patch" });
    a_patched_project(
        BUN,
        json!({ "dependencies": { "ms": "2.0.0" }, "patchedDependencies": patches }),
    );
}

fn a_patched_project((tool, locker): Tool, manifest: Value) {
    let sandbox = with_tool(function(manifest), tool);
    let patch = "diff --git a/new b/new\nnew file mode 100644\n--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+patched\n";
    lock(sandbox.write("ms.patch", patch), "api", locker);
    let files = contents(&unzip(&sandbox, &package(&sandbox)["api"]));
    assert_eq!(files["node_modules/ms/new"], b"patched\n");
}

#[test]
fn install_scripts_run_only_when_asked_and_a_missing_lock_is_a_warning() {
    let sandbox = function(
        json!({ "dependencies": { "lib": "file:../lib" }, "scripts": { "postinstall": "exit 1" } }),
    );
    let scripts = json!({ "postinstall": "echo $npm_config_arch > built" });
    sandbox.write(
        "lib/package.json",
        json!({ "name": "lib", "version": "1.0.0", "scripts": scripts }).to_string(),
    );
    let built = |run: Run| {
        std::fs::read_to_string(
            unzip(&sandbox, &run.json()["artifacts"]["api"]).join("node_modules/lib/built"),
        )
    };

    let run = sandbox
        .run(&["package", "--json"])
        .success()
        .says("has no lock file")
        .says("api/package.json` was not run");
    assert!(built(run.says("install scripts of `lib` were not run")).is_err());

    sandbox.write(
        "lambdaseal.toml",
        format!("{CONFIG}architecture = 'arm64'\ninstall_scripts = true"),
    );
    assert_eq!(
        built(sandbox.run(&["package", "--json"]).success()).unwrap(),
        "arm64\n"
    );
    assert!(!sandbox.path("lib/built").exists());
}
