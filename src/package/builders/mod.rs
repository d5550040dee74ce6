//! What a function needs besides its own files, built for Lambda's platform in a temporary folder.

mod command;
pub mod credentials;
mod files;
mod go;
mod image;
mod layer;
mod node;
mod placeholder;
mod python;
mod recipe;
pub mod runtime;
mod rust;
mod tool;
mod warnings;

use std::path::{Path, PathBuf};

pub use image::resolve_image;
pub use placeholder::placeholder;
pub use warnings::Warnings;

use super::parallel::Memo;
use crate::config::{Source, Target};
use crate::error::{Error, Result};
use files::Scratch;
use recipe::{Builder, Recipe};

/// What is known about a target without building it.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The zip folder of the user's files, empty for the root. None if they are not shipped.
    pub source_at: Option<String>,
    /// Gitignore patterns, relative to the source, for what the build replaces.
    pub source_excludes: Vec<String>,
    /// Manifests, lock files and path dependencies that the shipped files may not cover.
    pub extra_inputs: Vec<PathBuf>,
}

/// A built folder of regular files. It lasts as long as the [`Builders`] that made it.
#[derive(Clone, Debug)]
pub struct Tree {
    pub dir: PathBuf,
    /// Its folder in the zip, empty for the root.
    pub to: String,
}

pub fn layout(target: &Target, source: &Source) -> Result<Layout> {
    let layout = Recipe::detect(target, source).and_then(|recipe| {
        Ok(Layout {
            source_at: recipe.source_at(),
            source_excludes: recipe.source_excludes(),
            extra_inputs: recipe.inputs()?,
        })
    });
    layout.map_err(|error| naming(target, error))
}

/// The builds of one run. Targets with the same dependencies get the same [`Tree`].
#[derive(Default)]
pub struct Builders {
    scratch: Scratch,
    commands: command::Commands,
    python: python::Installer,
    node: node::Installer,
    rust: rust::Compiler,
}

/// One target's build, as each builder sees it.
#[derive(Clone, Copy)]
struct Job<'a> {
    target: &'a Target,
    source: &'a Source,
    scratch: &'a Scratch,
}

impl Builders {
    pub fn prepare(&self, target: &Target, source: &Source) -> Result<Vec<Tree>> {
        Recipe::detect(target, source)
            .and_then(|recipe| self.build(self.job(target, source), &recipe))
            .map_err(|error| naming(target, error))
    }

    /// Bytecode for the user's own files, given as paths in the zip and on disk.
    pub fn bytecode(
        &self,
        target: &Target,
        source: &Source,
        files: &[(&str, &Path)],
    ) -> Result<Option<Tree>> {
        if !source.bytecode {
            return Ok(None);
        }
        let tree = self.python.compile_own(self.job(target, source), files);
        tree.map_err(|error| naming(target, error))
    }

    fn job<'a>(&'a self, target: &'a Target, source: &'a Source) -> Job<'a> {
        Job {
            target,
            source,
            scratch: &self.scratch,
        }
    }

    fn build(&self, job: Job, recipe: &Recipe) -> Result<Vec<Tree>> {
        let mut trees = Vec::new();
        if let Some(command) = &job.source.command {
            let output = self.commands.run(job, command, &recipe.dir)?;
            if job.source.bytecode {
                self.python.compile_tree(job, &output)?;
            }
            trees.push(output);
        }
        match &recipe.builder {
            Builder::None => {}
            Builder::Python(project) => trees.extend(self.python.install(job, project)?),
            Builder::Node(project) => trees.extend(self.node.install(job, project)?),
            Builder::Go(module) => trees.push(go::build(job, module)?),
            Builder::Rust(package) => trees.push(self.rust.build(job, package)?),
        }
        Ok(trees)
    }
}

impl Job<'_> {
    /// A new tree for a compiled program, and the path that the program must get in it.
    fn program(&self) -> Result<(Tree, PathBuf)> {
        let dir = self.scratch.folder()?;
        let (to, name) = if self.target.is_layer {
            ("bin", self.target.name.as_str())
        } else {
            ("", "bootstrap")
        };
        let (program, to) = (dir.join(name), to.to_owned());
        Ok((Tree { dir, to }, program))
    }
}

fn naming(target: &Target, error: Error) -> Error {
    error.within(format!("cannot build `{}`", target.name))
}
