//! Turns the objects of a plan into the digests that a record holds.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use super::code::PlannedCode;
use super::end::EndComparison;
use super::path::ObjectPath;
use crate::error::Result;
use crate::name::Name;
use crate::records::record::planned::{self, Attribute, PlannedObject, is_empty};
use crate::records::record::{
    ChangeKind, Changes, CodeChange, Digest, Edit, Input, PROVISIONER, Partial, Patterns,
    RecordedChange, RecordedValue, Replacement, Shape,
};
use crate::terraform::plan::{Action, Plan, ResourceChange};

/// What Lambda deletes along with a function, unseen by the plan that replaces it.
const FUNCTION_PARTS: [&str; 5] = [
    "aws_lambda_alias",
    "aws_lambda_function_event_invoke_config",
    "aws_lambda_function_url",
    "aws_lambda_permission",
    "aws_lambda_provisioned_concurrency_config",
];

/// The aliases, permissions and the like that a plan keeps, if it replaces a function.
pub fn function_parts(plan: &Plan) -> Vec<&ResourceChange> {
    let is_replaced = |resource: &ResourceChange| {
        resource.kind == "aws_lambda_function" && resource.action().replaces()
    };
    if !plan.effective().any(is_replaced) {
        return Vec::new();
    }
    let parts = plan
        .resource_changes
        .iter()
        .filter(|part| FUNCTION_PARTS.contains(&part.kind.as_str()));
    parts
        .filter(|part| matches!(part.action(), Action::NoOp | Action::Update))
        .collect()
}

/// Builds a record's changes from a plan's objects, and remembers which functions' code they name.
pub(super) struct Sealer<'a> {
    comparison: &'a EndComparison<'a>,
    named: RefCell<BTreeSet<&'a Name>>,
    /// Whether a value that is not shown may hold a key or hash.
    hides_code: Cell<bool>,
}

impl<'a> Sealer<'a> {
    pub fn new(comparison: &'a EndComparison<'a>) -> Self {
        Self {
            comparison,
            named: RefCell::default(),
            hides_code: Cell::new(false),
        }
    }

    /// An address with any secret hidden.
    pub fn address(&self, address: &str) -> String {
        self.comparison.fresh.secrets.scrub_address(address)
    }

    /// The change that creates an object, with every value that it ends with.
    pub fn create(&self, planned: &PlannedObject<'_>, kind: ChangeKind) -> Result<RecordedChange> {
        let names: Vec<&str> = planned.attributes.keys().map(String::as_str).collect();
        let mut change = RecordedChange::new(self.address(&planned.address), kind);
        for (name, to) in self.ends(planned, &names)? {
            change
                .attributes
                .insert(name.to_owned(), Edit { from: None, to });
        }
        Ok(change)
    }

    /// The change that removes an object, with every value that it has then: the one that waiting
    /// merges leave, or else the state's.
    pub fn removal(
        &self,
        planned: &PlannedObject<'_>,
        base: Option<&ObjectPath<'_>>,
    ) -> RecordedChange {
        let kind = match planned.action {
            Action::Forget => ChangeKind::Forget,
            _ => ChangeKind::Delete,
        };
        let mut change = RecordedChange::new(self.address(&planned.address), kind);
        let base = base.filter(|base| !base.is_gone);
        let in_base = base.iter().flat_map(|base| base.attributes.keys().copied());
        for name in planned.attributes.keys().map(String::as_str).chain(in_base) {
            // Its code is not masked, so that a destroy conflicts with a deploy as with any change.
            let in_state = || self.known(&planned.attributes.get(name)?.before);
            let from = base.and_then(|base| base.end(name));
            let from = from.map_or_else(in_state, |end| end.cloned());
            change
                .attributes
                .insert(name.to_owned(), Edit { from, to: None });
        }
        change
    }

