//! Which stacks a job can work on, when their roles trust different jobs.

use futures_util::future::join_all;

use crate::aws::{Access, RoleFailure};
use crate::config::Stack;
use crate::error::Error;
use crate::name::Name;

/// A stack that this job leaves alone.
pub struct LeftOut {
    pub stack: Name,
    pub reason: Reason,
}

pub enum Reason {
    /// Its role does not trust this job.
    Untrusted(Error),
    /// It must be applied after this stack, which is left out too.
    After(Name),
}

/// Splits the stacks, which must be in `after` order, into those to work on and the rest. With
/// `keep_order`, a stack is also left out if one that it comes after is.
///
/// If that would leave no work, nothing is left out: each stack then fails with its own error.
pub async fn split(stacks: Vec<Stack>, keep_order: bool) -> (Vec<Stack>, Vec<LeftOut>) {
    let refusals = stacks.iter().map(async |stack| {
        match Access::of(stack).check().await {
            Err(RoleFailure::Untrusted(error)) => Some(error),
            // An outage is no reason to pass a stack over. Its own work will report it.
            Ok(()) | Err(RoleFailure::Other(_)) => None,
        }
    });
    let refusals = join_all(refusals).await;
    divide(stacks, refusals, keep_order)
}

fn divide(
    mut stacks: Vec<Stack>,
    refusals: Vec<Option<Error>>,
    keep_order: bool,
) -> (Vec<Stack>, Vec<LeftOut>) {
    let mut left_out: Vec<LeftOut> = Vec::new();
    for (stack, refusal) in stacks.iter().zip(refusals) {
        let mut earlier = left_out.iter().map(|other| &other.stack);
        let earlier = earlier.find(|name| keep_order && stack.after.contains(name));
        let reason = refusal.map(Reason::Untrusted);
        let reason = reason.or(earlier.cloned().map(Reason::After));
        let stack = stack.name.clone();
        left_out.extend(reason.map(|reason| LeftOut { stack, reason }));
    }
    if left_out.len() == stacks.len() {
        left_out.clear();
    }
    stacks.retain(|stack| left_out.iter().all(|other| other.stack != stack.name));
    (stacks, left_out)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `c` comes after `b`.
    fn kept(untrusted: &str, keep_order: bool) -> String {
        let name = |text| Name::new(text).unwrap();
        let stack = |text| Stack::new(name(text), "/".into(), Default::default());
        let mut stacks = Vec::from(["a", "b", "c"].map(stack));
        stacks[2].after.push(name("b"));
        let refusals =
            ["a", "b", "c"].map(|name| untrusted.contains(name).then(|| Error::new("no")));
        let (kept, _) = divide(stacks, refusals.into(), keep_order);
        kept.iter().map(|stack| stack.name.as_str()).collect()
    }

    #[test]
    fn an_apply_does_not_overtake_a_stack_that_is_out_of_reach() {
        assert_eq!(kept("b", false), "ac");
        assert_eq!(kept("b", true), "a");
        assert_eq!(kept("c", true), "ab");
    }

    #[test]
    fn with_nothing_in_reach_no_stack_is_passed_over_in_silence() {
        assert_eq!(kept("abc", false), "abc");
        assert_eq!(kept("ab", true), "abc");
    }
}
