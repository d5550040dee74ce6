//! How `apply` or `verify` ended on one stack. `report` turns it into words.

use super::offer::Offer;
use super::plan_size::PlanSize;
use crate::deploy::live::Mismatch;
use crate::digest::Sha256;
use crate::error::Error;
use crate::gate::{Refusal, Review};
use crate::name::Name;
use crate::records::history::Mark;
use crate::records::record::revert::Revert;
use crate::terraform::tool::cancel::Hold;

pub struct ApplyOutcome {
    pub ending: Ending,
    /// The pull request to tell. None for a dry run.
    pub pull: Option<u64>,
    pub is_dry_run: bool,
    /// The plans that the run covered, if it got as far as finding them.
    pub review: Option<Review>,
    /// Once changes have begun, a signal does not end the process until this is dropped, so a
    /// cancelled run still says how it ended.
    pub _hold: Option<Hold>,
}

pub enum Ending {
    Applied(Applied),
    /// The gate passed, and applying was not asked for.
    Passed {
        plan_id: Sha256,
        size: PlanSize,
    },
    /// The stack already is what the checkout describes, so no review was needed.
    NothingToDo {
        size: PlanSize,
        /// What would have been refused if there had been changes.
        moot: Option<Refusal>,
    },
    /// The stack has come to a newer commit than this run's, so nothing was done.
    Superseded(Superseded),
    Refused {
        refusal: Refusal,
        /// A fresh plan to review instead, or why there is none.
        offer: Result<Offer, Error>,
    },
    /// Terraform has nothing left to do, but functions run other code than their state says.
    WrongLiveCode {
        mismatches: Vec<Mismatch>,
        offer: Offer,
    },
    Failed(Error),
}

pub struct Applied {
    pub plan_id: Sha256,
    pub size: PlanSize,
    /// The functions whose live code was put back.
    pub restored: Vec<Name>,
    /// How many functions' live code this role may not read.
    pub unchecked: usize,
    /// The code that no plan showed, which `merged_code = "build"` let through, with its short hash.
    pub merged_code: Vec<(Name, String)>,
    /// The plan that was applied, for the comments that show another.
    pub markdown: String,
    /// Whether it was named by its id, so that no other stack was applied with it.
    pub is_alone: bool,
}

/// A run or a plan id is for `commit`, and the stack has already come to a later one.
pub struct Superseded {
    pub(super) commit: String,
    pub(super) by: Newer,
}

/// The later commit, by how it is known.
pub(super) enum Newer {
    Deployed(Mark),
    Reverted(Revert),
}

impl Superseded {
    pub fn error(&self, stack: &Name) -> Error {
        let fact = match &self.by {
            Newer::Deployed(Mark { commit, pull, time }) => {
                let pull = pull
                    .map(|number| format!(" (#{number})"))
                    .unwrap_or_default();
                format!("Commit {commit:.7}{pull} was deployed at {time:.0}")
            }
            Newer::Reverted(Revert { commit, time }) => {
                format!(
                    "At {time:.0} a plan of commit {commit:.7} lacked the changes that were waiting"
                )
            }
        };
        Error::refused(format!("this run is superseded: `{stack}` has moved on to a newer commit"))
            .detail(format!("{fact}, so any plan of commit {:.7} is spent.", self.commit))
            .detail("Nothing was changed.")
            .help("to go back, merge a revert, or plan a rollback with `lambdaseal plan --pin NAME=previous`")
    }
}

impl ApplyOutcome {
    /// An ending that no pull request is told of.
    pub fn unposted(ending: Ending) -> Self {
        Self {
            ending,
            pull: None,
            is_dry_run: false,
            review: None,
            _hold: None,
        }
    }
}
