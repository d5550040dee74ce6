//! An earlier commit of the repository, checked out beside the user's own tree.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::RunContext;
use super::git::Git;
use crate::config::{self, Project, Stack, StorageSettings};
use crate::error::{Context as _, Error, Result};
use crate::log::OrLog as _;
use crate::package::handoff;
use crate::ui;

/// What the tools keep for one configuration, and must make again for another.
const CACHES: [&str; 2] = [".terraform", ".terragrunt-cache"];

/// A git worktree in a temporary folder. It is removed when this is dropped.
pub struct Worktree {
    git: Git,
    folder: TempDir,
}

impl Worktree {
    /// Checks a commit out, fetching it first if the checkout is too shallow to have it.
    pub fn at(run: &RunContext, commit: &str) -> Result<Self> {
        if commit.is_empty() || !commit.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(Error::new(format!("`{commit}` is not a commit")));
        }
        let folder =
            TempDir::with_prefix("lambdaseal-").context(|| "cannot make a temporary folder")?;
        let tree = Self {
            git: run.git.clone(),
            folder,
        };
        tree.git.fetch(commit)?;
        tree.git.run(&[
            "worktree",
            "add",
            "--detach",
            &tree.root().to_string_lossy(),
            commit,
        ])?;
        // Terragrunt reads the module inputs from there, so the folder must exist to be linked.
        handoff::make_dir(&run.project, "")?;
        tree.link_what_git_lacks()?;
        Ok(tree)
    }

    /// The project as this commit's config has it. None if that cannot be loaded.
    pub fn project(&self, run: &RunContext) -> Option<Project> {
        let file = run.project.file.as_ref()?;
        let file = self.root().join(file.strip_prefix(&self.git.root).ok()?);
        config::load(Some(&file), &StorageSettings::default()).or_log("load the earlier config")
    }

    /// The stack with the variables that this commit's config gave it, since its Terraform files
    /// declare those. What a flag sets stays.
    fn with_variables_of_then(&self, run: &RunContext, stack: &Stack) -> Option<Stack> {
        let is_it = |other: &&Stack| other.name == stack.name;
        let project = self.project(run)?;
        let then = project.stacks.iter().find(is_it)?;
        let now = run.project.stacks.iter().find(is_it)?;
        let (mut vars, mut var_files) = (then.vars.clone(), then.var_files.clone());
        for (name, value) in &stack.vars {
            if now.vars.get(name) != Some(value) {
                vars.insert(name.clone(), value.clone());
            }
        }
        let given = stack.var_files.iter();
        var_files.extend(given.filter(|file| !now.var_files.contains(file)).cloned());
        Some(Stack {
            vars,
            var_files,
            ..stack.clone()
        })
    }

    /// The stack, with its folder, files and variables in this tree.
    pub fn locate(&self, run: &RunContext, stack: &Stack) -> Stack {
        let then = self.with_variables_of_then(run, stack);
        let stack = then.as_ref().unwrap_or(stack);
        let here = |path: &Path| match path.strip_prefix(&self.git.root) {
            Ok(inside) if !path.starts_with(self.root()) => self.root().join(inside),
            _ => path.to_owned(),
        };
        // A file that was added since is no part of the earlier configuration.
        let var_files = stack
            .var_files
            .iter()
            .map(|file| here(file))
            .filter(|file| file.exists());
        let backend_config = stack.backend_config.iter().map(|setting| {
            let file =
                Some(here(setting.as_ref())).filter(|file| file.is_absolute() && file.exists());
            file.map_or_else(|| setting.clone(), |file| file.display().to_string())
        });
        Stack {
            dir: here(&stack.dir),
            var_files: var_files.collect(),
            backend_config: backend_config.collect(),
            ..stack.clone()
        }
    }

    fn root(&self) -> PathBuf {
        // The same name as the repository's, for configurations that read it from their path.
        self.folder.path().join(
            self.git
                .root
                .file_name()
                .unwrap_or(OsStr::new("repository")),
        )
    }

    /// Links what a commit does not hold and the configuration may read: files that earlier steps
    /// made, local state, and submodules.
    fn link_what_git_lacks(&self) -> Result<()> {
        let untracked = self
            .git
            .run(&["ls-files", "-z", "--others", "--directory"])?;
        let tracked = self.git.run(&["ls-files", "-z", "--stage"])?;
        let submodules = tracked
            .split('\0')
            .filter(|line| line.starts_with("160000 "));
        let submodules = submodules.filter_map(|line| Some(line.split_once('\t')?.1));
        for path in untracked.split_terminator('\0').chain(submodules) {
            let path = Path::new(path.trim_end_matches('/'));
            let link = self.root().join(path);
            if link.is_dir() {
                fs_err::remove_dir(&link).or_log("remove a submodule's empty folder");
            }
            let is_cache = path
                .iter()
                .any(|part| CACHES.iter().any(|cache| part == *cache));
            if !is_cache && !link.exists() && link.parent().is_some_and(Path::is_dir) {
                fs_err::os::unix::fs::symlink(self.git.root.join(path), link)?;
            }
        }
        Ok(())
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        let mut files = walkdir::WalkDir::new(self.root()).into_iter().flatten();
        if let Some(state) =
            files.find(|file| file.file_name() == "errored.tfstate" && file.file_type().is_file())
        {
            self.folder.disable_cleanup(true);
            ui::warn(format!(
                "state that Terraform could not save is kept in {}",
                state.path().display()
            ));
            return;
        }
        let removed = self.git.run(&[
            "worktree",
            "remove",
            "--force",
            &self.root().to_string_lossy(),
        ]);
        removed.or_log("remove the worktree");
    }
}
