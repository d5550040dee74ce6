//! Decides which functions an apply releases.
//!
//! A function is released when the plan gives it a new version. So a merge that leaves it alone never
//! releases a version that has failed, and a fix does.

use std::collections::{BTreeMap, BTreeSet};

use crate::digest::Sha256;
use crate::name::Name;
use crate::records::release::{ReleaseState, Standing, Standings};

/// What a plan does to a function that has a `release` table.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub sha256: Sha256,
    /// Whether it gets new code or new settings.
    pub changes: bool,
    /// Whether someone has asked for its release, although it is pinned, has failed or does not change.
    pub is_asked: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Due {
    pub released: BTreeSet<Name>,
    /// They get a new version, which their pins keep from the traffic.
    pub kept_out: BTreeSet<Name>,
}

pub fn decide(candidates: &BTreeMap<Name, Candidate>, standings: &Standings) -> Due {
    let is_released_alone = |name: &Name| {
        let candidate = candidates[name];
        let Some(standing) = standings.get(name) else {
            return candidate.changes || candidate.is_asked;
        };
        match standing.state {
            ReleaseState::Pending { .. } => true,
            ReleaseState::Released
            | ReleaseState::Failed { .. }
            | ReleaseState::HeldBack { .. } => candidate.changes || candidate.is_asked,
            ReleaseState::Pinned => {
                candidate.is_asked || (candidate.changes && is_revert(standing, candidate.sha256))
            }
        }
    };
    let mut due = Due::default();
    for (name, candidate) in candidates {
        let is_freed = match standings.get(name).map(|standing| &standing.state) {
            Some(ReleaseState::HeldBack { by }) => {
                !candidates.contains_key(by) || is_released_alone(by)
            }
            _ => false,
        };
        if is_freed || is_released_alone(name) {
            due.released.insert(name.clone());
        } else if candidate.changes {
            due.kept_out.insert(name.clone());
        }
    }
    due
}

/// Whether the code goes back to what is pinned. Where only settings were rolled back, the code has
/// been that all along, which says nothing of the settings.
fn is_revert(standing: &Standing, code: Sha256) -> bool {
    standing.released_code() == Some(code) && standing.newest.sha256 != code
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::samples::standing;

    /// `orders` serves the code "old", and Terraform has `newest`. `billing` is held back by it.
    fn due(state: &ReleaseState, newest: &str, planned: Option<&str>, is_asked: bool) -> String {
        let [orders, billing] = ["orders", "billing"].map(|name| Name::new(name).unwrap());
        let held = ReleaseState::HeldBack { by: orders.clone() };
        let standings = Standings::from([
            (orders.clone(), standing(state.clone(), &["old"], newest)),
            (billing.clone(), standing(held, &["old"], "new")),
        ]);
        let sha256 = Sha256::of(planned.unwrap_or(newest));
        let untouched = Candidate {
            sha256,
            changes: false,
            is_asked: false,
        };
        let changed = Candidate {
            sha256,
            changes: planned.is_some(),
            is_asked,
        };
        let due = decide(
            &[(orders, changed), (billing, untouched)].into(),
            &standings,
        );
        let released = due.released.iter().map(Name::to_string);
        let kept_out = due.kept_out.iter().map(|name| format!("not {name}"));
        released.chain(kept_out).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn a_failed_version_waits_for_a_fix_or_a_request_and_so_do_those_that_went_back_with_it() {
        let failed = ReleaseState::Failed {
            reason: String::new(),
            plan_id: Sha256::of(""),
            commit: None,
        };
        assert_eq!(due(&failed, "bad", None, false), "");
        assert_eq!(due(&failed, "bad", Some("fix"), false), "billing, orders");
        assert_eq!(due(&failed, "bad", None, true), "billing, orders");
    }

    #[test]
    fn a_function_that_does_not_change_is_released_only_on_request() {
        let released = ReleaseState::Released;
        assert_eq!(due(&released, "old", None, false), "");
        assert_eq!(due(&released, "old", None, true), "billing, orders");
    }

    #[test]
    fn a_release_that_came_to_no_verdict_is_made_again() {
        let pending = ReleaseState::Pending {
            red_alarms: BTreeSet::new(),
        };
        assert_eq!(due(&pending, "new", None, false), "billing, orders");
    }

    #[test]
    fn a_pin_ends_by_request_or_by_a_revert_of_the_code() {
        let pinned = ReleaseState::Pinned;
        assert_eq!(due(&pinned, "bad", None, false), "");
        assert_eq!(due(&pinned, "bad", Some("other"), false), "not orders");
        assert_eq!(due(&pinned, "bad", Some("other"), true), "billing, orders");
        assert_eq!(due(&pinned, "bad", Some("old"), false), "billing, orders");
        assert_eq!(due(&pinned, "old", Some("old"), false), "not orders");
    }
}
