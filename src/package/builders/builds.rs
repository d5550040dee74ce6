//! What the rest of packaging asks of the builders: a target's layout, and its built files.

use std::collections::BTreeMap;
use std::path::Path;

use super::builder::{BuildJob, SharedBuildState, Tree};
use super::recipe::Recipe;
use super::{command, python};
use crate::config::{Check, Source, Target};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::package::contents::ZipEntry;
use crate::package::layout::Layout;
use crate::package::parallel::lock;
use crate::package::reuse::{Earlier, Key};
use crate::package::sources::Pending;
use crate::package::warnings::Warnings;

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
pub struct TargetBuilds(SharedBuildState);

impl TargetBuilds {
    pub fn new(earlier: Earlier) -> Self {
        let mut shared = SharedBuildState::default();
        shared.earlier = earlier;
        Self(shared)
    }

    pub fn earlier(&self) -> &Earlier {
        &self.0.earlier
    }

    /// The key of the target's dependencies. None if they must be installed each time.
    pub fn dependencies_key(&self, target: &Target, source: &Source) -> Result<Option<String>> {
        let runs_code =
            source.command.is_some() || source.install_scripts || !source.allow_sdist.is_empty();
        // Without that check, nothing would tell that a version is left open.
        if runs_code || target.skip_checks.contains(&Check::Unpinned) {
            return Ok(None);
        }
        let recipe = Recipe::detect(target, source)?;
        let job = BuildJob::new(target, source, &self.0);
        let installer = recipe
            .builder
            .as_ref()
            .map(|builder| builder.installer(job));
        let Some(installer) = installer.transpose()?.flatten() else {
            return Ok(None);
        };
        let mut key = Key::new("dependencies");
        key.text(&installer)
            .text(&Pending::of_settings(target).finish()?);
        key.text(&format!("{:?}", target.skip_checks));
        Ok(Some(key.files(&recipe.inputs()?, &recipe.dir)?.finish()))
    }

    /// The settings and the version of the target's installer. None if they cannot be told.
    pub fn installer_settings(&self, target: &Target, source: &Source) -> Result<Option<String>> {
        match Recipe::detect(target, source)?.builder {
            Some(builder) => builder.settings(BuildJob::new(target, source, &self.0)),
            None => Ok(Some(String::new())),
        }
    }

    /// Makes the builder's checks of the source, for a target whose dependencies are these entries.
    pub fn check_own_code(
        &self,
        target: &Target,
        source: &Source,
        installed: &[ZipEntry],
    ) -> Result<()> {
        let ships = |folder: &str| {
            let (top, inner) = (format!("{folder}/"), format!("nodejs/{folder}/"));
            installed
                .iter()
                .any(|entry| entry.path.starts_with(&top) || entry.path.starts_with(&inner))
        };
        match Recipe::detect(target, source)?.builder {
            Some(builder) => builder.check_own_code(BuildJob::new(target, source, &self.0), &ships),
            None => Ok(()),
        }
    }

    /// Whether the same key is sure to give the dependencies that this run has built for a target.
    pub fn is_repeatable(&self, name: &Name) -> bool {
        !lock(&self.0.unrepeatable).contains(name)
    }

    pub fn installs_of(&self, name: &Name) -> BTreeMap<String, Sha256> {
        lock(&self.0.installs)
            .get(name)
            .cloned()
            .unwrap_or_default()
    }

    /// The run's warnings, to which the checks add theirs.
    pub fn warnings(&self) -> &Warnings {
        &self.0.warnings
    }

    /// Runs the target's command, if it has one, and then its builder. The command's tree is first.
    pub fn run(&self, target: &Target, source: &Source) -> Result<Vec<Tree>> {
        Recipe::detect(target, source)
            .and_then(|recipe| build(BuildJob::new(target, source, &self.0), &recipe))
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
        let job = BuildJob::new(target, source, &self.0);
        let tree = python::bytecode::compile_own(job, files);
        tree.map_err(|error| naming(target, error))
    }
}

fn build(job: BuildJob, recipe: &Recipe) -> Result<Vec<Tree>> {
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
