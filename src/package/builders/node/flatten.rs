//! One function's share of an install, as a `node_modules` without links.
//!
//! An install spreads packages over a workspace and links some of them. Each package that the
//! function can reach gets a place from which Node resolves the same versions as it did there.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::super::files;
use super::install::Stage;
use super::{cpu, dependencies, project};
use crate::config::Architecture;
use crate::error::{Error, Result};

/// Versions that need each other in a ring can only be laid out with links.
const MAX_PATH: usize = 2048;

pub struct Package {
    /// Where it was installed.
    pub dir: PathBuf,
    pub manifest: Value,
    /// One of the user's folders, and not a published package.
    pub is_local: bool,
}

/// Packages by their path in the zip, such as `node_modules/a/node_modules/b`.
pub type Placement = BTreeMap<PathBuf, Package>;

fn slot(holder: &Path, name: &str) -> PathBuf {
    holder.join("node_modules").join(name)
}

/// Where Node would find a package from this folder.
pub fn resolve(from: &Path, name: &str, stage: &Stage) -> Option<PathBuf> {
    let holders = from
        .ancestors()
        .take_while(|dir| dir.starts_with(&stage.dir));
    let mut found = holders.filter_map(|holder| slot(holder, name).canonicalize().ok());
    found.next().map(|real| files::mirrored(&stage.dir, &real))
}

pub fn place(home: &Path, stage: &Stage, architecture: Architecture) -> Result<Placement> {
    let needed = needed(home, stage)?;
    let mut placed = Placement::new();
    let mut queue = VecDeque::from([(PathBuf::new(), home.to_owned(), project::manifest(home)?)]);
    while let Some((at, dir, manifest)) = queue.pop_front() {
        let mut missing = Vec::new();
        for (name, _) in dependencies(&manifest) {
            let Some(found) = resolve(&dir, name, stage) else {
                missing.push(name.as_str());
                continue;
            };
            if needed.binary_search(&found).is_err() {
                continue;
            }
            let Some(place) = choose(&placed, &at, name, &found) else {
                continue;
            };
            if place.as_os_str().len() > MAX_PATH || name.split('/').any(|part| part == "..") {
                return Err(Error::new(format!("`{name}` cannot be laid out in a zip"))
                    .help("bundle the function with a `command`"));
            }
            let package = Package {
                manifest: project::manifest(&found)?,
                is_local: !found.iter().any(|part| part == "node_modules"),
                dir: found,
            };
            queue.push_back((place.clone(), package.dir.clone(), package.manifest.clone()));
            placed.insert(place, package);
        }
        check_complete(&manifest, &missing, architecture)?;
    }
    Ok(placed)
}

/// The packages that ship, sorted. Being an optional peer is not enough: both installers keep a
/// dev dependency, such as TypeScript, if some production package could use it.
fn needed(home: &Path, stage: &Stage) -> Result<Vec<PathBuf>> {
    files::reachable([home.to_owned()], |dir| {
        let manifest = project::manifest(dir)?;
        let is_needed = |name: &&String| {
            manifest["peerDependenciesMeta"][name]["optional"] != true
                || !manifest["dependencies"][name].is_null()
                || !manifest["optionalDependencies"][name].is_null()
        };
        let names = dependencies(&manifest)
            .map(|(name, _)| name)
            .filter(is_needed);
        Ok(names.filter_map(|name| resolve(dir, name, stage)).collect())
    })
}

/// The place for a dependency of the package at `at`. None if it can already be found from there.
fn choose(placed: &Placement, at: &Path, name: &str, found: &Path) -> Option<PathBuf> {
    let mut free = None;
    let holders = at
        .ancestors()
        .filter(|dir| dir.as_os_str().is_empty() || placed.contains_key(*dir));
    for holder in holders {
        let place = slot(holder, name);
        match placed.get(&place) {
            Some(package) if package.dir == found => return None,
            // Another version is in the way. Any place between could hide it from its own users.
            Some(_) => return Some(slot(at, name)).filter(|own| *own != place),
            None => {}
        }
        // What the installer nested stays nested, so that peers still share one copy.
        if placed
            .get(holder)
            .is_some_and(|package| slot(&package.dir, name) == found)
        {
            return Some(place);
        }
        free = Some(place);
    }
    free
}

/// A lock written on one platform can lack the optional packages of another, and installs cleanly.
fn check_complete(manifest: &Value, missing: &[&str], architecture: Architecture) -> Result<()> {
    let optional = &manifest["optionalDependencies"];
    let is_for_lambda = |name: &&String| {
        let words: Vec<_> = name.split(['/', '-', '_', '.']).collect();
        words.contains(&"linux") && words.contains(&cpu(architecture)) && !words.contains(&"musl")
    };
    let native: Vec<_> = files::entries(optional)
        .map(|(name, _)| name)
        .filter(is_for_lambda)
        .collect();
    let lacks_native = native.iter().all(|name| missing.contains(&name.as_str()));
    let required =
        |name: &&str| optional[name].is_null() && !manifest["dependencies"][name].is_null();
    let lacking = native
        .first()
        .filter(|_| lacks_native)
        .map(|name| name.as_str());
    match lacking.or_else(|| missing.iter().copied().find(required)) {
        None => Ok(()),
        Some(name) => {
            let package = manifest["name"].as_str().unwrap_or("the function");
            Err(Error::new(format!("`{name}`, which `{package}` needs on Lambda, was not installed"))
                .detail("A lock file that was written on another platform can lack such packages.")
                .help("delete the lock file and `node_modules`, install again, and commit the new lock file"))
        }
    }
}
