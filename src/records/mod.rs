//! What lambdaseal stores about plans and applies, and how it is read and written.

pub mod entry;
pub mod history;
pub mod marker;
mod numbered;
pub mod place;
pub mod planned_commits;
pub mod pointer;
pub mod record;
pub mod release;
pub mod release_log;
pub mod roles;
#[cfg(test)]
pub mod samples;
pub mod storage;
pub mod stored_artifact;
pub mod upgrade;
pub mod versioned;
