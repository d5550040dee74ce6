//! Applies that can be finished after an interruption, and drift.

mod adoption;
mod apply;
mod diagnosis;
pub mod drift;
mod examine;
mod journal;
mod lease;
mod probe;
mod repair;
mod report;
mod rescue;
mod subject;
mod survey;
mod verdict;
mod witness;

pub use self::apply::{Cleared, apply, clear};
pub use self::journal::superseded_runs;
use self::journal::{End, Journal, Run, Runs};
use self::repair::Patient;
pub use self::repair::RepairOptions;
pub use self::report::Report;
use crate::config::Stack;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::github::Context;
use crate::name::Name;
use crate::review::history::History;
use crate::review::post::{self, Outcome};
use crate::store::Store;
use crate::terraform::tool::Terraform;
use crate::ui;

/// A run that is still going, or that stopped and has not been repaired.
pub struct Unfinished {
    stack: Name,
    run: Run,
}

pub async fn unfinished(store: &Store, stack: &Stack) -> Result<Option<Unfinished>> {
    // Every apply asks this first, so a wrong setting stops it before its history has begun.
    lease::Lease::from_env()?;
    let runs = Journal::of(store, &stack.name).load().await?;
    Ok(Unfinished::of(&runs, stack))
}

/// The plan of the last apply unless that succeeded, whether or not it has been repaired.
pub async fn incomplete_plan(store: &Store, stack: &Name) -> Result<Option<Sha256>> {
    let runs = Journal::of(store, stack).load().await?;
    let apply = runs.apply().filter(|run| run.end() != Some(End::Succeeded));
    Ok(apply.and_then(|run| run.intent.plan_id))
}

/// The plan that the history shows as begun and not applied. The journal alone cannot tell: where
/// a repair adopts everything, the plan finishes with no further run of Terraform.
async fn open_plan(store: &Store, stack: &Name) -> Result<Option<Sha256>> {
    let last = History::open(store, stack).await?.latest(Some).await?;
    Ok(last
        .filter(|entry| !entry.is_deployment())
        .map(|entry| entry.plan_id))
}

/// The open plan, if its apply was interrupted and not ended by an ordinary error.
pub async fn interrupted_plan(store: &Store, stack: &Name) -> Result<Option<Sha256>> {
    let runs = Journal::of(store, stack).load().await?;
    let apply = runs.apply().filter(|run| !run.ended_in_order());
    let open = open_plan(store, stack).await?;
    Ok(open.filter(|_| apply.is_some_and(|run| run.intent.plan_id == open)))
}

impl Unfinished {
    fn of(runs: &Runs, stack: &Stack) -> Option<Self> {
        Some(Self {
            run: runs.obstacle()?.clone(),
            stack: stack.name.clone(),
        })
    }

    pub fn describe(&self) -> String {
        report::describe(&self.run)
    }

    /// Listens for a few heartbeats.
    pub async fn is_running(&self, store: &Store) -> Result<bool> {
        let (run, lease) = (&self.run, self.run.lease());
        if run.end().is_some() || verdict::silence(run, jiff::Timestamp::now()) > lease.length() {
            return Ok(false);
        }
        let journal = Journal::of(store, &self.stack);
        Ok(witness::watch(&journal, run, lease.heartbeat() * 3)
            .await?
            .is_some())
    }

    pub fn error(&self) -> Error {
        let stack = &self.stack;
        Error::unsettled(format!("`{stack}` has an unfinished apply"))
            .detail(self.describe())
            .detail("Nothing was changed.")
            .help(format!(
                "see what it left with `lambdaseal recover --stack {stack}`, or pass `--recover` \
                 to repair it and go on"
            ))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Explain,
    Repair,
}

/// Returns what it learnt and did even if it then failed, having told the summary and the pull
/// request. `terraform` must be initialised.
pub async fn recover(
    mode: Mode,
    terraform: &Terraform,
    store: &Store,
    stack: &Stack,
    context: &Context,
    options: &RepairOptions,
) -> (Report, Result<()>) {
    let open_plan = match open_plan(store, &stack.name).await {
        Ok(id) => id,
        Err(error) => return (Report::default(), Err(error)),
    };
    let journal = Journal::of(store, &stack.name);
    let patient = Patient {
        terraform,
        journal,
        stack,
        context,
        options,
        open_plan,
    };
    let mut report = Report::default();
    let outcome = match mode {
        Mode::Explain => patient.explain(&mut report).await,
        Mode::Repair => patient.repair(&mut report).await,
    };
    let mut markdown = report.markdown();
    if let Err(error) = &outcome {
        markdown += &crate::markdown::fenced("text", &error.to_string());
    }
    // A pull request whose plan was applied keeps that outcome.
    let pull = options.pull.filter(|_| open_plan.is_some());
    let posted = post::outcome(&stack.name, Outcome::Recovery, &markdown, context, pull);
    if let Err(error) = posted.await {
        ui::warn(error);
    }
    (report, outcome)
}

/// A repair on the way to something else, so its report is progress and not a result.
pub async fn repair(
    terraform: &Terraform,
    store: &Store,
    stack: &Stack,
    context: &Context,
    options: &RepairOptions,
) -> Result<()> {
    let (mut report, outcome) =
        recover(Mode::Repair, terraform, store, stack, context, options).await;
    report.next.clear();
    ui::note(report.text());
    outcome
}
