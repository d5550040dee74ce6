//! What decides a Node install besides the project's manifests: the package manager and its settings.

use std::path::PathBuf;

use super::super::{BuildJob, files, tool};
use super::manager::Manager;
use super::package_json;
use super::project::NodeProject;
use super::purpose::InstallPurpose;
use crate::error::Result;
use crate::memo::Memo;
use crate::package::reuse::{Key, settings_in};

const PREFIXES: [&str; 4] = ["npm_config_", "pnpm_config_", "yarn_", "bun_config_"];
const IN_HOME: [&str; 5] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".bunfig.toml",
    ".config/pnpm/rc",
];
/// How lock files name a package from git, which is built by its own scripts as it is installed.
const FROM_GIT: [&str; 5] = ["git+", "git:", "github:", "codeload.", ".git#"];

/// Each package manager's version, by the folder that it is asked in.
#[derive(Default)]
struct NodeManagerVersions(Memo<PathBuf, Result<String>>);

/// The package manager, its version and its settings. None if an install might not repeat.
pub fn installer(job: BuildJob, project: &NodeProject) -> Result<Option<String>> {
    let Some(manager) = project.manager() else {
        return Ok(None);
    };
    for lock in manager.locks().iter().map(|name| project.root.join(name)) {
        let bytes = if lock.is_file() {
            fs_err::read(lock)?
        } else {
            Vec::new()
        };
        let has = |mark: &&str| memchr::memmem::find(&bytes, mark.as_bytes()).is_some();
        if FROM_GIT.iter().any(has) {
            return Ok(None);
        }
    }
    let names = manager.with_defaults().flat_map(Manager::settings);
    let mut files: Vec<PathBuf> = names.map(|name| project.root.join(name)).collect();
    let home = std::env::home_dir().unwrap_or_default();
    files.extend(IN_HOME.map(|name| home.join(name)));
    for variable in ["NPM_CONFIG_USERCONFIG", "npm_config_userconfig"] {
        files.extend(std::env::var_os(variable).map(PathBuf::from));
    }
    let versions = job.cache::<NodeManagerVersions>();
    let version = versions
        .0
        .get_now(project.root.clone(), || version(manager, project))?;
    let settings = settings_in(&files, &PREFIXES, "")?;
    // A frozen install checks the lock file against each member's manifest.
    let members = project.members.iter().chain([&project.dir]);
    let mut manifests: Vec<PathBuf> = members.map(|dir| dir.join(package_json::FILE)).collect();
    manifests.sort();
    let manifests = Key::new("members")
        .files(&manifests, &project.root)?
        .finish();
    Ok(Some(format!(
        "{manager:?} {version} {manifests}\n{settings}"
    )))
}

/// The key under which the install of a bundle is kept. None if it is not to be.
///
/// `local` packages must be links to members of the workspace. A copy of one could hold credentials.
pub fn install_key(
    job: BuildJob,
    project: &NodeProject,
    local: &[PathBuf],
    purpose: InstallPurpose,
) -> Result<Option<String>> {
    let is_linked =
        |path| project.manager() == Some(Manager::Npm) && project.members.contains(path);
    if !purpose.dev || !job.earlier().is_kept() || !local.iter().all(is_linked) {
        return Ok(None);
    }
    let Some(installer) = installer(job, project)? else {
        return Ok(None);
    };
    let mut inputs = project.files_read(true)?;
    inputs.retain(|path| !project.members.contains(path) && *path != project.file);
    inputs.extend(
        project
            .members
            .iter()
            .map(|member| member.join(package_json::FILE)),
    );
    if !project.file.ends_with(package_json::FILE) {
        inputs.push(project.file.clone());
    }
    inputs.push(project.root.join(package_json::FILE));
    inputs.sort();
    inputs.dedup();
    let mut key = Key::new("install");
    key.text(&installer)
        .text(&purpose.platform_flags().join(" "));
    key.text(std::env::consts::OS).text(std::env::consts::ARCH);
    Ok(Some(key.files(&inputs, &project.root)?.finish()))
}

fn version(manager: Manager, project: &NodeProject) -> Result<String> {
    let name = format!("{manager:?}").to_lowercase();
    let mut command = tool::find(&name, "install it")?;
    // Starting npm takes longer than the rest of a build that reuses its work.
    let program = fs_err::canonicalize(command.get_program())?;
    if manager == Manager::Npm && program.ends_with("npm/bin/npm-cli.js") {
        let manifest = package_json::read(files::parent(files::parent(&program)))?;
        return Ok(manifest["version"].to_string());
    }
    // A project may name the version that a launcher such as Corepack starts.
    let place = project.manifest_in(&project.root)?["packageManager"].to_string();
    command.current_dir(&project.root).arg("--version");
    command.env("COREPACK_ENABLE_AUTO_PIN", "0");
    Ok(tool::run(&mut command, &format!("`{name} --version`"))? + &place)
}
