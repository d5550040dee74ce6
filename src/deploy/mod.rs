//! Planning and applying a stack. It posts nothing: `report` does that with what it returns.
//!
//! ```text
//! plan:    artifacts -> plan -> propose -> status
//! apply:   timeline, artifacts, plan (load) -> gate, preflight, policy (decide) -> execute (act) -> outcome
//! ```

pub mod apply;
mod arrivals;
pub mod artifacts;
mod audit;
mod blame;
pub mod commits;
mod context;
mod decide;
pub mod earlier_config;
pub mod environment;
mod execute;
pub mod facts;
mod find_review;
mod follow_up;
mod git;
mod handover;
pub mod identity;
pub mod idle;
mod lacked;
pub mod later_stacks;
pub mod live;
mod matching;
mod merges;
pub mod outcome;
mod placeholder;
pub mod plan;
pub mod plan_checkout;
pub mod plan_source;
mod policy;
mod preflight;
pub mod propose;
pub mod read_comments;
pub mod release;
pub mod removed;
pub mod repair;
pub mod request;
pub mod role_access;
pub mod rollback;
pub mod schedule;
pub mod skip;
pub mod status;
pub mod timeline;
mod traces;
pub mod verify;
mod waiting_plans;
mod worktree;
mod write_history;

pub use context::{RunContext, StackContext};
pub use request::ApplyRequest;
