//! Works out which releases a plan brings about, in the same way for its review and for its apply.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::{Release, relative};
use crate::deploy::artifacts::UNPIN_LABEL;
use crate::deploy::plan::MadePlan;
use crate::deploy::{StackContext, merges};
use crate::digest::Sha256;
use crate::error::{Context as _, Error, Result};
use crate::gate::{Refusal, Review};
use crate::markdown::code;
use crate::name::Name;
use crate::records::record::{Record, mode};
use crate::records::release::{
    RecordedRelease, ReleaseSettings, ReleaseState, Standing, Standings,
};
use crate::records::stored_artifact::{ArtifactRole, StoredArtifact};
use crate::release::due::{self, Candidate, Due};
use crate::release::planned::{self, PlannedFunctions, ReleaseResource};
use crate::release::review;
use crate::text;

/// The most that Lambda takes in one call.
const MOST_EVENT_BYTES: u64 = 6 << 20;

/// The releases of one plan.
pub struct PlannedReleases<'a> {
    pub(super) functions: PlannedFunctions<'a>,
    pub(super) settings: BTreeMap<Name, ReleaseSettings>,
    pub(super) events: BTreeMap<Name, Vec<u8>>,
    /// The functions that someone has asked for in spite of a pin or a failure.
    pub(super) asked: BTreeSet<Name>,
    pub(super) due: Due,
}

/// What a plan's record and its comment say of its releases. The texts are Markdown.
#[derive(Default)]
pub struct Shown {
    pub recorded: BTreeMap<Name, RecordedRelease>,
    pub alerts: Vec<String>,
    pub notes: Vec<String>,
}

impl<'a> PlannedReleases<'a> {
    /// The releases of a fresh plan that is about to be applied. The refusal is for one that no reviewer saw.
    pub fn of_apply(
        cx: &StackContext<'_>,
        subject: MadePlan<'a>,
        review: &Review,
    ) -> Result<Result<Self, Refusal>> {
        let records: Vec<_> = review
            .plans
            .iter()
            .map(|plan| &plan.record.about.releases)
            .collect();
        let standings = cx.releases.standings();
        let is_asked = |name: &Name, _| {
            review
                .plans
                .iter()
                .any(|plan| overrides(&plan.record, name, &standings))
        };
        let intent = Self::new(cx, subject, is_asked)?;
        intent.check_new_aliases(subject, &standings)?;
        Ok(
            match review::first_unreviewed(
                &records,
                &intent.settings,
                &intent.due,
                &intent.changed(),
            ) {
                Some(name) => Err(Refusal::OtherRelease(name)),
                None => Ok(intent),
            },
        )
    }

    /// The releases of a plan that nobody has asked anything of.
    pub fn unasked(cx: &StackContext<'_>, subject: MadePlan<'a>) -> Result<Self> {
        Self::new(cx, subject, |_, _| false)
    }

    /// The first function that is released.
    pub fn first_released(&self) -> Option<&Name> {
        self.due.released.first()
    }

    /// `is_asked` is given each function's name, and whether the plan changes it.
    fn new(
        cx: &StackContext<'_>,
        subject: MadePlan<'a>,
        is_asked: impl Fn(&Name, bool) -> bool,
    ) -> Result<Self> {
        let MadePlan {
            full_plan,
            artifacts,
            source,
        } = subject;
        let functions = planned::functions(full_plan.plan, artifacts);
        let is_sent = |artifact: &&StoredArtifact| {
            source.is_rollback && artifact.role == ArtifactRole::Deployed
        };
        let mut sent = artifacts.values().filter(is_sent).peekable();
        let goes_back = sent.peek().is_some()
            && sent.all(|artifact| artifact.undoes.is_some() && artifact.ends_pin.is_none());
        let (mut settings, mut events, mut candidates) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let standings = cx.releases.standings();
        for (name, release) in &cx.stack.releases {
            let Some(functions) = functions.get(name) else {
                continue;
            };
            let artifact = &artifacts[name];
            let changes = functions.iter().any(ReleaseResource::changes);
            // The rollback of one function must not take up the unfinished release of another.
            if goes_back && !changes && !is_sent(&artifact) {
                continue;
            }
            // Checks must not stop a rollback, and today's smoke event may be beyond the old code.
            // But a layer's rollback may publish code that has never passed them.
            let has_unreleased_code =
                !is_sent(&artifact) && standings.get(name).is_some_and(Standing::is_unreleased);
            let unchecked = Release {
                alias: release.alias.clone(),
                ..Release::default()
            };
            let release = if goes_back && !has_unreleased_code {
                &unchecked
            } else {
                release
            };
            let event = read_event(name, release)?;
            let Release {
                alarms,
                alias,
                canary,
                ..
            } = release.clone();
            let smoke = event.as_ref().map(Sha256::of);
            settings.insert(
                name.clone(),
                ReleaseSettings {
                    smoke,
                    alarms,
                    alias,
                    canary,
                },
            );
            events.extend(event.map(|event| (name.clone(), event)));
            let is_asked = is_asked(name, changes) || is_sent(&artifact);
            candidates.insert(
                name.clone(),
                Candidate {
                    sha256: artifact.sha256,
                    changes,
                    is_asked,
                },
            );
        }
        let asked = candidates
            .iter()
            .filter(|(_, candidate)| candidate.is_asked);
        Ok(Self {
            asked: asked.map(|(name, _)| name.clone()).collect(),
            due: due::decide(&candidates, &standings),
            functions,
            settings,
            events,
        })
    }

