//! The journal: an append-only account of each apply and each repair of a stack.
//!
//! ```text
//! _runs/<stack>/intents/<run>.json    claimed with a conditional write, so runs take turns
//! _runs/<stack>/<run>/<entry>.json    heartbeats and events
//! ```

mod format;
mod writer;

use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use jiff::Timestamp;
use serde::de::DeserializeOwned;

pub use self::format::{
    Clearance, End, JournalEntry, JournalEvent, JournalIntent, JournalStage, PlannedStep, VERSION,
    Workflow,
};
pub use self::writer::{JournalWriter, with_time_limit};
use super::lease::Lease;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::records::versioned;
use crate::store::{Store, StoredObject};
use crate::terraform::tool::StepAction;

const FOLDER: &str = "_runs/";
const OBJECT_LIMIT: u64 = 64_000_000;
const PARALLEL_READS: usize = 16;

#[derive(Clone)]
pub struct Journal {
    pub store: Store,
    folder: String,
}

#[derive(Clone, Debug)]
pub struct JournalledRun {
    pub number: u64,
    pub intent: JournalIntent,
    /// For a run that succeeded, only the last.
    pub entries: Vec<JournalEntry>,
    /// When it last wrote, by the store's clock.
    pub last_heard: Timestamp,
    pub next_entry: u64,
}

/// The last apply, then the repairs since.
#[derive(Clone, Debug, Default)]
pub struct Runs(pub Vec<JournalledRun>);

impl JournalledRun {
    pub fn end(&self) -> Option<End> {
        self.entries.last()?.end
    }

    pub fn is_apply(&self) -> bool {
        self.intent.plan_id.is_some()
    }

    pub fn events(&self) -> impl Iterator<Item = &JournalEvent> {
        self.entries.iter().flat_map(|entry| &entry.events)
    }

    /// The event in which the create of a resource reached a stage.
    pub fn reached(&self, address: &str, stage: JournalStage) -> Option<&JournalEvent> {
        self.events().find(|event| {
            event.stage == stage && event.address == address && event.action == StepAction::Create
        })
    }

    /// Whether the run ended without leaving a lock or losing state.
    pub fn ended_in_order(&self) -> bool {
        matches!(self.end(), Some(End::Succeeded | End::Failed))
    }

    pub fn lease(&self) -> Lease {
        let seconds = self.intent.lease_seconds;
        Lease { seconds }
    }
}

impl Runs {
    pub fn apply(&self) -> Option<&JournalledRun> {
        self.0.first().filter(|run| run.is_apply())
    }

    pub fn last(&self) -> Option<&JournalledRun> {
        self.0.last()
    }

    fn repaired(&self) -> bool {
        let mut repairs = self.0.iter().filter(|run| !run.is_apply());
        repairs.any(|run| run.end() == Some(End::Succeeded))
    }

    /// The last apply, if it did not succeed and no repair has dealt with it.
    pub fn unrepaired_apply(&self) -> Option<&JournalledRun> {
        self.apply()
            .filter(|run| run.end() != Some(End::Succeeded) && !self.repaired())
    }

    /// The run that stands in the way of another apply.
    pub fn obstacle(&self) -> Option<&JournalledRun> {
        let broken = |run: &&JournalledRun| !run.ended_in_order();
        let unrepaired = || self.unrepaired_apply().filter(broken);
        self.last().filter(broken).or_else(unrepaired)
    }
}

impl Journal {
    pub fn of(store: &Store, stack: &Name) -> Self {
        Self {
            store: store.clone(),
            folder: store.key(&format!("{FOLDER}{stack}/")),
        }
    }

    fn intent_key(&self, run: u64) -> String {
        format!("{}intents/{run:08}.json", self.folder)
    }

    fn entry_key(&self, run: u64, entry: u64) -> String {
        self.key(run, &format!("{entry:08}.json"))
    }

    /// The key of a file that belongs to a run.
    pub fn key(&self, run: u64, file: &str) -> String {
        format!("{}{run:08}/{file}", self.folder)
    }

    pub async fn load(&self) -> Result<Runs> {
        let mut intents = self.numbered(&format!("{}intents/", self.folder)).await?;
        let mut runs = Vec::new();
        while let Some((number, object)) = intents.pop()
            && !runs.first().is_some_and(JournalledRun::is_apply)
        {
            runs.insert(0, self.load_run(number, &object).await?);
        }
        Ok(Runs(runs))
    }

    /// The workspace that the last apply used.
    pub async fn last_workspace(&self) -> Result<Option<String>> {
        let runs = self.load().await?;
        let state = runs
            .apply()
            .and_then(|run| run.intent.state.strip_suffix(')'));
        let parts = state.and_then(|state| state.rsplit_once(" (workspace "));
        Ok(parts.map(|(_, workspace)| workspace.to_owned()))
    }

