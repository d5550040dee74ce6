//! The step's summary, which the runner drops whole if it grows past 1 MiB.

use std::path::Path;

use crate::error::Result;
use crate::ui;

/// Short of the runner's limit, because masking a short secret makes the text longer.
const LIMIT: usize = 1024 * 1024 - 8 * 1024;

/// A blank line keeps one part's last block apart from the next part's first.
const GAP: &str = "\n\n";

const VARIABLE: &str = "GITHUB_STEP_SUMMARY";

/// How many bytes the next [`append`] can take.
pub fn room() -> usize {
    let used = super::runner_file(VARIABLE).map_or(0, |file| length(&file));
    LIMIT.saturating_sub(used + GAP.len())
}

/// Adds Markdown to the summary. Outside Actions it does nothing.
///
/// A part that does not fit is left out whole: a cut could fall inside a code fence.
pub fn append(markdown: &str) -> Result<()> {
    let Some(file) = super::runner_file(VARIABLE) else {
        return Ok(());
    };
    let markdown = markdown.trim_end();
    if markdown.len() > room() {
        ui::warn("the step summary is full (GitHub allows 1 MiB a step), so a part was left out");
        return Ok(());
    }
    super::append_to(&file, &format!("{markdown}{GAP}"))
        .map_err(|error| error.within("cannot write the step summary"))
}

fn length(file: &Path) -> usize {
    fs_err::metadata(file).map_or(0, |metadata| metadata.len() as usize)
}
