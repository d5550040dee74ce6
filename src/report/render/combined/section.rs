//! What the combined comment knows about one stack.

use serde::{Deserialize, Serialize};

use crate::digest::Sha256;
use crate::name::Name;
use crate::report::code_diff::CodeRow;
use crate::report::render::comment::LIMIT;
use crate::report::render::item::{self, PlanItem};
use crate::report::render::{
    FOOTER, GAP, Medium, Outcome, PlanView, details, fit, join, overview, tally, wording,
};

/// The most destroys and warnings of one stack that may stand at the top of the comment.
const MOST_AT_TOP: usize = 20;
const LONGEST_AT_TOP: usize = 1_000;
/// A plan is not rendered again in a form that is shorter than this.
const SHORTEST_FORM: usize = 1_500;

#[derive(Clone)]
pub struct Section {
    pub(super) label: Name,
    pub(super) plan_id: Option<String>,
    /// The short id of the plan that is displayed, if it has taken the place of the reviewed one.
    pub(super) shown_id: Option<String>,
    pub(super) status: Status,
    /// Such as "1 to add, 2 to change".
    pub(super) tally: String,
    pub(super) commit: Option<String>,
    pub(super) run_url: Option<String>,
    /// The GitHub environment in which the stack is approved after the merge.
    pub(super) environment: Option<String>,
    /// A short digest of the plan as it is shown, which outlasts any cut.
    pub(super) revision: String,
    /// One line of Markdown for each destroy or replacement.
    pub(super) dangers: Vec<String>,
    pub(super) warnings: Vec<String>,
    /// Whether some destroys or warnings are missing from those two lists.
    pub(super) has_more: bool,
    pub(super) code: Vec<CodeRow>,
    /// The plan in Markdown, from its longest form to its shortest.
    pub(super) forms: Vec<String>,
    pub(super) outcome: Option<ApplyNote>,
}

/// In the order in which the comment lists stacks.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Destroys,
    Failed,
    Changes,
    /// The pull request takes the stack out of the config.
    Removed,
    /// The comment has an outcome for the stack, but never had its plan.
    #[default]
    Unplanned,
    Unchanged,
    Skipped,
}

/// How a stack's apply went.
#[derive(Clone)]
pub struct ApplyNote {
    pub title: String,
    pub is_good: bool,
    pub run_url: Option<String>,
    pub revision: String,
    pub text: String,
}

impl ApplyNote {
    pub fn new(outcome: Outcome, markdown: &str, run_url: Option<&str>) -> Self {
        let (_, title) = outcome.heading();
        Self {
            title: title.to_owned(),
            is_good: outcome == Outcome::Applied,
            run_url: run_url.map(str::to_owned),
            revision: Sha256::of(format!("{title}{markdown}{run_url:?}")).short(),
            text: for_a_fold(markdown),
        }
    }
}

impl Section {
    pub(super) fn new(label: &Name, status: Status) -> Self {
        Self {
            label: label.clone(),
            plan_id: None,
            shown_id: None,
            status,
            tally: String::new(),
            commit: None,
            run_url: None,
            environment: None,
            revision: String::new(),
            dangers: Vec::new(),
            warnings: Vec::new(),
            has_more: false,
            code: Vec::new(),
            forms: Vec::new(),
            outcome: None,
        }
    }

    pub fn of_plan(report: &PlanView, environment: Option<&str>) -> Self {
        let items = item::all(report.plan, report.secrets);
        let dangers = items.iter().take_while(|item| item.is_danger());
        let warnings = report.warnings(Medium::Comment { bytes: LIMIT });
        let status = match report.plan {
            plan if plan.errored => Status::Failed,
            _ if dangers.clone().next().is_some() => Status::Destroys,
            plan if plan.is_empty() => Status::Unchanged,
            _ => Status::Changes,
        };
        let mut forms = vec![detail(report, &items, LIMIT)];
        let mut bytes = forms[0].len() / 2;
        while bytes >= SHORTEST_FORM {
            forms.push(detail(report, &items, bytes));
            bytes /= 2;
        }
        let at_top = |text: &String| fit::markdown(text, LONGEST_AT_TOP);
        let section = Self {
            plan_id: report.id().map(str::to_owned),
            tally: tally(report.plan),
            environment: environment.map(str::to_owned),
            has_more: dangers.clone().count().max(warnings.len()) > MOST_AT_TOP,
            dangers: dangers.take(MOST_AT_TOP).map(wording::sentence).collect(),
            warnings: warnings.iter().take(MOST_AT_TOP).map(at_top).collect(),
            code: report.code.map(|code| code.rows()).unwrap_or_default(),
            forms,
            ..Self::new(report.stack, status)
        };
        section.made_by(report.commit, report.run_url.as_deref())
    }

