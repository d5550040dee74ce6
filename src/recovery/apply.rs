//! An apply under a journal and a lease.

use super::journal::{End, Event, Journal, Stage, Writer};
use super::{Unfinished, probe, rescue};
use crate::config::Stack;
use crate::error::{Error, Result};
use crate::github::Context;
use crate::review::gate::Approved;
use crate::store::Store;
use crate::terraform::tool::{self, Terraform, cancel};

pub async fn apply(
    terraform: &Terraform,
    store: &Store,
    stack: &Stack,
    approved: &Approved<'_>,
    context: &Context,
) -> Result<()> {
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
    let journal = Journal::of(store, &stack.name);
    let runs = journal.load().await?;
    if let Some(unfinished) = Unfinished::of(&runs, stack) {
        return Err(unfinished.error());
    }
    let changes = probe::clear(terraform, saved, plan_id).await?;

    let _hold = cancel::Hold::new()?;
    let writer = Writer::begin(&journal, &runs, terraform, context, Some(plan_id), changes).await?;
    let record = |address: &str, action, stage, id| {
        let address = saved.secrets.scrub_address(address);
        writer.record(Event {
            address,
            action,
            stage,
            id,
        });
    };
    let on_step = |step: tool::Step| {
        let stage = match step.stage {
            tool::Stage::Started => Stage::Started,
            tool::Stage::Completed => Stage::Completed,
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
        record(address, "create".to_owned(), Stage::Collided, None);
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
        error = error.detail(rescue::save(&journal, &writer, state, &errored).await);
    }
    writer.finish(End::Interrupted).await;
    Err(error
        .detail("Some changes may have been made that state does not show.")
        .help(format!("run `lambdaseal recover --stack {}`", stack.name)))
}
