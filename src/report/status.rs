//! The commit status that tells a pull request, before its merge, whether its plans will apply.
//!
//! One status speaks for all stacks. A failure's description begins with the stacks that it is
//! about, so that a job for some of the stacks does not hide what another job found.

use tracing::debug;

use super::outputs::PlanOutput;
use super::stale;
use crate::config::Stack;
use crate::deploy::schedule::RunResults;
use crate::deploy::{self, RunContext, StackContext, identity};
use crate::digest::Sha256;
use crate::error::Result;
use crate::github::{State, Status, status_context};
use crate::records::record::{self, Patterns, Record};
use crate::terraform::tool::cancel;
use crate::ui;

/// A stack by its label, and why its plan will not apply, if it will not.
type Verdict = (String, Option<String>);

/// Sets the status of a pull request that has just been planned, once its comments are posted.
pub async fn after_plan(
    run: &RunContext,
    pr: Option<u64>,
    stacks: &[Stack],
    results: &RunResults<PlanOutput>,
) {
    let plan_of = |stack: &Stack| results.outputs.get(&stack.name)?.plan_id.as_deref();
    let has_failed = |stack: &Stack| results.errors.iter().any(|(name, _)| *name == stack.name);
    let plans = stacks.iter().map(|stack| match has_failed(stack) {
        true => (stack, Plan::Failed),
        false => (stack, Plan::of(plan_of(stack)).unwrap_or(Plan::Skipped)),
    });
    of_plans(run, pr, plans.collect()).await;
}

/// Like [`after_plan`], for a plan that the user's own step made. It has no id if it failed.
pub async fn after_comment(run: &RunContext, pr: Option<u64>, stack: &Stack, id: Option<&str>) {
    of_plans(run, pr, vec![(stack, Plan::of(id).unwrap_or(Plan::Failed))]).await;
}

/// What a run has for a stack.
enum Plan {
    Recorded(Sha256),
    Skipped,
    Failed,
}

impl Plan {
    fn of(id: Option<&str>) -> Option<Self> {
        Sha256::from_hex(id?).map(Self::Recorded)
    }
}

/// The plans decide the exit code, so a failure to set their status is only a warning.
async fn of_plans(run: &RunContext, pr: Option<u64>, plans: Vec<(&Stack, Plan)>) {
    let set_status = async {
        let Some(head) = head_to_mark(run, pr).await? else {
            return Ok(());
        };
        let mut verdicts = Vec::new();
        for (stack, plan) in plans {
            let fault = match plan {
                Plan::Recorded(id) => fault_in(run, stack, id).await.unwrap_or_else(|error| {
                    ui::warn(error.within(format!(
                        "cannot tell whether the plan of `{}` holds",
                        stack.name
                    )));
                    Some("the plan could not be checked. Run it again.".into())
                }),
                Plan::Skipped => None,
                Plan::Failed => Some("the plan failed.".into()),
            };
            verdicts.push((run.label(stack).to_string(), fault));
        }
        set(run, &head, verdicts, "The plan holds.").await
    };
    set_status.await.unwrap_or_else(ui::warn);
}

/// Sets the status of a merge queue's commit, from the gate's answer for each stack.
pub async fn after_queue_check(
    run: &RunContext,
    stacks: &[Stack],
    results: &RunResults<PlanOutput>,
) {
    let Some(commit) = run.commit().filter(|_| run.workflow.queued_pull.is_some()) else {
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
pub(super) async fn fail(run: &RunContext, head: &str, verdict: Verdict) -> Result<()> {
    post(run, head, combine(&[verdict], None, "")).await
}

/// The head that this run planned. None if no status can or need be set on it.
async fn head_to_mark(run: &RunContext, pr: Option<u64>) -> Result<Option<String>> {
    let Some(number) = pr.filter(|_| !cancel::is_requested()) else {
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

async fn fault_in(run: &RunContext, stack: &Stack, id: Sha256) -> Result<Option<String>> {
    let mut cx = StackContext::open(run, stack).await?;
    let Some(record) = record::find(&cx.store, &id).await? else {
        return Ok(Some("the plan's record is gone.".into()));
    };
    if let Some(address) = protected(&record, stack)? {
        return Ok(Some(format!(
            "`{address}` is protected, and the plan destroys it."
        )));
    }
    let Some(found) = deploy::stale::after_plan(&mut cx, id, &record).await? else {
        return Ok(None);
    };
    stale::explain(&cx, &found).await?;
    Ok(Some(stale::headline(&found)))
}

fn protected(record: &Record, stack: &Stack) -> Result<Option<String>> {
    let patterns = Patterns::new(&stack.protect);
    for entry in record.reviewed.changes() {
        let (_, change) = entry?;
        if change.action.contains("delete") && patterns.cover(&change.address) {
            return Ok(Some(change.address));
        }
    }
    Ok(None)
}

async fn set(run: &RunContext, sha: &str, verdicts: Vec<Verdict>, success: &str) -> Result<()> {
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
fn combine(verdicts: &[Verdict], earlier: Option<&Status>, success: &str) -> Status {
    let faults = verdicts
        .iter()
        .filter_map(|(stack, fault)| Some((stack.as_str(), fault.as_deref()?)));
    let mut faults = Vec::from_iter(faults);
    if let Some(earlier) = earlier.filter(|status| status.state == State::Failure) {
        let text = earlier.description.as_str();
        let (stacks, fault) = text.split_once(": ").unwrap_or((text, "see the run."));
        let others = stacks
            .split(", ")
            .filter(|stack| verdicts.iter().all(|(ours, _)| ours != stack));
        faults.extend(others.map(|stack| (stack, fault)));
    }
    let stacks = Vec::from_iter(faults.iter().map(|(stack, _)| *stack)).join(", ");
    let (state, description) = match faults.first() {
        Some((_, fault)) => (State::Failure, format!("{stacks}: {fault}")),
        None => (State::Success, success.to_owned()),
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
        assert_eq!(after(Some(&one), "dev", None).state, State::Success);
    }
}
