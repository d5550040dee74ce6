//! All that happens between finding a record and changing anything.

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::{Checkout, Session};
use crate::aws::lambda::Lambda;
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::github::Pull;
use crate::name::Name;
use crate::recovery::{self, RepairOptions};
use crate::review::gate::{Ticket, placeholder};
use crate::review::history::{self, Entry, Event};
use crate::review::record::Restore;
use crate::review::selection;
use crate::review::stored_artifact::{self, Role, StoredArtifact, StoredArtifacts};
use crate::store::Stored;
use crate::terraform::plan::Plan;
use crate::ui;

const CHECKS_AT_ONCE: usize = 16;

/// What `apply` or `verify` was asked to do.
#[derive(Default)]
pub struct Request {
    pub plan_id: Option<Sha256>,
    pub pr: Option<u64>,
    pub recover: bool,
    pub dry_run: bool,
    pub overwrite_with_placeholder: bool,
}

impl Session<'_> {
    /// Stops at a run that has not finished, or repairs it if asked to.
    pub(super) async fn settle(&self, request: &Request, pull: Option<&Pull>) -> Result<()> {
        let Some(unfinished) = recovery::unfinished(&self.store, self.stack).await? else {
            return Ok(());
        };
        if !request.recover || request.dry_run {
            return Err(unfinished.error());
        }
        let bench = self.init(self.last_handed().await?).await?;
        let options = RepairOptions {
            artifacts_file: Some(bench.artifacts_file.clone()),
            pull: pull.map(|pull| pull.number),
            ..RepairOptions::default()
        };
        recovery::repair(
            &bench.terraform,
            &self.store,
            self.stack,
            self.context,
            &options,
        )
        .await?;
        Ok(())
    }

    /// The artifacts of the last apply that began, however it ended.
    pub async fn last_handed(&self) -> Result<StoredArtifacts> {
        let last = self.history.latest(|entry| Some(entry.artifacts)).await?;
        Ok(last.unwrap_or_default())
    }

    /// The code that applying a record deploys, checked against its hashes.
    pub(super) async fn artifacts_for(
        &self,
        ticket: &Ticket,
        request: &Request,
        checkout: &mut Checkout,
    ) -> Result<StoredArtifacts> {
        let record = ticket.record();
        let sources = match request.plan_id {
            Some(_) => None,
            None => checkout.sources(self)?,
        };
        let mut artifacts = record.artifacts.clone();
        let mut to_build = Vec::new();
        if let Some(sources) = sources {
            let selection =
                selection::select(&artifacts, &self.history.deployed().await?, &sources)?;
            (artifacts, to_build) = (selection.stored, selection.to_build);
        }
        let is_restored = |name: &Name| record.restores.iter().any(|one| one.artifact == *name);
        let is_sent = |name: &Name| {
            let reviewed = record.artifacts.get(name);
            is_restored(name) || reviewed.is_some_and(|one| one.role == Role::Deployed)
        };
        for name in self
            .missing(&artifacts)
            .await?
            .iter()
            .filter(|name| is_sent(name))
        {
            let rebuilt = self.rebuild(name, &artifacts[name]).await?;
            artifacts.insert(name.clone(), rebuilt);
        }
        artifacts.extend(stored_artifact::stored(self.build(&to_build).await?));
        Ok(artifacts)
    }

    /// Fails if an object has other bytes than its key says.
    async fn missing(&self, artifacts: &StoredArtifacts) -> Result<Vec<Name>> {
        let checks = stream::iter(artifacts).map(|(name, artifact)| async move {
            let (Some(key), Some(sha256)) = (&artifact.key, &artifact.sha256) else {
                return Ok(None);
            };
            let store = match artifact.bucket.as_deref() {
                Some(bucket) if Some(bucket) != self.store.bucket() => {
                    self.store.with_bucket(bucket).await?
                }
                _ => self.store.clone(),
            };
            let found: Option<Stored> = store.verify(key, sha256).await?;
            Ok(found.is_none().then(|| name.clone()))
        });
        let found: Result<Vec<_>> = checks.buffered(CHECKS_AT_ONCE).try_collect().await;
        Ok(found?.into_iter().flatten().collect())
    }

    async fn rebuild(&self, name: &Name, lost: &StoredArtifact) -> Result<StoredArtifact> {
        ui::warn(format!(
            "`{name}` {} has gone from the store; building it again",
            lost.short()
        ));
        let built = self.build(std::slice::from_ref(name)).await?.remove(name);
        let built = built
            .filter(|built| built.sha256 == lost.sha256)
            .ok_or_else(|| {
                Error::refused(format!(
                    "the reviewed code of `{name}` has gone from the store"
                ))
                .detail(format!("Building it again does not give {}.", lost.short()))
            })?;
        Ok(StoredArtifact {
            version_id: built.version_id,
            ..lost.clone()
        })
    }

    /// What the gate cannot tell from a plan: the code that is running.
    pub(super) async fn check_live(
        &self,
        plan: &Plan,
        ticket: &Ticket,
        artifacts: &StoredArtifacts,
        request: &Request,
    ) -> Result<()> {
        if !request.overwrite_with_placeholder && artifacts.values().any(|one| one.placeholder) {
            let deployed = self.history.deployed().await?;
            let known: Vec<_> = artifacts.values().chain(deployed.values()).collect();
            placeholder::check(plan, &known).await?;
        }
        for restore in &ticket.record().restores {
            let Restore { function, .. } = restore;
            let live = Lambda::new(None).await?.live_code(function).await?;
            let wanted = artifacts.get(&restore.artifact).and_then(|one| one.sha256);
            if live.is_some_and(|live| live.sha256 != restore.live && Some(live.sha256) != wanted) {
                let message = format!("the code of `{function}` has changed again since the plan");
                return Err(Error::refused(message));
            }
        }
        Ok(())
    }

    pub(super) fn entry(
        &self,
        event: Event,
        ticket: &Ticket,
        artifacts: &StoredArtifacts,
    ) -> Entry {
        Entry {
            version: history::VERSION,
            event,
            plan_id: ticket.id(),
            with: ticket.with().iter().map(|(id, _)| *id).collect(),
            time: Timestamp::now(),
            commit: ticket.record().commit.clone(),
            pull: ticket.record().pull,
            actor: self.context.actor.clone(),
            run_url: self.context.run_url(),
            run_id: self.context.run_id,
            artifacts: artifacts.clone(),
        }
    }

    /// The gate judged by the history that was read, so an entry added since then voids it.
    pub(super) async fn begin(&mut self, entry: &Entry) -> Result<()> {
        if self.history.try_append(entry).await? {
            return Ok(());
        }
        let stack = &self.stack.name;
        Err(Error::unsettled(format!(
            "another apply of `{stack}` ran while this one planned"
        ))
        .detail("Nothing was changed.")
        .help("run this again once that one has ended"))
    }
}
