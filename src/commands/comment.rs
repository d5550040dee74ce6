//! `comment`: record and post a plan that the user's own Terraform step made.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::deploy::{Occasion, Session, handed_on};
use super::flags::{ProjectFlags, StackFlags};
use super::plan_outputs::{self, PlanOutput};
use crate::config::Stack;
use crate::error::{Error, Result};
use crate::github::Context;
use crate::review::record::seal::Subject;
use crate::review::render::{self, Report};
use crate::terraform::plan::Plan;
use crate::terraform::secrets::Secrets;
use crate::terraform::source::Source;
use crate::ui;

#[derive(clap::Args)]
pub struct Args {
    /// A saved plan file or its `show -json` form; `-` reads standard input
    plan: PathBuf,
    /// The pull request to comment on [default: the one that started this run]
    #[arg(long, value_name = "NUMBER")]
    pr: Option<u64>,
    /// Print the Markdown, and neither record nor post it
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    stack: StackFlags,
}

pub async fn run(args: Args) -> Result<()> {
    let project = args.project.load()?;
    let stack = args.stack.select_one(&project)?;
    let context = Context::from_env()?;
    let plan = Plan::load(&args.plan, &stack).await?;
    let source = Source::of_plan_file(&args.plan).filter(|_| !args.dry_run);
    let subject = Subject {
        plan: &plan,
        secrets: &Secrets::of(&plan),
        source: source.as_ref(),
    };
    let pull = args.pr.or(context.pull.as_ref().map(|pull| pull.number));
    let publish = |output| {
        plan_outputs::publish(
            &BTreeMap::from([(stack.name.clone(), output)]),
            1,
            args.json,
        )
    };
    let post = async |report: Report<'_>| {
        publish(plan_outputs::post(&report, &context, pull, args.json).await?)
    };
    if args.dry_run {
        if !args.json {
            ui::print(render::comment(&unrecorded(&stack, subject, &context)));
        }
        return publish(PlanOutput::new(&plan, None, None));
    }
    let recorded = async {
        let session = Session::open(&project, &stack, &context).await?;
        let occasion = Occasion {
            pull,
            ..Occasion::default()
        };
        let artifacts = handed_on(&project, &stack)?;
        let proposal = session.propose(subject, artifacts, occasion).await?;
        Ok::<_, Error>((session, proposal))
    };
    let error = match recorded.await {
        Ok((session, proposal)) => return post(proposal.report(&session, subject)).await,
        Err(error) => error.within("cannot record the plan"),
    };
    // The plan is still worth showing, and its comment must stop naming an older record.
    let mut report = unrecorded(&stack, subject, &context);
    report
        .alerts
        .push("This plan could not be recorded, so apply will refuse it.".into());
    post(report).await?;
    // A fork's run has no AWS role, which is nothing for its author to mend.
    if context.pull.as_ref().is_some_and(|pull| pull.from_fork) {
        ui::warn(error);
        return Ok(());
    }
    Err(error)
}

fn unrecorded<'a>(stack: &'a Stack, subject: Subject<'a>, context: &'a Context) -> Report<'a> {
    let head = context
        .pull
        .as_ref()
        .and_then(|pull| pull.head_sha.as_deref());
    Report {
        stack: &stack.name,
        plan: subject.plan,
        secrets: subject.secrets,
        plan_id: None,
        commit: head.or(context.sha.as_deref()),
        run_url: context.run_url(),
        alerts: Vec::new(),
        notes: Vec::new(),
        code: None,
    }
}
