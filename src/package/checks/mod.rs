//! Checks before upload, for faults that otherwise show only when the function is invoked.

mod binary;
mod checkout;
mod entry;
mod executable;
mod layer_folders;
mod manifest;
mod native;
mod own_code;
mod reader;
mod secrets;
mod stored;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use clap::ValueEnum as _;

pub use super::files::BlobOrigin;
pub use checkout::inside_empty_submodule;
pub use entry::shell_script;
pub use stored::{missing_handler, unloadable_binary};

use super::layout::Layout;
use super::warnings::{Warning, Warnings};
use super::{UNZIPPED_LIMIT, runtimes};
use crate::config::{Check, Code, Target};
use crate::error::{Error, Result};
use crate::memo::Memo;
use crate::name::Name;
use crate::text;
use reader::CheckedFileReader;

/// A file of a package.
#[derive(Clone, Copy, Debug)]
pub struct CheckedFile<'a> {
    /// In the zip.
    pub path: &'a str,
    pub size: u64,
    pub executable: bool,
    pub origin: BlobOrigin<'a>,
}

/// Where the files of a package come from.
#[derive(Clone, Copy)]
pub struct Origins<'a> {
    /// The config file's folder.
    pub root: &'a Path,
    pub repository: &'a Path,
    pub layout: &'a Layout,
}

/// One of a function's layers, as built in this run.
pub struct Layer<'a> {
    pub name: &'a Name,
    pub files: &'a [CheckedFile<'a>],
}

impl<'a> CheckedFile<'a> {
    fn name(&self) -> &'a str {
        let start = memchr::memrchr(b'/', self.path.as_bytes()).map_or(0, |slash| slash + 1);
        &self.path[start..]
    }
}

/// Something wrong with a package.
struct ZipFault {
    what: String,
    help: String,
    /// Set if the function may work all the same.
    warning: Option<Warning>,
}

impl ZipFault {
    fn fatal(what: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            help: help.into(),
            warning: None,
        }
    }

    fn warning(kind: Warning, what: impl Into<String>, help: impl Into<String>) -> Self {
        Self::fatal(what, help).only_warns_if(true, kind)
    }

    fn only_warns_if(self, may_work: bool, kind: Warning) -> Self {
        let warning = may_work.then_some(kind);
        Self { warning, ..self }
    }

    /// The error for a fatal fault. Any other is added to the warnings.
    fn report(self, target: &Target, check: Check, warnings: &Warnings) -> Option<Error> {
        let check = check.to_possible_value()?;
        let (what, check) = (self.what, check.get_name());
        let help = format!("{} (or set `skip_checks = [\"{check}\"]`)", self.help);
        if let Some(kind) = self.warning {
            warnings.add(&target.name, kind, format!("{what}; {help}"));
            return None;
        }
        let message = format!("`{}` failed the {check} check", target.name);
        Some(Error::new(message).detail(what).help(help))
    }
}

/// Remembers what it has read, so that functions which share a tree pay for it once.
#[derive(Default)]
pub struct ZipChecks {
    binaries: Memo<PathBuf, Result<Option<binary::Binary>>>,
    empty_submodules: OnceLock<Vec<PathBuf>>,
}

impl ZipChecks {
    /// The check whose fault would otherwise show as a failed build.
    pub fn before_build(
        &self,
        target: &Target,
        origins: Origins,
        warnings: &Warnings,
    ) -> Result<()> {
        let Code::Source(source) = &target.code else {
            return Ok(());
        };
        if target.skip_checks.contains(&Check::Submodules) {
            return Ok(());
        }
        let empty = self
            .empty_submodules
            .get_or_init(|| checkout::empty_submodules(origins.repository));
        let fault = checkout::submodules(source, origins, empty)?;
        fault
            .and_then(|fault| fault.report(target, Check::Submodules, warnings))
            .map_or(Ok(()), Err)
    }

