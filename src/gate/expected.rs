//! Works out what a fresh plan may do at each address, from all the plans that an apply covers.
//!
//! A record shows the way from the state at its time to what its reviewer approved. The start of
//! that way may have moved since, but every value at its end must be a reviewed one.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::code::CodeSwaps;
use super::since::Since;
use super::{Review, ReviewedPlan};
use crate::error::Result;
use crate::records::record::planned::{self, Attribute, Planned, is_entry};
use crate::records::record::{Change, Patterns, Reviewed, Salt, Shape};
use crate::records::stored_artifact::StoredArtifacts;
use crate::terraform::plan::{Action, Plan};

/// The changes that the fresh plan is held to, one by one.
pub fn of(review: &Review, fresh: &Plan, code: &CodeSwaps<'_>) -> Result<Reviewed> {
    let records = Vec::from_iter(review.current.iter().map(|one| &one.record.reviewed));
    let mut expected = Reviewed::without_changes(&records);
    let (salt, ignore) = (expected.salt, Patterns::new(&expected.ignore));
    // The empty plan of a revert deploys code too, so no record need show the address.
    let replaceable = Some(code).filter(|_| !review.applied.is_empty());
    for planned in planned::effective(fresh, &ignore) {
        let key = planned.key(&salt);
        let (by_key, mut views, mut applied) = (planned.by_key(&salt), Vec::new(), Vec::new());
        // An output that is a map or a list may have been reviewed entry by entry.
        let form = |change: &Change| match &by_key {
            Some(entries) if change.names().any(|name| is_entry(name)) => entries,
            _ => &planned,
        };
        for plan in &review.current {
            let since = Since::of(review, plan, &key)?;
            let fresh_for = |change: &Change| Fresh {
                planned: form(change),
                salt,
            };
            let mut in_base = Vec::new();
            for (mut change, artifacts) in since.in_base {
                fresh_for(&change).accept_merged_revert(&mut change, artifacts, code);
                in_base.push(change);
            }
            let fresh = since.own.as_ref().or(in_base.last()).map(fresh_for);
            let view = fresh.and_then(|fresh| fresh.after_earlier(since.own, &in_base));
            views.extend(view.map(|view| (plan, view)));
            applied.extend(since.applied);
        }
        let Some((_, first)) = views.first() else {
            continue;
        };
        let fresh = Fresh {
            planned: form(first),
            salt,
        };
        for (plan, view) in &mut views {
            fresh.accept_merged_code(view, plan, code);
        }
        let mut change = fresh.combine(views.into_iter().map(|(_, view)| view).collect());
        fresh.accept_moved_starts(&mut change, &applied, replaceable);
        expected.insert(key, &change)?;
    }
    Ok(expected)
}

/// One change of the fresh plan.
#[derive(Clone, Copy)]
struct Fresh<'a> {
    planned: &'a Planned<'a>,
    salt: Salt,
}

