//! The part of an apply that releases functions: one step before Terraform, and the rest after it.

use std::collections::BTreeSet;

use super::{PlannedReleases, note};
use crate::deploy::StackContext;
use crate::deploy::plan::PlanOutcome;
use crate::deploy::timeline::Timeline;
use crate::digest::Sha256;
use crate::error::{Error, Exit, Result};
use crate::gate::Review;
use crate::name::Name;
use crate::records::release::{FunctionChange, ReleaseState};
use crate::recovery::Leased;
use crate::release::{self, Checks, Pace, Prepared, PreparedReleases, Rollout};
use crate::terraform::tool::cancel;
use crate::{text, ui};

/// What the releases of an apply have done.
#[derive(Default)]
pub struct Released {
    /// Sentences for the pull request, which have been logged.
    pub sentences: Vec<String>,
    /// The functions whose new version a pin keeps from the traffic.
    pub kept_out: Vec<Name>,
    /// Whether a version has been checked, which even an empty plan may bring about.
    pub has_checked: bool,
}

/// Reads all that the releases need, and fails if they cannot work. None if there are none.
pub async fn prepare(
    cx: &StackContext<'_>,
    timeline: &Timeline,
    review: &Review,
    planned: &PlanOutcome,
    mut intent: PlannedReleases<'_>,
) -> Result<Option<Prepared>> {
    if intent.due.released.is_empty() && intent.due.kept_out.is_empty() {
        // A plan that touches an alias writes back the version that it read, which would undo a rollback.
        if !cx.stack.releases.is_empty() {
            cx.releases.require_unchanged().await?;
        }
        return Ok(None);
    }
    let change = |name: &Name| {
        let records = review.plans.iter().map(|plan| &plan.record);
        let changing = records.filter(|record| record.changes.code.contains_key(name));
        let mut pulls: BTreeSet<u64> = changing.filter_map(|record| record.about.pull).collect();
        if pulls.is_empty() {
            pulls.extend(
                review
                    .record()
                    .about
                    .pull
                    .or(timeline.destination.as_ref().and_then(|to| to.pull)),
            );
        }
        // The apply adds one entry for its start, and then one for its end.
        let entry = cx.history.position() + 2;
        FunctionChange {
            sha256: planned.artifacts()[name].sha256,
            entry,
            pulls,
        }
    };
    let checks = intent.due.released.iter().map(|name| {
        let checks = Checks {
            settings: intent.settings[name].clone(),
            event: intent.events.remove(name),
            is_asked: intent.asked.contains(name),
            change: change(name),
        };
        (name.clone(), checks)
    });
    let work = PreparedReleases {
        checks: checks.collect(),
        kept_out: intent
            .due
            .kept_out
            .iter()
            .map(|name| (name.clone(), change(name)))
            .collect(),
        plan: &planned.saved.plan,
        functions: intent.functions,
        deployed: cx.history.deployed().await?,
    };
    let (standings, since) = (cx.releases.standings(), cx.releases.position() + 1);
    Prepared::read(cx.store.access(), work, standings, since)
        .await
        .map(Some)
}

