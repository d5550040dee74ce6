//! Decides whether a fresh plan is the one that was reviewed.

mod code;
mod compare;
mod difference;
mod expected;
mod inputs;
mod missing;
pub mod placeholder;
mod refusal;
mod review;
mod since;
mod standing;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod whole_plan_tests;

pub use code::CodeSwaps;
pub use compare::Rule;
pub use refusal::{Line, Refusal, Stop, Unreviewed};
pub use review::Review;
pub use standing::{Claim, ReviewedPlan};

use crate::digest::Sha256;
use crate::error::Result;
use crate::records::record::seal::FullPlan;
use crate::records::record::{self, Patterns};
use crate::terraform::plan::{Action, Lineage, Plan};
use crate::terraform::source::Source;
use crate::terraform::tool::SavedPlan;

/// A saved plan that has passed. Apply takes nothing else, and only [`approve`] makes one.
pub struct Approved<'a> {
    plan_id: Sha256,
    saved: &'a SavedPlan,
}

impl Approved<'_> {
    pub fn plan_id(&self) -> Sha256 {
        self.plan_id
    }

    pub fn saved(&self) -> &SavedPlan {
        self.saved
    }
}

/// Passes a saved plan for applying, if [`check`] does. `source` is the text of its configuration.
pub fn approve<'a>(
    review: &Review,
    saved: &'a SavedPlan,
    source: Option<&Source>,
    protect: &[String],
    code: &CodeSwaps<'_>,
) -> Result<Approved<'a>, Stop> {
    check(review, FullPlan::of_saved(saved, source), protect, code)?;
    let plan_id = review.id();
    Ok(Approved { plan_id, saved })
}

/// Passes the second plan of an apply, which only puts back what went with a replaced function.
pub fn approve_lost_parts<'a>(
    review: &Review,
    saved: &'a SavedPlan,
    source: Option<&Source>,
    protect: &[String],
) -> Result<Approved<'a>, Stop> {
    let fresh = FullPlan::of_saved(saved, source);
    check_alone(fresh, protect)?;
    check_reviewed(review, fresh, &CodeSwaps::default(), Rule::Resumed)?;
    let plan_id = review.id();
    Ok(Approved { plan_id, saved })
}

/// Refuses a fresh plan unless it does all that was reviewed, and nothing else.
pub fn check(
    review: &Review,
    fresh: FullPlan<'_>,
    protect: &[String],
    code: &CodeSwaps<'_>,
) -> Result<(), Stop> {
    check_alone(fresh, protect)?;
    check_lineage(review, &fresh.plan.lineage)?;
    check_reviewed(review, fresh, code, review.rule())?;
    let current = Vec::from_iter(&review.current);
    let missing = missing::changes(review, &current, fresh.plan)?.into_iter();
    let missing = missing.map(|one| Line {
        text: one.to_string(),
        address: one.address,
    });
    Ok(refuse_any(missing.collect(), |missing| {
        Refusal::Incomplete {
            id: review.id(),
            variables: changed_variables(review, fresh),
            missing,
        }
    })?)
}

/// Whether a plan lacks a reviewed change that is not known to be done, even one that a later
/// review took back.
pub fn lacks_changes(review: &Review, plan: &Plan) -> Result<bool> {
    let all = Vec::from_iter(review.plans());
    Ok(!missing::changes(review, &all, plan)?.is_empty())
}

fn check_reviewed(
    review: &Review,
    fresh: FullPlan<'_>,
    code: &CodeSwaps<'_>,
    rule: Rule,
) -> Result<(), Stop> {
    let expected = expected::of(review, fresh.plan, code)?;
    let differences = compare::differences(&expected, fresh, rule)?.into_iter();
    let differences = differences.map(|one| Line {
        text: one.to_string(),
        address: one.address,
    });
    Ok(refuse_any(differences.collect(), |differences| {
        Refusal::Differs {
            id: review.id(),
            variables: changed_variables(review, fresh),
            differences,
        }
    })?)
}

/// Refuses a plan of another state than the reviewed one, as a wrong backend gives.
fn check_lineage(review: &Review, fresh: &Lineage) -> Result<(), Refusal> {
    let is_other = |plan: &&ReviewedPlan| {
        let reviewed = plan.record.lineage.as_deref();
        reviewed.is_some() && *fresh != Lineage::Unknown && fresh.known() != reviewed
    };
    review.current.iter().find(is_other).map_or(Ok(()), |plan| {
        let reason = "for another state than the one that this run's backend holds".into();
        Err(Refusal::Misplaced {
            id: plan.id,
            reason,
        })
    })
}

/// The root variables whose values no current plan had.
fn changed_variables(review: &Review, fresh: FullPlan<'_>) -> Vec<String> {
    let reviewed = &review.record().reviewed;
    let records = || review.current.iter().map(|plan| &plan.record.variables);
    let now = record::variables(fresh, &reviewed.salt, &reviewed.ignore).into_iter();
    let changed = now.filter(|(name, digest)| {
        records().any(|then| then.contains_key(name))
            && records().all(|then| then.get(name) != Some(digest))
    });
    changed.map(|(name, _)| name).collect()
}

/// Refuses what no review can approve.
pub fn check_alone(fresh: FullPlan<'_>, protect: &[String]) -> Result<(), Refusal> {
    if fresh.plan.errored {
        return Err(Refusal::PlanFailed);
    }
    refuse_any(unknown_actions(fresh), Refusal::UnknownActions)?;
    refuse_any(protected(fresh, protect), Refusal::Protected)
}

/// The addresses that the plan destroys or replaces against a stack's `protect` patterns.
pub fn protected(fresh: FullPlan<'_>, protect: &[String]) -> Vec<String> {
    let patterns = Patterns::new(protect);
    let destroyed = fresh.plan.effective().filter(|one| one.action().destroys());
    destroyed
        // A move in the same plan must not carry a resource out from under its pattern.
        .filter(|one| {
            patterns.cover(&one.address) || one.moved_from().is_some_and(|old| patterns.cover(old))
        })
        .map(|one| fresh.secrets.scrub_address(&one.address))
        .collect()
}

fn unknown_actions(fresh: FullPlan<'_>) -> Vec<String> {
    let resources = fresh.plan.resource_changes.iter();
    let resources = resources.map(|one| (&one.address, &one.change));
    let outputs = fresh.plan.output_changes.iter();
    let all = resources.chain(outputs.map(|one| (&one.name, &one.change)));
    all.filter(|(_, change)| change.action() == Action::Unknown)
        .map(|(address, change)| {
            let address = fresh.secrets.scrub_address(address);
            format!("`{address}`: {}", change.actions.join(", "))
        })
        .collect()
}

fn refuse_any<T>(faults: Vec<T>, refusal: impl FnOnce(Vec<T>) -> Refusal) -> Result<(), Refusal> {
    match faults.is_empty() {
        true => Ok(()),
        false => Err(refusal(faults)),
    }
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
