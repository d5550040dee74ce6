//! The stages of a deploy. Each takes values and returns one, and none of them posts anything.
//!
//! ```text
//! plan:    artifacts -> plan -> propose
//! apply:   repair -> find_review -> artifacts -> plan -> check -> execute, or offer a fresh plan
//! ```

pub mod apply;
pub mod artifacts;
mod catch_up;
mod check;
pub mod commits;
mod context;
pub mod environment;
mod execute;
pub mod find_review;
mod follow_up;
pub mod identity;
pub mod live;
pub mod offer;
pub mod outcome;
mod own_changes;
mod past_applies;
pub mod plan;
pub mod plan_checkout;
pub mod plan_size;
pub mod propose;
pub mod reach;
pub mod removed;
pub mod repair;
pub mod rollback;
pub mod schedule;
pub mod settle;
pub mod shown;
pub mod skip;
pub mod stale;
pub mod supersede;
pub mod verify;
mod worktree;

pub use context::{RunContext, StackContext};

use crate::digest::Sha256;

/// What `apply` or `verify` was asked to do.
#[derive(Default)]
pub struct ApplyRequest {
    /// The record to apply. Without one, it is found through the commit's pull request.
    pub plan_id: Option<Sha256>,
    pub pr: Option<u64>,
    pub dry_run: bool,
    pub overwrite_with_placeholder: bool,
}
