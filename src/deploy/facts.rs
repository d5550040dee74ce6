//! Tells the gate what a stack runs, and what a plan would give it.

use super::StackContext;
use crate::config::{self, Target};
use crate::error::Result;
use crate::gate::{PlannedCode, Running, StackFacts};
use crate::name::Name;
use crate::records::record::RecordedCode;
use crate::records::stored_artifact::{StoredArtifact, StoredArtifacts};

/// The stack as the last entries of its history have it.
pub async fn of_stack(cx: &StackContext<'_>) -> Result<StackFacts> {
    let last = cx.history.last().await?;
    let mut facts = StackFacts {
        protect: cx.stack.protect.clone(),
        ..StackFacts::default()
    };
    let mut artifacts = vec![cx.history.deployed().await?];
    if let Some(last) = last {
        facts.resolved = last.resolved;
        artifacts.push(last.artifacts);
    }
    for (name, artifact) in artifacts.iter().flatten() {
        let running = facts.running.entry(name.clone()).or_default();
        if running
            .iter()
            .all(|other| other.code.sha256 != artifact.sha256)
        {
            let (code, is_pinned) = (code(cx, name, artifact), artifact.pinned);
            running.push(Running { code, is_pinned });
        }
    }
    Ok(facts)
}

pub(super) fn planned_code(cx: &StackContext<'_>, artifacts: &StoredArtifacts) -> PlannedCode {
    let all = artifacts.iter();
    all.map(|(name, artifact)| (name.clone(), code(cx, name, artifact)))
        .collect()
}

/// Whether the digest of the target's sources covers all that its build reads.
pub(super) fn has_known_inputs(target: &Target) -> bool {
    !matches!(&target.code, config::Code::Source(source) if source.command.is_some() && source.inputs.is_none())
}

/// Whether the digest of its sources covers all that goes into it. An image's tag can move, and a
/// command that lists no `inputs` may read anything.
pub(super) fn is_settled_by_sources(target: &Target) -> bool {
    match &target.code {
        config::Code::Image(reference) => reference.contains("@sha256:"),
        _ => has_known_inputs(target),
    }
}

fn code(cx: &StackContext<'_>, name: &Name, artifact: &StoredArtifact) -> RecordedCode {
    let is_settled = cx
        .run
        .project
        .targets
        .get(name)
        .is_some_and(is_settled_by_sources);
    RecordedCode {
        sha256: artifact.sha256,
        version_id: artifact.zip().and_then(|zip| zip.version_id.clone()),
        sources: if is_settled {
            artifact.sources.clone()
        } else {
            None
        },
    }
}
