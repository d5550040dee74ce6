//! What is stored about releases: their settings in a plan's record, and where each function stands.
//! These types are the stored format.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::config::Canary;
use crate::digest::Sha256;
use crate::name::Name;

/// How many released versions of a function are remembered, for `rollback` and `prune`.
const VERSIONS_KEPT: usize = 10;

/// A function's `release` table as a reviewer saw it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReleaseSettings {
    /// The hash of the event.
    pub smoke: Option<Sha256>,
    pub alarms: BTreeSet<String>,
    pub alias: Option<String>,
    pub canary: Option<Canary>,
}

/// What a plan's record says of a function that has a `release` table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedRelease {
    #[serde(flatten)]
    pub settings: ReleaseSettings,
    /// Whether the plan showed a release of it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub shown: bool,
    /// Set if someone asked for the release. It is the `since` of the function's standing then, or 0,
    /// so that the request does not end a later pin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overrides: Option<usize>,
}

pub type Standings = BTreeMap<Name, Standing>;

/// Where the release of one artifact stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    #[serde(flatten)]
    pub state: ReleaseState,
    /// The number of the release log's entry that began this state.
    pub since: usize,
    pub alias: Option<String>,
    /// The last apply that changed it.
    pub newest: FunctionChange,
    /// The code that has failed its checks, and has not passed them since.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub failed_code: BTreeSet<Sha256>,
    /// The functions that have this artifact, by ARN.
    pub functions: BTreeMap<String, ReleasedVersions>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum ReleaseState {
    /// The newest version has passed its checks, and has the traffic.
    Released,
    /// An apply has begun to release it, and has not come to a verdict.
    Pending {
        /// The alarms that were red before that apply.
        red_alarms: BTreeSet<String>,
    },
    Failed {
        /// A sentence that is safe to post.
        reason: String,
        plan_id: Sha256,
        commit: Option<String>,
    },
    /// It was part of a release in which another function failed.
    HeldBack { by: Name },
    /// A rollback has moved its alias, which stays there until someone ends the pin.
    Pinned,
}

/// What one apply gave a function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionChange {
    pub sha256: Sha256,
    /// The number of the apply's last entry in the stack's history. It is 0 if that is not known.
    pub entry: usize,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub pulls: BTreeSet<u64>,
}

/// The versions of one function.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReleasedVersions {
    /// Oldest first. The last one has the traffic.
    pub released: Vec<ReleasedVersion>,
    /// The last one that a reviewed apply published. None until that apply has told its number.
    pub newest: Option<String>,
    /// The last one that failed its checks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReleasedVersion {
    pub version: String,
    #[serde(flatten)]
    pub change: FunctionChange,
}

impl Standing {
    /// The code that last passed its checks, or that a rollback went back to.
    pub fn released_code(&self) -> Option<Sha256> {
        Some(self.last_released()?.change.sha256)
    }

    pub fn last_released(&self) -> Option<&ReleasedVersion> {
        let functions = self.functions.values();
        let last = functions.filter_map(|versions| versions.released.last());
        last.max_by_key(|released| released.change.entry)
    }

    /// The version that the alias with this ARN should serve. None if it is not the release's alias.
    pub fn released_through(&self, alias_arn: &str) -> Option<&str> {
        let function = alias_arn
            .strip_suffix(self.alias.as_ref()?)?
            .strip_suffix(':')?;
        Some(&self.functions.get(function)?.released.last()?.version)
    }

    /// The ARN of each version that a rollback or a later release may need.
    pub fn version_arns(&self) -> impl Iterator<Item = String> {
        self.functions.iter().flat_map(|(function, versions)| {
            let released = versions.released.iter().map(|released| &released.version);
            released
                .chain(&versions.newest)
                .map(move |version| format!("{function}:{version}"))
        })
    }

    /// Whether an apply has changed it, and that change has not got the traffic or a rollback's pin.
    pub fn is_unreleased(&self) -> bool {
        !matches!(self.state, ReleaseState::Released | ReleaseState::Pinned)
    }
}

impl FunctionChange {
    /// Code that a function was found to have.
    pub fn of_unknown_apply(sha256: Sha256) -> Self {
        Self {
            sha256,
            entry: 0,
            pulls: BTreeSet::new(),
        }
    }
}

impl ReleasedVersions {
    /// Notes that a version has the traffic. One that had it before takes the later ones off the list.
    pub fn serve(&mut self, version: &str, change: FunctionChange) {
        let is_same =
            |old: &ReleasedVersion| old.version == version && old.change.sha256 == change.sha256;
        match self.released.iter().position(is_same) {
            Some(earlier) => self.released.truncate(earlier + 1),
            None => self.released.push(ReleasedVersion {
                version: version.to_owned(),
                change,
            }),
        }
        let excess = self.released.len().saturating_sub(VERSIONS_KEPT);
        self.released.drain(..excess);
    }
}
