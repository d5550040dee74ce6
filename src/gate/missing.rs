//! Finds the reviewed changes that a fresh plan lacks, with no proof that they are done.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::{Review, ReviewedPlan, Rule};
use crate::error::Result;
use crate::records::past_apply::has_same_end;
use crate::records::record::planned::{self, Attribute, Planned, VALUE, is_entry};
use crate::records::record::{Change, Digest, Patterns, Salt};
use crate::terraform::plan::{Action, Plan};

/// A reviewed change that would not be made. It names a place and never a value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Missing {
    pub address: String,
    pub action: String,
    /// The attributes that would not get their reviewed values. None if the whole change is missing.
    pub attributes: Vec<String>,
}

impl std::fmt::Display for Missing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let address = &self.address;
        let action = match self.action.as_str() {
            "no-op" => "move or import",
            "delete,create" | "create,delete" => "replacement",
            "invoke" => "invocation",
            other => other,
        };
        match self.attributes.join("`, `").as_str() {
            "" => write!(
                f,
                "`{address}`: its {action} was reviewed, and is not in the plan"
            ),
            names => write!(
                f,
                "`{address}`: `{names}` would not get the value that was reviewed"
            ),
        }
    }
}

/// What `fresh` lacks of `plans`, which are some of the review's.
pub fn changes(review: &Review, plans: &[&ReviewedPlan], fresh: &Plan) -> Result<Vec<Missing>> {
    let reviewed = &review.record().reviewed;
    let (salt, ignore) = (reviewed.salt, Patterns::new(&reviewed.ignore));
    let is_reviewed = |key: &Digest| plans.iter().any(|one| one.record.reviewed.has(key));
    let mut unseen: HashMap<Digest, Vec<&ReviewedPlan>> = HashMap::new();
    for &plan in plans {
        for key in plan.record.reviewed.keys() {
            unseen.entry(key.clone()).or_default().push(plan);
        }
    }
    let proof = Proof {
        review,
        salt,
        has_begun: review.rule() == Rule::Resumed
            || review.current.iter().any(|one| one.was_verified),
    };

    let mut missing = Vec::new();
    for planned in planned::all(fresh, &ignore, &salt, is_reviewed) {
        let key = planned.key(&salt);
        for plan in unseen.remove(&key).unwrap_or_default() {
            let may_be_new = proof.may_have_created(&key)?;
            let undone = |change: &Change| proof.undone(change, &planned, may_be_new);
            missing.extend(proof.check(plan, &key, undone)?);
        }
    }
    // With `-target`, a plan leaves out objects that state has.
    let in_state = if unseen.is_empty() {
        HashSet::new()
    } else {
        keys_in_state(fresh, &salt)
    };
    for (key, plans) in &unseen {
        let undone = |change: &Change| {
            let is_done = match change.action.as_str() {
                "read" => true,
                "invoke" => proof.has_begun,
                _ => change.removes() && !in_state.contains(key),
            };
            (!is_done).then(Vec::new)
        };
        for plan in plans {
            missing.extend(proof.check(plan, key, undone)?);
        }
    }
    missing.sort();
    missing.dedup();
    Ok(missing)
}

struct Proof<'a> {
    review: &'a Review,
    salt: Salt,
    /// An earlier try at this very apply may have made some of the changes.
    has_begun: bool,
}

/// What another run has completed at one address.
struct AppliedAt {
    /// What it did, and what it was to do for the merges in the plan's checkout.
    changes: Vec<Change>,
    /// The part that the plan was made on top of, and so had taken into account.
    in_base: Option<Change>,
}

impl AppliedAt {
    /// Whether it accounts for an attribute that lacks its reviewed value: the plan only repeated
    /// it, or a change that the plan had not seen has decided the value since.
    fn excuses(&self, reviewed: &Change, name: &str) -> bool {
        let is_repeat = |one: &Change| has_same_end(reviewed, one, name);
        self.changes.iter().any(is_repeat)
            || self.in_base.as_ref().is_none_or(|one| !one.touches(name))
    }
}

