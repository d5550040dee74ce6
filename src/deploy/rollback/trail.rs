//! Works out from a stack's history which code a rollback brings back.
//!
//! Each function has a trail of the code that it has run. A deploy adds to the trail, and a rollback
//! takes from its end: after A, B, C and a rollback it is A, B, so the next rollback gives A.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;

use futures_util::TryStreamExt as _;

use crate::digest::Sha256;
use crate::error::Result;
use crate::name::Name;
use crate::records::entry::HistoryEntry;
use crate::records::history::History;
use crate::records::release::Standings;
use crate::records::stored_artifact::{ArtifactRole, StoredArtifact, StoredArtifacts};

/// How many entries are read at first. Most rollbacks need no more.
const FIRST_READ: usize = 32;

/// The trails of a stack's functions and layers, over the end of its history.
pub struct Trails {
    /// Oldest first. All but the last lack the artifacts that the deployment before them had too.
    pub entries: Vec<HistoryEntry>,
    pub by_name: BTreeMap<Name, Trail>,
    /// How many entries of the history come before `entries`.
    start: usize,
}

#[derive(Default)]
pub struct Trail {
    /// Oldest first. The last one runs now.
    versions: Vec<CodeVersion>,
    /// What a rollback has taken out, and no deploy has brought in again.
    undone: Vec<CodeVersion>,
    /// A pin went to code that is not on the trail, which older entries may have.
    has_loose_end: bool,
    /// The code that has failed its release.
    failed: BTreeSet<Sha256>,
}

pub struct CodeVersion {
    pub code: StoredArtifact,
    /// The index of the entry at which it joined the trail.
    pub step: usize,
    pub origin: Origin,
}

/// How some code came to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// By the apply of the entry with this index.
    Entry(usize),
    /// Something other than lambdaseal deployed it.
    Outside,
    /// Before the entries that have been read.
    Unread,
}

impl Trails {
    /// Reads back through the history until `is_enough`, or to its start. `current` is what the
    /// state has, which after a failed apply is not the last deployment.
    pub async fn read(
        history: &History,
        current: &StoredArtifacts,
        standings: &Standings,
        is_enough: impl Fn(&Self) -> bool,
    ) -> Result<Self> {
        let mut count = FIRST_READ;
        loop {
            let start = history.position().saturating_sub(count);
            let mut trails = Self::of(changes_since(history, start).await?, start == 0, current);
            trails.start = start;
            for (name, trail) in &mut trails.by_name {
                trail.failed.extend(
                    standings
                        .get(name)
                        .iter()
                        .flat_map(|standing| &standing.failed_code),
                );
            }
            let has_loose_end = trails.by_name.values().any(|trail| trail.has_loose_end);
            if start == 0 || (!has_loose_end && is_enough(&trails)) {
                return Ok(trails);
            }
            count *= 4;
        }
    }

    fn of(entries: Vec<HistoryEntry>, is_whole: bool, current: &StoredArtifacts) -> Self {
        let mut by_name = BTreeMap::<Name, Trail>::new();
        // Code that went live in no deployment is that of a failed apply, or someone else's.
        let unlisted = |name: &Name, code: StoredArtifact, step: usize| {
            let attempt = entries[..step].iter().rposition(|entry| {
                let tried = entry.artifacts.get(name);
                tried.is_some_and(|tried| tried.sha256 == code.sha256)
            });
            let origin = attempt.map_or(Origin::Outside, Origin::Entry);
            CodeVersion { code, step, origin }
        };
        for (step, entry) in entries.iter().enumerate() {
            for (name, code) in used(&entry.artifacts) {
                let trail = by_name.entry(name.clone()).or_default();
                if entry.is_apply()
                    && let Some(live) = &code.replaces
                {
                    trail.add(unlisted(name, StoredArtifact::new((**live).clone()), step));
                }
                if entry.is_deployment() {
                    let origin = if trail.versions.is_empty() && !is_whole {
                        Origin::Unread
                    } else {
                        Origin::Entry(step)
                    };
                    let code = code.clone();
                    trail.add(CodeVersion { code, step, origin });
                }
            }
        }
        for (name, code) in current {
            if let Some(trail) = by_name.get_mut(name) {
                trail.add(unlisted(name, code.clone(), entries.len()));
            }
        }
        // Code that was read from the state has no role yet, so the last entry tells what is in use.
        let in_use = entries.last().map(|last| used(&last.artifacts));
        let in_use: Vec<&Name> = in_use.into_iter().flatten().map(|(name, _)| name).collect();
        by_name.retain(|name, _| in_use.contains(&name) && current.contains_key(name));
        Self {
            entries,
            by_name,
            start: 0,
        }
    }

