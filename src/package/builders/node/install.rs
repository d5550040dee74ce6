//! Installing a project in a temporary folder, from copies of its manifests and local packages.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::super::{BuildJob, files};
use super::manager::Manager;
use super::package_json::{self, dependencies, dev_dependencies, local_path};
use super::project::NodeProject;
use super::purpose::InstallPurpose;
use super::{reuse, yarn};
use crate::config::Check;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::memo::Memo;
use crate::package::warnings::Warning;
use crate::ui;

/// A workspace or a lone project, installed in a temporary folder.
///
/// The folder mirrors the file system, so that relative paths between the copies stay right.
pub struct NodeInstall {
    pub dir: PathBuf,
    /// The copy of the project's root.
    pub root: PathBuf,
    pub manager: Manager,
    /// Whether a linked folder has been installed by a lock file and settings of its own.
    pub has_inner_installs: bool,
    /// The user's folders that were installed without a lock file.
    unlocked: Vec<PathBuf>,
    /// The key and the hash under which its `node_modules` are kept for later runs.
    kept: Option<(String, Sha256)>,
}

/// The installs of one run.
#[derive(Default)]
struct NodeInstalls(Memo<(String, InstallPurpose), Result<Arc<NodeInstall>>>);

impl NodeInstall {
    /// Installs the project, unless one with the same `identity` has been for this purpose.
    pub fn shared(
        job: BuildJob,
        project: &NodeProject,
        identity: String,
        purpose: InstallPurpose,
    ) -> Result<Arc<Self>> {
        let new = || Self::new(job, project, purpose).map(Arc::new);
        let install = job
            .cache::<NodeInstalls>()
            .0
            .get_now((identity, purpose), new)?;
        if let Some((key, sha256)) = &install.kept {
            job.note_install(key, *sha256);
        }
        if !job.target.skip_checks.contains(&Check::Unpinned) {
            for dir in &install.unlocked {
                job.warn_about(
                    Warning::Unpinned,
                    format!(
                        "`{}` has no lock file, so the zip can change between plan and apply. \
                     Commit the one that `npm install` writes",
                        project.shown(dir)
                    ),
                );
            }
        }
        Ok(install)
    }

    fn new(job: BuildJob, project: &NodeProject, purpose: InstallPurpose) -> Result<Self> {
        let dir = job.scratch.folder()?;
        let mut install = Self {
            root: files::mirrored(&dir, &project.root),
            dir,
            manager: project.manager().unwrap_or(Manager::Npm),
            unlocked: Vec::new(),
            kept: None,
            has_inner_installs: false,
        };
        let packages = [std::slice::from_ref(&project.root), &project.members].concat();
        let dev = purpose.dev || install.manager == Manager::Yarn;
        let local = project.local_packages(&packages, dev)?;
        install.copy_in(job, project, &packages, &local)?;
        let root = install.root.clone();
        let mut in_full = || {
            ui::note(format!(
                "Installing Node packages for `{}`",
                job.target.name
            ));
            install.run(job, &project.root, project.manager(), purpose)
        };
        match reuse::install_key(job, project, &local, purpose)
            .or_log("work out the key")
            .flatten()
        {
            Some(key) => {
                install.kept = job
                    .earlier()
                    .install(&key, &root, in_full)?
                    .map(|sha256| (key, sha256))
            }
            None => in_full()?,
        }

        // A linked folder outside the project is left to install its own dependencies.
        for path in local
            .iter()
            .filter(|path| path.is_dir() && !packages.contains(path))
        {
            if install.lacks_dependencies(path)? {
                install.has_inner_installs = true;
                install.run(
                    job,
                    path,
                    Manager::of(path),
                    InstallPurpose {
                        dev: false,
                        ..purpose
                    },
                )?;
            }
        }
        for patch in project.script_patches()? {
            patch.apply(&install.dir, |from, name| install.resolve(from, name))?;
        }
        Ok(install)
    }

