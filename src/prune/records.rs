//! Which plan records may still be applied.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures_util::{StreamExt as _, TryStreamExt as _, stream};

use super::retention::{Needs, Policy};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::gate::{Claim, Refusal, ReviewedPlan};
use crate::github::{Client, Pull, WorkflowContext};
use crate::name::Name;
use crate::records::entry::{HistoryEntry, HistoryEvent};
use crate::records::place::Place;
use crate::records::record::Record;
use crate::records::storage::{self, Loaded};
use crate::store::{Store, StoredObject};

const READS_AT_ONCE: usize = 8;

/// Adds the artifacts of the records that stay to `needs`, and returns the other records.
pub async fn unneeded(
    store: &Store,
    stored: Vec<(Sha256, StoredObject)>,
    histories: &BTreeMap<Name, Vec<HistoryEntry>>,
    policy: &Policy,
    needs: &mut Needs,
) -> Result<Vec<StoredObject>> {
    let mut pulls = Pulls::new()?;
    let mut unneeded = Vec::new();
    let reads = stream::iter(stored).map(|(id, object)| async move {
        match storage::load(store, &id).await? {
            Loaded::Found(record) => Ok(Some((id, record, object))),
            Loaded::Missing => Ok(None),
            Loaded::Altered { place } => Err(Refusal::RecordAltered { id, place }.error()),
        }
    });
    let mut reads = reads.buffered(READS_AT_ONCE);
    while let Some(read) = reads.try_next().await? {
        let Some((id, record, object)) = read else {
            continue;
        };
        let artifacts = record.about.artifacts.clone();
        let history = histories
            .get(record.about.history_name())
            .map_or(&[][..], Vec::as_slice);
        if !policy.is_old(&object)
            || needs.plans.contains(&id)
            || pulls.wait_on(id, record, history).await?
        {
            needs.add_artifacts(&artifacts);
        } else {
            unneeded.push(object);
        }
    }
    Ok(unneeded)
}

/// So many pull requests are asked for one by one. Any more are read from GitHub's lists.
const FEW: usize = 4;

/// Pull requests, asked for only when an old record names one.
struct Pulls {
    context: WorkflowContext,
    client: Option<Client>,
    known: HashMap<u64, Pull>,
    /// How many pages of closed ones have been read, and the lowest number on them.
    listed: Option<(usize, u64)>,
}

impl Pulls {
    fn new() -> Result<Self> {
        Ok(Self {
            context: WorkflowContext::from_env()?,
            client: None,
            known: HashMap::new(),
            listed: None,
        })
    }

    /// Whether the record's pull request is open, or merged and yet to be applied.
    async fn wait_on(
        &mut self,
        id: Sha256,
        record: Arc<Record>,
        history: &[HistoryEntry],
    ) -> Result<bool> {
        let Some(number) = record.about.pull else {
            return Ok(false);
        };
        if let Some(ours) = &self.context.repository
            && !record
                .about
                .is_of_repository(ours, self.context.repository_id)
        {
            // Another repository's pull request cannot be looked up, so it may be open.
            return Ok(true);
        }
        let pull = self.get(number).await?;
        Ok(pull.open || (pull.merged && could_be_applied(id, record, pull, history)))
    }

    async fn get(&mut self, number: u64) -> Result<&Pull> {
        let client = match &mut self.client {
            Some(client) => client,
            unset => unset.insert(Client::new(&self.context)?.ok_or_else(|| {
                Error::refused(format!(
                    "cannot tell whether pull request #{number} is still open"
                ))
                .help("set GITHUB_REPOSITORY, and GITHUB_TOKEN with `pull-requests: read`")
            })?),
        };
        if self.listed.is_none() && self.known.len() >= FEW {
            let open = client.open_pulls().await?;
            self.known
                .extend(open.into_iter().map(|pull| (pull.number, pull)));
            self.listed = Some((0, u64::MAX));
        }
        while let Some((pages, lowest)) = &mut self.listed
            && !self.known.contains_key(&number)
            && *lowest > number
        {
            *pages += 1;
            let closed = client.closed_pulls("created", *pages).await?;
            *lowest = closed.last().map_or(0, |pull| pull.number);
            self.known
                .extend(closed.into_iter().map(|pull| (pull.number, pull)));
        }
        Ok(match self.known.entry(number) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(client.pull(number).await?),
        })
    }
}

/// Asks the gate, as the apply of that pull request would on the record's own stack.
fn could_be_applied(
    id: Sha256,
    record: Arc<Record>,
    pull: &Pull,
    history: &[HistoryEntry],
) -> bool {
    let about = &record.about;
    let place = about.place.clone().unwrap_or_else(|| Place {
        folder: String::new(),
        workspace: String::new(),
    });
    let claim = Claim {
        stack: &about.stack,
        place: &place,
        workspace: about.workspace.as_deref(),
        repository: None,
        repository_id: None,
        pull: Some((pull.number, &pull.head_sha)),
    };
    let since = history.get(about.history..).unwrap_or_default();
    // A merge with nothing to change is settled without an apply of its record.
    let has_brought_it = |entry: &HistoryEntry| {
        entry.audit.pulls.contains(&pull.number)
            || (entry.is_under(id) && entry.event == HistoryEvent::Unchanged)
    };
    let is_settled = since
        .iter()
        .any(|entry| entry.is_deployment() && has_brought_it(entry));
    !is_settled && ReviewedPlan::admit(id, Arc::clone(&record), &claim, None, since).is_ok()
}
