//! Joins, in memory, the records of pull requests that were merged in one push.

use serde_json::value::{RawValue, to_raw_value};

use super::planned::is_entry;
use super::{Record, parse};
use crate::review::stored_artifact::Role;

impl Record {
    /// Adds what an earlier pull request was shown, where this one has no say.
    pub fn absorb(&mut self, earlier: Self) {
        for (name, theirs) in earlier.artifacts {
            let ours = self.artifacts.get(&name);
            if ours.is_none_or(|ours| ours.role != Role::Deployed && theirs.role == Role::Deployed)
            {
                self.artifacts.insert(name, theirs);
            }
        }
        for (key, theirs) in earlier.reviewed.changes {
            let entry = self.reviewed.changes.entry(key);
            let entry = entry.and_modify(|ours| {
                if let Some(both) = joined_output(ours, &theirs) {
                    *ours = both;
                }
            });
            entry.or_insert(theirs);
        }
        for (key, theirs) in earlier.reviewed.function_parts {
            self.reviewed.function_parts.entry(key).or_insert(theirs);
        }
    }
}

/// None unless both update entries of an output that is a map.
fn joined_output(ours: &RawValue, theirs: &RawValue) -> Option<Box<RawValue>> {
    let by_key = |json| {
        parse(json)
            .ok()
            .filter(|one| one.names().any(|name| is_entry(name)))
    };
    let (mut ours, mut theirs) = (by_key(ours)?, by_key(theirs)?);
    for name in ours.names() {
        theirs.before.remove(name);
        theirs.after.remove(name);
    }
    ours.before.extend(theirs.before);
    ours.after.extend(theirs.after);
    ours.hidden = ours.hidden.or(theirs.hidden);
    to_raw_value(&ours).ok()
}
