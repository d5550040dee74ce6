//! Works out a plan's own changes, once, while the whole plan is at hand.
//!
//! Terraform plans from the state, which lacks the merges that still wait for their apply. Say that
//! the memory is 128, and that a waiting merge takes it to 256.
//!
//! | The plan ends at | Its own change |
//! |---|---|
//! | 256 | None: it only repeats the waiting merge |
//! | 512 | From 256 to 512 |
//! | 128, and so shows nothing | From 256 to 128: it takes the waiting merge back |
//!
//! So a change is the plan's own exactly where the gate would refuse the plan, if it compared it
//! with the waiting merges alone.

mod finder;
mod notes;

use super::code::PlannedCode;
use super::end::EndComparison;
use super::path::{self, ReviewedStep};
use super::seal;
use super::stack::StackFacts;
use super::start::{self, Present};
use crate::error::Result;
use crate::name::Name;
use crate::records::record::{Changes, FullPlan, Patterns};

/// How a plan's checkout differs from the stack, apart from the plan's own changes.
#[derive(Default)]
pub struct Base<'a> {
    /// The merges that the checkout has and the stack may lack, oldest first.
    pub waiting: Vec<ReviewedStep<'a>>,
    /// What the stack has been given and the checkout lacks, oldest first.
    pub lacked: Vec<ReviewedStep<'a>>,
    pub accepts_merged_code: bool,
}

/// A plan's own changes, and what its reviewer must know to tell them from the rest.
pub struct OwnChanges {
    pub changes: Changes,
    /// The waiting merges do not fit together or do not fit the stack, so the changes are the whole
    /// plan, which takes their place. That way a fix can always follow a refusal.
    pub replaces_waiting: bool,
    pub inherited: Vec<Inherited>,
    pub taken_back: Vec<TakenBack>,
}

/// A change that a plan shows only because a merge in its base has not been applied yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inherited {
    /// As the plan has it, with any secret in clear. An output's is `output.NAME`.
    pub address: String,
    /// The pull requests that the change belongs to, oldest first.
    pub pulls: Vec<u64>,
    /// The attributes that belong to them, if the pull request changes the object too. Empty if
    /// the whole change is theirs.
    pub attributes: Vec<String>,
}

/// An own change that Terraform's plan does not show, and that happens once these pull requests
/// have been applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TakenBack {
    pub address: String,
    pub effect: Effect,
    /// Empty if the stack has the change from a plan that the checkout lacks. Then it happens only if
    /// that is undone.
    pub pulls: Vec<u64>,
}

/// What taking a change back does to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Destroys,
    Creates,
    Replaces,
    MayReplace,
    Changes,
    /// Sets a map, a list or a text as a whole, and so loses what the others have added to it.
    Overwrites,
    MayChange,
    MayChangeOrReplace,
}

/// Finds a plan's own changes. `changes` is empty, and has the stack's salt and patterns. `may_use`
/// says whether the configuration can reach a function's artifact.
pub fn own_changes(
    fresh: FullPlan<'_>,
    code: &PlannedCode,
    base: &Base<'_>,
    stack: &StackFacts,
    changes: Changes,
    may_use: &dyn Fn(&Name) -> bool,
) -> Result<OwnChanges> {
    let (salt, ignore) = (changes.salt, Patterns::new(&changes.ignore));
    let so_far = [&base.waiting[..], &base.lacked].concat();
    let so_far = path::compose(&so_far, base.accepts_merged_code);
    let replaces_waiting = !base.waiting.is_empty() && {
        let present = Present::before(fresh.plan, salt);
        let stale = start::differences(&so_far, &present, stack, &ignore)?;
        let stale = stale
            .iter()
            .filter(|stale| !start::is_half_made(&so_far, stale));
        let mut faults = so_far.conflicts.iter().chain(stale);
        faults.any(|fault| base.waiting.iter().any(|step| fault.concerns(step.changes)))
    };
    let undone = base
        .lacked
        .iter()
        .rev()
        .map(|step| (step, seal::undo(step.changes)));
    let undone: Vec<_> = undone.collect();
    let mut steps: Vec<ReviewedStep> = undone
        .iter()
        .map(|(step, changes)| ReviewedStep { changes, ..**step })
        .collect();
    if !replaces_waiting {
        steps.extend(&base.waiting);
    }
    let paths = path::compose(&steps, false);
    let comparison = EndComparison::new(fresh, code, &paths, stack, &salt, &ignore)?;
    let own = OwnChanges {
        changes,
        replaces_waiting,
        inherited: Vec::new(),
        taken_back: Vec::new(),
    };
    finder::find(&comparison, &base.waiting, own, code, may_use)
}
