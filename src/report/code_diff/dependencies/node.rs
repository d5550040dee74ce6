//! Node packages, by their folder in `node_modules` or by the list beside a bundle.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::package::{Ecosystem, Package};
use crate::error::Result;
use crate::log::OrLog as _;
use crate::package::BUNDLED_LIST;
use crate::report::code_diff::archive::Archive;
use crate::text;

/// The packages that hold any of the changed paths.
pub fn packages(archive: &Archive, changed: &[&str]) -> Result<Vec<Package>> {
    let folders = BTreeSet::from_iter(changed.iter().filter_map(|path| node_folder(path)));
    let found = folders
        .into_iter()
        .map(|folder| node_package(archive, folder));
    let mut packages: Vec<_> = found.filter_map(Result::transpose).collect::<Result<_>>()?;
    for path in changed
        .iter()
        .filter(|path| path.trim_start_matches("nodejs/") == BUNDLED_LIST)
    {
        packages.extend(bundled(archive, path)?);
    }
    Ok(packages)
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
        version: String,
    }
    let manifest = archive.read(&format!("{folder}package.json"))?;
    let manifest = manifest.and_then(|bytes| {
        serde_json::from_str(&text::decode(bytes))
            .or_log(format_args!("read the version of `{folder}`"))
    });
    let name = folder.rsplit("node_modules/").next().unwrap_or(folder);
    Ok(manifest.map(|Manifest { version }| Package {
        ecosystem: Ecosystem::Node,
        name: name.trim_end_matches('/').to_owned(),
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
