//! The outputs that a plan reads from other stacks, which arrive without their sensitive marks.

use std::io::BufReader;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::Secrets;
use crate::log::OrLog as _;
use crate::terraform::plan::{Plan, Raw};

const DATA_SOURCE: &str = "terraform_remote_state";

/// What one `terraform_remote_state` has read. It has no `Debug`, since it holds secrets.
#[derive(Deserialize)]
pub struct RemoteStateOutputs {
    pub backend: String,
    #[serde(default)]
    pub config: Value,
    pub workspace: Option<String>,
    #[serde(default)]
    outputs: Value,
    /// The names of the outputs that are known not to be sensitive.
    #[serde(skip)]
    pub plain: Vec<String>,
}

#[derive(Deserialize)]
struct StateFile {
    #[serde(default)]
    resources: Vec<StoredResource>,
}

#[derive(Deserialize)]
struct StoredResource {
    #[serde(rename = "type")]
    kind: String,
    instances: Raw,
}

#[derive(Deserialize)]
struct StoredInstance {
    attributes: RemoteStateOutputs,
}

impl RemoteStateOutputs {
    pub fn is_same_state(&self, other: &Self) -> bool {
        (&self.backend, &self.config, &self.workspace)
            == (&other.backend, &other.config, &other.workspace)
    }

    /// Finds what the plan has read.
    fn all_in(plan: &Plan) -> Vec<Self> {
        let units = plan.units.iter();
        let units = units.filter(|unit| unit.prior_state.text().contains(DATA_SOURCE));
        let resources = units.flat_map(|unit| unit.prior_resources());
        let found = resources.filter(|resource| resource.kind == DATA_SOURCE);
        found
            .filter_map(|resource| resource.values.parse())
            .collect()
    }

    /// Finds what the plan has read and, if `file` is a saved plan, what the last apply read.
    pub fn then_and_now(plan: &Plan, file: &Path) -> Vec<Self> {
        let mut states = Self::all_in(plan);
        if !plan.is_empty() && file.is_file() {
            states.extend(Self::before(file));
        }
        states
    }

    /// Finds what the last apply read. A resource may still have a copy of it, though the output or
    /// the data source is gone.
    fn before(plan_file: &Path) -> Vec<Self> {
        let read = || -> Result<StateFile, Box<dyn std::error::Error>> {
            let mut archive = zip::ZipArchive::new(fs_err::File::open(plan_file)?)?;
            let state = BufReader::new(archive.by_name("tfstate-prev")?);
            // The parser's own message may quote a value.
            Ok(serde_json::from_reader(state).map_err(|_| "it is not a state file")?)
        };
        let state = read().or_log("read the previous state in the plan file");
        let resources = state.into_iter().flat_map(|state| state.resources);
        let found = resources.filter(|resource| resource.kind == DATA_SOURCE);
        let found = found.filter_map(|resource| resource.instances.parse::<Vec<StoredInstance>>());
        let states = found.flatten().map(|instance| {
            // A state file wraps each of these with its type.
            let mut state = instance.attributes;
            for wrapped in [&mut state.outputs, &mut state.config] {
                *wrapped = wrapped
                    .get_mut("value")
                    .map(Value::take)
                    .unwrap_or_default();
            }
            state
        });
        states.collect()
    }
}

/// Adds every output that is not known to be plain.
pub fn add(secrets: &mut Secrets, states: &[RemoteStateOutputs]) {
    for state in states {
        let outputs = state.outputs.as_object().into_iter().flatten();
        for (_, value) in outputs.filter(|(name, _)| !state.plain.contains(name)) {
            secrets.add_value(value);
        }
    }
}
