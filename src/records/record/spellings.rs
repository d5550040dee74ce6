//! The texts by which a zip or an image shows in a plan's values.

use super::change::RecordedCode;
use crate::package::Artifact;

/// S3 calls the one version of an object `null`, which is no name to search for.
const SHORTEST_VERSION: usize = 8;

/// One way to write an artifact.
#[derive(Clone, Copy)]
pub enum ArtifactSpelling {
    /// Where it is stored: a key such as `orders/3f9a….zip`, or an image's URI.
    Location,
    /// Its SHA-256 in hex. This is also part of the location.
    Hex,
    /// Its SHA-256 in base64, as in `source_code_hash`.
    Base64,
    /// The id of its version in S3.
    Version,
}

impl ArtifactSpelling {
    /// Whether another artifact with the same bytes has the same text.
    pub fn is_hash(self) -> bool {
        matches!(self, Self::Hex | Self::Base64)
    }

    /// The word that stands for the text in a masked value. It goes into stored digests.
    pub fn word(self) -> &'static str {
        match self {
            Self::Location => "location",
            Self::Hex => "hash",
            Self::Base64 => "base64",
            Self::Version => "version",
        }
    }
}

/// The texts that show that a resource uses this artifact.
pub fn of_artifact(artifact: &Artifact) -> impl Iterator<Item = (ArtifactSpelling, String)> {
    let location = artifact.key().or(artifact.image_uri());
    present([
        (ArtifactSpelling::Location, location.map(str::to_owned)),
        (ArtifactSpelling::Hex, Some(artifact.sha256.to_string())),
        (ArtifactSpelling::Base64, artifact.source_code_hash()),
    ])
}

/// The texts that change with each build. Of a location, only the hash inside it does.
pub fn of_build(code: &RecordedCode) -> impl Iterator<Item = (ArtifactSpelling, String)> {
    let version = code.version_id.clone();
    let version = version.filter(|id| id.len() >= SHORTEST_VERSION);
    present([
        (ArtifactSpelling::Hex, Some(code.sha256.to_string())),
        (ArtifactSpelling::Base64, Some(code.sha256.base64())),
        (ArtifactSpelling::Version, version),
    ])
}

fn present(
    texts: [(ArtifactSpelling, Option<String>); 3],
) -> impl Iterator<Item = (ArtifactSpelling, String)> {
    texts
        .into_iter()
        .filter_map(|(spelling, text)| Some((spelling, text?)))
}
