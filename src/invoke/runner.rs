//! Unpacks a function, chooses what starts it, and has the supervisor run it.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::{self, Display};
use std::io::{BufRead as _, BufReader, Write as _};
use std::os::unix::process::CommandExt as _;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use super::interpreter::Interpreter;
use super::job::{FunctionFolders, JobReport, SupervisorJob};
use super::start::{StartPlace, Starter};
use super::supervisor::SupervisorMode;
use super::verdict::{self, Conditions, StartVerdict};
use super::{RunnableFunction, environment, platform, unpack};
use crate::config::Project;
use crate::error::{Context as _, Error, Result};
use crate::memo::Memo;
use crate::terraform::tool::PrivateDir;

const LOADERS: [(&str, &str); 5] = [
    ("hooks.mjs", include_str!("loaders/hooks.mjs")),
    ("loader.mjs", include_str!("loaders/loader.mjs")),
    ("loader.py", include_str!("loaders/loader.py")),
    ("loader.rb", include_str!("loaders/loader.rb")),
    ("syntax.mjs", include_str!("loaders/syntax.mjs")),
];
const LOG_LINES_KEPT: usize = 20;

/// How to run a function.
pub struct Request {
    /// Without one, the handler is loaded and not called.
    pub event: Option<String>,
    /// For the start, and again for the call.
    pub limit: Duration,
    pub region: String,
    /// More variables, which let the function call AWS.
    pub credentials: BTreeMap<String, String>,
    /// A folder that holds the AWS SDK, in place of the one in Lambda's runtime.
    pub sdk: Option<PathBuf>,
    /// A folder in which its files stay unpacked between calls.
    pub kept: Option<PathBuf>,
}

impl Request {
    /// Only loads the handler, with no credentials.
    pub fn new(project: &Project, limit: Duration) -> Self {
        let from_shell = ["AWS_REGION", "AWS_DEFAULT_REGION"].map(std::env::var);
        let mut regions = project
            .storage
            .region
            .clone()
            .into_iter()
            .chain(from_shell.into_iter().flatten());
        Self {
            event: None,
            limit,
            region: regions
                .find(|name| !name.is_empty())
                .unwrap_or("us-east-1".to_owned()),
            credentials: BTreeMap::new(),
            sdk: None,
            kept: None,
        }
    }
}

pub struct InvokeRun {
    /// On the start alone.
    pub verdict: StartVerdict,
    /// None if the function could not be tried here.
    pub report: Option<JobReport>,
    /// The last lines of its output.
    pub logs: Vec<String>,
}

impl InvokeRun {
    fn untried(verdict: StartVerdict) -> Self {
        Self {
            verdict,
            report: None,
            logs: Vec::new(),
        }
    }

    fn of(report: JobReport, logs: Vec<String>, conditions: &Conditions) -> Self {
        Self {
            verdict: verdict::decide(&report, &logs, conditions),
            report: Some(report),
            logs,
        }
    }
}

/// What keeps a function apart from this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Isolation {
    Namespaces {
        has_network: bool,
    },
    /// Only a clean environment and a folder of its own, for this reason.
    Folder {
        why: String,
    },
}

impl Display for Isolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Namespaces { has_network: true } => write!(f, "a read-only /var/task"),
            Self::Namespaces { .. } => write!(f, "a read-only /var/task and no network"),
            Self::Folder { why } => write!(
                f,
                "a temporary folder; the network and this machine's files are within reach ({why})"
            ),
        }
    }
}

/// Runs any number of functions, from any number of threads, and does their common work once.
pub struct Runner {
    pub isolation: Isolation,
    /// Holds all that is unpacked. It goes even if this process is killed.
    _dir: PrivateDir,
    root: PathBuf,
    starter: Starter,
    unpacked_layers: Memo<Vec<PathBuf>, Result<PathBuf>>,
}

impl Runner {
    pub fn new(has_network: bool) -> Result<Self> {
        let dir = PrivateDir::new()?;
        let root = fs_err::canonicalize(dir.join(""))?;
        fs_err::create_dir(root.join("runtime"))?;
        for (name, text) in LOADERS {
            fs_err::write(root.join("runtime").join(name), text)?;
        }
        // Node would otherwise take the type of a `.js` file from a `package.json` further up.
        fs_err::write(root.join("package.json"), "{}")?;
        let mut runner = Self {
            isolation: Isolation::Namespaces { has_network },
            _dir: dir,
            root,
            starter: Starter::default(),
            unpacked_layers: Memo::default(),
        };
        if let Err(error) = runner.try_namespaces() {
            tracing::debug!(%error, "running functions without namespaces");
            let why = error.report().message.clone();
            runner.isolation = Isolation::Folder { why };
        }
        Ok(runner)
    }

