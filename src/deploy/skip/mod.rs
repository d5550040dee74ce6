//! Deciding whether a stack needs a plan, by comparing what it is planned from with its history.
//!
//! Only the apply role writes the history, so a pull request cannot make a stack be skipped by
//! anything but leaving it unchanged. Whatever is in doubt means a plan.

mod inputs;
mod reasons;

use std::collections::BTreeMap;

use futures_util::{StreamExt as _, stream};

pub use self::inputs::with_state;
use super::artifacts::{self, Choice, promoted};
use super::timeline::Timeline;
use super::{ApplyRequest, RunContext, StackContext, merges, traces, waiting_plans};
use crate::config::Stack;
use crate::error::Result;
use crate::name::Name;
use crate::records::entry::{HistoryEntry, HistoryEvent, Inputs};
use crate::records::stored_artifact::StoredArtifacts;
use crate::{markdown, ui};

const STACKS_AT_ONCE: usize = 32;

/// Whether a stack is planned.
#[derive(Clone)]
pub enum SkipVerdict {
    Skip,
    /// The reason, such as "the code of `orders` changed".
    Plan(String),
}

impl SkipVerdict {
    pub fn reason(&self) -> &str {
        match self {
            Self::Skip => "its inputs are those of its last apply",
            Self::Plan(reason) => reason,
        }
    }

    /// The reason as a note in a comment. It may name any file, so all of it is set as code.
    pub fn markdown(&self) -> String {
        let reason = self.reason().replace('`', "");
        format!("Why it was planned: {}", markdown::code(&reason))
    }

    pub fn announce(&self, stack: &Name) {
        let verb = match self {
            Self::Skip => "skipped",
            Self::Plan(_) => "planned",
        };
        ui::note(format!("`{stack}` is {verb}: {}", self.reason()));
    }
}

/// Reads what each stack is planned from. It must come before any tool or build changes the tree.
pub fn read_checkout(run: &RunContext, stacks: &[Stack]) {
    if run.project.skip_unchanged {
        stacks.iter().for_each(|stack| drop(traces::of(run, stack)));
    }
}

/// Decides for all the stacks of a plan, so that their builds can be done together. Empty if
/// nothing is ever skipped in this run.
pub async fn before_plans(
    run: &RunContext,
    stacks: &[Stack],
    is_for_pull: bool,
) -> BTreeMap<Name, SkipVerdict> {
    if !run.skips_unchanged() {
        return BTreeMap::new();
    }
    read_checkout(run, stacks);
    let verdicts = stream::iter(stacks).map(async |stack| {
        let decided = async {
            let cx = StackContext::open_to_write(run, stack).await?;
            let choice = artifacts::choose(&cx, is_for_pull).await?;
            artifacts::expect(&cx, &choice.to_build).await;
            match compare(&cx, &choice, inputs::of(&cx).await).await?.0 {
                SkipVerdict::Skip if is_for_pull => unless_waiting(&cx).await,
                // This stands for an empty plan, which ends the older plans that wait for approval.
                SkipVerdict::Skip => {
                    promoted::require_commit(&cx).await?;
                    waiting_plans::note_begun(&cx).await?;
                    waiting_plans::note_empty(&cx).await?;
                    Ok(SkipVerdict::Skip)
                }
                planned => Ok(planned),
            }
        };
        (stack.name.clone(), or_plan(decided.await))
    });
    verdicts.buffered(STACKS_AT_ONCE).collect().await
}

/// A pull request that reverts a merge before it is applied has the inputs of the last apply, and
/// needs a plan to take that merge's changes back.
async fn unless_waiting(cx: &StackContext<'_>) -> Result<SkipVerdict> {
    let event = cx.run.workflow.pull.as_ref();
    let base = event.and_then(|pull| cx.run.base_of(pull.head_sha.as_deref()?));
    // A stack with an environment is planned afresh after the merge.
    let (Some(base), None) = (base, &cx.stack.environment) else {
        return Ok(SkipVerdict::Skip);
    };
    let waiting = merges::waiting_in(cx, &base).await?;
    let last = waiting
        .plans()
        .rfind(|plan| !plan.record.changes.is_empty());
    Ok(match last.and_then(|plan| plan.record.about.pull) {
        Some(number) => SkipVerdict::Plan(format!("#{number} is merged, and not yet applied")),
        None => SkipVerdict::Skip,
    })
}

/// A stack that would be skipped is planned if one before it is among those whose plans have
/// changes, since a data source can read anything that those make.
pub fn after_plans(
    run: &RunContext,
    stack: &Stack,
    verdict: &SkipVerdict,
    changing: &[Name],
) -> SkipVerdict {
    let mut earlier = traces::earlier(run, stack).into_iter();
    match (
        verdict,
        earlier.find(|other| changing.contains(&other.name)),
    ) {
        (SkipVerdict::Skip, Some(Stack { name, .. })) => {
            SkipVerdict::Plan(format!("`{name}` comes before it, and is going to change"))
        }
        _ => verdict.clone(),
    }
}

