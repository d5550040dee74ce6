//! What reviewers see, and holding an apply to it.

pub mod conflicts;
pub mod history;
pub mod past_apply;
pub mod place;
pub mod record;
pub mod roles;
#[cfg(test)]
pub mod samples;
pub mod selection;
pub mod stored_artifact;
pub mod versioned;
