//! What the plan or the apply of one stack means for those that come after it.

use super::{ApplyRequest, RunContext, StackContext, commits, timeline, traces};
use crate::config::Stack;
use crate::error::Result;
use crate::log::OrLog as _;
use crate::name::Name;

/// The stacks that come after one, directly or through others. `stacks` is in `after` order.
pub fn after<'a>(stacks: &'a [Stack], name: &Name) -> Vec<&'a Stack> {
    let mut later: Vec<&Stack> = Vec::new();
    for stack in stacks {
        let waits = |first: &Name| first == name || later.iter().any(|other| other.name == *first);
        if stack.after.iter().any(waits) {
            later.push(stack);
        }
    }
    later
}

/// The stacks that may read this one's outputs. Their plans are made with the old values, so a
/// merge that changes an output is refused there until someone accepts a fresh plan.
pub(super) fn readers<'a>(cx: &StackContext<'a>) -> Vec<&'a Stack> {
    let stacks = &cx.run.project.stacks;
    let later = after(stacks, &cx.stack.name);
    let reads = |stack: &&Stack| {
        let is_later = later.iter().any(|other| other.name == stack.name);
        let trace = || traces::of(cx.run, stack);
        (is_later && !trace().remote_states.is_empty())
            || trace().dependencies.contains(&cx.stack.dir)
    };
    // A stack with an environment is planned afresh after every merge.
    let others = stacks
        .iter()
        .filter(|stack| stack.name != cx.stack.name && stack.environment.is_none());
    others.filter(reads).collect()
}

/// The stacks after this one that have not come as far as it has.
pub(super) async fn left_behind(cx: &StackContext<'_>) -> Vec<Name> {
    let progress = cx
        .history
        .progress()
        .await
        .or_log("read the history")
        .unwrap_or_default();
    let mut left = Vec::new();
    if let Some(commit) = progress.settled_commit() {
        for stack in after(&cx.run.project.stacks, &cx.stack.name) {
            if !has_reached(cx.run, stack, Some(commit)).await {
                left.push(stack.name.clone());
            }
        }
    }
    left
}

/// The pull request to tell that a stack was held back. None if the stack has the run's commit
/// already, since a late or repeated run must not overwrite what the run that applied it has said.
pub async fn pull_to_tell(run: &RunContext, request: &ApplyRequest, stack: &Stack) -> Option<u64> {
    if request.dry_run {
        return None;
    }
    let pull = timeline::pull_of_run(run, request)
        .await
        .or_log("find the pull request")??;
    (!has_reached(run, stack, run.commit()).await).then_some(pull.number)
}

/// Whether a stack is known to have been settled at this commit or a later one.
async fn has_reached(run: &RunContext, stack: &Stack, commit: Option<&str>) -> bool {
    let check = async {
        let progress = StackContext::open(run, stack)
            .await?
            .history
            .progress()
            .await?;
        match progress.settled_commit().zip(commit) {
            Some((settled, commit)) => commits::holds(run, settled, commit).await,
            None => Result::<_>::Ok(false),
        }
    };
    check.await.or_log("tell how far a stack has come") == Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_stack_that_waits_is_found_however_far_behind() {
        let config = "[stacks]\na.dir = '.'\nb = { dir = '.', after = ['a'] }\n\
                      c = { dir = '.', after = ['b'] }\nd.dir = '.'";
        let project = crate::config::from_text("/lambdaseal.toml".as_ref(), config.into()).unwrap();
        let later = |name| -> String {
            let found = after(&project.stacks, &Name::new(name).unwrap());
            found.iter().map(|stack| stack.name.as_str()).collect()
        };
        assert_eq!([later("a"), later("d")], ["bc", ""]);
    }
}
