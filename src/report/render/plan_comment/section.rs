//! What a comment knows about one stack.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::digest::Sha256;
use crate::name::Name;
use crate::records::marker::Marker;
use crate::records::upgrade::comment::OldCommentBody;
use crate::report::code_diff::{CodeRow, without_timings};
use crate::report::render::comment::LIMIT;
use crate::report::render::{Medium, Outcome, PlanView, alert, body, fit, short, wording};

/// Kept free for the marker and a short outcome.
const RESERVE: usize = 2_048;
/// The most destroys and warnings of one stack that may stand at the top of the comment.
const MOST_AT_TOP: usize = 20;
const LONGEST_AT_TOP: usize = 1_000;
/// A plan is not rendered again in a form that is shorter than this.
const SHORTEST_FORM: usize = 1_500;

#[derive(Clone)]
pub struct CommentSection {
    pub(super) label: Name,
    pub(super) plan_id: Option<String>,
    /// The short id of the plan that is displayed, if it has taken the place of the reviewed one.
    pub(super) shown_id: Option<String>,
    pub(super) status: SectionStatus,
    /// Such as "1 to add, 2 to change".
    pub(super) tally: String,
    pub(super) commit: Option<String>,
    pub(super) run_url: Option<String>,
    /// The GitHub environment in which the stack is approved after the merge.
    pub(super) environment: Option<String>,
    /// A short digest of the plan as it is shown, which outlasts any cut.
    pub(super) revision: String,
    /// One line of Markdown for each destroy or replacement, and for each change taken back.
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
pub enum SectionStatus {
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
    /// The kind of GitHub's box for the title, where that is not in a fold.
    pub kind: String,
    pub title: String,
    pub is_good: bool,
    pub run_url: Option<String>,
    pub revision: String,
    pub text: String,
}

impl ApplyNote {
    pub fn new(outcome: Outcome, markdown: &str, run_url: Option<&str>) -> Self {
        Self::titled(outcome.heading(), markdown, run_url)
    }

