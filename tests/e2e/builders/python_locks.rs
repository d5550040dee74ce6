//! `pyproject.toml`, alone and with `uv.lock` or `poetry.lock`.

use super::*;

const BACKEND: &str =
    "[build-system]\nrequires = ['setuptools==80.9.0']\nbuild-backend = 'setuptools.build_meta'\n";

fn config(runtime: &str, handler: &str) -> String {
    format!(
        "[functions.api]\nsource = 'api'\nruntime = '{runtime}'\nhandler = '{handler}'\nstart_check = false\n"
    )
}

fn distributions(dir: &Path) -> Vec<String> {
    let files = contents(dir).into_keys();
    files
        .filter_map(|path| Some(path.strip_suffix(".dist-info/METADATA")?.to_owned()))
        .collect()
}

/// `api` needs the workspace's `lib`, which needs `six` and a folder outside the workspace.
fn workspace() -> Sandbox {
    let api = r#"
        [project]
        name = "api"
        version = "1.0"
        requires-python = ">=3.12"
        dependencies = ["lib", "iniconfig==2.1.0; python_version == '3.13'", "tomli-w==1.2.0; python_version == '3.12'"]
        [dependency-groups]
        dev = ["mdurl==0.1.2"]
        [tool.uv.sources]
        lib = { workspace = true }
    "#;
    let lib = r#"
        [project]
        name = "lib"
        version = "2.0"
        dependencies = ["six==1.17.0", "outside"]
        [tool.uv.sources]
        outside = { path = "../vendor/outside", editable = true }
    "#;
    project(&[
        ("lambdaseal.toml", &config("python3.13", "app.handler")),
        (
            "pyproject.toml",
            "[tool.uv.workspace]\nmembers = ['api', 'l*']\n",
        ),
        ("api/pyproject.toml", api),
        ("api/app.py", "import lib"),
        ("lib/pyproject.toml", &format!("{lib}\n{BACKEND}")),
        ("lib/src/lib/__init__.py", "import six, outside"),
        (
            "vendor/outside/pyproject.toml",
            &format!("[project]\nname = 'outside'\nversion = '3.0'\n{BACKEND}"),
        ),
        ("vendor/outside/outside.py", ""),
    ])
}

const WORKSPACE_PACKAGES: [&str; 4] = ["iniconfig-2.1.0", "lib-2.0", "outside-3.0", "six-1.17.0"];

#[test]
fn a_uv_workspace_member_gets_its_local_packages_and_no_dev_ones() {
    let sandbox = workspace();
    sandbox.tool("uv", &["lock"]);
    let dir = unzip(&sandbox, &package_reproducibly(&sandbox)["api"]);
    assert_eq!(distributions(&dir), WORKSPACE_PACKAGES);
    python_in(&sandbox, &dir, "import app");

    sandbox.write("lambdaseal.toml", config("python3.11", "app.handler"));
    sandbox
        .run(&["package"])
        .exits(1)
        .says("the lock file is for Python >=3.12");

    let edited = sandbox
        .read("lib/pyproject.toml")
        .replace("1.17.0", "1.16.0");
    sandbox.write("lib/pyproject.toml", edited);
    sandbox
        .run(&["package"])
        .exits(1)
        .says("cannot build `api`")
        .says("needs to be updated");
}

#[test]
fn checking_a_uv_lock_builds_nothing_in_the_users_folders() {
    let sandbox = workspace();
    let setup = "import setuptools\nsetuptools.setup(name='outside', version='3.0', py_modules=['outside'])";
    sandbox
        .write("vendor/outside/pyproject.toml", BACKEND)
        .write("vendor/outside/setup.py", setup);
    sandbox.tool("uv", &["lock"]);
    std::fs::remove_dir_all(sandbox.path("vendor/outside/outside.egg-info")).unwrap();
    // uv would answer from its cache, as it cannot on a fresh runner.
    sandbox.write("vendor/outside/setup.py", format!("{setup}\n"));
    let dir = unzip(&sandbox, &package_reproducibly(&sandbox)["api"]);
    assert_eq!(distributions(&dir), WORKSPACE_PACKAGES);

    // Only the check builds the function's own project, whose version may come from git.
    let versioned = "import setuptools, subprocess\nsubprocess.check_call(['git', 'rev-parse', 'HEAD'])\n\
                     setuptools.setup(version='1', py_modules=['app'])";
    let manifest = sandbox
        .read("api/pyproject.toml")
        .replace("version = \"1.0\"", "dynamic = ['version']");
    sandbox
        .write("api/pyproject.toml", manifest + BACKEND)
        .write("api/setup.py", versioned)
        .commit();
    sandbox.tool("uv", &["lock", "--upgrade"]);
    package(&sandbox);

    let needing = setup.replace("py_modules", "install_requires=['mdurl'], py_modules");
    sandbox.write("vendor/outside/setup.py", needing);
    sandbox
        .run(&["package"])
        .exits(1)
        .says("needs to be updated");
}

#[test]
fn a_pyproject_without_a_lock_is_resolved_with_a_warning() {
    let sandbox = workspace();
    let dir = unzip(&sandbox, &package_reproducibly(&sandbox)["api"]);
    assert_eq!(distributions(&dir), WORKSPACE_PACKAGES);
    sandbox
        .run(&["package"])
        .success()
        .says("not pinned")
        .says("uv lock");
}

#[test]
fn a_packaged_project_reads_its_own_version_in_either_layout() {
    let code =
        "import importlib.metadata\ndef handler(): return importlib.metadata.version('my-shop')";
    for folder in ["api", "api/src"] {
        let sandbox = project(&[
            ("lambdaseal.toml", &config("python3.12", "shop.handler")),
            (
                "api/pyproject.toml",
                &format!("[project]\nname = 'my-shop'\nversion = '4.2'\n{BACKEND}"),
            ),
            (&format!("{folder}/shop/__init__.py"), code),
        ]);
        let dir = unzip(&sandbox, &package(&sandbox)["api"]);
        assert_eq!(
            python_in(&sandbox, &dir, "import shop; print(shop.handler())"),
            "4.2"
        );
        assert!(!dir.join("src").exists());
    }
}

#[test]
fn a_poetry_lock_gives_the_main_group_for_the_targets_markers() {
    let sandbox = project(&[
        ("lambdaseal.toml", &config("python3.12", "app.handler")),
        ("api/app.py", "import shared_lib"),
    ]);
    sandbox.copy("tests/e2e/builders/poetry", "");
    let dir = unzip(&sandbox, &package_reproducibly(&sandbox)["api"]);
    assert_eq!(distributions(&dir), ["shared_lib-1.0", "six-1.17.0"]);
    python_in(&sandbox, &dir, "import app");

    sandbox.write("lambdaseal.toml", config("python3.11", "app.handler"));
    let older = &package(&sandbox)["api"];
    assert!(unzip(&sandbox, older).join("tomli_w").is_dir());

    sandbox.write("api/poetry.lock", sandbox.read("poetry-1.lock"));
    assert_eq!(package(&sandbox)["api"]["sha256"], older["sha256"]);

    let edited = sandbox.read("api/pyproject.toml").replace("1.2.0", "1.1.0");
    sandbox.write("api/pyproject.toml", edited);
    sandbox
        .run(&["package"])
        .exits(1)
        .says("is out of date with `pyproject.toml`");
}
