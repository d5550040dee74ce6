//! Comments and issues of ours: one for each marker, kept up to date in place.

use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::failure::{GitHubFailure, GitHubResult};
use super::identity::User;
use super::{Client, retry};
use crate::error::Result;
use crate::ui;

/// A comment, or the text of an issue.
#[derive(Clone, Debug)]
pub struct Comment {
    /// For an issue, its number.
    pub id: u64,
    pub body: String,
    pub url: String,
}

/// What was done, with the URL of the comment or issue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Upsert {
    Created(String),
    Updated(String),
    Unchanged(String),
    /// The token was not given the permission, as on a pull request from a fork.
    ReadOnly,
}

impl Upsert {
    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Created(url) | Self::Updated(url) | Self::Unchanged(url) => Some(url),
            Self::ReadOnly => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum CommentLocation {
    Pull(u64),
    OpenIssues,
}

#[derive(Deserialize)]
pub(super) struct NoteJson {
    id: u64,
    number: Option<u64>,
    body: Option<String>,
    #[serde(default)]
    pub html_url: String,
    /// None once the account has been deleted.
    pub user: Option<User>,
    /// The list of issues has pull requests in it too.
    pull_request: Option<IgnoredAny>,
}

impl NoteJson {
    fn is_by(&self, login: &str) -> bool {
        let author = self.user.as_ref();
        author.is_some_and(|user| user.login.eq_ignore_ascii_case(login))
    }

    fn into_comment(self) -> Comment {
        Comment {
            id: self.number.unwrap_or(self.id),
            // Saving a comment in the browser changes its line ends.
            body: self.body.unwrap_or_default().replace("\r\n", "\n"),
            url: self.html_url,
        }
    }
}

impl Client {
    /// Leaves exactly one open issue of ours with `marker`, which `body` must begin with. Nothing is
    /// written if the one there has this body, or `same` accepts the body it has. One that was
    /// closed stays closed.
    pub async fn upsert_issue(
        &self,
        marker: &str,
        title: &str,
        body: &str,
        same: impl Fn(&str) -> bool,
    ) -> Result<Upsert> {
        let content = json!({"title": title, "body": body});
        let same = |old: &str| old.trim() == body.trim() || same(old);
        match self
            .upsert(CommentLocation::OpenIssues, marker, &content, same)
            .await
        {
            Err(failure) if failure.lacks_permission() => Ok(Upsert::ReadOnly),
            done => done.map_err(|failure| failure.explain("file an issue", "issues: write")),
        }
    }

    /// Closes our open issue with `marker`, if there is one, and returns its URL.
    pub async fn close_issue(&self, marker: &str) -> Result<Option<String>> {
        let close = async {
            let open = self.ours(CommentLocation::OpenIssues, marker, None).await?;
            let closed = json!({"state": "closed", "state_reason": "completed"});
            for issue in &open {
                self.edit(CommentLocation::OpenIssues, issue, &closed)
                    .await?;
            }
            Ok(open.into_iter().next().map(|issue| issue.url))
        };
        let closed: GitHubResult<_> = close.await;
        closed.map_err(|failure| failure.explain("close the issue", "issues: write"))
    }

    async fn upsert(
        &self,
        place: CommentLocation,
        marker: &str,
        content: &Value,
        same: impl Fn(&str) -> bool,
    ) -> GitHubResult<Upsert> {
        let mut failures = 0;
        let mut may_have_created = false;
        loop {
            // A create that failed may still have happened, so every try begins with a look.
            let found = self.ours(place, marker, None).await?;
            let outcome = if found.is_empty() {
                may_have_created = true;
                self.create(place, marker, content, &same).await
            } else {
                self.keep_oldest(place, &found, content, &same).await
            };
            failures += 1;
            let again = failures < retry::ATTEMPTS;
            match outcome {
                Ok(Upsert::Unchanged(url)) if may_have_created => return Ok(Upsert::Created(url)),
                Err(GitHubFailure::Unknown(_)) if again && found.is_empty() => {
                    tokio::time::sleep(retry::backoff(failures)).await;
                }
                // Someone deleted it since we looked.
                Err(failure) if again && !found.is_empty() && failure.is(404) => {}
                outcome => return outcome,
            }
        }
    }

