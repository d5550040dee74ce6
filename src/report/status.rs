//! The commit status that tells a pull request, before its merge, whether its plans will apply.
//!
//! One status speaks for all stacks. A failure's description begins with the stacks that it is
//! about, so that a job for some of the stacks does not hide what another job found.

use tracing::debug;

use super::outputs::PlanOutput;
use crate::config::Stack;
use crate::deploy::schedule::RunResults;
use crate::deploy::{RunContext, identity};
use crate::error::Result;
use crate::github::{Status, StatusState, status_context};
use crate::terraform::tool::cancel;
use crate::ui;

/// What the status says of a stack that has no plan to show.
pub const FAILED: &str = "the plan failed.";

/// A stack by its label, and why its plan will not apply, if it will not.
pub type Finding = (String, Option<String>);

/// Sets the status of a pull request that has just been planned, once its comments are posted.
/// `findings` is only awaited if a status can be set.
///
/// The plans decide the exit code, so a failure here is only a warning.
pub async fn after_plan(
    run: &RunContext,
    pr: Option<u64>,
    findings: impl Future<Output = Vec<Finding>>,
) {
    let set_status = async {
        match head_to_mark(run, pr).await? {
            Some(head) => set(run, &head, findings.await, "The plan is up to date.").await,
            None => Ok(()),
        }
    };
    set_status.await.unwrap_or_else(ui::warn);
}

/// Sets the status of a merge queue's commit, from the gate's answer for each stack.
pub async fn after_queue_check(
    run: &RunContext,
    stacks: &[Stack],
    results: &RunResults<PlanOutput>,
) {
    let (Some(commit), Some(_)) = (run.commit(), run.workflow.queued_pull) else {
        return;
    };
    let verdict = |stack: &Stack| {
        let has_failed = results.errors.iter().any(|(name, _)| *name == stack.name);
        let fault = has_failed.then(|| "this merge would not apply. Update the branch.".to_owned());
        (run.label(stack).to_string(), fault)
    };
    let verdicts = stacks.iter().map(verdict).collect();
    set(run, commit, verdicts, "This merge will apply.")
        .await
        .unwrap_or_else(ui::warn);
}

/// Fails the status of another pull request's head.
pub(super) async fn fail(run: &RunContext, head: &str, verdict: Finding) -> Result<()> {
    post(run, head, combine(&[verdict], None, "")).await
}

/// The head that this run planned. None if no status can or need be set on it.
async fn head_to_mark(run: &RunContext, pr: Option<u64>) -> Result<Option<String>> {
    let (Some(number), false) = (pr, cancel::is_requested()) else {
        return Ok(None);
    };
    let event = run
        .workflow
        .pull
        .as_ref()
        .filter(|event| event.number == number);
    if event.is_some_and(|event| event.from_fork) {
        debug!("the token of a fork's run cannot set a status");
        return Ok(None);
    }
    let pull = run.pull(number).await?.filter(|pull| pull.open);
    let planned = event.and_then(|event| event.head_sha.clone());
    Ok(pull.map(|pull| planned.unwrap_or(pull.head_sha)))
}

async fn set(run: &RunContext, sha: &str, verdicts: Vec<Finding>, success: &str) -> Result<()> {
    let earlier = match run.github()? {
        Some(client) if verdicts.len() != run.project.stacks.len() => {
            client.status(sha, &context(run)).await?
        }
        _ => None,
    };
    post(run, sha, combine(&verdicts, earlier.as_ref(), success)).await
}

async fn post(run: &RunContext, sha: &str, mut status: Status) -> Result<()> {
    let Some(client) = run.github()? else {
        return Ok(());
    };
    debug!(
        "the status of {sha:.7} is {:?}: {}",
        status.state, status.description
    );
    status.url = run.workflow.run_url();
    client.set_status(sha, &context(run), &status).await
}

fn context(run: &RunContext) -> String {
    status_context(&identity::folder_of(&run.project))
}

/// The status for these verdicts. An earlier failure stays for the stacks that they leave out.
fn combine(verdicts: &[Finding], earlier: Option<&Status>, success: &str) -> Status {
    let faults = verdicts
        .iter()
        .filter_map(|(stack, fault)| Some((stack.as_str(), fault.as_deref()?)));
    let mut faults = Vec::from_iter(faults);
    if let Some(earlier) = earlier.filter(|status| status.state == StatusState::Failure) {
        let text = earlier.description.as_str();
        let (stacks, fault) = text.split_once(": ").unwrap_or((text, "see the run."));
        let others = stacks
            .split(", ")
            .filter(|stack| verdicts.iter().all(|(ours, _)| ours != stack));
        faults.extend(others.map(|stack| (stack, fault)));
    }
    let stacks = Vec::from_iter(faults.iter().map(|(stack, _)| *stack)).join(", ");
    let (state, description) = match faults.first() {
        Some((_, fault)) => (StatusState::Failure, format!("{stacks}: {fault}")),
        None => (StatusState::Success, success.to_owned()),
    };
    Status {
        state,
        description,
        url: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_for_one_stack_leaves_the_failure_of_another() {
        let after = |earlier: Option<&Status>, stack: &str, fault: Option<&str>| {
            combine(&[(stack.into(), fault.map(Into::into))], earlier, "Fine.")
        };
        let one = after(None, "dev", Some("it failed: badly."));
        let both = after(Some(&one), "prod", Some("it is stale."));
        assert_eq!(both.description, "prod, dev: it is stale.");
        assert_eq!(after(Some(&one), "prod", None), one);
        assert_eq!(
            after(Some(&both), "dev", None).description,
            "prod: it is stale."
        );
        assert_eq!(after(Some(&one), "dev", None).state, StatusState::Success);
    }
}
