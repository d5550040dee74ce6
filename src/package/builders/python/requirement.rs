//! The parts of one requirement, such as `requests[socks]==2.32.3`.

use pep440_rs::Operator;
use pep508_rs::{Requirement, VersionOrUrl};

use crate::log::OrLog as _;

/// A package's name in the one spelling that indexes compare.
pub fn normalize(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("-").to_lowercase()
}

/// The name that a requirement starts with. The rest is not parsed, since build tools allow more
/// there than PEP 508 does.
pub fn name(requirement: &str) -> String {
    let mut words = requirement
        .trim()
        .split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    normalize(words.next().unwrap_or_default())
}

/// The names in a requirement's square brackets.
pub fn extras(requirement: &str) -> Vec<String> {
    let inside = requirement.split(['[', ']']).nth(1).unwrap_or_default();
    let names = inside.split(',').map(normalize);
    names.filter(|name| !name.is_empty()).collect()
}

/// The package's name, if the requirement allows one version.
pub fn pinned_name(requirement: &str) -> Option<String> {
    // pip's options, such as `--hash`, are not part of the requirement.
    let text = requirement.split(" --").next()?;
    let requirement: Requirement = text.parse().or_log("read a requirement")?;
    let VersionOrUrl::VersionSpecifier(versions) = requirement.version_or_url? else {
        return None;
    };
    let mut operators = versions.iter().map(|version| version.operator());
    let is_pinned =
        operators.any(|operator| matches!(operator, Operator::Equal | Operator::ExactEqual));
    is_pinned.then(|| requirement.name.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_allows_one_version() {
        assert_eq!(
            pinned_name("Typing_Extensions[x]==4.1").unwrap(),
            "typing-extensions"
        );
        for line in ["a", "a>=1", "a==1.*", "a ; os_name == 'posix'"] {
            assert_eq!(pinned_name(line), None, "{line}");
        }
    }
}