    /// The change of these attributes, and of those that the provider works out anew.
    pub fn update(
        &self,
        planned: &PlannedObject<'_>,
        base: Option<&ObjectPath<'_>>,
        names: &BTreeSet<&str>,
        replacement: Option<Replacement>,
    ) -> Result<RecordedChange> {
        let mut change = RecordedChange::new(self.address(&planned.address), ChangeKind::Update);
        change.replacement = replacement;
        let needs_all_values = replacement.is_some();
        let others = planned.attributes.iter();
        let others = others.filter(|(_, value)| needs_all_values || !value.after().is_known());
        let all: BTreeSet<&str> = others
            .map(|(name, _)| name.as_str())
            .chain(names.iter().copied())
            .collect();
        let all: Vec<&str> = all.into_iter().collect();
        for (name, to) in self.ends(planned, &all)? {
            let attribute = planned.attributes.get(name);
            if names.contains(name) || to.as_ref().is_some_and(RecordedValue::is_computed) {
                // A replacement that has failed halfway leaves the state no value to start from.
                let lost = if planned.action == Action::Create {
                    base
                } else {
                    None
                };
                let kept = lost.and_then(|base| base.kept.get(name).copied());
                let from = base.and_then(|base| base.end(name)).or(kept.map(Some));
                let from = from.map_or_else(|| self.start(planned, attribute?), |end| end.cloned());
                change.takes_back |= !attribute.is_some_and(Attribute::changes);
                change.attributes.insert(name.to_owned(), Edit { from, to });
            } else if needs_all_values && let Some(kept) = to {
                let from_state = kept.from_state && !planned.action.creates();
                let kept = RecordedValue { from_state, ..kept };
                change.kept.insert(name.to_owned(), kept);
            }
        }
        for (name, value) in base.into_iter().flat_map(unknown_ends) {
            if value.is_computed() {
                change
                    .attributes
                    .entry(name.to_owned())
                    .or_insert_with(|| unchanged(value));
            }
        }
        Ok(change)
    }

    /// What the provisioners that an object's action runs are made from.
    pub fn provisioners(&self, planned: &PlannedObject<'_>) -> Result<Option<Input>> {
        Ok(self.inputs(planned, &[])?.remove(PROVISIONER))
    }

    /// The parts of a replaced function as they are, so that they can be put back.
    pub fn function_parts(&self, ignore: &Patterns) -> Result<BTreeMap<Digest, RecordedChange>> {
        let mut parts = BTreeMap::new();
        for part in function_parts(self.comparison.fresh.plan) {
            let mut planned = PlannedObject::resource(part, ignore);
            let mut change = self.create(&planned, ChangeKind::Create)?;
            planned.action = Action::Create;
            change.provisioners = self.provisioners(&planned)?;
            parts.insert(planned.key(self.comparison.salt), change);
        }
        Ok(parts)
    }

    /// Whether a value of the changes so far names this function's code.
    pub fn names_code(&self, name: &Name) -> bool {
        self.named.borrow().contains(name)
    }

    /// The code that only an unknown value or a provisioner of the changes so far can hold.
    pub fn unseen_code<'c>(&self, code: &'c PlannedCode) -> Result<BTreeSet<&'c Name>> {
        if !self.hides_code.get() {
            return Ok(BTreeSet::new());
        }
        let mut unseen: BTreeSet<&Name> = code.keys().collect();
        for planned in planned::all(self.comparison.fresh.plan, &Patterns::default(), |_, _| {
            true
        }) {
            let values = planned.attributes.values();
            for masked in
                values.filter_map(|value| self.comparison.values().masked_after(&planned, value))
            {
                unseen.retain(|name| masked.code.iter().all(|(shown, _)| shown != name));
            }
        }
        Ok(unseen)
    }

    /// Where these attributes end. One that the plan leaves alone has its value from the state.
    fn ends<'n>(
        &self,
        planned: &PlannedObject<'_>,
        names: &[&'n str],
    ) -> Result<Vec<(&'n str, Option<RecordedValue>)>> {
        let unset = Attribute::default();
        let attribute = |name: &str| planned.attributes.get(name).unwrap_or(&unset);
        let is_shown =
            |name: &&str| attribute(name).changes() && attribute(name).after().is_known();
        let unshown: Vec<&str> = names
            .iter()
            .copied()
            .filter(|name| !is_shown(name))
            .collect();
        let mut inputs = self.inputs(planned, &unshown)?;
        let end = |name: &&'n str| {
            let attribute = attribute(name);
            if attribute.ends_empty() {
                return (*name, None);
            }
            let masked = self.comparison.values().masked_after(planned, attribute);
            let code = masked.iter().flat_map(|masked| &masked.code);
            self.named.borrow_mut().extend(code.map(|(name, _)| *name));
            let after = attribute.after();
            let after = masked
                .as_ref()
                .map_or(after, |masked| after.with_value(&masked.value));
            let value = RecordedValue {
                shape: Shape::of(after, self.comparison.salt),
                input: inputs.remove(*name).map(Box::new),
                from_state: !attribute.changes(),
            };
            (*name, Some(value))
        };
        Ok(names.iter().map(end).collect())
    }

    fn inputs(
        &self,
        planned: &PlannedObject<'_>,
        names: &[&str],
    ) -> Result<BTreeMap<String, Input>> {
        let inputs = self.comparison.values().inputs.inputs(planned, names)?;
        let is_unknown = |name: &String| {
            let attribute = planned.attributes.get(name);
            name == PROVISIONER || attribute.is_some_and(|value| !value.after().is_known())
        };
        if inputs
            .iter()
            .any(|(name, input)| input.reads_artifacts && is_unknown(name))
        {
            self.hides_code.set(true);
        }
        Ok(inputs)
    }

    fn start(&self, planned: &PlannedObject<'_>, attribute: &Attribute) -> Option<RecordedValue> {
        match self.comparison.values().masked_before(planned, attribute) {
            Some(masked) => self.known(&masked.value),
            None => self.known(&attribute.before),
        }
    }

    fn known(&self, value: &serde_json::Value) -> Option<RecordedValue> {
        let shape = || Shape::of(Partial::known(value), self.comparison.salt);
        (!is_empty(value)).then(|| RecordedValue::of(shape()))
    }
}

