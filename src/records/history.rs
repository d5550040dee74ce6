//! What was applied on a stack: numbered entries that are only ever added to.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::join_all;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::entry::{HistoryEntry, Progress};
use super::stored_artifact::StoredArtifacts;
use super::{numbered, upgrade, versioned};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::package::Artifact;
use crate::store::Store;

const MAX_BYTES: u64 = 64 << 20;
/// Once so much has been read, only the newest entries stay in memory.
const BYTES_KEPT: usize = 4 << 20;
const READS_AT_ONCE: usize = 16;

/// One stack's history, as far as this run has read it.
#[derive(Clone)]
pub struct History {
    store: Store,
    folder: String,
    len: Arc<AtomicUsize>,
    known: Arc<Mutex<KnownEntries>>,
}

/// Some of the entries that have been read or written. An entry never changes.
#[derive(Default)]
struct KnownEntries {
    by_number: HashMap<usize, Arc<HistoryEntry>>,
    /// The size of those that were read, as they are stored.
    bytes: usize,
}

impl History {
    pub async fn open(store: &Store, stack: &Name) -> Result<Self> {
        let history = Self {
            store: store.clone(),
            folder: store.key(&format!("_history/{stack}/")),
            len: Arc::default(),
            known: Arc::default(),
        };
        history
            .len
            .store(numbered::last(store, &history.folder).await?, Relaxed);
        Ok(history)
    }

    /// The same history, reached with another role's store. Each sees what the other reads and adds.
    pub fn through(&self, store: &Store) -> Self {
        Self {
            store: store.clone(),
            ..self.clone()
        }
    }

    /// Takes in the entries that other runs have added since this history was read.
    pub async fn refresh(&self) -> Result<()> {
        loop {
            let next = self.position() + 1;
            if self.store.head(&self.key(next)).await?.is_none() {
                return Ok(());
            }
            self.len.fetch_max(next, Relaxed);
        }
    }

    pub(super) fn store(&self) -> &Store {
        &self.store
    }

    /// The number of the last entry.
    pub fn position(&self) -> usize {
        self.len.load(Relaxed)
    }

    pub async fn last(&self) -> Result<Option<HistoryEntry>> {
        self.latest(Some).await
    }

    /// The digest that the last entry has of one of the stack's inputs.
    pub async fn last_input(&self, label: &str) -> Result<Option<String>> {
        for number in (1..=self.position()).rev() {
            let entry = self.shared_entry(number).await?;
            if !entry.late {
                return Ok(entry
                    .inputs
                    .as_ref()
                    .and_then(|inputs| inputs.get(label).cloned()));
            }
        }
        Ok(None)
    }

    pub async fn progress(&self) -> Result<Progress> {
        self.progress_at(self.position()).await
    }

    /// How far the stack had come when its history had this many entries.
    pub async fn progress_at(&self, position: usize) -> Result<Progress> {
        match position.min(self.position()) {
            0 => Ok(Progress::default()),
            number => Ok(self.shared_entry(number).await?.progress.clone()),
        }
    }

    /// The entries after a position, oldest first.
    pub async fn since(&self, position: usize) -> Result<Vec<HistoryEntry>> {
        self.between(position, self.position()).await
    }

    /// The entries after one position and up to another, oldest first.
    pub async fn between(&self, from: usize, to: usize) -> Result<Vec<HistoryEntry>> {
        self.scan(from + 1..=to.min(self.position()))
            .try_collect()
            .await
    }

    /// The entries with these numbers, one after another, for a reader that need not hold them all.
    pub fn scan(
        &self,
        numbers: impl Iterator<Item = usize>,
    ) -> impl Stream<Item = Result<HistoryEntry>> {
        let reads = stream::iter(numbers).map(|number| self.entry(number));
        reads.buffered(READS_AT_ONCE)
    }

    /// How many entries had been added by the end of a second, which is as exact as `history` prints.
    pub async fn position_at(&self, time: Timestamp) -> Result<usize> {
        let (mut known, mut at_most) = (0, self.position());
        while known < at_most {
            let middle = (known + at_most).div_ceil(2);
            if self.entry(middle).await?.time.as_second() <= time.as_second() {
                known = middle;
            } else {
                at_most = middle - 1;
            }
        }
        Ok(known)
    }

    /// The newest entry from which `pick` gets something, late ones aside. It reads little further back
    /// than that.
    pub async fn latest<T>(
        &self,
        mut pick: impl FnMut(HistoryEntry) -> Option<T>,
    ) -> Result<Option<T>> {
        let (mut numbers, mut at_once) = ((1..self.position() + 1).rev(), 1);
        while numbers.len() > 0 {
            let reads = numbers
                .by_ref()
                .take(at_once)
                .map(|number| self.entry(number));
            for entry in join_all(reads).await {
                if let Some(found) = Some(entry?).filter(|entry| !entry.late).and_then(&mut pick) {
                    return Ok(Some(found));
                }
            }
            at_once = READS_AT_ONCE.min(at_once * 2);
        }
        Ok(None)
    }

    /// The newest entry that is part of an apply.
    pub async fn last_apply(&self) -> Result<Option<HistoryEntry>> {
        match self.last().await? {
            Some(last) if last.is_apply() => Ok(Some(last)),
            Some(last) => match last.last_apply {
                Some(number) => self.entry(number).await.map(Some),
                None => Ok(None),
            },
            None => Ok(None),
        }
    }

    /// The newest entry whose artifacts went live.
    pub async fn last_deployment(&self) -> Result<Option<HistoryEntry>> {
        self.latest(|entry| entry.is_deployment().then_some(entry))
            .await
    }