impl Fresh<'_> {
    /// What is left of a plan's change, `own`, once the changes of the pull requests that it was made
    /// on top of have been applied. Where it shows nothing and they do, it takes them back.
    fn after_earlier(self, own: Option<Change>, earlier: &[Change]) -> Option<Change> {
        let (Some(first), Some(last)) = (earlier.first(), earlier.last()) else {
            return own;
        };
        let should_exist = match &own {
            Some(own) => !own.removes(),
            None => first.action != "create",
        };
        let is_possible = match self.planned.action {
            Action::Delete => {
                !should_exist && own.as_ref().is_none_or(|own| own.action == "delete")
            }
            Action::Create => should_exist && last.removes(),
            Action::Update => should_exist,
            Action::DeleteThenCreate | Action::CreateThenDelete => {
                should_exist && own.iter().chain(earlier).any(Change::creates)
            }
            _ => false,
        };
        if !is_possible {
            return own;
        }

        let mut view = own.clone().unwrap_or_else(|| last.clone());
        view.action.clone_from(&self.planned.verb);
        view.origin = own.as_ref().and_then(|own| own.origin.clone());
        view.hidden = view.hidden.or_else(|| last.hidden.clone());
        if let (Some(own), Some(inputs)) = (&own, &mut view.inputs) {
            // An update shows only some attributes, and runs no provisioner.
            let earlier = last.inputs.iter().flatten();
            let unshown = earlier.filter(|(name, _)| own.action == "update" && !own.shows(name));
            inputs.extend(unshown.map(|(name, input)| (name.clone(), input.clone())));
        }
        (view.before, view.after) = own.map(|own| (own.before, own.after)).unwrap_or_default();
        if should_exist {
            self.restore_ends(&mut view, earlier);
        }
        if self.planned.action == Action::Create {
            view.before.clear();
        }
        for (name, attribute) in self.planned.under_review() {
            if earlier
                .iter()
                .any(|change| self.was_left_by(change, name, attribute))
            {
                self.accept_before(&mut view, name, attribute);
            }
        }
        Some(view)
    }

    /// Adds the values that the plan showed no change to, and that the earlier changes moved.
    fn restore_ends(self, view: &mut Change, earlier: &[Change]) {
        let mut settled: BTreeSet<String> = view.names().cloned().collect();
        // A plan that creates an object shows all of it, with no start.
        let shows_all = earlier[0].action == "create";
        let empties = [
            Value::from(""),
            Value::Array(Vec::new()),
            serde_json::json!({}),
        ];
        let empties = empties.map(|empty| self.salt.value(&empty));
        for change in earlier.iter().filter(|_| !shows_all) {
            for name in change
                .names()
                .filter(|name| settled.insert((*name).clone()))
            {
                let fresh = self.planned.attributes.get(name);
                let end = match (fresh, change.before.get(name)) {
                    // The provider works it out anew. The comparison refuses one that is written.
                    (Some(fresh), _) if fresh.after().is_wholly_unknown() => Shape::Unknown,
                    // A provider reads back as empty what the configuration left null.
                    (_, Some(old))
                        if !(empties.contains(old) && fresh.is_none_or(Attribute::ends_null)) =>
                    {
                        Shape::Known(old.clone())
                    }
                    _ => continue,
                };
                view.after.insert(name.clone(), end);
            }
        }
    }

    /// Whether the attribute now has the value that a change gave it.
    fn was_left_by(self, change: &Change, name: &str, attribute: &Attribute) -> bool {
        match change.after.get(name) {
            Some(shape) => shape.admits(attribute.before(), &self.salt),
            None => {
                (change.creates() || change.before.contains_key(name)) && attribute.starts_unset()
            }
        }
    }

    /// Joins several plans' views of the change. Each attribute follows one that it agrees with.
    fn combine(self, mut views: Vec<Change>) -> Change {
        let same_action = views
            .iter()
            .position(|view| view.action == self.planned.verb);
        let mut change = views.remove(same_action.unwrap_or(0));
        let null = Attribute::default();
        let fresh_names = self.planned.under_review().map(|(name, _)| name);
        let names: BTreeSet<String> = fresh_names.chain(change.names()).cloned().collect();
        for name in &names {
            let attribute = self.planned.attributes.get(name).unwrap_or(&null);
            let fit = |view: &Change| {
                let ends =
                    (view.creates() || view.shows(name)) && self.ends_as(view, name, attribute);
                (
                    ends,
                    ends && view.before.get(name).cloned() == self.before(attribute),
                )
            };
            if let Some(better) = views.iter().max_by_key(|view| fit(view))
                && fit(better) > fit(&change)
            {
                set(&mut change.before, name, better.before.get(name).cloned());
                set(&mut change.after, name, better.after.get(name).cloned());
                if let (Some(inputs), Some(theirs)) = (&mut change.inputs, &better.inputs) {
                    set(inputs, name, theirs.get(name).cloned());
                }
                change.hidden = change.hidden.or_else(|| better.hidden.clone());
            }
        }
        if change.action == "update" && self.planned.action == Action::Update {
            // What no longer changes needs proof that it is done, which is looked for separately.
            let changes = |name: &String| {
                self.planned
                    .attributes
                    .get(name)
                    .is_some_and(Attribute::changes)
            };
            change.retain(changes);
        }
        change
    }

    /// Accepts each value that differs from the reviewed one only in the keys and hashes of code.
    fn accept_merged_code(self, view: &mut Change, plan: &ReviewedPlan, code: &CodeSwaps<'_>) {
        for (name, shape) in &mut view.after {
            if let Some(merged) = self.with_merged_code(name, shape, &plan.record.artifacts, code) {
                *shape = merged;
            }
        }
    }

    /// Lets a plan that takes back an earlier change of code end at the merged code.
    fn accept_merged_revert(
        self,
        earlier: &mut Change,
        artifacts: &StoredArtifacts,
        code: &CodeSwaps<'_>,
    ) {
        for (name, shape) in &earlier.after {
            if let Some(Shape::Known(merged)) = self.with_merged_code(name, shape, artifacts, code)
                && *shape != Shape::Known(merged.clone())
                && shape.is_known()
            {
                earlier.before.insert(name.clone(), merged);
            }
        }
    }

    /// An attribute's fresh value, if it is `shape` with merged code in place of `reviewed`.
    fn with_merged_code(
        self,
        name: &str,
        shape: &Shape,
        reviewed: &StoredArtifacts,
        code: &CodeSwaps<'_>,
    ) -> Option<Shape> {
        let resource = self.planned.resource;
        let whole = resource.map(|resource| resource.change.after.text());
        let after = self.planned.attributes.get(name)?.after();
        let value = code.as_reviewed(after.value, whole, reviewed)?;
        let is_same = shape.admits(after.with_value(&value), &self.salt);
        is_same.then(|| Shape::of(after, &self.salt))
    }

    /// Accepts the starting values that have moved since the review in a way that harms nothing.
    fn accept_moved_starts(
        self,
        change: &mut Change,
        applied: &[Change],
        code: Option<&CodeSwaps<'_>>,
    ) {
        let is_computed =
            |change: &Change, name: &str| change.after.get(name) == Some(&Shape::Unknown);
        let is_update = change.action == "update";
        for (name, attribute) in self.planned.under_review() {
            // A date or a version number moves with every update.
            let moves_anyway = (is_update && is_computed(change, name))
                || applied
                    .iter()
                    .any(|one| one.action == "update" && is_computed(one, name));
            let is_harmless = (!applied.is_empty() && self.planned.is_output())
                || code.is_some_and(|code| code.is_replaceable(&attribute.before));
            if (moves_anyway || is_harmless) && (!is_update || change.shows(name)) {
                self.accept_before(change, name, attribute);
            }
        }
    }

    fn ends_as(self, change: &Change, name: &str, attribute: &Attribute) -> bool {
        match change.after.get(name) {
            Some(shape) => shape.admits(attribute.after(), &self.salt),
            None => attribute.ends_null(),
        }
    }

    fn before(self, attribute: &Attribute) -> Option<crate::records::record::Digest> {
        (!attribute.before.is_null()).then(|| self.salt.value(&attribute.before))
    }

    fn accept_before(self, change: &mut Change, name: &str, attribute: &Attribute) {
        set(&mut change.before, name, self.before(attribute));
    }
}

fn set<T>(values: &mut BTreeMap<String, T>, name: &str, value: Option<T>) {
    match value {
        Some(value) => values.insert(name.to_owned(), value),
        None => values.remove(name),
    };
}
