//! The lines of a diff. They read like Terraform's, except that the sign is in the first column
//! and `~` is `!`, which is what makes GitHub colour them.

use super::align::{AlignmentStep, align, near_change};
use super::fit;
use super::node::Text;
use crate::text::count;

/// Unchanged lines of a text that are shown on each side of a change.
const CONTEXT: usize = 3;
/// How much of their common beginning two long strings keep.
const LEAD_IN: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Same,
    Added,
    Removed,
    Changed,
}

impl Sign {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Same => " ",
            Self::Added => "+",
            Self::Removed => "-",
            Self::Changed => "!",
        }
    }
}

pub struct Lines {
    pub lines: Vec<String>,
    /// The most characters of one string that are shown.
    width: usize,
    depth: usize,
}

impl Lines {
    pub fn new(width: usize) -> Self {
        Self {
            lines: Vec::new(),
            width,
            depth: 0,
        }
    }

    pub fn push(&mut self, sign: Sign, text: &str) {
        let indent = "    ".repeat(self.depth);
        let line = format!("{} {indent}{text}", sign.symbol());
        self.lines.push(line);
    }

    pub fn indented(&mut self, write: impl FnOnce(&mut Self)) {
        self.depth += 1;
        write(self);
        self.depth -= 1;
    }

    /// Accounts for what was skipped since the last call.
    pub fn unchanged(&mut self, skipped: &mut usize, noun: &str) {
        if *skipped > 0 {
            let skipped = count(std::mem::take(skipped), &format!("unchanged {noun}"));
            self.push(Sign::Same, &format!("# ({skipped} hidden)"));
        }
    }

    pub fn quoted(&self, text: &str) -> String {
        serde_json::Value::from(fit::text(text, self.width)).to_string()
    }

    pub fn quoted_pair(&self, old: &str, new: &str) -> [String; 2] {
        self.in_view(old, new).map(|text| self.quoted(&text))
    }

    /// Whether two strings would look the same once each is cut to the width.
    pub fn differ_out_of_view(&self, old: &str, new: &str) -> bool {
        shared_length(old, new) + LEAD_IN > self.width
    }

    /// Two strings, less any beginning that would push their difference out of view.
    fn in_view(&self, old: &str, new: &str) -> [String; 2] {
        if !self.differ_out_of_view(old, new) {
            return [old, new].map(str::to_owned);
        }
        let skipped = shared_length(old, new).saturating_sub(LEAD_IN);
        [old, new].map(|text| format!("…{}", text.chars().skip(skipped).collect::<String>()))
    }

    pub fn key(&self, key: &Text) -> String {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if !key.shown.is_empty() && key.shown.chars().all(is_plain) {
            fit::text(&key.shown, self.width).into_owned()
        } else {
            self.quoted(&key.shown)
        }
    }

    /// The inside of a heredoc.
    pub fn text(&mut self, sign: Sign, text: &str) {
        for line in text.strip_suffix('\n').unwrap_or(text).split('\n') {
            self.push(sign, &fit::text(line, self.width));
        }
    }

    pub fn text_diff(&mut self, old: &Text, new: &Text) {
        if old.hidden != new.hidden {
            self.push(Sign::Changed, "# (a sensitive value in this text changes)");
        }
        let texts = match (old.shown.strip_suffix('\n'), new.shown.strip_suffix('\n')) {
            (Some(old), Some(new)) => [old, new],
            _ => [&old.shown[..], &new.shown],
        };
        let [old, new] = texts.map(|text| text.split('\n').collect::<Vec<_>>());
        let steps = align(&old, &new, |a, b| self.differ_out_of_view(a, b).into());
        let mut skipped = 0;
        for (at, step) in steps.iter().enumerate() {
            if matches!(step, AlignmentStep::Same(_)) && !near_change(&steps, at, CONTEXT) {
                skipped += 1;
                continue;
            }
            self.unchanged(&mut skipped, "line");
            match *step {
                AlignmentStep::Same(index) => self.text(Sign::Same, old[index]),
                AlignmentStep::Removed(index) => self.text(Sign::Removed, old[index]),
                AlignmentStep::Added(index) => self.text(Sign::Added, new[index]),
                AlignmentStep::Edited(from, to) => {
                    let [from, to] = self.in_view(old[from], new[to]);
                    self.text(Sign::Removed, &from);
                    self.text(Sign::Added, &to);
                }
            }
        }
        self.unchanged(&mut skipped, "line");
    }
}

fn shared_length(old: &str, new: &str) -> usize {
    let pairs = old.chars().zip(new.chars());
    pairs.take_while(|(a, b)| a == b).count()
}
