//! What is inside a zip, whichever tool made it. The code diff, `sbom` and `status --package` read
//! zips through this.

mod archive;
pub mod cyclonedx;
mod dependency;
pub mod packages;
pub mod source;

use std::collections::BTreeSet;

use futures_util::{StreamExt as _, stream};

pub use self::archive::{Archive, ArchivedFile, MAX_FILE};
pub use self::dependency::Dependency;
use self::packages::{Ecosystem, Package};
use self::source::ZipSource;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::package::Artifact;
use crate::store::Store;
use crate::{text, ui};

const ZIPS_AT_ONCE: usize = 4;
/// No registry has a longer version, and CycloneDX sets a limit.
const LONGEST_VERSION: usize = 256;

/// The packages in one zip.
#[derive(Default)]
pub struct Inventory {
    pub dependencies: BTreeSet<Dependency>,
    /// A sentence for each reason why there may be more.
    pub gaps: Vec<String>,
}

/// A function, a layer or a lone zip, with its packages.
pub struct InventoriedCode {
    pub name: String,
    pub sha256: Option<Sha256>,
    pub inventory: Inventory,
    /// Set if the zip could not be read. Its inventory then has that gap, and nothing else.
    pub failure: Option<Error>,
    /// Whether it is from an apply that did not finish, and so may not be live.
    pub is_unconfirmed: bool,
}

impl Inventory {
    pub async fn of(source: ZipSource) -> Result<Self> {
        source::blocking(|| packages::all(&Archive::open(source)?)).await
    }

    /// For code of which nothing can be said.
    pub fn unknown(reason: impl Into<String>) -> Self {
        Self {
            dependencies: BTreeSet::new(),
            gaps: vec![reason.into()],
        }
    }

    /// What a scanner would miss: the gaps, and the packages that it has too little to look up by.
    pub fn doubts(&self) -> Vec<String> {
        let vague = self.dependencies.iter().filter_map(|dependency| {
            let part = dependency.unknown_part()?;
            Some(format!("The {part} of `{}` is unknown.", dependency.name))
        });
        self.gaps.iter().cloned().chain(vague).collect()
    }

    fn add(&mut self, ecosystem: Ecosystem, name: &str, version: Option<&str>) {
        // The list beside a bundle says `unknown` for a package that has no version.
        let version = version.filter(|version| {
            !["", "unknown"].contains(version) && version.len() <= LONGEST_VERSION
        });
        self.dependencies.insert(Dependency {
            ecosystem,
            name: name.to_owned(),
            version: version.map(str::to_owned),
        });
    }

    fn add_package(&mut self, package: &Package) {
        self.add(package.ecosystem, &package.name, Some(&package.version));
    }

    fn add_gap(&mut self, reason: impl Into<String>) {
        self.gaps.push(reason.into());
    }
}

impl InventoriedCode {
    pub fn new(name: impl Into<String>, inventory: Inventory) -> Self {
        Self {
            name: name.into(),
            sha256: None,
            inventory,
            failure: None,
            is_unconfirmed: false,
        }
    }

    /// Says in the log what a scanner will not see, since scanners pass over that in silence.
    pub fn log_doubts(&self) {
        let doubts = self.inventory.doubts();
        if !doubts.is_empty() {
            let doubts = doubts.join(" ");
            let doubts = text::shortened(&doubts, 500);
            ui::note(format!(
                "The SBOM cannot say all that `{}` holds. {doubts}",
                self.name
            ));
        }
    }

    /// Reads each artifact's stored zip. One that cannot be read does not stop the others.
    pub async fn of_artifacts(store: &Store, artifacts: Vec<(&Name, &Artifact)>) -> Vec<Self> {
        let reads = stream::iter(artifacts).map(async |(name, artifact)| {
            let (inventory, failure) = match read_artifact(store, artifact).await {
                Ok(inventory) => (inventory, None),
                Err(error) => (
                    Inventory::unknown("Its zip could not be read."),
                    Some(error.within(format!("cannot read the zip of `{name}`"))),
                ),
            };
            Self {
                sha256: Some(artifact.sha256),
                failure,
                ..Self::new(name.as_str(), inventory)
            }
        });
        reads.buffered(ZIPS_AT_ONCE).collect().await
    }
}

async fn read_artifact(store: &Store, artifact: &Artifact) -> Result<Inventory> {
    if artifact.placeholder {
        return Ok(Inventory::unknown(
            "It is a placeholder, so another pipeline may have deployed its code.",
        ));
    }
    let Some(zip) = artifact.zip() else {
        return Ok(Inventory::unknown(
            "It is a container image, which lambdaseal does not open.",
        ));
    };
    // With the local store, nothing may need credentials.
    let store = match (store.bucket(), &zip.bucket) {
        (Some(_), Some(bucket)) => store.with_bucket(bucket).await?,
        _ => store.clone(),
    };
    Inventory::of(ZipSource::stored(store, &zip.key, None).await?).await
}
