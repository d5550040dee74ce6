//! Reads all that an apply goes by into one value: how far the stack has come, what has been merged
//! since, and which plans were reviewed for that.

use std::sync::Arc;

use tracing::debug;

use super::merges::{self, Merges, PullPlan, Wanted};
use super::{ApplyRequest, RunContext, StackContext, commits, facts, shown};
use crate::config::MergedCode;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::gate::{Refusal, Review, StackFacts, Stop, Unreviewed};
use crate::github::{Order, Pull};
use crate::name::Name;
use crate::records::entry::{Event, HistoryEntry, Mark, Progress};
use crate::records::record::{Record, mode};
use crate::ui;

/// One run's place in the life of a stack.
pub struct Timeline {
    /// The record that `--plan-id` names, if it can be read and is of a stack with this name.
    pub named: Option<Arc<Record>>,
    pub stack: StackFacts,
    /// The commit whose code is deployed: the checkout's, or that of a resumed apply's first try.
    pub checkout: Option<String>,
    /// Where the run brings the stack. None if it does not move it along its branch, as with a dry
    /// run, a rollback, an open pull request or a commit of another branch.
    pub destination: Option<Destination>,
    /// The merges since the stack was settled, as far as the run covers them.
    pub merges: Merges,
    pub review: Result<Review, Refusal>,
    /// The start of the unfinished apply that `--plan-id` names.
    pub resumes: Option<HistoryEntry>,
}

/// A commit of the stack's branch.
pub struct Destination {
    pub commit: String,
    pub pull: Option<u64>,
    pub branch: Option<String>,
}

/// A run or a plan id is for `commit`, and the work is a later one's.
pub struct Superseded {
    pub(super) commit: String,
    pub(super) by: Later,
}

pub(super) enum Later {
    /// The stack has come to this commit.
    Deployed(Mark),
    /// The plan destroys something, and this sentence says why that may not be meant any more.
    Merged(String),
    /// The plan waited for approval, and this sentence says what has ended it.
    Planned(String),
}

impl Superseded {
    pub fn error(&self, stack: &Name) -> Error {
        let commit = &self.commit;
        match &self.by {
            Later::Deployed(Mark { commit: newer, pull, time }) => {
                let pull = pull.map(|number| format!(" (#{number})")).unwrap_or_default();
                Error::refused(format!("this run is superseded: `{stack}` has moved on to a newer commit"))
                    .detail(format!("Commit {newer:.7}{pull} was deployed at {time:.0}, so any plan of commit {commit:.7} is spent."))
                    .detail("Nothing was changed.")
                    .help("to go back, merge a revert, or plan a rollback with `lambdaseal plan --pin NAME=previous`")
            }
            Later::Planned(why) => Error::refused(format!("this run is superseded: the plan of commit {commit:.7} is no longer the newest of `{stack}`"))
                .detail(why)
                .detail("Nothing was changed.")
                .help(format!("approve the run of the branch's newest commit, or run `lambdaseal plan --stack {stack}` there and apply its id")),
            Later::Merged(why) => Error::refused(format!("this run is superseded: the branch has moved on from commit {commit:.7}"))
                .detail(format!("Its plan of `{stack}` destroys or replaces something, which a later commit may take back."))
                .detail(why)
                .detail("Nothing was changed.")
                .help("the run of the branch's newest commit does the work; start it again if it has ended"),
        }
    }
}

/// The pull request that this run is about: the one named, or the one that was merged.
pub async fn pull_of_run(run: &RunContext, request: &ApplyRequest) -> Result<Option<Pull>> {
    if let Some(number) = request.pr.or(run.event_pull()).or(run.workflow.queued_pull) {
        return run.pull(number).await;
    }
    match run.commit() {
        Some(commit) if request.plan_id.is_none() => commits::merged_as(run, commit).await,
        _ => Ok(None),
    }
}

