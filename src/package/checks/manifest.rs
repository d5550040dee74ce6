//! Manifests that declare packages which are in neither the zip nor its layers.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::{Fault, File, Layer, Origins, Reader, Warning};
use crate::config::{Code, Target, relative};
use crate::error::{Context as _, Result};
use crate::package::builders::{UnreadManifest, unread_manifests};
use crate::package::runtimes::Family;

const PACKAGES_SHOWN: usize = 5;
/// Of the function's own files, how many of the topmost are searched for an import.
const FILES_SEARCHED: usize = 200;

pub fn check(
    target: &Target,
    origins: Origins,
    files: &[File],
    layers: &[Layer],
    reader: &mut Reader,
) -> Result<Option<Fault>> {
    let (Code::Source(source), Some(read)) = (&target.code, &origins.layout.manifests_read) else {
        return Ok(None);
    };
    let manifests = unread_manifests(target, source, read);
    if manifests.is_empty() {
        return Ok(None);
    }
    let all = layers.iter().flat_map(|layer| layer.files).chain(files);
    let present = HashSet::<String>::from_iter(all.flat_map(|file| package_names(file.path)));
    for manifest in manifests {
        let Some(packages) = &manifest.packages else {
            if manifest.is_in_source
                && !files
                    .iter()
                    .any(|file| is_built(manifest.family, file.path))
            {
                return Ok(Some(fault(&manifest, &[], read, origins.root)));
            }
            continue;
        };
        let mut missing = Vec::from_iter(packages.iter().map(String::as_str));
        missing
            .retain(|name| !present.contains(&spelling(name.rsplit('/').next().unwrap_or(name))));
        if !manifest.is_in_source {
            missing = imported(&missing, manifest.family, files, reader)?;
        }
        if !missing.is_empty() {
            return Ok(Some(fault(&manifest, &missing, read, origins.root)));
        }
        tracing::debug!(
            "`{}` lacks nothing that `{}` declares",
            target.name,
            manifest.file.display()
        );
    }
    Ok(None)
}

fn fault(manifest: &UnreadManifest, missing: &[&str], read: &[PathBuf], root: &Path) -> Fault {
    let shown = |file: &Path| relative(file, root);
    let naming = |file: &Path| format!("manifest = {}", toml::Value::from(shown(file)));
    let lacks = match missing.len() {
        0 => "what it declares".to_owned(),
        1..=PACKAGES_SHOWN => missing.join(", "),
        all => format!(
            "{} and {} more",
            missing[..PACKAGES_SHOWN].join(", "),
            all - PACKAGES_SHOWN
        ),
    };
    let setting = match manifest.build.filter(|_| manifest.is_in_source) {
        Some(build) => format!("build = \"{build}\""),
        None => naming(&manifest.file),
    };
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
    let file = shown(&manifest.file);
    Fault::warning(
        Warning::NotInstalled,
        format!("`{file}` is not installed, so the zip lacks {lacks}"),
        help,
    )
}

fn spelling(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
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

/// Whether a path shows that something was installed or compiled before packaging.
fn is_built(family: Family, path: &str) -> bool {
    let is_leftover = path
        .split('/')
        .any(|part| matches!(part, "wrapper" | "target" | "build" | "bin" | "obj"));
    match family {
        Family::Python => path.contains(".dist-info/"),
        Family::Ruby => path.contains("/specifications/"),
        _ => {
            !is_leftover
                && [".jar", ".class", ".dll"]
                    .iter()
                    .any(|ending| path.ends_with(ending))
        }
    }
}

/// Those of the packages that the function's code imports, less the SDK that the runtime has.
fn imported<'a>(
    packages: &[&'a str],
    family: Family,
    files: &[File],
    reader: &mut Reader,
) -> Result<Vec<&'a str>> {
    let is_provided = |name: &str| {
        ["boto", "@aws-sdk/", "aws-sdk"]
            .iter()
            .any(|start| name.starts_with(start))
    };
    let packages = Vec::from_iter(packages.iter().copied().filter(|name| !is_provided(name)));
    if packages.is_empty() {
        return Ok(packages);
    }
    let is_code = |file: &&File| {
        let extension = file.path.rsplit('.').next().unwrap_or_default();
        family.language().extensions.contains(&extension) && !file.path.contains("node_modules/")
    };
    let mut code = Vec::from_iter(files.iter().filter(is_code));
    code.sort_by_cached_key(|file| file.path.matches('/').count());
    let import = Regex::new(match family {
        Family::Python => r"(?m)^\s*(?:import|from)\s+(\w+)",
        _ => r#"\b(?:require|import|from)[\s(]*["']((?:@[\w.-]+/)?[\w.-]+)"#,
    });
    let (import, mut names) = (
        import.context(|| "cannot search for imports")?,
        HashSet::new(),
    );
    for file in code.into_iter().take(FILES_SEARCHED) {
        names.extend(
            import
                .captures_iter(&reader.text(file)?)
                .map(|found| spelling(&found[1])),
        );
    }
    Ok(packages
        .into_iter()
        .filter(|name| names.contains(&spelling(name)))
        .collect())
}
