//! What the rest of packaging asks of the builders: a target's layout, and its built files.

use std::path::{Path, PathBuf};

use super::builder::{Job, Shared, Tree};
use super::recipe::Recipe;
use super::{command, python};
use crate::config::{Source, Target};
use crate::error::{Error, Result};
use crate::package::warnings::Warnings;

/// What is known about a target without building it.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The zip folder of the user's files, empty for the root. None if they are not shipped.
    pub source_at: Option<String>,
    /// Gitignore patterns, relative to the source, for what the build replaces.
    pub source_excludes: Vec<String>,
    /// Manifests, lock files and path dependencies that the shipped files may not cover.
    pub extra_inputs: Vec<PathBuf>,
    /// The manifests that are installed. None if no other could have been passed over by mistake.
    pub manifests_read: Option<Vec<PathBuf>>,
}

pub fn layout(target: &Target, source: &Source) -> Result<Layout> {
    let layout = Recipe::detect(target, source).and_then(|recipe| {
        Ok(Layout {
            source_at: recipe.source_at(),
            source_excludes: recipe.source_excludes(),
            extra_inputs: recipe.inputs()?,
            manifests_read: recipe.manifests_read(source),
        })
    });
    layout.map_err(|error| naming(target, error))
}

/// The builds of one run. Targets with the same dependencies get the same [`Tree`].
#[derive(Default)]
pub struct Builds(Shared);

impl Builds {
    /// The run's warnings, to which the checks add theirs.
    pub fn warnings(&self) -> &Warnings {
        &self.0.warnings
    }

    /// Runs the target's command, if it has one, and then its builder. The command's tree is first.
    pub fn run(&self, target: &Target, source: &Source) -> Result<Vec<Tree>> {
        Recipe::detect(target, source)
            .and_then(|recipe| build(Job::new(target, source, &self.0), &recipe))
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
        let job = Job::new(target, source, &self.0);
        let tree = python::bytecode::compile_own(job, files);
        tree.map_err(|error| naming(target, error))
    }
}

fn build(job: Job, recipe: &Recipe) -> Result<Vec<Tree>> {
    let mut trees = Vec::new();
    if let Some(script) = &job.source.command {
        let output = command::run(job, script, &recipe.dir)?;
        if job.source.bytecode {
            python::bytecode::compile_tree(job, &output)?;
        }
        trees.push(output);
    }
    if let Some(builder) = &recipe.builder {
        trees.extend(builder.build(job)?);
    }
    Ok(trees)
}

fn naming(target: &Target, error: Error) -> Error {
    error.within(format!("cannot build `{}`", target.name))
}
