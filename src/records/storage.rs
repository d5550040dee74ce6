//! Records and their salt in the store.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::record::{Record, Salt};
use super::{upgrade, versioned};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::store::Store;

pub const FOLDER: &str = "_plans/";
const SALT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 30;

/// The length at which a comment shows an id.
const SHORTEST_ID: usize = 7;

#[derive(Serialize, Deserialize)]
struct StoredSalt {
    version: u32,
    salt: Salt,
}

/// One salt for the life of a stack, so that an unchanged plan gives an unchanged record.
pub async fn salt(store: &Store, stack: &Name) -> Result<Salt> {
    let key = salt_key(store, stack);
    let mut bytes = store.get(&key, 1024).await?;
    if bytes.is_none() {
        let (version, salt) = (SALT_VERSION, Salt::random()?);
        if store
            .claim(&key, versioned::write(&StoredSalt { version, salt })?)
            .await?
        {
            return Ok(salt);
        }
        bytes = store.get(&key, 1024).await?;
    }
    let bytes = bytes.unwrap_or_default();
    let stored: StoredSalt = versioned::read(&bytes, SALT_VERSION, &store.locate(&key))?;
    Ok(stored.salt)
}

/// Whether a plan was ever recorded under this name.
pub async fn has_salt(store: &Store, stack: &Name) -> Result<bool> {
    Ok(store.head(&salt_key(store, stack)).await?.is_some())
}

/// The names under which a plan has ever been recorded.
pub async fn salted_stacks(store: &Store) -> Result<Vec<Name>> {
    let folder = store.key("_salt/");
    let name = |key: &str| Name::new(key.strip_prefix(&folder)?.strip_suffix(".json")?).ok();
    let listed = store.list(&folder).await?;
    Ok(listed
        .iter()
        .filter_map(|object| name(&object.key))
        .collect())
}

fn salt_key(store: &Store, stack: &Name) -> String {
    store.key(&format!("_salt/{stack}.json"))
}

/// Stores a record and returns its id.
pub async fn save(store: &Store, record: &Record) -> Result<Sha256> {
    let bytes = versioned::write_as(upgrade::RECORD_VERSION, record)?;
    let id = Sha256::of(&bytes);
    store.put_bytes(&key(store, &id), bytes).await?;
    Ok(id)
}

/// What the store holds under a record's id.
#[derive(Clone)]
pub enum Loaded {
    Found(Arc<Record>),
    Missing,
    /// The object at `place` does not have the hash in its name.
    Altered {
        place: String,
    },
}

pub async fn load(store: &Store, id: &Sha256) -> Result<Loaded> {
    let key = key(store, id);
    let Some(bytes) = store.get(&key, MAX_BYTES).await? else {
        return Ok(Loaded::Missing);
    };
    let place = store.locate(&key);
    if Sha256::of(&bytes) != *id {
        return Ok(Loaded::Altered { place });
    }
    Ok(Loaded::Found(upgrade::record(&bytes, &place)?.into()))
}

/// The id that a person typed, whole or as a prefix. None if no record here has it.
pub async fn resolve(store: &Store, typed: &str) -> Result<Option<Sha256>> {
    let typed = typed.trim().to_ascii_lowercase();
    if let Some(id) = Sha256::from_hex(&typed) {
        return Ok(store.head(&key(store, &id)).await?.map(|_| id));
    }
    if !(SHORTEST_ID..64).contains(&typed.len()) || !typed.bytes().all(|b| b.is_ascii_hexdigit()) {
        return Err(
            Error::usage(format!("`{typed}` is not a plan id")).help(format!(
                "pass the id that `plan` printed, or its first {SHORTEST_ID} digits or more"
            )),
        );
    }
    let found = store.list(&store.key(&format!("{FOLDER}{typed}"))).await?;
    let found: Vec<Sha256> = found.iter().filter_map(|o| id_of(store, &o.key)).collect();
    if found.len() > 1 {
        return Err(Error::usage(format!("several plans begin with `{typed}`"))
            .help("pass more digits of the id"));
    }
    Ok(found.first().copied())
}

/// None for a key that is not a record's.
pub fn id_of(store: &Store, key: &str) -> Option<Sha256> {
    let file = key.strip_prefix(&store.key(FOLDER))?;
    Sha256::from_hex(file.strip_suffix(".json")?)
}

fn key(store: &Store, id: &Sha256) -> String {
    store.key(&format!("{FOLDER}{id}.json"))
}
