//! The calls to uv.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use regex::Regex;

use super::super::command::SOURCE_DATE_EPOCH;
use super::super::{BuildJob, credentials, tool};
use super::{history, pip_settings, requirements};
use crate::error::{Context as _, Error, Result};

/// One `uv pip install`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct UvInstallRequest {
    /// uv tells the format from the name.
    pub file_name: &'static str,
    pub text: String,
    pub constraints: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// The packages that may be built here.
    pub built: BTreeSet<String>,
    /// A project that is installed and whose folder ships too. Its files are kept only once.
    pub shipped: Option<PathBuf>,
}

impl UvInstallRequest {
    pub fn requirements(text: String) -> Self {
        Self {
            file_name: "requirements.txt",
            text,
            ..Self::default()
        }
    }
}

/// A failed install.
#[derive(Clone)]
pub struct Rejection {
    pub error: Error,
    /// The index of the request's line that uv could not read, if that was the cause.
    pub line: Option<usize>,
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self { error, line: None }
    }
}

/// Where uv is, found once in a run.
#[derive(Default)]
struct UvProgram(OnceLock<Result<PathBuf>>);

/// uv, started where it finds the project's settings, such as private indexes.
pub fn command(job: BuildJob, dir: &Path) -> Result<Command> {
    let mut uv = Command::new(
        job.cache::<UvProgram>()
            .0
            .get_or_init(|| locate(job))
            .clone()?,
    );
    uv.current_dir(dir).arg("--quiet");
    // Each would change the files, or switch off the check for a stale lock.
    for name in [
        "UV_COMPILE_BYTECODE",
        "UV_FROZEN",
        "UV_NO_INSTALLER_METADATA",
    ] {
        uv.env_remove(name);
    }
    history::ignore_the_callers_repository(&mut uv);
    uv.env("SOURCE_DATE_EPOCH", SOURCE_DATE_EPOCH);
    Ok(uv)
}

/// `uv.lock` as a `pylock.toml`, which unlike a requirements file keeps each package's index.
pub fn export(job: BuildJob, dir: &Path, args: &[String]) -> Result<String> {
    let mut uv = command(job, dir)?;
    uv.args([
        "export",
        "--locked",
        "--no-default-groups",
        "--no-emit-project",
    ]);
    uv.args(["--format=pylock.toml", "--no-header"]).args(args);
    Ok(tool::run(&mut uv, "`uv export`")?)
}

/// A `pylock.toml` for a project that has no lock file.
pub fn resolve(job: BuildJob, dir: &Path, file: &Path, args: &[String]) -> Result<String> {
    let mut uv = command(job, dir)?;
    uv.args(["pip", "compile", "--format=pylock.toml", "--no-header"]);
    pip_settings::apply(job, &mut uv, dir, "")?;
    tool::run(uv.args(args).arg(file), "`uv pip compile`").map_err(advise)
}

/// A `pylock.toml` for the package in a folder, which its backend is asked about.
pub fn resolve_folder(
    job: BuildJob,
    dir: &Path,
    package: &Path,
    extras: &[String],
    args: &[String],
) -> Result<String> {
    let file = job.scratch.folder()?.join("requirements.txt");
    let mut requirement = requirements::file_url(package);
    if !extras.is_empty() {
        requirement += &format!("[{}]", extras.join(","));
    }
    fs_err::write(&file, requirement)?;
    resolve(job, dir, &file, args)
}

/// The name of a package that only its `setup.py` knows.
pub fn name_of(job: BuildJob, dir: &Path) -> Result<String> {
    let lock = resolve_folder(job, dir, dir, &[], &["--no-deps".to_owned()])?;
    let mut found = String::new();
    relocate(&lock, |name, path| {
        name.clone_into(&mut found);
        Ok(path.into())
    })?;
    Ok(found)
}

pub fn install(
    job: BuildJob,
    dir: &Path,
    request: &UvInstallRequest,
    args: &[String],
    out: &Path,
) -> Result<(), Rejection> {
    let inputs = job.scratch.folder()?;
    let (file, constraints) = (
        inputs.join(request.file_name),
        inputs.join("constraints.txt"),
    );
    fs_err::write(&file, &request.text).map_err(Error::from)?;
    let mut uv = command(job, dir)?;
    uv.args(["pip", "install", "--link-mode=hardlink", "--target"])
        .arg(out);
    uv.arg("--requirements").arg(file);
    pip_settings::apply(job, &mut uv, dir, &request.text)?;
    if !request.constraints.is_empty() {
        fs_err::write(&constraints, &request.constraints).map_err(Error::from)?;
        uv.arg("--constraints").arg(constraints);
    }
    uv.args(args)
        .args(&request.args)
        .args(wheels_only(&request.built));
    let installed = tool::run(uv.envs(request.env.clone()), "`uv pip install`");
    installed.map(drop).map_err(|failure| {
        unreadable_line(&failure.stderr, request).unwrap_or_else(|| advise(failure).into())
    })
}

