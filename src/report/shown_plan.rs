//! Takes a plan that no longer holds out of a pull request's comment.

use super::comment;
use super::render::plan_comment::PlanComment;
use crate::deploy::{StackContext, read_comments};
use crate::digest::Sha256;
use crate::error::Result;
use crate::github::Comment;
use crate::records::marker::Marker;
use crate::ui;

/// Whether a pull request has a comment for the stack, which does not display this plan.
pub async fn is_other_than(cx: &StackContext<'_>, pull: u64, id: Option<Sha256>) -> bool {
    find(cx, pull).await.is_some_and(|(marker, comment)| {
        let displayed =
            PlanComment::read(marker, &[&comment.body]).displayed_id(&cx.identity.label);
        id.is_none_or(|id| displayed != Some(id.short()))
    })
}

/// Shows another plan in the stack's comment. The marker stays, so the record that was reviewed can
/// still be found. False if no comment has the plan then.
pub async fn replace(cx: &StackContext<'_>, pull: u64, markdown: &str) -> bool {
    let replace = async {
        let Some((client, (marker, _))) = cx.run.github()?.zip(find(cx, pull).await) else {
            return Result::<_>::Ok(false);
        };
        let change = |comment: &mut PlanComment| comment.replace_plan(&cx.identity.label, markdown);
        let done = comment::edit(cx.run, client, pull, &marker, change).await?;
        Ok(done.is_some_and(|done| done.url().is_some()))
    };
    replace
        .await
        .inspect_err(|error| ui::warn(error))
        .unwrap_or(false)
}

async fn find(cx: &StackContext<'_>, pull: u64) -> Option<(Marker, Comment)> {
    let found = async {
        match cx.run.github()? {
            Some(client) => read_comments::find(cx.run, client, &cx.identity.label, pull).await,
            None => Ok(None),
        }
    };
    found.await.inspect_err(|error| ui::warn(error)).ok()?
}
