//! The start check: loads each function's handler from its zip, before the zip is deployed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, OnceLock};
use std::time::Duration;

use clap::ValueEnum as _;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::parallel::{self, lock};
use super::runtimes::{Family, MajorMinor, Runtime};
use super::zips::BuiltZip;
use super::{Artifacts, cleanup, handoff};
use crate::config::{Check, Code, Project, Target};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::invoke::{self, InvokeRun, Request, RunnableFunction, Runner, StartVerdict};
use crate::name::Name;
use crate::{text, ui};

/// How long a start may take. Lambda allows 10 seconds, but here builds compete for the processor.
const DEFAULT_SECONDS: u32 = 20;
/// The file in `.lambdaseal/` that passes the verdicts to the step that writes the comment. They
/// are not in the plan's record, since they include timings.
const FILE: &str = "start-checks.json";
const FILE_VERSION: u32 = 1;
const FILE_LIMIT: u64 = 16_000_000;

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    version: u32,
    functions: BTreeMap<Name, CheckedZip>,
}

#[derive(Serialize, Deserialize)]
struct CheckedZip {
    sha256: Sha256,
    result: StartVerdict,
}

/// What a build does about a function that fails to start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FailedStart {
    StopsTheRun,
    /// It goes on, since Terraform may give the function a layer or a variable that the config lacks.
    AwaitsPlan,
}

/// A function that failed to start with the config's settings. The plan may show that Terraform
/// gives it what it lacked, so the failure is not final yet.
pub struct StartFailure {
    pub sha256: Sha256,
    reason: String,
}

impl StartFailure {
    pub fn error(&self, name: &Name) -> Error {
        failure(name, &self.reason)
    }
}

/// A stored zip, with the settings and the layers that a plan gives it.
pub struct Rerun {
    pub target: Target,
    pub zip: PathBuf,
    pub layers: Vec<PathBuf>,
    /// Whether it also has layers whose files are not known.
    pub has_other_layers: bool,
}

/// The checks of one run of packaging.
pub struct StartChecks {
    /// Functions and layers that are built only for the checks, and are not stored. For example,
    /// checking a function needs its layers too.
    pub companions: Vec<Target>,
    /// The companions that no target needs. If one cannot be built here, the run goes on.
    optional: BTreeSet<Name>,
    failed_start: FailedStart,
    /// An error if this machine cannot run functions, as when it has no temporary folder.
    runner: Result<Runner>,
    request: Request,
    /// Each is set when its layer's build ends: to a copy of the zip, or to none if it failed.
    layers: BTreeMap<Name, OnceLock<Option<PathBuf>>>,
    dir: TempDir,
    /// How many more functions may be started now. More than one for each core would only lengthen
    /// the times that are reported.
    free: (Mutex<usize>, Condvar),
    checked: Mutex<BTreeMap<Name, CheckedZip>>,
    /// The starts that run beside the plan, each with its zip's hash.
    deferred: Mutex<Vec<(Rerun, Sha256)>>,
}

/// Held while starts run beside a plan. It has the error if their verdicts could not be saved.
static DEFERRED: tokio::sync::Mutex<Result<()>> = tokio::sync::Mutex::const_new(Ok(()));

/// Waits for the starts that run beside the plan. Only then are their verdicts and failures known.
pub async fn finished() -> Result<()> {
    DEFERRED.lock().await.clone()
}

pub fn is_checked(target: &Target) -> bool {
    target.start_check && matches!(target.code, Code::Source(_))
}

/// The functions that are not among the targets and use a layer that is, whose edit can break them.
fn users_of_layers(project: &Project, targets: &[Target]) -> Vec<Target> {
    let is_target = |name: &Name| targets.iter().any(|target| target.name == *name);
    let others = project
        .targets
        .values()
        .filter(|other| !is_target(&other.name));
    let users = others.filter(|other| is_checked(other) && other.layers.iter().any(is_target));
    // Their own zips have not changed, so the other checks have nothing new to say.
    let start_check_alone = |user: &Target| Target {
        skip_checks: Check::value_variants().to_vec(),
        ..user.clone()
    };
    users.map(start_check_alone).collect()
}

