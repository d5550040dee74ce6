//! The steps that wait: they look at the alias, the alarms and the metrics until there is a verdict.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::{FunctionRollout, LONGEST_WAIT, ReleaseFault, Rollout};
use crate::aws::aliases::Warmth;
use crate::aws::lambda::{region_of, short_name};
use crate::error::{Error, Result};
use crate::records::release::ReleaseState;
use crate::release::machine::Step;
use crate::release::watch::{ALARM_MINUTES, Judgement, Look, Watch, WatchFindings};
use crate::{text, ui};

impl Rollout {
    /// Looks at every function until all have passed in the same look.
    pub(super) async fn watch(&mut self, step: Step, pause: Duration) -> Result<(), ReleaseFault> {
        let watched: Vec<usize> = (0..self.functions.len())
            .filter(|index| self.is_watched(&self.functions[*index], step))
            .collect();
        let (started, began) = (self.prepared.cloudwatch.now(), Instant::now());
        let mut minute_shown = None;
        let red_before =
            |function: &FunctionRollout| match &self.prepared.standings[&function.name].state {
                ReleaseState::Pending { red_alarms } => red_alarms.clone(),
                _ => BTreeSet::new(),
            };
        let mut still_red: Vec<BTreeSet<String>> = self.functions.iter().map(red_before).collect();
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
                    self.look(function, step, started, shown, &mut still_red[index])
                        .await
                };
                passed.extend(look.await.map_err(|error| ReleaseFault::Of(index, error))?);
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

    fn is_watched(&self, function: &FunctionRollout, step: Step) -> bool {
        match &function.way {
            Some(way) => way.canary.is_some() == (step == Step::Canary),
            None => step == Step::Watch,
        }
    }

    /// Whether the alias's provisioned concurrency, if it has any, is ready on the new version.
    async fn is_warm(&self, function: &FunctionRollout, since: Instant) -> Result<bool> {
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
        function: &FunctionRollout,
        step: Step,
        started: jiff::Timestamp,
        minute: Option<i64>,
        still_red: &mut BTreeSet<String>,
    ) -> Result<Option<WatchFindings>> {
        let (settings, cloudwatch) = (&self.checks(function).settings, &self.prepared.cloudwatch);
        let traffic = match self.alias(function).zip(function.way.as_ref()) {
            Some((alias, way)) if step == Step::Canary => Some(
                cloudwatch
                    .traffic(alias.function, alias.alias, [&way.from, &way.to], started)
                    .await?,
            ),
            _ if settings.alarms.is_empty() => return Ok(Some(WatchFindings::default())),
            _ => None,
        };
        let look = Look {
            alarms: cloudwatch
                .alarms(region_of(&function.arn), &settings.alarms)
                .await?,
            now: cloudwatch.now(),
            traffic,
        };
        look.drop_cleared(still_red);
        let watch = Watch {
            started,
            minutes: settings
                .canary
                .map_or(ALARM_MINUTES, |canary| canary.minutes),
            timeout: function.timeout,
            alarms: &settings.alarms,
            red_before: still_red,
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
}
