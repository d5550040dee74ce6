//! What a Python source declares, read without running anything.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::super::{Site, files, mentions};
use super::dependencies::{MANIFESTS, PythonDependencies};
use super::markers::LambdaPython;
use super::optional::Optional;
use super::requirements::Requirements;
use super::uv::Rejection;
use super::{copies, poetry, pyproject, requirement};
use crate::config::{Source, Target};
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::package::runtimes::{Family, Runtime, machine};

pub struct PythonProject {
    /// The folder of its manifest.
    pub dir: PathBuf,
    pub dependencies: PythonDependencies,
    pub optional: Optional,
    pub own: Own,
    pub environment: LambdaPython,
    manifest: Value,
    /// The file that gives its dependencies, if that was not found by the usual names.
    named: Option<PathBuf>,
}

/// How the project's own code gets into the zip.
pub enum Own {
    Files,
    /// As files, with a `dist-info` from which it can read its version.
    Metadata {
        name: String,
        version: String,
    },
    /// Its packages are under `src/`, where Python would not find them.
    Wheel,
}

impl PythonProject {
    pub fn read(dir: &Path, named: Option<&Path>, site: Site) -> Result<Self> {
        let Site { target, source, .. } = site;
        let manifest = pyproject::read(dir)?;
        let optional = Optional::of(source);
        let dependencies = match named {
            Some(file) => PythonDependencies::of_file(file, dir, &manifest, &optional)?,
            None => PythonDependencies::of_folder(dir, &manifest, &optional)?,
        };
        if matches!(
            dependencies,
            PythonDependencies::UvLock { .. }
                | PythonDependencies::Poetry
                | PythonDependencies::Pyproject
                | PythonDependencies::Computed
        ) {
            optional.check_project(dir, &manifest)?;
        }
        let uses_setuptools = named.is_some_and(|file| files::name(file).starts_with("setup."));
        Ok(Self {
            dir: dir.to_owned(),
            dependencies,
            optional,
            own: own(dir, &manifest, uses_setuptools, target, source),
            named: named.map(Path::to_owned),
            environment: LambdaPython {
                python: Runtime::of(target).version.unwrap_or_default(),
                machine: machine(target.architecture),
            },
            manifest,
        })
    }

    pub fn has_dependencies(&self) -> bool {
        !matches!(self.dependencies, PythonDependencies::None)
    }

    /// Whether its requirements have a `.` that only a build of the project can make sense of.
    pub fn requires_itself(&self) -> bool {
        matches!(&self.dependencies, PythonDependencies::Requirements(list) if list.folders().any(|dir| dir == self.dir))
    }

    /// The packages that the project's own files pin.
    pub fn pinned(&self) -> BTreeSet<String> {
        let mut text = String::new();
        if matches!(self.dependencies, PythonDependencies::Computed) {
            // The backend most likely takes its list from one of these.
            for name in [
                "setup.py",
                "setup.cfg",
                "requirements.txt",
                "requirements.in",
            ] {
                text.extend(files::read_optional(&self.dir.join(name)).or_log("look for pins"));
                text.push('\n');
            }
        }
        let written = text.lines().map(str::trim).chain(mentions::quoted(&text));
        let project = &self.manifest["project"];
        let tables = [
            &project["optional-dependencies"],
            &self.manifest["dependency-groups"],
        ];
        let lists = tables
            .into_iter()
            .flat_map(files::entries)
            .map(|(_, list)| list);
        let lines = lists
            .chain([&project["dependencies"]])
            .flat_map(files::strings)
            .chain(written);
        lines.filter_map(requirement::pinned_name).collect()
    }

    /// The files whose dependencies are installed.
    pub fn manifests(&self) -> Vec<PathBuf> {
        match &self.dependencies {
            PythonDependencies::None => Vec::new(),
            PythonDependencies::Requirements(list) => list.files.clone(),
            PythonDependencies::Pylock(file) => vec![file.clone()],
            _ => self
                .named
                .iter()
                .cloned()
                .chain([self.dir.join("pyproject.toml")])
                .collect(),
        }
    }

    /// Points at the user's own line, if uv could not read one of the list that it was given.
    pub fn locate(&self, rejection: Rejection) -> Error {
        let Rejection { error, line } = rejection;
        let place = match &self.dependencies {
            PythonDependencies::Requirements(list) => line.and_then(|line| list.places.get(&line)),
            _ => None,
        };
        match place {
            Some((file, number)) => {
                let shown = format!("It is on line {number} of `{}`.", file.display());
                error.detail(shown).at(file, *number)
            }
            None => error,
        }
    }

