//! The folder in which local packages are built, laid out like the file system around them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use super::super::{BuildJob, files};
use super::project::PythonProject;
use super::{copies, history, pyproject};
use crate::error::Result;
use crate::memo::Memo;
use crate::package::parallel::lock;

/// Holds copies of local packages, because building one writes to its folder.
pub struct PythonStage {
    /// It is made for the first copy, since most projects need none.
    dir: OnceLock<Result<PathBuf>>,
    /// Set if the copies are inside a stand-in repository: the version for one with no tags.
    first_version: Option<String>,
    done: Mutex<BTreeSet<PathBuf>>,
}

/// The stages of one run. Being in a repository changes what some backends put in a wheel, so only
/// projects that need one get one.
#[derive(Default)]
struct Stages(Memo<Option<String>, Result<Arc<PythonStage>>>);

impl PythonStage {
    /// The stage for a project and the local packages that it needs.
    pub fn of(job: BuildJob, project: &PythonProject) -> Result<Arc<Self>> {
        let mut first_version = None;
        for dir in [project.dir.clone()]
            .into_iter()
            .chain(project.local_packages()?)
        {
            if first_version.is_none() && dir.is_dir() && history::is_asked_by(&dir)? {
                let manifest = pyproject::read(&dir)?;
                let tool = &manifest["tool"];
                let fallback = tool["setuptools_scm"]["fallback_version"]
                    .as_str()
                    .or(tool["hatch"]["version"]["fallback-version"].as_str());
                first_version = Some(fallback.unwrap_or(history::NO_VERSION).to_owned());
            }
        }
        job.cache::<Stages>().0.get_now(first_version.clone(), || {
            Ok(Arc::new(Self {
                dir: OnceLock::new(),
                first_version,
                done: Mutex::default(),
            }))
        })
    }

    /// Copies the project in `dir` unless that has been done, and returns the copy.
    pub fn copy(&self, job: BuildJob, dir: &Path) -> Result<PathBuf> {
        let stage = self.dir.get_or_init(|| job.scratch.folder()).clone()?;
        let mut done = lock(&self.done);
        if !done.contains(dir) {
            copies::project(job.scratch, &stage, dir)?;
            done.insert(dir.to_owned());
        }
        if let Some(version) = &self.first_version
            && let Some(repository) = crate::config::repository_root(dir)
            && !done.contains(&repository.join(".git"))
        {
            history::lend(job.scratch, &stage, &repository, version)?;
            done.insert(repository.join(".git"));
        }
        Ok(files::mirrored(&stage, dir))
    }
}
