//! From what a project declares to installed packages, with each install made once in a run.

use std::collections::BTreeSet;
use std::path::Path;
use std::path::PathBuf;
use std::sync::Arc;

use super::super::{BuildJob, Tree, Warning, credentials, files, layer};
use super::dependencies::PythonDependencies;
use super::project::{Own, PythonProject};
use super::requirement::normalize;
use super::requirements::{self, Requirements};
use super::stage::PythonStage;
use super::uv::{self, Rejection, UvInstallRequest};
use super::{bytecode, clashes, copies, excluded, installed, platform, poetry, pyproject};
use crate::config::Check;
use crate::error::{Error, Result};
use crate::memo::Memo;
use crate::package::runtimes::Family;
use crate::{text, ui};

/// The installs of one run, each made once however many functions need it.
#[derive(Default)]
pub struct Installer {
    locks: Memo<(PathBuf, Vec<String>), Result<String>>,
    installs: Memo<PythonInstallKey, Result<Arc<PythonInstall>, Rejection>>,
}

/// Everything that decides what an install leaves on disk.
#[derive(PartialEq, Eq, Hash)]
struct PythonInstallKey {
    request: UvInstallRequest,
    platform: Vec<String>,
    settings: String,
    /// Where the bytecode will be in Lambda, if there is any.
    bytecode: Option<String>,
}

/// The packages that one install left in a folder.
struct PythonInstall {
    dir: PathBuf,
    distributions: Vec<installed::Distribution>,
}

impl Installer {
    pub fn install(&self, job: BuildJob, project: &PythonProject) -> Result<Vec<Tree>> {
        let to = layer::folder(job.target, Family::Python).to_owned();
        let mut dirs = Vec::new();
        let stage = &*PythonStage::of(job, project)?;
        if let Some(request) = self.request(job, stage, project)? {
            let is_built = !request.built.is_empty();
            let install = self.install_once(job, &project.dir, request);
            let install = install.map_err(|rejection| project.locate(rejection))?;
            // A package from a path or a URL may be built from source, or be replaced there.
            if is_built || install.distributions.iter().any(|found| found.is_fixed) {
                job.note_unrepeatable();
            }
            for found in &install.distributions {
                let requires = found.requires.iter().map(String::as_str);
                credentials::check_declared(job.target, &found.name, requires)?;
            }
            clashes::check(job, &install.distributions)?;
            excluded::check(job, &install.dir, &install.distributions)?;
            self.warn_unpinned(job, project, &install);
            dirs.push(install.dir.clone());
        }
        match &project.own {
            _ if project.requires_itself() => {}
            Own::Files => {}
            Own::Metadata { name, version } => {
                let dir = job.scratch.folder()?;
                installed::write_metadata(&dir, name, version)?;
                dirs.push(dir);
            }
            Own::Wheel => {
                let copy = stage.copy(job, &project.dir)?;
                let request = UvInstallRequest {
                    args: vec!["--no-deps".into(), "--no-sources".into()],
                    built: [self.name_of(job, &copy)?].into(),
                    ..UvInstallRequest::requirements(requirements::file_url(&copy))
                };
                let install = self.install_once(job, &project.dir, request);
                dirs.push(install.map_err(|rejection| rejection.error)?.dir.clone());
            }
        }
        let tree = |dir| Tree {
            dir,
            to: to.clone(),
        };
        Ok(dirs.into_iter().map(tree).collect())
    }

