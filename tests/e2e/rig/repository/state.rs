//! Reads and edits Terraform's state files, which stand for AWS where every resource is a
//! `terraform_data`.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use super::Repository;

/// An instance of a `terraform_data` resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// A replacement has another id. An update or a move keeps it.
    pub id: String,
    pub input: Value,
    pub triggers_replace: Value,
    /// Its create failed halfway, so the next apply replaces it.
    pub is_tainted: bool,
}

impl Repository {
    /// A data source that reads another stack's outputs.
    pub fn remote_state(&self, name: &str) -> String {
        let path = self.state_file(name);
        format!(
            "data \"terraform_remote_state\" \"{name}\" {{\n  backend = \"local\"\n  \
             config  = {{ path = {path:?} }}\n}}\n"
        )
    }

    /// A stack's whole state. Null before its first apply.
    pub fn state(&self, stack: &str) -> Value {
        let path = self.state_file(stack);
        if !path.exists() {
            return Value::Null;
        }
        serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
    }

    /// A stack's objects by address, such as `terraform_data.worker[0]`.
    pub fn objects(&self, stack: &str) -> BTreeMap<String, Object> {
        let mut state = self.state(stack);
        let objects = instances(&mut state)
            .into_iter()
            .map(|(address, instance)| {
                let attributes = &instance["attributes"];
                let object = Object {
                    id: attributes["id"].as_str().unwrap().to_owned(),
                    input: attributes["input"]["value"].clone(),
                    triggers_replace: attributes["triggers_replace"]["value"].clone(),
                    is_tainted: instance["status"] == "tainted",
                };
                (address, object)
            });
        objects.collect()
    }

    /// Sets an object's `input` as someone does in a console. The next plan sees the new value, and
    /// the state's serial stays, since no apply has run.
    pub fn change_by_hand(&self, stack: &str, address: &str, input: &str) {
        let mut state = self.state(stack);
        let instance = instances(&mut state).remove(address).expect(address);
        for attribute in ["input", "output"] {
            instance["attributes"][attribute]["value"] = input.into();
        }
        fs::write(self.state_file(stack), state.to_string()).unwrap();
    }
}

fn instances(state: &mut Value) -> BTreeMap<String, &mut Value> {
    let mut found = BTreeMap::new();
    let resources = state.get_mut("resources").and_then(Value::as_array_mut);
    for resource in resources.into_iter().flatten() {
        if resource["type"] != "terraform_data" {
            continue;
        }
        let name = format!("terraform_data.{}", resource["name"].as_str().unwrap());
        for instance in resource["instances"].as_array_mut().unwrap() {
            let address = match &instance["index_key"] {
                Value::Null => name.clone(),
                key => format!("{name}[{key}]"),
            };
            found.insert(address, instance);
        }
    }
    found
}
