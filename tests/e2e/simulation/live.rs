//! What a stack holds, read from Terraform's state and the zips, and how a job changed it.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::service::{self, Attributes, Described, ID, SCRATCH};
use super::shown::Action;
use crate::rig::Repository;

/// The start of every value that someone sets by hand.
pub const BY_HAND: &str = "by hand";
/// Stands for the id of an object that no longer exists.
pub const OLD_ID: &str = "GONE";

static UUID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").unwrap());

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub id: String,
    pub is_tainted: bool,
    /// As the state has them, and as a diff shows them.
    pub values: Attributes,
    /// As a commit describes them: the code in place of a zip's key, and [`ID`] in place of an id.
    pub meaning: Attributes,
}

/// A stack's objects and outputs, by address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Live(BTreeMap<String, Object>);

/// The code in each zip that has been read, by its key.
pub type Zips = HashMap<String, String>;

/// What a job did to one object.
#[derive(Clone, Debug)]
pub struct Change {
    pub address: String,
    pub moved_from: Option<String>,
    pub before: Option<Object>,
    pub after: Option<Object>,
}

impl Live {
    pub fn read(repo: &Repository, stack: &str, zips: &mut Zips) -> Self {
        let in_state = repo.objects(stack);
        let id_in_words = |found: &Captures| {
            let exists = in_state.values().any(|object| object.id == found[0]);
            if exists { ID } else { OLD_ID }
        };
        let mut objects = BTreeMap::new();
        for (address, object) in &in_state {
            let (mut values, mut meaning) = (Attributes::new(), Attributes::new());
            for (name, value) in [
                ("input", &object.input),
                ("triggers_replace", &object.triggers_replace),
            ] {
                let Some(text) = value.as_str() else {
                    continue;
                };
                let meant = if service::is_function(address) {
                    let code = zips.entry(text.into());
                    code.or_insert_with(|| service::code_in_zip(repo, text))
                        .clone()
                } else {
                    UUID.replace_all(text, id_in_words).into_owned()
                };
                values.insert(name.into(), text.into());
                meaning.insert(name.into(), meant);
            }
            let (id, is_tainted) = (object.id.clone(), object.is_tainted);
            objects.insert(
                address.clone(),
                Object {
                    id,
                    is_tainted,
                    values,
                    meaning,
                },
            );
        }
        for (name, output) in repo.state(stack)["outputs"]
            .as_object()
            .into_iter()
            .flatten()
        {
            let values =
                Attributes::from([("input".into(), output["value"].as_str().unwrap().into())]);
            let output = Object {
                id: name.clone(),
                is_tainted: false,
                meaning: values.clone(),
                values,
            };
            objects.insert(format!("output.{name}"), output);
        }
        Self(objects)
    }

    /// The addresses at which the stack is not as described. A tainted object never is.
    pub fn unlike(&self, described: &Described) -> Vec<String> {
        let meaning = |(address, object): (&String, &Object)| {
            let mut attributes = object.meaning.clone();
            if object.is_tainted {
                attributes.insert("tainted".into(), "true".into());
            }
            (address.clone(), attributes)
        };
        service::differences(&self.0.iter().map(meaning).collect(), described)
    }

    pub fn addresses(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub fn was_changed_by_hand(&self, address: &str) -> bool {
        let input = self
            .0
            .get(address)
            .and_then(|object| object.values.get("input"));
        input.is_some_and(|input| input.starts_with(BY_HAND))
    }

    pub fn has_scratch(&self) -> bool {
        self.0.contains_key(SCRATCH)
    }

    fn address_of(&self, id: &str) -> Option<&String> {
        let found = self.0.iter().find(|(_, object)| object.id == id);
        found.map(|(address, _)| address)
    }

    /// An object that keeps its id under another address has moved.
    pub fn changes_since(&self, earlier: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        for (address, after) in &self.0 {
            let old_address = earlier.address_of(&after.id).unwrap_or(address);
            let before = earlier.0.get(old_address);
            let is_same =
                before.is_some_and(|before| before.id == after.id && before.values == after.values);
            if !is_same || old_address != address {
                changes.push(Change {
                    address: address.clone(),
                    moved_from: (old_address != address).then(|| old_address.clone()),
                    before: before.cloned(),
                    after: Some(after.clone()),
                });
            }
        }
        for (address, before) in &earlier.0 {
            if !self.0.contains_key(address) && self.address_of(&before.id).is_none() {
                changes.push(Change {
                    address: address.clone(),
                    moved_from: None,
                    before: Some(before.clone()),
                    after: None,
                });
            }
        }
        changes
    }
}

impl Change {
    pub fn action(&self) -> Action {
        match (&self.before, &self.after) {
            (None, _) => Action::Create,
            (_, None) => Action::Destroy,
            (Some(before), Some(after)) if before.id != after.id => Action::Replace,
            _ => Action::Update,
        }
    }

    /// Its address, and the one that it was moved from.
    pub fn addresses(&self) -> impl Iterator<Item = &String> {
        [&self.address].into_iter().chain(&self.moved_from)
    }

    /// The attributes that got another value. A create or a destroy changes them all.
    pub fn attributes(&self) -> Vec<&String> {
        let [before, after] =
            [&self.before, &self.after].map(|side| side.as_ref().map(|object| &object.values));
        let names = after.or(before).unwrap().keys();
        let differs = |name: &&String| {
            before.and_then(|values| values.get(*name))
                != after.and_then(|values| values.get(*name))
        };
        names.filter(differs).collect()
    }
}
