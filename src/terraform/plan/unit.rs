//! What a plan says besides its changes: variables, configuration and the state before.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Raw;
use crate::error::{Error, Result};

/// One root module.
#[derive(Default)]
pub struct PlanUnit {
    /// Root variables' values. Sensitive ones are in clear, and marked only in `configuration`.
    pub variables: BTreeMap<String, Raw>,
    pub configuration: Raw,
    pub prior_state: Raw,
    /// `planned_values.outputs`, the only place where old versions mark an output as sensitive.
    pub planned_outputs: Raw,
    /// The whole document, which is kept only for a stack with a `policy`.
    pub json: Option<String>,
}

#[derive(Deserialize)]
pub struct StateResource {
    #[serde(default)]
    pub address: String,
    pub deposed_key: Option<String>,
    #[serde(default, rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub values: Raw,
    #[serde(default)]
    pub sensitive_values: Raw,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ShownState<T> {
    values: T,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    root_module: StateModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outputs {
    outputs: Raw,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateModule {
    resources: Vec<StateResource>,
    child_modules: Vec<StateModule>,
}

/// A state as `show -json` writes it, with its values in the form that a plan has them.
pub struct Snapshot {
    pub resources: Vec<StateResource>,
    pub outputs: BTreeMap<String, Raw>,
}

impl Snapshot {
    pub fn parse(json: &str) -> Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Values {
            root_module: StateModule,
            outputs: BTreeMap<String, Output>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Output {
            value: Raw,
        }
        // The parser's own message may quote a value.
        let state: ShownState<Values> = serde_json::from_str(json).map_err(|error| {
            Error::new("cannot read the state's values")
                .detail(format!("Line {} is not as expected.", error.line()))
        })?;
        let outputs = state.values.outputs.into_iter();
        Ok(Self {
            resources: state.values.root_module.all_resources(),
            outputs: outputs.map(|(name, output)| (name, output.value)).collect(),
        })
    }
}

impl StateModule {
    fn all_resources(self) -> Vec<StateResource> {
        let (mut modules, mut resources) = (vec![self], Vec::new());
        while let Some(module) = modules.pop() {
            resources.extend(module.resources);
            modules.extend(module.child_modules);
        }
        resources
    }
}

impl PlanUnit {
    /// Every resource and data source of every module, as refreshed for this plan.
    pub fn prior_resources(&self) -> Vec<StateResource> {
        let state: ShownState<Resources> = self.prior_state.parse().unwrap_or_default();
        state.values.root_module.all_resources()
    }

    /// A map from name to `value` and `sensitive`.
    pub fn prior_outputs(&self) -> Raw {
        let state: ShownState<Outputs> = self.prior_state.parse().unwrap_or_default();
        state.values.outputs
    }
}
