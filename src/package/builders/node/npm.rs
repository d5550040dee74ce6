//! The calls to npm.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use super::super::{BuildJob, files, tool};
use super::package_json::cpu;
use super::purpose::InstallPurpose;
use crate::error::{Error, Result};
use crate::log::OrLog as _;

const GET_NPM: &str = "install Node.js; in a workflow, use actions/setup-node";

/// How many threads Node has for calls to the file system.
const THREADS: &str = "UV_THREADPOOL_SIZE";

/// npm 10 runs the `prepare` script of a linked folder in spite of `--ignore-scripts`. This shell
/// does nothing in the folder that it lies in. Elsewhere it still builds a dependency from git.
const SCRIPT_SHELL: &str = r#"#!/bin/sh
case $(pwd -P)/ in "${0%/*}"/*) exit 0 ;; esac
exec /bin/sh "$@"
"#;

/// Runs `npm ci`, or `npm install` if there is no lock file.
pub fn install(dir: &Path, stage: &Path, purpose: InstallPurpose) -> Result<()> {
    let lock = lock_file(dir);
    let is_locked = lock.is_some();
    // npm 12 ignores a shrinkwrap. It has the format of the other file, and older versions prefer it.
    if let Some(shrinkwrap) = lock.filter(|file| file.ends_with("npm-shrinkwrap.json")) {
        fs_err::rename(shrinkwrap, dir.join("package-lock.json"))?;
    }
    let verb = if is_locked { "ci" } else { "install" };
    let shell = stage.join(".script-shell");
    fs_err::write(&shell, SCRIPT_SHELL)?;
    fs_err::set_permissions(&shell, std::fs::Permissions::from_mode(0o755))?;

    let mut npm = tool::find("npm", GET_NPM)?;
    npm.current_dir(dir).arg(verb);
    npm.arg(if purpose.dev {
        "--include=dev"
    } else {
        "--omit=dev"
    });
    npm.args([
        "--include=optional",
        "--no-audit",
        "--no-fund",
        "--no-update-notifier",
    ]);
    npm.args([
        "--loglevel=error",
        "--json",
        "--ignore-scripts",
        "--script-shell",
    ]);
    npm.arg(shell).args(purpose.platform_flags());
    // Most of its work is small calls to the file system, which cost less when one thread takes all.
    let threads = std::env::var_os(THREADS).unwrap_or("1".into());
    npm.env(THREADS, threads);
    let label = format!("`npm {verb}`");
    let outcome = match tool::run(&mut npm, &label) {
        // npm holds a required package against this machine, whatever `--cpu` says.
        Err(failure) if error_code(&failure).is_some_and(|code| code == "EBADPLATFORM") => {
            tool::run(npm.arg("--force"), &label)
        }
        outcome => outcome,
    };
    outcome.map_err(explain)?;
    Ok(())
}

/// The lock file that npm would read in this folder.
pub fn lock_file(dir: &Path) -> Option<PathBuf> {
    let files = ["npm-shrinkwrap.json", "package-lock.json"].map(|name| dir.join(name));
    files.into_iter().find(|file| file.is_file())
}

/// The code of npm's error, from the report that `--json` prints.
fn error_code(failure: &tool::BuildToolFailure) -> Option<String> {
    let report: serde_json::Value =
        serde_json::from_str(&failure.stdout).or_log("read npm's report")?;
    Some(report["error"]["code"].as_str()?.to_owned())
}

/// npm's own words without what follows them: its manual, and the path of its log.
fn explain(mut failure: tool::BuildToolFailure) -> Error {
    let code = error_code(&failure);
    if code.is_some() {
        // The report repeats what is on stderr.
        failure.stdout.clear();
    }
    for rest in ["Clean install a project", "A complete log of this run"] {
        if let Some(at) = failure.stderr.find(&format!("npm error {rest}")) {
            failure.stderr.truncate(at);
        }
    }
    let help = match code.as_deref() {
        Some("EUSAGE") => "run `npm install` and commit the lock file",
        Some("EUNSUPPORTEDPROTOCOL") => {
            "commit the lock file of the package manager that the project uses"
        }
        Some("E401" | "E403") => {
            "give npm the registry's token, in `.npmrc` beside the lock file or in `~/.npmrc`"
        }
        _ => return failure.into(),
    };
    Error::from(failure).help(help)
}

/// Runs the install scripts of these packages, in a copy of a finished tree.
pub fn run_scripts(job: BuildJob, tree: &Path, packages: &BTreeSet<String>) -> Result<PathBuf> {
    let (work, out) = (job.scratch.folder()?, job.scratch.folder()?);
    // Real copies: a script may write to files that are hard links into the installer's cache.
    for file in files::list(tree)? {
        fs_err::create_dir_all(files::parent(&work.join(&file)))?;
        fs_err::copy(tree.join(&file), work.join(&file))?;
    }
    let mut npm = tool::find("npm", GET_NPM)?;
    npm.current_dir(&work)
        .args([
            "rebuild",
            "--ignore-scripts=false",
            "--no-update-notifier",
            "--prefix",
        ])
        .arg(&work)
        .args(packages);
    // npm 12 silently runs none without this. Earlier versions would not know it as a flag.
    npm.env("npm_config_dangerously_allow_all_scripts", "true");
    // Scripts that download a binary read its platform from these.
    let cpu = cpu(job.target.architecture);
    for (name, value) in [("platform", "linux"), ("arch", cpu), ("libc", "glibc")] {
        npm.env(format!("npm_config_{name}"), value);
        npm.env(format!("npm_config_target_{name}"), value);
    }
    tool::run(&mut npm, "`npm rebuild`")?;
    job.scratch.copy(&work, &out, |path, _| {
        path.ends_with("node_modules/.bin") || path.ends_with("node_modules/.package-lock.json")
    })?;
    Ok(out)
}