    /// The number in the history of the last deploy that has not been undone.
    pub fn last_deploy(&self) -> Option<usize> {
        Some(self.start + self.last_step()? + 1)
    }

    fn last_step(&self) -> Option<usize> {
        let trails = self.by_name.values();
        trails.filter_map(|trail| Some(trail.now()?.step)).max()
    }

    /// The code from before the last deploy that has not been undone, for all that it changed. With
    /// `names`, the code from before each one's own last deploy. What has no earlier code is left out.
    pub fn way_back(&self, names: &[Name]) -> BTreeMap<&Name, &CodeVersion> {
        let mut found = Vec::new();
        for (name, trail) in &self.by_name {
            if let Some((now, before)) = trail.now().zip(trail.before()) {
                found.push((name, now.step, before));
            }
        }
        // If the last deploy only added a function, an older one is not the one that is meant.
        let last_deploy = self.last_step();
        found.retain(|(name, step, _)| {
            names.contains(name) || (names.is_empty() && Some(*step) == last_deploy)
        });
        let chosen = found.into_iter();
        chosen.map(|(name, _, before)| (name, before)).collect()
    }
}

impl Trail {
    fn add(&mut self, new: CodeVersion) {
        let sha256 = new.code.sha256;
        if self.now().is_some_and(|now| now.code.sha256 == sha256) {
            return;
        }
        let goes_back = new.code.goes_back();
        match self.position(sha256) {
            Some(earlier) if goes_back => self.undone.extend(self.versions.drain(earlier + 1..)),
            _ => {
                self.has_loose_end |=
                    goes_back && !self.versions.is_empty() && self.find(sha256).is_none();
                self.undone.retain(|old| old.code.sha256 != sha256);
                // A promoted rollback may go to code that this stack has never run.
                let is_undone = |old: &mut CodeVersion| {
                    new.code
                        .undoes
                        .as_ref()
                        .is_some_and(|undone| undone.code.contains(&old.code.sha256))
                };
                self.undone.extend(self.versions.extract_if(.., is_undone));
                self.versions.push(new);
            }
        }
    }

    fn position(&self, sha256: Sha256) -> Option<usize> {
        let mut versions = self.versions.iter();
        versions.rposition(|version| version.code.sha256 == sha256)
    }

    pub fn now(&self) -> Option<&CodeVersion> {
        self.versions.last()
    }

    /// The newest earlier code that is real code, has not failed its release, and that nobody has rolled
    /// back from.
    fn before(&self) -> Option<&CodeVersion> {
        let now = self.now()?;
        let is_bad = |version: &CodeVersion| {
            let mut bad = self.undone.iter().chain([now]);
            bad.any(|bad| bad.code.sha256 == version.code.sha256)
                || self.failed.contains(&version.code.sha256)
        };
        let mut versions = self.versions.iter();
        versions.rfind(|version| !version.code.placeholder && !is_bad(version))
    }

    /// The last time that this code was deployed.
    pub fn find(&self, sha256: Sha256) -> Option<&CodeVersion> {
        let mut all = self.undone.iter().chain(&self.versions);
        all.rfind(|version| version.code.sha256 == sha256)
    }

    /// What going back to this code would undo, oldest first. Empty if it is not on the trail.
    pub fn after(&self, sha256: Sha256) -> &[CodeVersion] {
        let position = self.position(sha256);
        position.map_or(&[], |earlier| &self.versions[earlier + 1..])
    }
}

/// The entries after a position, with only the artifacts that change in them. The last one is whole.
async fn changes_since(history: &History, start: usize) -> Result<Vec<HistoryEntry>> {
    let end = history.position();
    let mut reads = pin!(history.scan(start + 1..=end));
    let (mut entries, mut running) = (Vec::new(), BTreeMap::<Name, Sha256>::new());
    while let Some(mut entry) = reads.try_next().await? {
        let (is_last, is_deployment) = (start + entries.len() + 1 == end, entry.is_deployment());
        let mut changed = StoredArtifacts::new();
        for (name, code) in std::mem::take(&mut entry.artifacts) {
            if code.replaces.is_some() {
                running.remove(&name);
            }
            if is_last
                || (code.role != ArtifactRole::Unused && running.get(&name) != Some(&code.sha256))
            {
                if is_deployment {
                    running.insert(name.clone(), code.sha256);
                }
                changed.insert(name, code);
            }
        }
        entries.push(entry.with_artifacts(changed));
    }
    Ok(entries)
}

