//! The packages that cannot work inside a bundle, and so ship beside it unasked.
//!
//! Each run of esbuild can show more of them, so [`Unbundled`] learns from run to run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use wildmatch::WildMatch;

use super::super::graph::NodePackage;
use super::super::install::NodeInstall;
use super::super::package_json::{self, Formats, installed_at, package_of};
use super::super::project::NodeProject;
use super::super::{imports, prisma, scripts};
use super::metafile::{ExternalImport, ImportKind, Metafile};
use super::program::{self, Esbuild};
use crate::error::{Error, Result};
use crate::package::builders::{BuildJob, files, tool};

/// The ways in which code finds the files beside its own.
const OWN_PLACE: [&str; 4] = ["__dirname", "__filename", "import.meta", "require.resolve"];
const MARK: &str = "__lambdasealOwnPlace";
/// These are made to be bundled, and are large. Some versions look at their own place, only to
/// describe the project in a header.
const ALWAYS_BUNDLED: [&str; 2] = ["@aws-sdk/*", "@smithy/*"];

pub struct Unbundled<'a> {
    job: BuildJob<'a>,
    esbuild: &'a Esbuild,
    install: &'a NodeInstall,
    project: &'a NodeProject,
    /// What esbuild is told to leave out. Only those that the bundle then imports are shipped.
    pub names: BTreeSet<String>,
    /// Those of them that ship even if the bundle does not import them, because another may.
    pub peers: BTreeSet<String>,
    /// Patterns for the packages that stay in the bundle, whatever they do.
    bundled: Vec<WildMatch>,
    examined: BTreeSet<PathBuf>,
}

impl<'a> Unbundled<'a> {
    pub fn new(
        job: BuildJob<'a>,
        esbuild: &'a Esbuild,
        install: &'a NodeInstall,
        project: &'a NodeProject,
    ) -> Self {
        let settings = job.source.esbuild.external.iter();
        let chosen = settings.filter_map(|pattern| pattern.strip_prefix('!'));
        Self {
            job,
            esbuild,
            install,
            project,
            names: BTreeSet::new(),
            peers: BTreeSet::new(),
            bundled: chosen.chain(ALWAYS_BUNDLED).map(WildMatch::new).collect(),
            examined: BTreeSet::new(),
        }
    }

    /// Returns whether that changes anything.
    fn add(&mut self, name: &str) -> bool {
        let stays = self.bundled.iter().any(|pattern| pattern.matches(name));
        !stays && self.names.insert(name.to_owned())
    }

    /// Takes a package back into the bundle, for good.
    pub fn bundle_after_all(&mut self, name: &str) {
        self.names.remove(name);
        self.peers.remove(name);
        self.bundled.push(WildMatch::new(name));
    }

    /// Adds the packages that esbuild could not bundle, and returns whether there were any.
    ///
    /// knex, for one, names a driver for every database and loads only the one that is used.
    pub fn learn_from_failure(&mut self, failure: &tool::BuildToolFailure) -> bool {
        static CANNOT_BUNDLE: LazyLock<Regex> = LazyLock::new(|| {
            let error = r"\[ERROR\] (?:Could not resolve|No loader is configured)";
            Regex::new(&format!(r"{error}.*\s+(.+):\d+:\d+:")).expect("the pattern is valid")
        });
        let mut is_new = false;
        for error in CANNOT_BUNDLE.captures_iter(&failure.stderr) {
            let file = Path::new(&error[1]);
            if let Some((_, name)) = installed_at(file)
                && name != prisma::CLIENT
                && !imports::is_typescript(file)
            {
                is_new |= self.add(&name);
            }
        }
        is_new
    }

    /// Adds what a finished bundle shows, and returns whether it must be made again.
    pub fn learn_from(&mut self, metafile: &Metafile) -> Result<bool> {
        let mut is_new = false;
        for name in self.that_need_their_files(metafile)? {
            is_new |= self.add(&name);
        }
        Ok(is_new || self.add_peers(metafile)? || self.add_users_of_other_versions(metafile)?)
    }

    /// The bundled packages that have native code, or that open files beside their own.
    fn that_need_their_files(&mut self, metafile: &Metafile) -> Result<Vec<String>> {
        let mut found = Vec::new();
        let mut suspects = BTreeMap::new();
        let installed = metafile.packages().into_iter();
        for (dir, files) in installed.chain(self.local_packages(metafile)?) {
            // Node could not load TypeScript from `node_modules`.
            let needs_bundling = files.iter().any(|file| imports::is_typescript(file));
            if needs_bundling || !self.examined.insert(dir.clone()) {
                continue;
            }
            let package = NodePackage::read(self.install, &dir)?;
            let name = installed_at(&dir).map_or(package.name().to_owned(), |(_, name)| name);
            if has_native_code(&package, &files) {
                found.push(name);
                continue;
            }
            for file in files {
                if imports::is_script(&file) && program::contains(&file, &OWN_PLACE)? {
                    suspects.insert(file, name.clone());
                }
            }
        }
        let mut defines = OWN_PLACE
            .map(|name| format!("--define:{name}={MARK}"))
            .to_vec();
        defines.push("--define:import.meta.env=undefined".to_owned());
        let files: Vec<_> = suspects.keys().cloned().collect();
        let marked = self
            .esbuild
            .files_that_give(self.job, &files, &defines, MARK)?;
        found.extend(marked.iter().filter_map(|file| suspects.remove(file)));
        Ok(found)
    }

