//! An artifact as records and history hold it. This is a stored format.

use std::collections::BTreeMap;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::digest::Sha256;
use crate::name::Name;
use crate::package::{Artifact, Artifacts};

pub type StoredArtifacts = BTreeMap<Name, StoredArtifact>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredArtifact {
    #[serde(flatten, with = "with_sources")]
    pub artifact: Artifact,
    /// Chosen with `--pin`, not built from the commit.
    pub pinned: bool,
    /// The code that the pin keeps out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pinned_over: Option<ReplacedCode>,
    pub role: Role,
}

/// What a function ran when a pin was set.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplacedCode {
    pub sha256: Sha256,
    pub sources: Option<String>,
}

/// What a plan does with an artifact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Unused,
    Kept,
    Deployed,
}

impl StoredArtifact {
    /// Its role is set once there is a plan.
    pub fn new(artifact: Artifact) -> Self {
        Self {
            artifact,
            pinned: false,
            pinned_over: None,
            role: Role::Unused,
        }
    }

    /// The same code, as the commit's own.
    pub fn unpinned(self) -> Self {
        Self {
            role: self.role,
            ..Self::new(self.artifact)
        }
    }

    pub fn short(&self) -> String {
        self.sha256.short()
    }

    pub fn artifact(&self) -> Artifact {
        self.artifact.clone()
    }
}

impl Deref for StoredArtifact {
    type Target = Artifact;

    fn deref(&self) -> &Artifact {
        &self.artifact
    }
}

/// Stores the two fields that an artifact's public JSON leaves out, after the public ones.
mod with_sources {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::package::Artifact;

    #[derive(Serialize, Deserialize)]
    struct Fields {
        #[serde(flatten)]
        public: Artifact,
        placeholder: bool,
        sources: Option<String>,
    }

    pub fn serialize<S: Serializer>(artifact: &Artifact, to: S) -> Result<S::Ok, S::Error> {
        let fields = Fields {
            public: artifact.clone(),
            placeholder: artifact.placeholder,
            sources: artifact.sources.clone(),
        };
        fields.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Artifact, D::Error> {
        let fields = Fields::deserialize(from)?;
        Ok(Artifact {
            placeholder: fields.placeholder,
            sources: fields.sources,
            ..fields.public
        })
    }
}

pub fn artifacts(stored: &StoredArtifacts) -> Artifacts {
    let all = stored.iter();
    all.map(|(name, one)| (name.clone(), one.artifact()))
        .collect()
}

pub fn stored(artifacts: Artifacts) -> StoredArtifacts {
    let all = artifacts.into_iter();
    all.map(|(name, one)| (name, StoredArtifact::new(one)))
        .collect()
}

/// Whether Terraform would be given the same values for both sets.
pub fn same_code(one: &StoredArtifacts, other: &StoredArtifacts) -> bool {
    artifacts(one) == artifacts(other)
}
