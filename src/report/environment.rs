//! Telling people about stacks that wait for their environment's reviewers.

use crate::deploy::environment::DeferredStack;
use crate::error::Result;
use crate::github::summary;
use crate::ui;

/// Names the stacks that an apply leaves to a later job.
pub fn waiting(stacks: &[DeferredStack]) -> Result<()> {
    for DeferredStack { stack, reason } in stacks {
        let line = format!("`{stack}` is not applied by this run: {reason}");
        ui::note(&line);
        summary::append(&format!("{line}."))?;
    }
    Ok(())
}
