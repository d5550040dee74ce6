//! What the reviewer of a plan is told of a release, and what Terraform must say for one to work.

use std::collections::{BTreeMap, BTreeSet};

use super::due::Due;
use super::planned::{ALIAS, ReleaseResource, of_kind};
use super::watch::ALARM_MINUTES;
use crate::aws::versions::LATEST;
use crate::error::{Error, Result};
use crate::markdown::code;
use crate::name::Name;
use crate::records::record::FullPlan;
use crate::records::release::{RecordedRelease, ReleaseSettings, Standing};
use crate::text;

const PROVISIONED: &str = "aws_lambda_provisioned_concurrency_config";
/// The resources that let something call a function.
const TRIGGERS: [&str; 3] = [
    "aws_lambda_event_source_mapping",
    "aws_lambda_function_url",
    "aws_lambda_permission",
];

/// One function with a `release` table, in one plan.
pub struct ReleaseSubject<'a> {
    pub name: &'a Name,
    pub settings: &'a ReleaseSettings,
    pub function: &'a ReleaseResource<'a>,
    pub full_plan: FullPlan<'a>,
}

impl ReleaseSubject<'_> {
    /// Fails if Terraform would give a version the traffic itself, or take it back. A plan that is not
    /// whole may lack the alias.
    pub fn check(&self, is_whole: bool) -> Result<()> {
        let Some(alias) = &self.settings.alias else {
            return Ok(());
        };
        let (name, function) = (self.name, self.address(self.function));
        let fault = |cause: String, help: &str| {
            let error = Error::new(format!("`{name}` cannot be released through `{alias}`"));
            Err(error.detail(cause).help(help))
        };
        if self.function.after()["publish"] != true {
            return fault(
                format!("`{function}` publishes no versions."),
                "add `publish = true` to it",
            );
        }
        let ignore = "lifecycle { ignore_changes = [function_version, routing_config] }";
        let aliases: Vec<ReleaseResource> = self.aliases().collect();
        if aliases.is_empty() && is_whole {
            let help = format!(
                "add an `{ALIAS}` with `name = \"{alias}\"`, the function's `version`, and `{ignore}`"
            );
            return fault(
                format!("`{function}` has no such alias in this stack."),
                &help,
            );
        }
        for found in &aliases {
            let address = self.address(found);
            let block = self
                .full_plan
                .source
                .and_then(|source| source.block_of(found.resource));
            let is_moved = !found.is_new() && found.differs("function_version");
            let may_be_moved = block.is_some_and(|block| {
                !block.ignores("function_version") || !block.ignores("routing_config")
            });
            if is_moved || may_be_moved {
                return fault(
                    format!("Terraform would move `{address}` itself, before any check."),
                    &format!("add `{ignore}` to it"),
                );
            }
            if found.text("function_version") == Some(LATEST) {
                let help = "point it at the function's `version` and apply that first, then add the release";
                return fault(
                    format!("`{address}` serves {LATEST}, which gets new code before any check."),
                    help,
                );
            }
        }
        let follows_version = |warm: &ReleaseResource| {
            warm.is_unknown("qualifier")
                || warm.after()["qualifier"] == *self.function.before("version")
        };
        if let Some(warm) = self.naming(PROVISIONED).find(follows_version) {
            let cause = format!(
                "`{}` is on the version, so an apply would take the warm capacity from the one that serves.",
                self.address(&warm)
            );
            return fault(
                cause,
                &format!("set its `qualifier` to the alias `{alias}`"),
            );
        }
        Ok(())
    }

    /// For a function whose newest version is kept from the traffic, fails if the plan makes its alias
    /// on any version but the released one.
    pub fn check_new_alias(&self, standing: &Standing) -> Result<()> {
        let (name, Some(alias)) = (self.name, &self.settings.alias) else {
            return Ok(());
        };
        let versions = self
            .function
            .text("arn")
            .and_then(|arn| standing.functions.get(arn));
        let released = versions.and_then(|versions| versions.released.last());
        let released = released.map(|released| released.version.as_str());
        let is_unreleased = |found: ReleaseResource| {
            found.is_new() && (released.is_none() || found.text("function_version") != released)
        };
        if !self.function.is_new() && !self.aliases().any(is_unreleased) {
            return Ok(());
        }
        let help = match released {
            Some(version) => format!(
                "make it with `function_version = \"{version}\"`, which was released; if only its address changes, add a `moved` block"
            ),
            None => {
                format!("release `{name}` first, with a fix or `lambdaseal plan --release {name}`")
            }
        };
        Err(Error::new(format!(
            "Terraform would make the alias `{alias}` of `{name}` on a version that has not been released"
        ))
        .help(help))
    }

    /// A paragraph of Markdown that says how the function is released. `smoke` is the event's path.
    pub fn describe(&self, smoke: Option<&str>) -> String {
        let ReleaseSettings {
            alarms,
            alias,
            canary,
            ..
        } = self.settings;
        let mut sentences = vec![format!("**Release of {}.**", code(self.name.as_str()))];
        if let Some(path) = smoke {
            sentences.push(format!(
                "After the apply, its new version must answer the event in {}.",
                code(path)
            ));
        }
        let alarms: Vec<String> = alarms.iter().map(|name| code(name)).collect();
        let (has_alarms, alarms) = (!alarms.is_empty(), alarms.join(", "));
        let minutes = text::count(
            canary.map_or(ALARM_MINUTES, |canary| canary.minutes) as usize,
            "minute",
        );
        let Some(alias) = alias.as_deref().map(code) else {
            sentences.extend(
                has_alarms.then(|| format!("For {minutes}, no alarm may go off: {alarms}.")),
            );
            sentences.push("It has no alias, so it is live before it is checked.".into());
            return sentences.join(" ");
        };
        match canary {
            _ if self.function.is_new() || self.has_new_alias() => {
                sentences.push(format!(
                    "The alias {alias} is new, so it serves that version from the start."
                ));
                sentences.extend(
                    has_alarms.then(|| format!("For {minutes}, no alarm may go off: {alarms}.")),
                );
            }
            Some(canary) if self.why_all_at_once().is_none() => {
                sentences.push(format!(
                    "It gets {}% of the calls of {alias} for {minutes}, and then all of them.",
                    canary.percent
                ));
                let or_alarm = if has_alarms {
                    format!(", or an alarm goes off ({alarms})")
                } else {
                    String::new()
                };
                sentences.push(format!(
                    "If it fails more calls than the old version{or_alarm}, it is taken back."
                ));
            }
            _ => {
                sentences.push(format!("It gets all the calls of {alias} at once."));
                sentences.extend(has_alarms.then(|| {
                    format!("If an alarm goes off within {minutes} ({alarms}), it is taken back.")
                }));
            }
        }
        sentences.join(" ")
    }

    /// The ways in which the release protects less than its settings suggest, in Markdown.
    pub fn alerts(&self) -> Vec<String> {
        let (Some(alias), false) = (&self.settings.alias, self.function.is_new()) else {
            return Vec::new();
        };
        let (name, mut alerts) = (code(self.name.as_str()), Vec::new());
        if self.has_new_alias() {
            alerts.push(format!(
                "This plan makes the alias {} on the newest version of {name}, so that version is live before it is checked, and is not taken back if it fails.",
                code(alias)
            ));
        } else if let (Some(_), Some(why)) = (self.settings.canary, self.why_all_at_once()) {
            alerts.push(format!(
                "This release of {name} is all at once, with no canary, because {why}."
            ));
        }
        let triggers = TRIGGERS.into_iter().flat_map(|kind| self.naming(kind));
        for trigger in triggers.filter(|trigger| {
            trigger.text("qualifier").is_none() && !trigger.is_unknown("qualifier")
        }) {
            alerts.push(format!(
                "{} names the function and not {}, so its calls get the new code of {name} before any check.",
                code(&self.address(&trigger)),
                code(alias)
            ));
        }
        let triggers = TRIGGERS
            .into_iter()
            .flat_map(|kind| of_kind(self.full_plan.plan, kind));
        for trigger in triggers.filter(|trigger| trigger.follows_version_of(self.function)) {
            alerts.push(format!(
                "{} names the newest version and not {}, so its calls get the new code of {name} before any check.",
                code(&self.address(&trigger)),
                code(alias)
            ));
        }
        alerts
    }

    /// The resources that are the release's alias.
    fn aliases(&self) -> impl Iterator<Item = ReleaseResource<'_>> {
        let wanted = self.settings.alias.as_deref();
        self.naming(ALIAS)
            .filter(move |found| found.text("name") == wanted)
    }

    fn has_new_alias(&self) -> bool {
        self.aliases().any(|found| found.is_new())
    }

    fn why_all_at_once(&self) -> Option<&'static str> {
        if self.function.differs("role") || self.function.differs("dead_letter_config") {
            return Some(OTHER_ROLE);
        }
        let mut warm = self.naming(PROVISIONED);
        warm.any(|warm| warm.text("qualifier") == self.settings.alias.as_deref())
            .then_some(IS_WARM)
    }

    fn naming(&self, kind: &str) -> impl Iterator<Item = ReleaseResource<'_>> {
        of_kind(self.full_plan.plan, kind).filter(|resource| resource.names(self.function))
    }

    fn address(&self, planned: &ReleaseResource) -> String {
        self.full_plan
            .secrets
            .scrub_address(&planned.resource.address)
    }
}

