//! Works out what Terraform expressions are made from, without running Terraform.
//!
//! An expression comes to a [`Value`], whose digest changes whenever something that reaches the
//! expression does: its text, a local, a variable's value, type or default, a data source's
//! arguments, a module's output, or a file. Where the contents can be told, they are used to follow
//! only the part that is selected, so `local.queues[each.key]` does not depend on the other queues.
//! Whatever cannot be told is kept whole, which is never wrong, only stricter.

mod expression;
mod extension;
mod files;
mod functions;
mod instance;
mod log;
mod types;
mod value;

pub use expression::{Evaluation, Scope};
pub use files::{Disk, is_handoff_file};
pub use instance::{Evaluator, Instance};
pub use log::{Findings, Log};
pub use value::{Known, Value};

/// The root variable through which lambdaseal passes artifacts.
pub const ARTIFACTS_VARIABLE: &str = "lambda_artifacts";