    /// For a stack that could not be planned. `markdown` is what its own comment would say.
    pub fn of_failure(
        stack: &Name,
        markdown: &str,
        commit: Option<&str>,
        run_url: Option<&str>,
    ) -> Self {
        // The fold has a heading and a footer of its own.
        let text = markdown.split_once(GAP).map_or(markdown, |(_, text)| text);
        let text = text.rsplit_once(FOOTER).map_or(text, |(text, _)| text);
        let section = Self {
            tally: "the plan failed".into(),
            forms: vec![for_a_fold(text)],
            ..Self::new(stack, Status::Failed)
        };
        section.made_by(commit, run_url)
    }

    /// For a stack that leaves the config. `markdown` says what follows from that.
    pub fn of_removal(
        stack: &Name,
        markdown: &str,
        commit: Option<&str>,
        run_url: Option<&str>,
    ) -> Self {
        let section = Self {
            tally: "leaves the config".into(),
            warnings: vec![markdown.to_owned()],
            forms: vec![for_a_fold(markdown)],
            ..Self::new(stack, Status::Removed)
        };
        section.made_by(commit, run_url)
    }

    /// For a stack that was not planned, because nothing that it depends on has changed.
    pub fn of_skipped(stack: &Name, commit: Option<&str>, run_url: Option<&str>) -> Self {
        Self::new(stack, Status::Skipped).made_by(commit, run_url)
    }

    /// Displays another plan, given as its own comment would show it. The reviewed id stays.
    pub(super) fn show_instead(&mut self, markdown: &str) {
        let (heading, text) = markdown.split_once(GAP).unwrap_or_default();
        let (text, footer) = text.rsplit_once(FOOTER).unwrap_or((text, ""));
        let caution = text.strip_prefix("> [!CAUTION]\n").unwrap_or_default();
        let dangers = caution.lines().map_while(|line| line.strip_prefix("> "));
        let dangers = dangers.map(|line| line.trim_start_matches("- ").to_owned());
        self.dangers = dangers.collect();
        self.status = match self.dangers[..] {
            [] => Status::Changes,
            _ => Status::Destroys,
        };
        self.tally = heading.split_once(": ").unwrap_or_default().1.to_owned();
        self.shown_id = Some(footer.split('`').nth(1).unwrap_or_default().to_owned());
        self.revision = Sha256::of(markdown).short();
        self.forms = vec![for_a_fold(text)];
        // The text has the new plan's warnings and code.
        (self.warnings, self.code, self.has_more) = Default::default();
    }

    /// The short id of the plan that is displayed.
    pub(super) fn displayed_id(&self) -> Option<String> {
        let id = self.shown_id.as_ref().or(self.plan_id.as_ref())?;
        Some(id.chars().take(7).collect()).filter(|id: &String| !id.is_empty())
    }

    pub fn label(&self) -> &Name {
        &self.label
    }

    fn made_by(mut self, commit: Option<&str>, run_url: Option<&str>) -> Self {
        let files = Vec::from_iter(self.code.iter().map(|row| (&row.cells, &row.files)));
        let shown = (&self.plan_id, &self.environment, self.forms.first(), files);
        self.revision = Sha256::of(format!("{shown:?}{commit:?}")).short();
        self.commit = commit.map(str::to_owned);
        self.run_url = run_url.map(str::to_owned);
        self
    }

    /// Whether the stack needs no row of its own.
    pub(super) fn is_unchanged(&self) -> bool {
        matches!(self.status, Status::Unchanged | Status::Skipped) && self.outcome.is_none()
    }
}

/// All that a comment of the stack's own would show, but for its heading and its code.
fn detail(report: &PlanView, items: &[PlanItem], bytes: usize) -> String {
    let medium = Medium::Comment { bytes };
    let top = join([
        overview::dangers(report.plan, items, bytes / 8),
        fit::markdown(&join(report.warnings(medium)), bytes / 8),
        overview::others(items, bytes / 16),
    ]);
    let notes = report.notes.iter().map(|note| report.scrub(note));
    let notes = fit::markdown(&join(notes), bytes / 8);
    let room = bytes.saturating_sub(top.len() + notes.len() + 2 * GAP.len());
    // The stack has a fold of its own, and one click should show its diffs.
    let diffs = details::folded(items, medium, room);
    let diffs = diffs.replacen("<details>", "<details open>", 1);
    for_a_fold(&join([top, diffs, notes]))
}

/// GitHub draws no coloured box inside a fold, so those become quotes with a title.
fn for_a_fold(markdown: &str) -> String {
    let lines = markdown.lines().map(|line| match line {
        "> [!CAUTION]" => "> **Caution**\n>",
        "> [!WARNING]" => "> **Warning**\n>",
        line => line,
    });
    let text = lines.collect::<Vec<_>>().join("\n");
    text.replace("<!--", "<! --").trim().to_owned()
}
