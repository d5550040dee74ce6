//! Deciding whether a stack needs a plan, by comparing what it is planned from with its history.
//!
//! Only the apply role writes the history, so a pull request cannot make a stack be skipped by
//! anything but leaving it unchanged. Whatever is in doubt means a plan.

mod inputs;
mod reasons;
pub(super) mod traces;

use std::collections::BTreeMap;

use futures_util::{StreamExt as _, stream};

pub use self::inputs::note_outputs;
use super::artifacts::{self, Choice};
use super::outcome::{ApplyOutcome, Ending};
use super::{
    ApplyRequest, RunContext, StackContext, apply, catch_up, commits, propose, settle, shown,
};
use crate::config::Stack;
use crate::error::Result;
use crate::name::Name;
use crate::records::history::{Event, HistoryEntry};
use crate::records::stored_artifact::StoredArtifacts;
use crate::{markdown, ui};

const STACKS_AT_ONCE: usize = 8;

/// Whether a stack is planned.
#[derive(Clone)]
pub enum Verdict {
    Skip,
    /// The reason, such as "the code of `orders` changed".
    Plan(String),
}

impl Verdict {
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
        stacks.iter().for_each(|one| drop(traces::of(run, one)));
    }
}

/// Decides for all the stacks of a plan, so that their builds can be done together. Empty if
/// nothing is ever skipped in this run.
pub async fn before_plans(
    run: &RunContext,
    stacks: &[Stack],
    is_for_pull: bool,
) -> BTreeMap<Name, Verdict> {
    if !run.skips_unchanged() {
        return BTreeMap::new();
    }
    read_checkout(run, stacks);
    let verdicts = stream::iter(stacks).map(async |stack| {
        let decided = async {
            let mut cx = StackContext::open_to_write(run, stack).await?;
            let choice = artifacts::choose(&cx, is_for_pull).await?;
            run.checkout.expect(&choice.to_build).await;
            let (verdict, _) = decide(&mut cx, &choice).await?;
            match verdict {
                Verdict::Skip => unless_waiting(&cx).await,
                planned => Ok(planned),
            }
        };
        (stack.name.clone(), or_plan(decided.await))
    });
    verdicts.buffered(STACKS_AT_ONCE).collect().await
}

/// A pull request that reverts a merge before it is applied has the inputs of the last apply, and
/// needs a plan to take the place of that merge's.
async fn unless_waiting(cx: &StackContext<'_>) -> Result<Verdict> {
    let event = cx.run.workflow.pull.as_ref();
    let head = event.and_then(|pull| pull.head_sha.as_deref());
    let Some(base) = head.and_then(|head| propose::base_of(cx.run, head)) else {
        return Ok(Verdict::Skip);
    };
    Ok(match catch_up::waiting_in(cx, &base).await? {
        Some(number) => Verdict::Plan(format!("#{number} is merged, and not yet applied")),
        None => Verdict::Skip,
    })
}

/// A stack that would be skipped is planned if the plan of one before it changes an output.
pub fn after_plans(
    run: &RunContext,
    stack: &Stack,
    verdict: &Verdict,
    new_outputs: &[Name],
) -> Verdict {
    let mut earlier = traces::earlier(run, stack).into_iter();
    match (verdict, earlier.find(|one| new_outputs.contains(&one.name))) {
        (Verdict::Skip, Some(Stack { name, .. })) => {
            Verdict::Plan(format!("the outputs of `{name}` are going to change"))
        }
        _ => verdict.clone(),
    }
}

/// Like [`apply::run`], but a stack whose inputs have not changed is settled without a plan.
pub async fn apply_if_changed(cx: &mut StackContext<'_>, request: &ApplyRequest) -> ApplyOutcome {
    if !cx.run.project.skip_unchanged {
        return apply::run(cx, request).await;
    }
    if let Some(artifacts) = unchanged_artifacts(cx, request).await {
        let ending = settle::skipped(cx, request, &artifacts).await;
        return ApplyOutcome::unposted(ending.unwrap_or_else(Ending::Failed));
    }
    let position = cx.history.position();
    let outcome = apply::run(cx, request).await;
    let is_in_doubt = matches!(
        outcome.ending,
        Ending::WrongLiveCode { .. } | Ending::Failed(_)
    );
    if is_in_doubt
        && cx.history.position() > position
        && let Err(error) = withdraw_inputs(cx).await
    {
        ui::warn(error.within("the next run may skip this stack; run it with `--all`"));
    }
    outcome
}

