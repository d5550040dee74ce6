//! Reads what may have changed while a run planned, just before it applies. `decide` judges it.

use super::artifacts::promoted;
use super::decide::{self, Promotion};
use super::merges::{self, Wanted};
use super::timeline::{Later, Superseded, Timeline};
use super::{ApplyRequest, StackContext, commits, placeholder, waiting_plans};
use crate::aws::lambda::Lambda;
use crate::error::Result;
use crate::gate::{self, Review, Stop};
use crate::records::stored_artifact::StoredArtifacts;
use crate::terraform::plan::Plan;

/// Checks what no plan shows: that the apply would not overwrite code which nobody has seen, nor
/// deploy code which the stack before this one does not run.
pub async fn check_code(
    cx: &StackContext<'_>,
    request: &ApplyRequest,
    review: &Review,
    plan: &Plan,
    artifacts: &StoredArtifacts,
) -> Result<(), Stop> {
    let about = &review.record().about;
    if !request.overwrite_with_placeholder && artifacts.values().any(|code| code.placeholder) {
        let deployed = cx.history.deployed().await?;
        let known: Vec<_> = artifacts.values().chain(deployed.values()).collect();
        placeholder::check(cx.store.access(), plan, &known).await?;
    }
    for restore in &about.restores {
        let lambda = Lambda::new(cx.store.access(), None).await?;
        if let Some(live) = lambda.live_code(&restore.function).await? {
            decide::check_restore(restore, live.sha256, artifacts)?;
        }
    }
    match decide::promotion(about, request, plan) {
        Some(Promotion::OfMerge) => promoted::check_merge(cx, artifacts).await,
        Some(Promotion::OfCommit) => {
            promoted::check_promotion(cx, about.commit.as_deref(), artifacts).await
        }
        None => Ok(()),
    }
}

/// Stops a run that is not at the head of its branch from destroying or replacing what a later
/// merge has a say in, or anything at all if a later commit has no plan. A plan that waited for
/// approval is stopped by any newer one.
pub async fn check_later_merges(
    cx: &StackContext<'_>,
    timeline: &Timeline,
    plan: &Plan,
) -> Result<Option<Superseded>> {
    if let Some(later) = waiting_plans::superseded(cx, timeline).await? {
        return Ok(Some(later));
    }
    let (Some(destination), true) = (&timeline.destination, gate::destroys(plan)) else {
        return Ok(None);
    };
    let branch = destination.branch.as_deref();
    let branch = branch.or(cx.run.workflow.base_branch.as_deref());
    let (commit, branch) = (&destination.commit, branch.unwrap_or("HEAD"));
    // Only what comes after the commit can take it back. A hotfix has nothing after it.
    if !commits::holds(cx.run, branch, commit).await? {
        return Ok(None);
    }
    let Some(later) = merges::between(cx, commit, branch, Wanted::Any).await? else {
        return Ok(None);
    };
    let why = match decide::first_with_a_say(cx.stack, &later, plan) {
        Some(number) => Some(format!(
            "#{number} has been merged since, and has a say in that."
        )),
        None => later.gaps(cx).await?.into_iter().next(),
    };
    Ok(why.map(|why| Superseded {
        commit: commit.clone(),
        by: Later::Merged(why),
    }))
}
