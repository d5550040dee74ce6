//! Work that follows Terraform's apply, under a journal and a lease of its own.

use std::time::Duration;

use super::journal::{End, Journal, JournalWriter};
use super::unfinished::Unfinished;
use crate::config::Stack;
use crate::digest::Sha256;
use crate::error::Result;
use crate::github::WorkflowContext;
use crate::terraform::tool::{CommandOrder, Terraform};

/// While this exists, other runs keep off the stack. If the process dies, they ask for a recovery.
pub struct Leased(JournalWriter);

impl Leased {
    pub async fn begin(
        journal: &Journal,
        stack: &Stack,
        terraform: &Terraform,
        context: &WorkflowContext,
        plan_id: Sha256,
    ) -> Result<Self> {
        let runs = journal.load().await?;
        if let Some(unfinished) = Unfinished::of(&runs, stack) {
            return Err(unfinished.error());
        }
        let writer = JournalWriter::begin(
            journal,
            &runs,
            terraform,
            context,
            Some(plan_id),
            Vec::new(),
        );
        Ok(Self(writer.await?))
    }

    /// The time between two renewals of the lease.
    pub fn heartbeat(&self) -> Duration {
        self.0.lease.heartbeat()
    }

    /// Waits until the lease has run out, because the journal cannot be written.
    pub async fn lost(&self) {
        let mut orders = self.0.orders.clone();
        // An error means that the writer has gone, which loses the lease as well.
        let _ = orders.wait_for(|order| *order != CommandOrder::Run).await;
    }

    /// Ends the lease. With `needs_recovery`, no apply begins until `recover` has run.
    pub async fn finish(self, needs_recovery: bool) {
        let end = if needs_recovery {
            End::Interrupted
        } else {
            End::Succeeded
        };
        self.0.finish(end).await;
    }
}
