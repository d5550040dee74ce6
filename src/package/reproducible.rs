//! A trial build in a copy of the repository, and how the real build differs from it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::parallel;
use super::ready_made::{self, Member};
use super::zips::{BuiltZip, ZipBuilder};
use crate::config::{Code, Project, Target};
use crate::digest::Sha256;
use crate::error::{Context, Error, Result};
use crate::name::Name;
use crate::text;

const MOST_SHOWN: usize = 20;

/// The hash and the files of each zip that the trial build gave.
pub struct Trial(BTreeMap<Name, Result<(Sha256, Vec<Member>)>>);

impl Trial {
    pub fn build(project: &Project, targets: &[Target]) -> Result<Self> {
        let scratch = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
        let scratch_path = fs_err::canonicalize(scratch.path())?;
        let copy = RepositoryCopy {
            from: project.repository(),
            to: scratch_path.join("elsewhere"),
        };
        copy.make(&scratch_path)
            .map_err(|error| error.within("cannot copy the repository for a second build"))?;
        let mut project = project.clone();
        let mut targets = targets.to_vec();
        project.root = copy.moved(&project.root);
        for target in project.targets.values_mut().chain(&mut targets) {
            if let Code::Source(source) = &mut target.code {
                for path in source.paths_mut() {
                    *path = copy.moved(path);
                }
            }
        }
        let results = Mutex::new(BTreeMap::new());
        ZipBuilder::new(&project, &scratch_path, None, Default::default()).build(
            &targets,
            |target, built| {
                let read = |built: BuiltZip| Ok((built.sha256, ready_made::members(&built.file)?));
                let result = built.and_then(read);
                parallel::lock(&results).insert(target.name.clone(), result);
            },
        );
        Ok(Self(std::mem::take(&mut parallel::lock(&results))))
    }

    pub fn compare(&self, name: &Name, built: &BuiltZip) -> Result<()> {
        let (sha256, members) = self.0[name].as_ref().map_err(|error| {
            let headline = format!("`{name}` does not build in a copy of the repository");
            error.clone().within(headline)
        })?;
        if *sha256 == built.sha256 {
            return Ok(());
        }
        let lines = differences(members, &ready_made::members(&built.file)?);
        let mut error = Error::refused(format!(
            "`{name}` is not reproducible: two builds disagree on {}",
            text::count(lines.len(), "file")
        ));
        error = lines.iter().take(MOST_SHOWN).fold(error, Error::detail);
        if lines.len() > MOST_SHOWN {
            error = error.detail(format!("and {} more", lines.len() - MOST_SHOWN));
        }
        Err(error.help("keep times, absolute paths and random values out of them, or exclude them"))
    }
}

fn differences(first: &[Member], second: &[Member]) -> Vec<String> {
    let [first, second] = [first, second].map(|members| {
        let by_path = members.iter().map(|member| (&member.path, member));
        by_path.collect::<BTreeMap<_, _>>()
    });
    let paths: BTreeSet<_> = first.keys().chain(second.keys()).collect();
    let lines = paths.into_iter().filter_map(|path| {
        let how = match (first.get(path), second.get(path)) {
            (Some(one), Some(other)) if one == other => return None,
            (Some(one), Some(other)) if one.crc == other.crc => "has another mode",
            (Some(_), Some(_)) => "has other content",
            _ => "is in only one of them",
        };
        Some(format!("`{path}` {how}"))
    });
    lines.collect()
}

/// The repository and the place of its copy.
struct RepositoryCopy {
    from: PathBuf,
    to: PathBuf,
}

impl RepositoryCopy {
    /// The path's counterpart in the copy. A path outside the repository is returned unchanged.
    fn moved(&self, path: &Path) -> PathBuf {
        let inside = path.strip_prefix(&self.from);
        inside.map_or(path.to_owned(), |inside| {
            self.to.join(inside).iter().collect()
        })
    }

    fn make(&self, scratch: &Path) -> Result<()> {
        let mut walk = walkdir::WalkDir::new(&self.from).into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.context(|| "cannot list it")?;
            let (path, kind) = (entry.path(), entry.file_type());
            let copy = self.moved(path);
            let is_git = entry.file_name() == ".git";
            if kind.is_dir() && (is_git || path == scratch || is_working_folder(path)) {
                walk.skip_current_dir();
                if is_git {
                    fs_err::os::unix::fs::symlink(path, copy)?;
                }
            } else if kind.is_dir() {
                fs_err::create_dir(copy)?;
            } else if kind.is_symlink() {
                fs_err::os::unix::fs::symlink(self.moved(&fs_err::read_link(path)?), copy)?;
            } else if kind.is_file() {
                fs_err::copy(path, copy)?;
            }
        }
        Ok(())
    }
}

/// Folders that can be gigabytes and that no build needs, Cargo's among them.
fn is_working_folder(path: &Path) -> bool {
    let names = [".lambdaseal", ".terraform", ".terragrunt-cache"];
    names.iter().any(|name| path.ends_with(name)) || path.join(".rustc_info.json").exists()
}
