//! Deciding whether a fresh plan may be applied.

use tracing::debug;

use super::artifacts::promoted;
use super::plan::PlanOutcome;
use super::{ApplyRequest, StackContext};
use crate::aws::lambda::Lambda;
use crate::digest::Sha256;
use crate::error::Result;
use crate::gate::{self, Approved, CodeSwaps, Refusal, Review, Stop, placeholder};
use crate::records::record::Restore;
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::terraform::plan::Plan;

pub enum Decision<'a> {
    Approved(Approved<'a>),
    Refused(Refusal),
}

/// Runs the gate, then the checks of live code.
pub async fn run<'a>(
    cx: &StackContext<'_>,
    request: &ApplyRequest,
    review: &Review,
    planned: &'a PlanOutcome,
) -> Result<Decision<'a>> {
    let (saved, source, stack) = (&planned.saved, planned.source.as_ref(), &cx.stack.name);
    let deployed = cx.history.deployed().await?;
    let code = CodeSwaps::new(planned.artifacts(), &deployed, review.accepts_merged_code);
    let checked = async {
        let approved = gate::approve(review, saved, source, &cx.stack.protect, &code)?;
        live_code(cx, request, review, &saved.plan, planned.artifacts()).await?;
        if review.record().pull.is_some() && !request.dry_run {
            promoted::check(cx, planned.artifacts()).await?;
        }
        Ok(approved)
    };
    match checked.await {
        Ok(approved) => {
            debug!("`{stack}`: the fresh plan matches {}", review.id().short());
            Ok(Decision::Approved(approved))
        }
        Err(Stop::Refused(refusal)) => {
            debug!("`{stack}`: refused, because {refusal}");
            Ok(Decision::Refused(refusal))
        }
        Err(Stop::Failed(error)) => Err(error),
    }
}

/// Checks what no plan shows: that the apply would not overwrite code which nobody has seen.
pub async fn live_code(
    cx: &StackContext<'_>,
    request: &ApplyRequest,
    review: &Review,
    plan: &Plan,
    artifacts: &StoredArtifacts,
) -> Result<(), Stop> {
    if !request.overwrite_with_placeholder && artifacts.values().any(|one| one.placeholder) {
        let deployed = cx.history.deployed().await?;
        let known: Vec<_> = artifacts.values().chain(deployed.values()).collect();
        placeholder::check(cx.store.access(), plan, &known).await?;
    }
    for restore in &review.record().restores {
        let live = Lambda::new(cx.store.access(), None)
            .await?
            .live_code(&restore.function)
            .await?;
        let wanted = artifacts.get(&restore.artifact).map(|one| one.sha256);
        if live.is_some_and(|live| has_changed_again(restore, live.sha256, wanted)) {
            return Err(Refusal::LiveCodeChanged(restore.function.clone()).into());
        }
    }
    Ok(())
}

/// Whether a function runs neither the code that the review saw nor the code that replaces it.
fn has_changed_again(restore: &Restore, live: Sha256, wanted: Option<Sha256>) -> bool {
    live != restore.live && Some(live) != wanted
}

/// Whether a refusal does not matter, because a plan of the checkout has nothing to apply.
///
/// `asked_for` is set if the user named a record, and holds its artifacts if it is this stack's.
/// That user must not be told that all is well while other code runs.
pub fn is_moot(
    plan: &Plan,
    planned_with: &StoredArtifacts,
    asked_for: Option<Option<&StoredArtifacts>>,
) -> bool {
    let is_same = |named| stored_artifact::same_code(named, planned_with);
    let is_as_asked = asked_for.is_none_or(|named| named.is_some_and(is_same));
    debug!(
        "the checkout's plan is empty: {}; its code is as asked: {is_as_asked}",
        plan.is_empty()
    );
    plan.is_empty() && is_as_asked
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::name::Name;
    use crate::records::samples::artifacts;
    use crate::records::stored_artifact::Role;

    #[test]
    fn an_empty_plan_excuses_a_refusal_unless_other_code_was_asked_for() {
        let [old, new] = ["old", "new"].map(|code| artifacts(&[("api", code, Role::Kept)]));
        let empty = Plan::default();
        assert!(is_moot(&empty, &new, None));
        assert!(is_moot(&empty, &new, Some(Some(&new))));
        assert!(!is_moot(&empty, &new, Some(Some(&old))));
        assert!(!is_moot(&empty, &new, Some(None)));

        let failed = Plan {
            errored: true,
            ..Plan::default()
        };
        assert!(!is_moot(&failed, &new, None));
    }

    #[test]
    fn a_restore_overwrites_only_the_code_that_its_review_saw() {
        let [seen, wanted, other] = ["seen", "wanted", "other"].map(Sha256::of);
        let restore = Restore {
            function: "arn".into(),
            artifact: Name::new("api").unwrap(),
            live: seen,
        };
        let changed =
            [seen, wanted, other].map(|live| has_changed_again(&restore, live, Some(wanted)));
        assert_eq!(changed, [false, false, true]);
    }
}
