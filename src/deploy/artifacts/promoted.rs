//! Giving a stack the very artifacts that another stack runs.

use super::choice::{Choice, is_used};
use super::usage::{self, Usage};
use crate::deploy::StackContext;
use crate::error::{Error, Result};
use crate::gate::{Refusal, Stop};
use crate::markdown::code;
use crate::name::Name;
use crate::records::stored_artifact::{Role, StoredArtifacts};
use crate::store::Store;

/// Takes what `source` last applied. Only a function that `source` does not run, and this stack
/// does, comes from the checkout.
pub async fn choose(cx: &StackContext<'_>, source: &Name) -> Result<Choice> {
    let project = &cx.run.project;
    let (store, mut theirs) = running_on(cx, source).await?;
    let (usage, own) = (usage::of(cx), cx.history.deployed().await?);
    theirs.retain(|name, _| usage.may_use(name));
    let (promoted, provisional): (StoredArtifacts, _) =
        theirs.into_iter().partition(|(_, one)| is_used(one));
    let mut choice = Choice {
        provisional,
        ..Choice::default()
    };
    for (name, target) in &project.targets {
        if promoted.contains_key(name) || !usage.may_use(name) {
            continue;
        }
        let is_needed = own.get(name).is_some_and(is_used) || matches!(usage, Usage::Named(_));
        if is_needed || !choice.provisional.contains_key(name) {
            choice.provisional.remove(name);
            choice.add_from_checkout(cx, target).await;
        }
    }
    choice.promoted = Some((store, promoted));
    Ok(choice)
}

/// Copies those of `names` that `source` runs into the stack's store.
pub(super) async fn fetch(
    cx: &StackContext<'_>,
    source: &Name,
    names: &[Name],
) -> Result<StoredArtifacts> {
    let (store, mut theirs) = running_on(cx, source).await?;
    theirs.retain(|name, one| names.contains(name) && is_used(one));
    let choice = Choice {
        promoted: Some((store, theirs)),
        ..Choice::default()
    };
    choice.fetch(cx).await
}

/// The store of `source`, which is read with that stack's role, and the artifacts that it has.
async fn running_on(cx: &StackContext<'_>, source: &Name) -> Result<(Store, StoredArtifacts)> {
    let project = &cx.run.project;
    let read = async {
        let stack = project.stacks.iter().find(|stack| stack.name == *source);
        let stack = stack.ok_or_else(|| Error::usage(format!("there is no stack `{source}`")))?;
        let from = StackContext::open(cx.run, stack).await?;
        match from.history.last_deployment().await? {
            Some(last) => Ok((from.store, last.artifacts)),
            None => Err(Error::new(format!("`{source}` has not been applied yet"))
                .help(format!("apply `{source}` first"))),
        }
    };
    let headline = format!("cannot promote from `{source}` to `{}`", cx.stack.name);
    read.await.map_err(|error| error.within(headline))
}

/// Refuses a pull request's plan if it gives the stack other code than its source runs.
pub async fn check(cx: &StackContext<'_>, planned: &StoredArtifacts) -> Result<(), Stop> {
    let mut sent = planned
        .iter()
        .filter(|(_, one)| one.role == Role::Deployed)
        .peekable();
    let (Some(source), Some(_)) = (&cx.stack.promote_from, sent.peek()) else {
        return Ok(());
    };
    let (_, theirs) = running_on(cx, source).await?;
    let other = sent.find(|(name, own)| {
        let theirs = theirs.get(*name).filter(|one| is_used(one));
        theirs.is_some_and(|theirs| theirs.sha256 != own.sha256)
    });
    let refusal = other.map(|(name, _)| Refusal::NotPromoted {
        name: name.clone(),
        source: source.clone(),
    });
    refusal.map_or(Ok(()), |refusal| Err(refusal.into()))
}

/// A warning for each artifact that a promotion deploys although `source` has never run it.
pub fn alerts(source: &Name, choice: &Choice, planned: &StoredArtifacts) -> Vec<String> {
    let Some((_, promoted)) = &choice.promoted else {
        return Vec::new();
    };
    let own = planned
        .iter()
        .filter(|(name, one)| one.role == Role::Deployed && !promoted.contains_key(*name));
    let source = code(source.as_str());
    let alerts = own.map(|(name, _)| {
        let name = code(name.as_str());
        format!("{source} does not run {name}, so its code comes from this commit.")
    });
    alerts.collect()
}
