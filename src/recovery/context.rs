//! What a recovery works on, and what the user has told it.

use std::path::Path;

use super::journal::Journal;
use crate::config::Stack;
use crate::digest::Sha256;
use crate::github::WorkflowContext;
use crate::terraform::tool::Terraform;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Explain,
    Repair,
}

/// What only a person can know or decide. The flags of `recover` describe each field.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RepairOptions {
    pub lock_id: Option<String>,
    pub assume_ended: bool,
    pub imports: Vec<(String, String)>,
    pub assume_absent: Vec<String>,
    pub untaint: Vec<String>,
    pub discard_rescued_state: bool,
}

/// An initialised stack, and the means to examine and repair it.
pub struct RecoveryContext<'a> {
    pub terraform: &'a Terraform,
    /// The tfvars file of the interrupted plan's artifacts.
    pub artifacts_file: &'a Path,
    pub journal: &'a Journal,
    pub stack: &'a Stack,
    pub context: &'a WorkflowContext,
    pub options: &'a RepairOptions,
    /// The plan that the stack's history shows as begun and not applied.
    pub open_plan: Option<Sha256>,
}
