//! A stand-in git repository around the copies of local packages, for backends that ask git.
//!
//! setuptools-scm takes a package's data files and its version from git. The real history would put
//! the commit into the version, and so change the zip at every merge. The stand-in has one commit,
//! whose id never changes, with the names of the tracked files and every tag that `HEAD` has reached.

use std::path::Path;
use std::process::Command;

use super::super::files::{self, Scratch};
use super::super::tool;
use crate::error::Result;
use crate::log::OrLog as _;
use crate::package::Tracked;

/// The version of a package in a checkout with no tags, unless it has a `fallback_version`.
pub const NO_VERSION: &str = "0.0.0";

/// `git replace` gives the fixed commit its files. The copies lack most of them, and must not count
/// as changed for that.
const SCRIPT: &str = r#"
git init --quiet --template= .
git symbolic-ref HEAD refs/heads/main
git fast-import --quiet < "$0"
git replace refs/heads/main refs/heads/files
git read-tree refs/heads/main
git ls-files -z | git update-index -z --assume-unchanged --stdin
"#;

/// Whether the project in a folder is built with a plugin that asks git.
pub fn is_asked_by(dir: &Path) -> Result<bool> {
    let plugins = [
        "setuptools_scm",
        "setuptools-scm",
        "setuptools-git",
        "use_scm_version",
        "\"scm\"",
        "hatch-vcs",
        "dynamic-versioning",
        "dunamai",
        "versioneer",
        "versioningit",
        "pbr",
        "describe",
    ];
    for name in ["pyproject.toml", "setup.py", "setup.cfg"] {
        let text = files::read_optional(&dir.join(name))?;
        if plugins.iter().any(|plugin| text.contains(plugin)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Makes the stand-in for `repository` at its mirrored place. Its oldest tag is `first_version`.
pub fn lend(scratch: &Scratch, stage: &Path, repository: &Path, first_version: &str) -> Result<()> {
    let tracked = Tracked::of(repository);
    if tracked.is_empty() {
        return Ok(());
    }
    // 1980-01-01, like everything else in a zip.
    let signature =
        |seconds: usize| format!("lambdaseal <> {} +0000\ndata 0", 315_532_800 + seconds);
    let mut import = format!(
        "blob\nmark :1\ndata 0\ncommit refs/heads/main\nmark :2\ncommitter {0}\n\
         commit refs/heads/files\ncommitter {0}\n",
        signature(0)
    );
    for file in tracked.under(repository) {
        let name = file
            .strip_prefix(repository)
            .unwrap_or(file)
            .to_string_lossy();
        let name = name
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n");
        import += &format!("M 100644 :1 \"{name}\"\n");
    }
    let mut tags = tags(repository);
    let first = format!("v{first_version}");
    if !tags.contains(&first) {
        tags.insert(0, first);
    }
    // Of several tags on one commit, `git describe` takes the newest.
    for (age, tag) in tags.iter().enumerate() {
        import += &format!("tag {tag}\nfrom :2\ntagger {}\n", signature(age));
    }
    let (file, place) = (
        scratch.folder()?.join("import"),
        files::mirrored(stage, repository),
    );
    fs_err::write(&file, import)?;
    fs_err::create_dir_all(&place)?;
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-e", "-c", SCRIPT])
        .arg(file)
        .current_dir(place);
    ignore_the_callers_repository(&mut shell);
    shell.envs([
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
    ]);
    tool::run(&mut shell, "`git`")?;
    Ok(())
}

/// A git hook passes on these variables, which would point git at the user's own repository.
pub fn ignore_the_callers_repository(command: &mut Command) {
    for name in [
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_WORK_TREE",
    ] {
        command.env_remove(name);
    }
}

/// The tags of `HEAD` and its ancestors, oldest first. There are none before the first commit.
fn tags(repository: &Path) -> Vec<String> {
    let mut git = crate::git::command(repository);
    git.args([
        "for-each-ref",
        "--merged=HEAD",
        "--sort=v:refname",
        "--sort=creatordate",
    ]);
    git.args(["--format=%(refname:strip=2)", "refs/tags"]);
    let listed = tool::run(&mut git, "`git for-each-ref`").map_err(crate::error::Error::from);
    let listed = listed.or_log("list the tags").unwrap_or_default();
    listed.lines().map(str::to_owned).collect()
}
