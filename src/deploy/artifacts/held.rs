//! A pin holds until the code that it replaced changes.

use tracing::debug;

use crate::deploy::StackContext;
use crate::error::Result;
use crate::markdown::code;
use crate::name::Name;
use crate::records::entry::HistoryEntry;
use crate::records::stored_artifact::{ReplacedCode, Role, StoredArtifact, StoredArtifacts};

/// Puts each pin that is in force in the place of the code that it replaced.
pub async fn hold_pins(cx: &StackContext<'_>, artifacts: &mut StoredArtifacts) -> Result<()> {
    let deployed = cx.history.deployed().await?;
    for (name, mut pin) in deployed.into_iter().filter(|(_, one)| one.pinned) {
        pin.pinned_over = replaced_by(cx, &name, &pin).await?;
        let Some(artifact) = artifacts.get_mut(&name) else {
            continue;
        };
        let holds = holds(&pin, artifact);
        debug!("the pin of `{name}` to {} holds: {holds}", pin.short());
        if holds {
            *artifact = pin;
        }
    }
    Ok(())
}

/// The code that a pin is set over, where `current` is what the stack runs. A pin that was stored
/// without it is looked up in the history.
pub(super) async fn replaced_by(
    cx: &StackContext<'_>,
    name: &Name,
    current: &StoredArtifact,
) -> Result<Option<ReplacedCode>> {
    let code = |one: &StoredArtifact| ReplacedCode {
        sha256: one.sha256,
        sources: one.sources.clone(),
    };
    if !current.pinned {
        return Ok(Some(code(current)));
    }
    if current.pinned_over.is_some() {
        return Ok(current.pinned_over.clone());
    }
    let unpinned = |entry: HistoryEntry| match entry.artifacts.get(name) {
        Some(one) => (entry.is_deployment() && !one.pinned).then(|| Some(code(one))),
        None => entry.is_deployment().then_some(None),
    };
    Ok(cx.history.latest(unpinned).await?.flatten())
}

/// The hash covers a change to the sources that does not reach the zip, and the digest a build that
/// is not reproducible.
fn holds(pin: &StoredArtifact, built: &StoredArtifact) -> bool {
    pin.pinned_over.as_ref().is_some_and(|replaced| {
        let same_sources = replaced.sources.is_some() && replaced.sources == built.sources;
        built.sha256 != pin.sha256
            && !built.pinned
            && (same_sources || replaced.sha256 == built.sha256)
    })
}

/// A warning for each pin that a plan sets, keeps or ends.
pub fn pin_alerts(planned: &StoredArtifacts, deployed: &StoredArtifacts) -> Vec<String> {
    let used = planned.iter().filter(|(_, one)| one.role != Role::Unused);
    let alerts = used.filter_map(|(name, artifact)| {
        let old = deployed.get(name).filter(|old| old.pinned);
        let (shown, hash) = (code(name.as_str()), code(&artifact.short()));
        match (old, artifact.pinned) {
            (Some(old), true) if old.sha256 == artifact.sha256 => {
                let unpin = code(&format!("lambdaseal plan --unpin {name}"));
                Some(format!(
                    "The pin of {shown} to {hash} is in force until its sources change, or {unpin}."
                ))
            }
            (_, true) => Some(format!("Pins {shown} to {hash}.")),
            (Some(old), false) if old.sha256 != artifact.sha256 => Some(format!(
                "This plan undoes the pin of {shown} to {}.",
                code(&old.short())
            )),
            _ => None,
        }
    });
    alerts.collect()
}
