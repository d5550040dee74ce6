//! Choosing files. Functions that share a folder share one listing of it, and one read of each file.

mod blob;
pub mod excludes;
pub mod leftovers;
mod walk;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::Gitignore;

pub use blob::{Blob, BlobOrigin, Compressed, Spooled, Stamp, inflate};

use crate::error::{Error, Result};
use crate::memo::Memo;
use walk::{FolderWalk, WalkedFile};

/// Files by their path in a folder, sorted. One file that was named by itself has an empty path.
pub type FolderListing = Arc<[(String, Arc<Blob>)]>;

/// The listings and file contents of one run.
pub struct Files {
    repository: PathBuf,
    matchers: Memo<Vec<String>, Result<Arc<Gitignore>>>,
    listings: Memo<(PathBuf, Vec<String>), Result<FolderListing>>,
    blobs: Memo<(OsString, Stamp), Arc<Blob>>,
}

impl Files {
    pub fn new(repository: PathBuf) -> Self {
        Self {
            repository,
            matchers: Memo::default(),
            listings: Memo::default(),
            blobs: Memo::default(),
        }
    }

    /// A folder or a file as it was when it was first listed in this run.
    pub fn list(&self, path: &Path, excludes: &[String]) -> Result<FolderListing> {
        let key = (path.to_owned(), excludes.to_vec());
        self.listings
            .get_now(key, || self.list_again(path, excludes))
    }

    /// A folder or a file as it is now.
    pub fn list_again(&self, path: &Path, excludes: &[String]) -> Result<FolderListing> {
        let excludes = self.matcher(excludes)?;
        let root = self.locate(path)?;
        let metadata = fs_err::metadata(&root)?;
        let found = if metadata.is_file() {
            vec![WalkedFile {
                name: String::new(),
                path: root,
                stamp: Stamp::from(&metadata),
            }]
        } else {
            // `package DIR` may name a folder in another repository.
            let elsewhere = if root.starts_with(&self.repository) {
                None
            } else {
                crate::config::repository_root(&root)
            };
            let walk = FolderWalk {
                root: &root,
                repository: elsewhere.as_ref().unwrap_or(&self.repository),
                excludes: &excludes,
            };
            walk.files()?
        };
        let shared = found.into_iter().map(|WalkedFile { name, path, stamp }| {
            let key = (path.clone().into(), stamp);
            (
                name,
                self.blobs
                    .get_now(key, || Arc::new(Blob::on_disk(path, stamp))),
            )
        });
        Ok(shared.collect())
    }

    pub fn matcher(&self, patterns: &[String]) -> Result<Arc<Gitignore>> {
        let compile = || excludes::compile(patterns).map(Arc::new);
        self.matchers.get_now(patterns.to_vec(), compile)
    }

    /// Resolves the links in a path. Fails if a path inside the repository leads out of it.
    pub fn locate(&self, path: &Path) -> Result<PathBuf> {
        if path.symlink_metadata().is_err() {
            return Err(missing(path));
        }
        let is_inside = path.starts_with(&self.repository);
        let bound = if is_inside {
            &*self.repository
        } else {
            "/".as_ref()
        };
        walk::follow(path, &[bound])
    }
}

fn missing(path: &Path) -> Error {
    let siblings = path.parent().and_then(|folder| folder.read_dir().ok());
    let names = siblings.into_iter().flatten().flatten();
    let names: Vec<String> = names.flat_map(|e| e.file_name().into_string()).collect();
    let wanted = path.file_name().unwrap_or_default().to_string_lossy();
    let help = match crate::text::nearest(&wanted, names.iter().map(String::as_str)) {
        Some(nearest) => format!("did you mean `{nearest}`? If a build makes it, run that first"),
        None => "correct the path. If a build makes it, run that first".to_owned(),
    };
    Error::new(format!("`{}` does not exist", path.display())).help(help)
}
