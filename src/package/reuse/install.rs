//! Keeps the `node_modules` that a bundle is built from, as a zip, and puts them back.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write as _;
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use indicatif::ProgressBar;
use walkdir::WalkDir;

use super::Earlier;
use crate::digest::Sha256;
use crate::error::{Context as _, Error, Result};
use crate::log::OrLog as _;
use crate::package::archive::Archiver;
use crate::package::contents::ZipEntry;
use crate::package::files::{Blob, Stamp};
use crate::package::parallel;

const MODULES: &str = "node_modules";
/// The entry that lists the symbolic links, as JSON from each one's path to its target.
const LINKS: &str = ".links.json";

impl Earlier {
    /// Gives `root` its `node_modules`: those that were kept under `key`, or else those that `install`
    /// makes. Returns the hash under which they are kept, if they could be.
    pub(in crate::package) fn install(
        &self,
        key: &str,
        root: &Path,
        install: impl FnOnce() -> Result<()>,
    ) -> Result<Option<Sha256>> {
        if let Some(&sha256) = self.installs.get(key)
            && let Some(entries) = self.entries(&self.install_zip(sha256))
        {
            unpack(&entries, root)?;
            return Ok(Some(sha256));
        }
        install()?;
        Ok(self.keep(root).or_log("keep the installed packages"))
    }

    fn keep(&self, root: &Path) -> Result<Sha256> {
        let (mut entries, mut links) = (Vec::new(), BTreeMap::new());
        // A package manager keeps its own notes there, with times and paths in them.
        let is_note = |entry: &walkdir::DirEntry| {
            entry.file_name().as_encoded_bytes().starts_with(b".")
                && entry
                    .path()
                    .parent()
                    .is_some_and(|folder| folder.ends_with(MODULES))
        };
        let walk = WalkDir::new(root).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !is_note(entry)) {
            let entry = entry.context(|| "cannot list the installed packages")?;
            let inside = entry.path().strip_prefix(root).unwrap_or(entry.path());
            if entry.file_type().is_dir() || inside.iter().all(|part| part != MODULES) {
                continue;
            }
            let name = inside
                .to_str()
                .ok_or_else(|| Error::new("a name is not UTF-8"))?;
            if entry.path_is_symlink() {
                let target = fs_err::read_link(entry.path())?;
                if target.is_absolute() {
                    return Err(Error::new(format!("`{name}` links to an absolute path")));
                }
                links.insert(name.to_owned(), target);
            } else {
                let stamp = Stamp::from(&fs_err::metadata(entry.path())?);
                let blob = Blob::on_disk(entry.path().to_owned(), stamp);
                entries.push(ZipEntry::new(name.to_owned(), Arc::new(blob)));
            }
        }
        let links = serde_json::to_vec(&links).context(|| "cannot list the links")?;
        entries.push(ZipEntry::new(
            LINKS.into(),
            Arc::new(Blob::in_memory(links)),
        ));
        let mut zip = Vec::new();
        let sha256 =
            Archiver::new(root.to_owned()).write(&entries, &mut zip, &ProgressBar::hidden())?;
        self.put(&self.install_zip(sha256), zip)?;
        Ok(sha256)
    }
}

fn unpack(entries: &[ZipEntry], root: &Path) -> Result<()> {
    let Some((links, files)) = entries.split_last().filter(|(last, _)| last.path == LINKS) else {
        return Err(Error::new("the kept packages have no list of links"));
    };
    let links: BTreeMap<String, PathBuf> =
        serde_json::from_slice(links.blob.read(&mut Vec::new())?)
            .context(|| "cannot read the links of the kept packages")?;
    let paths = files.iter().map(|file| &file.path).chain(links.keys());
    let mut folders = BTreeSet::new();
    for path in paths.map(Path::new) {
        if !path
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
        {
            return Err(Error::new(format!(
                "`{}` is outside the install",
                path.display()
            )));
        }
        folders.extend(path.parent());
    }
    for folder in folders {
        fs_err::create_dir_all(root.join(folder))?;
    }
    let shares: Vec<&[ZipEntry]> = files.chunks(256).collect();
    let written = parallel::map(&shares, parallel::cores(), |share| {
        let mut buffer = Vec::new();
        for file in *share {
            let mut options = std::fs::File::options();
            options.write(true).create_new(true);
            options.mode(if file.is_executable() { 0o755 } else { 0o644 });
            let content = file.blob.read(&mut buffer)?;
            let made = options.open(root.join(&file.path));
            made.and_then(|mut made| made.write_all(content))
                .context(|| format!("cannot unpack `{}`", file.path))?;
        }
        Ok(())
    });
    written.into_iter().collect::<Result<()>>()?;
    // Last, so that no file is written through a link.
    for (path, target) in links {
        fs_err::os::unix::fs::symlink(target, root.join(path))?;
    }
    Ok(())
}
