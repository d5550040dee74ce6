//! Takes what an earlier build has made, in place of making it again.
//!
//! Each reusable part has a **key**: a digest of all that decides its bytes. An artifact's
//! [`BuildNotes`] name its keys, so a later build with the same key finds the part in that zip.

mod install;
mod key;
mod local;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, mpsc};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tracing::debug;

pub use self::key::{Key, settings_in};
pub use self::local::LocalBuilds;
use super::Artifact;
use super::archive;
use super::contents::{UNZIPPED_LIMIT, ZipEntry};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::memo::Memo;
use crate::store::Store;

/// The store's folder of installed packages that bundles are built from.
const INSTALLS: &str = "_installs/";

/// What a later build can take from an artifact's. This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildNotes {
    /// The key of the whole zip.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dependencies: Option<Dependencies>,
    /// By key, the hash of each zip of installed packages that it was bundled from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub installs: BTreeMap<String, Sha256>,
}

/// The entries of a zip that its builder installed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependencies {
    pub key: String,
    /// Ranges of entries by index, without their ends: `[2, 5]` is entries 2, 3 and 4.
    pub entries: Vec<[usize; 2]>,
}

impl BuildNotes {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Dependencies {
    /// `indexes` are those of the entries in their zip, in ascending order.
    pub fn new(key: String, indexes: impl Iterator<Item = usize>) -> Self {
        let mut entries: Vec<[usize; 2]> = Vec::new();
        for index in indexes {
            match entries.last_mut() {
                Some([_, end]) if *end == index => *end += 1,
                _ => entries.push([index, index + 1]),
            }
        }
        Self { key, entries }
    }
}

/// The hash in a store key of the form `_installs/HASH.zip`. None for any other key.
pub fn install_at(store: &Store, key: &str) -> Option<Sha256> {
    Sha256::from_hex(
        key.strip_prefix(&store.key(INSTALLS))?
            .strip_suffix(".zip")?,
    )
}

/// The earlier builds that a run may take from. The default has none, and keeps nothing for later.
#[derive(Default)]
pub struct Earlier {
    shelf: Option<Shelf>,
    dependencies: HashMap<String, (EarlierZip, Dependencies)>,
    /// The zips of the pull request's last plan, which are still being looked up as the builds begin.
    planned: Option<PlannedZips>,
    installs: HashMap<String, Sha256>,
    fetched: Memo<Sha256, Option<Bytes>>,
}

type PlannedZips = LazyLock<Vec<Artifact>, Box<dyn FnOnce() -> Vec<Artifact> + Send>>;

/// Where earlier zips are.
enum Shelf {
    /// Builds run on threads of their own, which reach the store through the handle.
    Store(Store, Handle),
    /// Each is `HASH.zip` there.
    Folder(PathBuf),
}

#[derive(Clone)]
struct EarlierZip {
    key: String,
    sha256: Sha256,
}

impl Earlier {
    pub fn in_store(store: &Store) -> Self {
        Self {
            shelf: Some(Shelf::Store(store.clone(), Handle::current())),
            ..Self::default()
        }
    }

    /// Offers the dependencies of an artifact that an apply has written into a history.
    pub fn add_applied(&mut self, artifact: &Artifact) {
        if let Some(key) = artifact.key() {
            self.add_parts(key, artifact.sha256, &artifact.notes);
        }
    }

    /// Takes the artifacts of the last plan of the pull request that is being planned, whenever they
    /// are sent. A build that needs them waits until then, or until the sender is dropped.
    pub fn expect_planned(&mut self) -> mpsc::Sender<Vec<Artifact>> {
        let (sender, receiver) = mpsc::channel();
        self.planned = Some(LazyLock::new(Box::new(move || {
            receiver.recv().unwrap_or_default()
        })));
        sender
    }

    fn add_parts(&mut self, key: &str, sha256: Sha256, notes: &BuildNotes) {
        self.installs.extend(notes.installs.clone());
        if let Some(part) = notes.dependencies.clone() {
            let key = key.to_owned();
            self.dependencies
                .insert(part.key.clone(), (EarlierZip { key, sha256 }, part));
        }
    }

    /// Whether a later run can take anything from this one.
    pub(super) fn is_kept(&self) -> bool {
        self.shelf.is_some()
    }

    /// The dependencies with this key, compressed as they are in an earlier zip.
    pub(super) fn dependencies(&self, key: &str) -> Option<Vec<ZipEntry>> {
        let (zip, part) = self.dependencies.get(key)?;
        let mut all = self.entries(zip)?;
        let (mut index, mut runs) = (0, part.entries.iter().peekable());
        all.retain(|_entry| {
            runs.next_if(|[_, end]| *end <= index);
            index += 1;
            runs.peek().is_some_and(|[start, _]| *start < index)
        });
        Some(all)
    }

    /// All the entries of the zip with this key, and its notes.
    pub(super) fn whole(&self, key: &str) -> Option<(Vec<ZipEntry>, BuildNotes)> {
        let mut planned = self.planned.as_ref()?.iter();
        let found = planned.find(|artifact| artifact.notes.whole.as_deref() == Some(key))?;
        let (key, sha256) = (found.key()?.to_owned(), found.sha256);
        Some((
            self.entries(&EarlierZip { key, sha256 })?,
            found.notes.clone(),
        ))
    }

    /// Reads an earlier zip's entries. None if the zip has gone or does not match its hash; the
    /// build is then made in full.
    fn entries(&self, zip: &EarlierZip) -> Option<Vec<ZipEntry>> {
        let fetch = || self.fetch(zip).or_log("fetch an earlier zip");
        archive::entries(&self.fetched.get_now(zip.sha256, fetch)?).or_log("read an earlier zip")
    }

    fn fetch(&self, EarlierZip { key, sha256 }: &EarlierZip) -> Result<Bytes> {
        debug!("reading {key}, to take what an earlier build has made");
        let bytes = match &self.shelf {
            Some(Shelf::Store(store, runtime)) => {
                runtime.block_on(store.get(key, UNZIPPED_LIMIT))?
            }
            Some(Shelf::Folder(folder)) => Some(fs_err::read(in_folder(folder, *sha256))?),
            None => None,
        };
        let bytes = bytes.filter(|bytes| Sha256::of(bytes) == *sha256);
        bytes
            .map(Bytes::from)
            .ok_or_else(|| Error::new(format!("`{key}` does not have its hash")))
    }

    fn install_zip(&self, sha256: Sha256) -> EarlierZip {
        let path = format!("{INSTALLS}{sha256}.zip");
        let key = match &self.shelf {
            Some(Shelf::Store(store, _)) => store.key(&path),
            _ => path,
        };
        EarlierZip { key, sha256 }
    }

    fn put(&self, zip: &EarlierZip, bytes: Vec<u8>) -> Result<()> {
        match &self.shelf {
            Some(Shelf::Store(store, runtime)) => {
                runtime.block_on(store.put_bytes(&zip.key, bytes)).map(drop)
            }
            Some(Shelf::Folder(folder)) => Ok(fs_err::write(in_folder(folder, zip.sha256), bytes)?),
            None => Ok(()),
        }
    }
}

fn in_folder(folder: &Path, sha256: Sha256) -> PathBuf {
    folder.join(format!("{sha256}.zip"))
}