/// Checks the versions that Terraform has published, and gives them the traffic. A failed check is no
/// error here: it goes into the release log, where [`failure`] finds it.
pub async fn run(
    cx: &StackContext<'_>,
    timeline: &Timeline,
    review: &Review,
    planned: &PlanOutcome,
    prepared: Prepared,
) -> Result<Released> {
    let (terraform, kept_out) = (&planned.stack.terraform, prepared.kept_out());
    let unfinished = |error: Error| {
        error
            .within("Terraform has made its changes, but the release did not finish")
            .with_exit(Exit::Failed)
            .help("run the same apply again; add `--recover` if it asks for that")
    };
    let release = async {
        let state = terraform
            .state()
            .await?
            .ok_or_else(|| Error::new("the stack has no state"))?;
        let mut secrets = planned.saved.secrets.clone();
        state.add_secrets(&planned.saved.plan, &mut secrets);
        let mut rollout = Rollout::new(prepared, &state, planned.artifacts(), secrets.clone());
        note(cx, rollout.standings().clone(), Vec::new()).await?;

        let lease = Leased::begin(
            &cx.journal,
            cx.stack,
            terraform,
            &cx.run.workflow,
            review.id(),
        )
        .await?;
        let stop = async {
            tokio::select! {
                () = cancel::requested() => {}
                () = lease.lost() => {}
            }
        };
        let pace = Pace {
            pause: lease.heartbeat(),
            stop,
        };
        let ending = rollout
            .run(pace, review.id(), timeline.checkout.as_deref())
            .await;
        let scrub = |sentences: &[String]| {
            sentences
                .iter()
                .map(|text| secrets.scrub(text))
                .collect::<Vec<_>>()
        };
        let (sentences, doubts) = (scrub(&ending.sentences), scrub(&ending.doubts));
        let noted = if ending.was_stopped {
            let error = Error::new("The run was cancelled, or has lost its lease.");
            Err(sentences.iter().fold(error, Error::detail))
        } else {
            note(cx, rollout.standings().clone(), Vec::new()).await
        };
        lease.finish(ending.needs_recovery).await;
        noted?;
        sentences.iter().for_each(ui::note);
        doubts.iter().for_each(ui::warn);
        Ok(Released {
            has_checked: !sentences.is_empty(),
            sentences: [sentences, doubts].concat(),
            kept_out,
        })
    };
    release.await.map_err(unfinished)
}

/// The error of a release that has failed under this plan or at this commit, and has not been mended.
pub fn failure(
    cx: &StackContext<'_>,
    plan: Option<Sha256>,
    checkout: Option<&str>,
) -> Option<Error> {
    cx.releases.standings().into_iter().find_map(|(name, standing)| {
        let ReleaseState::Failed { reason, plan_id, commit } = &standing.state else {
            return None;
        };
        let is_at_commit = commit.is_some() && commit.as_deref() == checkout;
        if !is_at_commit && plan != Some(*plan_id) {
            return None;
        }
        let stack = &cx.stack.name;
        let has_older_code = standing.released_code().is_some_and(|code| code != standing.newest.sha256);
        let way_back = if standing.alias.is_none() && has_older_code {
            format!("to go back now, run `lambdaseal rollback {name} --stack {stack} --yes`; then merge a fix or a revert")
        } else {
            "merge a fix or a revert".to_owned()
        };
        let error = Error::new(format!("the release of `{name}` failed on `{stack}`"))
            .with_exit(Exit::Unhealthy)
            .detail(reason)
            .detail(format!("Terraform has made all the changes of plan {}.", plan_id.short()));
        Some(error.help(format!(
            "{way_back}\nhelp: if the version is sound, run `lambdaseal plan --stack {stack} --release {name}` and apply its id"
        )))
    })
}

/// Warns of each alias that serves other code than the stack has now, and returns those sentences.
pub async fn served(cx: &StackContext<'_>, planned: &PlanOutcome) -> Result<Vec<String>> {
    let (plan, artifacts) = (&planned.saved.plan, planned.artifacts());
    let mut aliases = release::served::in_plan(plan, artifacts);
    if release::served::makes_alias(plan) {
        aliases.extend(
            cx.history
                .last()
                .await?
                .into_iter()
                .flat_map(|last| last.aliases),
        );
    }
    let reading = release::served::read(cx.store.access(), &aliases, artifacts).await;
    reading.errors.iter().for_each(ui::warn);
    let differences = reading
        .aliases
        .iter()
        .filter_map(|alias| alias.difference());
    let mut sentences: Vec<String> = differences
        .map(|text| planned.saved.secrets.scrub(&text))
        .collect();
    for (name, standing) in cx.releases.standings() {
        if let ReleaseState::Failed { .. } = standing.state {
            sentences.push(format!(
                "The last release of `{name}` failed, and has not been mended."
            ));
        }
    }
    sentences.iter().for_each(ui::warn);
    if !reading.errors.is_empty() {
        let functions = text::count(reading.errors.len(), "function");
        sentences.push(format!("The aliases of {functions} could not be read."));
    }
    Ok(sentences)
}
