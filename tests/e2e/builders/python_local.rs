//! Local Python packages whose builds look at git, or at files outside their folders.

use super::*;

const SCM: &str = "[build-system]\nrequires = ['setuptools==80.9.0', 'setuptools-scm==9.2.2']\n\
                   [project]\nname = 'letters'\ndynamic = ['version']\n[tool.setuptools_scm]\n";
const LETTERS: &str = "import importlib.metadata, pathlib\n\
    def handler(*_):\n    \
    text = (pathlib.Path(__file__).parent / 'templates/welcome.txt').read_text()\n    \
    return text + ' ' + importlib.metadata.version('letters')";

fn config(source: &str, handler: &str) -> String {
    format!("[functions.api]\nsource = '{source}'\nruntime = 'python3.12'\nhandler = '{handler}'")
}

#[test]
fn a_projects_data_files_are_found_through_git() {
    let sandbox = project(&[
        ("lambdaseal.toml", &config(".", "letters.app.handler")),
        ("pyproject.toml", &format!("{SCM}fallback_version = '0.3'")),
        ("src/letters/__init__.py", ""),
        ("src/letters/app.py", LETTERS),
        ("src/letters/templates/welcome.txt", "Welcome"),
    ]);
    sandbox.commit();
    sandbox.write("src/letters/scratch.txt", "not tracked");
    let dir = unzip(&sandbox, &package(&sandbox)["api"]);
    let call = "import letters.app; print(letters.app.handler())";
    assert_eq!(python_in(&sandbox, &dir, call), "Welcome 0.3");
    assert!(!dir.join("letters/scratch.txt").exists());
}

#[test]
fn a_version_from_git_is_the_last_tag_and_other_commits_leave_the_zip_alone() {
    let settings = "root = '..'\nversion_file = 'src/letters/_version.py'";
    let sandbox = project(&[
        ("lambdaseal.toml", &config("api", "app.handler")),
        ("api/app.py", "from letters import handler"),
        ("api/requirements.txt", "../letters"),
        ("letters/pyproject.toml", &format!("{SCM}{settings}")),
        ("letters/src/letters/__init__.py", LETTERS),
        ("letters/src/letters/templates/welcome.txt", "Welcome"),
    ]);
    for tag in ["v1.9.0", "v1.10.0"] {
        sandbox.commit();
        sandbox.tool("git", &["tag", tag]);
    }
    let before = contents(&sandbox.root());
    let tagged = package(&sandbox);
    assert_eq!(python_result(&sandbox, &tagged), "Welcome 1.10.0");
    assert!(
        contents(&sandbox.root()) == before,
        "the build changed the repository"
    );

    sandbox.write("a \"quoted\" name", "text").commit();
    assert_eq!(package(&sandbox)["api"]["sha256"], tagged["api"]["sha256"]);
}

#[test]
fn a_build_may_read_files_above_its_folder() {
    let script = "from pathlib import Path\nfrom setuptools import setup\n\
                  setup(name='ours', py_modules=['ours'], long_description=open('../README.md').read(),\n\
                  version=(Path(__file__).resolve().parent.parent / 'VERSION').read_text())";
    let sandbox = project(&[
        ("lambdaseal.toml", &config("api", "app.handler")),
        (
            "api/app.py",
            "import ours, importlib.metadata as m\ndef handler(*_): return m.version('ours')",
        ),
        ("api/requirements.txt", "../lib"),
        ("lib/setup.py", script),
        ("lib/ours.py", ""),
        ("README.md", "Shop"),
        ("VERSION", "4.2"),
    ]);
    sandbox.commit();
    assert_eq!(python_result(&sandbox, &package(&sandbox)), "4.2");
}
