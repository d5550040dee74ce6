//! Building the zips of one run, several at a time, with all that they have in common done once.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempPath;

use super::archive::{self, Archiver};
use super::builders::TargetBuilds;
use super::checks::{self, BlobOrigin, ZipChecks};
use super::contents::{self, ZipEntry};
use super::files::Blob;
use super::gather::Gatherer;
use super::parallel;
use super::ready_made::{self, Member};
use super::reuse::{BuildNotes, Earlier};
use super::secrets::SecretScanner;
use super::selection::{Selection, Selector, cannot_package};
use super::warnings::Notice;
use crate::config::{Code, Project, Target};
use crate::digest::Sha256;
use crate::error::Result;
use crate::memo::Memo;
use crate::name::Name;
use crate::ui;

/// A finished zip, deleted when dropped.
pub struct BuiltZip {
    pub file: TempPath,
    pub sha256: Sha256,
    pub size: u64,
    pub unzipped_size: u64,
    pub sources: String,
    pub notes: BuildNotes,
    pub warnings: Vec<Notice>,
}

enum ZipContents {
    Files(Vec<ZipEntry>, BuildNotes),
    ReadyMade(Arc<Blob>, Vec<Member>),
}

impl ZipContents {
    fn files(&self) -> Vec<checks::CheckedFile<'_>> {
        let file = |path, size, executable, origin| checks::CheckedFile {
            path,
            size,
            executable,
            origin,
        };
        match self {
            Self::Files(entries, _) => entries
                .iter()
                .map(|entry| {
                    file(
                        &entry.path,
                        entry.blob.stamp.size,
                        entry.is_executable(),
                        entry.blob.origin(),
                    )
                })
                .collect(),
            Self::ReadyMade(zip, members) => members
                .iter()
                .map(|member| {
                    file(
                        &member.path,
                        member.size,
                        member.is_executable(),
                        BlobOrigin::Zip(&zip.path),
                    )
                })
                .collect(),
        }
    }
}

struct ZipJob<'a> {
    target: &'a Target,
    selection: Selection,
}

/// Orders the jobs: layers, then the first job of each install, then the jobs that install nothing.
/// Last come those that share an install, since they would hold a thread while they wait for it.
fn schedule(jobs: &mut [ZipJob]) {
    let mut installs = HashSet::new();
    let mut counts = HashMap::new();
    jobs.sort_by_cached_key(|job| {
        let (target, inputs) = (job.target, &job.selection.digest.build_inputs);
        let is_shared = !inputs.is_empty()
            && !installs.insert((&target.runtime, target.architecture, inputs.clone()));
        let stage = (!target.is_layer, is_shared, inputs.is_empty());
        // Manifests that differ only in a name share an install too, so the runtimes take turns.
        let turn = counts.entry((stage, &target.runtime)).or_insert(0_usize);
        *turn += 1;
        (stage, *turn)
    });
}

/// Builds, checks and zips the targets of one run.
pub struct ZipBuilder {
    selector: Selector,
    builds: TargetBuilds,
    checks: Option<ZipChecks>,
    secrets: SecretScanner,
    archiver: Archiver,
    layers: Memo<Name, Result<Arc<ZipContents>>>,
    dir: PathBuf,
}

impl ZipBuilder {
    /// The zips are made in `dir`.
    pub fn new(project: &Project, dir: &Path, checks: Option<ZipChecks>, earlier: Earlier) -> Self {
        Self {
            selector: Selector::new(project),
            builds: TargetBuilds::new(earlier),
            checks,
            secrets: SecretScanner::default(),
            archiver: Archiver::new(dir.to_owned()),
            layers: Memo::default(),
            dir: dir.to_owned(),
        }
    }

    /// Gives each target's result to `deliver` as soon as it is known.
    pub fn build(self, targets: &[Target], deliver: impl Fn(&Target, Result<BuiltZip>) + Sync) {
        // Every listing comes first, so that no command's output can slip into another zip.
        let select = |target| self.selector.select(target);
        let selections = parallel::map(targets, parallel::cores(), select);
        let mut jobs = Vec::new();
        for (target, selection) in targets.iter().zip(selections) {
            match selection {
                Ok(selection) => jobs.push(ZipJob { target, selection }),
                Err(error) => deliver(target, Err(error)),
            }
        }
        schedule(&mut jobs);
        // Installs mostly wait for the network, so a small machine runs more than it has cores.
        let threads = parallel::cores().clamp(4, 16);
        parallel::map(&jobs, threads, |job| {
            deliver(job.target, self.build_one(job, &jobs));
        });
        // A trial build has no checks, and would only repeat the warnings of the real one.
        if self.checks.is_some() {
            self.builds.warnings().print();
        }
        // Freeing a large tree's buffers takes milliseconds that nothing needs to wait for.
        drop(jobs);
        super::cleanup::start(self.builds);
        std::thread::spawn(move || drop(self.selector));
    }

