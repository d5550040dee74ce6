//! The `node_modules` that ships: copied out of an install, and checked for what it would lack.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ignore::gitignore::GitignoreBuilder;

use super::super::{BuildJob, Tree, credentials, files, layer};
use super::flatten::{self, Placement};
use super::graph::{self, NodePackage};
use super::install::NodeInstall;
use super::manager::Manager;
use super::package_json::{self, dependencies, dev_dependencies};
use super::project::NodeProject;
use super::{local, missing, npm, scripts};
use crate::error::{Context as _, Result};
use crate::memo::Memo;
use crate::package::parallel;
use crate::package::runtimes::Family;

/// Each package's path in the zip, and where it was installed.
type Places = Vec<(PathBuf, PathBuf)>;

/// The finished folders of one run, by what is placed where and by whose install scripts run.
#[derive(Default)]
struct NodeModulesFolders(Memo<(Places, BTreeSet<String>), Result<PathBuf>>);

/// A tree with the dependencies of `function`, and all that they need.
pub fn tree(
    job: BuildJob,
    project: &NodeProject,
    install: &NodeInstall,
    function: NodePackage,
) -> Result<Tree> {
    let (home, architecture) = (function.dir.clone(), job.target.architecture);
    let graph = graph::read(install, function, architecture)?;
    missing::check(install, &graph, architecture)?;
    let placement = flatten::place(&graph, &home)?;
    for package in placement.values() {
        let mut all: Vec<_> = dependencies(&package.manifest).collect();
        if package.is_local {
            all.extend(dev_dependencies(&package.manifest));
        }
        let versions = all.into_iter().filter_map(|(_, version)| version.as_str());
        credentials::check_declared(job.target, package.name(), versions)?;
    }

    // npm's own list of the scripts that may run can also forbid some.
    let policy = &project.manifest_in(&project.root)?["allowScripts"];
    let is_denied = |package: &NodePackage| {
        let pinned = format!(
            "{}@{}",
            package.name(),
            package.manifest["version"].as_str().unwrap_or_default()
        );
        policy[package.name()] == false || policy[pinned] == false
    };
    let mut scripted = BTreeSet::new();
    for (place, package) in &placement {
        if job.source.install_scripts && scripts::has_install_script(package) && !is_denied(package)
        {
            scripted.extend(package_json::installed_at(place).map(|(_, name)| name));
        }
    }
    let places = placement
        .iter()
        .map(|(place, package)| (place.clone(), package.dir.clone()));
    let dir = job.cache::<NodeModulesFolders>().0.get_now(
        (places.collect(), scripted.clone()),
        || {
            let dir = copy(job, &placement)?;
            if scripted.is_empty() {
                Ok(dir)
            } else {
                npm::run_scripts(job, &dir, &scripted)
            }
        },
    )?;
    scripts::check(job, &graph, &home, &placement, &dir)?;
    local::check_built(job, project, &placement, &dir)?;
    let to = layer::folder(job.target, Family::Node).to_owned();
    Ok(Tree { dir, to })
}

fn copy(job: BuildJob, placement: &Placement) -> Result<PathBuf> {
    let out = job.scratch.folder()?;
    let copies = parallel::map(
        &Vec::from_iter(placement),
        parallel::cores(),
        |(place, package)| {
            let unpublished = unpublished(package)?;
            job.scratch
                .copy(&package.dir, &out.join(place), |path, is_dir| {
                    path == "node_modules" || unpublished(path, is_dir)
                })
        },
    );
    copies.into_iter().collect::<Result<()>>()?;
    Ok(out)
}

/// Tells the files of a local package that publishing it would leave out.
fn unpublished(package: &NodePackage) -> Result<impl Fn(&Path, bool) -> bool> {
    let manifest = &package.manifest;
    let mut listed = GitignoreBuilder::new("");
    let unreadable = || {
        format!(
            "cannot read `files` of `{}`",
            manifest["name"].as_str().unwrap_or("a package")
        )
    };
    if package.is_local && manifest["files"].is_array() {
        let main = manifest["main"].as_str().unwrap_or("index.js");
        let always = ["package.json", "LICEN[CS]E*", main];
        for pattern in files::strings(&manifest["files"]).chain(always) {
            let (not, pattern) = pattern
                .strip_prefix('!')
                .map_or(("", pattern), |rest| ("!", rest));
            let pattern = pattern.trim_start_matches("./").trim_start_matches('/');
            listed
                .add_line(None, &format!("{not}/{pattern}"))
                .context(unreadable)?;
        }
    }
    let (listed, is_local) = (listed.build().context(unreadable)?, package.is_local);
    let is_lock = |path: &Path| {
        let mut locks = Manager::Npm.with_defaults().flat_map(Manager::locks);
        locks.any(|name| path.ends_with(name))
    };
    Ok(move |path: &Path, is_dir: bool| {
        let is_listed =
            || listed.is_empty() || listed.matched_path_or_any_parents(path, false).is_ignore();
        is_local && !is_dir && (is_lock(path) || !is_listed())
    })
}
