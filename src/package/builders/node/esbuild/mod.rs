//! TypeScript and JavaScript, bundled into one file by the project's own esbuild.
//!
//! esbuild runs in a temporary install of the project, on copies of the files that the function
//! imports. So the user's `node_modules` and the checkout's path have no part in the result.

mod arguments;
mod bundler;
mod decorators;
mod entry;
mod externals;
mod metafile;
mod program;
mod unbundled;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, RwLock};

use serde_json::json;

use super::super::{BuildJob, Builder, Site, Tree, files, layer};
use super::graph::NodePackage;
use super::install::NodeInstall;
use super::package_json::{self, declares};
use super::project::NodeProject;
use super::purpose::InstallPurpose;
use super::{imports, scripts};
use crate::error::{Error, Result};
use crate::package::parallel::lock;
use crate::package::runtimes::Family;
use bundler::Bundler;
use entry::EntryPoint;
use metafile::Metafile;
use program::Esbuild;

/// The file beside a bundle that names the packages in it, each with its versions.
pub const BUNDLED_LIST: &str = "bundled-dependencies.json";

/// Builds one file from an entry file and all that it imports.
pub struct EsbuildBundle {
    /// The folder that esbuild runs in: the source, or that of a source that is one file.
    dir: PathBuf,
    entry: EntryPoint,
    project: NodeProject,
    /// The project above that brings esbuild, if the function's own does not.
    tools: Option<NodeProject>,
    /// What the settings name besides the entry: `inputs`, and the files in esbuild's arguments.
    named: Vec<PathBuf>,
    /// The file that `--tsconfig` names.
    tsconfig: Option<PathBuf>,
}

/// The user's folders that have been copied, by the path of the copy. It is locked during a copy,
/// so that no bundle reads half a file.
#[derive(Default)]
struct Copied(Mutex<BTreeSet<PathBuf>>);

/// Held for writing while a bundle has compiled code in place of the sources, which others share.
#[derive(Default)]
struct BundleSourcesLock(RwLock<()>);

impl Builder for EsbuildBundle {
    fn open(site: Site) -> Result<Self> {
        let project = match &site.source.manifest {
            Some(file) => NodeProject::read(file)?.with_workspace()?,
            None => project_of(&site.nearest_with(&[package_json::FILE], "")?)?,
        };
        let mut tools = None;
        if !declares(&project.manifest, "esbuild") {
            let home = esbuild_home(&project.dir)?.filter(|home| *home != project.root);
            tools = home.map(|home| project_of(&home)).transpose()?;
        }
        let values = site
            .source
            .esbuild
            .args
            .iter()
            .filter_map(|arg| arg.rsplit([':', '=']).next());
        let values = values
            .map(|value| files::join(site.dir, value))
            .filter(|file| file.is_file());
        Ok(Self {
            dir: site.dir.to_owned(),
            entry: EntryPoint::find(site)?,
            named: values
                .chain(site.source.inputs.iter().flatten().cloned())
                .collect(),
            tsconfig: arguments::given(site.source, "--tsconfig=")
                .map(|path| files::join(site.dir, path)),
            project,
            tools,
        })
    }

    /// Only where the source has the handler as TypeScript alone, and its project has esbuild.
    fn detect(site: Site) -> Result<Option<Self>> {
        let dir = site.dir;
        let Some(module) = entry::handler_module(site) else {
            return Ok(None);
        };
        let endings = Family::Node
            .language()
            .handler
            .iter()
            .flat_map(|lookup| lookup.endings);
        let mut loadable = endings.map(|ending| dir.join(format!("{module}{ending}")));
        let fits = !loadable.any(|file| file.is_file())
            && entry::search(dir, &module).is_some_and(|file| imports::is_typescript(&file))
            && esbuild_home(dir)?.is_some();
        fits.then(|| Self::open(site)).transpose()
    }

    fn inputs(&self) -> Result<Vec<PathBuf>> {
        let mut inputs = self.outermost(self.reached()?);
        for project in self.tools.iter().chain([&self.project]) {
            inputs.extend(project.files_read(true)?);
        }
        Ok(inputs)
    }

    fn family(&self) -> Option<Family> {
        Some(Family::Node)
    }

    fn settings(&self, job: BuildJob) -> Result<Option<String>> {
        super::reuse::installer(job, &self.project)
    }

