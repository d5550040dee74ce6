//! Goes through a plan's objects and its code, and keeps what the base does not explain.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Inherited, OwnChanges};
use crate::error::Result;
use crate::gate::code::PlannedCode;
use crate::gate::difference::Fault;
use crate::gate::end::{EndComparison, replacement_of};
use crate::gate::path::{ObjectPath, Paths, ReviewedStep};
use crate::gate::seal::{self, Sealer};
use crate::gate::stack::StackFacts;
use crate::gate::values::ObjectFinding;
use crate::name::Name;
use crate::records::record::planned::{self, Attribute, PlannedObject, is_output};
use crate::records::record::{
    ChangeKind, CodeChange, Digest, Edit, OldAddress, PROVISIONER, Patterns, RecordedChange,
    RecordedValue, Replacement,
};
use crate::terraform::plan::Action;

/// Finds the plan's own changes and adds them to `own`, which has none yet.
pub(super) fn find<'a>(
    comparison: &'a EndComparison<'a>,
    waiting: &'a [ReviewedStep<'a>],
    own: OwnChanges,
    code: &PlannedCode,
    may_use: &dyn Fn(&Name) -> bool,
) -> Result<OwnChanges> {
    let mut finder = OwnChangeFinder {
        sealer: Sealer::new(comparison),
        comparison,
        waiting,
        repeated: Vec::new(),
        triggered: HashSet::new(),
        shown: HashSet::new(),
        own,
    };
    finder.add_objects()?;
    finder.add_code(code, comparison.values().stack, may_use)?;
    if !finder.own.changes.is_empty() {
        finder.add_follow_ups();
        let ignore = Patterns::new(&finder.own.changes.ignore);
        finder.own.changes.lost_parts = finder.sealer.function_parts(&ignore)?;
    }
    Ok(finder.own)
}

pub(super) struct OwnChangeFinder<'a> {
    comparison: &'a EndComparison<'a>,
    sealer: Sealer<'a>,
    pub(super) waiting: &'a [ReviewedStep<'a>],
    /// The late reads, provider's actions and unknown values that the plan only repeats.
    repeated: Vec<(Digest, RecordedChange)>,
    /// The objects that the plan replaces because another one changes.
    triggered: HashSet<Digest>,
    /// The objects that the plan changes.
    pub(super) shown: HashSet<Digest>,
    pub(super) own: OwnChanges,
}

impl<'a> OwnChangeFinder<'a> {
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
            self.shown.extend(planned.is_effective.then_some(key));
            if planned.reason() == Some("replace_by_triggers") {
                self.triggered.insert(key);
            }
            if planned.is_event() {
                self.add_event(key, &planned, finding.faults.is_empty())?;
                continue;
            }
            if let Some(path) = path {
                self.note_inherited(&planned, path, &finding);
            }
            if finding.faults.is_empty() && start == key {
                self.add_unknown_again(key, &planned, path)?;
                continue;
            }
            let moved_away = if start == key { None } else { moved };
            let moved_from = moved_away.map(|(_, address)| OldAddress {
                key: start,
                address: match path {
                    Some(path) => path.address.to_owned(),
                    None => self.sealer.address(address),
                },
            });
            let mut change = self.change(planned, path, &finding)?;
            change.moved_from = moved_from;
            if let Some(path) = path
                && moved.is_none()
            {
                // The plan shows the destroy of what a waiting merge moves under its old address.
                change.takes_back |= change.address != path.address;
                path.address.clone_into(&mut change.address);
            }
            self.add(key, change, path);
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

    /// Lets a value follow that a waiting revert read from the state, and that is unknown by now.
    fn add_unknown_again(
        &mut self,
        key: Digest,
        planned: &PlannedObject<'_>,
        path: Option<&ObjectPath<'_>>,
    ) -> Result<()> {
        let was_read = |name: &&str| {
            path.and_then(|path| path.end(name)?)
                .is_some_and(|end| end.from_state && end.input.is_some())
        };
        let unknown = planned
            .attributes
            .iter()
            .filter(|(_, value)| !value.after().is_known());
        let names: BTreeSet<&str> = unknown
            .map(|(name, _)| name.as_str())
            .filter(was_read)
            .collect();
        if !names.is_empty() {
            self.repeated
                .push((key, self.sealer.update(planned, path, &names, None)?));
        }
        Ok(())
    }

    fn add_event(
        &mut self,
        key: Digest,
        planned: &PlannedObject<'_>,
        is_repeated: bool,
    ) -> Result<()> {
        let kind = match planned.action {
            Action::Read => ChangeKind::Read,
            _ => ChangeKind::Invoke,
        };
        let change = self.sealer.create(planned, kind)?;
        let changes = &mut self.own.changes;
        match kind {
            _ if is_repeated => self.repeated.push((key, change)),
            ChangeKind::Read => drop(changes.follow_ups.insert(key, change)),
            _ => drop(changes.objects.insert(key, change)),
        }
        Ok(())
    }

    /// An object's own change: from the values that waiting merges leave, to those that the plan
    /// ends with.
    fn change(
        &mut self,
        mut planned: PlannedObject<'_>,
        path: Option<&ObjectPath<'_>>,
        finding: &ObjectFinding,
    ) -> Result<RecordedChange> {
        let exists = path.map_or(planned.action != Action::Create, |path| !path.is_gone);
        let shown = replacement_of(planned.action);
        let mut change = if !planned.remains() {
            self.sealer.removal(&planned, path)
        } else if !exists && !planned.is_output() {
            RecordedChange {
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
            if let Some(path) = path {
                self.note_overwritten(&planned, path, &names);
            }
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
            let withdrawn = RecordedChange {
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
            let mut change = RecordedChange::new(path.address.to_owned(), kind);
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
        self.own.changes.follow_ups.extend(self.repeated.drain(..));
        for (key, path) in paths.objects.iter().filter(|(_, path)| !path.is_gone) {
            let Some(change) = seal::follow_up(path, self.triggered.contains(key)) else {
                continue;
            };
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
                follow_ups.entry(*key).or_insert_with(|| RecordedChange {
                    takes_back,
                    ..last.clone()
                });
            }
        }
        self.note_follow_ups(paths);
    }
}
