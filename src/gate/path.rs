//! Rule 1: the changes of the merges that an apply covers must follow from each other.
//!
//! Each must start where the last one ended, or end there too. If #1 takes the memory from 128 to
//! 256 and #2 from 256 to 512, its **path** is 128, 256, 512. If #2 takes it from 128 to 256 too,
//! the path is 128, 256. If #2 takes it from 128 to 512, the two conflict.

use std::collections::BTreeMap;

use super::action::ObjectAction;
use super::difference::{Difference, Fault};
use crate::digest::Sha256;
use crate::name::Name;
use crate::records::record::planned::{VALUE, is_entry, is_output};
use crate::records::record::{
    ChangeKind, Changes, CodeChange, Digest, Edit, Input, RecordedChange, RecordedCode,
    RecordedValue, Replacement,
};

/// One reviewed plan's part in an apply.
#[derive(Clone, Copy)]
pub struct ReviewedStep<'a> {
    pub changes: &'a Changes,
    pub author: Author,
    /// Whether an apply of it has begun before, so that some of it may be done.
    pub has_begun: bool,
}

/// Whose plan a step is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    Pull(u64),
    Rollback,
    /// A plan that belongs to no pull request.
    Plan(Sha256),
}

impl Author {
    pub fn pull(self) -> Option<u64> {
        match self {
            Self::Pull(number) => Some(number),
            Self::Rollback | Self::Plan(_) => None,
        }
    }
}

/// Where some steps take each object and each function's code.
#[derive(Default)]
pub(super) struct Paths<'a> {
    pub objects: BTreeMap<Digest, ObjectPath<'a>>,
    pub code: BTreeMap<&'a Name, CodePath<'a>>,
    /// The changes that may follow from the reviewed ones but need not, oldest first. A provider's
    /// action is among them.
    pub follow_ups: BTreeMap<Digest, Vec<&'a RecordedChange>>,
    /// The provider's actions that must run.
    pub invocations: BTreeMap<Digest, &'a RecordedChange>,
    /// The aliases, permissions and the like that Lambda may have deleted along with a replaced
    /// function.
    pub lost_parts: BTreeMap<Digest, &'a RecordedChange>,
    pub conflicts: Vec<Difference>,
    /// Whether the code may be any that the merges add up to, as with `merged_code = "build"`.
    pub accepts_merged_code: bool,
}

/// All that the steps do at one address.
#[derive(Clone, Default)]
pub(super) struct ObjectPath<'a> {
    pub address: &'a str,
    /// The values that each attribute goes through. None is null or empty.
    pub attributes: BTreeMap<&'a str, Vec<Option<&'a RecordedValue>>>,
    pub kept: BTreeMap<&'a str, &'a RecordedValue>,
    /// Whether no object is left at the end.
    pub is_gone: bool,
    /// Whether there is no object at some point.
    pub may_be_absent: bool,
    /// Whether a step creates it, so that an attribute with no path ends null.
    pub is_created: bool,
    /// Whether the first step removes it, so that an attribute with no path starts null.
    pub starts_whole: bool,
    pub removals: Vec<&'a RecordedChange>,
    pub replacements: Vec<Replacement>,
    /// The replacement that has to be made.
    pub replaced_by: Option<&'a RecordedChange>,
    /// Whether an apply of that replacement has begun.
    pub may_be_replaced: bool,
    pub provisioners: Option<&'a Input>,
    /// The addresses that it has had before.
    pub origins: Vec<Digest>,
    pub moved_to: Option<Digest>,
    pub import: Option<Digest>,
    pub authors: Vec<Author>,
    pub has_begun: bool,
}

pub(super) struct CodePath<'a> {
    /// Never empty.
    pub all: Vec<&'a RecordedCode>,
    /// Whether the record says which code the function had before.
    pub has_start: bool,
}

/// Joins steps, which are given oldest first. Where two conflict, the later one counts.
pub(super) fn compose<'a>(steps: &[ReviewedStep<'a>], accepts_merged_code: bool) -> Paths<'a> {
    let mut paths = Paths {
        accepts_merged_code,
        ..Paths::default()
    };
    for step in steps {
        for (key, change) in &step.changes.objects {
            paths.add(*key, change, step);
        }
        for (name, change) in &step.changes.code {
            paths.add_code(name, change);
        }
        for (key, change) in &step.changes.follow_ups {
            paths.follow_ups.entry(*key).or_default().push(change);
        }
        if step.has_begun {
            let parts = step.changes.lost_parts.iter();
            paths
                .lost_parts
                .extend(parts.map(|(key, part)| (*key, part)));
        }
    }
    paths
}

