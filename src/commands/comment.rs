//! `comment`: record and post a plan that the user's own Terraform step made.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::flags::{ProjectFlags, StackFlags};
use super::plan_file::PlanFile;
use crate::deploy::plan::MadePlan;
use crate::deploy::plan_source::PlanSource;
use crate::deploy::propose::{self, Purpose};
use crate::deploy::{RunContext, StackContext, artifacts, status};
use crate::error::{Error, Result};
use crate::github::WorkflowContext;
use crate::name::Name;
use crate::records::record::FullPlan;
use crate::report::outputs::PlanOutput;
use crate::report::plan_comments::PlanComments;
use crate::report::proposal::ProposalReport;
use crate::report::render::{self, PlanView};
use crate::{markdown, report, ui};

#[derive(clap::Args)]
pub struct CommentArgs {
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

pub async fn run(args: CommentArgs) -> Result<()> {
    let project = args.project.load()?;
    let stack = args.stack.select_one(&project)?;
    let run = RunContext::new(project).await?;
    let file = PlanFile::load(&args.plan, &stack).await?;
    let (full_plan, context) = (file.full_plan(), &run.workflow);
    let pull = args.pr.or(run.event_pull());
    let outputs = |output| BTreeMap::from([(stack.name.clone(), output)]);
    let post = async |shown: PlanView<'_>| {
        let comments = PlanComments::new(&run, pull, args.json);
        let output = report::plan::post(&comments, &shown, stack.environment.as_deref());
        let mut outputs = outputs(output.await?);
        comments.finish(&mut outputs).await?;
        report::outputs::publish(&outputs, 1, args.json)
    };

    if args.dry_run {
        if !args.json {
            ui::print(render::comment(&unrecorded(
                &run.label(&stack),
                full_plan,
                context,
            )));
        }
        let output = PlanOutput::new(full_plan.plan, None, None);
        return report::outputs::publish(&outputs(output), 1, args.json);
    }
    let recorded = async {
        let cx = StackContext::open_to_write(&run, &stack).await?;
        let purpose = Purpose {
            pull,
            ..Purpose::default()
        };
        let subject = MadePlan {
            full_plan,
            artifacts: &artifacts::from_package_step(&cx)?,
            source: &PlanSource::checkout(&cx),
        };
        let proposal = propose::run(&cx, subject, purpose).await?;
        Ok::<_, Error>((cx, proposal))
    };
    let error = match recorded.await {
        Ok((cx, proposal)) => {
            post(ProposalReport::new(&cx, &proposal, full_plan).await.view()).await?;
            let findings = async {
                let fault =
                    report::stale::of_plan(&cx, status::after_plan(&cx, &proposal).await).await;
                vec![(cx.identity.label.to_string(), fault)]
            };
            report::status::after_plan(&run, pull, findings).await;
            return Ok(());
        }
        Err(error) => error.within("cannot record the plan"),
    };
    // The plan is still worth showing, and its comment must stop naming an older record.
    let label = run.label(&stack);
    let mut report = unrecorded(&label, full_plan, context);
    report
        .alerts
        .push("This plan could not be recorded, so apply will refuse it.".into());
    report.alerts.push(markdown::error(&error));
    post(report).await?;
    let findings = vec![(label.to_string(), Some(report::status::FAILED.into()))];
    report::status::after_plan(&run, pull, async { findings }).await;
    // A fork's run has no AWS role, which is nothing for its author to mend.
    if context.pull.as_ref().is_some_and(|pull| pull.from_fork) {
        ui::warn(error);
        return Ok(());
    }
    Err(error)
}

fn unrecorded<'a>(
    stack: &'a Name,
    full_plan: FullPlan<'a>,
    context: &'a WorkflowContext,
) -> PlanView<'a> {
    let head = context
        .pull
        .as_ref()
        .and_then(|pull| pull.head_sha.as_deref());
    PlanView {
        stack,
        plan: full_plan.plan,
        secrets: full_plan.secrets,
        plan_id: None,
        commit: head.or(context.sha.as_deref()),
        run_url: context.run_url(),
        alerts: Vec::new(),
        notes: Vec::new(),
        code: None,
        inherited: &[],
        takes_back: &[],
    }
}
