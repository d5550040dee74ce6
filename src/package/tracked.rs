//! The files that git tracks, which are the same in every checkout of a commit.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use crate::git;
use crate::memo::Memo;

/// Sorted absolute paths. There are none outside a repository, or without git.
pub struct Tracked(Vec<Vec<u8>>);

impl Tracked {
    pub fn of(repository: &Path) -> Arc<Self> {
        static LISTED: LazyLock<Memo<PathBuf, Arc<Tracked>>> = LazyLock::new(Memo::default);
        LISTED.get_now(repository.to_owned(), || {
            let names = ask_git(repository).unwrap_or_default();
            let names = names.split(|byte| *byte == 0).filter(|n| !n.is_empty());
            let paths = names.map(|name| repository.join(OsStr::from_bytes(name)));
            let mut paths: Vec<_> = paths.map(|path| bytes(&path).to_vec()).collect();
            paths.sort();
            paths.dedup();
            Arc::new(Self(paths))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, file: &Path) -> bool {
        let found = self.0.binary_search_by(|path| path[..].cmp(bytes(file)));
        found.is_ok()
    }

    pub fn under(&self, folder: &Path) -> impl Iterator<Item = &Path> {
        let prefix = bytes(&folder.join("")).to_vec();
        let start = self.0.partition_point(|path| *path < prefix);
        let paths = self.0[start..].iter();
        let paths = paths.take_while(move |path| path.starts_with(&prefix));
        paths.map(|path| Path::new(OsStr::from_bytes(path)))
    }
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

fn ask_git(repository: &Path) -> Option<Vec<u8>> {
    if !repository.join(".git").exists() {
        return None;
    }
    let mut list = git::command(repository);
    list.args(["-c", "core.fsmonitor=false"]);
    list.args(["ls-files", "-z", "--recurse-submodules"]);
    git::bytes(&mut list)
        .inspect_err(|why| {
            tracing::debug!("`git ls-files` failed, so no file counts as tracked: {why}");
        })
        .ok()
}
