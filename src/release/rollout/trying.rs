//! The first step: tries each new version before it has any traffic.

use std::time::{Duration, Instant};

use super::{FunctionRollout, LONGEST_WAIT, Rollout};
use crate::aws::lambda::short_name;
use crate::aws::versions::{FunctionVersion, Readiness};
use crate::error::{Error, Result};
use crate::release::machine::Move;
use crate::release::review::{IS_WARM, OTHER_ROLE};
use crate::release::smoke::Smoke;
use crate::release::watch::WatchFindings;
use crate::ui;

impl Rollout {
    pub(super) async fn smoke(&mut self, index: usize, pause: Duration) -> Result<()> {
        let function = &self.functions[index];
        let (checks, number) = (self.checks(function), function.version.as_str());
        let known = &self.prepared.standings[&function.name].functions[&function.arn];
        if checks.settings.alias.is_some() && known.failed.as_deref() == Some(number) {
            return Err(Error::new(
                "it has failed before, and nothing newer was published",
            ));
        }
        let version = self.wait_until_active(function, pause).await?;
        if version.sha256 != checks.change.sha256 {
            let (found, wanted) = (version.sha256.short(), checks.change.sha256.short());
            return Err(Error::new(format!(
                "it has the code {found}, and not {wanted}"
            )));
        }
        let mut findings = WatchFindings::default();
        // The way is known first, so that a failure takes back what an earlier try has moved.
        let way = self.way(function, &version, &mut findings).await?;
        self.functions[index].way = way;
        let function = &self.functions[index];
        if let Some(event) = &self.checks(function).event {
            let (lambda, secrets, number) =
                (&self.prepared.lambda, &self.secrets, &function.version);
            ui::note(format!(
                "Sending version {number} of `{}` its smoke event",
                short_name(&function.arn)
            ));
            let smoke = Smoke {
                lambda,
                function: &function.arn,
                number,
                version: &version,
                secrets,
                pause,
            };
            smoke.send(event).await?;
            findings
                .evidence
                .push("It answered its smoke event.".into());
        }
        (
            self.functions[index].findings,
            self.functions[index].timeout,
        ) = (findings, version.timeout);
        Ok(())
    }

    async fn wait_until_active(
        &self,
        function: &FunctionRollout,
        pause: Duration,
    ) -> Result<FunctionVersion> {
        let started = Instant::now();
        loop {
            let found = self
                .prepared
                .lambda
                .version(&function.arn, &function.version)
                .await?;
            let version = found.ok_or_else(|| Error::new("it does not exist"))?;
            match version.readiness {
                Readiness::Active | Readiness::Inactive => return Ok(version),
                Readiness::Pending if started.elapsed() < LONGEST_WAIT => {}
                _ => return Err(Error::new("it did not become active")),
            }
            ui::note(format!(
                "Waiting for version {} of `{}` to become active",
                function.version,
                short_name(&function.arn)
            ));
            tokio::time::sleep(pause).await;
        }
    }

    /// How the function's alias gets to the new version. None if it has none, or was made on it.
    async fn way(
        &self,
        function: &FunctionRollout,
        new: &FunctionVersion,
        findings: &mut WatchFindings,
    ) -> Result<Option<Move>> {
        let Some(alias) = self.alias(function) else {
            return Ok(None);
        };
        let primary = alias.read().await?.routing.primary;
        let from = self
            .prepared
            .old_versions
            .get(&function.arn)
            .unwrap_or(&primary)
            .clone();
        if from == function.version {
            if self.checks(function).settings.canary.is_some() {
                findings
                    .doubts
                    .push("It had no canary, because the alias was on it from the start.".into());
            }
            return Ok(None);
        }
        let has_switched = primary == function.version;
        let mut canary = if has_switched {
            None
        } else {
            self.checks(function).settings.canary
        };
        if canary.is_some() {
            let old = alias.lambda.version(alias.function, &from).await?;
            let has_other_role =
                old.is_some_and(|old| old.role_and_dead_letters != new.role_and_dead_letters);
            let is_warm = alias
                .lambda
                .warmth(alias.function, alias.alias)
                .await?
                .is_some();
            if let Some(why) = has_other_role
                .then_some(OTHER_ROLE)
                .or(is_warm.then_some(IS_WARM))
            {
                findings
                    .doubts
                    .push(format!("It had no canary, because {why}."));
                canary = None;
            }
        }
        let to = function.version.clone();
        Ok(Some(Move {
            from,
            to,
            canary,
            has_switched,
        }))
    }
}
