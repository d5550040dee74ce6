//! Making the approved changes, between two entries of the stack's history.

use super::outcome::Applied;
use super::plan::PlanOutcome;
use super::plan_size::PlanSize;
use super::propose::{self, Proposal};
use super::settle::{self, Scope};
use super::{ApplyRequest, StackContext, follow_up, skip};
use crate::error::{Error, Exit, Result};
use crate::gate::{self, Approved, Review, Rule};
use crate::name::Name;
use crate::records::history::Event;
use crate::records::stored_artifact::{Role, StoredArtifact};
use crate::recovery::{self, Cleared};
use crate::report::code_diff::CodeReport;
use crate::report::render::{self, Medium};
use crate::ui;

/// Leaves room in a comment for the outcome.
const SHOWN_BYTES: usize = 48_000;

pub async fn run(
    cx: &mut StackContext<'_>,
    review: &Review,
    planned: &PlanOutcome,
    approved: &Approved<'_>,
    scope: &Scope,
) -> Result<()> {
    let (record, is_empty) = (review.record(), planned.saved.plan.is_empty());
    let mut outcome = Ok(());
    if !is_empty || !record.restores.is_empty() {
        // Once a record has begun it is judged as resumed, so what may stop it comes first.
        let cleared = match is_empty {
            true => None,
            false => Some(clear(cx, planned, approved).await?),
        };
        settle::begin(cx, Event::Started, scope, Some(review), planned.artifacts()).await?;
        outcome = change(cx, review, planned, cleared).await;
    } else if !review.has_changes() && review.rule() == Rule::Exact {
        skip::note_outputs(cx, &planned.stack.terraform).await;
        return settle::unchanged(cx, scope, Some(review), planned.artifacts()).await;
    }
    skip::note_outputs(cx, &planned.stack.terraform).await;
    let event = match outcome {
        Ok(()) => Event::Applied,
        Err(_) => Event::Failed,
    };
    let entry = settle::entry(cx, event, scope, Some(review), planned.artifacts()).await?;
    let noted = cx.history.append(&entry).await.map_err(|error| {
        error
            .within("the plan was applied, but the stack's history does not say so")
            .help("run the same apply again: it will change nothing, and write the entry")
    });
    outcome.and(noted)
}

/// Describes the apply that is about to be made. `unchecked` is left for the caller to fill in.
pub async fn describe(
    cx: &StackContext<'_>,
    request: &ApplyRequest,
    review: &Review,
    planned: &PlanOutcome,
) -> Applied {
    let is_reviewed = |name: &Name, artifact: &StoredArtifact| {
        let mut all = review
            .current
            .iter()
            .filter_map(|plan| plan.record.artifacts.get(name));
        all.any(|reviewed| reviewed.sha256 == artifact.sha256)
    };
    let sent = planned
        .artifacts()
        .iter()
        .filter(|(_, one)| one.role == Role::Deployed);
    let unreviewed = sent.filter(|(name, one)| !is_reviewed(name, one));
    let merged_code = Vec::from_iter(unreviewed.map(|(name, one)| (name.clone(), one.short())));
    // The diff takes requests, and a pull request's own comment has it already.
    let code = match merged_code.is_empty()
        && review.superseded.is_empty()
        && review.record().pull.is_some()
    {
        true => CodeReport::default(),
        false => propose::code_report(cx, planned.full_plan(), planned.artifacts()).await,
    };
    let shown = Proposal {
        id: Some(review.id().to_string()),
        commit: cx.run.commit().map(str::to_owned),
        code,
        ..Proposal::default()
    };
    let medium = Medium::Comment { bytes: SHOWN_BYTES };
    let restores = review.record().restores.iter();
    Applied {
        plan_id: review.id(),
        size: PlanSize::of(&planned.saved.plan),
        restored: restores.map(|one| one.artifact.clone()).collect(),
        unchecked: 0,
        markdown: render::plan(&shown.report(cx, planned.full_plan()), medium),
        is_alone: request.plan_id.is_some(),
        merged_code,
    }
}

async fn clear<'a>(
    cx: &StackContext<'_>,
    planned: &'a PlanOutcome,
    approved: &'a Approved<'a>,
) -> Result<Cleared<'a>> {
    recovery::clear(&planned.stack.terraform, &cx.journal, cx.stack, approved).await
}

async fn change(
    cx: &StackContext<'_>,
    review: &Review,
    planned: &PlanOutcome,
    cleared: Option<Cleared<'_>>,
) -> Result<()> {
    if let Some(cleared) = cleared {
        recovery::apply(cleared, cx.stack, &cx.run.workflow).await?;
    }
    if let Some(second) = follow_up::plan_lost_parts(planned).await? {
        ui::note("A replaced function has lost its aliases or permissions; putting them back");
        let source = planned.stack.terraform.source_of(&second)?;
        let approved = gate::approve_lost_parts(review, &second, Some(&source), &cx.stack.protect);
        let approved = approved.map_err(|stop| {
            Error::from(stop)
                .within("a function was replaced, and its aliases or permissions are not back")
                .with_exit(Exit::Failed)
                .help("run `lambdaseal plan`, then apply that plan by its id")
        })?;
        let cleared = clear(cx, planned, &approved).await?;
        recovery::apply(cleared, cx.stack, &cx.run.workflow).await?;
    }
    follow_up::restore(
        cx.store.access(),
        &review.record().restores,
        planned.artifacts(),
    )
    .await
}
