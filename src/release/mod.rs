//! Releases: Terraform publishes a function's version, and this checks it and gives it the traffic.
//!
//! ```text
//! plan:      planned -> due -> review
//! apply:     prepare (before Terraform) -> rollout (after it), which follows machine and watch
//! any time:  served, and way_back for `rollback` and `recover`
//! ```
//!
//! `machine`, `watch`, `due`, `planned` and `review` decide, and do no I/O.

pub mod due;
mod machine;
pub mod planned;
mod prepare;
pub mod review;
mod rollout;
pub mod served;
mod smoke;
mod steer;
mod watch;
pub mod way_back;

pub use self::prepare::{Checks, Prepared, PreparedReleases};
pub use self::rollout::{Pace, Rollout};
