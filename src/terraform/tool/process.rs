//! Runs one command to its end, in a process group that cannot outlive this process.

use std::process::Stdio;
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt as _, AsyncRead, BufReader};
use tokio::process::Command;
use tokio::sync::{mpsc, watch};

use super::cancel;
use super::interrupt::Interrupts;
use super::watchdog::Watchdog;
use crate::error::{Context as _, Error, Result};
use crate::log::{self, OrLog as _};

/// How long to wait for more output once the command has ended. Something that a hook left
/// running may keep the pipes open for ever.
const DRAIN: Duration = Duration::from_secs(2);
/// After a cancel, how often to look for a Terraform process that has not been interrupted yet.
const LOOK_AGAIN: Duration = Duration::from_millis(200);
const STDERR_LINES_KEPT: usize = 400;

/// What the caller wants of a running command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandOrder {
    Run,
    Interrupt,
    Kill,
}

/// How a command ended.
pub struct CommandEnd {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub interrupted: bool,
    /// The end of stderr, not yet masked.
    pub stderr: String,
}

impl CommandEnd {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }
}

enum CommandOutputLine {
    Out(String),
    Err(String),
}

/// Runs the command and hands over each line of its stdout. `orders` can stop it early.
pub async fn run(
    mut command: Command,
    orders: Option<watch::Receiver<CommandOrder>>,
    mut on_stdout: impl FnMut(String),
) -> Result<CommandEnd> {
    let _hold = cancel::Hold::new()?;
    let program = command.as_std().get_program().display().to_string();
    if cancel::is_requested() {
        return Err(Error::new(format!("cancelled before `{program}` started")));
    }
    let started = Instant::now();
    tracing::debug!("running {}", describe(command.as_std()));
    let watchdog = Watchdog::for_group()?;
    let group = watchdog.group();
    let mut child = command
        .process_group(group)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context(|| format!("cannot start `{program}`"))?;

    let (sender, mut lines) = mpsc::unbounded_channel();
    tokio::spawn(forward(
        child.stdout.take(),
        sender.clone(),
        CommandOutputLine::Out,
    ));
    tokio::spawn(forward(child.stderr.take(), sender, CommandOutputLine::Err));
    let mut stderr = std::collections::VecDeque::new();
    let mut take = |line| match line {
        CommandOutputLine::Out(text) => on_stdout(text),
        CommandOutputLine::Err(text) => {
            stderr.push_back(text);
            stderr.drain(..stderr.len().saturating_sub(STDERR_LINES_KEPT));
        }
    };

    let mut watchdog = Some(watchdog);
    let (mut interrupted, mut interrupts) = (false, Interrupts::new(group));
    let mut looks = tokio::time::interval(LOOK_AGAIN);
    looks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let status = loop {
        tokio::select! {
            biased;
            () = ordered(orders.clone(), CommandOrder::Kill), if watchdog.is_some() => {
                interrupted = true;
                watchdog = None;
            }
            () = stop_wanted(orders.clone()), if !interrupted => interrupted = true,
            status = child.wait() => break status,
            _ = looks.tick(), if interrupted && watchdog.is_some() => interrupts.send(),
            Some(line) = lines.recv() => take(line),
        }
    };
    let status = status.context(|| format!("lost track of `{program}`"))?;
    tracing::debug!("{program} ended after {:.1?} ({status})", started.elapsed());
    // After a clean end, what is left in the group was meant to stay, such as a hook's tunnel.
    match watchdog {
        Some(watchdog) if !interrupted && status.code().is_some() => watchdog.dismiss(),
        other => drop(other),
    }
    while let Ok(Some(line)) = tokio::time::timeout(DRAIN, lines.recv()).await {
        take(line);
    }
    Ok(CommandEnd {
        code: status.code(),
        interrupted,
        stderr: Vec::from(stderr).join("\n"),
    })
}

/// The command line and its directory. The values of variables and backend settings are left out,
/// since under Terragrunt nothing says yet which of them are sensitive.
fn describe(command: &std::process::Command) -> String {
    let mut words = vec![command.get_program().to_string_lossy().into_owned()];
    let mut flag = String::new();
    for arg in command.get_args().map(|arg| arg.to_string_lossy()) {
        let both = format!("{flag}={arg}");
        let sets_value = |text: &str| {
            let text = text.trim_start_matches('-');
            let rest = text.strip_prefix("var=");
            let (_, value) = rest
                .or(text.strip_prefix("backend-config="))?
                .split_once('=')?;
            Some(value.len())
        };
        words.push(match sets_value(&arg).or_else(|| sets_value(&both)) {
            Some(length) => format!("{}***", &arg[..arg.len() - length]),
            None => arg.to_string(),
        });
        flag = if arg.contains('=') {
            String::new()
        } else {
            arg.into_owned()
        };
    }
    let dir = command.get_current_dir().unwrap_or(".".as_ref());
    format!("{} in {}", log::command_line(words), dir.display())
}

async fn stop_wanted(orders: Option<watch::Receiver<CommandOrder>>) {
    tokio::select! {
        () = cancel::requested() => {}
        () = ordered(orders, CommandOrder::Interrupt) => {}
    }
}

async fn ordered(orders: Option<watch::Receiver<CommandOrder>>, wanted: CommandOrder) {
    let given = match orders {
        Some(mut orders) => orders.wait_for(|order| *order == wanted).await.is_ok(),
        None => false,
    };
    if !given {
        std::future::pending().await
    }
}

async fn forward(
    pipe: Option<impl AsyncRead + Unpin>,
    lines: mpsc::UnboundedSender<CommandOutputLine>,
    wrap: fn(String) -> CommandOutputLine,
) {
    let Some(pipe) = pipe else { return };
    let mut pipe = BufReader::with_capacity(1 << 16, pipe).split(b'\n');
    while let Some(Some(bytes)) = pipe.next_segment().await.or_log("read the tool's output") {
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        if lines.send(wrap(text)).is_err() {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_logged_command_line_has_no_value_of_a_variable_or_backend_setting() {
        let args = "-var=a=1=2 -var b=2 --backend-config=token=3 -backend-config f.hcl -out=x=y";
        let mut command = std::process::Command::new("tofu");
        command.args(args.split(' ')).current_dir("infra");
        assert_eq!(
            describe(&command),
            "tofu -var=a=*** -var b=*** --backend-config=token=*** -backend-config f.hcl \
             -out=x=y in infra"
        );
    }
}
