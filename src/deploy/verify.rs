//! The gate alone, for a plan that the user's own step will apply.

use super::outcome::{ApplyOutcome, Ending};
use super::plan_size::PlanSize;
use super::propose::Purpose;
use super::{
    ApplyRequest, StackContext, artifacts, check, find_review, offer, repair, settle, supersede,
};
use crate::error::Result;
use crate::gate::{self, CodeSwaps, Refusal, Review, Stop};
use crate::github::Pull;
use crate::records::history::Event;
use crate::records::record::seal::FullPlan;
use crate::records::roles;
use crate::records::stored_artifact::{Role, StoredArtifacts};

/// Holds a plan to its review. A pass counts as the start of an apply.
pub async fn run(
    cx: &mut StackContext<'_>,
    request: &ApplyRequest,
    full_plan: FullPlan<'_>,
) -> Result<ApplyOutcome> {
    repair::require_none(cx).await?;
    if let Some(newer) = supersede::check(cx, request).await? {
        return Ok(ApplyOutcome::unposted(Ending::Superseded(newer)));
    }
    let (size, packaged) = (
        PlanSize::of(full_plan.plan),
        artifacts::from_package_step(cx)?,
    );
    let pull = find_review::pull_of_run(cx.run, request).await?;
    let mut review = None;
    let passed = async {
        gate::check_alone(full_plan, &cx.stack.protect)?;
        let review = review.insert(find_review::run(cx, request, pull.as_ref()).await?);
        pass(cx, request, full_plan, pull.as_ref(), review, &packaged).await?;
        Ok::<_, Stop>(review.id())
    };
    let ending = match passed.await.map_err(Stop::refusal) {
        Ok(_) if !size.has_changes => Ending::NothingToDo { size, moot: None },
        Ok(plan_id) => Ending::Passed { plan_id, size },
        Err(Ok(refusal)) if !size.has_changes && !matches!(refusal, Refusal::Incomplete { .. }) => {
            let scope = settle::scope(cx, request, pull.as_ref(), None, full_plan.plan).await?;
            let mut artifacts = cx.history.deployed().await?;
            add_packaged(&mut artifacts, &packaged, full_plan)?;
            settle::unchanged(cx, &scope, None, &artifacts).await?;
            let moot = Some(refusal);
            Ending::NothingToDo { size, moot }
        }
        Err(Ok(refusal)) => {
            supersede::after_refusal(cx, request, pull.as_ref(), review.as_ref(), full_plan.plan)
                .await?;
            let offer = offer::record(cx, full_plan, packaged, Purpose::default()).await;
            Ending::Refused { refusal, offer }
        }
        Err(Err(error)) => return Err(error),
    };
    Ok(ApplyOutcome {
        pull: pull.map(|pull| pull.number).filter(|_| !request.dry_run),
        is_dry_run: request.dry_run,
        review,
        ..ApplyOutcome::unposted(ending)
    })
}

async fn pass(
    cx: &mut StackContext<'_>,
    request: &ApplyRequest,
    full_plan: FullPlan<'_>,
    pull: Option<&Pull>,
    review: &Review,
    packaged: &StoredArtifacts,
) -> Result<(), Stop> {
    let mut artifacts = artifacts::combined(review);
    add_packaged(&mut artifacts, packaged, full_plan)?;
    let code = CodeSwaps::new(
        &artifacts,
        &cx.history.deployed().await?,
        review.accepts_merged_code,
    );
    gate::check(review, full_plan, &cx.stack.protect, &code)?;
    check::live_code(cx, request, review, full_plan.plan, &artifacts).await?;
    let scope = settle::scope(cx, request, pull, Some(review), full_plan.plan).await?;
    if full_plan.plan.is_empty() {
        settle::unchanged(cx, &scope, Some(review), &artifacts).await?;
    } else if !request.dry_run {
        let scope = scope.applying(cx, full_plan, &artifacts).await?;
        settle::begin(cx, Event::Verified, &scope, Some(review), &artifacts).await?;
    }
    Ok(())
}

/// Adds what the plan uses from this job's `package` step, and gives each artifact its role.
fn add_packaged(
    artifacts: &mut StoredArtifacts,
    packaged: &StoredArtifacts,
    full_plan: FullPlan<'_>,
) -> Result<()> {
    let mut packaged = packaged.clone();
    roles::assign(full_plan.plan, &mut packaged)?;
    packaged.retain(|name, one| {
        one.role != Role::Unused
            && artifacts
                .get(name)
                .is_none_or(|old| old.sha256 != one.sha256)
    });
    artifacts.extend(packaged);
    roles::assign(full_plan.plan, artifacts)
}