/// The two reasons for which Lambda cannot run a canary.
pub(super) const OTHER_ROLE: &str = "its role or its dead-letter queue changes";
pub(super) const IS_WARM: &str = "its alias has provisioned concurrency";

/// The first function that an apply would release otherwise than was reviewed.
///
/// `records` has what each reviewed plan said, oldest first, and `changed` the functions to which
/// this apply gives a new version. The settings must be those of a plan that showed the release, or of
/// the newest plan.
pub fn first_unreviewed(
    records: &[&BTreeMap<Name, RecordedRelease>],
    now: &BTreeMap<Name, ReleaseSettings>,
    due: &Due,
    changed: &BTreeSet<Name>,
) -> Option<Name> {
    let is_reviewed = |name: &&Name| {
        let all = records.iter().filter_map(|releases| releases.get(*name));
        let shown: Vec<&ReleaseSettings> = all
            .filter(|release| release.shown)
            .map(|release| &release.settings)
            .collect();
        let newest = records
            .last()
            .and_then(|releases| releases.get(*name))
            .map(|release| &release.settings);
        let settings = now.get(*name);
        let is_same =
            settings == newest || settings.is_some_and(|settings| shown.contains(&settings));
        match (due.released.contains(*name), shown.is_empty()) {
            (true, true) => is_same && !changed.contains(*name),
            (false, true) => true,
            (_, false) => is_same,
        }
    };
    changed
        .union(&due.released)
        .find(|name| !is_reviewed(name))
        .cloned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each plan is the alias that its record has, if any, and whether it showed the release.
    fn is_refused(plans: &[(Option<&str>, bool)], now: Option<&str>, changes: bool) -> bool {
        let name = Name::new("orders").unwrap();
        let settings = |alias: &str| ReleaseSettings {
            alias: Some(alias.into()),
            ..Default::default()
        };
        let record = |(alias, shown): &(Option<&str>, bool)| {
            let release = alias.map(|alias| RecordedRelease {
                settings: settings(alias),
                shown: *shown,
                overrides: None,
            });
            release
                .map(|release| (name.clone(), release))
                .into_iter()
                .collect()
        };
        let records: Vec<BTreeMap<_, _>> = plans.iter().map(record).collect();
        let now: BTreeMap<_, _> = now
            .map(|alias| (name.clone(), settings(alias)))
            .into_iter()
            .collect();
        let due = Due {
            released: now.keys().cloned().collect(),
            ..Due::default()
        };
        let changed = changes.then(|| name.clone()).into_iter().collect();
        first_unreviewed(&records.iter().collect::<Vec<_>>(), &now, &due, &changed).is_some()
    }

    #[test]
    fn a_release_has_the_settings_that_a_reviewer_saw() {
        let (a, b) = (Some("a"), Some("b"));
        assert!(!is_refused(&[(a, true)], a, true));
        assert!(!is_refused(&[(a, true), (b, false)], a, true));
        assert!(!is_refused(&[(a, true), (b, false)], b, true));
        assert!(!is_refused(&[(a, true), (None, false)], None, true));
        assert!(!is_refused(&[(a, false)], a, false));
        assert!(!is_refused(&[(None, false)], None, true));
        assert!(is_refused(&[(a, true)], b, true));
        assert!(is_refused(&[(a, true)], None, true));
        assert!(is_refused(&[(None, false)], a, true));
        assert!(is_refused(&[(a, false)], a, true));
    }
}