    /// What is left out of the source: the install stands in for it, and it may hold credentials.
    pub fn files_replaced(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if self.has_dependencies() {
            let manifests = MANIFESTS
                .iter()
                .chain(&["uv.lock", "poetry.lock", "poetry.toml"]);
            paths.extend(manifests.map(|name| self.dir.join(name)));
            paths.extend(self.named.clone());
        }
        if let PythonDependencies::Requirements(list) = &self.dependencies {
            paths.extend(list.files.iter().cloned());
        }
        if matches!(self.own, Own::Wheel) {
            paths.push(self.dir.join("src"));
        }
        let children = files::children(&self.dir).into_iter();
        paths.extend(children.filter(|dir| dir.join("pyvenv.cfg").is_file()));
        paths
    }

    /// The list that is installed, if the manifest is one or is turned into one without a tool.
    fn with_list<T: Default>(&self, read: impl FnOnce(&Requirements) -> Result<T>) -> Result<T> {
        match &self.dependencies {
            PythonDependencies::Requirements(list) => read(list),
            PythonDependencies::Poetry => {
                read(&poetry::read(&self.dir, self.environment, &self.optional)?.requirements)
            }
            _ => Ok(T::default()),
        }
    }

    /// The folders of the local packages that are installed. A `pylock.toml` may name archives too.
    pub fn local_packages(&self) -> Result<Vec<PathBuf>> {
        match &self.dependencies {
            PythonDependencies::Pylock(file) => {
                let mut local = Vec::new();
                super::uv::relocate(&files::read(file)?, |_, path| {
                    local.push(files::join(files::parent(file), path));
                    Ok(path.into())
                })?;
                Ok(local)
            }
            PythonDependencies::Computed
            | PythonDependencies::Pyproject
            | PythonDependencies::UvLock { .. } => {
                let lines = self.optional.group_requirements(&self.manifest)?;
                let of_groups = pyproject::local_sources(&self.dir, &self.manifest, lines)?;
                pyproject::local_packages(of_groups.into_iter().chain([self.dir.clone()]))
            }
            _ => self.with_list(|list| pyproject::local_packages(list.folders())),
        }
    }

    pub fn files_read(&self) -> Result<Vec<PathBuf>> {
        let mut inputs: Vec<PathBuf> =
            self.with_list(|list| Ok(list.files.iter().cloned().chain(list.archives()).collect()))?;
        inputs.push(self.dir.join("pyproject.toml"));
        inputs.extend(self.named.clone());
        let mut built = self.local_packages()?;
        built.retain(|dir| *dir != self.dir);
        inputs.extend(built.iter().cloned());
        match &self.dependencies {
            // A backend may read any file of the project.
            PythonDependencies::Computed => inputs.push(self.dir.clone()),
            PythonDependencies::UvLock { root } => inputs.push(root.join("uv.lock")),
            _ => {}
        }
        if matches!(self.own, Own::Wheel) {
            inputs.push(self.dir.join("src"));
        }
        if matches!(self.own, Own::Wheel)
            || matches!(self.dependencies, PythonDependencies::Computed)
        {
            built.push(self.dir.clone());
        }
        for dir in built {
            inputs.extend(copies::read_from_outside(&dir)?);
        }
        Ok(inputs)
    }
}

fn own(
    dir: &Path,
    manifest: &Value,
    uses_setuptools: bool,
    target: &Target,
    source: &Source,
) -> Own {
    let has_script = uses_setuptools && dir.join("setup.py").is_file();
    let is_package = (manifest["build-system"].is_object() || has_script)
        && manifest["tool"]["poetry"]["package-mode"] != false
        && manifest["tool"]["uv"]["package"] != false;
    if !is_package || source.command.is_some() || Runtime::of(target).family != Family::Python {
        return Own::Files;
    }
    let (src, name) = (dir.join("src"), pyproject::name(manifest));
    let handler = target.handler.as_deref();
    // What is imported first: the handler's top package, or one named after the project.
    let tops = [
        handler
            .and_then(|handler| handler.split(['.', '/']).next())
            .map(str::to_owned),
        name.as_ref().map(|name| name.replace('-', "_")),
    ];
    let is_in_src =
        |top: &String| src.join(top).is_dir() || src.join(format!("{top}.py")).is_file();
    let imports_src = tops[0].as_deref() == Some("src") || src.join("__init__.py").is_file();
    if source.path == dir && !imports_src && tops.iter().flatten().any(is_in_src) {
        return Own::Wheel;
    }
    let version =
        [&manifest["project"], &manifest["tool"]["poetry"]].map(|t| t["version"].as_str());
    match (name, version[0].or(version[1])) {
        (Some(name), Some(version)) => Own::Metadata {
            name,
            version: version.to_owned(),
        },
        _ => Own::Files,
    }
}
