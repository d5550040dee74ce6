//! Comparing a stack with what was applied and what was merged. It takes no lock.

mod causes;
mod findings;

use std::collections::BTreeSet;

use self::causes::Causes;
pub use self::findings::DriftFindings;
use crate::aws::lambda::short_name;
use crate::deploy::live::{self, LiveMismatch};
use crate::deploy::plan::{self, Locking, PlanOutcome};
use crate::deploy::plan_source::PlanSource;
use crate::deploy::propose::{self, Proposal, Purpose};
use crate::deploy::{StackContext, artifacts, environment, release};
use crate::digest::Sha256;
use crate::error::Result;
use crate::records::record::FullPlan;
use crate::records::release::ReleaseState;
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::recovery;
use crate::release::served;
use crate::store::Store;
use crate::terraform::tool::State;

/// How the stack's last apply stands.
pub enum LastApply {
    Finished,
    Running,
    Unfinished {
        description: String,
        /// The plan that is still to be finished. None if only a repair is left to do.
        plan_id: Option<Sha256>,
    },
}

pub async fn last_apply(cx: &StackContext<'_>) -> Result<LastApply> {
    let unfinished = recovery::unfinished(&cx.journal, cx.stack).await?;
    if let Some(run) = &unfinished
        && run.is_running(&cx.journal).await?
    {
        return Ok(LastApply::Running);
    }
    let plan_id = recovery::interrupted_plan(&cx.journal, &cx.history).await?;
    let mut description = match (unfinished, plan_id) {
        (Some(run), _) => run.describe(),
        (None, Some(id)) => format!(
            "The apply of plan {} was interrupted and repaired, but not finished.",
            id.short()
        ),
        (None, None) => return Ok(LastApply::Finished),
    };
    for sentence in release::leftover_weights(cx, false).await? {
        description = format!("{description} {sentence}");
    }
    Ok(LastApply::Unfinished {
        description,
        plan_id,
    })
}

/// Plans the checkout and looks at the live code. What it finds before a failure stays in `findings`.
/// If there is drift, returns a recorded plan that undoes it.
pub async fn compare(
    cx: &StackContext<'_>,
    findings: &mut DriftFindings,
) -> Result<Option<(PlanOutcome, Proposal)>> {
    let applied = cx.history.last_attempted().await?;
    let merged = artifacts::changed_since(cx, &applied).await?;
    let planned = plan::run(cx, &PlanSource::checkout(cx), merged, Locking::NoLock).await?;
    let (merged, secrets) = (planned.artifacts(), &planned.saved.secrets);

    let placeholders = merged.values().filter(|artifact| artifact.placeholder);
    let placeholders: Vec<_> = placeholders.filter_map(|code| code.key()).collect();
    let mut causes = causes::causes(&planned.saved.plan, &cx.stack.ignore, &placeholders);
    let hide = |all: &[String]| {
        all.iter()
            .map(|address| secrets.scrub_address(address))
            .collect()
    };
    if environment::awaits_approval(cx).await? {
        findings.awaiting = hide(&std::mem::take(&mut causes.unapplied));
    }
    (findings.outside, findings.unapplied) = (hide(&causes.outside), hide(&causes.unapplied));

    let mut mismatches = Vec::new();
    if let Some(state) = planned.stack.terraform.state().await? {
        let mut expected = merged.clone();
        expected.extend(applied);
        let checked = live::check(
            cx.store.access(),
            &state,
            &stored_artifact::artifacts(&expected),
        )
        .await?;
        mismatches = checked.mismatches;
        findings.unchecked = checked.denied;
        // The plan already shows a function that is gone.
        mismatches.retain(|mismatch| mismatch.live.is_some());
        let described = mismatches
            .iter()
            .map(|mismatch| secrets.scrub(&mismatch.describe()));
        findings.code = described.collect();
        find_unserved(cx, &state, &expected, planned.full_plan(), findings).await?;
        find_missing_keys(&cx.store, &state, findings).await?;
    }

    let mut offer = None;
    if causes != Causes::default() || !mismatches.is_empty() {
        // Where newer code is waiting, the plan itself overwrites what runs.
        let is_current = |mismatch: &&LiveMismatch| {
            let now = merged.get(&mismatch.name);
            now.is_some_and(|now| now.sha256 == mismatch.artifact.sha256)
        };
        let current = mismatches.iter().filter(is_current);
        let purpose = Purpose {
            restores: current.filter_map(LiveMismatch::restore).collect(),
            ..Purpose::default()
        };
        let proposal = propose::run(cx, planned.subject(), purpose).await?;
        findings.plan_id = proposal.id.map(|id| id.to_string());
        offer = Some((planned, proposal));
    }
    // What a plan shows in the middle of an apply is not drift.
    findings.in_progress = cx.history.has_grown().await?;
    Ok(offer)
}

/// Finds the aliases whose callers do not get the code that was applied, and the releases that have
/// not succeeded. It is no drift if a rollback or Terraform itself keeps an alias on an older version.
async fn find_unserved(
    cx: &StackContext<'_>,
    state: &State,
    applied: &StoredArtifacts,
    full_plan: FullPlan<'_>,
    findings: &mut DriftFindings,
) -> Result<()> {
    let standings = cx.releases.standings();
    let reading = served::read(
        cx.store.access(),
        &served::in_state(state, applied),
        applied,
    )
    .await;
    for error in reading.errors {
        if !error.report().is_denial {
            return Err(error);
        }
        findings.unchecked.push(error);
    }
    for alias in &reading.aliases {
        let standing = standings.get(&alias.artifact);
        let released = standing.and_then(|standing| standing.released_through(&alias.arn));
        let is_meant = match released {
            Some(version) => version == alias.version && alias.weights.is_empty(),
            None => !served::is_ignored(full_plan, &alias.arn),
        };
        let moved = released
            .filter(|version| *version != alias.version)
            .map(|version| {
                format!(
                    "`{}` serves version {}, and version {version} was released.",
                    short_name(&alias.arn),
                    alias.version
                )
            });
        let sentence = alias
            .difference()
            .or(moved)
            .map(|text| full_plan.secrets.scrub(&text));
        if is_meant {
            &mut findings.older_aliases
        } else {
            &mut findings.unserved
        }
        .extend(sentence);
    }
    for (name, standing) in standings {
        findings.unserved.extend(match standing.state {
            ReleaseState::Failed { .. } => Some(format!("The last release of `{name}` failed.")),
            ReleaseState::Pending { .. } => {
                Some(format!("The last release of `{name}` did not finish."))
            }
            _ => None,
        });
    }
    Ok(())
}

/// Finds the deployed zips that have gone from the bucket. Lambda keeps its own copy, so nothing fails
/// until a function must be made again.
async fn find_missing_keys(
    store: &Store,
    state: &State,
    findings: &mut DriftFindings,
) -> Result<()> {
    let places = state
        .instances
        .iter()
        .filter_map(|instance| instance.text("s3_bucket").zip(instance.text("s3_key")));
    let ours: BTreeSet<_> = places
        .filter(|(_, key)| store.parse_artifact_key(key).is_some())
        .collect();
    for (bucket, key) in ours {
        let store = store.with_bucket(bucket).await?;
        match store.head(key).await {
            Ok(Some(_)) => {}
            Ok(None) => findings.missing.push(store.locate(key)),
            Err(error) if error.report().is_denial => findings.unchecked.push(error),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
