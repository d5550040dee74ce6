//! `drift`: compare each stack with what was applied, and keep one issue about it.

use std::num::NonZeroUsize;

use serde_json::{Value, json};

use super::apply::{apply_stack, repair_on_the_way};
use super::flags::{ParallelFlag, ProjectFlags, StackFlags, StackWork};
use crate::config::Stack;
use crate::deploy::schedule::{self, OnFailure, StackResult};
use crate::deploy::{ApplyRequest, RunContext, StackContext, request, skip};
use crate::drift::{self, DriftFindings, LastApply};
use crate::error::{Error, Result};
use crate::report::proposal::{ProposalReport, ShownOffer};
use crate::terraform::tool::cancel;
use crate::{report, text, ui};

#[derive(clap::Args)]
pub struct DriftArgs {
    /// Repair a dead apply and finish its reviewed plan. Other drift is still only reported
    #[arg(long)]
    recover: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    parallel: ParallelFlag,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    stack: StackFlags,
}

pub async fn run(args: DriftArgs) -> Result<()> {
    let project = args.project.load()?;
    let work = if args.recover {
        StackWork::ApplyAlone
    } else {
        StackWork::Plan
    };
    let stacks = args.stack.reachable(&project, work).await?;
    let run = RunContext::new(project).await?;
    let check = async |stack| check_stack(&args, &run, stack).await;
    // A repair applies, and applies run one at a time.
    let at_once = if args.recover {
        NonZeroUsize::MIN
    } else {
        args.parallel.at_once(&run.project)
    };
    skip::read_checkout(&run, &stacks);
    let results = schedule::in_parallel(&stacks, at_once, OnFailure::Continue, check).await;
    if args.json {
        ui::print_json(&json!({ "stacks": results.outputs }))?;
    }
    results.finish(problems)
}

fn problems(count: usize) -> String {
    format!("found {}", text::count(count, "problem"))
}

async fn check_stack(args: &DriftArgs, run: &RunContext, stack: &Stack) -> StackResult<Value> {
    let mut findings = DriftFindings::default();
    let inspected = inspect(args, run, stack, &mut findings).await;
    findings.error = inspected.as_ref().err().cloned();
    let offer = inspected.unwrap_or_default();
    if let Some(cancelled) = findings.error.take_if(|_| cancel::is_requested()) {
        return Err(cancelled).into();
    }
    let (url, unposted) = match report::drift::post(run, &run.label(stack), &findings, &offer).await
    {
        Ok(url) => (url, None),
        Err(error) => (None, Some(error)),
    };
    if !args.json {
        ui::print(findings.text(&stack.name, url.as_deref()));
    }
    let output = Some(findings.json(url));
    let errors = unposted
        .into_iter()
        .chain(findings.verdict(&stack.name).err());
    let result = Error::gather(errors.collect(), problems);
    StackResult { output, result }
}

/// Fills in `findings`, and returns the plan that would undo the drift.
async fn inspect(
    args: &DriftArgs,
    run: &RunContext,
    stack: &Stack,
    findings: &mut DriftFindings,
) -> Result<ShownOffer> {
    let mut cx = StackContext::open_to_write(run, stack).await?;
    match drift::last_apply(&cx).await? {
        LastApply::Finished => {}
        LastApply::Running => {
            findings.in_progress = true;
            return Ok(ShownOffer::default());
        }
        LastApply::Unfinished {
            description,
            plan_id,
        } => {
            findings.unfinished = Some(description);
            if !args.recover {
                return Ok(ShownOffer::default());
            }
            let request = ApplyRequest {
                plan_id,
                ..ApplyRequest::default()
            };
            match plan_id {
                Some(id) => {
                    let only = std::slice::from_ref(stack);
                    let (stack, _) =
                        request::stack_of_record(&run.project, only, &id.to_string()).await?;
                    let finishing = StackContext::open(run, &stack).await?;
                    apply_stack(&finishing, &request, true).await.result?;
                    cx = StackContext::open(run, cx.stack).await?;
                }
                None => repair_on_the_way(&cx).await?,
            }
            findings.recovered = findings.unfinished.take();
        }
    }
    Ok(match drift::compare(&cx, findings).await? {
        Some((planned, proposal)) => ProposalReport::new(&cx, &proposal, planned.full_plan())
            .await
            .for_drift(),
        None => ShownOffer::default(),
    })
}
