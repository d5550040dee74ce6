//! Putting a plan, and what became of it, in the step summary and on the pull request.

use super::render::{self, Medium, Report};
use crate::error::{Error, Result};
use crate::github::{Client, Context, Upsert, summary};
use crate::name::Name;
use crate::ui;

pub use render::Outcome;

/// Room in the summary for the line that says where the comment is.
const SUMMARY_NOTE: usize = 1_024;

enum Delivery {
    Posted(String),
    /// There is no comment, for this reason.
    Skipped(&'static str),
}

/// Returns the comment's URL, if there can be a comment.
pub async fn plan(
    report: &Report<'_>,
    context: &Context,
    pr: Option<u64>,
) -> Result<Option<String>> {
    // Half, so that the stacks which follow in this step have room too.
    let bytes = (summary::room() / 2).saturating_sub(SUMMARY_NOTE);
    summary::append(&render::plan(report, Medium::Summary { bytes }))?;
    let body = render::comment(report);
    deliver(report.stack, context, pr, async |_, _| Ok(body)).await
}

/// Replaces the stack's comment with an error, which must hold no secret. The comment then names
/// no plan, so the one it had no longer counts as reviewed.
pub async fn failure(
    stack: &Name,
    error: &Error,
    context: &Context,
    pr: Option<u64>,
) -> Result<Option<String>> {
    let head = context
        .pull
        .as_ref()
        .and_then(|pull| pull.head_sha.as_deref());
    let markdown = render::failure(stack, error, head, context.run_url().as_deref());
    summary::append(&markdown)?;
    let body = render::with_marker(stack, None, &markdown);
    deliver(stack, context, pr, async |_, _| Ok(body)).await
}

/// Says how an apply went, above the plan. `markdown` must hold no secret.
pub async fn outcome(
    stack: &Name,
    outcome: Outcome,
    markdown: &str,
    context: &Context,
    pr: Option<u64>,
) -> Result<Option<String>> {
    let section = render::outcome(stack, outcome, markdown, context.run_url().as_deref());
    summary::append(&section)?;
    if pr.is_none() {
        return Ok(None);
    }
    let body = async |client: &Client, pr| {
        let old = client
            .find_comment(pr, &render::marker_prefix(stack))
            .await?;
        let old = old.as_ref().map(|comment| comment.body.as_str());
        Ok(render::with_outcome(stack, old, &section))
    };
    deliver(stack, context, pr, body).await
}

/// The plan that our own comment on the pull request shows.
pub async fn reviewed_plan_id(client: &Client, stack: &Name, pr: u64) -> Result<Option<String>> {
    let comment = client
        .find_comment(pr, &render::marker_prefix(stack))
        .await?;
    Ok(comment.and_then(|comment| render::plan_id(stack, &comment.body).map(str::to_owned)))
}

async fn deliver(
    stack: &Name,
    context: &Context,
    pr: Option<u64>,
    body: impl AsyncFnOnce(&Client, u64) -> Result<String>,
) -> Result<Option<String>> {
    let why = match upsert(stack, context, pr, body).await? {
        Delivery::Posted(url) => return Ok(Some(url)),
        Delivery::Skipped(why) => format!("There is no comment for `{stack}`: {why}."),
    };
    if pr.is_some() {
        ui::warn(&why);
    } else {
        ui::note(&why);
    }
    summary::append(&why)?;
    Ok(None)
}

async fn upsert(
    stack: &Name,
    context: &Context,
    pr: Option<u64>,
    body: impl AsyncFnOnce(&Client, u64) -> Result<String>,
) -> Result<Delivery> {
    let Some(pr) = pr else {
        let why = "this run is not for a pull request, and `--pr` names none";
        return Ok(Delivery::Skipped(why));
    };
    let Some(client) = Client::new(context)? else {
        let why = "posting needs `GITHUB_TOKEN` and `GITHUB_REPOSITORY`";
        return Ok(Delivery::Skipped(why));
    };
    let body = body(&client, pr).await?;
    let same = |old: &str| render::same_but_for_run(old, &body);
    let marker = render::marker_prefix(stack);
    let (done, url) = match client.upsert_comment(pr, &marker, &body, same).await? {
        Upsert::Created(url) => ("Posted", url),
        Upsert::Updated(url) => ("Updated", url),
        Upsert::Unchanged(url) => ("Nothing to change in", url),
        Upsert::ReadOnly if context.pull.as_ref().is_some_and(|pull| pull.from_fork) => {
            let why = "the pull request comes from a fork, so its token is read-only";
            return Ok(Delivery::Skipped(why));
        }
        Upsert::ReadOnly => {
            let why = "the token is read-only; give the job `pull-requests: write`";
            return Ok(Delivery::Skipped(why));
        }
    };
    ui::note(format!("{done} the comment for `{stack}`: {url}"));
    Ok(Delivery::Posted(url))
}
