//! Reading our comments on a pull request, whether each stack has its own or all share one.

use std::sync::Arc;

use super::{RunContext, StackContext, identity};
use crate::digest::Sha256;
use crate::error::Result;
use crate::github::{Client, Comment};
use crate::name::Name;
use crate::records::marker::{self, Marker};

/// Our comments on a pull request, oldest first, as this run has last seen them.
pub async fn comments(run: &RunContext, client: &Client, pull: u64) -> Result<Arc<[Comment]>> {
    let read = async || Ok(client.our_comments(pull, marker::ANY).await?.into());
    run.known.comments.get(pull, read).await
}

/// Makes the next look read the comments again, after this run has written one.
pub fn forget(run: &RunContext, pull: u64) {
    run.known.comments.forget(&pull);
}

/// Remembers the text that this run has given a comment.
pub fn note_edit(run: &RunContext, pull: u64, id: u64, text: &str) {
    if let Some(known) = run.known.comments.peek(&pull) {
        let mut all = known.to_vec();
        for comment in all.iter_mut().filter(|comment| comment.id == id) {
            text.clone_into(&mut comment.body);
        }
        run.known.comments.set(pull, all.into());
    }
}

/// The marker of the comment that all the stacks of this config may share.
pub fn shared_marker(run: &RunContext) -> Marker {
    Marker::Config(identity::folder_of(&run.project))
}

/// The comment that has a stack, and its marker.
pub async fn find(
    run: &RunContext,
    client: &Client,
    stack: &Name,
    pull: u64,
) -> Result<Option<(Marker, Comment)>> {
    let all = comments(run, client, pull).await?;
    Ok(among(run, &all, stack).map(|(marker, comment)| (marker, comment.clone())))
}

/// Writing a stack into the shared comment removes its own, so where both exist its own is newer.
fn among<'a>(run: &RunContext, all: &'a [Comment], stack: &Name) -> Option<(Marker, &'a Comment)> {
    [Marker::Stack(stack.clone()), shared_marker(run)]
        .into_iter()
        .find_map(|wanted| {
            let has_it = |comment: &&Comment| {
                wanted.begins(&comment.body) && marker::has_stack(&comment.body, stack)
            };
            let found = all.iter().find(has_it)?;
            Some((wanted, found))
        })
}

/// The plan of the stack that a pull request shows.
pub(super) async fn plan_on(cx: &StackContext<'_>, pull: u64) -> Result<Option<Sha256>> {
    Ok(first_shown(cx, pull).await?.flatten())
}

/// Whether a pull request's comment has moved on from a plan, to another one or to a failure.
pub(super) async fn has_other_plan(cx: &StackContext<'_>, pull: u64, id: Sha256) -> Result<bool> {
    Ok(first_shown(cx, pull)
        .await?
        .is_some_and(|shown| shown != Some(id)))
}

/// The plan in the stack's comment when this run first looked. The outer None means that there was no
/// comment. It is never read again, so a token that has been used up on reports stops no later stack.
async fn first_shown(cx: &StackContext<'_>, pull: u64) -> Result<Option<Option<Sha256>>> {
    let (Some(client), label) = (cx.run.github()?, &cx.identity.label) else {
        return Ok(None);
    };
    let read = async || comments(cx.run, client, pull).await;
    let all = cx.run.known.first_comments.get(pull, read).await?;
    let found = among(cx.run, &all, label);
    Ok(found.map(|(_, comment)| marker::plan_id(&comment.body, label).and_then(Sha256::from_hex)))
}

/// Whether a pull request's comment has a plan's id anywhere, as its own or as an offer.
pub async fn mentions(cx: &StackContext<'_>, pull: u64, id: Sha256) -> Result<bool> {
    let Some(client) = cx.run.github()? else {
        return Ok(false);
    };
    let found = find(cx.run, client, &cx.identity.label, pull).await?;
    Ok(found.is_some_and(|(_, comment)| comment.body.contains(&id.to_string())))
}
