//! One function's share of an install, as a `node_modules` without links.
//!
//! An install spreads packages over a workspace and links some of them. Each package that the
//! function can reach gets a place from which Node resolves the same versions as it did there.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use super::graph::{Graph, NodePackage};
use crate::error::{Error, Result};

/// Versions that need each other in a ring can only be laid out with links.
const MAX_PATH: usize = 2048;

/// Packages by their path in the zip, such as `node_modules/a/node_modules/b`.
pub type Placement<'a> = BTreeMap<PathBuf, &'a NodePackage>;

fn slot(holder: &Path, name: &str) -> PathBuf {
    holder.join("node_modules").join(name)
}

/// Places all that the package in `home` reaches, nearest first.
pub fn place<'a>(graph: &'a Graph, home: &Path) -> Result<Placement<'a>> {
    let mut placed = Placement::new();
    let mut queue = VecDeque::from([(PathBuf::new(), &graph[home])]);
    while let Some((at, package)) = queue.pop_front() {
        for dependency in &package.dependencies {
            let name = &dependency.name;
            let Some(found) = dependency.dir.as_ref().and_then(|dir| graph.get(dir)) else {
                continue;
            };
            let Some(place) = choose(&placed, &at, name, &found.dir) else {
                continue;
            };
            if place.as_os_str().len() > MAX_PATH || name.split('/').any(|part| part == "..") {
                return Err(Error::new(format!("`{name}` cannot be laid out in a zip"))
                    .detail("Versions of it need each other in a ring, or its name is a path.")
                    .help("bundle the function with `build = \"esbuild\"`"));
            }
            queue.push_back((place.clone(), found));
            placed.insert(place, found);
        }
    }
    Ok(placed)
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
