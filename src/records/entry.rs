//! One entry of a stack's history. These types are the stored format.

use std::collections::BTreeMap;
use std::ops::Not;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::place::Place;
use super::record::Digest;
use super::stored_artifact::StoredArtifacts;
use crate::digest::Sha256;
use crate::name::Name;

/// A digest of each thing that a stack is planned from, by a name for people.
pub type Inputs = BTreeMap<String, String>;

/// What the values that were unknown at review turned out to be. The key is a digest of an address
/// and an attribute, and the value one of the attribute's inputs and its result.
pub type Resolved = BTreeMap<Digest, Digest>;

/// The ARN of each alias in a stack's state, with the artifact of its function.
pub type Aliases = BTreeMap<String, Name>;

/// One step of an apply, or a run that found nothing to apply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HistoryEntry {
    pub event: HistoryEvent,
    /// None if no record was needed.
    pub plan_id: Option<Sha256>,
    /// The records of the other pull requests that the run covered, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub with: Vec<Sha256>,
    pub time: Timestamp,
    /// The record's commit: for a pull request, its head.
    pub commit: Option<String>,
    pub pull: Option<u64>,
    pub actor: Option<String>,
    pub run_url: Option<String>,
    #[serde(default)]
    pub run_id: Option<u64>,
    /// As they were handed to the tool.
    pub artifacts: StoredArtifacts,
    #[serde(default)]
    pub place: Option<Place>,
    /// The commit that was checked out for the run, or for the first try of a resumed apply. For a
    /// rollback, the one whose Terraform files were used.
    #[serde(default)]
    pub checkout: Option<String>,
    /// As it stands after this entry, like the next two, so that the last entry alone tells it.
    #[serde(default)]
    pub progress: Progress,
    /// The lineage of the stack's state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lineage: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resolved: Resolved,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub aliases: Aliases,
    /// Only where the entry settles a commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Inputs>,
    /// For a run that applied nothing, the number of the newest entry of an apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_apply: Option<usize>,
    /// It ends an apply, and a newer run has added entries before it. So it says nothing of the present.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub late: bool,
    #[serde(flatten)]
    pub audit: Audit,
}

/// What only people ask of an entry.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Audit {
    /// The merged pull requests that the run brought to the stack, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pulls: Vec<u64>,
    /// The reviewers of the stack's environment who let the run go on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approved_by: Vec<String>,
    /// The checkout had edits that its commit lacks.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub uncommitted: bool,
    /// It deployed a commit or a pin that is not known to have been merged.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub unmerged: bool,
}

/// How far along its branch a stack has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The branch whose pushes deploy the stack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The newest commit that a run has begun to apply. No run goes back from it.
    pub reached: Option<Mark>,
    /// The newest commit that the stack was made to match. The next run covers all that follows it.
    pub settled: Option<Mark>,
}

/// A commit, and when the stack came to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub commit: String,
    pub pull: Option<u64>,
    pub time: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HistoryEvent {
    /// The gate passed and `apply` began.
    Started,
    Applied,
    /// Terraform's apply succeeded, and a release's checks did not.
    Unhealthy,
    Failed,
    /// The gate passed, and the apply was left to the user's own step.
    Verified,
    /// The stack matched the commit already.
    Unchanged,
    /// The stack was not planned, because nothing that it is planned from had changed.
    Skipped,
}

impl HistoryEvent {
    /// Whether it ends an apply in which Terraform made all its changes.
    pub fn is_complete(self) -> bool {
        matches!(self, Self::Applied | Self::Unhealthy)
    }

    /// Whether it says how an apply ended.
    pub fn is_end(self) -> bool {
        self.is_complete() || self == Self::Failed
    }

    /// What `status` and `history` call an apply whose last entry has this event.
    pub fn outcome(self) -> &'static str {
        match self {
            Self::Started => "unfinished",
            Self::Failed => "failed",
            Self::Unhealthy => "unhealthy",
            Self::Verified => "verified",
            Self::Applied | Self::Unchanged | Self::Skipped => "applied",
        }
    }
}

impl Progress {
    pub fn settled_commit(&self) -> Option<&str> {
        self.settled.as_ref().map(|mark| mark.commit.as_str())
    }

    pub fn reached_commit(&self) -> Option<&str> {
        self.reached.as_ref().map(|mark| mark.commit.as_str())
    }
}

impl HistoryEntry {
    /// The entry with these artifacts and without its digests, for a reader that holds many entries.
    pub fn with_artifacts(self, artifacts: StoredArtifacts) -> Self {
        Self {
            artifacts,
            resolved: Resolved::new(),
            aliases: Aliases::new(),
            inputs: None,
            ..self
        }
    }

    /// Whether the run covered this record.
    pub fn is_under(&self, id: Sha256) -> bool {
        self.records().any(|covered| covered == id)
    }

    /// Every record that the run covered, newest first.
    pub fn records(&self) -> impl DoubleEndedIterator<Item = Sha256> {
        self.plan_id.iter().chain(&self.with).copied()
    }

    /// Whether it is part of an apply, and not a run that had nothing to change.
    pub fn is_apply(&self) -> bool {
        !matches!(self.event, HistoryEvent::Unchanged | HistoryEvent::Skipped)
    }

    pub fn is_start(&self) -> bool {
        matches!(self.event, HistoryEvent::Started | HistoryEvent::Verified)
    }

    /// Whether its artifacts are taken to have gone live.
    pub fn is_deployment(&self) -> bool {
        !self.late && !matches!(self.event, HistoryEvent::Started | HistoryEvent::Failed)
    }
}
