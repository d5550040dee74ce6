//! Temporary folders, copies of the user's folders, and reading the manifests in them.

use std::fmt::Display;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

use ignore::gitignore::Gitignore;
use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::error::{Context as _, Error, Result};
use crate::log::OrLog as _;
use crate::package::files::excludes;
use crate::package::parallel;
use crate::text;

/// Far above the largest lock files seen.
const MANIFEST_LIMIT: u64 = 64_000_000;
/// Parsed JSON takes up to 40 times its size, and a `package.json` is no lock file.
const PACKAGE_JSON_LIMIT: u64 = 4_000_000;

/// The run's temporary folder. It is made when first needed, and removed when dropped.
#[derive(Default)]
pub struct Scratch {
    root: OnceLock<Result<(TempDir, PathBuf)>>,
    folders: AtomicUsize,
}

impl Scratch {
    fn root(&self) -> Result<&Path> {
        let root = self.root.get_or_init(|| {
            let dir = TempDir::with_prefix("lambdaseal-");
            let dir = dir.context(|| "cannot make a temporary folder")?;
            let real = fs_err::canonicalize(dir.path())?;
            Ok((dir, real))
        });
        Ok(&root.as_ref().map_err(Error::clone)?.1)
    }

    /// A new, empty folder.
    pub fn folder(&self) -> Result<PathBuf> {
        let number = self.folders.fetch_add(1, Ordering::Relaxed);
        let folder = self.root()?.join(number.to_string());
        fs_err::create_dir(&folder)?;
        Ok(folder)
    }

    /// Copies a folder as regular files, without the default excludes. `skip` gets each relative path
    /// and whether it is a folder. Files that are already at their destination stay.
    pub fn copy(&self, from: &Path, to: &Path, skip: impl Fn(&Path, bool) -> bool) -> Result<()> {
        let root = self.root()?;
        // Build backends read `.gitignore`.
        static DEFAULTS: LazyLock<Result<Gitignore>> = LazyLock::new(|| {
            excludes::compile(&excludes::after_defaults(&[&["!.gitignore".to_owned()]]))
        });
        let defaults = DEFAULTS.as_ref().map_err(Error::clone)?;
        let relative = |path: &Path| path.strip_prefix(from).unwrap_or(path).to_owned();
        let skipped = |path: &Path, is_dir: bool| {
            let inside = relative(path);
            path == root || defaults.matched(&inside, is_dir).is_ignore() || skip(&inside, is_dir)
        };
        fs_err::create_dir_all(to)?;
        // The path without links of each folder on the way to the current entry.
        let mut real_folders = vec![fs_err::canonicalize(from)?];
        let walk = WalkDir::new(from)
            .follow_links(true)
            .min_depth(1)
            .into_iter();
        for entry in walk.filter_entry(|entry| !skipped(entry.path(), entry.file_type().is_dir())) {
            let entry = match entry {
                // A broken link does no harm where nothing is copied.
                Err(error) if error.path().is_some_and(|path| skipped(path, false)) => continue,
                Err(error) if error.path().is_some_and(Path::is_symlink) => {
                    return Err(broken_link(error.path().unwrap_or(from), from));
                }
                entry => entry.context(|| format!("cannot copy `{}`", from.display()))?,
            };
            let copy = to.join(relative(entry.path()));
            real_folders.truncate(entry.depth());
            let real = if entry.path_is_symlink() {
                fs_err::canonicalize(entry.path())?
            } else {
                real_folders[entry.depth() - 1].join(entry.file_name())
            };
            if entry.file_type().is_dir() {
                real_folders.push(real);
                fs_err::create_dir_all(copy)?;
            } else if entry.file_type().is_file() && !copy.exists() {
                // Only our own files may be linked: a build could write to the copy.
                if !real.starts_with(root) || std::fs::hard_link(&real, &copy).is_err() {
                    fs_err::copy(real, copy)?;
                }
            }
        }
        Ok(())
    }
}

impl Drop for Scratch {
    /// An install leaves tens of thousands of files, so every core helps to remove them.
    fn drop(&mut self) {
        let Some(Ok((_, root))) = self.root.get() else {
            return;
        };
        parallel::map(&children(root), parallel::cores(), |folder| {
            fs_err::remove_dir_all(folder).or_log("remove a temporary folder")
        });
    }
}

fn broken_link(link: &Path, folder: &Path) -> Error {
    let target = link.read_link().unwrap_or_default();
    let (name, target) = (
        link.strip_prefix(folder).unwrap_or(link).display(),
        target.display(),
    );
    Error::new(format!(
        "`{name}` is a link to `{target}`, which does not exist or loops"
    ))
    .detail(format!("It is in `{}`.", folder.display()))
    .help("remove the link, or put a copy of its target in its place")
}

/// Where a path is in a copy of the whole file system, so that `../lib` still leads to `lib`.
pub fn mirrored(stage: &Path, path: &Path) -> PathBuf {
    if path.starts_with(stage) {
        return path.to_owned();
    }
    stage.join(path.strip_prefix("/").unwrap_or(path))
}

/// Copies a file to its mirrored place, if there is such a file.
pub fn mirror_file(stage: &Path, file: &Path) -> Result<()> {
    let copy = mirrored(stage, file);
    if file.is_file() && !copy.exists() {
        fs_err::create_dir_all(parent(&copy))?;
        fs_err::copy(file, copy)?;
    }
    Ok(())
}

