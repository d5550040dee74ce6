//! The installed packages that a function reaches, and which copy each of them resolves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::install::NodeInstall;
use super::package_json::{self, cpu, dependencies, local_path};
use crate::config::Architecture;
use crate::error::Result;

/// An installed copy of a package.
pub struct NodePackage {
    pub dir: PathBuf,
    pub manifest: Value,
    /// One of the user's folders, and not a published package.
    pub is_local: bool,
    pub dependencies: Vec<NodeDependency>,
}

pub struct NodeDependency {
    pub name: String,
    /// None if it is not installed.
    pub dir: Option<PathBuf>,
    /// Whether it is one of the user's folders, copied whole into `node_modules`.
    is_copied_folder: bool,
}

/// The packages that ship, by the folder that they were installed in.
pub type Graph = BTreeMap<PathBuf, NodePackage>;

impl NodePackage {
    pub fn name(&self) -> &str {
        self.manifest["name"]
            .as_str()
            .unwrap_or(super::super::files::name(&self.dir))
    }

    /// Reads the package in `dir`, and finds each of its dependencies.
    pub fn read(install: &NodeInstall, dir: &Path) -> Result<Self> {
        let manifest = package_json::read(dir)?;
        let dependencies = dependencies(&manifest).map(|(name, version)| NodeDependency {
            // npm links such a folder, and pnpm copies only what it would publish.
            is_copied_folder: !install.manager.is_default() && local_path(dir, version).is_some(),
            ..NodeDependency::new(name, install.resolve(dir, name))
        });
        Ok(Self {
            dir: dir.to_owned(),
            is_local: !dir.iter().any(|part| part == "node_modules"),
            dependencies: dependencies.collect(),
            manifest,
        })
    }

    pub fn is_optional(&self, dependency: &str) -> bool {
        package_json::is_optional(&self.manifest, dependency)
    }

    /// Being an optional peer is not enough to ship: installers keep a dev dependency, such as
    /// TypeScript, if some production package could use it.
    fn needs(&self, name: &str) -> bool {
        let manifest = &self.manifest;
        manifest["peerDependenciesMeta"][name]["optional"] != true
            || !manifest["dependencies"][name].is_null()
            || !manifest["optionalDependencies"][name].is_null()
    }
}

impl NodeDependency {
    pub fn new(name: &str, dir: Option<PathBuf>) -> Self {
        Self {
            name: name.to_owned(),
            dir,
            is_copied_folder: false,
        }
    }
}

/// The function's own package and all that it needs, each read once.
pub fn read(
    install: &NodeInstall,
    function: NodePackage,
    architecture: Architecture,
) -> Result<Graph> {
    let mut graph = Graph::new();
    let mut seen = BTreeSet::from([function.dir.clone()]);
    let mut queue = vec![function];
    while let Some(package) = queue.pop() {
        for dependency in package
            .dependencies
            .iter()
            .filter(|dependency| package.needs(&dependency.name))
        {
            let Some(dir) = dependency.dir.as_ref().filter(|dir| !seen.contains(*dir)) else {
                continue;
            };
            let mut found = NodePackage::read(install, dir)?;
            found.is_local |= dependency.is_copied_folder;
            // Yarn 1 installs the optional packages of every platform.
            let is_spare = !install.manager.is_default()
                && !package.manifest["optionalDependencies"][&dependency.name].is_null()
                && !package_json::runs_on(&found.manifest, "linux", cpu(architecture));
            if !is_spare {
                seen.insert(dir.clone());
                queue.push(found);
            }
        }
        graph.insert(package.dir.clone(), package);
    }
    Ok(graph)
}
