//! A plan as Markdown for someone deciding whether to approve: the first lines settle it, and the
//! rest folds away. Nothing here does I/O.

mod align;
pub mod combined;
mod comment;
mod details;
mod diff;
mod fit;
mod item;
mod lines;
mod node;
mod overview;
mod place;
mod whole;
mod wording;

pub use comment::{
    Outcome, comment, failure, marker_prefix, outcome, plan_id, removal, same_but_for_run,
    shows_plan, with_marker, with_outcome,
};
pub use details::is_cut_short;
pub use overview::tally;
pub use whole::WholePlan;

use super::code_diff::CodeReport;
use crate::gate::Inherited;
use crate::name::Name;
use crate::terraform::plan::Plan;
use crate::terraform::secrets::{HIDDEN, Secrets};

/// A plan, with all else that its comment shows.
pub struct PlanView<'a> {
    pub stack: &'a Name,
    pub plan: &'a Plan,
    pub secrets: &'a Secrets,
    pub plan_id: Option<&'a str>,
    pub commit: Option<&'a str>,
    pub run_url: Option<String>,
    /// Markdown, shown in a warning box at the top.
    pub alerts: Vec<String>,
    /// Markdown, shown at the end.
    pub notes: Vec<String>,
    pub code: Option<&'a CodeReport>,
    /// The changes that are not the pull request's own.
    pub inherited: &'a [Inherited],
}

/// Where the Markdown goes, which decides how much of it there may be.
#[derive(Clone, Copy)]
pub enum Medium {
    Comment {
        bytes: usize,
    },
    Summary {
        bytes: usize,
    },
    /// A drift issue, which names what differs and shows no value.
    Issue {
        bytes: usize,
    },
    /// Nothing is left out.
    Log,
}

/// The plan, without a marker. Each part has a share of the room, and the diffs get what is left.
pub fn plan(report: &PlanView, medium: Medium) -> String {
    let bytes = match medium {
        Medium::Comment { bytes } | Medium::Summary { bytes } | Medium::Issue { bytes } => bytes,
        Medium::Log => usize::MAX / 2,
    };
    let items = item::all(report.plan, report.secrets);
    let code = report.code.map(|code| code.markdown(bytes / 3));
    let warnings = report.warnings(medium);
    let notes: Vec<_> = report.notes.iter().map(|note| report.scrub(note)).collect();

    let top = join([
        format!("### {}: {}", label(report.stack), tally(report.plan)),
        overview::dangers(report.plan, &items, bytes / 8),
        fit::markdown(&alert("WARNING", &join(warnings)), bytes / 8),
        overview::others(&items, bytes / 16),
        code.unwrap_or_default(),
    ]);
    let end = join([
        fit::markdown(&join(notes), bytes / 16),
        footer(report.id(), report.commit, report.run_url.as_deref()),
    ]);
    let room = bytes.saturating_sub(top.len() + end.len() + 2 * GAP.len());
    join([top, details::folded(&items, medium, room), end])
}

impl PlanView<'_> {
    /// A plan that failed must not be named, or it could pass for one that was reviewed.
    fn id(&self) -> Option<&str> {
        self.plan_id.filter(|_| !self.plan.errored)
    }

    /// All that belongs in the warning box, as Markdown.
    fn warnings(&self, medium: Medium) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.alerts.iter().map(|text| self.scrub(text)));
        warnings.extend(self.code.iter().flat_map(|code| code.warnings.clone()));
        warnings.extend(match medium {
            // A check's message may quote any value.
            Medium::Issue { .. } => Vec::from_iter(overview::count_of_failed_checks(self.plan)),
            _ => overview::warnings(self.plan, self.secrets),
        });
        warnings
    }

    /// Hides secrets in finished Markdown. Backticks and line ends stay, so code stays closed.
    fn scrub(&self, markdown: &str) -> String {
        let mut shown = String::new();
        let mut done = 0;
        for place in self.secrets.find(markdown) {
            // The heading has the stack's name anyway, and commands to copy need it.
            if markdown[place.clone()] == *self.stack.as_str() {
                continue;
            }
            shown.push_str(&markdown[done..place.start]);
            for piece in markdown[place.clone()].split_inclusive(['`', '\n']) {
                let text = piece.trim_end_matches(['`', '\n']);
                shown.push_str(if text.is_empty() { "" } else { HIDDEN });
                shown.push_str(&piece[text.len()..]);
            }
            done = place.end;
        }
        shown + &markdown[done..]
    }
}

const GAP: &str = "\n\n";
const FOOTER: &str = "<sub>lambdaseal";
const RUN_LINK: &str = "[run log](";

/// Blocks of Markdown, without the empty ones.
fn join(blocks: impl IntoIterator<Item = String>) -> String {
    let blocks: Vec<String> = blocks.into_iter().collect();
    let blocks = blocks.iter().map(|block| block.trim_end());
    let blocks: Vec<&str> = blocks.filter(|block| !block.is_empty()).collect();
    blocks.join(GAP)
}

/// One of GitHub's coloured boxes.
fn alert(kind: &str, markdown: &str) -> String {
    if markdown.is_empty() {
        return String::new();
    }
    let quote = |line| format!("\n> {line}").trim_end().to_owned();
    let lines: String = markdown.lines().map(quote).collect();
    format!("> [!{kind}]{lines}")
}

/// An underscore is the one character of a name that can mean something in Markdown.
fn label(stack: &Name) -> String {
    stack.as_str().replace('_', "\\_")
}

fn footer(plan_id: Option<&str>, commit: Option<&str>, run_url: Option<&str>) -> String {
    let short = |id: &str| -> String {
        let plain = id.chars().filter(char::is_ascii_alphanumeric);
        plain.take(7).collect()
    };
    let mut text = FOOTER.to_owned();
    text.extend(plan_id.map(|id| format!(" · plan `{}`", short(id))));
    text.extend(commit.map(|commit| format!(" · commit {}", short(commit))));
    text.extend(run_url.map(|url| format!(" · {RUN_LINK}{url})")));
    format!("{text}</sub>")
}
