//! NuGet packages, by the `deps.json` that `dotnet publish` writes.

use serde_json::Value;

use super::package::{Ecosystem, Package};
use crate::error::Result;
use crate::inventory::Archive;
use crate::log::OrLog as _;
use crate::text;

/// All packages of each `deps.json` that changed. Any new version changes that file.
pub fn packages(archive: &Archive, changed: &[&str]) -> Result<Vec<Package>> {
    let mut packages = Vec::new();
    for path in changed
        .iter()
        .filter(|path| path.ends_with(".deps.json") && !path.contains('/'))
    {
        let bytes = archive.read(path)?;
        let parsed = bytes.and_then(|bytes| {
            serde_json::from_str(&text::decode(bytes)).or_log(format_args!("read `{path}`"))
        });
        packages.extend(parsed.iter().flat_map(listed));
    }
    Ok(packages)
}

fn listed(deps: &Value) -> Vec<Package> {
    let target = &deps["targets"][deps["runtimeTarget"]["name"].as_str().unwrap_or_default()];
    let libraries = target.as_object().into_iter().flatten();
    let packages = libraries.filter(|(id, _)| deps["libraries"][id.as_str()]["type"] != "project");
    let package = |(id, assets): (&String, &Value)| {
        let (name, version) = id.split_once('/')?;
        let files = |kind: &str| assets[kind].as_object().into_iter().flatten();
        let name_of = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        // Assemblies are published at the top, and translations in a folder for each language.
        let top = files("runtime")
            .chain(files("native"))
            .map(|(path, _)| name_of(path));
        let translated = files("resources").filter_map(|(path, about)| {
            Some(format!("{}/{}", about["locale"].as_str()?, name_of(path)))
        });
        let portable = files("runtimeTargets").map(|(path, _)| path.clone());
        Some(Package {
            ecosystem: Ecosystem::Dotnet,
            name: name.to_owned(),
            version: version.chars().take(64).collect(),
            places: top.chain(translated).chain(portable).collect(),
        })
    };
    packages.filter_map(package).collect()
}