    /// Adds to the warnings, and fails on anything worse. `layers` may lack some of the target's.
    pub fn run(
        &self,
        target: &Target,
        origins: Origins,
        files: &[CheckedFile],
        layers: &[Layer],
        warnings: &Warnings,
    ) -> Result<()> {
        let mut reader = CheckedFileReader::default();
        let mut errors = Vec::new();
        let checks = Check::value_variants().iter();
        for &check in checks.filter(|check| !target.skip_checks.contains(check)) {
            let faults = match check {
                Check::Handler => Ok(Vec::from_iter(entry::handler(
                    target,
                    files,
                    layers,
                    &mut reader,
                ))),
                Check::Bootstrap => Ok(Vec::from_iter(entry::bootstrap(target, files, layers))),
                Check::Native => native::check(target, files, layers, |file| match file.origin {
                    BlobOrigin::Disk(path) => self
                        .binaries
                        .get_now(path.to_owned(), || reader.binary(file)),
                    _ => reader.binary(file),
                }),
                Check::Size => Ok(Vec::from_iter(size(target, files, layers))),
                Check::Secrets => secrets::check(target, files, &mut reader),
                Check::Runtime => Ok(Vec::from_iter(
                    retired_runtime(target, files).or(doubtful_runtime(target)),
                )),
                Check::Manifest => {
                    manifest::check(target, origins, files, layers, &mut reader).map(Vec::from_iter)
                }
                Check::Lfs => {
                    checkout::lfs_pointers(target, origins.repository, files, &mut reader)
                }
                Check::Executable => executable::check(target, files, &mut reader),
                Check::Layers => layer_folders::check(target, files, layers, &mut reader),
                // It has run already.
                Check::Submodules => continue,
                // Only the installers know what is pinned, and which package a file is from.
                Check::Unpinned | Check::Clashes => continue,
            };
            let faults =
                faults.map_err(|error| error.within(format!("cannot check `{}`", target.name)))?;
            for fault in faults {
                errors.extend(fault.report(target, check, warnings));
            }
        }
        Error::gather(errors, |count| {
            format!("`{}` failed {count} checks", target.name)
        })
    }
}

fn size(target: &Target, files: &[CheckedFile], layers: &[Layer]) -> Option<ZipFault> {
    let sum = |files: &[CheckedFile]| {
        files
            .iter()
            .fold(0, |sum: u64, file| sum.saturating_add(file.size))
    };
    let mut parts = vec![(&target.name, sum(files))];
    parts.extend(layers.iter().map(|layer| (layer.name, sum(layer.files))));
    let total = parts
        .iter()
        .fold(0, |sum: u64, part| sum.saturating_add(part.1));
    if parts[0].1 == 0 {
        let what = "every file is empty, and Lambda may refuse such a zip";
        return Some(ZipFault::warning(
            Warning::OnlyEmptyFiles,
            what,
            "add the code, or set `placeholder = true`",
        ));
    }
    (total > UNZIPPED_LIMIT).then(|| {
        let parts = parts
            .iter()
            .map(|(name, size)| format!("`{name}` {}", text::size(*size)));
        let what = format!(
            "unzipped with its layers it is {} over Lambda's limit of {}: {}",
            text::size(total - UNZIPPED_LIMIT),
            text::size(UNZIPPED_LIMIT),
            parts.collect::<Vec<_>>().join(", "),
        );
        ZipFault::fatal(
            what,
            format!(
                "find what it does not need and {}, or deploy an image",
                leave_out(target)
            ),
        )
    })
}

/// The advice for a file that should not ship. `exclude` does not reach into a ready-made zip.
fn leave_out(target: &Target) -> &'static str {
    match &target.code {
        Code::Source(source) if source.is_archive() => "leave it out when you build the zip",
        _ => "leave it out with `exclude`",
    }
}

/// The first few paths, for a message. None if there are none.
fn listed(mut paths: Vec<&str>) -> Option<String> {
    const SHOWN: usize = 5;
    paths.sort_unstable();
    let shown = paths[..paths.len().min(SHOWN)].join("`, `");
    match paths.len() {
        0 => None,
        1..=SHOWN => Some(format!("`{shown}`")),
        all => Some(format!("`{shown}` and {} more", all - SHOWN)),
    }
}

/// `go1.x` starts the file that the handler names, and the Go builder makes a `bootstrap`.
fn retired_runtime(target: &Target, files: &[CheckedFile]) -> Option<ZipFault> {
    let is_built =
        matches!(target.code, Code::Source(_)) && target.runtime.as_deref() == Some("go1.x");
    if !is_built {
        return None;
    }
    let handler = target.handler.as_deref()?;
    let is_there = files
        .iter()
        .any(|file| file.path == handler.trim_start_matches("./"));
    (!is_there).then(|| {
        ZipFault::fatal(
            format!("`go1.x` would start `{handler}`, which is not in the zip, and Lambda has retired that runtime"),
            "set `runtime = \"provided.al2023\"`, which starts `bootstrap` whatever the handler is",
        )
    })
}

fn doubtful_runtime(target: &Target) -> Option<ZipFault> {
    let id = target.runtime.as_deref()?;
    if let Some(deprecation) = runtimes::deprecation(id) {
        return Some(ZipFault::warning(
            Warning::DeprecatedRuntime,
            deprecation,
            "move to a newer runtime",
        ));
    }
    if runtimes::is_known(id) {
        return None;
    }
    let help = match text::nearest(id, runtimes::known()) {
        Some(nearest) => format!("if it is not a new one, write `{nearest}`"),
        None => "check its spelling".to_owned(),
    };
    Some(ZipFault::warning(
        Warning::UnknownRuntime,
        format!("`{id}` is not a runtime that this release knows"),
        help,
    ))
}
