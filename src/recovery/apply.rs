//! An apply under a journal and a lease.

use super::journal::{End, Journal, JournalEvent, JournalStage, JournalWriter, PlannedStep, Runs};
use super::unfinished::Unfinished;
use super::{probe, rescue};
use crate::config::Stack;
use crate::error::{Error, Result};
use crate::gate::Approved;
use crate::github::WorkflowContext;
use crate::terraform::tool::{self, StepAction, Terraform, cancel};

/// An approved plan that has passed [`clear`], and so may be applied.
pub struct Cleared<'a> {
    terraform: &'a Terraform,
    approved: &'a Approved<'a>,
    journal: Journal,
    runs: Runs,
    changes: Vec<PlannedStep>,
}

/// Looks for unsaved state, an unfinished run and names that are taken. It writes nothing.
pub async fn clear<'a>(
    terraform: &'a Terraform,
    journal: &Journal,
    stack: &Stack,
    approved: &'a Approved<'a>,
) -> Result<Cleared<'a>> {
    let (saved, plan_id) = (approved.saved(), approved.plan_id());
    let errored = terraform.errored_state_file();
    if errored.exists() {
        return Err(
            Error::unsettled(format!("`{}` has state that was never saved", stack.name))
                .detail(format!(
                    "It is in {}. Nothing was changed.",
                    errored.display()
                ))
                .help(format!("run `lambdaseal recover --stack {}`", stack.name)),
        );
    }
    let journal = journal.clone();
    let runs = journal.load().await?;
    if let Some(unfinished) = Unfinished::of(&runs, stack) {
        return Err(unfinished.error());
    }
    let changes = probe::clear(terraform, saved, plan_id).await?;
    Ok(Cleared {
        terraform,
        approved,
        journal,
        runs,
        changes,
    })
}

pub async fn apply(cleared: Cleared<'_>, stack: &Stack, context: &WorkflowContext) -> Result<()> {
    let Cleared {
        terraform,
        approved,
        journal,
        runs,
        changes,
    } = cleared;
    let (saved, plan_id) = (approved.saved(), approved.plan_id());
    let _hold = cancel::Hold::new()?;
    let writer =
        JournalWriter::begin(&journal, &runs, terraform, context, Some(plan_id), changes).await?;
    let record = |address: &str, action, stage, id| {
        let address = saved.secrets.scrub_address(address);
        writer.record(JournalEvent {
            address,
            action,
            stage,
            id,
        });
    };
    let on_step = |step: tool::ApplyStep| {
        let stage = match step.stage {
            tool::ApplyStepStage::Started => JournalStage::Started,
            tool::ApplyStepStage::Completed => JournalStage::Completed,
        };
        record(&step.address, step.action, stage, step.id);
    };
    let ended = match terraform.apply(saved, writer.orders.clone(), on_step).await {
        Ok(ended) => ended,
        Err(never_started) => {
            writer.finish(End::Failed).await;
            return Err(never_started);
        }
    };
    for address in &ended.collisions {
        record(address, StepAction::Create, JournalStage::Collided, None);
    }
    let Some(mut error) = ended.error else {
        writer.finish(End::Succeeded).await;
        return Ok(());
    };
    if ended.orderly && ended.unsaved_state.is_none() {
        writer.finish(End::Failed).await;
        return Err(error);
    }
    if writer.lapsed() {
        error = error.detail("This run lost its lease, because it could not write its journal.");
    }
    if let Some(state) = ended.unsaved_state {
        let errored = terraform.errored_state_file();
        error = error.detail(rescue::save(&journal, &writer, state, &errored).await);
    }
    writer.finish(End::Interrupted).await;
    Err(error
        .detail("Some changes may have been made that state does not show.")
        .help(format!("run `lambdaseal recover --stack {}`", stack.name)))
}
