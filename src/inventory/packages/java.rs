//! Java libraries, by the names of their jars and by what Maven notes inside them.

use super::package::{Ecosystem, Package, name_and_version};
use crate::error::Result;
use crate::inventory::source::ZipSource;
use crate::inventory::{Archive, Inventory};
use crate::log::OrLog as _;
use crate::text;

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

/// Lists every library. Only a jar's `pom.properties` has its group, so each jar is read.
pub fn list(archive: &Archive, inventory: &mut Inventory) -> Result<()> {
    let merged = maven_artifacts(archive)?;
    if !merged.is_empty() {
        inventory.add_gap(
            "It is one jar, in which only the libraries that Maven built name themselves.",
        );
    }
    for (name, version) in &merged {
        inventory.add(Ecosystem::Java, name, Some(version));
    }
    for path in archive.files.keys() {
        let file = path.rsplit('/').next().unwrap_or(path);
        let Some(stem) = file.strip_suffix(".jar") else {
            continue;
        };
        let jar = archive.read_large(path)?.and_then(|bytes| {
            Archive::open(ZipSource::nested(path, bytes)).or_log(format_args!("open `{path}`"))
        });
        let inside = match &jar {
            Some(jar) => maven_artifacts(jar)?,
            None => {
                inventory.add_gap(format!("`{path}` cannot be read."));
                Vec::new()
            }
        };
        for (name, version) in &inside {
            inventory.add(Ecosystem::Java, name, Some(version));
        }
        // What a jar names may be only the libraries that were shaded into it.
        let (name, version) = name_and_version(stem).unzip();
        let name = name.unwrap_or(stem);
        let own_ending = format!(":{name}");
        if !inside.iter().any(|(full, _)| full.ends_with(&own_ending)) {
            inventory.add(Ecosystem::Java, name, version);
        }
    }
    Ok(())
}

/// `GROUP:ARTIFACT` and the version, for each `pom.properties` in a jar.
fn maven_artifacts(jar: &Archive) -> Result<Vec<(String, String)>> {
    let mut artifacts = Vec::new();
    for path in jar.files.keys() {
        if !(path.starts_with("META-INF/maven/") && path.ends_with("/pom.properties")) {
            continue;
        }
        let properties = text::decode(jar.read(path)?.unwrap_or_default());
        let value = |wanted: &str| {
            let mut pairs = properties.lines().filter_map(|line| line.split_once('='));
            pairs.find_map(|(key, value)| (key.trim() == wanted).then(|| value.trim()))
        };
        if let [Some(group), Some(artifact), Some(version)] =
            ["groupId", "artifactId", "version"].map(value)
        {
            artifacts.push((format!("{group}:{artifact}"), version.to_owned()));
        }
    }
    Ok(artifacts)
}