/// The regular files under a folder, relative to it and sorted.
pub fn list(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(dir).sort_by_file_name() {
        let entry = entry.context(|| format!("cannot list `{}`", dir.display()))?;
        if entry.file_type().is_file() {
            files.extend(entry.path().strip_prefix(dir).map(Path::to_owned));
        }
    }
    Ok(files)
}

/// What is directly in a folder, sorted. Empty if it cannot be read.
pub fn children(dir: &Path) -> Vec<PathBuf> {
    let entries = readable([fs_err::read_dir(dir)]).flat_map(readable);
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The entries of a listing that could be read. The others get a line in the debug log.
pub fn readable<T, E: Display>(
    entries: impl IntoIterator<Item = Result<T, E>>,
) -> impl Iterator<Item = T> {
    entries
        .into_iter()
        .filter_map(|entry| entry.or_log("list a folder"))
}

/// The last part of a path. Empty if it is not UTF-8.
pub fn name(path: &Path) -> &str {
    let name = path.file_name().and_then(|name| name.to_str());
    name.unwrap_or_default()
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Joins a path from a manifest, resolving `..` by name as installers do.
pub fn join(dir: &Path, path: &str) -> PathBuf {
    let mut joined = PathBuf::new();
    for part in dir.join(path).components() {
        match part {
            Component::ParentDir => _ = joined.pop(),
            part => joined.push(part),
        }
    }
    joined
}

/// A folder and those above it, as far as the top of its repository.
pub fn upwards(dir: &Path) -> impl Iterator<Item = &Path> {
    std::iter::successors(Some(dir), |dir| {
        if dir.join(".git").exists() {
            None
        } else {
            dir.parent()
        }
    })
}

pub fn nearest_with<'a>(dir: &'a Path, names: &[&str]) -> Option<&'a Path> {
    upwards(dir).find(|dir| names.iter().any(|name| dir.join(name).is_file()))
}

/// The folders that a workspace's patterns name and that have a `manifest`. `!` removes some.
pub fn members(root: &Path, patterns: &[String], manifest: &str) -> Vec<PathBuf> {
    let mut members = std::collections::BTreeSet::new();
    for pattern in patterns {
        let parts = pattern.trim_start_matches('!').split('/');
        let dirs = parts.fold(vec![root.to_owned()], |dirs, part| {
            dirs.iter().flat_map(|dir| expand(dir, part)).collect()
        });
        for dir in dirs.into_iter().filter(|dir| dir.join(manifest).is_file()) {
            if pattern.starts_with('!') {
                members.remove(&dir);
            } else {
                members.insert(dir);
            }
        }
    }
    members.into_iter().collect()
}

fn expand(dir: &Path, part: &str) -> Vec<PathBuf> {
    if !part.contains(['*', '?']) {
        return vec![join(dir, part)];
    }
    let pattern = wildmatch::WildMatch::new(part);
    let walk = match part {
        "**" => WalkDir::new(dir),
        _ => WalkDir::new(dir).min_depth(1).max_depth(1),
    };
    let searched = walk.into_iter().filter_entry(|entry| {
        let name = name(entry.path());
        entry.depth() == 0
            || (name != "node_modules" && !name.starts_with('.') && pattern.matches(name))
    });
    let paths = readable(searched).map(|entry| entry.into_path());
    paths.filter(|path| path.is_dir()).collect()
}

pub fn read(path: &Path) -> Result<String> {
    let limit = match name(path) {
        "package.json" => PACKAGE_JSON_LIMIT,
        _ => MANIFEST_LIMIT,
    };
    text::read(path, limit)
}

/// A file's text, empty if there is no such file.
pub fn read_optional(path: &Path) -> Result<String> {
    if path.is_file() {
        read(path)
    } else {
        Ok(String::new())
    }
}

/// A JSON, YAML or TOML file as one kind of value. Null if the file is absent or empty.
pub fn manifest(path: &Path) -> Result<Value> {
    manifest_as(path, name(path).rsplit('.').next().unwrap_or_default())
}

/// Like [`manifest`], in the format that this extension stands for.
pub fn manifest_as(path: &Path, extension: &str) -> Result<Value> {
    let text = read_optional(path)?;
    let parsed = match extension {
        _ if text.trim().is_empty() => Ok(Value::Null),
        "json" => serde_json::from_str(&text).map_err(|error| error.to_string()),
        "yaml" => serde_saphyr::from_str(&text).map_err(|error| error.to_string()),
        _ => toml::from_str(&text).map_err(|error| error.to_string()),
    };
    parsed.map_err(|why| {
        let why = super::credentials::hide(&why);
        Error::new(format!("`{}` cannot be read", path.display())).detail(why)
    })
}

/// The items of a list, none for any other value.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn strings(value: &Value) -> impl Iterator<Item = &str> {
    items(value).filter_map(Value::as_str)
}

/// The entries of a table, none for any other value.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Everything that can be reached from `start`, each once.
pub fn reachable<T: Ord + Clone>(
    start: impl IntoIterator<Item = T>,
    mut next: impl FnMut(&T) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    let mut seen = std::collections::BTreeSet::new();
    let mut queue: Vec<T> = start.into_iter().collect();
    while let Some(item) = queue.pop() {
        if seen.insert(item.clone()) {
            queue.extend(next(&item)?);
        }
    }
    Ok(seen.into_iter().collect())
}
