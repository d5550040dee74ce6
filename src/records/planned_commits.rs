//! Empty objects whose keys say at which commits a stack with an environment has been planned.
//!
//! The job that plans such a stack may not write its history, so it leaves these. This is a stored
//! format.

use super::storage::FOLDER;
use crate::error::Result;
use crate::name::Name;
use crate::store::Store;

/// What is known of the plan of one commit.
#[derive(Clone, Copy)]
pub enum Fact {
    Begun,
    /// It had nothing to change, when the stack's history had this many entries.
    Empty {
        history: usize,
    },
}

pub async fn save(store: &Store, stack: &Name, commit: &str, fact: Fact) -> Result<()> {
    let key = key(store, stack, commit, fact);
    store.put_bytes(&key, Vec::new()).await.map(drop)
}

pub async fn has(store: &Store, stack: &Name, commit: &str, fact: Fact) -> Result<bool> {
    let key = key(store, stack, commit, fact);
    Ok(store.head(&key).await?.is_some())
}

/// Whether a key of the store is one of these.
pub fn is_key(store: &Store, key: &str) -> bool {
    key.starts_with(&root(store))
}

fn root(store: &Store) -> String {
    store.key(&format!("{FOLDER}commits/"))
}

fn key(store: &Store, stack: &Name, commit: &str, fact: Fact) -> String {
    let root = root(store);
    match fact {
        Fact::Begun => format!("{root}{stack}/{commit}"),
        Fact::Empty { history } => format!("{root}{stack}/{commit}-{history:08}.empty"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn stored_facts_are_found_for_their_commit_and_history_alone() {
        let store = Store::fixture("planned-commits-1");
        let stack = Name::new("prod").unwrap();
        let has = async |digit: &str, fact| {
            let found = has(&store, &stack, &digit.repeat(40), fact).await;
            found.unwrap()
        };
        assert!(has("a", Fact::Begun).await);
        assert!(has("a", Fact::Empty { history: 2 }).await);
        assert!(!has("a", Fact::Empty { history: 3 }).await);
        assert!(!has("b", Fact::Begun).await);
    }
}
