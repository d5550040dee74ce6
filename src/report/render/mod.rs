//! A plan as Markdown for someone deciding whether to approve: the first lines settle it, and the
//! rest folds away. Nothing here does I/O.

mod align;
mod comment;
mod details;
mod diff;
mod fit;
mod item;
mod lines;
mod node;
mod overview;
mod place;
pub mod plan_comment;
mod whole;
mod wording;

pub use comment::{Outcome, failure, outcome, removal, same_but_for_run};
pub use details::is_cut_short;
pub use overview::tally;
pub use plan_comment::comment;
pub use whole::WholePlan;

use self::item::PlanItem;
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
    /// What the pull request undoes of merges that are not applied yet, which Terraform's plan
    /// cannot show. Each is a sentence of Markdown for the caution box.
    pub takes_back: &'a [String],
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

/// The plan with its heading and its footer, and without a marker.
pub fn plan(report: &PlanView, medium: Medium) -> String {
    join([
        report.heading(),
        body(report, &report.items(), medium, report.code),
        report.footer(),
    ])
}

/// What stands between a plan's heading and its footer. Each part has a share of the room, and the
/// diffs get what is left.
fn body(
    report: &PlanView,
    items: &[PlanItem],
    medium: Medium,
    code: Option<&CodeReport>,
) -> String {
    let bytes = match medium {
        Medium::Comment { bytes } | Medium::Summary { bytes } | Medium::Issue { bytes } => bytes,
        Medium::Log => usize::MAX / 2,
    };
    let warnings = alert("WARNING", &join(report.warnings(medium)));
    let top = join([
        overview::dangers(report.plan, &report.taken_back(), items, bytes / 8),
        fit::markdown(&warnings, bytes / 8),
        overview::others(items, bytes / 16),
        code.map(|code| code.markdown(bytes / 3))
            .unwrap_or_default(),
    ]);
    let notes = join(report.notes.iter().map(|note| report.scrub(note)));
    let notes = fit::markdown(&notes, bytes / 8);
    let frame = report.heading().len() + report.footer().len() + 4 * GAP.len();
    let room = bytes.saturating_sub(frame + top.len() + notes.len());
    join([top, details::folded(items, medium, room), notes])
}

impl PlanView<'_> {
    /// A plan that failed must not be named, or it could pass for one that was reviewed.
    fn id(&self) -> Option<&str> {
        if self.plan.errored {
            None
        } else {
            self.plan_id
        }
    }

    fn items(&self) -> Vec<PlanItem<'_>> {
        item::all(self.plan, self.secrets, self.inherited)
    }

    /// Terraform's counts. "No changes" would mislead where the merge may still undo something.
    fn tally(&self) -> String {
        if self.plan.is_empty() && !self.plan.errored && !self.takes_back.is_empty() {
            return "takes back merged changes".into();
        }
        tally(self.plan)
    }

    fn heading(&self) -> String {
        heading(self.stack, &self.tally())
    }

    fn footer(&self) -> String {
        footer(self.id(), self.commit, self.run_url.as_deref())
    }

    /// The sentences of `takes_back`, without secrets.
    fn taken_back(&self) -> Vec<String> {
        let sentences = self.takes_back.iter();
        sentences.map(|sentence| self.scrub(sentence)).collect()
    }

    /// All that belongs in the warning box, as Markdown.
    fn warnings(&self, medium: Medium) -> Vec<String> {
        let mut warnings: Vec<_> = self.alerts.iter().map(|text| self.scrub(text)).collect();
        warnings.extend(self.code.iter().flat_map(|code| code.warnings.clone()));
        warnings.extend(match medium {
            // A check's message may quote any value.
            Medium::Issue { .. } => overview::count_of_failed_checks(self.plan)
                .into_iter()
                .collect(),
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

fn heading(stack: &Name, tally: &str) -> String {
    if tally.is_empty() {
        format!("### {}", label(stack))
    } else {
        format!("### {}: {tally}", label(stack))
    }
}

/// The first seven digits of a plan's id or of a commit.
fn short(id: &str) -> String {
    let plain = id.chars().filter(char::is_ascii_alphanumeric);
    plain.take(7).collect()
}

fn footer(plan_id: Option<&str>, commit: Option<&str>, run_url: Option<&str>) -> String {
    let mut text = FOOTER.to_owned();
    text.extend(plan_id.map(|id| format!(" · plan `{}`", short(id))));
    text.extend(commit.map(|commit| format!(" · commit {}", short(commit))));
    text.extend(run_url.map(|url| format!(" · {RUN_LINK}{url})")));
    format!("{text}</sub>")
}
