//! Whether a record may be used at all: it is for this place, and it is not spent.

use std::collections::BTreeSet;

use super::Refusal;
use crate::config::Stack;
use crate::digest::Sha256;
use crate::name::Name;
use crate::records::history::{Event, HistoryEntry};
use crate::records::place::{DEFAULT_WORKSPACE, Place};
use crate::records::record::Record;

/// What a run is about, which its record must be about too.
pub struct Claim<'a> {
    pub stack: &'a Stack,
    pub place: &'a Place,
    /// The name of the stack's history.
    pub history: &'a Name,
    pub repository: Option<&'a str>,
    /// A pull request's number and last head.
    pub pull: Option<(u64, &'a str)>,
}

/// A plan record that belongs to this stack and has not been used up.
pub struct ReviewedPlan {
    pub id: Sha256,
    pub record: Record,
    /// How many entries of the stack's history are older than the record.
    pub position: usize,
    /// How many of those entries its checkout is known to take account of. It is fewer than
    /// `position` if the plan was made on a commit older than the stack's.
    pub seen: usize,
    /// The number of the entry in which it last began to apply.
    pub began: Option<usize>,
    /// Whether `verify` has passed it before, so that the user's own step may have applied it.
    pub was_verified: bool,
    /// The commit at which the branch came to hold what it shows.
    pub merged_as: Option<String>,
    /// The records whose commits its checkout held, but which had not been applied by then.
    pub holds: BTreeSet<Sha256>,
}

impl ReviewedPlan {
    /// Accepts a record for this run. `since` is the stack's history after the record was made, oldest first.
    pub fn admit(
        id: Sha256,
        record: Record,
        claim: &Claim<'_>,
        since: &[HistoryEntry],
    ) -> Result<Self, Refusal> {
        if let Some(reason) = misplaced(&record, claim) {
            return Err(Refusal::Misplaced { id, reason });
        }
        if let Some(refusal) = spent(id, &record, since) {
            return Err(refusal);
        }
        let last = |event| {
            since
                .iter()
                .rposition(|one| one.is_under(id) && one.event == event)
        };
        let position = record.position_in(claim.history);
        Ok(Self {
            began: last(Event::Started).map(|index| position + index + 1),
            was_verified: last(Event::Verified).is_some(),
            merged_as: None,
            holds: BTreeSet::new(),
            id,
            record,
            position,
            seen: position,
        })
    }

    /// Refuses a merged pull request's record that has not begun, if a plan that was made at this
    /// commit was applied instead. Where the order of commits is not known, `run_id` is given, and
    /// any later workflow run refuses it too. A re-run keeps its id.
    pub fn check_not_overtaken(
        &self,
        since: &[HistoryEntry],
        run_id: Option<u64>,
        commit: Option<&str>,
    ) -> Result<(), Refusal> {
        if since.iter().any(|entry| entry.is_under(self.id)) {
            return Ok(());
        }
        let overtakes = |entry: &&HistoryEntry| {
            let is_later_run = run_id.is_some() && entry.run_id > run_id;
            // A rollback is planned at a commit too, but does not bring the stack to it.
            let reached = entry
                .progress
                .reached
                .as_ref()
                .map(|mark| mark.commit.as_str());
            let is_here = commit.is_some()
                && entry.commit.as_deref() == commit
                && (entry.version == 1 || reached == commit);
            is_later_run || (entry.is_start() && is_here && entry.pull.is_none())
        };
        let later = since.iter().rfind(overtakes);
        later.map_or(Ok(()), |entry| Err(overtaken(self.id, entry)))
    }
}

