//! Several people work in one repository, and each job has a fresh shallow checkout.

mod audit;
mod catch_up;
mod dead_ends;
mod drift;
mod failed_applies;
mod identity;
pub mod kinds;
mod merged_code;
mod merges;
mod no_missed_change;
mod overlapping_runs;
mod policy;
mod pruning;
mod reverts;
mod rollback;
pub mod shop;
mod statuses;
mod time;
mod undo;
mod waiting;
mod whole_plan;