/// What an apply does with a stack. `inputs` are for the entry of its history that settles it.
pub(super) enum SkipDecision {
    /// It keeps these artifacts.
    Skip {
        artifacts: StoredArtifacts,
        inputs: Inputs,
    },
    Plan {
        inputs: Option<Inputs>,
        /// Why, if it might have been skipped.
        reason: Option<String>,
    },
}

/// Decides whether an apply can settle a stack without a plan.
pub(super) async fn before_apply(
    cx: &StackContext<'_>,
    request: &ApplyRequest,
    timeline: &Timeline,
) -> SkipDecision {
    if !cx.run.project.skip_unchanged {
        return SkipDecision::Plan {
            inputs: None,
            reason: None,
        };
    }
    let now = inputs::of(cx).await;
    let inputs = Some(now.digests.clone());
    if request.plan_id.is_some() || !cx.run.skips_unchanged() {
        return SkipDecision::Plan {
            inputs,
            reason: None,
        };
    }
    let mut skipped = None;
    let decided = async {
        let choice = artifacts::choose(cx, cx.run.event_pull().is_some()).await?;
        let verdict;
        (verdict, skipped) = compare(cx, &choice, now).await?;
        // A plan that reviewers were shown is held to, even if it only undoes a change made by hand.
        let shown = timeline
            .merges
            .pulls
            .iter()
            .rfind(|merge| merge.is_waiting());
        Ok(match (verdict, shown) {
            (SkipVerdict::Skip, Some(merge)) => {
                SkipVerdict::Plan(format!("#{} shows a plan of it", merge.pull.number))
            }
            (verdict, _) => verdict,
        })
    };
    match (or_plan(decided.await), skipped) {
        (SkipVerdict::Skip, Some(skipped)) => skipped,
        (verdict, _) => SkipDecision::Plan {
            inputs,
            reason: Some(verdict.reason().to_owned()),
        },
    }
}

/// Keeps the next run from skipping a stack whose history says that all went well, when something
/// was found wrong or left undone after that.
pub async fn plan_next_time(cx: &StackContext<'_>) {
    let withdrawn = async {
        let Some(last) = cx
            .history
            .last()
            .await?
            .filter(|last| last.inputs.is_some())
        else {
            return Ok(());
        };
        let entry = HistoryEntry {
            event: HistoryEvent::Unchanged,
            inputs: None,
            ..last
        };
        cx.history.try_append(&entry).await.map(drop)
    };
    if let Err(error) = withdrawn.await {
        ui::warn(error.within("the next run may skip this stack; run it with `--all`"));
    }
}

/// The stack's own work meets the error again, and reports it.
fn or_plan(decided: Result<SkipVerdict>) -> SkipVerdict {
    decided.unwrap_or_else(|error| {
        tracing::debug!("cannot tell whether the stack has changed: {error}");
        SkipVerdict::Plan("it could not be compared with its last apply".into())
    })
}

/// Compares the stack with its last history entry. If it is unchanged, also gives what to note.
async fn compare(
    cx: &StackContext<'_>,
    choice: &Choice,
    mut now: inputs::TracedInputs,
) -> Result<(SkipVerdict, Option<SkipDecision>)> {
    let last = cx.history.last().await?;
    let planned = |reason| Ok((SkipVerdict::Plan(reason), None));
    let Some(last) = last else {
        return planned("it has not been applied yet".into());
    };
    let Some(then) = &last.inputs else {
        return planned(reasons::not_noted(last.event).into());
    };
    let mut reasons = reasons::of_inputs(then, &now.digests);
    // A run with `--all` notes every artifact, also those that the stack cannot use.
    let (usage, mut before) = (artifacts::usage(cx), last.artifacts.clone());
    before.retain(|name, code| usage.may_use(name) || artifacts::is_used(code));
    let (unsure, edited): (Vec<Name>, Vec<Name>) =
        choice.to_build.iter().cloned().partition(|name| {
            let old = before.get(name);
            old.is_some_and(|old| artifacts::has_same_sources(cx, name, old))
        });
    // These count as unchanged until a build tells, which is wasted on a stack that is planned.
    let mut code = choice.known();
    code.extend(
        unsure
            .iter()
            .map(|name| (name.clone(), before[name].clone())),
    );
    let is_settled = reasons.is_empty() && now.doubt.is_none();
    if is_settled && reasons::of_code(&before, &code, &edited).is_none() {
        code.extend(artifacts::build_once(cx, &unsure).await?);
    }
    reasons.extend(reasons::of_code(&before, &code, &edited));
    reasons.extend(now.doubt);
    match inputs::kept_state(cx, then) {
        Ok(state) if reasons.is_empty() => now.digests.extend(state),
        Err(reason) if reasons.is_empty() => return planned(reason),
        _ => return planned(reasons.join("; ")),
    }
    let (artifacts, inputs) = (last.artifacts, now.digests);
    Ok((
        SkipVerdict::Skip,
        Some(SkipDecision::Skip { artifacts, inputs }),
    ))
}
