//! Holds each change of a fresh plan against the one that was reviewed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::difference::{Difference, Fault};
use super::inputs;
use crate::error::Result;
use crate::records::record::planned::{self, Attribute, Planned, VALUE};
use crate::records::record::seal::FullPlan;
use crate::records::record::{Change, InputReader, Patterns, Reviewed, Salt, Shape};
use crate::terraform::plan::Action;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Exact,
    /// The same record began to apply before, so its changes may be partly made.
    Resumed,
}

/// Nothing, if every change of the fresh plan was reviewed. A reviewed one may be done already.
pub fn differences(
    reviewed: &Reviewed,
    fresh: FullPlan<'_>,
    rule: Rule,
) -> Result<Vec<Difference>> {
    let ignore = Patterns::new(&reviewed.ignore);
    let inputs = InputReader::new(fresh, &reviewed.salt, &ignore);
    let mut found = Vec::new();
    for planned in planned::effective(fresh.plan, &ignore) {
        let comparison = Comparison {
            salt: &reviewed.salt,
            had_source: reviewed.had_source,
            inputs: &inputs,
            planned: &planned,
        };
        for fault in comparison.faults(reviewed, rule)? {
            let address = fresh.secrets.scrub_address(&planned.address);
            found.push(Difference { address, fault });
        }
    }
    Ok(found)
}

#[derive(Clone, Copy)]
struct Comparison<'a, 'plan> {
    salt: &'a Salt,
    had_source: bool,
    inputs: &'a InputReader<'plan>,
    planned: &'a Planned<'a>,
}

impl Comparison<'_, '_> {
    fn faults(&self, reviewed: &Reviewed, rule: Rule) -> Result<Vec<Fault>> {
        let planned = self.planned;
        let key = planned.key(self.salt);
        if rule == Rule::Resumed {
            if planned.action == Action::Create
                && let Some(part) = reviewed.function_part(&key)?
            {
                return self.with_inputs(&part, self.recreated(&part));
            }
            if self.is_last_half_of_replacement(reviewed)? {
                return Ok(Vec::new());
            }
        }
        let Some(change) = reviewed.change(&key)? else {
            if rule == Rule::Resumed && reviewed.has_function_parts() && self.is_pending_output() {
                return Ok(Vec::new());
            }
            let action = describe(&planned.verb);
            return Ok(vec![Fault::NotReviewed { action }]);
        };
        if change.action != planned.verb && !(rule == Rule::Resumed && self.continues(&change)) {
            let (reviewed, fresh) = (describe(&change.action), describe(&planned.verb));
            return Ok(vec![Fault::Action { reviewed, fresh }]);
        }
        let mut faults = self.values(&change, rule);
        let origin = planned.origin(self.salt);
        if origin != change.origin && (origin.is_some() || rule == Rule::Exact) {
            faults.push(Fault::Origin);
        }
        self.with_inputs(&change, faults)
    }

    fn values(&self, change: &Change, rule: Rule) -> Vec<Fault> {
        let was_by_key = self.planned.is_output() && !was_reviewed(change, VALUE);
        let by_key = self.planned.by_key(self.salt).filter(|_| was_by_key);
        let planned = by_key.as_ref().unwrap_or(self.planned);
        let comparison = Comparison { planned, ..*self };
        let mut faults = match rule {
            Rule::Exact => comparison.exact(change),
            Rule::Resumed => comparison.resumed(change),
        };
        // An output's keys are digests, which tell a reader nothing.
        if was_by_key && !faults.is_empty() {
            faults = vec![Fault::After(VALUE.into())];
        }
        faults
    }

    fn exact(&self, change: &Change) -> Vec<Fault> {
        let null = Attribute::default();
        let fresh: BTreeSet<&String> = self.planned.under_review().map(|(name, _)| name).collect();
        let is_update = self.planned.action == Action::Update;
        let names = fresh.iter().copied().chain(change.names());
        let faults = names.collect::<BTreeSet<_>>().into_iter().map(|name| {
            let attribute = self.planned.attributes.get(name).unwrap_or(&null);
            // What was unknown may have turned out to be the value that is already there.
            let was_known = change.after.get(name).is_none_or(Shape::is_known);
            if is_update && !was_reviewed(change, name) {
                Some(Fault::Extra(name.clone()))
            } else if is_update && !fresh.contains(name) && was_known {
                Some(Fault::Missing(name.clone()))
            } else if !self.ends_as_reviewed(change, name, attribute) {
                Some(Fault::After(name.clone()))
            } else if !self.starts_as_reviewed(change, name, attribute) {
                Some(Fault::Before(name.clone()))
            } else {
                None
            }
        });
        faults.flatten().collect()
    }

