//! What reviewers see, and holding an apply to it.

pub mod code_diff;
pub mod gate;
pub mod post;
pub mod render;
