//! Lists of dependencies around a source that no builder picks by itself, and what they declare.
//!
//! They are in a folder above the source or beside a handler below it, or have a name such as
//! `requirements-prod.txt`.

use std::path::{Path, PathBuf};

use super::{files, python, ruby};
use crate::config::{Source, Target};
use crate::error::Result;
use crate::log::OrLog as _;
use crate::package::runtimes::{Family, Runtime};

/// What the names of the SDKs that come with the runtimes begin with.
const IN_THE_RUNTIME: &[&str] = &["boto", "@aws-sdk/", "aws-sdk"];

/// A manifest that declares dependencies and that the build passed over.
pub struct UnreadManifest {
    pub file: PathBuf,
    pub packages: Vec<String>,
    /// One that is in a folder above, or in the handler's below, may well be for something else.
    pub is_in_source: bool,
}

/// The manifests for the target's language other than those that were `read`, nearest first.
pub fn unread_manifests(target: &Target, source: &Source, read: &[PathBuf]) -> Vec<UnreadManifest> {
    let family = Runtime::of(target).family;
    let mut folders = vec![(source.path.clone(), true)];
    if target.is_layer {
        folders.push((source.path.join(family.language().layer_folder), true));
    }
    let handler = target.handler.as_deref();
    if let Some(module) = handler.and_then(|handler| family.handler_file(handler)) {
        let file = files::join(&source.path, &module);
        let above = file.ancestors().skip(1);
        let between = above.take_while(|dir| dir.starts_with(&source.path) && *dir != source.path);
        folders.extend(between.map(|dir| (dir.to_owned(), false)));
    }
    if read.is_empty() && family != Family::Other {
        let above = files::upwards(&source.path).skip(1);
        folders.extend(above.map(|dir| (dir.to_owned(), false)));
    }
    let mut found = Vec::new();
    for (dir, is_in_source) in folders {
        let candidates = match family {
            Family::Python | Family::Other => python::declared::manifests(&dir, is_in_source),
            Family::Node => vec![dir.join("package.json")],
            _ => Vec::new(),
        };
        for file in candidates {
            if read.contains(&file) || !file.is_file() {
                continue;
            }
            let packages = packages(&file).or_log("read a manifest that is not installed");
            if let Some(packages) = packages.filter(|names| !names.is_empty()) {
                found.push(UnreadManifest {
                    file,
                    packages,
                    is_in_source,
                });
            }
        }
    }
    found
}

/// A manifest that needs more than the runtime has.
pub struct DependencyManifest {
    pub file: PathBuf,
    /// Empty if only a tool can list them.
    pub packages: Vec<String>,
    /// Whether a build installs it without `manifest`.
    pub is_detected: bool,
}

/// The manifests of a source folder, in the order in which a build tries them.
pub fn manifests_in(family: Family, dir: &Path) -> Vec<DependencyManifest> {
    let candidates = match family {
        Family::Python => python::declared::manifests(dir, true),
        Family::Node => vec![dir.join("package.json")],
        Family::Ruby => ruby::MANIFESTS.iter().map(|name| dir.join(name)).collect(),
        _ => Vec::new(),
    };
    let read = |file: PathBuf| {
        let text = files::read(&file).or_log("read a manifest")?;
        let (packages, needs_any) = match files::name(&file) {
            "setup.py" => (Vec::new(), text.contains("install_requires")),
            "pylock.toml" => (Vec::new(), text.contains("[[packages]]")),
            _ if family == Family::Ruby => (Vec::new(), ruby::has_production_gems(&text)),
            _ => {
                let packages = packages(&file).or_log("read a manifest")?;
                let needs_any = !packages.is_empty();
                (packages, needs_any)
            }
        };
        let is_detected = family != Family::Python || python::declared::is_detected(dir, &file);
        needs_any.then_some(DependencyManifest {
            file,
            packages,
            is_detected,
        })
    };
    let present = candidates.into_iter().filter(|file| file.is_file());
    present.filter_map(read).collect()
}

/// The packages that a manifest declares, without those that the runtime has.
fn packages(file: &Path) -> Result<Vec<String>> {
    let mut packages = declared(file)?;
    packages.retain(|name| !IN_THE_RUNTIME.iter().any(|start| name.starts_with(start)));
    Ok(packages)
}

fn declared(file: &Path) -> Result<Vec<String>> {
    if !file.ends_with("package.json") {
        return python::declared::packages(file);
    }
    let manifest = files::manifest(file)?;
    let dependencies = files::entries(&manifest["dependencies"]);
    Ok(dependencies.map(|(name, _)| name.clone()).collect())
}
