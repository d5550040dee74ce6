//! Of the plans that wait for an environment's reviewers, only that of the newest commit is in force.
//!
//! Say #1 removes a table, #2 puts it back, and each has a plan that waits. Once the plan of #2 has
//! begun, approving that of #1 changes nothing, even if the newer plan is empty or is skipped.

use super::plan_source::PlanSource;
use super::timeline::{self, Later, Superseded, Timeline};
use super::{StackContext, commits};
use crate::error::Result;
use crate::github::Order;
use crate::records::planned_commits::{self, Fact};
use crate::records::record::mode;

/// Notes that the checkout is being planned, which ends the plans of older commits.
///
/// This comes before the plan, so that no older one begins to change the state that it reads.
pub(super) async fn note_begun(cx: &StackContext<'_>) -> Result<()> {
    note(cx, Fact::Begun).await
}

/// Notes that the stack matches the checkout. Nobody approves an empty plan, so its history will
/// not say so, and a stack that promotes from it must know.
pub(super) async fn note_empty(cx: &StackContext<'_>) -> Result<()> {
    let history = cx.history.position();
    note(cx, Fact::Empty { history }).await
}

/// Only the plan of a whole commit of the stack's branch counts.
async fn note(cx: &StackContext<'_>, fact: Fact) -> Result<()> {
    let (Some(commit), Some(_)) = (cx.run.commit(), &cx.stack.environment) else {
        return Ok(());
    };
    if !mode::is_whole(&PlanSource::checkout(cx).mode()) {
        return Ok(());
    }
    let progress = cx.history.progress().await?;
    let branch = timeline::branch(cx, &progress);
    if cx.run.workflow.is_push || commits::holds(cx.run, branch, commit).await? {
        planned_commits::save(&cx.store, &cx.identity.key, commit, fact).await?;
    }
    Ok(())
}

/// Why the plan that the run names is no longer in force, if it is not. A rollback always is.
pub(super) async fn superseded(
    cx: &StackContext<'_>,
    timeline: &Timeline,
) -> Result<Option<Superseded>> {
    let (Some(record), Some(_)) = (&timeline.named, &cx.stack.environment) else {
        return Ok(None);
    };
    let commit = match record.about.pull {
        Some(_) => &timeline.checkout,
        None => &record.about.commit,
    };
    let (Some(commit), false) = (commit, record.about.has_chosen_code) else {
        return Ok(None);
    };
    let progress = cx.history.progress().await?;
    let branch = timeline::branch(cx, &progress);
    let why = match commits::order(cx.run, commit, branch).await? {
        Some(Order::Ahead) => newest_planned(cx, commit, branch)
            .await?
            .map(|newer| format!("Commit {newer:.7} has been planned since.")),
        // The commit of a hotfix was never on the branch, and so was never noted.
        Some(Order::Behind | Order::Diverged) if was_planned(cx, commit).await? => {
            Some("A force push has taken its commit off the branch.".to_owned())
        }
        _ => None,
    };
    Ok(why.map(|why| Superseded {
        commit: commit.clone(),
        by: Later::Planned(why),
    }))
}

/// The newest commit of the branch after this one at which the stack has been planned.
async fn newest_planned(
    cx: &StackContext<'_>,
    commit: &str,
    branch: &str,
) -> Result<Option<String>> {
    let later: Vec<String> = match cx.run.compare(commit, branch).await? {
        Some(comparison) => {
            let newest_first = comparison.commits.iter().rev();
            newest_first.map(|later| later.sha.clone()).collect()
        }
        None => {
            let range = format!("{commit}..{branch}");
            let listed = cx.run.git.run(&["rev-list", "--end-of-options", &range])?;
            listed.lines().map(str::to_owned).collect()
        }
    };
    for later in later {
        if was_planned(cx, &later).await? {
            return Ok(Some(later));
        }
    }
    Ok(None)
}

async fn was_planned(cx: &StackContext<'_>, commit: &str) -> Result<bool> {
    planned_commits::has(&cx.store, &cx.identity.key, commit, Fact::Begun).await
}