    fn build(&self, job: BuildJob) -> Result<Vec<Tree>> {
        let installed = |project: &NodeProject| {
            NodeInstall::shared(
                job,
                project,
                project.location(),
                InstallPurpose::this_machine(),
            )
        };
        let install = installed(&self.project)?;
        let (tools, with_tools) = match &self.tools {
            Some(tools) => (tools, installed(tools)?),
            None => (&self.project, install.clone()),
        };
        let esbuild = Esbuild::find(&with_tools, tools)?;
        scripts::warn_about_own(job, &self.project)?;

        let reached = self.reached()?;
        let code = self.outermost(reached.clone());
        copy_in(job, &install, &code)?;
        let own_typescript = install.resolve(&install.home_of(&self.project), "typescript");
        let compiler = decorators::DecoratorCompiler {
            job,
            install: &install,
            esbuild: &esbuild,
            typescript: own_typescript
                .or_else(|| with_tools.resolve(&with_tools.home_of(tools), "typescript")),
        };
        let sources = job.cache::<BundleSourcesLock>();
        let read_sources = || sources.0.read().expect("no holder panics");
        let compiled = {
            let _reading = read_sources();
            compiler.compile(&reached, self.tsconfig.as_deref())?
        };
        let bundler = Bundler::new(job, self, &install, &esbuild);
        let bundled = if compiled.is_empty() {
            let _reading = read_sources();
            bundler.run()?
        } else {
            let _writing = sources.0.write().expect("no holder panics");
            compiled.in_place(job, || bundler.run())?
        };

        // The install also holds the files of other functions, which the digest does not cover.
        let mut read = bundled
            .metafile
            .own_files()
            .map(|copy| install.original(&copy));
        if let Some(file) = read.find(|file| !code.iter().any(|input| file.starts_with(input))) {
            return Err(Error::new(format!(
                "`{}` is bundled through an import that cannot be followed",
                file.display()
            ))
            .help("name the file, or its folder, in `inputs`"));
        }
        list_packages(&install, &bundled.metafile, &bundled.dir)?;

        let mut trees = vec![Tree {
            dir: bundled.dir.clone(),
            to: layer::folder(job.target, Family::Node).to_owned(),
        }];
        let _reading = read_sources();
        trees.extend(externals::tree(job, &self.project, &install, &bundled)?);
        Ok(trees)
    }
}

impl EsbuildBundle {
    /// The user's files and folders that may be bundled.
    fn reached(&self) -> Result<Vec<PathBuf>> {
        let project = &self.project;
        let mut start = project.local_packages(std::slice::from_ref(&project.dir), true)?;
        start.extend(self.named.iter().chain([&self.entry.file]).cloned());
        imports::follow(start, &project.members_by_name()?, self.tsconfig.as_deref())
    }

    /// What must be copied for those paths and the source to be there, sorted. None is inside another.
    fn outermost(&self, mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
        // A folder's digest has its links to other folders, and not what lies behind them.
        let behind_links: Vec<_> =
            files::readable(paths.iter().map(fs_err::canonicalize)).collect();
        paths.extend(behind_links);
        paths.push(self.dir.clone());
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        paths
    }
}

/// The project in this folder. One that only sets a `type` or a name gives way to the next above.
fn project_of(dir: &Path) -> Result<NodeProject> {
    let project = NodeProject::read(&dir.join(package_json::FILE))?.with_workspace()?;
    let is_bare = project.root == project.dir
        && project.manager().is_none()
        && !project.has_dependencies()
        && project.manifest["devDependencies"].is_null();
    let above = files::upwards(dir)
        .skip(1)
        .find(|dir| dir.join(package_json::FILE).is_file());
    match above {
        Some(dir) if is_bare => project_of(dir),
        _ => Ok(project),
    }
}

/// The nearest folder, from this one up, whose manifest names esbuild.
fn esbuild_home(dir: &Path) -> Result<Option<PathBuf>> {
    for dir in files::upwards(dir) {
        if declares(&package_json::read(dir)?, "esbuild") {
            return Ok(Some(dir.to_owned()));
        }
    }
    Ok(None)
}

/// Copies the user's files and folders to their places in the install.
fn copy_in(job: BuildJob, install: &NodeInstall, paths: &[PathBuf]) -> Result<()> {
    let copied = job.cache::<Copied>();
    let mut copied = lock(&copied.0);
    for path in paths {
        let copy = files::mirrored(&install.dir, path);
        if !path.is_dir() {
            files::mirror_file(&install.dir, path)?;
        } else if !copied.contains(&copy) {
            install.copy_folder(job, path)?;
            copied.insert(copy);
        }
    }
    Ok(())
}

/// Writes the list of bundled packages, for the code diff.
fn list_packages(install: &NodeInstall, metafile: &Metafile, out: &Path) -> Result<()> {
    let mut versions = BTreeMap::<String, BTreeSet<String>>::new();
    for dir in metafile.packages().into_keys() {
        let package = NodePackage::read(install, &dir)?;
        let name = package.name();
        let version = package.manifest["version"].as_str().unwrap_or("unknown");
        versions
            .entry(name.to_owned())
            .or_default()
            .insert(version.to_owned());
    }
    if !versions.is_empty() {
        fs_err::write(out.join(BUNDLED_LIST), format!("{:#}\n", json!(versions)))?;
    }
    Ok(())
}
