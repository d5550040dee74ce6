//! Rule 2: the stack must be somewhere on each path.
//!
//! If the path of the memory is 128, 256, 512, the function may have any of the three: that is
//! before, halfway through and after the apply. With 1024 the review is stale, since nobody saw that
//! value being overwritten. Only what the provider computes may start anywhere.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::code::CodeMask;
use super::difference::{Difference, Fault};
use super::path::{ObjectPath, Paths};
use super::stack::StackFacts;
use crate::error::Result;
use crate::records::record::planned::{self, is_blank, is_output};
use crate::records::record::{
    self, ChangeKind, Changes, Digest, Partial, Patterns, RecordedValue, Salt, without_indexes,
};
use crate::terraform::plan::{Action, Change, Plan, Raw, Snapshot};

/// The values that a stack's objects have. They may be secrets, so it has no `Debug`.
pub struct Present<'a> {
    salt: Salt,
    objects: HashMap<Digest, (String, &'a Raw)>,
}

impl<'a> Present<'a> {
    /// What a plan starts from. An object that it moves is still at its old address.
    pub fn before(plan: &'a Plan, salt: Salt) -> Self {
        Self::of_plan(plan, salt, true)
    }

    /// What a plan ends with, as far as that is known.
    pub fn after(plan: &'a Plan, salt: Salt) -> Self {
        Self::of_plan(plan, salt, false)
    }

    pub fn of_state(state: &'a Snapshot, salt: Salt) -> Self {
        let mut present = Self::empty(salt);
        for resource in &state.resources {
            let deposed = resource.deposed_key.as_deref();
            present.add(0, &resource.address, deposed, &resource.values);
        }
        for (name, value) in &state.outputs {
            present.add(0, &format!("output.{name}"), None, value);
        }
        present
    }

    /// The attributes of an object, without those that are ignored. None if there is no object.
    pub fn values(&self, key: Digest, ignore: &Patterns) -> Option<BTreeMap<String, Value>> {
        let (address, json) = self.objects.get(&key)?;
        Some(planned::values_of(
            address,
            json.value(),
            ignore,
            &self.salt,
        ))
    }

    pub(super) fn has(&self, key: Digest) -> bool {
        self.objects.contains_key(&key)
    }

    /// Whether an object of the same type has the `id` that a change found.
    pub(super) fn has_elsewhere(&self, change: &record::RecordedChange, ignore: &Patterns) -> bool {
        let kind = |address: &str| {
            without_indexes(address)
                .rsplit('.')
                .nth(1)
                .map(str::to_owned)
        };
        let id = change.attributes.get("id").and_then(|id| id.from.as_ref());
        let Some(id) = id.filter(|id| id.shape.is_known()) else {
            return false;
        };
        let others = self
            .objects
            .iter()
            .filter(|(_, (address, _))| kind(address) == kind(&change.address));
        let mut ids = others.filter_map(|(key, _)| self.values(*key, ignore)?.remove("id"));
        ids.any(|other| id.shape.admits(Partial::known(&other), &self.salt))
    }

    fn empty(salt: Salt) -> Self {
        let objects = HashMap::new();
        Self { salt, objects }
    }

    fn of_plan(plan: &'a Plan, salt: Salt, is_before: bool) -> Self {
        let side = |change: &'a Change| {
            if is_before {
                &change.before
            } else {
                &change.after
            }
        };
        let mut present = Self::empty(salt);
        for resource in &plan.resource_changes {
            let (address, is_absent) = match resource.action() {
                action if is_before => (resource.moved_from(), action == Action::Create),
                action => (None, matches!(action, Action::Delete | Action::Forget)),
            };
            if !is_absent {
                let (address, deposed) = (address.unwrap_or(&resource.address), &resource.deposed);
                present.add(
                    resource.unit,
                    address,
                    deposed.as_deref(),
                    side(&resource.change),
                );
            }
        }
        for output in &plan.output_changes {
            let address = format!("output.{}", output.name);
            present.add(output.unit, &address, None, side(&output.change));
        }
        present
    }

    fn add(&mut self, unit: usize, address: &str, deposed: Option<&str>, values: &'a Raw) {
        let key = planned::key(&self.salt, unit, address, deposed);
        self.objects.insert(key, (address.to_owned(), values));
    }
}

/// Finds the keys and hashes of all the code that a stack may have on the way along these paths.
pub(super) fn old_code<'a>(paths: &Paths<'a>, stack: &'a StackFacts) -> Result<CodeMask<'a>> {
    let running = stack.running.iter();
    let running = running.flat_map(|(name, all)| all.iter().map(move |live| (name, &live.code)));
    let on_paths = paths.code.iter();
    let on_paths = on_paths.flat_map(|(name, path)| path.all.iter().map(|code| (*name, *code)));
    CodeMask::new(running.chain(on_paths))
}

