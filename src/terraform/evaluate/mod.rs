//! Works out what Terraform expressions are made from, without running Terraform.
//!
//! An expression comes to a [`Value`], whose digest changes whenever something that reaches the
//! expression does: its text, a local, a variable's value, type or default, a data source's
//! arguments, a module's output, or a file. Where the contents can be told, they are used to follow
//! only the part that is selected, so `local.queues[each.key]` does not depend on the other queues.
//! Whatever cannot be told is kept whole, which is never wrong, only stricter.
//!
//! # The form of a digest
//!
//! Plan records and the history keep digests that are made from these, so they are a stored format.
//! A digest is BLAKE3 over the length of an operation's name, as eight bytes with the lowest first,
//! then that name, then the 32 bytes of each part's digest in order: see [`Value::derived`].
//!
//! | Value | Name | Parts |
//! |---|---|---|
//! | A literal | `null`, `true`, `false`, `number 1.50` as written, `text abc` | |
//! | A list, a map | `list`, `map` | The items; the sorted keys and then their values |
//! | An operator, a call | Its symbol, such as `>=`; `NAME()` | The operands; the arguments |
//! | A template | `template` | Its texts and interpolations |
//! | An interpolation with `~` | The side that has one: `Start`, `End` or `Both` | The value |
//! | A heredoc | `heredoc None`, or `heredoc Some(2)` if it loses two spaces | The template |
//! | `%{ if }` | `%if (A, None, C)`, or `%if (A, Some(B), C)` with an `else` | The condition and the texts |
//! | `%{ for }` | `%for (A, B)` | Each round's text, then the collection if it is unknown |
//! | A file | The BLAKE3 of its bytes, in hex | |
//!
//! `A`, `B` and `C` are the sides on which each tag has a `~`, or `None`. Every other name is a
//! literal where the value is made. None may come from `Debug`, whose output can change with any
//! upgrade. `tests.rs` has a golden digest for each kind of expression.

mod expression;
mod extension;
mod files;
mod functions;
mod instance;
mod json;
mod log;
mod outline;
mod template;
#[cfg(test)]
mod tests;
mod types;
mod value;

pub use expression::{Evaluation, Scope};
pub use files::{Disk, is_handoff_file};
pub use instance::{Evaluator, ModuleInstance};
pub use json::to_json;
pub use log::{EvaluationFindings, Log};
use outline::Outline;
pub use value::{KnownContents, Value};

/// The root variable through which lambdaseal passes artifacts.
pub const ARTIFACTS_VARIABLE: &str = "lambda_artifacts";