impl<'a> Paths<'a> {
    /// Where the object that is at an address now ends up.
    pub fn destination(&self, mut key: Digest) -> Digest {
        // An object that is moved back and forth visits no address twice on the way out.
        for _ in 0..self.objects.len() {
            match self.objects.get(&key).and_then(|path| path.moved_to) {
                Some(next) => key = next,
                None => break,
            }
        }
        key
    }

    fn add(&mut self, key: Digest, change: &'a RecordedChange, step: &ReviewedStep<'a>) {
        if change.kind == ChangeKind::Invoke {
            self.follow_ups.entry(key).or_default().push(change);
            if change.takes_back || step.has_begun {
                self.invocations.remove(&key);
            } else {
                self.invocations.insert(key, change);
            }
            return;
        }
        let mut follows = self.relocate(key, change, step);
        let is_first = !self.objects.contains_key(&key);
        let path = self.objects.entry(key).or_default();
        follows &= path.add(change, is_first);
        path.note(step);
        if change.replacement.is_some_and(Replacement::is_shown) {
            path.may_be_replaced = step.has_begun;
        }
        let mut conflict = |attribute| {
            self.conflicts.push(Difference::at(
                key,
                &change.address,
                attribute,
                Fault::Conflict,
            ));
        };
        if !follows {
            conflict(None);
        }
        let was_gone = path.is_gone;
        for name in path.add_values(change) {
            if follows && !(was_gone && change.removes()) {
                conflict(Some(name));
            }
        }
        path.is_gone = change.removes();
    }

    /// Carries a path to an object's new address. False if it has left the old one by another way,
    /// or if the new one is taken.
    fn relocate(
        &mut self,
        key: Digest,
        change: &'a RecordedChange,
        step: &ReviewedStep<'a>,
    ) -> bool {
        let Some(old) = &change.moved_from else {
            return true;
        };
        let target = self.objects.get(&key);
        if change.kind == ChangeKind::Create
            || target.is_some_and(|new| new.origins.contains(&old.key))
        {
            self.objects.entry(key).or_default().origins.push(old.key);
            return true;
        }
        let is_free = target.is_none_or(|new| new.is_gone);
        let source = self.objects.entry(old.key).or_default();
        let mut moved = source.clone();
        moved.origins.push(old.key);
        moved.may_be_absent = true;
        (source.address, source.moved_to) = (&old.address, Some(key));
        (source.is_gone, source.may_be_absent) = (true, true);
        source.note(step);
        for values in source.attributes.values_mut() {
            values.push(None);
        }
        let was_there = !moved.is_gone;
        self.objects.insert(key, moved);
        is_free && was_there
    }

    fn add_code(&mut self, name: &'a Name, change: &'a CodeChange) {
        let starts = change.from.iter().flatten();
        let Some(path) = self.code.get_mut(name) else {
            let all = starts.chain([&change.to]).collect();
            let has_start = change.from.is_some();
            self.code.insert(name, CodePath { all, has_start });
            return;
        };
        let mut ends = starts.chain([&change.to]);
        if !self.accepts_merged_code && !ends.any(|code| code.is_same(path.end())) {
            self.conflicts
                .push(Difference::in_code(name, Fault::Conflict));
        }
        path.all.push(&change.to);
    }
}

impl<'a> CodePath<'a> {
    pub fn end(&self) -> &'a RecordedCode {
        self.all[self.all.len() - 1]
    }
}

