//! `plan`: package, plan, record and post, for each stack.

use std::collections::BTreeMap;

use super::deploy::{Checkout, Occasion, Pin, Session};
use super::flags::{ProjectFlags, StackFlags};
use super::plan_outputs::{self, PlanOutput};
use crate::config::{Project, Stack};
use crate::error::{Error, Result};
use crate::github::Context;
use crate::review::post;
use crate::review::record::seal::Subject;
use crate::terraform::source::Source;
use crate::terraform::tool::cancel;
use crate::{text, ui};

#[derive(clap::Args)]
pub struct Args {
    /// Plan a stored artifact in place of building: NAME=HASH or NAME=previous; repeatable
    #[arg(long, value_name = "NAME=HASH", value_delimiter = ',')]
    pin: Vec<Pin>,
    /// The pull request to comment on [default: the one that started this run]
    #[arg(long, value_name = "NUMBER")]
    pr: Option<u64>,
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
    let stacks = args.stack.select(&project)?;
    let context = Context::from_env()?;
    if !args.pin.is_empty() && stacks.len() > 1 {
        return Err(Error::usage("a pin is for one stack").help("say which with `--stack`"));
    }
    // A pin is not the pull request's code, so it must not become what its merge applies.
    let pr = args.pr.or(context.pull.as_ref().map(|pull| pull.number));
    let pr = pr.filter(|_| args.pin.is_empty());
    let mut checkout = Checkout::default();
    let (mut outputs, mut errors) = (BTreeMap::new(), Vec::new());
    for stack in &stacks {
        match plan(&args, &project, stack, &context, pr, &mut checkout).await {
            Ok(output) => drop(outputs.insert(stack.name.clone(), output)),
            // A newer run has usually cancelled this one, and its comment must stand.
            Err(error) if cancel::is_requested() => return Err(error),
            Err(error) => {
                if let Err(unposted) = post::failure(&stack.name, &error, &context, pr).await {
                    ui::warn(unposted);
                }
                errors.push(error);
            }
        }
    }
    if !outputs.is_empty() {
        plan_outputs::publish(&outputs, stacks.len(), args.json)?;
    }
    Error::gather(errors, |failed| {
        format!("{} could not be planned", text::count(failed, "stack"))
    })
}

async fn plan(
    args: &Args,
    project: &Project,
    stack: &Stack,
    context: &Context,
    pull: Option<u64>,
    checkout: &mut Checkout,
) -> Result<PlanOutput> {
    let session = Session::open(project, stack, context).await?;
    let artifacts = match args.pin.is_empty() {
        true => checkout.package(&session).await?,
        false => session.pinned(&args.pin).await?,
    };
    let bench = session.init(artifacts).await?;
    let saved = bench.plan().await?;
    let source = Source::of_plan_file(saved.file());
    let subject = Subject::of_saved(&saved, source.as_ref());
    let occasion = Occasion {
        pull,
        ..Occasion::default()
    };
    let proposal = session.propose(subject, bench.artifacts, occasion).await?;
    plan_outputs::post(
        &proposal.report(&session, subject),
        context,
        pull,
        args.json,
    )
    .await
}
