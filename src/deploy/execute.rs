//! Makes the approved changes, between two entries of the stack's history.

use tokio::sync::OnceCell;

use super::plan::PlanOutcome;
use super::release::{self, Released};
use super::status::{self, Stale};
use super::timeline::Timeline;
use super::{StackContext, facts, follow_up, skip, write_history};
use crate::error::{Error, Exit, Result};
use crate::gate::{self, Approved, Present, Review, Unknowns};
use crate::log::OrLog as _;
use crate::records::entry::{HistoryEntry, HistoryEvent, Inputs};
use crate::recovery::{self, Cleared};
use crate::release::{Prepared, served};
use crate::terraform::plan::{Lineage, Snapshot};
use crate::terraform::tool::cancel;
use crate::ui;

/// How an apply that has begun has ended.
pub struct Done {
    pub result: Result<Released>,
    /// The open pull requests whose plans do not fit the stack as it is now.
    pub stale: Result<Vec<Stale>>,
}

/// Applies a plan. It fails if the apply could not begin.
pub async fn run(
    cx: &StackContext<'_>,
    timeline: &Timeline,
    review: &Review,
    planned: &PlanOutcome,
    approved: Approved<'_>,
    releases: Option<Prepared>,
    inputs: Option<Inputs>,
) -> Result<Done> {
    let (plan, terraform) = (&planned.saved.plan, &planned.stack.terraform);
    // A pin may be set or ended with no change to make, and the history must still have it.
    let has_work = !plan.is_empty() || review.record().about.is_rollback() || releases.is_some();
    if !has_work && !review.plans.iter().any(|plan| plan.has_begun) {
        let stale = settle_unchanged(cx, timeline, Some(review), planned, inputs).await?;
        return Ok(Done {
            result: Ok(Released::default()),
            stale,
        });
    }
    let run = history_run(timeline, Some(review), planned);
    let (mut result, mut second) = (Ok(Released::default()), None);
    if has_work {
        // Once a record has begun it is judged as resumed, so what may stop it comes first.
        let mut cleared = None;
        if !plan.is_empty() {
            cleared = Some(recovery::clear(terraform, &cx.journal, cx.stack, &approved).await?);
        }
        write_history::begin(cx, &run.entry(cx, HistoryEvent::Started, None).await?).await?;
        let change_and_release = async {
            if let Some(releases) = &releases {
                release::note(cx, releases.standings.clone(), Vec::new()).await?;
            }
            change(cx, timeline, review, planned, cleared, &mut second).await?;
            match releases {
                Some(releases) => release::run(cx, timeline, review, planned, releases).await,
                None => Ok(Released::default()),
            }
        };
        result = change_and_release.await;
    }

    let state = OnceCell::new();
    let snapshot = async || state.get_or_try_init(|| terraform.snapshot()).await;
    let event = match result {
        Ok(_) if release::failure(cx, Some(review.id()), None).is_some() => HistoryEvent::Unhealthy,
        Ok(_) => HistoryEvent::Applied,
        Err(_) => HistoryEvent::Failed,
    };
    let inputs = skip::with_state(cx, terraform, inputs).await;
    let mut entry = run.entry(cx, event, inputs).await?;
    // A plan can tell neither the lineage of a state that it makes, nor the ARN of a new alias.
    if (plan.lineage == Lineage::NoState || served::makes_alias(plan))
        && !cancel::is_requested()
        && let Some(state) = terraform
            .state()
            .await
            .or_log("read the new state")
            .flatten()
    {
        entry.aliases = served::in_state(&state, planned.artifacts());
        entry.lineage = Some(state.lineage);
    }
    for unknowns in [&approved.unknowns].into_iter().chain(&second) {
        // A cancelled run has seconds left, and the entry matters more.
        if !cancel::is_requested() {
            let noted = note_results(review, unknowns, snapshot, &mut entry).await;
            noted.unwrap_or_else(|error| ui::warn(error.within("cannot note the values that were unknown, so plans that change them again must be made anew")));
        }
    }
    let noted = cx.history.append(&entry).await.map_err(|error| {
        error
            .within("the plan was applied, but the stack's history does not say so")
            .help("run the same apply again: it will change nothing, and write the entry")
    });
    let stale = async {
        let open = status::open_plans(cx).await?;
        let Some(salt) = open.first().map(|plan| plan.record.changes.salt) else {
            return Ok(Vec::new());
        };
        status::after_apply(
            cx,
            &open,
            &Present::of_state(snapshot().await?, salt),
            &review.plans,
        )
        .await
    };
    Ok(Done {
        stale: if cancel::is_requested() {
            Ok(Vec::new())
        } else {
            stale.await
        },
        result: result.and_then(|released| noted.map(|()| released)),
    })
}

