//! The folder of a layer in which each runtime looks for code.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::files;
use crate::config::Target;
use crate::package::runtimes::Family;

/// Where the files of `dir` go in the zip: the root, unless they are a layer's and not laid out yet.
pub fn folder_for(target: &Target, family: Family, dir: &Path) -> String {
    let folder = folder(target, family);
    let top = folder.split('/').next().unwrap_or_default();
    let has = |name: &str| dir.join(name).is_dir();
    if folder.is_empty() || has(top) || has("extensions") {
        return String::new();
    }
    // pip writes a `bin` beside its packages, so that folder alone does not tell.
    if (has("bin") || has("lib")) && !has_code(family, dir) {
        return String::new();
    }
    if folder.ends_with("/lib")
        && has_code(family, &dir.join("lib"))
        && !has_loose_code(family, dir)
    {
        return top.to_owned();
    }
    folder.to_owned()
}

fn is_code(family: Family, path: &Path) -> bool {
    let extensions = family.language().extensions;
    extensions
        .iter()
        .any(|wanted| path.extension().is_some_and(|found| found == *wanted))
}

/// Scripts that come with a program, in `bin` or `share`, are not for the runtime to import.
fn has_code(family: Family, dir: &Path) -> bool {
    let is_searched = |entry: &DirEntry| {
        entry.depth() != 1 || !matches!(files::name(entry.path()), "bin" | "share")
    };
    let walk = WalkDir::new(dir).into_iter().filter_entry(is_searched);
    files::readable(walk).any(|entry| is_code(family, entry.path()))
}

fn has_loose_code(family: Family, dir: &Path) -> bool {
    files::children(dir)
        .iter()
        .any(|path| is_code(family, path))
}

/// The folder of the zip for the language's libraries, which for a function is the root.
pub fn folder(target: &Target, family: Family) -> &'static str {
    if target.is_layer {
        family.language().layer_folder
    } else {
        ""
    }
}