impl<'a> ObjectPath<'a> {
    /// The value that an attribute ends with. `None` means that no step has the attribute, and
    /// `Some(None)` that it ends null or empty.
    pub fn end(&self, name: &str) -> Option<Option<&'a RecordedValue>> {
        match self.attributes.get(name) {
            Some(values) => values.last().copied(),
            None => self.is_created.then_some(None),
        }
    }

    /// The overall effect of the steps.
    pub fn action(&self) -> ObjectAction {
        match self.removals.last() {
            Some(last) if self.is_gone && last.kind == ChangeKind::Forget => ObjectAction::Forget,
            Some(_) if self.is_gone => ObjectAction::Delete,
            _ if self.is_gone => ObjectAction::MoveAway,
            _ if self.is_created => ObjectAction::Create,
            _ if self.replaced_by.is_some() => ObjectAction::Replace,
            _ if self.import.is_some() || !self.origins.is_empty() => ObjectAction::MoveOrImport,
            _ => ObjectAction::Update,
        }
    }

    fn note(&mut self, step: &ReviewedStep<'a>) {
        self.has_begun |= step.has_begun;
        if !self.authors.contains(&step.author) {
            self.authors.push(step.author);
        }
    }

    /// Adds a change to the path, apart from its values. False if it needs an object where there is
    /// none, or the reverse.
    fn add(&mut self, change: &'a RecordedChange, is_first: bool) -> bool {
        let is_free = is_first
            || self.is_gone
            || (self.authors.is_empty() && change.kind == ChangeKind::Create);
        let follows = match change.kind {
            ChangeKind::Create => is_free || self.is_created_as(change),
            _ if change.import.is_some() => is_free || self.import == change.import,
            _ if change.removes() => self.moved_to.is_none(),
            _ => !self.is_gone,
        };
        self.address = &change.address;
        self.starts_whole |= is_first && change.removes();
        self.may_be_absent |= change.kind != ChangeKind::Update || change.import.is_some();
        self.import = change.import.or(self.import);
        if change.kind == ChangeKind::Create {
            // A destroy and then a create may come to one replacement.
            let is_destroyed = self.is_gone
                && self
                    .removals
                    .iter()
                    .any(|removal| removal.kind == ChangeKind::Delete);
            self.replacements
                .extend((is_destroyed && !change.takes_back).then_some(Replacement::Possible));
            (self.is_created, self.moved_to) = (true, None);
        }
        if change.removes() {
            self.removals.push(change);
            self.replaced_by = None;
        }
        if change.runs_provisioners() {
            self.provisioners = change.provisioners.as_ref();
        }
        self.replacements.extend(change.replacement);
        match change.replacement {
            Some(Replacement::Withdrawn) => self.replaced_by = None,
            Some(shown) if shown.is_shown() => self.replaced_by = Some(change),
            _ => {}
        }
        let kept = change.kept.iter();
        self.kept
            .extend(kept.map(|(name, value)| (name.as_str(), value)));
        follows
    }

    /// Whether an earlier step has made the very object that a change creates.
    fn is_created_as(&self, change: &RecordedChange) -> bool {
        let ends_there = |(name, edit): (&String, &Edit)| {
            let end = self.end(name).flatten();
            is_same(end, edit.to.as_ref()) || is_computed(end) || is_computed(edit.to.as_ref())
        };
        self.is_created && change.attributes.iter().all(ends_there)
    }

    /// Extends the path of each attribute, and returns those at which the change conflicts.
    fn add_values(&mut self, change: &'a RecordedChange) -> Vec<&'a str> {
        const UNSET: &Edit = &Edit {
            from: None,
            to: None,
        };
        let edits = change.attributes.iter();
        let mut edits: BTreeMap<&str, &Edit> = edits.map(|(name, edit)| (&**name, edit)).collect();
        if change.removes() {
            for name in self.attributes.keys() {
                edits.entry(name).or_insert(UNSET);
            }
        }
        // The whole value of an output says all that its entries do.
        if is_output(&change.address)
            && (edits.contains_key(VALUE) || self.attributes.contains_key(VALUE))
        {
            edits.retain(|name, _| !is_entry(name));
            self.attributes.retain(|name, _| !is_entry(name));
        }
        let mut conflicts = Vec::new();
        for (name, edit) in edits {
            let (from, to) = (edit.from.as_ref(), edit.to.as_ref());
            let end = self.end(name).unwrap_or(from);
            let values = self.attributes.entry(name).or_insert_with(|| vec![end]);
            if !is_same(end, from) && !is_computed(end) {
                // What the provider works out gives way to a value that another plan writes.
                if is_computed(to) || (is_same(end, to) && !change.removes()) {
                    continue;
                }
                conflicts.push(name);
            }
            values.push(to);
        }
        conflicts
    }
}

fn is_same(one: Option<&RecordedValue>, other: Option<&RecordedValue>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.is_same(other),
        (one, other) => one.is_none() && other.is_none(),
    }
}

fn is_computed(value: Option<&RecordedValue>) -> bool {
    value.is_some_and(RecordedValue::is_computed)
}