/// Settles a stack whose plan is empty, and finds the open pull requests that do not fit it.
pub async fn settle_unchanged(
    cx: &StackContext<'_>,
    timeline: &Timeline,
    review: Option<&Review>,
    planned: &PlanOutcome,
    inputs: Option<Inputs>,
) -> Result<Result<Vec<Stale>>> {
    let inputs = skip::with_state(cx, &planned.stack.terraform, inputs).await;
    history_run(timeline, review, planned)
        .note_settled(cx, HistoryEvent::Unchanged, inputs)
        .await?;
    Ok(status::after_plan_of_branch(cx, timeline, &planned.saved.plan).await)
}

fn history_run<'a>(
    timeline: &'a Timeline,
    review: Option<&'a Review>,
    planned: &'a PlanOutcome,
) -> write_history::RunFacts<'a> {
    write_history::RunFacts {
        timeline,
        review,
        artifacts: planned.artifacts(),
        plan: &planned.saved.plan,
        mode: planned.stack.source.mode(),
    }
}

/// Notes what the values that were unknown have become.
async fn note_results<'a>(
    review: &Review,
    unknowns: &Unknowns,
    snapshot: impl AsyncFn() -> Result<&'a Snapshot>,
    entry: &mut HistoryEntry,
) -> Result<()> {
    let mut present = None;
    if !unknowns.is_empty() {
        present = Some(Present::of_state(
            snapshot().await?,
            review.record().changes.salt,
        ));
    }
    unknowns.resolve(
        present.as_ref(),
        entry.event == HistoryEvent::Failed,
        &mut entry.resolved,
    );
    Ok(())
}

/// `second` gets the unknown values of a second plan, if one is needed.
async fn change(
    cx: &StackContext<'_>,
    timeline: &Timeline,
    review: &Review,
    planned: &PlanOutcome,
    cleared: Option<Cleared<'_>>,
    second: &mut Option<Unknowns>,
) -> Result<()> {
    let terraform = &planned.stack.terraform;
    if let Some(cleared) = cleared {
        recovery::apply(cleared, cx.stack, &cx.run.workflow).await?;
    }
    if let Some(saved) = follow_up::plan_lost_parts(planned).await? {
        ui::note("A replaced function has lost its aliases or permissions; putting them back");
        let (source, code) = (
            terraform.source_of(&saved)?,
            facts::planned_code(cx, planned.artifacts()),
        );
        let approved = gate::approve_lost_parts(review, &saved, &source, &code, &timeline.stack);
        let approved = approved.map_err(|stop| {
            Error::from(stop)
                .within("a function was replaced, and its aliases or permissions are not back")
                .with_exit(Exit::Failed)
                .help("run `lambdaseal plan`, then apply that plan by its id")
        })?;
        let cleared = recovery::clear(terraform, &cx.journal, cx.stack, &approved).await?;
        recovery::apply(cleared, cx.stack, &cx.run.workflow).await?;
        *second = Some(approved.unknowns);
    }
    follow_up::restore(
        cx.store.access(),
        &review.record().about.restores,
        planned.artifacts(),
    )
    .await
}
