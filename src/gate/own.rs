//! Works out a plan's own changes, once, while the whole plan is at hand.
//!
//! Terraform plans from the state, which lacks the merges that still wait for their apply. Say that
//! the memory is 128, and that a waiting merge takes it to 256.
//!
//! | The plan ends at | Its own change |
//! |---|---|
//! | 256 | None: it only repeats the waiting merge |
//! | 512 | From 256 to 512 |
//! | 128, and so shows nothing | From 256 to 128: it takes the waiting merge back |
//!
//! So a change is the plan's own exactly where the gate would refuse the plan, if it held it to the
//! waiting merges alone.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::code::PlannedCode;
use super::difference::Fault;
use super::end::{Comparison, replacement_of};
use super::path::{self, Author, ObjectPath, Paths, Step};
use super::seal::{self, Sealer};
use super::stack::StackFacts;
use super::start::{self, Present};
use super::values::Finding;
use crate::error::Result;
use crate::name::Name;
use crate::records::record::planned::{self, Attribute, Planned, is_entry, is_output};
use crate::records::record::{
    Change, ChangeKind, Changes, CodeChange, Digest, Edit, FullPlan, OldAddress, PROVISIONER,
    Patterns, RecordedValue, Replacement,
};
use crate::terraform::plan::Action;

/// How a plan's checkout differs from the stack, apart from the plan's own changes.
#[derive(Default)]
pub struct Base<'a> {
    /// The merges that the checkout has and the stack may lack, oldest first.
    pub waiting: Vec<Step<'a>>,
    /// What the stack has been given and the checkout lacks, oldest first.
    pub lacked: Vec<Step<'a>>,
    pub accepts_merged_code: bool,
}

/// A plan's own changes, and what its reviewer must know to tell them from the rest.
pub struct OwnChanges {
    pub changes: Changes,
    /// The waiting merges do not fit together or do not fit the stack, so the changes are the whole
    /// plan, which takes their place. That way a fix can always follow a refusal.
    pub replaces_waiting: bool,
    pub inherited: Vec<Inherited>,
    pub taken_back: Vec<TakenBack>,
}

/// A change that a plan shows only because a merge in its base has not been applied yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inherited {
    /// As the plan has it, with any secret in clear. An output's is `output.NAME`.
    pub address: String,
    /// The pull requests that the change belongs to, oldest first.
    pub pulls: Vec<u64>,
    /// The attributes that belong to them, if the pull request changes the object too. Empty if
    /// the whole change is theirs.
    pub attributes: Vec<String>,
}

/// An own change that Terraform's plan does not show, and that happens once these pull requests
/// have been applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TakenBack {
    pub address: String,
    /// Such as "destroys".
    pub verb: &'static str,
    /// Empty if the stack has the change from a plan that the checkout lacks. Then it happens only if
    /// that is undone.
    pub pulls: Vec<u64>,
}

/// Finds a plan's own changes. `changes` is empty, and has the stack's salt and patterns. `may_use`
/// says whether the configuration can reach a function's artifact.
pub fn own_changes(
    fresh: FullPlan<'_>,
    code: &PlannedCode,
    base: &Base<'_>,
    stack: &StackFacts,
    changes: Changes,
    may_use: &dyn Fn(&Name) -> bool,
) -> Result<OwnChanges> {
    let (salt, ignore) = (changes.salt, Patterns::new(&changes.ignore));
    let so_far = [&base.waiting[..], &base.lacked].concat();
    let so_far = path::compose(&so_far, base.accepts_merged_code);
    let replaces_waiting = !base.waiting.is_empty() && {
        let present = Present::before(fresh.plan, salt);
        let stale = start::differences(&so_far, &present, stack, &ignore)?;
        let stale = stale
            .iter()
            .filter(|stale| !start::is_half_made(&so_far, stale));
        let mut faults = so_far.conflicts.iter().chain(stale);
        faults.any(|fault| base.waiting.iter().any(|step| fault.concerns(step.changes)))
    };
    let undone = base
        .lacked
        .iter()
        .rev()
        .map(|step| (step, seal::undo(step.changes)));
    let undone: Vec<_> = undone.collect();
    let mut steps: Vec<Step> = undone
        .iter()
        .map(|(step, changes)| Step { changes, ..**step })
        .collect();
    if !replaces_waiting {
        steps.extend(&base.waiting);
    }
    let paths = path::compose(&steps, false);
    let comparison = Comparison::new(fresh, code, &paths, stack, &salt, &ignore)?;
    let mut finder = Finder {
        sealer: Sealer::new(&comparison),
        comparison: &comparison,
        waiting: &base.waiting,
        repeated_events: Vec::new(),
        triggered: HashSet::new(),
        own: OwnChanges {
            changes,
            replaces_waiting,
            inherited: Vec::new(),
            taken_back: Vec::new(),
        },
    };
    finder.add_objects()?;
    finder.add_code(code, stack, may_use)?;
    if !finder.own.changes.is_empty() {
        finder.add_follow_ups();
        finder.own.changes.lost_parts = finder.sealer.function_parts(&ignore)?;
    }
    Ok(finder.own)
}

