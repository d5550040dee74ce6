//! Which state a saved plan was made against.

use std::io::BufReader;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Plan;
use crate::log::OrLog;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Lineage {
    /// The plan came as JSON, or its file is encrypted.
    #[default]
    Unknown,
    /// No state holds anything yet.
    NoState,
    Of(String),
}

#[derive(Deserialize)]
struct StateInPlanFile {
    lineage: String,
    resources: Vec<IgnoredAny>,
}

impl Plan {
    /// Adds the lineage of the copy of the state that its saved form embeds.
    pub fn with_state_of(self, path: &Path) -> Self {
        let read = || -> Result<StateInPlanFile, Box<dyn std::error::Error>> {
            let mut archive = zip::ZipArchive::new(fs_err::File::open(path)?)?;
            let state = BufReader::new(archive.by_name("tfstate")?);
            // The parser's own message may quote a value.
            Ok(serde_json::from_reader(state).map_err(|_| "it is not a state file")?)
        };
        let Some(state) = read().or_log("read the state in the plan file") else {
            return self;
        };
        Self {
            lineage: if state.lineage.is_empty() || state.resources.is_empty() {
                Lineage::NoState
            } else {
                Lineage::Of(state.lineage)
            },
            ..self
        }
    }
}

impl Lineage {
    pub fn known(&self) -> Option<&str> {
        match self {
            Self::Of(lineage) => Some(lineage),
            Self::Unknown | Self::NoState => None,
        }
    }
}
