//! Java libraries, by the names of their jars.

use super::package::{Ecosystem, Package, name_and_version};
use crate::error::Result;
use crate::report::code_diff::archive::Archive;

/// The jars among the changed paths that are where a function or a layer keeps its libraries.
pub fn packages(archive: &Archive, changed: &[&str]) -> Result<Vec<Package>> {
    let present = changed
        .iter()
        .filter(|path| archive.files.contains_key(**path));
    let jars = present.filter_map(|path| {
        let (folder, file) = path.rsplit_once('/')?;
        let (name, version) = name_and_version(file.strip_suffix(".jar")?)?;
        folder.ends_with("lib").then(|| Package {
            ecosystem: Ecosystem::Java,
            name: name.to_owned(),
            version: version.to_owned(),
            places: vec![(*path).to_owned()],
        })
    });
    Ok(jars.collect())
}