/// The names of the layers of those functions that are checked.
fn layers_of(functions: &[Target]) -> BTreeSet<Name> {
    let checked = functions.iter().filter(|function| is_checked(function));
    checked
        .flat_map(|function| function.layers.clone())
        .collect()
}

impl StartChecks {
    /// None if there is nothing to check.
    pub fn new(
        project: &Project,
        targets: &[Target],
        failed_start: FailedStart,
    ) -> Result<Option<Self>> {
        let mut companions = users_of_layers(project, targets);
        if companions.is_empty() && !targets.iter().any(is_checked) {
            return Ok(None);
        }
        let needed = layers_of(targets);
        let layers = &needed | &layers_of(&companions);
        let is_other = |name: &&Name| targets.iter().all(|target| target.name != **name);
        let other_layers = layers.iter().filter(is_other);
        companions.extend(other_layers.map(|name| project.targets[name].clone()));
        let names = companions.iter().map(|companion| companion.name.clone());
        let optional = names.filter(|name| !needed.contains(name)).collect();
        let runner = Runner::new(false);
        if let Ok(Runner { isolation, .. }) = &runner {
            ui::note(format!(
                "Start checks run with no credentials, in {isolation}."
            ));
        }
        Ok(Some(Self {
            companions,
            optional,
            dir: tempfile::tempdir_in(handoff::make_dir(project, "zips")?)?,
            runner,
            request: request(project)?,
            failed_start,
            layers: layers
                .into_iter()
                .map(|name| (name, OnceLock::new()))
                .collect(),
            free: (Mutex::new(parallel::cores()), Condvar::new()),
            checked: Mutex::default(),
            deferred: Mutex::default(),
        }))
    }

    /// Checks a finished build. Returns the target's zip if the run may go on with it, or else an
    /// error. A companion's zip is never returned.
    pub fn after_build(
        &self,
        target: &Target,
        built: Result<BuiltZip>,
    ) -> Option<Result<BuiltZip>> {
        let name = &target.name;
        let could_be_built = built.is_ok();
        let is_companion = self.companions.iter().any(|other| other.name == *name);
        match self.check(target, built) {
            Ok(_) if is_companion => None,
            Err(error) if !could_be_built && self.optional.contains(name) => {
                ui::note(error.within("a function is not proved to start with its new layer"));
                None
            }
            result => Some(result),
        }
    }

    /// Runs or defers the start check of one built zip. A function first waits for its layers,
    /// whose builds always begin before its own.
    fn check(&self, target: &Target, built: Result<BuiltZip>) -> Result<BuiltZip> {
        if let Some(layer) = self.layers.get(&target.name) {
            let built = built.and_then(|zip| Ok((self.copy(target, &zip)?, zip)));
            layer.get_or_init(|| Some(built.as_ref().ok()?.0.clone()));
            return built.map(|(_, zip)| zip);
        }
        let built = built?;
        if !is_checked(target) {
            return Ok(built);
        }
        let layers = target.layers.iter();
        let layers: Option<_> = layers
            .map(|name| self.layers[name].wait().clone())
            .collect();
        // A layer that failed stops the run under its own name.
        let Some(layers) = layers else {
            return Ok(built);
        };
        if self.failed_start == FailedStart::AwaitsPlan {
            let start = Rerun {
                target: target.clone(),
                zip: self.copy(target, &built)?,
                layers,
                has_other_layers: false,
            };
            lock(&self.deferred).push((start, built.sha256));
        } else {
            let run = self.run(&function(target, built.file.to_path_buf(), layers));
            self.note(&target.name, built.sha256, tell(&target.name, run)?);
        }
        Ok(built)
    }

    /// Copies a zip for the check, since the original is moved or deleted once it is stored.
    fn copy(&self, target: &Target, built: &BuiltZip) -> Result<PathBuf> {
        let copy = self.dir.path().join(target.name.as_str());
        fs_err::copy(&built.file, &copy)?;
        Ok(copy)
    }

