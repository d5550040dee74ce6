//! Runs one command to its end, in a process group that cannot outlive this process.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt as _, AsyncRead, BufReader};
use tokio::process::Command;
use tokio::sync::{mpsc, watch};

use super::cancel;
use super::interrupt::Interrupts;
use super::watchdog::Watchdog;
use crate::error::{Context as _, Error, Result};

/// How long to wait for more output once the command has ended. Something that a hook left
/// running may keep the pipes open for ever.
const DRAIN: Duration = Duration::from_secs(2);
/// Between looks for a Terraform that has not had its interrupt.
const LOOK_AGAIN: Duration = Duration::from_millis(200);
const STDERR_LINES_KEPT: usize = 400;

/// What the caller wants of a running command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Run,
    Interrupt,
    Kill,
}

pub struct Ended {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub interrupted: bool,
    /// The end of stderr, not yet masked.
    pub stderr: String,
}

impl Ended {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }
}

enum Line {
    Out(String),
    Err(String),
}

pub async fn run(
    mut command: Command,
    orders: Option<watch::Receiver<Order>>,
    mut on_stdout: impl FnMut(String),
) -> Result<Ended> {
    let _hold = cancel::Hold::new()?;
    let program = command.as_std().get_program().display().to_string();
    if cancel::is_requested() {
        return Err(Error::new(format!("cancelled before `{program}` started")));
    }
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
    tokio::spawn(forward(child.stdout.take(), sender.clone(), Line::Out));
    tokio::spawn(forward(child.stderr.take(), sender, Line::Err));
    let mut stderr = std::collections::VecDeque::new();
    let mut take = |line| match line {
        Line::Out(text) => on_stdout(text),
        Line::Err(text) => {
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
            () = ordered(orders.clone(), Order::Kill), if watchdog.is_some() => {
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
    // After a clean end, what is left in the group was meant to stay, such as a hook's tunnel.
    match watchdog {
        Some(watchdog) if !interrupted && status.code().is_some() => watchdog.dismiss(),
        other => drop(other),
    }
    while let Ok(Some(line)) = tokio::time::timeout(DRAIN, lines.recv()).await {
        take(line);
    }
    Ok(Ended {
        code: status.code(),
        interrupted,
        stderr: Vec::from(stderr).join("\n"),
    })
}

async fn stop_wanted(orders: Option<watch::Receiver<Order>>) {
    tokio::select! {
        () = cancel::requested() => {}
        () = ordered(orders, Order::Interrupt) => {}
    }
}

async fn ordered(orders: Option<watch::Receiver<Order>>, wanted: Order) {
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
    lines: mpsc::UnboundedSender<Line>,
    wrap: fn(String) -> Line,
) {
    let Some(pipe) = pipe else { return };
    let mut pipe = BufReader::with_capacity(1 << 16, pipe).split(b'\n');
    while let Ok(Some(bytes)) = pipe.next_segment().await {
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        if lines.send(wrap(text)).is_err() {
            return;
        }
    }
}
