//! Turns the thousands of paths that a dependency changes into its name and versions.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::Deserialize;

use super::archive::Archive;
use super::compare::FileChange;
use crate::error::Result;
use crate::text;

/// A dependency that keeps its version and changes this few files was edited, and they are listed.
const FEW_FILES: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ecosystem {
    Python,
    Node,
}

pub struct DependencyChange {
    pub ecosystem: Ecosystem,
    pub name: String,
    /// Versions of the copies that changed. Node can hold several.
    pub before: BTreeSet<String>,
    pub after: BTreeSet<String>,
    pub files: usize,
}

#[derive(Clone)]
struct Package {
    ecosystem: Ecosystem,
    name: String,
    version: String,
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
    files: &[FileChange],
) -> Result<(Vec<DependencyChange>, HashSet<String>)> {
    let mut tallies: BTreeMap<(Ecosystem, String), Tally> = BTreeMap::new();
    for (side, archive) in [old, Some(new)].into_iter().enumerate() {
        let Some(archive) = archive else { continue };
        let paths = || files.iter().map(|file| file.path.as_str());
        let owners = Owners::read(archive, paths())?;
        for (path, package) in paths().filter_map(|path| Some((path, owners.of(path)?))) {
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

/// The package that each path belongs to, for the packages in one zip that a change touches.
#[derive(Default)]
struct Owners {
    packages: Vec<Package>,
    /// By file, or by folder with its `/`.
    index: HashMap<String, usize>,
}

impl Owners {
    fn read<'a>(archive: &Archive, changed: impl Iterator<Item = &'a str>) -> Result<Self> {
        let homes = changed.filter_map(|path| node_folder(path).or_else(|| python_folder(path)));
        let mut owners = Self::default();
        for folder in homes.collect::<BTreeSet<_>>() {
            let found = match node_folder(folder) {
                Some(_) => node_package(archive, folder)?.map(|package| (package, Vec::new())),
                None => python_package(archive, folder)?,
            };
            if let Some((package, paths)) = found {
                let number = owners.packages.len();
                owners.packages.push(package);
                let paths = paths.into_iter().chain([folder.to_owned()]);
                owners.index.extend(paths.map(|path| (path, number)));
            }
        }
        Ok(owners)
    }

    fn of(&self, path: &str) -> Option<&Package> {
        let folders = path.rmatch_indices('/').map(|(at, _)| &path[..=at]);
        let source = python_source(path);
        let mut places = [path]
            .into_iter()
            .chain(source.as_deref())
            .chain(folders.take(64));
        let number = places.find_map(|place| self.index.get(place))?;
        Some(&self.packages[*number])
    }
}

/// The innermost `…/node_modules/NAME/` or `…/node_modules/@SCOPE/NAME/`.
fn node_folder(path: &str) -> Option<&str> {
    let (above, below) = path.rsplit_once("node_modules/")?;
    if !(above.is_empty() || above.ends_with('/')) || below.starts_with('.') {
        return None;
    }
    let scopes = usize::from(below.starts_with('@'));
    let (end, _) = below.match_indices('/').nth(scopes)?;
    Some(&path[..=path.len() - below.len() + end])
}

fn node_package(archive: &Archive, folder: &str) -> Result<Option<Package>> {
    #[derive(Deserialize)]
    struct Manifest {
        version: String,
    }
    let manifest = archive.read(&format!("{folder}package.json"))?;
    let manifest = manifest.and_then(|bytes| serde_json::from_str(&text::decode(bytes)).ok());
    let name = folder.rsplit("node_modules/").next().unwrap_or(folder);
    Ok(manifest.map(|Manifest { version }| Package {
        ecosystem: Ecosystem::Node,
        name: name.trim_end_matches('/').to_owned(),
        version: version.chars().take(64).collect(),
    }))
}

/// `…/NAME-VERSION.dist-info/`. Any new version or build of a package changes something in it.
fn python_folder(path: &str) -> Option<&str> {
    const ENDING: &str = ".dist-info/";
    path.find(ENDING).map(|at| &path[..at + ENDING.len()])
}

fn python_package(archive: &Archive, folder: &str) -> Result<Option<(Package, Vec<String>)>> {
    let stem = folder.trim_end_matches(".dist-info/");
    let (root, stem) = stem.split_at(stem.rfind('/').map_or(0, |at| at + 1));
    let first_file = archive.files.range(folder.to_owned()..).next();
    let installed = first_file.is_some_and(|(path, _)| path.starts_with(folder));
    let Some((name, version)) = stem.rsplit_once('-').filter(|_| installed) else {
        return Ok(None);
    };
    let read = |file: &str| -> Result<Option<String>> {
        Ok(archive.read(&format!("{folder}{file}"))?.map(text::decode))
    };
    let paths = match read("RECORD")? {
        Some(record) => {
            let listed = record.lines().filter_map(recorded_path);
            let listed = listed.map(|path| format!("{root}{path}"));
            listed
                .filter(|path| archive.files.contains_key(path))
                .collect()
        }
        // Some tools strip RECORD to save space.
        None => {
            let modules = read("top_level.txt")?.unwrap_or_else(|| name.to_lowercase());
            let places = |module| ["/", ".py", ".libs/"].map(|end| format!("{root}{module}{end}"));
            modules
                .split_whitespace()
                .take(100)
                .flat_map(places)
                .collect()
        }
    };
    let package = Package {
        ecosystem: Ecosystem::Python,
        name: name.to_lowercase().replace(['_', '.'], "-"),
        version: version.to_owned(),
    };
    Ok(Some((package, paths)))
}

/// A line is `path,hash,size` in CSV. pip records its scripts as `../../bin/NAME`.
fn recorded_path(line: &str) -> Option<&str> {
    let path = line.rsplitn(3, ',').nth(2)?;
    Some(path.trim_matches('"').trim_start_matches("../"))
}

/// The file that `…/__pycache__/NAME.TAG.pyc` was compiled from.
fn python_source(path: &str) -> Option<String> {
    let (folder, file) = path.rsplit_once("__pycache__/")?;
    Some(format!("{folder}{}.py", file.split_once('.')?.0))
}

impl Ecosystem {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Node => "node",
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_file_belongs_to_the_innermost_package() {
        for (path, folder) in [
            ("node_modules/a/x.js", Some("node_modules/a/")),
            ("node_modules/@s/a/lib/x.js", Some("node_modules/@s/a/")),
            (
                "nodejs/node_modules/a/node_modules/b/x.js",
                Some("nodejs/node_modules/a/node_modules/b/"),
            ),
            ("node_modules/.bin/x", None),
            ("node_modules/@s/x.js", None),
            ("my_node_modules/a/x.js", None),
        ] {
            assert_eq!(node_folder(path), folder, "{path}");
        }
    }

    #[test]
    fn record_lines_give_paths_in_the_zip() {
        assert_eq!(recorded_path("a/b.py,sha256=x,1"), Some("a/b.py"));
        assert_eq!(recorded_path("\"a/b,c.py\",,"), Some("a/b,c.py"));
        assert_eq!(recorded_path("../../bin/tool,,"), Some("bin/tool"));
        assert_eq!(recorded_path(""), None);
    }
}
