//! Chooses the command that starts a function: its `bootstrap`, a loader, or its own script.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::interpreter::{Interpreter, WantedInterpreter};
use super::job::FunctionFolders;
use super::verdict::StartVerdict;
use super::{InvokeRuntime, RunnableFunction, dotnet, java, platform, web_server};
use crate::config::Architecture;
use crate::memo::Memo;

const MODULES: [&str; 5] = [".py", ".js", ".mjs", ".cjs", ".rb"];
const NO_HANDLER: &str = "the config has no handler";

/// What starts a function.
#[derive(Default)]
pub struct Start {
    pub command: Vec<PathBuf>,
    pub interpreter: Option<Interpreter>,
    /// What it needs to see of this machine.
    pub visible: Vec<PathBuf>,
    /// What it needs besides Lambda's own variables.
    pub variables: BTreeMap<String, String>,
    pub is_web_server: bool,
}

/// Where a function is about to run.
#[derive(Clone, Copy)]
pub struct StartPlace<'a> {
    pub here: &'a FunctionFolders,
    /// The same folders, by the paths that the function will know them by.
    pub seen: &'a FunctionFolders,
    /// Whether it has a network to itself, in which it can open any port.
    pub has_own_network: bool,
}

/// An interpreter's name, and the architecture that it must have.
type InterpreterSearch = (String, Option<Architecture>);

/// Remembers the interpreters that it has found.
#[derive(Default)]
pub struct Starter(Memo<InterpreterSearch, Option<Interpreter>>);

impl Starter {
    /// The verdict if it is known without the zip, as when this machine lacks the interpreter. That
    /// saves unpacking the zip.
    pub fn verdict_in_advance(&self, function: &RunnableFunction) -> Option<StartVerdict> {
        let wanted = WantedInterpreter::for_runtime(function.runtime)?;
        if function.target.handler.is_none() {
            return Some(StartVerdict::not_proved(NO_HANDLER));
        }
        let architecture = function.target.architecture;
        let required = (platform::native() == Some(architecture)).then_some(architecture);
        let lack = || StartVerdict::not_proved(format!("this machine has no {}", wanted.name()));
        self.find(&wanted, required).is_none().then(lack)
    }

    /// The way to start a function, or else the verdict that can be given without starting it.
    pub fn choose(
        &self,
        function: &RunnableFunction,
        place: StartPlace,
    ) -> Result<Start, StartVerdict> {
        let (target, StartPlace { here, seen, .. }) = (function.target, place);
        if matches!(
            function.runtime,
            InvokeRuntime::Provided | InvokeRuntime::Unknown
        ) {
            return bootstrap(function, place);
        }
        let handler = target.handler.as_deref();
        let handler = handler.ok_or_else(|| StartVerdict::not_proved(NO_HANDLER))?;
        let in_layers = Path::new(handler).strip_prefix("/opt").ok();
        if let Some(folder) = in_layers.and_then(Path::parent)
            && !here.layers.join(folder).is_dir()
        {
            return Err(StartVerdict::not_proved(
                "its handler is in a layer that the config lacks",
            ));
        }
        let wrapper = target.env.get("AWS_LAMBDA_EXEC_WRAPPER");
        // Without a wrapper, `main.py` is the function `py` of the module `main`.
        let may_be_a_module = wrapper.is_none() && MODULES.iter().any(|end| handler.ends_with(end));
        if !may_be_a_module && here.task.join(handler).is_file() {
            return self.script(function, handler, place);
        }
        let loader = match function.runtime {
            InvokeRuntime::Java(version) => return Err(java::check(handler, version, here)),
            InvokeRuntime::Python(..) => "loader.py",
            InvokeRuntime::Node(_) => "loader.mjs",
            InvokeRuntime::Ruby(..) => "loader.rb",
            _ => return Err(dotnet::check(handler, &here.task)),
        };
        let mut start = self.interpreter_alone(function, here)?;
        if let Some(wrapper) = wrapper {
            start.command.insert(0, wrapper.into());
        }
        let arguments = [seen.runtime.join(loader), seen.layers.clone()];
        start.command.extend(arguments);
        Ok(start)
    }

