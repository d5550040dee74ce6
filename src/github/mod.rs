//! The workflow run, its files, and GitHub's API.

pub mod outputs;
pub mod summary;

mod client;
mod comments;
mod commits;
mod contents;
mod context;
mod failure;
mod identity;
mod notes;
mod pulls;
mod retry;
mod runs;
mod statuses;

pub use client::Client;
pub use comments::Writers;
pub use commits::{Commit, Comparison, Order};
pub use context::WorkflowContext;
pub use notes::{Comment, Upsert};
pub use pulls::Pull;
pub use statuses::{Status, StatusState, status_context};

use std::io::Write as _;
use std::path::{Path, PathBuf};

use crate::error::Result;

/// An environment variable. Workflows pass what was left out as an empty string.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A file that the runner names in a variable.
fn runner_file(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os(name).filter(|path| !path.is_empty());
    path.map(PathBuf::from)
}

/// One write, so that programs which share a step cannot mix their lines.
fn append_to(path: &Path, text: &str) -> Result<()> {
    let mut options = fs_err::OpenOptions::new();
    let mut file = options.create(true).append(true).open(path)?;
    Ok(file.write_all(text.as_bytes())?)
}
