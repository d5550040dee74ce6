//! Pull requests.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde::Deserialize;
use tokio::sync::Mutex;
use tracing::debug;

use super::Client;
use crate::error::Result;
use crate::log::OrLog as _;
use crate::memo::Memo;

const PERMISSION: &str = "pull-requests: read";

const PAGE: usize = 100;
/// So few commits are looked up as quickly one by one as in a list.
const FEW: usize = 4;

/// How long a run waits, in all, for GitHub to link the pushed commits to their pull requests.
const LAG: Duration = Duration::from_secs(6);

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "PullJson")]
pub struct Pull {
    pub number: u64,
    pub head_sha: String,
    /// The branch that it ends up in, without `refs/heads/`. In a stack, that is the stack's base.
    pub base_ref: String,
    pub open: bool,
    pub merged: bool,
    /// Only once merged, and newer versions of the API leave it out.
    pub merge_commit_sha: Option<String>,
    pub from_fork: bool,
    labels: Vec<Label>,
}

#[derive(Clone, Debug, Deserialize)]
struct Label {
    name: String,
}

impl Pull {
    /// GitHub ignores the case of a label's name.
    pub fn has_label(&self, name: &str) -> bool {
        let mut labels = self.labels.iter();
        labels.any(|label| label.name.eq_ignore_ascii_case(name))
    }
}

/// The pull request that an event is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullRef {
    pub number: u64,
    /// None on `issue_comment`, whose event names no commit: ask [`Client::pull`].
    pub head_sha: Option<String>,
    /// False if the event does not say.
    pub from_fork: bool,
}

/// A pull request as the API and events both give it.
#[derive(Deserialize)]
struct PullJson {
    number: u64,
    state: Option<String>,
    /// Lists have this, but not `merged`.
    merged_at: Option<String>,
    merge_commit_sha: Option<String>,
    #[serde(default)]
    head: Side,
    #[serde(default)]
    base: Side,
    stack: Option<PullStack>,
    #[serde(default)]
    labels: Vec<Label>,
}

/// Pull requests that build on each other. Each one's own base is the one below it.
#[derive(Deserialize)]
struct PullStack {
    base: Side,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Side {
    sha: String,
    #[serde(rename = "ref")]
    branch: String,
    /// None once a fork has been deleted.
    repo: Option<Repository>,
}

#[derive(PartialEq, Deserialize)]
struct Repository {
    full_name: Option<String>,
}

impl From<PullJson> for Pull {
    fn from(wire: PullJson) -> Self {
        let merged = wire.merged_at.is_some();
        Self {
            number: wire.number,
            from_fork: wire.head.repo != wire.base.repo,
            head_sha: wire.head.sha,
            base_ref: wire
                .stack
                .map_or(wire.base.branch, |stack| stack.base.branch),
            open: wire.state.as_deref() != Some("closed"),
            merged,
            labels: wire.labels,
            merge_commit_sha: if merged { wire.merge_commit_sha } else { None },
        }
    }
}

/// Remembers the pull requests of commits, so that GitHub is asked about each commit once.
pub(super) struct Lookups {
    pushed: Vec<String>,
    first_miss: OnceLock<Instant>,
    /// The commits that have been looked up, or are being looked up. A search for many commits
    /// keeps the lock, so that others wait for what it finds.
    asked: Mutex<HashSet<String>>,
    /// The pull requests of each commit.
    found: Memo<String, Vec<Pull>>,
}

impl Lookups {
    pub(super) fn new(pushed: Vec<String>) -> Self {
        Self {
            pushed,
            first_miss: OnceLock::new(),
            asked: Mutex::default(),
            found: Memo::default(),
        }
    }
}

impl Client {
    pub async fn pull(&self, number: u64) -> Result<Pull> {
        let pull = self.get(&self.url(&format!("pulls/{number}"))).await;
        pull.map_err(|failure| failure.explain(&format!("read pull request #{number}"), PERMISSION))
    }

