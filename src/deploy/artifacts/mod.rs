//! Chooses the set of artifacts that a plan is made with: built, reviewed, pinned or promoted.

mod active_pins;
mod built;
mod checkout;
mod choice;
mod confirm;
pub mod earlier;
mod other_stacks;
mod pinned;
pub mod promoted;
mod regions;
mod replaced;
mod reviewed;
mod usage;
mod versions;

pub use active_pins::{UNPIN_LABEL, first_pinned, hold_pins, note_kept_out, pin_alerts};
pub use built::{build, build_once, expect, from_package_step};
pub use checkout::{built, changed_since, choose, for_destroy};
pub use choice::{Choice, has_same_sources, is_used};
pub use other_stacks::for_other_stacks;
pub use pinned::{Pin, PinChanges, follow_state, pin_earlier};
pub use regions::place_in_regions;
pub use replaced::keep_live_code;
pub use reviewed::{combined, reviewed};
pub use usage::of as usage;
