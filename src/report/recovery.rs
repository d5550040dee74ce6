//! Telling what a recovery found and did.

use super::comment;
use crate::deploy::StackContext;
use crate::deploy::repair::RecoveryOutcome;
use crate::error::Result;
use crate::report::render::Outcome;
use crate::{markdown, ui};

/// Writes the summary, and tells the pull request whose apply was interrupted.
pub async fn post(cx: &StackContext<'_>, outcome: &RecoveryOutcome) {
    let mut text = outcome.report.markdown();
    if let Err(error) = &outcome.result {
        text += &markdown::error(error);
    }
    comment::outcome(
        cx.run,
        &cx.identity.label,
        Outcome::Recovery,
        &text,
        outcome.pull,
    )
    .await;
}

/// Like [`post`], for a repair on the way to other work: it also goes in the log, without advice.
pub async fn progress(cx: &StackContext<'_>, mut outcome: RecoveryOutcome) -> Result<()> {
    post(cx, &outcome).await;
    outcome.report.next.clear();
    ui::note(outcome.report.text());
    outcome.result
}
