//! The plan record: what a reviewer was shown, as digests, stored under its own hash.

mod change;
mod full_plan;
mod inputs;
pub mod mode;
mod patterns;
pub mod planned;
mod shape;
pub mod spellings;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::change::{
    ChangeKind, Changes, CodeChange, Edit, Input, OldAddress, RecordedChange, RecordedCode,
    RecordedValue, Replacement,
};
pub use self::full_plan::FullPlan;
pub use self::inputs::{InputReader, PROVISIONER};
pub use self::patterns::{Patterns, without_indexes};
pub use self::shape::{Digest, Partial, Salt, Shape};
use super::place::Place;
use super::release::RecordedRelease;
use super::stored_artifact::StoredArtifacts;
use crate::digest::Sha256;
use crate::name::Name;

/// One reviewed plan. It holds no time and no run, so that the same plan gives the same id.
#[derive(Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub about: PlanSubject,
    /// The records of waiting merges that did not fit together. This one holds its whole plan, and
    /// takes their place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<Sha256>,
    pub changes: Changes,
    /// Set if the changes are not quite what the gate needs.
    #[serde(skip)]
    pub caveat: Option<Caveat>,
}

/// What a plan was made for, and from.
#[derive(Clone, Serialize, Deserialize)]
pub struct PlanSubject {
    pub repository: Option<String>,
    /// GitHub's id of the repository, which stays the same when it is renamed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository_id: Option<u64>,
    /// For a pull request, its head.
    pub commit: Option<String>,
    /// Without one, only `--plan-id` applies the record.
    pub pull: Option<u64>,
    pub stack: Name,
    /// As the config or a flag gave it. `place` has the one that was used.
    pub workspace: Option<String>,
    #[serde(default)]
    pub place: Option<Place>,
    /// The lineage of the state that it was planned against, if there was one.
    #[serde(default)]
    pub lineage: Option<String>,
    /// For a pull request, the commit of the base branch that its head was merged with for the plan.
    #[serde(default)]
    pub base: Option<String>,
    /// The git tree that was checked out.
    #[serde(default)]
    pub tree: Option<String>,
    /// The arguments that made it a special [kind of plan](mode).
    #[serde(default)]
    pub mode: Vec<String>,
    /// A digest of each root variable's value.
    #[serde(default)]
    pub variables: BTreeMap<String, Digest>,
    /// Whether someone chose its code from the store, with `rollback` or `--pin`.
    #[serde(default, rename = "rollback")]
    pub has_chosen_code: bool,
    /// For a rollback, the commit whose Terraform files it was planned from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planned_at: Option<String>,
    /// The name of the stack's history, where that is not `stack`.
    #[serde(default)]
    pub history_of: Option<Name>,
    /// How many entries the stack's history had.
    pub history: usize,
    pub artifacts: StoredArtifacts,
    pub restores: Vec<Restore>,
    /// Each function that has a `release` table.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub releases: BTreeMap<Name, RecordedRelease>,
}

/// How the changes of a record that an earlier release stored fall short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caveat {
    /// They are the whole plan, which is its own only if no merge was waiting.
    WholePlan,
    /// Some of them are in a form that cannot be compared.
    Incomparable,
}

/// Code to put back on a function whose live code differs from the state, which no plan shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Restore {
    /// Its ARN.
    pub function: String,
    pub artifact: Name,
    /// The code that may be overwritten.
    pub live: Sha256,
}

impl PlanSubject {
    /// Whether it deploys stored code in place of the commit's: chosen, or put back after drift.
    pub fn is_rollback(&self) -> bool {
        self.has_chosen_code || !self.restores.is_empty()
    }

    /// Whether it may be of the repository with this name and id. The id outlasts a rename.
    pub fn is_of_repository(&self, name: &str, id: Option<u64>) -> bool {
        match (self.repository_id.zip(id), &self.repository) {
            (Some((ours, theirs)), _) => ours == theirs,
            (None, Some(ours)) => ours.eq_ignore_ascii_case(name),
            (None, None) => true,
        }
    }

    /// The name of the history that it was planned against.
    pub fn history_name(&self) -> &Name {
        self.history_of.as_ref().unwrap_or(&self.stack)
    }

    /// How many entries of the history with this name are older than the record.
    pub fn position_in(&self, history: &Name) -> usize {
        if self.history_name() == history {
            self.history
        } else {
            0
        }
    }
}
