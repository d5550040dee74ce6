//! The error that a runtime reports, and the facts that our own loaders add to it.

use serde::Deserialize;

use crate::log::OrLog as _;

/// An error as a runtime reports it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RuntimeError {
    pub(super) error_type: String,
    pub(super) error_message: String,
    /// Only our own loaders add this.
    pub(super) diagnosis: Diagnosis,
}

impl RuntimeError {
    /// Empty if it is not in the usual form, since a `bootstrap` may send anything.
    pub fn parse(json: &str) -> Self {
        let error = serde_json::from_str(json).or_log("read the runtime's error");
        error.unwrap_or_default()
    }

    /// Whether the code made a request through the stand-in for the AWS SDK.
    pub fn lacked_sdk(&self) -> bool {
        !self.diagnosis.sdk_calls.is_empty()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Diagnosis {
    pub cause: LoadErrorCause,
    /// The modules that were not found.
    pub modules: Vec<String>,
    /// Whether one of them is part of the language's standard library.
    pub standard: bool,
    /// Of the error, and of those that led to it.
    pub messages: Vec<String>,
    /// What the shipped code was doing, in each frame of the error's stack.
    pub steps: Vec<FrameActivity>,
    /// Whether the handler's file has the handler's name anywhere in it.
    pub mentions_handler: bool,
    /// The variables that the function's own code asked for and did not get.
    pub unset: Vec<String>,
    /// The same for its dependencies, which ask for many that nobody sets.
    pub unset_in_dependencies: Vec<String>,
    /// Calls to the stand-in for the AWS SDK.
    pub sdk_calls: Vec<String>,
    /// Places outside the zip and its layers where the code looked for modules.
    pub searched: Vec<String>,
}

impl Diagnosis {
    /// Whether the code chose what to load, so that under other conditions it may not have failed.
    pub fn made_a_choice(&self) -> bool {
        let is_choice =
            |step: &FrameActivity| matches!(step, FrameActivity::Branch | FrameActivity::Computed);
        match self.cause {
            LoadErrorCause::Handler => self.mentions_handler,
            LoadErrorCause::Module if !self.searched.is_empty() => true,
            _ => self.steps.iter().any(is_choice),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum LoadErrorCause {
    Module,
    Handler,
    Syntax,
    Native,
    #[default]
    Other,
}

/// What one frame of a stack was doing. Each loader asks its language's own parser.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum FrameActivity {
    /// An import of a written name that runs whenever its file does, as `import yaml`.
    Import,
    /// Any other code that always runs, as `tracer = Tracer()`.
    Call,
    /// Code that runs only under a condition, as in `if not stage: import dotenv`.
    Branch,
    /// An import of a name that is worked out, as `require("./config/" + stage)`.
    Computed,
}
