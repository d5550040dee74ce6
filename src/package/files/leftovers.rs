//! What test runners and other deployment tools leave in a source folder.
//!
//! Such a folder is left out only if git tracks nothing in it. What is committed is in every
//! checkout, and so in zips and digests that must stay as they are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::excludes;

/// `docs/reference/packaging.md` lists these.
pub const NAMES: &[&str] = &[
    ".aws-sam",
    ".coverage",
    ".hypothesis",
    ".ipynb_checkpoints",
    ".nox",
    ".nyc_output",
    ".serverless",
    ".tox",
    "cdk.out",
    "htmlcov",
];

/// The patterns that leave them out of a folder, given the tracked files' paths from that folder.
pub fn patterns<'a>(tracked: impl Iterator<Item = &'a Path>) -> Vec<String> {
    let mut committed = BTreeSet::new();
    for file in tracked {
        let is_leftover = |path: &&Path| {
            path.file_name()
                .is_some_and(|name| NAMES.iter().any(|leftover| name == *leftover))
        };
        committed.extend(file.ancestors().filter(is_leftover).map(PathBuf::from));
    }
    let everywhere = NAMES.iter().map(|name| (*name).to_owned());
    // Some packages are published with them, and an install is the same in every checkout too.
    let installed = ["!**/node_modules/**", "!**/vendor/**"].map(str::to_owned);
    let committed = committed.iter().filter_map(|path| path.to_str());
    let committed = committed.map(|path| format!("!{}", excludes::anchored(path)));
    everywhere.chain(installed).chain(committed).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_leftover() {
        let manual = include_str!("../../../docs/reference/packaging.md");
        for name in super::NAMES {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
