//! The result of comparing all the zips of a plan.

use super::compare::{Diff, Summary};
use crate::invoke::StartVerdict;
use crate::terraform::secrets::Secrets;

/// The code part of a comment.
#[derive(Default)]
pub struct CodeReport {
    pub(super) changes: Vec<ReportedCodeChange>,
    pub(super) secrets: Secrets,
    /// Markdown.
    pub warnings: Vec<String>,
}

/// A function or layer whose code the plan sets or replaces.
pub struct ReportedCodeChange {
    pub(super) name: String,
    /// The name in the config of the artifact that it gets, which is the same in every stack.
    pub(super) artifact: Option<String>,
    pub(super) is_layer: bool,
    /// Short names of the packages. A new function has none before.
    pub(super) before: Option<String>,
    pub(super) after: String,
    pub(super) contents: PackageContents,
    /// The unzipped size of a function's layers, which counts toward its limit.
    pub(super) layers_size: u64,
    pub(super) start: Option<StartVerdict>,
}

/// What is known about the inside of the new package.
pub enum PackageContents {
    Image,
    Compared(Diff),
    /// The new zip alone, and why the old one could not be read.
    OnlyNew(Summary, String),
    Unreadable(String),
}
