//! Rule 3: the fresh plan must end where each path ends, and change nothing else.
//!
//! If the path of the memory is 128, 256, 512, the plan must leave it at 512, whether by changing it
//! or because it is there already. If no path has the timeout, the plan must leave that alone. A
//! destroy or a replacement passes only where one was shown.

use std::collections::HashSet;

use super::action::ObjectAction;
use super::code::{CodeMask, PlannedCode};
use super::difference::{Difference, Fault};
use super::path::{ObjectPath, Paths};
use super::stack::StackFacts;
use super::start;
use super::values::{ObjectFinding, ValueChecker};
use crate::error::Result;
use crate::records::record::planned::{self, PlannedObject, VALUE, is_empty, is_output};
use crate::records::record::{
    ChangeKind, Digest, FullPlan, InputReader, Partial, Patterns, RecordedChange, Replacement, Salt,
};
use crate::terraform::plan::{Action, ResourceChange};

/// Compares one fresh plan with the ends of the reviewed paths.
pub(super) struct EndComparison<'a> {
    pub fresh: FullPlan<'a>,
    pub paths: &'a Paths<'a>,
    pub salt: &'a Salt,
    ignore: &'a Patterns,
    values: ValueChecker<'a>,
}

impl<'a> EndComparison<'a> {
    pub fn new(
        fresh: FullPlan<'a>,
        code: &'a PlannedCode,
        paths: &'a Paths<'a>,
        stack: &'a StackFacts,
        salt: &'a Salt,
        ignore: &'a Patterns,
    ) -> Result<Self> {
        let values = ValueChecker {
            inputs: InputReader::new(fresh, salt, ignore),
            old_code: start::old_code(paths, stack)?,
            new_code: CodeMask::new(code.iter())?,
            paths,
            stack,
            salt,
        };
        Ok(Self {
            fresh,
            paths,
            salt,
            ignore,
            values,
        })
    }

