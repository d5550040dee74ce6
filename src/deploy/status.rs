//! Tells whether the plans of open pull requests will apply, by the gate's own rules.
//!
//! Reading every pull request's comment would use up the token's hourly requests. So each plan
//! leaves an empty object in the store, whose key says which record is for which head.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt as _, TryStreamExt as _, stream};

use super::merges::{self, Wanted};
use super::propose::Proposal;
use super::timeline::{self, Timeline};
use super::{StackContext, facts, lacked};
use crate::config::MergedCode;
use crate::error::Result;
use crate::gate::{
    self, Author, Difference, Present, Refusal, ReviewedPlan, ReviewedSteps, StackFacts, Stop,
};
use crate::github::Pull;
use crate::records::pointer::{self, Pointer};
use crate::records::record::Record;
use crate::terraform::plan::Plan;

const READS_AT_ONCE: usize = 16;

/// Whether the plan that a run has made of a stack will apply.
pub enum StatusVerdict {
    Holds,
    /// The plan failed, or could not be recorded.
    Failed,
    /// No review can make it pass.
    Refused(Refusal),
    Stale(Stale),
}

/// A pull request's plan that no longer shows what its merge would do.
pub struct Stale {
    pub plan: Pointer,
    pub cause: Cause,
}

pub enum Cause {
    /// The stack or another plan has changed the same things. Functions come first.
    Changed {
        by: Option<Author>,
        differences: Vec<Difference>,
    },
    /// Its branch lacks something that has been applied, and that cannot be told from its own changes.
    Behind,
    /// An earlier release made it.
    Outdated,
}

/// The record of an open pull request's head.
pub(super) struct OpenPlan {
    pointer: Pointer,
    pub record: Arc<Record>,
}

/// Makes a pull request's new plan known to later applies, and holds it against those that its branch
/// lacks. The order matters: an apply that this does not see will see this plan.
pub async fn after_plan(cx: &StackContext<'_>, proposal: &Proposal) -> Result<StatusVerdict> {
    let Some(plan) = &proposal.plan else {
        return Ok(StatusVerdict::Failed);
    };
    if let Some(obstacle) = &proposal.obstacle {
        return Ok(StatusVerdict::Refused(obstacle.clone()));
    }
    let about = &plan.record.about;
    // A stack with an environment is planned afresh after the merge.
    let can_go_stale = cx.stack.environment.is_none() && !plan.record.changes.is_empty();
    let (Some(pointer), true) = (Pointer::to(plan.id, about), can_go_stale) else {
        return Ok(StatusVerdict::Holds);
    };
    pointer::save(&cx.store, &cx.identity.key, &pointer).await?;
    let lacked = lacked::since(
        cx,
        about.base.as_ref().or(about.commit.as_ref()),
        about.history,
    )
    .await?;
    let earlier: Vec<ReviewedPlan> = proposal
        .waiting
        .iter()
        .chain(&lacked.plans)
        .cloned()
        .collect();
    let cause = match stale_cause(cx, plan, &earlier, &[], None, &StackFacts::default())? {
        None if lacked.has_gap => Some(Cause::Behind),
        cause => cause,
    };
    Ok(cause.map_or(StatusVerdict::Holds, |cause| {
        StatusVerdict::Stale(Stale {
            plan: pointer,
            cause,
        })
    }))
}

