//! .NET: `dotnet publish` for Linux and the function's architecture, with no path in the output.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::project_copy::{self, ProjectCopy};
use super::{BuildJob, Builder, Site, Tree, files, mentions, tool};
use crate::config::Architecture;
use crate::error::{Error, Result};
use crate::memo::Memo;
use crate::package::runtimes::{Family, Runtime};
use crate::ui;

/// What the SDK reads by name from a project's folder and those above it, in lower case.
const INHERITED: &[&str] = &[
    ".editorconfig",
    ".globalconfig",
    "directory.build.props",
    "directory.build.rsp",
    "directory.build.targets",
    "directory.packages.props",
    "global.json",
    "nuget.config",
];

const LOCK_FILE: &str = "packages.lock.json";

/// NuGet holds to a lock file only if it was written for the platform that is published.
const UPDATE_LOCK: &str = "list the function's platform, `linux-x64` or `linux-arm64`, in the project's \
                           `RuntimeIdentifiers`, run `dotnet restore --force-evaluate`, and commit `packages.lock.json`";

pub struct DotnetProject {
    file: PathBuf,
}

fn is_project(path: &Path) -> bool {
    [".csproj", ".fsproj", ".vbproj"]
        .iter()
        .any(|ending| files::name(path).ends_with(ending))
}

/// The project files directly in a folder.
fn projects_in(dir: &Path) -> Vec<PathBuf> {
    files::children(dir)
        .into_iter()
        .filter(|path| is_project(path))
        .collect()
}

fn is_output(dir: &Path) -> bool {
    matches!(files::name(dir), "bin" | "obj") && !projects_in(files::parent(dir)).is_empty()
}

/// The project files in the source or, if it has none, anywhere below it.
fn candidates(dir: &Path) -> Vec<PathBuf> {
    let direct = projects_in(dir);
    if !direct.is_empty() {
        return direct;
    }
    let is_searched = |entry: &DirEntry| {
        let name = files::name(entry.path());
        entry.depth() == 0
            || !(name.starts_with('.') || matches!(name, "node_modules" | "bin" | "obj"))
    };
    let walk = WalkDir::new(dir)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_searched);
    files::readable(walk)
        .map(DirEntry::into_path)
        .filter(|path| is_project(path))
        .collect()
}

/// The only project, else the one named after the handler's assembly.
fn choose(site: Site, found: &[PathBuf]) -> Result<PathBuf> {
    let handler = site.target.handler.as_deref();
    let assembly = handler.and_then(|handler| Family::Dotnet.handler_file(handler));
    let is_named =
        |file: &&PathBuf| file.file_stem().and_then(|stem| stem.to_str()) == assembly.as_deref();
    let dir = site.dir.display();
    match (
        found,
        &found.iter().filter(is_named).collect::<Vec<_>>()[..],
    ) {
        ([only], _) | (_, &[only]) => Ok(only.clone()),
        ([], _) => Err(Error::usage(format!(
            "there is no `.csproj`, `.fsproj` or `.vbproj` in `{dir}`"
        ))
        .help("name the project's file in `manifest`, or remove `build`")),
        _ => {
            let error = Error::usage(format!(
                "`{dir}` has several projects, and the handler does not tell which to publish"
            ));
            let names = found
                .iter()
                .flat_map(|file| file.strip_prefix(site.dir))
                .take(10);
            let error = names.fold(error, |error, name| {
                error.detail(name.display().to_string())
            });
            Err(error.help("name one in `manifest`"))
        }
    }
}

/// What a project's MSBuild files say, with those of the projects that it references.
#[derive(Default)]
struct ProjectFacts {
    inputs: Vec<PathBuf>,
    /// The packages whose version has a `*`.
    floating: Vec<String>,
    has_several_frameworks: bool,
    brings_runtime: bool,
}

