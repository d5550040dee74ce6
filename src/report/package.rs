//! What was packaged, for people: a table in the terminal and one in the step summary.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::name::Name;
use crate::package::{ArtifactKind, Packaged, UNZIPPED_LIMIT};
use crate::{github, markdown, text, ui};

const HEADER: [&str; 6] = ["Name", "Kind", "Hash", "Size", "Unzipped", "Status"];

/// More would bury what later commands add to the same summary.
const MOST_SUMMARY_ROWS: usize = 200;

pub fn print(packaged: &BTreeMap<Name, Packaged>) {
    ui::print_table(&HEADER, &packaged.iter().map(row).collect::<Vec<_>>());
}

pub fn summarize(packaged: &BTreeMap<Name, Packaged>) -> Result<()> {
    let new = packaged.values().filter(|built| built.uploaded).count();
    let mut lines = vec![
        format!(
            "### {}, {new} new\n",
            text::count(packaged.len(), "artifact")
        ),
        format!("| {} |", HEADER.join(" | ")),
        format!("|{}", "---|".repeat(HEADER.len())),
    ];
    let mut all: Vec<_> = packaged.iter().collect();
    all.sort_by_key(|(_, built)| !built.uploaded);
    for mut cells in all.into_iter().take(MOST_SUMMARY_ROWS).map(row) {
        for column in [0, 2] {
            cells[column] = markdown::cell(&cells[column]);
        }
        lines.push(format!("| {} |", cells.join(" | ")));
    }
    if packaged.len() > MOST_SUMMARY_ROWS {
        let rest = packaged.len() - MOST_SUMMARY_ROWS;
        lines.push(format!("\nThe run log lists {rest} more."));
    }
    github::summary::append(&lines.join("\n"))
}

fn row((name, packaged): (&Name, &Packaged)) -> Vec<String> {
    let artifact = &packaged.artifact;
    let kind = match artifact.kind() {
        ArtifactKind::Function if artifact.placeholder => "placeholder",
        ArtifactKind::Function => "function",
        ArtifactKind::Layer => "layer",
        ArtifactKind::Image => "image",
    };
    let status = match (artifact.kind(), packaged.uploaded) {
        (ArtifactKind::Image, _) => "resolved",
        (_, true) => "new",
        (_, false) => "already stored",
    };
    let unzipped = packaged.unzipped_size.map(|size| {
        let share = size * 100 / UNZIPPED_LIMIT;
        format!("{} ({share}% of the limit)", text::size(size))
    });
    let cells = [
        Some(name.to_string()),
        Some(kind.to_owned()),
        Some(artifact.sha256.short()),
        packaged.size.map(text::size),
        unzipped,
        Some(status.to_owned()),
    ];
    cells.map(|cell| cell.unwrap_or("-".into())).into()
}
