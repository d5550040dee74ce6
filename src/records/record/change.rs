//! A plan's own changes, as digests. These types are the stored format.

use std::collections::BTreeMap;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::shape::{Digest, Salt, Shape};
use crate::digest::Sha256;
use crate::name::Name;

/// What one plan changes of its own. What it only repeats from waiting merges is left out.
#[derive(Clone, Serialize, Deserialize)]
pub struct Changes {
    pub salt: Salt,
    /// The stack's patterns when the plan was reviewed. Later ones do not count.
    pub ignore: Vec<String>,
    /// Whether the configuration's text was at hand, and not only the plan's JSON.
    pub had_source: bool,
    /// The changes that must be made, by the digest of each object's address.
    pub objects: BTreeMap<Digest, RecordedChange>,
    /// The changes that may follow from those and need not: a late read, or an unknown value that is
    /// worked out again.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub follow_ups: BTreeMap<Digest, RecordedChange>,
    /// The aliases and permissions that Lambda deletes along with a function that is replaced.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub lost_parts: BTreeMap<Digest, RecordedChange>,
    /// The code of each function and layer that the changes deploy.
    pub code: BTreeMap<Name, CodeChange>,
}

/// The change to one resource, output, data source or provider action.
#[derive(Clone, Serialize, Deserialize)]
pub struct RecordedChange {
    /// For people; secrets in it are hidden.
    pub address: String,
    pub kind: ChangeKind,
    /// A create and a removal list every attribute that is set, and an update those that change.
    pub attributes: BTreeMap<String, Edit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replacement: Option<Replacement>,
    /// The attributes that a replacement gives the new object unchanged.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kept: BTreeMap<String, RecordedValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<OldAddress>,
    /// A digest of what the object is imported as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub import: Option<Digest>,
    /// What the provisioners that it runs are made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provisioners: Option<Input>,
    /// It undoes a waiting merge, so Terraform's own plan did not show it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub takes_back: bool,
}

/// What happens to an object. A replacement, a move and an import are updates with more to them,
/// and so is every change of an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Create,
    Update,
    Delete,
    Forget,
    Read,
    Invoke,
}

/// Whether and how an update makes a new object in place of the old one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Replacement {
    DeleteThenCreate,
    CreateThenDelete,
    CreateAndForget,
    /// It changes an object that a waiting merge creates, so no plan could tell whether that forces
    /// a replacement.
    Possible,
    /// It takes back a waiting merge's replacement. If that was applied, the object is replaced
    /// again.
    Withdrawn,
}

/// The address that an object is moved from.
#[derive(Clone, Serialize, Deserialize)]
pub struct OldAddress {
    pub key: Digest,
    pub address: String,
}

/// The two ends of one attribute's change. An end that is missing is null or empty.
#[derive(Clone, Serialize, Deserialize)]
pub struct Edit {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<RecordedValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<RecordedValue>,
}

/// A value as far as a plan knew it.
#[derive(Clone, Serialize, Deserialize)]
pub struct RecordedValue {
    pub shape: Shape,
    /// What the configuration makes it from, where the shape alone is not enough to review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Box<Input>>,
    /// It was read from the state, so a plan that has to set it again may not know it yet.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub from_state: bool,
}

/// What one unknown attribute, or a resource's provisioners, are made from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Input {
    pub digest: Digest,
    /// The root variables that were looked at, so that a refusal can name the one that changed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, Digest>,
    /// It comes from a plan's JSON, so the digest does not cover the variables.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub from_json: bool,
    /// Whether it may hold the key or hash of an artifact.
    #[serde(skip)]
    pub reads_artifacts: bool,
    /// Why the digest is of the whole configuration, if it is.
    #[serde(skip)]
    pub doubt: Option<String>,
}

