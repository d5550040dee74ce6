//! What the gate knows of a stack, besides the values in its state.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::name::Name;
use crate::records::entry::Resolved;
use crate::records::record::{Digest, Input, Patterns, RecordedCode, Salt};

/// A stack as it is now.
#[derive(Clone, Default)]
pub struct StackFacts {
    /// The code that each function may run: what was deployed, and what a failed apply tried.
    pub running: BTreeMap<Name, Vec<Running>>,
    pub resolved: Resolved,
    /// The patterns of what must not be destroyed.
    pub protect: Vec<String>,
}

#[derive(Clone)]
pub struct Running {
    pub code: RecordedCode,
    pub is_pinned: bool,
}

/// An attribute that is written in the configuration and was unknown at review.
pub struct Unknown {
    pub key: Digest,
    pub attribute: String,
    pub input: Input,
    /// The value that it has before the apply.
    pub before: Digest,
}

impl StackFacts {
    /// Whether `protect` covers an address. A move must not carry an object out from under its pattern.
    pub(super) fn protects(&self, address: &str, moved_from: Option<&str>) -> bool {
        let patterns = Patterns::new(&self.protect);
        patterns.cover(address) || moved_from.is_some_and(|old| patterns.cover(old))
    }

    pub(super) fn running(&self, name: &Name) -> &[Running] {
        self.running.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether an apply made this very value from the unknown's inputs.
    ///
    /// Say that a plan showed an alias going from version 3 to "known after apply". Version 4 is that
    /// value if an apply of the same expression left 4 there, and not if someone set it by hand.
    pub(super) fn is_result(
        &self,
        at: (Digest, &str),
        input: &Input,
        now: &Value,
        salt: &Salt,
    ) -> bool {
        let noted = self.resolved.get(&slot(at, salt));
        noted.is_some_and(|noted| {
            [Some(now), None]
                .map(|value| result(input, value, salt))
                .contains(noted)
        })
    }
}

impl Unknown {
    /// Records the value that the apply gave it. Without a value, as after `verify`, any value
    /// counts.
    pub fn resolve(&self, value: Option<&Value>, salt: &Salt, resolved: &mut Resolved) {
        let slot = slot((self.key, &self.attribute), salt);
        resolved.insert(slot, result(&self.input, value, salt));
    }
}

/// The key under which an attribute's result is recorded.
pub(super) fn slot((key, attribute): (Digest, &str), salt: &Salt) -> Digest {
    salt.value(&json!([key, attribute]))
}

fn result(input: &Input, value: Option<&Value>, salt: &Salt) -> Digest {
    let value = value.map(|value| salt.value(value));
    salt.value(&json!([input.identity(), value]))
}