    /// The artifacts of the last deployment; none before the first.
    pub async fn deployed(&self) -> Result<StoredArtifacts> {
        let last = self.last_deployment().await?;
        Ok(last.map(|entry| entry.artifacts).unwrap_or_default())
    }

    /// The newest artifact with this name and hash that the stack was given, or that one replaced.
    pub async fn artifact(&self, name: &Name, sha256: Sha256) -> Result<Option<Artifact>> {
        let pick = |mut entry: HistoryEntry| {
            let stored = entry.artifacts.remove(name)?;
            let mut both = [stored.artifact]
                .into_iter()
                .chain(stored.replaces.map(|old| *old));
            both.find(|artifact| artifact.sha256 == sha256)
        };
        self.latest(pick).await
    }

    /// The artifacts of the last apply that began, however it ended.
    pub async fn last_attempted(&self) -> Result<StoredArtifacts> {
        let last = self.latest(|entry| Some(entry.artifacts)).await?;
        Ok(last.unwrap_or_default())
    }

    /// Whether another run has added an entry since this history was read.
    pub async fn has_grown(&self) -> Result<bool> {
        Ok(self
            .store
            .head(&self.key(self.position() + 1))
            .await?
            .is_some())
    }

    /// False if another run has added an entry since this history was read.
    pub async fn try_append(&self, entry: &HistoryEntry) -> Result<bool> {
        let mut entry = entry.clone();
        if (entry.late || !entry.is_apply()) && self.position() > 0 {
            let last = self.entry(self.position()).await?;
            entry.last_apply = if last.is_apply() && !last.late {
                Some(self.position())
            } else {
                last.last_apply
            };
            if entry.late {
                entry.progress = last.progress;
            }
        }
        let number = self.position() + 1;
        let key = self.key(number);
        let added = self
            .store
            .claim(&key, versioned::write_as(upgrade::HISTORY_VERSION, &entry)?)
            .await?;
        self.len.fetch_max(number, Relaxed);
        if added {
            self.known().by_number.insert(number, entry.into());
        }
        Ok(added)
    }

    /// Adds how an apply ended. If another run has added an entry since it began, that one is newer, so
    /// this is marked as late and the history does not go back.
    pub async fn append(&self, entry: &HistoryEntry) -> Result<()> {
        let mut entry = entry.clone();
        while !self.try_append(&entry).await? {
            (entry.late, entry.time) = (true, Timestamp::now());
        }
        Ok(())
    }

    fn known(&self) -> MutexGuard<'_, KnownEntries> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn entry(&self, number: usize) -> Result<HistoryEntry> {
        self.shared_entry(number).await.map(Arc::unwrap_or_clone)
    }

    async fn shared_entry(&self, number: usize) -> Result<Arc<HistoryEntry>> {
        if let Some(entry) = self.known().by_number.get(&number) {
            return Ok(entry.clone());
        }
        let key = self.key(number);
        let place = self.store.locate(&key);
        match self.store.get(&key, MAX_BYTES).await? {
            Some(bytes) => {
                let (entry, mut known) = (
                    Arc::new(upgrade::history_entry(&bytes, &place)?),
                    self.known(),
                );
                known.bytes += bytes.len();
                if known.bytes <= BYTES_KEPT || number + 3 > self.position() {
                    known.by_number.insert(number, entry.clone());
                }
                Ok(entry)
            }
            None => Err(
                Error::new(format!("`{place}` is missing from the stack's history"))
                    .detail("Without it, a plan that has been applied could pass for a new one.")
                    .help("restore it, and keep lifecycle rules off `_history/`"),
            ),
        }
    }

    fn key(&self, number: usize) -> String {
        numbered::key(&self.folder, number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{self, Project};
    use crate::records::entry::{HistoryEvent, Mark};
    use crate::records::samples::{artifacts, entry};
    use crate::records::stored_artifact::ArtifactRole;

    #[tokio::test]
    async fn an_end_that_is_written_after_a_newer_apply_does_not_take_the_history_back() {
        let folder = tempfile::tempdir().unwrap();
        let project: Project = config::from_text(
            &folder.path().join("lambdaseal.toml"),
            "[stacks.prod]\ndir = '.'".into(),
        )
        .unwrap();
        let store = Store::of_project(&project).await.unwrap();
        let open = async || {
            History::open(&store, &Name::new("prod").unwrap())
                .await
                .unwrap()
        };
        let of = |event, commit: &str| {
            let mut entry = entry(event, commit);
            entry.artifacts = artifacts(&[("orders", commit, ArtifactRole::Deployed)]);
            entry.progress.reached = Some(Mark {
                commit: commit.into(),
                pull: None,
                time: entry.time,
            });
            entry
        };
        let stalled = open().await;
        assert!(
            stalled
                .try_append(&of(HistoryEvent::Started, "old"))
                .await
                .unwrap()
        );
        let newer = open().await;
        assert!(
            newer
                .try_append(&of(HistoryEvent::Started, "new"))
                .await
                .unwrap()
        );
        newer
            .append(&of(HistoryEvent::Applied, "new"))
            .await
            .unwrap();
        stalled
            .append(&of(HistoryEvent::Applied, "old"))
            .await
            .unwrap();

        for _ in 0..2 {
            let history = open().await;
            assert_eq!(
                history.progress().await.unwrap().reached_commit(),
                Some("new")
            );
            assert_eq!(
                history.deployed().await.unwrap()["orders"]
                    .sources
                    .as_deref(),
                Some("new")
            );
            assert_eq!(
                history.last_apply().await.unwrap().unwrap().plan_id,
                entry(HistoryEvent::Applied, "new").plan_id
            );
            assert!(
                history
                    .try_append(&of(HistoryEvent::Unchanged, "new"))
                    .await
                    .unwrap()
            );
        }
    }
}
