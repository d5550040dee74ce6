//! What a Node source declares, and the workspace that it is in, read without running anything.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::super::files;
use super::manager::Manager;
use super::package_json::{self, dependencies, dev_dependencies, local_path};
use super::patch_package::{self, Patch};
use super::yarn;
use crate::digest::Sha256;
use crate::error::{Error, Result};

pub struct NodeProject {
    /// Its `package.json`, or the file that `manifest` names in place of that.
    pub file: PathBuf,
    /// The folder of that file.
    pub dir: PathBuf,
    /// Where the lock file is: the workspace's root, else `dir`.
    pub root: PathBuf,
    /// The workspace's other packages.
    pub members: Vec<PathBuf>,
    pub manifest: Value,
    /// Set if `manifest` names a lock file.
    chosen_manager: Option<Manager>,
}

fn members(root: &Path) -> Result<Vec<PathBuf>> {
    let (npm, pnpm) = (
        package_json::read(root)?,
        files::manifest(&root.join("pnpm-workspace.yaml"))?,
    );
    let lists = [
        &npm["workspaces"],
        &npm["workspaces"]["packages"],
        &pnpm["packages"],
    ];
    let patterns: Vec<_> = lists
        .into_iter()
        .flat_map(files::strings)
        .map(str::to_owned)
        .collect();
    Ok(files::members(root, &patterns, package_json::FILE))
}

impl NodeProject {
    /// Reads a `package.json` under any name, or the one that belongs to a lock file.
    pub fn read(file: &Path) -> Result<Self> {
        let (dir, name) = (files::parent(file), files::name(file));
        let chosen_manager = Manager::ALL
            .into_iter()
            .find(|manager| manager.locks().contains(&name));
        let file = chosen_manager.map_or(file.to_owned(), |_| dir.join(package_json::FILE));
        if !file.is_file() {
            return Err(
                Error::usage(format!("there is no `package.json` beside `{name}`"))
                    .help("add it, or name the function's `package.json` in `manifest`"),
            );
        }
        Ok(Self {
            manifest: files::manifest_as(&file, "json")?,
            file,
            dir: dir.to_owned(),
            root: dir.to_owned(),
            members: Vec::new(),
            chosen_manager,
        })
    }

    /// Finds the workspace that it is the root or a member of, if there is one.
    pub fn with_workspace(mut self) -> Result<Self> {
        self.members = members(&self.dir)?;
        let has_own_lock = Manager::of(&self.dir).is_some_and(Manager::is_default);
        if has_own_lock || self.chosen_manager.is_some() {
            return Ok(self);
        }
        for root in files::upwards(&self.dir).skip(1) {
            let members = members(root)?;
            if members.contains(&self.dir) {
                (self.root, self.members) = (root.to_owned(), members);
                break;
            }
        }
        Ok(self)
    }

    /// A path as messages show it, which is the same in every checkout.
    pub fn shown(&self, path: &Path) -> String {
        let top = files::upwards(&self.root).find(|dir| dir.join(".git").exists());
        crate::config::relative(path, top.unwrap_or(files::parent(&self.root)))
    }

    /// None if there is no lock file.
    pub fn manager(&self) -> Option<Manager> {
        self.chosen_manager.or_else(|| Manager::of(&self.root))
    }

