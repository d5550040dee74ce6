//! Pipenv's and setuptools' files, manifests under other names, and the advice when one fails.

use super::python_index::wheel;
use super::*;

const CONFIG: &str =
    "[functions.api]\nsource = 'api'\nruntime = 'python3.12'\nhandler = 'app.handler'\n";
const APP: &str = "import six\ndef handler(event, context): return six.__version__\n";
const SIX: &str = "sha256:4721f391ed90541fddacab5acf947aa0d3dc7d27b2e1e8eda2be8970586c3274";

fn function(files: &[(&str, &str)]) -> Sandbox {
    project(&[&[("lambdaseal.toml", CONFIG), ("api/app.py", APP)], files].concat())
}

fn assert_imports_six(sandbox: &Sandbox) {
    let dir = unzip(sandbox, &package_reproducibly(sandbox)["api"]);
    assert_eq!(
        python_in(sandbox, &dir, "import app; print(app.handler(0, 0))"),
        "1.17.0"
    );
}

/// Adds to the config the first setting that a run's advice quotes.
fn follow(sandbox: &Sandbox, run: &Run) {
    let log = run.log();
    let (_, advice) = log.split_once("set `").unwrap_or_else(|| panic!("{log}"));
    sandbox.write(
        "lambdaseal.toml",
        format!("{CONFIG}{}", advice.split('`').next().unwrap()),
    );
}

#[test]
fn each_kind_of_manifest_is_installed_unasked_or_by_the_setting_in_the_advice() {
    let lock = format!(
        r#"{{"_meta": {{"sources": [{{"url": "https://pypi.org/simple"}}]}}, "develop": {{"idna": {{"version": "==3.10"}}}},
            "default": {{"six": {{"version": "==1.17.0", "hashes": ["{SIX}"], "markers": "python_version >= '2.7'"}}}}}}"#
    );
    let script = "from setuptools import setup\nsetup(name='api', py_modules=['app'], install_requires=open('needs').readlines())";
    let kinds: [&[(&str, &str)]; 7] = [
        &[(
            "api/Pipfile",
            "[packages]\nsix = '==1.17.0'\n[dev-packages]\nidna = '*'\n",
        )],
        &[
            ("api/Pipfile", "[packages]\nsix = '*'\n"),
            ("api/Pipfile.lock", &lock),
        ],
        &[("api/requirements-prod.txt", "six==1.17.0\n")],
        &[("api/requirements/base.txt", "six==1.17.0\n")],
        &[("requirements.txt", "six==1.17.0\n")],
        &[
            (
                "api/setup.cfg",
                "[options]\ninstall_requires =\n  six==1.17.0\n  pywin32; os_name == 'nt'\n",
            ),
            ("api/more.py", ""),
        ],
        &[("api/setup.py", script), ("api/needs", "six==1.17.0\n")],
    ];
    for files in kinds {
        let sandbox = function(files);
        sandbox.tool("git", &["init", "-q"]);
        if files[0].0.ends_with(".txt") {
            let run = sandbox.run(&["package"]);
            follow(
                &sandbox,
                &run.says(&format!("`{}` is not installed", files[0].0)),
            );
        }
        sandbox
            .run(&["package"])
            .success()
            .never_says("is not installed");
        std::fs::remove_dir_all(sandbox.path(".git")).unwrap();
        assert_imports_six(&sandbox);
    }
}

#[test]
fn dynamic_dependencies_are_read_from_their_file_or_asked_of_the_backend() {
    let head = "[project]\nname = 'api'\nversion = '1'\ndynamic = ['dependencies']\n";
    let from_file = format!("{head}[tool.setuptools.dynamic]\ndependencies.file = ['needs.in']\n");
    assert_imports_six(&function(&[
        ("api/pyproject.toml", &from_file),
        ("api/needs.in", "six==1.17.0\n"),
        ("api/more.py", ""),
    ]));

    let script = "from setuptools import setup\nsetup(install_requires=['six==1.17.0'])";
    let sandbox = function(&[
        ("api/pyproject.toml", head),
        ("api/setup.py", script),
        ("api/more.py", ""),
    ]);
    sandbox
        .run(&["package"])
        .exits(1)
        .says("help: tell setuptools what the package holds");
    sandbox.write(
        "api/setup.py",
        script.replace("setup(", "setup(py_modules=['app'], "),
    );
    sandbox.run(&["package"]).success().never_says("warning");
    assert_imports_six(&sandbox);
}

#[test]
fn a_pylock_file_is_installed_from_another_folder() {
    let sandbox = function(&[("deps/needs.in", "six==1.17.0\n")]);
    sandbox.tool(
        "uv",
        &["pip", "compile", "deps/needs.in", "-o", "deps/pylock.toml"],
    );
    sandbox.write(
        "lambdaseal.toml",
        format!("{CONFIG}manifest = 'deps/pylock.toml'"),
    );
    assert_imports_six(&sandbox);
}

#[test]
fn a_line_that_uv_cannot_read_is_named_in_the_users_own_file() {
    let sandbox = function(&[("api/requirements.txt", "# pins\n-r more.txt\n")]);
    for line in [
        "six=1.17.0",
        "six==1.17.0 --global-option=x",
        "--no-such-option",
    ] {
        sandbox.write("api/more.txt", format!("idna==3.10\n\n{line}\n"));
        let run = sandbox
            .run(&["package"])
            .exits(1)
            .says(&format!("uv cannot read `{line}`"));
        run.says("line 3 of")
            .says("api/more.txt")
            .never_says("lambdaseal-");
    }
    sandbox.write("api/more.txt", "six==1.17.0 --no-binary=:none:\n");
    assert_imports_six(&sandbox);
}

#[test]
fn a_file_of_ours_and_of_a_dependency_is_one_file_if_equal_and_can_be_excluded_if_not() {
    let (name, bytes) = wheel("driver", "any", "tests/__init__.py");
    let sandbox = function(&[
        (
            "api/requirements.txt",
            "--no-index\n--find-links ../wheels\ndriver==1\n",
        ),
        ("api/tests/__init__.py", "driver any"),
    ]);
    sandbox.write(&format!("wheels/{name}"), bytes);
    assert!(
        contents(&unzip(&sandbox, &package(&sandbox)["api"])).contains_key("tests/__init__.py")
    );

    sandbox.write("api/tests/__init__.py", "ours");
    let run = sandbox
        .run(&["package"])
        .exits(1)
        .says("The other is the build's `tests/__init__.py`.");
    follow(&sandbox, &run.never_says("`include`"));
    package(&sandbox);
}

#[test]
fn a_stale_pipfile_lock_and_a_package_with_no_wheel_have_remedies() {
    let lock = r#"{"_meta": {}, "default": {"six": {"version": "==1.16.0"}}}"#;
    let sandbox = function(&[
        ("api/Pipfile", "[packages]\nsix = '>=1.17'\n"),
        ("api/Pipfile.lock", lock),
    ]);
    sandbox.write("lambdaseal.toml", format!("{CONFIG}build = 'python'\n"));
    sandbox
        .run(&["package"])
        .exits(1)
        .says("no fitting version of `six`")
        .says("pipenv lock");

    sandbox.write(
        "api/Pipfile.lock",
        lock.replace(
            "1.16.0\"}",
            "1.17.0\"}, \"docopt\": {\"version\": \"==0.6.2\"}",
        ),
    );
    sandbox
        .run(&["package"])
        .exits(1)
        .says("name it in `allow_sdist`");
    sandbox.write(
        "lambdaseal.toml",
        format!("{CONFIG}build = 'python'\nallow_sdist = ['docopt']"),
    );
    package(&sandbox);
}
