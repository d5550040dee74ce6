//! What was applied on a stack: numbered entries that are only ever added to.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::place::Place;
use super::stored_artifact::StoredArtifacts;
use super::versioned;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::store::Store;

pub const VERSION: u32 = 2;
const MAX_BYTES: u64 = 64 << 20;
const READS_AT_ONCE: usize = 16;
/// How many keys S3 lists in one reply.
const PAGE: usize = 1000;

/// A digest of each thing that a stack is planned from, by a name for people.
pub type Inputs = BTreeMap<String, String>;

/// One step of an apply, or a run that found nothing to apply. This is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HistoryEntry {
    pub version: u32,
    pub event: Event,
    /// None if no record was needed.
    pub plan_id: Option<Sha256>,
    /// The records of the other pull requests that the run covered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub with: Vec<Sha256>,
    pub time: Timestamp,
    /// The record's commit: for a pull request, its head.
    pub commit: Option<String>,
    pub pull: Option<u64>,
    pub actor: Option<String>,
    pub run_url: Option<String>,
    #[serde(default)]
    pub run_id: Option<u64>,
    /// As they were handed to the tool.
    pub artifacts: StoredArtifacts,
    /// None in version 1, like all that follows.
    #[serde(default)]
    pub place: Option<Place>,
    /// The commit that was checked out for the run, or for the first try of a resumed apply.
    #[serde(default)]
    pub checkout: Option<String>,
    /// By record, the commit at which the branch came to hold what that record shows.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub merged_as: BTreeMap<Sha256, String>,
    /// The record of the plan that Terraform was given, if that had changes. The reviewed records
    /// do not tell what an apply did, since the state may have moved after they were made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub done: Option<Sha256>,
    /// As it stands after this entry, so that the last entry alone tells it.
    #[serde(default)]
    pub progress: Progress,
    /// Only where the entry settles a commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Inputs>,
    /// For a run that applied nothing, the number of the newest entry of an apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_apply: Option<usize>,
}

/// How far along its branch a stack has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The newest commit that a run has begun to apply. No run goes back from it.
    pub reached: Option<Mark>,
    /// The newest commit that the stack was made to match. The next run covers all that follows it.
    pub settled: Option<Mark>,
    /// Commits that were reached lately and that `reached` does not hold, as after an apply of a
    /// hotfix branch. No run goes back from these either.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diverged: Vec<Mark>,
}

impl Progress {
    /// The commits that no run goes back from, newest first.
    pub fn marks(&self) -> impl Iterator<Item = &Mark> {
        self.reached.iter().chain(&self.diverged)
    }
}

/// A commit, and when the stack came to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub commit: String,
    pub pull: Option<u64>,
    pub time: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    /// The gate passed and `apply` began.
    Started,
    Applied,
    Failed,
    /// The gate passed, and the apply was left to the user's own step.
    Verified,
    /// The stack matched the commit already.
    Unchanged,
    /// The stack was not planned, because nothing that it is planned from had changed.
    Skipped,
}

impl HistoryEntry {
    pub fn is_under(&self, id: Sha256) -> bool {
        self.records().any(|one| one == id)
    }

    /// Every record that the run covered.
    pub fn records(&self) -> impl Iterator<Item = Sha256> {
        self.plan_id.iter().chain(&self.with).copied()
    }

    /// The record of what the run did. In version 1 that had to be the reviewed plan.
    pub fn done_record(&self) -> Option<Sha256> {
        self.done.or(self.plan_id.filter(|_| self.version == 1))
    }

    /// Whether it is part of an apply, and not a run that had nothing to change.
    pub fn is_apply(&self) -> bool {
        !matches!(self.event, Event::Unchanged | Event::Skipped)
    }

    pub fn is_start(&self) -> bool {
        matches!(self.event, Event::Started | Event::Verified)
    }

    /// Whether its artifacts are taken to have gone live.
    pub fn is_deployment(&self) -> bool {
        !matches!(self.event, Event::Started | Event::Failed)
    }
}

pub struct History {
    store: Store,
    folder: String,
    len: usize,
    /// The entries that have been read or written, by number. An entry never changes.
    known: Mutex<HashMap<usize, HistoryEntry>>,
}

impl History {
    pub async fn open(store: &Store, stack: &Name) -> Result<Self> {
        let folder = store.key(&format!("_history/{stack}/"));
        let mut history = Self {
            store: store.clone(),
            len: 0,
            known: Mutex::default(),
            folder,
        };
        history.len = history.find_end().await?;
        Ok(history)
    }

    /// Takes in the entries that other runs have added since this history was read.
    pub async fn refresh(&mut self) -> Result<()> {
        while self.has_grown().await? {
            self.len += 1;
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
        self.len
    }

    pub async fn last(&self) -> Result<Option<HistoryEntry>> {
        self.latest(Some).await
    }

    pub async fn progress(&self) -> Result<Progress> {
        self.progress_at(self.len).await
    }

    /// How far the stack had come when its history had this many entries.
    pub async fn progress_at(&self, position: usize) -> Result<Progress> {
        match position.min(self.len) {
            0 => Ok(Progress::default()),
            number => Ok(self.entry(number).await?.progress),
        }
    }

    /// The entries after a position, oldest first.
    pub async fn since(&self, position: usize) -> Result<Vec<HistoryEntry>> {
        self.between(position, self.len).await
    }

    /// The entries after one position and up to another, oldest first.
    pub async fn between(&self, from: usize, to: usize) -> Result<Vec<HistoryEntry>> {
        let reads = stream::iter(from + 1..=to.min(self.len)).map(|number| self.entry(number));
        reads.buffered(READS_AT_ONCE).try_collect().await
    }

    /// The newest entry from which `pick` gets something. It reads little further back than that.
    pub async fn latest<T>(
        &self,
        mut pick: impl FnMut(HistoryEntry) -> Option<T>,
    ) -> Result<Option<T>> {
        let (mut numbers, mut at_once) = ((1..self.len + 1).rev(), 1);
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
        Ok(self.store.head(&self.key(self.len + 1)).await?.is_some())
    }

    /// False if another run has added an entry since this history was read.
    pub async fn try_append(&mut self, entry: &HistoryEntry) -> Result<bool> {
        let mut entry = entry.clone();
        if let (false, Some(last)) = (entry.is_apply(), self.last().await?) {
            entry.last_apply = last.is_apply().then_some(self.len).or(last.last_apply);
        }
        let key = self.key(self.len + 1);
        let added = self.store.claim(&key, versioned::write(&entry)?).await?;
        self.len += 1;
        if added {
            self.known().insert(self.len, entry);
        }
        Ok(added)
    }

    /// For how an apply ended, which is true whatever other runs have added.
    pub async fn append(&mut self, entry: &HistoryEntry) -> Result<()> {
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
            Some(bytes) => versioned::read(&bytes, VERSION, &place),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::record;

    #[tokio::test]
    async fn a_stored_entry_of_version_2_leads_to_what_its_apply_did() {
        let (store, stack) = (Store::fixture("done-2"), Name::new("prod").unwrap());
        let history = History::open(&store, &stack).await.unwrap();
        let id = history.last().await.unwrap().unwrap().done_record();
        let done = record::find(&store, &id.unwrap()).await.unwrap().unwrap();
        assert_eq!((done.history, done.serial), (2, Some(1)));
        let changed = Vec::from_iter(done.reviewed.addresses());
        assert_eq!(changed, ["terraform_data.table"]);
    }
}
