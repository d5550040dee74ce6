//! What decides a Python install besides the project's manifests: uv, its indexes and the interpreter.

use std::path::PathBuf;
use std::sync::OnceLock;

use tracing::debug;

use super::super::{Job, files, tool};
use super::dependencies::Dependencies;
use super::project::{Own, Project};
use super::{bytecode, pip_settings, pyproject, uv};
use crate::error::Result;
use crate::package::reuse::settings_in;

/// Settings that name a file or a folder, whose content may change while its name does not.
const NAMING_FILES: [&str; 5] = [
    "find-links",
    "uv-override",
    "uv-constraint",
    "uv-exclude=",
    "file://",
];

/// uv's version, asked once in a run.
#[derive(Default)]
struct Version(OnceLock<Result<String>>);

/// The tools' versions and their settings. None if a package is built from source, or is looked for in
/// a folder that may have changed.
pub fn installer(job: Job, project: &Project) -> Result<Option<String>> {
    let mut text = match &project.own {
        Own::Files => String::new(),
        Own::Metadata { name, version } => format!("{name} {version}\n"),
        Own::Wheel => return Ok(None),
    };
    text += &match &project.dependencies {
        Dependencies::None | Dependencies::Computed => return Ok(None),
        Dependencies::Requirements(list) => list.args.join(" "),
        Dependencies::Poetry => files::read_optional(&project.dir.join("poetry.lock"))?,
        Dependencies::Pylock(file) => files::read(file)?,
        Dependencies::UvLock { .. } | Dependencies::Pyproject => String::new(),
    };
    let home = std::env::home_dir().unwrap_or_default().join(".config");
    let home = std::env::var_os("XDG_CONFIG_HOME").map_or(home, PathBuf::from);
    let mut own_files = vec![home.join("uv/uv.toml"), "/etc/uv/uv.toml".into()];
    own_files.extend(std::env::var_os("UV_CONFIG_FILE").map(PathBuf::from));
    let more = pyproject::uv_settings(&project.dir)? + &pip_settings::text(job)?;
    text += &settings_in(&own_files, &["uv_"], &more)?;
    let spelt = text.replace('_', "-");
    if let Some(setting) = NAMING_FILES
        .iter()
        .find(|setting| spelt.contains(**setting))
    {
        debug!(
            "`{}` is built in full: its installer has `{setting}`",
            job.target.name
        );
        return Ok(None);
    }
    if project.requires_itself() {
        return Ok(None);
    }
    let ask = || {
        Ok(tool::run(
            uv::command(job, &project.dir)?.arg("--version"),
            "`uv --version`",
        )?)
    };
    text += &job.cache::<Version>().0.get_or_init(ask).clone()?;
    if job.source.bytecode {
        text += &bytecode::full_version(job)?;
    }
    Ok(Some(text))
}
