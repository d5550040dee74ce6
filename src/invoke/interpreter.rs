//! Finds this machine's Python, Node or Ruby of a runtime's version. Nothing is downloaded.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{InvokeRuntime, platform};
use crate::config::Architecture;
use crate::log::OrLog as _;

#[derive(Clone, Debug)]
pub struct Interpreter {
    /// See [`platform::launcher`].
    pub launcher: Vec<PathBuf>,
    /// The real file, behind any link or version manager.
    pub program: PathBuf,
    /// Arguments that make it behave as Lambda's does.
    pub flags: Vec<String>,
}

impl Interpreter {
    /// The folder that it is installed in, such as `/usr`.
    pub fn prefix(&self) -> &Path {
        self.program.ancestors().nth(2).unwrap_or(Path::new("/"))
    }
}

/// The interpreter that a runtime needs, and how to find it on this machine.
pub struct WantedInterpreter {
    /// As people write it, and as the tool cache of GitHub's runners does but for Node.
    language: &'static str,
    version: String,
    commands: Vec<String>,
    /// Arguments that make it print its version, its path and its flags, a line each.
    question: &'static [&'static str],
    /// Folders of installations: a variable that moves one, its default, and a path inside it.
    managers: &'static [(&'static str, &'static str, &'static str)],
}

const PYTHON_QUESTION: &str =
    "import sys; print('%d.%d' % sys.version_info[:2], sys.executable, '-SBu', sep='\\n')";
/// Lambda turns these two features off, in the versions that have them.
const NODE_QUESTION: &str = "[parseInt(process.versions.node), process.execPath, \
    ...['--no-experimental-require-module', '--no-experimental-detect-module']\
    .filter((flag) => process.allowedNodeEnvironmentFlags.has(flag))].join('\\n')";
const RUBY_QUESTION: &str = "puts RUBY_VERSION[/\\d+\\.\\d+/], RbConfig.ruby";

impl WantedInterpreter {
    /// None for a runtime that has no interpreter.
    pub fn for_runtime(runtime: InvokeRuntime) -> Option<Self> {
        Some(match runtime {
            InvokeRuntime::Python(major, minor) => Self {
                language: "Python",
                version: format!("{major}.{minor}"),
                commands: vec![format!("python{major}.{minor}"), format!("python{major}")],
                question: &["-IS", "-c", PYTHON_QUESTION],
                managers: &[
                    ("RUNNER_TOOL_CACHE", "", "Python"),
                    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", ""),
                    ("PYENV_ROOT", ".pyenv", "versions"),
                ],
            },
            InvokeRuntime::Node(major) => Self {
                language: "Node",
                version: major.to_string(),
                commands: vec!["node".to_owned()],
                question: &["-p", NODE_QUESTION],
                managers: &[
                    ("RUNNER_TOOL_CACHE", "", "node"),
                    ("NVM_DIR", ".nvm", "versions/node"),
                ],
            },
            InvokeRuntime::Ruby(major, minor) => Self {
                language: "Ruby",
                version: format!("{major}.{minor}"),
                commands: vec![format!("ruby{major}.{minor}"), "ruby".to_owned()],
                question: &["-e", RUBY_QUESTION],
                managers: &[
                    ("RUNNER_TOOL_CACHE", "", "Ruby"),
                    ("RBENV_ROOT", ".rbenv", "versions"),
                ],
            },
            _ => return None,
        })
    }

    /// Such as `Python 3.13`.
    pub fn name(&self) -> String {
        format!("{} {}", self.language, self.version)
    }

    /// The first that has the version, and is a Linux binary of `architecture` if one is given.
    pub fn find(&self, architecture: Option<Architecture>) -> Option<Interpreter> {
        let on_path = self.commands.iter().flat_map(which::which_all).flatten();
        // A version manager's shim is slow, and leads to a program that is among the installed ones.
        let (shims, programs): (Vec<_>, Vec<_>) =
            on_path.partition(|path| path.parent().is_some_and(|dir| dir.ends_with("shims")));
        let mut candidates = programs.into_iter().chain(self.installed()).chain(shims);
        candidates.find_map(|candidate| {
            let found = self.ask(&candidate).filter(|found| {
                architecture.is_none() || platform::architecture_of(&found.program) == architecture
            });
            tracing::debug!(?candidate, suits = found.is_some(), "tried an interpreter");
            found
        })
    }

    /// The programs that version managers have installed, as far as their paths name the version.
    fn installed(&self) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for (variable, default, inside) in self.managers {
            let home = if default.is_empty() {
                None
            } else {
                std::env::home_dir()
            };
            let root = std::env::var_os(variable).map(PathBuf::from);
            let root = root.or(home.map(|home| home.join(default)));
            let entries = root
                .into_iter()
                .flat_map(|root| root.join(inside).read_dir());
            for entry in entries.flatten().flatten() {
                if entry.file_name().to_string_lossy().contains(&self.version) {
                    let folders = ["bin", "x64/bin", "arm64/bin"].map(|bin| entry.path().join(bin));
                    let commands =
                        |bin| self.commands.iter().map(move |name| Path::join(bin, name));
                    found.extend(folders.iter().map(PathBuf::as_path).flat_map(commands));
                }
            }
        }
        found.retain(|path| path.is_file());
        found.sort_by(|a, b| b.cmp(a));
        found
    }

    fn ask(&self, candidate: &Path) -> Option<Interpreter> {
        let launcher = platform::launcher(candidate)?;
        let mut words = launcher.iter().map(PathBuf::as_path).chain([candidate]);
        let mut command = Command::new(words.next()?);
        command.args(words).args(self.question).stdin(Stdio::null());
        command.env_remove("NODE_OPTIONS").env_remove("RUBYOPT");
        let output = command.output();
        let output = output.or_log(format_args!("run `{}`", candidate.display()))?;
        let answer = String::from_utf8_lossy(&output.stdout);
        let mut lines = answer.lines();
        lines.next().filter(|version| *version == self.version)?;
        Some(Interpreter {
            launcher,
            program: fs_err::canonicalize(lines.next()?).or_log("find an interpreter")?,
            flags: lines.map(str::to_owned).collect(),
        })
    }
}
