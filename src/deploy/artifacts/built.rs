//! The code in the working tree. Each function is read once and built at most once in a run.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use tokio::sync::Mutex;
use tracing::debug;

use super::handover::SharedFiles;
use super::other_stacks::DeployedCache;
use super::usage;
use crate::config::Storage;
use crate::deploy::StackContext;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::package::{self, Artifacts, handoff};
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::store::Store;

/// The digest of each function's and layer's files.
pub type SourceDigests = BTreeMap<Name, String>;

/// What this run has already worked out from the working tree and the stacks' histories.
#[derive(Default)]
pub struct Checkout {
    builds: Mutex<Builds>,
    sources: std::sync::Mutex<BTreeMap<Name, Result<String>>>,
    pub(super) deployed: DeployedCache,
    pub(super) shared_files: SharedFiles,
}

#[derive(Default)]
struct Builds {
    /// What each store has been given in this run.
    stored: Vec<(Storage, Store, Artifacts)>,
    /// What stacks are going to ask for.
    expected: BTreeSet<Name>,
    failed: BTreeMap<Vec<Name>, Error>,
}

impl Checkout {
    /// Says that a stack is going to need these. The first build then takes them along, so that
    /// they share the machine's cores and their installs.
    pub async fn expect(&self, names: &[Name]) {
        let mut builds = self.builds.lock().await;
        builds.expected.extend(names.iter().cloned());
    }
}

impl Builds {
    fn has(&self, name: &Name) -> bool {
        self.stored.iter().any(|(.., all)| all.contains_key(name))
    }

    fn of(&mut self, cx: &StackContext<'_>) -> &mut Artifacts {
        let storage = &cx.stack.storage;
        let index = self.stored.iter().position(|(one, ..)| one == storage);
        let index = index.unwrap_or_else(|| {
            let entry = (storage.clone(), cx.store.clone(), Artifacts::new());
            self.stored.push(entry);
            self.stored.len() - 1
        });
        &mut self.stored[index].2
    }

    async fn build(&mut self, cx: &StackContext<'_>, names: &[Name]) -> Result<()> {
        if let Some(error) = self.failed.get(names) {
            return Err(error.clone());
        }
        let built = build(cx, names).await;
        let built =
            built.inspect_err(|error| drop(self.failed.insert(names.into(), error.clone())));
        self.of(cx).extend(built?);
        Ok(())
    }
}

/// Like [`build`], but what this run has already built is used again, or copied.
pub async fn build_once(cx: &StackContext<'_>, names: &[Name]) -> Result<StoredArtifacts> {
    if names.is_empty() {
        return Ok(StoredArtifacts::new());
    }
    let mut builds = cx.run.checkout.builds.lock().await;
    let own = Vec::from_iter(names.iter().filter(|name| !builds.has(name)).cloned());
    if !own.is_empty() {
        let mut all = std::mem::take(&mut builds.expected);
        all.extend(own.iter().cloned());
        let all = Vec::from_iter(all.into_iter().filter(|name| !builds.has(name)));
        if builds.build(cx, &all).await.is_err() {
            debug!("`{}` may not need what failed to build", cx.stack.name);
            builds.build(cx, &own).await?;
        }
    }
    let mut artifacts = builds.of(cx).clone();
    artifacts.retain(|name, _| names.contains(name));
    for (_, store, all) in &builds.stored {
        let mut lacking = all.clone();
        lacking.retain(|name, _| names.contains(name) && !artifacts.contains_key(name));
        artifacts.extend(copy(&lacking, store, &cx.store).await?);
    }
    builds.of(cx).extend(artifacts.clone());
    Ok(stored_artifact::stored(artifacts))
}

/// The artifacts as they are in `to`, once each has been copied there.
pub(super) async fn copy(artifacts: &Artifacts, from: &Store, to: &Store) -> Result<Artifacts> {
    let copies = stream::iter(artifacts).map(|(name, artifact)| async move {
        let copied = package::copy_to(artifact, name, from, to).await?;
        Ok((name.clone(), copied))
    });
    let copies = copies.buffered(package::REQUESTS_AT_ONCE);
    copies.try_collect().await
}

/// What an earlier `package` step left, which is all there is to go by without a config.
pub fn from_package_step(cx: &StackContext<'_>) -> Result<StoredArtifacts> {
    let artifacts = handoff::read(&cx.run.project, Some(cx.stack))?;
    Ok(stored_artifact::stored(artifacts.unwrap_or_default()))
}

/// The artifacts that were applied, with new builds of those whose sources have changed since.
/// A pin stays. A stack that promotes takes what it would be promoted.
pub async fn changed_since(
    cx: &StackContext<'_>,
    applied: &StoredArtifacts,
) -> Result<StoredArtifacts> {
    if cx.stack.promote_from.is_some() {
        return super::built(cx).await;
    }
    if cx.run.project.targets.is_empty() {
        let packaged = Some(from_package_step(cx)?).filter(|all| !all.is_empty());
        return Ok(packaged.unwrap_or_else(|| applied.clone()));
    }
    let sources = sources(cx)?.unwrap_or_default();
    let mut artifacts = applied.clone();
    artifacts.retain(|name, one| {
        let now = sources.get(name);
        now.is_some_and(|now| one.pinned || one.sources.as_ref() == Some(now))
    });
    super::confirm_all(cx, &mut artifacts).await;
    let changed = sources.keys().filter(|name| !artifacts.contains_key(*name));
    let changed = Vec::from_iter(changed.cloned());
    artifacts.extend(build_once(cx, &changed).await?);
    Ok(artifacts)
}

/// The digests of the sources that the stack may use. None if the project names no function or
/// layer.
pub fn sources(cx: &StackContext<'_>) -> Result<Option<SourceDigests>> {
    let project = &cx.run.project;
    if project.targets.is_empty() {
        let packaged = from_package_step(cx)?.into_iter();
        let digests = packaged.filter_map(|(name, one)| Some((name, one.sources.clone()?)));
        return Ok(Some(SourceDigests::from_iter(digests)).filter(|all| !all.is_empty()));
    }
    let usage = usage::of(cx);
    let names = project.targets.keys().filter(|name| usage.may_use(name));
    let digests = names.map(|name| Ok((name.clone(), sources_of(cx, name)?)));
    digests.collect::<Result<_>>().map(Some)
}

/// The digest of the sources of a function or layer of the config.
pub(super) fn sources_of(cx: &StackContext<'_>, name: &Name) -> Result<String> {
    let project = &cx.run.project;
    let known = cx.run.checkout.sources.lock();
    let mut known = known.unwrap_or_else(std::sync::PoisonError::into_inner);
    let digest = || package::sources_digest(project, &project.targets[name]);
    known.entry(name.clone()).or_insert_with(digest).clone()
}

/// Builds those of the names that the config has, into the stack's store.
pub async fn build(cx: &StackContext<'_>, names: &[Name]) -> Result<Artifacts> {
    let project = &cx.run.project;
    let targets = names.iter().filter_map(|name| project.targets.get(name));
    let targets: Vec<_> = targets.collect();
    if targets.is_empty() {
        return Ok(Artifacts::new());
    }
    let packaged = package::package(project, &targets, &cx.store).await?;
    let packaged = packaged.into_iter();
    Ok(packaged.map(|(name, one)| (name, one.artifact)).collect())
}
