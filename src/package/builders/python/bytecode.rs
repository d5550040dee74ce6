//! Bytecode that is checked by hash. A zip's fixed dates would make the usual kind stale.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use super::super::{BuildJob, Tree, files, tool};
use super::{platform, uv};
use crate::config::Target;
use crate::error::{Error, Result};
use crate::memo::Memo;
use crate::package::runtimes::{Family, Runtime};

/// Packages carry templates and old examples that do not compile, so those are passed over.
const COMPILE: &str = "
import json, os, py_compile, sys
job = json.load(open(sys.argv[1], encoding='utf-8'))
for name, source in job['files']:
    folder, file = os.path.split(name)
    cached = '%s.%s.pyc' % (file[:-3], sys.implementation.cache_tag)
    try:
        py_compile.compile(
            source, os.path.join(job['out'], folder, '__pycache__', cached),
            os.path.join(job['location'], name), doraise=True, optimize=0,
            invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH)
    except py_compile.PyCompileError:
        pass
";

const DESCRIBE: &str = "import sys; print('%d.%d' % sys.version_info[:2], sys.executable)";

/// Where a folder of the zip is when the function runs, for tracebacks.
pub fn location(target: &Target, folder: &str) -> String {
    format!(
        "{}/{folder}",
        if target.is_layer { "/opt" } else { "/var/task" }
    )
}

/// The path of each version of Python, found once in a run.
#[derive(Default)]
struct Interpreters(Memo<String, Result<PathBuf>>);

/// A new tree of bytecode for files given as paths in the zip and on disk.
pub fn compile_own(job: BuildJob, own: &[(&str, &Path)]) -> Result<Option<Tree>> {
    let tree = Tree {
        dir: job.scratch.folder()?,
        to: String::new(),
    };
    let own = own.iter().map(|(name, path)| (name.into(), path.into()));
    compile(job, own.collect(), &tree)?;
    Ok((!files::list(&tree.dir)?.is_empty()).then_some(tree))
}

/// The version of the interpreter that compiles, with its patch level.
pub fn full_version(job: BuildJob) -> Result<String> {
    let mut python = Command::new(python_for(job)?);
    Ok(tool::run(python.arg("--version"), "`python --version`")?)
}

fn python_for(job: BuildJob) -> Result<PathBuf> {
    let version = platform::version(job.target)?.to_string();
    let found = job.cache::<Interpreters>();
    found
        .0
        .get_now(version.clone(), || interpreter(job, &version))
}

/// Adds bytecode to a tree of ours.
pub fn compile_tree(job: BuildJob, tree: &Tree) -> Result<()> {
    let all = files::list(&tree.dir)?.into_iter();
    compile(
        job,
        all.map(|name| (name.clone(), tree.dir.join(name)))
            .collect(),
        tree,
    )
}

fn compile(job: BuildJob, mut sources: Vec<(PathBuf, PathBuf)>, into: &Tree) -> Result<()> {
    sources.retain(|(name, _)| files::name(name).ends_with(".py"));
    // What one file interns can change the bytes of the next, so the order is fixed.
    sources.sort();
    // `bytecode` may come from the defaults, and npm packages have Python scripts too.
    let for_python = matches!(
        Runtime::of(job.target).family,
        Family::Python | Family::Other
    );
    if sources.is_empty() || !for_python {
        return Ok(());
    }
    let python = python_for(job)?;
    let sources = sources
        .iter()
        .map(|(name, path)| [name, path].map(|p| p.to_string_lossy()));
    let work = json!({
        "files": sources.collect::<Vec<_>>(),
        "out": into.dir.to_string_lossy(),
        "location": location(job.target, &into.to),
    });
    let dir = job.scratch.folder()?;
    fs_err::write(dir.join("job.json"), work.to_string())?;
    let mut python = Command::new(python);
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"PYTHON") {
            python.env_remove(name);
        }
    }
    python.current_dir(dir).env("PYTHONHASHSEED", "0");
    tool::run(
        python.args(["-S", "-B", "-Wignore", "-c", COMPILE, "job.json"]),
        "compiling bytecode",
    )?;
    Ok(())
}

/// Bytecode loads only in the minor version that wrote it. uv can find or download that one.
fn interpreter(job: BuildJob, version: &str) -> Result<PathBuf> {
    let dir = job.scratch.folder()?;
    let ask = |python: &mut Command| -> Result<_> {
        let said = tool::run(
            python.args(["-c", DESCRIBE]),
            &format!("finding Python {version}"),
        )?;
        Ok(said
            .trim()
            .strip_prefix(&format!("{version} "))
            .map(PathBuf::from))
    };
    match ask(Command::new(format!("python{version}")).current_dir(&dir)) {
        Ok(Some(python)) => return Ok(python),
        Ok(None) => tracing::debug!("`python{version}` is another version, so uv is asked"),
        Err(error) => tracing::debug!("uv is asked for Python {version}: {error}"),
    }
    let through_uv = uv::command(job, &dir).and_then(|mut uv| {
        ask(uv.args(["run", "--no-project", "--python", version, "python"]))?
            .ok_or_else(|| Error::new("uv started another version"))
    });
    through_uv.map_err(|error| {
        (error.within(format!("`bytecode` needs Python {version}"))).help(format!(
            "put `python{version}` on PATH, or turn `bytecode` off"
        ))
    })
}