    /// A folder for the zips to be run, which goes when the runner does.
    pub fn folder_for_zips(&self) -> Result<PathBuf> {
        Ok(tempfile::tempdir_in(&self.root)?.keep())
    }

    fn try_namespaces(&self) -> Result<()> {
        if std::env::var_os("LAMBDASEAL_NO_NAMESPACES").is_some_and(|value| !value.is_empty()) {
            return Err(Error::new("`LAMBDASEAL_NO_NAMESPACES` is set"));
        }
        let job = SupervisorJob {
            command: ["/bin/sh", "-c", ":"].map(PathBuf::from).into(),
            env: BTreeMap::new(),
            folders: self.folders(&self.root.join("trial"), &[])?,
            visible: Vec::new(),
            event: None,
            limit: Duration::from_secs(10),
            is_web_server: false,
        };
        let tried = self.supervise(&job, |_| {}).map(drop);
        tried.map_err(|error| error.within("this system does not allow user namespaces"))
    }

    /// Loads the handler, and calls it if there is an event. `log` gets each line of its output.
    pub fn run(
        &self,
        function: &RunnableFunction,
        request: &Request,
        log: impl Fn(&str),
    ) -> Result<InvokeRun> {
        if let Some(verdict) = self.starter.verdict_in_advance(function) {
            return Ok(InvokeRun::untried(verdict));
        }
        let mut dir = tempfile::tempdir_in(&self.root)?;
        // The response of a call is printed first, and the runner removes its files afterwards.
        dir.disable_cleanup(request.event.is_some());
        let is_isolated = matches!(self.isolation, Isolation::Namespaces { .. });
        let folders = self.unpack(
            function,
            dir.path(),
            if is_isolated {
                request.kept.as_deref()
            } else {
                None
            },
        )?;
        let seen = if is_isolated {
            FunctionFolders::on_lambda()
        } else {
            folders.clone()
        };
        let place = StartPlace {
            here: &folders,
            seen: &seen,
            has_own_network: self.isolation == Isolation::Namespaces { has_network: false },
        };
        let mut start = match self.starter.choose(function, place) {
            Ok(start) => start,
            Err(StartVerdict::Fails { .. }) if function.has_other_layers => {
                return Ok(InvokeRun::untried(StartVerdict::not_proved(
                    verdict::IN_ANOTHER_LAYER,
                )));
            }
            Err(verdict) => return Ok(InvokeRun::untried(verdict)),
        };
        start.visible.extend(request.sdk.clone());
        let prefix = start.interpreter.as_ref().map(Interpreter::prefix);
        let mut env = environment::variables(function, request, &seen, prefix);
        env.extend(start.variables);
        env.extend(function.target.env.clone());
        let job = SupervisorJob {
            env,
            command: start.command,
            folders,
            visible: start.visible,
            event: request.event.clone(),
            limit: request.limit,
            is_web_server: start.is_web_server,
        };
        tracing::debug!(name = %function.target.name, command = ?job.command, "running a function");
        let (report, logs) = self.supervise(&job, log)?;
        let conditions = Conditions {
            runtime: function.runtime,
            is_isolated,
            is_native: platform::native() == Some(function.target.architecture),
            has_layers: !function.layers.is_empty(),
            has_other_layers: function.has_other_layers,
            is_web_server: job.is_web_server,
            has_stand_ins: false,
            limit: request.limit,
        };
        let run = InvokeRun::of(report, logs, &conditions);
        if request.event.is_some() {
            return Ok(run);
        }
        self.look_past_provided(run, job, conditions)
    }

