//! The code in the working tree, packaged at most once in a run.

use std::collections::BTreeMap;

use super::Session;
use crate::config::{Project, Stack, Storage};
use crate::error::Result;
use crate::name::Name;
use crate::package::{self, Artifacts, handoff};
use crate::review::stored_artifact::{self, StoredArtifacts};
use crate::store::Store;

#[derive(Default)]
pub struct Checkout {
    /// In the store of the first stack that asked, from which later stacks copy.
    built: Option<(Storage, Store, Artifacts)>,
    sources: Option<BTreeMap<Name, String>>,
}

/// What an earlier `package` step left, which is all there is to go by without a config.
pub fn handed_on(project: &Project, stack: &Stack) -> Result<StoredArtifacts> {
    let artifacts = handoff::read(project, Some(stack))?;
    Ok(stored_artifact::stored(artifacts.unwrap_or_default()))
}

impl Checkout {
    /// Every function and layer, in the stack's store.
    pub async fn package(&mut self, session: &Session<'_>) -> Result<StoredArtifacts> {
        let (project, stack) = (session.project, session.stack);
        if project.targets.is_empty() {
            return handed_on(project, stack);
        }
        let Some((storage, store, built)) = &self.built else {
            let names: Vec<Name> = project.targets.keys().cloned().collect();
            let built = session.build(&names).await?;
            self.built = Some((stack.storage.clone(), session.store.clone(), built.clone()));
            return Ok(stored_artifact::stored(built));
        };
        let mut artifacts = built.clone();
        if *storage != stack.storage {
            for (name, artifact) in &mut artifacts {
                *artifact = package::copy_to(artifact, name, store, &session.store).await?;
            }
        }
        Ok(stored_artifact::stored(artifacts))
    }

    /// The digest of each function's and layer's files; None if the project names none.
    pub fn sources(&mut self, session: &Session<'_>) -> Result<Option<BTreeMap<Name, String>>> {
        let project = session.project;
        if project.targets.is_empty() {
            let handed = handed_on(project, session.stack)?.into_iter();
            let digests = handed.filter_map(|(name, artifact)| Some((name, artifact.sources?)));
            return Ok(Some(digests.collect::<BTreeMap<_, _>>()).filter(|all| !all.is_empty()));
        }
        if self.sources.is_none() {
            let digests = project.targets.iter().map(|(name, target)| {
                Ok((name.clone(), package::sources_digest(project, target)?))
            });
            self.sources = Some(digests.collect::<Result<_>>()?);
        }
        Ok(self.sources.clone())
    }
}

impl Session<'_> {
    /// Builds those of the names that the config has, into the stack's store.
    pub(super) async fn build(&self, names: &[Name]) -> Result<Artifacts> {
        let targets = &self.project.targets;
        let targets: Vec<_> = names.iter().filter_map(|name| targets.get(name)).collect();
        if targets.is_empty() {
            return Ok(Artifacts::new());
        }
        let packaged = package::package(self.project, &targets, &self.store).await?;
        let packaged = packaged.into_iter();
        Ok(packaged.map(|(name, one)| (name, one.artifact)).collect())
    }
}