impl Proof<'_> {
    /// `undone` gives what state does not show of a change. Other runs may still account for that.
    fn check(
        &self,
        plan: &ReviewedPlan,
        key: &Digest,
        undone: impl Fn(&Change) -> Option<Vec<String>>,
    ) -> Result<Option<Missing>> {
        let Some(change) = plan.record.reviewed.change(key)? else {
            return Ok(None);
        };
        let Some(mut attributes) = undone(&change) else {
            return Ok(None);
        };
        let applied = self.applied_at(plan, key)?;
        let withdrawn = self.withdrawn(plan, key)?;
        let is_excused = if attributes.is_empty() {
            // Updating an object, or taking an update back, neither replaces nor destroys it.
            let counts = |other: &Change| {
                change.action == "update" || other.action != "update" || other.origin.is_some()
            };
            let is_withdrawn = |(old, new): &(Change, Option<Change>)| {
                counts(old) && new.as_ref().is_none_or(|new| new.action != old.action)
            };
            let excuses = |apply: &AppliedAt| {
                let is_other =
                    |one: &Change| apply.in_base.is_none() || one.action == change.action;
                apply.changes.iter().any(|one| counts(one) && is_other(one))
            };
            applied.iter().any(excuses) || withdrawn.iter().any(is_withdrawn)
        } else {
            attributes.retain(|name| {
                let last = applied
                    .iter()
                    .rfind(|apply| apply.changes.iter().any(|one| one.touches(name)));
                let is_withdrawn = |(old, new): &(Change, Option<Change>)| {
                    old.shows(name)
                        && new
                            .as_ref()
                            .is_none_or(|new| new.after.get(name) != old.after.get(name))
                };
                !last.is_some_and(|apply| apply.excuses(&change, name))
                    && !withdrawn.iter().any(is_withdrawn)
            });
            attributes.is_empty()
        };
        // An output's keys are digests, which tell a reader nothing.
        let names_attributes = change.action == "update" || change.replaces();
        if !names_attributes || attributes.iter().any(|name| is_entry(name)) {
            attributes.clear();
        }
        Ok((!is_excused).then_some(Missing {
            address: change.address,
            action: change.action,
            attributes,
        }))
    }

    /// What other runs have completed at an address since `plan` was made, oldest first.
    fn applied_at(&self, plan: &ReviewedPlan, key: &Digest) -> Result<Vec<AppliedAt>> {
        let mut found = Vec::new();
        for apply in self
            .review
            .applied_since(plan)
            .filter(|one| one.is_complete)
        {
            let mut changes = Vec::from_iter(apply.change(key)?);
            // A later merge in the same apply may have taken back what the plan repeats.
            if !apply.is_held(&plan.holds) {
                changes.extend(apply.held_shown(&plan.holds, key)?);
            }
            let in_base = apply.held_change(&plan.holds, key, has_same_end)?;
            found.push(AppliedAt { changes, in_base });
        }
        Ok(found)
    }

    /// A plan also shows the changes of the unapplied pull requests that it was made on top of.
    /// Gives each such change at this address, with what another plan on top of it shows instead.
    fn withdrawn(
        &self,
        plan: &ReviewedPlan,
        key: &Digest,
    ) -> Result<Vec<(Change, Option<Change>)>> {
        let mut found = Vec::new();
        for old in self
            .review
            .superseded
            .iter()
            .filter(|old| plan.holds.contains(&old.id))
        {
            let others = self.review.current.iter();
            for other in others.filter(|other| other.id != plan.id && other.holds.contains(&old.id))
            {
                let new = other.record.reviewed.change(key)?;
                found.extend(old.record.reviewed.change(key)?.map(|old| (old, new)));
            }
        }
        Ok(found)
    }

    /// Whether an earlier try at this very apply was to make a new object at this address.
    fn may_have_created(&self, key: &Digest) -> Result<bool> {
        let plans = self.review.plans().filter(|_| self.has_begun);
        for plan in plans.filter(|one| one.began.is_some() || one.was_verified) {
            let change = plan.record.reviewed.change(key)?;
            if change.is_some_and(|change| change.creates()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What would be left undone of a reviewed change to an object that the fresh plan lists: some
    /// attributes, or with none named, all of it.
    fn undone(
        &self,
        change: &Change,
        fresh: &Planned<'_>,
        may_be_new: bool,
    ) -> Option<Vec<String>> {
        // Any other action finds no object or leaves none, and the comparison has judged that.
        let stays = matches!(fresh.action, Action::NoOp | Action::Update);
        if !(stays || fresh.action.replaces()) || change.action == "read" {
            return None;
        }
        if change.removes() {
            return Some(Vec::new());
        }
        let entries = self.entries(change, fresh);
        let (attributes, null) = (
            entries.as_ref().unwrap_or(&fresh.attributes),
            Attribute::default(),
        );
        let attribute = |name: &str| attributes.get(name).unwrap_or(&null);
        let has_moved = |name: &str| {
            let now = &attribute(name).before;
            change
                .before
                .get(name)
                .map_or(!now.is_null(), |old| *old != self.salt.value(now))
        };
        // Equal values do not prove a replacement.
        if change.replaces() && stays && !may_be_new && !has_moved("id") {
            return Some(Vec::new());
        }
        let is_done = |name: &str| {
            let is_as_reviewed = match change.after.get(name) {
                Some(shape) => shape.admits(attribute(name).before(), &self.salt),
                None => attribute(name).starts_unset(),
            };
            // A provider may store a value in another form than it was given.
            attribute(name).changes() || is_as_reviewed || (self.has_begun && has_moved(name))
        };
        let mut undone: Vec<String> = change
            .names()
            .filter(|name| !is_done(name))
            .cloned()
            .collect();
        undone.sort();
        undone.dedup();
        (!undone.is_empty()).then_some(undone)
    }

    /// The fresh output's entries, if it was reviewed entry by entry.
    fn entries(&self, change: &Change, fresh: &Planned<'_>) -> Option<BTreeMap<String, Attribute>> {
        if !fresh.is_output() || !change.names().any(|name| is_entry(name)) {
            return None;
        }
        if let Some(by_key) = fresh.by_key(&self.salt) {
            return Some(by_key.attributes);
        }
        let whole = fresh.attributes.get(VALUE);
        let entries = whole.and_then(|whole| planned::entries(&whole.before));
        let named = |(key, value): (String, Value)| {
            (
                planned::entry_name(&key, &self.salt),
                Attribute::unchanged(value),
            )
        };
        Some(entries.into_iter().flatten().map(named).collect())
    }
}

/// The key of every object in the state that the plan was made against.
fn keys_in_state(plan: &Plan, salt: &Salt) -> HashSet<Digest> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Node {
        values: Option<Box<Node>>,
        root_module: Option<Box<Node>>,
        child_modules: Vec<Node>,
        resources: Vec<Object>,
    }
    #[derive(Deserialize)]
    struct Object {
        address: String,
        deposed_key: Option<String>,
    }
    let mut keys = HashSet::new();
    for (index, unit) in plan.units.iter().enumerate() {
        let mut nodes = Vec::from_iter(unit.prior_state.parse::<Node>());
        while let Some(node) = nodes.pop() {
            let key =
                |one: &Object| planned::key(salt, index, &one.address, one.deposed_key.as_deref());
            keys.extend(node.resources.iter().map(key));
            nodes.extend(
                node.values
                    .into_iter()
                    .chain(node.root_module)
                    .map(|inner| *inner),
            );
            nodes.extend(node.child_modules);
        }
    }
    keys
}