/// The two ends of the change to one function's or layer's code.
#[derive(Clone, Serialize, Deserialize)]
pub struct CodeChange {
    /// What it may overwrite: two after a failed apply, and none before the first deploy. If it is
    /// not given, the attributes hold the old key as it is, and their check covers it.
    pub from: Option<Vec<RecordedCode>>,
    pub to: RecordedCode,
}

/// One zip or image.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedCode {
    pub sha256: Sha256,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version_id: Option<String>,
    /// The digest of its sources, if that covers all that goes into it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sources: Option<String>,
}

impl Changes {
    /// No changes, for a stack with this salt and these patterns.
    pub fn none(salt: Salt, ignore: &[String], had_source: bool) -> Self {
        Self {
            salt,
            ignore: ignore.to_vec(),
            had_source,
            objects: BTreeMap::new(),
            follow_ups: BTreeMap::new(),
            lost_parts: BTreeMap::new(),
            code: BTreeMap::new(),
        }
    }

    /// Whether nothing has to be done. Follow-ups do not count.
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.code.is_empty()
    }

    /// Whether any change moves or imports an object. A plan that lacks such a change does not show
    /// it being undone.
    pub fn relocate(&self) -> bool {
        let mut changes = self.objects.values();
        changes.any(|change| change.moved_from.is_some() || change.import.is_some())
    }

    /// Whether one of the changes is to the object at this address, or moves it away.
    pub fn touch(&self, key: Digest) -> bool {
        let mut moves = self.objects.values().flat_map(|change| &change.moved_from);
        self.objects.contains_key(&key) || moves.any(|old| old.key == key)
    }
}

impl RecordedChange {
    /// A change with no attributes yet.
    pub fn new(address: String, kind: ChangeKind) -> Self {
        Self {
            address,
            kind,
            attributes: BTreeMap::new(),
            replacement: None,
            kept: BTreeMap::new(),
            moved_from: None,
            import: None,
            provisioners: None,
            takes_back: false,
        }
    }

    /// Whether it leaves no object in the state.
    pub fn removes(&self) -> bool {
        matches!(self.kind, ChangeKind::Delete | ChangeKind::Forget)
    }

    /// Whether it makes or destroys an object, which is when provisioners run.
    pub fn runs_provisioners(&self) -> bool {
        matches!(self.kind, ChangeKind::Create | ChangeKind::Delete) || self.replacement.is_some()
    }
}

impl Replacement {
    /// Whether Terraform's plan showed it, so that it has to be made.
    pub fn is_shown(self) -> bool {
        !matches!(self, Self::Possible | Self::Withdrawn)
    }
}

impl RecordedValue {
    /// A value that has only a shape.
    pub fn of(shape: Shape) -> Self {
        Self {
            shape,
            input: None,
            from_state: false,
        }
    }

    /// Whether the provider works it out, as with `last_modified` or a new `arn`.
    pub fn is_computed(&self) -> bool {
        !self.shape.is_known() && self.input.is_none()
    }

    /// Whether the provider has chosen it or is going to, so that a new object may have another.
    pub fn is_providers_choice(&self) -> bool {
        self.is_computed() || (self.from_state && self.input.is_none())
    }

    /// Its input, if it is written in the configuration and was not known at review.
    pub fn unknown_input(&self) -> Option<&Input> {
        if self.shape.is_known() {
            return None;
        }
        self.input.as_deref()
    }

    /// Whether two records mean one value: the same known parts, and the same inputs to the rest.
    pub fn is_same(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|value| value.unknown_input().map(Input::identity));
        self.shape == other.shape && ours == theirs
    }
}

impl Input {
    /// All that must be equal for two inputs to give one value.
    pub fn identity(&self) -> (Digest, Option<&BTreeMap<String, Digest>>) {
        (self.digest, self.from_json.then_some(&self.variables))
    }
}

impl RecordedCode {
    /// Whether both have the same bytes or the same sources. A build need not give the same bytes
    /// twice.
    pub fn is_same(&self, other: &Self) -> bool {
        self.sha256 == other.sha256 || (self.sources.is_some() && self.sources == other.sources)
    }
}