    fn note(&self, name: &Name, sha256: Sha256, result: StartVerdict) {
        lock(&self.checked).insert(name.clone(), CheckedZip { sha256, result });
    }

    /// Runs a check that was put off until the plan. A failure is only recorded, since the plan
    /// decides whether it counts.
    fn run_deferred(&self, start: &Rerun, sha256: Sha256) -> Result<()> {
        let name = &start.target.name;
        let verdict = match self.run(&function(
            &start.target,
            start.zip.clone(),
            start.layers.clone(),
        )) {
            Ok(InvokeRun {
                verdict: StartVerdict::Fails { reason },
                logs,
                ..
            }) => {
                let note = format!(
                    "`{name}` does not start with the config's settings, so the plan decides"
                );
                ui::note(with_logs(Error::new(note).detail(&reason), &logs));
                StartVerdict::Fails { reason }
            }
            run => tell(name, run)?,
        };
        self.note(name, sha256, verdict);
        Ok(())
    }

    fn run(&self, function: &RunnableFunction) -> Result<InvokeRun> {
        let runner = self.runner.as_ref().map_err(Error::clone)?;
        let (free, changed) = &self.free;
        let turn = changed.wait_while(lock(free), |free| *free == 0);
        *turn.expect("no holder panics") -= 1;
        let spinner = ui::spinner(format!("Starting {}", function.target.name));
        let run = runner.run(function, &self.request, |_| {});
        drop(spinner);
        *lock(free) += 1;
        changed.notify_one();
        run
    }

    /// Saves the verdicts. Those that a plan awaits are worked out first, on another thread.
    pub fn finish(self, project: &Project) -> Result<()> {
        let deferred = std::mem::take(&mut *lock(&self.deferred));
        if deferred.is_empty() {
            return self.save(project);
        }
        let (mut outcome, project) = (DEFERRED.blocking_lock(), project.clone());
        cleanup::in_background(move || {
            let run = |(start, sha256): &(Rerun, Sha256)| self.run_deferred(start, *sha256);
            let ran: Result<()> = parallel::map(&deferred, parallel::cores(), run)
                .into_iter()
                .collect();
            if let Err(error) = ran.and_then(|()| self.save(&project)) {
                *outcome = Err(error);
            }
            drop(outcome);
            drop(self);
        });
        Ok(())
    }

    fn save(&self, project: &Project) -> Result<()> {
        let mut saved = read(project);
        saved.version = FILE_VERSION;
        saved.functions.append(&mut lock(&self.checked));
        handoff::write_json(&project.output_dir(), FILE, &saved).map(drop)
    }
}

fn request(project: &Project) -> Result<Request> {
    let seconds = crate::aws::positive_variable("LAMBDASEAL_START_SECONDS", DEFAULT_SECONDS)?;
    Ok(Request::new(project, Duration::from_secs(seconds.into())))
}

/// Starts each function as a plan would deploy it. One that fails to start gives an error.
pub fn run_again(project: &Project, reruns: &[Rerun]) -> Result<Vec<Result<StartVerdict>>> {
    let (runner, request) = (Runner::new(false), request(project)?);
    ui::note(format!(
        "Checking the start of {} with the plan's settings.",
        text::count(reruns.len(), "function")
    ));
    Ok(parallel::map(reruns, parallel::cores(), |rerun| {
        let function = RunnableFunction {
            has_other_layers: rerun.has_other_layers,
            ..function(&rerun.target, rerun.zip.clone(), rerun.layers.clone())
        };
        let runner = runner.as_ref().map_err(Error::clone);
        let run = runner.and_then(|runner| runner.run(&function, &request, |_| {}));
        tell(&rerun.target.name, run)
    }))
}

fn with_logs(error: Error, logs: &[String]) -> Error {
    logs.iter().fold(error, |error, line| {
        error.tool_output(format!("| {line}"), "")
    })
}