    /// Fails if Terraform would make an alias on a version that is not to have the traffic.
    fn check_new_aliases(&self, plan: MadePlan<'_>, standings: &Standings) -> Result<()> {
        for (name, settings) in &self.settings {
            let Some(standing) = standings.get(name) else {
                continue;
            };
            if standing.state == ReleaseState::Released || self.due.released.contains(name) {
                continue;
            }
            for function in &self.functions[name] {
                let subject = review::ReleaseSubject {
                    name,
                    settings,
                    function,
                    full_plan: plan.full_plan,
                };
                subject.check_new_alias(standing)?;
            }
        }
        Ok(())
    }

    /// The artifacts whose functions get a new version, with or without a `release` table.
    pub(super) fn changed(&self) -> BTreeSet<Name> {
        let changed = self
            .functions
            .iter()
            .filter(|(_, functions)| functions.iter().any(ReleaseResource::changes));
        changed.map(|(name, _)| name.clone()).collect()
    }
}

/// Checks that a plan's releases can work, and says what they will do. `requested` are the functions
/// that `--release` names.
pub async fn for_plan(
    cx: &StackContext<'_>,
    subject: MadePlan<'_>,
    pull: Option<u64>,
    requested: &[Name],
) -> Result<Shown> {
    let (standings, full_plan) = (cx.releases.standings(), subject.full_plan);
    let stack = &cx.stack.name;
    if let Some(name) = requested
        .iter()
        .find(|name| !cx.stack.releases.contains_key(*name))
    {
        return Err(
            Error::usage(format!("`{name}` has no release on `{stack}`")).help(format!(
                "check the name, or add `[stacks.{stack}.release.{name}]` to the config"
            )),
        );
    }
    if cx.stack.releases.is_empty() || full_plan.plan.errored {
        return Ok(Shown::default());
    }
    let (has_label, by_merges) = requests(cx, pull, &standings).await?;
    let is_asked = |name: &Name, changes| {
        requested.contains(name) || by_merges.contains(name) || (changes && has_label)
    };
    let intent = PlannedReleases::new(cx, subject, is_asked)?;
    intent.check_new_aliases(subject, &standings)?;
    let is_whole = mode::is_whole(&subject.source.mode()) && !full_plan.plan.incomplete;
    let mut shown = Shown::default();
    for (name, release) in &cx.stack.releases {
        let Some(settings) = intent.settings.get(name) else {
            if is_whole && !subject.source.is_rollback {
                return Err(Error::new(format!("`{name}` has a release, and no function of `{}` has its code", cx.stack.name))
                    .help(format!("give a function the key of that artifact, or remove `[stacks.{}.release.{name}]`", cx.stack.name)));
            }
            continue;
        };
        let is_released = intent.due.released.contains(name);
        let smoke = settings.smoke.and(release.smoke.as_ref());
        let smoke = smoke.map(|path| relative(path, &cx.run.project.root));
        for function in &intent.functions[name] {
            let subject = review::ReleaseSubject {
                name,
                settings,
                function,
                full_plan,
            };
            subject.check(is_whole)?;
            if is_released {
                shown.notes.push(subject.describe(smoke.as_deref()));
                shown.alerts.extend(subject.alerts());
            }
        }
        let standing = standings
            .get(name)
            .filter(|standing| standing.state != ReleaseState::Released);
        shown
            .alerts
            .extend(standing.and_then(|standing| alert(cx, name, &standing.state, &intent)));
        let recorded = RecordedRelease {
            settings: settings.clone(),
            shown: is_released,
            overrides: intent.asked.contains(name).then(|| since(name, &standings)),
        };
        shown.recorded.insert(name.clone(), recorded);
    }
    shown.notes.dedup();
    shown.alerts.dedup();
    Ok(shown)
}