struct Finder<'a> {
    comparison: &'a Comparison<'a>,
    sealer: Sealer<'a>,
    waiting: &'a [Step<'a>],
    /// The late reads and provider's actions that the plan only repeats.
    repeated_events: Vec<(Digest, Change)>,
    /// The objects that the plan replaces because another one changes.
    triggered: HashSet<Digest>,
    own: OwnChanges,
}

impl<'a> Finder<'a> {
    fn paths(&self) -> &'a Paths<'a> {
        self.comparison.paths
    }

    fn add_objects(&mut self) -> Result<()> {
        let (paths, salt) = (self.paths(), self.comparison.salt);
        let (mut listed, mut left_behind) = (HashSet::new(), HashMap::new());
        for (key, planned) in self.comparison.objects() {
            // A waiting merge may have moved the object from where the state has it.
            let moved = planned.moved_from(salt);
            let in_base = paths.destination(moved.map_or(key, |(old, _)| old));
            let is_carried = moved.is_some() || !planned.remains();
            let start = if is_carried { in_base } else { key };
            if start != in_base && planned.action != Action::Create {
                let removal = self.sealer.removal(&planned, paths.objects.get(&in_base));
                left_behind.insert(in_base, removal.attributes);
            }
            listed.extend([key, start]);
            let path = paths.objects.get(&start);
            let key = if moved.is_some() { key } else { start };
            let finding = self.comparison.check(key, &planned, path)?;
            if planned.reason() == Some("replace_by_triggers") {
                self.triggered.insert(key);
            }
            if planned.is_event() {
                self.add_event(key, &planned, finding.faults.is_empty())?;
                continue;
            }
            self.note_inherited(&planned, path, &finding);
            if finding.faults.is_empty() && start == key {
                continue;
            }
            let moved_from = moved
                .filter(|_moved| start != key)
                .map(|(_, address)| OldAddress {
                    key: start,
                    address: match path {
                        Some(path) => path.address.to_owned(),
                        None => self.sealer.address(address),
                    },
                });
            let mut change = self.change(planned, path, &finding)?;
            if let Some(path) = path.filter(|_path| moved.is_none()) {
                path.address.clone_into(&mut change.address);
            }
            self.add(
                key,
                Change {
                    moved_from,
                    ..change
                },
                path,
            );
        }
        // What a partial plan leaves out says nothing of the checkout.
        if !self.comparison.fresh.plan.incomplete {
            for key in self
                .comparison
                .missing(&listed)
                .iter()
                .filter_map(|missing| missing.key())
            {
                self.add_unlisted(key, left_behind.remove(&key).unwrap_or_default());
            }
        }
        Ok(())
    }

    fn add_event(&mut self, key: Digest, planned: &Planned<'_>, is_repeated: bool) -> Result<()> {
        let kind = match planned.action {
            Action::Read => ChangeKind::Read,
            _ => ChangeKind::Invoke,
        };
        let change = self.sealer.create(planned, kind)?;
        let changes = &mut self.own.changes;
        match kind {
            _ if is_repeated => self.repeated_events.push((key, change)),
            ChangeKind::Read => drop(changes.follow_ups.insert(key, change)),
            _ => drop(changes.objects.insert(key, change)),
        }
        Ok(())
    }

