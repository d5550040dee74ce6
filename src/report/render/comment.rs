//! The frame of a comment: the marker that names it, and the section that tells how apply went.

use super::{FOOTER, Medium, PlanView, RUN_LINK, alert, fit, footer, join, label};
use crate::error::Error;
use crate::markdown;
use crate::name::Name;

/// GitHub allows 65,536 characters, so this many bytes always fit.
pub(super) const LIMIT: usize = 65_536;
/// Kept free for the marker and a short outcome.
const RESERVE: usize = 2_048;

const OUTCOME_START: &str = "<!-- lambdaseal:outcome -->";
const OUTCOME_END: &str = "<!-- /lambdaseal:outcome -->";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Applied,
    Refused,
    Failed,
    Recovery,
    Stale,
}

/// How every comment for the stack begins. The space keeps `prod` apart from `prod-eu`.
pub fn marker_prefix(stack: &Name) -> String {
    format!("<!-- lambdaseal:v1 stack={stack} ")
}

pub fn with_marker(stack: &Name, plan_id: Option<&str>, markdown: &str) -> String {
    let id = plan_id.map(|id| format!("plan={id} ")).unwrap_or_default();
    format!("{}{id}-->\n{markdown}", marker_prefix(stack))
}

/// Only the first line counts: nothing from a plan can get there.
pub fn plan_id<'a>(stack: &Name, comment: &'a str) -> Option<&'a str> {
    let rest = comment
        .lines()
        .next()?
        .strip_prefix(&marker_prefix(stack))?;
    rest.strip_prefix("plan=")?.trim_end().strip_suffix(" -->")
}

/// Whether the plan that a comment displays, which its last line names, has this short id.
pub fn shows_plan(comment: &str, short_id: &str) -> bool {
    let footer = comment.trim_end().lines().next_back().unwrap_or_default();
    footer.starts_with(FOOTER) && footer.contains(&format!("plan `{short_id}`"))
}

pub fn comment(report: &PlanView) -> String {
    let bytes = LIMIT - RESERVE;
    let markdown = super::plan(report, Medium::Comment { bytes });
    with_marker(report.stack, report.id(), &markdown)
}

/// Whether two comments differ in nothing but start times, and the run that their last line links to.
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
        format!("### {}: the plan failed", label(stack)),
        alert("CAUTION", warning),
        fit::markdown(&markdown::error(error), LIMIT / 2),
        footer(None, commit, run_url),
    ])
}

/// What stands in for the plan of a stack that leaves the config. `markdown` says what follows.
pub fn removal(stack: &Name, markdown: &str, run_url: Option<&str>) -> String {
    join([
        format!("### {}: leaves the config", label(stack)),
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
            Outcome::Failed => ("CAUTION", "Apply failed"),
            Outcome::Stale => ("WARNING", "Stale plan"),
            Outcome::Recovery => ("IMPORTANT", "Recovery"),
        }
    }
}

pub fn outcome(stack: &Name, outcome: Outcome, markdown: &str, run_url: Option<&str>) -> String {
    let (kind, title) = outcome.heading();
    let mut title = format!("**{title}** on {}", label(stack));
    title.extend(run_url.map(|url| format!(" · {RUN_LINK}{url})")));
    join([alert(kind, &title), markdown.to_owned()])
}

/// The comment with this outcome under its heading, in place of any earlier one.
pub fn with_outcome(stack: &Name, comment: Option<&str>, outcome: &str) -> String {
    let bare = with_marker(stack, None, &format!("### {}", label(stack)));
    let mut parts = comment.unwrap_or(&bare).splitn(3, '\n');
    let top = parts.by_ref().take(2).collect::<Vec<_>>().join("\n");
    let rest = parts.next().unwrap_or_default().trim_start();
    let rest = match rest.split_once(OUTCOME_END) {
        Some((_, after)) if rest.starts_with(OUTCOME_START) => after.trim_start(),
        _ => rest,
    };
    let (body, footer) = rest.split_at(rest.rfind(FOOTER).unwrap_or(rest.len()));
    let outcome = fit::markdown(&outcome.replace("<!--", "<! --"), LIMIT / 2);
    let top = join([top, OUTCOME_START.into(), outcome, OUTCOME_END.into()]);
    let room = LIMIT.saturating_sub(top.len() + footer.len() + 2 * super::GAP.len());
    join([top, fit::markdown(body, room), footer.to_owned()])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prod() -> Name {
        Name::new("prod").unwrap()
    }

    #[test]
    fn only_the_first_line_of_this_stacks_comment_names_a_plan() {
        let named = with_marker(&prod(), Some("abc"), "### prod");
        assert_eq!(plan_id(&prod(), &named), Some("abc"));
        assert_eq!(plan_id(&Name::new("pro").unwrap(), &named), None);
        assert_eq!(plan_id(&prod(), &with_marker(&prod(), None, &named)), None);
    }

    #[test]
    fn an_outcome_replaces_the_last_and_keeps_the_plan() {
        let plan = with_marker(
            &prod(),
            Some("abc"),
            "### h\n\ndiff\n\n<sub>lambdaseal</sub>",
        );
        let first = with_outcome(&prod(), Some(&plan), &format!("one {OUTCOME_END} more"));
        assert_eq!(
            with_outcome(&prod(), Some(&first), "two"),
            plan.replace(
                "diff",
                &format!("{OUTCOME_START}\n\ntwo\n\n{OUTCOME_END}\n\ndiff")
            )
        );
        assert_eq!(plan_id(&prod(), &with_outcome(&prod(), None, "x")), None);
    }

    #[test]
    fn a_long_outcome_on_a_long_plan_still_fits() {
        let long = markdown::fenced("diff", &"+ a line\n".repeat(7_000));
        let plan = format!("### h\n\n<details>\n\n{long}\n</details>\n\n<sub>lambdaseal</sub>");
        let plan = with_marker(&prod(), Some("abc"), &plan);
        let both = with_outcome(&prod(), Some(&plan), &long);
        assert!((LIMIT - 500..=LIMIT).contains(&both.len()));
        assert_eq!(both.matches("```").count(), 4);
        assert!(both.contains("</details>") && both.ends_with("<sub>lambdaseal</sub>"));
        assert_eq!(plan_id(&prod(), &both), Some("abc"));
    }
}
