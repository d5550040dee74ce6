//! Warning open pull requests that an apply has made their plans stale.

use tracing::debug;

use super::{comment, status};
use crate::deploy::stale::{self, Cause, Stale};
use crate::deploy::{StackContext, shown};
use crate::error::Result;
use crate::markdown::code;
use crate::records::conflicts::Conflict;
use crate::records::record::pointer;
use crate::report::render::Outcome;
use crate::{text, ui};

/// How many comments one run edits for this. The status alone says the same in brief.
const MOST_COMMENTS: usize = 60;
/// How many conflicts a comment names.
const NAMED: usize = 5;

/// Warns the pull requests that the history's entries after `position` have made stale.
///
/// What happened to the stack decides the exit code, so a failure here is only a warning.
pub async fn after_apply(cx: &StackContext<'_>, position: usize) {
    let warn_all = async { warn(cx, &stale::after_apply(cx, position).await?).await };
    if let Err(error) = warn_all.await {
        ui::warn(error.within("cannot tell every open pull request whether its plan still holds"));
    }
}

async fn warn(cx: &StackContext<'_>, all: &[Stale]) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    let numbers = Vec::from_iter(all.iter().map(|one| format!("#{}", one.plan.pull)));
    ui::note(format!(
        "Plans of `{}` that are now stale: {}",
        cx.stack.name,
        numbers.join(", ")
    ));

    // Statuses come first, because they are what holds a merge back.
    let mut warned = cx.run.warned.lock().await;
    let comments_left = MOST_COMMENTS.saturating_sub(warned.len());
    for one in all {
        if !warned.contains(&one.plan.pull) {
            let verdict = (cx.identity.label.to_string(), Some(headline(one)));
            status::fail(cx.run, &one.plan.head, verdict).await?;
        }
        warned.push(one.plan.pull);
    }
    let (explained, others) = all.split_at(comments_left.min(all.len()));
    for one in others {
        pointer::mark(&cx.store, &cx.identity.key, &one.plan).await?;
    }
    if !others.is_empty() {
        let pulls = text::count(others.len(), "pull request");
        ui::note(format!(
            "To spare the token's requests, {pulls} got the status and no comment"
        ));
    }
    for one in explained {
        explain(cx, one).await.unwrap_or_else(ui::warn);
    }
    Ok(())
}

/// Says in a pull request's comment why its plan is stale, unless a newer plan is there by now.
pub(super) async fn explain(cx: &StackContext<'_>, stale: &Stale) -> Result<()> {
    let (label, pr) = (&cx.identity.label, stale.plan.pull);
    let shown = match cx.run.github()? {
        Some(client) => shown::comment(cx.run, client, label, pr).await?,
        None => None,
    };
    if shown.is_some_and(|body| body.contains(&stale.plan.id.to_string())) {
        comment::post_outcome(cx.run, label, Outcome::Stale, &explanation(stale), pr).await?;
    } else {
        debug!("#{pr} no longer shows plan {}", stale.plan.id.short());
    }
    pointer::mark(&cx.store, &cx.identity.key, &stale.plan).await
}

/// Short enough for a status.
pub(super) fn headline(stale: &Stale) -> String {
    let (cause, what) = (cause(stale.by), place(&stale.conflicts[0]));
    format!("{cause} also changed {what}. Update the branch.")
}

fn explanation(stale: &Stale) -> String {
    let mut places = Vec::from_iter(stale.conflicts.iter().take(NAMED).map(place));
    if stale.conflicts.len() > NAMED {
        places.push(text::count(stale.conflicts.len() - NAMED, "other value"));
    }
    let remedy = match stale.by {
        Cause::Pull(_) => "Update the branch",
        Cause::Rollback | Cause::Plan(_) => "Update the branch, or run its plan again,",
    };
    format!(
        "This plan does not take account of {}, which also changed {}. It no longer shows what a merge would do. {remedy} to get a plan that holds.",
        cause(stale.by),
        places.join(", ")
    )
}

fn cause(cause: Cause) -> String {
    match cause {
        Cause::Pull(number) => format!("#{number}"),
        Cause::Rollback => "a rollback".to_owned(),
        Cause::Plan(id) => format!("plan {}", id.short()),
    }
}

fn place(conflict: &Conflict) -> String {
    match conflict {
        Conflict::Code(name) => code(name.as_str()),
        Conflict::Attribute { address, name } => format!("{} of {}", code(name), code(address)),
        Conflict::Resource(address) => code(address),
    }
}
