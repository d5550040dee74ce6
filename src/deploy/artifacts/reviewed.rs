//! The code that applying a review deploys.

use futures_util::{StreamExt, TryStreamExt, stream};
use tracing::debug;

use super::active_pins;
use super::built::{build, sources};
use super::confirm::proved_code;
use crate::deploy::StackContext;
use crate::deploy::facts::has_known_inputs;
use crate::error::Result;
use crate::gate::{Refusal, Review, Stop};
use crate::name::Name;
use crate::records::entry::HistoryEntry;
use crate::records::record::Record;
use crate::records::stored_artifact::{self, ArtifactRole, StoredArtifact, StoredArtifacts};
use crate::ui;

const CHECKS_AT_ONCE: usize = 16;

/// The artifacts for a review's apply, each checked against its hash. `resumes` is the start of the
/// unfinished apply that was named by its id.
pub async fn reviewed(
    cx: &StackContext<'_>,
    review: &Review,
    resumes: Option<&HistoryEntry>,
) -> Result<StoredArtifacts, Stop> {
    let (record, deployed) = (&review.record().about, cx.history.deployed().await?);
    let mut artifacts = match (resumes, record.pull) {
        (Some(start), _) => start.artifacts.clone(),
        // Its reviewer chose this very code, whatever is checked out.
        (None, None) => record.artifacts.clone(),
        (None, Some(_)) => {
            let mut merged = merged(cx, review, &deployed).await?;
            active_pins::hold_reviewed_pins(cx, review, &mut merged).await?;
            merged
        }
    };
    let is_sent = |name: &Name, artifact: &StoredArtifact| {
        let is_restored = record
            .restores
            .iter()
            .any(|restore| restore.artifact == *name);
        let is_new = deployed
            .get(name)
            .is_none_or(|old| old.sha256 != artifact.sha256);
        is_restored
            || artifact.role == ArtifactRole::Deployed
            || (is_new && artifact.role == ArtifactRole::Kept)
    };
    let mut used = artifacts.clone();
    used.retain(|name, code| code.role != ArtifactRole::Unused || is_sent(name, code));
    for name in missing(cx, &used).await? {
        if is_sent(&name, &artifacts[&name]) {
            let rebuilt = rebuild(cx, &name, &artifacts[&name]).await?;
            artifacts.insert(name, rebuilt);
        }
    }
    Ok(artifacts)
}

/// The checkout's code. It is taken from the review or the history wherever they have it, and built
/// otherwise. The digest of a function's sources is only a shortcut: the gate goes by the zip's hash.
async fn merged(
    cx: &StackContext<'_>,
    review: &Review,
    deployed: &StoredArtifacts,
) -> Result<StoredArtifacts, Stop> {
    let Some(digests) = sources(cx)? else {
        return Ok(combined(review));
    };
    let tree = cx.run.tree();
    let (mut artifacts, mut to_build) = (StoredArtifacts::new(), Vec::new());
    for (name, digest) in &digests {
        if let Some(pin) = pin_over(review, deployed, name, digest) {
            artifacts.insert(name.clone(), pin);
            continue;
        }
        let in_record = |record: &'_ Record| {
            record
                .about
                .artifacts
                .get(name)
                .filter(|code| !code.pinned)
                .cloned()
        };
        let sent = review
            .records()
            .filter(|record| record.changes.code.contains_key(name));
        let sent: Vec<StoredArtifact> = sent.filter_map(in_record).collect();
        let planned: Vec<StoredArtifact> = review.records().filter_map(in_record).collect();
        let is_unused = sent.is_empty()
            && planned.iter().map(|code| code.role).max() == Some(ArtifactRole::Unused);
        // The same sources can give other bytes, so what runs comes before what a plan only kept.
        let known: Vec<&StoredArtifact> = sent
            .iter()
            .chain(deployed.get(name))
            .chain(&planned)
            .collect();
        let matching = known
            .iter()
            .copied()
            .find(|code| code.sources.as_ref() == Some(digest));
        let of_same_tree = review
            .records()
            .find(|record| tree.is_some() && record.about.tree == tree);
        let in_doubt = cx
            .run
            .project
            .targets
            .get(name)
            .filter(|target| !has_known_inputs(target));
        let chosen = match (matching, in_doubt) {
            _ if is_unused => matching.unwrap_or(&planned[0]).clone(),
            (Some(code), None) => code.clone(),
            (Some(code), Some(target)) => match of_same_tree.and_then(in_record) {
                Some(code) => code,
                None => proved_code(cx, target, &known)
                    .await
                    .unwrap_or_else(|| code.clone()),
            },
            (None, _) => {
                debug!("`{name}` is built, because no reviewed or deployed zip has its sources");
                to_build.push(name.clone());
                continue;
            }
        };
        artifacts.insert(name.clone(), chosen.unpinned());
    }
    match build(cx, &to_build).await {
        Ok(built) => artifacts.extend(stored_artifact::stored(built)),
        Err(error) => {
            // The sources differ, and nothing shows that the code does not.
            let refusal = review
                .refuse_other_sources(&to_build)
                .ok_or_else(|| error.clone())?;
            ui::warn(error);
            return Err(refusal.into());
        }
    }
    Ok(artifacts)
}

