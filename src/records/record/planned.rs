//! Resources, outputs and invocations in one form, with their values still in clear.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::patterns::Patterns;
use super::shape::{Digest, Partial, Salt};
use crate::terraform::plan::{Action, Invocation, OutputChange, Plan, Raw, ResourceChange};

/// The one attribute of an output.
pub const VALUE: &str = "value";

pub struct Planned<'a> {
    pub unit: usize,
    pub address: String,
    /// What tells apart changes at one address: a deposed object's key, an invocation's trigger.
    pub instance: Option<String>,
    /// None for an output or an invocation.
    pub resource: Option<&'a ResourceChange>,
    pub action: Action,
    /// The plan's own words for the action, such as `delete,create`.
    pub verb: String,
    /// Without those that are ignored, or null on both sides.
    pub attributes: BTreeMap<String, Attribute>,
    /// All that it changes is ignored.
    pub is_noise: bool,
}

#[derive(Default)]
pub struct Attribute {
    pub before: Value,
    after: Value,
    unknown: Value,
}

impl Attribute {
    pub fn unchanged(value: Value) -> Self {
        Self {
            after: value.clone(),
            before: value,
            unknown: Value::Null,
        }
    }

    pub fn before(&self) -> Partial<'_> {
        let (value, unknown) = (&self.before, &Value::Null);
        Partial { value, unknown }
    }

    /// Whether it is null or empty now. A provider reads back as empty what was left null.
    pub fn starts_unset(&self) -> bool {
        match &self.before {
            Value::Array(items) => items.is_empty(),
            Value::Object(fields) => fields.is_empty(),
            other => other.is_null() || other == "",
        }
    }

    pub fn after(&self) -> Partial<'_> {
        let (value, unknown) = (&self.after, &self.unknown);
        Partial { value, unknown }
    }

    pub fn changes(&self) -> bool {
        !self.after().is_known() || self.before != self.after
    }

    pub fn ends_null(&self) -> bool {
        self.after().is_known() && self.after.is_null()
    }
}

/// Everything that applying the plan would do, read one change at a time.
pub fn effective<'a>(plan: &'a Plan, ignore: &'a Patterns) -> impl Iterator<Item = Planned<'a>> {
    let resources = plan.effective().map(|one| Planned::resource(one, ignore));
    let outputs = plan.output_changes.iter();
    let outputs = outputs.filter(|output| output.change.action() != Action::NoOp);
    let outputs = outputs.map(|output| Planned::output(output, ignore));
    let invocations = plan.action_invocations.iter().map(Planned::invocation);
    let all = resources.chain(outputs).chain(invocations);
    all.filter(|planned| !planned.is_noise)
}

/// All that the plan lists under the keys that are `wanted`, whether it changes or not.
pub fn all<'a>(
    plan: &'a Plan,
    ignore: &'a Patterns,
    salt: &'a Salt,
    wanted: impl Fn(&Digest) -> bool + 'a,
) -> impl Iterator<Item = Planned<'a>> {
    let is_wanted = move |one: &&ResourceChange| {
        wanted(&key(salt, one.unit, &one.address, one.deposed.as_deref()))
    };
    let resources = plan.resource_changes.iter().filter(is_wanted);
    let resources = resources.map(|one| Planned::resource(one, ignore));
    let outputs = plan
        .output_changes
        .iter()
        .map(|one| Planned::output(one, ignore));
    let invocations = plan.action_invocations.iter().map(Planned::invocation);
    resources.chain(outputs).chain(invocations)
}

/// What a record files a change under. An address can hold a secret, so it is a digest.
pub fn key(salt: &Salt, unit: usize, address: &str, instance: Option<&str>) -> Digest {
    salt.value(&json!([unit, address, instance]))
}

