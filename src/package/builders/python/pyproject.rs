//! The parts of `pyproject.toml` that say what is installed and from where.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::super::files;
use super::ranges;
use super::requirement::{self, normalize};
use crate::error::{Error, Result};
use crate::package::runtimes::MajorMinor;

pub fn read(dir: &Path) -> Result<Value> {
    files::manifest(&dir.join("pyproject.toml"))
}

pub fn name(manifest: &Value) -> Option<String> {
    let tables = [&manifest["project"], &manifest["tool"]["poetry"]];
    tables
        .iter()
        .find_map(|table| table["name"].as_str())
        .map(normalize)
}

pub fn has_dependencies(manifest: &Value) -> bool {
    let mut listed = files::strings(&manifest["project"]["dependencies"]);
    listed.next().is_some() || has_dynamic_dependencies(manifest)
}

pub fn has_dynamic_dependencies(manifest: &Value) -> bool {
    files::strings(&manifest["project"]["dynamic"]).any(|field| field == "dependencies")
}

/// The project's requirements, with those of these extras and of the extras that they name.
pub fn dependencies(manifest: &Value, extras: Vec<String>) -> Result<Vec<String>> {
    let project = &manifest["project"];
    let mut lines: Vec<_> = files::strings(&project["dependencies"])
        .map(str::to_owned)
        .collect();
    files::reachable(extras, |extra| {
        let mut lists = files::entries(&project["optional-dependencies"]);
        let (_, list) = lists
            .find(|(key, _)| normalize(key) == *extra)
            .ok_or_else(|| {
                Error::new(format!("`pyproject.toml` has no extra `{extra}`"))
                    .help("correct its name in the requirements file")
            })?;
        let (own, others): (Vec<_>, Vec<_>) =
            files::strings(list).partition(|line| Some(requirement::name(line)) == name(manifest));
        lines.extend(others.into_iter().map(str::to_owned));
        Ok(own.into_iter().flat_map(requirement::extras).collect())
    })?;
    Ok(lines)
}

/// A lock holds no packages for versions outside its `requires-python`, and would not say so.
pub fn check_locked_for(range: &str, version: MajorMinor) -> Result<()> {
    if ranges::admits(range, version) {
        return Ok(());
    }
    Err(Error::new(format!(
        "the lock file is for Python {range}, and the runtime has {version}"
    ))
    .help("change `runtime`, or the Python version in `pyproject.toml`"))
}

pub fn members(root: &Path) -> Result<Vec<PathBuf>> {
    let manifest = read(root)?;
    let workspace = &manifest["tool"]["uv"]["workspace"];
    let included = files::strings(&workspace["members"]).map(str::to_owned);
    let excluded = files::strings(&workspace["exclude"]).map(|pattern| format!("!{pattern}"));
    let patterns: Vec<_> = included.chain(excluded).collect();
    Ok(files::members(root, &patterns, "pyproject.toml"))
}

/// The uv workspace above this folder, if the folder is a member of it.
pub fn workspace_root(dir: &Path) -> Result<Option<PathBuf>> {
    if dir.join("pyproject.toml").is_file() {
        for root in files::upwards(dir).skip(1) {
            if members(root)?.iter().any(|member| member == dir) {
                return Ok(Some(root.to_owned()));
            }
        }
    }
    Ok(None)
}

/// These folders, and those that their production dependencies reach through `tool.uv.sources`.
pub fn local_packages(start: impl IntoIterator<Item = PathBuf>) -> Result<Vec<PathBuf>> {
    files::reachable(start, |dir| {
        let manifest = read(dir)?;
        let project = &manifest["project"];
        let extras = files::entries(&project["optional-dependencies"]).map(|(_, list)| list);
        let lists = extras.chain([&project["dependencies"]]);
        local_sources(dir, &manifest, lists.flat_map(files::strings).collect())
    })
}

/// The folders from which `tool.uv.sources` takes some requirements of the project in `dir`.
pub fn local_sources(
    dir: &Path,
    manifest: &Value,
    requirements: Vec<&str>,
) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    if requirements.is_empty() {
        return Ok(found);
    }
    let root = workspace_root(dir)?.unwrap_or_else(|| dir.to_owned());
    let shared = read(&root)?;
    for wanted in requirements.into_iter().map(requirement::name) {
        let mut projects = [(dir, manifest), (&root, &shared)].into_iter();
        let source = projects.find_map(|(base, manifest)| {
            let mut sources = files::entries(&manifest["tool"]["uv"]["sources"]);
            Some((base, sources.find(|(name, _)| normalize(name) == wanted)?.1))
        });
        let Some((base, source)) = source else {
            continue;
        };
        // A source is a table, or a list of them with markers.
        for source in files::items(source).chain([source]) {
            found.extend(source["path"].as_str().map(|path| files::join(base, path)));
            if source["workspace"] == true {
                found.extend(member_named(&root, &wanted)?);
            }
        }
    }
    found.retain(|path| path.is_dir());
    Ok(found)
}

fn member_named(root: &Path, wanted: &str) -> Result<Option<PathBuf>> {
    let mut members = members(root)?;
    members.push(root.to_owned());
    // Most members are in a folder of their own name, which spares reading the others.
    members.sort_by_key(|member| normalize(files::name(member)) != wanted);
    for member in members {
        if name(&read(&member)?).as_deref() == Some(wanted) {
            return Ok(Some(member));
        }
    }
    Ok(None)
}

/// The settings that uv would find from this folder, such as indexes, to compare two folders by.
pub fn uv_settings(dir: &Path) -> Result<String> {
    let mut settings = String::new();
    for dir in files::upwards(dir) {
        settings += &files::read_optional(&dir.join("uv.toml"))?;
        let manifest = read(dir)?;
        let table = files::entries(&manifest["tool"]["uv"]);
        for (key, value) in table.filter(|(key, _)| *key != "sources") {
            settings += &format!("{key}={value}\n");
        }
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_serves_only_the_versions_in_its_range() {
        let fits = |range| check_locked_for(range, MajorMinor(3, 12)).is_ok();
        for range in [
            "",
            "*",
            ">=3.9, <4",
            ">=3.12.3",
            "==3.12.*",
            "^3.11",
            "<3.12.5",
            "~3.9 || ~3.12",
        ] {
            assert!(fits(range), "{range}");
        }
        for range in [
            ">=3.13",
            ">=3.9,<3.12",
            "==3.11.*",
            "~=3.11.2",
            "^3.13",
            "~3.9 || ~3.10",
        ] {
            assert!(!fits(range), "{range}");
        }
    }
}
