//! Noting in a stack's history how far along its branch it has come.

use jiff::{SignedDuration, Timestamp};
use tracing::debug;

use super::outcome::Ending;
use super::plan_size::PlanSize;
use super::{ApplyRequest, StackContext, commits, find_review, propose, supersede};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::gate::Review;
use crate::github::Pull;
use crate::records::history::{self, Event, HistoryEntry, Mark, Progress};
use crate::records::record::seal::FullPlan;
use crate::records::record::{self, mode};
use crate::records::stored_artifact::StoredArtifacts;
use crate::terraform::plan::Plan;

/// GitHub lets a run be started again, or wait for approval, for this long.
const LIFE_OF_A_RUN: SignedDuration = SignedDuration::from_hours(30 * 24);
/// How many commits of other lines of history are remembered. Each costs every run a request.
const MOST_DIVERGED: usize = 5;

/// Which commit of the branch a run brings the stack to, and by which changes.
#[derive(Debug, Default)]
pub struct Scope {
    /// None for a dry run, a rollback, or a pull request that is still open.
    commit: Option<String>,
    pull: Option<u64>,
    /// False for a plan that leaves part of the commit out, as `-target` and `-destroy` do.
    is_whole: bool,
    /// The record of the plan that the run applies, if that has changes.
    done: Option<Sha256>,
}

impl Scope {
    /// Whether the run is for a commit of the branch, and plans all of it.
    fn is_whole_commit(&self) -> bool {
        self.commit.is_some() && self.is_whole
    }

    /// Stores the record of the plan that is about to be applied, for the history to name. The
    /// entry that begins the apply spends that record, so its id applies nothing.
    pub async fn applying(
        self,
        cx: &StackContext<'_>,
        full_plan: FullPlan<'_>,
        artifacts: &StoredArtifacts,
    ) -> Result<Self> {
        if full_plan.plan.is_empty() {
            return Ok(self);
        }
        let (record, _) = propose::seal(cx, full_plan, artifacts.clone()).await?;
        let done = Some(record::save(&cx.store, &record).await?);
        Ok(Self { done, ..self })
    }
}

/// Works out what applying `plan` means for the stack's progress.
pub async fn scope(
    cx: &StackContext<'_>,
    request: &ApplyRequest,
    pull: Option<&Pull>,
    review: Option<&Review>,
    plan: &Plan,
) -> Result<Scope> {
    let named = match review {
        Some(_) => None,
        None => find_review::named_record(cx, request).await,
    };
    let record = review.map(Review::record).or(named.as_ref());
    let own_pull = match (pull, record.and_then(|record| record.pull)) {
        (None, Some(number)) => cx.run.pull(number).await?,
        _ => None,
    };
    let pull = pull.or(own_pull.as_ref());
    let is_unmerged = pull.is_some_and(|pull| !pull.merged);
    if request.dry_run || is_unmerged || record.is_some_and(|record| record.is_rollback()) {
        return Ok(Scope::default());
    }
    // A plan that belongs to no pull request deploys its own commit's code, whatever is checked out.
    let offered = review
        .map(Review::record)
        .filter(|record| record.pull.is_none());
    let commit = offered.and_then(|record| record.commit.as_deref());
    Ok(Scope {
        commit: commit.or(checkout(cx, review)).map(str::to_owned),
        pull: pull.map(|pull| pull.number),
        is_whole: mode::is_whole(&cx.mode()) && !plan.incomplete,
        done: None,
    })
}

/// The commit that is checked out. An apply that is resumed by its id keeps that of its first try,
/// whose code it deploys.
fn checkout<'a>(cx: &'a StackContext<'_>, review: Option<&'a Review>) -> Option<&'a str> {
    let resumed = review.and_then(|review| review.resumes.as_ref()?.checkout.as_deref());
    resumed.or(cx.run.commit())
}

/// Settles a stack that is not planned, because nothing that it is planned from has changed.
pub async fn skipped(
    cx: &mut StackContext<'_>,
    request: &ApplyRequest,
    artifacts: &StoredArtifacts,
) -> Result<Ending> {
    if let Some(newer) = supersede::check(cx, request).await? {
        return Ok(Ending::Superseded(newer));
    }
    let (pull, empty) = (
        find_review::pull_of_run(cx.run, request).await?,
        Plan::default(),
    );
    let scope = scope(cx, request, pull.as_ref(), None, &empty).await?;
    note_if_new(cx, Event::Skipped, &scope, None, artifacts).await?;
    let size = PlanSize::of(&empty);
    Ok(Ending::NothingToDo { size, moot: None })
}

/// Settles a stack whose plan was empty.
pub async fn unchanged(
    cx: &mut StackContext<'_>,
    scope: &Scope,
    review: Option<&Review>,
    artifacts: &StoredArtifacts,
) -> Result<()> {
    note_if_new(cx, Event::Unchanged, scope, review, artifacts).await
}

