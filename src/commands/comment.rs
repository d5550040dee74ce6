//! `comment`: post a plan that the user's own Terraform step made.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::flags::{ProjectFlags, StackFlags};
use super::plan_outputs::{self, PlanOutput};
use crate::error::Result;
use crate::github::Context;
use crate::review::post;
use crate::review::render::{self, Report};
use crate::terraform::plan::Plan;
use crate::terraform::secrets::Secrets;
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
    let head = context.pull.as_ref().and_then(|p| p.head_sha.as_deref());
    let report = Report {
        stack: &stack.name,
        plan: &plan,
        secrets: &Secrets::of(&plan),
        plan_id: None,
        commit: head.or(context.sha.as_deref()),
        run_url: context.run_url(),
        alerts: Vec::new(),
        notes: Vec::new(),
        code: None,
    };
    let url = if args.dry_run {
        None
    } else {
        let pr = args.pr.or(context.pull.as_ref().map(|pull| pull.number));
        post::plan(&report, &context, pr).await?
    };
    if url.is_none() && !args.json {
        ui::print(render::comment(&report));
    }
    let output = PlanOutput::new(&plan, None, url);
    plan_outputs::publish(&BTreeMap::from([(stack.name.clone(), output)]), args.json)
}
