//! Editing our comments on a pull request, so that jobs do not lose each other's edits.
//!
//! GitHub has no conditional write for a comment. But adding a reaction tells whether it was there
//! already, so a reaction of ours on the comment serves as a lock.

use std::time::{Duration, Instant};

use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;
use tokio::time::sleep;
use tracing::debug;

use super::failure::{GitHubFailure, GitHubResult};
use super::notes::{Comment, CommentLocation, NoteJson};
use super::{Client, Upsert, retry};
use crate::error::{Error, Result};

/// An edit takes two requests, so a lock that is this old was left by a job that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(45);
/// Without a lock, an edit is checked once any job that read before it has had time to write.
const SHORTEST_CHECK_DELAY: Duration = Duration::from_secs(2);
const MOST_ROUNDS: u32 = 20;

/// How many jobs may edit a comment at the same time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writers {
    /// The comment is written as it was read, in one request.
    One,
    /// The comment is locked, and read again, for each edit.
    Several,
}

#[derive(Deserialize)]
struct Reaction {
    id: u64,
}

impl Client {
    /// Our comments on a pull request that begin with `marker`, oldest first.
    pub async fn our_comments(&self, pull: u64, marker: &str) -> Result<Vec<Comment>> {
        let found = self.ours(CommentLocation::Pull(pull), marker, None).await;
        let task = format!("read the comments of pull request #{pull}");
        found.map_err(|failure| failure.explain(&task, "pull-requests: read"))
    }

    /// Deletes a comment, unless it is gone already.
    pub async fn delete_comment(&self, comment: &Comment) -> Result<()> {
        let task = format!("remove the comment {}", comment.url);
        let url = self.url(&format!("issues/comments/{}", comment.id));
        let removed = unless_gone(self.send(Method::DELETE, &url, None).await.map(drop));
        removed.map_err(|failure| failure.explain(&task, "pull-requests: write"))
    }

    /// Leaves one comment of ours with `marker`, with the text that `edit` gives.
    ///
    /// `known` are our comments as last read. `edit` takes the texts of those with the marker,
    /// oldest first, and may be called several times. It gives None if there is nothing to write.
    pub async fn edit_comment(
        &self,
        pull: u64,
        marker: &str,
        writers: Writers,
        known: &[Comment],
        edit: impl Fn(&[&str]) -> Option<String>,
    ) -> Result<Option<Upsert>> {
        let mut found = known.to_vec();
        found.retain(|comment| comment.body.starts_with(marker));
        let edit = |found: &[Comment]| {
            let texts: Vec<&str> = found.iter().map(|comment| comment.body.as_str()).collect();
            edit(&texts)
        };
        let done =
            self.edit_until_it_holds(CommentLocation::Pull(pull), marker, writers, found, edit);
        match done.await {
            Err(failure) if failure.lacks_permission() => Ok(Some(Upsert::ReadOnly)),
            done => done.map_err(|failure| {
                let task = format!("comment on pull request #{pull}");
                failure.explain(&task, "pull-requests: write")
            }),
        }
    }

    async fn edit_until_it_holds(
        &self,
        place: CommentLocation,
        marker: &str,
        writers: Writers,
        mut found: Vec<Comment>,
        edit: impl Fn(&[Comment]) -> Option<String>,
    ) -> GitHubResult<Option<Upsert>> {
        let mut done: Option<fn(String) -> Upsert> = None;
        // Our login, once a reply has shown it. Until then it may be a guess.
        let mut author: Option<String> = None;
        for round in 1..=MOST_ROUNDS {
            match (&found[..], edit(&found)) {
                ([], None) => return Ok(None),
                ([only], None) => {
                    return Ok(Some(done.unwrap_or(Upsert::Unchanged)(only.url.clone())));
                }
                ([], Some(body)) => {
                    let (url, content) = (self.list_url(place), json!({ "body": body }));
                    done = Some(Upsert::Created);
                    match self.send_once(Method::POST, &url, Some(&content)).await {
                        // It may have been made all the same, which the next look shows.
                        Err(GitHubFailure::Unknown(_)) if round < retry::ATTEMPTS => {
                            sleep(retry::backoff(round)).await;
                        }
                        sent => {
                            let made: NoteJson = sent?.json()?;
                            author = made.user.map(|user| user.login);
                            // Another job may have made one at the same moment. If this look
                            // fails, ours is still posted, and the next edit gathers them.
                            match self.ours(place, marker, author.as_deref()).await {
                                Ok(all) if !all.is_empty() => found = all,
                                _ => return Ok(Some(Upsert::Created(made.html_url))),
                            }
                            continue;
                        }
                    }
                }
                ([oldest, ..], body) if writers == Writers::One => {
                    if self.gather(place, &found, body).await? {
                        return Ok(Some(done.unwrap_or(Upsert::Updated)(oldest.url.clone())));
                    }
                }
                ([oldest, ..], _) => {
                    let done = *done.get_or_insert(Upsert::Updated);
                    let lock = self.lock(oldest).await?;
                    let started = Instant::now();
                    let written = self
                        .rewrite(place, marker, author.as_deref(), oldest.id, &edit)
                        .await;
                    if let Some(lock) = &lock {
                        self.unlock(lock).await;
                    }
                    if !written? {
                        debug!("the comment was deleted during the edit");
                    } else if lock.is_some() {
                        return Ok(Some(done(oldest.url.clone())));
                    } else {
                        sleep(check_delay(started.elapsed())).await;
                    }
                }
            }
            found = self.ours(place, marker, author.as_deref()).await?;
        }
        Err(Error::new("Other jobs kept overwriting it.")
            .help("run this job again")
            .into())
    }

