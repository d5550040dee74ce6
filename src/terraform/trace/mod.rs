//! Finds all that a stack's plan is made from, so that a stack with no change can be skipped.
//!
//! It reads the checkout and runs nothing. A missed change is far worse than a needless plan, so
//! whatever cannot be followed for certain makes the stack untraced.
//!
//! The history keeps the digests, so they are a stored format. That of each kind of input is the
//! SHA-256 of a JSON object without spaces, from each input's name, in sorted order, to a text that
//! changes when the input does. `tests.rs` has golden values.

mod files;
mod modules;
mod remote;
mod settings;
mod states;
mod terragrunt;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub use states::RemoteState;
pub use terragrunt::UnitSettings;

use super::backend::Backend;
use super::config::SourceFile;
use super::evaluate::{ARTIFACTS_VARIABLE, Disk, EvaluationFindings, Log};
use super::tool::flag_values;
use crate::config::{Project, Stack, Tool, absolute, relative, repository_root};
use crate::digest::Sha256;

/// The kinds of input, worded to be followed by "changed".
const FOLDER: &str = "its folder";
const SETTINGS: &str = "its settings";
const ENVIRONMENT: &str = "an environment variable";
const VARIABLE_FILE: &str = "a variable file";
const BACKEND_FILE: &str = "a backend file";
const READ_FILE: &str = "a file that it reads";
const TERRAGRUNT_FILE: &str = "a Terragrunt file";
const WATCHED: &str = "a file in its `watch`";

/// Besides `TF_VAR_*` and `TF_CLI_ARGS*`, these change what is planned or where.
const ENVIRONMENT_NAMES: [&str; 3] = ["AWS_DEFAULT_REGION", "AWS_REGION", "TF_WORKSPACE"];

pub struct Trace {
    /// A digest for each kind of input that the stack has. They have no salt, and may be of secrets.
    pub digests: BTreeMap<String, Sha256>,
    /// Why equal digests do not prove an equal plan, if they do not.
    pub untraced: Option<String>,
    pub artifacts: ArtifactUse,
    /// The folders of a Terragrunt unit's `dependency` blocks.
    pub dependencies: Vec<PathBuf>,
    /// Where it keeps its state. None if that cannot be told.
    pub backend: Option<Backend>,
    pub remote_states: Vec<RemoteState>,
}

/// Which functions and layers a stack takes from lambdaseal.
#[derive(Debug, PartialEq, Eq)]
pub enum ArtifactUse {
    /// It looks these up by name, and no others.
    Named(BTreeSet<String>),
    /// It uses the whole map, or a name that cannot be told.
    Any,
}

type TraceEnvironment = BTreeMap<String, String>;

pub fn trace(project: &Project, stack: &Stack) -> Trace {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let environment = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
    let repository = repository_root(&project.root).unwrap_or_else(|| project.root.clone());
    trace_in(&repository, stack, &environment.collect())
}

fn trace_in(repository: &Path, stack: &Stack, environment: &TraceEnvironment) -> Trace {
    let mut tracer = Tracer {
        repository,
        stack,
        environment,
        found: TraceFindings::default(),
    };
    tracer.settings();
    tracer.path(FOLDER, &stack.dir);
    stack.watch.iter().for_each(|path| tracer.watched(path));
    let has = |name: &str| stack.dir.join(name).exists();
    let is_unit = stack.tool.map_or(
        has("terragrunt.hcl") || has("terragrunt.hcl.json"),
        |tool| tool == Tool::Terragrunt,
    );
    if is_unit {
        tracer.unit();
    } else {
        tracer.root_module(&stack.dir, None);
    }
    let trace = tracer.found.finish(is_unit);
    let reason = trace.untraced.as_deref();
    let untraced = reason.map(|why| format!("; it cannot be traced, because {why}"));
    tracing::debug!(
        "`{}` has the inputs {:?} and the artifacts {:?}{}",
        stack.name,
        trace.digests.keys(),
        trace.artifacts,
        untraced.unwrap_or_default()
    );
    trace
}

struct Tracer<'a> {
    repository: &'a Path,
    stack: &'a Stack,
    environment: &'a TraceEnvironment,
    found: TraceFindings,
}

#[derive(Default)]
struct TraceFindings {
    /// By kind and then by name, a text that changes when the input does.
    inputs: BTreeMap<String, BTreeMap<String, String>>,
    untraced: Option<String>,
    /// The paths that arguments have named, each of which is read once.
    named: BTreeSet<PathBuf>,
    /// Some of the configuration was not seen, so anything may be in it.
    is_partial: bool,
    artifacts: BTreeSet<String>,
    uses_all_artifacts: bool,
    mentions_variable: bool,
    mentions_handoff: bool,
    dependencies: BTreeSet<PathBuf>,
    /// Each backend that its files name, or None for one that cannot be told.
    backends: Vec<Option<Backend>>,
    remote_states: Vec<RemoteState>,
}

