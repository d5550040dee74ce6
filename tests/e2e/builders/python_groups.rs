//! `groups` and `extras`, with each kind of manifest.

use super::*;

/// Returns the names of the packages beside it, and imports each.
const APP: &str = "import importlib.util as u\n\
    def handler(*_): return ' '.join(__import__(n).__name__ for n in \
    ['six', 'idna', 'mdurl', 'iniconfig', 'ours', 'shared_lib'] if u.find_spec(n))";

const PYPROJECT: &str = r#"
[project]
name = "shop"
version = "1"
requires-python = ">=3.12"
dependencies = ["six==1.17.0"]
optional-dependencies.ini_files = ["iniconfig==2.1.0"]
[dependency-groups]
api = ["idna==3.10"]
mail = ["mdurl==0.1.2", "ours", { include-group = "api" }]
[tool.uv.sources]
ours = { path = "ours" }
"#;

fn configure(sandbox: &Sandbox, settings: &str) {
    let config = "[functions.api]\nsource = 'api'\nruntime = 'python3.12'\nhandler = 'app.handler'";
    sandbox.write("lambdaseal.toml", format!("{config}\n{settings}"));
    sandbox.write("api/app.py", APP);
}

#[track_caller]
fn installed(sandbox: &Sandbox, settings: &str) -> String {
    configure(sandbox, settings);
    python_result(sandbox, &package(sandbox))
}

#[test]
fn functions_that_share_a_project_get_their_own_groups_and_extras() {
    let ours = "[project]\nname = 'ours'\nversion = '1'\n[build-system]\nrequires = ['setuptools==80.9.0']";
    let sandbox = project(&[
        ("pyproject.toml", PYPROJECT),
        ("ours/pyproject.toml", ours),
        ("ours/ours.py", ""),
    ]);
    sandbox.commit();
    for is_locked in [false, true] {
        if is_locked {
            sandbox.tool("uv", &["lock"]);
        }
        for (settings, packages) in [
            ("manifest = 'pyproject.toml'", "six"),
            ("manifest = 'pyproject.toml'\ngroups = ['api']", "six idna"),
            ("groups = ['mail']", "six idna mdurl ours"),
            ("extras = ['Ini-Files']", "six iniconfig"),
        ] {
            assert_eq!(
                installed(&sandbox, settings),
                packages,
                "locked: {is_locked}"
            );
        }
        configure(&sandbox, "groups = ['apy']");
        sandbox
            .run(&["package"])
            .exits(2)
            .says("no group `apy`")
            .says("api, mail");
    }

    // In one run, two functions must not get each other's export.
    let mail = "[functions.mail]\nsource = 'api'\nruntime = 'python3.12'\ngroups = ['mail']";
    configure(&sandbox, &format!("groups = ['api']\n{mail}"));
    let artifacts = package(&sandbox);
    assert_eq!(python_result(&sandbox, &artifacts), "six idna");
    assert!(
        unzip(&sandbox, &artifacts["mail"])
            .join("ours.py")
            .is_file()
    );
}

#[test]
fn a_project_may_have_nothing_but_groups() {
    let manifest =
        "[project]\nname = 'shop'\nversion = '1'\n[dependency-groups]\napi = ['idna==3.10']";
    let sandbox = project(&[("api/pyproject.toml", manifest)]);
    assert_eq!(installed(&sandbox, "groups = ['api']"), "idna");
}

#[test]
fn poetrys_groups_and_extras_come_from_either_form_of_its_lock() {
    let sandbox = project(&[]);
    sandbox.copy("tests/e2e/builders/poetry", "");
    for lock in ["api/poetry.lock", "poetry-1.lock"] {
        sandbox.write("api/poetry.lock", sandbox.read(lock));
        for (settings, packages) in [
            ("groups = ['dev']", "six mdurl shared_lib"),
            ("extras = ['ini']", "six iniconfig shared_lib"),
        ] {
            assert_eq!(installed(&sandbox, settings), packages, "{lock}");
        }
    }
}

#[test]
fn pipenv_has_categories_and_setuptools_has_extras() {
    let script = "from setuptools import setup\nsetup(name='api', py_modules=['app'], \
                  install_requires=['six==1.17.0'], extras_require={'web': ['idna==3.10']})";
    for (file, text, key) in [
        (
            "api/Pipfile",
            "[packages]\nsix = '==1.17.0'\n[web]\nidna = '==3.10'",
            "groups",
        ),
        ("api/setup.py", script, "extras"),
        (
            "api/setup.cfg",
            "[options]\ninstall_requires = six==1.17.0\n[options.extras_require]\nweb = idna==3.10",
            "extras",
        ),
    ] {
        let sandbox = project(&[(file, text)]);
        assert_eq!(installed(&sandbox, &format!("{key} = ['web']")), "six idna");
        configure(&sandbox, &format!("{key} = ['wob']"));
        sandbox.run(&["package"]).exits(2).says("`wob`");
    }
}

#[test]
fn a_group_that_no_manifest_can_have_is_refused() {
    for (file, text) in [
        ("api/requirements.txt", "six==1.17.0"),
        ("api/requirements.txt", ""),
        ("api/pyproject.toml", "[tool.ruff]"),
    ] {
        let sandbox = project(&[(file, text)]);
        configure(&sandbox, "groups = ['api']");
        sandbox
            .run(&["package"])
            .exits(2)
            .says("has no group `api`");
    }
}

#[test]
fn a_pylock_file_gives_the_groups_and_extras_that_are_asked_for() {
    let sandbox = project(&[(
        "api/needs.in",
        "six==1.17.0\nidna==3.10\niniconfig==2.1.0\n",
    )]);
    sandbox.tool(
        "uv",
        &["pip", "compile", "api/needs.in", "-o", "api/pylock.toml"],
    );
    // uv writes a lock for one use. PDM writes one for several, with markers such as these.
    let mut lock = sandbox.read("api/pylock.toml");
    for (name, marker) in [
        ("idna", "'api' in dependency_groups"),
        ("iniconfig", "'ini' in extras"),
    ] {
        let line = format!("\nname = \"{name}\"\n");
        lock = lock.replace(&line, &format!("{line}marker = \"{marker}\"\n"));
    }
    let choices = "dependency-groups = ['api']\nextras = ['ini']";
    sandbox.write("api/pylock.toml", format!("{choices}\n{lock}"));
    for (settings, packages) in [
        ("", "six"),
        ("groups = ['api']", "six idna"),
        ("extras = ['ini']", "six iniconfig"),
    ] {
        assert_eq!(installed(&sandbox, settings), packages);
    }
    configure(&sandbox, "groups = ['apy']");
    sandbox.run(&["package"]).exits(2).says("no group `apy`");
}
