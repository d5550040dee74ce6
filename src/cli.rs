//! Arguments and `LAMBDASEAL_*` variables in, one command run.

use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::error::{Context, Error, Result};
use crate::{commands, log, ui};

const AFTER_HELP: &str = "\
Every flag can also be set as LAMBDASEAL_<FLAG>, such as LAMBDASEAL_STACK_DIR; a flag that \
repeats takes one value a line.

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 refused by a safety check, \
4 drift or an unfinished apply found, 5 applied but a release failed its checks.";

#[derive(Parser)]
#[command(version, about, after_help = AFTER_HELP, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log each tool's command line, each request and each decision, with secrets masked
    #[arg(
        short,
        long,
        global = true,
        help_heading = "Options",
        display_order = 900
    )]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Write a config, workflows and Terraform wiring for this repository
    Init(commands::init::InitArgs),
    /// Package, plan, record the plan and post it
    Plan(commands::plan::PlanArgs),
    /// Plan again, and apply if every change was reviewed
    Apply(commands::apply::ApplyArgs),
    /// Show how to bring back the code from before the last deploy; with --yes, do it
    Rollback(commands::rollback::RollbackArgs),
    /// Show what each stack runs, and what is waiting to reach it
    Status(commands::status::StatusArgs),
    /// List what was applied on a stack, when, and with which artifacts
    History(commands::history::HistoryArgs),
    /// Compare what is running with what was applied
    Drift(commands::drift::DriftArgs),
    /// Explain an interrupted apply; with --yes, repair it
    Recover(commands::recover::RecoverArgs),
    /// Run a function's zip on this machine, as Lambda would
    Invoke(commands::invoke::InvokeArgs),
    /// Build each zip, store it under its hash, and write the outputs for Terraform
    Package(commands::package::PackageArgs),
    /// Record a plan that your own Terraform step made, and post it on the pull request
    Comment(commands::comment::CommentArgs),
    /// Check a plan against the one that was reviewed, before your own `terraform apply`
    Verify(commands::verify::VerifyArgs),
    /// Compare two zips
    Diff(commands::diff::DiffArgs),
    /// Write the packages in a zip, or in all that a stack runs, as CycloneDX JSON
    Sbom(commands::sbom::SbomArgs),
    /// List artifacts that nothing needs; with --yes, delete them
    Prune(commands::prune::PruneArgs),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn run() -> Result<()> {
    let parser = Cli::command()
        .mut_args(default_from_env)
        .mut_subcommands(|command| command.mut_args(default_from_env));
    let options = commands::options::of_action()?.into_iter().map(Into::into);
    let arguments = std::env::args_os().chain(options);
    let matches = parser
        .try_get_matches_from(arguments)
        .map_err(usage_error)?;
    let cli = Cli::from_arg_matches(&matches).map_err(usage_error)?;
    warn_of_unused_inputs(matches.subcommand_name().unwrap_or_default());
    log::start(cli.verbose)?;
    let runtime = tokio::runtime::Runtime::new().context(|| "cannot start")?;
    let result = runtime.block_on(cli.command.run());
    // Work that a failure left behind must not delay the exit.
    runtime.shutdown_background();
    crate::package::cleanup::finish();
    result
}

/// In a workflow, a wrong input is reported like any other error: annotated, and with its text inert.
fn usage_error(error: clap::Error) -> Error {
    if !error.use_stderr() || !ui::in_actions() {
        error.exit();
    }
    Error::usage(error.to_string().trim_start_matches("error: ").trim_end())
}

/// Warns about each input of the action that the command has no flag for. The action lists the
/// inputs that its step was given.
fn warn_of_unused_inputs(command: &str) {
    let Ok(given) = std::env::var("ACTION_GIVEN_INPUTS") else {
        return;
    };
    let parser = Cli::command();
    let own = parser.find_subcommand(command).into_iter();
    let arguments = own.chain([&parser]).flat_map(clap::Command::get_arguments);
    let taken: Vec<String> = arguments.map(variable_suffix).collect();
    for input in given.split_whitespace() {
        if !taken.iter().any(|name| name == input) {
            let input = input.to_lowercase().replace('_', "-");
            ui::warn(format!(
                "`{command}` does not take the input `{input}`, so it has no effect: remove it, or check `command`"
            ));
        }
    }
}

/// `STACK_DIR`, for `--stack-dir`.
fn variable_suffix(arg: &Arg) -> String {
    let flag = arg.get_long().unwrap_or(arg.get_id().as_str());
    flag.to_uppercase().replace('-', "_")
}

impl Command {
    async fn run(self) -> Result<()> {
        match self {
            Self::Package(args) => commands::package::run(args).await,
            Self::Comment(args) => commands::comment::run(args).await,
            Self::Verify(args) => commands::verify::run(args).await,
            Self::Plan(args) => commands::plan::run(args).await,
            Self::Apply(args) => commands::apply::run(args).await,
            Self::Rollback(args) => commands::rollback::run(args).await,
            Self::Recover(args) => commands::recover::run(args).await,
            Self::Drift(args) => commands::drift::run(args).await,
            Self::Status(args) => commands::status::run(args).await,
            Self::History(args) => commands::history::run(args).await,
            Self::Invoke(args) => commands::invoke::run(args).await,
            Self::Diff(args) => commands::diff::run(args).await,
            Self::Sbom(args) => commands::sbom::run(args).await,
            Self::Prune(args) => commands::prune::run(args).await,
            Self::Init(args) => commands::init::run(args).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "lambdaseal", &mut script);
                ui::print(String::from_utf8_lossy(&script));
                Ok(())
            }
        }
    }
}

/// Makes `LAMBDASEAL_<FLAG>` the argument's default. Unlike clap's own `env`, this takes an empty
/// variable as unset, which is how the action passes an input that was left out.
fn default_from_env(arg: Arg) -> Arg {
    let variable = format!("LAMBDASEAL_{}", variable_suffix(&arg));
    let value = std::env::var(variable).unwrap_or_default();
    let value = value.trim();
    if value.is_empty() {
        return arg;
    }
    let arg = arg.required(false);
    match arg.get_action() {
        ArgAction::Append => {
            let lines = value.lines().map(str::trim).filter(|line| !line.is_empty());
            let values = lines.map(str::to_owned);
            arg.hide_default_value(true).default_values(values)
        }
        ArgAction::SetTrue => arg
            .value_parser(clap::builder::BoolishValueParser::new())
            .default_value(value.to_owned()),
        _ => arg.hide_default_value(true).default_value(value.to_owned()),
    }
}
