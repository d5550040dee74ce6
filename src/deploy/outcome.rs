//! How `apply` or `verify` ended on one stack. `report` turns it into words.

use super::live::LiveMismatch;
use super::plan::PlanOutcome;
use super::propose::Proposal;
use super::release::Released;
use super::status::Stale;
use super::timeline::Superseded;
use crate::digest::Sha256;
use crate::error::Error;
use crate::gate::{Author, Refusal, Review};
use crate::name::Name;
use crate::records::stored_artifact::{ArtifactRole, StoredArtifacts};
use crate::terraform::tool::cancel::Hold;

/// How a run ended, and who is to hear of it.
pub struct ApplyOutcome {
    pub ending: ApplyEnding,
    pub audience: Audience,
    /// The last plan that the run made: the one that was applied, or the one that is offered.
    pub planned: Option<PlanOutcome>,
    /// The open pull requests whose plans no longer fit the stack, or why they are not known.
    pub stale: Result<Vec<Stale>, Error>,
    /// Once changes have begun, a signal does not end the process until this is dropped, so a
    /// cancelled run still says how it ended.
    pub _hold: Option<Hold>,
}

/// The pull requests to tell. A dry run has none.
#[derive(Default)]
pub struct Audience {
    /// The run's own.
    pub pull: Option<u64>,
    /// Those whose plans the run covered, newest first.
    pub covered: Vec<CoveredPull>,
}

pub struct CoveredPull {
    pub pull: u64,
    pub plan_id: Sha256,
    /// The later plan that changed or replaced this one, so that it does not show what was done.
    pub overruled_by: Option<Author>,
}

pub enum ApplyEnding {
    Applied(Box<Applied>),
    /// The gate passed, and applying was not asked for.
    Passed(Sha256),
    /// The stack already is what the checkout describes. It has what would have been refused if there
    /// had been changes.
    NothingToDo(Option<Refusal>),
    /// The work is a later commit's, so nothing was done.
    Superseded(Superseded),
    Refused {
        refusal: Refusal,
        /// Sentences about what led to it.
        causes: Vec<String>,
        /// A fresh plan to review instead, or why there is none.
        offer: Result<Proposal, Error>,
    },
    /// Terraform has nothing left to do, but functions run other code than their state says.
    WrongLiveCode {
        mismatches: Vec<LiveMismatch>,
        offer: Proposal,
    },
    /// Terraform has made its changes, and a release's checks have failed.
    Unhealthy(Error),
    Failed(Error),
}

pub struct Applied {
    pub plan_id: Sha256,
    /// The plan that was applied, for a comment whose own plan does not show what was done.
    pub shown: Proposal,
    /// The functions whose live code was put back.
    pub restored: Vec<Name>,
    /// How many functions' live code this role may not read.
    pub unchecked: usize,
    /// The code that no plan showed, which `merged_code = "build"` let through.
    pub merged_code: Vec<(Name, Sha256)>,
    /// The functions whose reviewed change a pin has kept out.
    pub kept_out: Vec<Name>,
    pub released: Released,
    /// The later stacks that this run leaves behind, because it was named by its id.
    pub left_to_do: Vec<Name>,
}

impl ApplyOutcome {
    /// An outcome with no plan and no audience yet.
    pub fn new(ending: ApplyEnding) -> Self {
        Self {
            ending,
            audience: Audience::default(),
            planned: None,
            stale: Ok(Vec::new()),
            _hold: None,
        }
    }
}

impl CoveredPull {
    pub(super) fn by(review: &Review) -> Vec<Self> {
        let plans = review.plans.iter().enumerate().rev();
        let covered = plans.filter_map(|(index, plan)| {
            Some(Self {
                pull: plan.record.about.pull?,
                plan_id: plan.id,
                overruled_by: review.overruled_by(index),
            })
        });
        covered.collect()
    }
}

/// The code that is sent and that no plan of the review has.
pub(super) fn merged_code(review: &Review, sent: &StoredArtifacts) -> Vec<(Name, Sha256)> {
    let sent = sent
        .iter()
        .filter(|(_, code)| code.role == ArtifactRole::Deployed);
    let sent = sent.map(|(name, code)| (name.clone(), code.sha256));
    let is_reviewed = |(name, sha256): &(Name, Sha256)| {
        let mut reviewed = review
            .plans
            .iter()
            .filter_map(|plan| plan.record.about.artifacts.get(name));
        reviewed.any(|code| code.sha256 == *sha256)
    };
    sent.filter(|code| !is_reviewed(code)).collect()
}

/// The pinned functions whose code a pull request of the review has changed.
pub(super) fn kept_out(review: &Review, sent: &StoredArtifacts) -> Vec<Name> {
    let is_merge = review.record().about.pull.is_some();
    let pinned = sent
        .iter()
        .filter(|(name, code)| is_merge && code.pinned && review.deploys(name));
    pinned.map(|(name, _)| name.clone()).collect()
}
