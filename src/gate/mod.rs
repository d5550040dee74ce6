//! Decides whether a fresh plan is the one that was reviewed. Nothing here does I/O.
//!
//! When a pull request is planned, [`own`] works out its own changes, and a record keeps them. An
//! apply covers the records of all the merges since the stack was settled, by three rules:
//!
//! 1. [`path`]: the changes follow from each other.
//! 2. [`start`]: the stack is somewhere on the way.
//! 3. [`end`]: the fresh plan goes to the end of the way, and nowhere else.
//!
//! The commit status asks the first two of an open pull request. No rule reads what an earlier apply
//! did.

mod action;
mod check;
mod code;
mod difference;
mod end;
#[cfg(test)]
mod model;
mod own;
mod path;
mod refusal;
#[cfg(test)]
mod refusal_tests;
mod review;
mod seal;
mod stack;
mod start;
#[cfg(test)]
mod tests;
mod values;

pub use self::check::{ReviewedSteps, Unknowns, check_open};
pub use self::code::PlannedCode;
pub use self::difference::{Difference, Fault};
pub use self::own::{Base, Effect, Inherited, OwnChanges, TakenBack, own_changes};
pub use self::path::Author;
pub use self::refusal::{Refusal, Stop, Unreviewed};
pub use self::review::{Claim, Review, ReviewedPlan, steps};
pub use self::seal::function_parts;
pub use self::stack::{Running, StackFacts};
pub use self::start::Present;
use crate::digest::Sha256;
use crate::records::record::{Changes, FullPlan, Patterns, planned};
use crate::terraform::plan::{Action, Lineage, Plan};
use crate::terraform::source::PlannedModules;
use crate::terraform::tool::SavedPlan;

/// A saved plan that has passed. Apply takes nothing else, and only the gate makes one.
pub struct Approved<'a> {
    plan_id: Sha256,
    saved: &'a SavedPlan,
    pub unknowns: Unknowns,
}

impl Approved<'_> {
    pub fn plan_id(&self) -> Sha256 {
        self.plan_id
    }

    pub fn saved(&self) -> &SavedPlan {
        self.saved
    }
}

/// Approves a saved plan for applying, if it passes [`check`]. `source` is the text of its
/// configuration.
pub fn approve<'a>(
    review: &Review,
    saved: &'a SavedPlan,
    source: &PlannedModules,
    code: &PlannedCode,
    stack: &StackFacts,
) -> Result<Approved<'a>, Stop> {
    Ok(Approved {
        unknowns: check(review, full_plan(saved, source), code, stack)?,
        plan_id: review.id(),
        saved,
    })
}

/// Passes the second plan of an apply, which only puts back what went with a replaced function.
pub fn approve_lost_parts<'a>(
    review: &Review,
    saved: &'a SavedPlan,
    source: &PlannedModules,
    code: &PlannedCode,
    stack: &StackFacts,
) -> Result<Approved<'a>, Stop> {
    let (fresh, mut reviewed) = (full_plan(saved, source), review.reviewed());
    check_alone(fresh, stack)?;
    for step in &mut reviewed.steps {
        step.has_begun = true;
    }
    let mut compared = check::compare(&reviewed, fresh, code, stack)?;
    // The first plan has done the rest, which this one leaves out with `-target`.
    let is_done =
        |difference: &Difference| difference.is_omission() || difference.fault == Fault::OffPath;
    compared
        .differences
        .retain(|difference| !is_done(difference));
    Ok(Approved {
        unknowns: refuse_differences(review, fresh, compared)?,
        plan_id: review.id(),
        saved,
    })
}

/// Refuses a fresh plan unless it does all that was reviewed, and nothing else.
pub fn check(
    review: &Review,
    fresh: FullPlan<'_>,
    code: &PlannedCode,
    stack: &StackFacts,
) -> Result<Unknowns, Stop> {
    check_alone(fresh, stack)?;
    if review
        .records()
        .any(|record| is_other_state(record.about.lineage.as_deref(), fresh.plan))
    {
        return Err(Refusal::OtherState(review.record().about.stack.clone()).into());
    }
    let compared = check::compare(&review.reviewed(), fresh, code, stack)?;
    Ok(refuse_differences(review, fresh, compared)?)
}

/// Makes the checks that need no review. A plan that fails one is refused whoever has approved it.
pub fn check_alone(fresh: FullPlan<'_>, stack: &StackFacts) -> Result<(), Refusal> {
    if fresh.plan.errored {
        return Err(Refusal::PlanFailed);
    }
    let resources = fresh.plan.resource_changes.iter();
    let resources = resources.map(|resource| (&resource.address, &resource.change));
    let outputs = fresh.plan.output_changes.iter();
    let all = resources.chain(outputs.map(|output| (&output.name, &output.change)));
    let unknown = all.filter(|(_, change)| change.action() == Action::Unknown);
    let unknown = unknown.map(|(address, change)| {
        let address = fresh.secrets.scrub_address(address);
        format!("`{address}`: {}", change.actions.join(", "))
    });
    refuse_any(unknown.collect(), Refusal::UnknownActions)?;
    let destroyed = fresh
        .plan
        .effective()
        .filter(|resource| resource.action().destroys());
    let protected =
        destroyed.filter(|resource| stack.protects(&resource.address, resource.moved_from()));
    let protected = protected.map(|resource| fresh.secrets.scrub_address(&resource.address));
    refuse_any(protected.collect(), Refusal::Protected)
}

/// Whether a plan was made against a state with another lineage, as happens with a wrong backend.
pub fn is_other_state(lineage: Option<&str>, plan: &Plan) -> bool {
    lineage.is_some() && plan.lineage != Lineage::Unknown && plan.lineage.known() != lineage
}

/// Whether a plan destroys or replaces anything.
pub fn destroys(plan: &Plan) -> bool {
    plan.effective()
        .any(|resource| resource.action().destroys())
}

/// Whether a plan destroys or replaces an object that a later merge changes too.
///
/// If #1 removes a table and #2 puts it back, the run of #1 must not destroy it for the run of #2 to
/// make an empty one.
fn destroys_what_is_in(plan: &Plan, later: &Changes) -> bool {
    let ignore = Patterns::default();
    let mut destroyed = planned::all(plan, &ignore, |resource, _| resource.action().destroys());
    destroyed.any(|object| object.resource.is_some() && later.touch(object.key(&later.salt)))
}

fn full_plan<'a>(saved: &'a SavedPlan, source: &'a PlannedModules) -> FullPlan<'a> {
    FullPlan {
        plan: &saved.plan,
        secrets: &saved.secrets,
        source: Some(source),
    }
}

fn refuse_differences(
    review: &Review,
    fresh: FullPlan<'_>,
    compared: check::Compared,
) -> Result<Unknowns, Refusal> {
    refuse_any(compared.differences, |differences| {
        let newest = &review.record().changes;
        let records = || review.records().map(|record| &record.about.variables);
        let mut variables = fresh.variables(&newest.salt, &newest.ignore);
        variables.retain(|name, digest| {
            records().any(|then| then.contains_key(name))
                && records().all(|then| then.get(name) != Some(digest))
        });
        Refusal::Differs {
            id: review.id(),
            differences,
            variables: variables.into_keys().collect(),
        }
    })?;
    Ok(compared.unknowns)
}

fn refuse_any<T>(faults: Vec<T>, refusal: impl FnOnce(Vec<T>) -> Refusal) -> Result<(), Refusal> {
    if faults.is_empty() {
        return Ok(());
    }
    Err(refusal(faults))
}