    /// For a handler that names a file, which the Lambda Web Adapter runs to start a server.
    fn script(
        &self,
        function: &RunnableFunction,
        handler: &str,
        place: StartPlace,
    ) -> Result<Start, StartVerdict> {
        if !place.has_own_network || WantedInterpreter::for_runtime(function.runtime).is_none() {
            return Err(StartVerdict::not_proved(
                "its handler is a script, which only the start check runs: \
                 with user namespaces, for Python, Node or Ruby",
            ));
        }
        let start = self.interpreter_alone(function, place.here)?;
        let cannot_prepare = |error| {
            tracing::debug!(%error, "cannot prepare a script's start");
            StartVerdict::not_proved("its script could not be prepared on this machine")
        };
        let variables =
            web_server::variables(function.runtime, &start.command, &place.here.runtime);
        let command = web_server::command(handler, &place.here.task.join(handler));
        Ok(Start {
            command: command.map_err(cannot_prepare)?,
            variables: variables.map_err(cannot_prepare)?,
            is_web_server: true,
            ..start
        })
    }

    /// A start of the runtime's interpreter, with its flags and nothing to run yet.
    fn interpreter_alone(
        &self,
        function: &RunnableFunction,
        here: &FunctionFolders,
    ) -> Result<Start, StartVerdict> {
        let interpreter = self.interpreter(function, here)?;
        // Lambda lets `NODE_OPTIONS` turn on again what it turns off.
        let options = function.target.env.get("NODE_OPTIONS");
        let options = options.map_or("", String::as_str);
        let flags = interpreter.flags.iter();
        let flags = flags.filter(|flag| !options.contains(&flag.replace("--no-", "--")));
        let mut command = interpreter.launcher.clone();
        command.push(interpreter.program.clone());
        // The prefix itself can be a home directory.
        let parts = ["bin", "lib", "lib64", "share", "ssl"];
        let mut visible = parts.map(|part| interpreter.prefix().join(part)).to_vec();
        visible.extend(command.clone());
        command.extend(flags.map(PathBuf::from));
        Ok(Start {
            command,
            interpreter: Some(interpreter),
            visible,
            ..Start::default()
        })
    }

    /// Code with no binaries runs on any machine's interpreter; other code needs Lambda's kind.
    fn interpreter(
        &self,
        function: &RunnableFunction,
        here: &FunctionFolders,
    ) -> Result<Interpreter, StartVerdict> {
        let wanted = WantedInterpreter::for_runtime(function.runtime).expect("it has a loader");
        let architecture = function.target.architecture;
        let is_required = platform::native() == Some(architecture)
            || platform::has_binaries(&here.task)
            || platform::has_binaries(&here.layers);
        let found = self.find(&wanted, is_required.then_some(architecture));
        found.ok_or_else(|| {
            let (name, architecture) = (wanted.name(), architecture.as_str());
            StartVerdict::not_proved(format!(
                "it has binaries, and this machine has no {name} for Linux on {architecture}"
            ))
        })
    }

    fn find(
        &self,
        wanted: &WantedInterpreter,
        architecture: Option<Architecture>,
    ) -> Option<Interpreter> {
        let search = (wanted.name(), architecture);
        self.0.get_now(search, || wanted.find(architecture))
    }
}

/// Lambda looks for `bootstrap` in the function's zip, and then in its layers.
fn bootstrap(
    function: &RunnableFunction,
    StartPlace { here, seen, .. }: StartPlace,
) -> Result<Start, StartVerdict> {
    let places = [(&here.task, &seen.task), (&here.layers, &seen.layers)];
    let mut places = places
        .into_iter()
        .map(|(here, seen)| (here.join("bootstrap"), seen.join("bootstrap")));
    let Some((file, program)) = places.find(|(file, _)| file.is_file()) else {
        return Err(match function.runtime {
            InvokeRuntime::Provided => {
                StartVerdict::fails("there is no `bootstrap` in the zip or its layers")
            }
            _ => StartVerdict::not_proved("the config names no runtime that can be run here"),
        });
    };
    let architecture = function.target.architecture;
    if let Some(other) = platform::architecture_of(&file).filter(|its| *its != architecture) {
        let (other, own) = (other.as_str(), architecture.as_str());
        return Err(StartVerdict::fails(format!(
            "`bootstrap` is built for {other}, not {own}"
        )));
    }
    let launcher = platform::launcher(&file);
    let visible =
        launcher.ok_or_else(|| StartVerdict::not_proved(platform::lack_of(architecture)))?;
    Ok(Start {
        command: visible.iter().cloned().chain([program]).collect(),
        visible,
        ..Start::default()
    })
}