    /// The names of its lock files and settings.
    fn manager_files(&self) -> impl Iterator<Item = &'static str> {
        let managers = self.manager().unwrap_or(Manager::Npm).with_defaults();
        managers
            .flat_map(|manager| manager.locks().iter().chain(manager.settings()))
            .copied()
    }

    /// The manifest that counts for a folder of the project.
    pub fn manifest_in(&self, dir: &Path) -> Result<Value> {
        if dir == self.dir {
            Ok(self.manifest.clone())
        } else {
            package_json::read(dir)
        }
    }

    pub fn has_dependencies(&self) -> bool {
        let tables = ["dependencies", "optionalDependencies"];
        tables
            .iter()
            .any(|table| files::entries(&self.manifest[table]).next().is_some())
    }

    /// The workspace's packages by name.
    pub fn members_by_name(&self) -> Result<BTreeMap<String, PathBuf>> {
        let mut by_name = BTreeMap::new();
        for member in &self.members {
            if let Some(name) = package_json::read(member)?["name"].as_str() {
                by_name.insert(name.to_owned(), member.clone());
            }
        }
        Ok(by_name)
    }

    /// The folders and tarballs that these packages need, at any depth. With `dev`, their own dev
    /// dependencies count too.
    pub fn local_packages(&self, from: &[PathBuf], dev: bool) -> Result<Vec<PathBuf>> {
        let by_name = self.members_by_name()?;
        let needs = |dir: &PathBuf, dev: bool| {
            let manifest = self.manifest_in(dir)?;
            let mut all: Vec<_> = dependencies(&manifest).collect();
            if dev {
                all.extend(dev_dependencies(&manifest));
            }
            let paths = all.into_iter().filter_map(|(name, version)| {
                local_path(dir, version).or_else(|| by_name.get(name).cloned())
            });
            Ok(paths.collect::<Vec<_>>())
        };
        let direct: Vec<_> = from
            .iter()
            .map(|dir| needs(dir, dev))
            .collect::<Result<_>>()?;
        let start = [direct.concat(), self.local_overrides()?].concat();
        files::reachable(start, |dir| needs(dir, false))
    }

    /// The folders and tarballs that take the place of a package, whichever package needs it.
    fn local_overrides(&self) -> Result<Vec<PathBuf>> {
        let root = self.manifest_in(&self.root)?;
        let pnpm = files::manifest(&self.root.join("pnpm-workspace.yaml"))?;
        let tables = [
            &root["resolutions"],
            &root["overrides"],
            &root["pnpm"]["overrides"],
            &pnpm["overrides"],
        ];
        let versions = tables.into_iter().flat_map(files::entries);
        let paths = versions.filter_map(|(_, version)| local_path(&self.root, version));
        // One that no package needs may be absent.
        Ok(paths.filter(|path| path.exists()).collect())
    }

    /// The files of the patches that its package manager applies.
    pub fn patches(&self) -> Result<Vec<PathBuf>> {
        let root = self.manifest_in(&self.root)?;
        let pnpm = files::manifest(&self.root.join("pnpm-workspace.yaml"))?;
        let tables = match self.manager() {
            Some(Manager::Yarn) => return self.yarn_patches(),
            Some(Manager::Bun) => vec![&root],
            _ => vec![&root["pnpm"], &pnpm],
        };
        let patches = tables
            .into_iter()
            .flat_map(|table| files::entries(&table["patchedDependencies"]));
        let paths = patches.filter_map(|(_, path)| path.as_str());
        Ok(paths.map(|path| files::join(&self.root, path)).collect())
    }

    /// Yarn names them in versions, as in `patch:ms@npm%3A2.0.0#~/.yarn/patches/ms.patch`.
    fn yarn_patches(&self) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for dir in self.members.iter().chain([&self.root]) {
            let manifest = self.manifest_in(dir)?;
            let all = dependencies(&manifest).chain(dev_dependencies(&manifest));
            let all = all.chain(files::entries(&manifest["resolutions"]));
            let versions = all.filter_map(|(_, version)| version.as_str()?.strip_prefix("patch:"));
            let lists =
                versions.filter_map(|version| version.split_once('#')?.1.split("::").next());
            for path in lists.flat_map(|list| list.split('&')) {
                let path = percent_decode_str(path).decode_utf8_lossy();
                found.push(match path.strip_prefix("~/") {
                    Some(path) => files::join(&self.root, path),
                    None => files::join(dir, &path),
                });
            }
        }
        Ok(found)
    }

    /// The patch-package patches of the root and of the members, in the order in which they apply.
    pub fn script_patches(&self) -> Result<Vec<Patch>> {
        let mut patches = Vec::new();
        for owner in std::iter::once(&self.root).chain(&self.members) {
            let Some(folder) = patch_package::folder(&self.manifest_in(owner)?) else {
                continue;
            };
            let folder = files::join(owner, &folder);
            if !folder.is_dir() {
                continue;
            }
            // pnpm and Bun keep their own patches in a folder of the same name.
            let managers_own = self.patches()?;
            for file in files::list(&folder)? {
                let file = folder.join(file);
                if let Some(packages) = patch_package::packages_in(files::name(&file))
                    && !managers_own.contains(&file)
                {
                    let owner = owner.clone();
                    patches.push(Patch {
                        file,
                        owner,
                        packages,
                    });
                }
            }
        }
        Ok(patches)
    }

    /// A text that is equal for two projects if they can share one install.
    pub fn identity(&self) -> Result<String> {
        let mut all = dependencies(&self.manifest);
        if !self.members.is_empty()
            || all.any(|(_, version)| local_path(&self.dir, version).is_some())
            || !self.patches()?.is_empty()
            || !self.script_patches()?.is_empty()
            || !self.local_overrides()?.is_empty()
        {
            return Ok(self.location());
        }
        // A package's own name and scripts change nothing that is installed.
        let matters = |key: &str| {
            key.to_lowercase().ends_with("dependencies")
                || ["overrides", "pnpm", "packageManager", "resolutions"].contains(&key)
        };
        let fields = files::entries(&self.manifest).filter(|(key, _)| matters(key));
        let mut identity: String = fields
            .map(|(key, value)| format!("{key}={value}\n"))
            .collect();
        identity += &format!("{:?}\n", self.manager());
        for name in self.manager_files() {
            let file = self.root.join(name);
            if name.ends_with(".json") && self.manager() == Some(Manager::Npm) {
                let lock = files::manifest(&file)?;
                let packages =
                    files::entries(&lock["packages"]).filter(|(path, _)| !path.is_empty());
                identity.extend(
                    packages
                        .chain(files::entries(&lock["dependencies"]))
                        .map(|(path, package)| format!("{path}={package}\n")),
                );
            } else if file.is_file() {
                identity += &Sha256::of(fs_err::read(file)?).to_string();
            }
        }
        Ok(identity)
    }

    /// Like [`Self::identity`], but equal only for the projects of one workspace.
    pub fn location(&self) -> String {
        let renamed = Some(&self.file).filter(|file| !file.ends_with(package_json::FILE));
        format!("{:?}", (&self.root, renamed, self.manager()))
    }

    /// What is left out of the source: the install stands in for it, and it may hold credentials.
    pub fn files_replaced(&self) -> Vec<PathBuf> {
        let mut names = Vec::new();
        if self.has_dependencies() {
            names.extend(self.manager_files().chain(["node_modules"]));
            if self.manager() == Some(Manager::Yarn) {
                names.extend(yarn::OUTPUT);
            }
        } else if dev_dependencies(&self.manifest).next().is_some() {
            names.push("node_modules");
        }
        names.into_iter().map(|name| self.dir.join(name)).collect()
    }

    /// The files and folders that decide its install, with or without dev dependencies.
    pub fn files_read(&self, dev: bool) -> Result<Vec<PathBuf>> {
        let mut inputs = vec![self.file.clone()];
        if dev || self.has_dependencies() {
            // Not the settings, such as `.npmrc`, which workflows write with a new token at each run.
            let managers = self.manager().unwrap_or(Manager::Npm).with_defaults();
            let names = managers
                .flat_map(Manager::locks)
                .chain(&[package_json::FILE, "pnpm-workspace.yaml"]);
            inputs.extend(names.map(|name| self.root.join(name)));
            inputs.extend(self.patches()?);
            inputs.extend(self.script_patches()?.into_iter().map(|patch| patch.file));
            inputs.extend(self.local_packages(std::slice::from_ref(&self.dir), dev)?);
        }
        Ok(inputs)
    }
}
