//! Reading the applies that a stack's history names, with their records.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use tokio::sync::{Mutex, OnceCell};

use super::StackContext;
use crate::digest::Sha256;
use crate::error::Result;
use crate::records::history::HistoryEntry;
use crate::records::past_apply::{CoveredPlan, PastApply};
use crate::records::record::{self, Record};

const READS_AT_ONCE: usize = 8;
/// How many applies are read at most.
const MOST_APPLIES: usize = 100;

/// The records that a run has read for one stack. Many open pull requests ask for the same few.
#[derive(Default)]
pub struct RecordCache(Mutex<HashMap<Sha256, Arc<Slot>>>);

type Slot = OnceCell<Option<Arc<Record>>>;

/// The last entry of one try at an apply.
struct Try<'a> {
    entry: &'a HistoryEntry,
    /// How many of the entries there are up to this one.
    count: usize,
    is_complete: bool,
}

/// The newest applies between two positions of the history, oldest first. One with a record that is
/// gone or altered proves nothing, and is left out.
pub async fn between(cx: &StackContext<'_>, from: usize, to: usize) -> Result<Vec<PastApply>> {
    let entries = cx.history.between(from, to).await?;
    let mut tries = tries_in(&entries);
    let newest = tries.split_off(tries.len().saturating_sub(MOST_APPLIES));
    let reads = stream::iter(newest).map(|one| with_records(cx, one, from));
    let found: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

fn tries_in(entries: &[HistoryEntry]) -> Vec<Try<'_>> {
    let mut tries = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let Some(id) = entry.plan_id else {
            continue;
        };
        let is_same = |later: &HistoryEntry| {
            later.plan_id == entry.plan_id && later.done_record() == entry.done_record()
        };
        let finishes = |one: &HistoryEntry| one.is_deployment() && one.is_under(id);
        if !entries[index + 1..].iter().any(is_same) {
            tries.push(Try {
                entry,
                count: index + 1,
                is_complete: entries[index..].iter().any(finishes),
            });
        }
    }
    tries
}

async fn with_records(
    cx: &StackContext<'_>,
    one: Try<'_>,
    from: usize,
) -> Result<Option<PastApply>> {
    let mut covered = Vec::new();
    for id in one.entry.records() {
        let Some(record) = read_once(cx, id).await? else {
            return Ok(None);
        };
        covered.push(CoveredPlan {
            id,
            record,
            merged_as: one.entry.merged_as.get(&id).cloned(),
        });
    }
    let done = match one.entry.done_record() {
        Some(id) => match read_once(cx, id).await? {
            None => return Ok(None),
            found => found,
        },
        None => None,
    };
    Ok(Some(PastApply {
        done,
        covered,
        position: from + one.count,
        is_complete: one.is_complete,
    }))
}

async fn read_once(cx: &StackContext<'_>, id: Sha256) -> Result<Option<Arc<Record>>> {
    let slot = cx.records.0.lock().await.entry(id).or_default().clone();
    let read = async || Result::<_>::Ok(record::find(&cx.store, &id).await?.map(Arc::new));
    slot.get_or_try_init(read).await.cloned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::history::{Event, VERSION};
    use crate::records::samples::entry;

    #[test]
    fn a_try_is_complete_once_it_or_a_later_one_has_succeeded() {
        let entries = [
            (Event::Started, "a", "all of a"),
            (Event::Failed, "a", "all of a"),
            (Event::Started, "a", "the rest of a"),
            (Event::Applied, "a", "the rest of a"),
            (Event::Started, "b", "all of b"),
        ];
        let entries = entries.map(|(event, plan, done)| HistoryEntry {
            version: VERSION,
            done: Some(Sha256::of(done)),
            ..entry(event, plan)
        });
        let tries = tries_in(&entries);
        let found = Vec::from_iter(tries.iter().map(|one| (one.count, one.is_complete)));
        assert_eq!(found, [(2, true), (4, true), (5, false)]);
    }
}
