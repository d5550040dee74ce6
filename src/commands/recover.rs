//! `recover`: explain what an interrupted apply left, and with `--yes` repair it.

use std::collections::BTreeMap;

use super::deploy::{self, Session};
use super::flags::{ProjectFlags, StackFlags};
use crate::error::{Error, Result};
use crate::github::Context;
use crate::recovery::{self, Mode, RepairOptions, Report};
use crate::{text, ui};

#[derive(clap::Args)]
pub struct Args {
    /// Repair: back up state, unlock, push rescued state and adopt what the run made
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    word: UsersWord,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    stack: StackFlags,
}

/// What only a person can know or decide.
#[derive(clap::Args, Default, PartialEq)]
struct UsersWord {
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

/// An instance key and an id may both hold `=`.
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

pub async fn run(args: Args) -> Result<()> {
    let project = args.project.load()?;
    let stacks = match args.word == UsersWord::default() {
        true => args.stack.select(&project)?,
        false => vec![args.stack.select_one(&project)?],
    };
    let context = Context::from_env()?;
    let (mut reports, mut errors) = (BTreeMap::new(), Vec::new());
    for stack in &stacks {
        let session = Session::open(&project, stack, &context).await;
        let attended = async { attend(&session?, &args).await }.await;
        let (report, outcome) = attended.unwrap_or_else(|error| (Report::default(), Err(error)));
        if !args.json && !report.facts.is_empty() {
            ui::print(format!("{}\n{}", stack.name, report.text()));
        }
        reports.insert(&stack.name, report.json());
        match outcome {
            Err(error) => errors.push(error),
            Ok(()) if report.unsettled => {
                errors.push(Error::unsettled(format!("`{}` needs recovery", stack.name)));
            }
            Ok(()) => {}
        }
    }
    if args.json {
        ui::print_json(&serde_json::json!({ "stacks": reports }))?;
    }
    Error::gather(errors, |count| {
        format!("{} need attention", text::count(count, "stack"))
    })
}

async fn attend(session: &Session<'_>, args: &Args) -> Result<(Report, Result<()>)> {
    let Session {
        project,
        stack,
        context,
        store,
        history,
    } = session;
    let last = history.latest(Some).await?;

    let pull = last.as_ref().and_then(|entry| entry.pull);
    let artifacts = match last {
        Some(entry) => entry.artifacts,
        None => deploy::handed_on(project, stack)?,
    };
    let bench = session.init(artifacts).await?;
    let options = RepairOptions {
        artifacts_file: Some(bench.artifacts_file.clone()),
        pull,
        lock_id: args.word.lock_id.clone(),
        assume_ended: args.word.assume_ended,
        imports: args.word.import.clone(),
        assume_absent: args.word.assume_absent.clone(),
        untaint: args.word.untaint.clone(),
        discard_rescued_state: args.word.discard_rescued_state,
    };
    let mode = if args.yes {
        Mode::Repair
    } else {
        Mode::Explain
    };
    Ok(recovery::recover(mode, &bench.terraform, store, stack, context, &options).await)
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