fn misplaced(record: &Record, claim: &Claim<'_>) -> Option<String> {
    let workspace =
        |name: &Option<String>| name.clone().unwrap_or_else(|| DEFAULT_WORKSPACE.into());
    if record.stack != claim.stack.name {
        let (theirs, ours) = (&record.stack, &claim.stack.name);
        return Some(format!("for the stack `{theirs}`, not `{ours}`"));
    }
    let (theirs, ours) = match &record.place {
        Some(place) if place.folder != claim.place.folder => {
            let (theirs, ours) = (&place.folder, &claim.place.folder);
            return Some(format!("for the config in `./{theirs}`, not `./{ours}`"));
        }
        Some(place) => (place.workspace.clone(), claim.place.workspace.clone()),
        None => (
            workspace(&record.workspace),
            workspace(&claim.stack.workspace),
        ),
    };
    if theirs != ours {
        return Some(format!("for the workspace `{theirs}`, not `{ours}`"));
    }
    if let (Some(theirs), Some(ours)) = (&record.repository, claim.repository)
        && !theirs.eq_ignore_ascii_case(ours)
    {
        return Some(format!("for the repository `{theirs}`, not `{ours}`"));
    }
    let (number, head) = claim.pull?;
    match record.pull {
        None => Some(format!("not for pull request #{number}")),
        Some(theirs) if theirs != number => {
            Some(format!("for pull request #{theirs}, not #{number}"))
        }
        _ if record.commit.as_deref() != Some(head) => {
            let short = |commit: &str| commit.chars().take(7).collect::<String>();
            let (old, new) = (short(record.commit.as_deref().unwrap_or("?")), short(head));
            Some(format!(
                "for an older head of #{number}: {old}, where the last is {new}"
            ))
        }
        _ => None,
    }
}

fn spent(id: Sha256, record: &Record, since: &[HistoryEntry]) -> Option<Refusal> {
    let ours = |entry: &&HistoryEntry| entry.is_under(id);
    if let Some(done) = since
        .iter()
        .filter(ours)
        .find(|e| e.event == Event::Applied)
    {
        return Some(Refusal::AlreadyApplied {
            id,
            time: done.time,
        });
    }
    let began = since
        .iter()
        .rposition(|entry| entry.is_under(id) && entry.is_start());
    let later = since[began.unwrap_or(0)..].iter();
    let mut others = later.filter(|entry| !ours(entry) && entry.is_start());
    // A pull request waits while others merge. The comparison shows whether they stand in its way.
    let waits = began.is_none() && record.pull.is_some();
    Some(overtaken(id, others.next_back().filter(|_| !waits)?))
}

fn overtaken(id: Sha256, later: &HistoryEntry) -> Refusal {
    let (by, pull, time) = (later.plan_id, later.pull, later.time);
    Refusal::Overtaken { id, by, pull, time }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::samples::{entry, record};

    fn admit(pull: Option<u64>, since: &[HistoryEntry]) -> Result<bool, Refusal> {
        let stack = Stack::new(Name::new("prod").unwrap(), "/".into(), Default::default());
        let claim = Claim {
            stack: &stack,
            history: &stack.name,
            place: &Place {
                folder: String::new(),
                workspace: DEFAULT_WORKSPACE.into(),
            },
            repository: Some("Acme/Shop"),
            pull: pull.map(|number| (number, "head")),
        };
        ReviewedPlan::admit(Sha256::of("ours"), record(pull), &claim, since)
            .map(|one| one.began.is_some())
    }

    #[test]
    fn a_record_is_resumed_once_it_has_begun_and_used_up_once_applied() {
        let [started, applied] = [Event::Started, Event::Applied].map(|event| entry(event, "ours"));
        assert_eq!(admit(None, &[]), Ok(false));
        assert_eq!(admit(None, std::slice::from_ref(&started)), Ok(true));
        let used = admit(None, &[started, applied]);
        assert!(matches!(used, Err(Refusal::AlreadyApplied { .. })));
    }

    #[test]
    fn only_a_pull_requests_record_outlasts_an_unrelated_apply() {
        let other = [entry(Event::Started, "other")];
        assert_eq!(admit(Some(1), &other), Ok(false));
        assert!(matches!(
            admit(None, &other),
            Err(Refusal::Overtaken { .. })
        ));
    }
}
