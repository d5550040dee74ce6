//! The code report as part of a comment: a table, and each zip's files folded away.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::compare::Diff;
use super::report::{CodeReport, PackageContents, ReportedCodeChange};
use crate::invoke::StartVerdict;
use crate::markdown::{cell, fenced};
use crate::terraform::secrets::Secrets;
use crate::text::count;

/// The most table rows, and lines for each zip, from the fullest form to the barest.
const STAGES: [(usize, usize); 7] = [
    (1000, 300),
    (1000, 50),
    (1000, 10),
    (1000, 0),
    (100, 0),
    (20, 0),
    (3, 0),
];
const DEPENDENCIES_IN_TABLE: usize = 2;
/// The most functions that one row names.
const NAMES_IN_ROW: usize = 10;
const LONGEST_TEXT: usize = 200;

impl CodeReport {
    /// At most `budget` bytes. Empty if there is nothing to say, or no room to say it.
    pub fn markdown(&self, budget: usize) -> String {
        let writer = CodeDiffWriter(&self.secrets);
        let groups = writer.groups(&self.changes);
        let mut forms = STAGES.iter().map(|&(rows, lines)| {
            let (shown, rest) = groups.split_at(rows.min(groups.len()));
            let mut blocks = vec![writer.table(shown)];
            if !rest.is_empty() {
                let more: usize = rest.iter().map(Vec::len).sum();
                blocks.push(format!("The code of {more} more changes too.\n"));
            }
            if lines > 0 {
                let changes = shown.iter().map(|group| group[0]);
                blocks.extend(changes.map(|change| writer.details(change, &change.name, lines)));
            }
            blocks.retain(|block| !block.is_empty());
            blocks.join("\n")
        });
        forms.find(|form| form.len() <= budget).unwrap_or_default()
    }

    /// Each change by itself, for a comment that gathers those of several stacks.
    pub fn rows(&self) -> Vec<CodeRow> {
        let writer = CodeDiffWriter(&self.secrets);
        let row = |change: &ReportedCodeChange, name: &str| CodeRow {
            name: writer.name(change, name),
            // Without a time, so that equal changes give equal cells.
            cells: match change.start {
                None => writer.cells(change),
                Some(StartVerdict::Starts { .. }) => format!("{}; starts", writer.cells(change)),
                Some(_) => format!("{}; start {}", writer.cells(change), writer.start(change)),
            },
            files: writer.details(change, name, STAGES[0].1),
        };
        let changes = self.changes.iter();
        let rows =
            changes.map(|change| row(change, change.artifact.as_ref().unwrap_or(&change.name)));
        rows.collect()
    }
}

/// One change of code, as Markdown.
#[derive(Clone)]
pub struct CodeRow {
    pub name: String,
    /// The table's cells for the package, the size and the code, with bars between them.
    pub cells: String,
    /// A fold with the files that differ, or nothing.
    pub files: String,
}

struct CodeDiffWriter<'a>(&'a Secrets);

