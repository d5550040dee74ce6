//! Finds the block that declares a resource, in the configuration that a plan's JSON has.

use std::collections::HashMap;

use serde_json::Value;

use super::{Plan, ResourceChange};

/// The configuration of each unit of a plan, parsed when it is first needed.
#[derive(Default)]
pub struct Configurations(HashMap<usize, Value>);

impl Configurations {
    /// The whole configuration of a resource's unit, and the resource's block in it.
    pub fn of(&mut self, plan: &Plan, resource: &ResourceChange) -> Option<(&Value, &Value)> {
        let unit = plan.units.get(resource.unit)?;
        let configuration = self.0.entry(resource.unit);
        let configuration = &*configuration.or_insert_with(|| unit.configuration.value());
        let mut module = &configuration["root_module"];
        for call in resource.module_calls() {
            module = &module["module_calls"][call]["module"];
        }
        let address = format!("{}.{}", resource.kind, resource.name);
        let mut blocks = module["resources"].as_array()?.iter();
        Some((
            configuration,
            blocks.find(|block| block["address"] == address)?,
        ))
    }
}
