//! Python dependencies, installed by uv from wheels for the runtime's version, glibc and processor.

pub mod bytecode;
mod clashes;
mod copies;
pub mod declared;
mod dependencies;
mod excluded;
mod history;
mod installed;
mod installer;
mod markers;
mod optional;
mod pip_settings;
mod pipenv;
mod platform;
mod poetry;
mod poetry_graph;
mod project;
mod pyproject;
mod ranges;
mod requirement;
mod requirements;
mod reuse;
mod setuptools;
mod stage;
mod uv;

use std::path::{Path, PathBuf};

pub use project::PythonProject;

use super::{BuildJob, Builder, Site, Tree, files};
use crate::error::Result;
use crate::package::runtimes::{Family, Runtime};
use dependencies::{MANIFESTS, OTHER_MANIFESTS};
use installer::Installer;
use optional::Optional;
use project::Own;

impl PythonProject {
    /// The project of a folder, from the first of its manifests that declares anything.
    fn in_folder(dir: &Path, site: Site) -> Result<Option<Self>> {
        let mut usual = None;
        if MANIFESTS.iter().any(|name| dir.join(name).is_file()) {
            let project = Self::read(dir, None, site)?;
            if project.has_dependencies() {
                return Ok(Some(project));
            }
            usual = Some(project);
        }
        for name in OTHER_MANIFESTS {
            let file = dir.join(name);
            if !file.is_file() {
                continue;
            }
            // `setup.cfg` often has only a linter's settings, and `setup.py` may be any module.
            let text = files::read(&file)?.replace('-', "_");
            let declares = !name.starts_with("setup.")
                || text.contains("install_requires")
                || text.contains("extras_require") && !site.source.extras.is_empty();
            let may_need_a_build =
                usual.is_none() && *name == "setup.py" && text.contains("setuptools");
            if declares || may_need_a_build {
                let project = Self::read(dir, Some(&file), site)?;
                if (declares && project.has_dependencies()) || matches!(project.own, Own::Wheel) {
                    return Ok(Some(project));
                }
            }
        }
        if usual.is_some() {
            Optional::of(site.source).check_project(dir, &pyproject::read(dir)?)?;
        }
        Ok(usual)
    }

    /// The project in the source or, for a layer, in its `python` folder.
    fn in_source(site: Site) -> Result<Option<Self>> {
        match Self::in_folder(site.dir, site)? {
            None if site.target.is_layer => Self::in_folder(&site.dir.join("python"), site),
            found => Ok(found),
        }
    }
}

impl Builder for PythonProject {
    fn open(site: Site) -> Result<Self> {
        if let Some(file) = &site.source.manifest {
            let project = Self::read(&dependencies::project_of(file, site.dir)?, Some(file), site)?;
            if !project.has_dependencies() && file.ends_with("pyproject.toml") {
                project.optional.check(file, &[], &[])?;
            }
            return Ok(project);
        }
        if let Some(project) = Self::in_source(site)? {
            return Ok(project);
        }
        for dir in files::upwards(site.dir).skip(1) {
            if let Some(project) = Self::in_folder(dir, site)? {
                return Ok(project);
            }
        }
        // Only running a script can tell whether it computes a list.
        let dir = site.nearest_with(&[MANIFESTS, &["Pipfile", "setup.py"]].concat(), "python")?;
        let script = dir.join("setup.py");
        Self::read(&dir, script.is_file().then_some(&script), site)
    }

    fn detect(site: Site) -> Result<Option<Self>> {
        let is_python = Runtime::of(site.target).family == Family::Python;
        // Groups are for functions that share a project, which is then in a folder above.
        if is_python && !Optional::of(site.source).is_empty() {
            return Self::open(site).map(Some);
        }
        // Projects in other languages keep their tools' settings in a `pyproject.toml` too.
        let project = Self::in_source(site)?;
        Ok(project.filter(|project| is_python || project.has_dependencies()))
    }

    fn inputs(&self) -> Result<Vec<PathBuf>> {
        self.files_read()
    }

    fn manifests_read(&self) -> Option<Vec<PathBuf>> {
        Some(self.manifests())
    }

    fn ships_source(&self) -> bool {
        true
    }

    fn replaced(&self) -> Vec<PathBuf> {
        self.files_replaced()
    }

    fn family(&self) -> Option<Family> {
        Some(Family::Python)
    }

    fn installer(&self, job: BuildJob) -> Result<Option<String>> {
        reuse::installer(job, self)
    }

    fn settings(&self, job: BuildJob) -> Result<Option<String>> {
        self.installer(job)
    }

    fn build(&self, job: BuildJob) -> Result<Vec<Tree>> {
        job.cache::<Installer>().install(job, self)
    }
}
