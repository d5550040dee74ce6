//! Keeps the code of a function apart from the values that name it.
//!
//! A record has `orders/<orders hash>.zip` where the plan had `orders/3f9a….zip`, and says once
//! which zip `orders` gets. So two changes to one function meet in that one place, however many
//! keys, hashes and outputs follow from it.

use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::AhoCorasick;
use serde_json::Value;

use crate::digest::Sha256;
use crate::error::{Context as _, Result};
use crate::name::Name;
use crate::records::record::RecordedCode;
use crate::records::record::spellings::{self, ArtifactSpelling};

/// The code that a plan is made with, by function or layer.
pub type PlannedCode = BTreeMap<Name, RecordedCode>;

/// Finds the hashes and versions of some zips and images in values.
pub(super) struct CodeMask<'a> {
    finder: Option<AhoCorasick>,
    /// For each pattern of the finder, the code that is spelled so. Two functions may have one hash.
    owners: Vec<Vec<Spelling<'a>>>,
}

struct Spelling<'a> {
    name: &'a Name,
    sha256: Sha256,
    form: ArtifactSpelling,
}

/// A value with each hash and version replaced by its function's name.
pub(super) struct Masked<'a> {
    pub value: Value,
    /// Never empty.
    pub code: BTreeSet<(&'a Name, Sha256)>,
}

impl<'a> CodeMask<'a> {
    pub fn new(all: impl Iterator<Item = (&'a Name, &'a RecordedCode)>) -> Result<Self> {
        let mut owners: BTreeMap<String, Vec<Spelling<'a>>> = BTreeMap::new();
        for (name, code) in all {
            let sha256 = code.sha256;
            for (form, text) in spellings::of_build(code) {
                let spelling = Spelling { name, sha256, form };
                owners.entry(text).or_default().push(spelling);
            }
        }
        let finder = (!owners.is_empty()).then(|| AhoCorasick::new(owners.keys()));
        Ok(Self {
            finder: (finder.transpose()).context(|| "cannot search the plan for artifacts")?,
            owners: owners.into_values().collect(),
        })
    }

    /// None if the value names no code. `object` is the JSON of all that the value is part of.
    pub fn mask(&self, value: &Value, object: &str) -> Option<Masked<'a>> {
        let finder = self.finder.as_ref()?;
        let mut masked = Masked {
            value: value.clone(),
            code: BTreeSet::new(),
        };
        let mut parts = vec![&mut masked.value];
        while let Some(part) = parts.pop() {
            match part {
                Value::Array(items) => parts.extend(items),
                Value::Object(fields) => parts.extend(fields.values_mut()),
                Value::String(text) => {
                    let mut replaced = String::new();
                    finder.replace_all_with(text, &mut replaced, |hit, _, so_far| {
                        let owner = owner(&self.owners[hit.pattern()], so_far, object);
                        masked.code.insert((owner.name, owner.sha256));
                        so_far.push_str(&format!("\0{} {}\0", owner.name, owner.form.word()));
                        true
                    });
                    *text = replaced;
                }
                _ => {}
            }
        }
        (!masked.code.is_empty()).then_some(masked)
    }
}

/// Decides which function a hash belongs to, when several have the same code.
///
/// `before` is the text in front of the hash: in `orders/3f9a….zip`, it names `orders`. A bare hash
/// goes to the function whose key is elsewhere in the object, or else to the first by name.
fn owner<'s, 'a>(owners: &'s [Spelling<'a>], before: &str, object: &str) -> &'s Spelling<'a> {
    let ends_key = |owner: &&Spelling| {
        let folder = before
            .strip_suffix('/')
            .and_then(|path| path.rsplit('/').next());
        folder.is_some_and(|folder| folder.ends_with(owner.name.as_str()))
    };
    let has_key = |owner: &&Spelling| object.contains(&format!("{}/{}", owner.name, owner.sha256));
    let in_key = owners.iter().filter(ends_key);
    let in_key = in_key.max_by_key(|owner| owner.name.as_str().len());
    let by_name = || {
        owners
            .iter()
            .min_by_key(|owner| (!has_key(owner), owner.name))
    };
    in_key.or_else(by_name).unwrap_or(&owners[0])
}
