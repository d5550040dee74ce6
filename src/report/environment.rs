//! Telling people about stacks that wait for their environment's reviewers.

use super::comment;
use crate::deploy::environment::Waiting;
use crate::deploy::{StackContext, commits, shown};
use crate::error::Result;
use crate::github::summary;
use crate::markdown::code;
use crate::records::history::Event;
use crate::report::render::Outcome;
use crate::ui;

/// How many pull requests hear of one approved apply, to spare the token's requests.
const MOST_TOLD: usize = 30;

/// Names the stacks that an apply leaves to a later job.
pub fn waiting(stacks: &[Waiting]) -> Result<()> {
    for Waiting { stack, reason } in stacks {
        let line = format!("`{stack}` is not applied by this run: {reason}");
        ui::note(&line);
        summary::append(&format!("{line}."))?;
    }
    Ok(())
}

/// Tells the pull requests that show a preview of the stack that a plan for its environment has brought
/// them. `position` is that of the history before the apply.
///
/// What happened to the stack decides the exit code, so a failure here is only a warning.
pub async fn after_apply(cx: &StackContext<'_>, position: usize) {
    if let Err(error) = tell_brought(cx, position).await {
        ui::warn(error.within("cannot tell every pull request that it has been applied"));
    }
}

async fn tell_brought(cx: &StackContext<'_>, position: usize) -> Result<()> {
    let (Some(environment), Some(client)) = (&cx.stack.environment, cx.run.github()?) else {
        return Ok(());
    };
    let entries = cx.history.since(position).await?;
    let (Some(first), Some(last)) = (entries.first(), entries.last()) else {
        return Ok(());
    };
    let (Event::Applied, Some(id), Some(to)) = (last.event, last.plan_id, &last.progress.settled)
    else {
        return Ok(());
    };
    // The entry that starts an apply still has the commit that was settled before it.
    let range = match &first.progress.settled {
        Some(from) => commits::merged_between(cx.run, &from.commit, &to.commit).await?,
        None => Some(commits::merged_in(cx.run, &[to.commit.as_str()]).await?),
    };
    let (label, plan, environment) = (&cx.identity.label, code(&id.short()), code(environment));
    let text = format!(
        "Plan {plan} of commit {:.7} was applied in {environment}.",
        to.commit
    );
    let pulls = Vec::from_iter(range.iter().flat_map(|range| range.pulls()));
    for pr in pulls.into_iter().take(MOST_TOLD) {
        let shown = shown::comment(cx.run, client, label, pr).await?;
        if shown.is_some_and(|body| shown::plan_id(label, &body).is_some()) {
            comment::post_outcome(cx.run, label, Outcome::Applied, &text, pr).await?;
        }
    }
    Ok(())
}
