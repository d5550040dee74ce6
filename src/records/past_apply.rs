//! What an earlier run did to a stack, and how much of that a plan was made on top of.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::record::{Change, Digest, Record};
use crate::digest::Sha256;
use crate::error::Result;

/// One try at an apply, as the history has it.
pub struct PastApply {
    /// The record of the plan that Terraform was given. None if there was nothing to change.
    pub done: Option<Arc<Record>>,
    /// The reviewed plans that allowed it: those that counted, newest first, and then those that
    /// they superseded. There is at least one.
    pub covered: Vec<CoveredPlan>,
    /// The number of its last entry in the history.
    pub position: usize,
    /// False if it failed or was cut off, and no later try has finished it.
    pub is_complete: bool,
}

/// A reviewed plan that an apply covered.
pub struct CoveredPlan {
    pub id: Sha256,
    pub record: Arc<Record>,
    /// The commit at which the branch came to hold what it shows. None if no commit does, as for
    /// a rollback.
    pub merged_as: Option<String>,
}

/// Whether an attribute that an apply changed is the doing of a plan that it covered. It takes
/// the apply's change, the plan's, and the attribute's name.
pub type IsItsDoing = fn(&Change, &Change, &str) -> bool;

/// The apply gave the attribute the value that the plan showed.
pub fn has_same_end(done: &Change, shown: &Change, name: &str) -> bool {
    shown.touches(name) && shown.after.get(name) == done.after.get(name)
}

impl PastApply {
    pub fn covers(&self, id: Sha256) -> bool {
        self.covered.iter().any(|plan| plan.id == id)
    }

    /// Whether it brought the stack to a commit of the branch, unlike a rollback.
    pub fn is_merge(&self) -> bool {
        self.covered[0].merged_as.is_some()
    }

    /// Whether it had begun when a plan read the history.
    pub fn began_before(&self, plan: &Record) -> bool {
        let done = self.done.as_ref();
        done.is_some_and(|done| done.history < plan.history)
    }

    /// Whether a plan read the state after this had written to it. The history cannot tell, since
    /// a plan reads that before it builds. Where such a plan shows nothing, it takes nothing back.
    pub fn was_seen_by(&self, plan: &Record) -> bool {
        let start = self.done.as_ref().and_then(|done| done.serial);
        start.is_some() && plan.serial > start
    }

    /// Whether all of it was in a checkout that held these plans.
    pub fn is_held(&self, held: &BTreeSet<Sha256>) -> bool {
        self.covered.iter().all(|plan| held.contains(&plan.id))
    }

    /// The records of those of its plans that are among `held`.
    pub fn held_records(&self, held: &BTreeSet<Sha256>) -> impl Iterator<Item = &Record> {
        let plans = self.covered.iter().filter(|plan| held.contains(&plan.id));
        plans.map(|plan| &*plan.record)
    }

    /// What those records show at one address.
    pub fn held_shown(&self, held: &BTreeSet<Sha256>, key: &Digest) -> Result<Vec<Change>> {
        let changes = self.held_records(held).map(|one| one.reviewed.change(key));
        changes.filter_map(Result::transpose).collect()
    }

    /// What it did at one address.
    pub fn change(&self, key: &Digest) -> Result<Option<Change>> {
        let done = self.done.as_ref();
        done.map_or(Ok(None), |done| done.reviewed.change(key))
    }

    /// The part of that which a checkout with the `held` plans had in it. If the apply covered
    /// later merges as well, `is_its_doing` tells their attributes from those of a held plan.
    pub fn held_change(
        &self,
        held: &BTreeSet<Sha256>,
        key: &Digest,
        is_its_doing: IsItsDoing,
    ) -> Result<Option<Change>> {
        let Some(mut done) = self.change(key)? else {
            return Ok(None);
        };
        if self.is_held(held) {
            return Ok(Some(done));
        }
        let shown = self.held_shown(held, key)?;
        if done.action != "update" {
            let is_shown = shown.iter().any(|one| one.action == done.action);
            return Ok(is_shown.then_some(done));
        }
        let is_theirs = |name: &&String| shown.iter().any(|one| is_its_doing(&done, one, name));
        let theirs = BTreeSet::from_iter(done.names().filter(is_theirs).cloned());
        done.retain(|name| theirs.contains(name));
        Ok((!theirs.is_empty()).then_some(done))
    }
}
