//! All of a plan, for where its reviewer can read it: the summary, and else the log.

use super::{Medium, PlanView, details, plan};

/// Kept free in the summary for an error or a note that goes with the plan.
const RESERVE: usize = 20_000;

#[derive(Default)]
pub struct WholePlan {
    pub summary: String,
    /// Every diff, if the summary lacks any part of one.
    pub log: Option<String>,
}

impl WholePlan {
    /// Takes half of the summary's `room`, so that the stacks after this one have room too.
    pub fn of(report: &PlanView, room: usize) -> Self {
        let bytes = (room / 2).min(room.saturating_sub(RESERVE));
        let summary = plan(report, Medium::Summary { bytes });
        let log = details::is_cut_short(&summary).then(|| plan(report, Medium::Log));
        Self { summary, log }
    }

    /// The form that leaves nothing out.
    pub fn text(&self) -> &str {
        self.log.as_ref().unwrap_or(&self.summary)
    }
}
