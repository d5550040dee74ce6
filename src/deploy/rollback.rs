//! Plans that set or end pins. They change that code and what follows from it, and nothing else.

use std::collections::HashMap;

use tracing::debug;

use super::artifacts::{self, PinChanges};
use super::plan::{self, Locking, PlanOutcome};
use super::plan_source::PlanSource;
use super::{StackContext, timeline};
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::records::record::Subject;
use crate::records::stored_artifact::{self, Role, StoredArtifacts};
use crate::terraform::plan::{Plan, ResourceChange};
use crate::ui;

/// Plans a change of pins, from the Terraform files that the stack last matched.
pub async fn plan(cx: &StackContext<'_>, changes: &PinChanges<'_>) -> Result<PlanOutcome> {
    let mut current = cx.history.deployed().await?;
    changes.check(cx, &current)?;
    let is_deployed = |name| {
        current
            .get(name)
            .is_some_and(|one| one.role != Role::Unused)
    };
    let has_them_all = changes.names().all(is_deployed);
    if current.is_empty() {
        current = artifacts::from_package_step(cx)?;
    }
    let source = begin(cx, has_them_all, &mut current).await?;
    let chosen = changes.artifacts(cx, &current).await?;
    plan_only(cx, source, current, chosen, Locking::NoLock).await
}

/// Plans a refused rollback again, over whatever has been deployed since.
pub(super) async fn plan_again(
    cx: &StackContext<'_>,
    record: &Subject,
    locking: Locking,
) -> Result<PlanOutcome> {
    let (mut current, mut chosen) = (cx.history.deployed().await?, record.artifacts.clone());
    for (name, artifact) in &record.artifacts {
        current
            .entry(name.clone())
            .or_insert_with(|| artifact.clone());
    }
    chosen.retain(|_, one| one.role == Role::Deployed);
    let source = begin(cx, record.planned_at.is_some(), &mut current).await?;
    plan_only(cx, source, current, chosen, locking).await
}

/// Chooses the Terraform files, and completes `current` for them.
async fn begin(
    cx: &StackContext<'_>,
    goes_back: bool,
    current: &mut StoredArtifacts,
) -> Result<PlanSource> {
    let commit = if goes_back {
        last_matched(cx).await?
    } else {
        None
    };
    let earlier = commit.and_then(|commit| {
        let found = PlanSource::for_rollback(cx, Some(&commit)).inspect_err(|error| {
            ui::warn(
                error
                    .clone()
                    .detail("The checkout's own files are planned instead."),
            );
        });
        found.ok()
    });
    if earlier.is_none() && goes_back {
        // The checkout's files may name functions that the stack does not have yet.
        let new = cx
            .run
            .project
            .targets
            .keys()
            .filter(|name| !current.contains_key(*name));
        let built = artifacts::build(cx, &Vec::from_iter(new.cloned())).await;
        current.extend(stored_artifact::stored(
            built
                .inspect_err(|error| ui::warn(error))
                .unwrap_or_default(),
        ));
    }
    let source = earlier.map_or_else(|| PlanSource::for_rollback(cx, None), Ok)?;
    let stack = plan::init(cx, &source, current.clone()).await?;
    if let Some(state) = stack.terraform.state().await? {
        artifacts::follow_state(cx, &state, current).await?;
    }
    Ok(source)
}

/// The last commit that the stack was made to match.
async fn last_matched(cx: &StackContext<'_>) -> Result<Option<String>> {
    let progress = cx.history.progress().await?;
    if let Some(settled) = progress.settled {
        return Ok(Some(settled.commit));
    }
    let Some(last) = cx.history.last_deployment().await? else {
        return Ok(None);
    };
    let reached = timeline::reached(cx, &last.progress)
        .await
        .or_log("find the last merge");
    Ok(reached.flatten().map(|mark| mark.commit).or(last.commit))
}

/// Plans `chosen` in the place of `current`, without the changes that would be planned anyway.
async fn plan_only(
    cx: &StackContext<'_>,
    source: PlanSource,
    current: StoredArtifacts,
    chosen: StoredArtifacts,
    locking: Locking,
) -> Result<PlanOutcome> {
    let mut wanted = current.clone();
    wanted.extend(chosen);
    let mut planned = plan::run(cx, &source, wanted.clone(), locking).await?;
    if planned.saved.plan.effective().nth(1).is_none()
        && planned
            .artifacts()
            .values()
            .any(|one| one.role == Role::Deployed)
    {
        return Ok(planned);
    }
    debug!("planning without the pins, to see which changes are theirs");
    let anyway = plan::run(cx, &source, current, locking).await?;
    let (own, others) = caused_by_pins(&planned.saved.plan, &anyway.saved.plan);
    if own.is_empty() && others > 0 {
        return Err(
            Error::new(format!("that code changes nothing on `{}`", cx.stack.name))
                .detail("The stack runs it already, or does not use it.")
                .help("`lambdaseal history` lists the hashes that were applied"),
        );
    }
    if others == 0 {
        planned.stack = plan::init(cx, &source, planned.artifacts().clone()).await?;
        return Ok(planned);
    }
    ui::note(format!(
        "The plan is limited with `-target`, because {others} of its changes are not the rollback's"
    ));
    plan::run(cx, &source.limited_to(&own), wanted, locking).await
}

/// The addresses whose change is not the one in `anyway`, and how many other changes there are.
fn caused_by_pins(planned: &Plan, anyway: &Plan) -> (Vec<String>, usize) {
    fn result(one: &ResourceChange) -> (&[String], &str, &str) {
        let change = &one.change;
        (
            &change.actions,
            change.after.text(),
            change.after_unknown.text(),
        )
    }
    let anyway: HashMap<_, _> = anyway
        .effective()
        .map(|one| ((&one.address, &one.deposed), result(one)))
        .collect();
    let resources = planned.effective().filter(|one| one.mode != "data");
    let (others, own): (Vec<_>, Vec<_>) =
        resources.partition(|one| anyway.get(&(&one.address, &one.deposed)) == Some(&result(one)));
    (
        own.iter().map(|one| one.address.clone()).collect(),
        others.len(),
    )
}
