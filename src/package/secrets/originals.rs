//! Finding the user's own files that a built file is a copy of, whichever builder copied it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use walkdir::{DirEntry, WalkDir};

use super::forms::{Secret, well_known_secret};
use super::rule::SIZE_LIMIT;
use super::{PublishedPackageFiles, file_name};
use crate::error::Result;
use crate::log::OrLog as _;
use crate::package::files::Blob;

/// Folders of tools, from which nothing of the user's own is copied.
const NOT_SEARCHED: &[&str] = &[
    ".git",
    ".lambdaseal",
    ".terraform",
    ".terragrunt-cache",
    ".venv",
    "node_modules",
    "target",
];

/// The files of a folder that a build reads, by name and size. None is read until one fits.
///
/// Another function's `command` may be writing there, so a file that has gone is no error. Nor is
/// one that cannot be read, since no build can have copied it.
pub struct Originals {
    by_name: HashMap<(String, u64), Vec<PathBuf>>,
    secrets: OnceLock<Vec<(PathBuf, Secret)>>,
}

impl Originals {
    pub fn under(root: &Path) -> Result<Self> {
        let is_searched = |entry: &DirEntry| {
            entry.depth() == 0 || !NOT_SEARCHED.iter().any(|name| entry.file_name() == *name)
        };
        let mut files = Vec::new();
        let walk = WalkDir::new(root).into_iter().filter_entry(is_searched);
        for entry in walk.filter_map(|entry| entry.or_log("list a folder")) {
            if let Some(metadata) = fs_err::metadata(entry.path()).or_log("look at a file")
                && metadata.is_file()
                && metadata.len() > 0
            {
                files.push((entry.path().to_string_lossy().into_owned(), metadata.len()));
            }
        }
        let paths: Vec<&str> = files.iter().map(|(path, _)| path.as_str()).collect();
        let published = PublishedPackageFiles::among(&paths, |index| {
            let text = fs_err::read_to_string(paths[index]).or_log("read a package's record");
            Ok(text.unwrap_or_default())
        })?;
        let mut by_name = HashMap::<_, Vec<PathBuf>>::new();
        for (path, size) in files {
            if !published.has(&path, &path) {
                let key = (file_name(&path).to_owned(), size);
                by_name.entry(key).or_default().push(path.into());
            }
        }
        Ok(Self {
            by_name,
            secrets: OnceLock::new(),
        })
    }

    /// The files here that have a key or a token, each with the first.
    pub fn secrets(&self) -> &[(PathBuf, Secret)] {
        self.secrets.get_or_init(|| {
            let small = self
                .by_name
                .iter()
                .filter(|((_, size), _)| *size <= SIZE_LIMIT);
            let mut found: Vec<_> = small
                .flat_map(|(_, paths)| paths)
                .filter_map(|path| {
                    let content = fs_err::read(path).or_log("read a file")?;
                    Some((path.clone(), well_known_secret(&content)?))
                })
                .collect();
            found.sort_by(|a, b| a.0.cmp(&b.0));
            found
        })
    }

    /// The files here that have the same name and the same bytes.
    pub fn of(&self, path: &str, copy: &Blob) -> Result<Vec<PathBuf>> {
        let key = (file_name(path).to_owned(), copy.stamp.size);
        let mut equal = Vec::new();
        for original in self.by_name.get(&key).into_iter().flatten() {
            if let Some(bytes) = fs_err::read(original).or_log("read a file")
                && blake3::hash(&bytes) == copy.hash()?
            {
                equal.push(original.clone());
            }
        }
        Ok(equal)
    }
}
