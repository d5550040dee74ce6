//! Runs one policy command within limits. Neither its processes nor its files outlast it, even if
//! lambdaseal is killed.

use std::io::Write as _;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use fs_err::os::unix::fs::OpenOptionsExt as _;
use tokio::io::AsyncReadExt as _;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;

use crate::aws::identity;
use crate::config::Stack;
use crate::error::{Context as _, Error, Result};
use crate::terraform::secrets::Secrets;
use crate::terraform::tool::{PrivateDir, Watchdog, cancel};
use crate::text;

const MOST_OUTPUT: usize = 1_000_000;
/// How many characters of a flood the log gets.
const SHOWN_OF_FLOOD: usize = 4_000;
/// How long to wait for the rest of the output. A daemon that got away may keep the pipe open.
const DRAIN: Duration = Duration::from_secs(2);
/// The shell's exit codes for a program that it cannot start, and for one that it cannot find.
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// A shell command, and what it is given.
pub struct Script<'a> {
    pub text: &'a str,
    pub dir: &'a Path,
    pub stack: &'a Stack,
    /// For each file: the variable that gets its path, its name and its contents.
    pub files: Vec<(&'static str, &'static str, &'a str)>,
}

/// How a command ended. Its output may hold secrets, so it has no `Debug`.
pub struct Ended {
    ending: PolicyEnding,
    /// Both of its streams, in the order in which they were written.
    output: String,
}

enum PolicyEnding {
    Exited(ExitStatus),
    TimedOut(Duration),
    Flooded,
}

impl Script<'_> {
    pub async fn run(&self) -> Result<Ended> {
        // Each command has its own copies, so that one cannot change what the next one checks.
        let private = PrivateDir::new()?;
        let (reader, writer) = std::io::pipe()?;
        let watchdog = Watchdog::for_group()?;
        let mut child = self
            .command(&private)?
            .process_group(watchdog.group())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()
            .context(|| "cannot start `/bin/sh`")?;

        let mut pipe = Receiver::from_owned_fd(reader.into())?.take(MOST_OUTPUT as u64 + 1);
        let (mut output, mut is_open) = (Vec::new(), true);
        let limit = self.stack.policy_timeout;
        let mut deadline = std::pin::pin!(tokio::time::sleep(limit));
        let mut ending = loop {
            tokio::select! {
                status = child.wait() => break PolicyEnding::Exited(status?),
                read = pipe.read_buf(&mut output), if is_open => is_open = read? > 0,
                () = &mut deadline => break PolicyEnding::TimedOut(limit),
                () = cancel::requested() => return Err(Error::new("cancelled while a policy was running")),
            }
            if output.len() > MOST_OUTPUT {
                break PolicyEnding::Flooded;
            }
        };
        // This kills the command's whole process group.
        drop(watchdog);
        if let Ok(read) = tokio::time::timeout(DRAIN, pipe.read_to_end(&mut output)).await {
            read?;
        }
        if output.len() > MOST_OUTPUT {
            ending = PolicyEnding::Flooded;
        }
        let output = text::decode(output);
        Ok(Ended { ending, output })
    }

    fn command(&self, private: &PrivateDir) -> Result<Command> {
        let mut command = Command::new("/bin/sh");
        command.args(["-e", "-c", self.text]).current_dir(self.dir);
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
            .env("NO_COLOR", "1")
            .env("LAMBDASEAL_STACK", self.stack.name.as_str());
        for name in identity::hidden_from_builds() {
            command.env_remove(name);
        }
        for (variable, name, contents) in &self.files {
            let path = private.join(name);
            let mut file = fs_err::OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(&path)?;
            file.write_all(contents.as_bytes())?;
            command.env(variable, path);
        }
        Ok(command)
    }
}

impl Ended {
    /// What went wrong, in words that complete "The policy COMMAND". None if the command passed.
    pub fn fault(&self) -> Option<String> {
        Some(match self.ending {
            PolicyEnding::Exited(status) => match status.code() {
                Some(0) => return None,
                Some(code @ (NOT_EXECUTABLE | NOT_FOUND)) => format!(
                    "failed with exit code {code}, so a program may be missing. Install it in every job that plans or applies."
                ),
                Some(code) => format!("failed with exit code {code}."),
                None => format!("was ended by a {status}."),
            },
            PolicyEnding::TimedOut(limit) => {
                format!("was stopped after {limit:?}, which is the stack's `policy_timeout`.")
            }
            PolicyEnding::Flooded => format!(
                "was stopped, because it printed over {}.",
                text::size(MOST_OUTPUT as u64)
            ),
        })
    }

    /// What it printed, with secrets hidden.
    pub fn masked_output(&self, secrets: &Secrets) -> String {
        let whole_lines = self
            .output
            .rfind('\n')
            .map_or("", |end| &self.output[..end]);
        let output = match self.ending {
            PolicyEnding::Exited(status) if status.code().is_some() => &self.output,
            // It may have been stopped in the middle of a secret, which no mask would then know.
            _ => whole_lines,
        };
        let masked = secrets.scrub(console::strip_ansi_codes(output).trim_end());
        match self.ending {
            PolicyEnding::Flooded => text::shortened(&masked, SHOWN_OF_FLOOD).into_owned(),
            _ => masked,
        }
    }
}