impl TraceFindings {
    fn add(&mut self, kind: &str, name: &str, state: &str) {
        let inputs = self.inputs.entry(kind.to_owned()).or_default();
        inputs.insert(name.to_owned(), state.to_owned());
    }

    /// The first reason is kept, and any other is only logged.
    fn untraced(&mut self, reason: impl Into<String>) {
        let reason = reason.into();
        if *self.untraced.get_or_insert_with(|| reason.clone()) != reason {
            tracing::debug!("one more reason why the stack cannot be traced: {reason}");
        }
    }

    fn unseen(&mut self, reason: impl Into<String>) {
        self.is_partial = true;
        self.untraced(reason);
    }

    fn saw(&mut self, file: &SourceFile) {
        self.mentions_variable |= file.text.contains(ARTIFACTS_VARIABLE);
        self.mentions_handoff |= file.text.contains(".lambdaseal");
    }

    fn finish(self, is_unit: bool) -> Trace {
        let may_use_any = self.uses_all_artifacts
            || (self.is_partial && (is_unit || self.mentions_variable))
            // A path that cannot be told may be that of a file with artifacts.
            || (self.untraced.is_some() && self.mentions_handoff);
        let digest = |(kind, inputs)| (kind, Sha256::of(serde_json::json!(inputs).to_string()));
        Trace {
            digests: self.inputs.into_iter().map(digest).collect(),
            untraced: self.untraced,
            artifacts: if may_use_any {
                ArtifactUse::Any
            } else {
                ArtifactUse::Named(self.artifacts)
            },
            dependencies: self.dependencies.into_iter().collect(),
            backend: only_backend(self.backends),
            remote_states: self.remote_states,
        }
    }
}

/// None if the files disagree, as when a unit overrides the backend of a file that it includes.
fn only_backend(backends: Vec<Option<Backend>>) -> Option<Backend> {
    let mut backends = backends.into_iter();
    let first = backends.next()??;
    let is_same = |other: Option<Backend>| other.is_some_and(|other| other.is_certainly(&first));
    backends.all(is_same).then_some(first)
}

impl<'a> Tracer<'a> {
    /// The workspace that the stack or the environment chooses.
    fn workspace(&self) -> Option<&'a str> {
        let chosen = self.stack.workspace.as_ref();
        let chosen = chosen.or(self.environment.get("TF_WORKSPACE"));
        chosen.map(String::as_str).filter(|name| !name.is_empty())
    }

    fn settings(&mut self) {
        let stack = self.stack;
        let settings = settings::text(stack, self.repository);
        self.found.add(SETTINGS, "", &settings);

        let has_flag = |args: &[String], flag: &str| {
            let mut names = args.iter().filter_map(|arg| arg.split('=').next());
            names.any(|name| name.trim_start_matches('-') == flag)
        };
        for (args, flag) in [(&stack.plan_args, "replace"), (&stack.init_args, "upgrade")] {
            if has_flag(args, flag) {
                self.found.untraced(format!("it is run with `-{flag}`"));
            }
        }
        let passed = flag_values(&stack.init_args, &["backend-config"]).into_iter();
        let backend = stack.backend_config.iter().map(String::as_str);
        for setting in backend.chain(passed.map(|(_, value)| value)) {
            if stack.dir.join(setting).is_file() {
                self.path(BACKEND_FILE, &stack.dir.join(setting));
            }
        }
        for (name, value) in self.environment {
            let is_arguments = name.starts_with("TF_CLI_ARGS");
            if is_arguments || ENVIRONMENT_NAMES.contains(&name.as_str()) {
                self.found.add(ENVIRONMENT, name, value);
            }
            let flags = ["-var", "-backend-config", "-replace", "-upgrade"];
            if let Some(flag) = flags
                .iter()
                .find(|flag| is_arguments && value.contains(*flag))
            {
                self.found.unseen(format!("`{name}` passes `{flag}`"));
            }
        }
    }

    /// A path as digests and reasons give it, which is the same in every checkout.
    fn show(&self, path: &Path) -> String {
        relative(&absolute(&self.stack.dir, path), self.repository)
    }

    fn disk(&self, working_dir: &Path) -> Disk {
        let folders = [self.repository, &self.stack.dir, working_dir];
        Disk::new(working_dir.to_owned(), folders.map(Path::to_owned).into())
    }

    /// Takes in what an evaluation has read and come across.
    fn evaluated(&mut self, disk: &Disk, log: &Log, findings: EvaluationFindings) {
        for (path, contents) in disk.reads() {
            let name = self.show(&path);
            self.found.add(READ_FILE, &name, &contents.digest());
        }
        self.found.artifacts.extend(log.artifacts.take());
        if let Some(doubt) = findings.doubt {
            self.found.unseen(self.without_checkout(&doubt));
        }
        if let Some(reason) = log.unrepeatable.take() {
            self.found.untraced(reason);
        }
    }

    fn without_checkout(&self, reason: &str) -> String {
        reason.replace(&format!("{}/", self.repository.display()), "")
    }
}
