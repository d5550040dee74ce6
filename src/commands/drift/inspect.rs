//! Looks at one stack, taking no lock unless it is asked to finish a dead apply.

use std::collections::BTreeSet;

use super::findings::Findings;
use crate::commands::deploy::{self, Checkout, Occasion, Request, Session};
use crate::digest::Sha256;
use crate::error::Result;
use crate::package;
use crate::recovery::{self, RepairOptions, drift};
use crate::review::history::History;
use crate::review::live::{self, Mismatch};
use crate::review::stored_artifact::{self, StoredArtifact, StoredArtifacts};
use crate::store::Store;
use crate::terraform::tool::{PlanOptions, State};

pub async fn stack(
    session: &mut Session<'_>,
    recover: bool,
    checkout: &mut Checkout,
    findings: &mut Findings,
) -> Result<()> {
    let unfinished = recovery::unfinished(&session.store, session.stack).await?;
    if let Some(run) = &unfinished
        && run.is_running(&session.store).await?
    {
        findings.in_progress = true;
        return Ok(());
    }
    let plan_id = recovery::interrupted_plan(&session.store, &session.stack.name).await?;
    findings.unfinished = unfinished.map(|run| run.describe()).or(plan_id.map(|id| {
        format!(
            "The apply of plan {} was interrupted and repaired, but not finished.",
            id.short()
        )
    }));
    if findings.unfinished.is_some() {
        if !recover {
            return Ok(());
        }
        finish(session, plan_id, checkout).await?;
        findings.recovered = findings.unfinished.take();
    }
    compare(session, checkout, findings).await?;
    // What a plan shows in the middle of an apply is not drift.
    let history = History::open(&session.store, &session.stack.name).await?;
    findings.in_progress = history.position() != session.history.position();
    Ok(())
}

async fn finish(
    session: &mut Session<'_>,
    plan_id: Option<Sha256>,
    checkout: &mut Checkout,
) -> Result<()> {
    if plan_id.is_some() {
        let request = Request {
            plan_id,
            recover: true,
            ..Request::default()
        };
        return session.apply(&request, checkout).await.result;
    }
    let bench = session.init(session.last_handed().await?).await?;
    let options = RepairOptions {
        artifacts_file: Some(bench.artifacts_file.clone()),
        ..RepairOptions::default()
    };
    recovery::repair(
        &bench.terraform,
        &session.store,
        session.stack,
        session.context,
        &options,
    )
    .await
}

async fn compare(
    session: &Session<'_>,
    checkout: &mut Checkout,
    findings: &mut Findings,
) -> Result<()> {
    let applied = session.last_handed().await?;
    let bench = session
        .init(merged(session, &applied, checkout).await?)
        .await?;
    let options = PlanOptions {
        lock: false,
        ..bench.options()
    };
    let saved = bench.terraform.plan(&options).await?;
    let placeholders = bench
        .artifacts
        .values()
        .filter(|artifact| artifact.placeholder);
    let placeholders: Vec<_> = placeholders
        .filter_map(|artifact| artifact.key.as_deref())
        .collect();
    let causes = drift::causes(&saved.plan, &session.stack.ignore, &placeholders);
    let hide = |addresses: &[String]| {
        addresses
            .iter()
            .map(|one| saved.secrets.scrub_address(one))
            .collect()
    };
    (findings.outside, findings.unapplied) = (hide(&causes.outside), hide(&causes.unapplied));

    let mut mismatches = Vec::new();
    if let Some(state) = bench.terraform.state().await? {
        let mut expected = bench.artifacts.clone();
        expected.extend(applied);
        mismatches = live::mismatches(&state, &stored_artifact::artifacts(&expected)).await?;
        // The plan already shows a function that is gone.
        mismatches.retain(|mismatch| mismatch.live.is_some());
        findings.code = mismatches
            .iter()
            .map(|one| saved.secrets.scrub(&one.describe()))
            .collect();
        findings.missing = missing_keys(&session.store, &state).await?;
    }
    if causes != drift::Causes::default() || !mismatches.is_empty() {
        // Where newer code is waiting, the plan itself overwrites what runs.
        let is_current = |one: &&Mismatch| {
            bench
                .artifacts
                .get(&one.name)
                .is_some_and(|now| now.sha256 == one.artifact.sha256)
        };
        let restores = mismatches
            .iter()
            .filter(is_current)
            .filter_map(Mismatch::restore)
            .collect();
        let occasion = Occasion {
            pull: None,
            restores,
        };
        let fresh = session
            .record_afresh(&saved, bench.artifacts, occasion)
            .await?;
        (findings.plan_id, findings.plan) = (fresh.id, fresh.markdown);
    }
    Ok(())
}

/// The applied artifacts, and new builds of those whose sources have changed. A pin stays.
async fn merged(
    session: &Session<'_>,
    applied: &StoredArtifacts,
    checkout: &mut Checkout,
) -> Result<StoredArtifacts> {
    let project = session.project;
    if project.targets.is_empty() {
        let handed = deploy::handed_on(project, session.stack)?;
        return Ok(if handed.is_empty() {
            applied.clone()
        } else {
            handed
        });
    }
    let sources = checkout.sources(session)?.unwrap_or_default();
    let mut artifacts = applied.clone();
    artifacts.retain(|name, one| {
        sources
            .get(name)
            .is_some_and(|now| one.pinned || one.sources.as_ref() == Some(now))
    });
    let changed = project
        .targets
        .values()
        .filter(|target| !artifacts.contains_key(&target.name));
    let changed: Vec<_> = changed.collect();
    if !changed.is_empty() {
        let built = package::package(project, &changed, &session.store)
            .await?
            .into_iter();
        artifacts.extend(built.map(|(name, one)| (name, StoredArtifact::new(one.artifact))));
    }
    Ok(artifacts)
}

/// Lambda keeps its own copy, so nothing fails until a function must be made again.
async fn missing_keys(store: &Store, state: &State) -> Result<Vec<String>> {
    let places = state
        .instances
        .iter()
        .filter_map(|one| one.text("s3_bucket").zip(one.text("s3_key")));
    let ours: BTreeSet<_> = places
        .filter(|(_, key)| store.parse_artifact_key(key).is_some())
        .collect();
    let mut missing = Vec::new();
    for (bucket, key) in ours {
        let store = store.with_bucket(bucket).await?;
        if store.head(key).await?.is_none() {
            missing.push(store.locate(key));
        }
    }
    Ok(missing)
}
