//! What goes into one zip: a sorted list of paths, with no path twice, within Lambda's limit.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{Blob, FolderListing, excludes};
use crate::config::Source;
use crate::error::{Error, Result};
use crate::text;

/// Lambda's limit on a package when it is unzipped.
pub const UNZIPPED_LIMIT: u64 = 262_144_000;

/// Listed files, and where they go in the zip.
#[derive(Clone)]
pub struct ZipPart {
    pub files: FolderListing,
    /// A folder, or the whole path of a file that was named by itself. Empty for the root.
    pub to: String,
}

impl ZipPart {
    pub fn entries(&self) -> impl Iterator<Item = ZipEntry> {
        self.files.iter().map(|(name, blob)| {
            let path = match (self.to.as_str(), name.as_str()) {
                ("", path) | (path, "") => path.to_owned(),
                (folder, name) => [folder, "/", name].concat(),
            };
            let blob = Arc::clone(blob);
            ZipEntry::new(path, blob)
        })
    }
}

/// A file and its path in the zip.
pub struct ZipEntry {
    pub path: String,
    pub blob: Arc<Blob>,
    /// Whether Lambda starts it, so that it must be executable whatever its mode on disk is.
    pub is_started: bool,
}

impl ZipEntry {
    pub fn new(path: String, blob: Arc<Blob>) -> Self {
        let is_started = path == "bootstrap";
        Self {
            path,
            blob,
            is_started,
        }
    }

    pub fn is_executable(&self) -> bool {
        self.blob.stamp.executable || self.is_started
    }
}

/// The folders that a zip's files come from, by which a clash is explained.
#[derive(Default)]
pub struct Suppliers<'a> {
    pub source: Option<&'a Source>,
    /// What the command and the builder made.
    pub built: Vec<PathBuf>,
}

impl Suppliers<'_> {
    /// A built file's path in its tree.
    fn built_as<'a>(&self, entry: &'a ZipEntry) -> Option<&'a Path> {
        self.built
            .iter()
            .find_map(|dir| entry.blob.path.strip_prefix(dir).ok())
    }

    /// A file's path inside the source. None if it is outside, or also lies in an `include`.
    fn own_as<'a>(&self, entry: &'a ZipEntry) -> Option<&'a Path> {
        let inside = |dir: &Path| entry.blob.path.strip_prefix(dir.canonicalize().ok()?).ok();
        let source = self.source?;
        if source
            .include
            .iter()
            .any(|include| inside(&include.from).is_some())
        {
            return None;
        }
        inside(&source.path)
    }

    fn describe(&self, entry: &ZipEntry) -> String {
        match self.built_as(entry) {
            Some(path) => format!("the build's `{}`", path.display()),
            None => format!("`{}`", entry.blob.path.display()),
        }
    }

    fn remedy(&self, pair: [&ZipEntry; 2]) -> String {
        let [Some(one), Some(other)] =
            pair.map(|entry| self.built_as(entry).or(self.own_as(entry)))
        else {
            return "give the `include` another `to`, or rename or remove one of your files"
                .to_owned();
        };
        // A pattern applies to the source and to what is built, each from its own top.
        let mut patterns = Vec::from(
            [one, other].map(|path| toml::Value::from(excludes::anchored(&path.to_string_lossy()))),
        );
        patterns.dedup();
        let first = match pair.map(|entry| self.built_as(entry).is_some()) {
            [true, true] => "have `command` or the project not produce what the builder installs",
            _ => "rename or remove your file",
        };
        format!(
            "{first}; or, if the function needs neither, set `exclude = {}`",
            toml::Value::from(patterns)
        )
    }
}

/// Sorts the entries by the bytes of their paths, and refuses a zip that Lambda could not use.
pub fn arrange(mut entries: Vec<ZipEntry>, suppliers: &Suppliers) -> Result<Vec<ZipEntry>> {
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    let mut unreadable = None;
    entries.dedup_by(|a, b| {
        a.path == b.path
            && are_equal(&a.blob, &b.blob)
                .unwrap_or_else(|error| unreadable.replace(error).is_some())
    });
    unreadable.map_or(Ok(()), Err)?;
    if let Some((one, other)) = clash(&entries) {
        let (first, second) = (suppliers.describe(one), suppliers.describe(other));
        return Err(
            Error::new(format!("two files would be `{}` in the zip", one.path))
                .detail(format!("One is {first}."))
                .detail(if one.path == other.path {
                    format!("The other is {second}.")
                } else {
                    format!("The other, {second}, needs a folder there.")
                })
                .help(suppliers.remedy([one, other])),
        );
    }
    let sizes = entries.iter().map(|e| (e.path.as_str(), e.blob.stamp.size));
    check_size(sizes).map_err(|error| blame_links(error, &entries))?;
    Ok(entries)
}

