//! The order of commits, which a shallow checkout cannot tell.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Deserializer};

use super::Client;
use super::context::queued_pull;
use crate::error::Result;

const PERMISSION: &str = "contents: read";

/// What must be escaped in a branch's name to put it in a path.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'_')
    .remove(b'.');

/// Where a head commit stands in relation to a base commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Identical,
    /// The head holds the base.
    Ahead,
    /// The base holds the head.
    Behind,
    Diverged,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Comparison {
    #[serde(rename = "status")]
    pub order: Order,
    /// All that the head holds and the base lacks, oldest first.
    pub commits: Vec<Commit>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Commit {
    pub sha: String,
    /// The first is the commit that the branch was at before.
    #[serde(deserialize_with = "shas")]
    pub parents: Vec<String>,
}

/// A pull request in a merge queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueEntry {
    pub pull: u64,
    /// The commit that the base branch moves to when this pull request is merged.
    pub sha: String,
}

#[derive(Deserialize)]
struct GitObject {
    sha: String,
}

fn shas<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let objects = Vec::<GitObject>::deserialize(from)?;
    Ok(objects.into_iter().map(|object| object.sha).collect())
}

impl Client {
    /// Compares two commits or branches. None if GitHub lacks one, or they share no history.
    /// `instead` answers where GitHub gives up, as it does on a range with a huge commit.
    pub async fn compare(
        &self,
        base: &str,
        head: &str,
        instead: impl FnOnce() -> Result<Comparison>,
    ) -> Result<Option<Comparison>> {
        let [from, to] = [base, head].map(|name| utf8_percent_encode(name, ESCAPED));
        let url = self.url(&format!("compare/{from}...{to}"));
        match self.pages::<Comparison>(&url, "").await {
            Ok(pages) => Ok(pages.into_iter().reduce(|mut all, page| {
                all.commits.extend(page.commits);
                all
            })),
            Err(failure) if failure.is(404) => Ok(None),
            Err(failure) => {
                let is_too_large = failure.is(422);
                let error = failure.explain(&format!("compare {base} with {head}"), PERMISSION);
                if !is_too_large {
                    return Err(error);
                }
                let found = instead().map_err(|cause| error.caused_by("Nor could git:", &cause));
                found.map(Some)
            }
        }
    }

    /// The pull requests in a branch's merge queue whose checks have begun, in no order.
    pub async fn merge_queue(&self, branch: &str) -> Result<Vec<QueueEntry>> {
        #[derive(Deserialize)]
        struct Reference {
            #[serde(rename = "ref")]
            name: String,
            object: GitObject,
        }
        let branch = utf8_percent_encode(branch, ESCAPED);
        let url = self.url(&format!(
            "git/matching-refs/heads/gh-readonly-queue/{branch}/pr-"
        ));
        let found = self.list::<Reference>(&url, "").await;
        let found = found.map_err(|failure| failure.explain("read the merge queue", PERMISSION))?;
        let entries = found.into_iter().filter_map(|reference| {
            Some(QueueEntry {
                pull: queued_pull(&reference.name)?,
                sha: reference.object.sha,
            })
        });
        Ok(entries.collect())
    }
}
