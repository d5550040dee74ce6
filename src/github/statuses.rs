//! Commit statuses, which a branch's rules can require before a merge.

use std::sync::atomic::Ordering::Relaxed;

use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tracing::debug;

use super::Client;
use super::identity::User;
use crate::error::Result;
use crate::ui;

/// GitHub rejects a longer description.
const DESCRIPTION_LIMIT: usize = 140;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StatusState {
    Success,
    Pending,
    Failure,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub state: StatusState,
    pub description: String,
    /// Where the status's "Details" link leads.
    pub url: Option<String>,
}

#[derive(Deserialize)]
struct StatusJson {
    context: String,
    state: StatusState,
    description: Option<String>,
    target_url: Option<String>,
    creator: Option<User>,
}

/// The name of our status, for a config in this folder of the repository. The root is `""`.
pub fn status_context(folder: &str) -> String {
    match folder {
        "" | "." => "lambdaseal".to_owned(),
        _ => format!("lambdaseal/{folder}"),
    }
}

impl Client {
    /// The latest status that this token's identity set on a commit. None if there is none, or if
    /// the token may not read statuses, in which case it cannot have set one either.
    pub async fn status(&self, sha: &str, context: &str) -> Result<Option<Status>> {
        let find = async {
            let all: Vec<StatusJson> = self
                .list(&self.url(&format!("commits/{sha}/statuses")), "")
                .await?;
            for wire in all.into_iter().filter(|wire| wire.context == context) {
                let login = self.login().await?;
                if wire
                    .creator
                    .is_some_and(|user| user.login.eq_ignore_ascii_case(login))
                {
                    return Ok(Some(Status {
                        state: wire.state,
                        description: wire.description.unwrap_or_default(),
                        url: wire.target_url,
                    }));
                }
            }
            super::failure::GitHubResult::Ok(None)
        };
        match find.await {
            Err(failure) if failure.lacks_permission() => {
                debug!("the token may not read the statuses of {sha}");
                Ok(None)
            }
            found => found.map_err(|failure| {
                failure.explain(
                    &format!("read the statuses of commit {sha}"),
                    "statuses: read",
                )
            }),
        }
    }

    /// Sets a status. A token without the permission is told so once, and later calls do nothing.
    pub async fn set_status(&self, sha: &str, context: &str, status: &Status) -> Result<()> {
        if self.statuses_denied.load(Relaxed) {
            return Ok(());
        }
        let content = json!({
            "context": context,
            "state": status.state,
            "description": description(&status.description),
            "target_url": status.url,
        });
        let url = self.url(&format!("statuses/{sha}"));
        match self.send(Method::POST, &url, Some(&content)).await {
            Ok(_) => Ok(()),
            Err(failure) if failure.lacks_permission() => {
                if !self.statuses_denied.swap(true, Relaxed) {
                    ui::note(format!(
                        "The commit status `{context}` is not set: add `statuses: write` to the job's `permissions`"
                    ));
                }
                Ok(())
            }
            Err(failure) => Err(failure.explain(
                &format!("set the status of commit {sha}"),
                "statuses: write",
            )),
        }
    }
}

/// Fits text to what GitHub takes: 140 characters, none of them four bytes long.
fn description(text: &str) -> String {
    let narrow = |c: char| if c.len_utf8() == 4 { '?' } else { c };
    let mut kept: Vec<char> = text.chars().map(narrow).collect();
    if kept.len() > DESCRIPTION_LIMIT {
        kept.truncate(DESCRIPTION_LIMIT - 1);
        kept.push('…');
    }
    kept.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_is_cut_to_what_github_takes() {
        assert_eq!(description(&"é".repeat(140)), "é".repeat(140));
        assert_eq!(description(&"é".repeat(141)), "é".repeat(139) + "…");
        assert_eq!(description("key[\"🚀\"]"), "key[\"?\"]");
    }
}
