//! Finds out whether a run is alive, from its heartbeats and from GitHub.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::journal::{Journal, JournalledRun, Runs};
use super::verdict::{self, Life, WorkflowAttemptStatus};
use crate::error::Result;
use crate::github::{Client, WorkflowContext};
use crate::ui;

pub async fn life(
    run: &JournalledRun,
    now: Timestamp,
    context: &WorkflowContext,
    assume_ended: bool,
) -> Life {
    match verdict::life(run, now, &WorkflowAttemptStatus::None) {
        Life::Dead => {}
        leased => return leased,
    }
    let attempt = match attempt(run, context).await {
        WorkflowAttemptStatus::Unknown(_) if assume_ended => WorkflowAttemptStatus::Completed,
        attempt => attempt,
    };
    verdict::life(run, now, &attempt)
}

async fn attempt(run: &JournalledRun, context: &WorkflowContext) -> WorkflowAttemptStatus {
    let Some(workflow) = &run.intent.workflow else {
        return WorkflowAttemptStatus::None;
    };
    let mut context = context.clone();
    context.repository = Some(workflow.repository.clone());
    let completed = match Client::new(&context) {
        Ok(Some(client)) => {
            client
                .attempt_completed(workflow.run_id, workflow.attempt)
                .await
        }
        Ok(None) => {
            return WorkflowAttemptStatus::Unknown(
                "without GITHUB_TOKEN, GitHub cannot be asked".into(),
            );
        }
        Err(error) => Err(error),
    };
    match completed {
        Ok(true) => WorkflowAttemptStatus::Completed,
        Ok(false) => WorkflowAttemptStatus::Unfinished,
        Err(error) => {
            ui::warn(&error);
            WorkflowAttemptStatus::Unknown(error.report().message.clone())
        }
    }
}

/// Waits until the last run has ended, written again or outlived its lease. Returns the runs and
/// the time by the store's clock.
pub async fn outwait(journal: &Journal, runs: Runs) -> Result<(Runs, Timestamp)> {
    let Some(run) = runs.last().filter(|run| run.end().is_none()) else {
        return Ok((runs, Timestamp::now()));
    };
    // The store may round its time down to before the run's last entry.
    let then = journal.now(run).await?.max(run.last_heard);
    let since = Instant::now();
    let remaining = run.lease().remaining(verdict::silence(run, then));
    if !remaining.is_zero() {
        let seconds = remaining.as_secs() + 1;
        ui::note(format!(
            "Waiting {seconds}s for the lease of the last run, unless it is heard from"
        ));
    }
    let later = watch(journal, run, remaining).await?;
    Ok((later.unwrap_or(runs), then + since.elapsed()))
}

/// Waits up to `time` for the journal to grow, and returns the runs if it does.
pub async fn watch(journal: &Journal, run: &JournalledRun, time: Duration) -> Result<Option<Runs>> {
    let since = Instant::now();
    while let Some(left) = time.checked_sub(since.elapsed()) {
        tokio::time::sleep(left.min(run.lease().heartbeat())).await;
        if journal.has_written_since(run).await? {
            return journal.load().await.map(Some);
        }
    }
    Ok(None)
}
