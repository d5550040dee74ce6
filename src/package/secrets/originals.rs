//! Finding the user's own file that a built file is a copy of, whichever builder copied it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::{DirEntry, WalkDir};

use super::{file_name, published_in};
use crate::error::Result;
use crate::log::OrLog as _;
use crate::package::files::{Blob, Stamp};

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
pub struct Originals(HashMap<(String, u64), Vec<Arc<Blob>>>);

impl Originals {
    pub fn under(root: &Path) -> Result<Self> {
        let is_searched = |entry: &DirEntry| {
            entry.depth() == 0 || !NOT_SEARCHED.iter().any(|name| entry.file_name() == *name)
        };
        let mut files = Vec::new();
        let walk = WalkDir::new(root).into_iter().filter_entry(is_searched);
        // No build can have copied from a folder that cannot be read.
        for entry in walk.filter_map(|entry| entry.or_log("list a folder")) {
            let path: PathBuf = entry.into_path();
            // A folder, or a link that leads nowhere.
            if !path.is_file() {
                continue;
            }
            let stamp = Stamp::from(&fs_err::metadata(&path)?);
            let name = path.to_string_lossy().into_owned();
            files.push((name, Arc::new(Blob::on_disk(path, stamp))));
        }
        let published = published_in(&files)?;
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (path, blob) in files {
            if blob.stamp.size > 0 && !published.has(&path, &path) {
                let key = (file_name(&path).to_owned(), blob.stamp.size);
                by_name.entry(key).or_default().push(blob);
            }
        }
        Ok(Self(by_name))
    }

    /// The file here that has the same name and the same bytes.
    pub fn of(&self, path: &str, copy: &Blob) -> Result<Option<Arc<Blob>>> {
        let key = (file_name(path).to_owned(), copy.stamp.size);
        for original in self.0.get(&key).into_iter().flatten() {
            if original.hash()? == copy.hash()? {
                return Ok(Some(Arc::clone(original)));
            }
        }
        Ok(None)
    }
}
