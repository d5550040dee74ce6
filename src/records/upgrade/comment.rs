//! Reads version 1 of the plan comment, which has one stack and hides no state.
//!
//! All that it says of its stack is in what it shows: a heading, an outcome between two tags, the
//! plan, and a footer.

use std::sync::LazyLock;

use regex::Regex;

pub const MARKER: &str = "<!-- lambdaseal:v1 stack=";
pub const OUTCOME_START: &str = "<!-- lambdaseal:outcome -->";
pub const OUTCOME_END: &str = "<!-- /lambdaseal:outcome -->";

/// The stack that a comment's first line names, with the id of its plan if it has one.
pub fn stack_in_marker(line: &str) -> Option<(&str, Option<&str>)> {
    let (stack, rest) = line.strip_prefix(MARKER)?.split_once(' ')?;
    let id = rest.strip_prefix("plan=");
    Some((stack, id.and_then(|id| id.trim_end().strip_suffix(" -->"))))
}

/// What is shown below the marker.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct OldCommentBody<'a> {
    /// What follows the stack's name in the heading, such as "1 to add".
    pub tally: &'a str,
    pub outcome: Option<OldCommentOutcome<'a>>,
    /// Markdown.
    pub plan: &'a str,
    /// The first seven digits of the id of the plan that is shown.
    pub plan_id: Option<&'a str>,
    /// The first seven digits of the commit.
    pub commit: Option<&'a str>,
    pub run_url: Option<&'a str>,
}

/// How the stack's apply went.
#[derive(Debug, PartialEq, Eq)]
pub struct OldCommentOutcome<'a> {
    /// The kind of GitHub's box that it is shown in, such as `TIP`.
    pub kind: &'a str,
    pub title: &'a str,
    pub run_url: Option<&'a str>,
    /// Markdown.
    pub text: &'a str,
}

impl<'a> OldCommentBody<'a> {
    /// Takes the text from the heading on. Whatever is not recognised stays part of the plan.
    pub fn read(text: &'a str) -> Self {
        static FOOTER: LazyLock<Regex> = LazyLock::new(|| {
            let parts = r"(?: · plan `(\w*)`)?(?: · commit (\w*))?(?: · \[run log\]\((.*)\))?";
            Regex::new(&format!("^<sub>lambdaseal{parts}</sub>$")).expect("a valid pattern")
        });
        let mut body = Self::default();
        let mut rest = text.trim();
        if rest.starts_with("### ") {
            let heading;
            (heading, rest) = rest.split_once('\n').unwrap_or((rest, ""));
            body.tally = heading.split_once(": ").map_or("", |(_, tally)| tally);
        }
        let tagged = rest.trim_start().strip_prefix(OUTCOME_START);
        if let Some((outcome, after)) = tagged.and_then(|text| text.split_once(OUTCOME_END)) {
            body.outcome = OldCommentOutcome::read(outcome.trim());
            rest = after;
        }
        let (before, last_line) = rest.rsplit_once('\n').unwrap_or(("", rest));
        if let Some(footer) = FOOTER.captures(last_line) {
            let part = |number| footer.get(number).map(|found| found.as_str());
            (body.plan_id, body.commit, body.run_url) = (part(1), part(2), part(3));
            rest = before;
        }
        body.plan = rest.trim();
        body
    }
}

impl<'a> OldCommentOutcome<'a> {
    fn read(text: &'a str) -> Option<Self> {
        static TITLE: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"^> \[!(\w+)\]\n> \*\*(.+?)\*\* on \S+(?: · \[run log\]\((.*)\))?";
            Regex::new(pattern).expect("a valid pattern")
        });
        let found = TITLE.captures(text)?;
        Some(Self {
            kind: found.get(1)?.as_str(),
            title: found.get(2)?.as_str(),
            run_url: found.get(3).map(|url| url.as_str()),
            text: text[found.get(0)?.end()..].trim(),
        })
    }
}
