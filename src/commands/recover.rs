//! `recover`: explain what an interrupted apply left, and with `--yes` repair it.

use serde_json::{Value, json};

use super::flags::{ProjectFlags, StackFlags, StackWork};
use crate::config::Stack;
use crate::deploy::schedule::{self, OnFailure, StackResult};
use crate::deploy::{RunContext, StackContext, repair};
use crate::error::{Error, Result};
use crate::recovery::{Mode, RecoveryReport, RepairOptions};
use crate::{report, text, ui};

#[derive(clap::Args)]
pub struct RecoverArgs {
    /// Repair: back up state, unlock, push rescued state and adopt what the run made
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    repair: RepairFlags,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    stack: StackFlags,
}

/// What only a person can know or decide.
#[derive(clap::Args)]
struct RepairFlags {
    /// Remove this lock although no journal accounts for it
    #[arg(long, value_name = "ID")]
    lock_id: Option<String>,
    /// Take a workflow run as completed when GitHub cannot be asked
    #[arg(long)]
    assume_ended: bool,
    /// Adopt this object, which the interrupted apply made; repeatable
    #[arg(long, value_name = "ADDRESS=ID", value_parser = address_and_id)]
    import: Vec<(String, String)>,
    /// Take a resource whose fate is unknown as never made; `*` matches any text; repeatable
    #[arg(long, value_name = "ADDRESS")]
    assume_absent: Vec<String>,
    /// Keep a tainted resource, which the next apply would replace; repeatable
    #[arg(long, value_name = "ADDRESS")]
    untaint: Vec<String>,
    /// Go on without pushing the state that an apply could not save
    #[arg(long)]
    discard_rescued_state: bool,
}

/// Splits `ADDRESS=ID`. An instance key and an id may both hold `=`.
fn address_and_id(text: &str) -> Result<(String, String), &'static str> {
    let quotes_before = |at: usize| text[..at].replace("\\\"", "").matches('"').count();
    let outside_a_key = |at: &usize| quotes_before(*at).is_multiple_of(2);
    let at = text
        .match_indices('=')
        .map(|(at, _)| at)
        .find(outside_a_key);
    let halves = at.map(|at| {
        (
            text[..at].trim().to_owned(),
            text[at + 1..].trim().to_owned(),
        )
    });
    halves
        .filter(|(address, id)| !address.is_empty() && !id.is_empty())
        .ok_or("expected ADDRESS=ID, such as aws_vpc.main=vpc-0a1b2c")
}

pub async fn run(args: RecoverArgs) -> Result<()> {
    let project = args.project.load()?;
    let options = RepairOptions {
        lock_id: args.repair.lock_id.clone(),
        assume_ended: args.repair.assume_ended,
        imports: args.repair.import.clone(),
        assume_absent: args.repair.assume_absent.clone(),
        untaint: args.repair.untaint.clone(),
        discard_rescued_state: args.repair.discard_rescued_state,
    };
    let stacks = if options == RepairOptions::default() {
        args.stack
            .reachable(&project, StackWork::ApplyAlone)
            .await?
    } else {
        vec![StackWork::ApplyAlone.give_role(args.stack.select_one(&project)?)]
    };
    let run = RunContext::new(project).await?;
    let recover = async |stack| recover_stack(&args, &options, &run, stack).await;
    let results = schedule::each_stack(&stacks, OnFailure::Continue, recover).await;
    if args.json {
        ui::print_json(&json!({ "stacks": results.outputs }))?;
    }
    results.finish(|count| format!("{} need attention", text::count(count, "stack")))
}

async fn recover_stack(
    args: &RecoverArgs,
    options: &RepairOptions,
    run: &RunContext,
    stack: &Stack,
) -> StackResult<Value> {
    let mode = if args.yes {
        Mode::Repair
    } else {
        Mode::Explain
    };
    let recovered = async {
        let cx = StackContext::open_to_write(run, stack).await?;
        let outcome = repair::run(&cx, mode, options).await?;
        report::recovery::post(&cx, &outcome).await;
        Ok((outcome.report, outcome.result))
    };
    let unexamined = |error: Error| (RecoveryReport::default(), Err(error));
    let (found, mut result) = recovered.await.unwrap_or_else(unexamined);
    if !args.json && !found.facts.is_empty() {
        ui::print(format!("{}\n{}", stack.name, found.text()));
    }
    if result.is_ok() && found.unsettled {
        result = Err(Error::unsettled(format!("`{}` needs recovery", stack.name)));
    }
    let output = Some(found.json());
    StackResult { output, result }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_splits_outside_the_instance_key() {
        let pair = |address: &str, id: &str| Ok((address.to_owned(), id.to_owned()));
        assert_eq!(
            address_and_id(r#"a.b["k=v"]=x=y"#),
            pair(r#"a.b["k=v"]"#, "x=y")
        );
        assert!(address_and_id("a.b").is_err() && address_and_id("a.b=").is_err());
    }
}
