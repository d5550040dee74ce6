//! What `apply` or `verify` was asked to do, and which stack a plan id is for.

use tracing::debug;

use crate::config::{Project, Stack};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::records::record::{Record, mode};
use crate::records::storage::{self, Loaded};
use crate::store::Store;

#[derive(Default)]
pub struct ApplyRequest {
    /// The record to apply. Without one, it is found through the commit's pull request.
    pub plan_id: Option<Sha256>,
    pub pr: Option<u64>,
    pub dry_run: bool,
    pub overwrite_with_placeholder: bool,
    /// Why the checkout's config does not load, if an earlier one stands in for it.
    pub config_error: Option<Error>,
}

impl ApplyRequest {
    /// Only a rollback may be applied under an earlier config.
    pub(super) fn obstacle_for(&self, named: Option<&Record>) -> Option<Error> {
        if named.is_some_and(|record| record.about.has_chosen_code) {
            return None;
        }
        self.config_error.clone()
    }
}

/// Finds the stack that a typed id is for, and the id in full. If it is for none of the stacks,
/// gives the one in whose store it lies, so that the gate says what is wrong.
pub async fn stack_of_record(
    project: &Project,
    stacks: &[Stack],
    typed: &str,
) -> Result<(Stack, Sha256)> {
    let mut searched = Vec::new();
    let mut failure = None;
    for stack in stacks {
        if searched.contains(&&stack.storage) {
            continue;
        }
        searched.push(&stack.storage);
        let store = Store::of_stack(project, stack).await?;
        match storage::resolve(&store, typed).await {
            Ok(Some(id)) => {
                let Loaded::Found(record) = storage::load(&store, &id).await? else {
                    return Ok((stack.clone(), id));
                };
                let named = stacks.iter().find(|other| other.name == record.about.stack);
                return Ok((with_mode(named.unwrap_or(stack), &record.about.mode), id));
            }
            Ok(None) => {}
            // Another stack's bucket may be in an account that this role cannot read.
            Err(error) => {
                debug!("cannot search the store of `{}`: {error}", stack.name);
                failure = failure.or(Some(error));
            }
        }
    }
    Err(failure.unwrap_or_else(|| {
        Error::refused(format!("there is no plan `{}`", typed.trim()))
            .detail("Nothing was changed.")
            .help("check the id and the bucket, or make a new plan with `lambdaseal plan`")
    }))
}

/// The stack with the arguments that repeat a kind of plan, such as `-destroy`.
fn with_mode(stack: &Stack, mode: &[String]) -> Stack {
    let (mut stack, given) = (stack.clone(), mode::of_arguments(&stack.plan_args));
    let repeated = mode.iter().filter(|flag| !given.contains(flag));
    stack.plan_args.extend(repeated.cloned());
    stack
}
