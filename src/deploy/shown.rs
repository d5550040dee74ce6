//! Reading our comments on a pull request, whether each stack has its own or all share one.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::{RunContext, identity};
use crate::digest::Sha256;
use crate::error::Result;
use crate::github::{Client, Comment};
use crate::name::Name;
use crate::report::render::{self, combined};

/// How every marker begins, whatever its version.
const ANY_MARKER: &str = "<!-- lambdaseal:";

#[derive(Default)]
pub struct CommentCache(Mutex<HashMap<u64, Arc<[Comment]>>>);

/// Our comments on a pull request, oldest first, as they were when this run first looked.
pub async fn comments(run: &RunContext, client: &Client, pull: u64) -> Result<Arc<[Comment]>> {
    let mut known = run.comments.0.lock().await;
    if let Some(comments) = known.get(&pull) {
        return Ok(comments.clone());
    }
    let comments: Arc<[Comment]> = client.our_comments(pull, ANY_MARKER).await?.into();
    known.insert(pull, comments.clone());
    Ok(comments)
}

/// Makes the next look read the comments again, after this run has written one.
pub async fn forget(run: &RunContext, pull: u64) {
    run.comments.0.lock().await.remove(&pull);
}

/// How the comment for all the stacks of this config begins.
pub fn combined_marker(run: &RunContext) -> String {
    combined::marker_prefix(&identity::folder_of(&run.project))
}

/// The text of the comment that has a stack.
///
/// Writing a stack into the combined comment removes its own, so where both exist its own is newer.
pub async fn comment(
    run: &RunContext,
    client: &Client,
    stack: &Name,
    pull: u64,
) -> Result<Option<String>> {
    let all = comments(run, client, pull).await?;
    let mut bodies = all.iter().map(|comment| &comment.body);
    let (own, shared) = (render::marker_prefix(stack), combined_marker(run));
    let has_stack =
        |body: &&String| body.starts_with(&shared) && combined::plan_id(body, stack).is_some();
    let own = bodies.clone().find(|body| body.starts_with(&own));
    Ok(own.or_else(|| bodies.find(has_stack)).cloned())
}

/// The plan of a stack that a comment of either kind names.
pub fn plan_id(stack: &Name, comment: &str) -> Option<Sha256> {
    let id = render::plan_id(stack, comment).or_else(|| combined::plan_id(comment, stack)?);
    id.and_then(Sha256::from_hex)
}
