//! Wheels that install different files at one path, as `jwt` and `PyJWT` do.

use std::collections::BTreeMap;

use super::super::{BuildJob, Warning};
use super::installed::Distribution;
use crate::config::Check;
use crate::error::{Error, Result};

/// An `__init__.py` that only marks a shared namespace is shorter, even with a licence in it.
const NAMESPACE_MARKER_LIMIT: u64 = 1_000;
/// Top folders that wheels ship by accident, and that nothing imports.
const STRAY_FOLDERS: &[&str] = &[
    "benchmarks",
    "bin",
    "doc",
    "docs",
    "example",
    "examples",
    "samples",
    "scripts",
    "test",
    "tests",
];

/// Packages that put different files at one path.
pub struct Clash<'a> {
    path: &'a str,
    packages: Vec<&'a str>,
    /// Whether one package would run another's code in place of its own.
    replaces_code: bool,
}

impl Clash<'_> {
    /// The package whose file ships, which is the last by name.
    pub fn winner(&self) -> &str {
        self.packages.last().copied().unwrap_or_default()
    }
}

/// One clash for each winner, the worst, in the order in which to install the winners again.
pub fn find(distributions: &[Distribution]) -> Vec<Clash<'_>> {
    let mut owners = BTreeMap::<_, Vec<_>>::new();
    for distribution in distributions {
        for file in distribution.files() {
            let name = distribution.name.as_str();
            owners.entry(file.path).or_default().push((name, file));
        }
    }
    let mut clashes = Vec::new();
    for (path, owners) in owners {
        if owners.iter().any(|(_, file)| file.hash != owners[0].1.hash) {
            clashes.push(Clash {
                path,
                packages: owners.iter().map(|(name, _)| *name).collect(),
                replaces_code: owners.iter().any(|(_, file)| is_code(path, file.size)),
            });
        }
    }
    clashes.sort_by_key(|clash| (clash.winner().to_owned(), !clash.replaces_code));
    clashes.dedup_by(|a, b| a.winner() == b.winner());
    clashes
}

fn is_code(path: &str, size: u64) -> bool {
    let top = path.split('/').next().unwrap_or(path);
    let is_marker = path.ends_with("__init__.py") && size < NAMESPACE_MARKER_LIMIT;
    let is_stray = STRAY_FOLDERS.contains(&top) || matches!(path, "setup.py" | "conftest.py");
    (path.ends_with(".py") || path.ends_with(".so")) && !is_marker && !is_stray
}

/// Fails if a package's code was overwritten, and warns of any other clash.
pub fn check(job: BuildJob, distributions: &[Distribution]) -> Result<()> {
    if job.target.skip_checks.contains(&Check::Clashes) {
        return Ok(());
    }
    for clash in find(distributions) {
        let (packages, winner) = (clash.packages.join(" and "), clash.winner());
        let fault = format!("{packages} each install a different `{}`", clash.path);
        if clash.replaces_code {
            return Err(Error::new(fault).help(format!(
                "depend on only one of them; or, if the files of {winner} serve both, set \
                 `skip_checks = [\"clashes\"]`"
            )));
        }
        job.warn_about(
            Warning::SharedFile,
            format!("{fault}. The zip has the files of {winner}"),
        );
    }
    Ok(())
}