    fn titled((kind, title): (&str, &str), markdown: &str, run_url: Option<&str>) -> Self {
        // No text may pass for the tag that ends it.
        let text = markdown.trim().replace("<!--", "<! --");
        Self {
            kind: kind.to_owned(),
            title: title.to_owned(),
            is_good: (kind, title) == Outcome::Applied.heading(),
            run_url: run_url.map(str::to_owned),
            revision: Sha256::of(json!([title, text, run_url]).to_string()).short(),
            text,
        }
    }
}

impl CommentSection {
    pub(super) fn new(label: &Name, status: SectionStatus) -> Self {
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

    /// A plan for the comment with this marker. `environment` is where the stack is approved.
    pub fn of_plan(report: &PlanView, environment: Option<&str>, marker: &Marker) -> Self {
        let items = report.items();
        let destroys = items.iter().take_while(|item| item.is_danger());
        let mut dangers = report.taken_back();
        dangers.extend(destroys.take(MOST_AT_TOP + 1).map(wording::sentence));
        let status = match report.plan {
            plan if plan.errored => SectionStatus::Failed,
            _ if !dangers.is_empty() => SectionStatus::Destroys,
            plan if plan.is_empty() => SectionStatus::Unchanged,
            _ => SectionStatus::Changes,
        };
        let mut section = Self {
            plan_id: report.id().map(str::to_owned),
            tally: report.tally(),
            ..Self::new(report.stack, status)
        };
        let form = |bytes, code| body(report, &items, Medium::Comment { bytes }, code);
        if let Marker::Stack(_) = marker {
            section.forms.push(form(LIMIT - RESERVE, report.code));
        } else {
            // Among other stacks it may get any share of the room, and its code is shown with theirs.
            section.forms.push(form(LIMIT, None));
            let mut bytes = section.forms[0].len() / 2;
            while bytes >= SHORTEST_FORM {
                section.forms.push(form(bytes, None));
                bytes /= 2;
            }
            let warnings = report.warnings(Medium::Comment { bytes: LIMIT });
            let at_top = |text: &String| fit::markdown(text, LONGEST_AT_TOP);
            section.has_more = dangers.len().max(warnings.len()) > MOST_AT_TOP;
            section.dangers = dangers.into_iter().take(MOST_AT_TOP).collect();
            section.warnings = warnings.iter().take(MOST_AT_TOP).map(at_top).collect();
            section.code = report.code.map(|code| code.rows()).unwrap_or_default();
            section.environment = environment.map(str::to_owned);
        }
        section.made_by(report.commit, report.run_url.as_deref())
    }

    /// Reads a plan that is drawn with its heading and footer. `plan_id` is the one in the marker.
    pub(super) fn of_markdown(stack: &Name, plan_id: Option<&str>, markdown: &str) -> Self {
        let body = OldCommentBody::read(markdown);
        let caution = body.plan.strip_prefix("> [!CAUTION]\n").unwrap_or_default();
        let dangers: Vec<String> = caution
            .lines()
            .map_while(|line| line.strip_prefix("> "))
            .map(|line| line.trim_start_matches("- ").to_owned())
            .collect();
        let status = match (body.tally, &dangers[..]) {
            ("", _) => SectionStatus::Unplanned,
            (_, []) => SectionStatus::Changes,
            _ => SectionStatus::Destroys,
        };
        let is_another = body.plan_id != plan_id.map(short).as_deref();
        let section = Self {
            plan_id: plan_id.map(str::to_owned),
            shown_id: is_another.then(|| body.plan_id.unwrap_or_default().to_owned()),
            tally: body.tally.to_owned(),
            dangers,
            forms: vec![body.plan.to_owned()],
            outcome: body
                .outcome
                .map(|note| ApplyNote::titled((note.kind, note.title), note.text, note.run_url)),
            ..Self::new(stack, status)
        };
        section.made_by(body.commit, body.run_url)
    }

    /// For a stack that could not be planned. `markdown` is what the summary says of it.
    pub fn of_failure(
        stack: &Name,
        markdown: &str,
        commit: Option<&str>,
        run_url: Option<&str>,
    ) -> Self {
        let section = Self {
            status: SectionStatus::Failed,
            dangers: Vec::new(),
            ..Self::of_markdown(stack, None, markdown)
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
            forms: vec![alert("WARNING", markdown)],
            ..Self::new(stack, SectionStatus::Removed)
        };
        section.made_by(commit, run_url)
    }

    /// For a stack that was not planned, because nothing that it depends on has changed.
    pub fn of_skipped(stack: &Name, commit: Option<&str>, run_url: Option<&str>) -> Self {
        let section = Self {
            tally: "skipped".into(),
            forms: vec!["Its inputs are those of its last apply.".into()],
            ..Self::new(stack, SectionStatus::Skipped)
        };
        section.made_by(commit, run_url)
    }

    /// The same stack with another plan on display, whose text has its warnings and its code. The
    /// reviewed id stays, and so does the outcome.
    pub(super) fn showing(&self, markdown: &str) -> Self {
        Self {
            environment: self.environment.clone(),
            outcome: self.outcome.clone(),
            ..Self::of_markdown(&self.label, self.plan_id.as_deref(), markdown)
        }
    }

    /// The longest form of the plan that fits, or else the shortest, cut to size.
    pub(super) fn text_within(&self, bytes: usize) -> String {
        let form = self.forms.iter().find(|form| form.len() <= bytes);
        let form = form.or(self.forms.last()).map_or("", String::as_str);
        fit::markdown(form, bytes)
    }

    /// The short id of the plan that is displayed.
    pub(super) fn displayed_id(&self) -> Option<String> {
        let id = self.shown_id.as_ref().or(self.plan_id.as_ref())?;
        Some(short(id)).filter(|id| !id.is_empty())
    }

    pub fn label(&self) -> &Name {
        &self.label
    }

    /// The commit that the stack was planned at. It may be cut to seven digits.
    pub fn commit(&self) -> Option<&str> {
        self.commit.as_deref()
    }

    /// Notes the run, and works out the revision, which leaves out what differs at every run.
    fn made_by(mut self, commit: Option<&str>, run_url: Option<&str>) -> Self {
        let code: Vec<_> = self
            .code
            .iter()
            .map(|row| (&row.cells, &row.files))
            .collect();
        let text = self.forms.first().map(|text| without_timings(text.trim()));
        let ids = (&self.plan_id, &self.shown_id, commit.map(short));
        let shown = json!([ids, self.tally, self.environment, text, code]);
        self.revision = Sha256::of(shown.to_string()).short();
        self.commit = commit.map(str::to_owned);
        self.run_url = run_url.map(str::to_owned);
        self
    }

    /// Whether the stack needs no row of its own.
    pub(super) fn is_unchanged(&self) -> bool {
        matches!(
            self.status,
            SectionStatus::Unchanged | SectionStatus::Skipped
        ) && self.outcome.is_none()
    }
}