    /// The open pull requests, the most recently updated first. GitHub's filter by base would miss
    /// the upper ones of a stack.
    pub async fn open_pulls(&self) -> Result<Vec<Pull>> {
        let filter = "state=open&sort=updated&direction=desc";
        let pulls = self.list(&self.url("pulls"), filter).await;
        pulls.map_err(|failure| failure.explain("list the open pull requests", PERMISSION))
    }

    /// A hundred closed pull requests, the last one that was `updated` or `created` first. Pages are
    /// counted from 1.
    pub async fn closed_pulls(&self, order: &str, page: usize) -> Result<Vec<Pull>> {
        let query = format!("state=closed&sort={order}&direction=desc&per_page={PAGE}&page={page}");
        let pulls = self.get(&self.url(&format!("pulls?{query}"))).await;
        pulls.map_err(|failure| failure.explain("list the closed pull requests", PERMISSION))
    }

    /// Finds the pull requests of many commits among those that were last merged into a branch, at a
    /// request for each hundred. [`Self::pulls_of_commit`] then asks only about the others.
    pub async fn look_up_merges(&self, commits: &[&str], branch: Option<&str>) -> Result<()> {
        let mut asked = self.lookups.asked.lock().await;
        let unknown = commits.iter().filter(|sha| !asked.contains(**sha));
        let mut unknown: HashSet<&str> = unknown.copied().collect();
        for page in 1..=unknown.len().div_ceil(PAGE) + 1 {
            if unknown.len() <= FEW {
                break;
            }
            let closed = self.closed_pulls("updated", page).await?;
            let is_last = closed.len() < PAGE;
            for pull in closed {
                if let Some(sha) = pull.merge_commit_sha.clone()
                    && branch.is_none_or(|branch| branch == pull.base_ref)
                    && unknown.remove(sha.as_str())
                {
                    asked.insert(sha.clone());
                    self.lookups.found.set(sha, vec![pull]);
                }
            }
            if is_last {
                break;
            }
        }
        Ok(())
    }

    /// The pull requests that brought in or hold a commit, merged or not, into any branch. GitHub
    /// is asked about each commit once in a run.
    pub async fn pulls_of_commit(&self, sha: &str) -> Result<Vec<Pull>> {
        self.lookups.asked.lock().await.insert(sha.to_owned());
        let read = || self.pulls_despite_lag(sha);
        self.lookups.found.get(sha.to_owned(), read).await
    }

    /// For some seconds after a merge, GitHub may link its commit to no pull request.
    async fn pulls_despite_lag(&self, sha: &str) -> Result<Vec<Pull>> {
        loop {
            let mut pulls = self.linked_pulls(sha).await?;
            if pulls.iter().any(|pull| pull.merged)
                || !self.lookups.pushed.iter().any(|pushed| pushed == sha)
            {
                return Ok(pulls);
            }
            if let Some(merged) = self.just_merged_as(sha).await {
                pulls.retain(|pull| pull.number != merged.number);
                pulls.push(merged);
                return Ok(pulls);
            }
            if self.lookups.first_miss.get_or_init(Instant::now).elapsed() >= LAG {
                return Ok(pulls);
            }
            debug!("GitHub links {sha} to no merged pull request yet; asking again");
            tokio::time::sleep(LAG / 3).await;
        }
    }

    async fn linked_pulls(&self, sha: &str) -> Result<Vec<Pull>> {
        match self
            .list(&self.url(&format!("commits/{sha}/pulls")), "")
            .await
        {
            // A commit that was never pushed.
            Err(failure) if failure.is(422) => Ok(Vec::new()),
            pulls => pulls.map_err(|failure| {
                failure.explain(
                    &format!("find the pull request of commit {sha}"),
                    PERMISSION,
                )
            }),
        }
    }

    /// Looks for a commit among the pull requests that were closed last.
    async fn just_merged_as(&self, sha: &str) -> Option<Pull> {
        let closed = self.closed_pulls("updated", 1).await;
        let mut closed = closed.or_log("look among the latest merges")?.into_iter();
        closed.find(|pull| pull.merge_commit_sha.as_deref() == Some(sha))
    }
}
