//! The artifacts for a plan of the checkout: its own code, or what is promoted to the stack.

use super::built::{build_once, from_package_step, sources};
use super::choice::{self, Choice};
use super::confirm::confirm_all;
use super::promoted;
use crate::deploy::StackContext;
use crate::error::Result;
use crate::records::stored_artifact::StoredArtifacts;

/// Chooses the artifacts for a plan of the checkout. Only outside a pull request are they promoted.
pub async fn choose(cx: &StackContext<'_>, is_for_pull: bool) -> Result<Choice> {
    let source = if is_for_pull {
        None
    } else {
        cx.stack.promote_from.as_ref()
    };
    match source {
        Some(source) => promoted::choose(cx, source).await,
        None => choice::of_checkout(cx).await,
    }
}

/// The artifacts for a plan that belongs to no pull request, whatever event began the run. They
/// are in the stack's store, and none is provisional.
pub async fn built(cx: &StackContext<'_>) -> Result<StoredArtifacts> {
    let mut choice = choose(cx, false).await?;
    let provisional = choice.provisional.keys().cloned().collect();
    choice.replace(cx, &provisional).await;
    choice.fetch(cx).await
}

/// The artifacts for a plan that destroys the stack: those that it has, so that its sources need
/// not exist any more.
pub async fn for_destroy(cx: &StackContext<'_>) -> Result<StoredArtifacts> {
    match cx.history.last_attempted().await? {
        none if none.is_empty() => built(cx).await,
        last => Ok(last),
    }
}

/// The artifacts that were applied, with new builds of those whose sources have changed since.
/// A pin stays. A stack that promotes takes what it would be promoted.
pub async fn changed_since(
    cx: &StackContext<'_>,
    applied: &StoredArtifacts,
) -> Result<StoredArtifacts> {
    if cx.stack.promote_from.is_some() {
        return built(cx).await;
    }
    if cx.run.project.targets.is_empty() {
        let packaged = Some(from_package_step(cx)?).filter(|all| !all.is_empty());
        return Ok(packaged.unwrap_or_else(|| applied.clone()));
    }
    let sources = sources(cx)?.unwrap_or_default();
    let mut artifacts = applied.clone();
    artifacts.retain(|name, code| {
        let now = sources.get(name);
        now.is_some_and(|now| code.pinned || code.sources.as_ref() == Some(now))
    });
    confirm_all(cx, &mut artifacts).await;
    let changed = sources.keys().filter(|name| !artifacts.contains_key(*name));
    let changed: Vec<_> = changed.cloned().collect();
    artifacts.extend(build_once(cx, &changed).await?);
    Ok(artifacts)
}