/// The stack's pin of a function, if it is known to keep out these sources, which then need no build.
fn pin_over(
    review: &Review,
    deployed: &StoredArtifacts,
    name: &Name,
    sources: &String,
) -> Option<StoredArtifact> {
    let pin = deployed.get(name).filter(|code| code.pinned)?;
    if active_pins::is_ended_by(review, name, pin) || pin.sources.as_ref() == Some(sources) {
        return None;
    }
    let planned = review
        .records()
        .filter_map(|record| record.about.artifacts.get(name));
    let mut kept_out = planned.chain([pin]).flat_map(|code| &code.pinned_over);
    let kept_out = kept_out
        .find(|code| code.sources.as_ref() == Some(sources) && code.sha256 != pin.sha256)?;
    Some(StoredArtifact {
        pinned_over: Some(kept_out.clone()),
        role: ArtifactRole::Kept,
        ..pin.clone()
    })
}

/// The artifacts of all the plans: of each, the newest that a plan deploys.
pub fn combined(review: &Review) -> StoredArtifacts {
    let mut all = StoredArtifacts::new();
    for record in review.records().rev() {
        for (name, artifact) in &record.about.artifacts {
            if record.changes.code.contains_key(name) || !review.deploys(name) {
                all.insert(name.clone(), artifact.clone());
            }
        }
    }
    all
}

/// The artifacts that have gone from the store. It fails if one has other bytes than its key says.
async fn missing(cx: &StackContext<'_>, artifacts: &StoredArtifacts) -> Result<Vec<Name>> {
    let checks = stream::iter(artifacts).map(|(name, artifact)| async move {
        let Some(zip) = artifact.zip() else {
            return Ok(None);
        };
        let store = match &zip.bucket {
            Some(bucket) => cx.store.with_bucket(bucket).await?,
            None => cx.store.clone(),
        };
        let found = store.verify(&zip.key, &artifact.sha256).await?;
        Ok(found.is_none().then(|| name.clone()))
    });
    let found: Result<Vec<_>> = checks.buffered(CHECKS_AT_ONCE).try_collect().await;
    Ok(found?.into_iter().flatten().collect())
}

async fn rebuild(
    cx: &StackContext<'_>,
    name: &Name,
    lost: &StoredArtifact,
) -> Result<StoredArtifact, Stop> {
    let hash = lost.short();
    ui::warn(format!(
        "`{name}` {hash} has gone from the store; building it again"
    ));
    let built = stored_artifact::stored(build(cx, std::slice::from_ref(name)).await?).remove(name);
    let Some(built) = built.filter(|built| built.sha256 == lost.sha256) else {
        let name = name.clone();
        return Err(Refusal::CodeLost { name, hash }.into());
    };
    let version_id = built.zip().and_then(|zip| zip.version_id.clone());
    Ok(StoredArtifact {
        artifact: lost.artifact().stored_in(&cx.store, name, version_id),
        ..lost.clone()
    })
}