    /// The user's own packages that are in the bundle, each with its files there.
    fn local_packages(&self, metafile: &Metafile) -> Result<Vec<(PathBuf, Vec<PathBuf>)>> {
        // Those files may be the ones that such a package opens, put where the bundle looks.
        if !self.job.source.include.is_empty() {
            return Ok(Vec::new());
        }
        let own = std::slice::from_ref(&self.project.dir);
        let mut packages = Vec::new();
        for folder in self.project.local_packages(own, true)? {
            let copy = files::mirrored(&self.install.dir, &folder);
            let files = metafile.own_files_in(&copy);
            if !files.is_empty() && !self.job.source.path.starts_with(&folder) {
                packages.push((copy, files));
            }
        }
        Ok(packages)
    }

    /// A peer is shared with the function, as `graphql` is, or is loaded by its name, as a
    /// database's driver is. So its one copy has to be beside the bundle too.
    fn add_peers(&mut self, metafile: &Metafile) -> Result<bool> {
        let home = self.install.home_of(self.project);
        let imported = self.imports(metafile).map(|(_, dir)| dir);
        let peers = self.peers.iter();
        let peers = peers.filter_map(|name| self.install.resolve(&home, name));
        let shipped: BTreeSet<_> = imported.chain(peers).collect();
        let bundled = metafile.packages().into_keys();
        let bundled = bundled.filter_map(|dir| Some(installed_at(&dir)?.1));
        let declared = package_json::dependencies(&self.project.manifest);
        let in_use: BTreeSet<_> = bundled
            .chain(declared.map(|(name, _)| name.clone()))
            .collect();
        let mut is_new = false;
        for dir in shipped {
            let manifest = package_json::read(&dir)?;
            let tables = ["peerDependencies", "peerDependenciesMeta"];
            for (name, _) in tables
                .iter()
                .flat_map(|table| files::entries(&manifest[table]))
            {
                if in_use.contains(name) && (self.add(name) || self.names.contains(name)) {
                    is_new |= self.peers.insert(name.clone());
                }
            }
        }
        Ok(is_new)
    }

    /// The bundle can import one version of a package. Whatever needs another goes beside it too.
    fn add_users_of_other_versions(&mut self, metafile: &Metafile) -> Result<bool> {
        let mut imports: Vec<_> = self.imports(metafile).collect();
        // The function's own code chooses first.
        imports.sort_by_key(|(import, _)| installed_at(&import.importer).is_some());
        let mut chosen = BTreeMap::new();
        for (import, dir) in imports {
            let name = package_of(import.path);
            if *chosen.entry(name).or_insert(dir.clone()) == dir {
                continue;
            }
            if installed_at(&import.importer).is_some_and(|(_, user)| self.add(&user)) {
                return Ok(true);
            }
            return Err(Error::new(format!(
                "the bundle imports two versions of `{name}`, and only one can ship beside it"
            ))
            .help(format!(
                "depend on one version throughout, or bundle both with `external = [\"!{name}\"]`"
            )));
        }
        Ok(false)
    }

    /// The bundle's imports of these packages, each with the installed package that it means.
    fn imports<'m>(
        &self,
        metafile: &'m Metafile,
    ) -> impl Iterator<Item = (ExternalImport<'m>, PathBuf)> {
        let home = self.install.home_of(self.project);
        metafile.externals().into_iter().filter_map(move |import| {
            let name = self.names.get(package_of(import.path))?;
            let from_importer = self.install.resolve(&import.importer, name);
            let dir = from_importer.or_else(|| self.install.resolve(&home, name))?;
            Some((import, dir))
        })
    }

    /// The bundle's imports of the packages that are written in this format alone.
    pub fn imports_of<'m>(
        &self,
        formats: Formats,
        metafile: &'m Metafile,
    ) -> Result<BTreeSet<(&'m str, ImportKind)>> {
        let mut found = BTreeSet::new();
        for (import, dir) in self.imports(metafile) {
            if Formats::of(&package_json::read(&dir)?) == formats {
                found.insert((import.path, import.kind));
            }
        }
        Ok(found)
    }
}

/// `bundled` are the package's files that went into the bundle.
fn has_native_code(package: &NodePackage, bundled: &[PathBuf]) -> bool {
    let mut optional = files::entries(&package.manifest["optionalDependencies"]);
    scripts::builds_an_addon(package)
        || optional.any(|(name, _)| name.contains("linux"))
        || bundled
            .iter()
            .any(|file| files::name(file).ends_with(".node"))
}
