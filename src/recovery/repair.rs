//! Explains what an interrupted apply left, and repairs it.

use std::path::PathBuf;

use jiff::Timestamp;

use super::diagnosis::Standing;
use super::journal::{End, Journal, Run, Runs, Writer};
use super::report::{Report, describe, describe_life, describe_lock};
use super::rescue::{self, Push, Rescued};
use super::verdict::{self, Life, Unlock};
use super::witness;
use crate::config::Stack;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::github::Context;
use crate::terraform::tool::{Lock, Order, Terraform, cancel};
use crate::text;

#[derive(Clone, Debug, Default)]
pub struct RepairOptions {
    /// The tfvars file of the interrupted plan's artifacts.
    pub artifacts_file: Option<PathBuf>,
    /// The pull request to tell.
    pub pull: Option<u64>,
    pub lock_id: Option<String>,
    /// Stands in for GitHub's answer, where there is none.
    pub assume_ended: bool,
    pub imports: Vec<(String, String)>,
    pub assume_absent: Vec<String>,
    pub untaint: Vec<String>,
    pub discard_rescued_state: bool,
}

/// A stack, and the means to examine and repair it.
pub struct Patient<'a> {
    pub terraform: &'a Terraform,
    pub journal: Journal,
    pub stack: &'a Stack,
    pub context: &'a Context,
    pub options: &'a RepairOptions,
    /// The plan that the stack's history shows as begun and not applied.
    pub open_plan: Option<Sha256>,
}

struct Survey {
    /// Why the last run cannot be taken over.
    living: Option<Life>,
    lock: Option<(Lock, Unlock)>,
    rescued: Option<Rescued>,
}

/// The last apply, if it did not succeed and no repair has dealt with it.
fn wounded(runs: &Runs) -> Option<&Run> {
    runs.apply()
        .filter(|run| run.end() != Some(End::Succeeded) && !runs.repaired())
}

