//! The plan record: what a reviewer was shown, as digests, stored under its own hash.
//!
//! These types are the stored format. A field may be added with a default; none may change.

mod inputs;
mod matching;
pub mod mode;
mod patterns;
pub mod planned;
pub mod pointer;
pub mod revert;
pub mod seal;
mod shape;
mod storage;
mod variables;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

pub use inputs::{Input, InputReader, PROVISIONER};
pub use patterns::{Patterns, without_indexes};
pub use shape::{Digest, Salt, Shape};
pub use storage::{
    FOLDER, Loaded, find, has_salt, id_of, load, resolve, salt, salted_stacks, save,
};
pub use variables::variables;

use super::place::Place;
use super::stored_artifact::StoredArtifacts;
use crate::digest::Sha256;
use crate::error::{Context, Result};
use crate::log::OrLog;
use crate::name::Name;

pub const VERSION: u32 = 2;

/// It holds no time and no run, so that the same plan gives the same id.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub repository: Option<String>,
    /// For a pull request, its head.
    pub commit: Option<String>,
    /// Without one, only `--plan-id` applies the record.
    pub pull: Option<u64>,
    pub stack: Name,
    /// As the config or a flag gave it. `place` has the one that was used.
    pub workspace: Option<String>,
    /// None in version 1.
    #[serde(default)]
    pub place: Option<Place>,
    /// The lineage of the state that it was planned against, if there was one.
    #[serde(default)]
    pub lineage: Option<String>,
    /// That state's serial, if the plan file told it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serial: Option<u64>,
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
    /// Whether it was planned with stored code in place of the commit's.
    #[serde(default)]
    pub rollback: bool,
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
    pub reviewed: Reviewed,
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

#[derive(Serialize, Deserialize)]
pub struct Reviewed {
    pub salt: Salt,
    /// The stack's patterns when the plan was reviewed. Later ones do not count.
    pub ignore: Vec<String>,
    /// Whether the configuration's text was at hand, and not only the plan's JSON.
    #[serde(default)]
    pub had_source: bool,
    /// Each is a [`Change`], kept as text so that a large record stays small in memory.
    changes: BTreeMap<Digest, Box<RawValue>>,
    /// Aliases, permissions and the like, in full, if the plan replaces a function.
    function_parts: BTreeMap<Digest, Box<RawValue>>,
}

/// An attribute that is missing from `before` or `after` is null there.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    /// For people; secrets in it are hidden.
    pub address: String,
    pub action: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Digest>,
    pub before: BTreeMap<String, Digest>,
    pub after: BTreeMap<String, Shape>,
    /// What each unknown attribute that is written, and the provisioners, are made from. None if
    /// the plan came as JSON or the record is of version 1; the next two fields serve then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<BTreeMap<String, Input>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provisioners: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden: Option<Hidden>,
}

/// What went into the values and provisioners that the plan could not show.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hidden {
    pub attributes: Vec<String>,
    pub variables: BTreeMap<String, Digest>,
    /// Of the expressions' text. Only version 1 has it.
    pub source: Option<Digest>,
}

impl Record {
    /// Whether it deploys stored code in place of the commit's.
    pub fn is_rollback(&self) -> bool {
        let has_pin = || self.artifacts.values().any(|artifact| artifact.pinned);
        self.rollback || !self.restores.is_empty() || (self.version == 1 && has_pin())
    }

