//! What a repair must know before it acts: who may be alive, the lock, and any unsaved state.

use jiff::Timestamp;

use super::context::RecoveryContext;
use super::journal::Runs;
use super::liveness;
use super::report::{RecoveryReport, describe, describe_life, describe_lock};
use super::rescue::{self, Rescued};
use super::verdict::{self, Life, Unlock};
use crate::error::{Error, Result};
use crate::terraform::tool::StateLock;

pub struct Situation {
    /// Why the last run, or the one that holds the lock, cannot be taken over.
    pub living: Option<Life>,
    pub lock: Option<(StateLock, Unlock)>,
    pub rescued: Option<Rescued>,
}

impl Situation {
    /// Why a repair would not be safe, and what to do about that.
    pub fn hindrance(&self) -> Option<(&'static str, String)> {
        let wait = "wait until it has ended, then run this again".to_owned();
        match (&self.living, &self.lock) {
            (Some(Life::Unproved(_)), _) => Some((
                "its last run is not proved dead",
                "set GITHUB_TOKEN to a token with `actions: read`; or see for yourself that the \
                 workflow run is over, and pass `--assume-ended`"
                    .to_owned(),
            )),
            (Some(_), _) => Some(("its last run may be alive", wait)),
            (None, Some((lock, Unlock::Unaccounted | Unlock::OtherId))) => Some((
                "it has a lock that may be in use",
                format!(
                    "make sure that its holder is gone, then pass `--lock-id {}`",
                    lock.id
                ),
            )),
            (None, _) => None,
        }
    }
}

impl RecoveryContext<'_> {
    pub(super) async fn situation(
        &self,
        runs: &Runs,
        now: Timestamp,
        report: &mut RecoveryReport,
    ) -> Result<Situation> {
        let life = |run| liveness::life(run, now, self.context, self.options.assume_ended);
        report.facts.extend(runs.0.iter().map(describe));
        let here = self.terraform.state_location();
        if let Some(run) = runs
            .unrepaired_apply()
            .filter(|run| run.intent.state != here)
        {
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
                Some(run) => Some(life(run).await),
                None => None,
            };
            let named = self.options.lock_id.as_deref();
            let verdict = verdict::unlock(&held, holder.as_ref(), named);
            report.say(describe_lock(&held, &verdict));
            if let (Unlock::HolderMayLive, Some(life), None) = (&verdict, holder, &living) {
                report.say(describe_life(&life));
                living = Some(life);
            }
            lock = Some((held, verdict));
        } else {
            report.say("The state is not locked.");
        }
        let rescued = rescue::find(self.terraform, self.journal, runs.unrepaired_apply()).await?;
        Ok(Situation {
            living,
            lock,
            rescued,
        })
    }

    /// Stops at a mistyped address before anything has changed.
    pub(super) async fn check_addresses(&self, runs: &Runs, situation: &Situation) -> Result<()> {
        let unlisted = |address: &str, what: &str, flag: &str| {
            Err(Error::usage(format!("`{address}` is not {what}"))
                .detail("Nothing was changed.")
                .help(format!(
                    "give `{flag}` an address that `lambdaseal recover` lists"
                )))
        };
        let changes = runs.apply().map_or(&[][..], |run| &run.intent.changes);
        for (address, _) in &self.options.imports {
            if !changes
                .iter()
                .any(|planned| planned.creates && planned.address == *address)
            {
                return unlisted(
                    address,
                    "something that the last apply was to create",
                    "--import",
                );
            }
        }
        if self.options.untaint.is_empty() {
            return Ok(());
        }
        let current = self.terraform.state().await?;
        let rescued = situation.rescued.as_ref().map(|rescued| &rescued.state);
        for address in &self.options.untaint {
            if current
                .iter()
                .chain(rescued)
                .all(|state| state.get(address).is_none())
            {
                return unlisted(address, "in state", "--untaint");
            }
        }
        Ok(())
    }
}
