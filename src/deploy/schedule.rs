//! The one loop over stacks: in what order they run, how many at once, and which a failure holds
//! back.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;
use tracing::debug;

use crate::config::Stack;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::terraform::tool::cancel;
use crate::ui;

/// What the failure of one stack means for those that name it in `after`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    /// They run all the same, since the work changes nothing that they depend on.
    Continue,
    HoldBackLater,
}

/// How the work on one stack ended. A failure may have an output too, as a refusal has its plan.
pub struct StackResult<T> {
    pub output: Option<T>,
    pub result: Result<()>,
}

impl<T> From<Result<T>> for StackResult<T> {
    fn from(result: Result<T>) -> Self {
        let (output, result) = match result {
            Ok(output) => (Some(output), Ok(())),
            Err(error) => (None, Err(error)),
        };
        Self { output, result }
    }
}

/// How the work on all the stacks ended.
pub struct RunResults<T> {
    pub outputs: BTreeMap<Name, T>,
    /// In the order of the stacks.
    pub errors: Vec<(Name, Error)>,
    /// Each stack that did not run, with the one that held it back.
    pub held_back: Vec<(Name, Name)>,
}

impl<T> RunResults<T> {
    /// Succeeds if every stack did. `summary` words the error for a number of failures.
    pub fn finish(self, summary: impl FnOnce(usize) -> String) -> Result<()> {
        let errors = self.errors.into_iter().map(|(_, error)| error);
        Error::gather(errors.collect(), summary)
    }
}

/// Does `work` on one stack after another. The stacks must be in `after` order.
pub async fn each_stack<'a, T>(
    stacks: &'a [Stack],
    on_failure: OnFailure,
    work: impl AsyncFn(&'a Stack) -> StackResult<T>,
) -> RunResults<T> {
    in_parallel(stacks, NonZeroUsize::MIN, on_failure, work).await
}

/// Like [`each_stack`], on up to `at_once` stacks at a time. Each one's log is printed whole when
/// it ends.
pub async fn in_parallel<'a, T>(
    stacks: &'a [Stack],
    at_once: NonZeroUsize,
    on_failure: OnFailure,
    work: impl AsyncFn(&'a Stack) -> StackResult<T>,
) -> RunResults<T> {
    let mut results = RunResults {
        outputs: BTreeMap::new(),
        errors: Vec::new(),
        held_back: Vec::new(),
    };
    let start = async |stack: &'a Stack| match at_once.get().min(stacks.len()) {
        1 => (stack, work(stack).await),
        _ => (stack, ui::held(work(stack)).await),
    };
    let (mut waiting, mut running) = (Vec::from_iter(stacks), Vec::new());
    let (mut tasks, mut stopped) = (FuturesUnordered::new(), Vec::new());
    loop {
        while running.len() < at_once.get()
            && let Some(index) = next_ready(&waiting, &running)
        {
            let stack = waiting.remove(index);
            let name = &stack.name;
            if let Some(blocker) = blocker(stack, &stopped, on_failure, cancel::is_requested()) {
                debug!("`{name}` does not run, because `{blocker}` did not succeed");
                results.held_back.push((name.clone(), blocker.clone()));
                stopped.push(name);
                continue;
            }
            running.push(stack);
            tasks.push(start(stack));
        }
        let Some((Stack { name, .. }, StackResult { output, result })) = tasks.next().await else {
            break;
        };
        running.retain(|other| other.name != *name);
        let output = output.map(|output| (name.clone(), output));
        results.outputs.extend(output);
        if let Err(error) = result {
            results.errors.push((name.clone(), error));
            stopped.push(name);
        }
    }
    let place = |name: &Name| stacks.iter().position(|stack| stack.name == *name);
    results.errors.sort_by_key(|(name, _)| place(name));
    results
}

/// The first waiting stack that may start: those before it have ended, and its folder is free.
///
/// Stacks that share a folder share what `init` leaves there, so they take turns.
fn next_ready(waiting: &[&Stack], running: &[&Stack]) -> Option<usize> {
    waiting.iter().position(|stack| {
        let mut unfinished = waiting.iter().chain(running);
        !unfinished.any(|other| stack.after.contains(&other.name))
            && running.iter().all(|other| other.dir != stack.dir)
    })
}

/// The stack that keeps this one from running. `stopped` have failed or were held back.
fn blocker<'a>(
    stack: &Stack,
    stopped: &[&'a Name],
    on_failure: OnFailure,
    is_cancelled: bool,
) -> Option<&'a Name> {
    let waits_for =
        |name: &&Name| on_failure == OnFailure::HoldBackLater && stack.after.contains(name);
    let earlier = stopped.iter().copied().find(waits_for);
    if is_cancelled {
        earlier.or(stopped.first().copied())
    } else {
        earlier
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack(name: &str, dir: &str, after: &[&Stack]) -> Stack {
        Stack {
            after: after.iter().map(|other| other.name.clone()).collect(),
            ..Stack::new(Name::new(name).unwrap(), dir.into(), Default::default())
        }
    }

    #[test]
    fn a_failure_holds_back_only_later_stacks_unless_the_run_is_cancelled() {
        let [network, other] = ["network", "other"].map(|name| stack(name, "/", &[]));
        let app = stack("app", "/", &[&network]);
        let (network, other) = (&network.name, &other.name);
        for (stopped, on_failure, is_cancelled, expected) in [
            (network, OnFailure::HoldBackLater, false, Some(network)),
            (other, OnFailure::HoldBackLater, false, None),
            (network, OnFailure::Continue, false, None),
            (other, OnFailure::Continue, true, Some(other)),
        ] {
            assert_eq!(
                blocker(&app, &[stopped], on_failure, is_cancelled),
                expected
            );
        }
    }

    #[test]
    fn a_stack_waits_for_those_before_it_and_for_its_folder() {
        let network = stack("network", "/network", &[]);
        let app = stack("app", "/app", &[&network]);
        let (eu, us) = (stack("eu", "/edge", &[]), stack("us", "/edge", &[]));
        assert_eq!(next_ready(&[&app, &eu, &us], &[&network]), Some(1));
        assert_eq!(next_ready(&[&app, &us], &[&network, &eu]), None);
        assert_eq!(next_ready(&[&app, &us], &[&eu]), Some(0));
        assert_eq!(next_ready(&[&us], &[&app]), Some(0));
    }
}
