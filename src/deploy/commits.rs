//! The order of commits, and the pull requests that were merged between two of them.
//!
//! Checkouts are shallow, so GitHub is asked. Without a token, git is.

use std::collections::{HashMap, HashSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use tracing::debug;

use super::RunContext;
use crate::error::Result;
use crate::github::{Commit, Order, Pull};

/// Each commit can cost a request to GitHub.
pub const MOST_COMMITS: usize = 250;
const LOOKUPS_AT_ONCE: usize = 4;

/// What a branch gained over some commits.
#[derive(Default)]
pub struct Range {
    /// Newest first.
    pub merges: Vec<Pull>,
    /// The commits that came through no pull request.
    pub direct: Vec<String>,
    /// There were more than [`MOST_COMMITS`], and the oldest were not looked up.
    pub is_cut_short: bool,
}

impl Range {
    /// The numbers of its pull requests, newest first.
    pub fn pulls(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.merges.iter().map(|merge| merge.number)
    }
}

/// Where `head` stands in relation to `base`. None if neither GitHub nor git knows both.
pub async fn order(run: &RunContext, base: &str, head: &str) -> Result<Option<Order>> {
    if base == head {
        return Ok(Some(Order::Identical));
    }
    if let Some(comparison) = run.compare(base, head).await? {
        return Ok(Some(comparison.order));
    }
    let holds = |newer, older| {
        run.git.ask(&[
            "merge-base",
            "--is-ancestor",
            "--end-of-options",
            older,
            newer,
        ])
    };
    let ahead = holds(head, base).map(|_| Order::Ahead);
    let order = ahead.or_else(|| holds(base, head).map(|_| Order::Behind));
    debug!("git says that {head:.7} is {order:?} of {base:.7}");
    Ok(order)
}

/// Whether `commit` is known to be `ancestor` or to come after it.
pub async fn holds(run: &RunContext, commit: &str, ancestor: &str) -> Result<bool> {
    let order = order(run, ancestor, commit).await?;
    Ok(matches!(order, Some(Order::Identical | Order::Ahead)))
}

/// What `to` has and `from` lacks. None if GitHub cannot compare them.
pub async fn merged_between(run: &RunContext, from: &str, to: &str) -> Result<Option<Range>> {
    if from == to {
        return Ok(Some(Range::default()));
    }
    let Some(comparison) = run.compare(from, to).await? else {
        debug!("GitHub cannot compare {from:.7} with {to:.7}");
        return Ok(None);
    };
    merged_in(run, &first_parents(&comparison.commits))
        .await
        .map(Some)
}

/// Looks up the pull request of each commit. They must be given newest first.
pub async fn merged_in(run: &RunContext, commits: &[&str]) -> Result<Range> {
    let queued = queued_pulls(run, commits).await?;
    if let Some(client) = run.github()? {
        let newest = &commits[..commits.len().min(MOST_COMMITS)];
        client
            .look_up_merges(newest, run.workflow.base_branch.as_deref())
            .await?;
    }
    let lookups = stream::iter(commits.iter().take(MOST_COMMITS)).map(async |&commit| {
        let pull = match queued.get(commit) {
            Some(&number) => run.pull(number).await?,
            None => merged_as(run, commit).await?,
        };
        Result::<_>::Ok((commit, pull))
    });
    let found: Vec<_> = lookups.buffered(LOOKUPS_AT_ONCE).try_collect().await?;
    let mut range = Range {
        is_cut_short: commits.len() > MOST_COMMITS,
        ..Range::default()
    };
    for (commit, pull) in found {
        match pull {
            // A rebase puts several commits of one pull request on the branch.
            Some(pull) if range.pulls().any(|known| known == pull.number) => {}
            Some(pull) => range.merges.push(pull),
            None => range.direct.push(commit.to_owned()),
        }
    }
    Ok(range)
}

/// In a merge queue's run, the pull request of each commit that is not on the branch yet. A queue that
/// rebases names only the last commit of each.
async fn queued_pulls<'a>(run: &RunContext, commits: &[&'a str]) -> Result<HashMap<&'a str, u64>> {
    let mut queued = HashMap::new();
    let (Some(mut pull), Some(&head)) = (run.workflow.queued_pull, commits.first()) else {
        return Ok(queued);
    };
    if run.commit() != Some(head) {
        return Ok(queued);
    }
    queued.insert(head, pull);
    if let (Some(branch), Some(client), [_, older @ ..]) =
        (&run.workflow.base_branch, run.github()?, commits)
        && !older.is_empty()
    {
        let (queue, ahead) = (
            client.merge_queue(branch).await?,
            run.compare(branch, head).await?,
        );
        let is_ahead = |commit: &str| {
            ahead
                .iter()
                .flat_map(|ahead| &ahead.commits)
                .any(|known| known.sha == commit)
        };
        for &commit in older {
            match queue.iter().find(|entry| entry.sha == commit) {
                Some(entry) => pull = entry.pull,
                None if is_ahead(commit) => {}
                None => break,
            }
            queued.insert(commit, pull);
        }
    }
    Ok(queued)
}

