//! Stored JSON that carries a format version.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};

#[derive(Deserialize)]
struct FormatHeader {
    version: u32,
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    value: &'a T,
}

/// Writes a value that has a `version` field of its own.
pub fn write(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).context(|| "cannot write JSON for the store")
}

/// Writes a value's fields after a `version`.
pub fn write_as(version: u32, value: &impl Serialize) -> Result<Vec<u8>> {
    write(&Versioned { version, value })
}

/// Reads any version up to `newest`, all of which one type can hold.
pub fn read<T: DeserializeOwned>(bytes: &[u8], newest: u32, place: &str) -> Result<T> {
    version(bytes, newest, place)?;
    parse(bytes, place)
}

/// The version of stored JSON. One after `newest` may mean something that this release would miss.
pub(super) fn version(bytes: &[u8], newest: u32, place: &str) -> Result<u32> {
    let FormatHeader { version } = parse(bytes, place)?;
    if version > newest {
        return Err(Error::new(format!("cannot read `{place}`"))
            .detail(format!(
                "It has format version {version}, from a later release."
            ))
            .help("upgrade lambdaseal"));
    }
    Ok(version)
}

pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8], place: &str) -> Result<T> {
    serde_json::from_slice(bytes).context(|| format!("cannot read `{place}`"))
}
