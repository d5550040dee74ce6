//! Finds the Java or .NET project of a function by the class or assembly that its handler names.

use std::path::{Path, PathBuf};

use super::found::FoundFunction;
use super::tree::{self, RepositoryFiles};
use crate::package::runtimes::{Family, Runtime};

const JAVA_BUILDS: [(&str, &str); 3] = [
    ("pom.xml", "maven"),
    ("build.gradle", "gradle"),
    ("build.gradle.kts", "gradle"),
];

/// The project's folder and its builder, if exactly one project fits.
pub fn of_handler(
    tree: &RepositoryFiles,
    function: &FoundFunction,
) -> Option<(PathBuf, &'static str)> {
    let family = Runtime::parse(function.runtime.as_deref()?).family;
    let named = family.handler_file(function.handler.as_deref()?)?;
    let project = |file: &Path| {
        let is_named = file.with_extension("").ends_with(&named);
        match (family, tree::extension(file)) {
            (Family::Java, "java" | "kt") if is_named => tree.upward(file).find_map(|dir| {
                let (_, builder) = JAVA_BUILDS
                    .iter()
                    .find(|(name, _)| tree.has(&dir.join(name)))?;
                Some((dir.to_owned(), *builder))
            }),
            (Family::Dotnet, "csproj" | "fsproj") if is_named => {
                Some((tree::folder(file).to_owned(), "dotnet"))
            }
            _ => None,
        }
    };
    let files = tree
        .files_under(&tree.root)
        .filter(|file| !tree.is_sample(file));
    let mut projects = files.filter_map(project);
    let first = projects.next()?;
    projects.next().is_none().then_some(first)
}
