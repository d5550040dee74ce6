//! An artifact as records and history hold it. This is a stored format.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::digest::Sha256;
use crate::name::Name;
use crate::package::{Artifact, Artifacts};
use crate::store::Store;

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
    /// The hash of the pinned code that this takes the place of, which ends that pin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ends_pin: Option<Sha256>,
    /// Set if it is earlier code, which is brought back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<Undone>,
    /// The stored copy of the live code that it replaces, where that is not the last deployment's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Box<Artifact>>,
    pub role: ArtifactRole,
}

/// What a rollback takes out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Undone {
    pub pulls: BTreeSet<u64>,
    #[serde(default)]
    pub code: BTreeSet<Sha256>,
}

/// The code that a function would have without its pin.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplacedCode {
    pub sha256: Sha256,
    pub sources: Option<String>,
    /// Whether it is a change of the pull request that is being planned.
    #[serde(skip)]
    pub is_new: bool,
}

impl ReplacedCode {
    pub fn of(code: &Artifact) -> Self {
        Self {
            sha256: code.sha256,
            sources: code.sources.clone(),
            is_new: false,
        }
    }

    /// Whether it is this code, or another build of the same sources.
    pub fn is(&self, code: &Artifact) -> bool {
        self.sha256 == code.sha256 || (self.sources.is_some() && self.sources == code.sources)
    }
}

/// What a plan does with an artifact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ArtifactRole {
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
            ends_pin: None,
            undoes: None,
            replaces: None,
            role: ArtifactRole::Unused,
        }
    }

    /// The same code, as the commit's own.
    pub fn unpinned(self) -> Self {
        Self {
            role: self.role,
            ..Self::new(self.artifact)
        }
    }

    /// Whether someone chose it over newer code, if the stack has run it before.
    pub fn goes_back(&self) -> bool {
        self.pinned || self.undoes.is_some()
    }

    /// Whether it is a pin that keeps out a change of the pull request that is being planned.
    pub fn keeps_out_new_code(&self) -> bool {
        self.pinned_over.as_ref().is_some_and(|code| code.is_new)
    }

    /// A zip with the same settings and other bytes, of which only the hash is known.
    pub fn with_other_code(&self, sha256: Sha256, store: &Store, name: &Name) -> Artifact {
        let other_code = Artifact {
            sha256,
            placeholder: false,
            sources: None,
            notes: Default::default(),
            ..self.artifact()
        };
        other_code.stored_in(store, name, None)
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

/// Stores the fields that an artifact's public JSON leaves out, after the public ones.
mod with_sources {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::package::{Artifact, BuildNotes};

    #[derive(Serialize, Deserialize)]
    struct Fields {
        #[serde(flatten)]
        public: Artifact,
        placeholder: bool,
        sources: Option<String>,
        #[serde(default, skip_serializing_if = "BuildNotes::is_empty")]
        reusable: BuildNotes,
    }

    pub fn serialize<S: Serializer>(artifact: &Artifact, to: S) -> Result<S::Ok, S::Error> {
        let fields = Fields {
            public: artifact.clone(),
            placeholder: artifact.placeholder,
            sources: artifact.sources.clone(),
            reusable: artifact.notes.clone(),
        };
        fields.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Artifact, D::Error> {
        let fields = Fields::deserialize(from)?;
        Ok(Artifact {
            placeholder: fields.placeholder,
            sources: fields.sources,
            notes: fields.reusable,
            ..fields.public
        })
    }
}

pub fn artifacts(stored: &StoredArtifacts) -> Artifacts {
    let all = stored.iter();
    all.map(|(name, artifact)| (name.clone(), artifact.artifact()))
        .collect()
}

pub fn stored(artifacts: Artifacts) -> StoredArtifacts {
    let all = artifacts.into_iter();
    all.map(|(name, artifact)| (name, StoredArtifact::new(artifact)))
        .collect()
}

/// The artifact whose code a function or a layer has, going by its attributes in a plan or a state.
pub fn owner<'a>(
    attributes: &Value,
    artifacts: &'a StoredArtifacts,
) -> Option<(&'a Name, &'a StoredArtifact)> {
    let text = |name: &str| attributes[name].as_str().filter(|text| !text.is_empty());
    let (place, file) = (text("s3_key").or(text("image_uri")), text("filename"));
    artifacts.iter().find(|(_, artifact)| {
        match (artifact.key().or(artifact.image_uri()), place, file) {
            (Some(own), Some(place), _) => own == place,
            // The local store has the same layout as a bucket.
            (Some(own), None, Some(file)) => file.ends_with(own),
            _ => false,
        }
    })
}

/// Whether Terraform would be given the same values for both sets.
pub fn same_code(one: &StoredArtifacts, other: &StoredArtifacts) -> bool {
    serde_json::json!(artifacts(one)) == serde_json::json!(artifacts(other))
}
