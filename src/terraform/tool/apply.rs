//! Applies a saved plan.

use std::path::PathBuf;

use tokio::sync::watch;

use super::events::{StepAction, TerraformEvent};
use super::process::CommandOrder;
use super::transcript::Transcript;
use super::{SavedPlan, State, Terraform};
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::terraform::secrets::Secrets;
use crate::ui;

/// Terraform began or completed a change to one resource.
#[derive(Clone, Debug)]
pub struct ApplyStep {
    pub address: String,
    /// Never a read.
    pub action: StepAction,
    pub stage: ApplyStepStage,
    /// Left out if it holds a secret.
    pub id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApplyStepStage {
    Started,
    Completed,
}

/// How an apply ended, whether or not it succeeded.
pub struct ApplyEnd {
    pub error: Option<Error>,
    /// Terraform came to its own end, saved state and released its lock.
    pub orderly: bool,
    /// The creates that failed because their name was taken.
    pub collisions: Vec<String>,
    /// The state that it could not write to the backend.
    pub unsaved_state: Option<Vec<u8>>,
}

impl Terraform {
    pub async fn apply(
        &self,
        saved: &SavedPlan,
        orders: watch::Receiver<CommandOrder>,
        mut on_step: impl FnMut(ApplyStep),
    ) -> Result<ApplyEnd> {
        // Not folded as the other steps are, since these lines say what changed.
        ui::note(self.title("apply"));
        let mut command = self.command(["apply", "-json", "-input=false"]);
        // A second try at the same file would hit what the first one made.
        command.env("TG_NO_AUTO_RETRY", "true");
        command
            .args(self.lock_timeout())
            .args(&self.stack.apply_args);
        if self.variables.any_ephemeral() {
            command.args(&saved.inputs).args(self.variable_args());
        }
        if saved.is_encrypted() {
            command.envs(text_variables(saved));
        }
        command.arg(saved.file());

        let makes_secrets = Secrets::are_made_by(&saved.plan);
        let mut transcript = if makes_secrets {
            Transcript::holding_back()
        } else {
            Transcript::default()
        };
        let mut dumped = None;
        let ended = self
            .run(command, Some(orders), |line| {
                if let Some(event) = transcript.take(line, &saved.secrets) {
                    step(&event, &saved.secrets)
                        .into_iter()
                        .for_each(&mut on_step);
                    dumped = event.state.or(dumped.take());
                }
            })
            .await?;

        let unsaved_state: Option<Vec<u8>> = match dumped {
            Some(state) => Some(state.get().into()),
            None => Some(self.errored_state_file())
                .filter(|file| file.exists())
                .and_then(|file| fs_err::read(file).or_log("read the state that was not saved")),
        };
        // What the apply made may be secret too, and only the state knows.
        let mut secrets = saved.secrets.clone();
        let state = match &unsaved_state {
            Some(bytes) => State::parse(String::from_utf8_lossy(bytes).into_owned())
                .or_log("learn the unsaved state's secrets"),
            None if ended.interrupted => None,
            None if ended.succeeded() && !(makes_secrets && transcript.has_free_text(&ended)) => {
                None
            }
            None => self
                .state()
                .await
                .or_log("learn the state's secrets")
                .flatten(),
        };
        if let Some(state) = &state {
            state.add_secrets(&saved.plan, &mut secrets);
        }
        secrets.hide_in_log();
        let said = |phrase: &str| {
            let mut errors = transcript.errors();
            errors.any(|error| error.summary.contains(phrase)) || ended.stderr.contains(phrase)
        };
        let unsaved = said("Failed to persist state") || said("Failed to save state");
        let stuck = said("Error releasing the state lock");
        let explained = ended.code == Some(1) && transcript.errors().next().is_some();
        let finished = ended.succeeded() || (explained && !ended.interrupted);
        let failed = !ended.succeeded() || stuck;
        let collisions = transcript
            .errors()
            .filter(|error| is_collision(&error.summary));
        let collisions = collisions
            .filter_map(|error| error.address.clone())
            .collect();
        if makes_secrets && state.is_none() {
            transcript.withhold(&secrets);
        }
        transcript.print(&ended, &secrets);
        Ok(ApplyEnd {
            error: failed.then(|| self.failure("apply", &transcript, &ended, &secrets)),
            orderly: finished && !unsaved && !stuck,
            collisions,
            unsaved_state,
        })
    }

    /// Where Terraform leaves the state that it could not write to the backend.
    pub fn errored_state_file(&self) -> PathBuf {
        self.working_dir.join("errored.tfstate")
    }
}

/// The plan's text variables as `TF_VAR_*`, since the key that opens the plan may be among them.
/// Older OpenTofu refuses `-var` beside a saved plan.
fn text_variables(saved: &SavedPlan) -> impl Iterator<Item = (String, String)> {
    // Linux starts no program with a variable of over 128 KiB.
    const LONGEST: usize = 100_000;
    let variables = saved.plan.units.iter().flat_map(|unit| &unit.variables);
    variables.filter_map(|(name, value)| {
        let text = value.value().as_str()?.to_owned();
        (text.len() < LONGEST).then(|| (format!("TF_VAR_{name}"), text))
    })
}

fn is_collision(summary: &str) -> bool {
    let summary = summary.to_lowercase().replace(' ', "");
    let phrases = [
        "alreadyexist",
        "alreadyowned",
        "queuenameexists",
        "resourceinuse",
    ];
    phrases.iter().any(|phrase| summary.contains(phrase))
}

fn step(event: &TerraformEvent, secrets: &Secrets) -> Option<ApplyStep> {
    let stage = match event.kind.as_str() {
        "apply_start" => ApplyStepStage::Started,
        "apply_complete" => ApplyStepStage::Completed,
        _ => return None,
    };
    let address = event.address()?;
    // The id of a `random_*` resource is the very value that it made up.
    let made_up = address.split('.').any(|part| part.starts_with("random_"));
    let id = event.hook.as_ref()?.id_value.clone();
    Some(ApplyStep {
        address: address.to_owned(),
        action: event
            .action()
            .filter(|action| *action != StepAction::Read)?,
        stage,
        id: id.filter(|id| !made_up && secrets.scrub(id) == *id),
    })
}