    /// Reads the comments again, and gathers them in the oldest. False if that is no longer `id`.
    async fn rewrite(
        &self,
        place: CommentLocation,
        marker: &str,
        author: Option<&str>,
        id: u64,
        edit: impl Fn(&[Comment]) -> Option<String>,
    ) -> GitHubResult<bool> {
        let found = self.ours(place, marker, author).await?;
        if found.first().is_none_or(|oldest| oldest.id != id) {
            return Ok(false);
        }
        self.gather(place, &found, edit(&found)).await
    }

    /// Writes `body` to the oldest comment and removes the others. False if the oldest is gone.
    ///
    /// Jobs that race all choose the same survivor, so they cannot delete each other's.
    async fn gather(
        &self,
        place: CommentLocation,
        found: &[Comment],
        body: Option<String>,
    ) -> GitHubResult<bool> {
        if let Some(body) = body.filter(|body| *body != found[0].body) {
            match self.edit(place, &found[0], &json!({ "body": body })).await {
                Err(failure) if failure.is(404) => return Ok(false),
                edited => edited?,
            }
        }
        self.remove_duplicates(place, &found[1..]).await;
        Ok(true)
    }

    /// Waits for the comment's lock, and returns its URL. None if this token cannot react.
    async fn lock(&self, comment: &Comment) -> GitHubResult<Option<String>> {
        let url = self.url(&format!("issues/comments/{}/reactions", comment.id));
        let content = json!({"content": "eyes"});
        let mut holder: Option<(u64, Instant)> = None;
        let mut pause = 250;
        loop {
            let reply = match self.send(Method::POST, &url, Some(&content)).await {
                Err(GitHubFailure::Rejected { status, message }) => {
                    debug!("the comment cannot be locked ({status}: {message})");
                    return Ok(None);
                }
                reply => reply?,
            };
            let id = reply.json::<Reaction>()?.id;
            let lock = format!("{url}/{id}");
            if reply.status == StatusCode::CREATED {
                return Ok(Some(lock));
            }
            let (_, since) = *holder.insert(match holder {
                Some(same) if same.0 == id => same,
                _ => (id, Instant::now()),
            });
            if since.elapsed() > ABANDONED_AFTER {
                debug!("the lock of the comment was abandoned");
                unless_gone(self.send(Method::DELETE, &lock, None).await.map(drop))?;
                continue;
            }
            sleep(Duration::from_millis(fastrand::u64(pause / 2..pause))).await;
            pause = (pause * 3 / 2).min(5_000);
        }
    }

    /// Releases the lock. A failure is ignored, since a lock that stays behind only delays the next
    /// job.
    async fn unlock(&self, lock: &str) {
        if let Err(failure) = self.send(Method::DELETE, lock, None).await {
            let error = failure.explain("unlock the comment", "pull-requests: write");
            debug!("{error}");
        }
    }
}

fn unless_gone(outcome: GitHubResult<()>) -> GitHubResult<()> {
    match outcome {
        Err(failure) if failure.is(404) => Ok(()),
        outcome => outcome,
    }
}

/// How long to wait before checking that an edit has lasted: well over what one edit took. It
/// varies, so that jobs which overwrote each other fall out of step.
fn check_delay(edit: Duration) -> Duration {
    SHORTEST_CHECK_DELAY
        .max(edit * 3)
        .mul_f32(1.0 + fastrand::f32())
}
