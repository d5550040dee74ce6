//! The version of a runtime or of glibc.

use std::fmt::{self, Display};

/// A major and a minor number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct MajorMinor(pub u32, pub u32);

impl MajorMinor {
    /// Reads the first two numbers of `3.13`, `22.x` or `2.2.5`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').map(|number| number.parse().ok());
        Some(Self(
            numbers.next()??,
            numbers.next().flatten().unwrap_or(0),
        ))
    }
}

impl Display for MajorMinor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}