    /// The newest commit of the base branch that the plan saw, or else one that holds it.
    pub fn newest_commit_seen(&self) -> Option<&str> {
        self.base.as_deref().or(self.commit.as_deref())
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

impl Change {
    /// Whether it makes a new object, perhaps in place of an old one.
    pub fn creates(&self) -> bool {
        self.action.split(',').any(|verb| verb == "create")
    }

    pub fn replaces(&self) -> bool {
        self.creates() && self.action != "create"
    }

    /// Whether it leaves no object in state.
    pub fn removes(&self) -> bool {
        matches!(self.action.as_str(), "delete" | "forget")
    }

    /// Whether an attribute is under review.
    pub fn shows(&self, name: &str) -> bool {
        self.before.contains_key(name) || self.after.contains_key(name)
    }

    /// Whether it decides an attribute's value. Any action but an update decides them all.
    pub fn touches(&self, name: &str) -> bool {
        self.action != "update" || self.shows(name)
    }

    /// Whether it leaves the object as `other` would. A new object's values may become known
    /// between two plans, and a second try replaces what the first one created.
    pub fn has_result_of(&self, other: &Self) -> bool {
        if other.action != "create" || self.removes() {
            return self.action == other.action && self.after == other.after;
        }
        let agrees = |name: &String| {
            let ends = [self, other].map(|change| change.after.get(name));
            ends[0] == ends[1] || ends.into_iter().flatten().any(|end| !end.is_known())
        };
        let names = self.names().chain(other.names());
        names.filter(|name| self.touches(name)).all(agrees)
    }

    /// Keeps the attributes whose names pass.
    pub fn retain(&mut self, keeps: impl Fn(&String) -> bool) {
        self.before.retain(|name, _| keeps(name));
        self.after.retain(|name, _| keeps(name));
    }

    /// The attributes under review. One that has a value on both sides comes twice.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.before.keys().chain(self.after.keys())
    }

    /// The attributes whose new value is not wholly known.
    pub fn unknown_names(&self) -> impl Iterator<Item = &str> {
        let unknown = self.after.iter().filter(|(_, shape)| !shape.is_known());
        unknown.map(|(name, _)| name.as_str())
    }

    /// The attributes whose inputs are kept, with [`PROVISIONER`] if it has any.
    pub fn input_names(&self) -> impl Iterator<Item = &String> {
        let listed = self.hidden.iter().flat_map(|hidden| &hidden.attributes);
        self.inputs.iter().flat_map(BTreeMap::keys).chain(listed)
    }
}

impl Reviewed {
    /// The settings and function parts of several records, newest first, for changes to be added to.
    pub fn without_changes(records: &[&Self]) -> Self {
        let parts = records
            .iter()
            .rev()
            .flat_map(|one| one.function_parts.clone());
        Self {
            salt: records[0].salt,
            ignore: records[0].ignore.clone(),
            had_source: records.iter().any(|one| one.had_source),
            changes: BTreeMap::new(),
            function_parts: parts.collect(),
        }
    }

    pub fn insert(&mut self, key: Digest, change: &Change) -> Result<()> {
        let json = to_raw_value(change).context(|| "cannot write a reviewed change")?;
        self.changes.insert(key, json);
        Ok(())
    }

    pub fn keys(&self) -> impl Iterator<Item = &Digest> {
        self.changes.keys()
    }

    pub fn has(&self, key: &Digest) -> bool {
        self.changes.contains_key(key)
    }

    /// The address of each change, for people.
    pub fn addresses(&self) -> impl Iterator<Item = String> {
        let changes = self
            .changes
            .values()
            .filter_map(|json| parse(json).or_log("read a change"));
        changes.map(|change| change.address)
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub fn has_function_parts(&self) -> bool {
        !self.function_parts.is_empty()
    }

    pub fn change(&self, key: &Digest) -> Result<Option<Change>> {
        self.changes.get(key).map(|json| parse(json)).transpose()
    }

    /// Every change, read one at a time.
    pub fn changes(&self) -> impl Iterator<Item = Result<(&Digest, Change)>> {
        self.changes
            .iter()
            .map(|(key, json)| Ok((key, parse(json)?)))
    }

    pub fn function_part(&self, key: &Digest) -> Result<Option<Change>> {
        let part = self.function_parts.get(key);
        part.map(|json| parse(json)).transpose()
    }
}

fn parse(json: &RawValue) -> Result<Change> {
    serde_json::from_str(json.get()).context(|| "cannot read a change in the plan record")
}
