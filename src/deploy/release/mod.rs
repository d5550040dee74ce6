//! Fits [`crate::release`] into a stack's plan, apply and rollback.

mod apply;
mod earlier_stacks;
mod intent;
pub mod rollback;

use jiff::Timestamp;

pub use self::apply::Released;
pub(super) use self::apply::{failure, prepare, run, served};
pub(super) use self::earlier_stacks::require_no_failure;
pub(super) use self::intent::{PlannedReleases, for_plan};
use super::{StackContext, audit};
use crate::aws::lambda::Lambda;
use crate::error::Result;
use crate::name::Name;
use crate::records::release::{Standing, Standings};
use crate::records::release_log::ReleaseEntry;
use crate::release::way_back;

/// Adds an entry to the stack's release log.
pub(super) async fn note(
    cx: &StackContext<'_>,
    standings: Standings,
    rolled_back: Vec<Name>,
) -> Result<()> {
    let entry = ReleaseEntry {
        time: Timestamp::now(),
        actor: audit::actor(cx),
        run_url: cx.run.workflow.run_url(),
        rolled_back,
        standings,
    };
    cx.releases.append(entry).await
}

/// Finds the canaries that a dead run has left, and with `clears` ends them. Returns a sentence for each.
pub async fn leftover_weights(cx: &StackContext<'_>, clears: bool) -> Result<Vec<String>> {
    let standings = cx.releases.standings();
    if !standings.values().any(Standing::is_unreleased) {
        return Ok(Vec::new());
    }
    let lambda = Lambda::new(cx.store.access(), None).await?;
    way_back::leftover_weights(&lambda, &standings, clears).await
}