    /// The way from where the base leaves an object to where the plan does.
    fn change(
        &mut self,
        mut planned: Planned<'_>,
        path: Option<&ObjectPath<'_>>,
        finding: &Finding,
    ) -> Result<Change> {
        let exists = path.map_or(planned.action != Action::Create, |path| !path.is_gone);
        let shown = replacement_of(planned.action);
        let mut change = if !planned.remains() {
            self.sealer.removal(&planned, path)
        } else if !exists && !planned.is_output() {
            Change {
                takes_back: planned.action != Action::Create,
                replacement: shown,
                ..self.sealer.create(&planned, ChangeKind::Create)?
            }
        } else {
            let names = finding
                .faults
                .iter()
                .filter_map(|(name, _)| name.as_deref());
            let names: BTreeSet<&str> = names.filter(|name| *name != PROVISIONER).collect();
            let has_fault =
                |wanted: fn(&Fault) -> bool| finding.faults.iter().any(|(_, fault)| wanted(fault));
            let is_taken_back = |name: &&str| {
                !planned
                    .attributes
                    .get(*name)
                    .is_some_and(Attribute::changes)
            };
            let may_undo_replacement = path.is_some_and(|path| !path.replacements.is_empty())
                && names.iter().any(is_taken_back);
            let replacement = match shown {
                Some(_) if has_fault(|fault| matches!(fault, Fault::Action { .. })) => shown,
                None if has_fault(|fault| matches!(fault, Fault::Missing(_))) => {
                    Some(Replacement::Withdrawn)
                }
                _ if (planned.action.creates() || may_undo_replacement) && !planned.is_output() => {
                    Some(Replacement::Possible)
                }
                _ => None,
            };
            self.note_overwritten(&planned, path, &names);
            let mut update = self.sealer.update(&planned, path, &names, replacement)?;
            update.takes_back |= replacement.is_some() && shown.is_none();
            update
        };
        if path.is_none_or(|path| path.import.is_none()) {
            change.import = planned.import(self.comparison.salt);
        }
        if change.runs_provisioners() {
            if !planned.runs_provisioners() {
                planned.action = Action::Create;
            }
            change.provisioners = self.sealer.provisioners(&planned)?;
        }
        Ok(change)
    }

    /// Takes back what a waiting merge makes, and the plan does not have at all. If that merge moves
    /// the object there, `attributes` are those that it has at its old address.
    fn add_unlisted(&mut self, key: Digest, attributes: BTreeMap<String, Edit>) {
        if let Some(&invocation) = self.paths().invocations.get(&key) {
            let withdrawn = Change {
                takes_back: true,
                ..invocation.clone()
            };
            self.own.changes.objects.insert(key, withdrawn);
        } else if let Some(path) = self.paths().objects.get(&key).filter(|path| !path.is_gone) {
            let kind = if is_output(path.address) {
                ChangeKind::Update
            } else {
                ChangeKind::Delete
            };
            let mut change = Change::new(path.address.to_owned(), kind);
            let is_waiting = !self.waiting_pulls(Some(path)).is_empty();
            (change.takes_back, change.attributes) = (true, attributes);
            for name in path.kept.keys().chain(path.attributes.keys()) {
                let end = path.end(name).unwrap_or(path.kept.get(name).copied());
                // What a plan that the checkout lacks has removed was not read from the state.
                let from = end.map(|end| RecordedValue {
                    from_state: end.from_state && is_waiting,
                    ..end.clone()
                });
                let to = None;
                change
                    .attributes
                    .insert((*name).to_owned(), Edit { from, to });
            }
            self.add(key, change, Some(path));
        }
    }

    fn add(&mut self, key: Digest, change: Change, path: Option<&ObjectPath<'_>>) {
        let pulls = self.waiting_pulls(path);
        if change.takes_back {
            let verb = match (change.kind, change.replacement) {
                (ChangeKind::Delete, _) => "destroys",
                (ChangeKind::Create, _) => "creates",
                (_, Some(Replacement::Withdrawn)) => "replaces",
                (_, Some(_)) => "changes or replaces",
                (_, None) => "changes",
            };
            let address = change.address.clone();
            self.own.taken_back.push(TakenBack {
                address,
                verb,
                pulls,
            });
        }
        self.own.changes.objects.insert(key, change);
    }

    /// Names the maps, lists and texts that a waiting merge and this plan both change. The plan starts
    /// from the state, so it does not show the loss of an entry that only that merge adds.
    fn note_overwritten(
        &mut self,
        planned: &Planned<'_>,
        path: Option<&ObjectPath<'_>>,
        names: &BTreeSet<&str>,
    ) {
        let pulls = self.waiting_pulls(path);
        let Some(path) =
            path.filter(|path| !pulls.is_empty() && !path.is_created && !planned.is_output())
        else {
            return;
        };
        for name in names {
            let is_theirs = path
                .end(name)
                .flatten()
                .is_some_and(|end| !end.is_computed());
            let attribute = planned
                .attributes
                .get(*name)
                .filter(|attribute| attribute.changes());
            let value = attribute.map(|attribute| attribute.after().value);
            if is_theirs && value.is_some_and(|value| !value.is_number() && !value.is_boolean()) {
                let address = format!("{}.{name}", path.address);
                self.own.taken_back.push(TakenBack {
                    address,
                    verb: "overwrites",
                    pulls: pulls.clone(),
                });
            }
        }
    }