    fn build_one(&self, job: &ZipJob, jobs: &[ZipJob]) -> Result<BuiltZip> {
        let origins = self.selector.origins(&job.selection);
        if let Some(checks) = &self.checks {
            checks.before_build(job.target, origins, self.builds.warnings())?;
        }
        let contents = self.contents(job)?;
        let files = contents.files();
        if let Some(checks) = &self.checks {
            // A layer that failed is reported under its own name.
            let layers = jobs.iter().take_while(|other| other.target.is_layer);
            let used = layers.filter(|layer| job.target.layers.contains(&layer.target.name));
            let used: Vec<_> = used
                .filter_map(|layer| Some((&layer.target.name, self.contents(layer).ok()?)))
                .collect();
            let listed: Vec<_> = used.iter().map(|(name, c)| (name, c.files())).collect();
            let layers = listed.iter();
            let layers = layers.map(|(name, files)| checks::Layer { name, files });
            let layers: Vec<_> = layers.collect();
            checks.run(job.target, origins, &files, &layers, self.builds.warnings())?;
        }
        let unzipped_size = files.iter().map(|file| file.size).sum();
        self.write(job, &contents, unzipped_size)
            .map_err(|error| cannot_package(job.target, error))
    }

    fn write(&self, job: &ZipJob, contents: &ZipContents, unzipped_size: u64) -> Result<BuiltZip> {
        let mut file = super::handoff::temporary_in(&self.dir).map_err(archive::cannot_write)?;
        let sha256 = match contents {
            ZipContents::Files(entries, _) => {
                let bar = ui::byte_bar(format!("Zipping {}", job.target.name), unzipped_size);
                self.archiver.write(entries, file.as_file_mut(), &bar)?
            }
            ZipContents::ReadyMade(zip, _) => ready_made::copy(zip, file.as_file_mut())?,
        };
        Ok(BuiltZip {
            size: file.as_file().metadata()?.len(),
            file: file.into_temp_path(),
            sha256,
            unzipped_size,
            sources: job.selection.digest.finish()?,
            notes: match contents {
                ZipContents::Files(_, notes) => notes.clone(),
                ZipContents::ReadyMade(..) => BuildNotes::default(),
            },
            warnings: self.builds.warnings().about(&job.target.name),
        })
    }

    fn contents(&self, job: &ZipJob) -> Result<Arc<ZipContents>> {
        let gather = || self.gather(job).map(Arc::new);
        if job.target.is_layer {
            self.layers.get_now(job.target.name.clone(), gather)
        } else {
            gather()
        }
    }

    fn gather(&self, ZipJob { target, selection }: &ZipJob) -> Result<ZipContents> {
        let parts = &selection.parts;
        let failed = |error| cannot_package(target, error);
        let (mut entries, notes) = match &target.code {
            Code::Source(source) if source.is_archive() => {
                let zip = Arc::clone(&parts[0].files[0].1);
                let members = ready_made::members(&zip.path).map_err(failed)?;
                let sizes = members
                    .iter()
                    .map(|member| (member.path.as_str(), member.size));
                let help = "leave files out when you build the zip, or deploy it as an `image`";
                let help = if members.is_empty() {
                    "build it again"
                } else {
                    help
                };
                contents::check_size(sizes).map_err(|error| failed(error.help(help)))?;
                return Ok(ZipContents::ReadyMade(zip, members));
            }
            Code::Source(source) => {
                let gatherer = Gatherer {
                    selector: &self.selector,
                    builds: &self.builds,
                    secrets: &self.secrets,
                    target,
                    source,
                    selection,
                };
                gatherer.gather()?
            }
            _ => {
                let (path, text) = super::runtimes::placeholder(target);
                let blob = Arc::new(Blob::in_memory(text.into_bytes()));
                (vec![ZipEntry::new(path, blob)], BuildNotes::default())
            }
        };
        if let Some(script) = checks::shell_script(target) {
            for entry in &mut entries {
                entry.is_started |= entry.path == script;
            }
        }
        Ok(ZipContents::Files(entries, notes))
    }
}