fn used(artifacts: &StoredArtifacts) -> impl Iterator<Item = (&Name, &StoredArtifact)> {
    let all = artifacts.iter();
    all.filter(|(_, code)| code.role != ArtifactRole::Unused)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::records::entry::HistoryEvent;
    use crate::records::samples::{artifacts, entry};
    use crate::records::stored_artifact::Undone;

    /// Each word is a deployment with one letter of code for `f` and one for `g`. A capital letter is
    /// a pin. Gives the code that a rollback brings back, with `-` for a function that it leaves.
    fn way_back(history: &str, names: &[&str]) -> String {
        let entry = |word: &str| {
            let lower = word.to_lowercase();
            let mut all = artifacts(&[
                ("f", &lower[..1], ArtifactRole::Kept),
                ("g", &lower[1..], ArtifactRole::Kept),
            ]);
            for (code, letter) in all.values_mut().zip(word.chars()) {
                code.pinned = letter.is_uppercase();
            }
            let entry =
                json!({"event": "applied", "time": "2026-01-02T03:04:05Z", "artifacts": all});
            serde_json::from_str::<HistoryEntry>(&entry.to_string()).unwrap()
        };
        let entries: Vec<_> = history.split(' ').map(entry).collect();
        let current = entries.last().unwrap().artifacts.clone();
        let trails = Trails::of(entries, true, &current);
        let names: Vec<_> = names.iter().map(|name| Name::new(name).unwrap()).collect();
        let found = trails.way_back(&names);
        let letter = |name| {
            found
                .get(name)
                .map_or("-", |back| back.code.sources.as_deref().unwrap())
        };
        current.keys().map(letter).collect()
    }

    #[test]
    fn each_rollback_goes_further_back_and_never_to_code_that_was_rolled_back() {
        for (history, names, expected) in [
            ("aa", &[][..], "--"),
            ("aa bb", &[], "aa"),
            ("aa ab bb bb", &[], "a-"),
            ("aa ab bb", &["g"], "-a"),
            ("aa ab bb Ab", &[], "-a"),
            ("aa ba ca Ba", &[], "a-"),
            ("aa ba Aa", &[], "--"),
            // A revert is a deploy like any other, and so is a pin to new code.
            ("aa ba aa", &[], "b-"),
            ("aa ba Ca", &[], "b-"),
            ("aa ba Aa ca", &[], "a-"),
            ("za aa ba ca Aa", &[], "z-"),
            ("za ba aa ba Aa", &[], "z-"),
        ] {
            assert_eq!(way_back(history, names), expected, "{history}");
        }
    }

    #[test]
    fn a_promoted_rollback_is_not_undone_and_a_new_function_takes_no_older_deploy_back() {
        let deploy = |all: &[(&str, &str, ArtifactRole)]| HistoryEntry {
            artifacts: artifacts(all),
            ..entry(HistoryEvent::Applied, "plan")
        };
        let back = |entries: Vec<HistoryEntry>| {
            let current = entries.last().unwrap().artifacts.clone();
            let trails = Trails::of(entries, true, &current);
            trails
                .way_back(&[])
                .values()
                .map(|back| back.code.sources.clone().unwrap())
                .collect::<String>()
        };
        let [a, bad, mut b] =
            ["a", "bad", "b"].map(|code| deploy(&[("f", code, ArtifactRole::Deployed)]));
        let adds = deploy(&[
            ("f", "bad", ArtifactRole::Kept),
            ("g", "new", ArtifactRole::Deployed),
        ]);
        assert_eq!(back(vec![a.clone(), bad.clone(), adds]), "");
        b.artifacts.get_mut("f").unwrap().undoes = Some(Undone {
            code: [Sha256::of("bad")].into(),
            ..Undone::default()
        });
        assert_eq!(back(vec![a, bad, b]), "a");
    }
}
