//! Notes what a reviewer needs besides Terraform's plan: whose each change is, and what is taken back.

use std::collections::BTreeSet;

use super::finder::OwnChangeFinder;
use super::{Effect, Inherited, TakenBack};
use crate::gate::path::{ObjectPath, Paths, ReviewedStep};
use crate::gate::values::ObjectFinding;
use crate::records::record::planned::{PlannedObject, is_entry, is_output};
use crate::records::record::{ChangeKind, Digest, RecordedChange, Replacement};

impl OwnChangeFinder<'_> {
    /// Keeps an own change, and names it if the plan does not show it.
    pub(super) fn add(
        &mut self,
        key: Digest,
        change: RecordedChange,
        path: Option<&ObjectPath<'_>>,
    ) {
        if change.takes_back {
            let effect = match (change.kind, change.replacement) {
                (ChangeKind::Delete, _) => Effect::Destroys,
                (ChangeKind::Create, _) => Effect::Creates,
                (_, Some(Replacement::Withdrawn)) => Effect::Replaces,
                (_, Some(_)) => Effect::MayReplace,
                (_, None) => Effect::Changes,
            };
            let taken_back = TakenBack::new(&change.address, effect, self.waiting_pulls(path));
            self.own.taken_back.push(taken_back);
        }
        self.own.changes.objects.insert(key, change);
    }

    /// Names the maps, lists and texts that a waiting merge and this plan both change. The plan starts
    /// from the state, so it does not show the loss of an entry that only that merge adds.
    pub(super) fn note_overwritten(
        &mut self,
        planned: &PlannedObject<'_>,
        path: &ObjectPath<'_>,
        names: &BTreeSet<&str>,
    ) {
        let pulls = self.waiting_pulls(Some(path));
        if pulls.is_empty() || path.is_created || planned.is_output() {
            return;
        }
        for &name in names {
            let theirs = path.end(name).flatten();
            if let Some((theirs, ours)) = theirs.zip(planned.attributes.get(name))
                && !theirs.is_computed()
                && ours.changes()
                && !(ours.after().value.is_number() || ours.after().value.is_boolean())
            {
                let address = format!("{}.{name}", path.address);
                let taken_back = TakenBack::new(&address, Effect::Overwrites, pulls.clone());
                self.own.taken_back.push(taken_back);
            }
        }
    }

    /// Names what may follow from the own changes, where the plan does not show it in that form.
    pub(super) fn note_follow_ups(&mut self, paths: &Paths<'_>) {
        let changes = &self.own.changes;
        for (key, change) in &changes.follow_ups {
            let is_created = paths.objects.get(key).is_some_and(|path| path.is_created);
            let is_shown =
                self.shown.contains(key) && !(change.replacement.is_some() && is_created);
            let is_update = change.kind == ChangeKind::Update && !is_output(&change.address);
            if is_shown || !is_update || changes.objects.contains_key(key) {
                continue;
            }
            let has_it = |step: &&ReviewedStep<'_>| {
                step.changes.touch(*key) || step.changes.follow_ups.contains_key(key)
            };
            let steps = self.waiting.iter().filter(has_it);
            let pulls: Vec<u64> = steps.filter_map(|step| step.author.pull()).collect();
            let effect = match change.replacement {
                Some(_) => Effect::MayChangeOrReplace,
                None => Effect::MayChange,
            };
            if !pulls.is_empty() {
                let taken_back = TakenBack::new(&change.address, effect, pulls);
                self.own.taken_back.push(taken_back);
            }
        }
    }

    pub(super) fn waiting_pulls(&self, path: Option<&ObjectPath<'_>>) -> Vec<u64> {
        let authors = path.iter().flat_map(|path| &path.authors);
        let waiting =
            authors.filter(|author| self.waiting.iter().any(|step| step.author == **author));
        waiting.filter_map(|author| author.pull()).collect()
    }

    /// Names a change of the plan, or those of its attributes, that a waiting merge has made.
    pub(super) fn note_inherited(
        &mut self,
        planned: &PlannedObject<'_>,
        path: &ObjectPath<'_>,
        finding: &ObjectFinding,
    ) {
        let pulls = self.waiting_pulls(Some(path));
        if !planned.is_effective || pulls.is_empty() {
            return;
        }
        let mut attributes = Vec::new();
        if !finding.faults.is_empty() && planned.remains() && !path.is_gone {
            for (name, value) in &planned.attributes {
                let mut own = finding.faults.iter().flat_map(|(own, _)| own);
                let end = path.end(name);
                let is_theirs = end.is_some_and(|end| end.is_none_or(|end| end.shape.is_known()));
                if value.changes() && is_theirs && !is_entry(name) && own.all(|own| own != name) {
                    attributes.push(name.clone());
                }
            }
        }
        if finding.faults.is_empty() || !attributes.is_empty() {
            self.own.inherited.push(Inherited {
                address: planned.address.clone(),
                pulls,
                attributes,
            });
        }
    }
}

impl TakenBack {
    fn new(address: &str, effect: Effect, pulls: Vec<u64>) -> Self {
        Self {
            address: address.to_owned(),
            effect,
            pulls,
        }
    }
}
