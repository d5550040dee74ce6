//! From source files to a stored zip.

mod archive;
mod artifact;
mod builders;
mod checks;
pub mod cleanup;
mod contents;
mod copy;
mod failures;
mod files;
mod gather;
pub mod handoff;
mod layout;
mod module_inputs;
mod parallel;
mod ready_made;
#[cfg(test)]
mod released_digests;
mod reproducible;
mod reuse;
mod run;
pub mod runtimes;
pub mod secrets;
mod selection;
mod sources;
pub mod start_check;
mod tracked;
mod unstored;
mod warnings;
mod zips;

use std::collections::BTreeMap;

pub use artifact::{Artifact, ArtifactKind, Artifacts, Form, Zip};
pub use builders::{BUNDLED_LIST, DependencyManifest, manifests_in};
pub use checks::{missing_handler, unloadable_binary};
pub use contents::UNZIPPED_LIMIT;
pub use copy::{copy_to, copy_to_region, upload_regional, upload_to};
pub use files::excludes::{anchored, compile as exclude_matcher};
pub use reuse::{BuildNotes, Earlier, install_at};
pub use run::{Packaged, REQUESTS_AT_ONCE};
pub use tracked::Tracked;
pub use unstored::{build, own_files};
pub use warnings::ZipWarnings;

use self::start_check::FailedStart;
use crate::config::{Project, Target};
use crate::error::Result;
use crate::name::Name;
use crate::store::Store;

/// Builds and stores the targets. The error names every one that failed.
pub async fn package(
    project: &Project,
    targets: &[&Target],
    store: &Store,
    earlier: Earlier,
) -> Result<BTreeMap<Name, Packaged>> {
    run::run(
        project,
        targets,
        store,
        false,
        FailedStart::StopsTheRun,
        earlier,
    )
    .await
}

/// Like [`package`], but a function that fails to start is stored too, and listed in
/// [`start_check::failures`] once [`start_check::finished`]. The caller must settle those against its plan.
pub async fn package_for_plan(
    project: &Project,
    targets: &[&Target],
    store: &Store,
    earlier: Earlier,
) -> Result<BTreeMap<Name, Packaged>> {
    run::run(
        project,
        targets,
        store,
        false,
        FailedStart::AwaitsPlan,
        earlier,
    )
    .await
}

/// Like [`package`], but stores only zips that a build in another place also gives.
pub async fn package_twice(
    project: &Project,
    targets: &[&Target],
    store: &Store,
    earlier: Earlier,
) -> Result<BTreeMap<Name, Packaged>> {
    run::run(
        project,
        targets,
        store,
        true,
        FailedStart::StopsTheRun,
        earlier,
    )
    .await
}

/// What [`Artifact::sources`] would be, without building anything.
pub fn sources_digest(project: &Project, target: &Target) -> Result<String> {
    let selection = selection::Selector::new(project).select(target)?;
    selection.digest.finish()
}
