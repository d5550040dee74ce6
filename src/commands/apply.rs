//! `apply`: plan each stack afresh, and apply it if every change was reviewed.

use std::collections::BTreeSet;

use super::flags::{ProjectFlags, StackFlags, StackWork};
use crate::config::{Project, Stack};
use crate::deploy::outcome::{ApplyEnding, ApplyOutcome};
use crate::deploy::schedule::{self, OnFailure, StackResult};
use crate::deploy::{
    ApplyRequest, RunContext, StackContext, apply, environment, idle, later_stacks, repair,
    request, skip,
};
use crate::error::Result;
use crate::recovery::{Mode, RepairOptions};
use crate::report::apply::Applier;
use crate::report::outputs::PlanOutput;
use crate::terraform::tool::cancel;
use crate::{report, text};

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// Repair an interrupted apply first, as `recover --yes` does
    #[arg(long)]
    recover: bool,
    /// Build and plan everything, although the config has skip_unchanged
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    gate: GateFlags,
}

/// What `apply` and `verify` have in common.
#[derive(clap::Args)]
pub struct GateFlags {
    /// The id of the reviewed plan [default: the one on the merged pull request]
    #[arg(long, value_name = "ID")]
    plan_id: Option<String>,
    /// The pull request that was reviewed [default: the one that this run or commit belongs to]
    #[arg(long, value_name = "NUMBER")]
    pr: Option<u64>,
    /// Only say whether every change was reviewed
    #[arg(long)]
    dry_run: bool,
    /// Let a placeholder replace code that another pipeline has deployed
    #[arg(long)]
    overwrite_with_placeholder: bool,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub project: ProjectFlags,
    #[command(flatten)]
    pub stack: StackFlags,
}

impl GateFlags {
    /// A dry run changes nothing, so it needs only the plan role.
    pub fn work(&self) -> StackWork {
        match (self.dry_run, &self.plan_id) {
            (true, _) => StackWork::Plan,
            (false, None) => StackWork::Apply,
            (false, Some(_)) => StackWork::ApplyAlone,
        }
    }

    /// Makes the request, and narrows the stacks to the one that `--plan-id` is for.
    pub async fn request(
        &self,
        project: &Project,
        stacks: &mut Vec<Stack>,
    ) -> Result<ApplyRequest> {
        let mut plan_id = None;
        if let Some(typed) = &self.plan_id {
            let (stack, id) = request::stack_of_record(project, stacks, typed).await?;
            (*stacks, plan_id) = (vec![stack], Some(id));
        } else {
            environment::require_none(stacks)?;
        }
        Ok(ApplyRequest {
            plan_id,
            pr: self.pr,
            dry_run: self.dry_run,
            overwrite_with_placeholder: self.overwrite_with_placeholder,
            config_error: None,
        })
    }
}

pub async fn run(ApplyArgs { recover, all, gate }: ApplyArgs) -> Result<()> {
    let (project, config_error) = match gate.plan_id {
        Some(_) => gate.project.load_for_rollback()?,
        None => (gate.project.load()?, None),
    };
    let mut stacks = gate.stack.reachable(&project, gate.work()).await?;
    let mut run = RunContext::new(project).await?;
    run.plans_all = all;
    if gate.plan_id.is_none() && gate.stack.stack.is_empty() {
        report::environment::waiting(&environment::set_aside(&mut stacks))?;
    }
    let mut request = gate.request(&run.project, &mut stacks).await?;
    request.config_error = config_error;
    if stacks.len() > 1 {
        run.unposted = Some(Default::default());
    }
    skip::read_checkout(&run, &stacks);

    let mut idle = BTreeSet::new();
    if !recover {
        idle = idle::settle_all(&run, &stacks, &request).await;
    }
    let applies = schedule::each_stack(&stacks, OnFailure::HoldBackLater, async |stack| {
        if idle.contains(&stack.name) {
            return Ok(report::apply::skipped(&stack.name)).into();
        }
        match StackContext::open_to_apply(&run, stack).await {
            Ok(cx) => apply_stack(&cx, &request, recover).await,
            Err(error) => Err(error).into(),
        }
    });
    let mut results = report::outbox::while_posting(&run, applies).await;
    if request.dry_run {
        report::status::after_queue_check(&run, &stacks, &results).await;
    }
    for (name, blocker) in &results.held_back {
        if let Some(stack) = stacks.iter().find(|stack| stack.name == *name) {
            let pull = later_stacks::pull_to_tell(&run, &request, stack).await;
            report::apply::held_back(&run, stack, blocker, pull).await;
        }
    }
    report::outputs::publish(&results.outputs, stacks.len(), gate.json)?;
    report::outputs::publish_outcome(&results.outputs, &results.errors, stacks.len())?;
    if stacks.len() > 1 {
        for (name, error) in &mut results.errors {
            *error = error.clone().within(format!("`{name}` was not applied"));
        }
    }
    results.finish(|failed| format!("{} could not be applied", text::count(failed, "stack")))
}

/// Applies one stack and reports how it went. With `recover`, a dead apply is repaired first.
pub(super) async fn apply_stack(
    cx: &StackContext<'_>,
    request: &ApplyRequest,
    recover: bool,
) -> StackResult<PlanOutput> {
    let repaired = async {
        if recover && !request.dry_run && repair::is_needed(cx).await? {
            repair_on_the_way(cx).await
        } else {
            Ok(())
        }
    };
    let outcome = match repaired.await {
        Ok(()) => apply::run(cx, request).await,
        Err(error) => ApplyOutcome::new(ApplyEnding::Failed(error)),
    };
    let result = report::apply::post(cx, &outcome, Applier::Lambdaseal).await;
    report::rollback::tell_undone(cx, &outcome).await;
    // A stack that is skipped marks nothing, so the marks that are missing need a plan.
    if !report::stale::after_apply(cx, &outcome.stale).await {
        skip::plan_next_time(cx).await;
    }
    // The process ends as soon as the outcome is dropped.
    if cancel::is_requested() {
        report::outbox::post(cx.run).await;
    }
    result
}

/// Repairs the stack before other work, so the repair's report is progress and not a result.
pub(super) async fn repair_on_the_way(cx: &StackContext<'_>) -> Result<()> {
    let outcome = repair::run(cx, Mode::Repair, &RepairOptions::default()).await?;
    report::recovery::progress(cx, outcome).await
}
