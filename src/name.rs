//! The name of a function, layer or stack: safe in a key, a path, an output and a comment marker.

use std::borrow::Borrow;
use std::fmt::{self, Display};

use serde::{Deserialize, Deserializer, Serialize};

use crate::error::{Error, Result};

/// Lambda's longest name, that of a layer.
const MAX_LENGTH: usize = 140;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct Name(String);

impl Name {
    pub fn new(text: &str) -> Result<Self> {
        let Some(fault) = fault(text) else {
            return Ok(Self(text.to_owned()));
        };
        let shown: String = text.chars().take(MAX_LENGTH).collect();
        Err(
            Error::usage(format!("`{}` cannot be a name", shown.escape_debug()))
                .detail(format!("Names become part of S3 keys, and {fault}."))
                .help(format!(
                    "use letters, digits, `-`, `_` and `.`, such as `{}`",
                    Self::nearest(text)
                )),
        )
    }

    /// The valid name closest to any text, such as a directory's path.
    pub fn nearest(text: &str) -> Self {
        let words = text.split(|c| !is_allowed(c));
        let joined = words
            .filter(|word| !word.trim_matches('.').is_empty())
            .collect::<Vec<_>>()
            .join("-");
        let mut name = joined.trim_start_matches(['_', '-', '.']).to_owned();
        name.truncate(MAX_LENGTH);
        if name.is_empty() {
            name.push_str("default");
        }
        Self(name)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn is_allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

fn fault(text: &str) -> Option<String> {
    if text.is_empty() {
        Some("this one is empty".to_owned())
    } else if let Some(c) = text.chars().find(|c| !is_allowed(*c)) {
        Some(format!("`{}` is not safe there", c.escape_debug()))
    } else if text.starts_with('_') {
        Some("those that begin with `_` are reserved".to_owned())
    } else if text.starts_with(['-', '.']) {
        Some("must begin with a letter or a digit".to_owned())
    } else if text.len() > MAX_LENGTH {
        Some(format!("may have at most {MAX_LENGTH} characters"))
    } else {
        None
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unsafe_names_are_refused_and_the_suggestion_is_valid() {
        let long = "a".repeat(MAX_LENGTH + 1);
        for text in ["", "..", "a/b", "_plans", "-x", "a b", "é", "a\nb", &long] {
            assert!(Name::new(text).is_err(), "{text:?}");
            assert!(Name::new(Name::nearest(text).as_str()).is_ok(), "{text:?}");
        }
        assert_eq!(Name::nearest("../infra/prod/").as_str(), "infra-prod");
    }
}
