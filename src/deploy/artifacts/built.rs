//! The code in the working tree. Each function is read once and built at most once in a run.

use std::collections::BTreeMap;

use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use tracing::debug;

use super::{earlier, usage};
use crate::deploy::StackContext;
use crate::deploy::context::Builds;
use crate::error::Result;
use crate::name::Name;
use crate::package::{self, Artifacts, handoff};
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::store::Store;

/// The digest of each function's and layer's files.
pub type SourceDigests = BTreeMap<Name, String>;

/// Says that a stack is going to need these. The first build then takes them along, so that they
/// share the machine's cores and their installs.
pub async fn expect(cx: &StackContext<'_>, names: &[Name]) {
    let mut builds = cx.run.known.builds.lock().await;
    builds.expected.extend(names.iter().cloned());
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
    let mut builds = cx.run.known.builds.lock().await;
    let own: Vec<_> = names
        .iter()
        .filter(|name| !builds.has(name))
        .cloned()
        .collect();
    if !own.is_empty() {
        let mut all = std::mem::take(&mut builds.expected);
        all.extend(own.iter().cloned());
        let all: Vec<_> = all.into_iter().filter(|name| !builds.has(name)).collect();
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

/// The digests of the sources that the stack may use. None if the project names no function or
/// layer.
pub fn sources(cx: &StackContext<'_>) -> Result<Option<SourceDigests>> {
    let project = &cx.run.project;
    if project.targets.is_empty() {
        let packaged = from_package_step(cx)?.into_iter();
        let digests = packaged.filter_map(|(name, built)| Some((name, built.sources.clone()?)));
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
    let digest = || package::sources_digest(project, &project.targets[name]);
    cx.run.known.sources.get_now(name.clone(), digest)
}

/// Builds those of the names that the config has, into the stack's store.
pub async fn build(cx: &StackContext<'_>, names: &[Name]) -> Result<Artifacts> {
    let project = &cx.run.project;
    let targets = names.iter().filter_map(|name| project.targets.get(name));
    let targets: Vec<_> = targets.collect();
    if targets.is_empty() {
        return Ok(Artifacts::new());
    }
    let packaged = earlier::package(cx, &targets).await?;
    let packaged = packaged.into_iter();
    Ok(packaged
        .map(|(name, built)| (name, built.artifact))
        .collect())
}
