//! Notes what a reviewer needs besides Terraform's plan: whose each change is, and what is taken back.

use std::collections::{BTreeSet, HashSet};

use super::finder::Finder;
use super::{Inherited, TakenBack};
use crate::gate::path::{Author, ObjectPath, Paths, Step};
use crate::gate::values::Finding;
use crate::records::record::planned::{Planned, is_entry, is_output};
use crate::records::record::{Change, ChangeKind, Digest, Replacement};

impl Finder<'_> {
    /// Keeps an own change, and names it if the plan does not show it.
    pub(super) fn add(&mut self, key: Digest, change: Change, path: Option<&ObjectPath<'_>>) {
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
    pub(super) fn note_overwritten(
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

    /// Names what may follow from the own changes, where the plan does not show it in that form.
    pub(super) fn note_follow_ups(&mut self, paths: &Paths<'_>, shown: &HashSet<Digest>) {
        for (key, change) in &self.own.changes.follow_ups {
            let path = paths.objects.get(key);
            let is_shown = shown.contains(key)
                && !(change.replacement.is_some() && path.is_some_and(|path| path.is_created));
            if is_shown
                || change.kind != ChangeKind::Update
                || is_output(&change.address)
                || self.own.changes.objects.contains_key(key)
            {
                continue;
            }
            let has_it = |step: &&Step<'_>| {
                step.changes.touch(*key) || step.changes.follow_ups.contains_key(key)
            };
            let pulls = self
                .waiting
                .iter()
                .filter(has_it)
                .filter_map(|step| match step.author {
                    Author::Pull(number) => Some(number),
                    Author::Rollback | Author::Plan(_) => None,
                });
            let (address, pulls): (_, Vec<u64>) = (change.address.clone(), pulls.collect());
            let verb = if change.replacement.is_some() {
                "leaves, changes or replaces"
            } else {
                "leaves or changes"
            };
            self.own
                .taken_back
                .extend((!pulls.is_empty()).then_some(TakenBack {
                    address,
                    verb,
                    pulls,
                }));
        }
    }

    pub(super) fn waiting_pulls(&self, path: Option<&ObjectPath<'_>>) -> Vec<u64> {
        let authors = path.iter().flat_map(|path| &path.authors);
        let waiting =
            authors.filter(|author| self.waiting.iter().any(|step| step.author == **author));
        let pulls = waiting.filter_map(|author| match author {
            Author::Pull(number) => Some(*number),
            Author::Rollback | Author::Plan(_) => None,
        });
        pulls.collect()
    }

    pub(super) fn note_inherited(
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
}