/// The artifacts that the stack keeps, if it is to be skipped.
async fn unchanged_artifacts(
    cx: &mut StackContext<'_>,
    request: &ApplyRequest,
) -> Option<StoredArtifacts> {
    if request.plan_id.is_some() || !cx.run.skips_unchanged() {
        cx.inputs = Some(inputs::of(cx).await.digests);
        return None;
    }
    let mut artifacts = StoredArtifacts::new();
    let decided = async {
        let choice = artifacts::choose(cx, cx.run.event_pull().is_some()).await?;
        let verdict;
        (verdict, artifacts) = decide(cx, &choice).await?;
        match verdict {
            Verdict::Skip => unless_reviewed(cx).await,
            planned => Ok(planned),
        }
    };
    let verdict = or_plan(decided.await);
    verdict.announce(&cx.stack.name);
    matches!(verdict, Verdict::Skip).then_some(artifacts)
}

/// A plan that reviewers were shown is held to, even if it only undoes a change made by hand.
async fn unless_reviewed(cx: &StackContext<'_>) -> Result<Verdict> {
    let (run, label) = (cx.run, &cx.identity.label);
    let settled = cx.history.progress().await?.settled;
    let (Some(client), Some(from), Some(to)) = (run.github()?, settled, run.commit()) else {
        return Ok(Verdict::Skip);
    };
    let range = commits::merged_between(run, &from.commit, to).await?;
    for number in range.iter().flat_map(commits::Range::pulls) {
        let comment = shown::comment(run, client, label, number).await?;
        if comment.is_some_and(|body| shown::plan_id(label, &body).is_some()) {
            return Ok(Verdict::Plan(format!("#{number} shows a plan of it")));
        }
    }
    Ok(Verdict::Skip)
}

/// Keeps the next run from skipping a stack whose live code was found wrong, or not checked, after
/// its history had been told that all went well.
async fn withdraw_inputs(cx: &mut StackContext<'_>) -> Result<()> {
    let Some(last) = cx.history.last().await?.filter(|one| one.inputs.is_some()) else {
        return Ok(());
    };
    let entry = HistoryEntry {
        event: Event::Unchanged,
        inputs: None,
        ..last
    };
    cx.history.try_append(&entry).await.map(drop)
}

/// The stack's own work meets the error again, and reports it.
fn or_plan(decided: Result<Verdict>) -> Verdict {
    decided.unwrap_or_else(|error| {
        tracing::debug!("cannot tell whether the stack has changed: {error}");
        Verdict::Plan("it could not be compared with its last apply".into())
    })
}

/// Compares the stack with its last history entry, whose artifacts it also returns.
async fn decide(cx: &mut StackContext<'_>, choice: &Choice) -> Result<(Verdict, StoredArtifacts)> {
    let now = inputs::of(cx).await;
    let last = cx.history.last().await?;
    cx.inputs = Some(now.digests.clone());
    let planned = |reason| Ok((Verdict::Plan(reason), StoredArtifacts::new()));
    let Some(last) = last else {
        return planned("it has not been applied yet".into());
    };
    let Some(then) = &last.inputs else {
        return planned(reasons::not_noted(last.event).into());
    };
    let mut reasons = reasons::of_inputs(then, &now.digests);
    // A run with `--all` notes every artifact, also those that the stack cannot use.
    let (usage, mut before) = (artifacts::usage(cx), last.artifacts.clone());
    before.retain(|name, one| usage.may_use(name) || artifacts::is_used(one));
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
    match inputs::kept_outputs(cx, then) {
        Ok(outputs) if reasons.is_empty() => cx.inputs.get_or_insert_default().extend(outputs),
        Err(reason) if reasons.is_empty() => return planned(reason),
        _ => return planned(reasons.join("; ")),
    }
    Ok((Verdict::Skip, last.artifacts))
}