impl CodeDiffWriter<'_> {
    /// Text from a plan or a zip, without secrets and on one line of bounded length.
    fn plain(&self, text: &str) -> String {
        let text = self.0.scrub(text).replace('\n', "\\n");
        match text.char_indices().nth(LONGEST_TEXT) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        }
    }

    fn cell(&self, text: &str) -> String {
        cell(&self.plain(text))
    }

    /// Gathers the changes whose rows would differ only in their names, as when functions share a zip.
    fn groups<'a>(&self, changes: &'a [ReportedCodeChange]) -> Vec<Vec<&'a ReportedCodeChange>> {
        let (mut groups, mut places) = (Vec::<Vec<&ReportedCodeChange>>::new(), HashMap::new());
        for change in changes {
            let start = match change.start {
                Some(StartVerdict::Starts { .. }) => "starts".to_owned(),
                _ => self.start(change),
            };
            let place = *places
                .entry((self.cells(change), start))
                .or_insert(groups.len());
            match groups.get_mut(place) {
                Some(group) => group.push(change),
                None => groups.push(vec![change]),
            }
        }
        groups
    }

    fn table(&self, groups: &[Vec<&ReportedCodeChange>]) -> String {
        if groups.is_empty() {
            return String::new();
        }
        let has_starts = groups.iter().any(|group| group[0].start.is_some());
        let (title, rule) = if has_starts {
            (" Start, on the runner |", "---|")
        } else {
            ("", "")
        };
        let mut rows = String::new();
        for group in groups {
            rows += &self.row(group);
            if has_starts {
                rows += &format!(" {} |", self.start(group[0]));
            }
            rows.push('\n');
        }
        format!("| Function | Package | Size | Code |{title}\n|---|---|---|---|{rule}\n{rows}")
    }

    fn start(&self, change: &ReportedCodeChange) -> String {
        match &change.start {
            Some(StartVerdict::Starts { milliseconds }) => format!("starts in {milliseconds} ms"),
            Some(StartVerdict::NotProved { reason }) => {
                format!("not proved: {}", self.cell(reason))
            }
            Some(StartVerdict::Fails { reason }) => format!("fails: {}", self.cell(reason)),
            None => String::new(),
        }
    }

    fn row(&self, group: &[&ReportedCodeChange]) -> String {
        let names = group.iter().map(|change| self.name(change, &change.name));
        let names = first(names, NAMES_IN_ROW).join(", ");
        format!("| {names} | {} |", self.cells(group[0]))
    }

    fn name(&self, change: &ReportedCodeChange, name: &str) -> String {
        let kind = if change.is_layer { " (layer)" } else { "" };
        format!("{}{kind}", self.cell(name))
    }

    fn cells(&self, change: &ReportedCodeChange) -> String {
        let before = change.before.as_ref();
        let before = before.map_or("new".to_owned(), |label| self.cell(label));
        let after = self.cell(&change.after);
        let (size, what) = match &change.contents {
            PackageContents::Image => (String::new(), "container image".to_owned()),
            PackageContents::Compared(diff) => (
                diff.after
                    .size_since(diff.before.as_ref(), change.layers_size),
                self.headline(diff),
            ),
            PackageContents::OnlyNew(zip, why) => (
                zip.size_since(None, change.layers_size),
                format!(
                    "{}; no old zip to compare: {}",
                    count(zip.files, "file"),
                    self.cell(why)
                ),
            ),
            PackageContents::Unreadable(why) => {
                (String::new(), format!("not compared: {}", self.cell(why)))
            }
        };
        format!("{before} → {after} | {size} | {what}")
    }

    fn headline(&self, diff: &Diff) -> String {
        let mut parts = Vec::new();
        for verb in ["changed", "added", "removed"] {
            match diff.files.iter().filter(|file| file.verb() == verb).count() {
                0 => {}
                number if parts.is_empty() => {
                    parts.push(format!("{} {verb}", count(number, "file")))
                }
                number => parts.push(format!("{number} {verb}")),
            }
        }
        match diff.dependencies.len() {
            0 if parts.is_empty() => parts.push("the same files".to_owned()),
            0..=DEPENDENCIES_IN_TABLE => parts.extend(diff.dependencies.iter().map(|change| {
                let versions = change.versions(|version| self.version(version));
                format!("{} {versions}", self.cell(&change.name))
            })),
            many if diff.before.is_none() => parts.push(format!("{many} dependencies added")),
            many => parts.push(format!("{many} dependencies changed")),
        }
        parts.join(", ")
    }

    /// Bare if it is only a number, which Markdown and GitHub leave alone.
    fn version(&self, version: &str) -> String {
        let shown = self.plain(version);
        if shown.chars().all(|c| c.is_ascii_digit() || c == '.') {
            shown
        } else {
            cell(&shown)
        }
    }

    fn details(&self, change: &ReportedCodeChange, name: &str, most: usize) -> String {
        let PackageContents::Compared(diff) = &change.contents else {
            return String::new();
        };
        let files = diff
            .files
            .iter()
            .map(|file| file.line(&self.plain(&file.path)));
        let dependencies = diff.dependencies.iter().map(|change| {
            let versions = change.versions(|version| self.plain(version));
            format!("{} {} {versions}", change.sign(), self.plain(&change.name))
        });
        let mut body = String::new();
        for (title, lines) in [
            ("", first(files, most)),
            ("Dependencies:\n\n", first(dependencies, most)),
        ] {
            // GitHub colours `!` as a change, and `~` not at all.
            let marked = |line: String| match line.strip_prefix('~') {
                Some(rest) => format!("!{rest}"),
                None => line,
            };
            let lines: Vec<String> = lines.into_iter().map(marked).collect();
            if !lines.is_empty() {
                body += &format!("{title}{}\n", fenced("diff", &lines.join("\n")));
            }
        }
        if body.is_empty() {
            return body;
        }
        // A summary is HTML, in which only a <code> element stops mentions and links.
        let name = self.plain(name);
        let name = name.replace(
            |c: char| !c.is_ascii_alphanumeric() && !"-_.[]".contains(c),
            " ",
        );
        format!("<details><summary>Files in <code>{name}</code></summary>\n\n{body}</details>\n")
    }
}

/// A comment without its start times, which differ at every run.
pub fn without_timings(comment: &str) -> Cow<'_, str> {
    static TIMING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)\| starts in \d+ ms \|$").expect("it is valid"));
    TIMING.replace_all(comment, "| starts |")
}

/// The first items, and a count of the rest.
pub fn first(items: impl ExactSizeIterator<Item = String>, most: usize) -> Vec<String> {
    let rest = items.len().saturating_sub(most);
    let more = (rest > 0).then(|| format!("and {rest} more"));
    items.take(most).chain(more).collect()
}
