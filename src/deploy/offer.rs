//! The way forward after a refusal or drift: a fresh plan, recorded so that its id applies it.

use super::plan::{self, Locking, PlanOutcome};
use super::plan_size::PlanSize;
use super::propose::{self, Proposal, Purpose};
use super::{StackContext, artifacts, rollback};
use crate::error::Result;
use crate::gate::{self, Refusal};
use crate::github::summary;
use crate::records::history::HistoryEntry;
use crate::records::record::Record;
use crate::records::record::seal::FullPlan;
use crate::records::stored_artifact::{self, Role, StoredArtifacts};
use crate::report::render::{self, Medium, WholePlan};

/// Leaves room in the comment for the plan that was reviewed.
const SHOWN_BYTES: usize = 24_000;

/// A plan that was recorded against the commit. Only its id applies it.
pub struct Offer {
    /// None for a plan that failed.
    pub id: Option<String>,
    /// The command line that applies it.
    pub command: Option<String>,
    /// The short form, for a comment or an issue.
    pub markdown: String,
    pub whole: WholePlan,
    pub size: PlanSize,
    /// Set if no review could make this plan pass.
    pub obstacle: Option<Refusal>,
}

/// Records a plan that belongs to no pull request, and renders it for its reviewer.
pub async fn record(
    cx: &StackContext<'_>,
    full_plan: FullPlan<'_>,
    artifacts: StoredArtifacts,
    purpose: Purpose,
) -> Result<Offer> {
    let proposal = propose::run(cx, full_plan, artifacts, purpose).await?;
    let medium = Medium::Comment { bytes: SHOWN_BYTES };
    Ok(shown(cx, full_plan, &proposal, medium))
}

/// Like [`record`], for a plan that undoes drift. It shows no value that was set outside Terraform,
/// and its short form shows no value at all.
pub async fn record_for_drift(
    cx: &StackContext<'_>,
    full_plan: FullPlan<'_>,
    artifacts: StoredArtifacts,
    purpose: Purpose,
) -> Result<Offer> {
    let proposal = propose::run(cx, full_plan, artifacts, purpose).await?;
    let secrets = &full_plan
        .secrets
        .clone()
        .with_outside_values(full_plan.plan);
    let medium = Medium::Issue { bytes: SHOWN_BYTES };
    Ok(shown(
        cx,
        FullPlan {
            secrets,
            ..full_plan
        },
        &proposal,
        medium,
    ))
}

fn shown(cx: &StackContext, full_plan: FullPlan, proposal: &Proposal, medium: Medium) -> Offer {
    let report = proposal.report(cx, full_plan);
    Offer {
        markdown: render::plan(&report, medium),
        whole: WholePlan::of(&report, summary::room()),
        obstacle: gate::check_alone(full_plan, &cx.stack.protect).err(),
        size: PlanSize::of(full_plan.plan),
        command: (proposal.id.as_ref()).map(|id| propose::apply_command(cx, id)),
        id: proposal.id.clone(),
    }
}

/// Plans the checkout as it is. `named` is the record that the user asked for, and `refused` the
/// plan that was refused, which is used again if it has the same code.
pub(super) async fn plan_checkout(
    cx: &mut StackContext<'_>,
    named: Option<&Record>,
    refused: Option<PlanOutcome>,
    locking: Locking,
) -> Result<PlanOutcome> {
    if let Some(record) = named.filter(|record| record.rollback) {
        drop(refused);
        return rollback::plan_again(cx, record, locking).await;
    }
    let artifacts = match named.filter(|record| record.is_rollback()) {
        // A rollback stays one: the checkout is what it is meant to get away from.
        Some(record) => pins_over_latest(
            &record.artifacts,
            cx.history
                .since(record.position_in(&cx.identity.key))
                .await?,
        ),
        None if cx.mode().iter().any(|flag| flag == "-destroy") => {
            artifacts::for_destroy(cx).await?
        }
        None => artifacts::built(cx).await?,
    };
    match refused.filter(|one| stored_artifact::same_code(one.artifacts(), &artifacts)) {
        Some(planned) => Ok(planned),
        None => plan::run(cx, artifacts, locking).await,
    }
}

/// A rollback's own pins, over whatever has been deployed since it was planned.
fn pins_over_latest(rollback: &StoredArtifacts, since: Vec<HistoryEntry>) -> StoredArtifacts {
    let mut pins = rollback.clone();
    let Some(mut last) = since.into_iter().rfind(HistoryEntry::is_deployment) else {
        return pins;
    };
    pins.retain(|_, one| one.pinned && one.role == Role::Deployed);
    last.artifacts.extend(pins);
    last.artifacts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::history::Event;
    use crate::records::samples::{artifacts, entry};

    #[test]
    fn a_rollback_that_is_offered_again_leaves_later_deploys_alone() {
        let mut rollback = artifacts(&[("a", "old", Role::Deployed), ("b", "1", Role::Kept)]);
        rollback.get_mut("a").unwrap().pinned = true;
        let later = HistoryEntry {
            artifacts: artifacts(&[("a", "bad", Role::Kept), ("b", "2", Role::Deployed)]),
            ..entry(Event::Applied, "later")
        };
        let expected = artifacts(&[("a", "old", Role::Deployed), ("b", "2", Role::Kept)]);
        let offered = pins_over_latest(&rollback, vec![later]);
        assert!(stored_artifact::same_code(&offered, &expected));
    }
}
