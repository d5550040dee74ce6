//! Giving a stack the very artifacts that another stack runs.
//!
//! A promotion is of one commit: the stack gets that commit's Terraform together with the code that
//! its source has released at the same commit, pins included.

use super::choice::{Choice, has_same_sources, is_used};
use super::usage::{self, Usage};
use crate::aws::{Access, RoleFailure};
use crate::config::Stack;
use crate::deploy::identity::Identity;
use crate::deploy::{StackContext, commits};
use crate::error::{Error, Result};
use crate::gate::{Refusal, Stop};
use crate::markdown::code;
use crate::name::Name;
use crate::records::entry::HistoryEntry;
use crate::records::history::History;
use crate::records::planned_commits::{self, Fact};
use crate::records::release_log::ReleaseLog;
use crate::records::stored_artifact::{ArtifactRole, StoredArtifact, StoredArtifacts};
use crate::store::Store;

/// The stack that another promotes from.
struct PromotionSource<'a> {
    name: &'a Name,
    identity: Identity,
    store: Store,
    history: History,
    /// The entry of its last deployment, with the code that it has released.
    deployment: HistoryEntry,
}

/// Where a source stands in relation to a commit.
enum Position {
    Behind,
    /// It was made to match the commit. A rollback or a hotfix may have followed.
    Settled,
    /// It needed no apply for the commit, or another branch deploys it.
    Matches,
    /// It has come to this later commit.
    Ahead(String),
}

/// Takes what `source` last applied. Only a function that `source` does not run, and this stack
/// does, comes from the checkout.
pub async fn choose(cx: &StackContext<'_>, source: &Name) -> Result<Choice> {
    let project = &cx.run.project;
    let PromotionSource {
        store, deployment, ..
    } = PromotionSource::open(cx, source).await?;
    let mut theirs = deployment.artifacts;
    let (usage, own) = (usage::of(cx), cx.history.deployed().await?);
    theirs.retain(|name, _| usage.may_use(name));
    let (promoted, provisional): (StoredArtifacts, _) = theirs
        .into_iter()
        .partition(|(_, artifact)| is_used(artifact));
    let mut choice = Choice {
        provisional,
        ..Choice::default()
    };
    for (name, target) in &project.targets {
        if promoted.contains_key(name) || !usage.may_use(name) {
            continue;
        }
        let is_needed = own.get(name).is_some_and(is_used) || matches!(usage, Usage::Named(_));
        if is_needed || !choice.provisional.contains_key(name) {
            choice.provisional.remove(name);
            choice.add_from_checkout(cx, target).await;
        }
    }
    choice.promoted = Some((store, promoted));
    Ok(choice)
}

/// Copies those of `names` that `source` runs into the stack's store.
pub(super) async fn fetch(
    cx: &StackContext<'_>,
    source: &Name,
    names: &[Name],
) -> Result<StoredArtifacts> {
    let PromotionSource {
        store, deployment, ..
    } = PromotionSource::open(cx, source).await?;
    let mut theirs = deployment.artifacts;
    theirs.retain(|name, artifact| names.contains(name) && is_used(artifact));
    let choice = Choice {
        promoted: Some((store, theirs)),
        ..Choice::default()
    };
    choice.fetch(cx).await
}

/// Refuses to plan the checkout unless the stack's source, if it has one, is at the same commit.
pub async fn require_commit(cx: &StackContext<'_>) -> Result<()> {
    let (Some(name), Some(commit)) = (&cx.stack.promote_from, cx.run.commit()) else {
        return Ok(());
    };
    let source = PromotionSource::open(cx, name).await?;
    match source.position(cx, commit).await? {
        Position::Matches => Ok(()),
        Position::Settled => match source.code_of_another_commit(cx, commit) {
            None => Ok(()),
            Some(function) => Err(source.not_there(cx, commit).detail(format!(
                "Its code of `{function}` is neither that commit's nor pinned."
            ))),
        },
        Position::Behind => Err(source.not_there(cx, commit)),
        Position::Ahead(later) => Err(Error::refused(format!(
            "this run is superseded: `{name}` has moved on to a newer commit"
        ))
        .detail(format!(
            "It has the code of {later:.7}, which does not go with the Terraform of {commit:.7}."
        ))
        .help(format!(
            "the run of the branch's newest commit plans `{}`",
            cx.stack.name
        ))),
    }
}

/// Refuses a pull request's plan if it sends the stack other code than its source runs.
pub async fn check_merge(cx: &StackContext<'_>, planned: &StoredArtifacts) -> Result<(), Stop> {
    let is_sent = |artifact: &StoredArtifact| artifact.role == ArtifactRole::Deployed;
    let (Some(name), true) = (&cx.stack.promote_from, planned.values().any(is_sent)) else {
        return Ok(());
    };
    let source = PromotionSource::open(cx, name).await?;
    Ok(source.require_code(planned, is_sent)?)
}

/// Refuses the plan of a commit unless the stack's source has come to that commit, and still runs the
/// plan's code. It may have been rolled back while the plan waited.
pub async fn check_promotion(
    cx: &StackContext<'_>,
    commit: Option<&str>,
    planned: &StoredArtifacts,
) -> Result<(), Stop> {
    let Some(name) = &cx.stack.promote_from else {
        return Ok(());
    };
    let source = PromotionSource::open(cx, name).await?;
    if let Some(commit) = commit
        && let Position::Behind = source.position(cx, commit).await?
    {
        let error = source.not_there(cx, commit);
        return Err(error.detail("Nothing was changed.").into());
    }
    Ok(source.require_code(planned, |artifact| is_used(artifact) && !artifact.pinned)?)
}

