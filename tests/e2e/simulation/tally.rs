//! What happened in a simulation, and its report.

use std::collections::BTreeMap;
use std::fmt;

use super::oracle::Violation;
use super::refusals::Cause;
use super::shown::Action;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Merge,
    GreenMerge,
    /// The pull request was planned while an earlier commit had not been applied.
    MergePlannedOnWaiting,
    Revert,
    BranchUpdatedForItsStatus,
    BranchUpdatedForAConflict,
    /// The pull request was still red after an update, until the waiting merges were applied.
    MergeWaitedForAnApply,
    DirectPush,
    ChangeByHand,
    ChangeById,
    Job,
    PlanLate,
    RunDropped,
    RunLate,
    RunRepeated,
    RunFailed,
    RunRefused,
    RunSuperseded,
    OfferAccepted,
    /// What applies did to objects.
    Applied(Action),
    AppliedMove,
    /// A job with at least one violation that makes its "Applied" false.
    FalseApplied,
    /// A green merge that a refused run covered. Each counts once. None is no accepted cause.
    GreenMergeRefused(Option<Cause>),
}

#[derive(Default)]
pub struct Tally {
    counts: BTreeMap<Event, u64>,
    /// Each with the seed and the job that it was found in.
    pub violations: Vec<(String, Violation)>,
}

impl Tally {
    pub fn add(&mut self, event: Event) {
        *self.counts.entry(event).or_default() += 1;
    }

    pub fn count(&self, event: Event) -> u64 {
        self.counts.get(&event).copied().unwrap_or(0)
    }

    pub fn absorb(&mut self, other: Self) {
        for (event, count) in other.counts {
            *self.counts.entry(event).or_default() += count;
        }
        self.violations.extend(other.violations);
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (place, violation) in &self.violations {
            writeln!(out, "{place}: {violation:?}")?;
        }
        for (event, count) in &self.counts {
            if !matches!(event, Event::FalseApplied | Event::GreenMergeRefused(_)) {
                writeln!(out, "{count:>6}  {event:?}")?;
            }
        }
        writeln!(
            out,
            "False \"Applied\": {}",
            self.count(Event::FalseApplied)
        )?;
        let green = self.count(Event::GreenMerge);
        writeln!(out, "Of {green} green merges, these were refused:")?;
        for cause in Cause::ALL.map(Some).into_iter().chain([None]) {
            let refused = self.count(Event::GreenMergeRefused(cause));
            let percent = 100.0 * refused as f64 / green.max(1) as f64;
            let words = cause.map_or("for no accepted cause", Cause::words);
            writeln!(out, "{refused:>6}  {percent:>4.1}%  {words}")?;
        }
        Ok(())
    }
}
