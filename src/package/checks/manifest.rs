//! Manifests that declare packages which are in neither the zip nor its layers.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::own_code::{OwnCode, spelling};
use super::{CheckedFile, CheckedFileReader, Layer, Origins, Warning, ZipFault};
use crate::config::{Code, Target, relative};
use crate::error::Result;
use crate::package::builders::{UnreadManifest, unread_manifests};

const PACKAGES_SHOWN: usize = 5;

pub fn check(
    target: &Target,
    origins: Origins,
    files: &[CheckedFile],
    layers: &[Layer],
    reader: &mut CheckedFileReader,
) -> Result<Option<ZipFault>> {
    let (Code::Source(source), Some(read)) = (&target.code, &origins.layout.manifests_read) else {
        return Ok(None);
    };
    let manifests = unread_manifests(target, source, read);
    if manifests.is_empty() {
        return Ok(None);
    }
    let all = layers.iter().flat_map(|layer| layer.files).chain(files);
    let present: HashSet<String> = all.flat_map(|file| package_names(file.path)).collect();
    let is_missing = |name: &&str| {
        let unscoped = name.rsplit('/').next().unwrap_or(name);
        !present.contains(&spelling(unscoped))
    };
    for manifest in manifests {
        let packages = manifest.packages.iter().map(String::as_str);
        let mut missing: Vec<&str> = packages.filter(is_missing).collect();
        // The source's only list is surely the function's. Any other counts as far as it is used.
        let is_the_only_list = manifest.is_in_source && read.is_empty();
        if !is_the_only_list && !missing.is_empty() {
            let code = OwnCode::read(target, files, reader)?;
            missing.retain(|name| code.imports(name));
        }
        if !missing.is_empty() {
            let may_work = !is_the_only_list || layers.len() < target.layers.len();
            let fault = fault(&manifest, &missing, read, origins.root);
            return Ok(Some(fault.only_warns_if(may_work, Warning::NotInstalled)));
        }
    }
    Ok(None)
}

fn fault(manifest: &UnreadManifest, missing: &[&str], read: &[PathBuf], root: &Path) -> ZipFault {
    let naming = |file: &Path| format!("manifest = {}", toml::Value::from(relative(file, root)));
    let mut lacks = missing[..missing.len().min(PACKAGES_SHOWN)].join(", ");
    if missing.len() > PACKAGES_SHOWN {
        lacks += &format!(" and {} more", missing.len() - PACKAGES_SHOWN);
    }
    let setting = naming(&manifest.file);
    let help = match read.first() {
        // `build = "none"` would drop what is installed now.
        Some(installed) => format!(
            "set `{setting}` to install it instead, or `{}` if that file has all that the function needs",
            naming(installed)
        ),
        None => format!(
            "set `{setting}` to install it, or `build = \"none\"` to ship the files as they are"
        ),
    };
    let file = relative(&manifest.file, root);
    ZipFault::fatal(
        format!("`{file}` is not installed, so the zip lacks {lacks}"),
        help,
    )
}

/// The packages that a path shows to be there: `six.py`, `node_modules/ms/…`, `gems/rack-3.1.0/…`.
fn package_names(path: &str) -> impl Iterator<Item = String> {
    let parts = path.split('/');
    let folders = std::iter::once("").chain(parts.clone());
    folders.zip(parts).filter_map(|(folder, part)| {
        let version = part
            .match_indices('-')
            .find(|(at, _)| part[at + 1..].starts_with(|c: char| c.is_ascii_digit()));
        match version {
            _ if folder == "node_modules" || folder.starts_with('@') => Some(spelling(part)),
            Some((at, _)) => Some(spelling(&part[..at])),
            None if matches!(folder, "" | "python" | "site-packages") => {
                Some(spelling(part.trim_end_matches(".py")))
            }
            None => None,
        }
    })
}
