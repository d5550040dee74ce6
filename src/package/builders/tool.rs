//! Running an installer or a compiler, and showing what it said without its credentials.

use std::io::{Read as _, Seek as _};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::credentials;
use crate::error::{Context as _, Error, Result};
use crate::{text, ui};

const TIME_LIMIT: Duration = Duration::from_secs(60 * 60);
/// Of each end of a long message: some tools give the cause first, and some last.
const LINES_SHOWN: usize = 30;

/// The tool by this name, or an error that says how to get it.
pub fn find(name: &str, help: &str) -> Result<Command> {
    let missing = |_| Error::new(format!("`{name}` is not on PATH")).help(help);
    which::which(name).map(Command::new).map_err(missing)
}

/// Runs a tool to its end and returns its stdout. `label` is how messages name it.
pub fn run(command: &mut Command, label: &str) -> Result<String> {
    run_within(command, label, TIME_LIMIT)
}

fn run_within(command: &mut Command, label: &str, limit: Duration) -> Result<String> {
    let _spinner = ui::spinner(label);
    // A pipe would stay open for as long as any daemon that the tool leaves behind.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.env("NO_COLOR", "1").stdin(Stdio::null());
    command
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    let child = command
        .spawn()
        .context(|| format!("cannot start {label}"))?;
    let status = wait(child, limit)?;
    let (stdout, stderr) = (contents(stdout)?, contents(stderr)?);
    let failure = match status {
        Some(status) if status.success() => return Ok(stdout),
        Some(status) => format!("{label} failed ({status})"),
        None => format!("{label} was stopped after {} minutes", limit.as_secs() / 60),
    };
    let said = [stdout, stderr].map(|text| abridged(&credentials::hide(&text)));
    Err(said.into_iter().fold(Error::new(failure), Error::detail))
}

/// None if the time ran out.
fn wait(mut child: std::process::Child, limit: Duration) -> Result<Option<ExitStatus>> {
    let id = Pid::from_raw(child.id() as i32);
    let (sender, ended) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait()));
    let status = ended.recv_timeout(limit).ok();
    if status.is_none() {
        // It may have ended this instant.
        let _ = kill(id, Signal::SIGKILL);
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
        assert!(error.unwrap_err().to_string().starts_with("it was stopped"));
    }
}
