//! Runs Terraform, OpenTofu or Terragrunt on one stack.

mod apply;
pub mod cancel;
mod credentials;
mod diagnostic;
mod events;
mod facts;
mod interrupt;
mod lock;
mod lookup;
mod planning;
mod process;
mod program;
mod provider_cache;
mod remote_state;
mod repair;
mod state;
mod transcript;
mod variables;
mod version;
mod watchdog;
mod working_dir;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tokio::process::Command;
use tokio::sync::{OnceCell, watch};

pub use self::apply::{ApplyStep, ApplyStepStage};
use self::credentials::TokenFile;
pub use self::events::StepAction;
pub use self::facts::ToolVersions;
pub use self::lock::StateLock;
pub use self::lookup::{Answer, By, Query, quoted};
pub use self::planning::{PlanOptions, SavedPlan};
use self::process::CommandEnd;
pub use self::process::CommandOrder;
use self::program::TerraformProgram;
pub use self::provider_cache::ProviderCache;
pub use self::state::{State, StateInstance};
use self::transcript::Transcript;
use self::variables::Variables;
pub use self::variables::flag_values;
pub use self::version::ToolVersion;
pub use self::watchdog::{PrivateDir, Watchdog};
use super::secrets::Secrets;
use crate::aws::Access;
use crate::config::{Stack, Tool};
use crate::error::{Context as _, Error, Result};
use crate::log::OrLog as _;
use crate::terraform::plan::Snapshot;
use crate::ui;

