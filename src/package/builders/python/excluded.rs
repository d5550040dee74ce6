//! A pattern in `exclude` that was meant for the user's folder, and breaks an installed package.

use std::collections::BTreeSet;
use std::path::Path;

use super::super::{BuildJob, files};
use super::installed::Distribution;
use crate::error::{Error, Result};
use crate::package::files::excludes;

/// Fails if a pattern drops a subpackage that its own package imports, as `docs/` does with
/// `botocore/docs`. Dropping a whole package, or its tests, is left to the user.
pub fn check(job: BuildJob, dir: &Path, distributions: &[Distribution]) -> Result<()> {
    if job.source.exclude.is_empty() {
        return Ok(());
    }
    let exclude = excludes::compile(&job.source.exclude)?;
    let ships = |path: &str| !exclude.matched_path_or_any_parents(path, false).is_ignore();
    for distribution in distributions {
        let paths: BTreeSet<&str> = distribution.files().map(|file| file.path).collect();
        for folder in paths
            .iter()
            .filter_map(|path| path.strip_suffix("/__init__.py"))
        {
            let Some((package, name)) = folder.split_once('/') else {
                continue;
            };
            let matched = exclude.matched(folder, true);
            let Some(pattern) = matched.inner().filter(|glob| !glob.is_whitelist()) else {
                continue;
            };
            // A pattern with the package's name in it is meant for it.
            if name.contains('/') || pattern.original().contains(package) {
                continue;
            }
            let is_module = |path: &&&str| {
                let file = path
                    .strip_prefix(package)
                    .and_then(|rest| rest.strip_prefix('/'));
                file.is_some_and(|file| {
                    file.ends_with(".py") && !file.contains('/') && file != "conftest.py"
                })
            };
            for module in paths.iter().filter(is_module).filter(|path| ships(path)) {
                if imports(&files::read_optional(&dir.join(module))?, package, name) {
                    let pattern = pattern.original();
                    return Err(Error::new(format!(
                        "`{pattern}` in `exclude` drops `{folder}`, which `{module}` imports"
                    ))
                    .help(format!("write `/{name}/` to match only at the top, or add `\"!/{folder}/\"` after it")));
                }
            }
        }
    }
    Ok(())
}

/// Whether a module imports a subpackage as it loads, and not only inside a function or a `try`.
fn imports(code: &str, package: &str, name: &str) -> bool {
    let starts = [
        format!("from {package}.{name}"),
        format!("import {package}.{name}"),
        format!("from .{name}"),
    ];
    code.lines().any(|line| {
        let mut rests = starts.iter().filter_map(|start| line.strip_prefix(start));
        rests.any(|rest| rest.is_empty() || rest.starts_with([' ', '.']))
    })
}
