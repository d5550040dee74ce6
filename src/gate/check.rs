//! Puts the three rules together: for a fresh plan, and for a pull request that is still open.

use std::collections::HashSet;

use super::action::ObjectAction;
use super::code::PlannedCode;
use super::difference::{Difference, Fault};
use super::end::EndComparison;
use super::path::{self, Paths, ReviewedStep};
use super::stack::{self, StackFacts, Unknown};
use super::start::{self, Present};
use crate::error::Result;
use crate::records::entry::Resolved;
use crate::records::record::{ChangeKind, Changes, Digest, FullPlan, Patterns, Replacement, Salt};

/// The reviewed plans that count for an apply.
pub struct ReviewedSteps<'a> {
    /// Oldest first. There is at least one.
    pub steps: Vec<ReviewedStep<'a>>,
    /// Whether the code may be any that the merges add up to, as with `merged_code = "build"`.
    pub accepts_merged_code: bool,
}

/// The result of comparing a fresh plan with the reviewed ones.
pub struct Compared {
    /// Empty if the plan passes.
    pub differences: Vec<Difference>,
    pub unknowns: Unknowns,
}

/// The values that were "known after apply" at review, and that this apply will set.
pub struct Unknowns {
    salt: Salt,
    ignore: Vec<String>,
    all: Vec<Unknown>,
    /// The notes of the objects that it removes.
    dropped: Vec<Digest>,
}

impl ReviewedSteps<'_> {
    /// The newest changes, whose salt and patterns count.
    pub(super) fn newest(&self) -> &Changes {
        self.steps[self.steps.len() - 1].changes
    }
}

/// Compares a fresh plan with the reviewed ones. It passes if the changes follow from each other,
/// the stack is on their paths, and the plan goes to their ends and nowhere else.
pub fn compare(
    reviewed: &ReviewedSteps<'_>,
    mut fresh: FullPlan<'_>,
    code: &PlannedCode,
    stack: &StackFacts,
) -> Result<Compared> {
    let newest = reviewed.newest();
    let (salt, ignore) = (newest.salt, Patterns::new(&newest.ignore));
    if !reviewed.steps.iter().all(|step| step.changes.had_source) {
        fresh.source = None;
    }
    let paths = path::compose(&reviewed.steps, reviewed.accepts_merged_code);
    let stale = start::differences(&paths, &Present::before(fresh.plan, salt), stack, &ignore)?;
    let comparison = EndComparison::new(fresh, code, &paths, stack, &salt, &ignore)?;

    let mut unknowns = Unknowns {
        salt,
        ignore: newest.ignore.clone(),
        all: Vec::new(),
        dropped: Vec::new(),
    };
    let (mut ends, mut listed, mut worked_out) = (Vec::new(), HashSet::new(), HashSet::new());
    for (key, planned) in comparison.objects() {
        listed.insert(key);
        listed.extend(planned.moved_from(&salt).map(|(old, _)| old));
        let path = paths.objects.get(&key);
        let mut finding = comparison.check(key, &planned, path)?;
        let is_of_object = |(_, fault): &(_, Fault)| {
            matches!(
                fault,
                Fault::NotReviewed(_) | Fault::Action { .. } | Fault::Missing(_)
            )
        };
        if path.is_none() && !planned.is_event() && !finding.faults.is_empty() {
            finding.faults = vec![(None, Fault::NotReviewed(ObjectAction::of(&planned)))];
        } else if finding.faults.first().is_some_and(is_of_object) {
            finding.faults.truncate(1);
        }
        for (attribute, fault) in finding.faults {
            let address = fresh.secrets.scrub_address(&planned.address);
            ends.push(Difference::at(key, &address, attribute.as_deref(), fault));
        }
        for (unknown, changes) in finding.unknowns {
            if !changes {
                worked_out.insert((key, unknown.attribute.clone()));
            }
            unknowns
                .all
                .extend((!planned.is_event()).then_some(unknown));
        }
        if !planned.remains() {
            let names = planned.attributes.keys();
            unknowns
                .dropped
                .extend(names.map(|name| stack::slot((key, name), &salt)));
        }
    }
    ends.extend(comparison.missing(&listed));
    if !paths.accepts_merged_code {
        for (name, path) in &paths.code {
            if code
                .get(*name)
                .is_some_and(|planned| planned.sha256 != path.end().sha256)
            {
                ends.push(Difference::in_code(name, Fault::OtherValue));
            }
        }
    }

    let mut differences = paths.conflicts.clone();
    for difference in stale {
        let (key, attribute) = (difference.key(), difference.attribute());
        let is_worked_out = key
            .zip(attribute)
            .is_some_and(|(key, name)| worked_out.contains(&(key, name.to_owned())));
        if !excuse_earlier_try(&paths, &difference, &mut ends) && !is_worked_out {
            differences.push(difference);
        }
    }
    differences.extend(ends);
    differences.sort();
    // Code sorts first. One line for a function says all that its keys and hashes would.
    if differences
        .first()
        .is_some_and(|first| first.key().is_none())
    {
        differences.retain(|difference| difference.fault != Fault::OtherCode);
    }
    differences.dedup_by(|later, earlier| {
        later == earlier || (later.key().is_none() && later.spot == earlier.spot)
    });
    Ok(Compared {
        differences,
        unknowns,
    })
}

