//! A dependency as it is found in a zip.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ecosystem {
    Python,
    Node,
    Java,
    Dotnet,
    Ruby,
    Go,
}

impl Ecosystem {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Node => "node",
            Self::Java => "java",
            Self::Dotnet => "dotnet",
            Self::Ruby => "ruby",
            Self::Go => "go",
        }
    }
}

/// One copy of a dependency.
pub struct Package {
    pub ecosystem: Ecosystem,
    pub name: String,
    pub version: String,
    /// Its files, and its folders with a `/` at the end. Several packages may name one.
    pub places: Vec<String>,
}

/// Splits `NAME-VERSION` before the first part that is a number or begins with one and a dot.
pub fn name_and_version(text: &str) -> Option<(&str, &str)> {
    let is_version = |rest: &str| {
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        after.len() < rest.len() && (after.is_empty() || after.starts_with(['.', '-']))
    };
    let (at, _) = text
        .match_indices('-')
        .find(|(at, _)| is_version(&text[at + 1..]))?;
    Some((&text[..at], &text[at + 1..]))
}
