//! A journal as it is stored. Times are by the writer's clock, as those of its locks are.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::digest::Sha256;
use crate::terraform::tool::StepAction;

pub const VERSION: u32 = 1;

/// Written before a run changes anything.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JournalIntent {
    pub version: u32,
    /// Random, so that no two runs write the same bytes.
    pub nonce: String,
    pub started: Timestamp,
    pub lease_seconds: u32,
    /// `user@host`, as Terraform writes it in a lock.
    pub who: String,
    /// The backend and workspace.
    pub state: String,
    pub workflow: Option<Workflow>,
    pub commit: Option<String>,
    /// None for a repair.
    pub plan_id: Option<Sha256>,
    pub changes: Vec<PlannedStep>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workflow {
    pub repository: String,
    pub run_id: u64,
    pub attempt: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedStep {
    pub address: String,
    pub creates: bool,
    pub clearance: Clearance,
}

/// What was known, before the run, of the object that a create would make.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clearance {
    None,
    /// Nothing had the name that has this digest.
    Absent(Sha256),
    /// It belongs to another object, whose name was not yet known.
    NewParent,
}

/// A heartbeat, with whatever has happened since the last one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JournalEntry {
    pub version: u32,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<JournalEvent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<End>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JournalEvent {
    pub address: String,
    pub action: StepAction,
    pub stage: JournalStage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JournalStage {
    Started,
    Completed,
    /// The create failed because its name was taken.
    Collided,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Succeeded,
    /// With an ordinary error: state was saved and the lock released.
    Failed,
    /// Terraform has stopped, but may have left a lock or lost state.
    Interrupted,
    /// Written by a repair, in the place of the dead run's next entry.
    Sealed,
}
