//! One file a command: gather, decide, act, report.

pub mod apply;
pub mod comment;
pub mod diff;
pub mod drift;
pub mod history;
pub mod init;
pub mod package;
pub mod plan;
pub mod prune;
pub mod recover;
pub mod verify;

mod deploy;
mod flags;
mod plan_outputs;
