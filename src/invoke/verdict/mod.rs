//! Decides what a start on this machine proves about a start on Lambda.
//!
//! A false failure blocks a good deploy, so every doubt gives "not proved".

mod diagnosis;

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

pub use diagnosis::RuntimeError;

use super::job::{JobEnding, JobReport};
use super::{InvokeRuntime, libraries, provided};
use diagnosis::{Diagnosis, FrameActivity, LoadErrorCause};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum StartVerdict {
    Starts {
        milliseconds: u32,
    },
    /// The reason is the same at every run, so that it never causes a comment to be rewritten.
    NotProved {
        reason: String,
    },
    Fails {
        reason: String,
    },
}

impl StartVerdict {
    pub(super) fn not_proved(reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self::NotProved { reason }
    }

    pub(super) fn fails(reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self::Fails { reason }
    }
}

pub const IN_ANOTHER_LAYER: &str = "what it lacks here may be in a layer that Terraform attaches";

/// How far the run was like Lambda.
pub struct Conditions {
    pub runtime: InvokeRuntime,
    /// Whether the code was at `/var/task` and `/opt`.
    pub is_isolated: bool,
    /// Whether this machine runs Linux on the function's architecture.
    pub is_native: bool,
    /// Whether the config names layers for the function.
    pub has_layers: bool,
    /// Whether Terraform attaches layers whose files are not known.
    pub has_other_layers: bool,
    /// Whether the handler is a script that starts a web server.
    pub is_web_server: bool,
    /// Whether stand-ins took the place of modules that the runtime has, besides the AWS SDK.
    pub has_stand_ins: bool,
    pub limit: Duration,
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns here are valid")
}

static NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        "(?i)ECONN|ENETUNREACH|ENOTFOUND\\b|EAI_AGAIN|fetch failed|network is unreachable|\
         name resolution|getaddrinfo|connection ?(refused|error|failed)|could not connect|credentials",
    )
});
static MISSING_LIBRARY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\b(lib[\w+.-]+): cannot open shared object file"));
/// Failures to load that can come from how this machine is set up.
static LOCAL_FAULT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        "version `(GLIBC|CXXABI|OPENSSL)|failed to map segment|cannot allocate memory|extensions are not built",
    )
});
/// What bash says of a program that it cannot find or run.
static NO_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"line \d+: (?:exec: )?(\S+): (?:command )?(?:not found|No such file|Permission denied)")
});
/// The programs that come with Lambda's interpreters, and that a script does not find here.
const RUNTIME_PROGRAMS: [&str; 7] = ["bundle", "corepack", "gem", "npm", "npx", "pip", "pip3"];

pub fn decide(report: &JobReport, logs: &[String], conditions: &Conditions) -> StartVerdict {
    if let Some(library) = report.borrowed_libraries.first() {
        let reason = format!("it loads {library} from this machine, and Lambda may lack it");
        return StartVerdict::not_proved(reason);
    }
    if let Some(start) = report.start {
        let milliseconds = start.time.as_millis() as u32;
        return StartVerdict::Starts { milliseconds };
    }
    let logs = logs.join("\n");
    match &report.ending {
        JobEnding::Error(json) => after_error(&RuntimeError::parse(json), &logs, conditions),
        JobEnding::Exited(status) => after_exit(status, &logs, conditions),
        JobEnding::TimedOut => {
            let seconds = conditions.limit.as_secs();
            StartVerdict::not_proved(format!("it was still loading after {seconds} s"))
        }
        JobEnding::NotExecuted(why) => {
            StartVerdict::not_proved(format!("this system cannot start it: {why}"))
        }
        JobEnding::Ready | JobEnding::Response(_) => {
            StartVerdict::not_proved("it answered before it asked for an event")
        }
    }
}

/// The package of Lambda's runtime for want of which the function did not load here, if any.
pub fn lacked_package(report: &JobReport, runtime: InvokeRuntime) -> Option<&'static str> {
    let JobEnding::Error(json) = &report.ending else {
        return None;
    };
    let mut modules = RuntimeError::parse(json).diagnosis.modules.into_iter();
    modules.find_map(|module| provided::by_runtime(runtime, &module))
}

/// The last words of a script that ended for want of a program, if Lambda would lack it too.
fn missing_program(logs: &str) -> Option<&str> {
    let line = logs.lines().last()?;
    let program = NO_PROGRAM.captures(line)?.get(1)?.as_str();
    // A layer that Terraform attaches can bring what is under /opt.
    let is_lambdas = program.starts_with('/') && !program.starts_with("/var/task/");
    (!is_lambdas && !RUNTIME_PROGRAMS.contains(&program)).then_some(line)
}

/// The system's loader ends a `bootstrap` that lacks a library before any of its code has run.
fn after_exit(status: &str, logs: &str, conditions: &Conditions) -> StartVerdict {
    let is_refused = logs.lines().count() == 1
        && logs.contains("/bootstrap: error while loading shared libraries");
    let lacks = |reason: &str| {
        if conditions.has_other_layers {
            StartVerdict::not_proved(IN_ANOTHER_LAYER)
        } else {
            StartVerdict::fails(reason)
        }
    };
    if is_refused && conditions.is_native && native_doubt(logs).is_none() {
        return lacks(logs);
    }
    if conditions.is_web_server
        && let Some(line) = missing_program(logs)
    {
        return lacks(line);
    }
    StartVerdict::not_proved(format!("it ended while it loaded ({status})"))
}

