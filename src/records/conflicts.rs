//! Where one plan gets in the way of another, told from their records alone.

use std::collections::{BTreeMap, BTreeSet};

use super::past_apply::{IsItsDoing, PastApply};
use super::record::{Change, Digest, Record, Shape};
use super::stored_artifact::{Role, StoredArtifact};
use crate::digest::Sha256;
use crate::error::Result;
use crate::name::Name;

/// Something that both plans change. It names a place and never a value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Conflict {
    Code(Name),
    Attribute { address: String, name: String },
    Resource(String),
}

/// What a record changes, or some of that. Only those of one stack can be compared.
#[derive(Clone, Default)]
pub struct Changes {
    resources: BTreeMap<Digest, Change>,
    code: BTreeMap<Name, Code>,
    /// Every artifact that it was planned with, changed or not.
    planned_with: BTreeMap<Name, Code>,
}

#[derive(Clone)]
struct Code {
    sha256: Sha256,
    /// How its key and hashes appear in the record.
    values: Vec<Shape>,
}

impl Changes {
    pub fn of(record: &Record) -> Result<Self> {
        let mut changes = Self::default();
        for entry in record.reviewed.changes() {
            let (key, change) = entry?;
            changes.resources.insert(key.clone(), change);
        }
        for (name, artifact) in &record.artifacts {
            let code = Code::of(artifact, record);
            if artifact.role == Role::Deployed {
                changes.code.insert(name.clone(), code.clone());
            }
            changes.planned_with.insert(name.clone(), code);
        }
        Ok(changes)
    }

    /// What an apply did.
    pub fn done(apply: &PastApply) -> Result<Self> {
        apply.done.as_deref().map_or(Ok(Self::default()), Self::of)
    }

    /// The part of an apply that was in a checkout with the `held` plans.
    pub fn held(
        apply: &PastApply,
        held: &BTreeSet<Sha256>,
        is_its_doing: IsItsDoing,
    ) -> Result<Self> {
        let mut changes = Self::done(apply)?;
        for key in std::mem::take(&mut changes.resources).into_keys() {
            let change = apply.held_change(held, &key, is_its_doing)?;
            changes.resources.extend(change.map(|change| (key, change)));
        }
        changes.code.retain(|name, code| {
            let has_it = |record: &Record| {
                let artifact = record.artifacts.get(name);
                artifact.is_some_and(|one| one.sha256 == code.sha256)
            };
            apply.is_held(held) || apply.held_records(held).any(has_it)
        });
        Ok(changes)
    }

    /// Leaves out what another record does too. A plan also shows the changes of merges that were
    /// still to be applied when it was made, and those are not its own.
    pub fn drop_repeats_of(&mut self, other: &Self) {
        self.drop_where(other, |ours, theirs, name| match name {
            Some(name) => ours.after.get(name) == theirs.after.get(name),
            None => theirs.has_result_of(ours),
        });
        let resources = &self.resources;
        self.code.retain(|name, ours| {
            let mut values = resources.values().flat_map(|change| change.after.values());
            let is_repeat = other
                .code
                .get(name)
                .is_some_and(|theirs| theirs.sha256 == ours.sha256);
            // A plan may send the same code to a new place.
            !is_repeat || values.any(|value| ours.values.contains(value))
        });
    }

    /// Adds the way back from each of `earlier`'s changes that this does not show. A plan that was
    /// made on top of them, before they were applied, would show them unless it took them back.
    pub fn add_undoing_of(&mut self, earlier: &Self) {
        for (key, theirs) in &earlier.resources {
            let back = undoing(theirs);
            let ours = self
                .resources
                .entry(key.clone())
                .or_insert_with(|| back.clone());
            if are_updates(ours, &back) {
                let mut unshown = back;
                unshown.retain(|name| !ours.shows(name));
                ours.before.extend(unshown.before);
                ours.after.extend(unshown.after);
            }
        }
        let planned = self.planned_with.iter();
        let undone = planned.filter(|(name, _)| earlier.code.contains_key(*name));
        self.code
            .extend(undone.map(|(name, code)| (name.clone(), code.clone())));
    }

    /// Leaves out what a later record changes as well.
    pub fn drop_what_is_in(&mut self, later: &Self) {
        self.drop_where(later, |_, _, _| true);
        self.code.retain(|name, _| !later.code.contains_key(name));
    }

    /// Asks about each attribute that two updates share, and about any other pair as a whole.
    fn drop_where(
        &mut self,
        other: &Self,
        is_dropped: impl Fn(&Change, &Change, Option<&String>) -> bool,
    ) {
        self.resources.retain(|key, ours| {
            let Some(theirs) = other.resources.get(key) else {
                return true;
            };
            if !are_updates(ours, theirs) {
                return !is_dropped(ours, theirs, None);
            }
            let shared = theirs
                .names()
                .filter(|name| is_dropped(ours, theirs, Some(*name)));
            for name in Vec::from_iter(shared) {
                ours.before.remove(name);
                ours.after.remove(name);
            }
            ours.names().next().is_some()
        });
    }
}