    fn request(
        &self,
        job: BuildJob,
        stage: &PythonStage,
        project: &PythonProject,
    ) -> Result<Option<UvInstallRequest>> {
        let allowed = job.source.allow_sdist.iter().map(|name| normalize(name));
        let mut request = match &project.dependencies {
            PythonDependencies::None => return Ok(None),
            PythonDependencies::Requirements(list) => self.listed(job, stage, list)?,
            PythonDependencies::Poetry => {
                let lock = poetry::read(&project.dir, project.environment, &project.optional)?;
                pyproject::check_locked_for(&lock.python_range, platform::version(job.target)?)?;
                let indexes = lock.indexes.iter();
                let mut request = self.listed(job, stage, &lock.requirements)?;
                request.env = lock.credentials();
                // Each file is pinned by its hash, so it does not matter which index has it.
                request.args = vec![
                    "--no-deps".into(),
                    "--index-strategy=unsafe-best-match".into(),
                ];
                request
                    .args
                    .extend(indexes.map(|(name, url)| format!("--index={name}={url}")));
                request
            }
            PythonDependencies::UvLock { root } => {
                let export = || {
                    let place = copies::for_lock_check(job.scratch, &project.dir, root)?;
                    uv::export(job, &place, &project.optional.flags())
                };
                let lock = self
                    .locks
                    .get_now((project.dir.clone(), project.optional.flags()), export)?;
                pyproject::check_locked_for(
                    &uv::python_range(&lock)?,
                    platform::version(job.target)?,
                )?;
                self.locked(job, stage, &lock, &[&project.dir, root])?
            }
            PythonDependencies::Pylock(file) => {
                let lock = files::read(file)?;
                pyproject::check_locked_for(
                    &uv::python_range(&lock)?,
                    platform::version(job.target)?,
                )?;
                let mut request = self.locked(job, stage, &lock, &[files::parent(file)])?;
                request.args = project.optional.flags();
                request
            }
            PythonDependencies::Pyproject | PythonDependencies::Computed => {
                self.resolved(job, stage, project)?
            }
        };
        request.built.extend(allowed);
        let ships = job.source.path == project.dir && job.source.command.is_none();
        request.shipped = (ships && project.requires_itself()).then(|| project.dir.clone());
        Ok(Some(request))
    }

    /// Resolves the dependencies of a project that has no lock file.
    fn resolved(
        &self,
        job: BuildJob,
        stage: &PythonStage,
        project: &PythonProject,
    ) -> Result<UvInstallRequest> {
        let mut args = platform::uv_flags(job.target)?;
        let mut built: BTreeSet<_> = job
            .source
            .allow_sdist
            .iter()
            .map(|name| normalize(name))
            .collect();
        for dir in project.local_packages()? {
            built.insert(self.name_of(job, &stage.copy(job, &dir)?)?);
        }
        args.extend(uv::wheels_only(&built));
        let copy = stage.copy(job, &project.dir)?;
        let manifest = copy.join("pyproject.toml");
        for group in &project.optional.groups {
            args.push(format!("--group={}:{group}", manifest.display()));
        }
        let extras = &project.optional.extras;
        let resolve = || {
            let mut args = args.clone();
            if !matches!(project.dependencies, PythonDependencies::Computed) {
                args.extend(extras.iter().map(|extra| format!("--extra={extra}")));
                return uv::resolve(job, &project.dir, &manifest, &args);
            }
            // Where only wheels are allowed, uv runs a backend only for a package that is required.
            args.push(format!("--no-emit-package={}", self.name_of(job, &copy)?));
            uv::resolve_folder(job, &project.dir, &copy, extras, &args)
        };
        let key = (project.dir.clone(), [&args[..], extras].concat());
        let lock = self.locks.get_now(key, resolve)?;
        self.locked(job, stage, &lock, &[&project.dir])
    }

    fn listed(
        &self,
        job: BuildJob,
        stage: &PythonStage,
        list: &Requirements,
    ) -> Result<UvInstallRequest> {
        let mut built = BTreeSet::new();
        for dir in pyproject::local_packages(list.folders())? {
            built.insert(self.name_of(job, &stage.copy(job, &dir)?)?);
        }
        let mut request = UvInstallRequest::requirements(list.render(|dir| stage.copy(job, dir))?);
        request.built = built;
        request.args = list.args.clone();
        request.constraints = list.constraints.join("\n");
        Ok(request)
    }

