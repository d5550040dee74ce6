//! Takes the versions that Terraform has published through the steps of a release.

mod trying;
mod watching;

use std::time::Duration;

use super::machine::{Move, Step};
use super::planned::FUNCTION;
use super::prepare::{Checks, Prepared};
use super::steer::AliasOf;
use super::watch::WatchFindings;
use crate::aws::lambda::short_name;
use crate::aws::versions::LATEST;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::records::release::{ReleaseState, Standings};
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::terraform::secrets::Secrets;
use crate::terraform::tool::{State, StateInstance};
use crate::ui;

/// As long as AWS's own waiter gives a version to become active.
const LONGEST_WAIT: Duration = Duration::from_secs(26 * 60);

/// How often a release looks, and what stops it.
pub struct Pace<F> {
    pub pause: Duration,
    /// It ends when the run is cancelled, or has lost its lease.
    pub stop: F,
}

/// How a release ended.
pub struct ReleaseEnding {
    /// What was released and on what evidence, or where the traffic is now. Each is a sentence.
    pub sentences: Vec<String>,
    /// What the checks could not tell.
    pub doubts: Vec<String>,
    /// Whether it was stopped from outside, and so came to no verdict.
    pub was_stopped: bool,
    /// Whether an alias could not be taken back.
    pub needs_recovery: bool,
}

/// One function on its way to a new version.
struct FunctionRollout {
    name: Name,
    arn: String,
    /// The version that Terraform has published, or else `$LATEST`.
    version: String,
    /// None if it has no alias, or nothing to go back to.
    way: Option<Move>,
    timeout: Duration,
    findings: WatchFindings,
}

enum ReleaseFault {
    Stopped,
    /// The function at this index has failed a check, or could not be checked.
    Of(usize, Error),
}

pub struct Rollout {
    prepared: Prepared,
    functions: Vec<FunctionRollout>,
    secrets: Secrets,
}

impl Rollout {
    /// Learns the new versions from the state that the apply has left.
    pub fn new(
        mut prepared: Prepared,
        state: &State,
        artifacts: &StoredArtifacts,
        secrets: Secrets,
    ) -> Self {
        let mut functions = Vec::new();
        for instance in state
            .instances
            .iter()
            .filter(|instance| instance.kind == FUNCTION)
        {
            let owner = stored_artifact::owner(&instance.attributes, artifacts);
            let (Some((name, _)), Some(arn)) = (owner, instance.text("arn")) else {
                continue;
            };
            let is_released = prepared.checks.contains_key(name);
            if let Some(standing) = prepared.standings.get_mut(name)
                && (is_released || prepared.kept_out.contains(name))
            {
                let versions = standing.functions.entry(arn.to_owned()).or_default();
                let version = versions.newest.get_or_insert_with(|| version_of(instance));
                functions.extend(is_released.then(|| FunctionRollout {
                    name: name.clone(),
                    arn: arn.to_owned(),
                    version: version.clone(),
                    way: None,
                    timeout: Duration::ZERO,
                    findings: WatchFindings::default(),
                }));
            }
        }
        Self {
            prepared,
            functions,
            secrets,
        }
    }

    /// What the release log must say before an alias is touched, and again after [`Self::run`].
    pub fn standings(&self) -> &Standings {
        &self.prepared.standings
    }

    /// Runs the release, and puts its verdict in the standings. A failure is noted as that of the plan
    /// and the commit.
    pub async fn run(
        &mut self,
        pace: Pace<impl Future<Output = ()>>,
        plan_id: Sha256,
        commit: Option<&str>,
    ) -> ReleaseEnding {
        let (mut step, mut stop) = (Step::Smoke, std::pin::pin!(pace.stop));
        let fault = loop {
            let result = if step.only_waits() {
                tokio::select! {
                    biased;
                    () = &mut stop => Err(ReleaseFault::Stopped),
                    result = self.take(step, pace.pause) => result,
                }
            } else {
                self.take(step, pace.pause).await
            };
            step = step.next(result.is_ok());
            if matches!(step, Step::TakeBack | Step::Done) {
                break result.err();
            }
        };
        let Some(fault) = fault else {
            return self.pass();
        };
        let mut ending = self.take_back().await;
        match fault {
            ReleaseFault::Stopped => ending.was_stopped = true,
            ReleaseFault::Of(index, error) => {
                let FunctionRollout { arn, version, .. } = &self.functions[index];
                let cause = format!(
                    "Version {version} of `{}` has failed: {}",
                    short_name(arn),
                    error.posted()
                );
                let reason = self
                    .secrets
                    .scrub(&format!("{cause}\n{}", ending.sentences.join("\n")));
                let commit = commit.map(str::to_owned);
                self.fail(
                    index,
                    &ReleaseState::Failed {
                        reason,
                        plan_id,
                        commit,
                    },
                );
            }
        }
        ending
    }

