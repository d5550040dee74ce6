//! Finding earlier code in stores and histories. A search goes as far back as it must, and no further.

use std::collections::BTreeSet;

use crate::deploy::StackContext;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::package::{self, Artifact, ArtifactKind};
use crate::records::entry::HistoryEntry;
use crate::records::history::History;
use crate::records::release::Standing;
use crate::records::stored_artifact::{ArtifactRole, StoredArtifact, StoredArtifacts};
use crate::store::Store;
use crate::ui;

/// A store, with the history of a stack that uses it.
pub(super) struct StoredVersions<'a> {
    store: &'a Store,
    history: Option<&'a History>,
}

/// What a search by hash found in one store.
enum HashMatches {
    /// With the settings that it was applied with.
    Applied(Box<StoredArtifact>),
    Stored(Sha256),
    Nothing,
}

impl<'a> StoredVersions<'a> {
    pub fn of(cx: &'a StackContext<'_>) -> Self {
        Self {
            store: &cx.store,
            history: Some(&cx.history),
        }
    }

    /// The last code that the stack ran before what it runs now. Where the function has a release,
    /// only released code counts.
    pub async fn previous(
        &self,
        name: &Name,
        current: &StoredArtifacts,
        standing: Option<&Standing>,
    ) -> Result<StoredArtifact> {
        let applied = current.get(name).map(|code| code.sha256);
        let served = standing
            .filter(|standing| standing.alias.is_some())
            .and_then(Standing::released_code);
        let now = served.or(applied);
        let versions = standing
            .iter()
            .flat_map(|standing| standing.functions.values());
        let released = versions
            .flat_map(|versions| &versions.released)
            .map(|version| &version.change);
        let earlier = released
            .filter(|change| Some(change.sha256) != now)
            .max_by_key(|change| change.entry);
        let is_earlier = |code: &StoredArtifact| match earlier {
            Some(earlier) => code.sha256 == earlier.sha256,
            None => {
                let has_failed =
                    standing.is_some_and(|standing| standing.failed_code.contains(&code.sha256));
                code.role != ArtifactRole::Unused
                    && ![now, applied].contains(&Some(code.sha256))
                    && !has_failed
            }
        };
        self.latest(name, is_earlier).await?.ok_or_else(|| {
            Error::new(format!(
                "the stack's history has no earlier code of `{name}`"
            ))
            .help(format!(
                "see `lambdaseal history`, or name a hash with `--pin {name}=HASH`"
            ))
        })
    }

    async fn latest(
        &self,
        name: &Name,
        wanted: impl Fn(&StoredArtifact) -> bool,
    ) -> Result<Option<StoredArtifact>> {
        let Some(history) = self.history else {
            return Ok(None);
        };
        let pick = |mut entry: HistoryEntry| {
            let artifact = entry.artifacts.remove(name)?;
            if entry.is_deployment() && wanted(&artifact) {
                return Some(artifact);
            }
            let replaced = StoredArtifact {
                role: ArtifactRole::Kept,
                ..StoredArtifact::new(*artifact.replaces?)
            };
            (entry.is_apply() && wanted(&replaced)).then_some(replaced)
        };
        history.latest(pick).await
    }

    async fn find(&self, name: &Name, prefix: &str) -> Result<HashMatches> {
        let zips = self.store.hashes_starting_with(name, prefix).await?;
        let zip = only(name, prefix, zips.into_iter().collect())?;
        // An image is in no store, so only the history has it.
        let is_it = |code: &StoredArtifact| match zip {
            Some(sha256) => code.sha256 == sha256,
            None => {
                code.kind() == ArtifactKind::Image && code.sha256.to_string().starts_with(prefix)
            }
        };
        Ok(match self.latest(name, is_it).await? {
            Some(applied) => HashMatches::Applied(applied.into()),
            None => zip.map_or(HashMatches::Nothing, HashMatches::Stored),
        })
    }

    /// The artifact in the stack's store, checked against its hash and copied from here if need be.
    /// `stored_as` is the name that it has here.
    pub async fn fetch(
        &self,
        cx: &StackContext<'_>,
        name: &Name,
        stored_as: &Name,
        found: StoredArtifact,
    ) -> Result<StoredArtifact> {
        let artifact = found.artifact;
        if artifact.kind() == ArtifactKind::Image {
            return Ok(StoredArtifact::new(artifact));
        }
        let key = cx.store.artifact_key(name, &artifact.sha256);
        let stored = match cx.store.verify(&key, &artifact.sha256).await? {
            Some(stored) => artifact.stored_in(&cx.store, name, stored.version_id),
            None => {
                let elsewhere = artifact.stored_in(self.store, stored_as, None);
                let copy = package::copy_to(&elsewhere, name, self.store, &cx.store).await;
                copy.map_err(|error| error.within(format!("cannot pin `{name}`")))?
            }
        };
        Ok(StoredArtifact::new(stored))
    }
}

