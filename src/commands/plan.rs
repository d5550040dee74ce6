//! `plan`: package, plan, record and post, for each stack.

use std::cell::RefCell;
use std::collections::BTreeMap;

use futures_util::future::join;

use super::flags::{ParallelFlag, ProjectFlags, StackFlags, StackWork};
use crate::config::Stack;
use crate::deploy::artifacts::{self, Pin, PinChanges};
use crate::deploy::plan_checkout::{self, CheckoutPlan};
use crate::deploy::propose::{self, Proposal, Purpose};
use crate::deploy::schedule::{self, OnFailure};
use crate::deploy::skip::{self, SkipVerdict};
use crate::deploy::{RunContext, StackContext, rollback, status};
use crate::error::{Error, Result};
use crate::name::Name;
use crate::records::release::ReleaseState;
use crate::report::outputs::PlanOutput;
use crate::report::plan_comments::PlanComments;
use crate::report::proposal::ProposalReport;
use crate::terraform::tool::cancel;
use crate::{report, text, ui};

#[derive(clap::Args)]
pub struct PlanArgs {
    /// Plan a stored artifact in place of building: NAME=HASH, NAME=OLD/HASH or NAME=previous; repeatable
    #[arg(long, value_name = "NAME=HASH", value_delimiter = ',')]
    pin: Vec<Pin>,
    /// End a pin: plan the checkout's code for this function or layer; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = name)]
    unpin: Vec<Name>,
    /// Release this function's newest version, although it has failed its checks, or its alias is pinned or behind; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = name, conflicts_with_all = ["pin", "unpin", "destroy"])]
    release: Vec<Name>,
    /// Plan to destroy all that the stack manages. Only the plan's id applies it
    #[arg(long, conflicts_with_all = ["pin", "unpin"])]
    destroy: bool,
    /// The pull request to comment on [default: the one that started this run]
    #[arg(long, value_name = "NUMBER")]
    pr: Option<u64>,
    /// Build and plan everything, although the config has skip_unchanged
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    parallel: ParallelFlag,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    stack: StackFlags,
}

pub(super) fn name(text: &str) -> Result<Name, String> {
    Name::new(text.trim()).map_err(|error| error.to_string())
}

impl PlanArgs {
    /// Whether the plan is of the checkout alone, with nothing chosen by hand.
    fn is_ordinary(&self) -> bool {
        self.pin_changes().is_none() && self.release.is_empty() && !self.destroy
    }

    fn pin_changes(&self) -> Option<PinChanges<'_>> {
        let (pins, unpins) = (&self.pin, &self.unpin);
        (!pins.is_empty() || !unpins.is_empty()).then_some(PinChanges { pins, unpins })
    }
}

pub async fn run(args: PlanArgs) -> Result<()> {
    let project = args.project.load()?;
    let mut stacks = args.stack.reachable(&project, StackWork::Plan).await?;
    let mut run = RunContext::new(project).await?;
    run.plans_all = args.all;
    if args.pin_changes().is_some() && stacks.len() > 1 {
        return Err(Error::usage("a pin is for one stack").help("say which with `--stack`"));
    }
    if !args.release.is_empty() && stacks.len() > 1 {
        return Err(Error::usage("a release is for one stack").help("say which with `--stack`"));
    }
    if args.destroy {
        (stacks.iter_mut()).for_each(|stack| stack.plan_args.push("-destroy".into()));
    }
    // What is chosen by hand is not the pull request's change, so its merge must not apply it.
    let pull = if args.is_ordinary() {
        args.pr.or(run.event_pull())
    } else {
        None
    };

    run.planned_pull = pull;

    let verdicts = if args.is_ordinary() {
        skip::before_plans(&run, &stacks, pull.is_some()).await
    } else {
        BTreeMap::new()
    };
    let planner = Planner {
        args: &args,
        comments: PlanComments::new(&run, pull, args.json),
        changing: RefCell::default(),
        recorded: RefCell::default(),
        verdicts,
        pull,
    };
    let at_once = args.parallel.at_once(&run.project);
    let work = async |stack| planner.plan_or_skip(stack).await.into();
    let mut results = schedule::in_parallel(&stacks, at_once, OnFailure::Continue, work).await;
    // Of several jobs that each plan some stacks, the one with the first stack does this.
    let first = run.project.stacks.first();
    let has_first = first.is_none_or(|first| stacks.iter().any(|stack| stack.name == first.name));
    if pull.is_some() && (has_first || args.stack.stack.is_empty()) {
        report::removed::find_and_post(&planner.comments).await;
    }
    // A cancelled run was usually replaced by a newer one, whose comment must stand.
    let commented = if cancel::is_requested() {
        Ok(())
    } else {
        planner.comments.finish(&mut results.outputs).await
    };
    if commented.is_ok() {
        let mut recorded = planner.recorded.take();
        let findings = async {
            let mut findings = Vec::new();
            for stack in &stacks {
                let has_failed = results.errors.iter().any(|(name, _)| *name == stack.name);
                let fault = match recorded.remove(&stack.name) {
                    Some((cx, proposal)) => {
                        report::stale::of_plan(&cx, status::after_plan(&cx, &proposal).await).await
                    }
                    None => has_failed.then(|| report::status::FAILED.into()),
                };
                findings.push((run.label(stack).to_string(), fault));
            }
            findings
        };
        report::status::after_plan(&run, pull, findings).await;
    }
    report::outputs::publish(&results.outputs, stacks.len(), args.json)?;
    let planned =
        results.finish(|failed| format!("{} could not be planned", text::count(failed, "stack")));
    if let (Err(unposted), Err(_)) = (&commented, &planned) {
        ui::warn(unposted);
    }
    planned.and(commented)
}

