//! The code that applying a review deploys.

use futures_util::{StreamExt, TryStreamExt, stream};
use tracing::debug;

use super::confirm::{has_known_inputs, proved_code};
use super::{build, sources};
use crate::deploy::StackContext;
use crate::error::Result;
use crate::gate::{Refusal, Review, Stop};
use crate::name::Name;
use crate::package::Form;
use crate::records::selection::{self, Candidate, Choice, Sources};
use crate::records::stored_artifact::{self, Role, StoredArtifact, StoredArtifacts};
use crate::ui;

const CHECKS_AT_ONCE: usize = 16;

/// The artifacts for a review's apply, each checked against its hash.
pub async fn reviewed(cx: &StackContext<'_>, review: &Review) -> Result<StoredArtifacts, Stop> {
    let (record, deployed) = (review.record(), cx.history.deployed().await?);
    let mut artifacts = match (&review.resumes, record.pull) {
        (Some(start), _) => start.artifacts.clone(),
        // Its reviewer chose this very code, whatever is checked out.
        (None, None) => record.artifacts.clone(),
        (None, Some(_)) => merged(cx, review, &deployed).await?,
    };
    let is_sent = |name: &Name, artifact: &StoredArtifact| {
        let is_restored = record.restores.iter().any(|one| one.artifact == *name);
        let is_new = deployed
            .get(name)
            .is_none_or(|old| old.sha256 != artifact.sha256);
        is_restored || artifact.role == Role::Deployed || (is_new && artifact.role == Role::Kept)
    };
    let mut used = artifacts.clone();
    used.retain(|name, one| one.role != Role::Unused || is_sent(name, one));
    for name in missing(cx, &used).await? {
        if is_sent(&name, &artifacts[&name]) {
            let rebuilt = rebuild(cx, &name, &artifacts[&name]).await?;
            artifacts.insert(name, rebuilt);
        }
    }
    Ok(artifacts)
}

/// The checkout's code. It is taken from the review or the history wherever they have it, and it
/// is refused where a review deploys other code.
async fn merged(
    cx: &StackContext<'_>,
    review: &Review,
    deployed: &StoredArtifacts,
) -> Result<StoredArtifacts, Stop> {
    let Some(digests) = sources(cx)? else {
        return Ok(combined(review));
    };
    let tree = cx.run.tree();
    let candidates = |name: &Name| -> Vec<Candidate<'_>> {
        let reviewed = review.current.iter().filter_map(|plan| {
            let artifact = plan.record.artifacts.get(name).filter(|one| !one.pinned)?;
            Some(Candidate {
                artifact,
                role: Some(artifact.role),
                is_same_tree: tree.is_some() && plan.record.tree == tree,
            })
        });
        let running = deployed.get(name).map(|artifact| Candidate {
            artifact,
            role: None,
            is_same_tree: false,
        });
        reviewed.chain(running).collect()
    };
    let is_under_review = |name: &Name| {
        !review.accepts_merged_code
            && candidates(name)
                .iter()
                .any(|one| one.role == Some(Role::Deployed))
    };

    let (mut artifacts, mut to_build) = (StoredArtifacts::new(), Vec::new());
    for (name, digest) in &digests {
        let (target, known) = (cx.run.project.targets.get(name), candidates(name));
        let is_complete = target.is_none_or(has_known_inputs);
        let chosen = match (
            selection::choose(
                Sources {
                    digest,
                    is_complete,
                },
                &known,
            ),
            target,
        ) {
            (Choice::Confirm(one), Some(target)) => {
                let known = Vec::from_iter(known.iter().map(|one| one.artifact));
                proved_code(cx, target, &known)
                    .await
                    .unwrap_or_else(|| one.clone())
            }
            (Choice::Use(one) | Choice::Confirm(one), _) => one.clone(),
            (Choice::Build, _) => {
                debug!("`{name}` is built, because no reviewed or deployed zip has its sources");
                to_build.push(name.clone());
                continue;
            }
        };
        // A pin ends once the sources have caught up with it.
        artifacts.insert(name.clone(), chosen.unpinned());
    }
    match build(cx, &to_build).await {
        Ok(built) => artifacts.extend(stored_artifact::stored(built)),
        // The sources differ, and nothing shows that the code does not.
        Err(error) if to_build.iter().any(is_under_review) => ui::warn(error),
        Err(error) => return Err(error.into()),
    }

    let is_known = |name: &Name| match artifacts.get(name) {
        Some(merged) => candidates(name)
            .iter()
            .any(|one| one.artifact.sha256 == merged.sha256),
        // Another of the pull requests may have removed it.
        None => {
            !digests.contains_key(name)
                && review
                    .current
                    .iter()
                    .any(|one| !one.record.artifacts.contains_key(name))
        }
    };
    let names = combined(review).into_keys();
    let edited = Vec::from_iter(names.filter(|name| is_under_review(name) && !is_known(name)));
    match edited.is_empty() {
        true => Ok(artifacts),
        false => Err(Refusal::SourcesDiffer(edited).into()),
    }
}

/// The artifacts of all the current plans: of each, the newest that a plan deploys.
pub fn combined(review: &Review) -> StoredArtifacts {
    let mut all = StoredArtifacts::new();
    for (name, theirs) in review
        .current
        .iter()
        .flat_map(|plan| &plan.record.artifacts)
    {
        if all.get(name).is_none_or(|ours| ours.role < theirs.role) {
            all.insert(name.clone(), theirs.clone());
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
    let mut restored = lost.clone();
    if let (Form::Zip(zip), Some(built)) = (&mut restored.artifact.form, built.zip()) {
        zip.version_id = built.version_id.clone();
    }
    Ok(restored)
}