fn are_equal(one: &Arc<Blob>, other: &Arc<Blob>) -> Result<bool> {
    Ok(Arc::ptr_eq(one, other)
        || (one.stamp.size == other.stamp.size && one.hash()? == other.hash()?))
}

/// Adds an explanation to the size error if the zip would fit without the repeated copies of files
/// that links bring in.
fn blame_links(error: Error, entries: &[ZipEntry]) -> Error {
    // The stamp has the inode, so all links to a file share it.
    let mut paths = HashMap::<_, Vec<&str>>::new();
    for entry in entries {
        paths.entry(entry.blob.stamp).or_default().push(&entry.path);
    }
    let once = paths
        .keys()
        .fold(0, |sum: u64, stamp| sum.saturating_add(stamp.size));
    let repeated = paths.iter().filter(|(_, paths)| paths.len() > 1);
    let worst = repeated
        .max_by_key(|(stamp, paths)| (stamp.size.saturating_mul(paths.len() as u64 - 1), paths[0]));
    if once > UNZIPPED_LIMIT {
        return error;
    }
    let Some((_, copies)) = worst else {
        return error;
    };
    error
        .detail(format!("Links ship as copies. With each file once, it would be {}.", text::size(once)))
        .detail(format!("`{}` is there {} times, also as `{}`.", copies[0], copies.len(), copies[1]))
        .help("keep the one name that the function opens and add the others to `exclude`; if they are in `node_modules`, let the `node` builder install it")
}

fn clash(sorted: &[ZipEntry]) -> Option<(&ZipEntry, &ZipEntry)> {
    sorted.iter().enumerate().find_map(|(index, entry)| {
        let later = sorted[index + 1..].iter();
        let rests = later.map_while(|other| Some((other, other.path.strip_prefix(&entry.path)?)));
        let mut clashes = rests.filter(|(_, rest)| rest.is_empty() || rest.starts_with('/'));
        clashes.next().map(|(other, _)| (entry, other))
    })
}

/// Refuses no files at all, and too many bytes.
pub fn check_size<'a>(files: impl Iterator<Item = (&'a str, u64)> + Clone) -> Result<()> {
    const MOST_SHOWN: usize = 5;
    let sizes = files.clone().map(|(_, size)| size);
    let total = sizes.reduce(u64::saturating_add).ok_or_else(no_files)?;
    if total <= UNZIPPED_LIMIT {
        return Ok(());
    }
    let mut folders = BTreeMap::<&str, u64>::new();
    for (path, size) in files {
        let sum = folders.entry(top_folder(path)).or_default();
        *sum = sum.saturating_add(size);
    }
    let mut largest: Vec<_> = folders.into_iter().collect();
    largest.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
    let error = Error::new(format!(
        "it is {total} bytes unzipped, and Lambda allows {UNZIPPED_LIMIT}. The largest parts:"
    ));
    let lines = largest.iter().take(MOST_SHOWN);
    let lines = lines.map(|(folder, size)| format!("{:>9}  {folder}", text::size(*size)));
    Err(lines
        .fold(error, Error::detail)
        .help("add what the function does not need to `exclude`, or deploy it as an `image`"))
}

pub fn no_files() -> Error {
    Error::new("the source has no files, or all of them are excluded")
        .help("check `source` and `exclude`, or set `placeholder = true` until there is code")
}

/// The folder to name in a size report: a package such as `node_modules/sharp`, not all of
/// `node_modules`.
fn top_folder(path: &str) -> &str {
    let mut end = 0;
    for part in path.split_inclusive('/') {
        end += part.len();
        let holds_packages = matches!(
            part,
            "node_modules/"
                | "nodejs/"
                | "python/"
                | "java/"
                | "lib/"
                | "vendor/"
                | "bundle/"
                | "ruby/"
                | "gems/"
        );
        if !holds_packages
            && !part.starts_with('@')
            && !part.starts_with(|c: char| c.is_ascii_digit())
        {
            break;
        }
    }
    &path[..end]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_itself_is_allowed() {
        let with = |last| [("node_modules/@a/b/c", UNZIPPED_LIMIT), ("d", last)].into_iter();
        assert!(check_size(with(0)).is_ok());
        let error = check_size(with(1)).unwrap_err().to_string();
        assert!(error.contains("262.1 MB  node_modules/@a/b/\n"), "{error}");
    }
}
