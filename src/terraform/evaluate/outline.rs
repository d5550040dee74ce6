//! What can be told of a text that is only partly known, such as `"./run.sh ${self.id}"`.

use super::{KnownContents, Value};

/// Stands for each part that only Terraform can tell.
const UNKNOWN: char = '\0';
/// Locals that repeat each other can make a text of any length.
const MOST_BYTES: usize = 8_000_000;

/// The values whose text is in an unknown one. They have no part in its digest.
pub enum Outline {
    /// They stand side by side, as in a template.
    Joined(Vec<Value>),
    /// Each may be in it somewhere, as a function's arguments or a condition's results may.
    Apart(Vec<Value>),
}

impl Value {
    /// All the text that may be in the value, with a NUL for each unknown part, and a line for each
    /// item of a collection. None if that is more than 8 MB.
    pub fn partial_text(&self) -> Option<String> {
        let mut text = String::new();
        // None ends a line.
        let mut waiting = vec![Some(self)];
        while let Some(next) = waiting.pop() {
            if text.len() > MOST_BYTES {
                return None;
            }
            let Some(value) = next else {
                text.push('\n');
                continue;
            };
            let lines: Vec<&Self> = match (value.known(), value.outline()) {
                (KnownContents::List(items), _) => items.iter().collect(),
                (KnownContents::Map(entries), _) => entries.values().collect(),
                (KnownContents::Filtered(entries), _) => {
                    entries.values().map(|[_, item]| item).collect()
                }
                (KnownContents::Set(items), _) => vec![items],
                (KnownContents::Nothing, Some(Outline::Apart(parts))) => parts.iter().collect(),
                (KnownContents::Nothing, Some(Outline::Joined(parts))) => {
                    waiting.extend(parts.iter().rev().map(Some));
                    continue;
                }
                _ => {
                    text += &value.to_text().unwrap_or_else(|| UNKNOWN.into());
                    continue;
                }
            };
            waiting.push(None);
            waiting.extend(lines.into_iter().rev().flat_map(|item| [Some(item), None]));
        }
        Some(text)
    }
}
