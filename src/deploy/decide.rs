//! Decides whether a fresh plan that the gate has passed may be applied now.

use super::artifacts::promoted;
use super::merges::{self, Wanted};
use super::timeline::{Later, Superseded, Timeline};
use super::{ApplyRequest, StackContext, commits, placeholder, waiting_plans};
use crate::aws::lambda::Lambda;
use crate::error::Result;
use crate::gate::{self, Refusal, Review, Stop};
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::terraform::plan::{Lineage, Plan};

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
        let live = lambda.live_code(&restore.function).await?;
        let wanted = artifacts.get(&restore.artifact).map(|code| code.sha256);
        if live.is_some_and(|live| live.sha256 != restore.live && Some(live.sha256) != wanted) {
            return Err(Refusal::LiveCodeChanged(restore.function.clone()).into());
        }
    }
    let only_restores = !about.restores.is_empty() && plan.is_empty();
    let destroys_all = about.mode.iter().any(|flag| flag == "-destroy");
    match about.pull {
        // A dry run comes before the apply of the earlier stack.
        Some(_) if request.dry_run => Ok(()),
        Some(_) => promoted::check_merge(cx, artifacts).await,
        None if about.rollback || only_restores || destroys_all => Ok(()),
        None => promoted::check_promotion(cx, about.commit.as_deref(), artifacts).await,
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
    // A newer plan may have begun while this run planned.
    if let Some(later) = waiting_plans::superseded(cx, timeline).await? {
        return Ok(Some(later));
    }
    let Some(destination) = timeline
        .destination
        .as_ref()
        .filter(|_at| gate::destroys(plan))
    else {
        return Ok(None);
    };
    let branch = destination
        .branch
        .as_deref()
        .or(cx.run.workflow.base_branch.as_deref());
    let (commit, branch) = (&destination.commit, branch.unwrap_or("HEAD"));
    // Only what comes after the commit can take it back. A hotfix has nothing after it.
    if !commits::holds(cx.run, branch, commit).await? {
        return Ok(None);
    }
    let Some(later) = merges::between(cx, commit, branch, Wanted::Any).await? else {
        return Ok(None);
    };
    let takes_part = |merge: &&merges::PullPlan| {
        // The previews of an environment's stack do not tell what they take back.
        cx.stack.environment.is_some()
            || merge
                .plan
                .iter()
                .flatten()
                .any(|later| later.has_a_say(plan))
    };
    let why = match later.pulls.iter().find(takes_part) {
        Some(merge) => Some(format!(
            "#{} has been merged since, and has a say in that.",
            merge.pull.number
        )),
        None => later.gaps(cx).await?.into_iter().next(),
    };
    Ok(why.map(|why| Superseded {
        commit: commit.clone(),
        by: Later::Merged(why),
    }))
}

/// The refusal that stands once the checkout has been planned. None if there was nothing to refuse,
/// because that plan is empty.
pub async fn standing_refusal(
    cx: &StackContext<'_>,
    request: &ApplyRequest,
    timeline: &Timeline,
    refusal: &Refusal,
    plan: &Plan,
    planned_with: &StoredArtifacts,
) -> Result<Option<Refusal>> {
    // Someone who names a plan must not be told that all is well while other code runs.
    let named = timeline
        .named
        .as_ref()
        .map(|record| &record.about.artifacts);
    let is_as_asked = request.plan_id.is_none()
        || named.is_some_and(|named| stored_artifact::same_code(named, planned_with));
    if !plan.is_empty() || !is_as_asked || refusal.outlasts_empty_plan() {
        return Ok(Some(refusal.clone()));
    }
    let lineage = cx.history.last().await?.and_then(|last| last.lineage);
    let is_elsewhere =
        plan.lineage != Lineage::NoState && gate::is_other_state(lineage.as_deref(), plan);
    Ok(is_elsewhere.then(|| Refusal::OtherState(cx.stack.name.clone())))
}
