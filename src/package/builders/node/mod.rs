//! Node: production dependencies installed for Lambda's platform, or a bundle made by esbuild.

mod esbuild;
mod flatten;
mod graph;
mod imports;
mod install;
mod local;
mod manager;
mod missing;
mod modules;
mod npm;
mod package_json;
mod patch_package;
mod prisma;
mod project;
mod purpose;
mod reuse;
mod scripts;
mod tsconfig;
mod yarn;

use std::path::PathBuf;

pub use esbuild::{BUNDLED_LIST, EsbuildBundle};

use super::{BuildJob, Builder, Site, Tree};
use crate::error::Result;
use crate::package::runtimes::Family;
use install::NodeInstall;
use project::NodeProject;
use purpose::InstallPurpose;

/// Ships the source with a `node_modules` beside it.
pub struct NodeDependencies {
    project: NodeProject,
    /// The source's own `node_modules`, if `manifest` names a file that is installed instead.
    replaced: Option<PathBuf>,
}

impl Builder for NodeDependencies {
    fn open(site: Site) -> Result<Self> {
        let named = &site.source.manifest;
        let mut project = NodeProject::read(&match named {
            Some(file) => file.clone(),
            None => site
                .nearest_with(&[package_json::FILE], "nodejs")?
                .join(package_json::FILE),
        })?;
        let mut replaced = None;
        if project.has_dependencies() {
            project = project.with_workspace()?;
            replaced = named.as_ref().map(|_| site.dir.join("node_modules"));
        }
        Ok(Self { project, replaced })
    }

    fn detect(site: Site) -> Result<Option<Self>> {
        let home = site.folder_with(&[package_json::FILE], "nodejs");
        home.map(|_| Self::open(site)).transpose()
    }

    fn inputs(&self) -> Result<Vec<PathBuf>> {
        self.project.files_read(false)
    }

    fn ships_source(&self) -> bool {
        true
    }

    fn replaced(&self) -> Vec<PathBuf> {
        let mut paths = self.project.files_replaced();
        paths.extend(self.replaced.clone());
        paths
    }

    fn family(&self) -> Option<Family> {
        Some(Family::Node)
    }

    fn installer(&self, job: BuildJob) -> Result<Option<String>> {
        if !self.project.has_dependencies() {
            return Ok(None);
        }
        // One lock file may resolve the same manifest differently for two members.
        let member = crate::config::relative(&self.project.dir, &self.project.root);
        let installer = reuse::installer(job, &self.project)?;
        Ok(installer.map(|installer| format!("{member}\n{installer}")))
    }

    fn settings(&self, job: BuildJob) -> Result<Option<String>> {
        self.installer(job)
    }

    fn check_own_code(&self, job: BuildJob, ships: &dyn Fn(&str) -> bool) -> Result<()> {
        local::check_imports(job, &self.project, ships)
    }

    fn build(&self, job: BuildJob) -> Result<Vec<Tree>> {
        let project = &self.project;
        if !project.has_dependencies() {
            // Its own `node_modules` ships, and it may still be a member of a workspace.
            let project = NodeProject::read(&project.file)?.with_workspace()?;
            local::check_imports(job, &project, &|path| project.dir.join(path).exists())?;
            return Ok(Vec::new());
        }
        let purpose = InstallPurpose::lambda(job.target.architecture, false);
        let install = NodeInstall::shared(job, project, project.identity()?, purpose)?;
        if install.has_inner_installs {
            job.note_unrepeatable();
        }
        scripts::warn_about_own(job, project)?;
        let function = graph::NodePackage::read(&install, &install.home_of(project))?;
        let tree = modules::tree(job, project, &install, function)?;
        local::check_imports(job, project, &|path| tree.dir.join(path).exists())?;
        Ok(vec![tree])
    }
}