    /// Every resulting value must be the reviewed one. What is there now may be the run's own work.
    fn resumed(&self, change: &Change) -> Vec<Fault> {
        let (planned, null) = (self.planned, Attribute::default());
        let same_action = change.action == planned.verb && !planned.is_tainted();
        let mut names: BTreeSet<&String> = planned.under_review().map(|(name, _)| name).collect();
        if planned.action.creates() {
            names.extend(change.after.keys());
        }
        let faults = names.into_iter().map(|name| {
            let attribute = planned.attributes.get(name).unwrap_or(&null);
            let ends_unset = !change.after.contains_key(name) && is_unset(attribute);
            // A list may be half changed, and a computed value moves with any update.
            let cannot_be_half_done = match planned.action {
                Action::Delete | Action::Forget => name == "id" || name == "arn",
                _ => {
                    !attribute.before.is_array()
                        && !attribute.before.is_object()
                        && change.after.get(name).is_none_or(Shape::is_known)
                }
            };
            if change.action == "update" && !was_reviewed(change, name) {
                Some(Fault::Extra(name.clone()))
            } else if !ends_unset && !self.ends_as_reviewed(change, name, attribute) {
                Some(Fault::After(name.clone()))
            } else if same_action
                && cannot_be_half_done
                && !self.starts_as_reviewed(change, name, attribute)
            {
                Some(Fault::Before(name.clone()))
            } else {
                None
            }
        });
        faults.flatten().collect()
    }

    /// An alias or permission that went with its function must come back as it was.
    fn recreated(&self, part: &Change) -> Vec<Fault> {
        let null = Attribute::default();
        let names = self.planned.attributes.keys().chain(part.after.keys());
        let differs = |name: &&String| {
            let attribute = self.planned.attributes.get(*name).unwrap_or(&null);
            let was_unset = part.after.get(*name).is_none_or(|shape| {
                let empties = [
                    Value::from(""),
                    Value::Array(Vec::new()),
                    serde_json::json!({}),
                ];
                empties
                    .iter()
                    .any(|empty| *shape == Shape::Known(self.salt.value(empty)))
            });
            !(attribute.after().is_wholly_unknown()
                || (was_unset && is_unset(attribute))
                || self.ends_as_reviewed(part, name, attribute))
        };
        let names: BTreeSet<&String> = names.filter(differs).collect();
        names.into_iter().cloned().map(Fault::After).collect()
    }

    /// Whether the fresh action is what a cut-off run can leave of the reviewed one.
    fn continues(&self, change: &Change) -> bool {
        let planned = self.planned;
        let was_create = change.action.split(',').any(|verb| verb == "create");
        match planned.action {
            Action::Update => was_create,
            Action::Create => was_create || (planned.is_output() && change.action == "update"),
            _ => was_create && planned.is_tainted(),
        }
    }

    /// An output that may only be waiting for an alias or a permission to come back.
    fn is_pending_output(&self) -> bool {
        let mut values = self.planned.attributes.values();
        self.planned.is_output() && values.any(|value| !value.after().is_known())
    }

    /// The old object of a create-before-destroy, deposed under a key that no plan could know.
    fn is_last_half_of_replacement(&self, reviewed: &Reviewed) -> Result<bool> {
        let planned = self.planned;
        if planned.action != Action::Delete || planned.instance.is_none() {
            return Ok(false);
        }
        let change = reviewed.change(&planned.current_key(self.salt))?;
        let null = Attribute::default();
        Ok(change.is_some_and(|change| {
            let same = |name: &&str| {
                let attribute = planned.attributes.get(*name).unwrap_or(&null);
                self.starts_as_reviewed(&change, name, attribute)
            };
            change.action == "create,delete" && ["id", "arn"].iter().all(same)
        }))
    }

    /// Adds the faults in what the plan does not show: provisioners, and the inputs of unknowns.
    fn with_inputs(&self, change: &Change, mut faults: Vec<Fault>) -> Result<Vec<Fault>> {
        faults.extend(inputs::faults(
            self.inputs,
            self.planned,
            change,
            self.had_source,
        )?);
        Ok(faults)
    }

    fn starts_as_reviewed(&self, change: &Change, name: &str, attribute: &Attribute) -> bool {
        match change.before.get(name) {
            Some(digest) => self.salt.value(&attribute.before) == *digest,
            None => attribute.before.is_null(),
        }
    }

    fn ends_as_reviewed(&self, change: &Change, name: &str, attribute: &Attribute) -> bool {
        match change.after.get(name) {
            Some(shape) => shape.admits(attribute.after(), self.salt),
            None => attribute.ends_null(),
        }
    }
}

fn was_reviewed(change: &Change, name: &str) -> bool {
    change.before.contains_key(name) || change.after.contains_key(name)
}

/// A provider reads back as empty what the configuration left null.
fn is_unset(attribute: &Attribute) -> bool {
    attribute.after().is_known()
        && match attribute.after().value {
            Value::Null => true,
            Value::String(text) => text.is_empty(),
            Value::Array(items) => items.is_empty(),
            Value::Object(fields) => fields.is_empty(),
            _ => false,
        }
}

fn describe(verb: &str) -> String {
    match verb {
        "no-op" => "move or import",
        "delete,create" => "replacement",
        "create,delete" => "replacement (create first)",
        "invoke" => "invocation",
        other => other,
    }
    .to_owned()
}
