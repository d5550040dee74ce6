//! One version of a package, and the names by which people and scanners look it up.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::packages::{self, Ecosystem};

/// What a part of a package URL must escape.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependency {
    pub ecosystem: Ecosystem,
    /// For Java, `GROUP:ARTIFACT`, or the artifact alone if the jar does not name its group.
    pub name: String,
    pub version: Option<String>,
}

impl Dependency {
    /// A Java library's group, if it is known, and the rest of the name.
    pub fn group_and_name(&self) -> (Option<&str>, &str) {
        match (self.ecosystem, self.name.split_once(':')) {
            (Ecosystem::Java, Some((group, artifact))) => (Some(group), artifact),
            _ => (None, &self.name),
        }
    }

    /// What is missing for a scanner to look it up.
    pub fn unknown_part(&self) -> Option<&'static str> {
        if self.version.is_none() {
            return Some("version");
        }
        (self.ecosystem == Ecosystem::Java && self.group_and_name().0.is_none()).then_some("group")
    }

    /// Its package URL, such as `pkg:npm/%40scope/name@1.0.0`. None if a part of that is unknown.
    pub fn purl(&self) -> Option<String> {
        let (None, Some(version)) = (self.unknown_part(), &self.version) else {
            return None;
        };
        let kind = match self.ecosystem {
            Ecosystem::Python => "pypi",
            Ecosystem::Node => "npm",
            Ecosystem::Java => "maven",
            Ecosystem::Dotnet => "nuget",
            Ecosystem::Ruby => "gem",
            Ecosystem::Go => "golang",
        };
        let encode = |part| utf8_percent_encode(part, RESERVED).to_string();
        let (group, name) = self.group_and_name();
        let parts: Vec<String> = group
            .into_iter()
            .chain(name.split('/'))
            .map(encode)
            .collect();
        Some(format!(
            "pkg:{kind}/{}@{}",
            parts.join("/"),
            encode(version)
        ))
    }

    /// Whether someone who typed this name may mean it. Case never counts. A Java library is also
    /// found without its group, or under any group if its own is unknown.
    pub fn is_called(&self, typed: &str) -> bool {
        let (group, name) = self.group_and_name();
        match (self.ecosystem, group, typed.split_once(':')) {
            (Ecosystem::Python, ..) => name == packages::normalized(typed),
            (Ecosystem::Java, None, Some((_, artifact))) => name.eq_ignore_ascii_case(artifact),
            _ => name.eq_ignore_ascii_case(typed) || self.name.eq_ignore_ascii_case(typed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_found_by_each_spelling_of_its_name_and_by_no_other() {
        for (ecosystem, name, typed, is_found) in [
            (Ecosystem::Python, "zope-interface", "Zope.Interface", true),
            (Ecosystem::Python, "requests-oauthlib", "requests", false),
            (Ecosystem::Node, "lodash.merge", "lodash-merge", false),
            (Ecosystem::Node, "@types/node", "node", false),
            (
                Ecosystem::Dotnet,
                "Newtonsoft.Json",
                "newtonsoft.json",
                true,
            ),
            (Ecosystem::Java, "org.a:core", "core", true),
            (Ecosystem::Java, "org.a:core", "org.a:core", true),
            (Ecosystem::Java, "org.a:core", "org.b:core", false),
            (Ecosystem::Java, "core", "org.b:core", true),
        ] {
            let dependency = Dependency {
                ecosystem,
                name: name.into(),
                version: None,
            };
            assert_eq!(dependency.is_called(typed), is_found, "{name} as {typed}");
        }
    }
}
