//! Plan records of versions 1 and 2, which hold a whole plan and not its own changes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use crate::records::record::{
    Caveat, ChangeKind, Changes, CodeChange, Digest, Edit, Input, PROVISIONER, PlanSubject, Record,
    RecordedChange, RecordedCode, RecordedValue, Replacement, Salt, Shape,
};
use crate::records::stored_artifact::ArtifactRole;

#[derive(Deserialize)]
pub struct OldRecord {
    version: u32,
    #[serde(flatten)]
    about: PlanSubject,
    reviewed: OldReviewed,
}

#[derive(Deserialize)]
struct OldReviewed {
    salt: Salt,
    ignore: Vec<String>,
    #[serde(default)]
    had_source: bool,
    changes: BTreeMap<Digest, OldChange>,
    /// Aliases, permissions and the like, in full, if the plan replaces a function.
    function_parts: BTreeMap<Digest, OldChange>,
}

#[derive(Deserialize)]
struct OldChange {
    address: String,
    /// The plan's own words, such as `delete,create`.
    action: String,
    /// One digest for a move and an import, which does not tell the old address.
    origin: Option<Digest>,
    before: BTreeMap<String, Digest>,
    after: BTreeMap<String, Shape>,
    /// None for a plan that came as JSON and in version 1. The next two fields serve then.
    inputs: Option<BTreeMap<String, Input>>,
    provisioners: Option<Digest>,
    hidden: Option<Hidden>,
}

#[derive(Deserialize)]
struct Hidden {
    attributes: Vec<String>,
    variables: BTreeMap<String, Digest>,
    /// A digest of the expressions' text, which nothing makes any more.
    source: Option<Digest>,
}

impl From<OldRecord> for Record {
    fn from(old: OldRecord) -> Self {
        let (mut about, reviewed) = (old.about, old.reviewed);
        about.has_chosen_code |=
            old.version == 1 && about.artifacts.values().any(|code| code.pinned);
        let all = || reviewed.changes.values();
        let caveat = if all().all(OldChange::is_comparable) {
            Caveat::WholePlan
        } else {
            Caveat::Incomparable
        };
        let has_inputs = all().any(|change| change.inputs.iter().any(|all| !all.is_empty()));
        let mut changes = Changes::none(reviewed.salt, &reviewed.ignore, reviewed.had_source);
        for (name, artifact) in &about.artifacts {
            // An unknown value may have held the key of an artifact that no known one showed.
            if artifact.role == ArtifactRole::Deployed
                || (artifact.role == ArtifactRole::Unused && has_inputs)
            {
                let to = RecordedCode {
                    sha256: artifact.sha256,
                    version_id: artifact.zip().and_then(|zip| zip.version_id.clone()),
                    sources: None,
                };
                let change = CodeChange { from: None, to };
                changes.code.insert(name.clone(), change);
            }
        }
        for (key, change) in reviewed.changes {
            let change = change.upgrade(&reviewed.salt);
            if change.kind == ChangeKind::Read {
                changes.follow_ups.insert(key, change);
            } else {
                changes.objects.insert(key, change);
            }
        }
        for (key, part) in reviewed.function_parts {
            let mut part = part.upgrade(&reviewed.salt);
            part.kind = ChangeKind::Create;
            for value in part.attributes.values_mut().flat_map(|edit| &mut edit.to) {
                value.from_state = true;
            }
            changes.lost_parts.insert(key, part);
        }
        Self {
            about,
            replaces: Vec::new(),
            changes,
            caveat: Some(caveat),
        }
    }
}

impl OldChange {
    fn is_comparable(&self) -> bool {
        let has_text = self.hidden.iter().any(|hidden| hidden.source.is_some());
        self.origin.is_none() && !has_text
    }

    fn upgrade(mut self, salt: &Salt) -> RecordedChange {
        let (kind, replacement) = match self.action.as_str() {
            _ if self.address.starts_with("output.") => (ChangeKind::Update, None),
            "create" => (ChangeKind::Create, None),
            "delete" => (ChangeKind::Delete, None),
            "forget" => (ChangeKind::Forget, None),
            "read" => (ChangeKind::Read, None),
            "invoke" => (ChangeKind::Invoke, None),
            "delete,create" => (ChangeKind::Update, Some(Replacement::DeleteThenCreate)),
            "create,delete" => (ChangeKind::Update, Some(Replacement::CreateThenDelete)),
            "create,forget" | "forget,create" => {
                (ChangeKind::Update, Some(Replacement::CreateAndForget))
            }
            _ => (ChangeKind::Update, None),
        };
        let mut inputs = self.inputs.take().unwrap_or_else(|| self.listed(salt));
        let empties = [json!(""), json!([]), json!({})].map(|empty| salt.value(&empty));
        let value = |shape: Shape| match shape {
            Shape::Known(digest) if empties.contains(&digest) => None,
            shape => Some(RecordedValue::of(shape)),
        };
        let mut change = RecordedChange::new(self.address, kind);
        change.replacement = replacement;
        change.provisioners = inputs.remove(PROVISIONER);
        let names = self.before.keys().chain(self.after.keys());
        for name in names {
            let from = self.before.get(name).copied().map(Shape::Known);
            let mut to = self.after.get(name).cloned().and_then(value);
            if let Some(to) = &mut to {
                to.input = inputs.get(name).cloned().map(Box::new);
            }
            let is_kept = replacement.is_some() && from.as_ref() == self.after.get(name);
            if is_kept {
                change.kept.extend(to.map(|to| (name.clone(), to)));
            } else {
                let from = from.and_then(value);
                change.attributes.insert(name.clone(), Edit { from, to });
            }
        }
        change
    }

    /// The inputs of a plan that came as JSON, which had one list of variables for all attributes.
    fn listed(&self, salt: &Salt) -> BTreeMap<String, Input> {
        let Some(hidden) = &self.hidden else {
            return BTreeMap::new();
        };
        let input = |name: &String| Input {
            digest: match self.provisioners {
                Some(digest) if name == PROVISIONER => digest,
                _ => salt.text(""),
            },
            variables: hidden.variables.clone(),
            from_json: true,
            reads_artifacts: false,
            doubt: None,
        };
        let entries = self.after.keys().filter(|name| name.starts_with("value."));
        let names = hidden.attributes.iter().chain(entries);
        names.map(|name| (name.clone(), input(name))).collect()
    }
}
