//! The lines that `plan -json` and `apply -json` write.
//!
//! Progress is worded here from addresses alone. Terraform's own messages hold ids and outputs,
//! either of which may be a secret.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::diagnostic::Diagnostic;
use super::version::ToolVersion;

#[derive(Debug, Deserialize)]
pub struct TerraformEvent {
    #[serde(rename = "type", default)]
    pub kind: String,
    #[serde(rename = "@message")]
    message: String,
    pub hook: Option<Hook>,
    pub diagnostic: Option<Diagnostic>,
    /// The whole state, when Terraform could write it neither to the backend nor to disk.
    pub state: Option<Box<RawValue>>,
}

#[derive(Debug, Deserialize)]
pub struct Hook {
    pub resource: Option<HookResource>,
    #[serde(default)]
    action: serde_json::Value,
    pub id_value: Option<String>,
    elapsed_seconds: Option<f64>,
    output: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct HookResource {
    pub addr: String,
}

/// What Terraform does to one object in one step. A replacement is a delete and a create.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum StepAction {
    Create,
    Update,
    Delete,
    Read,
    /// Any other word, which a journal stores as Terraform wrote it.
    Other(String),
}

impl From<String> for StepAction {
    fn from(word: String) -> Self {
        match word.as_str() {
            "create" => Self::Create,
            "update" => Self::Update,
            "delete" => Self::Delete,
            "read" => Self::Read,
            _ => Self::Other(word),
        }
    }
}

impl From<StepAction> for String {
    fn from(action: StepAction) -> Self {
        match action {
            StepAction::Create => "create".into(),
            StepAction::Update => "update".into(),
            StepAction::Delete => "delete".into(),
            StepAction::Read => "read".into(),
            StepAction::Other(word) => word,
        }
    }
}

impl TerraformEvent {
    /// None for a line that is not an event, such as the output of a Terragrunt hook.
    pub fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }

    pub fn address(&self) -> Option<&str> {
        Some(&self.hook.as_ref()?.resource.as_ref()?.addr)
    }

    pub fn action(&self) -> Option<StepAction> {
        Some(self.hook.as_ref()?.action.as_str()?.to_owned().into())
    }

    pub fn version(&self) -> Option<ToolVersion> {
        (self.kind == "version").then(|| ToolVersion::parse(&self.message))?
    }

    /// Whether its progress is a line that a provisioner printed.
    pub fn is_provisioner_output(&self) -> bool {
        self.kind == "provision_progress"
    }

    /// A line for the log, still to be masked.
    pub fn progress(&self) -> Option<String> {
        if matches!(self.kind.as_str(), "version" | "change_summary") {
            return Some(self.message.clone());
        }
        let (hook, address) = (self.hook.as_ref()?, self.address()?);
        let (doing, done) = match self.action() {
            Some(StepAction::Create) => ("creating", "created"),
            Some(StepAction::Update) => ("updating", "updated"),
            Some(StepAction::Delete) => ("destroying", "destroyed"),
            Some(StepAction::Read) => ("reading", "read"),
            _ => ("changing", "changed"),
        };
        let seconds = hook.elapsed_seconds.unwrap_or_default();
        let news = match self.kind.as_str() {
            "refresh_start" => "refreshing".to_owned(),
            "apply_start" => doing.to_owned(),
            "apply_progress" => format!("still {doing} after {seconds:.0}s"),
            "apply_complete" => format!("{done} in {seconds:.0}s"),
            "apply_errored" => format!("failed after {seconds:.0}s"),
            "provision_start" => "running a provisioner".to_owned(),
            "provision_progress" => hook.output.clone()?,
            "provision_errored" => "its provisioner failed".to_owned(),
            _ => return None,
        };
        Some(format!("{address}: {news}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_shows_no_id_output_or_state() {
        let progress = |line: &str| TerraformEvent::parse(line).unwrap().progress();
        let complete = r#"{"@message":"a.b: done [id=hunter2]","type":"apply_complete","hook":
            {"resource":{"addr":"a.b"},"action":"create","id_value":"hunter2","elapsed_seconds":3}}"#;
        assert_eq!(progress(complete).unwrap(), "a.b: created in 3s");
        let outputs = r#"{"@message":"Outputs: 1","type":"outputs","outputs":{"a":{"value":"x"}}}"#;
        assert_eq!(progress(outputs), None);
        let dump = r#"{"@message":"Emergency state dump","type":"log","state":{"serial":1}}"#;
        assert_eq!(progress(dump), None);
    }
}
