//! What a stack has been given that a plan's checkout lacks, which that plan would show being undone.

use super::merges::{self, Wanted};
use super::{StackContext, commits, timeline};
use crate::error::Result;
use crate::gate::{ReviewedPlan, Stop};

#[derive(Default)]
pub(super) struct Lacked {
    /// Oldest first.
    pub plans: Vec<ReviewedPlan>,
    /// Whether there is more than can be subtracted from a plan.
    pub has_gap: bool,
}

/// Finds what has been applied, up to this moment, that a checkout of `base` lacks. `position` is the
/// length that the history had when the plan began.
pub(super) async fn since(
    cx: &StackContext<'_>,
    base: Option<&String>,
    position: usize,
) -> Result<Lacked> {
    cx.history.refresh().await?;
    let mut lacked = Lacked::default();
    let progress = cx
        .history
        .last_apply()
        .await?
        .map(|last| last.progress)
        .unwrap_or_default();
    if let Some((base, reached)) = base.zip(progress.reached_commit())
        && !commits::holds(cx.run, base, reached).await?
        && !timeline::has_left_branch(cx, &progress, reached).await?
        && let Some(merges) = merges::between(cx, base, reached, Wanted::Any).await?
    {
        lacked.plans.extend(merges.plans().cloned());
        lacked.has_gap = !merges.gaps(cx).await?.is_empty();
    }
    // A rollback or a hotfix is on no commit of the branch. The plan may have begun before it ended.
    for entry in cx.history.since(position).await? {
        let is_aside = entry.is_apply()
            && entry.pull.is_none()
            && entry.commit.as_deref() != entry.progress.reached_commit();
        if let Some(id) = entry
            .plan_id
            .filter(|id| lacked.plans.iter().all(|known| known.id != *id))
        {
            let plan = Stop::split(merges::admit(cx, id, None, Wanted::Any).await)?;
            lacked.plans.extend(
                plan.ok()
                    .filter(|plan| is_aside || plan.record.about.has_chosen_code),
            );
        }
    }
    lacked.has_gap |= lacked
        .plans
        .iter()
        .any(|plan| plan.record.changes.relocate());
    Ok(lacked)
}
