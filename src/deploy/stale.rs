//! Which open pull requests have plans that no longer hold.
//!
//! Reading every pull request's comment would use up the token's hourly requests. So each plan
//! leaves an empty object in the store, whose key says which record is for which head.

use std::collections::BTreeMap;

use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use tracing::debug;

use super::own_changes::{self, ENTRIES_READ};
use super::{StackContext, commits, past_applies};
use crate::config::MergedCode;
use crate::digest::Sha256;
use crate::error::Result;
use crate::github::Pull;
use crate::records::conflicts::{self, Changes, Conflict};
use crate::records::past_apply::{CoveredPlan, PastApply, has_same_end};
use crate::records::record::pointer::{self, Pointer};
use crate::records::record::{self, Record};

const READS_AT_ONCE: usize = 16;

/// A pull request's plan that no longer holds.
pub struct Stale {
    pub plan: Pointer,
    pub by: Cause,
    /// Never empty. Functions come first.
    pub conflicts: Vec<Conflict>,
}

/// What was applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Pull(u64),
    Rollback,
    /// A plan that belongs to no pull request.
    Plan(Sha256),
}

impl Cause {
    fn of(plan: &CoveredPlan) -> Self {
        match plan.record.pull {
            _ if plan.record.is_rollback() => Self::Rollback,
            Some(number) => Self::Pull(number),
            None => Self::Plan(plan.id),
        }
    }
}

/// The open pull requests whose plans were made stale by the history's entries after `position`,
/// the most recently updated first. One that is marked already is left out.
pub async fn after_apply(cx: &StackContext<'_>, position: usize) -> Result<Vec<Stale>> {
    let Some(client) = cx.run.github()?.filter(|_| cx.stack.environment.is_none()) else {
        debug!(
            "`{}` has no token, or plans afresh after a merge",
            cx.stack.name
        );
        return Ok(Vec::new());
    };
    // An earlier try may have been cut off before it had warned anybody.
    let mut from = position;
    while from > position.saturating_sub(ENTRIES_READ)
        && let [entry] = &cx.history.between(from - 1, from).await?[..]
        && !entry.is_deployment()
    {
        from -= 1;
    }
    let applied = past_applies::between(cx, from, cx.history.position()).await?;
    if applied.iter().all(|one| one.done.is_none()) {
        debug!(
            "`{}` has applied nothing that could make a plan stale",
            cx.stack.name
        );
        return Ok(Vec::new());
    }
    let branch = cx.run.workflow.base_branch.as_deref();
    let plans = plans_of(cx, &client.open_pulls(branch).await?).await?;
    let checks =
        stream::iter(plans).map(
            async |plan| match record::find(&cx.store, &plan.id).await? {
                Some(open) => first_conflict(cx, plan, &open, &applied).await,
                None => Ok(None),
            },
        );
    let found: Result<Vec<_>> = checks.buffered(READS_AT_ONCE).try_collect().await;
    Ok(found?.into_iter().flatten().collect())
}

/// Makes a pull request's new plan known to later applies, and holds it against those that its
/// branch lacks. The order matters: an apply that this does not see will see this plan.
pub async fn after_plan(
    cx: &mut StackContext<'_>,
    id: Sha256,
    open: &Record,
) -> Result<Option<Stale>> {
    let can_go_stale = cx.stack.environment.is_none()
        && (open.reviewed.has_changes() || may_hold_waiting(cx, open).await?);
    let Some(plan) = Pointer::to(id, open).filter(|_| can_go_stale) else {
        return Ok(None);
    };
    pointer::save(&cx.store, &cx.identity.key, &plan).await?;
    cx.history.refresh().await?;
    let during = past_applies::between(cx, open.history, cx.history.position()).await?;
    if let Some(stale) = first_conflict(cx, plan.clone(), open, &during).await? {
        return Ok(Some(stale));
    }
    let earlier = lacked_by(cx, open).await?;
    first_conflict(cx, plan, open, &earlier).await
}

