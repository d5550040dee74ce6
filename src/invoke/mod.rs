//! Runs a built zip on this machine as Lambda would, for `invoke` and the start check.
//!
//! This process unpacks the zip and describes a [`Job`]. A second copy of the program, the
//! [`supervisor`], isolates the function, serves it the Runtime API and ends it. A loader script
//! for each language takes the place of Lambda's runtime.

mod dotnet;
mod environment;
mod interpreter;
mod java;
mod job;
pub mod libraries;
#[cfg(target_os = "linux")]
mod namespaces;
mod platform;
mod provided;
mod runner;
mod runtime_api;
mod start;
pub mod supervisor;
mod unpack;
mod verdict;
mod web_server;

use std::path::PathBuf;

pub use job::JobEnding;
pub use runner::{InvokeRun, Request, Runner};
pub use verdict::{RuntimeError, StartVerdict};

use crate::config::Target;

/// A function's settings, with the zips to run.
pub struct RunnableFunction<'a> {
    pub target: &'a Target,
    pub runtime: InvokeRuntime,
    pub zip: PathBuf,
    /// In the function's order: a later layer's files replace an earlier one's.
    pub layers: Vec<PathBuf>,
    /// Whether Terraform attaches more layers, whose files are not known.
    pub has_other_layers: bool,
}

/// What starts a function, with its major and minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InvokeRuntime {
    Python(u32, u32),
    Node(u32),
    Ruby(u32, u32),
    Java(u32),
    Dotnet,
    /// The zip's own `bootstrap`.
    Provided,
    /// The config names none, or one that this release does not know.
    Unknown,
}
