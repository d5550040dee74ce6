//! Which state a stack keeps, and which others it reads.

use std::path::Path;

use serde_json::{Value as Json, json};

use super::Tracer;
use crate::terraform::backend::Backend;
use crate::terraform::config::Block;
use crate::terraform::evaluate::{ModuleInstance, Value, to_json};
use crate::terraform::tool::flag_values;

/// A data source that reads the outputs of another state.
pub struct RemoteState {
    pub address: String,
    /// None if it cannot be told.
    pub backend: Option<Backend>,
}

impl Tracer<'_> {
    /// Notes the backend of a root module that Terraform runs in the stack's own folder.
    pub(super) fn module_backend(&mut self, root: &ModuleInstance<'_>) {
        let backend = match root.module.backend() {
            Some(block) => {
                let label = block.labels.first();
                let kind = label.map_or("remote", |label| label.as_str());
                let settings = root.evaluation().body(&block.body, &|_| true);
                self.own_backend(kind, to_json(&settings))
            }
            None => self.own_backend("local", json!({})),
        };
        self.found.backends.push(backend);
    }

    /// Notes the backend of a Terragrunt `remote_state` block.
    pub(super) fn unit_backend(&mut self, block: &Value) {
        let block = to_json(block);
        let kind = block["backend"].as_str();
        let backend = kind.and_then(|kind| self.own_backend(kind, block["config"].clone()));
        self.found.backends.push(backend);
    }

    /// Completes a backend with the settings that are given to `init`.
    fn own_backend(&mut self, kind: &str, mut settings: Json) -> Option<Backend> {
        let (stack, all) = (self.stack, settings.as_object_mut()?);
        let passed = flag_values(&stack.init_args, &["backend-config"]).into_iter();
        let given = stack.backend_config.iter().map(String::as_str);
        for setting in given.chain(passed.map(|(_, value)| value)) {
            match setting.split_once('=') {
                Some((name, value)) => all.extend([(name.to_owned(), value.into())]),
                None => all.extend(self.settings_in(&stack.dir.join(setting))?),
            }
        }
        let workspace = self.workspace().map(str::to_owned);
        Some(Backend::new(&stack.dir, kind.into(), settings, workspace))
    }

    /// Notes what a block reads, if it is a data source for another state.
    pub(super) fn remote_state(&mut self, block: &Block, arguments: &Value) {
        let read = match block.kind() {
            "terraform_remote_state" => read_by_terraform,
            "tfe_outputs" => read_by_tfe,
            _ => return,
        };
        self.found.remote_states.push(RemoteState {
            address: block.address.clone(),
            backend: read(&self.stack.dir, to_json(arguments)),
        });
    }
}

fn read_by_terraform(dir: &Path, arguments: Json) -> Option<Backend> {
    let workspace = match arguments.get("workspace") {
        Some(name) => Some(name.as_str()?.to_owned()),
        None => None,
    };
    let kind = arguments["backend"].as_str()?.to_owned();
    let settings = arguments["config"].as_object()?.clone();
    Some(Backend::new(dir, kind, settings.into(), workspace))
}

fn read_by_tfe(dir: &Path, arguments: Json) -> Option<Backend> {
    let (organization, name) = (&arguments["organization"], &arguments["workspace"]);
    let settings = json!({"organization": organization, "workspaces": {"name": name}});
    Some(Backend::new(dir, "remote".into(), settings, None))
}