async fn note_if_new(
    cx: &mut StackContext<'_>,
    event: Event,
    scope: &Scope,
    review: Option<&Review>,
    artifacts: &StoredArtifacts,
) -> Result<()> {
    let is_known = cx.history.last().await?.is_some_and(|last| {
        let settled = last.progress.settled.as_ref().map(|mark| &mark.commit);
        last.is_deployment() && settled == scope.commit.as_ref() && last.inputs == cx.inputs
    });
    if !scope.is_whole_commit() || is_known {
        debug!("`{}` has no new commit to note", cx.stack.name);
        return Ok(());
    }
    begin(cx, event, scope, review, artifacts).await
}

/// Adds a run's first entry to the history. It fails if another run has added one since the history
/// was read, because the gate judged by that history.
pub async fn begin(
    cx: &mut StackContext<'_>,
    event: Event,
    scope: &Scope,
    review: Option<&Review>,
    artifacts: &StoredArtifacts,
) -> Result<()> {
    let entry = entry(cx, event, scope, review, artifacts).await?;
    if cx.history.try_append(&entry).await? {
        return Ok(());
    }
    let message = format!(
        "another apply of `{}` ran while this one planned",
        cx.stack.name
    );
    Err(Error::unsettled(message)
        .detail("Nothing was changed.")
        .help("run this again once that one has ended"))
}

/// The entry that comes next in the stack's history.
pub async fn entry(
    cx: &StackContext<'_>,
    event: Event,
    scope: &Scope,
    review: Option<&Review>,
    artifacts: &StoredArtifacts,
) -> Result<HistoryEntry> {
    let (workflow, time) = (&cx.run.workflow, Timestamp::now());
    let record = review.map(Review::record);
    let plans = || review.into_iter().flat_map(Review::plans);
    let before = cx.history.progress().await?;
    let diverged = diverged(cx, &before, scope, time).await?;
    Ok(HistoryEntry {
        version: history::VERSION,
        event,
        plan_id: review.map(Review::id),
        with: plans().skip(1).map(|plan| plan.id).collect(),
        time,
        commit: record.and_then(|record| record.commit.clone()),
        pull: record.and_then(|record| record.pull).or(scope.pull),
        actor: workflow.actor.clone(),
        run_url: workflow.run_url(),
        run_id: workflow.run_id,
        artifacts: artifacts.clone(),
        place: Some(cx.identity.place.clone()),
        checkout: checkout(cx, review).map(str::to_owned),
        merged_as: plans()
            .filter_map(|plan| Some((plan.id, plan.merged_as.clone()?)))
            .collect(),
        done: scope.done,
        progress: Progress {
            diverged,
            ..advance(before, event, scope, time)
        },
        inputs: cx.inputs.clone().filter(|_| settles(event, scope)),
        last_apply: None,
    })
}

/// The commits that the stack has come to, and that this run's is not known to hold.
async fn diverged(
    cx: &StackContext<'_>,
    before: &Progress,
    scope: &Scope,
    now: Timestamp,
) -> Result<Vec<Mark>> {
    let Some(commit) = &scope.commit else {
        return Ok(before.diverged.clone());
    };
    let mut kept = Vec::new();
    for mark in before.marks() {
        if now.duration_since(mark.time) < LIFE_OF_A_RUN
            && !commits::holds(cx.run, commit, &mark.commit).await?
        {
            kept.push(mark.clone());
        }
    }
    kept.truncate(MOST_DIVERGED);
    Ok(kept)
}

fn settles(event: Event, scope: &Scope) -> bool {
    scope.is_whole_commit() && !matches!(event, Event::Started | Event::Failed)
}

fn advance(before: Progress, event: Event, scope: &Scope, time: Timestamp) -> Progress {
    let pull = scope.pull;
    let mark = scope
        .commit
        .clone()
        .map(|commit| Mark { commit, pull, time });
    Progress {
        settled: mark
            .clone()
            .filter(|_| settles(event, scope))
            .or(before.settled),
        reached: mark.or(before.reached),
        ..before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_plan_that_succeeds_settles_its_commit() {
        let scope = |commit: Option<&str>, is_whole| Scope {
            commit: commit.map(Into::into),
            is_whole,
            ..Scope::default()
        };
        let time = Timestamp::UNIX_EPOCH;
        let old = advance(
            Progress::default(),
            Event::Applied,
            &scope(Some("old"), true),
            time,
        );
        for (event, scope, expected) in [
            (Event::Applied, scope(Some("new"), true), ["new", "new"]),
            (Event::Unchanged, scope(Some("new"), true), ["new", "new"]),
            (Event::Started, scope(Some("new"), true), ["new", "old"]),
            (Event::Failed, scope(Some("new"), true), ["new", "old"]),
            (Event::Applied, scope(Some("new"), false), ["new", "old"]),
            (Event::Applied, scope(None, true), ["old", "old"]),
        ] {
            let Progress {
                reached, settled, ..
            } = advance(old.clone(), event, &scope, time);
            assert_eq!(
                [reached, settled].map(|mark| mark.unwrap().commit),
                expected
            );
        }
    }
}
