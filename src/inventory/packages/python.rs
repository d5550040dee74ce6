//! Python packages, by their `dist-info` folder.

use std::collections::BTreeSet;

use super::package::{Ecosystem, Package};
use crate::error::Result;
use crate::inventory::{Archive, Inventory};
use crate::text;

/// The packages whose `dist-info` has one of the changed paths.
pub fn packages(archive: &Archive, changed: &[&str]) -> Result<Vec<Package>> {
    let folders: BTreeSet<_> = changed
        .iter()
        .filter_map(|path| python_folder(path))
        .collect();
    let found = folders
        .into_iter()
        .map(|folder| python_package(archive, folder));
    found.filter_map(Result::transpose).collect()
}

/// Lists every package. The names of the folders say enough, so no file is read.
pub fn list(archive: &Archive, inventory: &mut Inventory) {
    let parts = archive.files.keys().flat_map(|path| path.split('/'));
    let stems = parts.filter_map(|part| {
        part.strip_suffix(".dist-info")
            .or(part.strip_suffix(".egg-info"))
    });
    for stem in stems.collect::<BTreeSet<_>>() {
        // An egg's name may go on after the version, as in `six-1.16.0-py3.12`.
        let stem = stem.rsplit_once("-py3.").map_or(stem, |(start, _)| start);
        let (name, version) = stem.rsplit_once('-').unzip();
        inventory.add(
            Ecosystem::Python,
            &normalized(name.unwrap_or(stem)),
            version,
        );
    }
}

/// The spelling that PyPI compares names in: `Zope_Interface` is `zope-interface`.
pub fn normalized(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// `…/NAME-VERSION.dist-info/`. Any new version or build of a package changes something in it.
fn python_folder(path: &str) -> Option<&str> {
    const ENDING: &str = ".dist-info/";
    path.find(ENDING).map(|at| &path[..at + ENDING.len()])
}

fn python_package(archive: &Archive, folder: &str) -> Result<Option<Package>> {
    let stem = folder.trim_end_matches(".dist-info/");
    let (root, stem) = stem.split_at(stem.rfind('/').map_or(0, |at| at + 1));
    let first_file = archive.files.range(folder.to_owned()..).next();
    let installed = first_file.is_some_and(|(path, _)| path.starts_with(folder));
    if !installed {
        return Ok(None);
    }
    let Some((name, version)) = stem.rsplit_once('-') else {
        return Ok(None);
    };
    let read = |file: &str| -> Result<Option<String>> {
        Ok(archive.read(&format!("{folder}{file}"))?.map(text::decode))
    };
    let mut places: Vec<String> = match read("RECORD")? {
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
    places.push(folder.to_owned());
    Ok(Some(Package {
        ecosystem: Ecosystem::Python,
        name: normalized(name),
        version: version.to_owned(),
        places,
    }))
}

/// A line is `path,hash,size` in CSV. pip records its scripts as `../../bin/NAME`.
fn recorded_path(line: &str) -> Option<&str> {
    let path = line.rsplitn(3, ',').nth(2)?;
    Some(path.trim_matches('"').trim_start_matches("../"))
}

/// The file that `…/__pycache__/NAME.TAG.pyc` was compiled from.
pub fn source_of(path: &str) -> Option<String> {
    let (folder, file) = path.rsplit_once("__pycache__/")?;
    Some(format!("{folder}{}.py", file.split_once('.')?.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn record_lines_give_paths_in_the_zip() {
        assert_eq!(recorded_path("a/b.py,sha256=x,1"), Some("a/b.py"));
        assert_eq!(recorded_path("\"a/b,c.py\",,"), Some("a/b,c.py"));
        assert_eq!(recorded_path("../../bin/tool,,"), Some("bin/tool"));
        assert_eq!(recorded_path(""), None);
    }
}
