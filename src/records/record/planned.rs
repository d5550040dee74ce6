//! Resources, outputs and invocations in one form, with their values still in clear.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::patterns::Patterns;
use super::shape::{Digest, Partial, Salt};
use crate::terraform::plan::{Action, Invocation, OutputChange, Plan, Raw, ResourceChange};

/// The one attribute of an output.
pub const VALUE: &str = "value";

/// What a plan says of one object, whether it changes or not.
pub struct PlannedObject<'a> {
    pub unit: usize,
    pub address: String,
    /// What tells apart changes at one address: a deposed object's key, an invocation's trigger.
    pub instance: Option<String>,
    /// None for an output or an invocation.
    pub resource: Option<&'a ResourceChange>,
    pub action: Action,
    /// Without those that are ignored, or null on both sides.
    pub attributes: BTreeMap<String, Attribute>,
    /// Whether applying does anything to it, besides changes that are ignored.
    pub is_effective: bool,
}

#[derive(Default)]
pub struct Attribute {
    pub before: Value,
    after: Value,
    unknown: Value,
}

impl Attribute {
    pub fn after(&self) -> Partial<'_> {
        let (value, unknown) = (&self.after, &self.unknown);
        Partial { value, unknown }
    }

    pub fn changes(&self) -> bool {
        !self.after().is_known() || self.before != self.after
    }

    /// Whether it is known to end null or empty.
    pub fn ends_empty(&self) -> bool {
        self.after().is_known() && is_empty(&self.after)
    }
}

/// Whether a value is null, `""`, `[]` or `{}`. Providers do not keep these apart.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null() || other == "",
    }
}

/// Whether a value is empty, `false` or `0`. A provider may read back any of these for an attribute
/// that was left null.
pub fn is_blank(value: &Value) -> bool {
    is_empty(value) || *value == false || *value == 0
}

/// Every output and invocation of a plan, and the resources that are `wanted`, read one at a time.
/// `wanted` is also told whether applying does anything to the resource.
pub fn all<'a>(
    plan: &'a Plan,
    ignore: &'a Patterns,
    wanted: impl Fn(&ResourceChange, bool) -> bool + 'a,
) -> impl Iterator<Item = PlannedObject<'a>> {
    let resources = plan.resource_changes.iter();
    let resources = resources.filter(move |resource| wanted(resource, resource.is_effective()));
    let resources = resources.map(|resource| PlannedObject::resource(resource, ignore));
    let outputs = plan.output_changes.iter();
    let outputs = outputs.map(|output| PlannedObject::output(output, ignore));
    let invocations = plan
        .action_invocations
        .iter()
        .map(PlannedObject::invocation);
    resources.chain(outputs).chain(invocations)
}

/// The attributes of an object that has these values, without those that are ignored. An output
/// has its [`VALUE`] and, if that is a map or a list, each of its entries too.
pub fn values_of(
    address: &str,
    values: Value,
    ignore: &Patterns,
    salt: &Salt,
) -> BTreeMap<String, Value> {
    let values = if is_output(address) {
        json!({VALUE: values})
    } else {
        values
    };
    let attributes = split(address, [values, Value::Null, Value::Null], ignore).0;
    let attributes = attributes.into_iter();
    let mut values: BTreeMap<_, _> = attributes.map(|(name, all)| (name, all.before)).collect();
    if is_output(address) {
        let entries = values.get(VALUE).and_then(entries).into_iter().flatten();
        values.extend(entries.map(|(key, entry)| (entry_name(&key, salt), entry)));
    }
    values
}

pub fn is_output(address: &str) -> bool {
    address.starts_with("output.")
}

/// The key of an object's change in a record. An address can hold a secret, so it is a digest.
pub fn key(salt: &Salt, unit: usize, address: &str, instance: Option<&str>) -> Digest {
    salt.value(&json!([unit, address, instance]))
}

impl<'a> PlannedObject<'a> {
    pub fn resource(resource: &'a ResourceChange, ignore: &Patterns) -> Self {
        let change = &resource.change;
        let sides = [&change.before, &change.after, &change.after_unknown].map(Raw::value);
        let (attributes, ignored) = split(&resource.address, sides, ignore);
        let relocates = resource.moved_from().is_some() || change.importing.is_some();
        let is_quiet_update = resource.action() == Action::Update
            && !relocates
            && !attributes.values().any(Attribute::changes);
        Self {
            unit: resource.unit,
            address: resource.address.clone(),
            instance: resource.deposed.clone(),
            resource: Some(resource),
            action: resource.action(),
            attributes,
            is_effective: resource.is_effective() && !(ignored && is_quiet_update),
        }
    }

    fn output(output: &OutputChange, ignore: &Patterns) -> Self {
        let change = &output.change;
        let sides = [&change.before, &change.after, &change.after_unknown];
        let address = format!("output.{}", output.name);
        let sides = sides.map(|side| json!({VALUE: side.value()}));
        let (attributes, ignored) = split(&address, sides, ignore);
        let is_quiet = ignored && !attributes.values().any(Attribute::changes);
        Self {
            unit: output.unit,
            address,
            instance: None,
            resource: None,
            action: change.action(),
            is_effective: change.action() != Action::NoOp && !is_quiet,
            attributes,
        }
    }

