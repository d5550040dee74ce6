//! Listing a folder, through its links.

use std::fs::{DirEntry, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;

use super::blob::{Stamp, unreadable};
use crate::error::{Error, Result};
use crate::package::parallel;

/// The most entries that a walk visits. Links can make a small tree all but endless.
const MOST_ENTRIES: usize = 1_000_000;

/// Fewer folders than this are read sooner than a thread is started.
const FOLDERS_PER_THREAD: usize = 8;

pub struct WalkedFile {
    /// From the root of the walk, with `/` between its parts.
    pub name: String,
    pub path: PathBuf,
    pub stamp: Stamp,
}

struct Folder {
    /// Empty, or ends with `/`.
    name: String,
    path: PathBuf,
    /// The folders in which a link was followed on the way here.
    via: Vec<PathBuf>,
}

pub struct FolderWalk<'a> {
    /// With no link in it, like `repository`.
    pub root: &'a Path,
    pub repository: &'a Path,
    pub excludes: &'a Gitignore,
}

impl FolderWalk<'_> {
    /// Every file that is not excluded, sorted by name.
    pub fn files(&self) -> Result<Vec<WalkedFile>> {
        let mut files = Vec::new();
        let mut folders_seen = 0;
        let mut level = vec![Folder {
            name: String::new(),
            path: self.root.to_owned(),
            via: Vec::new(),
        }];
        while !level.is_empty() {
            folders_seen += level.len();
            if folders_seen + files.len() > MOST_ENTRIES {
                let root = self.root.display();
                return Err(Error::new(format!(
                    "`{root}` has more than {MOST_ENTRIES} files and folders"
                ))
                .help("check that it is the folder you meant, or add to `exclude`"));
            }
            let threads = parallel::cores().min(level.len() / FOLDERS_PER_THREAD);
            let listings = parallel::map(&level, threads, |folder| self.read(folder));
            level.clear();
            for listing in listings {
                let (found, folders) = listing?;
                files.extend(found);
                level.extend(folders);
            }
        }
        files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }

    fn read(&self, folder: &Folder) -> Result<(Vec<WalkedFile>, Vec<Folder>)> {
        let (mut files, mut folders) = (Vec::new(), Vec::new());
        let failed = |error| unreadable(&folder.path, &error);
        for entry in std::fs::read_dir(&folder.path).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let kind = entry.file_type().map_err(failed)?;
            let own_name = entry.file_name();
            let name = [&folder.name, &*own_name.to_string_lossy()].concat();
            // A dangling link may have stood for a folder, so `folder/` excludes it too.
            let is_dir = kind.is_dir() || (kind.is_symlink() && !entry.path().is_file());
            if self.excludes.matched(&name, is_dir).is_ignore() {
                continue;
            }
            if own_name.to_str().is_none() {
                return Err(refuse(
                    &entry.path(),
                    "has a name that is not UTF-8",
                    "rename",
                ));
            }
            let (path, metadata) = self.resolve(&entry, kind.is_symlink(), folder)?;
            if metadata.is_file() {
                let stamp = Stamp::from(&metadata);
                files.push(WalkedFile { name, path, stamp });
            } else if metadata.is_dir() {
                let mut via = folder.via.clone();
                via.extend(kind.is_symlink().then(|| folder.path.clone()));
                let name = name + "/";
                folders.push(Folder { name, path, via });
            } else {
                return Err(refuse(&path, "is a pipe, a socket or a device", "remove"));
            }
        }
        Ok((files, folders))
    }

    fn resolve(
        &self,
        entry: &DirEntry,
        is_link: bool,
        folder: &Folder,
    ) -> Result<(PathBuf, Metadata)> {
        let path = entry.path();
        if !is_link {
            let metadata = entry.metadata().map_err(|e| unreadable(&path, &e))?;
            return Ok((path, metadata));
        }
        let target = follow(&path, &[self.root, self.repository])?;
        let mut above = folder.via.iter().chain([&folder.path]);
        if above.any(|folder| folder.starts_with(&target)) {
            return Err(refuse(&path, "is a link that loops", "remove"));
        }
        let metadata = target.metadata().map_err(|e| unreadable(&target, &e))?;
        Ok((target, metadata))
    }
}

/// Where a link ends, which must be in one of the `bounds`.
pub fn follow(link: &Path, bounds: &[&Path]) -> Result<PathBuf> {
    let target = link.canonicalize().map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => {
            let target = link.read_link().unwrap_or_default();
            let fault = format!("is a link to `{}`, which does not exist", target.display());
            refuse(link, &fault, "mend")
        }
        _ if error.raw_os_error() == Some(nix::errno::Errno::ELOOP as i32) => {
            refuse(link, "is a link that loops", "remove")
        }
        _ => unreadable(link, &error),
    })?;
    // A checkout keeps its token under `.git`.
    let mut insides = bounds.iter().filter_map(|b| target.strip_prefix(b).ok());
    if insides.any(|inside| inside.iter().all(|part| part != ".git")) {
        return Ok(target);
    }
    let (link, target) = (link.display(), target.display());
    Err(Error::new(format!(
        "`{link}` is a link that leads out of the repository, to `{target}`"
    ))
    .help("add the link to `exclude`; to ship what it points at, name that in `include`"))
}

fn refuse(path: &Path, fault: &str, remedy: &str) -> Error {
    Error::new(format!("`{}` {fault}", path.display()))
        .help(format!("{remedy} it, or add it to `exclude`"))
}
