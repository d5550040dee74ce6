//! Finds the plans that an apply covers, through the run's commit or through a plan's id.

use tracing::debug;

use super::merges::{self, Merges, PullPlan, Wanted};
use super::{StackContext, commits, shown};
use crate::config::MergedCode;
use crate::digest::Sha256;
use crate::error::Result;
use crate::gate::{Refusal, Review, Stop, Unreviewed};
use crate::github::Pull;
use crate::records::entry::{Event, HistoryEntry};
use crate::records::record::mode;
use crate::ui;

/// The plans of the run's pull request and of all that were merged since the stack was settled.
pub(super) async fn by_commit(
    cx: &StackContext<'_>,
    pull: Option<Pull>,
    merges: &mut Merges,
) -> Result<Review, Stop> {
    let unreviewed = |why| Refusal::NotReviewed {
        stack: cx.stack.name.clone(),
        why,
    };
    if cx.run.github()?.is_none() {
        return Err(unreviewed(Unreviewed::TokenMissing).into());
    }
    let is_on_branch =
        pull.as_ref().is_none_or(|own| own.merged) || cx.run.workflow.queued_pull.is_some();
    let own = match pull {
        Some(pull) => Some(merges::plan_on(cx, pull, Wanted::Unspent).await?),
        None => None,
    };
    let plan = own
        .as_ref()
        .and_then(|own| own.plan.as_ref()?.as_ref().ok());
    let base = plan.and_then(|plan| plan.record.about.base.clone());
    let mut is_whole = false;
    if let Some(head) = cx.run.commit().filter(|_head| is_on_branch) {
        (*merges, is_whole) = since_settled(cx, head, base.as_deref()).await?;
    } else if let Some(base) = &base {
        *merges = merges::waiting_in(cx, base).await?;
    }
    let number = own.as_ref().map(|own| own.pull.number);
    merges.pulls.extend(own.filter(|own| {
        merges
            .pulls
            .iter()
            .all(|other| other.pull.number != own.pull.number)
    }));
    drop_overtaken(cx, merges).await?;
    if merges.plans().next().is_none() {
        let own = merges
            .pulls
            .iter()
            .find(|merge| Some(merge.pull.number) == number);
        return Err(match own {
            Some(PullPlan {
                plan: Some(Err(refusal)),
                ..
            }) => refusal.clone(),
            Some(own) => unreviewed(Unreviewed::NoComment(own.pull.number)),
            None => unreviewed(Unreviewed::DirectPush),
        }
        .into());
    }
    let review = Review {
        plans: merges.plans().cloned().collect(),
        accepts_merged_code: is_whole && merges.accept_merged_code(cx).await?,
    };
    with_those_begun_together(cx, review).await
}

/// The named plan, after those of the waiting merges that it was made on.
pub(super) async fn by_id(
    cx: &StackContext<'_>,
    id: Sha256,
    pull: Option<Pull>,
    is_resumed: bool,
    merges: &mut Merges,
) -> Result<Review, Stop> {
    let record = merges::record(cx, id).await?;
    let about = &record.about;
    // A record that belongs to no pull request may be applied by its id from any of them.
    let pull = pull.filter(|_pull| about.pull.is_some());
    let plan = merges::admit(cx, id, pull.as_ref(), Wanted::Unspent).await?;
    let mut plans = Vec::new();
    if let Some(pull) = pull {
        if shown::has_other_plan(cx, pull.number, id).await? {
            return Err(Refusal::Replaced {
                id,
                pull: pull.number,
            }
            .into());
        }
        // An environment's stack is planned afresh, so its previews hold their whole plans.
        if let Some(base) = about
            .base
            .as_ref()
            .filter(|_base| cx.stack.environment.is_none())
        {
            *merges = merges::waiting_in(cx, base).await?;
        }
        merges.pulls.push(PullPlan {
            pull,
            plan: Some(Ok(plan)),
        });
        drop_overtaken(cx, merges).await?;
        if let Some(Err(refusal)) = merges.pulls.last().and_then(|own| own.plan.clone()) {
            return Err(refusal.into());
        }
        plans.extend(merges.plans().cloned());
    } else {
        let is_whole = about.pull.is_none() && !about.is_rollback() && mode::is_whole(&about.mode);
        if let Some(commit) = about.commit.as_ref().filter(|_commit| is_whole) {
            match since_settled(cx, commit, None).await {
                Ok((found, _)) => *merges = found,
                Err(error) => ui::warn(
                    error.within("the pull requests that this plan deploys will not be told"),
                ),
            }
        }
        plans.extend(merges.plans().cloned().chain([plan]));
    }
    // The first try was held to the same rule, and this one deploys the same code.
    let accepts_merged_code = is_resumed && cx.stack.merged_code == MergedCode::Build;
    with_those_begun_together(
        cx,
        Review {
            plans,
            accepts_merged_code,
        },
    )
    .await
}

