//! Stored JSON that carries a format version.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};

#[derive(Deserialize)]
struct Header {
    version: u32,
}

pub fn write(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).context(|| "cannot write JSON for the store")
}

/// Reads any version up to `newest`. A later one may mean something that this release would miss.
pub fn read<T: DeserializeOwned>(bytes: &[u8], newest: u32, place: &str) -> Result<T> {
    let unreadable = || format!("cannot read `{place}`");
    let Header { version } = serde_json::from_slice(bytes).context(unreadable)?;
    if version > newest {
        return Err(Error::new(unreadable())
            .detail(format!(
                "It has format version {version}, from a later release."
            ))
            .help("upgrade lambdaseal"));
    }
    serde_json::from_slice(bytes).context(unreadable)
}
