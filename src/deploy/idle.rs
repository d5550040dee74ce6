//! Settles the stacks that a merge leaves alone, all at once, before the others are applied in order.

use std::collections::BTreeSet;

use futures_util::{StreamExt as _, stream};

use super::plan_source::PlanSource;
use super::skip::{self, SkipDecision};
use super::timeline::{self, Timeline};
use super::{ApplyRequest, RunContext, StackContext, traces, write_history};
use crate::config::Stack;
use crate::error::Result;
use crate::log::OrLog as _;
use crate::name::Name;
use crate::records::entry::{HistoryEvent, Inputs};
use crate::records::stored_artifact::StoredArtifacts;
use crate::terraform::plan::Plan;

const STACKS_AT_ONCE: usize = 32;

/// Notes the run's commit in the history of each stack that is skipped, as are all before it, and
/// returns their names. A stack for which anything fails is left to its own apply, which says why.
pub async fn settle_all(
    run: &RunContext,
    stacks: &[Stack],
    request: &ApplyRequest,
) -> BTreeSet<Name> {
    if !run.skips_unchanged() || request.plan_id.is_some() || stacks.len() < 2 {
        return BTreeSet::new();
    }
    let decisions = stream::iter(stacks).map(async |stack| {
        let cx = StackContext::open_to_write(run, stack).await?;
        let pull = timeline::pull_of_run(run, request).await?;
        let Ok(timeline) = timeline::load(&cx, request, pull.as_ref()).await? else {
            return Result::<_>::Ok(None);
        };
        Ok(match skip::before_apply(&cx, request, &timeline).await {
            SkipDecision::Skip { artifacts, inputs } => Some((cx, timeline, artifacts, inputs)),
            SkipDecision::Plan { .. } => None,
        })
    });
    let decisions: Vec<_> = decisions.buffered(STACKS_AT_ONCE).collect().await;
    let (mut busy, mut idle) = (BTreeSet::new(), Vec::new());
    for (stack, decision) in stacks.iter().zip(decisions) {
        match decision.or_log("tell whether a stack is skipped").flatten() {
            Some(skipped) => idle.push(skipped),
            None => _ = busy.insert(&stack.name),
        }
    }
    idle.retain(|(cx, ..)| {
        let earlier = traces::earlier(run, cx.stack);
        earlier.iter().all(|other| !busy.contains(&other.name))
    });
    let notes = stream::iter(idle).map(async |(cx, timeline, artifacts, inputs)| {
        let noted = note(&cx, &timeline, artifacts, inputs).await;
        noted
            .or_log("note a skipped stack")
            .map(|()| cx.stack.name.clone())
    });
    let noted: Vec<Option<Name>> = notes.buffered(STACKS_AT_ONCE).collect().await;
    noted.into_iter().flatten().collect()
}

/// Notes that a skipped stack matches the run's commit.
pub(super) async fn note(
    cx: &StackContext<'_>,
    timeline: &Timeline,
    mut artifacts: StoredArtifacts,
    inputs: Inputs,
) -> Result<()> {
    // The checkout's code is what runs, so no pin has anything to keep out.
    for code in artifacts.values_mut() {
        *code = code.clone().unpinned();
    }
    let run = write_history::RunFacts {
        timeline,
        review: None,
        artifacts: &artifacts,
        plan: &Plan::default(),
        mode: PlanSource::checkout(cx).mode(),
    };
    run.note_settled(cx, HistoryEvent::Skipped, Some(inputs))
        .await
}
