//! Where each stack keeps its state, and which other stacks' states it reads.

use serde_json::Value as Json;

use super::configuration::CALL;
use super::found::{FoundStack, StateLocation};
use super::loaded::values_in;
use super::scope::{Scope, to_json};
use super::tree::RepositoryFiles;
use crate::config::absolute;
use crate::terraform::evaluate::Value;

/// The settings that say which state a backend holds, in any kind of backend.
const NAMING: [&str; 9] = [
    "address",
    "bucket",
    "container_name",
    "key",
    "organization",
    "path",
    "prefix",
    "storage_account_name",
    "workspaces",
];

/// One workspace of a backend.
pub struct Backend {
    kind: String,
    settings: Json,
    workspace: String,
}

impl Backend {
    /// The stack's own backend.
    pub fn of(tree: &RepositoryFiles, top: &Scope, stack: &FoundStack) -> Option<Self> {
        let (kind, mut settings) = match (top.stack.unit, top.module.backend()) {
            (Some((_, unit)), _) => {
                let block = to_json(unit.remote_state.as_ref()?);
                (
                    block["backend"].as_str()?.to_owned(),
                    block["config"].clone(),
                )
            }
            (None, Some(block)) => {
                let kind = block
                    .labels
                    .first()
                    .map_or("remote", |label| label.as_str());
                let settings = top.instance.evaluation().body(&block.body, &|_| true);
                (kind.to_owned(), to_json(&settings))
            }
            (None, None) => ("local".to_owned(), serde_json::json!({})),
        };
        let all = settings.as_object_mut()?;
        for given in &stack.backend_config {
            match given.split_once('=') {
                Some((name, value)) => all.extend([(name.to_owned(), value.into())]),
                None => {
                    let values = values_in(tree, given.as_ref(), &mut Vec::new());
                    all.extend(
                        values
                            .iter()
                            .map(|(name, value)| (name.clone(), to_json(value))),
                    );
                }
            }
        }
        Some(Self::new(top, kind, settings, stack.workspace.clone()))
    }

    fn new(scope: &Scope, kind: String, mut settings: Json, workspace: Option<String>) -> Self {
        if kind == "local" {
            let path = settings["path"].as_str().unwrap_or("terraform.tfstate");
            settings["path"] = absolute(scope.dir(), path).to_string_lossy().into();
        }
        // It is a block in a backend, and an object in a data source.
        if let Some(workspaces) = settings["workspaces"].get(0).cloned() {
            settings["workspaces"] = workspaces;
        }
        let workspace = workspace.unwrap_or("default".into());
        Self {
            kind,
            settings,
            workspace,
        }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_named = NAMING.iter().any(|name| !self.settings[name].is_null());
        let is_same = |name: &&str| match (self.settings.get(name), other.settings.get(name)) {
            // A bucket is often computed, or given to `init`. The key then tells enough.
            (None | Some(Json::Null), _) | (_, None | Some(Json::Null)) if *name == "bucket" => {
                !self.settings["key"].is_null()
            }
            (Some(Json::Null), _) => false,
            (own, others) => own == others,
        };
        is_named
            && self.kind == other.kind
            && self.workspace == other.workspace
            && NAMING.iter().all(is_same)
    }

    /// What the roles' policies must name, if it is in S3.
    pub fn location(&self) -> Option<StateLocation> {
        if self.kind != "s3" {
            return None;
        }
        let setting = |name: &'static str| Some((name, self.settings[name].as_str()?.to_owned()));
        let others = ["workspace_key_prefix", "dynamodb_table"]
            .into_iter()
            .filter_map(setting);
        Some(
            [setting("bucket")?, setting("key")?]
                .into_iter()
                .chain(others)
                .collect(),
        )
    }
}

/// Each `terraform_remote_state` of a module and of the local modules that it calls.
pub fn read_by(scope: &Scope) -> Vec<Backend> {
    let mut found = Vec::new();
    for block in scope.module.blocks() {
        if block.kind() == "terraform_remote_state" {
            for instance in scope.instances(block) {
                let settings = instance.get(block, "config");
                let workspace = match instance.setting(block, "workspace") {
                    Some(name) => Value::to_text(&name),
                    None => None,
                };
                if let Some(kind) = instance
                    .text(block, "backend")
                    .filter(|_| settings.is_object())
                {
                    found.push(Backend::new(&instance, kind, settings, workspace));
                }
            }
        } else if block.keyword == CALL {
            // The instances of a call seldom read different states, and may be very many.
            let callee = scope.instances(block).first().and_then(Scope::callee);
            found.extend(callee.iter().flat_map(read_by));
        }
    }
    found
}
