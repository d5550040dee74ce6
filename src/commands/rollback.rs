//! `rollback`: plan the code from before the last deploy, and with `--yes` apply that plan.

use std::slice;

use super::apply::{apply_stack, repair_on_the_way};
use super::flags::{ProjectFlags, StackFlags, StackWork};
use crate::config::Stack;
use crate::deploy::propose::{self, Proposal, Purpose};
use crate::deploy::rollback::{self, Parts, RollbackPlan};
use crate::deploy::schedule::{self, OnFailure, StackResult};
use crate::deploy::{ApplyRequest, RunContext, StackContext, release, repair, request};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::release::way_back::{self, Retreat};
use crate::report::outputs::{OutcomeName, PlanOutput};
use crate::report::proposal::ProposalReport;
use crate::terraform::plan::Plan;
use crate::{report, text, ui};

#[derive(clap::Args)]
pub struct RollbackArgs {
    /// A function or layer to roll back [default: all that the last deploy changed]
    #[arg(value_name = "NAME", value_delimiter = ',', value_parser = super::plan::name)]
    names: Vec<Name>,
    /// Apply the rollback, if it changes only that code and what follows from it
    #[arg(long)]
    yes: bool,
    /// With --yes: apply this plan, which an earlier `rollback` showed, and make no new one
    #[arg(long, value_name = "ID")]
    plan_id: Option<String>,
    /// With --yes: move aliases only as the earlier `rollback` with this output showed
    #[arg(long, value_name = "ID")]
    move_id: Option<String>,
    /// Repair an interrupted apply first, as `recover --yes` does
    #[arg(long)]
    recover: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    stack: StackFlags,
}

impl RollbackArgs {
    /// Whether it names a rollback that an earlier run has shown.
    fn was_shown(&self) -> bool {
        self.plan_id.is_some() || self.move_id.is_some()
    }
}

pub async fn run(args: RollbackArgs) -> Result<()> {
    if args.was_shown() && !args.yes {
        return Err(
            Error::usage("an id names a rollback to make, and `--yes` is missing")
                .help("add `--yes`, or leave the id out to see a new rollback"),
        );
    }
    let (project, _) = args.project.load_for_rollback()?;
    let work = if args.yes {
        StackWork::ApplyAlone
    } else {
        StackWork::Plan
    };
    let stacks = [work.give_role(args.stack.select_one(&project)?)];
    let run = RunContext::new(project).await?;
    let results = schedule::each_stack(&stacks, OnFailure::Continue, async |stack| {
        let result = roll_back(&args, &run, stack).await;
        result.unwrap_or_else(|error| Err(error).into())
    })
    .await;
    report::outputs::publish(&results.outputs, 1, args.json)?;
    report::outputs::publish_outcome(&results.outputs, &results.errors, 1)?;
    results.finish(|failed| format!("{} could not be rolled back", text::count(failed, "stack")))
}

async fn roll_back(
    args: &RollbackArgs,
    run: &RunContext,
    stack: &Stack,
) -> Result<StackResult<PlanOutput>> {
    let cx = StackContext::open_to_write(run, stack).await?;
    if args.yes && args.recover && repair::is_needed(&cx).await? {
        repair_on_the_way(&cx).await?;
    }
    if args.was_shown() {
        return make_as_shown(args, &cx).await;
    }
    let Parts { retreats, rest } = rollback::divide(&cx, &args.names).await?;
    move_aliases(&cx, &retreats, args.yes).await?;
    let unmade_moves = if args.yes {
        None
    } else {
        way_back::move_id(&retreats)
    };
    let Some(names) = rest else {
        let outcome = if args.yes {
            OutcomeName::Applied
        } else {
            not_asked()
        };
        return Ok(Ok(without_plan(outcome).with_moves(unmade_moves)).into());
    };
    let rollback = rollback::undo(&cx, &names).await?;
    let (proposal, output) = record_and_show(&cx, &rollback, args.json).await?;
    if let Some(error) = report::rollback::obstacle(run, &proposal, &rollback.goes_beyond) {
        return Ok(StackResult {
            output: Some(output.ending(OutcomeName::Refused)),
            result: Err(error),
        });
    }
    // The apply makes a worktree and a plan of its own.
    drop(rollback);
    match proposal.id {
        Some(id) if args.yes => apply(run, stack, &id.to_string()).await,
        _ => {
            let outcome = not_asked();
            Ok(StackResult {
                output: Some(output.ending(outcome).with_moves(unmade_moves)),
                result: Ok(()),
            })
        }
    }
}

/// Makes the rollback that an earlier run showed, as the job that waits for an approval does.
///
/// If a fix has been released while it waited, the version before that fix is the bad one. So it
/// refuses unless each alias would still go where the reviewer saw it go.
async fn make_as_shown(
    args: &RollbackArgs,
    cx: &StackContext<'_>,
) -> Result<StackResult<PlanOutput>> {
    if let Some(shown) = &args.move_id {
        let retreats = rollback::divide(cx, &args.names).await?.retreats;
        if way_back::move_id(&retreats).is_none_or(|now| now.to_string() != shown.trim()) {
            return Err(Error::refused("the aliases would no longer move as this rollback showed")
                .detail("The stack has been deployed or rolled back since. Nothing was changed.")
                .help("look at `lambdaseal status`, and start a new rollback if it still needs one"));
        }
        move_aliases(cx, &retreats, true).await?;
    }
    match &args.plan_id {
        Some(id) => apply(cx.run, cx.stack, id).await,
        None => Ok(Ok(without_plan(OutcomeName::Applied)).into()),
    }
}

/// Says where the aliases go, and with `is_asked` moves them first.
async fn move_aliases(cx: &StackContext<'_>, retreats: &[Retreat], is_asked: bool) -> Result<()> {
    if retreats.is_empty() {
        return Ok(());
    }
    if is_asked {
        repair::require_none(cx).await?;
        release::rollback::make(cx, retreats).await?;
    }
    report::rollback::aliases(cx, retreats, is_asked).await;
    Ok(())
}

fn without_plan(outcome: OutcomeName) -> PlanOutput {
    PlanOutput::new(&Plan::default(), None, None).ending(outcome)
}

/// Ends a rollback that was only to be shown.
fn not_asked() -> OutcomeName {
    ui::note("Nothing was changed. To roll back, run this again with `--yes`");
    OutcomeName::Passed
}

async fn record_and_show(
    cx: &StackContext<'_>,
    rollback: &RollbackPlan,
    as_json: bool,
) -> Result<(Proposal, PlanOutput)> {
    let plan = &rollback.plan;
    let purpose = Purpose {
        has_own_advice: true,
        ..Purpose::default()
    };
    let mut proposal = propose::run(cx, plan.planned.subject(), purpose).await?;
    proposal.alerts.extend_from_slice(&plan.alerts);
    proposal.notes.splice(..0, plan.notes.iter().cloned());
    let shown = ProposalReport::new(cx, &proposal, plan.planned.full_plan()).await;
    let output = report::plan::print(&shown.view(), as_json)?;
    Ok((proposal, output))
}

/// Applies the plan as `apply --plan-id` does, so that it goes through the gate.
async fn apply(run: &RunContext, stack: &Stack, id: &str) -> Result<StackResult<PlanOutput>> {
    let stacks = slice::from_ref(stack);
    let (stack, id) = request::stack_of_record(&run.project, stacks, id).await?;
    let request = ApplyRequest {
        plan_id: Some(id),
        ..ApplyRequest::default()
    };
    let cx = StackContext::open_to_apply(run, &stack).await?;
    Ok(apply_stack(&cx, &request, false).await)
}
