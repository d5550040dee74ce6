//! Packages that an install left out although it succeeded, and why.

use serde_json::Value;

use super::super::files;
use super::graph::{Graph, NodePackage};
use super::install::NodeInstall;
use super::npm;
use super::package_json::cpu;
use crate::config::Architecture;
use crate::error::{Error, Result};

/// Fails if any package lacks one that it needs on Lambda.
pub fn check(install: &NodeInstall, graph: &Graph, architecture: Architecture) -> Result<()> {
    for package in graph.values() {
        let absent = package
            .dependencies
            .iter()
            .filter(|dependency| dependency.dir.is_none());
        let absent: Vec<_> = absent.map(|dependency| dependency.name.as_str()).collect();
        if let Some(name) = first_needed(&package.manifest, &absent, architecture) {
            return Err(explain(install, package, name, "on Lambda")?);
        }
    }
    Ok(())
}

/// The build for Lambda of a package that has one for each platform, else a required dependency.
fn first_needed<'a>(
    manifest: &'a Value,
    missing: &[&'a str],
    architecture: Architecture,
) -> Option<&'a str> {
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
    if lacks_native && let Some(name) = native.first() {
        return Some(name.as_str());
    }
    missing.iter().copied().find(required)
}

/// The error for a dependency of `package` that is not installed. `place` is where it is needed.
pub fn explain(
    install: &NodeInstall,
    package: &NodePackage,
    name: &str,
    place: &str,
) -> Result<Error> {
    let needer = package.manifest["name"].as_str().unwrap_or("the function");
    let error = Error::new(format!(
        "`{name}`, which `{needer}` needs {place}, was not installed"
    ));
    if package.is_local && !package.manifest["devDependencies"][name].is_null() {
        return Ok(error
            .detail("It is in `devDependencies` too, so it counts as a dev dependency.")
            .help("remove it from `devDependencies`, install again, and commit the lock file"));
    }
    let lock = npm::lock_file(&install.root).map(|file| files::manifest(&file));
    let lock = lock.transpose()?.unwrap_or_default();
    let folder = format!("node_modules/{name}");
    let locked = files::entries(&lock["packages"]).find(|(path, _)| path.ends_with(&folder));
    Ok(match locked.map(|(_, entry)| entry["engines"]["node"].as_str()) {
        Some(Some(range)) => error
            .detail(format!(
                "npm silently leaves out an optional package that does not fit this machine's \
                 Node or that it cannot download. This one asks for Node {range}."
            ))
            .help("build with such a version of Node; if this is one, check that the registry has the package"),
        Some(None) => error
            .detail("npm silently leaves out an optional package that it cannot download.")
            .help("check that the registry has the package, and run again"),
        None => error
            .detail("A lock file that was written on another platform can lack such packages.")
            .help("delete the lock file and `node_modules`, install again, and commit the new lock file"),
    })
}
