//! The pull requests that were merged between two commits, with their plans of one stack.

use std::sync::Arc;

use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use tracing::debug;

use super::commits::{self, MOST_COMMITS, Range};
use super::{StackContext, read_comments};
use crate::config::MergedCode;
use crate::digest::Sha256;
use crate::error::Result;
use crate::gate::{Claim, Refusal, ReviewedPlan, Stop};
use crate::github::{self, Pull, StatusState};
use crate::records::record::Record;
use crate::records::storage::{FOLDER, Loaded};

const READS_AT_ONCE: usize = 4;

/// What a branch has gained.
#[derive(Default)]
pub struct Merges {
    /// Oldest first.
    pub pulls: Vec<PullPlan>,
    /// The commits that came through no pull request.
    pub direct: Vec<String>,
    /// There were more than [`MOST_COMMITS`], and the oldest were not looked up.
    pub is_cut_short: bool,
    /// Whether the commit that they follow is known. If not, earlier merges may be waiting too.
    pub has_known_start: bool,
}

/// A pull request, and the plan that its comment shows or the reason why that does not count.
pub struct PullPlan {
    pub pull: Pull,
    pub plan: Option<Result<ReviewedPlan, Refusal>>,
}

/// Which of a place's records are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Unspent,
    /// Also those that have been applied.
    Any,
}

/// What `to` has and `from` lacks. None if GitHub cannot compare them.
pub async fn between(
    cx: &StackContext<'_>,
    from: &str,
    to: &str,
    wanted: Wanted,
) -> Result<Option<Merges>> {
    match commits::merged_between(cx.run, from, to).await? {
        Some(range) => {
            let count = range.merges.len();
            debug!("{count} pull requests were merged between {from:.7} and {to:.7}");
            let merges = of_range(cx, range, wanted).await?;
            Ok(Some(Merges {
                has_known_start: true,
                ..merges
            }))
        }
        None => Ok(None),
    }
}

/// The merges in a commit that the stack may lack. Empty if it has never been settled.
pub async fn waiting_in(cx: &StackContext<'_>, commit: &str) -> Result<Merges> {
    let progress = cx.history.progress().await?;
    let Some(settled) = progress.settled_commit() else {
        return Ok(Merges::default());
    };
    Ok(between(cx, settled, commit, Wanted::Unspent)
        .await?
        .unwrap_or_default())
}

/// What `head` has gained since the stack was settled. A stack that never was starts from `base`, on
/// which the newest plan was made, or else from the push.
pub async fn up_to(cx: &StackContext<'_>, head: &str, base: Option<&str>) -> Result<Merges> {
    let progress = cx.history.progress().await?;
    for from in progress.settled_commit().into_iter().chain(base) {
        if let Some(merges) = between(cx, from, head, Wanted::Unspent).await? {
            return Ok(merges);
        }
    }
    debug!("there is no commit to catch up from, so the push alone counts");
    let pushed = cx.run.workflow.pushed_commits.iter().rev();
    let pushed = pushed.map(String::as_str).skip_while(|sha| *sha != head);
    let range = commits::merged_in(cx.run, &pushed.collect::<Vec<_>>()).await?;
    of_range(cx, range, Wanted::Unspent).await
}

async fn of_range(cx: &StackContext<'_>, range: Range, wanted: Wanted) -> Result<Merges> {
    let reads = stream::iter(range.merges.into_iter().rev()).map(|pull| plan_on(cx, pull, wanted));
    Ok(Merges {
        pulls: reads.buffered(READS_AT_ONCE).try_collect().await?,
        direct: range.direct,
        is_cut_short: range.is_cut_short,
        has_known_start: false,
    })
}

/// Reads the plan that our comment on a pull request shows.
pub async fn plan_on(cx: &StackContext<'_>, pull: Pull, wanted: Wanted) -> Result<PullPlan> {
    let plan = match read_comments::plan_on(cx, pull.number).await? {
        Some(id) => Some(Stop::split(admit(cx, id, Some(&pull), wanted).await)?),
        None => None,
    };
    debug!(
        "#{} shows a plan of `{}`: {}",
        pull.number,
        cx.stack.name,
        plan.is_some()
    );
    Ok(PullPlan { pull, plan })
}

