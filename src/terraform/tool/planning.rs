//! Makes a saved plan.

use std::ffi::OsString;
use std::io::Read as _;
use std::path::{Path, PathBuf};

use super::transcript::Transcript;
use super::watchdog::PrivateDir;
use super::{Terraform, variables};
use crate::config::Tool;
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::terraform::evaluate::ARTIFACTS_VARIABLE;
use crate::terraform::plan::Plan;
use crate::terraform::secrets::{RemoteStateOutputs, Secrets};
use crate::ui;

#[derive(Clone, Debug)]
pub struct PlanOptions {
    /// A tfvars file, passed only if the stack declares `lambda_artifacts`.
    pub artifacts_file: Option<PathBuf>,
    pub lock: bool,
    /// Addresses to limit the plan to; none for all.
    pub targets: Vec<String>,
}

/// A plan and its file, which holds secrets in clear and is removed with it.
pub struct SavedPlan {
    pub plan: Plan,
    pub secrets: Secrets,
    /// The `-var` and `-var-file` arguments that it was made with.
    pub(super) inputs: Vec<OsString>,
    file: PathBuf,
    _dir: PrivateDir,
}

impl SavedPlan {
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Whether OpenTofu encrypted the file, in which case it is no zip.
    pub(super) fn is_encrypted(&self) -> bool {
        let mut start = [0];
        let read = fs_err::File::open(&self.file).and_then(|mut file| file.read(&mut start));
        read.or_log("read the plan file").is_some() && start == *b"{"
    }
}

impl Terraform {
    /// Runs `plan` and reads the file that it saved.
    pub async fn plan(&self, options: &PlanOptions) -> Result<SavedPlan> {
        let is_out = |arg: &&String| arg.trim_start_matches('-').split('=').next() == Some("out");
        if let Some(arg) = self.stack.plan_args.iter().find(is_out) {
            return Err(Error::usage(format!("`{arg}` cannot be a plan argument"))
                .detail("A plan file holds secrets, so it is kept in a private directory.")
                .help("remove it, or run the plan yourself and pass the file to `comment`"));
        }
        let _group = ui::group(self.title("plan"));
        let dir = PrivateDir::new()?;
        let file = dir.join("tfplan");
        let inputs = self.inputs(options.artifacts_file.as_deref(), &dir)?;
        let mut command = self.command(["plan", "-json", "-input=false"]);
        command.arg(flag("-out", &file)).args(&inputs);
        command
            .args(self.lock_timeout())
            .args(&self.stack.plan_args);
        command.args(
            options
                .targets
                .iter()
                .map(|address| format!("-target={address}")),
        );
        command.args((!options.lock).then_some("-lock=false"));

        let (mut transcript, given) = (Transcript::default(), self.secrets());
        let mut version = None;
        let take = |line| {
            let event = transcript.take(line, &given);
            version = version.take().or_else(|| event?.version());
        };
        let mut ended = self.run(command, None, take).await?;
        if let Some(version) = version {
            version.warn_if_too_old();
            self.version.get_or_init(async || Some(version)).await;
        }
        if ended.code == Some(2) && file.exists() && transcript.errors().next().is_none() {
            // From `-detailed-exitcode`.
            ended.code = Some(0);
        }
        // Even a plan that failed may have left a file, which says what to mask.
        let mut plan = if file.exists() || ended.succeeded() {
            self.show_json(&file)
                .await
                .and_then(|text| Plan::parse_for(&self.stack, &text))
        } else {
            Err(Error::new("no plan was saved"))
        };
        let secrets = match plan.as_ref().or_log("learn the plan's secrets") {
            Some(plan) => {
                self.secrets_of(plan, RemoteStateOutputs::then_and_now(plan, &file))
                    .await
            }
            None => given,
        };
        transcript.print(&ended, &secrets);
        if !ended.succeeded() {
            for diagnostic in &mut transcript.diagnostics {
                diagnostic.find_written_message(&self.working_dir);
            }
            let error = self.failure("plan", &transcript, &ended, &secrets);
            return Err(self.blame_remote_execution(error, &transcript));
        }
        if let Ok(plan) = &mut plan {
            plan.warnings = transcript.warnings(&secrets);
        }
        Ok(SavedPlan {
            plan: plan?.with_state_of(&file),
            secrets,
            inputs,
            file,
            _dir: dir,
        })
    }

    /// Explains a failure that comes of HCP Terraform running the plan on its own machines.
    fn blame_remote_execution(&self, error: Error, said: &Transcript) -> Error {
        let is_hosted = matches!(self.backend()["type"].as_str(), Some("cloud" | "remote"));
        if !is_hosted
            || !said
                .errors()
                .any(|diagnostic| diagnostic.summary.contains("not supported"))
        {
            return error;
        }
        error
            .detail(
                "The workspace runs its plans remotely, and lambdaseal needs the plan file here.",
            )
            .help(
                "set the workspace's execution mode to Local; HCP Terraform still keeps the state",
            )
    }

    /// The stack's variables as arguments for a command other than `plan`, if it may need them.
    ///
    /// OpenTofu reads variables in `backend`, `encryption` and a module's `source`, and Terraform
    /// reads those that are `const`. Older versions refuse the flags on most commands.
    pub(super) async fn early_variables(&self, verb: &str) -> Vec<OsString> {
        let mut args = self.stack_variables();
        args.extend(self.variable_args().into_iter().map(Into::into));
        let takes_them = match (self.program.tool, verb) {
            _ if args.is_empty() => false,
            // Until it has run, Terragrunt's configuration is not known. Every `init` takes them.
            (Tool::Tofu | Tool::Terragrunt, "init") => true,
            (Tool::Tofu | Tool::Terragrunt, _)
                if let Some(version) = self.engine_version().await
                    && version.tool == Tool::Tofu =>
            {
                version.number >= semver::Version::new(1, 8, 0)
            }
            (_, "force-unlock" | "untaint") => false,
            _ => self.variables.any_const(),
        };
        if takes_them { args } else { Vec::new() }
    }

    fn stack_variables(&self) -> Vec<OsString> {
        let files = self.stack.var_files.iter();
        let vars = self.stack.vars.iter();
        let vars = vars.map(|(name, value)| format!("-var={name}={value}").into());
        files
            .map(|file| flag("-var-file", file))
            .chain(vars)
            .collect()
    }

    /// The extra plan arguments that set variables, which other commands need as well.
    pub(super) fn variable_args(&self) -> Vec<String> {
        let args = variables::variable_args(&self.stack.plan_args).into_iter();
        args.map(|(flag, value)| format!("-{flag}={value}"))
            .collect()
    }

    fn inputs(&self, artifacts_file: Option<&Path>, dir: &PrivateDir) -> Result<Vec<OsString>> {
        let mut inputs = self.stack_variables();
        if let Some(file) = artifacts_file
            && self.variables.has(ARTIFACTS_VARIABLE)
        {
            // Last, so that it wins; copied, so that it lasts as long as the plan.
            let copy = dir.join("artifacts.tfvars.json");
            fs_err::copy(file, &copy)?;
            inputs.push(flag("-var-file", &copy));
        }
        Ok(inputs)
    }
}

pub(super) fn flag(name: &str, path: &Path) -> OsString {
    let mut flag = OsString::from(format!("{name}="));
    flag.push(path);
    flag
}
