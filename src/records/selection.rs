//! Which code an apply deploys for merged pull requests.
//!
//! The digest of a function's sources is a shortcut, and the hash of its zip is the proof.

use super::stored_artifact::{Role, StoredArtifact};

/// An artifact of one function that a review or the history knows.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub artifact: &'a StoredArtifact,
    /// Its role in the reviewed plan. None for the one that is deployed.
    pub role: Option<Role>,
    /// Whether it was built from the very tree that is checked out.
    pub is_same_tree: bool,
}

/// What the checkout says of one function.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub digest: &'a str,
    /// False for a `command` with no `inputs`, which may read files that the digest leaves out.
    pub is_complete: bool,
}

pub enum Choice<'a> {
    Use(&'a StoredArtifact),
    /// Use this unless a build proves that the checkout gives other code.
    Confirm(&'a StoredArtifact),
    /// No known artifact has these sources.
    Build,
}

/// `candidates` has the reviewed artifacts, newest first, and then the deployed one.
pub fn choose<'a>(sources: Sources<'_>, candidates: &[Candidate<'a>]) -> Choice<'a> {
    let is_unused = candidates.iter().filter_map(|one| one.role).max() == Some(Role::Unused);
    let matching = candidates
        .iter()
        .filter(|one| one.artifact.sources.as_deref() == Some(sources.digest));
    // The same sources can give other bytes, so what is running comes before what a plan only kept.
    let rank = |one: &&Candidate<'_>| match one.role {
        Some(Role::Deployed | Role::Unused) if sources.is_complete || one.is_same_tree => 0,
        Some(Role::Kept) if !sources.is_complete && one.is_same_tree => 1,
        Some(Role::Deployed) => 2,
        None => 3,
        Some(Role::Kept | Role::Unused) => 4,
    };
    let used = matching.filter(|one| is_unused || one.role != Some(Role::Unused));
    match used.min_by_key(rank) {
        Some(one) if sources.is_complete || one.is_same_tree || is_unused => {
            Choice::Use(one.artifact)
        }
        Some(one) => Choice::Confirm(one.artifact),
        None if is_unused => Choice::Use(candidates[0].artifact),
        None => Choice::Build,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::samples::artifacts;

    /// Each candidate is its sources, its role and whether its tree is the checkout's.
    fn chosen(is_complete: bool, all: &[(&str, Option<Role>, bool)]) -> String {
        let stored = Vec::from_iter(
            all.iter()
                .map(|(code, ..)| artifacts(&[("f", code, Role::Kept)])),
        );
        let candidates = all
            .iter()
            .zip(&stored)
            .map(|((_, role, is_same_tree), stored)| Candidate {
                artifact: &stored["f"],
                role: *role,
                is_same_tree: *is_same_tree,
            });
        let at = |one: &StoredArtifact| {
            stored
                .iter()
                .position(|all| std::ptr::eq(&all["f"], one))
                .unwrap()
        };
        let digest = "now";
        match choose(
            Sources {
                digest,
                is_complete,
            },
            &Vec::from_iter(candidates),
        ) {
            Choice::Use(one) => format!("use {}", at(one)),
            Choice::Confirm(one) => format!("confirm {}", at(one)),
            Choice::Build => "build".into(),
        }
    }

    #[test]
    fn the_code_follows_the_sources_and_is_built_only_in_doubt() {
        let [deployed, kept, unused] = [Role::Deployed, Role::Kept, Role::Unused].map(Some);
        assert_eq!(
            chosen(true, &[("now", deployed, false), ("now", None, false)]),
            "use 0"
        );
        assert_eq!(
            chosen(true, &[("now", kept, false), ("now", None, false)]),
            "use 1"
        );
        assert_eq!(
            chosen(true, &[("old", kept, false), ("now", deployed, false)]),
            "use 1"
        );
        assert_eq!(
            chosen(true, &[("old", deployed, false), ("other", None, false)]),
            "build"
        );
        assert_eq!(chosen(true, &[("old", unused, false)]), "use 0");
        assert_eq!(chosen(false, &[("now", deployed, true)]), "use 0");
        assert_eq!(
            chosen(false, &[("now", deployed, false), ("now", None, false)]),
            "confirm 0"
        );
    }
}