impl Code {
    fn of(artifact: &StoredArtifact, record: &Record) -> Self {
        let version = artifact.zip().and_then(|zip| zip.version_id.as_deref());
        let places = [artifact.key(), artifact.image_uri(), version]
            .into_iter()
            .flatten();
        let hashes = [artifact.sha256.to_string(), artifact.sha256.base64()];
        let texts = places.map(str::to_owned).chain(hashes);
        Self {
            sha256: artifact.sha256,
            values: texts
                .map(|text| Shape::Known(record.reviewed.salt.text(&text)))
                .collect(),
        }
    }
}

/// The change that takes another back. What the provider works out stays unknown.
fn undoing(change: &Change) -> Change {
    let mut back = change.clone();
    back.action = match change.action.as_str() {
        "create" => "delete".into(),
        _ if change.removes() => "create".into(),
        same => same.into(),
    };
    let known = change.after.iter().filter_map(|(name, shape)| match shape {
        Shape::Known(value) => Some((name.clone(), value.clone())),
        _ => None,
    });
    back.before = known.collect();
    back.after
        .retain(|_, shape| *shape == Shape::Unknown && change.action != "create");
    for (name, value) in &change.before {
        back.after
            .entry(name.clone())
            .or_insert_with(|| Shape::Known(value.clone()));
    }
    back
}

/// Where `open` no longer holds now that `applied` has been applied, functions first. With
/// `builds_merged_code`, two changes to one function's code do not conflict.
pub fn between(open: &Changes, applied: &Changes, builds_merged_code: bool) -> Vec<Conflict> {
    let shared_code = open.code.iter().filter(|(name, ours)| {
        applied
            .code
            .get(*name)
            .is_some_and(|theirs| theirs.sha256 != ours.sha256)
    });
    let shared_code = Vec::from_iter(shared_code);
    let is_code = |value: &Shape| {
        shared_code
            .iter()
            .any(|(_, code)| code.values.contains(value))
    };
    let (mut found, mut shows_code) = (BTreeSet::new(), false);
    for (key, ours) in &open.resources {
        let Some(theirs) = applied.resources.get(key) else {
            continue;
        };
        let address = &ours.address;
        if !are_updates(ours, theirs) {
            // Each replacement is a new one.
            if ours.action != theirs.action || ours.after != theirs.after || ours.replaces() {
                found.insert(Conflict::Resource(address.clone()));
            }
            continue;
        }
        for name in ours.names().filter(|name| theirs.shows(name)) {
            let wanted = ours.after.get(name);
            if wanted == theirs.after.get(name) || wanted == Some(&Shape::Unknown) {
                continue;
            }
            if wanted.is_some_and(is_code) {
                shows_code = true;
            } else if is_output(address) {
                found.insert(Conflict::Resource(address.clone()));
            } else {
                let (address, name) = (address.clone(), name.clone());
                found.insert(Conflict::Attribute { address, name });
            }
        }
    }
    if !builds_merged_code {
        found.extend(
            shared_code
                .iter()
                .map(|(name, _)| Conflict::Code((*name).clone())),
        );
    } else if !shared_code.is_empty() {
        // A digest does not show a key inside a larger value, so such a value is taken to be code.
        found.retain(|conflict| match conflict {
            Conflict::Resource(address) => !is_output(address),
            _ => shows_code,
        });
    }
    found.into_iter().collect()
}

fn are_updates(one: &Change, other: &Change) -> bool {
    one.action == "update" && other.action == "update"
}

fn is_output(address: &str) -> bool {
    address.starts_with("output.")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// One change to `fn.api`. A null in `after` is a value that is not known yet.
    fn changing(action: &str, before: Value, after: Value) -> Changes {
        let change =
            json!({"address": "fn.api", "action": action, "before": before, "after": after});
        let resources = serde_json::from_value(json!({"key": change})).unwrap();
        Changes {
            resources,
            ..Changes::default()
        }
    }

    fn update(name: &str, to: &str) -> Changes {
        changing(
            "update",
            json!({name: "old", "date": "old"}),
            json!({name: to, "date": null}),
        )
    }

    #[test]
    fn updates_conflict_where_they_give_one_attribute_two_values() {
        let conflicts = |open| between(&open, &update("memory", "256"), false);
        let (address, name) = ("fn.api".into(), "memory".into());
        assert_eq!(
            conflicts(update("memory", "512")),
            [Conflict::Attribute { address, name }]
        );
        assert_eq!(conflicts(update("timeout", "9")), []);
        assert_eq!(conflicts(update("memory", "256")), []);
    }

    #[test]
    fn any_other_pair_of_changes_to_a_resource_conflicts_unless_they_are_one_change() {
        let whole = |action| changing(action, json!({"memory": "128"}), json!({}));
        for (open, applied, count) in [
            (whole("delete"), update("timeout", "9"), 1),
            (update("timeout", "9"), whole("delete"), 1),
            (whole("delete,create"), whole("delete,create"), 1),
            (whole("delete"), whole("delete"), 0),
        ] {
            assert_eq!(between(&open, &applied, false).len(), count);
        }
    }

    #[test]
    fn a_change_that_a_plan_only_repeats_is_not_its_own() {
        let waiting = update("memory", "256");
        let (mut repeat, mut further) = (waiting.clone(), update("memory", "512"));
        repeat.drop_repeats_of(&waiting);
        further.drop_repeats_of(&waiting);
        assert!(repeat.resources.is_empty());
        assert_eq!(between(&further, &update("memory", "1024"), false).len(), 1);
    }
}
