//! Turns the thousands of paths that a dependency changes into its name and versions.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::error::Result;
use crate::inventory::Archive;
use crate::inventory::packages::{self, Ecosystem, Package};

/// A dependency that keeps its version and changes this few files was edited, and they are listed.
const FEW_FILES: usize = 10;

pub struct DependencyChange {
    pub ecosystem: Ecosystem,
    pub name: String,
    /// Versions of the copies that changed. Node can hold several.
    pub before: BTreeSet<String>,
    pub after: BTreeSet<String>,
    pub files: usize,
}

#[derive(Default)]
struct Tally<'a> {
    /// Before and after.
    versions: [BTreeSet<String>; 2],
    paths: HashSet<&'a str>,
}

/// The dependencies that changed, and the changed paths that they stand for.
pub fn changes(
    old: Option<&Archive>,
    new: &Archive,
    changed: &[&str],
) -> Result<(Vec<DependencyChange>, HashSet<String>)> {
    let mut tallies: BTreeMap<(Ecosystem, String), Tally> = BTreeMap::new();
    for (side, archive) in [old, Some(new)].into_iter().enumerate() {
        let Some(archive) = archive else { continue };
        let owners = Owners::read(archive, changed)?;
        let owned = changed
            .iter()
            .flat_map(|path| owners.of(path).map(move |owner| (*path, owner)));
        for (path, package) in owned {
            let id = (package.ecosystem, package.name.clone());
            let tally = tallies.entry(id).or_default();
            tally.versions[side].insert(package.version.clone());
            tally.paths.insert(path);
        }
    }
    let mut owned = HashSet::new();
    let mut changes = Vec::new();
    for ((ecosystem, name), Tally { versions, paths }) in tallies {
        let [before, after] = versions;
        if before != after || paths.len() > FEW_FILES {
            changes.push(DependencyChange {
                ecosystem,
                name,
                before,
                after,
                files: paths.len(),
            });
            owned.extend(paths.into_iter().map(str::to_owned));
        }
    }
    Ok((changes, owned))
}

/// The packages that each path belongs to, for the packages in one zip that a change touches.
#[derive(Default)]
struct Owners {
    packages: Vec<Package>,
    /// By file, or by folder with its `/`.
    index: HashMap<String, Vec<usize>>,
}

impl Owners {
    fn read(archive: &Archive, changed: &[&str]) -> Result<Self> {
        let mut owners = Self::default();
        for mut package in packages::touched(archive, changed)? {
            for place in package.places.drain(..) {
                owners
                    .index
                    .entry(place)
                    .or_default()
                    .push(owners.packages.len());
            }
            owners.packages.push(package);
        }
        Ok(owners)
    }

    /// The packages that name this file, else those that name its nearest folder.
    fn of<'a>(&'a self, path: &str) -> impl Iterator<Item = &'a Package> + use<'a> {
        let folders = path.rmatch_indices('/').map(|(at, _)| &path[..=at]);
        let source = packages::source_of(path);
        let mut places = [path]
            .into_iter()
            .chain(source.as_deref())
            .chain(folders.take(64));
        let numbers = places.find_map(|place| self.index.get(place));
        numbers
            .into_iter()
            .flatten()
            .map(|number| &self.packages[*number])
    }
}

impl DependencyChange {
    /// As in Terraform's plans.
    pub fn sign(&self) -> char {
        match (self.before.is_empty(), self.after.is_empty()) {
            (true, _) => '+',
            (_, true) => '-',
            _ => '~',
        }
    }

    /// Such as `2.32.3 → 2.34.2`. `show` makes a version safe to print.
    pub fn versions(&self, show: impl Fn(&str) -> String) -> String {
        let list = |versions: &BTreeSet<String>| {
            let shown = versions.iter().take(5).map(|version| show(version));
            let more = (versions.len() > 5).then(|| "…".to_owned());
            shown.chain(more).collect::<Vec<_>>().join(", ")
        };
        let (before, after) = (list(&self.before), list(&self.after));
        match self.sign() {
            '+' => format!("{after} added"),
            '-' => format!("{before} removed"),
            _ if self.before == self.after => format!("{after} with {} files changed", self.files),
            _ => format!("{before} → {after}"),
        }
    }
}
