//! Explains what an interrupted apply left, and repairs it.

use jiff::Timestamp;

use super::context::RecoveryContext;
use super::diagnosis::ResourceStanding;
use super::journal::{End, JournalWriter, Runs};
use super::liveness;
use super::report::RecoveryReport;
use super::rescue::{self, Push, Rescued};
use super::situation::Situation;
use super::verdict::Life;
use crate::error::{Error, Exit, Result};
use crate::terraform::tool::{CommandOrder, cancel};
use crate::text;

impl RecoveryContext<'_> {
    /// Says what the last run left and how to repair it. It changes nothing.
    pub async fn explain(&self, report: &mut RecoveryReport) -> Result<()> {
        let runs = self.journal.load().await?;
        let situation = self.situation(&runs, Timestamp::now(), report).await?;
        report.unsettled =
            runs.obstacle().is_some() || situation.lock.is_some() || situation.rescued.is_some();
        let mut newer = None;
        if let Some(rescued) = &situation.rescued {
            let current = self.terraform.state().await?;
            let push = rescue::judge(&rescued.state, current.as_ref(), runs.unrepaired_apply());
            report.say(rescued.describe(push));
            if push == Push::Newer {
                newer = Some(&rescued.state);
            }
        }
        if let Some(run) = runs.unrepaired_apply() {
            self.examine(run, newer, report).await?;
        }
        let mut standings = report.findings.iter().map(|found| &found.standing);
        report.unsettled |= standings.any(|s| {
            matches!(
                s,
                ResourceStanding::Orphan(_) | ResourceStanding::Unknown(_)
            )
        });
        let command = format!("`lambdaseal recover --stack {} --yes`", self.stack.name);
        report.next = match (&situation.living, situation.hindrance()) {
            (Some(Life::Leased(_)), _) => {
                format!(
                    "{command} waits for the lease, and repairs this unless the run is heard from."
                )
            }
            (_, Some((why, help))) => format!("{command} would refuse, because {why}: {help}."),
            _ if report.unsettled => format!("To repair this, run {command}."),
            _ => self.how_to_finish(),
        };
        Ok(())
    }

    pub async fn repair(&self, report: &mut RecoveryReport) -> Result<()> {
        let (runs, now) = liveness::outwait(self.journal, self.journal.load().await?).await?;
        let situation = self.situation(&runs, now, report).await?;
        report.unsettled = true;
        if let Some((why, help)) = situation.hindrance() {
            let message = format!("will not repair `{}`: {why}", self.stack.name);
            return Err(Error::refused(message)
                .detail("Nothing was changed.")
                .help(help));
        }
        let is_asked = !self.options.imports.is_empty() || !self.options.untaint.is_empty();
        let is_damaged = runs.obstacle().is_some() || runs.unrepaired_apply().is_some();
        self.check_addresses(&runs, &situation).await?;
        if is_asked || is_damaged || situation.lock.is_some() || situation.rescued.is_some() {
            self.repair_under_lease(&runs, situation, report).await?;
        }
        report.unsettled = false;
        report.next = self.how_to_finish();
        Ok(())
    }

    /// Runs the repair under a journal and a lease of its own, so that it can be repaired in turn.
    async fn repair_under_lease(
        &self,
        runs: &Runs,
        situation: Situation,
        report: &mut RecoveryReport,
    ) -> Result<()> {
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
        let writer = JournalWriter::begin(
            self.journal,
            runs,
            self.terraform,
            self.context,
            None,
            Vec::new(),
        )
        .await
        .map_err(|error| match error.exit() {
            Exit::Unsettled => error.with_exit(Exit::Refused),
            _ => error,
        })?;
        let mut orders = writer.orders.clone();
        let outcome = tokio::select! {
            outcome = self.repair_steps(runs, situation, writer.number, report) => outcome,
            // Dropping the work kills its Terraform.
            _ = orders.wait_for(|order| *order != CommandOrder::Run) => {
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

    async fn repair_steps(
        &self,
        runs: &Runs,
        situation: Situation,
        number: u64,
        report: &mut RecoveryReport,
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
        if let Some((lock, _)) = &situation.lock {
            self.terraform.unlock(lock).await?;
            report.say(format!("Removed lock {}.", lock.id));
        }
        if let Some(rescued) = &situation.rescued {
            let push = rescue::judge(&rescued.state, state.as_ref(), runs.unrepaired_apply());
            report.say(rescued.describe(push));
            self.settle_rescued(rescued, push, number, report).await?;
        }
        for address in &self.options.untaint {
            let state = self.terraform.state().await?;
            let instance = state.as_ref().and_then(|state| state.get(address));
            // Terraform fails on one that is not tainted, as it is on a second run.
            if instance.is_some_and(|instance| instance.tainted) {
                self.terraform.untaint(address).await?;
                report.say(format!("Untainted {address}."));
            }
        }
        let asked = || {
            if self.options.imports.is_empty() {
                None
            } else {
                runs.apply()
            }
        };
        if let Some(run) = runs.unrepaired_apply().or_else(asked) {
            self.adopt(run, report).await?;
        }
        runs.unrepaired_apply()
            .map_or(Ok(()), |_| refuse_if_in_doubt(report))
    }

    async fn settle_rescued(
        &self,
        rescued: &Rescued,
        push: Push,
        number: u64,
        report: &mut RecoveryReport,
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
            Push::Stray => {
                return Err(Error::refused("will not push state that no apply of this stack left")
                    .detail(format!("The backend is empty, and {} may be another stack's.", rescued.place))
                    .help("recover the stack that it belongs to; if it is this one's, push it yourself with `terraform state push`"));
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

fn refuse_if_in_doubt(report: &RecoveryReport) -> Result<()> {
    let standings = report.findings.iter().map(|found| &found.standing);
    let doubts =
        standings.filter(|s| matches!(s, ResourceStanding::Unknown(_) | ResourceStanding::Pending));
    let resources = match doubts.count() {
        0 => return Ok(()),
        count => text::count(count, "resource"),
    };
    Err(Error::refused(format!("cannot tell what became of {resources}"))
        .detail("All else is repaired. Another apply now could make a duplicate.")
        .help("look for each in the cloud, then run this again with `--import ADDRESS=ID` or `--assume-absent ADDRESS`"))
}
