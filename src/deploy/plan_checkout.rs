//! Planning a stack with the checkout's code, or with the code that is promoted to it.

use super::artifacts::{self, promoted};
use super::plan::{self, Locking, PlanOutcome};
use super::plan_source::PlanSource;
use super::{StackContext, environment, waiting_plans};
use crate::error::Result;
use crate::ui;

/// A plan, with what its reviewer should know about where its code came from.
pub struct CheckoutPlan {
    pub planned: PlanOutcome,
    pub alerts: Vec<String>,
    pub notes: Vec<String>,
}

impl From<PlanOutcome> for CheckoutPlan {
    fn from(planned: PlanOutcome) -> Self {
        let (alerts, notes) = Default::default();
        Self {
            planned,
            alerts,
            notes,
        }
    }
}

/// Plans a stack whose arguments say to destroy it, with the code that it has.
pub async fn destroy(cx: &StackContext<'_>) -> Result<PlanOutcome> {
    plan::run(
        cx,
        &PlanSource::checkout(cx),
        artifacts::for_destroy(cx).await?,
        Locking::NoLock,
    )
    .await
}

/// Builds what the stack needs, while its `init` runs, and plans it.
pub async fn run(cx: &StackContext<'_>, is_for_pull: bool) -> Result<CheckoutPlan> {
    let mut choice = artifacts::choose(cx, is_for_pull).await?;
    if !is_for_pull {
        promoted::require_commit(cx).await?;
        waiting_plans::note_begun(cx).await?;
    }
    let mut stack = plan::init_while(cx, &PlanSource::checkout(cx), choice.fetch(cx)).await?;
    let planned = loop {
        let planned = stack.plan(Locking::NoLock).await?;
        let in_use = choice.provisional_in_use(planned.artifacts());
        let Some(name) = in_use.first() else {
            break planned;
        };
        let own = &cx.stack.name;
        ui::note(format!(
            "`{own}` now uses `{name}`, so it is planned again with that code"
        ));
        choice.replace(cx, &in_use).await;
        let artifacts = choice.fetch(cx).await?;
        stack = planned.stack.with_artifacts(cx, artifacts).await?;
    };
    let alerts = cx.stack.promote_from.iter();
    let alerts = alerts.flat_map(|source| promoted::alerts(source, &choice, planned.artifacts()));
    let (plan, mut notes) = (&planned.saved.plan, Vec::new());
    if !plan.is_empty() {
        notes = environment::notes(cx, is_for_pull).await;
    } else if !is_for_pull && !plan.errored && !plan.incomplete {
        waiting_plans::note_empty(cx).await?;
    }
    Ok(CheckoutPlan {
        alerts: alerts.collect(),
        notes,
        planned,
    })
}