    fn waiting_pulls(&self, path: Option<&ObjectPath<'_>>) -> Vec<u64> {
        let authors = path.iter().flat_map(|path| &path.authors);
        let waiting =
            authors.filter(|author| self.waiting.iter().any(|step| step.author == **author));
        let pulls = waiting.filter_map(|author| match author {
            Author::Pull(number) => Some(*number),
            Author::Rollback | Author::Plan(_) => None,
        });
        pulls.collect()
    }

    fn note_inherited(
        &mut self,
        planned: &Planned<'_>,
        path: Option<&ObjectPath<'_>>,
        finding: &Finding,
    ) {
        let pulls = self.waiting_pulls(path);
        let Some(path) = path.filter(|_path| planned.is_effective && !pulls.is_empty()) else {
            return;
        };
        let mut attributes = Vec::new();
        if !finding.faults.is_empty() {
            for (name, _) in planned
                .attributes
                .iter()
                .filter(|(_, value)| value.changes())
            {
                let is_own = finding
                    .faults
                    .iter()
                    .any(|(own, _)| own.as_ref() == Some(name));
                let is_theirs = path
                    .end(name)
                    .is_some_and(|end| end.is_none_or(|end| end.shape.is_known()));
                if is_theirs && !is_own && !is_entry(name) && planned.remains() && !path.is_gone {
                    attributes.push(name.clone());
                }
            }
            if attributes.is_empty() {
                return;
            }
        }
        let address = planned.address.clone();
        self.own.inherited.push(Inherited {
            address,
            pulls,
            attributes,
        });
    }

    /// Adds the code that the own changes name, or may name where a value is unknown.
    fn add_code(
        &mut self,
        code: &PlannedCode,
        stack: &StackFacts,
        may_use: &dyn Fn(&Name) -> bool,
    ) -> Result<()> {
        let unseen = self.sealer.unseen_code(code)?;
        for (name, to) in code {
            let waiting = self.paths().code.get(name).map(|path| path.end());
            let is_own = self.sealer.names_code(name)
                || waiting.is_some_and(|end| end.sha256 != to.sha256)
                || (unseen.contains(name) && may_use(name));
            if is_own {
                let running = || {
                    stack
                        .running(name)
                        .iter()
                        .map(|live| live.code.clone())
                        .collect()
                };
                let from = Some(waiting.map_or_else(running, |end| vec![end.clone()]));
                let change = CodeChange {
                    from,
                    to: to.clone(),
                };
                self.own.changes.code.insert(name.clone(), change);
            }
        }
        Ok(())
    }

    /// Adds what the plan repeats and its own changes may cause again. If a waiting merge and this
    /// plan both change a function, each gives its alias a version that is not known yet.
    fn add_follow_ups(&mut self) {
        let paths = self.paths();
        self.own
            .changes
            .follow_ups
            .extend(self.repeated_events.drain(..));
        for (key, path) in paths.objects.iter().filter(|(_, path)| !path.is_gone) {
            let Some(change) = seal::follow_up(path, self.triggered.contains(key)) else {
                continue;
            };
            if path.is_created
                && change.replacement.is_some()
                && !self.own.changes.objects.contains_key(key)
            {
                let (address, verb, pulls) = (
                    change.address.clone(),
                    "leaves, changes or replaces",
                    self.waiting_pulls(Some(path)),
                );
                self.own
                    .taken_back
                    .extend((!pulls.is_empty()).then_some(TakenBack {
                        address,
                        verb,
                        pulls,
                    }));
            }
            self.own.changes.follow_ups.insert(*key, change);
            // Whose change it is cannot be told, so the reviewer takes it for their own.
            if !path.is_created && !planned::is_output(path.address) {
                let address = |inherited: &Inherited| self.sealer.address(&inherited.address);
                self.own
                    .inherited
                    .retain(|inherited| address(inherited) != path.address);
            }
        }
        let follow_ups = &mut self.own.changes.follow_ups;
        for (key, earlier) in &paths.follow_ups {
            if let Some(&last) = earlier.last() {
                // The plan lacks this read, so it tells nothing of how the way back would read it.
                let takes_back = last.kind == ChangeKind::Read;
                follow_ups.entry(*key).or_insert_with(|| Change {
                    takes_back,
                    ..last.clone()
                });
            }
        }
    }
}
