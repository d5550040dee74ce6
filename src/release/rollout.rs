//! Takes the versions that Terraform has published through the steps of a release.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::machine::{Move, Step};
use super::planned::FUNCTION;
use super::prepare::{Checks, Prepared};
use super::review::{IS_WARM, OTHER_ROLE};
use super::smoke::Smoke;
use super::steer::AliasOf;
use super::watch::{ALARM_MINUTES, Findings, Judgement, Look, Watch};
use crate::aws::aliases::Warmth;
use crate::aws::lambda::{region_of, short_name};
use crate::aws::versions::{LATEST, Readiness, Version};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::records::release::{ReleaseState, Standings};
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::terraform::secrets::Secrets;
use crate::terraform::tool::{Instance, State};
use crate::{text, ui};

/// As long as AWS's own waiter gives a version to become active.
const LONGEST_WAIT: Duration = Duration::from_secs(26 * 60);

/// How often a release looks, and what stops it.
pub struct Pace<F> {
    pub pause: Duration,
    /// It ends when the run is cancelled, or has lost its lease.
    pub stop: F,
}

/// How a release ended.
pub struct Ending {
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
struct Function {
    name: Name,
    arn: String,
    /// The version that Terraform has published, or else `$LATEST`.
    version: String,
    /// None if it has no alias, or nothing to go back to.
    way: Option<Move>,
    timeout: Duration,
    findings: Findings,
}

enum Fault {
    Stopped,
    /// The function at this index has failed a check, or could not be checked.
    Of(usize, Error),
}

pub struct Rollout {
    prepared: Prepared,
    functions: Vec<Function>,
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
                functions.extend(is_released.then(|| Function {
                    name: name.clone(),
                    arn: arn.to_owned(),
                    version: version.clone(),
                    way: None,
                    timeout: Duration::ZERO,
                    findings: Findings::default(),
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
    ) -> Ending {
        let (mut step, mut stop) = (Step::Smoke, std::pin::pin!(pace.stop));
        let fault = loop {
            let result = if step.only_waits() {
                tokio::select! {
                    biased;
                    () = &mut stop => Err(Fault::Stopped),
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
            Fault::Stopped => ending.was_stopped = true,
            Fault::Of(index, error) => {
                let Function { arn, version, .. } = &self.functions[index];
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

    async fn take(&mut self, step: Step, pause: Duration) -> Result<(), Fault> {
        if matches!(step, Step::Canary | Step::Watch) {
            return self.watch(step, pause).await;
        }
        for index in 0..self.functions.len() {
            let taken = match step {
                Step::Smoke => self.smoke(index, pause).await,
                _ => self.steer(index, step).await,
            };
            taken.map_err(|error| Fault::Of(index, error))?;
        }
        Ok(())
    }

    async fn smoke(&mut self, index: usize, pause: Duration) -> Result<()> {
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
        let mut findings = Findings::default();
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

    async fn wait_until_active(&self, function: &Function, pause: Duration) -> Result<Version> {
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
        function: &Function,
        new: &Version,
        findings: &mut Findings,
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
            return Ok(None);
        }
        let has_switched = primary == function.version;
        let mut canary = self
            .checks(function)
            .settings
            .canary
            .filter(|_canary| !has_switched);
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

    /// Looks at every function until all have passed in the same look.
    async fn watch(&mut self, step: Step, pause: Duration) -> Result<(), Fault> {
        let watched: Vec<usize> = (0..self.functions.len())
            .filter(|index| self.is_watched(&self.functions[*index], step))
            .collect();
        let (started, began) = (self.prepared.cloudwatch.now(), Instant::now());
        let mut minute_shown = None;
        loop {
            let minute = self
                .prepared
                .cloudwatch
                .now()
                .duration_since(started)
                .as_mins();
            let shown = (minute_shown.replace(minute) != Some(minute)).then_some(minute);
            let mut passed = Vec::new();
            for &index in &watched {
                let look = async {
                    self.steer(index, step).await?;
                    let function = &self.functions[index];
                    if step == Step::Watch && !self.is_warm(function, began).await? {
                        return Ok(None);
                    }
                    self.look(function, step, started, shown).await
                };
                passed.extend(look.await.map_err(|error| Fault::Of(index, error))?);
            }
            if passed.len() == watched.len() {
                for (index, found) in watched.into_iter().zip(passed) {
                    let findings = &mut self.functions[index].findings;
                    findings.evidence.extend(found.evidence);
                    findings.doubts.extend(found.doubts);
                }
                return Ok(());
            }
            tokio::time::sleep(pause).await;
        }
    }

    fn is_watched(&self, function: &Function, step: Step) -> bool {
        match &function.way {
            Some(way) => way.canary.is_some() == (step == Step::Canary),
            None => step == Step::Watch && self.checks(function).settings.alias.is_none(),
        }
    }

    /// Whether the alias's provisioned concurrency, if it has any, is ready on the new version.
    async fn is_warm(&self, function: &Function, since: Instant) -> Result<bool> {
        let Some(alias) = self.alias(function) else {
            return Ok(true);
        };
        match alias.lambda.warmth(alias.function, alias.alias).await? {
            None | Some(Warmth::Ready) => Ok(true),
            Some(Warmth::Warming) if since.elapsed() < LONGEST_WAIT => {
                ui::note(format!(
                    "Waiting for the provisioned concurrency of `{}`",
                    alias.label()
                ));
                Ok(false)
            }
            Some(_) => Err(Error::new(
                "its provisioned concurrency did not become ready",
            )),
        }
    }

    /// Judges one function. None if it is too early to tell. `minute` is given if progress is due.
    async fn look(
        &self,
        function: &Function,
        step: Step,
        started: jiff::Timestamp,
        minute: Option<i64>,
    ) -> Result<Option<Findings>> {
        let (settings, cloudwatch) = (&self.checks(function).settings, &self.prepared.cloudwatch);
        let traffic = match self.alias(function).zip(function.way.as_ref()) {
            Some((alias, way)) if step == Step::Canary => Some(
                cloudwatch
                    .traffic(alias.function, alias.alias, [&way.from, &way.to], started)
                    .await?,
            ),
            _ if settings.alarms.is_empty() => return Ok(Some(Findings::default())),
            _ => None,
        };
        let look = Look {
            alarms: cloudwatch
                .alarms(region_of(&function.arn), &settings.alarms)
                .await?,
            now: cloudwatch.now(),
            traffic,
        };
        let none = BTreeSet::new();
        let watch = Watch {
            started,
            minutes: settings
                .canary
                .map_or(ALARM_MINUTES, |canary| canary.minutes),
            timeout: function.timeout,
            alarms: &settings.alarms,
            red_before: match &self.prepared.standings[&function.name].state {
                ReleaseState::Pending { red_alarms } => red_alarms,
                _ => &none,
            },
        };
        if let Some(minute) = minute {
            let calls = traffic.map(|[_, new]| {
                format!(
                    ": {}, {}",
                    text::count(new.calls as usize, "call"),
                    text::count(new.errors as usize, "error")
                )
            });
            let (name, calls) = (short_name(&function.arn), calls.unwrap_or_default());
            ui::note(format!(
                "Watching version {} of `{name}`, {minute} of {} min{calls}",
                function.version, watch.minutes
            ));
        }
        match watch.judge(&look) {
            Judgement::Wait => Ok(None),
            Judgement::Pass(findings) => Ok(Some(findings)),
            Judgement::Fail(why) => Err(Error::new(why)),
        }
    }

    /// Takes all the aliases back at once, since a cancelled run has only seconds.
    async fn take_back(&self) -> Ending {
        let take_back = async |function: &Function| {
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
        Ending {
            needs_recovery: results.iter().any(Result::is_err),
            sentences: results
                .into_iter()
                .map(|result| result.unwrap_or_else(|why| why))
                .collect(),
            doubts: Vec::new(),
            was_stopped: false,
        }
    }

    fn pass(&mut self) -> Ending {
        let (mut sentences, mut doubts) = (Vec::new(), Vec::new());
        for function in &self.functions {
            let Function {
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
        Ending {
            sentences,
            doubts,
            was_stopped: false,
            needs_recovery: false,
        }
    }

    fn fail(&mut self, index: usize, failure: &ReleaseState) {
        let Function {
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

    fn checks(&self, function: &Function) -> &Checks {
        &self.prepared.checks[&function.name]
    }

    fn alias<'a>(&'a self, function: &'a Function) -> Option<AliasOf<'a>> {
        Some(AliasOf {
            lambda: &self.prepared.lambda,
            function: &function.arn,
            alias: self.checks(function).settings.alias.as_deref()?,
        })
    }
}

/// The version that has a function's newest code and settings.
fn version_of(function: &Instance) -> String {
    let is_managed = function.attributes["capacity_provider_config"][0].is_object();
    match function.text("version") {
        Some(number) if function.attributes["publish"] == true => number.to_owned(),
        // On Managed Instances, `$LATEST` itself cannot be called.
        _ if is_managed => format!("{LATEST}.PUBLISHED"),
        _ => LATEST.to_owned(),
    }
}
