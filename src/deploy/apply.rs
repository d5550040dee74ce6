//! One apply on one stack, from stage to stage.

use super::check::{self, Decision};
use super::outcome::{Applied, ApplyOutcome, Ending};
use super::plan::{self, Locking, PlanOutcome};
use super::plan_size::PlanSize;
use super::propose::Purpose;
use super::{
    ApplyRequest, StackContext, artifacts, execute, find_review, follow_up, offer, repair,
    rollback, settle, skip, supersede,
};
use crate::error::Result;
use crate::gate::{Refusal, Review};
use crate::github::Pull;
use crate::terraform::tool::cancel::Hold;

/// Plans the stack afresh, and applies that plan if it is the one that was reviewed.
pub async fn run(cx: &mut StackContext<'_>, request: &ApplyRequest) -> ApplyOutcome {
    let pull = match find_review::pull_of_run(cx.run, request).await {
        Ok(pull) => pull,
        Err(error) => return ApplyOutcome::unposted(Ending::Failed(error)),
    };
    let mut progress = Progress {
        pull: pull.as_ref().map(|pull| pull.number),
        review: None,
        hold: None,
    };
    let ending = stages(cx, request, pull.as_ref(), &mut progress).await;
    ApplyOutcome {
        ending: ending.unwrap_or_else(Ending::Failed),
        pull: progress.pull.filter(|_| !request.dry_run),
        is_dry_run: request.dry_run,
        review: progress.review,
        _hold: progress.hold,
    }
}

/// What the outcome needs even if a stage fails.
struct Progress {
    pull: Option<u64>,
    review: Option<Review>,
    hold: Option<Hold>,
}

async fn stages(
    cx: &mut StackContext<'_>,
    request: &ApplyRequest,
    pull: Option<&Pull>,
    progress: &mut Progress,
) -> Result<Ending> {
    // A merge queue's check runs alongside the applies of those ahead of it.
    if !(request.dry_run && cx.run.workflow.queued_pull.is_some()) {
        repair::require_none(cx).await?;
    }
    if let Some(newer) = supersede::check(cx, request).await? {
        return Ok(Ending::Superseded(newer));
    }
    let review = match find_review::run(cx, request, pull).await {
        Ok(review) => &*progress.review.insert(review),
        Err(stop) => return refuse(cx, request, pull, None, stop.refusal()?, None).await,
    };
    if progress.pull.is_none() {
        progress.pull = find_review::pull_of_review(cx, review).await;
    }
    rollback::repeat(cx, review.record())?;
    let artifacts = match artifacts::reviewed(cx, review).await {
        Ok(artifacts) => artifacts,
        Err(stop) => return refuse(cx, request, pull, Some(review), stop.refusal()?, None).await,
    };
    let planned = plan::run(cx, artifacts, locking(request)).await?;
    let approved = match check::run(cx, request, review, &planned).await? {
        Decision::Approved(approved) => approved,
        Decision::Refused(refusal) => {
            return refuse(cx, request, pull, Some(review), refusal, Some(planned)).await;
        }
    };
    let size = PlanSize::of(&planned.saved.plan);
    if request.dry_run {
        let plan_id = review.id();
        return Ok(Ending::Passed { plan_id, size });
    }
    let applied = execute::describe(cx, request, review, &planned).await;
    progress.hold = Some(Hold::new()?);
    let scope = settle::scope(cx, request, pull, Some(review), &planned.saved.plan).await?;
    let scope = scope
        .applying(cx, planned.full_plan(), planned.artifacts())
        .await?;
    execute::run(cx, review, &planned, &approved, &scope).await?;
    let applied = |unchecked| {
        Ending::Applied(Applied {
            unchecked,
            ..applied
        })
    };
    follow_up::confirm_live(cx, planned.stack, applied).await
}

/// A dry run is a plan: it may have only the plan role, and it must not hold up an apply.
fn locking(request: &ApplyRequest) -> Locking {
    match request.dry_run {
        true => Locking::NoLock,
        false => Locking::Lock,
    }
}

/// Plans the checkout as it is and offers that plan. If it is empty, there was nothing to refuse.
async fn refuse(
    cx: &mut StackContext<'_>,
    request: &ApplyRequest,
    pull: Option<&Pull>,
    review: Option<&Review>,
    refusal: Refusal,
    planned: Option<PlanOutcome>,
) -> Result<Ending> {
    let named = find_review::named_record(cx, request).await;
    // A plan of this place says nothing of the one that was meant, and must not offer to destroy it.
    let place = named.as_ref().and_then(|record| record.place.as_ref());
    let is_elsewhere = place.is_some_and(|place| *place != cx.identity.place);
    let destroys = request.plan_id.is_some() && cx.mode().iter().any(|flag| flag == "-destroy");
    if matches!(refusal, Refusal::Misplaced { .. }) && (is_elsewhere || destroys) {
        return Err(refusal.error().detail("Nothing was changed.").help(
            "apply it with the config, `--workspace` and backend settings that it was planned with",
        ));
    }
    let planned = match offer::plan_checkout(cx, named.as_ref(), planned, locking(request)).await {
        Ok(planned) => planned,
        Err(error) => {
            let offer = Err(error);
            return Ok(Ending::Refused { refusal, offer });
        }
    };
    let asked_for = request
        .plan_id
        .map(|_| named.as_ref().map(|one| &one.artifacts));
    // An empty plan is no excuse where the trouble is that it lacks something.
    let is_incomplete = matches!(
        refusal,
        Refusal::Incomplete { .. } | Refusal::NotPromoted { .. }
    );
    if !is_incomplete && check::is_moot(&planned.saved.plan, planned.artifacts(), asked_for) {
        let (size, moot) = (PlanSize::of(&planned.saved.plan), Some(refusal));
        let scope = settle::scope(cx, request, pull, None, &planned.saved.plan).await?;
        skip::note_outputs(cx, &planned.stack.terraform).await;
        settle::unchanged(cx, &scope, None, planned.artifacts()).await?;
        let idle = |_| Ending::NothingToDo { size, moot };
        return follow_up::confirm_live(cx, planned.stack, idle).await;
    }
    supersede::after_refusal(cx, request, pull, review, &planned.saved.plan).await?;
    let artifacts = planned.artifacts().clone();
    let offer = offer::record(cx, planned.full_plan(), artifacts, Purpose::default()).await;
    Ok(Ending::Refused { refusal, offer })
}
