//! `requirements.txt`, against PyPI.

use super::*;

const PYDANTIC: &str = "\
pydantic==2.11.7
pydantic-core==2.33.2
annotated-types==0.7.0
typing-extensions==4.14.1
typing-inspection==0.4.1
";

fn function(settings: &str, requirements: &str) -> Sandbox {
    let config = format!("[functions.api]\nsource = 'api'\nhandler = 'app.handler'\n{settings}");
    let code = "def handler(event, context):\n    raise ValueError\n";
    project(&[
        ("lambdaseal.toml", &config),
        ("api/app.py", code),
        ("api/requirements.txt", requirements),
    ])
}

#[test]
fn a_handler_imports_pydantic_and_nothing_in_the_zip_tells_of_this_machine() {
    // charset-normalizer has a console script.
    let sandbox = function(
        "runtime = 'python3.12'",
        "-r ../base.txt\ncharset-normalizer==3.4.2\n",
    );
    sandbox.write("base.txt", PYDANTIC).write(
        "api/app.py",
        "import importlib.metadata, pydantic
def handler(event, context):
    return pydantic.TypeAdapter(int).validate_python(event), importlib.metadata.version('pydantic')",
    );
    let dir = unzip(&sandbox, &package_reproducibly(&sandbox)["api"]);
    let result = python_in(
        &sandbox,
        &dir,
        "import app; print(*app.handler('42', None))",
    );
    assert_eq!(result, "42 2.11.7");

    let files = contents(&dir);
    for path in files.keys() {
        let endings = [
            ".pyc",
            ".lock",
            "INSTALLER",
            "REQUESTED",
            "direct_url.json",
            "requirements.txt",
        ];
        assert!(
            !path.starts_with("bin/") && !endings.iter().any(|end| path.ends_with(end)),
            "{path}"
        );
    }
    let records = files.iter().filter(|(path, _)| path.ends_with("/RECORD"));
    let records: String = records
        .map(|(_, bytes)| String::from_utf8_lossy(bytes))
        .collect();
    let mut recorded: Vec<_> = records
        .lines()
        .map(|row| row.split(',').next().unwrap())
        .collect();
    recorded.push("app.py");
    recorded.sort_unstable();
    assert_eq!(recorded, Vec::from_iter(files.keys()));
}

#[test]
fn an_arm64_package_has_only_aarch64_libraries_and_follows_the_targets_markers() {
    let marked = "\
six==1.17.0 ; platform_machine == 'aarch64' and python_version == '3.13'
mdurl==0.1.2 ; platform_machine == 'x86_64'
iniconfig==2.1.0 ; python_full_version < '3.13.1'
";
    let sandbox = function(
        "runtime = 'python3.13'\narchitecture = 'arm64'",
        &format!("{PYDANTIC}{marked}"),
    );
    let run = sandbox
        .run(&["package", "--json"])
        .success()
        .never_says("not pinned");
    let dir = unzip(&sandbox, &run.json()["artifacts"]["api"]);
    let libraries = contents(&dir)
        .into_iter()
        .filter(|(path, _)| path.contains(".so"));
    let libraries: Vec<_> = libraries.map(|(path, elf)| (path, machine(&elf))).collect();
    let core = "pydantic_core/_pydantic_core.cpython-313-aarch64-linux-gnu.so";
    assert_eq!(libraries, [(core.to_owned(), "aarch64")]);
    let present = ["six.py", "mdurl", "iniconfig"].map(|name| dir.join(name).exists());
    assert_eq!(present, [true, false, false]);
}

