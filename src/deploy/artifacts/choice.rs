//! Deciding where each artifact of a fresh plan comes from, before anything is built.

use std::collections::BTreeSet;

use futures_util::{StreamExt as _, stream};
use tracing::debug;

use super::built::{self, build_once, sources_of};
use super::{other_stacks, usage};
use crate::config::Target;
use crate::deploy::StackContext;
use crate::deploy::facts::is_settled_by_sources;
use crate::error::Result;
use crate::log::OrLog as _;
use crate::name::Name;
use crate::package::REQUESTS_AT_ONCE;
use crate::records::stored_artifact::{
    self, ArtifactRole, StoredArtifact, StoredArtifacts, Undone,
};
use crate::store::Store;

/// Where each artifact of a plan comes from.
#[derive(Default)]
pub struct Choice {
    /// Already in the stack's store.
    pub ready: StoredArtifacts,
    /// What the stack before this one runs, and the store from which it is to be copied.
    pub promoted: Option<(Store, StoredArtifacts)>,
    /// Builds that no stack has deployed, so that no reviewer has seen. They keep the variable
    /// whole, and one that a plan turns out to use is replaced.
    pub provisional: StoredArtifacts,
    pub to_build: Vec<Name>,
}

/// Chooses the checkout's code for each artifact that the stack may use.
pub async fn of_checkout(cx: &StackContext<'_>) -> Result<Choice> {
    let targets = &cx.run.project.targets;
    let mut choice = Choice::default();
    if targets.is_empty() {
        choice.ready = built::from_package_step(cx)?;
        return Ok(choice);
    }
    let usage = usage::of(cx);
    let last = if cx.run.skips_unchanged() {
        cx.history.deployed().await?
    } else {
        StoredArtifacts::new()
    };
    for (name, target) in targets.iter().filter(|(name, _)| usage.may_use(name)) {
        match last.get(name).filter(|code| is_current(cx, target, code)) {
            Some(one) if is_used(one) => choice.keep(name, one),
            Some(one) => drop(choice.provisional.insert(name.clone(), one.clone())),
            None => choice.add_from_checkout(cx, target).await,
        }
    }
    Ok(choice)
}

impl Choice {
    /// Builds and copies what the stack's store lacks, and returns all the artifacts.
    pub async fn fetch(&self, cx: &StackContext<'_>) -> Result<StoredArtifacts> {
        let mut artifacts = self.provisional.clone();
        artifacts.extend(self.ready.clone());
        if let Some((from, promoted)) = &self.promoted {
            let plain = stored_artifact::artifacts(promoted);
            let copies = built::copy(&plain, from, &cx.store).await;
            let headline = format!("cannot promote to `{}`", cx.stack.name);
            let copies = copies.map_err(|error| error.within(headline))?;
            for (name, mut copy) in stored_artifact::stored(copies) {
                // A rollback that is promoted is one here too, so no later one goes to the bad code.
                copy.undoes = promoted[&name].goes_back().then(|| Undone {
                    code: promoted[&name]
                        .undoes
                        .iter()
                        .flat_map(|undone| undone.code.clone())
                        .collect(),
                    ..Undone::default()
                });
                artifacts.insert(name, copy);
            }
        }
        artifacts.extend(build_once(cx, &self.to_build).await?);
        Ok(artifacts)
    }

    /// Each artifact that needs no build.
    pub fn known(&self) -> StoredArtifacts {
        let promoted = self.promoted.iter().flat_map(|(_, all)| all);
        let all = promoted.chain(&self.ready).chain(&self.provisional);
        all.map(|(name, code)| (name.clone(), code.clone()))
            .collect()
    }

    /// The provisional artifacts that a plan uses after all.
    pub fn provisional_in_use(&self, planned: &StoredArtifacts) -> BTreeSet<Name> {
        let names = self.provisional.keys();
        let used = names.filter(|name| planned.get(*name).is_some_and(is_used));
        used.cloned().collect()
    }

    /// Takes the checkout's code in place of these provisional artifacts.
    pub async fn replace(&mut self, cx: &StackContext<'_>, names: &BTreeSet<Name>) {
        for name in names {
            self.provisional.remove(name);
            if let Some(target) = cx.run.project.targets.get(name) {
                self.add_from_checkout(cx, target).await;
            }
        }
    }

    /// Takes a deployed zip that was built from the checkout's sources, or else a new build.
    pub(super) async fn add_from_checkout(&mut self, cx: &StackContext<'_>, target: &Target) {
        let name = &target.name;
        if cx.run.skips_unchanged() && is_settled_by_sources(target) {
            let stacks = cx.run.project.stacks.iter();
            let stacks = stacks.filter(|other| other.storage == cx.stack.storage);
            let reads = stacks.map(|other| other_stacks::deployed_on(cx.run, other));
            let mut reads = stream::iter(reads).buffered(REQUESTS_AT_ONCE);
            while let Some(deployed) = reads.next().await {
                let one = deployed.as_ref().and_then(|all| all.get(name));
                if let Some(one) = one.filter(|code| is_used(code) && is_current(cx, target, code))
                {
                    return self.keep(name, one);
                }
            }
        }
        debug!("`{name}` is to be built for `{}`", cx.stack.name);
        self.to_build.push(name.clone());
    }

    fn keep(&mut self, name: &Name, deployed: &StoredArtifact) {
        let hash = deployed.short();
        debug!("`{name}` is not built: its sources are those of {hash}, which is deployed");
        let artifact = StoredArtifact::new(deployed.artifact.clone());
        self.ready.insert(name.clone(), artifact);
    }
}

pub fn is_used(artifact: &StoredArtifact) -> bool {
    artifact.role != ArtifactRole::Unused
}

/// Whether the artifact is what building the checkout would give.
fn is_current(cx: &StackContext<'_>, target: &Target, artifact: &StoredArtifact) -> bool {
    is_settled_by_sources(target) && has_same_sources(cx, &target.name, artifact)
}

/// Whether the checkout has the sources that an artifact was built from.
pub fn has_same_sources(cx: &StackContext<'_>, name: &Name, artifact: &StoredArtifact) -> bool {
    // If they cannot be read, the build says why, and only to the stacks that need it.
    let now = sources_of(cx, name).or_log(format_args!("read the sources of `{name}`"));
    now.is_some() && now == artifact.sources
}
