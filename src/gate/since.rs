//! One plan's change at one address, in the light of what other runs have applied since.

use std::collections::BTreeSet;

use super::{Review, ReviewedPlan};
use crate::error::Result;
use crate::records::past_apply::{IsItsDoing, PastApply, has_same_end};
use crate::records::record::{Change, Digest};
use crate::records::stored_artifact::StoredArtifacts;

pub struct Since<'a> {
    /// What the plan shows, as far as that still counts.
    pub own: Option<Change>,
    /// What the merges in its checkout have done, oldest first, and the artifacts that each had.
    pub in_base: Vec<(Change, &'a StoredArtifacts)>,
    /// What all other runs have done.
    pub applied: Vec<Change>,
}

impl<'a> Since<'a> {
    pub fn of(review: &'a Review, plan: &ReviewedPlan, key: &Digest) -> Result<Self> {
        let is_its_doing: IsItsDoing = match review.accepts_merged_code {
            // Merged code is a value that no plan showed.
            true => |_, shown, name| shown.touches(name),
            false => has_same_end,
        };
        let mut since = Self {
            own: plan.record.reviewed.change(key)?,
            in_base: Vec::new(),
            applied: Vec::new(),
        };
        // What the merges in the plan's checkout showed or did, and the plan may repeat.
        let mut repeatable: Vec<Change> = Vec::new();
        for apply in review.applied_since(plan) {
            let (done, shown) = (apply.change(key)?, apply.held_shown(&plan.holds, key)?);
            let is_held = apply.is_held(&plan.holds);
            if apply.is_complete && apply.is_merge() && !is_held {
                since.drop_overruled(&repeatable, &shown, done.as_ref());
            }
            let held = apply.held_change(&plan.holds, key, is_its_doing)?;
            repeatable.extend(shown);
            // The checkout had what this apply did, so a plan that shows another value chose it.
            if let Some(done) = done
                .as_ref()
                .filter(|done| is_held && done.action == "update")
            {
                for earlier in repeatable.iter_mut().filter(|one| one.action == "update") {
                    earlier.retain(|name| !done.touches(name));
                }
            }
            repeatable.extend(held.clone());
            since.add_to_base(plan, apply, held);
            since.applied.extend(done);
        }
        Ok(since)
    }

    fn add_to_base(&mut self, plan: &ReviewedPlan, apply: &'a PastApply, held: Option<Change>) {
        let Some((mut change, done)) = held.zip(apply.done.as_ref()) else {
            return;
        };
        if apply.was_seen_by(&plan.record) {
            let Some(own) = &self.own else {
                return;
            };
            change.retain(|name| own.touches(name));
        }
        self.in_base.push((change, &done.artifacts));
    }

    /// Drops what the plan only repeats, where an apply of later merges has decided otherwise. The
    /// plan would else allow a direct push that brings back what a reviewed revert took away.
    ///
    /// `earlier` is repeated from before that apply, and `shown` from the held plans that it covered.
    fn drop_overruled(&mut self, earlier: &[Change], shown: &[Change], done: Option<&Change>) {
        let Some(own) = &mut self.own else {
            return;
        };
        if own.action != "update" {
            let is_same = |one: &Change| one.action == own.action && one.after == own.after;
            let is_overruled = match done {
                Some(done) if done.action == "update" || done.has_result_of(own) => false,
                Some(_) => earlier.iter().chain(shown).any(is_same),
                None => shown.iter().any(is_same),
            };
            if is_overruled {
                self.own = None;
                self.in_base.clear();
            }
            return;
        }
        let is_overruled = |name: &&String| {
            let is_same = |one: &Change| has_same_end(own, one, name);
            let is_known = own.after.get(*name).is_none_or(|end| end.is_known());
            is_known
                && match done.filter(|done| done.touches(name)) {
                    Some(done) => !is_same(done) && earlier.iter().chain(shown).any(is_same),
                    None => shown.iter().any(is_same),
                }
        };
        let overruled = BTreeSet::from_iter(own.names().filter(is_overruled).cloned());
        let in_base = self.in_base.iter_mut().map(|(change, _)| change);
        for change in in_base.chain([own]) {
            change.retain(|name| !overruled.contains(name));
        }
    }
}
