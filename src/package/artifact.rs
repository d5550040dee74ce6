//! What `package` hands on: a stored zip or an image, with its hash.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::BuildNotes;
use crate::config::{Architecture, Target};
use crate::digest::Sha256;
use crate::name::Name;
use crate::store::Store;

pub type Artifacts = BTreeMap<Name, Artifact>;

/// The code of one function or layer. Its JSON is that of [`PublicFields`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "PublicFields", try_from = "PublicFields")]
pub struct Artifact {
    pub form: Form,
    /// The hash of the zip, or the image's digest.
    pub sha256: Sha256,
    pub architecture: Architecture,
    /// Code that stands in until another pipeline, or a later commit, deploys the real thing.
    pub placeholder: bool,
    /// A digest of the files and settings that it was built from.
    pub sources: Option<String>,
    pub notes: BuildNotes,
}

/// The two forms in which Lambda takes code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    Zip(Zip),
    Image { uri: String },
}

/// Where a zip is stored, and the settings that it was built for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zip {
    /// None for the local store.
    pub bucket: Option<String>,
    pub key: String,
    /// Set if the bucket keeps versions.
    pub version_id: Option<String>,
    pub is_layer: bool,
    pub runtime: Option<String>,
    pub handler: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ArtifactKind {
    Function,
    Layer,
    Image,
}

impl Artifact {
    /// The target's zip with this hash, at its key in `store`. Its version and sources are unset.
    pub fn zip_of(target: &Target, sha256: Sha256, store: &Store) -> Self {
        Self {
            form: Form::Zip(Zip {
                bucket: store.bucket().map(str::to_owned),
                key: store.artifact_key(&target.name, &sha256),
                version_id: None,
                is_layer: target.is_layer,
                runtime: target.runtime.clone(),
                handler: target.handler.clone(),
            }),
            sha256,
            architecture: target.architecture,
            placeholder: matches!(target.code, crate::config::Code::Placeholder),
            sources: None,
            notes: BuildNotes::default(),
        }
    }

    /// The same zip at its key in `store`, with this version. An image stays where it is.
    pub fn stored_in(mut self, store: &Store, name: &Name, version_id: Option<String>) -> Self {
        if let Form::Zip(zip) = &mut self.form {
            zip.bucket = store.bucket().map(str::to_owned);
            zip.key = store.artifact_key(name, &self.sha256);
            zip.version_id = version_id;
        }
        self
    }

    pub fn kind(&self) -> ArtifactKind {
        match &self.form {
            Form::Zip(zip) if zip.is_layer => ArtifactKind::Layer,
            Form::Zip(_) => ArtifactKind::Function,
            Form::Image { .. } => ArtifactKind::Image,
        }
    }

    pub fn zip(&self) -> Option<&Zip> {
        match &self.form {
            Form::Zip(zip) => Some(zip),
            Form::Image { .. } => None,
        }
    }

    /// The key of a zip.
    pub fn key(&self) -> Option<&str> {
        self.zip().map(|zip| zip.key.as_str())
    }

    pub fn image_uri(&self) -> Option<&str> {
        match &self.form {
            Form::Zip(_) => None,
            Form::Image { uri } => Some(uri),
        }
    }

    /// A zip's hash in base64, as Terraform and Lambda write it.
    pub fn source_code_hash(&self) -> Option<String> {
        self.zip().map(|_| self.sha256.base64())
    }
}

/// An artifact as Terraform, scripts and stored records get it. Every artifact has every field, so
/// that a Terraform map can hold them all, and none varies from run to run.
#[derive(Serialize, Deserialize)]
struct PublicFields {
    kind: ArtifactKind,
    bucket: Option<String>,
    key: Option<String>,
    sha256: Sha256,
    source_code_hash: Option<String>,
    version_id: Option<String>,
    image_uri: Option<String>,
    runtime: Option<String>,
    handler: Option<String>,
    architecture: Architecture,
}

impl From<Artifact> for PublicFields {
    fn from(artifact: Artifact) -> Self {
        let of_zip = |field: fn(&Zip) -> &Option<String>| field(artifact.zip()?).clone();
        Self {
            kind: artifact.kind(),
            bucket: of_zip(|zip| &zip.bucket),
            key: artifact.key().map(str::to_owned),
            sha256: artifact.sha256,
            source_code_hash: artifact.source_code_hash(),
            version_id: of_zip(|zip| &zip.version_id),
            image_uri: artifact.image_uri().map(str::to_owned),
            runtime: of_zip(|zip| &zip.runtime),
            handler: of_zip(|zip| &zip.handler),
            architecture: artifact.architecture,
        }
    }
}

impl TryFrom<PublicFields> for Artifact {
    type Error = &'static str;

    fn try_from(fields: PublicFields) -> Result<Self, Self::Error> {
        let form = match fields.kind {
            ArtifactKind::Image => Form::Image {
                uri: fields.image_uri.ok_or("an image has no `image_uri`")?,
            },
            ArtifactKind::Function | ArtifactKind::Layer => Form::Zip(Zip {
                bucket: fields.bucket,
                key: fields.key.ok_or("a zip has no `key`")?,
                version_id: fields.version_id,
                is_layer: fields.kind == ArtifactKind::Layer,
                runtime: fields.runtime,
                handler: fields.handler,
            }),
        };
        Ok(Self {
            form,
            sha256: fields.sha256,
            architecture: fields.architecture,
            placeholder: false,
            sources: None,
            notes: BuildNotes::default(),
        })
    }
}
