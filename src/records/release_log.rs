//! A stack's release log: numbered entries, each of which says where all its releases stand.
//!
//! It lies in the history's folder, so only the apply role can write it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::history::History;
use super::release::{ReleaseState, Standings};
use super::stored_artifact::{StoredArtifact, StoredArtifacts};
use super::{numbered, versioned};
use crate::config::Stack;
use crate::error::{Error, Result};
use crate::name::Name;
use crate::store::Store;

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;

/// One entry. This is a stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ReleaseEntry {
    pub time: Timestamp,
    pub actor: Option<String>,
    pub run_url: Option<String>,
    /// The functions whose aliases a rollback has just moved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rolled_back: Vec<Name>,
    pub standings: Standings,
}

pub struct ReleaseLog {
    store: Store,
    folder: String,
    /// The number of the last entry that this run knows, and what it says.
    last: Mutex<(usize, Standings)>,
}

impl ReleaseLog {
    /// The log as far as the stack's config bears it out. `key` names the stack's history.
    ///
    /// A function whose `release` table has gone, or names another alias, starts afresh. A stack with
    /// no such table makes no request.
    pub async fn of_stack(stack: &Stack, store: &Store, key: &Name) -> Result<Self> {
        if stack.releases.is_empty() {
            return Ok(Self::unread(store, key));
        }
        let log = Self::open(store, key).await?;
        log.last().1.retain(|name, standing| {
            stack
                .releases
                .get(name)
                .is_some_and(|release| release.alias == standing.alias)
        });
        Ok(log)
    }

    fn unread(store: &Store, stack: &Name) -> Self {
        Self {
            store: store.clone(),
            folder: store.key(&format!("_history/{stack}/releases/")),
            last: Mutex::default(),
        }
    }

    pub async fn open(store: &Store, stack: &Name) -> Result<Self> {
        let log = Self::unread(store, stack);
        let number = numbered::last(store, &log.folder).await?;
        if number > 0 {
            let standings = log.entry(number).await?.standings;
            *log.last() = (number, standings);
        }
        Ok(log)
    }

    /// The number of the last entry.
    pub fn position(&self) -> usize {
        self.last().0
    }

    pub fn standings(&self) -> Standings {
        self.last().1.clone()
    }

    pub async fn entry(&self, number: usize) -> Result<ReleaseEntry> {
        let key = numbered::key(&self.folder, number);
        let place = self.store.locate(&key);
        let bytes = self.store.get(&key, MAX_BYTES).await?.ok_or_else(|| {
            Error::new(format!("`{place}` is missing from the stack's release log"))
                .help("restore it, and keep lifecycle rules off `_history/`")
        })?;
        versioned::read(&bytes, VERSION, &place)
    }

    /// Adds an entry. It fails if another run has added one since the log was read.
    pub async fn append(&self, entry: ReleaseEntry) -> Result<()> {
        let number = self.position() + 1;
        let bytes = versioned::write_as(VERSION, &entry)?;
        if !self
            .store
            .claim(&numbered::key(&self.folder, number), bytes)
            .await?
        {
            return Err(overtaken());
        }
        *self.last() = (number, entry.standings);
        Ok(())
    }

    /// Fails if another run has added an entry since the log was read.
    pub async fn require_unchanged(&self) -> Result<()> {
        let next = numbered::key(&self.folder, self.position() + 1);
        match self.store.head(&next).await? {
            Some(_) => Err(overtaken()),
            None => Ok(()),
        }
    }

    /// Puts the code that callers get in the place of what Terraform was given, where an alias has
    /// been kept from that.
    pub async fn served(
        &self,
        history: &History,
        artifacts: StoredArtifacts,
    ) -> Result<StoredArtifacts> {
        let mut standings = self.standings();
        standings.retain(|_, standing| standing.alias.is_some());
        with_released_code(&standings, history, artifacts).await
    }

    /// Like [`Self::served`], and also for a function without an alias, whose failed code is live.
    pub async fn released(
        &self,
        history: &History,
        artifacts: StoredArtifacts,
    ) -> Result<StoredArtifacts> {
        with_released_code(&self.standings(), history, artifacts).await
    }

    fn last(&self) -> MutexGuard<'_, (usize, Standings)> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The older code counts as pinned, since it stands in place of the commit's.
async fn with_released_code(
    standings: &Standings,
    history: &History,
    mut artifacts: StoredArtifacts,
) -> Result<StoredArtifacts> {
    for (name, standing) in standings {
        let (Some(artifact), Some(sha256)) = (artifacts.get_mut(name), standing.released_code())
        else {
            continue;
        };
        if standing.state == ReleaseState::Released || artifact.sha256 == sha256 {
            continue;
        }
        // Code that no apply has sent is known by its hash alone.
        let released = history.artifact(name, sha256).await?;
        let released =
            released.unwrap_or_else(|| artifact.with_other_code(sha256, history.store(), name));
        *artifact = StoredArtifact {
            pinned: true,
            role: artifact.role,
            ..StoredArtifact::new(released)
        };
    }
    Ok(artifacts)
}

fn overtaken() -> Error {
    Error::unsettled("another run has released or rolled back this stack in the meantime")
        .help("see `lambdaseal status`, then run this again")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_log_of_version_1_opens() {
        let [stack, orders] = ["prod", "orders"].map(|name| Name::new(name).unwrap());
        let log = ReleaseLog::open(&Store::fixture("releases-1"), &stack)
            .await
            .unwrap();
        let mut states = Vec::new();
        for number in 1..=log.position() {
            let standing = log
                .entry(number)
                .await
                .unwrap()
                .standings
                .remove(&orders)
                .unwrap();
            states.push(serde_json::json!(standing.state)["state"].clone());
        }
        states.dedup();
        let expected = [
            "pending", "released", "pending", "failed", "pending", "released", "pending",
            "released", "pinned",
        ];
        assert_eq!(states, expected);
        let standing = &log.standings()[&orders];
        assert_eq!(standing.last_released().unwrap().version, "3");
        assert_eq!(standing.failed_code.len(), 1);
    }
}
