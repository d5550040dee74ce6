//! A copy of a project, for tools that write in the folder that they build.
//!
//! The copy holds exactly what the sources digest covers, so a build cannot depend on anything else.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use super::command::SOURCE_DATE_EPOCH;
use super::{BuildJob, Warning, files, tool};
use crate::error::{Error, Result};
use crate::package::files::excludes;
use crate::package::secrets;

/// [`SOURCE_DATE_EPOCH`] as a file's date, which some tools write into their output.
const FILE_DATE: Duration = Duration::from_secs(315_532_800);

pub struct ProjectCopy {
    /// The user's folder that holds all the inputs.
    original: PathBuf,
    /// Its copy. The name is fixed, since a tool may name the project after it.
    pub root: PathBuf,
    copied: HashSet<PathBuf>,
}

impl ProjectCopy {
    /// Copies these files and folders and the function's `inputs`, less what `is_output` says that
    /// an earlier build left in them.
    pub fn of(job: BuildJob, inputs: &[PathBuf], is_output: fn(&Path) -> bool) -> Result<Self> {
        let all = inputs.iter().chain(job.source.inputs.iter().flatten());
        let inputs: Vec<_> = all.filter(|path| path.exists()).collect();
        let mut copy = Self {
            original: common_folder(&inputs),
            root: job.scratch.folder()?.join("project"),
            copied: HashSet::new(),
        };
        let left_out = RefCell::new(Vec::new());
        for input in inputs {
            let place = copy.path(input);
            if input.is_dir() {
                job.scratch.copy(input, &place, |path, is_dir| {
                    let file = input.join(path);
                    if is_dir {
                        return path.ends_with("node_modules") || is_output(&file);
                    }
                    // Resources end up inside a jar, where they could no longer be left out.
                    let text = file.to_string_lossy();
                    match text.split_once("/src/main/resources/") {
                        Some((_, resource))
                            if secrets::is_kept_from_builds(&file, &job.source.exclude) =>
                        {
                            left_out.borrow_mut().push(resource.to_owned());
                            true
                        }
                        _ => false,
                    }
                })?;
            } else if !place.exists() {
                fs_err::create_dir_all(files::parent(&place))?;
                fs_err::copy(input, place)?;
            }
        }
        let mut left_out = left_out.into_inner();
        let exclude = excludes::compile(&job.source.exclude)?;
        left_out.retain(|path| !exclude.matched(path, false).is_ignore());
        left_out.sort();
        if let Some(message) = secrets::left_out_message(&left_out) {
            job.warn_about(Warning::CredentialsLeftOut, message);
        }
        for file in files::list(&copy.root)? {
            let file = copy.root.join(file);
            fs_err::File::open(&file)?
                .file()
                .set_modified(UNIX_EPOCH + FILE_DATE)?;
            copy.copied.insert(file);
        }
        Ok(copy)
    }

    /// Where one of the user's paths is in the copy.
    pub fn path(&self, original: &Path) -> PathBuf {
        let inside = original.strip_prefix(&self.original).unwrap_or(original);
        self.root.components().chain(inside.components()).collect()
    }

    /// Whether the build made this file.
    pub fn has_built(&self, path: &Path) -> bool {
        path.starts_with(&self.root) && !self.copied.contains(path)
    }

    /// Runs a tool with a fixed clock and locale. If it fails, it names the user's files.
    pub fn run(
        &self,
        command: &mut Command,
        label: &str,
    ) -> Result<String, tool::BuildToolFailure> {
        command.envs([
            ("SOURCE_DATE_EPOCH", SOURCE_DATE_EPOCH),
            ("TZ", "UTC"),
            ("LC_ALL", "C.UTF-8"),
        ]);
        tool::run(command, label).map_err(|mut failure| {
            let (copy, original) = (self.root.to_string_lossy(), self.original.to_string_lossy());
            failure.stdout = failure.stdout.replace(&*copy, &original);
            failure.stderr = failure.stderr.replace(&*copy, &original);
            failure
        })
    }
}

/// Gives a failed build the advice for the first sign that the tool printed. Any other may come
/// from a file that the copy lacks.
pub fn advise(failure: tool::BuildToolFailure, advice: &[(&[&str], &str)]) -> Error {
    let fits = |signs: &[&str]| signs.iter().any(|sign| failure.says(sign));
    let help = advice.iter().find(|(signs, _)| fits(signs)).map_or(
        "correct what it reports. It ran in a copy of the project: if a file of yours was missing \
         there, list it in `inputs`",
        |(_, help)| help,
    );
    Error::from(failure).help(help)
}

fn common_folder(paths: &[&PathBuf]) -> PathBuf {
    let above = paths.first().into_iter().flat_map(|path| path.ancestors());
    let mut folders = above.filter(|dir| dir.is_dir());
    let common = folders.find(|dir| paths.iter().all(|path| path.starts_with(dir)));
    common.unwrap_or("/".as_ref()).to_owned()
}