    async fn create(
        &self,
        place: CommentLocation,
        marker: &str,
        content: &Value,
        same: impl Fn(&str) -> bool,
    ) -> GitHubResult<Upsert> {
        let url = self.list_url(place);
        let made: NoteJson = self
            .send_once(Method::POST, &url, Some(content))
            .await?
            .json()?;
        // Another job may have made one at the same moment.
        let author = made.user.as_ref().map(|user| user.login.as_str());
        match self.ours(place, marker, author).await {
            Ok(found) if found.len() > 1 => self.keep_oldest(place, &found, content, same).await,
            // Ours is posted. If this look failed, the next run removes any duplicate.
            _ => Ok(Upsert::Created(made.html_url)),
        }
    }

    /// Keeps the oldest of several duplicates. Jobs that race all choose the same one, so they
    /// cannot delete each other's.
    async fn keep_oldest(
        &self,
        place: CommentLocation,
        found: &[Comment],
        content: &Value,
        same: impl Fn(&str) -> bool,
    ) -> GitHubResult<Upsert> {
        let oldest = &found[0];
        let done = if same(&oldest.body) {
            Upsert::Unchanged(oldest.url.clone())
        } else {
            self.edit(place, oldest, content).await?;
            Upsert::Updated(oldest.url.clone())
        };
        self.remove_duplicates(place, &found[1..]).await;
        Ok(done)
    }

    /// Removes duplicates. A failure is only a warning, since the next write tries again.
    pub(super) async fn remove_duplicates(&self, place: CommentLocation, duplicates: &[Comment]) {
        for duplicate in duplicates {
            if let Err(failure) = self.remove(place, duplicate).await
                && !failure.is(404)
            {
                let task = format!("remove the duplicate {}", duplicate.url);
                ui::warn(failure.explain(&task, place.permission()));
            }
        }
    }

    /// Lists our comments or issues with the marker, oldest first. `author` is our login, if a
    /// reply has just shown it.
    pub(super) async fn ours(
        &self,
        place: CommentLocation,
        marker: &str,
        author: Option<&str>,
    ) -> GitHubResult<Vec<Comment>> {
        let login = async || match author {
            Some(login) => Ok(login),
            None => self.login().await,
        };
        let list = async {
            let filter = match place {
                CommentLocation::Pull(_) => String::new(),
                CommentLocation::OpenIssues => {
                    let creator = utf8_percent_encode(login().await?, NON_ALPHANUMERIC);
                    format!("state=open&creator={creator}")
                }
            };
            self.list::<NoteJson>(&self.list_url(place), &filter).await
        };
        let (login, all) = futures_util::future::try_join(login(), list).await?;
        let mut found: Vec<Comment> = all
            .into_iter()
            .filter(|wire| wire.is_by(login) && wire.pull_request.is_none())
            .map(NoteJson::into_comment)
            .filter(|comment| comment.body.starts_with(marker))
            .collect();
        found.sort_by_key(|comment| comment.id);
        // When pages shift under us, one item shows twice; it is not its own duplicate.
        found.dedup_by_key(|comment| comment.id);
        Ok(found)
    }

    pub(super) async fn edit(
        &self,
        place: CommentLocation,
        item: &Comment,
        content: &Value,
    ) -> GitHubResult<()> {
        let url = self.item_url(place, item);
        self.send(Method::PATCH, &url, Some(content))
            .await
            .map(drop)
    }

    async fn remove(&self, place: CommentLocation, item: &Comment) -> GitHubResult<()> {
        match place {
            CommentLocation::Pull(_) => {
                let url = self.item_url(place, item);
                self.send(Method::DELETE, &url, None).await.map(drop)
            }
            CommentLocation::OpenIssues => {
                let closed = json!({"state": "closed", "state_reason": "not_planned"});
                self.edit(place, item, &closed).await
            }
        }
    }

    pub(super) fn list_url(&self, place: CommentLocation) -> String {
        match place {
            CommentLocation::Pull(number) => self.url(&format!("issues/{number}/comments")),
            CommentLocation::OpenIssues => self.url("issues"),
        }
    }

    fn item_url(&self, place: CommentLocation, item: &Comment) -> String {
        match place {
            CommentLocation::Pull(_) => self.url(&format!("issues/comments/{}", item.id)),
            CommentLocation::OpenIssues => self.url(&format!("issues/{}", item.id)),
        }
    }
}

impl CommentLocation {
    fn permission(self) -> &'static str {
        match self {
            Self::Pull(_) => "pull-requests: write",
            Self::OpenIssues => "issues: write",
        }
    }
}
