//! One file a command: its flags become a request, the stages run, and the outcome is reported.

pub mod apply;
pub mod comment;
pub mod diff;
pub mod drift;
pub mod history;
pub mod init;
pub mod invoke;
pub mod options;
pub mod package;
pub mod plan;
pub mod prune;
pub mod recover;
pub mod rollback;
pub mod sbom;
pub mod status;
pub mod verify;

mod flags;
mod package_deployed;
mod plan_file;
