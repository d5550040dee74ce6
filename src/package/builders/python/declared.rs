//! The packages that Python manifests declare, for the check that they are installed.

use std::path::{Path, PathBuf};

use super::super::files;
use super::dependencies::{MANIFESTS, OTHER_MANIFESTS, PythonDependencies};
use super::optional::Optional;
use super::requirements::RequirementsLine;
use super::{pyproject, requirement};
use crate::error::Result;

/// A list with one of these words in its name is not for production.
const NOT_FOR_PRODUCTION: &[&str] = &[
    "build",
    "ci",
    "constraints",
    "dev",
    "develop",
    "development",
    "doc",
    "docs",
    "lint",
    "local",
    "test",
    "testing",
    "tests",
    "typing",
];

/// The files of a folder that may be manifests. `is_source` widens the search to any name.
pub fn manifests(dir: &Path, is_source: bool) -> Vec<PathBuf> {
    let mut found: Vec<_> = MANIFESTS
        .iter()
        .chain(OTHER_MANIFESTS)
        .map(|name| dir.join(name))
        .collect();
    if is_source {
        let (own, folder) = (
            files::children(dir),
            files::children(&dir.join("requirements")),
        );
        let named = own
            .into_iter()
            .filter(|file| files::name(file).contains("requirements"));
        found.extend(
            named
                .chain(folder)
                .filter(|file| is_production_list(files::name(file))),
        );
    }
    found
}

/// Whether a build of this folder finds the file by its name.
pub fn is_detected(dir: &Path, file: &Path) -> bool {
    let mut names = MANIFESTS.iter().chain(OTHER_MANIFESTS);
    names.any(|name| dir.join(name) == file)
}

fn is_production_list(name: &str) -> bool {
    let mut words = name.split(['-', '_', '.']);
    [".txt", ".in", ".lock", ".pip"]
        .iter()
        .any(|ending| name.ends_with(ending))
        && !words.any(|word| NOT_FOR_PRODUCTION.contains(&word))
}

/// The packages that a manifest needs on every platform. A list that is computed counts as empty.
pub fn packages(file: &Path) -> Result<Vec<String>> {
    let dir = files::parent(file);
    let lines: Vec<String> = match files::name(file) {
        "pyproject.toml" => {
            let manifest = pyproject::read(dir)?;
            let poetry = files::entries(&manifest["tool"]["poetry"]["dependencies"]);
            let poetry = poetry.filter(|(name, version)| *name != "python" && version.is_string());
            let listed = files::strings(&manifest["project"]["dependencies"]);
            listed
                .chain(poetry.map(|(name, _)| name.as_str()))
                .map(str::to_owned)
                .collect()
        }
        _ => {
            match PythonDependencies::of_file(
                file,
                dir,
                &serde_json::Value::Null,
                &Optional::default(),
            )? {
                PythonDependencies::Requirements(list) => {
                    let lines = list.lines.into_iter().filter_map(|line| match line {
                        RequirementsLine::Package(text) => Some(text),
                        _ => None,
                    });
                    lines.collect()
                }
                _ => Vec::new(),
            }
        }
    };
    // A lock file has a marker for the versions of Python on nearly every line.
    let is_always_needed = |line: &&String| {
        let marker = line.split_once(';').map_or("", |(_, marker)| marker);
        let is_url = line.contains("://") && !line.contains(" @ ");
        !is_url
            && (marker.is_empty()
                || !marker.contains(['<']) && marker.contains(">=") && !marker.contains("=="))
    };
    Ok(lines
        .iter()
        .filter(is_always_needed)
        .map(|line| requirement::name(line))
        .collect())
}
