//! What the supervisor is asked to run, and what it reports. Both cross a pipe as JSON.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text;

/// The folders of a function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionFolders {
    pub task: PathBuf,
    pub layers: PathBuf,
    /// Holds the loader scripts.
    pub runtime: PathBuf,
    pub temporary: PathBuf,
}

impl FunctionFolders {
    pub fn on_lambda() -> Self {
        Self {
            task: "/var/task".into(),
            layers: "/opt".into(),
            runtime: "/var/runtime".into(),
            temporary: "/tmp".into(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct SupervisorJob {
    /// The program and its arguments.
    pub command: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// Where they are on this machine.
    pub folders: FunctionFolders,
    /// What the function needs to see of this machine, besides the system's own folders.
    pub visible: Vec<PathBuf>,
    /// Without one, the handler is loaded and not called.
    pub event: Option<String>,
    /// For the start, and again for the call.
    pub limit: Duration,
    /// Whether it has started once it answers on a port, and not once it asks for an event.
    pub is_web_server: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct JobReport {
    /// None if the function never asked for an event.
    pub start: Option<FunctionUsage>,
    pub call: Option<FunctionUsage>,
    pub ending: JobEnding,
    /// The libraries that it had loaded from this machine at its start, and that Lambda may lack.
    pub borrowed_libraries: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FunctionUsage {
    pub time: Duration,
    /// The most that the runtime's process has held so far, in bytes.
    pub memory: Option<u64>,
}

impl Display for FunctionUsage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ms", self.time.as_millis())?;
        let memory = self.memory.map(text::size);
        memory.map_or(Ok(()), |memory| write!(f, ", {memory} of memory"))
    }
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JobEnding {
    /// The function asked for an event, or its web server answered.
    Ready,
    Response(String),
    /// The runtime reported an error, in JSON as a rule.
    Error(String),
    /// The process ended, with this status in words.
    Exited(String),
    TimedOut,
    /// The system would not start the program, for this reason.
    NotExecuted(String),
}
