//! Node packages, by their folder in `node_modules` or by the list beside a bundle.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::package::{Ecosystem, Package};
use crate::error::Result;
use crate::inventory::{Archive, Inventory};
use crate::log::OrLog as _;
use crate::package::BUNDLED_LIST;
use crate::text;

/// A script of this size is more likely a bundle than something written by hand.
const LIKELY_BUNDLE: u64 = 100_000;

/// The packages that hold any of the changed paths.
pub fn packages(archive: &Archive, changed: &[&str]) -> Result<Vec<Package>> {
    let folders: BTreeSet<_> = changed
        .iter()
        .filter_map(|path| node_folder(path))
        .collect();
    let found = folders
        .into_iter()
        .map(|folder| node_package(archive, folder));
    let mut packages: Vec<_> = found.filter_map(Result::transpose).collect::<Result<_>>()?;
    for path in changed.iter().filter(|path| is_bundled_list(path)) {
        packages.extend(bundled(archive, path)?);
    }
    Ok(packages)
}

/// Lists every package, and notes the scripts that another bundler may have put packages in.
pub fn list(archive: &Archive, inventory: &mut Inventory) -> Result<()> {
    let paths = || archive.files.keys();
    let folders: BTreeSet<&str> = paths().filter_map(|path| node_folder(path)).collect();
    for folder in folders {
        match node_package(archive, folder)? {
            Some(package) => inventory.add_package(&package),
            None => inventory.add(Ecosystem::Node, installed_name(folder), None),
        }
    }
    let mut has_list = false;
    for path in paths().filter(|path| is_bundled_list(path)) {
        for package in bundled(archive, path)? {
            has_list = true;
            inventory.add_package(&package);
        }
    }
    if has_list {
        return Ok(());
    }
    let has_other_packages = paths().any(|path| {
        [".dist-info/", ".egg-info/", "/gems/"]
            .iter()
            .any(|sign| path.contains(sign))
    });
    for (path, file) in &archive.files {
        let is_script = [".js", ".mjs", ".cjs"]
            .iter()
            .any(|end| path.ends_with(end));
        // A Python package or a gem may ship scripts for a browser, in its own folders.
        let is_own =
            node_folder(path).is_none() && (!has_other_packages || path.matches('/').count() < 2);
        if is_script && is_own && file.size >= LIKELY_BUNDLE {
            inventory.add_gap(format!(
                "`{path}` may be a bundle, and has no list of its packages."
            ));
        }
    }
    Ok(())
}

fn is_bundled_list(path: &str) -> bool {
    path.trim_start_matches("nodejs/") == BUNDLED_LIST
}

/// The name that a package is required by, which for an alias is not its own.
fn installed_name(folder: &str) -> &str {
    let name = folder.rsplit("node_modules/").next().unwrap_or(folder);
    name.trim_end_matches('/')
}

/// The packages in a bundle, from the list that the esbuild builder writes.
fn bundled(archive: &Archive, path: &str) -> Result<Vec<Package>> {
    let list: Option<BTreeMap<String, Vec<String>>> = archive
        .read(path)?
        .and_then(|bytes| serde_json::from_slice(&bytes).or_log(format_args!("read `{path}`")));
    let packages = list.into_iter().flatten().flat_map(|(name, versions)| {
        versions.into_iter().map(move |version| Package {
            ecosystem: Ecosystem::Node,
            name: name.clone(),
            version,
            places: vec![path.to_owned()],
        })
    });
    Ok(packages.collect())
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
        name: Option<String>,
        version: String,
    }
    let manifest = archive.read(&format!("{folder}package.json"))?;
    let manifest = manifest.and_then(|bytes| {
        serde_json::from_str(&text::decode(bytes))
            .or_log(format_args!("read the version of `{folder}`"))
    });
    Ok(manifest.map(|Manifest { name, version }| Package {
        ecosystem: Ecosystem::Node,
        name: name.map_or_else(
            || installed_name(folder).to_owned(),
            |name| name.chars().take(214).collect(),
        ),
        version: version.chars().take(64).collect(),
        places: vec![folder.to_owned()],
    }))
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
}