/// Reads a record, and checks that it is for this stack and for this pull request.
pub async fn admit(
    cx: &StackContext<'_>,
    id: Sha256,
    pull: Option<&Pull>,
    wanted: Wanted,
) -> Result<ReviewedPlan, Stop> {
    let record = record(cx, id).await?;
    if let Some(closed) = pull.filter(|pull| !pull.open && !pull.merged) {
        return Err(Refusal::ClosedUnmerged(closed.number).into());
    }
    let claim = Claim {
        stack: &cx.stack.name,
        place: &cx.identity.place,
        workspace: cx.stack.workspace.as_deref(),
        repository: cx.run.workflow.repository.as_deref(),
        repository_id: cx.run.workflow.repository_id,
        pull: pull.map(|pull| (pull.number, pull.head_sha.as_str())),
    };
    let position = record.about.position_in(&cx.identity.key);
    let since = match wanted {
        Wanted::Unspent => cx.history.since(position).await?,
        Wanted::Any => Vec::new(),
    };
    let then = match record.caveat {
        Some(_) => cx.history.progress_at(position).await?,
        None => Default::default(),
    };
    Ok(ReviewedPlan::admit(
        id,
        record,
        &claim,
        then.settled_commit(),
        &since,
    )?)
}

/// The record with this id, if the store has it unaltered.
pub async fn record(cx: &StackContext<'_>, id: Sha256) -> Result<Arc<Record>, Stop> {
    match cx.record(id).await? {
        Loaded::Found(record) => Ok(record),
        Loaded::Altered { place } => Err(Refusal::RecordAltered { id, place }.into()),
        Loaded::Missing => {
            let folder = cx.store.locate(&cx.store.key(FOLDER));
            Err(Refusal::RecordMissing { id, folder }.into())
        }
    }
}

impl PullPlan {
    /// Its plan, if it shows one that counts.
    pub fn counting(&self) -> Option<&ReviewedPlan> {
        self.plan.as_ref()?.as_ref().ok()
    }

    /// Whether it shows a plan that has not been applied.
    pub fn is_waiting(&self) -> bool {
        !matches!(self.plan, None | Some(Err(Refusal::AlreadyApplied { .. })))
    }
}

impl Merges {
    /// The plans that count, oldest first.
    pub fn plans(&self) -> impl DoubleEndedIterator<Item = &ReviewedPlan> + Clone {
        self.pulls.iter().filter_map(PullPlan::counting)
    }

    pub fn find(&self, number: u64) -> Option<&PullPlan> {
        self.pulls.iter().find(|merge| merge.pull.number == number)
    }

    /// Sentences about what reached the branch with no plan that counts.
    pub async fn gaps(&self, cx: &StackContext<'_>) -> Result<Vec<String>> {
        let mut gaps = Vec::new();
        for PullPlan { pull, plan } in &self.pulls {
            let number = pull.number;
            match plan {
                Some(Ok(_) | Err(Refusal::AlreadyApplied { .. })) => {}
                Some(Err(refusal)) => gaps.push(format!(
                    "Besides, the plan on #{number} does not count: {refusal}."
                )),
                None if was_planned(cx, pull).await? => {}
                None => gaps.push(format!("#{number} shows no plan of `{}`.", cx.stack.name)),
            }
        }
        let direct = self.direct.iter();
        gaps.extend(
            direct.map(|commit| format!("Commit {commit:.7} came through no pull request.")),
        );
        gaps.extend(
            self.is_cut_short
                .then(|| format!("Only the last {MOST_COMMITS} commits were looked up.")),
        );
        Ok(gaps)
    }

    /// Whether the code that these add up to may be built and deployed, though no plan showed it.
    pub async fn accept_merged_code(&self, cx: &StackContext<'_>) -> Result<bool> {
        Ok(cx.stack.merged_code == MergedCode::Build && self.gaps(cx).await?.is_empty())
    }
}

/// Whether a pull request that shows no plan of the stack was planned all the same, and changed
/// nothing there.
async fn was_planned(cx: &StackContext<'_>, pull: &Pull) -> Result<bool> {
    let Some(client) = cx.run.github()? else {
        return Ok(false);
    };
    let context = github::status_context(&cx.identity.place.folder);
    let status = client.status(&pull.head_sha, &context).await?;
    Ok(status.is_some_and(|status| status.state == StatusState::Success))
}

/// The merges that wait in the base of a pull request's plan, or else in the checkout.
pub async fn waiting_below(cx: &StackContext<'_>, pull: Option<&Pull>) -> Result<Merges> {
    let base = pull.and_then(|pull| cx.run.base_of(&pull.head_sha));
    match base.as_deref().or(cx.run.commit()) {
        Some(commit) => waiting_in(cx, commit).await,
        None => Ok(Merges::default()),
    }
}