impl<'a> Planned<'a> {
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
            verb: change.actions.join(","),
            attributes,
            is_noise: ignored && is_quiet_update,
        }
    }

    fn output(output: &OutputChange, ignore: &Patterns) -> Self {
        let change = &output.change;
        let sides = [&change.before, &change.after, &change.after_unknown];
        let address = format!("output.{}", output.name);
        let sides = sides.map(|side| json!({VALUE: side.value()}));
        let (attributes, ignored) = split(&address, sides, ignore);
        Self {
            unit: output.unit,
            address,
            instance: None,
            resource: None,
            action: change.action(),
            verb: change.actions.join(","),
            is_noise: ignored && !attributes.values().any(Attribute::changes),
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
            verb: "invoke".to_owned(),
            attributes: split(&invocation.address, sides, &Patterns::default()).0,
            is_noise: false,
        }
    }

    /// An update of an output that is a map or a list, with each entry as an attribute named
    /// `value.DIGEST`. Such an output often has an entry for every function, which unrelated
    /// merges change.
    pub fn by_key(&self, salt: &Salt) -> Option<Self> {
        let whole = self.attributes.get(VALUE).filter(|_| self.is_output())?;
        if self.action != Action::Update {
            return None;
        }
        let unknown = entries(&whole.unknown).map_or_else(|| whole.unknown.clone(), Value::Object);
        let (before, after) = (entries(&whole.before)?, entries(&whole.after)?);
        let sides = [before.into(), after.into(), unknown];
        let entries = split(&self.address, sides, &Patterns::default()).0;
        let named = |(key, entry): (String, _)| (entry_name(&key, salt), entry);
        Some(Self {
            address: self.address.clone(),
            instance: None,
            verb: self.verb.clone(),
            attributes: entries.into_iter().map(named).collect(),
            ..*self
        })
    }

    pub fn key(&self, salt: &Salt) -> Digest {
        key(salt, self.unit, &self.address, self.instance.as_deref())
    }

    /// The key of the current object at the same address.
    pub fn current_key(&self, salt: &Salt) -> Digest {
        key(salt, self.unit, &self.address, None)
    }

    /// Where it was moved from and what it is imported as, if either.
    pub fn origin(&self, salt: &Salt) -> Option<Digest> {
        let resource = self.resource?;
        let moved = resource.moved_from();
        let imported = resource.change.importing.as_ref().map(Raw::value);
        (moved.is_some() || imported.is_some()).then(|| salt.value(&json!([moved, imported])))
    }

    pub fn is_output(&self) -> bool {
        self.resource.is_none() && self.instance.is_none()
    }

    pub fn runs_provisioners(&self) -> bool {
        self.resource.is_some() && (self.action.creates() || self.action.destroys())
    }

    pub fn is_tainted(&self) -> bool {
        let reason = self.resource.and_then(|one| one.action_reason.as_deref());
        self.action.replaces() && reason == Some("replace_because_tainted")
    }

    /// The attributes that a review is about: of an object that stays, only those that change.
    pub fn under_review(&self) -> impl Iterator<Item = (&String, &Attribute)> {
        let stays = matches!(self.action, Action::Update | Action::NoOp);
        let all = self.attributes.iter();
        all.filter(move |(_, attribute)| !stays || attribute.changes())
    }
}

/// A map's entries, or a list's under their positions.
pub fn entries(value: &Value) -> Option<Map<String, Value>> {
    let numbered = |(index, item): (usize, &Value)| (format!("[{index}]"), item.clone());
    match value {
        Value::Array(items) => Some(items.iter().enumerate().map(numbered).collect()),
        other => other.as_object().cloned(),
    }
}

/// The attribute that [`Planned::by_key`] makes of an output's entry.
pub fn entry_name(key: &str, salt: &Salt) -> String {
    format!("{VALUE}.{}", salt.text(key))
}

/// Whether an attribute is one that [`Planned::by_key`] made.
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
        (!attribute.before.is_null() || !attribute.ends_null()).then_some((name, attribute))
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
