//! One run of packaging: each zip is stored while the next ones are being built.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio::sync::mpsc;

use super::checks::ZipChecks;
use super::reproducible::Trial;
use super::reuse::Earlier;
use super::sources::Pending;
use super::start_check::{FailedStart, StartChecks};
use super::warnings::{self, Notice};
use super::zips::{BuiltZip, ZipBuilder};
use super::{Artifact, builders, handoff};
use crate::config::{Code, Project, Target};
use crate::error::{Context, Error, Result};
use crate::log::OrLog as _;
use crate::name::Name;
use crate::store::Store;
use crate::{text, ui};

/// How many artifacts are on their way to or from AWS at once.
pub const REQUESTS_AT_ONCE: usize = 8;

#[derive(Clone, Debug, Serialize)]
pub struct Packaged {
    #[serde(flatten)]
    pub artifact: Artifact,
    /// The zip on this machine.
    pub path: Option<PathBuf>,
    pub size: Option<u64>,
    pub unzipped_size: Option<u64>,
    /// False if the store had it already.
    pub uploaded: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Notice>,
}

/// A target's name and result. The result is None for a good zip that was not stored, because
/// another target had failed by then.
type PackagingOutcome = (Name, Result<Option<Packaged>>);

pub async fn run(
    project: &Project,
    targets: &[&Target],
    store: &Store,
    check_reproducible: bool,
    failed_start: FailedStart,
    earlier: Earlier,
) -> Result<BTreeMap<Name, Packaged>> {
    let is_image = |target: &Target| matches!(target.code, Code::Image(_));
    let (images, zips): (Vec<_>, Vec<_>) = targets.iter().copied().cloned().partition(is_image);
    let dir = handoff::make_dir(project, "zips")?;
    let failed = Arc::new(AtomicBool::new(false));

    // A full channel holds the builds back, so finished zips do not pile up.
    let (sender, mut receiver) = mpsc::channel(REQUESTS_AT_ONCE);
    let building = tokio::task::spawn_blocking({
        let (project, dir, failed) = (project.clone(), dir.clone(), Arc::clone(&failed));
        move || {
            let starts = StartChecks::new(&project, &zips, failed_start)?;
            let trial = check_reproducible.then(|| Trial::build(&project, &zips));
            let trial = trial.transpose()?;
            let builder = ZipBuilder::new(&project, &dir, Some(ZipChecks::default()), earlier);
            let companions = starts.iter().flat_map(|starts| &starts.companions);
            let all: Vec<_> = zips.iter().chain(companions).cloned().collect();
            builder.build(&all, |target, mut built| {
                let is_stored = zips.iter().any(|zip| zip.name == target.name);
                if is_stored && let (Some(trial), Ok(zip)) = (&trial, &built) {
                    built = trial.compare(&target.name, zip).and(built);
                }
                if let Some(starts) = &starts {
                    let Some(checked) = starts.after_build(target, built) else {
                        return;
                    };
                    built = checked;
                }
                failed.fetch_or(built.is_err(), Ordering::Relaxed);
                // The receiver is gone only if the run was cancelled.
                let sent = sender.blocking_send((target.clone(), built));
                sent.or_log("hand on a finished zip");
            });
            match starts {
                Some(starts) if !failed.load(Ordering::Relaxed) => starts.finish(&project),
                _ => Ok(()),
            }
        }
    });
    let (dir, failed) = (&dir, &*failed);
    let storing = stream::poll_fn(|context| receiver.poll_recv(context))
        .map(|(target, built)| settle(target, built, store, dir, failed))
        .buffer_unordered(REQUESTS_AT_ONCE);
    let resolving = stream::iter(images)
        .map(|image| resolve(image, store))
        .buffer_unordered(REQUESTS_AT_ONCE);
    let outcomes = stream::select(storing, resolving).collect().await;
    building.await.context(|| "cannot finish the build")??;
    let packaged = gather(outcomes)?;
    warnings::save(project, &packaged)?;
    Ok(packaged)
}

async fn settle(
    target: Target,
    built: Result<BuiltZip>,
    store: &Store,
    dir: &Path,
    failed: &AtomicBool,
) -> PackagingOutcome {
    let result = match built {
        Err(error) => Err(error.detail("Nothing was uploaded for it.")),
        Ok(_) if failed.load(Ordering::Relaxed) => Ok(None),
        Ok(built) => put(&target, built, store, dir).await.map(Some),
    };
    failed.fetch_or(result.is_err(), Ordering::Relaxed);
    (target.name, result)
}

async fn put(target: &Target, built: BuiltZip, store: &Store, dir: &Path) -> Result<Packaged> {
    let name = &target.name;
    let key = store.artifact_key(name, &built.sha256);
    let _spinner = store
        .bucket()
        .map(|_| ui::spinner(format!("Uploading {name}")));
    let stored = store.put_file(&key, &built.file, &built.sha256).await?;
    let path = match store.bucket() {
        None => store.locate(&key).into(),
        Some(_) => {
            let path = dir.join(format!("{name}.zip"));
            let kept = built.file.persist(&path);
            kept.context(|| format!("cannot write `{}`", path.display()))?;
            path
        }
    };
    if ui::in_actions() {
        let verb = if stored.uploaded {
            "stored"
        } else {
            "already stored"
        };
        ui::note(format!("{name}: {}, {verb}", text::size(built.size)));
    }
    Ok(Packaged {
        artifact: Artifact {
            sources: Some(built.sources),
            notes: built.notes,
            ..Artifact::zip_of(target, built.sha256, store).stored_in(
                store,
                name,
                stored.version_id,
            )
        },
        path: Some(path),
        size: Some(built.size),
        unzipped_size: Some(built.unzipped_size),
        uploaded: stored.uploaded,
        warnings: built.warnings,
    })
}

async fn resolve(target: Target, store: &Store) -> PackagingOutcome {
    let resolved = async {
        let Code::Image(reference) = &target.code else {
            return Ok(None);
        };
        let mut artifact = builders::resolve_image(store.access(), &target, reference).await?;
        artifact.sources = Some(Pending::of_settings(&target).finish()?);
        Ok(Some(Packaged {
            artifact,
            path: None,
            size: None,
            unzipped_size: None,
            uploaded: false,
            warnings: Vec::new(),
        }))
    };
    let result = resolved.await;
    (target.name, result)
}

fn gather(outcomes: BTreeMap<Name, Result<Option<Packaged>>>) -> Result<BTreeMap<Name, Packaged>> {
    let total = outcomes.len();
    let mut packaged = BTreeMap::new();
    let mut errors = Vec::new();
    for (name, outcome) in outcomes {
        match outcome {
            Ok(done) => packaged.extend(done.map(|done| (name, done))),
            Err(error) => errors.push((name, error)),
        }
    }
    let failures = errors.len();
    Error::gather(super::failures::without_repeats(errors), |_| {
        format!("{failures} of {total} artifacts failed, so no outputs were written")
    })?;
    Ok(packaged)
}
