//! The first line of a plan comment, which says whose comment it is and which plans it shows. This
//! is a stored format.
//!
//! ```text
//! <!-- lambdaseal:v1 stack=prod plan=ID -->
//! <!-- lambdaseal:v2 config=FOLDER dev=ID skipped prod=ID -->
//! ```
//!
//! Only the first line counts, because no text from a plan can get there.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::upgrade;
use crate::name::Name;

/// How every marker begins, whatever its version.
pub const ANY: &str = "<!-- lambdaseal:";
const CONFIG: &str = "<!-- lambdaseal:v2 config=";

/// A run of `-` could end the marker, which is an HTML comment.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'_').remove(b'.');

/// Whose comment it is. A pull request has at most one comment of ours for each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Marker {
    /// The comment of one stack, by the stack's label.
    Stack(Name),
    /// The comment that the stacks of a config share, by its folder, which is empty at the root.
    Config(String),
}

impl Marker {
    /// How the comment begins. The space at the end keeps `prod` apart from `prod-eu`.
    pub fn prefix(&self) -> String {
        match self {
            Self::Stack(label) => format!("{}{label} ", upgrade::comment::MARKER),
            Self::Config(folder) => {
                let folder = if folder.is_empty() { "." } else { folder };
                format!("{CONFIG}{} ", utf8_percent_encode(folder, ESCAPED))
            }
        }
    }

    pub fn begins(&self, comment: &str) -> bool {
        comment.starts_with(&self.prefix())
    }

    /// The first line of a comment that has these stacks, each with the id of its plan.
    pub fn line<'a>(&self, stacks: impl Iterator<Item = (&'a Name, Option<&'a str>)>) -> String {
        let words = stacks.map(|(label, id)| match (self, id) {
            (Self::Stack(_), Some(id)) => format!("plan={id} "),
            (Self::Stack(_), None) => String::new(),
            (Self::Config(_), Some(id)) => format!("{label}={id} "),
            (Self::Config(_), None) => format!("{label} "),
        });
        format!("{}{}-->", self.prefix(), words.collect::<String>())
    }
}

/// The label of each stack in a comment, with the id of its plan if it has one.
pub fn stacks(comment: &str) -> Vec<(&str, Option<&str>)> {
    let line = comment.lines().next().unwrap_or_default();
    let Some(rest) = line.strip_prefix(CONFIG) else {
        return upgrade::comment::stack_in_marker(line)
            .into_iter()
            .collect();
    };
    let words = rest.split(' ').skip(1).take_while(|word| *word != "-->");
    let stacks = words.map(|word| match word.split_once('=') {
        Some((label, id)) => (label, Some(id)),
        None => (word, None),
    });
    stacks.collect()
}

/// Whether a comment has a stack, with or without a plan.
pub fn has_stack(comment: &str, stack: &Name) -> bool {
    let mut stacks = stacks(comment).into_iter();
    stacks.any(|(label, _)| label == stack.as_str())
}

/// The id of the plan that a comment names for a stack.
pub fn plan_id<'a>(comment: &'a str, stack: &Name) -> Option<&'a str> {
    let mut stacks = stacks(comment).into_iter();
    stacks.find(|(label, _)| *label == stack.as_str())?.1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_line_names_a_plan_and_only_for_its_own_stacks() {
        let [prod, pro] = ["prod", "pro"].map(|name| Name::new(name).unwrap());
        for (marker, expected) in [
            (
                Marker::Stack(prod.clone()),
                "<!-- lambdaseal:v1 stack=prod plan=abc -->",
            ),
            (
                Marker::Config("my-app".into()),
                "<!-- lambdaseal:v2 config=my%2Dapp prod=abc -->",
            ),
        ] {
            let named = marker.line([(&prod, Some("abc"))].into_iter());
            assert_eq!(named, expected);
            assert_eq!(plan_id(&named, &prod), Some("abc"));
            assert!(marker.begins(&named) && !has_stack(&named, &pro));

            let quoting = format!("{}\n{named}", marker.line([(&prod, None)].into_iter()));
            assert_eq!(stacks(&quoting), [("prod", None)]);
        }
        assert_eq!(stacks("<!-- lambdaseal:v1 drift stack=prod -->"), []);
    }
}
