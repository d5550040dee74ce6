//! A project as the rest of the program sees it: defaults applied, paths absolute, names checked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::name::Name;

#[derive(Clone, Debug)]
pub struct Project {
    /// The config file's directory, else the working directory.
    pub root: PathBuf,
    pub file: Option<PathBuf>,
    pub storage: Storage,
    /// Functions and layers, which share one set of names.
    pub targets: BTreeMap<Name, Target>,
    /// In `after` order.
    pub stacks: Vec<Stack>,
    /// Whether only what has changed since the last apply is built and planned.
    pub skip_unchanged: bool,
    pub comments: Comments,
}

/// How many comments a pull request gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Comments {
    /// One for each stack.
    #[default]
    Each,
    /// One for all stacks.
    One,
}

impl Project {
    pub fn output_dir(&self) -> PathBuf {
        self.root.join(".lambdaseal")
    }

    /// The repository's root, or the project's if it is not in one.
    pub fn repository(&self) -> PathBuf {
        super::repository_root(&self.root).unwrap_or_else(|| self.root.clone())
    }
}

/// Where artifacts, records and journals are kept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Storage {
    /// Without one, the local store.
    pub bucket: Option<String>,
    /// Empty, or ends with `/`.
    pub prefix: String,
    pub region: Option<String>,
    pub kms_key_id: Option<String>,
    pub expected_bucket_owner: Option<String>,
    /// By region, the bucket that gets a copy of the zips of the functions there.
    pub regional_buckets: BTreeMap<String, String>,
}

/// A function or layer to build.
#[derive(Clone, Debug)]
pub struct Target {
    pub name: Name,
    pub is_layer: bool,
    pub code: Code,
    pub runtime: Option<String>,
    pub handler: Option<String>,
    pub architecture: Architecture,
    /// Where it is deployed, if that is not the bucket's region.
    pub region: Option<String>,
    pub layers: Vec<Name>,
    pub skip_checks: Vec<Check>,
    /// Whether the handler is loaded from the built zip before it is stored.
    pub start_check: bool,
    /// Variables for running the zip on this machine. They are no part of the zip.
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
#[expect(
    clippy::large_enum_variant,
    reason = "nearly every target has a source"
)]
pub enum Code {
    Source(Source),
    Placeholder,
    /// An ECR reference, by tag or digest.
    Image(String),
}

#[derive(Clone, Debug, Default)]
pub struct Source {
    /// A directory, one file, or a ready-made zip or jar.
    pub path: PathBuf,
    pub include: Vec<Include>,
    /// Patterns in gitignore syntax.
    pub exclude: Vec<String>,
    /// Detected when absent.
    pub build: Option<Build>,
    /// The file that the builder reads in place of the one that it would look for.
    pub manifest: Option<PathBuf>,
    pub command: Option<String>,
    /// All that the command reads besides the source. If this is absent, it may read anything.
    pub inputs: Option<Vec<PathBuf>>,
    /// Python: ship hash-based `.pyc` files.
    pub bytecode: bool,
    /// Python: packages that may be built from a source distribution.
    pub allow_sdist: Vec<String>,
    /// Python: dependency groups to install, beside the project's dependencies.
    pub groups: Vec<String>,
    /// Python: extras of the project to install.
    pub extras: Vec<String>,
    /// Node: run the dependencies' install scripts.
    pub install_scripts: bool,
    /// Rust: the binary to build. Go: the main package. esbuild: the entry file.
    pub main: Option<String>,
    pub esbuild: EsbuildSettings,
}

/// What only the esbuild builder reads.
#[derive(Clone, Debug, Default)]
pub struct EsbuildSettings {
    /// Packages that are installed beside the bundle. `*` stands for any part of a name.
    pub external: Vec<String>,
    pub sourcemap: bool,
    pub minify: bool,
    pub args: Vec<String>,
}

impl Source {
    /// Whether it is a ready-made archive, which is stored byte for byte.
    pub fn is_archive(&self) -> bool {
        Self::names_an_archive(&self.path) && !self.path.is_dir()
    }

    /// Each path on disk that the settings name.
    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let included = self.include.iter_mut().map(|include| &mut include.from);
        let inputs = self.inputs.iter_mut().flatten();
        let named = included.chain(inputs).chain(&mut self.manifest);
        named.chain([&mut self.path])
    }

    pub(super) fn names_an_archive(path: &Path) -> bool {
        let extension = path.extension().unwrap_or_default();
        extension.eq_ignore_ascii_case("zip") || extension.eq_ignore_ascii_case("jar")
    }
}