    pub fn values(&self) -> &ValueChecker<'a> {
        &self.values
    }

    /// The objects that the plan changes, and those that have a path.
    pub fn objects(&self) -> impl Iterator<Item = (Digest, PlannedObject<'a>)> {
        let (paths, salt) = (self.paths, self.salt);
        let is_wanted = move |resource: &ResourceChange, is_effective| {
            let deposed = resource.deposed.as_deref();
            let key = || planned::key(salt, resource.unit, &resource.address, deposed);
            is_effective || (!paths.objects.is_empty() && paths.objects.contains_key(&key()))
        };
        planned::all(self.fresh.plan, self.ignore, is_wanted).filter_map(move |mut planned| {
            let key = planned.key(salt);
            let path = paths.objects.get(&key);
            if path.is_none_or(|path| !path.attributes.contains_key(VALUE)) {
                planned.split_entries(salt);
            }
            (planned.is_effective || path.is_some()).then_some((key, planned))
        })
    }

    /// Compares one object with the end of its path. An object with no path may change only as a
    /// result of reviewed changes.
    pub fn check(
        &self,
        key: Digest,
        planned: &PlannedObject<'_>,
        path: Option<&ObjectPath<'a>>,
    ) -> Result<ObjectFinding> {
        if planned.is_event() {
            return self.check_event(key, planned);
        }
        if let Some(part) = self.paths.lost_parts.get(&key)
            && planned.action == Action::Create
        {
            return self.values.check_listed(key, planned, part);
        }
        if self.is_left_by_replacement(planned) {
            return Ok(ObjectFinding::default());
        }
        let untouched = ObjectPath::default();
        let follow_ups = self
            .paths
            .follow_ups
            .get(&key)
            .map_or(&[][..], Vec::as_slice);
        let destination = self.paths.objects.get(&self.paths.destination(key));
        let reviewed = match (path, destination) {
            (Some(_), Some(moved)) if !planned.remains() => moved,
            _ => path.unwrap_or(&untouched),
        };
        let (mut finding, has_reason) = self.values.check(key, planned, reviewed, follow_ups)?;
        let mut faults = Vec::new();
        if path.is_none() && !has_reason {
            faults.push(Fault::NotReviewed(ObjectAction::of(planned)));
        }
        faults.extend(self.action_fault(planned, reviewed, follow_ups));
        if !self.has_reviewed_origin(planned, reviewed) {
            faults.push(Fault::Origin);
        }
        finding
            .faults
            .splice(..0, faults.into_iter().map(|fault| (None, fault)));
        Ok(finding)
    }

    /// The reviewed changes to objects that the plan does not list, and that are not done.
    /// `listed` has the keys of those that it does.
    pub fn missing(&self, listed: &HashSet<Digest>) -> Vec<Difference> {
        let mut unlisted = self
            .paths
            .objects
            .iter()
            .filter(|(key, _)| !listed.contains(key))
            .peekable();
        let in_state = unlisted
            .peek()
            .map(|_| self.keys_in_state())
            .unwrap_or_default();
        let objects = unlisted.filter(|(key, path)| {
            if is_output(path.address) {
                let mut ends = path.attributes.values().filter_map(|values| values.last());
                return ends.any(Option::is_some);
            }
            // With `-target`, a plan leaves out objects that the state has.
            !path.is_gone || in_state.contains(key)
        });
        let objects = objects.map(|(key, path)| (*key, path.address, path.action()));
        let invocations = self
            .paths
            .invocations
            .iter()
            .filter(|(key, _)| !listed.contains(key));
        let invocations =
            invocations.map(|(key, change)| (*key, &*change.address, ObjectAction::Invoke));
        let difference =
            |(key, address, action)| Difference::at(key, address, None, Fault::Missing(action));
        objects.chain(invocations).map(difference).collect()
    }

    fn keys_in_state(&self) -> HashSet<Digest> {
        let mut keys = HashSet::new();
        for (index, unit) in self.fresh.plan.units.iter().enumerate() {
            for resource in unit.prior_resources() {
                let deposed = resource.deposed_key.as_deref();
                keys.insert(planned::key(self.salt, index, &resource.address, deposed));
            }
        }
        keys
    }

    /// A late read or a provider's action passes if any one review has it.
    fn check_event(&self, key: Digest, planned: &PlannedObject<'_>) -> Result<ObjectFinding> {
        let mut finding = ObjectFinding::default();
        finding
            .faults
            .push((None, Fault::NotReviewed(ObjectAction::of(planned))));
        for reviewed in self.paths.follow_ups.get(&key).into_iter().flatten() {
            if reviewed.takes_back && reviewed.kind == ChangeKind::Read {
                return Ok(ObjectFinding::default());
            }
            finding = self.values.check_listed(key, planned, reviewed)?;
            if finding.faults.is_empty() {
                break;
            }
        }
        Ok(finding)
    }

    /// Whether the change only finishes a replacement that has begun. It may destroy the old object
    /// of a create-before-destroy, whose deposed key no plan could know, or set an output that
    /// waits for an alias to come back.
    fn is_left_by_replacement(&self, planned: &PlannedObject<'_>) -> bool {
        if planned.is_output() {
            let mut values = planned.attributes.values();
            return !self.paths.lost_parts.is_empty()
                && values.any(|value| !value.after().is_known());
        }
        let current = self.paths.objects.get(&planned.current_key(self.salt));
        planned.action == Action::Delete
            && planned.instance.is_some()
            && current.is_some_and(|path| {
                let is_old_object = path
                    .replaced_by
                    .and_then(|change| self.has_old_id(planned, change));
                let creates_first = path.replacements.contains(&Replacement::CreateThenDelete);
                path.has_begun && creates_first && is_old_object != Some(false)
            })
    }

    /// Whether the object has the `id` that a change found. None if that is not known.
    fn has_old_id(&self, planned: &PlannedObject<'_>, change: &RecordedChange) -> Option<bool> {
        let old = change.attributes.get("id")?.from.as_ref();
        let old = old.filter(|old| old.shape.is_known())?;
        let now = &planned.attributes.get("id")?.before;
        Some(old.shape.admits(Partial::known(now), self.salt))
    }

    /// Whether any attribute may have moved on from where a change found it.
    fn has_left_start(&self, planned: &PlannedObject<'_>, change: &RecordedChange) -> bool {
        change.attributes.iter().any(|(name, edit)| {
            let now = planned
                .attributes
                .get(name)
                .map(|attribute| &attribute.before);
            match (&edit.from, now.filter(|now| !is_empty(now))) {
                (Some(from), Some(now)) => {
                    !from.shape.is_known() || !from.shape.admits(Partial::known(now), self.salt)
                }
                (from, now) => from.is_some() != now.is_some(),
            }
        })
    }

    fn action_fault(
        &self,
        planned: &PlannedObject<'_>,
        path: &ObjectPath<'_>,
        follow_ups: &[&RecordedChange],
    ) -> Option<Fault> {
        let is_removed_by = |kind| {
            path.is_gone
                && path
                    .removals
                    .last()
                    .is_some_and(|removal| removal.kind == kind)
        };
        let is_reviewed = match (planned.action, replacement_of(planned.action)) {
            _ if planned.is_output() => true,
            (Action::Delete, _) => is_removed_by(ChangeKind::Delete),
            (Action::Forget, _) => is_removed_by(ChangeKind::Forget),
            (Action::Create, _) if path.is_gone => {
                return Some(Fault::NotReviewed(ObjectAction::Create));
            }
            _ if path.is_gone => return Some(Fault::Missing(path.action())),
            (Action::Create, _) => path.is_created || !path.replacements.is_empty(),
            (_, Some(fresh)) => {
                let is_tainted = planned.reason() == Some("replace_because_tainted");
                let is_forced = is_tainted || planned.reason() == Some("replace_by_request");
                let more = follow_ups.iter().filter_map(|change| change.replacement);
                let mut allowed = path.replacements.iter().copied().chain(more);
                // A create that failed leaves an object that only a replacement can finish.
                let finishes = is_tainted
                    && (path.is_created || (path.has_begun && !path.replacements.is_empty()));
                finishes || allowed.any(|kind| kind == fresh || (!kind.is_shown() && !is_forced))
            }
            _ => {
                // Equal values do not prove a replacement. A function's `id` is its name, though.
                let is_done = |change| {
                    (path.may_be_replaced && self.has_left_start(planned, change))
                        || self.has_old_id(planned, change) == Some(false)
                };
                return (!path.replaced_by.is_none_or(is_done))
                    .then_some(Fault::Missing(ObjectAction::Replace));
            }
        };
        (!is_reviewed).then(|| Fault::Action {
            reviewed: path.action(),
            fresh: ObjectAction::of(planned),
        })
    }

    fn has_reviewed_origin(&self, planned: &PlannedObject<'_>, path: &ObjectPath<'_>) -> bool {
        // A plan that moves what a waiting merge creates can only show a create at the new address.
        let was_created_there = |old| {
            let removals = self
                .paths
                .objects
                .get(&old)
                .into_iter()
                .flat_map(|old| &old.removals);
            path.is_created && removals.into_iter().any(|removal| removal.takes_back)
        };
        let moved = planned.moved_from(self.salt);
        let import = planned.import(self.salt);
        moved.is_none_or(|(old, _)| path.origins.contains(&old) || was_created_there(old))
            && import.is_none_or(|import| path.import == Some(import))
    }
}

/// The kind of replacement that an action is, if it is one.
pub(super) fn replacement_of(action: Action) -> Option<Replacement> {
    match action {
        Action::DeleteThenCreate => Some(Replacement::DeleteThenCreate),
        Action::CreateThenDelete => Some(Replacement::CreateThenDelete),
        Action::CreateAndForget => Some(Replacement::CreateAndForget),
        _ => None,
    }
}
