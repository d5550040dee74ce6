//! Empty objects whose keys say which record is for which head of a pull request. They only help
//! to warn open pull requests; the gate never reads them. This is a stored format.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;

use super::record::PlanSubject;
use super::storage::FOLDER;
use crate::digest::Sha256;
use crate::error::Result;
use crate::name::Name;
use crate::store::Store;

/// Added to a pointer's key for the object that says that its pull request has been warned.
const MARKED: &str = ".stale";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub pull: u64,
    pub head: String,
    /// How many entries the stack's history had, which orders the plans of one head.
    history: usize,
    pub id: Sha256,
}

impl Pointer {
    /// None for a record that belongs to no pull request.
    pub fn to(id: Sha256, record: &PlanSubject) -> Option<Self> {
        Some(Self {
            pull: record.pull?,
            head: record.commit.clone()?,
            history: record.history,
            id,
        })
    }

    /// Reads a key of the store, with whether it is the mark. None for any other key.
    pub fn parse(store: &Store, key: &str) -> Option<(Self, bool)> {
        let (_, file) = key.strip_prefix(&root(store))?.split_once('/')?;
        Self::from_file(file)
    }

    fn from_file(file: &str) -> Option<(Self, bool)> {
        let plain = file.strip_suffix(MARKED);
        let [pull, head, history, id] = plain.unwrap_or(file).split('-').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let pointer = Self {
            pull: pull.parse().ok()?,
            head: head.to_owned(),
            history: history.parse().ok()?,
            id: Sha256::from_hex(id)?,
        };
        Some((pointer, plain.is_some()))
    }

    fn file(&self) -> String {
        format!(
            "{:08}-{}-{:08}-{}",
            self.pull, self.head, self.history, self.id
        )
    }

    fn key(&self, store: &Store, stack: &Name) -> String {
        format!("{}{stack}/{}", root(store), self.file())
    }
}

fn root(store: &Store) -> String {
    store.key(&format!("{FOLDER}pulls/"))
}

pub async fn save(store: &Store, stack: &Name, pointer: &Pointer) -> Result<()> {
    store
        .put_bytes(&pointer.key(store, stack), Vec::new())
        .await
        .map(drop)
}

/// Notes that the pull request has been told that this plan is stale.
pub async fn mark(store: &Store, stack: &Name, pointer: &Pointer) -> Result<()> {
    store
        .put_bytes(&(pointer.key(store, stack) + MARKED), Vec::new())
        .await
        .map(drop)
}

/// The pointers of these pull requests and their neighbours, oldest first, each with whether it is
/// marked. One listing covers a hundred numbers.
pub async fn list(
    store: &Store,
    stack: &Name,
    pulls: impl Iterator<Item = u64>,
) -> Result<Vec<(Pointer, bool)>> {
    let hundreds: BTreeSet<u64> = pulls.map(|number| number / 100).collect();
    let listings = hundreds.iter().map(async |hundred| {
        store
            .list(&format!("{}{stack}/{hundred:06}", root(store)))
            .await
    });
    let objects = try_join_all(listings).await?.concat();
    let keys: BTreeSet<&str> = objects.iter().map(|object| object.key.as_str()).collect();
    let mut found = Vec::new();
    for object in &objects {
        if let Some((pointer, false)) = Pointer::parse(store, &object.key) {
            let is_marked = keys.contains(&*format!("{}{MARKED}", object.key));
            found.push(((pointer.history, object.modified), (pointer, is_marked)));
        }
    }
    found.sort_by_key(|(order, _)| *order);
    Ok(found.into_iter().map(|(_, found)| found).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn stored_pointers_are_found_with_their_marks() {
        let (store, stack) = (Store::fixture("notes-1"), Name::new("prod").unwrap());
        let found = list(&store, &stack, [1].into_iter()).await.unwrap();
        let found = found
            .iter()
            .map(|(pointer, is_marked)| (pointer.id.short(), *is_marked));
        assert_eq!(
            Vec::from_iter(found),
            [("e1174e1".into(), true), ("7f2091d".into(), false)]
        );
    }

    #[test]
    fn a_pointer_is_read_back_from_its_name() {
        let id = Sha256::of("plan");
        let file = format!("00000041-9fceb02-00000007-{id}");
        let (pointer, is_mark) = Pointer::from_file(&file).unwrap();
        assert_eq!(
            (pointer.pull, &*pointer.head, pointer.id, is_mark),
            (41, "9fceb02", id, false)
        );
        assert_eq!(pointer.file(), file);
        assert_eq!(
            Pointer::from_file(&format!("{file}.stale")),
            Some((pointer, true))
        );
        assert_eq!(Pointer::from_file("00000041-9fceb02"), None);
    }
}
