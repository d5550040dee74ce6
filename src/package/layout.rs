//! Which of a target's files ship, where they go, and what else its build reads.

use std::path::PathBuf;

/// What is known about a target without building it.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The zip folder of the user's files, empty for the root. None if they are not shipped.
    pub source_at: Option<String>,
    /// Gitignore patterns, relative to the source, for what the build replaces.
    pub source_excludes: Vec<String>,
    /// Manifests, lock files and path dependencies that the shipped files may not cover.
    pub extra_inputs: Vec<PathBuf>,
    /// The manifests that are installed. None if no other could have been passed over by mistake.
    pub manifests_read: Option<Vec<PathBuf>>,
}