/// The error for a line that uv cannot parse. Its own would name a temporary file.
fn unreadable_line(said: &str, request: &UvInstallRequest) -> Option<Rejection> {
    let place =
        r" (?:at|in) `?\S*/(requirements|constraints)\.txt(?::(\d+):\d+|` at position (\d+))";
    let place = Regex::new(place).expect("the pattern is valid");
    let found = place.captures(said)?;
    let is_requirement = &found[1] == "requirements";
    let text = if is_requirement {
        &request.text
    } else {
        &request.constraints
    };
    let number = |group| found.get(group)?.as_str().parse::<usize>().ok();
    let index = match number(2) {
        Some(line) => line.checked_sub(1)?,
        None => text.get(..number(3)?)?.matches('\n').count(),
    };
    let error = Error::new(credentials::hide(&format!(
        "uv cannot read `{}`",
        text.lines().nth(index)?
    )))
    .detail(credentials::hide(place.replace_all(said, "").trim()))
    .help("correct that line. After a requirement, uv allows no option but `--hash`");
    Some(Rejection {
        error,
        line: is_requirement.then_some(index),
    })
}

/// Anything built here is built for this machine, so only the named packages may be.
pub fn wheels_only(except: &BTreeSet<String>) -> impl Iterator<Item = String> {
    let exceptions = except.iter().map(|name| format!("--no-binary={name}"));
    ["--only-binary=:all:".to_owned()]
        .into_iter()
        .chain(exceptions)
}

fn advise(failure: tool::BuildToolFailure) -> Error {
    if failure.says("Multiple top-level") {
        return Error::from(failure)
            .help("tell setuptools what the package holds, with `packages` or `py_modules`");
    }
    let signs = [
        "no usable wheels",
        "no wheels",
        "--no-build",
        "source distribution",
    ];
    failure.advise(
        &signs,
        "choose a version with a wheel for this runtime and architecture, or, if the package is \
         pure Python, name it in `allow_sdist`",
    )
}

fn locate(job: BuildJob) -> Result<PathBuf> {
    if let Ok(uv) = which::which("uv") {
        return Ok(uv);
    }
    // The action sets this, so that only runs which need uv pay for its download.
    let Some(installer) = std::env::var_os("LAMBDASEAL_UV_INSTALLER").filter(|v| !v.is_empty())
    else {
        return Err(
            Error::new("Python packages are installed with uv, and `uv` is not on PATH")
                .help("run `pip install uv`, or see https://docs.astral.sh/uv/"),
        );
    };
    let dir = job.scratch.folder()?;
    tool::run(
        Command::new(installer).arg("install-uv").arg(&dir),
        "the download of uv",
    )?;
    Ok(dir.join("uv"))
}

fn parse(lock: &str) -> Result<toml::Table> {
    lock.parse().context(|| "cannot read the `pylock.toml`")
}

/// The Python versions that a `pylock.toml` is for.
pub fn python_range(lock: &str) -> Result<String> {
    let lock = parse(lock)?;
    let range = lock.get("requires-python").and_then(toml::Value::as_str);
    Ok(range.unwrap_or_default().to_owned())
}

/// Rewrites each local path of a `pylock.toml`, given its package's name.
pub fn relocate(
    lock: &str,
    mut place: impl FnMut(&str, &str) -> Result<PathBuf>,
) -> Result<String> {
    let mut lock = parse(lock)?;
    // uv would hold this against the interpreter that it found here, not against Lambda's.
    lock.remove("requires-python");
    let packages = lock.get_mut("packages").and_then(toml::Value::as_array_mut);
    for package in packages
        .into_iter()
        .flatten()
        .filter_map(toml::Value::as_table_mut)
    {
        let name = package
            .get("name")
            .and_then(toml::Value::as_str)
            .unwrap_or_default()
            .to_owned();
        let origins = package.iter_mut().flat_map(|(_, value)| match value {
            toml::Value::Array(wheels) => wheels.as_mut_slice(),
            other => std::slice::from_mut(other),
        });
        for origin in origins.filter_map(toml::Value::as_table_mut) {
            // An editable install is only a pointer to the folder.
            origin.remove("editable");
            if let Some(toml::Value::String(path)) = origin.get_mut("path") {
                *path = place(&name, path)?.to_string_lossy().into_owned();
            }
        }
    }
    Ok(lock.to_string())
}