/// The pull request that brought a commit to this run's branch.
pub async fn merged_as(run: &RunContext, commit: &str) -> Result<Option<Pull>> {
    let Some(client) = run.github()? else {
        return Ok(None);
    };
    let candidates = client.pulls_of_commit(commit).await?;
    let merged = pick_merged(candidates, commit, run.workflow.base_branch.as_deref());
    Ok(merged.inspect(|pull| run.known.pulls.set(pull.number, pull.clone())))
}

/// The commits that the branch itself was at, from its tip backwards. The others came in with a
/// merge commit.
fn first_parents<'a>(commits: &'a [Commit]) -> Vec<&'a str> {
    let parents: HashSet<&String> = commits.iter().flat_map(|commit| &commit.parents).collect();
    let tip = commits
        .iter()
        .rfind(|commit| !parents.contains(&commit.sha));
    let by_sha: HashMap<&str, &Commit> = commits
        .iter()
        .map(|commit| (&*commit.sha, commit))
        .collect();
    let parent = |commit: &&'a Commit| by_sha.get(commit.parents.first()?.as_str()).copied();
    let chain = std::iter::successors(tip, parent);
    chain
        .take(commits.len())
        .map(|commit| &*commit.sha)
        .collect()
}

/// Of the pull requests that hold a commit, the one that brought it to the branch.
fn pick_merged(candidates: Vec<Pull>, commit: &str, branch: Option<&str>) -> Option<Pull> {
    let is_merged_here =
        |pull: &Pull| pull.merged && branch.is_none_or(|name| name == pull.base_ref);
    let merged = candidates.into_iter().filter(is_merged_here);
    merged.max_by_key(|pull| pull.merge_commit_sha.as_deref() == Some(commit))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_commit_belongs_to_the_pull_request_that_merged_it_into_this_branch() {
        let pull = |number: u64, base: &str, merged_as: Option<&str>| -> Pull {
            let wire = json!({"number": number, "base": {"ref": base},
                "merged_at": merged_as.map(|_| "then"), "merge_commit_sha": merged_as});
            serde_json::from_str(&wire.to_string()).unwrap()
        };
        let all = vec![
            pull(1, "main", Some("abc")),
            pull(2, "main", Some("def")),
            pull(3, "main", None),
            pull(4, "staging", Some("abc")),
        ];
        let pick = |branch| pick_merged(all.clone(), "abc", Some(branch)).map(|pull| pull.number);
        assert_eq!(
            ["main", "staging", "other"].map(pick),
            [Some(1), Some(4), None]
        );
    }

    #[test]
    fn the_commits_of_a_merged_branch_are_not_steps_of_the_base_branch() {
        let commit = |sha: &str, parents: &[&str]| Commit {
            sha: sha.into(),
            parents: parents.iter().map(|sha| (*sha).into()).collect(),
        };
        let all = [
            commit("squash", &["old"]),
            commit("side", &["old"]),
            commit("merge", &["squash", "side"]),
        ];
        assert_eq!(first_parents(&all), ["merge", "squash"]);
    }
}
