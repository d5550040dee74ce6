//! Reads every stored version into today's types. Nothing else knows a version.

pub mod comment;
mod record;

use self::record::OldRecord;
use super::entry::{HistoryEntry, Mark};
use super::record::Record;
use super::versioned;
use crate::error::Result;
use crate::store::Store;

pub const RECORD_VERSION: u32 = 3;
pub const HISTORY_VERSION: u32 = 3;

/// Reads a plan record. `place` names it in an error.
pub fn record(bytes: &[u8], place: &str) -> Result<Record> {
    match versioned::version(bytes, RECORD_VERSION, place)? {
        RECORD_VERSION => versioned::parse(bytes, place),
        _ => versioned::parse::<OldRecord>(bytes, place).map(Record::from),
    }
}

/// Reads a history entry. Later versions only added fields, and dropped some that nothing needs.
pub fn history_entry(bytes: &[u8], place: &str) -> Result<HistoryEntry> {
    let version = versioned::version(bytes, HISTORY_VERSION, place)?;
    let mut entry: HistoryEntry = versioned::parse(bytes, place)?;
    // Version 1 noted no progress. A plan of no pull request was of a commit on the branch, unless
    // it set a pin.
    let has_pin = entry.artifacts.values().any(|artifact| artifact.pinned);
    if version == 1 && entry.pull.is_none() && !has_pin {
        entry.progress.reached = entry.commit.clone().map(|commit| Mark {
            commit,
            pull: None,
            time: entry.time,
        });
    }
    Ok(entry)
}

/// Whether a key is a note of a revert, an empty object that nothing reads any more.
pub fn is_revert_note(store: &Store, key: &str) -> bool {
    key.starts_with(&store.key("_plans/reverts/"))
}