/// Lists the places where the stack has a value that no reviewed change starts from or ends at.
pub(super) fn differences(
    paths: &Paths<'_>,
    present: &Present<'_>,
    stack: &StackFacts,
    ignore: &Patterns,
) -> Result<Vec<Difference>> {
    let (salt, mask) = (&present.salt, old_code(paths, stack)?);
    let mut stale = Vec::new();
    for (name, path) in paths.code.iter().filter(|(_, path)| path.has_start) {
        let is_known = stack.running(name).iter().all(|running| {
            let is_merged_code = paths.accepts_merged_code && !running.is_pinned;
            is_merged_code || path.all.iter().any(|code| code.is_same(&running.code))
        });
        if !is_known {
            stale.push(Difference::in_code(name, Fault::OffPath));
        }
    }
    for (&key, path) in &paths.objects {
        let values = present.values(key, ignore);
        if !is_in_place(key, path, values.is_some(), paths, present) {
            stale.push(Difference::at(key, path.address, None, Fault::OffPath));
            continue;
        }
        // What is still to be moved has its values at the old address.
        let origins = path.origins.iter();
        let at = origins
            .copied()
            .find(|old| present.has(*old))
            .unwrap_or(key);
        let values = values.or_else(|| present.values(at, ignore));
        let Some(values) = values.or_else(|| is_output(path.address).then(BTreeMap::new)) else {
            continue;
        };
        let object = present.objects.get(&at).map_or("", |(_, json)| json.text());
        for (name, on_path) in &path.attributes {
            let now = values.get(*name).unwrap_or(&Value::Null);
            let masked = mask.mask(now, object);
            let is_now = |value: &Option<&RecordedValue>| match value {
                None => is_blank(now),
                Some(value) if value.is_computed() => true,
                Some(value) if value.is_providers_choice() && path.is_gone => true,
                Some(value) if let Some(input) = value.unknown_input() => {
                    stack.is_result((at, name), input, now, salt)
                }
                Some(value) => {
                    let mut forms = [now]
                        .into_iter()
                        .chain(masked.iter().map(|form| &form.value));
                    forms.any(|form| value.shape.admits(Partial::known(form), salt))
                }
            };
            // A removal ends at nothing, which is no value for an object that is still there.
            let on_path =
                &on_path[..on_path.len() - usize::from(path.is_gone && on_path.len() > 1)];
            if !on_path.iter().any(is_now) {
                stale.push(Difference::at(
                    key,
                    path.address,
                    Some(name),
                    Fault::OffPath,
                ));
            }
        }
        let set = values.iter().filter(|(_, value)| !is_blank(value));
        for (name, _) in set.filter(|(name, _)| !path.attributes.contains_key(name.as_str())) {
            if path.starts_whole && !path.is_created {
                stale.push(Difference::at(
                    key,
                    path.address,
                    Some(name),
                    Fault::OffPath,
                ));
            }
        }
    }
    Ok(stale)
}

/// Whether a value is of an object that an unfinished apply was creating or destroying, which may be
/// in any state.
pub(super) fn is_half_made(paths: &Paths<'_>, stale: &Difference) -> bool {
    let path = stale.key().and_then(|key| paths.objects.get(&key));
    path.zip(stale.attribute())
        .is_some_and(|(path, attribute)| {
            path.has_begun && (path.is_created || (path.is_gone && attribute != "id"))
        })
}

/// The unknown values that these changes may work out again, and that have been given other inputs
/// since. The gate would not let them follow any more.
pub(super) fn lapsed_follow_ups(
    own: &Changes,
    paths: &Paths<'_>,
    present: &Present<'_>,
    stack: &StackFacts,
) -> Vec<Difference> {
    let (mut lapsed, ignore) = (Vec::new(), Patterns::new(&own.ignore));
    // Most plans never need their follow-ups. One that makes a new object is likely to.
    if own
        .objects
        .values()
        .all(|change| change.replacement.is_none())
    {
        return lapsed;
    }
    let updates = own.follow_ups.iter().filter(|(key, change)| {
        change.kind == ChangeKind::Update
            && !is_output(&change.address)
            && !paths.objects.contains_key(key)
    });
    for (&key, change) in updates {
        let values = present.values(key, &ignore).unwrap_or_default();
        for (name, edit) in &change.attributes {
            let input = edit.to.as_ref().and_then(RecordedValue::unknown_input);
            if let Some((input, now)) = input.zip(values.get(name))
                && !stack.is_result((key, name), input, now, &present.salt)
            {
                lapsed.push(Difference::at(
                    key,
                    &change.address,
                    Some(name),
                    Fault::OffPath,
                ));
            }
        }
    }
    lapsed
}

/// Whether the path allows for the object being at this address now, or for its being absent.
fn is_in_place(
    key: Digest,
    path: &ObjectPath<'_>,
    exists: bool,
    paths: &Paths<'_>,
    present: &Present<'_>,
) -> bool {
    let is_still_to_move = path.origins.iter().any(|old| present.has(*old));
    if exists || is_output(path.address) {
        return !is_still_to_move;
    }
    if !path.origins.is_empty() && !path.is_created && !path.is_gone {
        return is_still_to_move;
    }
    let is_half_replaced = path.has_begun && !path.replacements.is_empty();
    path.may_be_absent || is_half_replaced || paths.lost_parts.contains_key(&key)
}
