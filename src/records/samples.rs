//! Small records and history entries for unit tests.

use serde_json::{Value, json};

use super::entry::{HistoryEntry, HistoryEvent};
use super::record::{Changes, Record, Salt};
use super::release::{FunctionChange, ReleaseState, ReleasedVersions, Standing};
use super::stored_artifact::{ArtifactRole, StoredArtifacts};
use crate::digest::Sha256;

fn parse<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_str(&value.to_string()).unwrap()
}

/// Each is a name, a text that stands for both its sources and its zip, and a role.
pub fn artifacts(all: &[(&str, &str, ArtifactRole)]) -> StoredArtifacts {
    let entries = all.iter().map(|(name, code, role)| {
        let sha256 = Sha256::of(code);
        let artifact = json!({
            "kind": "function", "key": format!("{name}/{sha256}.zip"), "sha256": sha256,
            "source_code_hash": sha256.base64(), "architecture": "x86_64", "placeholder": false,
            "sources": code, "pinned": false, "role": role,
        });
        (name.to_string(), artifact)
    });
    parse(Value::Object(entries.collect()))
}

/// An entry for the plan whose id is the hash of `plan`.
pub fn entry(event: HistoryEvent, plan: &str) -> HistoryEntry {
    parse(json!({
        "event": event, "plan_id": Sha256::of(plan),
        "time": "2027-01-01T00:00:00Z", "artifacts": {},
    }))
}

/// A record of the stack `prod` with no changes, at the commit `head`.
pub fn record(pull: Option<u64>) -> Record {
    let salt = Salt::random().unwrap();
    parse(json!({
        "repository": "acme/shop", "commit": "head", "pull": pull, "stack": "prod",
        "history": 0, "artifacts": {}, "restores": [],
        "changes": Changes::none(salt, &[], false),
    }))
}

/// A function that has released these codes in order, as versions 1, 2 and so on, and whose last apply
/// gave it `newest`.
pub fn standing(state: ReleaseState, released: &[&str], newest: &str) -> Standing {
    let change = |code: &str, number: usize| FunctionChange {
        sha256: Sha256::of(code),
        entry: number,
        pulls: [number as u64].into(),
    };
    let mut versions = ReleasedVersions::default();
    for (code, number) in released.iter().zip(1..) {
        versions.serve(&number.to_string(), change(code, number));
    }
    let number = released.len() + usize::from(state != ReleaseState::Released);
    versions.newest = Some(number.to_string());
    Standing {
        state,
        since: 1,
        alias: Some("live".into()),
        newest: change(newest, number),
        failed_code: Default::default(),
        functions: [("arn".to_owned(), versions)].into(),
    }
}