/// Reads the timeline of a run for `pull`, unless the stack has already come to a later commit.
pub(super) async fn load(
    cx: &StackContext<'_>,
    request: &ApplyRequest,
    pull: Option<&Pull>,
) -> Result<Result<Timeline, Superseded>> {
    let mut named = None;
    if let Some(id) = request.plan_id {
        named = Stop::split(merges::record(cx, id).await)?.ok();
        named.take_if(|record| record.about.stack != cx.stack.name);
    }
    let about = named.as_ref().map(|record| &record.about);
    let last = cx.history.last_apply().await?;
    let resumes = last.filter(|last| !last.is_deployment() && last.plan_id == request.plan_id);
    let first_try = resumes.as_ref().and_then(|start| start.checkout.as_deref());
    let checkout = first_try.or(cx.run.commit()).map(str::to_owned);
    // A plan that belongs to no pull request deploys its own commit's code, whatever is checked out.
    let offered = about.filter(|about| about.pull.is_none());
    let commit = offered
        .and_then(|about| about.commit.clone())
        .or(checkout.clone());

    let progress = cx.history.progress().await?;
    if !about.is_some_and(|about| about.rollback) {
        for commit in cx.run.commit().into_iter().chain(commit.as_deref()) {
            if let Some(newer) = newer_deploy(cx, &progress, commit).await? {
                let (commit, by) = (commit.to_owned(), Later::Deployed(newer));
                return Ok(Err(Superseded { commit, by }));
            }
        }
    }

    let pull = match (pull, about.and_then(|about| about.pull)) {
        (None, Some(number)) => cx.run.pull(number).await?,
        _ => pull.cloned(),
    };
    let is_aside = request.dry_run
        || about.is_some_and(|about| about.is_rollback())
        || pull.as_ref().is_some_and(|pull| !pull.merged);
    let destination = match commit {
        Some(commit) if !is_aside => {
            destination(cx, request, &progress, commit, pull.as_ref()).await?
        }
        _ => None,
    };
    let mut merges = Merges::default();
    let review = match request.plan_id {
        Some(id) => by_id(cx, id, pull, resumes.is_some(), &mut merges).await,
        None => by_commit(cx, pull, &mut merges).await,
    };
    Ok(Ok(Timeline {
        review: Stop::split(review)?,
        stack: facts::of_stack(cx).await?,
        named,
        checkout,
        destination,
        merges,
        resumes,
    }))
}

/// The branch that deploys the stack. To GitHub, `HEAD` is the default one.
pub(super) fn branch<'a>(cx: &'a StackContext<'_>, progress: &'a Progress) -> &'a str {
    let of_run = cx.run.workflow.base_branch.as_deref();
    progress.branch.as_deref().or(of_run).unwrap_or("HEAD")
}

/// The newest commit that the stack has come to. A history may name only the pull request.
pub(super) async fn reached(cx: &StackContext<'_>, progress: &Progress) -> Result<Option<Mark>> {
    if progress.reached.is_some() {
        return Ok(progress.reached.clone());
    }
    let of_commit = |entry: HistoryEntry| {
        (entry.pull.is_some() || entry.progress.reached.is_some()).then_some(entry)
    };
    let Some(entry) = cx.history.latest(of_commit).await? else {
        return Ok(None);
    };
    let Some(number) = entry.pull else {
        return Ok(entry.progress.reached);
    };
    let commit = cx
        .run
        .pull(number)
        .await?
        .and_then(|pull| pull.merge_commit_sha);
    let (pull, time) = (entry.pull, entry.time);
    Ok(commit.map(|commit| Mark { commit, pull, time }))
}

/// Whether a force push has taken a commit off the stack's branch.
pub(super) async fn has_left_branch(
    cx: &StackContext<'_>,
    progress: &Progress,
    commit: &str,
) -> Result<bool> {
    let order = commits::order(cx.run, commit, branch(cx, progress)).await?;
    Ok(matches!(order, Some(Order::Behind | Order::Diverged)))
}

/// The commit that the stack has come to, if it is later than this one and still on the branch.
async fn newer_deploy(
    cx: &StackContext<'_>,
    progress: &Progress,
    commit: &str,
) -> Result<Option<Mark>> {
    let Some(reached) = reached(cx, progress).await? else {
        return Ok(None);
    };
    let order = commits::order(cx.run, &reached.commit, commit).await?;
    debug!("{commit:.7} is {order:?} of {:.7}", reached.commit);
    let is_newer =
        order == Some(Order::Behind) && !has_left_branch(cx, progress, &reached.commit).await?;
    Ok(is_newer.then_some(reached))
}

/// None if the commit is not known to be on the branch that deploys the stack, as a hotfix's is not.
async fn destination(
    cx: &StackContext<'_>,
    request: &ApplyRequest,
    progress: &Progress,
    commit: String,
    pull: Option<&Pull>,
) -> Result<Option<Destination>> {
    let workflow = &cx.run.workflow;
    let is_merge = request.plan_id.is_none() && pull.is_some();
    let mut branch = progress.branch.clone();
    if (workflow.is_push || is_merge) && workflow.base_branch.is_some() {
        branch.clone_from(&workflow.base_branch);
    } else if let Some(branch) = &branch
        && !commits::holds(cx.run, branch, &commit).await?
    {
        debug!("{commit:.7} is not known to be on `{branch}`");
        return Ok(None);
    }
    let pull = pull.map(|pull| pull.number);
    Ok(Some(Destination {
        commit,
        pull,
        branch,
    }))
}

/// The plans of the run's pull request and of all that were merged since the stack was settled.
async fn by_commit(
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
async fn by_id(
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
