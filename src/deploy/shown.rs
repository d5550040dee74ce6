//! Reading our comments on a pull request, whether each stack has its own or all share one.

use std::sync::Arc;

use super::{RunContext, StackContext, identity};
use crate::digest::Sha256;
use crate::error::Result;
use crate::github::{Client, Comment};
use crate::name::Name;
use crate::records::marker::{self, Marker};

/// Our comments on a pull request, oldest first, as they were when this run first looked.
pub async fn comments(run: &RunContext, client: &Client, pull: u64) -> Result<Arc<[Comment]>> {
    let read = async || Ok(client.our_comments(pull, marker::ANY).await?.into());
    run.known.comments.get(pull, read).await
}

/// Makes the next look read the comments again, after this run has written one.
pub fn forget(run: &RunContext, pull: u64) {
    run.known.comments.forget(&pull);
}

/// The marker of the comment that all the stacks of this config may share.
pub fn shared_marker(run: &RunContext) -> Marker {
    Marker::Config(identity::folder_of(&run.project))
}

/// The marker and the text of the comment that has a stack.
///
/// Writing a stack into the shared comment removes its own, so where both exist its own is newer.
pub async fn find(
    run: &RunContext,
    client: &Client,
    stack: &Name,
    pull: u64,
) -> Result<Option<(Marker, String)>> {
    let all = comments(run, client, pull).await?;
    for wanted in [Marker::Stack(stack.clone()), shared_marker(run)] {
        let mut bodies = all.iter().map(|comment| &comment.body);
        let found = bodies.find(|body| wanted.begins(body) && marker::has_stack(body, stack));
        if let Some(body) = found {
            return Ok(Some((wanted, body.clone())));
        }
    }
    Ok(None)
}

/// The plan of the stack that a pull request shows.
pub(super) async fn plan_on(cx: &StackContext<'_>, pull: u64) -> Result<Option<Sha256>> {
    let body = comment(cx, pull).await?.unwrap_or_default();
    Ok(marker::plan_id(&body, &cx.identity.label).and_then(Sha256::from_hex))
}

/// Whether a pull request's comment has moved on from a plan, to another one or to a failure.
pub(super) async fn has_other_plan(cx: &StackContext<'_>, pull: u64, id: Sha256) -> Result<bool> {
    Ok(comment(cx, pull).await?.is_some() && plan_on(cx, pull).await? != Some(id))
}

/// Whether a pull request's comment has a plan's id anywhere, as its own or as an offer.
pub async fn mentions(cx: &StackContext<'_>, pull: u64, id: Sha256) -> Result<bool> {
    Ok(comment(cx, pull)
        .await?
        .is_some_and(|body| body.contains(&id.to_string())))
}

/// The text of the comment that has the stack. None without a GitHub client too.
async fn comment(cx: &StackContext<'_>, pull: u64) -> Result<Option<String>> {
    let Some(client) = cx.run.github()? else {
        return Ok(None);
    };
    Ok(find(cx.run, client, &cx.identity.label, pull)
        .await?
        .map(|(_, body)| body))
}
