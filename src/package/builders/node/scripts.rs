//! Install scripts, which do not run unasked: the packages that cannot work without theirs are
//! refused, and the others get a warning.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::super::{BuildJob, files};
use super::flatten::Placement;
use super::graph::{Graph, NodePackage};
use super::project::NodeProject;
use super::{package_json, patch_package, prisma};
use crate::config::Check;
use crate::error::{Error, Result};
use crate::package::warnings::Warning;

const INSTALL_EVENTS: [&str; 3] = ["preinstall", "install", "postinstall"];
/// A script that runs one of these compiles or downloads the package's `.node` file.
const ADDON_TOOLS: [&str; 4] = ["cmake-js", "node-gyp", "node-pre-gyp", "prebuild-install"];
/// Packages that are nothing but a program which their script downloads, with that program's path.
const DOWNLOADED_PROGRAMS: [(&str, &str); 1] = [("ffmpeg-static", "ffmpeg")];

fn install_scripts(package: &NodePackage) -> impl Iterator<Item = &str> {
    let scripts = &package.manifest["scripts"];
    INSTALL_EVENTS
        .iter()
        .filter_map(|event| scripts[event].as_str())
}

pub fn has_install_script(package: &NodePackage) -> bool {
    install_scripts(package).next().is_some() || package.dir.join("binding.gyp").is_file()
}

/// Whether its install script is there to make a native addon.
pub fn builds_an_addon(package: &NodePackage) -> bool {
    let runs_a_tool = |script: &str| ADDON_TOOLS.iter().any(|tool| script.contains(tool));
    package.dir.join("binding.gyp").is_file() || install_scripts(package).any(runs_a_tool)
}

/// Whether the package, which ships from `dir`, has the binary that its script is for.
/// None if its script is for something else.
fn has_its_binary(package: &NodePackage, dir: &Path) -> Option<bool> {
    let mut downloads = DOWNLOADED_PROGRAMS.iter();
    if let Some((_, program)) = downloads.find(|(name, _)| *name == package.name()) {
        return Some(dir.join(program).is_file());
    }
    let holds_an_addon = |dir: &Path| {
        let walk = walkdir::WalkDir::new(dir).into_iter();
        let own = walk.filter_entry(|entry| entry.file_name() != "node_modules");
        files::readable(own).any(|entry| files::name(entry.path()).ends_with(".node"))
    };
    // Many have one optional dependency for each platform, which holds that platform's build.
    let builds = package.dependencies.iter();
    let builds = builds.filter(|dependency| package.is_optional(&dependency.name));
    let mut places = builds.filter_map(|build| build.dir.as_deref()).chain([dir]);
    if places.any(holds_an_addon) {
        return Some(true);
    }
    builds_an_addon(package).then_some(false)
}

/// The packages that the function in `home` cannot do without, by their folders.
fn required(graph: &Graph, home: &Path) -> Result<Vec<PathBuf>> {
    files::reachable([home.to_owned()], |dir| {
        let Some(package) = graph.get(dir) else {
            return Ok(Vec::new());
        };
        let all = package.dependencies.iter();
        let required = all.filter(|dependency| !package.is_optional(&dependency.name));
        Ok(required.filter_map(|found| found.dir.clone()).collect())
    })
}

/// Judges the finished `tree` of the function in `home`, after any scripts have run.
pub fn check(
    job: BuildJob,
    graph: &Graph,
    home: &Path,
    placed: &Placement,
    tree: &Path,
) -> Result<()> {
    let required = required(graph, home)?;
    let is_checked = !job.target.skip_checks.contains(&Check::Native);
    let (mut broken, mut doubtful) = (BTreeSet::new(), BTreeSet::new());
    for (place, package) in placed {
        // Prisma's script does nothing without the schema.
        if !has_install_script(package) || package.name() == prisma::CLIENT {
            continue;
        }
        match has_its_binary(package, &tree.join(place)) {
            Some(true) => {}
            Some(false) if is_checked && required.contains(&package.dir) => {
                broken.insert(package.name());
            }
            _ => _ = doubtful.insert(package.name()),
        }
    }
    let listed = |names: BTreeSet<&str>| names.into_iter().collect::<Vec<_>>().join("`, `");
    if !broken.is_empty() {
        return Err(no_binary(&listed(broken), job.source.install_scripts));
    }
    if !doubtful.is_empty() && !job.source.install_scripts {
        let names = listed(doubtful);
        job.warn_about(
            Warning::InstallScript,
            format!(
                "the install scripts of `{names}` were not run. If they are needed, set `install_scripts = true`"
            ),
        );
    }
    Ok(())
}

fn no_binary(names: &str, scripts_ran: bool) -> Error {
    let (cause, remedy) = if scripts_ran {
        (
            "The install script that should make it did not.",
            "see that `allowScripts` in `package.json` does not deny it",
        )
    } else {
        (
            "An install script compiles or downloads it, and such scripts do not run unasked.",
            "set `install_scripts = true`",
        )
    };
    Error::new(format!("the native binary of `{names}` is missing"))
        .detail(cause)
        .help(format!(
            "{remedy}, or use a version that is published with its binaries. If the function works \
             without the binary, set `skip_checks = [\"native\"]`"
        ))
}

/// The project's own `postinstall` may change what was installed, and may only set up git's hooks.
pub fn warn_about_own(job: BuildJob, project: &NodeProject) -> Result<()> {
    for dir in [&project.dir, &project.root] {
        let manifest = project.manifest_in(dir)?;
        if let Some(script) = manifest["scripts"]["postinstall"].as_str()
            && !patch_package::is_all_of(script)
        {
            let file = project.shown(&dir.join(package_json::FILE));
            job.warn_about(
                Warning::InstallScript,
                format!(
                    "the `postinstall` script in `{file}` was not run. If the function needs it, build with a `command`"
                ),
            );
        }
    }
    Ok(())
}
