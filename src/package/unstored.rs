//! Building zips that are only run on this machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::checks::ZipChecks;
use super::parallel::lock;
use super::reuse::LocalBuilds;
use super::selection::Selector;
use super::zips::ZipBuilder;
use crate::config::{Project, Target};
use crate::error::{Error, Result};
use crate::name::Name;

/// Builds the zips that `package` would, and leaves them in `dir`. It takes what it can from those
/// that the last call left there.
pub fn build(project: &Project, targets: &[Target], dir: &Path) -> Result<BTreeMap<Name, PathBuf>> {
    let (mut kept, results) = (LocalBuilds::open(dir)?, Mutex::new(Vec::new()));
    let builder = ZipBuilder::new(project, dir, Some(ZipChecks::default()), kept.earlier());
    builder.build(targets, |target, built| {
        lock(&results).push((target.name.clone(), built))
    });
    let (mut zips, mut errors) = (BTreeMap::new(), Vec::new());
    for (name, built) in lock(&results).drain(..) {
        match built.and_then(|built| kept.keep(&name, built.file, built.sha256, built.notes)) {
            Ok(path) => zips.extend([(name, path)]),
            Err(error) => errors.push(error),
        }
    }
    kept.save()?;
    Error::gather(errors, |count| format!("{count} builds failed"))?;
    Ok(zips)
}

/// The files on disk that a target's zip takes as they are, by their real paths. Nothing is built.
pub fn own_files(project: &Project, target: &Target) -> Result<BTreeSet<PathBuf>> {
    let selection = Selector::new(project).select(target)?;
    let files = selection.parts.iter().flat_map(|part| part.files.iter());
    Ok(files.map(|(_, blob)| blob.path.clone()).collect())
}