/// Whether the pull request has the label, and the pins that the waiting merges end.
async fn requests(
    cx: &StackContext<'_>,
    pull: Option<u64>,
    standings: &Standings,
) -> Result<(bool, BTreeSet<Name>)> {
    if standings
        .values()
        .all(|standing| standing.state != ReleaseState::Pinned)
    {
        return Ok((false, BTreeSet::new()));
    }
    let pull = match pull {
        Some(number) => cx.run.pull(number).await?,
        None => None,
    };
    let waiting = merges::waiting_below(cx, pull.as_ref()).await?;
    let is_ended = |name: &&Name| {
        waiting
            .plans()
            .any(|plan| overrides(&plan.record, name, standings))
    };
    let has_label = pull.is_some_and(|pull| pull.has_label(UNPIN_LABEL));
    Ok((
        has_label,
        standings.keys().filter(is_ended).cloned().collect(),
    ))
}

/// Whether a record asks for a release in spite of the function's present standing.
fn overrides(record: &Record, name: &Name, standings: &Standings) -> bool {
    let recorded = record.about.releases.get(name);
    recorded.is_some_and(|release| release.overrides == Some(since(name, standings)))
}

/// The number of the log entry that began a function's standing, or 0 if it has none.
fn since(name: &Name, standings: &Standings) -> usize {
    standings.get(name).map_or(0, |standing| standing.since)
}

/// What a reviewer should know of a function whose newest version does not have the traffic.
fn alert(
    cx: &StackContext<'_>,
    name: &Name,
    state: &ReleaseState,
    intent: &PlannedReleases,
) -> Option<String> {
    let (shown, label) = (code(name.as_str()), code(UNPIN_LABEL));
    let (is_released, changes) = (
        intent.due.released.contains(name),
        intent.changed().contains(name),
    );
    let command = code(&format!(
        "lambdaseal plan --stack {} --release {name}",
        cx.stack.name
    ));
    Some(match (state, is_released, changes) {
        (ReleaseState::Pinned, true, _) => {
            format!("This plan ends the pin of {shown}, and releases its newest version.")
        }
        (ReleaseState::Pinned, false, true) => {
            format!(
                "This change to {shown} is not released, because a rollback has pinned its alias. To end the pin and release it, add the label {label}."
            )
        }
        (ReleaseState::Pinned, false, false) => {
            format!(
                "A rollback has pinned the alias of {shown}. The label {label} on a pull request that changes it ends the pin, and so does {command}."
            )
        }
        (ReleaseState::Failed { .. }, true, false) => {
            format!("This plan releases the version of {shown} that has failed its checks before.")
        }
        (ReleaseState::Failed { .. }, false, _) => {
            format!("The last release of {shown} failed, and this plan does not mend it.")
        }
        (_, true, false) => format!(
            "This plan also releases the version of {shown} that an earlier apply has published."
        ),
        _ => return None,
    })
}

fn read_event(name: &Name, release: &Release) -> Result<Option<Vec<u8>>> {
    let Some(path) = &release.smoke else {
        return Ok(None);
    };
    let read = || {
        // Git may give a checkout either kind of line end, and the hash must not depend on that.
        let event = text::read(path, MOST_EVENT_BYTES)?.replace("\r\n", "\n");
        serde_json::from_str::<serde::de::IgnoredAny>(&event)
            .context(|| format!("{} is not JSON", path.display()))?;
        Result::<_>::Ok(event.into_bytes())
    };
    read().map(Some).map_err(|error| {
        error
            .within(format!("cannot read the smoke event of `{name}`"))
            .help("set `smoke` to a JSON file, with a path that starts at the config's folder")
    })
}
