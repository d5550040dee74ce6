//! Where each stack keeps its state, and which other stacks' states it reads.

use super::configuration::CALL;
use super::found::{FoundStack, StateLocation};
use super::loaded::values_in;
use super::scope::{ScanScope, to_json};
use super::tree::RepositoryFiles;
use crate::terraform::backend::Backend;
use crate::terraform::evaluate::Value;

/// The stack's own backend.
pub fn backend(tree: &RepositoryFiles, top: &ScanScope, stack: &FoundStack) -> Option<Backend> {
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
    Some(Backend::new(
        top.dir(),
        kind,
        settings,
        stack.workspace.clone(),
    ))
}

/// What the roles' policies must name, if the state is in S3.
pub fn location(backend: &Backend) -> Option<StateLocation> {
    if backend.kind != "s3" {
        return None;
    }
    let setting = |name: &'static str| Some((name, backend.settings[name].as_str()?.to_owned()));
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

/// Each `terraform_remote_state` of a module and of the local modules that it calls.
pub fn read_by(scope: &ScanScope) -> Vec<Backend> {
    let mut found = Vec::new();
    for block in scope.module.blocks() {
        if block.kind() == "terraform_remote_state" {
            for instance in scope.instances(block) {
                let settings = instance.get(block, "config");
                let workspace = match instance.setting(block, "workspace") {
                    Some(name) => Value::to_text(&name),
                    None => None,
                };
                if let Some(kind) = instance.text(block, "backend")
                    && settings.is_object()
                {
                    found.push(Backend::new(instance.dir(), kind, settings, workspace));
                }
            }
        } else if block.keyword == CALL {
            // The instances of a call seldom read different states, and may be very many.
            let callee = scope.instances(block).first().and_then(ScanScope::callee);
            found.extend(callee.iter().flat_map(read_by));
        }
    }
    found
}
