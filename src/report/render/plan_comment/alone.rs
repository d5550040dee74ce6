//! Drawing a stack that has a comment to itself. Nothing needs summing up, so its plan is not folded.

use super::section::{CommentSection, SectionStatus};
use crate::records::upgrade::comment::{OUTCOME_END, OUTCOME_START};
use crate::report::render::comment::{LIMIT, outcome_box};
use crate::report::render::{GAP, fit, footer, heading, join};

/// The comment. A long outcome takes up to half of the room, and the plan is cut to the rest.
pub fn comment(marker: &str, section: &CommentSection) -> String {
    let mut top = format!("{marker}\n{}", heading(&section.label, &section.tally));
    if let Some(note) = &section.outcome {
        let run_url = note.run_url.as_deref();
        let title = outcome_box(&section.label, (&note.kind, &note.title), run_url);
        let text = fit::markdown(&note.text, LIMIT / 2);
        top = join([top, OUTCOME_START.into(), title, text, OUTCOME_END.into()]);
    }
    let end = if section.status == SectionStatus::Unplanned {
        String::new()
    } else {
        let (commit, run_url) = (section.commit.as_deref(), section.run_url.as_deref());
        footer(section.displayed_id().as_deref(), commit, run_url)
    };
    let room = LIMIT.saturating_sub(top.len() + end.len() + 2 * GAP.len());
    join([top, section.text_within(room), end])
}
