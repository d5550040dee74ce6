//! The artifacts of a rollback or promotion: what the stack runs, and the stored ones to put in place.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::built::{build, from_package_step};
use super::versions::{self, StoredVersions};
use super::{active_pins, promoted};
use crate::deploy::StackContext;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::package::Form;
use crate::records::stored_artifact::{self, ReplacedCode, StoredArtifact, StoredArtifacts};
use crate::terraform::tool::State;

const SHORTEST_PREFIX: usize = 4;

#[derive(Clone)]
pub struct Pin {
    name: Name,
    /// The name that the zip is stored under, which is another one after a rename.
    stored_as: Name,
    /// The start of a hash; None for `previous`.
    prefix: Option<String>,
}

impl FromStr for Pin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let form = format!(
            "write NAME=previous, NAME=HASH or NAME=OLD/HASH, with {SHORTEST_PREFIX} or more of the hash's hex digits"
        );
        let (name, wanted) = text.split_once('=').ok_or(&form)?;
        let name = Name::new(name.trim()).map_err(|error| error.to_string())?;
        let folder = wanted.trim().rsplit('/').nth(1);
        let stored_as = match folder {
            Some(folder) if !wanted.contains('@') => {
                Name::new(folder).map_err(|error| error.to_string())?
            }
            _ => name.clone(),
        };
        let wanted = wanted.trim().to_ascii_lowercase();
        // People paste a key, or an image's digest.
        let hash = wanted.rsplit(['/', ':']).next().unwrap_or_default();
        let hash = hash.trim_end_matches(".zip");
        let is_hash = (SHORTEST_PREFIX..=64).contains(&hash.len())
            && hash.bytes().all(|digit| digit.is_ascii_hexdigit());
        if !is_hash && wanted != "previous" {
            return Err(form);
        }
        let prefix = is_hash.then(|| hash.to_owned());
        Ok(Self {
            name,
            stored_as,
            prefix,
        })
    }
}

/// The pins that a plan sets and ends.
pub struct PinChanges<'a> {
    pub pins: &'a [Pin],
    pub unpins: &'a [Name],
}

impl PinChanges<'_> {
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.pins.iter().map(|pin| &pin.name).chain(self.unpins)
    }

    /// Refuses a name that is unknown, repeated, or to be unpinned and not pinned.
    pub fn check(&self, cx: &StackContext<'_>, deployed: &StoredArtifacts) -> Result<()> {
        let (targets, mut seen) = (&cx.run.project.targets, BTreeSet::new());
        for name in self.names() {
            if !seen.insert(name) {
                return Err(Error::usage(format!("`{name}` is pinned twice"))
                    .help("pass one `--pin` or `--unpin` for each function or layer"));
            }
            if !targets.is_empty() && !targets.contains_key(name) && !deployed.contains_key(name) {
                return Err(versions::unknown(cx, name));
            }
        }
        let is_pinned = |name: &&Name| deployed.get(*name).is_some_and(|code| code.pinned);
        match self.unpins.iter().find(|name| !is_pinned(name)) {
            Some(name) => Err(Error::usage(format!(
                "`{name}` is not pinned on `{}`",
                cx.stack.name
            ))
            .help("`lambdaseal history` shows the pins")),
            None => Ok(()),
        }
    }

    /// The artifacts to put in the place of `current` ones. Only an unpinned one is built.
    pub async fn artifacts(
        &self,
        cx: &StackContext<'_>,
        current: &StoredArtifacts,
    ) -> Result<StoredArtifacts> {
        let mut chosen = unpinned(cx, self.unpins).await?;
        for (name, artifact) in &mut chosen {
            artifact.ends_pin = current.get(name).map(|pin| pin.sha256);
        }
        for Pin {
            name,
            stored_as,
            prefix,
        } in self.pins
        {
            let pin = match prefix {
                Some(prefix) => {
                    let found = versions::by_prefix(cx, name, stored_as, prefix, current).await?;
                    pin(cx, name, found, current).await
                }
                None => {
                    let standing = cx.releases.standings().remove(name);
                    let previous = StoredVersions::of(cx)
                        .previous(name, current, standing.as_ref())
                        .await?;
                    pin_earlier(cx, name, previous, current).await?
                }
            };
            chosen.insert(name.clone(), pin);
        }
        Ok(chosen)
    }
}

