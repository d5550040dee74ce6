//! Telling people and scripts how things went. It takes outcomes, and is the only code that posts
//! comments and issues or writes the step summary.

pub mod apply;
pub mod code_diff;
mod comment;
pub mod deployed;
pub mod drift;
pub mod environment;
mod next_steps;
pub mod outbox;
pub mod outputs;
pub mod package;
pub mod plan;
pub mod plan_comments;
pub mod proposal;
pub mod prune;
pub mod recovery;
pub mod removed;
pub mod render;
pub mod role_access;
pub mod rollback;
mod shown_plan;
pub mod stale;
pub mod status;
