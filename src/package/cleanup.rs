//! Deleting a build's temporary files while the run goes on. An install has thousands of them.

use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;

static UNDER_WAY: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

/// Drops the owner of temporary files on another thread.
pub(super) fn start(owner: impl Send + 'static) {
    in_background(move || drop(owner));
}

/// Runs work that holds temporary files on another thread.
pub(super) fn in_background(work: impl FnOnce() + Send + 'static) {
    let thread = std::thread::spawn(work);
    let mut all = UNDER_WAY.lock().unwrap_or_else(PoisonError::into_inner);
    all.push(thread);
}

/// Waits until all the files are gone. Call it before the process ends.
pub fn finish() {
    let mut all = UNDER_WAY.lock().unwrap_or_else(PoisonError::into_inner);
    for thread in all.drain(..) {
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
}
