//! Reading a comment back, and what a shared comment hides for that purpose.
//!
//! The first line names each stack and its plan. In a shared comment the second has, as JSON, what
//! is needed to draw the top again. Long texts stand only where they are shown, between two tags.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::section::{ApplyNote, CommentSection, SectionStatus};
use crate::log::OrLog as _;
use crate::name::Name;
use crate::records::{marker, upgrade};
use crate::report::code_diff::CodeRow;

/// The kinds of long text. Each is numbered by its stack, or for files by its row of code.
pub const PLAN: &str = "plan";
pub const OUTCOME: &str = "outcome";
pub const FILES: &str = "files";

#[derive(Default, Serialize, Deserialize)]
struct HiddenCommentState {
    /// The commit and the link of each run that planned a stack.
    runs: Vec<(Option<String>, Option<String>)>,
    /// The cells of each row of code.
    code: Vec<String>,
    /// In the order of the marker.
    stacks: Vec<StackState>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StackState {
    status: SectionStatus,
    #[serde(skip_serializing_if = "String::is_empty")]
    tally: String,
    run: usize,
    revision: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    environment: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shown: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dangers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    more: bool,
    /// The name of each function whose code changes, and its row.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    code: Vec<(String, usize)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<OutcomeState>,
}

#[derive(Serialize, Deserialize)]
struct OutcomeState {
    title: String,
    good: bool,
    run: usize,
    revision: String,
}

/// The place of an item in a list, to which it is added if it is new.
fn number<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter()
        .position(|listed| *listed == item)
        .unwrap_or_else(|| {
            list.push(item);
            list.len() - 1
        })
}

/// The two hidden lines. Rows of code are numbered as they first appear in `sections`.
pub fn head(marker: &str, sections: &[CommentSection]) -> String {
    let mut state = HiddenCommentState::default();
    for section in sections {
        let (runs, rows) = (&mut state.runs, &mut state.code);
        let code = section.code.iter();
        let code = code.map(|row| (row.name.clone(), number(rows, row.cells.clone())));
        state.stacks.push(StackState {
            status: section.status,
            tally: section.tally.clone(),
            run: number(runs, (section.commit.clone(), section.run_url.clone())),
            revision: section.revision.clone(),
            environment: section.environment.clone(),
            shown: section.shown_id.clone(),
            dangers: section.dangers.clone(),
            warnings: section.warnings.clone(),
            more: section.has_more,
            code: code.collect(),
            outcome: section.outcome.as_ref().map(|note| OutcomeState {
                title: note.title.clone(),
                good: note.is_good,
                run: number(runs, (None, note.run_url.clone())),
                revision: note.revision.clone(),
            }),
        });
    }
    // No text can then end the HTML comment or mention someone.
    let json = serde_json::json!(state).to_string();
    let json = json.replace('>', "\\u003e").replace('@', "\\u0040");
    format!("{marker}\n<!-- {json} -->")
}

/// A long text between its tags. It must hold no HTML comment.
pub fn tagged(kind: &str, number: usize, text: &str) -> String {
    match text.trim() {
        "" => String::new(),
        text => format!("<!-- {kind} {number} -->\n\n{text}\n\n<!-- end -->"),
    }
}

/// The sections of a comment.
pub fn read(comment: &str) -> Vec<CommentSection> {
    let (first_line, rest) = comment.split_once('\n').unwrap_or((comment, ""));
    let Some((label, id)) = upgrade::comment::stack_in_marker(first_line) else {
        return read_shared(comment);
    };
    let label = Name::new(label).or_log("read a stack's name in the comment");
    let section = label.map(|label| CommentSection::of_markdown(&label, id, rest));
    section.into_iter().collect()
}

/// A stack whose details were edited away is left out, so that no plan counts which is not shown.
fn read_shared(comment: &str) -> Vec<CommentSection> {
    static TAGGED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)<!-- (\w+ \d+) -->\n\n(.*?)\n\n<!-- end -->").expect("a valid pattern")
    });
    let texts = TAGGED.captures_iter(comment).map(|found| found.extract().1);
    let texts: HashMap<&str, &str> = texts.map(|[tag, text]| (tag, text)).collect();
    let text = |kind: &str, number: usize| {
        let found = texts.get(format!("{kind} {number}").as_str());
        found.copied().unwrap_or_default().to_owned()
    };
    let json = comment.lines().nth(1).unwrap_or_default();
    let json = json.trim_start_matches("<!--").trim_end_matches("-->");
    let state: Option<HiddenCommentState> =
        serde_json::from_str(json).or_log("read the comment's second line");
    let HiddenCommentState { runs, code, stacks } = state.unwrap_or_default();
    let run = |number: usize| runs.get(number).cloned().unwrap_or_default();
    let row = |(name, number): (String, usize)| {
        let (cells, files) = (code.get(number)?.clone(), text(FILES, number));
        Some(CodeRow { name, cells, files })
    };
    let stacks = marker::stacks(comment).into_iter().zip(stacks).enumerate();
    let sections = stacks.filter_map(|(number, ((label, id), stack))| {
        let (commit, run_url) = run(stack.run);
        Some(CommentSection {
            label: Name::new(label).or_log("read a stack's name in the comment")?,
            plan_id: id.map(str::to_owned),
            shown_id: stack.shown,
            status: stack.status,
            tally: stack.tally,
            commit,
            run_url,
            environment: stack.environment,
            revision: stack.revision,
            dangers: stack.dangers,
            warnings: stack.warnings,
            has_more: stack.more,
            code: stack.code.into_iter().filter_map(row).collect(),
            forms: vec![text(PLAN, number)],
            outcome: stack.outcome.map(|note| ApplyNote {
                kind: String::new(),
                title: note.title,
                is_good: note.good,
                run_url: run(note.run).1,
                revision: note.revision,
                text: text(OUTCOME, number),
            }),
        })
    });
    sections.collect()
}
