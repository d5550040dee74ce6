//! What to keep, as rules over what has been read.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::digest::Sha256;
use crate::name::Name;
use crate::records::entry::HistoryEntry;
use crate::records::stored_artifact::{ArtifactRole, StoredArtifact, StoredArtifacts};
use crate::store::StoredObject;

/// What runs now, and what `--pin NAME=previous` goes back to.
const FEWEST_DEPLOYED: usize = 2;

pub struct Policy {
    /// The end of the grace period. Nothing later is deleted.
    pub cutoff: Timestamp,
    pub keep: usize,
    /// Whether old published versions are deleted too.
    pub deletes_versions: bool,
}

pub struct StoredZip {
    pub name: Name,
    pub sha256: Sha256,
    pub object: StoredObject,
}

#[derive(Default)]
pub struct Needs {
    /// By hash alone, since live code has no key.
    pub code: BTreeSet<Sha256>,
    pub plans: BTreeSet<Sha256>,
}

/// What the newer entries of one history have had.
#[derive(Default)]
pub struct Newer {
    has_deployment: bool,
    versions: BTreeMap<Name, BTreeSet<Sha256>>,
}

impl Needs {
    pub fn add_artifacts(&mut self, artifacts: &StoredArtifacts) {
        for artifact in artifacts.values() {
            self.code.extend(with_replaced(artifact));
            self.code.extend(artifact.notes.installs.values());
        }
    }
}

/// An artifact's hash, and that of the live code which was copied before it replaced that.
fn with_replaced(artifact: &StoredArtifact) -> impl Iterator<Item = Sha256> {
    let replaced = artifact.replaces.as_ref().map(|old| old.sha256);
    [artifact.sha256].into_iter().chain(replaced)
}

impl Policy {
    pub fn is_old(&self, object: &StoredObject) -> bool {
        object.modified < self.cutoff
    }

    /// Adds what one entry of a stack's history needs. The entries are given newest first, and `newer`
    /// has what the earlier calls have seen.
    ///
    /// An apply that failed or never ended may be resumed, so all since the last deployment counts as
    /// recent.
    pub fn protect(&self, entry: &HistoryEntry, newer: &mut Newer, needs: &mut Needs) {
        if !newer.has_deployment || entry.time >= self.cutoff {
            needs.plans.extend(entry.records());
            needs.add_artifacts(&entry.artifacts);
        }
        if !entry.is_deployment() {
            return;
        }
        newer.has_deployment = true;
        let artifacts = entry.artifacts.iter();
        for (name, artifact) in artifacts.filter(|(_, code)| code.role != ArtifactRole::Unused) {
            let seen = newer.versions.entry(name.clone()).or_default();
            for sha256 in with_replaced(artifact) {
                if seen.len() < self.keep.max(FEWEST_DEPLOYED) && seen.insert(sha256) {
                    needs.code.insert(sha256);
                }
            }
        }
    }

    /// Sorted by key.
    pub fn unneeded(&self, mut zips: Vec<StoredZip>, needs: &Needs) -> Vec<StoredObject> {
        zips.sort_by(|a, b| (&a.name, b.object.modified).cmp(&(&b.name, a.object.modified)));
        let mut unneeded: Vec<StoredObject> = zips
            .chunk_by(|a, b| a.name == b.name)
            .flat_map(|newest_first| newest_first.iter().skip(self.keep))
            .filter(|zip| self.is_old(&zip.object) && !needs.code.contains(&zip.sha256))
            .map(|zip| zip.object.clone())
            .collect();
        unneeded.sort_by(|a, b| a.key.cmp(&b.key));
        unneeded
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::entry::HistoryEvent;
    use crate::records::samples::{artifacts, entry};

    #[test]
    fn the_code_from_before_the_first_deploy_counts_as_a_deployed_version() {
        let deploy = |code, role| HistoryEntry {
            artifacts: artifacts(&[("orders", code, role)]),
            ..entry(HistoryEvent::Applied, code)
        };
        let mut first = deploy("first", ArtifactRole::Deployed);
        let copied = deploy("legacy", ArtifactRole::Deployed).artifacts["orders"].artifact();
        first.artifacts.get_mut("orders").unwrap().replaces = Some(copied.into());
        let is_kept = |last| {
            let (policy, mut needs) = (
                Policy {
                    deletes_versions: false,
                    cutoff: Timestamp::MAX,
                    keep: 0,
                },
                Needs::default(),
            );
            let mut newer = Newer::default();
            for entry in [&last, &first] {
                policy.protect(entry, &mut newer, &mut needs);
            }
            needs.code.contains(&Sha256::of("legacy"))
        };
        assert!(is_kept(deploy("first", ArtifactRole::Kept)));
        assert!(!is_kept(deploy("second", ArtifactRole::Deployed)));
    }
}
