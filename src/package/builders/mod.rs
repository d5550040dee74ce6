//! What a function needs besides its own files, built for Lambda's platform in a temporary folder.

use std::path::{Path, PathBuf};

use super::Artifact;
use crate::config::{Project, Source, Target};
use crate::error::{Error, Result};

/// What is known about a target without building it.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The zip folder of the user's files, empty for the root. None if they are not shipped.
    pub source_at: Option<String>,
    /// Gitignore patterns, relative to the source, for what the build replaces.
    pub source_excludes: Vec<String>,
    /// Lock files and path dependencies outside the source.
    pub extra_inputs: Vec<PathBuf>,
}

pub struct Prepared {
    pub source_at: Option<String>,
    pub source_excludes: Vec<String>,
    pub trees: Vec<Tree>,
}

/// A built folder of regular files. It lasts as long as the [`Builders`] that made it.
#[derive(Clone, Debug)]
pub struct Tree {
    pub dir: PathBuf,
    /// Its folder in the zip, empty for the root.
    pub to: String,
}

pub fn layout(_: &Project, _: &Target, _: &Source) -> Result<Layout> {
    Ok(Layout {
        source_at: Some(String::new()),
        ..Layout::default()
    })
}

pub struct Builders(Project);

impl Builders {
    pub fn new(project: &Project) -> Self {
        Self(project.clone())
    }

    pub fn prepare(&self, target: &Target, source: &Source) -> Result<Prepared> {
        let layout = layout(&self.0, target, source)?;
        Ok(Prepared {
            source_at: layout.source_at,
            source_excludes: layout.source_excludes,
            trees: Vec::new(),
        })
    }

    /// Bytecode for the user's own files, given as paths in the zip and on disk.
    pub fn bytecode(&self, _: &Target, _: &Source, _: &[(&str, &Path)]) -> Result<Option<Tree>> {
        Ok(None)
    }
}

pub fn placeholder(_: &Target) -> Vec<(String, Vec<u8>)> {
    vec![("bootstrap".into(), b"#!/bin/sh\nexit 1\n".to_vec())]
}

pub async fn resolve_image(_: &Target, reference: &str) -> Result<Artifact> {
    Err(Error::new(format!("cannot resolve `{reference}`")))
}
