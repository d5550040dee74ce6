//! The decisions of an apply that are not the gate's. Nothing here does I/O.

use super::ApplyRequest;
use super::merges::{Merges, PullPlan};
use super::timeline::Timeline;
use crate::config::Stack;
use crate::digest::Sha256;
use crate::gate::{self, Refusal};
use crate::records::record::{PlanSubject, Restore, mode};
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::terraform::plan::{Lineage, Plan};

/// How a plan's code is held to the stack that it is promoted from.
pub enum Promotion {
    /// What a merged pull request sends must run there.
    OfMerge,
    /// That stack must be at the plan's commit, and run all of its code.
    OfCommit,
}

/// None for a plan that promotes nothing.
pub fn promotion(about: &PlanSubject, request: &ApplyRequest, plan: &Plan) -> Option<Promotion> {
    let only_restores = !about.restores.is_empty() && plan.is_empty();
    match about.pull {
        // A dry run comes before the apply of the earlier stack.
        Some(_) if request.dry_run => None,
        Some(_) => Some(Promotion::OfMerge),
        None if about.has_chosen_code || only_restores || mode::destroys(&about.mode) => None,
        None => Some(Promotion::OfCommit),
    }
}

/// Refuses to put code back over `live` code that is neither what the review saw nor what it wants.
pub fn check_restore(
    restore: &Restore,
    live: Sha256,
    artifacts: &StoredArtifacts,
) -> Result<(), Refusal> {
    let wanted = artifacts.get(&restore.artifact).map(|code| code.sha256);
    if live == restore.live || Some(live) == wanted {
        return Ok(());
    }
    Err(Refusal::LiveCodeChanged(restore.function.clone()))
}

/// The first of the later merges that may take back what a plan destroys or replaces.
pub fn first_with_a_say(stack: &Stack, later: &Merges, plan: &Plan) -> Option<u64> {
    // The previews of an environment's stack do not tell what they take back.
    let has_a_say = |merge: &&PullPlan| {
        stack.environment.is_some() || merge.counting().is_some_and(|own| own.has_a_say(plan))
    };
    Some(later.pulls.iter().find(has_a_say)?.pull.number)
}

/// The refusal that stands once the checkout has been planned. None if that plan is empty
/// and the refusal was only for want of a review.
pub fn standing_refusal(
    stack: &Stack,
    request: &ApplyRequest,
    timeline: &Timeline,
    refusal: &Refusal,
    plan: &Plan,
    planned_with: &StoredArtifacts,
) -> Option<Refusal> {
    // Someone who names a plan must not be told that all is well while other code runs.
    let named = timeline.named.as_ref();
    let is_as_asked = request.plan_id.is_none()
        || named
            .is_some_and(|named| stored_artifact::same_code(&named.about.artifacts, planned_with));
    if !plan.is_empty() || !is_as_asked || refusal.outlasts_empty_plan() {
        return Some(refusal.clone());
    }
    let is_elsewhere =
        plan.lineage != Lineage::NoState && gate::is_other_state(timeline.lineage.as_deref(), plan);
    is_elsewhere.then(|| Refusal::OtherState(stack.name.clone()))
}
