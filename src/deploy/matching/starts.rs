//! The start check once more, with what the plan knows.
//!
//! A build for a plan does not stop at a function that fails to start, since Terraform may give it a
//! layer or a variable that the config lacks. Such a failure is settled here.

use std::collections::BTreeMap;

use super::function::MatchedFunction;
use super::zips::Zips;
use crate::deploy::StackContext;
use crate::error::{Context as _, Result};
use crate::invoke::StartVerdict;
use crate::name::Name;
use crate::package::start_check::{self, StartFailure};
use crate::records::stored_artifact::{ArtifactRole, StoredArtifacts};

/// The result for each function that was started, by its place in `functions`.
pub type Starts = BTreeMap<usize, Result<StartVerdict>>;

/// Starts the functions that failed as they were built, and those that `is_wanted` picks. It fails if
/// the stack has a function that failed and that cannot be tried again.
pub async fn run(
    cx: &StackContext<'_>,
    functions: &[MatchedFunction<'_>],
    artifacts: &StoredArtifacts,
    zips: &mut Zips<'_>,
    is_wanted: impl Fn(&MatchedFunction<'_>) -> bool,
) -> Result<Starts> {
    let project = &cx.run.project;
    let failures = start_check::failures(project);
    for (name, failure) in &failures {
        let is_planned = functions.iter().any(|function| function.name == name);
        if !is_planned && concerns(name, failure, artifacts, cx) {
            return Err(failure.error(name));
        }
    }
    let (mut places, mut reruns) = (Vec::new(), Vec::new());
    for (place, function) in functions.iter().enumerate() {
        let failure = failures.get(function.name);
        if failure.is_none() && !is_wanted(function) {
            continue;
        }
        match (function.rerun(zips).await?, failure) {
            (Some(rerun), _) => {
                places.push(place);
                reruns.push(rerun);
            }
            (None, Some(failure)) if !function.has_other_layers() => {
                return Err(failure.error(function.name));
            }
            (None, _) => {}
        }
    }
    if reruns.is_empty() {
        return Ok(Starts::new());
    }
    let project = project.clone();
    let running = tokio::task::spawn_blocking(move || start_check::run_again(&project, &reruns));
    let verdicts = running
        .await
        .context(|| "cannot finish the start check")??;
    Ok(places.into_iter().zip(verdicts).collect())
}

/// Whether the stack has the zip that failed, or deploys one of the layers that it failed with.
fn concerns(
    name: &Name,
    failure: &StartFailure,
    artifacts: &StoredArtifacts,
    cx: &StackContext<'_>,
) -> bool {
    let has_zip = artifacts.get(name).is_some_and(|artifact| {
        artifact.role != ArtifactRole::Unused && artifact.sha256 == failure.sha256
    });
    let mut layers = cx.run.project.targets[name].layers.iter();
    has_zip
        || layers.any(|layer| {
            artifacts
                .get(layer)
                .is_some_and(|layer| layer.role == ArtifactRole::Deployed && !layer.pinned)
        })
}
