//! Decides which records count for an apply: those that are for this place, and are not used up.

use std::sync::Arc;

use super::check::ReviewedSteps;
use super::difference::{Difference, Fault};
use super::path::{Author, ReviewedStep};
use super::refusal::Refusal;
use crate::digest::Sha256;
use crate::name::Name;
use crate::records::entry::HistoryEntry;
use crate::records::place::{DEFAULT_WORKSPACE, Place};
use crate::records::record::{Caveat, PlanSubject, Record};
use crate::terraform::plan::Plan;

/// All the plans that one apply covers.
#[derive(Clone)]
pub struct Review {
    /// Oldest first. There is at least one.
    pub plans: Vec<ReviewedPlan>,
    /// Whether code that no plan showed may stand in for the reviewed code, as with
    /// `merged_code = "build"`.
    pub accepts_merged_code: bool,
}

/// The stack, repository and pull request of a run. Its records must name the same ones.
pub struct Claim<'a> {
    pub stack: &'a Name,
    pub place: &'a Place,
    /// The workspace as the config or a flag gave it.
    pub workspace: Option<&'a str>,
    pub repository: Option<&'a str>,
    pub repository_id: Option<u64>,
    /// A pull request's number and last head.
    pub pull: Option<(u64, &'a str)>,
}

/// A plan record that belongs to this stack and has not been used up.
#[derive(Clone)]
pub struct ReviewedPlan {
    pub id: Sha256,
    pub record: Arc<Record>,
    /// Whether an apply of it has begun before, or `verify` has passed it.
    pub has_begun: bool,
}

impl Review {
    /// The id of the newest plan, by which the apply is known.
    pub fn id(&self) -> Sha256 {
        self.plans[self.plans.len() - 1].id
    }

    /// The newest plan's record.
    pub fn record(&self) -> &Record {
        &self.plans[self.plans.len() - 1].record
    }

    /// The records that count, newest first.
    pub fn records(&self) -> impl DoubleEndedIterator<Item = &Record> {
        let counting = (0..self.plans.len())
            .rev()
            .filter(|index| self.replaced_by(*index).is_none());
        counting.map(|index| &*self.plans[index].record)
    }

    /// Whether a plan that counts decides this function's code.
    pub fn deploys(&self, name: &Name) -> bool {
        self.records()
            .any(|record| record.changes.code.contains_key(name))
    }

    /// The refusal for these functions having other sources than were reviewed, if that matters.
    pub fn refuse_other_sources(&self, names: &[Name]) -> Option<Refusal> {
        let reviewed = names
            .iter()
            .filter(|name| !self.accepts_merged_code && self.deploys(name));
        let differences = reviewed.map(|name| Difference::in_code(name, Fault::OtherValue));
        let (id, differences, variables) = (self.id(), differences.collect::<Vec<_>>(), Vec::new());
        (!differences.is_empty()).then_some(Refusal::Differs {
            id,
            differences,
            variables,
        })
    }

    /// The author of the last plan that takes the place of the one at `index`, or changes an object of
    /// that one again.
    pub fn overruled_by(&self, index: usize) -> Option<Author> {
        let objects = &self.plans[index].record.changes.objects;
        let changes_again =
            |later: &&ReviewedPlan| objects.keys().any(|key| later.record.changes.touch(*key));
        let later = self
            .replaced_by(index)
            .or(self.plans[index + 1..].iter().rfind(changes_again));
        later.map(ReviewedPlan::author)
    }

    /// A plan that belongs to no pull request is of its whole commit, and so replaces all before it.
    fn replaced_by(&self, index: usize) -> Option<&ReviewedPlan> {
        let replaces = |later: &&ReviewedPlan| {
            later.record.about.pull.is_none() || later.replaces(&self.plans[index])
        };
        self.plans[index + 1..].iter().rfind(replaces)
    }

    pub(super) fn reviewed(&self) -> ReviewedSteps<'_> {
        let whole = self
            .plans
            .iter()
            .rposition(|plan| plan.record.about.pull.is_none());
        ReviewedSteps {
            steps: steps(&self.plans[whole.unwrap_or(0)..]),
            accepts_merged_code: self.accepts_merged_code,
        }
    }
}

/// The changes of these plans, without those that a later one has taken the place of.
pub fn steps<'a>(
    plans: impl IntoIterator<Item = &'a ReviewedPlan> + Clone,
) -> Vec<ReviewedStep<'a>> {
    let is_replaced =
        |plan: &ReviewedPlan| plans.clone().into_iter().any(|later| later.replaces(plan));
    let current = plans.clone().into_iter().filter(|plan| !is_replaced(plan));
    current.map(ReviewedPlan::step).collect()
}

impl ReviewedPlan {
    /// Accepts a record for this run. `since` is the stack's history after the record was made, oldest
    /// first, and `settled` the commit that was settled then.
    pub fn admit(
        id: Sha256,
        record: Arc<Record>,
        claim: &Claim<'_>,
        settled: Option<&str>,
        since: &[HistoryEntry],
    ) -> Result<Self, Refusal> {
        let about = &record.about;
        if let Some(reason) = misplaced(about, claim) {
            return Err(Refusal::Misplaced { id, reason });
        }
        if let Some(refusal) = spent(id, about, since) {
            return Err(refusal);
        }
        let had_waiting = about
            .base
            .as_deref()
            .zip(settled)
            .is_some_and(|(base, settled)| base != settled);
        match record.caveat {
            Some(Caveat::Incomparable) => return Err(Refusal::Outdated(id)),
            Some(Caveat::WholePlan) if had_waiting => return Err(Refusal::Outdated(id)),
            _ => {}
        }
        let has_begun = since
            .iter()
            .any(|entry| entry.is_under(id) && entry.is_start());
        Ok(Self {
            id,
            record,
            has_begun,
        })
    }