fn after_error(error: &RuntimeError, logs: &str, conditions: &Conditions) -> StartVerdict {
    let diagnosis = &error.diagnosis;
    let kind = &error.error_type;
    let messages = diagnosis.messages.join("\n");
    let messages = format!("{kind}: {}\n{messages}", error.error_message);
    let wanted = wanted(diagnosis, &messages);
    if diagnosis.cause == LoadErrorCause::Other {
        let raised = || format!("it raised {kind} while it loaded");
        return StartVerdict::not_proved(wanted.unwrap_or_else(raised));
    }
    let doubt = module_doubt(diagnosis, conditions)
        .or_else(|| native_doubt(&format!("{messages}\n{logs}")))
        .or_else(|| path_doubt(diagnosis, wanted, conditions));
    match doubt {
        Some(reason) => StartVerdict::not_proved(reason),
        None => StartVerdict::fails(format!("{kind}: {}", error.error_message.trim())),
    }
}

/// Why the code may take another path on Lambda, and never reach what failed here.
fn path_doubt(
    diagnosis: &Diagnosis,
    wanted: Option<String>,
    conditions: &Conditions,
) -> Option<String> {
    let made_a_choice = diagnosis.made_a_choice();
    // The function can pass what it lacked to a library, as in `create_engine(getenv("URL"))`.
    let own_code_lacked = !diagnosis.unset.is_empty() || !diagnosis.sdk_calls.is_empty();
    let may_have_passed_it_on = own_code_lacked && diagnosis.steps.contains(&FrameActivity::Call);
    if wanted.is_some() && (made_a_choice || may_have_passed_it_on) {
        return wanted;
    }
    if made_a_choice && conditions.has_stand_ins {
        return Some("what it loads may depend on a module of Lambda's runtime".to_owned());
    }
    let is_by_platform = match diagnosis.cause {
        LoadErrorCause::Native => true,
        LoadErrorCause::Handler => false,
        _ => made_a_choice,
    };
    let doubt = "what it loads may depend on the platform";
    (is_by_platform && !conditions.is_native).then(|| doubt.to_owned())
}

/// What the code asked for while it loaded, which Lambda may give it and this run did not.
fn wanted(diagnosis: &Diagnosis, messages: &str) -> Option<String> {
    if let Some(call) = diagnosis.sdk_calls.last() {
        return Some(format!("it calls {call} while it loads"));
    }
    let unset = diagnosis.unset_in_dependencies.iter();
    let mut unset = unset.chain(&diagnosis.unset).rev();
    let named = unset.clone().find(|name| messages.contains(*name));
    if named.is_none() && NETWORK.is_match(messages) {
        return Some("it wants the network or credentials while it loads".to_owned());
    }
    Some(match named {
        Some(name) => format!("it wants the variable {name}"),
        None => format!("it may want the variable {}", unset.next()?),
    })
}

/// Why Lambda may have a module that was not found here.
fn module_doubt(diagnosis: &Diagnosis, conditions: &Conditions) -> Option<String> {
    for name in &diagnosis.modules {
        if provided::by_runtime(conditions.runtime, name).is_some() {
            return Some(format!("it needs {name}, which Lambda's runtime provides"));
        }
        let names_a_layer = name.starts_with("/opt/") && !conditions.has_layers;
        if names_a_layer || provided::is_in_a_published_layer(name) {
            return Some(format!(
                "it needs {name}, which only a layer from Terraform can provide"
            ));
        }
    }
    if conditions.has_other_layers
        && matches!(
            diagnosis.cause,
            LoadErrorCause::Module | LoadErrorCause::Native
        )
    {
        return Some(match diagnosis.modules.first() {
            Some(name) => {
                format!("it needs {name}, which may be in a layer that Terraform attaches")
            }
            None => IN_ANOTHER_LAYER.to_owned(),
        });
    }
    if diagnosis.standard {
        return Some("this machine's interpreter lacks a part of the standard library".to_owned());
    }
    // Code can download modules to /tmp, or find them on a file system under /mnt.
    let places = ["/tmp", "/mnt", "/var/task", "/opt"];
    let places = &places[..if conditions.is_isolated { 2 } else { 4 }];
    let is_searched = |place: &&&str| {
        diagnosis
            .searched
            .iter()
            .any(|searched| searched.starts_with(**place))
    };
    let place = places.iter().find(is_searched)?;
    let is_import =
        diagnosis.cause != LoadErrorCause::Handler && diagnosis.cause != LoadErrorCause::Syntax;
    is_import.then(|| format!("it looks for modules in {place}, which differs on Lambda"))
}

/// Why Lambda may load a library that this machine could not.
fn native_doubt(text: &str) -> Option<String> {
    let mut missing = MISSING_LIBRARY.captures_iter(text);
    if let Some(library) = missing.find(|library| libraries::may_be_on_lambda(&library[1])) {
        return Some(format!(
            "this machine lacks {}, which Lambda may have",
            &library[1]
        ));
    }
    let is_local = LOCAL_FAULT.is_match(text);
    is_local.then(|| "this machine cannot load one of its libraries".to_owned())
}

#[cfg(test)]
mod tests;
