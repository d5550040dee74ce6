//! Plans other code for a stack, and keeps all else that Terraform would change out of that plan.

use std::collections::HashMap;

use tracing::debug;

use crate::deploy::plan::{self, Locking, PlanOutcome};
use crate::deploy::plan_source::PlanSource;
use crate::deploy::{StackContext, artifacts, timeline};
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::records::record::planned::{Attribute, PlannedObject};
use crate::records::record::{Patterns, PlanSubject};
use crate::records::stored_artifact::{self, ArtifactRole, StoredArtifacts};
use crate::terraform::plan::{Action, Plan, ResourceChange};
use crate::ui;

/// Whether a person reads the plan before it is applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scrutiny {
    Reviewed,
    /// Then even a plan of one resource is searched for changes that are not the code's.
    Unreviewed,
}

pub struct Limited {
    pub planned: PlanOutcome,
    /// The resources of the plan that would change without the other code too. Terraform changes a
    /// resource as a whole, so `-target` cannot leave that out.
    pub goes_beyond: Vec<String>,
}

/// Plans a refused rollback again, over whatever has been deployed since.
pub async fn plan_again(
    cx: &StackContext<'_>,
    record: &PlanSubject,
    locking: Locking,
) -> Result<PlanOutcome> {
    let (mut current, mut chosen) = (cx.history.deployed().await?, record.artifacts.clone());
    for (name, artifact) in &record.artifacts {
        current
            .entry(name.clone())
            .or_insert_with(|| artifact.clone());
    }
    chosen.retain(|_, code| code.role == ArtifactRole::Deployed);
    let source = begin(cx, record.planned_at.is_some(), &mut current).await?;
    let limited = plan_only(cx, source, current, chosen, locking, Scrutiny::Reviewed).await?;
    Ok(limited.planned)
}

/// Chooses the Terraform files, and completes `current` for them.
pub async fn begin(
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
pub async fn plan_only(
    cx: &StackContext<'_>,
    source: PlanSource,
    current: StoredArtifacts,
    chosen: StoredArtifacts,
    locking: Locking,
    scrutiny: Scrutiny,
) -> Result<Limited> {
    let mut wanted = current.clone();
    wanted.extend(chosen);
    let mut planned = plan::run(cx, &source, wanted.clone(), locking).await?;
    if scrutiny == Scrutiny::Reviewed
        && planned.saved.plan.effective().nth(1).is_none()
        && planned
            .artifacts()
            .values()
            .any(|code| code.role == ArtifactRole::Deployed)
    {
        let goes_beyond = Vec::new();
        return Ok(Limited {
            planned,
            goes_beyond,
        });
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
    } else {
        ui::note(format!(
            "The plan is limited with `-target`, because {others} of its changes are not the rollback's"
        ));
        planned = plan::run(cx, &source.limited_to(&own), wanted, locking).await?;
    }
    let ignore = Patterns::new(&cx.stack.ignore);
    Ok(Limited {
        goes_beyond: changed_anyway(&planned, &anyway.saved.plan, &ignore),
        planned,
    })
}

/// The resources of a plan that have a change in `anyway` too, apart from what is ignored.
fn changed_anyway(planned: &PlanOutcome, anyway: &Plan, ignore: &Patterns) -> Vec<String> {
    let has_change = |resource: &ResourceChange, own: &ResourceChange| {
        let [object, own] =
            [resource, own].map(|resource| PlannedObject::resource(resource, ignore));
        // An unknown value follows from another change, which is in the plan too. So does one that the
        // other code works out anew or leaves alone, as with an alias that a failed deploy did not reach.
        let is_set = |value: &Attribute| value.changes() && value.after().is_known();
        let stays = |(name, value): (&String, &Attribute)| {
            is_set(value) && own.attributes.get(name).is_some_and(is_set)
        };
        resource.action() != Action::Update
            || resource.moved_from().is_some()
            || object.attributes.iter().any(stays)
    };
    let is_planned_too = |resource: &ResourceChange| {
        let mut own = planned.saved.plan.effective();
        own.any(|own| own.address == resource.address && has_change(resource, own))
    };
    let resources = anyway
        .effective()
        .filter(|resource| resource.mode != "data");
    resources
        .filter(|resource| is_planned_too(resource))
        .map(|resource| planned.saved.secrets.scrub_address(&resource.address))
        .collect()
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
        .map(|resource| ((&resource.address, &resource.deposed), result(resource)))
        .collect();
    let resources = planned
        .effective()
        .filter(|resource| resource.mode != "data");
    let (others, own): (Vec<_>, Vec<_>) = resources.partition(|resource| {
        anyway.get(&(&resource.address, &resource.deposed)) == Some(&result(resource))
    });
    (
        own.iter()
            .map(|resource| resource.address.clone())
            .collect(),
        others.len(),
    )
}
