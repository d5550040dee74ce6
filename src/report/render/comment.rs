//! What a comment says besides a plan: how the apply went, or why there is no plan.

use super::{FOOTER, RUN_LINK, alert, fit, footer, heading, join, label};
use crate::error::Error;
use crate::markdown;
use crate::name::Name;

/// GitHub allows 65,536 characters, so this many bytes always fit.
pub(super) const LIMIT: usize = 65_536;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Applied,
    Refused,
    Unhealthy,
    Failed,
    Recovery,
    Stale,
    RolledBack,
}

/// Whether two texts differ in nothing but start times, and the run that their last line links to.
pub fn same_but_for_run(old: &str, new: &str) -> bool {
    fn without_run(comment: &str) -> Option<(&str, &str)> {
        let (body, last) = comment.trim_end().rsplit_once('\n')?;
        let (footer, _) = last.strip_prefix(FOOTER)?.split_once(RUN_LINK)?;
        Some((body, footer))
    }
    let [old, new] = [old.trim(), new.trim()].map(crate::report::code_diff::without_timings);
    old == new || without_run(&old).is_some_and(|old| Some(old) == without_run(&new))
}

/// What stands in for a plan that could not be made.
pub fn failure(stack: &Name, error: &Error, commit: Option<&str>, run_url: Option<&str>) -> String {
    let warning = "There is no plan to review, and an earlier one no longer counts as reviewed.";
    join([
        heading(stack, "the plan failed"),
        alert("CAUTION", warning),
        fit::markdown(&markdown::error(error), LIMIT / 2),
        footer(None, commit, run_url),
    ])
}

/// What stands in for the plan of a stack that leaves the config. `markdown` says what follows.
pub fn removal(stack: &Name, markdown: &str, run_url: Option<&str>) -> String {
    join([
        heading(stack, "leaves the config"),
        alert("WARNING", markdown),
        footer(None, None, run_url),
    ])
}

impl Outcome {
    /// The kind of box that it is shown in, and its title.
    pub(super) fn heading(self) -> (&'static str, &'static str) {
        match self {
            Outcome::Applied => ("TIP", "Applied"),
            Outcome::Refused => ("WARNING", "Apply refused"),
            Outcome::Unhealthy => ("CAUTION", "Release failed"),
            Outcome::Failed => ("CAUTION", "Apply failed"),
            Outcome::Stale => ("WARNING", "Stale plan"),
            Outcome::Recovery => ("IMPORTANT", "Recovery"),
            Outcome::RolledBack => ("WARNING", "Rolled back"),
        }
    }
}

/// How an apply went, for the summary.
pub fn outcome(stack: &Name, outcome: Outcome, markdown: &str, run_url: Option<&str>) -> String {
    let title = outcome_box(stack, outcome.heading(), run_url);
    join([title, markdown.to_owned()])
}

pub(super) fn outcome_box(
    stack: &Name,
    (kind, title): (&str, &str),
    run_url: Option<&str>,
) -> String {
    let mut title = format!("**{title}** on {}", label(stack));
    title.extend(run_url.map(|url| format!(" · {RUN_LINK}{url})")));
    alert(kind, &title)
}
