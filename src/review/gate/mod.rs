//! Decides whether a fresh plan is the one that was reviewed.

mod compare;
pub mod placeholder;
mod standing;
#[cfg(test)]
mod tests;

pub use compare::Rule;
pub use standing::{Claim, Ticket};

use super::record::Patterns;
use super::record::seal::Subject;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::terraform::plan::Action;
use crate::terraform::source::Source;
use crate::terraform::tool::SavedPlan;
use crate::text;

/// A refusal lists this many differences and counts the rest.
const LISTED: usize = 20;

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

pub fn approve<'a>(
    ticket: &Ticket,
    saved: &'a SavedPlan,
    protect: &[String],
    rule: Rule,
) -> Result<Approved<'a>> {
    let source = Source::of_plan_file(saved.file());
    check(
        ticket,
        Subject::of_saved(saved, source.as_ref()),
        protect,
        rule,
    )?;
    let plan_id = ticket.id();
    Ok(Approved { plan_id, saved })
}

pub fn check(ticket: &Ticket, fresh: Subject<'_>, protect: &[String], rule: Rule) -> Result<()> {
    check_alone(fresh, protect)?;
    let differences = compare::differences(&ticket.record().reviewed, fresh, rule)?;
    let id = ticket.id().short();
    let headline = format!("the plan differs from plan {id}, which was reviewed");
    refuse_any(headline, &differences)
}

/// What no record can approve.
pub fn check_alone(fresh: Subject<'_>, protect: &[String]) -> Result<()> {
    if fresh.plan.errored {
        return Err(Error::refused("the plan failed, so it cannot be applied")
            .help("mend what Terraform reported, and plan again"));
    }
    let headline = "the plan has an action that this release does not know";
    refuse_any(headline.into(), &unknown_actions(fresh))
        .map_err(|error| error.help("upgrade lambdaseal"))?;
    let headline = "the plan destroys what the stack protects";
    let listed = protected(fresh, protect).into_iter();
    let listed: Vec<String> = listed.map(|address| format!("`{address}`")).collect();
    refuse_any(headline.into(), &listed).map_err(|error| {
        error.help("if that is meant, take the pattern out of the stack's `protect` and plan again")
    })
}

/// The addresses that the plan destroys or replaces against a stack's `protect` patterns.
pub fn protected(fresh: Subject<'_>, protect: &[String]) -> Vec<String> {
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

fn unknown_actions(fresh: Subject<'_>) -> Vec<String> {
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

fn refuse_any(headline: String, faults: &[impl ToString]) -> Result<()> {
    if faults.is_empty() {
        return Ok(());
    }
    let listed = faults.iter().take(LISTED).map(ToString::to_string);
    let rest = faults.len().saturating_sub(LISTED);
    let rest = (rest > 0).then(|| format!("And {}.", text::count(rest, "other")));
    Err(listed
        .chain(rest)
        .fold(Error::refused(headline), Error::detail))
}