/// Pins code from the stack's history, once its zip has been checked against its hash.
pub async fn pin_earlier(
    cx: &StackContext<'_>,
    name: &Name,
    earlier: StoredArtifact,
    current: &StoredArtifacts,
) -> Result<StoredArtifact> {
    let found = StoredVersions::of(cx)
        .fetch(cx, name, name, earlier)
        .await?;
    Ok(pin(cx, name, found, current).await)
}

/// Marks code as pinned, unless the stack is due to get it anyway. Such a pin would keep nothing
/// out today, and then keep out a revert of that code.
async fn pin(
    cx: &StackContext<'_>,
    name: &Name,
    mut code: StoredArtifact,
    current: &StoredArtifacts,
) -> StoredArtifact {
    code.pinned = !active_pins::is_due(cx, name, &code).await;
    code.pinned_over = match current.get(name) {
        Some(now) if code.pinned && now.pinned => now.pinned_over.clone(),
        Some(now) if code.pinned => Some(ReplacedCode::of(now)),
        _ => None,
    };
    code
}

/// The code that the stack would have with no pins: what is promoted to it, or else the checkout's.
async fn unpinned(cx: &StackContext<'_>, names: &[Name]) -> Result<StoredArtifacts> {
    let mut artifacts = match &cx.stack.promote_from {
        Some(source) if !names.is_empty() => promoted::fetch(cx, source, names).await?,
        _ => StoredArtifacts::new(),
    };
    let rest = names.iter().filter(|name| !artifacts.contains_key(*name));
    let rest: Vec<_> = rest.cloned().collect();
    let mut own = if cx.run.project.targets.is_empty() && !rest.is_empty() {
        from_package_step(cx)?
    } else {
        stored_artifact::stored(build(cx, &rest).await?)
    };
    own.retain(|name, _| rest.contains(name));
    artifacts.extend(own);
    match names.iter().find(|name| !artifacts.contains_key(*name)) {
        Some(name) => Err(versions::unknown(cx, name)),
        None => Ok(artifacts),
    }
}

/// Corrects what the history says is deployed. State has the last word, since an apply may have
/// failed halfway, or gone round us.
pub async fn follow_state(
    cx: &StackContext<'_>,
    state: &State,
    artifacts: &mut StoredArtifacts,
) -> Result<()> {
    let is_in_state = |code: &StoredArtifact| {
        let place = code.key().or(code.image_uri());
        place.is_some_and(|place| state.text.contains(place))
    };
    for (name, attempted) in cx.history.last_attempted().await? {
        if is_in_state(&attempted) && !artifacts.get(&name).is_some_and(is_in_state) {
            artifacts.insert(name, attempted);
        }
    }
    let keys = state
        .instances
        .iter()
        .filter_map(|instance| Some((instance, instance.text("s3_key")?)));
    let keys: Vec<_> = keys.collect();
    for (instance, key) in &keys {
        let Some((name, sha256)) = cx.store.parse_artifact_key(key) else {
            continue;
        };
        let known = artifacts.get(&name).and_then(|code| code.key());
        if keys.iter().any(|(_, key)| Some(*key) == known) {
            continue;
        }
        let attempted = cx.history.last_attempted().await?.remove(&name);
        let attempted = attempted.filter(|code| code.sha256 == sha256);
        if let Some(mut artifact) =
            attempted.or_else(|| versions::assumed(cx, &name, sha256, artifacts))
        {
            if let Form::Zip(zip) = &mut artifact.artifact.form {
                zip.version_id = instance.text("s3_object_version").map(str::to_owned);
            }
            artifacts.insert(name, artifact);
        }
    }
    Ok(())
}
