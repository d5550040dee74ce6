//! Choosing the set of artifacts that a plan is made with: built, reviewed, pinned or promoted.

mod built;
mod choice;
mod confirm;
pub mod handover;
mod held;
mod other_stacks;
mod pinned;
pub mod promoted;
mod reviewed;
mod usage;
mod versions;

pub use built::{Checkout, build, build_once, changed_since, from_package_step, sources};
pub use choice::{Choice, has_same_sources, is_used};
use confirm::confirm_all;
pub use held::{hold_pins, pin_alerts};
pub use other_stacks::for_other_stacks;
pub use pinned::{Pin, PinChanges, follow_state};
pub use reviewed::{combined, reviewed};
pub use usage::of as usage;

use super::StackContext;
use crate::error::Result;
use crate::records::stored_artifact::StoredArtifacts;

/// Chooses the artifacts for a plan of the checkout. Only outside a pull request are they promoted.
pub async fn choose(cx: &StackContext<'_>, is_for_pull: bool) -> Result<Choice> {
    match cx.stack.promote_from.as_ref().filter(|_| !is_for_pull) {
        Some(source) => promoted::choose(cx, source).await,
        None => choice::of_checkout(cx).await,
    }
}

/// The artifacts for a plan that belongs to no pull request, whatever event began the run. They
/// are in the stack's store, and none is provisional.
pub async fn built(cx: &StackContext<'_>) -> Result<StoredArtifacts> {
    let mut choice = choose(cx, false).await?;
    let provisional = choice.provisional.keys().cloned().collect();
    choice.replace(cx, &provisional).await;
    choice.fetch(cx).await
}

/// The artifacts for a plan that destroys the stack: those that it has, so that its sources need
/// not exist any more.
pub async fn for_destroy(cx: &StackContext<'_>) -> Result<StoredArtifacts> {
    match cx.history.last_attempted().await? {
        none if none.is_empty() => built(cx).await,
        last => Ok(last),
    }
}
