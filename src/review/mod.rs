//! What reviewers see, and holding an apply to it.

pub mod code_diff;
pub mod gate;
pub mod history;
pub mod live;
pub mod post;
pub mod record;
pub mod render;
pub mod roles;
pub mod selection;
pub mod stored_artifact;
pub mod versioned;