const SETTINGS: [(&str, &str); 6] = [
    ("TF_IN_AUTOMATION", "1"),
    ("TF_INPUT", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("TG_NON_INTERACTIVE", "true"),
    ("TG_NO_COLOR", "true"),
    ("TG_TF_FORWARD_STDOUT", "true"),
];

/// One stack, and the tool that runs it.
pub struct Terraform {
    stack: Stack,
    program: TerraformProgram,
    access: Access,
    /// Where Terraform itself runs: under Terragrunt, a directory in its cache.
    working_dir: PathBuf,
    /// What Terragrunt is to run, where it would otherwise find a wrapper.
    engine: Option<PathBuf>,
    /// Of Terraform or OpenTofu, once something has needed it.
    version: OnceCell<Option<ToolVersion>>,
    /// More variables for `init`.
    init_env: Vec<(&'static str, String)>,
    variables: Variables,
    /// The secrets that are known without a plan.
    secret_texts: Vec<String>,
}

#[derive(Deserialize)]
struct TerragruntInfo {
    working_dir: PathBuf,
    terraform_binary: String,
}

impl Terraform {
    pub fn new(stack: &Stack) -> Result<Self> {
        if !stack.dir.is_dir() {
            let message = format!("the stack `{}` has no directory", stack.name);
            return Err(Error::usage(message)
                .detail(format!("`{}` is not one.", stack.dir.display()))
                .help("correct the stack's `dir`, or `--stack-dir`"));
        }
        let mut terraform = Self {
            stack: stack.clone(),
            program: TerraformProgram::find(stack)?,
            access: Access::of(stack),
            working_dir: stack.dir.clone(),
            engine: None,
            version: OnceCell::new(),
            init_env: Vec::new(),
            variables: Variables::default(),
            secret_texts: Vec::new(),
        };
        terraform.read_variables();
        Ok(terraform)
    }

    /// Whose AWS credentials the tool is given.
    pub fn access(&self) -> &Access {
        &self.access
    }

    fn read_variables(&mut self) {
        self.variables = Variables::declared_in(&self.working_dir);
        self.secret_texts = self.variables.secret_texts(&self.stack, &self.working_dir);
        let settings = self.stack.backend_config.iter();
        let is_login = |key: &str| {
            ["secret", "password", "token"]
                .iter()
                .any(|w| key.contains(w))
        };
        let logins = settings.filter_map(|pair| pair.split_once('=').filter(|(k, _)| is_login(k)));
        self.secret_texts
            .extend(logins.map(|(_, value)| value.to_owned()));
        self.secrets().hide_in_log();
    }

    /// Runs `init`, which every other command needs first.
    pub async fn init(&mut self) -> Result<()> {
        let _group = ui::group(self.title("init"));
        match self.init_and_locate().await {
            Err(error) if !cancel::is_requested() => Err(self.blame_age(error).await),
            done => done,
        }
    }

    async fn init_and_locate(&mut self) -> Result<()> {
        self.engine = self.unwrapped_engine().await?;
        let mut outcome = self.init_in(self.stack.workspace.as_deref()).await;
        // Init refuses a workspace that does not exist yet; the first plan creates it.
        let is_new = |error: &Error| error.to_string().contains("selected workspace");
        if self.stack.workspace.is_some() && outcome.as_ref().is_err_and(is_new) {
            tracing::debug!("the workspace does not exist yet, so init runs in `default`");
            outcome = self.init_in(Some("default")).await;
        }
        ui::note(self.mask(outcome?.trim()));
        if let Some(info) = self.terragrunt_info().await? {
            self.working_dir = info.working_dir;
            self.read_variables();
        }
        let left_over = self.working_dir.join(lookup::SCRATCH_FILE);
        if left_over.exists() {
            fs_err::remove_file(left_over).or_log("remove the file of an earlier look-up");
        }
        Ok(())
    }

    async fn init_in(&self, workspace: Option<&str>) -> Result<String> {
        let mut command = self.command(["init", "-no-color", "-input=false"]);
        command.envs(workspace.map(|name| ("TF_WORKSPACE", name)));
        command.envs(self.init_env.iter().cloned());
        let Stack {
            backend_config,
            init_args,
            ..
        } = &self.stack;
        // Stacks that share a directory differ only in these settings.
        if !backend_config.is_empty() && !init_args.iter().any(|arg| arg.contains("-migrate-state"))
        {
            command.arg("-reconfigure");
        }
        command.args(
            backend_config
                .iter()
                .map(|value| format!("-backend-config={value}")),
        );
        command
            .args(self.early_variables("init").await)
            .args(init_args);
        self.output("init", command).await
    }

    async fn terragrunt_info(&self) -> Result<Option<TerragruntInfo>> {
        if self.program.tool != Tool::Terragrunt {
            return Ok(None);
        }
        let mut command = self.bare_command();
        command.args(["info", "print"]);
        let output = self.output("info print", command).await?;
        let info = serde_json::from_str(&document(output));
        info.context(|| "cannot read what `terragrunt info print` wrote")
            .map(Some)
    }

    async fn unwrapped_engine(&self) -> Result<Option<PathBuf>> {
        let wrapped = |name: &str| program::behind_wrapper(&which::which(name).ok()?);
        if wrapped("terraform").or_else(|| wrapped("tofu")).is_none() {
            return Ok(None);
        }
        let info = self.terragrunt_info().await?;
        Ok(info.and_then(|info| wrapped(&info.terraform_binary)))
    }

    /// Returns the JSON form of a saved plan. The directory must be initialised.
    pub async fn show_json(&self, plan_file: &Path) -> Result<String> {
        let mut command = self.command(["show", "-json", "-no-color"]);
        command.args(self.early_variables("show").await);
        command.arg(std::path::absolute(plan_file)?);
        if self.engine.is_none() {
            let engine = self.unwrapped_engine().await?;
            command.envs(engine.map(|path| ("TG_TF_PATH", path)));
        }
        Ok(document(self.output("show", command).await?))
    }

    /// Reads the values in the stack's state, in the form that a plan has them. Unlike [`Self::state`],
    /// it starts the providers.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let mut command = self.command(["show", "-json", "-no-color"]);
        command.args(self.early_variables("show").await);
        Snapshot::parse(&document(self.output("show", command).await?))
    }

    /// Reads the stack's state. None if nothing was ever saved.
    pub async fn state(&self) -> Result<Option<State>> {
        let mut command = self.command(["state", "pull", "-no-color"]);
        command.args(self.early_variables("state pull").await);
        let text = document(self.output("state pull", command).await?);
        if text.is_empty() {
            return Ok(None);
        }
        Ok(Some(State::parse(text)?).filter(|state| !state.lineage.is_empty()))
    }

    fn bare_command(&self) -> Command {
        self.command_of(&self.program.path)
    }

    /// Prepares a program to run in the stack's directory, with the stack's environment.
    fn command_of(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.stack.dir).envs(SETTINGS);
        command.envs(
            self.stack
                .workspace
                .iter()
                .map(|name| ("TF_WORKSPACE", name)),
        );
        command.envs(self.engine.iter().map(|path| ("TG_TF_PATH", path)));
        // With a role there is no credentials step, which would have set the region.
        let has_region = ["AWS_REGION", "AWS_DEFAULT_REGION"].map(std::env::var_os);
        if matches!(self.access, Access::Role(_)) && has_region == [None, None] {
            command.envs(
                self.stack
                    .storage
                    .region
                    .iter()
                    .map(|region| ("AWS_REGION", region)),
            );
        }
        // Debug logs hold secrets, and stderr ends up in the run log.
        if std::env::var_os("TF_LOG_PATH").is_none() {
            for name in ["TF_LOG", "TF_LOG_CORE", "TF_LOG_PROVIDER"] {
                command.env_remove(name);
            }
        }
        command
    }

    fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = self.bare_command();
        if self.program.tool == Tool::Terragrunt {
            command.args(["run", "--"]);
        }
        command.args(args);
        command
    }

    /// The flag that makes a command wait for the state lock. None if `TF_CLI_ARGS` has one, which
    /// a default of ours would override.
    fn lock_timeout(&self) -> Option<String> {
        let is_in_environment = std::env::vars_os().any(|(name, value)| {
            name.to_string_lossy().starts_with("TF_CLI_ARGS")
                && value.to_string_lossy().contains("-lock-timeout")
        });
        let default = (!is_in_environment).then_some("5m");
        let timeout = self.stack.lock_timeout.as_deref().or(default)?;
        Some(format!("-lock-timeout={timeout}"))
    }

    /// Runs a command that must succeed, and returns its stdout unmasked.
    async fn output(&self, verb: &str, command: Command) -> Result<String> {
        let (stdout, ended) = self.capture(command).await?;
        if ended.succeeded() {
            return Ok(stdout);
        }
        Err(self.failure(verb, &Transcript::default(), &ended, &self.secrets()))
    }

    fn failure(
        &self,
        verb: &str,
        said: &Transcript,
        ended: &CommandEnd,
        secrets: &Secrets,
    ) -> Error {
        let (program, stack) = (self.program.name(), &self.stack.name);
        let headline = format!("`{program} {verb}` failed for the stack `{stack}`");
        let error = said.failure(headline, ended, secrets);
        // The S3 backend locks and writes a new workspace's state, whatever `-lock` says.
        let text = error.to_string();
        let was_denied = text.contains("AccessDenied") || text.contains("403");
        let was_making_one = text.contains("Error loading state")
            && ["PutItem", "PutObject"]
                .iter()
                .any(|call| text.contains(call));
        match &self.stack.workspace {
            Some(name) if was_denied && was_making_one => error
                .detail(format!("The workspace `{name}` is new, and these credentials may not write its state."))
                .help(format!("run `{program} workspace select -or-create {name}` in the stack's folder with credentials that may, such as the apply role's")),
            _ => error,
        }
    }

    fn title(&self, verb: &str) -> String {
        format!("{}: {} {verb}", self.stack.name, self.program.name())
    }

    fn secrets(&self) -> Secrets {
        self.with_given(Secrets::default())
    }

    fn with_given(&self, mut secrets: Secrets) -> Secrets {
        for text in &self.secret_texts {
            secrets.add(text);
        }
        secrets
    }

    fn mask(&self, text: &str) -> String {
        transcript::mask(text, &self.secrets())
    }

    /// Runs a command as the stack's role, and hands over each line of its stdout.
    async fn run(
        &self,
        mut command: Command,
        orders: Option<watch::Receiver<CommandOrder>>,
        on_stdout: impl FnMut(String),
    ) -> Result<CommandEnd> {
        let _token = TokenFile::give(&self.access, &mut command).await?;
        process::run(command, orders, on_stdout).await
    }

    /// Runs a command and returns its stdout, unmasked, whether or not it succeeded.
    async fn capture(&self, command: Command) -> Result<(String, CommandEnd)> {
        let mut stdout = String::new();
        let append = |line: String| {
            // A plan is one very long line, which is moved and not copied.
            if stdout.is_empty() {
                stdout = line;
            } else {
                stdout.push('\n');
                stdout.push_str(&line);
            }
        };
        let ended = self.run(command, None, append).await?;
        Ok((stdout, ended))
    }
}

/// Picks the JSON document out of a command's output: the longest object that starts a line.
/// Terragrunt's hooks and its own init write around it.
fn document(mut output: String) -> String {
    let starts = output.match_indices("\n{").map(|(at, _)| at + 1);
    let spans = std::iter::once(0).chain(starts).filter_map(|start| {
        let rest = Some(&output[start..]).filter(|rest| rest.starts_with('{'))?;
        let mut values = serde_json::Deserializer::from_str(rest).into_iter();
        let _: serde::de::IgnoredAny = values.next()?.ok()?;
        Some(start..start + values.byte_offset())
    });
    // A document that is cut short is left for its parser to refuse.
    let broken = output.find('{').unwrap_or(output.len())..output.len();
    let span = spans.max_by_key(|span| span.len()).unwrap_or(broken);
    output.truncate(span.end);
    output.drain(..span.start);
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_found_among_the_output_of_hooks() {
        let output = "Initializing...\n{}\n{\n  \"serial\": 1\n}\nhook done";
        assert_eq!(document(output.into()), "{\n  \"serial\": 1\n}");
        assert_eq!(document("Initializing...\n".into()), "");
        assert_eq!(document("{\"cut".into()), "{\"cut");
    }
}