/// The change that works a path's unknown values out again. None if it has no reason to happen:
/// none of them is written, and the object is not replaced because another one changes.
pub(super) fn follow_up(path: &ObjectPath<'_>, is_triggered: bool) -> Option<RecordedChange> {
    if !is_triggered && unknown_ends(path).all(|(_, value)| value.is_computed()) {
        return None;
    }
    let mut change = RecordedChange::new(path.address.to_owned(), ChangeKind::Update);
    let edits = unknown_ends(path).map(|(name, value)| (name.to_owned(), unchanged(value)));
    change.attributes = edits.collect();
    // A value that is worked out again may be one that takes a new object.
    if path.replaced_by.is_some() || (path.is_created && !planned::is_output(path.address)) {
        change.replacement = Some(Replacement::Possible);
        change.provisioners = path.provisioners.cloned();
    }
    Some(change)
}

/// Reverses some changes: 128 to 256 becomes 256 to 128. A plan shows this if its checkout lacks
/// them.
pub(super) fn undo(changes: &Changes) -> Changes {
    let mut undone = Changes::none(changes.salt, &changes.ignore, changes.had_source);
    for (key, change) in &changes.objects {
        let kind = match change.kind {
            _ if change.import.is_some() || change.moved_from.is_some() => continue,
            ChangeKind::Create => ChangeKind::Delete,
            ChangeKind::Delete | ChangeKind::Forget => ChangeKind::Create,
            ChangeKind::Update => ChangeKind::Update,
            ChangeKind::Read | ChangeKind::Invoke => continue,
        };
        let mut back = RecordedChange::new(change.address.clone(), kind);
        back.replacement = change.replacement.map(|_kind| Replacement::Possible);
        back.provisioners = if kind == ChangeKind::Update {
            change.provisioners.clone()
        } else {
            None
        };
        for (name, Edit { from, to }) in &change.attributes {
            let old = from.clone().map(|old| RecordedValue {
                input: old.input.or_else(|| to.as_ref()?.input.clone()),
                from_state: kind == ChangeKind::Create
                    || to.as_ref().is_some_and(|new| !new.shape.is_known()),
                shape: old.shape,
            });
            let edit = match to {
                Some(computed) if computed.is_computed() && kind == ChangeKind::Update => {
                    unchanged(computed)
                }
                _ => Edit {
                    from: to.clone(),
                    to: old,
                },
            };
            back.attributes.insert(name.clone(), edit);
        }
        undone.objects.insert(*key, back);
    }
    for (name, change) in &changes.code {
        if let Some(old) = change.from.iter().flatten().next() {
            let (from, to) = (Some(vec![change.to.clone()]), old.clone());
            undone.code.insert(name.clone(), CodeChange { from, to });
        }
    }
    undone
}

fn unknown_ends<'a>(path: &ObjectPath<'a>) -> impl Iterator<Item = (&'a str, &'a RecordedValue)> {
    let ends = path
        .attributes
        .iter()
        .filter_map(|(name, values)| Some((*name, (*values.last()?)?)));
    ends.filter(|(_, value)| !value.shape.is_known())
}

fn unchanged(value: &RecordedValue) -> Edit {
    let (from, to) = (Some(value.clone()), Some(value.clone()));
    Edit { from, to }
}
