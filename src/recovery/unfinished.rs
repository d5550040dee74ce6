//! Whether a stack has an apply that did not finish.

use super::journal::{End, Journal, JournalledRun, Runs};
use super::{lease, liveness, report, verdict};
use crate::config::Stack;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::records::history::History;

/// A run that is still going, or that stopped and has not been repaired.
pub struct Unfinished {
    stack: Name,
    run: JournalledRun,
}

pub async fn unfinished(journal: &Journal, stack: &Stack) -> Result<Option<Unfinished>> {
    // Every apply asks this first, so a wrong setting stops it before its history has begun.
    lease::Lease::from_env()?;
    Ok(Unfinished::of(&journal.load().await?, stack))
}

/// The plan of the last apply unless that succeeded, whether or not it has been repaired.
pub async fn incomplete_plan(journal: &Journal) -> Result<Option<Sha256>> {
    let runs = journal.load().await?;
    let apply = runs.apply().filter(|run| run.end() != Some(End::Succeeded));
    Ok(apply.and_then(|run| run.intent.plan_id))
}

/// The plan whose apply was interrupted, and not ended by an ordinary error, if it is still to be
/// finished. The journal alone cannot tell: where a repair adopts everything, the plan finishes
/// with no further run of Terraform, and only the history says so.
pub async fn interrupted_plan(journal: &Journal, history: &History) -> Result<Option<Sha256>> {
    let runs = journal.load().await?;
    let apply = runs.apply().filter(|run| !run.ended_in_order());
    let last = history.last().await?;
    let open = last.filter(|entry| !entry.is_deployment());
    let open = open.and_then(|entry| entry.plan_id);
    let is_of_this_apply = apply.is_some_and(|run| run.intent.plan_id == open);
    Ok(if is_of_this_apply { open } else { None })
}

impl Unfinished {
    pub(super) fn of(runs: &Runs, stack: &Stack) -> Option<Self> {
        Some(Self {
            run: runs.obstacle()?.clone(),
            stack: stack.name.clone(),
        })
    }

    pub fn describe(&self) -> String {
        report::describe(&self.run)
    }

    /// Whether the run is alive. It waits a few heartbeats to find out.
    pub async fn is_running(&self, journal: &Journal) -> Result<bool> {
        let (run, lease) = (&self.run, self.run.lease());
        if run.end().is_some() || verdict::silence(run, jiff::Timestamp::now()) > lease.length() {
            return Ok(false);
        }
        Ok(liveness::watch(journal, run, lease.heartbeat() * 3)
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
