//! Says which pull requests, plans and commits led to a refusal. It plays no part in deciding.

use super::StackContext;
use super::merges::{self, Wanted};
use super::timeline::Timeline;
use crate::error::Result;
use crate::gate::{Author, Difference, Fault, Refusal, Review, ReviewedPlan, Stop};
use crate::log::OrLog as _;

/// A refusal names this many plans, and this many things of each.
const NAMED: usize = 5;
const GAPS_NAMED: usize = 10;
/// How many of the newest entries of the history are searched.
const ENTRIES_READ: usize = 60;

/// Sentences that explain a refusal. The refusal stands without them, so a failure is only logged.
pub async fn causes(cx: &StackContext<'_>, timeline: &Timeline, refusal: &Refusal) -> Vec<String> {
    let (Refusal::Differs { differences, .. }, Ok(review)) = (refusal, &timeline.review) else {
        return Vec::new();
    };
    let others = other_plans(cx, review)
        .await
        .or_log("find what has been applied since");
    let ours = match review.record().about.pull {
        Some(number) => format!("#{number} was planned"),
        None => "this plan was made".to_owned(),
    };
    let pulls = review.plans.iter().filter_map(|plan| plan.author().pull());
    let pulls: Vec<String> = pulls.map(|number| format!("#{number}")).collect();
    let covered = (pulls.len() > 1).then(|| format!("This apply covers {}.", pulls.join(", ")));
    let sentences = others.iter().flatten().filter_map(|plan| {
        let is_waiting = !plan.has_begun && review.plans.iter().any(|own| own.id == plan.id);
        let things = changed_by(plan, is_waiting, differences).join("`, `");
        let who = match plan.author() {
            Author::Pull(number) => format!("#{number}"),
            Author::Rollback => format!("The rollback {}", plan.id.short()),
            Author::Plan(id) => format!("Plan {}", id.short()),
        };
        (!things.is_empty()).then(|| format!("{who} changed `{things}` after {ours}."))
    });
    let gaps = timeline
        .merges
        .gaps(cx)
        .await
        .or_log("find what has no plan");
    covered
        .into_iter()
        .chain(sentences.take(NAMED))
        .chain(gaps.into_iter().flatten().take(GAPS_NAMED))
        .collect()
}

/// What a plan has to do with the differences. One that still waits has not touched the stack, so a
/// value that is found there is not its doing.
fn changed_by<'a>(
    plan: &ReviewedPlan,
    is_waiting: bool,
    differences: &'a [Difference],
) -> Vec<&'a str> {
    let theirs = differences
        .iter()
        .filter(|difference| !(is_waiting && difference.fault == Fault::OffPath))
        .filter(|difference| difference.concerns(&plan.record.changes));
    let mut names: Vec<&str> = theirs.map(|difference| difference.spot.names().0).collect();
    names.dedup();
    names.truncate(NAMED);
    names
}

/// The plans that have been applied since the newest one was made, and the others that it is applied
/// with.
async fn other_plans(cx: &StackContext<'_>, review: &Review) -> Result<Vec<ReviewedPlan>> {
    let made = review.record().about.position_in(&cx.identity.key);
    let from = made.max(cx.history.position().saturating_sub(ENTRIES_READ));
    let mut others = review.plans.clone();
    for entry in cx.history.since(from).await? {
        for id in entry.records() {
            if others.iter().all(|known| known.id != id) {
                others.extend(Stop::split(merges::admit(cx, id, None, Wanted::Any).await)?);
            }
        }
    }
    others.retain(|plan| plan.id != review.id());
    Ok(others)
}