    /// Finds a fault that lies behind a module which Lambda's runtime has and this machine lacks.
    ///
    /// If `import urllib3` stopped the first run, the function is loaded again with a stand-in for
    /// that, and for each further such module. A stand-in proves no start, so only a failure counts.
    fn look_past_provided(
        &self,
        first: InvokeRun,
        mut job: SupervisorJob,
        conditions: Conditions,
    ) -> Result<InvokeRun> {
        let conditions = Conditions {
            has_stand_ins: true,
            ..conditions
        };
        let lacked =
            |run: &InvokeRun| verdict::lacked_package(run.report.as_ref()?, conditions.runtime);
        let mut stand_ins = Vec::new();
        let mut next = lacked(&first);
        while let Some(package) = next.filter(|package| !stand_ins.contains(package)) {
            stand_ins.push(package);
            let variable = "LAMBDASEAL_STAND_INS".to_owned();
            job.env.insert(variable, stand_ins.join(" "));
            let (report, logs) = self.supervise(&job, |_| {})?;
            let run = InvokeRun::of(report, logs, &conditions);
            if matches!(run.verdict, StartVerdict::Fails { .. }) {
                return Ok(run);
            }
            next = lacked(&run);
        }
        Ok(first)
    }

    /// Unpacks a function into `dir`, or into `kept` where it cannot write to its own files.
    fn unpack(
        &self,
        function: &RunnableFunction,
        dir: &Path,
        kept: Option<&Path>,
    ) -> Result<FunctionFolders> {
        let zip = std::slice::from_ref(&function.zip);
        let Some(kept) = kept else {
            let folders = self.folders(dir, &function.layers)?;
            return unpack::all(zip, &folders.task).map(|()| folders);
        };
        let (task, layers) = (kept.join("task"), kept.join("layers"));
        unpack::changes(zip, &task)?;
        unpack::changes(&function.layers, &layers)?;
        Ok(FunctionFolders {
            task,
            layers,
            ..self.folders(dir, &[])?
        })
    }

    /// The folder that holds these layers' files. After a failure, the next caller tries again.
    fn unpack_layers(&self, layers: &[PathBuf]) -> Result<PathBuf> {
        let key = layers.to_vec();
        let unpacked = self.unpacked_layers.get_now(key.clone(), || {
            let folder = tempfile::tempdir_in(&self.root)?.keep();
            unpack::all(layers, &folder)?;
            Ok(folder)
        });
        if unpacked.is_err() {
            self.unpacked_layers.forget(&key);
        }
        unpacked
    }

    /// Makes a function's folders in `dir`. Functions with the same layers share that folder.
    fn folders(&self, dir: &Path, layers: &[PathBuf]) -> Result<FunctionFolders> {
        let folders = FunctionFolders {
            task: dir.join("task"),
            layers: self.unpack_layers(layers)?,
            runtime: self.root.join("runtime"),
            temporary: dir.join("tmp"),
        };
        fs_err::create_dir_all(&folders.task)?;
        fs_err::create_dir_all(&folders.temporary)?;
        Ok(folders)
    }

    /// Returns the supervisor's report, and the last lines of the function's output.
    fn supervise(
        &self,
        job: &SupervisorJob,
        log: impl Fn(&str),
    ) -> Result<(JobReport, Vec<String>)> {
        let mode = match self.isolation {
            Isolation::Namespaces { has_network: true } => SupervisorMode::Online,
            Isolation::Namespaces { .. } => SupervisorMode::Offline,
            Isolation::Folder { .. } => SupervisorMode::Plain,
        };
        let mut report = tempfile::tempfile_in(&self.root)?;
        let (output, output_end) = std::io::pipe()?;
        // In its own group, the supervisor outlives a Ctrl-C and can end the function.
        let mut child = (mode.command()?.process_group(0).stdin(Stdio::piped()))
            .stdout(report.try_clone()?)
            .stderr(output_end)
            .spawn()
            .context(|| "cannot start the supervisor")?;
        let mut input = child.stdin.take().expect("it is piped");
        let job = serde_json::to_string(job).context(|| "cannot describe the function")?;
        if let Err(error) = writeln!(input, "{job}") {
            tracing::debug!(%error, "the supervisor ended before it read its job");
        }
        let mut last = VecDeque::new();
        for line in BufReader::new(output).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            log(&line);
            last.push_back(line.chars().take(500).collect::<String>());
            last.drain(..last.len().saturating_sub(LOG_LINES_KEPT));
        }
        if !child.wait()?.success() {
            let error = Error::new("cannot run the function");
            return Err(last.into_iter().fold(error, Error::detail));
        }
        std::io::Seek::rewind(&mut report)?;
        let report = serde_json::from_reader(BufReader::new(report));
        Ok((
            report.context(|| "cannot read the supervisor's report")?,
            last.into(),
        ))
    }
}
