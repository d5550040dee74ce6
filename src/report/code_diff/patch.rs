//! The text diff of one file.

use std::time::Duration;

use similar::TextDiff;

use crate::error::Result;
use crate::inventory::{Archive, MAX_FILE};
use crate::text;

/// After this the diff is still right, but longer than it need be.
const TIME_FOR_SHORTEST: Duration = Duration::from_secs(1);

/// None if only the mode changed.
pub fn of(path: &str, old: Option<&Archive>, new: &Archive) -> Result<Option<String>> {
    let (mut names, mut texts) = (Vec::new(), Vec::new());
    for (side, archive) in [("a", old), ("b", Some(new))] {
        let (name, content) = match archive.filter(|zip| zip.files.contains_key(path)) {
            Some(archive) => (format!("{side}/{path}"), archive.read(path)?),
            None => ("/dev/null".to_owned(), Some(Vec::new())),
        };
        match content.map(String::from_utf8) {
            Some(Ok(text)) if !text.contains('\0') => texts.push(text),
            Some(_) => return Ok(Some(format!("{path}: not UTF-8 text\n"))),
            None => {
                let limit = text::size(MAX_FILE);
                return Ok(Some(format!(
                    "{path}: over {limit}, or cannot be unpacked\n"
                )));
            }
        }
        names.push(name);
    }
    let diff = TextDiff::configure()
        .timeout(TIME_FOR_SHORTEST)
        .diff_lines(texts[0].as_str(), texts[1].as_str());
    let patch = diff.unified_diff().header(&names[0], &names[1]).to_string();
    Ok(Some(patch).filter(|patch| !patch.is_empty()))
}
