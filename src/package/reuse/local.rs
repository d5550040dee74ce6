//! The last builds that `invoke` has made in this checkout. Nothing that is stored comes from them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::{BuildNotes, Earlier, Shelf, in_folder};
use crate::digest::Sha256;
use crate::error::{Context as _, Result};
use crate::log::OrLog as _;
use crate::name::Name;
use crate::package::handoff;

const LIST: &str = "builds.json";

/// A folder with the last zip of each of some targets.
pub struct LocalBuilds {
    folder: PathBuf,
    zips: BTreeMap<Name, (Sha256, BuildNotes)>,
}

impl LocalBuilds {
    /// Opens the folder and reads its list. If that is missing or damaged, the next build is made
    /// in full.
    pub fn open(folder: &Path) -> Result<Self> {
        fs_err::create_dir_all(folder)?;
        let list = fs_err::read(folder.join(LIST)).or_log("read the list of builds");
        let zips =
            list.and_then(|list| serde_json::from_slice(&list).or_log("parse the list of builds"));
        Ok(Self {
            folder: folder.to_owned(),
            zips: zips.unwrap_or_default(),
        })
    }

    pub fn earlier(&self) -> Earlier {
        let mut earlier = Earlier {
            shelf: Some(Shelf::Folder(self.folder.clone())),
            ..Earlier::default()
        };
        for (name, (sha256, notes)) in &self.zips {
            earlier.add_parts(name.as_str(), *sha256, notes);
        }
        earlier
    }

    /// Keeps a new zip in the place of the target's last one, and returns its path.
    pub fn keep(
        &mut self,
        name: &Name,
        zip: TempPath,
        sha256: Sha256,
        notes: BuildNotes,
    ) -> Result<PathBuf> {
        let path = in_folder(&self.folder, sha256);
        zip.persist(&path).context(|| "cannot keep the zip")?;
        self.zips.insert(name.clone(), (sha256, notes));
        Ok(path)
    }

    /// Writes the list, and deletes all that it does not name.
    pub fn save(&self) -> Result<()> {
        let mut kept = vec![handoff::write_json(&self.folder, LIST, &self.zips)?];
        for (sha256, notes) in self.zips.values() {
            let hashes = notes.installs.values().chain([sha256]);
            kept.extend(hashes.map(|sha256| in_folder(&self.folder, *sha256)));
        }
        for file in fs_err::read_dir(&self.folder)? {
            let path = file?.path();
            if !kept.contains(&path) {
                fs_err::remove_file(path)?;
            }
        }
        Ok(())
    }
}
