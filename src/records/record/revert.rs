//! Empty objects whose keys name a commit that no longer has changes which were waiting to be
//! applied. They keep a run for an older commit from applying those. This is a stored format.
//!
//! They are not history entries, because the run that finds such a commit applies nothing and may
//! have only the plan role. A false one can cause a refusal, and nothing else.

use jiff::Timestamp;

use super::FOLDER;
use crate::error::Result;
use crate::name::Name;
use crate::records::history::Progress;
use crate::store::Store;

/// A commit that takes waiting changes back, and when that was found.
pub struct Revert {
    pub commit: String,
    pub time: Timestamp,
}

fn root(store: &Store) -> String {
    store.key(&format!("{FOLDER}reverts/"))
}

/// A note matters only until the stack comes to another commit, which then holds it.
fn folder(store: &Store, stack: &Name, progress: &Progress) -> String {
    let reached = progress.reached.as_ref();
    let reached = reached.map_or("none", |mark| &mark.commit);
    format!("{}{stack}/{reached}/", root(store))
}

pub async fn save(store: &Store, stack: &Name, progress: &Progress, commit: &str) -> Result<()> {
    let key = folder(store, stack, progress) + commit;
    store.put_bytes(&key, Vec::new()).await.map(drop)
}

/// The notes that still matter, newest first.
pub async fn list(store: &Store, stack: &Name, progress: &Progress) -> Result<Vec<Revert>> {
    let folder = folder(store, stack, progress);
    let objects = store.list(&folder).await?.into_iter();
    let mut found = Vec::from_iter(objects.map(|object| Revert {
        commit: object.key[folder.len()..].to_owned(),
        time: object.modified,
    }));
    found.sort_by_key(|one| std::cmp::Reverse(one.time));
    Ok(found)
}

/// The stack that a key is a note of. None for any other key.
pub fn stack_of(store: &Store, key: &str) -> Option<Name> {
    Name::new(key.strip_prefix(&root(store))?.split_once('/')?.0).ok()
}

/// Whether the note with this key still matters.
pub fn is_current(store: &Store, stack: &Name, progress: &Progress, key: &str) -> bool {
    key.starts_with(&folder(store, stack, progress))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stored_note_is_found_from_the_commit_that_the_stack_has_reached() {
        let (store, stack) = (Store::fixture("notes-1"), Name::new("prod").unwrap());
        let stored = store.get("progress.json", 1024).await.unwrap().unwrap();
        let progress: Progress = serde_json::from_slice(&stored).unwrap();
        assert_eq!(progress.diverged[0].pull, Some(1));
        for (progress, digit) in [(progress, "2"), (Progress::default(), "1")] {
            let found = list(&store, &stack, &progress).await.unwrap();
            let commits = Vec::from_iter(found.into_iter().map(|one| one.commit));
            assert_eq!(commits, [digit.repeat(40)]);
        }
    }
}
