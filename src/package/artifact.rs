//! What `package` hands on. The fields are a public format, and none varies from run to run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::Architecture;
use crate::digest::Sha256;
use crate::name::Name;

pub type Artifacts = BTreeMap<Name, Artifact>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    pub kind: Kind,
    pub bucket: Option<String>,
    pub key: Option<String>,
    /// Of the zip, or the image's digest.
    pub sha256: Option<Sha256>,
    pub source_code_hash: Option<String>,
    pub version_id: Option<String>,
    pub image_uri: Option<String>,
    pub runtime: Option<String>,
    pub handler: Option<String>,
    pub architecture: Architecture,
    /// Code that stands in until another pipeline, or a later commit, deploys the real thing.
    #[serde(skip)]
    pub placeholder: bool,
    /// A digest of the files and settings that it was built from.
    #[serde(skip)]
    pub sources: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Function,
    Layer,
    Image,
}