#[derive(Clone, Debug)]
pub struct Include {
    pub from: PathBuf,
    /// A relative path in the zip, with `/` between its parts; empty for the root. A file goes
    /// inside it if it ends with `/`.
    pub to: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Build {
    None,
    Python,
    Node,
    Esbuild,
    Go,
    Rust,
    Maven,
    Gradle,
    Dotnet,
    Ruby,
}

/// A check before upload, by the name that turns it off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    Handler,
    Bootstrap,
    Native,
    Size,
    Secrets,
    Runtime,
    Unpinned,
    Manifest,
    Lfs,
    Submodules,
    Executable,
    Layers,
    Clashes,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ValueEnum,
)]
pub enum Architecture {
    #[default]
    #[serde(rename = "x86_64", alias = "amd64", alias = "x86-64")]
    #[value(name = "x86_64", alias = "amd64", alias = "x86-64")]
    X86_64,
    #[serde(rename = "arm64", alias = "aarch64")]
    #[value(alias = "aarch64")]
    Arm64,
}

impl Architecture {
    /// As Lambda spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Arm64 => "arm64",
        }
    }
}

/// One Terraform root or Terragrunt unit.
#[derive(Clone, Debug)]
pub struct Stack {
    pub name: Name,
    pub dir: PathBuf,
    /// Detected when absent.
    pub tool: Option<Tool>,
    pub workspace: Option<String>,
    pub var_files: Vec<PathBuf>,
    /// Values as `-var` takes them.
    pub vars: BTreeMap<String, String>,
    /// Each is `key=value` or the absolute path of a file.
    pub backend_config: Vec<String>,
    pub lock_timeout: Option<String>,
    pub init_args: Vec<String>,
    pub plan_args: Vec<String>,
    pub apply_args: Vec<String>,
    /// The stacks that come before this one, among them the one that it promotes from.
    pub after: Vec<Name>,
    pub plan_role: Option<String>,
    pub apply_role: Option<String>,
    /// The role that this run uses: the plan role, unless the command changes the stack.
    pub role: Option<String>,
    /// The GitHub environment whose reviewers approve each apply.
    pub environment: Option<String>,
    /// The stack whose artifacts this one deploys.
    pub promote_from: Option<Name>,
    /// More files and folders that the plan depends on.
    pub watch: Vec<PathBuf>,
    /// The project's, unless the stack has a bucket of its own.
    pub storage: Storage,
    pub merged_code: MergedCode,
    /// `ADDRESS.ATTRIBUTE` patterns whose values change at every plan.
    pub ignore: Vec<String>,
    /// Address patterns that no plan may destroy or replace.
    pub protect: Vec<String>,
    /// Shell commands that must all succeed on a plan.
    pub policy: Vec<String>,
    /// How long each of them may run.
    pub policy_timeout: Duration,
    /// By function, the checks after an apply.
    pub releases: BTreeMap<Name, super::Release>,
}

/// What `apply` does when merged pull requests give code that no plan showed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MergedCode {
    /// Refuse, and offer a fresh plan.
    #[default]
    Refuse,
    /// Build and deploy it, if every commit came through a planned pull request.
    Build,
}

impl Stack {
    /// A stack with no settings of its own.
    pub fn new(name: Name, dir: PathBuf, storage: Storage) -> Self {
        Self {
            name,
            dir,
            tool: None,
            workspace: None,
            var_files: Vec::new(),
            vars: BTreeMap::new(),
            backend_config: Vec::new(),
            lock_timeout: None,
            init_args: Vec::new(),
            plan_args: Vec::new(),
            apply_args: Vec::new(),
            after: Vec::new(),
            plan_role: None,
            apply_role: None,
            role: None,
            environment: None,
            promote_from: None,
            watch: Vec::new(),
            storage,
            merged_code: MergedCode::Refuse,
            ignore: Vec::new(),
            protect: Vec::new(),
            policy: Vec::new(),
            policy_timeout: Duration::from_secs(5 * 60),
            releases: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    Terraform,
    #[serde(alias = "opentofu")]
    #[value(alias = "opentofu")]
    Tofu,
    Terragrunt,
}
