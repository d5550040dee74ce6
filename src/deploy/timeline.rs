//! Reads all that an apply goes by into one value: how far the stack has come, what has been merged
//! since, and which plans were reviewed for that.

use std::sync::Arc;

use tracing::debug;

use super::merges::{self, Merges};
use super::{ApplyRequest, RunContext, StackContext, commits, facts, find_review};
use crate::error::{Error, Result};
use crate::gate::{Refusal, Review, StackFacts, Stop};
use crate::github::{Order, Pull};
use crate::name::Name;
use crate::records::entry::{HistoryEntry, Mark, Progress};
use crate::records::record::Record;

/// One run's place in the life of a stack.
pub struct Timeline {
    /// The record that `--plan-id` names, if it can be read and is of a stack with this name.
    pub named: Option<Arc<Record>>,
    pub stack: StackFacts,
    /// The lineage of the state that was last applied.
    pub lineage: Option<String>,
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
                    .detail(format!("Commit {newer:.7}{pull} was deployed at {time:.0}, so no plan of commit {commit:.7} can be applied any more."))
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
    if !about.is_some_and(|about| about.has_chosen_code) {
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
    let (merges, review) = match request.plan_id {
        Some(id) => find_review::by_id(cx, id, pull, resumes.is_some()).await?,
        None => find_review::by_commit(cx, pull).await?,
    };
    Ok(Ok(Timeline {
        review,
        lineage: cx.history.last().await?.and_then(|last| last.lineage),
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
