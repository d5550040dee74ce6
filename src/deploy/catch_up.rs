//! The unit of review: every pull request that was merged since the stack was last settled.

use std::collections::BTreeSet;

use tracing::debug;

use super::commits::{self, MOST_COMMITS, Range};
use super::{StackContext, past_applies, shown};
use crate::digest::Sha256;
use crate::error::Result;
use crate::gate::{Review, ReviewedPlan};
use crate::github::Order;
use crate::records::record;

/// How far back from a late plan the history is searched for the commit that it was made on.
const ENTRIES_REWOUND: usize = 50;
/// How many commits of its base a plan searches for a merge that is still to be applied.
const WAITING_COMMITS_READ: usize = 20;

/// What the branch has gained, up to a commit, that the stack may lack.
pub struct Backlog {
    pub range: Range,
    /// Whether that is known to be all of it.
    pub is_whole: bool,
}

/// `base` is the commit that the newest plan was made on, which shows all that came before.
pub async fn backlog(cx: &StackContext<'_>, head: &str, base: Option<&str>) -> Result<Backlog> {
    let settled = cx.history.progress().await?.settled.map(|mark| mark.commit);
    for from in settled.as_deref().into_iter().chain(base) {
        if let Some(range) = commits::merged_between(cx.run, from, head).await? {
            let (stack, count) = (&cx.stack.name, range.merges.len());
            debug!("`{stack}`: {count} pull requests were merged between {from:.7} and {head:.7}");
            let is_whole = !range.is_cut_short;
            return Ok(Backlog { range, is_whole });
        }
    }
    debug!(
        "`{}` has no commit to catch up from, so the push alone counts",
        cx.stack.name
    );
    let pushed = cx.run.workflow.pushed_commits.iter().rev();
    let pushed = pushed.skip_while(|commit| *commit != head);
    let range = commits::merged_in(cx.run, &Vec::from_iter(pushed.map(String::as_str))).await?;
    let is_whole = false;
    Ok(Backlog { range, is_whole })
}

/// The newest pull request in `base` whose plan has changes that the stack may still lack.
///
/// A plan made on `base` may take those changes back and so be empty. It must be shown all the same,
/// or the apply would hold the stack to the earlier plan.
pub async fn waiting_in(cx: &StackContext<'_>, base: &str) -> Result<Option<u64>> {
    // A stack with an environment is planned afresh after the merge.
    let client = cx.run.github()?.filter(|_| cx.stack.environment.is_none());
    let (Some(client), Some(settled)) = (client, cx.history.progress().await?.settled) else {
        return Ok(None);
    };
    let range = commits::last_merged(cx.run, &settled.commit, base, WAITING_COMMITS_READ).await?;
    let label = &cx.identity.label;
    for number in range.pulls() {
        let comment = shown::comment(cx.run, client, label, number).await?;
        let Some(id) = comment.and_then(|body| shown::plan_id(label, &body)) else {
            continue;
        };
        let record = record::find(&cx.store, &id).await?;
        if record.is_some_and(|record| record.reviewed.has_changes()) {
            return Ok(Some(number));
        }
    }
    Ok(None)
}

impl Backlog {
    /// Sentences about the commits that no pull request accounts for.
    pub fn gaps(&self) -> Vec<String> {
        let direct = self.range.direct.iter();
        let direct =
            direct.map(|commit| format!("Commit {commit:.7} came through no pull request."));
        let rest = format!("Only the last {MOST_COMMITS} commits were looked up.");
        direct
            .chain(self.range.is_cut_short.then_some(rest))
            .collect()
    }
}

/// Makes one review of plans that are given newest first: finds which of them hold which, and what
/// other runs have applied since they were made.
pub async fn relate(cx: &StackContext<'_>, mut plans: Vec<ReviewedPlan>) -> Result<Review> {
    let merges = plans
        .iter()
        .filter_map(|one| Some((one.id, one.merged_as.clone()?)));
    let mut earlier: Vec<(Sha256, String)> = merges.collect();
    let mut held = BTreeSet::new();
    for plan in &mut plans {
        earlier.retain(|(id, _)| *id != plan.id);
        if !held.contains(&plan.id) {
            plan.seen = seen_by(cx, plan).await?;
            plan.holds = held_by(cx, plan, &earlier).await?;
            held.extend(plan.holds.iter().copied());
        }
    }
    let mut review = Review::of(plans);
    let from = review.current.iter().map(|one| one.seen).min().unwrap_or(0);
    let mut applied = past_applies::between(cx, from, cx.history.position()).await?;
    // An earlier try at this very apply is no other run.
    let is_current = |id| review.current.iter().any(|one| one.id == id);
    applied.retain(|apply| !apply.covered.iter().all(|plan| is_current(plan.id)));
    review.applied = applied;
    for plan in &mut review.current {
        let since = review.applied.iter().filter(|one| one.position > plan.seen);
        let others = since
            .flat_map(|one| &one.covered)
            .filter(|one| one.id != plan.id);
        let merges =
            Vec::from_iter(others.filter_map(|one| Some((one.id, one.merged_as.clone()?))));
        plan.holds.extend(held_by(cx, plan, &merges).await?);
        debug!(
            "plan {} was made on top of {} unapplied plans",
            plan.id.short(),
            plan.holds.len()
        );
    }
    Ok(review)
}

/// How many entries of the history a plan's checkout took account of. A plan whose run started late
/// is made on an older commit than the stack's, and so shows the applies in between being undone.
async fn seen_by(cx: &StackContext<'_>, plan: &ReviewedPlan) -> Result<usize> {
    let Some(base) = &plan.record.base else {
        return Ok(plan.position);
    };
    let oldest = plan.position.saturating_sub(ENTRIES_REWOUND);
    for position in (oldest..=plan.position).rev() {
        let Some(reached) = cx.history.progress_at(position).await?.reached else {
            return Ok(position);
        };
        if commits::order(cx.run, &reached.commit, base).await? != Some(Order::Behind) {
            return Ok(position);
        }
    }
    Ok(oldest)
}

/// Those of the records whose commits the plan's checkout held.
async fn held_by(
    cx: &StackContext<'_>,
    plan: &ReviewedPlan,
    merges: &[(Sha256, String)],
) -> Result<BTreeSet<Sha256>> {
    let mut held = BTreeSet::new();
    let base = plan.record.newest_commit_seen();
    let Some(base) = base.filter(|_| !merges.is_empty() && !plan.record.is_rollback()) else {
        return Ok(held);
    };
    // They all came after the commit that was settled then, so one comparison answers for all.
    let settled = cx.history.progress_at(plan.seen).await?.settled;
    let after_settled = match &settled {
        Some(mark) => commits::between(cx.run, &mark.commit, base).await?,
        None => None,
    };
    for (id, commit) in merges {
        let is_held = match &after_settled {
            Some(all) => all.contains(commit) || commit == base,
            None => commits::holds(cx.run, base, commit).await?,
        };
        held.extend(is_held.then_some(*id));
    }
    Ok(held)
}
