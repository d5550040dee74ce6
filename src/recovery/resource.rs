//! A resource of a plan, reduced to what recovery needs to know of it.

use serde_json::Value;

use super::adoption::{self, ImportIdentity};
use crate::digest::Sha256;
use crate::records::record::without_indexes;
use crate::terraform::plan::{Action, Plan, ResourceChange};
use crate::terraform::secrets::Secrets;
use crate::terraform::tool::{By, Query};

#[derive(Clone, Debug)]
pub struct PlannedResource {
    pub address: String,
    /// The address with any secret in its key hidden, as the journal and reports have it.
    pub label: String,
    pub kind: String,
    pub action: Action,
    pub effective: bool,
    pub identity: ImportIdentity,
    /// The identity of the object that this change destroys.
    pub vacates: Option<ImportIdentity>,
    pub region: Option<String>,
    /// None if it is configured inside a module, where a probe cannot use it.
    pub provider: Option<String>,
    /// The resources of its own module that it waits for, without instance keys.
    pub needs: Vec<String>,
}

impl PlannedResource {
    pub fn query(&self) -> Option<Query> {
        let ImportIdentity::Named { by, .. } = &self.identity else {
            return None;
        };
        Some(Query {
            kind: self.kind.clone(),
            provider: self.provider.clone()?,
            region: self.region.clone(),
            by: by.clone(),
        })
    }

    /// The digest that the journal stores in place of the name, which may hold a secret.
    pub fn name_digest(&self, plan_id: Option<Sha256>) -> Option<Sha256> {
        let ImportIdentity::Named { by, .. } = &self.identity else {
            return None;
        };
        let (By::ImportId(name) | By::QueueName(name) | By::Arn { resource: name, .. }) = by;
        let region = self.region.as_deref().unwrap_or_default();
        Some(Sha256::of(format!(
            "{}\n{}\n{region}\n{name}",
            plan_id?, self.kind
        )))
    }

    pub fn is_instance_of(&self, resource: &str) -> bool {
        let rest = self.address.strip_prefix(resource);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
    }
}

/// Every current managed object of a plan. `journalled` gives the id for a label, if there is one.
pub fn resources<'a>(
    plan: &Plan,
    secrets: &Secrets,
    journalled: impl Fn(&str) -> Option<&'a str>,
) -> Vec<PlannedResource> {
    let configuration = plan.units.first().map(|unit| unit.configuration.value());
    let configuration = configuration.unwrap_or_default();
    let changes = plan.resource_changes.iter();
    let managed = changes.filter(|change| change.mode == "managed" && change.deposed.is_none());
    let resource = |change: &ResourceChange| {
        let (action, label) = (change.action(), secrets.scrub_address(&change.address));
        let mut resource = PlannedResource {
            address: change.address.clone(),
            kind: change.kind.clone(),
            action,
            effective: change.is_effective(),
            identity: ImportIdentity::Nameless,
            vacates: None,
            region: None,
            provider: None,
            needs: Vec::new(),
            label,
        };
        if action.destroys() {
            let before = change.change.before.value();
            resource.vacates = Some(adoption::identify(
                &change.kind,
                &before,
                &Value::Null,
                None,
            ));
        }
        if action.creates() {
            let (after, unknown) = (
                change.change.after.value(),
                change.change.after_unknown.value(),
            );
            let id = journalled(&resource.label);
            resource.identity = adoption::identify(&change.kind, &after, &unknown, id);
            resource.region = after["region"].as_str().map(str::to_owned);
            let block = block_of(change, &configuration);
            resource.provider = root_provider(block, &configuration);
            resource.needs = needs(block, change.module_address.as_deref());
        }
        resource
    };
    managed.map(resource).collect()
}

fn block_of<'a>(change: &ResourceChange, configuration: &'a Value) -> &'a Value {
    let path = without_indexes(change.module_address.as_deref().unwrap_or_default());
    let calls = path.split('.').skip(1).step_by(2);
    let module = calls.fold(&configuration["root_module"], |module, call| {
        &module["module_calls"][call]["module"]
    });
    let address = format!("{}.{}", change.kind, change.name);
    let mut blocks = module["resources"].as_array().into_iter().flatten();
    blocks
        .find(|block| block["address"] == address)
        .unwrap_or(&Value::Null)
}

fn root_provider(block: &Value, configuration: &Value) -> Option<String> {
    let key = block["provider_config_key"].as_str()?;
    let Some((_, name)) = key.rsplit_once(':') else {
        return Some(key.to_owned());
    };
    // A module that only requires a provider gets the root's default one.
    let settings = &configuration["provider_config"][key];
    (settings["expressions"].is_null() && !name.contains('.')).then(|| name.to_owned())
}

fn needs(block: &Value, module: Option<&str>) -> Vec<String> {
    let mut references: Vec<&Value> = block["depends_on"]
        .as_array()
        .into_iter()
        .flatten()
        .collect();
    let mut pending = vec![&block["expressions"]];
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(blocks) => pending.extend(blocks),
            Value::Object(fields) => match fields.get("references").and_then(Value::as_array) {
                Some(found) => references.extend(found),
                None => pending.extend(fields.values()),
            },
            _ => {}
        }
    }
    let prefix = module.map_or(String::new(), |module| format!("{module}."));
    let references = references.into_iter().filter_map(Value::as_str);
    let resources =
        references.filter(|text| text.matches('.').count() == 1 && !text.starts_with("module."));
    resources.map(|text| format!("{prefix}{text}")).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_resource_in_a_module_gets_its_root_provider_and_its_neighbours() {
        let module = r#"module.m["a.b]"]"#;
        let block = json!({"address": "aws_iam_role.r", "provider_config_key": "aws.west",
            "expressions": {"inline": [{"x": {"references": ["aws_vpc.v.id", "aws_vpc.v"]}}]}});
        let plan = json!({"format_version": "1.2",
            "resource_changes": [{"address": format!("{module}.aws_iam_role.r"),
                "module_address": module, "mode": "managed", "type": "aws_iam_role", "name": "r",
                "change": {"actions": ["create"], "after": {"name": "x"}}}],
            "configuration": {"root_module": {"module_calls": {"m": {"module": {"resources": [block]}}}}}});
        let plan = Plan::parse(plan.to_string()).unwrap();
        let [role] = &resources(&plan, &Secrets::default(), |_| None)[..] else {
            panic!()
        };
        assert_eq!(role.query().unwrap().provider, "aws.west");
        assert_eq!(role.needs, [format!("{module}.aws_vpc.v")]);
    }
}