/// The plans of the open pull requests that have not been marked stale, the last updated first.
pub(super) async fn open_plans(cx: &StackContext<'_>) -> Result<Vec<OpenPlan>> {
    let (Some(client), None) = (cx.run.github()?, &cx.stack.environment) else {
        return Ok(Vec::new());
    };
    let read = async || Ok(client.open_pulls().await?.into());
    let all = cx.run.known.open_pulls.get((), read).await?;
    let progress = cx.history.progress().await?;
    let branch = progress
        .branch
        .as_ref()
        .or(cx.run.workflow.base_branch.as_ref());
    let pulls = all
        .iter()
        .filter(|pull| branch.is_none_or(|branch| *branch == pull.base_ref));
    let pulls: Vec<&Pull> = pulls.collect();
    let mut last = BTreeMap::new();
    for (pointer, is_marked) in pointer::list(
        &cx.store,
        &cx.identity.key,
        pulls.iter().map(|pull| pull.number),
    )
    .await?
    {
        last.insert(
            (pointer.pull, pointer.head.clone()),
            (!is_marked).then_some(pointer),
        );
    }
    let pointers = pulls
        .iter()
        .filter_map(|pull| last.remove(&(pull.number, pull.head_sha.clone()))?);
    let reads = stream::iter(pointers).map(async |pointer| {
        let record = Stop::split(merges::record(cx, pointer.id).await)?.ok();
        Result::<_>::Ok(record.map(|record| OpenPlan { pointer, record }))
    });
    let found: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// Those of the open plans that do not fit the stack's `present` values, or the merges that still
/// wait. It goes by nothing else, so a mark that one run failed to set is set by the next.
/// `applied` only serves to say whose doing that is.
pub(super) async fn after_apply(
    cx: &StackContext<'_>,
    open: &[OpenPlan],
    present: &Present<'_>,
    applied: &[ReviewedPlan],
) -> Result<Vec<Stale>> {
    let (progress, stack) = (cx.history.progress().await?, facts::of_stack(cx).await?);
    let waiting = merges::waiting_in(cx, timeline::branch(cx, &progress)).await?;
    // The plans that were made on a merge leave out its changes, which no longer count once it is spent.
    let is_spent =
        |merge: &merges::PullPlan| matches!(merge.plan, Some(Err(Refusal::Overtaken { .. })));
    let has_lost_a_merge = waiting.pulls.iter().any(is_spent);
    let waiting: Vec<ReviewedPlan> = waiting.plans().cloned().collect();
    let mut stale = Vec::new();
    for OpenPlan { pointer, .. } in open {
        let cause = match Stop::split(merges::admit(cx, pointer.id, None, Wanted::Any).await)? {
            Ok(plan) => stale_cause(cx, &plan, &waiting, applied, Some(present), &stack)?
                .or(has_lost_a_merge.then_some(Cause::Behind)),
            Err(Refusal::Outdated(_)) => Some(Cause::Outdated),
            Err(_) => None,
        };
        stale.extend(cause.map(|cause| Stale {
            plan: pointer.clone(),
            cause,
        }));
    }
    Ok(stale)
}

/// Like [`after_apply`], where the stack is taken to end as a plan of its branch does.
pub(super) async fn after_plan_of_branch(
    cx: &StackContext<'_>,
    timeline: &Timeline,
    plan: &Plan,
) -> Result<Vec<Stale>> {
    if timeline.destination.is_none() || plan.incomplete {
        return Ok(Vec::new());
    }
    let open = open_plans(cx).await?;
    let Some(salt) = open.first().map(|plan| plan.record.changes.salt) else {
        return Ok(Vec::new());
    };
    let applied = timeline
        .review
        .as_ref()
        .map_or(&[][..], |review| &review.plans);
    after_apply(cx, &open, &Present::after(plan, salt), applied).await
}

/// Asks the gate about a plan that would be merged after the `earlier` ones.
fn stale_cause(
    cx: &StackContext<'_>,
    plan: &ReviewedPlan,
    earlier: &[ReviewedPlan],
    applied: &[ReviewedPlan],
    present: Option<&Present<'_>>,
    stack: &StackFacts,
) -> Result<Option<Cause>> {
    // Its merge would deploy a change that a pin kept out of its plan.
    let has_lost_pin = plan.record.changes.code.keys().any(|name| {
        let planned = plan.record.about.artifacts.get(name);
        let running = stack.running.get(name);
        planned.is_some_and(|code| code.pinned)
            && running.is_some_and(|all| all.iter().all(|code| !code.is_pinned))
    });
    if has_lost_pin {
        return Ok(Some(Cause::Behind));
    }
    let earlier = earlier.iter().filter(|other| other.id != plan.id);
    let is_pin = |other: &ReviewedPlan| other.author() == Author::Rollback;
    let reviewed = ReviewedSteps {
        steps: gate::steps(earlier.clone().chain([plan])),
        accepts_merged_code: cx.stack.merged_code == MergedCode::Build
            && !earlier.clone().any(is_pin),
    };
    let differences = gate::check_open(&reviewed, present, stack)?;
    let Some(first) = differences.first() else {
        return Ok(None);
    };
    let by = applied
        .iter()
        .chain(earlier)
        .rfind(|other| first.concerns(&other.record.changes));
    Ok(Some(Cause::Changed {
        by: by.map(ReviewedPlan::author),
        differences,
    }))
}
