//! What was applied on a stack: numbered entries that are only ever added to.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::entry::{HistoryEntry, Progress};
use super::stored_artifact::StoredArtifacts;
use super::{upgrade, versioned};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::store::Store;

const MAX_BYTES: u64 = 64 << 20;
const READS_AT_ONCE: usize = 16;
/// How many keys S3 lists in one reply.
const PAGE: usize = 1000;

/// One stack's history, as far as this run has read it.
pub struct History {
    store: Store,
    folder: String,
    len: AtomicUsize,
    /// The entries that have been read or written, by number. An entry never changes.
    known: Mutex<HashMap<usize, HistoryEntry>>,
}

impl History {
    pub async fn open(store: &Store, stack: &Name) -> Result<Self> {
        let folder = store.key(&format!("_history/{stack}/"));
        let history = Self {
            store: store.clone(),
            len: AtomicUsize::new(0),
            known: Mutex::default(),
            folder,
        };
        history.len.store(history.find_end().await?, Relaxed);
        Ok(history)
    }

    /// Takes in the entries that other runs have added since this history was read.
    pub async fn refresh(&self) -> Result<()> {
        while self.has_grown().await? {
            self.len.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    /// The number of the last entry. The requests grow with the logarithm of that number.
    async fn find_end(&self) -> Result<usize> {
        let Some(mut end) = self.last_listed(Some(0)).await? else {
            return Ok(self.last_listed(None).await?.unwrap_or(0));
        };
        let mut step = 1;
        while end % PAGE == PAGE - 1 {
            let page = end / PAGE + step;
            match self.store.head(&self.key(page * PAGE + PAGE - 1)).await? {
                Some(_) => (end, step) = (page * PAGE + PAGE - 1, step * 2),
                None if step > 1 => step = 1,
                None => match self.last_listed(Some(page)).await? {
                    Some(last) => end = last,
                    None => break,
                },
            }
        }
        Ok(end)
    }

    /// The highest number among the nth thousand of entries, or among them all.
    async fn last_listed(&self, page: Option<usize>) -> Result<Option<usize>> {
        let digits = page.map(|page| format!("{page:05}")).unwrap_or_default();
        let listed = self.store.list(&format!("{}{digits}", self.folder)).await?;
        let number = |key: &str| {
            key.strip_prefix(&self.folder)?
                .strip_suffix(".json")?
                .parse()
                .ok()
        };
        Ok(listed.iter().filter_map(|one| number(&one.key)).max())
    }

    /// The number of the last entry.
    pub fn position(&self) -> usize {
        self.len.load(Relaxed)
    }

    pub async fn last(&self) -> Result<Option<HistoryEntry>> {
        self.latest(Some).await
    }

    pub async fn progress(&self) -> Result<Progress> {
        self.progress_at(self.position()).await
    }

    /// How far the stack had come when its history had this many entries.
    pub async fn progress_at(&self, position: usize) -> Result<Progress> {
        match position.min(self.position()) {
            0 => Ok(Progress::default()),
            number => Ok(self.entry(number).await?.progress),
        }
    }

    /// The entries after a position, oldest first.
    pub async fn since(&self, position: usize) -> Result<Vec<HistoryEntry>> {
        self.between(position, self.position()).await
    }

    /// The entries after one position and up to another, oldest first.
    pub async fn between(&self, from: usize, to: usize) -> Result<Vec<HistoryEntry>> {
        let reads =
            stream::iter(from + 1..=to.min(self.position())).map(|number| self.entry(number));
        reads.buffered(READS_AT_ONCE).try_collect().await
    }

    /// The newest entry from which `pick` gets something. It reads little further back than that.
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
                if let Some(found) = pick(entry?) {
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
        if let (false, Some(last)) = (entry.is_apply(), self.last().await?) {
            entry.last_apply = last
                .is_apply()
                .then_some(self.position())
                .or(last.last_apply);
        }
        let key = self.key(self.position() + 1);
        let added = self
            .store
            .claim(&key, versioned::write_as(upgrade::HISTORY_VERSION, &entry)?)
            .await?;
        self.len.fetch_add(1, Relaxed);
        if added {
            self.known().insert(self.position(), entry);
        }
        Ok(added)
    }

    /// For how an apply ended, which is true whatever other runs have added.
    pub async fn append(&self, entry: &HistoryEntry) -> Result<()> {
        while !self.try_append(entry).await? {}
        Ok(())
    }

    fn known(&self) -> MutexGuard<'_, HashMap<usize, HistoryEntry>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn entry(&self, number: usize) -> Result<HistoryEntry> {
        if let Some(entry) = self.known().get(&number) {
            return Ok(entry.clone());
        }
        let entry = self.read(number).await?;
        self.known().insert(number, entry.clone());
        Ok(entry)
    }

    async fn read(&self, number: usize) -> Result<HistoryEntry> {
        let key = self.key(number);
        let place = self.store.locate(&key);
        match self.store.get(&key, MAX_BYTES).await? {
            Some(bytes) => upgrade::history_entry(&bytes, &place),
            None => Err(
                Error::new(format!("`{place}` is missing from the stack's history"))
                    .detail("Without it, a plan that is spent could pass for a new one.")
                    .help("restore it, and keep lifecycle rules off `_history/`"),
            ),
        }
    }

    fn key(&self, number: usize) -> String {
        format!("{}{number:08}.json", self.folder)
    }
}
