//! Where one zip of a function may stand in for another in a plan's values.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::records::stored_artifact::{StoredArtifact, StoredArtifacts};

#[derive(Default)]
pub struct CodeSwaps<'a> {
    /// What the fresh plan was made with, if that may differ from the reviewed code.
    merged: Option<&'a StoredArtifacts>,
    /// The spellings of the deployed code that may be overwritten although no review saw it there.
    replaceable: Vec<String>,
}

impl<'a> CodeSwaps<'a> {
    /// Deployed code may be overwritten by another build of the same sources, since a build need
    /// not be reproducible. With `accepts_merged_code`, it may be overwritten by any.
    pub fn new(
        planned: &'a StoredArtifacts,
        deployed: &StoredArtifacts,
        accepts_merged_code: bool,
    ) -> Self {
        let is_replaceable = |(name, old): &(_, &StoredArtifact)| {
            let is_same =
                |new: &StoredArtifact| old.sources.is_some() && new.sources == old.sources;
            !old.pinned && (accepts_merged_code || planned.get(*name).is_some_and(is_same))
        };
        let replaceable = deployed.iter().filter(is_replaceable);
        Self {
            merged: accepts_merged_code.then_some(planned),
            replaceable: replaceable
                .flat_map(|(_, old)| spellings(old))
                .flatten()
                .collect(),
        }
    }

    /// Whether a value that is about to be overwritten names such code.
    pub fn is_replaceable(&self, value: &Value) -> bool {
        let text = value.to_string();
        self.replaceable
            .iter()
            .any(|spelling| text.contains(spelling))
    }

    /// A fresh value with the reviewed keys and hashes in place of the merged code's. None if merged
    /// code is not accepted. `resource` is the text of the whole object that the value is part of.
    pub fn as_reviewed(
        &self,
        value: &Value,
        resource: Option<&str>,
        reviewed: &StoredArtifacts,
    ) -> Option<Value> {
        let mut pairs: Vec<_> = (self.merged?.iter())
            .filter_map(|(name, merged)| Some((spellings(merged), spellings(reviewed.get(name)?))))
            .collect();
        // Two functions may have one hash. The key tells whose it is, so those that are named come first.
        let is_named = |key: &Option<String>| {
            resource
                .zip(key.as_deref())
                .is_some_and(|(text, key)| text.contains(key))
        };
        pairs.sort_by_key(|(merged, _)| !is_named(&merged[0]));
        let mut swaps = BTreeMap::new();
        for (merged, reviewed) in pairs {
            for (from, to) in merged
                .into_iter()
                .zip(reviewed)
                .filter_map(|(from, to)| from.zip(to))
            {
                swaps.entry(from).or_insert(to);
            }
        }
        Some(swap(value, &swaps))
    }
}

/// Each way in which a plan can name an artifact. The first is its key or URI.
fn spellings(artifact: &StoredArtifact) -> [Option<String>; 4] {
    [
        artifact.key().or(artifact.image_uri()).map(str::to_owned),
        Some(artifact.sha256.to_string()),
        artifact.source_code_hash(),
        // S3 calls the one version of an object `null`, which is no name to search for.
        artifact
            .zip()
            .and_then(|zip| zip.version_id.clone())
            .filter(|id| id != "null"),
    ]
}

fn swap(value: &Value, swaps: &BTreeMap<String, String>) -> Value {
    match value {
        Value::String(text) => swap_text(text, swaps).into(),
        Value::Array(items) => items.iter().map(|item| swap(item, swaps)).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key.clone(), swap(field, swaps)))
            .collect(),
        other => other.clone(),
    }
}

/// Replaces from left to right, so that a key is replaced whole and not by the hash inside it.
fn swap_text(mut rest: &str, swaps: &BTreeMap<String, String>) -> String {
    let mut text = String::new();
    loop {
        let found = swaps
            .iter()
            .filter_map(|(from, to)| Some((rest.find(from)?, from.len(), to)));
        let Some((at, length, to)) = found.min_by_key(|(at, length, _)| (*at, usize::MAX - length))
        else {
            return text + rest;
        };
        text.extend([&rest[..at], to]);
        rest = &rest[at + length..];
    }
}
