//! Which pull requests have their changes in an environment, once its plan has been applied.
//!
//! That plan is of a whole commit. It lacks the change of a pull request that was reverted while it
//! waited, and the code that a pin keeps out, on this stack or on the one before it.

use std::sync::Arc;

use super::outcome::CoveredPull;
use super::{StackContext, artifacts, merges};
use crate::error::Result;
use crate::gate::{Review, ReviewedPlan, Stop};
use crate::name::Name;
use crate::records::record::{ChangeKind, Record, RecordedChange};
use crate::records::stored_artifact::{ReplacedCode, StoredArtifacts};
use crate::ui;

/// Those of the pull requests that an applied review covers which may be told so.
pub(super) async fn to_tell(
    cx: &StackContext<'_>,
    review: &Review,
    deployed: &StoredArtifacts,
) -> Vec<CoveredPull> {
    let mut covered = CoveredPull::by(review);
    if cx.stack.environment.is_none() {
        return covered;
    }
    for (index, plan) in review.plans.iter().enumerate() {
        let (Some(pull), false) = (plan.record.about.pull, plan.id == review.id()) else {
            continue;
        };
        match has_arrived(cx, &review.plans[index..], deployed).await {
            Ok(true) => continue,
            Ok(false) => ui::note(format!(
                "#{pull} is not told of this apply: a revert or a pin may keep its change out of `{}`",
                cx.stack.name
            )),
            Err(error) => ui::warn(error.within(format!("#{pull} is not told of this apply"))),
        }
        covered.retain(|other| other.pull != pull);
    }
    covered
}

/// Whether all that the first of these plans previewed has been applied since. The others are those
/// of the later merges.
async fn has_arrived(
    cx: &StackContext<'_>,
    plans: &[ReviewedPlan],
    deployed: &StoredArtifacts,
) -> Result<bool> {
    let preview = &plans[0].record;
    let applied = applied_since(cx, preview).await?;
    let has_objects = preview.changes.objects.iter().all(|(key, shown)| {
        let mut done = applied.iter().flat_map(|record| {
            let changes = &record.changes;
            changes.objects.get(key).or(changes.follow_ups.get(key))
        });
        shown.kind == ChangeKind::Read || done.any(|done| covers(done, shown))
    });
    let has_code = |name: &Name| {
        let Some(live) = deployed.get(name) else {
            return false;
        };
        let previews = plans.iter().map(|plan| &plan.record.about);
        let previews = previews.filter(|about| about.pull.is_some());
        let mut as_new = previews.filter_map(|about| about.artifacts.get(name));
        let mut changes = applied.iter().map(|record| &record.changes);
        changes.any(|changes| changes.code.contains_key(name))
            && (artifacts::has_same_sources(cx, name, live)
                || as_new.any(|shown| ReplacedCode::of(shown).is(live)))
    };
    // A preview shows the pinned code in place of the pull request's own.
    let is_hidden_by_pin = deployed.iter().any(|(name, live)| {
        let shown = preview.about.artifacts.get(name);
        live.pinned && shown.is_some_and(|shown| shown.pinned)
    });
    Ok(has_objects && preview.changes.code.keys().all(has_code) && !is_hidden_by_pin)
}

/// The records of the applies that have begun since a plan was made.
async fn applied_since(cx: &StackContext<'_>, plan: &Record) -> Result<Vec<Arc<Record>>> {
    let mut records = Vec::new();
    for entry in cx.history_since(plan).await? {
        if let (true, Some(id)) = (entry.is_apply(), entry.plan_id) {
            records.extend(Stop::split(merges::record(cx, id).await)?.ok());
        }
    }
    Ok(records)
}

/// Whether a change to an object does what another showed, or takes it further.
fn covers(done: &RecordedChange, shown: &RecordedChange) -> bool {
    let mut attributes = shown.attributes.keys();
    done.removes() == shown.removes()
        && (shown.kind != ChangeKind::Update
            || attributes.all(|name| done.attributes.contains_key(name)))
}
