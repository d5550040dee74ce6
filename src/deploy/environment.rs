//! Stacks that a push does not apply, because an environment's reviewers approve a fresh plan.

use super::{StackContext, commits};
use crate::config::Stack;
use crate::error::{Error, Result};
use crate::markdown::code;
use crate::name::Name;
use crate::{text, ui};

/// A stack that this run leaves to a later job.
#[derive(Debug, PartialEq, Eq)]
pub struct DeferredStack {
    pub stack: Name,
    /// Such as "it comes after `prod`".
    pub reason: String,
}

/// Takes out of `stacks` those that have an environment, and those that come after one.
pub fn set_aside(stacks: &mut Vec<Stack>) -> Vec<DeferredStack> {
    let mut waiting: Vec<DeferredStack> = Vec::new();
    stacks.retain(|stack| {
        let earlier = waiting
            .iter()
            .find(|other| stack.after.contains(&other.stack));
        let reason = match (&stack.environment, earlier) {
            (Some(name), _) => format!("its plan must be approved in the environment `{name}`"),
            (None, Some(earlier)) => format!("it comes after `{}`", earlier.stack),
            (None, None) => return true,
        };
        let stack = stack.name.clone();
        waiting.push(DeferredStack { stack, reason });
        false
    });
    waiting
}

/// Refuses stacks that have an environment, for a run that names no plan.
pub fn require_none(stacks: &[Stack]) -> Result<()> {
    let mut gated = stacks
        .iter()
        .filter_map(|stack| Some((&stack.name, stack.environment.as_ref()?)));
    let Some((stack, environment)) = gated.next() else {
        return Ok(());
    };
    Err(
        Error::refused(format!("`{stack}` is applied only by the id of a plan"))
            .detail(format!(
                "The reviewers of the environment `{environment}` approve that plan."
            ))
            .detail("Nothing was changed.")
            .help(format!(
                "run `lambdaseal plan --stack {stack}`, and pass its id with `--plan-id`"
            )),
    )
}

/// What the reviewer of a plan with changes should know about how it reaches the stack.
pub async fn notes(cx: &StackContext<'_>, is_for_pull: bool) -> Vec<String> {
    let source = cx
        .stack
        .promote_from
        .as_ref()
        .map(|name| code(name.as_str()));
    let environment = cx.stack.environment.as_deref().map(code);
    if is_for_pull {
        let with = source.map(|source| format!(" with the code that {source} then runs"));
        let note = environment.map(|environment| {
            format!(
                "This is a preview. After the merge the stack is planned again{}, and waits for \
                 the reviewers of {environment}.",
                with.unwrap_or_default()
            )
        });
        return note.into_iter().collect();
    }
    if source.is_none() && environment.is_none() {
        return Vec::new();
    }
    let promotes = source.map(|source| format!("Promotes the code that {source} runs."));
    let brings = brought(cx).await.unwrap_or_else(|error| {
        ui::warn(error.within("cannot list the pull requests that the plan brings"));
        Some("The pull requests that it brings could not be listed.".into())
    });
    promotes.into_iter().chain(brings).collect()
}

/// Names what was merged since the stack was last applied. None if that cannot be known.
async fn brought(cx: &StackContext<'_>) -> Result<Option<String>> {
    let stack = code(cx.stack.name.as_str());
    let (Some(from), Some(to)) = (cx.history.progress().await?.settled, cx.run.commit()) else {
        return Ok(None);
    };
    let Some(range) = commits::merged_between(cx.run, &from.commit, to).await? else {
        return Ok(None);
    };
    let mut parts: Vec<_> = range
        .pulls()
        .rev()
        .map(|number| format!("#{number}"))
        .collect();
    if !range.direct.is_empty() {
        let commits = text::count(range.direct.len(), "commit");
        parts.push(format!("{commits} with no pull request"));
    }
    parts.extend(range.is_cut_short.then(|| "older commits".to_owned()));
    let since = format!("merged since {stack} was applied at {:.7}", from.commit);
    Ok((!parts.is_empty()).then(|| format!("Brings what was {since}: {}.", parts.join(", "))))
}

/// Whether changes that the stack lacks are only waiting for its reviewers. They are not if they
/// come from the commit that was approved, or if an apply has failed since.
pub async fn awaits_approval(cx: &StackContext<'_>) -> Result<bool> {
    let last = cx.history.last().await?;
    let is_behind = last.is_none_or(|last| {
        let settled = last.progress.settled.as_ref().map(|mark| &*mark.commit);
        last.is_deployment() && (settled != cx.run.commit() || cx.stack.promote_from.is_some())
    });
    Ok(cx.stack.environment.is_some() && is_behind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_push_leaves_a_stack_with_an_environment_and_all_that_follows_it() {
        let config = "[stacks]\n\
                      dev = { dir = 'a' }\n\
                      prod = { dir = 'a', promote_from = 'dev', environment = 'live' }\n\
                      alarms = { dir = 'b', after = ['prod'] }\n\
                      board = { dir = 'c', after = ['alarms'] }\n\
                      tools = { dir = 'd', after = ['dev'] }";
        let project = crate::config::from_text("/lambdaseal.toml".as_ref(), config.into());
        let mut stacks = project.unwrap().stacks;
        assert!(require_none(&stacks).is_err());
        let waiting = set_aside(&mut stacks);
        let waiting = waiting.iter().map(|other| other.stack.as_str());
        assert!(waiting.eq(["prod", "alarms", "board"]));
        let left = stacks.iter().map(|other| other.name.as_str());
        assert!(left.eq(["dev", "tools"]));
        assert!(require_none(&stacks).is_ok());
    }
}