/// What the plans of one run share.
struct Planner<'a> {
    args: &'a PlanArgs,
    pull: Option<u64>,
    comments: PlanComments<'a>,
    /// Empty if no stack can be skipped.
    verdicts: BTreeMap<Name, SkipVerdict>,
    /// The stacks whose plans have changes.
    changing: RefCell<Vec<Name>>,
    /// The plans that have been recorded and handed to `comments`.
    recorded: RefCell<BTreeMap<Name, (StackContext<'a>, Proposal)>>,
}

impl<'a> Planner<'a> {
    async fn plan_or_skip(&self, stack: &'a Stack) -> Result<PlanOutput> {
        let (run, comments) = (self.comments.run, &self.comments);
        let verdict = self.verdicts.get(&stack.name);
        let mut verdict =
            verdict.map(|verdict| skip::after_plans(run, stack, verdict, &self.changing.borrow()));
        // The checkout has caught up with the pin, and only a record can tell later plans so.
        if matches!(verdict, Some(SkipVerdict::Skip))
            && let Some(name) = artifacts::first_pinned(run, stack).await
        {
            verdict = Some(SkipVerdict::Plan(format!("the pin of `{name}` ends")));
        }
        verdict
            .iter()
            .for_each(|verdict| verdict.announce(&stack.name));
        let output = match &verdict {
            Some(SkipVerdict::Skip) => report::plan::skipped(comments, &run.label(stack)).await,
            _ => self.plan(stack, verdict.as_ref()).await,
        };
        if let (Err(error), false) = (&output, cancel::is_requested()) {
            report::plan::failure(comments, &run.label(stack), error).await;
        }
        Ok(output?.with_verdict(verdict.as_ref()))
    }

    async fn plan(&self, stack: &'a Stack, verdict: Option<&SkipVerdict>) -> Result<PlanOutput> {
        let (args, pull) = (self.args, self.pull);
        let context = StackContext::open_to_write(self.comments.run, stack).await?;
        let cx = &context;
        // The pin of an alias ends with a release, and Terraform has no part in it.
        let standings = cx.releases.standings();
        let is_on_alias = |name: &Name| {
            standings
                .get(name)
                .is_some_and(|standing| standing.state == ReleaseState::Pinned)
        };
        let unpins_aliases = args.pin.is_empty() && args.unpin.iter().all(is_on_alias);
        let releases = if unpins_aliases {
            [&args.release[..], &args.unpin].concat()
        } else {
            Vec::new()
        };
        let CheckoutPlan {
            planned,
            alerts,
            notes,
        } = match args.pin_changes() {
            Some(changes) if !unpins_aliases => rollback::plan(cx, &changes).await?,
            _ if args.destroy => plan_checkout::destroy(cx).await?.into(),
            _ => {
                join(
                    plan_checkout::run(cx, pull.is_some()),
                    propose::read_ahead(cx, pull),
                )
                .await
                .0?
            }
        };
        if !planned.saved.plan.is_empty() {
            self.changing.borrow_mut().push(stack.name.clone());
        }
        let purpose = Purpose {
            pull,
            releases,
            ..Purpose::default()
        };
        let mut proposal = propose::run(cx, planned.subject(), purpose).await?;
        proposal.alerts.extend(alerts);
        let why = verdict.map(SkipVerdict::markdown);
        proposal.notes.splice(..0, notes.into_iter().chain(why));
        let environment = stack.environment.as_deref();
        let shown = ProposalReport::new(cx, &proposal, planned.full_plan()).await;
        let mut output = report::plan::post(&self.comments, &shown.view(), environment).await?;
        // Only an apply writes the history, and an environment gets none without this.
        output.has_changes |= proposal.has_other_work && environment.is_some() && pull.is_none();
        self.recorded
            .borrow_mut()
            .insert(stack.name.clone(), (context, proposal));
        Ok(output)
    }
}