    fn invocation(invocation: &Invocation) -> Self {
        let (after, unknown) = (&invocation.config_values, &invocation.config_unknown);
        let sides = [Value::Null, after.value(), unknown.value()];
        Self {
            unit: invocation.unit,
            address: invocation.address.clone(),
            instance: Some(invocation.lifecycle_action_trigger.value().to_string()),
            resource: None,
            action: Action::Create,
            attributes: split(&invocation.address, sides, &Patterns::default()).0,
            is_effective: true,
        }
    }

    /// Gives an output that is a map or a list an attribute `value.DIGEST` for each entry, in place
    /// of its one value. Such an output often has an entry for every function, which unrelated
    /// merges change.
    pub fn split_entries(&mut self, salt: &Salt) {
        let Some(whole) = self.attributes.get(VALUE) else {
            return;
        };
        let entries_of = |side: &Value| entries(side).or_else(|| side.is_null().then(Map::new));
        if self.is_output()
            && !whole.after().is_wholly_unknown()
            && let (Some(before), Some(after)) =
                (entries_of(&whole.before), entries_of(&whole.after))
        {
            let unknown = entries(&whole.unknown).unwrap_or_default();
            let sides = [before, after, unknown].map(Value::Object);
            let entries = split(&self.address, sides, &Patterns::default()).0;
            let named = |(key, entry): (String, _)| (entry_name(&key, salt), entry);
            self.attributes = entries.into_iter().map(named).collect();
        }
    }

    pub fn key(&self, salt: &Salt) -> Digest {
        key(salt, self.unit, &self.address, self.instance.as_deref())
    }

    /// The key of the current object at the same address.
    pub fn current_key(&self, salt: &Salt) -> Digest {
        key(salt, self.unit, &self.address, None)
    }

    /// The address that it is moved from, with the key of that.
    pub fn moved_from(&self, salt: &Salt) -> Option<(Digest, &'a str)> {
        let address = self.resource?.moved_from()?;
        let key = key(salt, self.unit, address, self.instance.as_deref());
        Some((key, address))
    }

    /// A digest of what it is imported as.
    pub fn import(&self, salt: &Salt) -> Option<Digest> {
        let importing = self.resource?.change.importing.as_ref()?;
        Some(salt.value(&importing.value()))
    }

    /// Whether it is a late read or a provider's action, neither of which leaves an object behind.
    pub fn is_event(&self) -> bool {
        self.action == Action::Read || (self.resource.is_none() && !self.is_output())
    }

    /// Whether the state has an object at its address once the plan is applied.
    pub fn remains(&self) -> bool {
        self.is_output() || !matches!(self.action, Action::Delete | Action::Forget)
    }

    pub fn is_output(&self) -> bool {
        self.resource.is_none() && self.instance.is_none()
    }

    pub fn runs_provisioners(&self) -> bool {
        self.resource.is_some() && (self.action.creates() || self.action.destroys())
    }

    /// Terraform's word for why it takes the action, such as `replace_because_tainted`.
    pub fn reason(&self) -> Option<&str> {
        self.resource?.action_reason.as_deref()
    }
}

/// A map's entries, or a list's under their positions.
fn entries(value: &Value) -> Option<Map<String, Value>> {
    let numbered = |(index, item): (usize, &Value)| (format!("[{index}]"), item.clone());
    match value {
        Value::Array(items) => Some(items.iter().enumerate().map(numbered).collect()),
        other => other.as_object().cloned(),
    }
}

/// The attribute that [`PlannedObject::split_entries`] makes of an output's entry.
pub fn entry_name(key: &str, salt: &Salt) -> String {
    format!("{VALUE}.{}", salt.text(key))
}

/// Whether an attribute is one that [`PlannedObject::split_entries`] made.
pub fn is_entry(name: &str) -> bool {
    name.split_once('.')
        .is_some_and(|(start, _)| start == VALUE)
}

/// Takes before, after and unknown apart by attribute. True if anything was ignored.
fn split(
    address: &str,
    mut sides: [Value; 3],
    ignore: &Patterns,
) -> (BTreeMap<String, Attribute>, bool) {
    let mut ignored = false;
    if !ignore.is_empty() {
        for side in &mut sides {
            ignored |= strip(side, address, ignore);
        }
    }
    let [mut before, mut after, mut unknown] = sides.map(|side| match side {
        Value::Object(fields) => fields,
        Value::Null | Value::Bool(false) => Map::new(),
        whole => Map::from_iter([(VALUE.to_owned(), whole)]),
    });
    let names = before.keys().chain(after.keys()).chain(unknown.keys());
    let names: BTreeSet<String> = names.cloned().collect();
    let attributes = names.into_iter().filter_map(|name| {
        let attribute = Attribute {
            before: before.remove(&name).unwrap_or_default(),
            after: after.remove(&name).unwrap_or_default(),
            unknown: unknown.remove(&name).unwrap_or_default(),
        };
        (!attribute.before.is_null() || attribute.changes()).then_some((name, attribute))
    });
    (attributes.collect(), ignored)
}

fn strip(value: &mut Value, path: &str, ignore: &Patterns) -> bool {
    let mut stripped = false;
    match value {
        Value::Object(fields) => fields.retain(|key, field| {
            let path = format!("{path}.{key}");
            let covered = ignore.cover(&path);
            stripped |= covered || strip(field, &path, ignore);
            !covered
        }),
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                stripped |= strip(item, &format!("{path}[{index}]"), ignore);
            }
        }
        _ => {}
    }
    stripped
}