/// What `head` has gained since the stack was settled, and whether that is known to be all. A stack
/// that never was starts from `base`, on which the newest plan was made, or else from the push.
async fn since_settled(
    cx: &StackContext<'_>,
    head: &str,
    base: Option<&str>,
) -> Result<(Merges, bool)> {
    let progress = cx.history.progress().await?;
    for from in progress.settled_commit().into_iter().chain(base) {
        if let Some(merges) = merges::between(cx, from, head, Wanted::Unspent).await? {
            debug!(
                "{} pull requests were merged between {from:.7} and {head:.7}",
                merges.pulls.len()
            );
            return Ok((merges, true));
        }
    }
    debug!(
        "`{}` has no commit to catch up from, so the push alone counts",
        cx.stack.name
    );
    let pushed = cx
        .run
        .workflow
        .pushed_commits
        .iter()
        .rev()
        .map(String::as_str);
    let pushed: Vec<&str> = pushed.skip_while(|commit| *commit != head).collect();
    let range = commits::merged_in(cx.run, &pushed).await?;
    Ok((merges::of_range(cx, range, Wanted::Unspent).await?, false))
}

/// Voids the plans of merged pull requests that another plan has been applied in place of.
async fn drop_overtaken(cx: &StackContext<'_>, merges: &mut Merges) -> Result<()> {
    // The checks of an open pull request run alongside the applies of others.
    for merge in merges.pulls.iter_mut().filter(|merge| merge.pull.merged) {
        let Some(Ok(plan)) = &merge.plan else {
            continue;
        };
        let (progress, run_id) = (cx.history.progress().await?, cx.run.workflow.run_id);
        let run_id = match progress.reached_commit().zip(cx.run.commit()) {
            Some((reached, commit)) if commits::order(cx.run, reached, commit).await?.is_some() => {
                None
            }
            // A run with no id cannot show that it is the later one.
            Some(_) => run_id.or(Some(0)),
            None => run_id,
        };
        let since = cx
            .history
            .since(plan.record.about.position_in(&cx.identity.key))
            .await?;
        if let Err(refusal) = plan.check_not_overtaken(&since, run_id, cx.run.commit()) {
            merge.plan = Some(Err(refusal));
        }
    }
    Ok(())
}

/// If an unfinished apply of the newest plan covered several pull requests, takes all their plans.
async fn with_those_begun_together(
    cx: &StackContext<'_>,
    mut review: Review,
) -> Result<Review, Stop> {
    let since = cx
        .history
        .since(review.record().about.position_in(&cx.identity.key))
        .await?;
    let is_its_start = |entry: &&HistoryEntry| {
        matches!(entry.event, Event::Started | Event::Verified)
            && entry.plan_id == Some(review.id())
    };
    if let Some(start) = since.iter().rfind(is_its_start) {
        review.plans.clear();
        for id in start.records().rev() {
            review
                .plans
                .push(merges::admit(cx, id, None, Wanted::Unspent).await?);
        }
    }
    Ok(review)
}