    /// Points a `pylock.toml` at our copies of its local packages. Its paths start at one of `bases`.
    fn locked(
        &self,
        job: BuildJob,
        stage: &PythonStage,
        lock: &str,
        bases: &[&Path],
    ) -> Result<UvInstallRequest> {
        let mut built = BTreeSet::new();
        let text = uv::relocate(lock, |name, path| {
            let mut places = bases.iter().map(|base| files::join(base, path));
            let place = places.find(|place| place.exists());
            let missing = || {
                Error::new(format!(
                    "the lock file has `{name}` at `{path}`, which does not exist"
                ))
                .help("restore it, or correct its path and lock again")
            };
            match place.ok_or_else(missing)? {
                file if file.is_file() => Ok(file),
                dir => {
                    built.insert(name.to_owned());
                    stage.copy(job, &dir)
                }
            }
        })?;
        Ok(UvInstallRequest {
            file_name: "pylock.toml",
            text,
            built,
            ..UvInstallRequest::default()
        })
    }

    fn name_of(&self, job: BuildJob, dir: &Path) -> Result<String> {
        match pyproject::name(&pyproject::read(dir)?) {
            Some(name) => Ok(name),
            None => uv::name_of(job, dir),
        }
    }

    fn install_once(
        &self,
        job: BuildJob,
        dir: &Path,
        request: UvInstallRequest,
    ) -> Result<Arc<PythonInstall>, Rejection> {
        let folder = layer::folder(job.target, Family::Python);
        let platform = platform::uv_flags(job.target)?;
        let key = PythonInstallKey {
            request: request.clone(),
            platform: platform.clone(),
            settings: pyproject::uv_settings(dir)?,
            bytecode: (job.source.bytecode).then(|| bytecode::location(job.target, folder)),
        };
        self.installs.get_now(key, || {
            ui::note(format!(
                "Installing Python packages for `{}`",
                job.target.name
            ));
            let out = job.scratch.folder()?;
            let install = |extra: &[String]| {
                let args = [&platform, extra].concat();
                uv::install(job, dir, &request, &args, &out)
            };
            install(&[])?;
            let distributions = installed::distributions(&out)?;
            // uv unpacks wheels in parallel, so which one wrote a shared path last is chance.
            for clash in clashes::find(&distributions) {
                install(&[format!("--reinstall-package={}", clash.winner())])?;
            }
            if let Some(source) = &request.shipped {
                installed::remove_copies_of(source, &out)?;
            }
            installed::clean(&out, &distributions)?;
            let tree = Tree {
                dir: out,
                to: folder.to_owned(),
            };
            if job.source.bytecode {
                bytecode::compile_tree(job, &tree)?;
            }
            Ok(Arc::new(PythonInstall {
                dir: tree.dir,
                distributions,
            }))
        })
    }

    fn warn_unpinned(&self, job: BuildJob, project: &PythonProject, install: &PythonInstall) {
        let (pinned, remedy) = match &project.dependencies {
            _ if job.target.skip_checks.contains(&Check::Unpinned) => return,
            PythonDependencies::Requirements(list) => (list.pinned(), list.lock_command()),
            PythonDependencies::Computed => (project.pinned(), "uv pip compile"),
            PythonDependencies::Pyproject => (project.pinned(), "uv lock"),
            _ => return,
        };
        let loose = install.distributions.iter();
        let loose: Vec<_> = loose
            .filter(|found| !found.is_fixed && !pinned.contains(&found.name))
            .map(|found| format!("{} {}", found.name, found.version))
            .collect();
        if !loose.is_empty() {
            let fault = format!(
                "{} not pinned, so the zip can change between plan and apply: {}. Pin them with `{remedy}`",
                text::count(loose.len(), "package"),
                loose.join(", "),
            );
            job.warn_about(Warning::Unpinned, fault);
        }
    }
}
