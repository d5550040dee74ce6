//! Where a stack is, besides its name. This is a stored format.

use serde::{Deserialize, Serialize};

pub const DEFAULT_WORKSPACE: &str = "default";

/// Two stacks with one name are the same stack only if they have the same place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The config's folder, from the repository's root. It is empty for the root itself.
    pub folder: String,
    /// The workspace that the tool uses, however it was chosen.
    pub workspace: String,
}
