//! What evaluation has come across, and the limits on its work.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};

use super::Value;

/// Real configurations stay far below these. Past one, the result is in doubt.
const MOST_STEPS: usize = 20_000_000;
const MOST_DEPTH: usize = 200;
/// The largest value that is worked out, as [`Value::size`] counts it.
const MOST_SIZE: usize = 64_000_000;
/// Making this much of a value counts as a step, which bounds the memory of all values together.
const SIZE_OF_A_STEP: usize = 32;
/// From this size on, remembering a call costs less than making it again.
const LARGE: usize = 4_096;

const TOO_LARGE: &str = "its expressions are too large or too deeply nested to follow";

/// What went into a value, besides its digest.
#[derive(Clone, Debug, Default)]
pub struct EvaluationFindings {
    /// The root variables that were looked at.
    pub variables: BTreeSet<String>,
    /// Why the digest may have missed something, if it may.
    pub doubt: Option<String>,
}

#[derive(Default)]
pub struct Log {
    current: RefCell<EvaluationFindings>,
    steps: Cell<usize>,
    depth: Cell<usize>,
    /// The results of calls with large arguments, by the digest of the call.
    calls: RefCell<HashMap<String, Value>>,
    /// The artifacts that were looked up by name.
    pub artifacts: RefCell<BTreeSet<String>>,
    /// The first reason why the same files and variables may give another plan.
    pub unrepeatable: RefCell<Option<String>>,
}

impl Log {
    /// Runs an evaluation, and returns what that alone came across.
    pub fn watch<T>(&self, evaluate: impl FnOnce() -> T) -> (T, EvaluationFindings) {
        let outer = self.current.take();
        let result = evaluate();
        (result, self.current.replace(outer))
    }

    /// Adds the findings of a value that is used again.
    pub fn add(&self, findings: &EvaluationFindings) {
        let variables = findings.variables.iter().cloned();
        self.current.borrow_mut().variables.extend(variables);
        if let Some(reason) = &findings.doubt {
            self.doubt(reason);
        }
    }

    pub fn variable(&self, name: &str) {
        self.current.borrow_mut().variables.insert(name.to_owned());
    }

    pub fn doubt(&self, reason: &str) {
        let mut current = self.current.borrow_mut();
        current.doubt.get_or_insert_with(|| reason.to_owned());
    }

    pub fn not_repeatable(&self, reason: impl FnOnce() -> String) {
        self.unrepeatable.borrow_mut().get_or_insert_with(reason);
    }

    /// Counts the memory that a value has taken, in bytes.
    pub fn spend(&self, bytes: usize) {
        self.steps.set(self.steps.get() + bytes / SIZE_OF_A_STEP);
    }

    /// Makes a value that may have this size. Past the limit it is unknown instead, and in doubt.
    pub fn within_size(&self, size: usize, make: impl FnOnce() -> Value) -> Value {
        if size > MOST_SIZE {
            return self.past_a_limit();
        }
        make()
    }

    /// Calls a function only once for the same large arguments, as a loop with `keys(map)` in it
    /// would otherwise take the square of the map's size.
    pub fn remembering(
        &self,
        function: &str,
        arguments: &[Value],
        call: impl FnOnce() -> Value,
    ) -> Value {
        let is_large = arguments
            .iter()
            .any(|argument| argument.own_size() >= LARGE);
        let key = is_large.then(|| Value::derived(function, arguments).digest());
        if let Some(earlier) = key
            .as_ref()
            .and_then(|key| self.calls.borrow().get(key).cloned())
        {
            return earlier;
        }
        let result = call();
        self.spend(result.own_size());
        if let Some(key) = key {
            self.calls.borrow_mut().insert(key, result.clone());
        }
        result
    }

    /// The value of what was not worked out, which leaves a doubt.
    pub fn past_a_limit(&self) -> Value {
        self.doubt(TOO_LARGE);
        Value::named("past a limit")
    }

    /// Takes one step deeper. None, and a doubt, if that is past a limit.
    pub fn step<T>(&self, evaluate: impl FnOnce() -> T) -> Option<T> {
        let (steps, depth) = (self.steps.get(), self.depth.get());
        if steps >= MOST_STEPS || depth >= MOST_DEPTH {
            self.doubt(TOO_LARGE);
            return None;
        }
        self.steps.set(steps + 1);
        self.depth.set(depth + 1);
        let result = evaluate();
        self.depth.set(depth);
        Some(result)
    }
}
