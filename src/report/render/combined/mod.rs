//! One comment for all the stacks of a config. Jobs add their own stacks to what others wrote, so
//! the comment is read back as well as written.

mod layout;
mod section;
mod stored;
#[cfg(test)]
mod tests;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::section::Section;
use self::section::{ApplyNote, Status};
use super::Outcome;
use crate::name::Name;

/// A run of `-` could end the marker, which is an HTML comment.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'_').remove(b'.');

/// How the comment of the config in `folder` begins. The folder is empty at the repository's root.
pub fn marker_prefix(folder: &str) -> String {
    let folder = if folder.is_empty() { "." } else { folder };
    let folder = utf8_percent_encode(folder, ESCAPED);
    format!("{}{folder} ", stored::MARKER)
}

/// The plan that the comment names for a stack: `Some(None)` if it has the stack but no plan of it.
///
/// Only the first line counts: nothing from a plan can get there.
pub fn plan_id<'a>(comment: &'a str, stack: &Name) -> Option<Option<&'a str>> {
    let mut stacks = stored::stacks_in_marker(comment);
    stacks.find_map(|(label, id)| (label == stack.as_str()).then_some(id))
}

/// What the comment says, stack by stack.
#[derive(Default)]
pub struct Combined {
    sections: Vec<Section>,
}

impl Combined {
    /// Reads comments that were made at the same time. For a stack in several, the first counts.
    pub fn read(comments: &[&str]) -> Self {
        let mut all = Self::default();
        for section in comments.iter().flat_map(|comment| stored::read(comment)) {
            if all.position(&section.label).is_none() {
                all.sections.push(section);
            }
        }
        all
    }

    fn position(&self, stack: &Name) -> Option<usize> {
        self.sections.iter().position(|one| one.label == *stack)
    }

    /// Puts in a stack's plan, in place of all that was said of it. False if it was there already.
    pub fn set_plan(&mut self, section: &Section) -> bool {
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
            self.sections.push(Section::new(stack, Status::Unplanned));
            self.sections.len() - 1
        });
        let revision = note.revision.clone();
        let old = self.sections[at].outcome.replace(note);
        old.is_none_or(|old| old.revision != revision)
    }

    /// Displays another plan for a stack, unless the one with the short id `unless_shown` is
    /// displayed. False if nothing changed.
    pub fn replace_plan(
        &mut self,
        stack: &Name,
        markdown: &str,
        unless_shown: Option<&str>,
    ) -> bool {
        let Some(section) = self.sections.iter_mut().find(|one| one.label == *stack) else {
            return false;
        };
        if unless_shown.is_some() && section.displayed_id().as_deref() == unless_shown {
            return false;
        }
        let before = section.revision.clone();
        section.show_instead(markdown);
        section.revision != before
    }

    /// Puts the stacks in this order. One that is not among them is kept only if it was planned at
    /// `commit`, since it may have left the config. False if none was dropped.
    pub fn arrange(&mut self, order: &[Name], commit: Option<&str>) -> bool {
        let place = |one: &Section| order.iter().position(|label| *label == one.label);
        let before = self.sections.len();
        let is_current = |one: &Section| commit.is_none() || one.commit.as_deref() == commit;
        self.sections
            .retain(|one| order.is_empty() || place(one).is_some() || is_current(one));
        self.sections
            .sort_by_key(|one| place(one).unwrap_or(usize::MAX));
        self.sections.len() < before
    }

    /// Whether a reviewer would learn nothing from the comment.
    pub fn says_nothing(&self) -> bool {
        let is_idle = |one: &Section| one.is_unchanged() && one.warnings.is_empty();
        self.sections.iter().all(is_idle)
    }

    /// The comment. It loses detail until it fits.
    pub fn write(&self, marker_prefix: &str) -> String {
        layout::comment(marker_prefix, &self.sections)
    }
}