/// The applies from before a plan for commits that its branch lacked, oldest first.
async fn lacked_by(cx: &StackContext<'_>, open: &Record) -> Result<Vec<PastApply>> {
    let reached = cx.history.progress_at(open.history).await?.reached;
    let (Some(base), Some(reached)) = (open.newest_commit_seen(), reached) else {
        return Ok(Vec::new());
    };
    let lacked = commits::between(cx.run, base, &reached.commit)
        .await?
        .unwrap_or_default();
    let mut from = open.history;
    while from > open.history.saturating_sub(ENTRIES_READ)
        && let Some(mark) = cx.history.progress_at(from).await?.reached
        && lacked.contains(&mark.commit)
    {
        from -= 1;
    }
    past_applies::between(cx, from, open.history).await
}

/// The first of the applies that makes a plan stale. A plan that was made after one began, on a
/// branch that lacks it, shows it being undone.
async fn first_conflict(
    cx: &StackContext<'_>,
    plan: Pointer,
    open: &Record,
    applied: &[PastApply],
) -> Result<Option<Stale>> {
    let (shown, may_take_back) = (Changes::of(open)?, may_hold_waiting(cx, open).await?);
    for apply in applied {
        let is_later = apply.began_before(open);
        // An apply by hand may be of the open pull request itself.
        let is_own = |one: &CoveredPlan| one.record.pull == Some(plan.pull);
        if apply.covered.iter().any(is_own) || (is_later && !apply.is_merge()) {
            continue;
        }
        let merges_code =
            apply.is_merge() && !is_later && cx.stack.merged_code == MergedCode::Build;
        let between =
            |ours: &Changes, theirs: &Changes| conflicts::between(ours, theirs, merges_code);
        // The first two comparisons only save requests.
        let mut lacked = Changes::done(apply)?;
        if !may_take_back && between(&shown, &lacked).is_empty() {
            continue;
        }
        let own = own_changes::of(cx, open).await?;
        if between(&own, &lacked).is_empty() {
            continue;
        }
        let held = own_changes::held_plans(cx, open, apply).await?;
        lacked.drop_repeats_of(&Changes::held(apply, &held, has_same_end)?);
        let conflicts = between(&own, &lacked);
        // The last plan that shows the conflict is the one that the others repeat.
        let mut by = None;
        for other in apply.covered.iter().filter(|one| !held.contains(&one.id)) {
            if by.is_none() || !between(&own, &Changes::of(&other.record)?).is_empty() {
                by = Some(Cause::of(other));
            }
        }
        if let Some(by) = by.filter(|_| !conflicts.is_empty()) {
            debug!(
                "{by:?} makes the plan of #{} stale: {conflicts:?}",
                plan.pull
            );
            return Ok(Some(Stale {
                plan,
                by,
                conflicts,
            }));
        }
    }
    Ok(None)
}

/// Whether a plan was made on top of merges that were still to be applied. It may then take their
/// changes back, and show nothing of that.
async fn may_hold_waiting(cx: &StackContext<'_>, open: &Record) -> Result<bool> {
    let settled = cx.history.progress_at(open.history).await?.settled;
    Ok(settled.is_some_and(|mark| open.base.as_ref().is_some_and(|base| *base != mark.commit)))
}

/// The last plan of each pull request's head, unless it has been marked stale.
async fn plans_of(cx: &StackContext<'_>, pulls: &[Pull]) -> Result<Vec<Pointer>> {
    let numbers = pulls.iter().map(|pull| pull.number);
    let listed = pointer::list(&cx.store, &cx.identity.key, numbers).await?;
    let mut last = BTreeMap::new();
    for (plan, is_marked) in listed {
        last.insert((plan.pull, plan.head.clone()), (!is_marked).then_some(plan));
    }
    let of = |pull: &Pull| last.remove(&(pull.number, pull.head_sha.clone()))?;
    Ok(pulls.iter().filter_map(of).collect())
}
