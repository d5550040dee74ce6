//! The one cache type: it remembers what a run has read or made, so that each thing is done once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::error::Result;

/// Values by key. Callers that ask for one key at the same time share one read.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<Slot<V>>>>);

struct Slot<V> {
    value: OnceLock<V>,
    /// Held by the task that is reading the value.
    turn: tokio::sync::Mutex<()>,
}

impl<V> Slot<V> {
    fn new(value: OnceLock<V>) -> Arc<Self> {
        let turn = tokio::sync::Mutex::new(());
        Arc::new(Self { value, turn })
    }
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// The value for a key, which `read` gives the first time. A failure is not remembered.
    pub async fn get(&self, key: K, read: impl AsyncFnOnce() -> Result<V>) -> Result<V> {
        let slot = self.slot(key);
        let _turn = slot.turn.lock().await;
        if let Some(value) = slot.value.get() {
            return Ok(value.clone());
        }
        let value = read().await?;
        Ok(slot.value.get_or_init(|| value).clone())
    }

    /// Like [`Self::get`], for a value that a thread makes. Other threads that want it wait.
    pub fn get_now(&self, key: K, make: impl FnOnce() -> V) -> V {
        self.slot(key).value.get_or_init(make).clone()
    }

    /// The value for a key, if it has been read.
    pub fn peek(&self, key: &K) -> Option<V> {
        self.slots().get(key)?.value.get().cloned()
    }

    pub fn set(&self, key: K, value: V) {
        self.slots().insert(key, Slot::new(value.into()));
    }

    /// Makes the next caller read the value again.
    pub fn forget(&self, key: &K) {
        self.slots().remove(key);
    }

    fn slot(&self, key: K) -> Arc<Slot<V>> {
        let empty = || Slot::new(OnceLock::new());
        self.slots().entry(key).or_insert_with(empty).clone()
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<K, Arc<Slot<V>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
