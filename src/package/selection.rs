//! A target's own files, listed before anything is built.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::builders;
use super::checks::{self, Origins};
use super::contents::{self, ZipPart};
use super::files::{Files, FolderListing, excludes, leftovers};
use super::layout::Layout;
use super::sources::{Pending, SourceDigester};
use super::tracked::Tracked;
use crate::config::{Code, Project, Source, Target};
use crate::error::{Error, Result};
use crate::memo::Memo;

/// The files of one target that exist before its build.
pub struct Selection {
    /// The source if it is shipped, and each include unless a command has yet to run.
    pub parts: Vec<ZipPart>,
    pub digest: Pending,
    pub layout: Layout,
}

/// Lists the files of the targets of one run.
pub struct Selector {
    pub files: Files,
    sources: SourceDigester,
    root: PathBuf,
    repository: PathBuf,
    leftovers: Memo<PathBuf, Arc<[String]>>,
}

impl Selector {
    pub fn new(project: &Project) -> Self {
        Self {
            files: Files::new(project.repository()),
            sources: SourceDigester::new(project.repository()),
            root: project.root.clone(),
            repository: project.repository(),
            leftovers: Memo::default(),
        }
    }

    pub fn select(&self, target: &Target) -> Result<Selection> {
        let Code::Source(source) = &target.code else {
            let (parts, digest) = (Vec::new(), Pending::of_settings(target));
            return Ok(Selection {
                parts,
                digest,
                layout: Layout::default(),
            });
        };
        self.select_source(target, source).map_err(|error| {
            let cause = checks::inside_empty_submodule(source, &self.repository);
            cause.map_or(error, |cause| cannot_package(target, cause))
        })
    }

    /// Where a selection's files come from, for the checks.
    pub fn origins<'a>(&'a self, selection: &'a Selection) -> Origins<'a> {
        Origins {
            root: &self.root,
            repository: &self.repository,
            layout: &selection.layout,
        }
    }

    /// What is left out of one of the user's folders: leftovers, the defaults, then each list.
    fn patterns(&self, folder: &Path, lists: &[&[String]]) -> Result<Vec<String>> {
        let real = self.files.locate(folder)?;
        let leftovers = self.leftovers.get_now(real.clone(), || {
            // `package DIR` may name a folder in another repository.
            let repository = if real.starts_with(&self.repository) {
                None
            } else {
                crate::config::repository_root(&real)
            };
            let tracked = Tracked::of(repository.as_ref().unwrap_or(&self.repository));
            let files = tracked
                .under(&real)
                .flat_map(|file| file.strip_prefix(&real));
            leftovers::patterns(files).into()
        });
        Ok([&leftovers[..], &excludes::after_defaults(lists)].concat())
    }

    fn select_source(&self, target: &Target, source: &Source) -> Result<Selection> {
        let failed = |error| cannot_package(target, error);
        self.files.locate(&source.path).map_err(failed)?;
        let layout = if source.is_archive() {
            archive_layout(source).map_err(failed)?
        } else {
            builders::layout(target, source)?
        };
        let parts = self.parts(source, &layout).map_err(failed)?;
        let digest = self
            .sources
            .begin(&self.files, (target, source), &layout, &parts)
            .map_err(failed)?;
        Ok(Selection {
            parts,
            digest,
            layout,
        })
    }

    fn parts(&self, source: &Source, layout: &Layout) -> Result<Vec<ZipPart>> {
        let mut parts = Vec::new();
        if let Some(folder) = &layout.source_at {
            let patterns =
                self.patterns(&source.path, &[&layout.source_excludes, &source.exclude])?;
            let files = self.files.list(&source.path, &patterns)?;
            if files.is_empty() && layout.extra_inputs.is_empty() {
                return Err(contents::no_files());
            }
            parts.push(in_folder(folder, &source.path, files));
        }
        if source.command.is_none() {
            parts.extend(self.includes(source)?);
        }
        Ok(parts)
    }

    pub fn includes(&self, source: &Source) -> Result<Vec<ZipPart>> {
        let parts = source.include.iter().map(|include| {
            let patterns = self.patterns(&include.from, &[&source.exclude])?;
            let files = match source.command {
                Some(_) => self.files.list_again(&include.from, &patterns)?,
                None => self.files.list(&include.from, &patterns)?,
            };
            if files.is_empty() {
                let from = include.from.display();
                return Err(Error::new(format!("`{from}` has no files to include"))
                    .help("check `from` and `exclude`, or remove the include"));
            }
            let to = include.to.clone();
            if to.is_empty() || to.ends_with('/') {
                return Ok(in_folder(&to, &include.from, files));
            }
            Ok(ZipPart { files, to })
        });
        parts.collect()
    }
}

/// The files of `path`, inside a folder of the zip. One file keeps the name that it was given by,
/// which for a link is not that of its target.
fn in_folder(folder: &str, path: &Path, files: FolderListing) -> ZipPart {
    let mut to = folder.trim_end_matches('/').to_owned();
    if matches!(&files[..], [(name, _)] if name.is_empty()) {
        let name = path.file_name().unwrap_or_default().display();
        to = format!("{to}/{name}").trim_start_matches('/').to_owned();
    }
    ZipPart { files, to }
}

fn archive_layout(source: &Source) -> Result<Layout> {
    if !source.include.is_empty()
        || !source.exclude.is_empty()
        || source.command.is_some()
        || source.manifest.is_some()
    {
        return Err(Error::usage("a ready-made zip is stored as it is").help(
            "remove `include`, `exclude`, `command` and `manifest`, or point `source` at a folder",
        ));
    }
    Ok(Layout {
        source_at: Some(String::new()),
        ..Layout::default()
    })
}

pub fn cannot_package(target: &Target, error: Error) -> Error {
    error.within(format!("cannot package `{}`", target.name))
}
