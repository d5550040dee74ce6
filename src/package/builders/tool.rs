//! Running an installer or a compiler, and showing what it said without its credentials.

use std::io::{Read as _, Seek as _};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::credentials;
use crate::error::{Context as _, Error, Result};
use crate::{log, text, ui};

const TIME_LIMIT: Duration = Duration::from_secs(60 * 60);
/// Of each end of a long message: some tools give the cause first, and some last.
const LINES_SHOWN: usize = 30;

/// The tool by this name, or an error that says how to get it.
pub fn find(name: &str, help: &str) -> Result<Command> {
    let missing = |_| Error::new(format!("`{name}` is not on PATH")).help(help);
    which::which(name).map(Command::new).map_err(missing)
}

/// A tool that did not succeed. As an [`Error`] it is shortened, and its credentials are hidden.
pub struct BuildToolFailure {
    label: String,
    pub cause: ToolFailureCause,
    /// All that it printed, credentials included.
    pub stdout: String,
    pub stderr: String,
}

pub enum ToolFailureCause {
    CannotRun(Error),
    Exited(ExitStatus),
    TimedOut(Duration),
}

impl BuildToolFailure {
    /// Whether the tool printed this anywhere. For tools that have no error codes.
    pub fn says(&self, words: &str) -> bool {
        self.stdout.contains(words) || self.stderr.contains(words)
    }

    /// The error, with this help if the tool printed one of the `signs`.
    pub fn advise(self, signs: &[&str], help: impl Into<String>) -> Error {
        if signs.iter().any(|sign| self.says(sign)) {
            Error::from(self).help(help)
        } else {
            self.into()
        }
    }

    /// The error, with the help of the first sign that the tool printed.
    pub fn advise_by(self, signs_and_help: &[(&str, &str)]) -> Error {
        match signs_and_help.iter().find(|(sign, _)| self.says(sign)) {
            Some((_, help)) => Error::from(self).help(*help),
            None => self.into(),
        }
    }
}

impl From<BuildToolFailure> for Error {
    fn from(failure: BuildToolFailure) -> Self {
        let label = failure.label;
        let message = match failure.cause {
            ToolFailureCause::CannotRun(error) => return error,
            ToolFailureCause::Exited(status) => format!("{label} failed ({status})"),
            ToolFailureCause::TimedOut(limit) => {
                format!("{label} was stopped after {} minutes", limit.as_secs() / 60)
            }
        };
        let said = [failure.stdout, failure.stderr].map(|text| abridged(&credentials::hide(&text)));
        let add = |error: Self, output| error.tool_output(output, "");
        said.into_iter().fold(Self::new(message), add)
    }
}

/// Runs a tool to its end and returns its stdout. `label` is how messages name it.
pub fn run(command: &mut Command, label: &str) -> Result<String, BuildToolFailure> {
    let [stdout, _] = run_within(command, label, TIME_LIMIT)?;
    Ok(stdout)
}

/// Like [`run`], but returns its stderr, ready to be shown.
pub fn run_for_warnings(command: &mut Command, label: &str) -> Result<String, BuildToolFailure> {
    let [_, stderr] = run_within(command, label, TIME_LIMIT)?;
    Ok(abridged(&credentials::hide(&stderr)))
}

fn run_within(
    command: &mut Command,
    label: &str,
    limit: Duration,
) -> Result<[String; 2], BuildToolFailure> {
    let _spinner = ui::spinner(label);
    tracing::debug!("running {}", command_line(command));
    let start = Instant::now();
    let outcome = capture(command, label, limit);
    tracing::debug!("{label} took {:.2?}", start.elapsed());
    let (cause, [stdout, stderr]) = match outcome {
        Ok((Some(status), output)) if status.success() => return Ok(output),
        Ok((Some(status), output)) => (ToolFailureCause::Exited(status), output),
        Ok((None, output)) => (ToolFailureCause::TimedOut(limit), output),
        Err(error) => (ToolFailureCause::CannotRun(error), Default::default()),
    };
    tracing::debug!(
        "{label} printed:\n{}",
        credentials::hide(&format!("{stdout}{stderr}"))
    );
    let label = label.to_owned();
    Err(BuildToolFailure {
        label,
        cause,
        stdout,
        stderr,
    })
}

/// The program, its arguments and its folder. The environment is left out, since it holds secrets.
fn command_line(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let dir = command.get_current_dir().unwrap_or(".".as_ref());
    credentials::hide(&format!(
        "`{}` in `{}`",
        log::command_line(words),
        dir.display()
    ))
}

/// How the tool ended, with its stdout and stderr.
fn capture(
    command: &mut Command,
    label: &str,
    limit: Duration,
) -> Result<(Option<ExitStatus>, [String; 2])> {
    // A pipe would stay open for as long as any daemon that the tool leaves behind.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    for name in crate::aws::identity::hidden_from_builds() {
        command.env_remove(name);
    }
    command.env("NO_COLOR", "1").stdin(Stdio::null());
    command
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    let child = command
        .spawn()
        .context(|| format!("cannot start {label}"))?;
    let status = wait(child, limit)?;
    Ok((status, [contents(stdout)?, contents(stderr)?]))
}

/// None if the time ran out.
fn wait(mut child: std::process::Child, limit: Duration) -> Result<Option<ExitStatus>> {
    let id = Pid::from_raw(child.id() as i32);
    let (sender, ended) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait()));
    let status = ended.recv_timeout(limit).ok();
    if status.is_none()
        && let Err(error) = kill(id, Signal::SIGKILL)
    {
        tracing::debug!("process {id} ended before it could be stopped: {error}");
    }
    Ok(status.transpose()?)
}

fn contents(mut file: std::fs::File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(text::decode(bytes))
}

fn abridged(text: &str) -> String {
    let mut lines: Vec<_> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let skipped = lines.len().saturating_sub(2 * LINES_SHOWN);
    let gap = format!("({} not shown)", text::count(skipped, "line"));
    if skipped > 0 {
        lines.splice(LINES_SHOWN..LINES_SHOWN + skipped, [gap.as_str()]);
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_that_never_ends_is_stopped() {
        let error = run_within(Command::new("sleep").arg("600"), "it", Duration::ZERO);
        let error = Error::from(error.unwrap_err());
        assert!(error.to_string().starts_with("it was stopped"));
    }

    #[test]
    fn a_failure_keeps_the_lines_that_its_message_leaves_out() {
        let script = "seq 100; echo the cause; seq 100; exit 3";
        let failure = run(Command::new("sh").args(["-c", script]), "it").unwrap_err();
        assert!(
            matches!(failure.cause, ToolFailureCause::Exited(status) if status.code() == Some(3))
        );
        let shown = failure.advise(&["the cause"], "mend it").to_string();
        assert!(!shown.contains("the cause") && shown.ends_with("help: mend it"));
    }
}
