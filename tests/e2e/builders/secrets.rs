//! Credentials in the folders of local packages, which installers copy whole.

use super::*;

/// Commits the files, adds ignored credentials to `folder`, and unzips the function `api`.
fn packaged_beside_credentials(sandbox: &Sandbox, folder: &str) -> PathBuf {
    sandbox.write(".gitignore", ".env*\nid_rsa\nnode_modules/\n");
    sandbox.commit();
    let key = format!(
        "-----BEGIN OPENSSH PRIVATE KEY-----\n{}",
        "q7Rw2LpZ".repeat(8)
    );
    for (name, text) in [("id_rsa", key.as_str()), (".env.staging", "TOKEN=q7Rw2LpZ")] {
        sandbox.write(&format!("{folder}/{name}"), text);
    }
    let run = sandbox.run(&["package", "--json"]).success();
    let dir = unzip(sandbox, &run.json()["artifacts"]["api"]);
    run.says("left out for holding credentials").says("id_rsa`");
    for (path, bytes) in contents(&dir) {
        assert!(
            !String::from_utf8_lossy(&bytes).contains("q7Rw2LpZ"),
            "{path}"
        );
    }
    dir
}

fn config(runtime: &str) -> String {
    format!("[functions.api]\nsource = 'api'\nruntime = '{runtime}'\nhandler = 'app.handler'\n")
}

#[test]
fn a_functions_own_stay_behind() {
    let sandbox = project(&[
        ("lambdaseal.toml", &config("python3.12")),
        ("api/app.py", "def handler(*_): return 1"),
    ]);
    let dir = packaged_beside_credentials(&sandbox, "api");
    assert_eq!(
        python_in(&sandbox, &dir, "import app; print(app.handler())"),
        "1"
    );
}

#[test]
fn a_local_node_packages_stay_behind_unless_they_are_named() {
    let sandbox = project(&[
        ("lambdaseal.toml", &config("nodejs24.x")),
        ("api/app.js", "exports.handler = () => require('common')"),
        (
            "api/package.json",
            r#"{ "dependencies": { "common": "file:../common" } }"#,
        ),
        (
            "common/package.json",
            r#"{ "name": "common", "version": "1.0.0" }"#,
        ),
        ("common/index.js", "module.exports = 1"),
    ]);
    let lock = [
        "npm",
        "install",
        "--package-lock-only",
        "--ignore-scripts",
        "--offline",
    ];
    run_in(&sandbox, &sandbox.path("api"), &lock);
    let dir = packaged_beside_credentials(&sandbox, "common");
    assert_eq!(
        run_in(
            &sandbox,
            &dir,
            &["node", "-p", "require('./app').handler()"]
        ),
        "1"
    );

    sandbox.write(
        "lambdaseal.toml",
        config("nodejs24.x") + "exclude = ['!id_rsa']",
    );
    let dir = unzip(&sandbox, &package(&sandbox)["api"]);
    assert!(dir.join("node_modules/common/id_rsa").is_file());
}

#[test]
fn a_key_is_not_built_into_a_bundle_or_a_program_unless_it_is_named() {
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}", "q7Rw2LpZ".repeat(8));
    let key = serde_json::json!({ "private_key": key }).to_string();
    let go = "package main\nimport _ \"embed\"\n//go:embed key.json\nvar key string\nfunc main() { print(key) }";
    let bundle = [
        (
            "api/package.json",
            r#"{ "devDependencies": { "esbuild": "0.28.2" } }"#,
        ),
        (
            "api/app.ts",
            "import key from './key.json'; export const handler = () => key",
        ),
    ];
    let program = [("api/go.mod", "module api\ngo 1.22"), ("api/main.go", go)];
    for (runtime, files, built) in [
        ("nodejs24.x", bundle, "app.js"),
        ("provided.al2023", program, "bootstrap"),
    ] {
        let config = config(runtime) + "start_check = false\n";
        let sandbox = project(&files);
        sandbox.write("lambdaseal.toml", &config).commit();
        sandbox.write("api/key.json", &key);
        let run = sandbox.run(&["package"]).exits(1).never_says("q7Rw");
        run.says(&format!("key.json` was built into `{built}`"));
        package(sandbox.write("lambdaseal.toml", config + "exclude = ['!key.json']"));
    }
}

#[test]
fn a_local_python_packages_stay_behind() {
    let manifest = "[project]\nname = 'common'\nversion = '1'\n\
                    [build-system]\nrequires = ['setuptools==80.9.0']\n\
                    [tool.setuptools.package-data]\ncommon = ['*', '.*']";
    let sandbox = project(&[
        ("lambdaseal.toml", &config("python3.12")),
        ("api/app.py", "from common import handler"),
        ("api/requirements.txt", "../lib"),
        ("lib/pyproject.toml", manifest),
        ("lib/common/__init__.py", "def handler(*_): return 1"),
    ]);
    let dir = packaged_beside_credentials(&sandbox, "lib/common");
    assert_eq!(
        python_in(&sandbox, &dir, "import app; print(app.handler())"),
        "1"
    );
}
