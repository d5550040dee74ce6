//! The size of a plan, as reports and outputs give it.

use crate::report::render;
use crate::terraform::plan::{Counts, Plan};

/// How much a plan changes.
#[derive(Clone)]
pub struct PlanSize {
    pub counts: Counts,
    pub has_changes: bool,
    /// In words, such as "1 to add, 2 to change".
    pub tally: String,
}

impl PlanSize {
    pub fn of(plan: &Plan) -> Self {
        Self {
            counts: plan.counts(),
            has_changes: !plan.is_empty(),
            tally: render::tally(plan),
        }
    }
}
