//! Taking a plan that no longer holds out of a pull request's comment.

use super::comment;
use crate::deploy::{StackContext, shown};
use crate::error::Result;
use crate::report::render::{self, combined::Combined};
use crate::ui;

/// Shows another plan in the stack's comment, unless that shows the plan `unless_shown`. The marker
/// stays, so the record that was reviewed can still be found. False if no comment has it then.
pub async fn replace(
    cx: &StackContext<'_>,
    pr: u64,
    markdown: &str,
    unless_shown: Option<&str>,
) -> bool {
    let label = &cx.identity.label;
    let replace = async {
        let Some(client) = cx.run.github()? else {
            return Result::<_>::Ok(false);
        };
        let Some(old) = shown::comment(cx.run, client, label, pr).await? else {
            return Ok(false);
        };
        let done = if !old.starts_with(&render::marker_prefix(label)) {
            let edit = |all: &mut Combined| all.replace_plan(label, markdown, unless_shown);
            comment::edit_combined(cx.run, client, pr, edit).await?
        } else if unless_shown.is_some_and(|id| render::shows_plan(&old, id)) {
            None
        } else {
            let body = format!("{}\n{markdown}", old.lines().next().unwrap_or_default());
            comment::write_own(cx.run, client, label, pr, &body).await?
        };
        Ok(done.is_some_and(|done| done.url().is_some()))
    };
    replace
        .await
        .inspect_err(|error| ui::warn(error))
        .unwrap_or(false)
}
