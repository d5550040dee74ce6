//! Every place where a plan says that a value is sensitive.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::Secrets;
use crate::terraform::plan::{Plan, PlanUnit, Raw};

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigurationJson {
    root_module: ModuleConfigJson,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ModuleConfigJson {
    variables: BTreeMap<String, Declared>,
    module_calls: BTreeMap<String, ModuleCallJson>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ModuleCallJson {
    expressions: BTreeMap<String, Raw>,
    module: ModuleConfigJson,
}

/// A variable or an output.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Declared {
    sensitive: bool,
    #[serde(alias = "default")]
    value: Raw,
}

pub fn plan(secrets: &mut Secrets, plan: &Plan) {
    let deferred = plan.deferred_changes.iter().map(|d| &d.resource_change);
    let resources = plan.resource_changes.iter().chain(&plan.resource_drift);
    let changes = resources.chain(deferred).map(|resource| &resource.change);
    for change in changes.chain(plan.output_changes.iter().map(|output| &output.change)) {
        // A value that is becoming sensitive, or ceasing to be, is hidden on both sides.
        let masks = [&change.before_sensitive, &change.after_sensitive];
        masked(secrets, &[&change.before, &change.after], &masks);
    }
    for action in &plan.action_invocations {
        masked(
            secrets,
            &[&action.config_values],
            &[&action.config_sensitive],
        );
    }
    plan.units.iter().for_each(|each| unit(secrets, each));
}

fn unit(secrets: &mut Secrets, unit: &PlanUnit) {
    for resource in unit.prior_resources() {
        masked(secrets, &[&resource.values], &[&resource.sensitive_values]);
    }
    for outputs in [&unit.prior_outputs(), &unit.planned_outputs] {
        let outputs: BTreeMap<String, Declared> = outputs.parse().unwrap_or_default();
        for output in outputs.values().filter(|output| output.sensitive) {
            secrets.add_value(&output.value.value());
        }
    }
    let configuration: ConfigurationJson = unit.configuration.parse().unwrap_or_default();
    variables(secrets, &configuration.root_module, &|name| {
        unit.variables.get(name).map(Raw::value)
    });
}

/// `given` has the value of each of the module's variables, as far as the plan tells.
fn variables(
    secrets: &mut Secrets,
    module: &ModuleConfigJson,
    given: &dyn Fn(&str) -> Option<Value>,
) {
    for (name, variable) in module.variables.iter().filter(|(_, v)| v.sensitive) {
        secrets.add_value(&variable.value.value());
        secrets.add_value(&given(name).unwrap_or_default());
    }
    for call in module.module_calls.values() {
        variables(secrets, &call.module, &|name| {
            let expression = call.expressions.get(name)?.value();
            match expression["references"].as_array().map(Vec::as_slice) {
                Some([only]) => given(only.as_str()?.strip_prefix("var.")?),
                _ => expression.get("constant_value").cloned(),
            }
        });
    }
}

fn masked(secrets: &mut Secrets, values: &[&Raw], masks: &[&Raw]) {
    let masks = masks.iter().filter(|mask| mask.may_mark());
    let masks: Vec<Value> = masks.map(|mask| mask.value()).collect();
    if !masks.is_empty() {
        for value in values.iter().map(|value| value.value()) {
            masks.iter().for_each(|mask| marked(secrets, &value, mask));
        }
    }
}

/// Whether two masks mark any one place.
pub fn overlap(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Bool(true), Value::Bool(marked)) => *marked,
        (Value::Bool(true), inner) => overlap(inner, one),
        (Value::Array(masks), _) => masks
            .iter()
            .enumerate()
            .any(|(index, mask)| overlap(mask, if *other == true { other } else { &other[index] })),
        (Value::Object(masks), _) => masks
            .iter()
            .any(|(key, mask)| overlap(mask, if *other == true { other } else { &other[key] })),
        _ => false,
    }
}

pub fn marked(secrets: &mut Secrets, value: &Value, mask: &Value) {
    match mask {
        Value::Bool(true) => secrets.add_value(value),
        Value::Array(masks) => {
            for (index, mask) in masks.iter().enumerate() {
                marked(secrets, &value[index], mask);
            }
        }
        Value::Object(masks) => {
            for (key, mask) in masks {
                marked(secrets, &value[key], mask);
            }
        }
        _ => {}
    }
}
