//! The file that carries warnings from the step that packages to the step that writes the comment.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Notice;
use crate::config::Project;
use crate::digest::Sha256;
use crate::error::Result;
use crate::log::OrLog as _;
use crate::name::Name;
use crate::package::{Artifacts, Packaged, handoff};
use crate::terraform::secrets::Secrets;
use crate::{markdown, text};

/// In `.lambdaseal/`.
const FILE: &str = "warnings.json";
const FILE_LIMIT: u64 = 16_000_000;
const MOST_WARNINGS: usize = 10;
const MOST_NAMES: usize = 5;
const LONGEST_MESSAGE: usize = 600;

#[derive(Serialize, Deserialize)]
struct Entry {
    sha256: Sha256,
    warnings: Vec<Notice>,
}

/// Replaces what earlier runs in this checkout saved about the same functions.
pub fn save(project: &Project, packaged: &BTreeMap<Name, Packaged>) -> Result<()> {
    let mut saved = read(project);
    if saved.is_empty() && packaged.values().all(|zip| zip.warnings.is_empty()) {
        return Ok(());
    }
    for (name, zip) in packaged {
        let entry = Entry {
            sha256: zip.artifact.sha256,
            warnings: zip.warnings.clone(),
        };
        saved.insert(name.clone(), entry);
    }
    handoff::write_json(&project.output_dir(), FILE, &saved).map(drop)
}

fn read(project: &Project) -> BTreeMap<Name, Entry> {
    text::read(&project.output_dir().join(FILE), FILE_LIMIT)
        .or_log("read the warnings of packaging")
        .and_then(|json| serde_json::from_str(&json).or_log("parse the warnings of packaging"))
        .unwrap_or_default()
}

/// The warnings that were printed when some zips were built.
pub struct ZipWarnings(BTreeMap<Name, Vec<Notice>>);

impl ZipWarnings {
    /// Those that runs in this checkout gave about these very zips.
    pub fn of(project: &Project, artifacts: &Artifacts) -> Self {
        let current = read(project).into_iter().filter(|(name, entry)| {
            let artifact = artifacts.get(name);
            artifact.is_some_and(|artifact| artifact.sha256 == entry.sha256)
        });
        Self(current.map(|(name, zip)| (name, zip.warnings)).collect())
    }

    /// One line of Markdown for each warning about any of these functions.
    pub fn markdown(&self, is_shown: impl Fn(&Name) -> bool, secrets: &Secrets) -> Vec<String> {
        let mut targets = BTreeMap::<&Notice, Vec<&Name>>::new();
        for (name, notices) in self.0.iter().filter(|(name, _)| is_shown(name)) {
            for notice in notices {
                targets.entry(notice).or_default().push(name);
            }
        }
        let mut lines = Vec::new();
        for (notice, names) in targets.iter().take(MOST_WARNINGS) {
            let shown: Vec<&str> = names
                .iter()
                .take(MOST_NAMES)
                .map(|name| name.as_str())
                .collect();
            let mut subject = format!("`{}`", shown.join("`, `"));
            if names.len() > MOST_NAMES {
                subject += &format!(" and {} more", names.len() - MOST_NAMES);
            }
            let message = secrets.scrub(&crate::mask::hide(&notice.message));
            let message = as_markdown(&text::shortened(&message, LONGEST_MESSAGE));
            lines.push(format!("{subject}: {message}"));
        }
        if targets.len() > MOST_WARNINGS {
            let more = text::count(targets.len() - MOST_WARNINGS, "more warning");
            lines.push(format!("The log of the packaging step has {more}."));
        }
        lines
    }
}

/// A message on one line, in which no file's or package's name can be read as markup.
///
/// A backtick in a name moves the bounds of the code spans, so a word outside them is made code
/// too, unless it has only letters, digits and a sentence's punctuation.
fn as_markdown(message: &str) -> String {
    let is_plain = |word: &str| {
        let inner = word.trim_start_matches('(');
        let inner = inner.trim_end_matches(['.', ',', ':', ';', ')']);
        inner.chars().all(|c| c.is_alphabetic() || c == '\'')
            || inner.chars().all(|c| c.is_ascii_digit() || c == '.')
            || inner
                .parse::<jiff::civil::Date>()
                .is_ok_and(|date| date.to_string() == inner)
    };
    let words: Vec<&str> = message.split_whitespace().collect();
    let mut line = String::new();
    for (index, part) in words.join(" ").split('`').enumerate() {
        let is_quoted = index % 2 == 1;
        let pieces: Vec<&str> = if is_quoted {
            vec![part]
        } else {
            part.split(' ').collect()
        };
        for (position, piece) in pieces.into_iter().enumerate() {
            let is_code = is_quoted || !is_plain(piece);
            // Two code spans that touch would be read as one.
            if position > 0 || (is_code && line.ends_with('`')) {
                line.push(' ');
            }
            if is_code {
                line.push_str(&markdown::code(piece));
            } else {
                line.push_str(piece);
            }
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::as_markdown;

    #[test]
    fn a_name_cannot_become_markup() {
        for (message, line) in [
            (
                "not pinned: six 1.17.0. Run `uv lock` (or not)",
                "not pinned: six 1.17.0. Run `uv lock` (or not)",
            ),
            ("@acme/db\nhas <b>", "`@acme/db` has `<b>`"),
            ("`a`@team`b` is out", "`a` `@team` `b` is out"),
        ] {
            assert_eq!(as_markdown(message), line);
        }
    }
}
