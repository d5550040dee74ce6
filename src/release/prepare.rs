//! Reads the aliases and alarms before Terraform changes anything, so that a release which cannot work
//! stops the run while that is harmless.

use std::collections::{BTreeMap, BTreeSet};

use super::planned::{PlannedFunctions, ReleaseResource, of_kind};
use crate::aws::Access;
use crate::aws::aliases::Routing;
use crate::aws::cloudwatch::{AlarmState, CloudWatch};
use crate::aws::lambda::{Lambda, short_name};
use crate::aws::versions::LATEST;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::records::release::{
    FunctionChange, ReleaseSettings, ReleaseState, ReleasedVersions, Standing, Standings,
};
use crate::records::stored_artifact::StoredArtifacts;
use crate::terraform::plan::Plan;

const ALARMS: [&str; 2] = [
    "aws_cloudwatch_metric_alarm",
    "aws_cloudwatch_composite_alarm",
];

/// How one artifact's functions are released.
pub struct Checks {
    pub settings: ReleaseSettings,
    /// The smoke event.
    pub event: Option<Vec<u8>>,
    /// Whether someone has asked for it in spite of a pin or a failure.
    pub is_asked: bool,
    /// What this apply gives it.
    pub change: FunctionChange,
}

/// The releases of one apply.
pub struct PreparedReleases<'a> {
    pub checks: BTreeMap<Name, Checks>,
    /// The pinned functions that get a new version, with what the apply gives them.
    pub kept_out: BTreeMap<Name, FunctionChange>,
    pub plan: &'a Plan,
    pub functions: PlannedFunctions<'a>,
    /// What the stack had before this apply.
    pub deployed: StoredArtifacts,
}

/// Releases that nothing stands in the way of.
pub struct Prepared {
    /// What the release log must say before Terraform begins.
    pub standings: Standings,
    pub(super) checks: BTreeMap<Name, Checks>,
    pub(super) kept_out: BTreeSet<Name>,
    /// By function, the version that its alias goes back to.
    pub(super) old_versions: BTreeMap<String, String>,
    pub(super) lambda: Lambda,
    pub(super) cloudwatch: CloudWatch,
}

impl Prepared {
    /// `since` is the number that the log's next entry gets. It changes nothing.
    pub async fn read(
        access: &Access,
        work: PreparedReleases<'_>,
        standings: Standings,
        since: usize,
    ) -> Result<Self> {
        let mut prepared = Self {
            standings,
            checks: BTreeMap::new(),
            kept_out: work.kept_out.keys().cloned().collect(),
            old_versions: BTreeMap::new(),
            lambda: Lambda::new(access, None).await?,
            cloudwatch: CloudWatch::new(access),
        };
        for (name, checks) in &work.checks {
            let standing = prepared.pending(name, checks, &work, since).await;
            let standing = standing.map_err(|error| {
                error
                    .within(format!("cannot release `{name}`"))
                    .detail("Nothing was changed.")
            })?;
            prepared.standings.insert(name.clone(), standing);
        }
        for (name, change) in work.kept_out {
            if let Some(standing) = prepared.standings.get_mut(&name) {
                standing.newest = change;
                standing
                    .functions
                    .values_mut()
                    .for_each(|versions| versions.newest = None);
            }
        }
        prepared.checks = work.checks;
        Ok(prepared)
    }

    /// The functions whose new version a pin keeps from the traffic.
    pub fn kept_out(&self) -> Vec<Name> {
        self.kept_out.iter().cloned().collect()
    }

    /// The standing of an artifact whose release is about to begin.
    async fn pending(
        &mut self,
        name: &Name,
        checks: &Checks,
        work: &PreparedReleases<'_>,
        since: usize,
    ) -> Result<Standing> {
        let (settings, functions) = (&checks.settings, &work.functions[name]);
        let earlier = self.standings.remove(name);
        let failed_code = earlier.as_ref().map(|earlier| earlier.failed_code.clone());
        let changes = functions.iter().any(ReleaseResource::changes);
        let (mut red_alarms, mut all_versions) = (BTreeSet::new(), BTreeMap::new());
        for function in functions {
            red_alarms.extend(self.red_alarms(settings, function, work.plan).await?);
            let (Some(arn), false) = (function.text("arn"), function.is_new()) else {
                continue;
            };
            let known = earlier
                .as_ref()
                .and_then(|earlier| earlier.functions.get(arn));
            let mut versions = known.cloned().unwrap_or_default();
            match &settings.alias {
                Some(alias) => {
                    let old = self.read_alias(arn, alias, settings, function.changes(), &versions);
                    if let Some(old) = old.await? {
                        self.note_released(arn, &old, earlier.as_ref(), &mut versions)
                            .await?;
                        self.old_versions.insert(arn.to_owned(), old);
                    }
                }
                None if versions.released.is_empty() && earlier.is_none() => {
                    if let Some(live) = work.deployed.get(name) {
                        versions.serve(LATEST, FunctionChange::of_unknown_apply(live.sha256));
                    }
                }
                None => {}
            }
            if checks.event.is_some() {
                let old = self.old_versions.get(arn).map_or(LATEST, String::as_str);
                self.lambda.check_may_invoke(arn, old).await?;
            }
            if function.changes() {
                versions.newest = None;
            }
            if checks.is_asked {
                versions.failed = None;
            }
            all_versions.insert(arn.to_owned(), versions);
        }
        let mut newest = checks.change.clone();
        if let Some(earlier) = earlier.filter(|earlier| earlier.state != ReleaseState::Released) {
            newest.pulls.extend(earlier.newest.pulls);
            // An alarm that is red by now may be this very version's doing.
            match earlier.state {
                _ if changes => {}
                ReleaseState::Pending { red_alarms: before } => {
                    red_alarms.retain(|alarm| before.contains(alarm));
                }
                ReleaseState::Failed { .. } if let Some(alarm) = red_alarms.first() => {
                    return Err(Error::refused(format!(
                        "The alarm `{alarm}` is red, so it cannot show that the failed version is sound."
                    ))
                    .help("run this again once the alarm has cleared, or merge a fix or a revert"));
                }
                _ => {}
            }
        }
        Ok(Standing {
            state: ReleaseState::Pending { red_alarms },
            since,
            alias: settings.alias.clone(),
            newest,
            failed_code: failed_code.unwrap_or_default(),
            functions: all_versions,
        })
    }

