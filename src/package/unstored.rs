//! Building zips that are only run on this machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::checks::Checks;
use super::parallel::lock;
use super::selection::Selector;
use super::zips::ZipBuilder;
use crate::config::{Project, Target};
use crate::error::{Context as _, Error, Result};
use crate::name::Name;

/// Builds the zips that `package` would, and leaves them in `dir`.
pub fn build(project: &Project, targets: &[Target], dir: &Path) -> Result<BTreeMap<Name, PathBuf>> {
    let (zips, errors) = (Mutex::new(BTreeMap::new()), Mutex::new(Vec::new()));
    ZipBuilder::new(project, dir, Some(Checks::default())).build(targets, |target, built| {
        match built.and_then(|zip| zip.file.keep().context(|| "cannot keep the zip")) {
            Ok(path) => lock(&zips).extend([(target.name.clone(), path)]),
            Err(error) => lock(&errors).push(error),
        }
    });
    let errors = std::mem::take(&mut *lock(&errors));
    Error::gather(errors, |count| format!("{count} builds failed"))?;
    Ok(std::mem::take(&mut *lock(&zips)))
}

/// The files on disk that a target's zip takes as they are, by their real paths. Nothing is built.
pub fn own_files(project: &Project, target: &Target) -> Result<BTreeSet<PathBuf>> {
    let selection = Selector::new(project).select(target)?;
    let files = selection.parts.iter().flat_map(|part| part.files.iter());
    Ok(files.map(|(_, blob)| blob.path.clone()).collect())
}
