//! The comment that shows plans: a section for each of its stacks, be that one or all of a config.
//!
//! Later jobs add their stacks and outcomes to what others wrote, so the comment is read back as
//! well as written. Every edit is the same whatever the marker, which decides only how the sections
//! are drawn.

mod alone;
mod section;
mod shared;
mod stored;
#[cfg(test)]
mod tests;

pub use self::section::CommentSection;
use self::section::{ApplyNote, SectionStatus};
use super::{Outcome, PlanView, heading};
use crate::name::Name;
use crate::records::marker::Marker;

/// The comment that a stack would have to itself.
pub fn comment(report: &PlanView) -> String {
    let marker = Marker::Stack(report.stack.clone());
    let section = CommentSection::of_plan(report, None, &marker);
    let mut comment = PlanComment::read(marker, &[]);
    comment.set_plan(&section);
    comment.write()
}

/// What a comment says, stack by stack.
pub struct PlanComment {
    marker: Marker,
    sections: Vec<CommentSection>,
}

impl CommentSection {
    /// The sections of a comment that has been posted.
    pub fn all_in(comment: &str) -> Vec<Self> {
        stored::read(comment)
    }
}

impl PlanComment {
    /// Reads the comments that have the marker. Jobs that race may have made several, and for a
    /// stack that is in more than one, the first counts.
    pub fn read(marker: Marker, comments: &[&str]) -> Self {
        let sections = Vec::new();
        let mut all = Self { marker, sections };
        for section in comments.iter().flat_map(|comment| stored::read(comment)) {
            if all.position(&section.label).is_none() {
                all.sections.push(section);
            }
        }
        all
    }

    fn is_shared(&self) -> bool {
        matches!(self.marker, Marker::Config(_))
    }

    fn position(&self, stack: &Name) -> Option<usize> {
        self.sections
            .iter()
            .position(|section| section.label == *stack)
    }

    /// Puts in a stack's plan, in place of all that was said of it. False if it was there already.
    pub fn set_plan(&mut self, section: &CommentSection) -> bool {
        match self.position(&section.label) {
            Some(at) if self.sections[at].revision == section.revision => return false,
            Some(at) => self.sections[at] = section.clone(),
            None => self.sections.push(section.clone()),
        }
        true
    }

    /// Says how a stack's apply went, and keeps its plan. False if that was said already.
    pub fn set_outcome(
        &mut self,
        stack: &Name,
        outcome: Outcome,
        markdown: &str,
        run_url: Option<&str>,
    ) -> bool {
        let note = ApplyNote::new(outcome, markdown, run_url);
        let at = self.position(stack).unwrap_or_else(|| {
            self.sections
                .push(CommentSection::new(stack, SectionStatus::Unplanned));
            self.sections.len() - 1
        });
        let revision = note.revision.clone();
        let old = self.sections[at].outcome.replace(note);
        old.is_none_or(|old| old.revision != revision)
    }

    /// Displays another plan for a stack, unless the one with the short id `unless_shown` is
    /// displayed. False if nothing changed.
    pub fn replace_plan(&mut self, stack: &Name, markdown: &str) -> bool {
        let Some(at) = self.position(stack) else {
            return false;
        };
        let old = &self.sections[at];
        let mut new = old.showing(markdown);
        if self.is_shared() {
            // The table tells from these which push a stack was planned for.
            (new.commit, new.run_url) = (old.commit.clone(), old.run_url.clone());
        }
        self.set_plan(&new)
    }

    /// The short id of the plan that a reader sees for a stack.
    pub fn displayed_id(&self, stack: &Name) -> Option<String> {
        self.sections[self.position(stack)?].displayed_id()
    }

    /// Takes a stack and its plan out of the comment. False if it was not there.
    pub fn withdraw(&mut self, stack: &Name) -> bool {
        let removed = self.position(stack).map(|at| self.sections.remove(at));
        removed.is_some()
    }

    /// Puts the stacks in this order. One that is not among them is kept only if it was planned at
    /// `commit`, since it may have left the config. False if none was dropped.
    pub fn arrange(&mut self, order: &[Name], commit: Option<&str>) -> bool {
        if !self.is_shared() {
            return false;
        }
        let place =
            |section: &CommentSection| order.iter().position(|label| *label == section.label);
        let before = self.sections.len();
        let is_current =
            |section: &CommentSection| commit.is_none() || section.commit.as_deref() == commit;
        self.sections
            .retain(|section| order.is_empty() || place(section).is_some() || is_current(section));
        self.sections
            .sort_by_key(|section| place(section).unwrap_or(usize::MAX));
        self.sections.len() < before
    }

    /// Whether the comment is worth beginning. A stack's own says even that nothing changes, and a
    /// shared one waits until there is something to review.
    pub fn is_worth_posting(&self) -> bool {
        let is_idle = |section: &CommentSection| {
            self.is_shared() && section.is_unchanged() && section.warnings.is_empty()
        };
        !self.sections.iter().all(is_idle)
    }

    /// The comment. It loses detail until it fits.
    pub fn write(&self) -> String {
        let stacks = self.sections.iter();
        let stacks = stacks.map(|section| (&section.label, section.plan_id.as_deref()));
        let line = self.marker.line(stacks);
        let withdrawn = "The stack is no longer in the config, so merging does nothing to it.";
        match (&self.marker, self.sections.first()) {
            (Marker::Stack(_), Some(section)) => alone::comment(&line, section),
            (Marker::Config(_), Some(_)) => shared::comment(&line, &self.sections),
            (Marker::Stack(stack), None) => {
                format!(
                    "{line}\n{}\n\n{withdrawn}",
                    heading(stack, "plan withdrawn")
                )
            }
            (Marker::Config(_), None) => {
                format!(
                    "{}\n### Plan withdrawn\n\n{withdrawn}",
                    stored::head(&line, &[])
                )
            }
        }
    }
}