impl Patient<'_> {
    /// Changes nothing.
    pub async fn explain(&self, report: &mut Report) -> Result<()> {
        let runs = self.journal.load().await?;
        let survey = self.survey(&runs, Timestamp::now(), report).await?;
        report.unsettled =
            runs.obstacle().is_some() || survey.lock.is_some() || survey.rescued.is_some();
        let mut newer = None;
        if let Some(rescued) = &survey.rescued {
            let push = rescue::judge(&rescued.state, self.terraform.state().await?.as_ref());
            report.say(rescued.describe(push));
            newer = Some(&rescued.state).filter(|_| push == Push::Newer);
        }
        if let Some(run) = wounded(&runs) {
            self.examine(run, newer, report).await?;
        }
        let mut standings = report.findings.iter().map(|found| &found.standing);
        report.unsettled |=
            standings.any(|s| matches!(s, Standing::Orphan(_) | Standing::Unknown(_)));
        report.next = match report.unsettled {
            true => format!(
                "To repair this, run `lambdaseal recover --stack {} --yes`.",
                self.stack.name
            ),
            false => self.how_to_finish(),
        };
        Ok(())
    }

    pub async fn repair(&self, report: &mut Report) -> Result<()> {
        let (runs, now) = witness::outwait(&self.journal, self.journal.load().await?).await?;
        let survey = self.survey(&runs, now, report).await?;
        report.unsettled = true;
        self.refuse_unless_safe(&survey)?;
        let is_asked = !self.options.imports.is_empty() || !self.options.untaint.is_empty();
        let is_hurt = runs.obstacle().is_some() || wounded(&runs).is_some();
        if is_asked || is_hurt || survey.lock.is_some() || survey.rescued.is_some() {
            self.operate(&runs, survey, report).await?;
        }
        report.unsettled = false;
        report.next = self.how_to_finish();
        Ok(())
    }

    async fn survey(&self, runs: &Runs, now: Timestamp, report: &mut Report) -> Result<Survey> {
        let life = |run| witness::life(run, now, self.context, self.options.assume_ended);
        report.facts.extend(runs.0.iter().map(describe));
        let here = self.terraform.state_location();
        if let Some(run) = wounded(runs).filter(|run| run.intent.state != here) {
            return Err(Error::refused("the last apply was on another state")
                .detail(format!(
                    "It used {}, and this run has {here}.",
                    run.intent.state
                ))
                .help("give the same workspace and backend settings as that run had"));
        }
        let mut living = None;
        if let Some(run) = runs.last().filter(|run| run.end().is_none()) {
            let life = life(run).await;
            report.say(describe_life(&life));
            living = Some(life).filter(|life| *life != Life::Dead);
        }
        let mut lock = None;
        if let Some(held) = self.terraform.lock().await? {
            let holder = match verdict::holder(&held, runs) {
                Some(run) => Some((run.end(), life(run).await)),
                None => None,
            };
            let named = self.options.lock_id.as_deref();
            let verdict = verdict::unlock(&held, holder.as_ref().map(|found| &found.1), named);
            report.say(describe_lock(&held, &verdict));
            if let (Unlock::HolderMayLive, Some((Some(_), life))) = (&verdict, &holder) {
                report.say(describe_life(life));
            }
            lock = Some((held, verdict));
        } else {
            report.say("The state is not locked.");
        }
        let rescued = rescue::find(self.terraform, &self.journal, wounded(runs)).await?;
        Ok(Survey {
            living,
            lock,
            rescued,
        })
    }

    fn refuse_unless_safe(&self, survey: &Survey) -> Result<()> {
        let refuse = |what: &str, help: String| {
            let message = format!("will not repair `{}`: {what}", self.stack.name);
            Err(Error::refused(message)
                .detail("Nothing was changed.")
                .help(help))
        };
        let wait = "wait until it has ended, then run this again".to_owned();
        match (&survey.living, &survey.lock) {
            (Some(Life::Unproved(_)), _) => refuse(
                "its last run is not proved dead",
                "set GITHUB_TOKEN to a token with `actions: read`; or see for yourself that the \
                 workflow run is over, and pass `--assume-ended`"
                    .to_owned(),
            ),
            (Some(_), _) => refuse("its last run may be alive", wait),
            (_, Some((_, Unlock::HolderMayLive))) => refuse("the lock's holder may be alive", wait),
            (_, Some((lock, Unlock::Unaccounted | Unlock::OtherId))) => refuse(
                "it has a lock that may be in use",
                format!(
                    "make sure that its holder is gone, then pass `--lock-id {}`",
                    lock.id
                ),
            ),
            _ => Ok(()),
        }
    }

    /// Under a journal and a lease of its own, so that a repair can be repaired in turn.
    async fn operate(&self, runs: &Runs, survey: Survey, report: &mut Report) -> Result<()> {
        if let Some(run) = runs.last().filter(|run| run.end().is_none())
            && !self.journal.seal(run).await?
        {
            return Err(
                Error::refused(format!("another run is at work on `{}`", self.stack.name))
                    .detail("Nothing was changed.")
                    .help("wait until it has ended, then run this again"),
            );
        }
        let _hold = cancel::Hold::new()?;
        let writer = Writer::begin(
            &self.journal,
            runs,
            self.terraform,
            self.context,
            None,
            Vec::new(),
        )
        .await?;
        let mut orders = writer.orders.clone();
        let outcome = tokio::select! {
            outcome = self.mend(runs, survey, writer.number, report) => outcome,
            // Dropping the work kills its Terraform.
            _ = orders.wait_for(|order| *order != Order::Run) => {
                Err(Error::new("the repair lost its lease, and stopped").help("run it again"))
            }
        };
        let end = match &outcome {
            Ok(()) => End::Succeeded,
            Err(_) if writer.lapsed() => End::Interrupted,
            Err(_) => End::Failed,
        };
        writer.finish(end).await;
        outcome
    }

    async fn mend(
        &self,
        runs: &Runs,
        survey: Survey,
        number: u64,
        report: &mut Report,
    ) -> Result<()> {
        let state = self.terraform.state().await?;
        if let Some(state) = &state {
            let (store, key) = (
                &self.journal.store,
                self.journal.key(number, "backup.tfstate"),
            );
            store
                .put_bytes(&key, state.text.clone().into_bytes())
                .await?;
            report.say(format!("Backed up the state to {}.", store.locate(&key)));
        }
        if let Some((lock, _)) = &survey.lock {
            self.terraform.unlock(lock).await?;
            report.say(format!("Removed lock {}.", lock.id));
        }
        if let Some(rescued) = &survey.rescued {
            let push = rescue::judge(&rescued.state, state.as_ref());
            report.say(rescued.describe(push));
            self.settle_rescued(rescued, push, number, report).await?;
        }
        for address in &self.options.untaint {
            let instance = self.terraform.state().await?;
            // Terraform fails on one that is not tainted, as it is on a second run.
            if instance
                .as_ref()
                .and_then(|state| state.get(address))
                .is_none_or(|one| one.tainted)
            {
                self.terraform.untaint(address).await?;
                report.say(format!("Untainted {address}."));
            }
        }
        let asked = || runs.apply().filter(|_| !self.options.imports.is_empty());
        if let Some(run) = wounded(runs).or_else(asked) {
            self.adopt(run, report).await?;
        }
        self.refuse_if_in_doubt(report, wounded(runs).is_some())
    }

    async fn settle_rescued(
        &self,
        rescued: &Rescued,
        push: Push,
        number: u64,
        report: &mut Report,
    ) -> Result<()> {
        match push {
            _ if self.options.discard_rescued_state => {
                report.say("It was set aside, as you asked.")
            }
            Push::Superseded => {}
            Push::Newer => {
                self.terraform.push(&rescued.state).await?;
                report.say("Pushed the rescued state.");
            }
            Push::Foreign => {
                return Err(Error::refused("will not push the state of another lineage")
                    .detail(format!("{} is not a version of this stack's state.", rescued.place))
                    .help("check the backend and workspace; `--discard-rescued-state` goes on without it"));
            }
        }
        let file = self.terraform.errored_state_file();
        if file.exists() {
            let copy = rescued.state.text.clone().into_bytes();
            self.journal
                .store
                .put_bytes(&self.journal.key(number, rescue::FILE), copy)
                .await?;
            fs_err::remove_file(file)?;
        }
        Ok(())
    }

    fn refuse_if_in_doubt(&self, report: &Report, doubts_count: bool) -> Result<()> {
        let is_listed =
            |address: &String| report.findings.iter().any(|found| found.label == *address);
        if let Some((address, _)) = self
            .options
            .imports
            .iter()
            .find(|(address, _)| !is_listed(address))
        {
            return Err(
                Error::usage(format!("`{address}` is not part of the interrupted apply"))
                    .help("give `--import` an address that `lambdaseal recover` lists"),
            );
        }
        let standings = report.findings.iter().map(|found| &found.standing);
        let doubts = standings
            .filter(|s| matches!(s, Standing::Unknown(_) | Standing::Pending))
            .count();
        if doubts == 0 || !doubts_count {
            return Ok(());
        }
        let resources = text::count(doubts, "resource");
        Err(Error::refused(format!("cannot tell what became of {resources}"))
            .detail("All else is repaired. Another apply now could make a duplicate.")
            .help("look for each in the cloud, then run this again with `--import ADDRESS=ID` or `--assume-absent ADDRESS`"))
    }

    fn how_to_finish(&self) -> String {
        match self.open_plan {
            Some(id) => format!(
                "Nothing is left to repair. To finish the plan, run the workflow again, or \
                 `lambdaseal apply --stack {} --plan-id {id}`.",
                self.stack.name
            ),
            None => "There is nothing to recover.".to_owned(),
        }
    }
}
