//! Keeping a run for an older commit from taking a stack back.

use tracing::debug;

use super::outcome::{Newer, Superseded};
use super::{ApplyRequest, RunContext, StackContext, commits, find_review};
use crate::config::Stack;
use crate::error::Result;
use crate::gate::{self, Review};
use crate::github::{Order, Pull};
use crate::records::history::{HistoryEntry, Mark, Progress};
use crate::records::record::{Record, mode, revert};
use crate::terraform::plan::Plan;
use crate::ui;

/// How many noted reverts a run compares its commit with. Each can cost two requests to GitHub.
const REVERTS_COMPARED: usize = 20;
const NOT_NOTED: &str = "a run for an older commit may still apply what this one takes back";

/// Whether this run's commit, or that of the plan that it names, is older than the stack's.
pub async fn check(cx: &StackContext<'_>, request: &ApplyRequest) -> Result<Option<Superseded>> {
    let named = find_review::named_record(cx, request).await;
    if named.as_ref().is_some_and(is_meant_to_go_back) {
        return Ok(None);
    }
    let of_code = match named {
        Some(record) if record.pull.is_none() => record.commit,
        Some(_) => resumed_commit(cx, request).await?,
        None => None,
    };
    let mut ours = Vec::from_iter(cx.run.commit().into_iter().chain(of_code.as_deref()));
    ours.dedup();
    let progress = cx.history.progress().await?;
    let mut marks = Vec::from_iter(progress.marks().cloned());
    if marks.is_empty() && !ours.is_empty() {
        marks.extend(mark_of_version_1(cx).await?);
    }
    for commit in ours {
        if let Some(by) = newer_than(cx, &progress, &marks, commit).await? {
            let commit = commit.to_owned();
            return Ok(Some(Superseded { commit, by }));
        }
    }
    Ok(None)
}

/// A plan that puts live code back is no pin: the rest of it is a plan of its commit.
fn is_meant_to_go_back(record: &Record) -> bool {
    record.rollback || (record.is_rollback() && record.restores.is_empty())
}

/// The commit of the unfinished apply that the request names. Finishing it deploys that code.
async fn resumed_commit(cx: &StackContext<'_>, request: &ApplyRequest) -> Result<Option<String>> {
    let last = cx.history.last_apply().await?;
    let unfinished = last.filter(|one| !one.is_deployment() && one.plan_id == request.plan_id);
    Ok(unfinished.and_then(|one| one.checkout))
}

/// How far a stack had come by its entries of format version 1, which do not note it.
async fn mark_of_version_1(cx: &StackContext<'_>) -> Result<Option<Mark>> {
    // A rollback belongs to no pull request, and does not move the stack along its branch.
    let is_of_commit = |entry: &HistoryEntry| {
        let has_pin = entry.artifacts.values().any(|one| one.pinned);
        entry.pull.is_some() || (entry.version == 1 && !has_pin)
    };
    let last = cx.history.latest(|one| Some(one).filter(is_of_commit));
    let Some(entry) = last.await?.filter(|entry| entry.version == 1) else {
        return Ok(None);
    };
    let (pull, time) = (entry.pull, entry.time);
    let commit = match pull {
        Some(number) => {
            let merged = cx.run.pull(number).await?.filter(|pull| pull.merged);
            merged.and_then(|pull| pull.merge_commit_sha)
        }
        None => entry.commit,
    };
    Ok(commit.map(|commit| Mark { commit, pull, time }))
}

async fn newer_than(
    cx: &StackContext<'_>,
    progress: &Progress,
    marks: &[Mark],
    commit: &str,
) -> Result<Option<Newer>> {
    let is_behind = async |other: &str| {
        let order = commits::order(cx.run, other, commit).await?;
        debug!("{commit:.7} is {order:?} of {other:.7}");
        Result::<_>::Ok(order == Some(Order::Behind))
    };
    for mark in marks {
        if is_behind(&mark.commit).await? {
            return Ok(Some(Newer::Deployed(mark.clone())));
        }
    }
    let reverts = revert::list(&cx.store, &cx.identity.key, progress).await?;
    for revert in reverts.into_iter().take(REVERTS_COMPARED) {
        if is_behind(&revert.commit).await? && is_on_branch(cx, &revert.commit).await? {
            return Ok(Some(Newer::Reverted(revert)));
        }
    }
    Ok(None)
}

/// Anyone may plan a branch of their own, and what that takes back is not merged.
async fn is_on_branch(cx: &StackContext<'_>, commit: &str) -> Result<bool> {
    // To GitHub, `HEAD` is the default branch.
    let branch = cx.run.workflow.base_branch.as_deref().unwrap_or("HEAD");
    commits::holds(cx.run, branch, commit).await
}

/// Notes a refused commit whose plan lacks a change that was waiting, as after a revert.
pub(super) async fn after_refusal(
    cx: &StackContext<'_>,
    request: &ApplyRequest,
    pull: Option<&Pull>,
    review: Option<&Review>,
    plan: &Plan,
) -> Result<()> {
    if let Some(review) = review.filter(|_| request.plan_id.is_none() && !plan.errored)
        && gate::lacks_changes(review, plan)?
        && !request.dry_run
        && pull.is_none_or(|pull| pull.merged)
    {
        note_revert(cx).await;
    }
    Ok(())
}

/// Notes a commit that changes nothing in a stack with an environment. No apply follows to settle
/// it, and an older plan may still be waiting for the reviewers.
pub async fn after_empty_plan(run: &RunContext, stack: &Stack) {
    if stack.environment.is_some() {
        match StackContext::open_to_write(run, stack).await {
            Ok(cx) => note_revert(&cx).await,
            Err(error) => ui::warn(error.within(NOT_NOTED)),
        }
    }
}

/// Notes that a plan of the checkout lacks changes that may be waiting, so that no older run
/// applies them. The run's own result stands either way, so a failure is only a warning.
async fn note_revert(cx: &StackContext<'_>) {
    let is_whole = cx.run.tree().is_some() && mode::is_whole(&cx.mode());
    let Some(commit) = cx.run.commit().filter(|_| is_whole) else {
        return;
    };
    debug!("`{}` needs nothing older than {commit:.7}", cx.stack.name);
    let saved = async {
        let progress = cx.history.progress().await?;
        revert::save(&cx.store, &cx.identity.key, &progress, commit).await
    };
    if let Err(error) = saved.await {
        ui::warn(error.within(NOT_NOTED));
    }
}