    async fn take(&mut self, step: Step, pause: Duration) -> Result<(), ReleaseFault> {
        if matches!(step, Step::Canary | Step::Watch) {
            return self.watch(step, pause).await;
        }
        for index in 0..self.functions.len() {
            let taken = match step {
                Step::Smoke => self.smoke(index, pause).await,
                _ => self.steer(index, step).await,
            };
            taken.map_err(|error| ReleaseFault::Of(index, error))?;
        }
        Ok(())
    }

    /// Makes the alias what a step wants it to be, or fails if someone else has moved it.
    async fn steer(&mut self, index: usize, step: Step) -> Result<()> {
        if let Some(way) = &mut self.functions[index].way {
            way.has_switched |= step == Step::Switch;
        }
        let function = &self.functions[index];
        if let Some((alias, way)) = self.alias(function).zip(function.way.as_ref()) {
            let routing = alias.steer(|found| way.decide(step, found)).await?;
            if step == Step::Switch || (step == Step::Weigh && way.canary.is_some()) {
                ui::note(format!("`{}` now serves {routing}", alias.label()));
            }
        }
        Ok(())
    }

    /// Takes all the aliases back at once, since a cancelled run has only seconds.
    async fn take_back(&self) -> ReleaseEnding {
        let take_back = async |function: &FunctionRollout| {
            let Some(alias) = self.alias(function) else {
                return Ok(format!(
                    "`{}` has no alias, so the new version is live.",
                    short_name(&function.arn)
                ));
            };
            let routing = match &function.way {
                Some(way) => alias.steer(|found| way.decide(Step::TakeBack, found)).await,
                None => alias.read().await.map(|found| found.routing),
            };
            match routing {
                Ok(routing) => Ok(format!("`{}` serves {routing}.", alias.label())),
                Err(error) => Err(format!(
                    "`{}` may not have been taken back: {}",
                    alias.label(),
                    error.one_line()
                )),
            }
        };
        let results = futures_util::future::join_all(self.functions.iter().map(take_back)).await;
        ReleaseEnding {
            needs_recovery: results.iter().any(Result::is_err),
            sentences: results
                .into_iter()
                .map(|result| result.unwrap_or_else(|why| why))
                .collect(),
            doubts: Vec::new(),
            was_stopped: false,
        }
    }

    fn pass(&mut self) -> ReleaseEnding {
        let (mut sentences, mut doubts) = (Vec::new(), Vec::new());
        for function in &self.functions {
            let FunctionRollout {
                version, findings, ..
            } = function;
            let subject = format!("version {version} of `{}`", short_name(&function.arn));
            let headline = match self.alias(function) {
                Some(alias) => format!("`{}` now serves {subject}.", alias.alias),
                None => format!(
                    "The new version of `{}` is live.",
                    short_name(&function.arn)
                ),
            };
            sentences.push([&[headline], &findings.evidence[..]].concat().join(" "));
            if !findings.doubts.is_empty() {
                doubts.push(format!(
                    "The checks of {subject} are incomplete. {}",
                    findings.doubts.join(" ")
                ));
            }
        }
        for (name, standing) in &mut self.prepared.standings {
            if !self.prepared.checks.contains_key(name) {
                continue;
            }
            standing.state = ReleaseState::Released;
            for function in self
                .functions
                .iter()
                .filter(|function| function.name == *name)
            {
                let versions = standing.functions.entry(function.arn.clone()).or_default();
                versions.serve(&function.version, standing.newest.clone());
                // Where only settings have failed, the code has been released all the same.
                for released in &versions.released {
                    standing.failed_code.remove(&released.change.sha256);
                }
            }
        }
        ReleaseEnding {
            sentences,
            doubts,
            was_stopped: false,
            needs_recovery: false,
        }
    }

    fn fail(&mut self, index: usize, failure: &ReleaseState) {
        let FunctionRollout {
            name: culprit,
            arn,
            version,
            ..
        } = &self.functions[index];
        for (name, standing) in &mut self.prepared.standings {
            if name == culprit {
                standing.state = failure.clone();
                standing.failed_code.insert(standing.newest.sha256);
                standing.functions.entry(arn.clone()).or_default().failed = Some(version.clone());
            } else if self.prepared.checks.contains_key(name) {
                standing.state = ReleaseState::HeldBack {
                    by: culprit.clone(),
                };
            }
        }
    }

    fn checks(&self, function: &FunctionRollout) -> &Checks {
        &self.prepared.checks[&function.name]
    }

    fn alias<'a>(&'a self, function: &'a FunctionRollout) -> Option<AliasOf<'a>> {
        Some(AliasOf {
            lambda: &self.prepared.lambda,
            function: &function.arn,
            alias: self.checks(function).settings.alias.as_deref()?,
        })
    }
}

/// The version that has a function's newest code and settings.
fn version_of(function: &StateInstance) -> String {
    let is_managed = function.attributes["capacity_provider_config"][0].is_object();
    match function.text("version") {
        Some(number) if function.attributes["publish"] == true => number.to_owned(),
        // On Managed Instances, `$LATEST` itself cannot be called.
        _ if is_managed => format!("{LATEST}.PUBLISHED"),
        _ => LATEST.to_owned(),
    }
}
