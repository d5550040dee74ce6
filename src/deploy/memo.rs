//! Remembers what a run has read, so that it reads each thing once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::OnceCell;

use crate::error::Result;

/// Values by key. Callers that ask for one key at the same time share one read.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// The value for a key, which `read` gives the first time. A failure is not remembered.
    pub async fn get(&self, key: K, read: impl AsyncFnOnce() -> Result<V>) -> Result<V> {
        let cell = self.cells().entry(key).or_default().clone();
        cell.get_or_try_init(|| read()).await.cloned()
    }

    /// Like [`Self::get`], for a value that takes no waiting.
    pub fn get_now(&self, key: K, make: impl FnOnce() -> V) -> V {
        let cell = self.cells().entry(key).or_default().clone();
        cell.get().cloned().unwrap_or_else(|| {
            let value = make();
            // If another caller was quicker, its value is an equal one.
            drop(cell.set(value.clone()));
            value
        })
    }

    /// The value for a key, if it has been read.
    pub fn peek(&self, key: &K) -> Option<V> {
        self.cells().get(key)?.get().cloned()
    }

    pub fn set(&self, key: K, value: V) {
        self.cells().insert(key, Arc::new(value.into()));
    }

    /// Makes the next caller read the value again.
    pub fn forget(&self, key: &K) {
        self.cells().remove(key);
    }

    fn cells(&self) -> MutexGuard<'_, HashMap<K, Arc<OnceCell<V>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