    async fn load_run(&self, number: u64, intent: &StoredObject) -> Result<JournalledRun> {
        let mut objects = self.numbered(&self.key(number, "")).await?;
        let mut run = JournalledRun {
            number,
            intent: self.read(&intent.key).await?,
            entries: Vec::new(),
            last_heard: intent.modified,
            next_entry: 1,
        };
        let Some((index, newest)) = objects.pop() else {
            return Ok(run);
        };
        let last: JournalEntry = self.read(&newest.key).await?;
        if last.end != Some(End::Succeeded) {
            let reads: Vec<_> = objects
                .iter()
                .map(|(_, object)| self.read(&object.key))
                .collect();
            run.entries = stream::iter(reads)
                .buffered(PARALLEL_READS)
                .try_collect()
                .await?;
        }
        run.entries.push(last);
        (run.last_heard, run.next_entry) = (newest.modified, index + 1);
        Ok(run)
    }

    async fn numbered(&self, folder: &str) -> Result<Vec<(u64, StoredObject)>> {
        let objects = self.store.list(folder).await?.into_iter();
        let number = |key: &str| {
            key.strip_prefix(folder)?
                .strip_suffix(".json")?
                .parse()
                .ok()
        };
        Ok(objects
            .filter_map(|object| Some((number(&object.key)?, object)))
            .collect())
    }

    async fn read<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        let bytes = self.store.get(key, OBJECT_LIMIT).await?.unwrap_or_default();
        versioned::read(&bytes, VERSION, &self.store.locate(key))
    }

    pub async fn has_written_since(&self, run: &JournalledRun) -> Result<bool> {
        let next = self.entry_key(run.number, run.next_entry);
        Ok(self.store.head(&next).await?.is_some())
    }

    /// The time by the store's clock, which dates heartbeats. Ours may differ by minutes.
    pub async fn now(&self, run: &JournalledRun) -> Result<Timestamp> {
        let key = self.key(run.number, &format!("clock-{}", writer::nonce()));
        self.store.claim(&key, Vec::new()).await?;
        let object = self.store.head(&key).await?;
        object
            .map(|object| object.modified)
            .ok_or_else(|| Error::new(format!("{} has gone", self.store.locate(&key))))
    }

    /// Writes a dead run's next entry in its place, so that it can never write again. False if it
    /// was alive.
    pub async fn seal(&self, run: &JournalledRun) -> Result<bool> {
        let key = self.entry_key(run.number, run.next_entry);
        let entry = writer::entry(Vec::new(), Some(End::Sealed));
        self.store.claim(&key, entry).await
    }
}

/// The objects of each run that a later apply has superseded. Nothing reads them again, so they
/// may be deleted in any order.
pub async fn superseded_runs(store: &Store, stack: &Name) -> Result<Vec<Vec<StoredObject>>> {
    let journal = Journal::of(store, stack);
    let first_needed = journal.load().await?.0.first().map_or(0, |run| run.number);
    let mut runs: std::collections::BTreeMap<u64, Vec<StoredObject>> = Default::default();
    for object in store.list(&journal.folder).await? {
        let path = object.key[journal.folder.len()..].trim_start_matches("intents/");
        let number = path
            .split(['/', '.'])
            .next()
            .and_then(|run| run.parse().ok());
        if let Some(number) = number.filter(|number| *number < first_needed) {
            runs.entry(number).or_default().push(object);
        }
    }
    Ok(runs.into_values().collect())
}

#[cfg(test)]
pub mod samples {
    use super::*;

    pub fn at(second: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + second).unwrap()
    }

    /// Started at second 0 with a lease of 80, and last heard at second 20.
    pub fn repair(end: Option<End>) -> JournalledRun {
        let intent = JournalIntent {
            version: VERSION,
            nonce: String::new(),
            started: at(0),
            lease_seconds: 80,
            who: "runner@vm".into(),
            state: String::new(),
            workflow: None,
            commit: None,
            plan_id: None,
            changes: Vec::new(),
        };
        let entry = JournalEntry {
            version: VERSION,
            at: at(20),
            events: Vec::new(),
            end,
        };
        JournalledRun {
            number: 1,
            intent,
            entries: vec![entry],
            last_heard: at(20),
            next_entry: 2,
        }
    }

    pub fn apply(end: Option<End>) -> JournalledRun {
        let mut run = repair(end);
        run.intent.plan_id = Some(crate::digest::Sha256::of("plan"));
        run
    }

    #[test]
    fn only_an_orderly_end_or_a_completed_repair_lets_the_next_apply_in() {
        use End::{Failed, Interrupted, Sealed, Succeeded};
        for (ends, blocked) in [
            (&[][..], false),
            (&[Some(Succeeded)], false),
            (&[Some(Failed)], false),
            (&[None], true),
            (&[Some(Interrupted)], true),
            (&[Some(Sealed)], true),
            (&[Some(Sealed), None], true),
            (&[Some(Sealed), Some(Failed)], true),
            (&[Some(Sealed), Some(Sealed), Some(Succeeded)], false),
            (&[Some(Succeeded), None], true),
        ] {
            let runs = ends.iter().enumerate();
            let runs = runs.map(|(index, end)| {
                if index == 0 {
                    apply(*end)
                } else {
                    repair(*end)
                }
            });
            assert_eq!(
                Runs(runs.collect()).obstacle().is_some(),
                blocked,
                "{ends:?}"
            );
        }
    }
}