fn failure(name: &Name, reason: &str) -> Error {
    Error::new(format!("`{name}` fails to start")).detail(reason).help(format!(
        "correct it, and try it with `lambdaseal invoke {name}`. If Terraform gives it a variable or \
         a layer that this check did not know, add that to `env` or `layers`, or set `start_check = false`"
    ))
}

/// Puts a verdict in the log. A failure becomes an error.
fn tell(name: &Name, run: Result<InvokeRun>) -> Result<StartVerdict> {
    let (verdict, logs) = match run {
        Ok(run) => (run.verdict, run.logs),
        // That is no fault of the function's, so it must not stop a deploy.
        Err(error) => {
            let reason = "the check could not run on this machine".to_owned();
            (StartVerdict::NotProved { reason }, vec![error.to_string()])
        }
    };
    match &verdict {
        StartVerdict::Starts { milliseconds } => {
            ui::note(format!(
                "`{name}` starts, in {milliseconds} ms on this machine"
            ));
        }
        StartVerdict::NotProved { reason } => {
            let note = Error::new(format!("`{name}` is not proved to start: {reason}"));
            ui::note(with_logs(note, &logs));
        }
        StartVerdict::Fails { reason } => return Err(with_logs(failure(name, reason), &logs)),
    }
    Ok(verdict)
}

/// The functions whose last build in this checkout failed to start.
pub fn failures(project: &Project) -> BTreeMap<Name, StartFailure> {
    let mut failures = BTreeMap::new();
    for (name, CheckedZip { sha256, result }) in read(project).functions {
        if let StartVerdict::Fails { reason } = result
            && project.targets.get(&name).is_some_and(is_checked)
        {
            failures.insert(name, StartFailure { sha256, reason });
        }
    }
    failures
}

/// The verdicts that this checkout's runs have given on these very zips, other than [`failures`].
pub fn verdicts(project: &Project, artifacts: &Artifacts) -> BTreeMap<Name, StartVerdict> {
    let is_current = |(name, checked): &(Name, CheckedZip)| {
        project.targets.get(name).is_some_and(is_checked)
            && !matches!(checked.result, StartVerdict::Fails { .. })
            && artifacts
                .get(name)
                .is_some_and(|artifact| artifact.sha256 == checked.sha256)
    };
    let current = read(project).functions.into_iter().filter(is_current);
    current
        .map(|(name, checked)| (name, checked.result))
        .collect()
}

/// Reads the saved verdicts. A missing or damaged file only costs a column of the comment, since a
/// run that finds failures writes the file itself.
fn read(project: &Project) -> Saved {
    let text = text::read(&project.output_dir().join(FILE), FILE_LIMIT).map_err(|e| e.to_string());
    let saved = text.and_then(|text| serde_json::from_str(&text).map_err(|e| e.to_string()));
    let saved = saved.inspect_err(|error| tracing::debug!(error, "no start checks to read"));
    let saved = saved
        .ok()
        .filter(|saved: &Saved| saved.version == FILE_VERSION);
    saved.unwrap_or_default()
}

/// A target and its zips, as [`Runner`] takes them.
pub fn function(target: &Target, zip: PathBuf, layers: Vec<PathBuf>) -> RunnableFunction<'_> {
    let Runtime {
        family, version, ..
    } = Runtime::of(target);
    let runtime = match (family, version) {
        (Family::Python, Some(MajorMinor(major, minor))) => {
            invoke::InvokeRuntime::Python(major, minor)
        }
        (Family::Node, Some(MajorMinor(major, _))) => invoke::InvokeRuntime::Node(major),
        (Family::Ruby, Some(MajorMinor(major, minor))) => invoke::InvokeRuntime::Ruby(major, minor),
        (Family::Java, Some(MajorMinor(major, _))) => invoke::InvokeRuntime::Java(major),
        (Family::Dotnet, _) => invoke::InvokeRuntime::Dotnet,
        (Family::Provided, _) => invoke::InvokeRuntime::Provided,
        _ => invoke::InvokeRuntime::Unknown,
    };
    RunnableFunction {
        target,
        runtime,
        zip,
        layers,
        has_other_layers: false,
    }
}
