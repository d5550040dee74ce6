//! Dealing with an earlier apply that did not finish, before anything else is done to the stack.

use super::plan_source::PlanSource;
use super::{StackContext, artifacts, plan, release, traces};
use crate::error::Result;
use crate::name::Name;
use crate::records::stored_artifact::StoredArtifacts;
use crate::recovery::{self, Mode, RecoveryContext, RecoveryReport, RepairOptions};

/// What a recovery learnt and did. It has a report even if it then failed.
pub struct RecoveryOutcome {
    pub report: RecoveryReport,
    pub result: Result<()>,
    /// The pull request to tell. One whose plan was applied keeps that outcome, and is not told.
    pub pull: Option<u64>,
}

/// Fails if the stack has an apply that is still running, or that died and was not repaired.
pub async fn require_none(cx: &StackContext<'_>) -> Result<()> {
    let unfinished = recovery::unfinished(&cx.journal, cx.stack).await?;
    unfinished.map_or(Ok(()), |run| Err(run.error()))
}

pub async fn is_needed(cx: &StackContext<'_>) -> Result<bool> {
    Ok(recovery::unfinished(&cx.journal, cx.stack).await?.is_some())
}

/// Explains or repairs what the last apply left, with the artifacts that it was given.
pub async fn run(
    cx: &StackContext<'_>,
    mode: Mode,
    options: &RepairOptions,
) -> Result<RecoveryOutcome> {
    let last = cx.history.last().await?;
    let open = last.as_ref().filter(|entry| !entry.is_deployment());
    let (open_plan, pull) = (
        open.and_then(|entry| entry.plan_id),
        open.and_then(|entry| entry.pull),
    );
    let artifacts = match last {
        Some(entry) => with_new_functions(cx, entry.artifacts).await?,
        None => artifacts::from_package_step(cx)?,
    };
    let stack = plan::init(cx, &PlanSource::checkout(cx), artifacts).await?;
    let recovery = RecoveryContext {
        terraform: &stack.terraform,
        artifacts_file: &stack.handover.file,
        journal: &cx.journal,
        stack: cx.stack,
        context: &cx.run.workflow,
        options,
        open_plan,
    };
    let mut report = RecoveryReport::default();
    let result = match mode {
        Mode::Explain => recovery.explain(&mut report).await,
        Mode::Repair => recovery.repair(&mut report).await,
    };
    // Only a repair that has succeeded proves that the run is dead.
    let clears = mode == Mode::Repair && result.is_ok();
    let weights = release::leftover_weights(cx, clears).await;
    if let Ok(sentences @ [_, ..]) = weights.as_deref() {
        report.facts.extend_from_slice(sentences);
        if mode == Mode::Explain && !report.unsettled {
            report.unsettled = true;
            report.next = format!(
                "To repair this, run `lambdaseal recover --stack {} --yes`.",
                cx.stack.name
            );
        }
    }
    let result = result.and(weights.map(drop));
    Ok(RecoveryOutcome {
        report,
        result,
        pull,
    })
}

/// Adds what has been merged since, without which Terraform could not read the checkout.
async fn with_new_functions(
    cx: &StackContext<'_>,
    mut artifacts: StoredArtifacts,
) -> Result<StoredArtifacts> {
    let is_new =
        |name: &&Name| !artifacts.contains_key(*name) && traces::may_use(cx.run, cx.stack, name);
    let new: Vec<Name> = cx
        .run
        .project
        .targets
        .keys()
        .filter(is_new)
        .cloned()
        .collect();
    if !new.is_empty() {
        artifacts.extend(artifacts::build_once(cx, &new).await?);
    }
    Ok(artifacts)
}