#[test]
fn bytecode_is_reproducible_and_python_uses_it() {
    let sandbox = function("runtime = 'python3.12'\nbytecode = true", "mdurl==0.1.2\n");
    let dir = unzip(&sandbox, &package_reproducibly(&sandbox)["api"]);
    let mut python = sandbox.program("python3.12");
    python
        .current_dir(&dir)
        .args(["-S", "-B", "-v", "-c", "import app, mdurl"]);
    let imports = Run::of(&mut python)
        .success()
        .says("app.cpython-312.pyc matches");
    imports
        .says("mdurl/__pycache__/_url.cpython-312.pyc matches")
        .never_says("stale");
    let named = "import marshal; print(marshal.loads(open('mdurl/__pycache__/_url.cpython-312.pyc', 'rb').read()[16:]).co_filename)";
    assert_eq!(python_in(&sandbox, &dir, named), "/var/task/mdurl/_url.py");

    let sandbox = function("runtime = 'python3.99'\nbytecode = true", "");
    sandbox
        .run(&["package"])
        .exits(1)
        .says("`bytecode` needs Python 3.99");
}

#[test]
fn a_package_without_a_wheel_is_built_only_when_named() {
    let sandbox = function("runtime = 'python3.12'", "docopt==0.6.2\n");
    let refused = sandbox
        .run(&["package"])
        .exits(1)
        .says("cannot build `api`");
    refused
        .says("docopt==0.6.2 has no usable wheels")
        .says("allow_sdist");

    let sandbox = function(
        "runtime = 'python3.12'\nallow_sdist = ['docopt']",
        "docopt==0.6.2\n",
    );
    assert!(
        unzip(&sandbox, &package(&sandbox)["api"])
            .join("docopt.py")
            .is_file()
    );
}

#[test]
fn a_wrong_hash_is_refused() {
    let sandbox = function(
        "runtime = 'python3.12'",
        &format!("six==1.17.0 \\\n  --hash=sha256:{:064}\n", 0),
    );
    sandbox.run(&["package"]).exits(1).says("Hash mismatch");
}

#[test]
fn an_editable_folder_is_installed_in_full_and_stays_as_it_was() {
    let sandbox = function("runtime = 'python3.13'", "-e ../libs/common\n");
    let setup = "import setuptools\nsetuptools.setup(name='Our_Common', version='1', py_modules=['common'], install_requires=['six'])";
    sandbox
        .write("libs/common/setup.py", setup)
        .write("libs/common/common.py", "import six");
    let dir = unzip(&sandbox, &package_reproducibly(&sandbox)["api"]);
    python_in(&sandbox, &dir, "import common");
    sandbox
        .run(&["package"])
        .success()
        .says("1 package not pinned")
        .says(": six ");
}

#[test]
fn a_project_that_requires_itself_ships_once_with_what_it_needs() {
    let sandbox = function("runtime = 'python3.12'", "-e .[all]\n");
    let manifest = "[project]\nname = 'api'\nversion = '1'\n[project.optional-dependencies]\n\
                    all = ['api[old]']\nold = ['six==1.17.0']\ndev = ['mdurl']";
    sandbox.write("api/pyproject.toml", manifest);
    let dir = unzip(&sandbox, &package(&sandbox)["api"]);
    assert!(dir.join("six.py").is_file() && !dir.join("mdurl").exists());

    let sandbox = function("runtime = 'python3.12'", "-e .\n");
    let setup = "import setuptools\nsetuptools.setup(name='api', version='1', py_modules=['app'], install_requires=['six'])";
    sandbox.write("api/setup.py", setup);
    let dir = unzip(&sandbox, &package(&sandbox)["api"]);
    python_in(&sandbox, &dir, "import app, six");
}

#[test]
fn a_git_requirement_is_pinned_only_by_a_commit() {
    let library = project(&[
        (
            "setup.py",
            "import setuptools\nsetuptools.setup(name='ours', version='1', py_modules=['ours'])",
        ),
        ("ours.py", ""),
    ]);
    library.commit();
    let commit = library.tool("git", &["rev-parse", "HEAD"]).stdout;
    let build = |revision: &str| {
        let line = format!(
            "-e git+file://{}{revision}#egg=ours",
            library.root().display()
        );
        let sandbox = function("runtime = 'python3.12'\nallow_sdist = ['ours']", &line);
        sandbox.run(&["package"]).success()
    };
    build("").says("1 package not pinned");
    build(&format!("@{}", commit.trim())).never_says("not pinned");
}