/// Whether a value that is off its path was left by an earlier try at the same apply. If so, its
/// difference is taken out of `ends` too.
///
/// A provider may store a value in another form than it was given, as when it sorts a policy's
/// keys. So if the apply has begun and the fresh plan leaves the value alone, it counts as applied.
fn excuse_earlier_try(paths: &Paths<'_>, stale: &Difference, ends: &mut Vec<Difference>) -> bool {
    let path = stale.key().and_then(|key| paths.objects.get(&key));
    if !path.is_some_and(|path| path.has_begun) {
        return false;
    }
    let Some(attribute) = stale.attribute() else {
        return false;
    };
    let is_unchanged = |end: &mut Difference| {
        end.fault == Fault::Unchanged
            && (end.key(), end.attribute()) == (stale.key(), Some(attribute))
    };
    ends.extract_if(.., is_unchanged).count() > 0 || start::is_half_made(paths, stale)
}

/// Why the merge of an open pull request would be refused, by the first two rules. Its changes are
/// the last step, and the others are the merges that come before it. Without the stack's `present`
/// values, only conflicts are found.
pub fn check_open(
    reviewed: &ReviewedSteps<'_>,
    present: Option<&Present<'_>>,
    stack: &StackFacts,
) -> Result<Vec<Difference>> {
    let own = reviewed.newest();
    let paths = path::compose(&reviewed.steps, reviewed.accepts_merged_code);
    let earlier = &reviewed.steps[..reviewed.steps.len() - 1];
    let not_its_own = path::compose(earlier, reviewed.accepts_merged_code)
        .conflicts
        .len();
    let mut differences = paths.conflicts[not_its_own..].to_vec();
    // Taking back a move makes a new object, and no plan can show yet what else follows from that.
    for (key, change) in own
        .objects
        .iter()
        .filter(|(_, change)| change.removes() && change.takes_back)
    {
        let is_made_anew = |old| {
            own.objects
                .get(old)
                .is_some_and(|old| old.kind == ChangeKind::Create)
        };
        if paths
            .objects
            .get(key)
            .is_some_and(|path| path.origins.iter().any(is_made_anew))
        {
            differences.push(Difference::at(*key, &change.address, None, Fault::Conflict));
        }
    }
    if let Some(present) = present {
        let ignore = Patterns::new(&own.ignore);
        let stale = start::differences(&paths, present, stack, &ignore)?;
        differences.extend(
            stale
                .into_iter()
                .filter(|stale| !start::is_half_made(&paths, stale)),
        );
        for (key, change) in &own.objects {
            if !present.has(*key) {
                // A fresh plan would show that it has been moved. The state alone looks as if it were gone.
                if change.removes()
                    && present.has_elsewhere(change, &ignore)
                    && paths.objects[key].origins.is_empty()
                {
                    differences.push(Difference::at(*key, &change.address, None, Fault::OffPath));
                }
                continue;
            }
            let destroys = change.kind == ChangeKind::Delete
                || change.replacement == Some(Replacement::Withdrawn);
            let old = change.moved_from.as_ref().map(|old| old.address.as_str());
            if destroys && stack.protects(&change.address, old) {
                differences.push(Difference::at(
                    *key,
                    &change.address,
                    None,
                    Fault::Protected,
                ));
            }
        }
    }
    differences.retain(|difference| difference.concerns(own));
    differences.extend(
        present
            .iter()
            .flat_map(|present| start::lapsed_follow_ups(own, &paths, present, stack)),
    );
    differences.sort();
    differences.dedup_by(|later, earlier| later.spot == earlier.spot);
    Ok(differences)
}

impl Unknowns {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Records what each unknown value became in the apply. Without the stack's `present` values,
    /// as after `verify`, any result counts.
    pub fn resolve(
        &self,
        present: Option<&Present<'_>>,
        has_failed: bool,
        resolved: &mut Resolved,
    ) {
        for slot in &self.dropped {
            resolved.remove(slot);
        }
        let ignore = Patterns::new(&self.ignore);
        for of_object in self.all.chunk_by(|previous, next| previous.key == next.key) {
            let values = present.map(|present| {
                present
                    .values(of_object[0].key, &ignore)
                    .unwrap_or_default()
            });
            for unknown in of_object {
                let value = values.as_ref().map(|values| {
                    values
                        .get(&unknown.attribute)
                        .unwrap_or(&serde_json::Value::Null)
                });
                let is_untouched = has_failed
                    && value.is_some_and(|value| self.salt.value(value) == unknown.before);
                if !is_untouched {
                    unknown.resolve(value, &self.salt, resolved);
                }
            }
        }
    }
}