    /// Finds the version that an alias goes back to if the release fails. None if there is no alias.
    async fn read_alias(
        &self,
        function: &str,
        alias: &str,
        settings: &ReleaseSettings,
        changes: bool,
        versions: &ReleasedVersions,
    ) -> Result<Option<String>> {
        // Terraform is about to make it.
        let Some(found) = self.lambda.alias(function, alias).await? else {
            return Ok(None);
        };
        let Routing { primary, weights } = &found.routing;
        if !weights.is_empty() {
            let name = short_name(function);
            let help = if weights
                .keys()
                .any(|version| Some(version) == versions.newest.as_ref())
            {
                "a release was cut short; run `lambdaseal recover --yes`".to_owned()
            } else {
                format!(
                    "finish that rollout, or end it with `aws lambda update-alias --function-name {name} --name {alias} --routing-config AdditionalVersionWeights={{}}`"
                )
            };
            return Err(
                Error::refused(format!("`{name}:{alias}` serves {}.", found.routing)).help(help),
            );
        }
        self.lambda.warmth(function, alias).await?;
        if settings.canary.is_some() {
            self.cloudwatch
                .traffic(
                    function,
                    alias,
                    [primary; 2].map(String::as_str),
                    self.cloudwatch.now(),
                )
                .await?;
        }
        let last_released = versions.released.last().map(|last| last.version.clone());
        let is_newest = versions.newest.as_ref() == Some(primary);
        Ok(Some(match last_released {
            // An earlier try has moved the alias, and has come to no verdict.
            Some(last) if is_newest && !changes => last,
            _ => primary.clone(),
        }))
    }

    /// Counts the version that an alias is found on as released, so that a rollback can return to it.
    ///
    /// After a release that did not pass, the alias may have been left on that release's version. So
    /// then only a version that was released before counts.
    async fn note_released(
        &self,
        function: &str,
        number: &str,
        earlier: Option<&Standing>,
        versions: &mut ReleasedVersions,
    ) -> Result<()> {
        let was_released = versions.released.iter().any(|old| old.version == number);
        if (was_released || !earlier.is_some_and(Standing::is_unreleased))
            && versions.failed.as_deref() != Some(number)
            && let Some(version) = self.lambda.version(function, number).await?
        {
            versions.serve(number, FunctionChange::of_unknown_apply(version.sha256));
        }
        Ok(())
    }

    /// Fails if an alarm neither exists nor is made by the plan.
    async fn red_alarms(
        &self,
        settings: &ReleaseSettings,
        function: &ReleaseResource<'_>,
        plan: &Plan,
    ) -> Result<Vec<String>> {
        let states = self
            .cloudwatch
            .alarms(function.region(), &settings.alarms)
            .await?;
        let is_made = |name: &str| {
            let mut alarms = ALARMS.into_iter().flat_map(|kind| of_kind(plan, kind));
            alarms.any(|alarm| {
                alarm.is_new() && alarm.text("alarm_name").is_none_or(|made| made == name)
            })
        };
        if let Some(name) = settings
            .alarms
            .iter()
            .find(|name| !states.contains_key(*name) && !is_made(name))
        {
            return Err(Error::new(format!("There is no alarm `{name}` in the function's region."))
                .help("check its name in `alarms`; a composite alarm is found only if `cloudwatch:DescribeAlarms` is allowed on `*`"));
        }
        let red = states
            .into_iter()
            .filter(|(_, state)| *state == AlarmState::Red);
        Ok(red.map(|(name, _)| name).collect())
    }
}
