//! What a plan does of its own, which may differ from what it shows.
//!
//! A plan that is made while earlier merges wait to be applied shows their changes too. If it
//! takes one of them back, it shows neither that change nor its undoing.

use std::collections::BTreeSet;

use super::{StackContext, commits, past_applies};
use crate::config::MergedCode;
use crate::digest::Sha256;
use crate::error::Result;
use crate::records::conflicts::Changes;
use crate::records::past_apply::{IsItsDoing, PastApply, has_same_end};
use crate::records::record::{Change, Record};

/// How far from a plan, in the history, the merges that it repeats or undoes are looked for.
pub const ENTRIES_READ: usize = 12;

/// What a plan still changes, now that the merges in its checkout have been applied.
///
/// Say that the state had `a` when the plan was made, and two waiting merges have since set `b` and
/// then `c`. If the plan shows `c`, that is a repeat. If it shows `b`, it takes the second merge
/// back, and if it shows nothing, it takes both back.
pub async fn of(cx: &StackContext<'_>, record: &Record) -> Result<Changes> {
    let next = past_applies::between(cx, record.history, record.history + ENTRIES_READ).await?;
    let is_its_doing: IsItsDoing = match cx.stack.merged_code {
        // Here two changes to one function do not conflict, and they have the same start.
        MergedCode::Build => has_same_end,
        _ => has_same_start_or_end,
    };
    let (mut own, mut repeatable) = (Changes::of(record)?, Vec::new());
    let mut lacks_a_merge = false;
    for apply in &next {
        // A checkout that lacks one merge lacks all later ones, so GitHub need not be asked.
        let held = match lacks_a_merge {
            true => BTreeSet::new(),
            false => held_plans(cx, record, apply).await?,
        };
        if !apply.was_seen_by(record) {
            own.add_undoing_of(&Changes::held(apply, &held, is_its_doing)?);
        }
        if !apply.is_held(&held) {
            lacks_a_merge |= apply.is_merge();
            // The apply went past the checkout, so only the plans tell what that had.
            for theirs in apply.held_records(&held) {
                repeatable.push(Changes::of(theirs)?);
            }
        }
        let in_checkout = Changes::held(apply, &held, has_same_end)?;
        for earlier in &mut repeatable {
            earlier.drop_what_is_in(&in_checkout);
        }
        repeatable.push(Changes::done(apply)?);
    }
    for changes in &repeatable {
        own.drop_repeats_of(changes);
    }
    Ok(own)
}

/// Those of an apply's plans whose commits were in a record's checkout.
pub async fn held_plans(
    cx: &StackContext<'_>,
    record: &Record,
    apply: &PastApply,
) -> Result<BTreeSet<Sha256>> {
    let mut held = BTreeSet::new();
    for plan in &apply.covered {
        // No pull request's base holds its own merge, so equal bases save a request.
        if let (Some(base), Some(commit)) = (record.newest_commit_seen(), &plan.merged_as)
            && plan.record.base.as_deref() != Some(base)
            && commits::holds(cx.run, base, commit).await?
        {
            held.insert(plan.id);
        }
    }
    Ok(held)
}

/// With the same start, a later merge took further what the plan began.
fn has_same_start_or_end(done: &Change, shown: &Change, name: &str) -> bool {
    let has_same_start = shown.shows(name) && shown.before.get(name) == done.before.get(name);
    has_same_start || has_same_end(done, shown, name)
}
