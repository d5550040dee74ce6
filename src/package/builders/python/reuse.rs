//! What decides a Python install besides the project's manifests: uv, its indexes and the interpreter.

use std::path::PathBuf;
use std::sync::OnceLock;

use tracing::debug;

use super::super::{BuildJob, files, tool};
use super::dependencies::PythonDependencies;
use super::project::{Own, PythonProject};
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
struct UvVersion(OnceLock<Result<String>>);

/// The tools' versions and their settings. None if a package is built from source, or is looked for in
/// a folder that may have changed.
pub fn installer(job: BuildJob, project: &PythonProject) -> Result<Option<String>> {
    let mut text = match &project.own {
        Own::Files => String::new(),
        Own::Metadata { name, version } => format!("{name} {version}\n"),
        Own::Wheel => return Ok(None),
    };
    text += &match &project.dependencies {
        PythonDependencies::None | PythonDependencies::Computed => return Ok(None),
        PythonDependencies::Requirements(list) => list.args.join(" "),
        PythonDependencies::Poetry => files::read_optional(&project.dir.join("poetry.lock"))?,
        PythonDependencies::Pylock(file) => files::read(file)?,
        PythonDependencies::UvLock { .. } | PythonDependencies::Pyproject => String::new(),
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
    text += &job.cache::<UvVersion>().0.get_or_init(ask).clone()?;
    if job.source.bytecode {
        text += &bytecode::full_version(job)?;
    }
    Ok(Some(text))
}
