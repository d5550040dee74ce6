//! Finds out which outputs of another stack are sensitive.
//!
//! `terraform_remote_state` drops that mark, so the plan does not say. The other state does. It is
//! read by the tool itself, from an empty configuration with the data source's backend settings.

use std::collections::BTreeMap;
use std::path::Path;

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;

use super::watchdog::PrivateDir;
use super::{Terraform, document};
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::terraform::plan::Plan;
use crate::terraform::secrets::{RemoteStateOutputs, Secrets};
use crate::ui;

#[derive(Deserialize)]
struct RemoteOutput {
    sensitive: bool,
}

impl Terraform {
    /// Gathers a plan's secrets. All the outputs of a state that cannot be read count as secret.
    pub async fn secrets_of(&self, plan: &Plan, mut states: Vec<RemoteStateOutputs>) -> Secrets {
        let mut distinct: Vec<usize> = Vec::new();
        for (index, state) in states.iter().enumerate() {
            let is_new = !distinct
                .iter()
                .any(|seen| states[*seen].is_same_state(state));
            // A plan that changes nothing shows no value.
            if is_new && !plan.is_empty() {
                distinct.push(index);
            }
        }
        let reads = distinct
            .iter()
            .map(|index| self.plain_outputs(&states[*index]));
        let answers = join_all(reads).await;
        for (first, names) in distinct.into_iter().zip(answers) {
            let Some(names) = names.or_log("read another stack's outputs") else {
                ui::note(format!(
                    "Cannot tell which outputs of another stack's {} state are sensitive, so all \
                     are hidden.",
                    states[first].backend
                ));
                continue;
            };
            for index in first..states.len() {
                if states[index].is_same_state(&states[first]) {
                    states[index].plain.clone_from(&names);
                }
            }
        }
        self.with_given(Secrets::of(plan, &states))
    }

    /// The names of the state's outputs that are not sensitive.
    async fn plain_outputs(&self, state: &RemoteStateOutputs) -> Result<Vec<String>> {
        let (dir, engine) = (PrivateDir::new()?, self.engine_path().await?);
        fs_err::write(dir.join("main.tf.json"), backend(state, &self.working_dir))?;
        let run = async |verb: &str, flag: &str| {
            let mut command = self.command_of(&engine);
            command
                .current_dir(dir.join("."))
                .args([verb, flag, "-no-color"]);
            // These are meant for the stack's own backend.
            for name in [
                "TF_DATA_DIR",
                "TF_CLI_ARGS",
                "TF_CLI_ARGS_init",
                "TF_WORKSPACE",
            ] {
                command.env_remove(name);
            }
            command.envs(state.workspace.iter().map(|name| ("TF_WORKSPACE", name)));
            self.output(verb, command).await
        };
        run("init", "-input=false").await?;
        let outputs = document(run("output", "-json").await?);
        // The parser's own message may quote a value.
        let outputs: BTreeMap<String, RemoteOutput> =
            serde_json::from_str(&outputs).map_err(|_| Error::new("cannot read the outputs"))?;
        let plain = outputs.into_iter().filter(|(_, output)| !output.sensitive);
        Ok(plain.map(|(name, _)| name).collect())
    }
}

/// A configuration that has only the backend. `dir` is where its relative paths start.
fn backend(state: &RemoteStateOutputs, dir: &Path) -> String {
    let mut settings = state.config.as_object().cloned().unwrap_or_default();
    if state.backend == "local" {
        for (name, default) in [
            ("path", "terraform.tfstate"),
            ("workspace_dir", "terraform.tfstate.d"),
        ] {
            let path = dir.join(state.config[name].as_str().unwrap_or(default));
            settings.insert(name.to_owned(), path.to_string_lossy().into());
        }
    }
    json!({"terraform": {"backend": {&state.backend: settings}}}).to_string()
}
