//! The user's own packages, which work in the checkout and may not in a zip: one may not be built
//! yet, and Node finds any member of a workspace there, declared or not.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::super::{BuildJob, files};
use super::flatten::Placement;
use super::package_json::{self, package_of};
use super::project::NodeProject;
use super::{imports, prisma};
use crate::config::Check;
use crate::error::{Error, Result};
use crate::package::runtimes::Family;

const SKIP: &str = "`skip_checks = [\"manifest\"]`";

/// Fails if a local package in the finished `tree` has no entry file that Node can load.
pub fn check_built(
    job: BuildJob,
    project: &NodeProject,
    placed: &Placement,
    tree: &Path,
) -> Result<()> {
    if job.target.skip_checks.contains(&Check::Manifest) {
        return Ok(());
    }
    for folder in project.local_packages(std::slice::from_ref(&project.dir), true)? {
        if !folder.is_dir() {
            continue;
        }
        let manifest = package_json::read(&folder)?;
        let mut packages = placed.iter();
        let copy = packages.find(|(_, package)| manifest["name"] == package.name());
        if let Some((place, package)) = copy
            && let Some((fault, remedy)) = fault_of(&manifest, &folder, &tree.join(place))
        {
            let name = package.name();
            return Err(Error::new(format!("the local package `{name}` {fault}")).help(format!(
                "{remedy}. If only its types are used, move it to `devDependencies`, or set {SKIP}"
            )));
        }
    }
    Ok(())
}

/// What keeps a package from loading, and the remedy. It is in `folder`, and ships from `shipped`.
fn fault_of(manifest: &Value, folder: &Path, shipped: &Path) -> Option<(String, &'static str)> {
    let entries = package_json::entry_files(manifest);
    let first = entries.first()?.trim_start_matches("./");
    let present = |dir: &Path| -> Vec<_> {
        let found = entries.iter().map(|entry| find_entry(dir, entry));
        found.flatten().collect()
    };
    let files = present(shipped);
    if files.iter().any(|file| !imports::is_typescript(file)) {
        return None;
    }
    if !files.is_empty() {
        let remedy = "bundle the function with `build = \"esbuild\"`, or point the package at its compiled files";
        let fault = format!("starts from `{first}`, and Node loads no TypeScript from a package");
        return Some((fault, remedy));
    }
    if !present(folder).is_empty() {
        let remedy = "add that file to `files` in its `package.json`";
        return Some((format!("would ship without `{first}`"), remedy));
    }
    // `npm init` writes this `main`, also for a package whose files are imported one by one.
    let is_leftover = entries == ["index.js"] && manifest["scripts"]["build"].is_null();
    let fault = format!("is not built: it lacks `{first}`");
    (!is_leftover).then_some((fault, "build it in an earlier step"))
}

/// The file that Node loads for an entry of a manifest.
fn find_entry(dir: &Path, entry: &str) -> Option<PathBuf> {
    let endings = ["", ".js", ".json", ".node", "/index.js"];
    let mut files = endings
        .iter()
        .map(|ending| files::join(dir, &format!("{entry}{ending}")));
    files.find(|file| file.is_file())
}

/// The packages that the handler's file imports, by itself or through the user's other files and
/// local packages. Each comes with a file that imports it.
fn packages_imported(job: BuildJob, project: &NodeProject) -> Result<BTreeSet<(String, PathBuf)>> {
    let handler = job.target.handler.as_deref();
    let Some(module) = handler.and_then(|handler| Family::Node.handler_file(handler)) else {
        return Ok(BTreeSet::new());
    };
    let members = project.members_by_name()?;
    let start = imports::scripts_at(&files::join(&job.source.path, &module));
    let mut imported = BTreeSet::new();
    files::reachable(start, |file| {
        let mut next = Vec::new();
        for import in imports::certain(&fs_err::read(file)?) {
            if import.starts_with('.') {
                next.extend(imports::scripts_at(&files::join(
                    files::parent(file),
                    &import,
                )));
                continue;
            }
            if let Some(member) = members.get(package_of(&import)) {
                let manifest = package_json::read(member)?;
                let entries = package_json::entry_files(&manifest);
                let entries = entries.into_iter().chain(["index"]);
                next.extend(entries.flat_map(|at| imports::scripts_at(&files::join(member, at))));
            }
            imported.insert((import, file.clone()));
        }
        Ok(next)
    })?;
    Ok(imported)
}

/// Fails if the code imports what works only in the checkout. `ships` tells whether the zip has a
/// folder, such as `node_modules/zod`.
pub fn check_imports(
    job: BuildJob,
    project: &NodeProject,
    ships: &dyn Fn(&str) -> bool,
) -> Result<()> {
    let has_prisma =
        project.has_dependencies() && ships(&format!("node_modules/{}", prisma::CLIENT));
    if !has_prisma && project.members.is_empty() {
        return Ok(());
    }
    let imported = packages_imported(job, project)?;
    if has_prisma {
        prisma::check(job, imported.iter().map(|(import, _)| import.as_str()))?;
    }
    check_members_ship(job, project, &imported, ships)
}

fn check_members_ship(
    job: BuildJob,
    project: &NodeProject,
    imported: &BTreeSet<(String, PathBuf)>,
    ships: &dyn Fn(&str) -> bool,
) -> Result<()> {
    let may_come_otherwise = !job.target.layers.is_empty() || job.source.command.is_some();
    if may_come_otherwise || job.target.skip_checks.contains(&Check::Manifest) {
        return Ok(());
    }
    let members = project.members_by_name()?;
    for (import, importer) in imported {
        let name = package_of(import);
        let Some(member) = members.get(name) else {
            continue;
        };
        let mut included = job.source.include.iter();
        // A package can import itself by its own name.
        let is_there = importer.starts_with(member)
            || ships(&format!("node_modules/{name}"))
            || included.any(|included| member.starts_with(&included.from));
        if is_there {
            continue;
        }
        let owner = files::nearest_with(importer, &[package_json::FILE]).unwrap_or(&project.dir);
        let manifest = project.shown(&owner.join(package_json::FILE));
        return Err(Error::new(format!(
            "`{}` imports `{name}`, a member of the workspace that would not ship",
            project.shown(importer)
        ))
        .help(format!(
            "add it to `dependencies` in `{manifest}`, install again, and commit the lock file. \
             If a layer has it, set {SKIP}"
        )));
    }
    Ok(())
}
