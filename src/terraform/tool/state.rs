//! A state file, which holds secrets in clear: it has no `Debug` and is never printed.

use serde::Deserialize;
use serde_json::Value;

use super::variables::collect_texts;
use crate::error::{Error, Result};
use crate::terraform::plan::Plan;
use crate::terraform::secrets::Secrets;
use crate::text::escape_templates;

pub struct State {
    pub lineage: String,
    pub serial: u64,
    /// The current managed objects; no data sources and no deposed objects.
    pub instances: Vec<StateInstance>,
    pub text: String,
}

pub struct StateInstance {
    pub address: String,
    /// The resource type.
    pub kind: String,
    pub tainted: bool,
    pub attributes: Value,
    /// The texts in the attributes that are marked sensitive.
    secrets: Vec<String>,
}

#[derive(Deserialize)]
struct StateFileJson {
    lineage: String,
    serial: u64,
    #[serde(default)]
    resources: Vec<StateResourceJson>,
}

#[derive(Deserialize)]
struct StateResourceJson {
    module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    #[serde(default)]
    instances: Vec<StateObjectJson>,
}

#[derive(Deserialize)]
struct StateObjectJson {
    index_key: Option<Value>,
    status: Option<String>,
    deposed: Option<String>,
    #[serde(default)]
    attributes: Value,
    #[serde(default)]
    sensitive_attributes: Vec<Vec<Value>>,
}

impl StateObjectJson {
    fn secrets(&self) -> Vec<String> {
        let mut texts = Vec::new();
        for path in &self.sensitive_attributes {
            let value = path.iter().fold(&self.attributes, |value, step| {
                match step["value"].get("value").unwrap_or(&step["value"]) {
                    Value::String(key) => &value[key],
                    index => &value[index.as_u64().unwrap_or_default() as usize],
                }
            });
            collect_texts(value, &mut texts);
        }
        texts
    }
}

impl State {
    pub fn parse(text: String) -> Result<Self> {
        // The parser's own message may quote a value.
        let file: StateFileJson = serde_json::from_str(&text).map_err(|error| {
            Error::new("cannot read the state")
                .detail(format!("It is not a state file, at line {}.", error.line()))
        })?;
        let managed = file.resources.into_iter().filter(|r| r.mode == "managed");
        Ok(Self {
            lineage: file.lineage,
            serial: file.serial,
            instances: managed.flat_map(instances).collect(),
            text,
        })
    }

    /// Adds the sensitive values that applying a plan has made, which only the state knows.
    pub fn add_secrets(&self, applied: &Plan, secrets: &mut Secrets) {
        for instance in &self.instances {
            instance.secrets.iter().for_each(|text| secrets.add(text));
        }
        let changes = applied.effective();
        for resource in changes.filter(|resource| resource.change.after_sensitive.may_mark()) {
            // Older versions leave a provider's marks out of the state.
            let made = self.get(&resource.address).map(|found| &found.attributes);
            secrets.add_marked(
                made.unwrap_or(&Value::Null),
                &resource.change.after_sensitive.value(),
            );
        }
    }

    pub fn get(&self, address: &str) -> Option<&StateInstance> {
        self.instances.iter().find(|found| found.address == address)
    }
}

impl StateInstance {
    pub fn text(&self, attribute: &str) -> Option<&str> {
        self.attributes[attribute]
            .as_str()
            .filter(|text| !text.is_empty())
    }
}

fn instances(resource: StateResourceJson) -> impl Iterator<Item = StateInstance> {
    let module = resource.module.map_or(String::new(), |module| module + ".");
    let base = format!("{module}{}.{}", resource.kind, resource.name);
    let current = resource
        .instances
        .into_iter()
        .filter(|o| o.deposed.is_none());
    current.map(move |object| StateInstance {
        secrets: object.secrets(),
        address: match object.index_key {
            Some(key) => format!("{base}[{}]", escape_templates(&key.to_string())),
            None => base.clone(),
        },
        kind: resource.kind.clone(),
        tainted: object.status.as_deref() == Some("tainted"),
        attributes: object.attributes,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_spelt_as_in_a_plan() {
        let text = r#"{"lineage":"l","serial":3,"resources":[
            {"mode":"data","type":"t","name":"d","instances":[{}]},
            {"module":"module.m[0]","mode":"managed","type":"t","name":"n","instances":[
              {"index_key":"a\"b","status":"tainted"},{"index_key":2},{"index_key":2,"deposed":"x"}]}]}"#;
        let state = State::parse(text.into()).unwrap();
        let found: Vec<_> = state
            .instances
            .iter()
            .map(|i| (&*i.address, i.tainted))
            .collect();
        let expected = [
            (r#"module.m[0].t.n["a\"b"]"#, true),
            ("module.m[0].t.n[2]", false),
        ];
        assert_eq!(found, expected);
    }
}