impl DotnetProject {
    fn facts(&self) -> Result<ProjectFacts> {
        let mut facts = ProjectFacts::default();
        // Each file with the project that imports it, since its paths start at either.
        files::reachable(
            [(self.file.clone(), self.file.clone())],
            |(file, project)| {
                let mut found = Vec::new();
                if file == project {
                    facts.inputs.push(files::parent(file).to_owned());
                    let above = files::upwards(files::parent(file)).flat_map(files::children);
                    found
                        .extend(above.filter(|path| {
                            INHERITED.contains(&&*files::name(path).to_lowercase())
                        }));
                }
                let text = files::read(file)?;
                let bases = [files::parent(file), files::parent(project)];
                for node in mentions::xml(file, &text)?
                    .descendants()
                    .filter(|node| node.is_element())
                {
                    let content = node.text().unwrap_or_default().trim();
                    let values = node
                        .attributes()
                        .map(|attribute| attribute.value())
                        .chain([content]);
                    let words = values.flat_map(|value| value.split(';'));
                    found.extend(words.flat_map(|word| mentions::paths(word, &bases)));
                    if *project == self.file {
                        facts.note(node, content);
                    }
                }
                mentions::drop_outputs(&mut found, is_output);
                facts.inputs.extend(found.iter().cloned());
                let is_imported = |path: &Path| {
                    let name = files::name(path).to_lowercase();
                    name == "nuget.config"
                        || [".props", ".targets", ".projitems"]
                            .iter()
                            .any(|end| name.ends_with(end))
                };
                let next = found.into_iter().filter_map(|path| match path {
                    path if is_project(&path) => Some((path.clone(), path)),
                    path if path.is_file() && is_imported(&path) => Some((path, project.clone())),
                    _ => None,
                });
                Ok(next.collect())
            },
        )?;
        Ok(facts)
    }
}

impl ProjectFacts {
    /// Takes note of one element of the project that is published.
    fn note(&mut self, node: roxmltree::Node, content: &str) {
        match node.tag_name().name() {
            "TargetFrameworks" => self.has_several_frameworks = true,
            "PublishAot" | "SelfContained" => {
                self.brings_runtime |= content.eq_ignore_ascii_case("true")
            }
            "PackageReference" if node.attribute("Version").is_some_and(|v| v.contains('*')) => {
                self.floating
                    .extend(node.attribute("Include").map(str::to_owned));
            }
            _ => {}
        }
    }
}

/// The publishes of one run. Several handlers often share a project.
#[derive(Default)]
struct DotnetPublishes(Memo<PublishKey, Result<PathBuf>>);

/// The project file, the arguments and `inputs`.
type PublishKey = (PathBuf, Vec<String>, Option<Vec<PathBuf>>);

impl Builder for DotnetProject {
    fn open(site: Site) -> Result<Self> {
        if site.target.is_layer {
            return Err(Error::usage(
                "Lambda's .NET runtime does not look for assemblies in a layer",
            )
            .help("reference the project from each function, and remove the layer; or set `build = \"none\"`"));
        }
        let file = match &site.source.manifest {
            Some(file) => file.clone(),
            None => choose(site, &candidates(site.dir))?,
        };
        Ok(Self { file })
    }

    fn detect(site: Site) -> Result<Option<Self>> {
        // A project deep in a source that is not plainly .NET's may be a tool or a test.
        let looks_below = match Runtime::of(site.target).family {
            Family::Dotnet => true,
            Family::Provided => !site.target.is_layer && !site.dir.join("bootstrap").is_file(),
            _ => false,
        };
        let search = if looks_below { candidates } else { projects_in };
        let found = !search(site.dir).is_empty();
        found.then(|| Self::open(site)).transpose()
    }

    fn inputs(&self) -> Result<Vec<PathBuf>> {
        Ok(self.facts()?.inputs)
    }

    fn build(&self, job: BuildJob) -> Result<Vec<Tree>> {
        let facts = self.facts()?;
        if !self.file.with_file_name(LOCK_FILE).is_file() {
            let floating: Vec<_> = facts.floating.iter().map(String::as_str).collect();
            job.warn_unpinned(
                &floating,
                "Give each one version, or commit a `packages.lock.json`",
            );
        }
        let runtime = Runtime::of(job.target);
        let args = arguments(runtime, job.target.architecture, &facts);
        let key = (self.file.clone(), args.clone(), job.source.inputs.clone());
        let dir = job.cache::<DotnetPublishes>().0.get_now(key, || {
            ui::note(format!("Compiling `{}`", job.target.name));
            let dir = self.publish(job, &facts.inputs, &args)?;
            if runtime.family == Family::Provided {
                self.name_bootstrap(&dir)?;
            }
            Ok(dir)
        })?;
        Ok(vec![Tree {
            dir,
            to: String::new(),
        }])
    }
}

fn arguments(runtime: Runtime, architecture: Architecture, facts: &ProjectFacts) -> Vec<String> {
    let mut args = vec![match architecture {
        Architecture::X86_64 => "--runtime=linux-x64".to_owned(),
        Architecture::Arm64 => "--runtime=linux-arm64".to_owned(),
    }];
    if facts.brings_runtime || runtime.family == Family::Provided {
        args.push("--self-contained=true".to_owned());
    } else {
        // Lambda loads the assembly itself, and needs a `runtimeconfig.json` even for a library.
        let managed = [
            "--self-contained=false",
            "-p:UseAppHost=false",
            "-p:GenerateRuntimeConfigurationFiles=true",
        ];
        args.extend(managed.map(str::to_owned));
    }
    if facts.has_several_frameworks && runtime.family == Family::Dotnet {
        args.extend(
            runtime
                .version
                .map(|version| format!("--framework=net{version}")),
        );
    }
    args
}