/// Finds code for `name` among what is `stored_as` that name or another. It looks in the stack's own
/// store first, then in the other stacks' and the project's.
pub(super) async fn by_prefix(
    cx: &StackContext<'_>,
    name: &Name,
    stored_as: &Name,
    prefix: &str,
    current: &StoredArtifacts,
) -> Result<StoredArtifact> {
    let (own, project) = (StoredVersions::of(cx), &cx.run.project);
    let mut unapplied = match own.find(stored_as, prefix).await? {
        HashMatches::Applied(artifact) => return own.fetch(cx, name, stored_as, *artifact).await,
        HashMatches::Stored(sha256) => Some((sha256, cx.store.clone())),
        HashMatches::Nothing => None,
    };
    // Another stack's history knows the handler and runtime that the code was applied with.
    let others = project
        .stacks
        .iter()
        .filter(|other| other.name != cx.stack.name);
    for stack in others.map(Some).chain([None]) {
        let search = async {
            let (store, history) = match stack {
                Some(stack) => StackContext::open(cx.run, stack)
                    .await
                    .map(|other| (other.store, Some(other.history)))?,
                None => (Store::of_project(project).await?, None),
            };
            let versions = StoredVersions {
                store: &store,
                history: history.as_ref(),
            };
            Result::<_>::Ok((versions.find(stored_as, prefix).await?, store))
        };
        let Ok((found, store)) = search.await.inspect_err(|error| ui::warn(error)) else {
            continue;
        };
        let known = unapplied.as_ref().map(|(sha256, _)| *sha256);
        let is_unique = |sha256| {
            only(
                stored_as,
                prefix,
                known.into_iter().chain([sha256]).collect(),
            )
        };
        match found {
            HashMatches::Applied(artifact) => {
                is_unique(artifact.sha256)?;
                return StoredVersions {
                    store: &store,
                    history: None,
                }
                .fetch(cx, name, stored_as, *artifact)
                .await;
            }
            HashMatches::Stored(sha256) => {
                is_unique(sha256)?;
                unapplied.get_or_insert((sha256, store));
            }
            HashMatches::Nothing => {}
        }
    }
    let (sha256, store) = unapplied.ok_or_else(|| {
        Error::new(format!(
            "no stored artifact of `{stored_as}` begins with `{prefix}`"
        ))
        .help("`lambdaseal history` lists the hashes that were applied")
    })?;
    let artifact = assumed(cx, name, sha256, current).ok_or_else(|| unknown(cx, name))?;
    StoredVersions {
        store: &store,
        history: None,
    }
    .fetch(cx, name, stored_as, artifact)
    .await
}

fn only(name: &Name, prefix: &str, found: BTreeSet<Sha256>) -> Result<Option<Sha256>> {
    if found.len() < 2 {
        return Ok(found.first().copied());
    }
    let error = Error::usage(format!(
        "several artifacts of `{name}` begin with `{prefix}`"
    ));
    let error = found
        .iter()
        .map(Sha256::to_string)
        .fold(error, Error::detail);
    Err(error.help("pass more digits of the hash"))
}

/// A zip that no history describes, with the config's settings, else with those deployed now.
pub(super) fn assumed(
    cx: &StackContext<'_>,
    name: &Name,
    sha256: Sha256,
    current: &StoredArtifacts,
) -> Option<StoredArtifact> {
    let artifact = match cx.run.project.targets.get(name) {
        Some(target) => Artifact::zip_of(target, sha256, &cx.store),
        None => {
            let deployed = current.get(name).filter(|code| code.zip().is_some())?;
            deployed.with_other_code(sha256, &cx.store, name)
        }
    };
    Some(StoredArtifact::new(artifact))
}

pub(super) fn unknown(cx: &StackContext<'_>, name: &Name) -> Error {
    let known = cx.run.project.targets.keys().map(Name::as_str);
    crate::config::unknown("function or layer", name.as_str(), known)
}
