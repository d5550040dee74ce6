//! Applies that can be finished after an interruption.

mod adoption;
mod apply;
mod context;
mod diagnosis;
mod examine;
mod journal;
mod lease;
mod leased;
mod liveness;
mod probe;
mod repair;
mod report;
mod rescue;
mod resource;
mod situation;
mod unfinished;
mod verdict;

pub use self::apply::{Cleared, apply, clear};
pub use self::context::{Mode, RecoveryContext, RepairOptions};
pub use self::journal::{Journal, superseded_runs};
pub use self::leased::Leased;
pub use self::report::RecoveryReport;
pub use self::unfinished::{incomplete_plan, interrupted_plan, unfinished};