/// Each package's version in a lock file, by framework and name. Empty if there is no such file.
fn locked_versions(file: &Path) -> Result<BTreeMap<(String, String), String>> {
    let (lock, mut versions) = (files::manifest(file)?, BTreeMap::new());
    for (framework, packages) in files::entries(&lock["dependencies"]) {
        for (name, package) in files::entries(packages) {
            if let Some(version) = package["resolved"].as_str() {
                versions.insert((framework.clone(), name.clone()), version.to_owned());
            }
        }
    }
    Ok(versions)
}

/// Fails if NuGet took other versions than the user's lock file has. It rewrites the copy silently.
fn check_lock_held(own: &Path, copy: &Path) -> Result<()> {
    let used = locked_versions(copy)?;
    for (key, locked) in locked_versions(own)? {
        if let Some(used) = used.get(&key).filter(|used| **used != locked) {
            let (file, name) = (own.display(), key.1);
            let message = format!("`{file}` has `{name}` {locked}, and NuGet took {used}");
            return Err(Error::new(message)
                .detail("It ignores a lock file that is out of date or lacks Lambda's platform.")
                .help(UPDATE_LOCK));
        }
    }
    Ok(())
}

impl DotnetProject {
    fn publish(&self, job: BuildJob, inputs: &[PathBuf], args: &[String]) -> Result<PathBuf> {
        let help = "install the .NET SDK; in a workflow, use actions/setup-dotnet";
        let mut dotnet = tool::find("dotnet", help)?;
        let (copy, out) = (
            ProjectCopy::of(job, inputs, is_output)?,
            job.scratch.folder()?,
        );
        let file = copy.path(&self.file);
        // The folder decides which `global.json` applies.
        dotnet
            .current_dir(files::parent(&file))
            .arg("publish")
            .arg(&file);
        dotnet
            .args(args)
            .args(["--configuration=Release", "--nologo", "--verbosity=quiet"]);
        dotnet.arg("--output").arg(&out);
        // Debug symbols name each source file, and a package may bring source files too.
        let packages = std::env::var_os("NUGET_PACKAGES").map(PathBuf::from);
        let packages = packages.or_else(|| Some(std::env::home_dir()?.join(".nuget/packages")));
        let (root, packages) = (copy.root.display(), packages.unwrap_or("/nuget".into()));
        dotnet.arg(format!(
            "-p:PathMap={root}=/_%2C{}=/nuget",
            packages.display()
        ));
        // No process may outlive the copy.
        dotnet.args([
            "-p:Deterministic=true",
            "-p:UseSharedCompilation=false",
            "-nodeReuse:false",
        ]);
        dotnet.envs([("DOTNET_CLI_TELEMETRY_OPTOUT", "1"), ("DOTNET_NOLOGO", "1")]);
        let advice: [(&[&str], &str); 4] = [
            (
                &[
                    "NETSDK1045",
                    "compatible .NET SDK was not found",
                    "No .NET SDKs were found",
                ],
                "install the SDK that the project and its `global.json` ask for; in a workflow, use actions/setup-dotnet",
            ),
            (
                &["NETSDK1005"],
                "add the runtime's version to `TargetFrameworks`, or correct `runtime`",
            ),
            (&["NU1004"], UPDATE_LOCK),
            (
                &["NU1100", "NU1101", "NU1102", "NU1301"],
                "check the package's name and version, and that `nuget.config` gives this machine access to its feed",
            ),
        ];
        copy.run(&mut dotnet, "`dotnet publish`")
            .map_err(|failure| project_copy::advise(failure, &advice))?;
        let lock = self.file.with_file_name(LOCK_FILE);
        check_lock_held(&lock, &copy.path(&lock))?;
        Ok(out)
    }

    /// An OS-only runtime starts `bootstrap`, and the SDK names the program after its assembly.
    fn name_bootstrap(&self, dir: &Path) -> Result<()> {
        let program = dir.join(self.file.file_stem().unwrap_or_default());
        if dir.join("bootstrap").is_file() {
            return Ok(());
        }
        if !program.is_file() {
            return Err(Error::new(format!(
                "`{}` gave no program that could be `bootstrap`",
                self.file.display()
            ))
            .help("set its `OutputType` to `Exe` and its `AssemblyName` to `bootstrap`"));
        }
        Ok(fs_err::rename(program, dir.join("bootstrap"))?)
    }
}