    /// Copies the manifests of the workspace's `packages`, and the `local` dependencies whole.
    fn copy_in(
        &self,
        job: BuildJob,
        project: &NodeProject,
        packages: &[PathBuf],
        local: &[PathBuf],
    ) -> Result<()> {
        // First, because no later copy replaces a file.
        let home = self.home_of(project);
        fs_err::create_dir_all(&home)?;
        fs_err::copy(&project.file, home.join(package_json::FILE))?;
        for path in local {
            if path.is_dir() {
                self.copy_folder(job, path)?;
            } else if !path.is_file() {
                return Err(Error::new(format!(
                    "the dependency `{}` does not exist",
                    path.display()
                ))
                .help("correct its path in `package.json`, or make it in an earlier step"));
            }
        }
        let mut needed = [&project.patches()?, local].concat();
        for package in packages {
            // The lock is compared with these too, even if they are not installed.
            let manifest = project.manifest_in(package)?;
            for path in
                dev_dependencies(&manifest).filter_map(|(_, version)| local_path(package, version))
            {
                needed.extend([path.join(package_json::FILE), path]);
            }
            needed.push(package.join(package_json::FILE));
        }
        needed
            .iter()
            .try_for_each(|file| files::mirror_file(&self.dir, file))
    }

    /// Copies one of the user's folders to its place here, without what an install left in it.
    pub fn copy_folder(&self, job: BuildJob, folder: &Path) -> Result<()> {
        let copy = files::mirrored(&self.dir, folder);
        job.scratch
            .copy(folder, &copy, |path, _| path.ends_with("node_modules"))
    }

    /// The project's folder here. Projects with equal manifests share the copy of the first.
    pub fn home_of(&self, project: &NodeProject) -> PathBuf {
        let inside = project.dir.strip_prefix(&project.root);
        self.root.join(inside.unwrap_or(Path::new("")))
    }

    /// The opposite of [`files::mirrored`]: the path that a copy here stands for.
    pub fn original(&self, copy: &Path) -> PathBuf {
        Path::new("/").join(copy.strip_prefix(&self.dir).unwrap_or(copy))
    }

    /// Where Node would find a package from this folder, with no link in the path.
    pub fn resolve(&self, from: &Path, name: &str) -> Option<PathBuf> {
        let holders = from
            .ancestors()
            .take_while(|dir| dir.starts_with(&self.dir));
        let found = holders
            .map(|dir| dir.join("node_modules").join(name))
            .find(|dir| dir.exists())?;
        let real = fs_err::canonicalize(found).or_log("follow a package's link")?;
        Some(files::mirrored(&self.dir, &real))
    }

    fn lacks_dependencies(&self, local: &Path) -> Result<bool> {
        let copy = files::mirrored(&self.dir, local);
        // pnpm installs a `file:` folder like a published package, and links to nothing here.
        let is_linked = |entry: walkdir::DirEntry| {
            entry.path_is_symlink() && entry.path().canonicalize().is_ok_and(|real| real == copy)
        };
        let manifest = package_json::read(local)?;
        let mut names =
            dependencies(&manifest).filter(|(name, _)| !manifest["dependencies"][name].is_null());
        Ok(names.any(|(name, _)| self.resolve(&copy, name).is_none())
            && files::readable(walkdir::WalkDir::new(&self.dir)).any(is_linked))
    }

    /// Installs the copy of the user's folder `root`. `manager` is None if it has no lock file.
    fn run(
        &mut self,
        job: BuildJob,
        root: &Path,
        manager: Option<Manager>,
        purpose: InstallPurpose,
    ) -> Result<()> {
        if manager.is_none() {
            // npm would not see the workspace's members.
            if root.join("pnpm-workspace.yaml").is_file() {
                let message = format!(
                    "`{}` has `pnpm-workspace.yaml`, but no `pnpm-lock.yaml`",
                    root.display()
                );
                return Err(Error::new(message).help("run `pnpm install` and commit the lock file"));
            }
            self.unlocked.push(root.to_owned());
        }
        let manager = manager.unwrap_or(Manager::Npm);
        let settings = manager.with_defaults().flat_map(Manager::settings);
        for name in settings.chain(manager.locks()) {
            files::mirror_file(&self.dir, &root.join(name))?;
        }
        for folder in yarn::FOLDERS.map(|name| root.join(name)) {
            if manager == Manager::Yarn && folder.is_dir() {
                self.copy_folder(job, &folder)?;
            }
        }
        manager.install(&files::mirrored(&self.dir, root), &self.dir, purpose)
    }
}