    pub fn author(&self) -> Author {
        match self.record.about.pull {
            _ if self.record.about.is_rollback() => Author::Rollback,
            Some(number) => Author::Pull(number),
            None => Author::Plan(self.id),
        }
    }

    /// Whether this record may undo a destroy or a replacement in the plan of an earlier commit.
    pub fn has_a_say(&self, plan: &Plan) -> bool {
        let Record {
            about,
            replaces,
            changes,
            ..
        } = &*self.record;
        // Only a plan that was held to the waiting merges tells what it takes back of them.
        let tells = about.base.is_some() && about.history > 0 && replaces.is_empty();
        !tells || super::destroys_what_is_in(plan, changes)
    }

    /// Whether this record includes all of another's changes that still count, and so takes its
    /// place.
    fn replaces(&self, other: &Self) -> bool {
        self.record.replaces.contains(&other.id)
            || other.is_below(self.record.about.base.as_deref())
    }

    /// Whether a plan with this base is of a pull request that is stacked on this one. No merge was
    /// waiting then, so that plan shows the changes of both as its own.
    pub fn is_below(&self, base: Option<&str>) -> bool {
        let about = &self.record.about;
        base.is_some() && about.pull.is_some() && about.commit.as_deref() == base
    }

    pub fn step(&self) -> ReviewedStep<'_> {
        ReviewedStep {
            changes: &self.record.changes,
            author: self.author(),
            has_begun: self.has_begun,
        }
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
            let is_here = commit.is_some()
                && entry.commit.as_deref() == commit
                && entry.progress.reached_commit() == commit;
            is_later_run || (entry.is_start() && is_here && entry.pull.is_none())
        };
        let later = since.iter().rfind(overtakes);
        later.map_or(Ok(()), |entry| Err(overtaken(self.id, entry)))
    }
}

fn misplaced(record: &PlanSubject, claim: &Claim<'_>) -> Option<String> {
    let workspace = |name: Option<&str>| name.unwrap_or(DEFAULT_WORKSPACE).to_owned();
    if record.stack != *claim.stack {
        let (theirs, ours) = (&record.stack, claim.stack);
        return Some(format!("for the stack `{theirs}`, not `{ours}`"));
    }
    let (theirs, ours) = match &record.place {
        Some(place) if place.folder != claim.place.folder => {
            let (theirs, ours) = (&place.folder, &claim.place.folder);
            return Some(format!("for the config in `./{theirs}`, not `./{ours}`"));
        }
        Some(place) => (place.workspace.clone(), claim.place.workspace.clone()),
        None => (
            workspace(record.workspace.as_deref()),
            workspace(claim.workspace),
        ),
    };
    if theirs != ours {
        return Some(format!("for the workspace `{theirs}`, not `{ours}`"));
    }
    if let (Some(theirs), Some(ours)) = (&record.repository, claim.repository)
        && !record.is_of_repository(ours, claim.repository_id)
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

fn spent(id: Sha256, record: &PlanSubject, since: &[HistoryEntry]) -> Option<Refusal> {
    let ours = |entry: &&HistoryEntry| entry.is_under(id);
    if let Some(done) = since.iter().filter(ours).find(|e| e.event.is_complete()) {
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
    if waits {
        return None;
    }
    Some(overtaken(id, others.next_back()?))
}

fn overtaken(id: Sha256, later: &HistoryEntry) -> Refusal {
    let (by, pull, time) = (later.plan_id, later.pull, later.time);
    Refusal::Overtaken { id, by, pull, time }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::entry::HistoryEvent;
    use crate::records::samples::{entry, record};

    fn admit(pull: Option<u64>, since: &[HistoryEntry]) -> Result<bool, Refusal> {
        let claim = Claim {
            stack: &Name::new("prod").unwrap(),
            workspace: None,
            repository_id: None,
            place: &Place {
                folder: String::new(),
                workspace: DEFAULT_WORKSPACE.into(),
            },
            repository: Some("Acme/Shop"),
            pull: pull.map(|number| (number, "head")),
        };
        ReviewedPlan::admit(Sha256::of("ours"), record(pull).into(), &claim, None, since)
            .map(|plan| plan.has_begun)
    }

    #[test]
    fn a_record_is_resumed_once_it_has_begun_and_used_up_once_applied() {
        let [started, applied] =
            [HistoryEvent::Started, HistoryEvent::Applied].map(|event| entry(event, "ours"));
        assert_eq!(admit(None, &[]), Ok(false));
        assert_eq!(admit(None, std::slice::from_ref(&started)), Ok(true));
        let used = admit(None, &[started, applied]);
        assert!(matches!(used, Err(Refusal::AlreadyApplied { .. })));
    }

    #[test]
    fn only_a_pull_requests_record_outlasts_an_unrelated_apply() {
        let other = [entry(HistoryEvent::Started, "other")];
        assert_eq!(admit(Some(1), &other), Ok(false));
        assert!(matches!(
            admit(None, &other),
            Err(Refusal::Overtaken { .. })
        ));
    }
}
