//! From source files to a stored zip.

mod artifact;
mod builders;
mod checks;

pub use artifact::{Artifact, Artifacts, Kind};