impl<'a> PromotionSource<'a> {
    /// Reads the stack's history, with that stack's plan role unless the two share a store.
    async fn open(cx: &StackContext<'_>, name: &'a Name) -> Result<Self> {
        let project = &cx.run.project;
        let read = async {
            let stack = project.stacks.iter().find(|stack| stack.name == *name);
            let stack = stack.ok_or_else(|| Error::usage(format!("there is no stack `{name}`")))?;
            let store = if stack.storage == cx.stack.storage {
                cx.store.clone()
            } else {
                require_trust(cx, stack).await?;
                Store::of_stack(project, stack).await?
            };
            let (identity, history) = Identity::find(project, stack, &store).await?;
            let Some(mut deployment) = history.last_deployment().await? else {
                return Err(Error::new(format!("`{name}` has not been applied yet"))
                    .help(format!("apply `{name}` first")));
            };
            let releases = ReleaseLog::of_stack(stack, &store, &identity.key).await?;
            deployment.artifacts = releases.released(&history, deployment.artifacts).await?;
            Ok(Self {
                name,
                identity,
                store,
                history,
                deployment,
            })
        };
        let headline = format!("cannot promote from `{name}` to `{}`", cx.stack.name);
        read.await.map_err(|error| error.within(headline))
    }

    async fn position(&self, cx: &StackContext<'_>, commit: &str) -> Result<Position> {
        let (theirs, ours) = (self.history.progress().await?, cx.history.progress().await?);
        let our_branch = ours.branch.as_ref();
        let our_branch = our_branch.or(cx.run.workflow.base_branch.as_ref());
        if let (Some(theirs), Some(ours)) = (&theirs.branch, our_branch)
            && theirs != ours
        {
            return Ok(Position::Matches);
        }
        let reached = theirs.reached_commit();
        if reached == Some(commit) && theirs.settled_commit() == reached {
            return Ok(Position::Settled);
        }
        let history = self.history.position();
        let (stack, empty) = (&self.identity.key, Fact::Empty { history });
        if planned_commits::has(&self.store, stack, commit, empty).await? {
            return Ok(Position::Matches);
        }
        let branch = theirs.branch.as_ref().or(our_branch);
        let branch = branch.map_or("HEAD", String::as_str);
        // After a force push, the source has to be brought back to the branch first.
        if let Some(later) = reached.filter(|reached| *reached != commit)
            && commits::holds(cx.run, later, commit).await?
            && commits::holds(cx.run, branch, later).await?
        {
            return Ok(Position::Ahead(later.to_owned()));
        }
        Ok(Position::Behind)
    }

    /// A function to which a plan of some other commit, such as a hotfix's, has given its code.
    fn code_of_another_commit(&self, cx: &StackContext<'_>, commit: &str) -> Option<&Name> {
        let entry = &self.deployment;
        let planned_at = entry.commit.as_deref();
        if entry.checkout.as_deref() == Some(commit)
            && (entry.pull.is_some() || planned_at.is_none_or(|planned| planned == commit))
        {
            return None;
        }
        let targets = &cx.run.project.targets;
        let mut artifacts = entry.artifacts.iter();
        let other = artifacts.find(|(name, artifact)| {
            is_used(artifact)
                && !artifact.pinned
                && targets.contains_key(*name)
                && !has_same_sources(cx, name, artifact)
        });
        other.map(|(name, _)| name)
    }

    /// Refuses if one of the planned artifacts that `counts` is not what the source runs.
    fn require_code(
        &self,
        planned: &StoredArtifacts,
        counts: impl Fn(&StoredArtifact) -> bool,
    ) -> Result<(), Refusal> {
        for (name, ours) in planned.iter().filter(|(_, ours)| counts(ours)) {
            let theirs = self.deployment.artifacts.get(name);
            if theirs.is_some_and(|theirs| is_used(theirs) && theirs.sha256 != ours.sha256) {
                let (name, source) = (name.clone(), self.name.clone());
                return Err(Refusal::NotPromoted { name, source });
            }
        }
        Ok(())
    }

    fn not_there(&self, cx: &StackContext<'_>, commit: &str) -> Error {
        let (source, stack) = (self.name, &cx.stack.name);
        Error::refused(format!("there is nothing to promote to `{stack}` yet"))
            .detail(format!(
                "`{source}` has not been applied at commit {commit:.7}."
            ))
            .help(format!(
                "apply `{source}` at the head of its branch, then plan `{stack}` there"
            ))
    }
}

/// Fails if the job cannot assume the source's plan role. In an environment, it has another subject.
async fn require_trust(cx: &StackContext<'_>, source: &Stack) -> Result<()> {
    match (Access::of(source).check().await, &cx.stack.environment) {
        (Err(RoleFailure::Untrusted(error)), Some(environment)) => Err(error.help(format!(
            "let that role trust the jobs in `{environment}`: add it to `promotes_to` in the bucket stack of `{}`",
            source.name
        ))),
        (checked, _) => Ok(checked?),
    }
}

/// A warning for each artifact that a promotion deploys although `source` has never run it.
pub fn alerts(source: &Name, choice: &Choice, planned: &StoredArtifacts) -> Vec<String> {
    let Some((_, promoted)) = &choice.promoted else {
        return Vec::new();
    };
    let own = planned.iter().filter(|(name, artifact)| {
        artifact.role == ArtifactRole::Deployed && !promoted.contains_key(*name)
    });
    let source = code(source.as_str());
    let alerts = own.map(|(name, _)| {
        let name = code(name.as_str());
        format!("{source} does not run {name}, so its code comes from this commit.")
    });
    alerts.collect()
}
