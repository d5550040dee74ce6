//! Finds the plans that an apply covers, through the run's commit or through a plan's id.

use super::merges::{self, Merges, PullPlan, Wanted};
use super::{StackContext, commits, read_comments};
use crate::config::MergedCode;
use crate::digest::Sha256;
use crate::error::Result;
use crate::gate::{Refusal, Review, ReviewedPlan, Stop, Unreviewed};
use crate::github::Pull;
use crate::records::entry::HistoryEntry;
use crate::records::record::{Record, mode};
use crate::ui;

/// The merges that a run covers, and their review or the reason why there is none.
pub(super) type CoveredMerges = (Merges, Result<Review, Refusal>);

/// The plans of the run's pull request and of all that were merged since the stack was settled.
pub(super) async fn by_commit(cx: &StackContext<'_>, pull: Option<Pull>) -> Result<CoveredMerges> {
    let unreviewed = |why| Refusal::NotReviewed {
        stack: cx.stack.name.clone(),
        why,
    };
    if cx.run.github()?.is_none() {
        return Ok(refused(unreviewed(Unreviewed::TokenMissing)));
    }
    let is_open = pull.as_ref().is_some_and(|own| !own.merged);
    let number = pull.as_ref().map(|own| own.number);
    let own = match pull {
        Some(pull) => Some(merges::plan_on(cx, pull, Wanted::Unspent).await?),
        None => None,
    };
    let plan = own.as_ref().and_then(PullPlan::counting);
    let base = plan.and_then(|plan| plan.record.about.base.as_deref());
    let is_on_branch = !is_open || cx.run.workflow.queued_pull.is_some();
    let mut merges = match (cx.run.commit(), base) {
        (Some(head), _) if is_on_branch => merges::up_to(cx, head, base).await?,
        (_, Some(base)) => merges::waiting_in(cx, base).await?,
        _ => Merges::default(),
    };
    if number.is_some_and(|number| merges.find(number).is_none()) {
        merges.pulls.extend(own);
    }
    drop_overtaken(cx, &mut merges).await?;
    let plans: Vec<ReviewedPlan> = merges.plans().cloned().collect();
    let review = match number.and_then(|number| merges.find(number)) {
        _ if !plans.is_empty() => {
            let is_whole = is_on_branch && merges.has_known_start;
            review(cx, plans, is_whole && merges.accept_merged_code(cx).await?).await?
        }
        Some(own) => match &own.plan {
            Some(Err(refusal)) => Err(refusal.clone()),
            _ => Err(unreviewed(Unreviewed::NoComment(own.pull.number))),
        },
        None => Err(unreviewed(Unreviewed::DirectPush)),
    };
    Ok((merges, review))
}

/// The named plan, after those of the waiting merges that it was made on.
pub(super) async fn by_id(
    cx: &StackContext<'_>,
    id: Sha256,
    mut pull: Option<Pull>,
    is_resumed: bool,
) -> Result<CoveredMerges> {
    let admitted = async {
        // A record that belongs to no pull request may be applied by its id from any of them.
        if merges::record(cx, id).await?.about.pull.is_none() {
            pull = None;
        }
        merges::admit(cx, id, pull.as_ref(), Wanted::Unspent).await
    };
    let plan = match Stop::split(admitted.await)? {
        Ok(plan) => plan,
        Err(refusal) => return Ok(refused(refusal)),
    };
    let (mut merges, mut last) = (Merges::default(), None);
    if let Some(pull) = pull {
        if read_comments::has_other_plan(cx, pull.number, id).await? {
            let pull = pull.number;
            return Ok(refused(Refusal::Replaced { id, pull }));
        }
        // An environment's stack is planned afresh, so its previews hold their whole plans.
        if let (Some(base), None) = (&plan.record.about.base, &cx.stack.environment) {
            merges = merges::waiting_in(cx, base).await?;
        }
        let plan = Some(Ok(plan));
        merges.pulls.push(PullPlan { pull, plan });
        drop_overtaken(cx, &mut merges).await?;
        if let Some(Err(refusal)) = merges.pulls.last().and_then(|own| own.plan.clone()) {
            return Ok((merges, Err(refusal)));
        }
    } else {
        merges = deployed_by(cx, &plan.record).await;
        last = Some(plan);
    }
    let plans = merges.plans().cloned().chain(last).collect();
    // The first try was held to the same rule, and this one deploys the same code.
    let accepts_merged_code = is_resumed && cx.stack.merged_code == MergedCode::Build;
    Ok((merges, review(cx, plans, accepts_merged_code).await?))
}

fn refused(refusal: Refusal) -> CoveredMerges {
    (Merges::default(), Err(refusal))
}

/// The merges that the plan of a whole commit deploys. They are only needed to be told of it.
async fn deployed_by(cx: &StackContext<'_>, Record { about, .. }: &Record) -> Merges {
    let is_whole = about.pull.is_none() && !about.is_rollback() && mode::is_whole(&about.mode);
    let (Some(commit), true) = (&about.commit, is_whole) else {
        return Merges::default();
    };
    merges::up_to(cx, commit, None)
        .await
        .unwrap_or_else(|error| {
            ui::warn(error.within("the pull requests that this plan deploys will not be told"));
            Merges::default()
        })
}

/// Voids the plans of merged pull requests that another plan has been applied in place of.
async fn drop_overtaken(cx: &StackContext<'_>, merges: &mut Merges) -> Result<()> {
    // The checks of an open pull request run alongside the applies of others.
    for merge in merges.pulls.iter_mut().filter(|merge| merge.pull.merged) {
        if let Some(plan) = merge.counting() {
            let (since, run_id) = (
                cx.history_since(&plan.record).await?,
                unordered_run(cx).await?,
            );
            if let Err(refusal) = plan.check_not_overtaken(&since, run_id, cx.run.commit()) {
                merge.plan = Some(Err(refusal));
            }
        }
    }
    Ok(())
}

/// The run's id, unless its commit can be ordered against the one that the stack has come to.
async fn unordered_run(cx: &StackContext<'_>) -> Result<Option<u64>> {
    let (progress, run_id) = (cx.history.progress().await?, cx.run.workflow.run_id);
    let Some((reached, commit)) = progress.reached_commit().zip(cx.run.commit()) else {
        return Ok(run_id);
    };
    let is_unordered = commits::order(cx.run, reached, commit).await?.is_none();
    // A run with no id cannot show that it is the later one.
    Ok(is_unordered.then_some(run_id.unwrap_or(0)))
}

/// The review of these plans. If an earlier try at the newest one has begun, it is made of the records
/// that this try covered.
async fn review(
    cx: &StackContext<'_>,
    plans: Vec<ReviewedPlan>,
    accepts_merged_code: bool,
) -> Result<Result<Review, Refusal>> {
    let mut review = Review {
        plans,
        accepts_merged_code,
    };
    let since = cx.history_since(review.record()).await?;
    let is_its_start =
        |entry: &&HistoryEntry| entry.is_start() && entry.plan_id == Some(review.id());
    if let Some(start) = since.iter().rfind(is_its_start) {
        review.plans.clear();
        for id in start.records().rev() {
            match Stop::split(merges::admit(cx, id, None, Wanted::Unspent).await)? {
                Ok(plan) => review.plans.push(plan),
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
    }
    Ok(Ok(review))
}
