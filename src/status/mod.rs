//! What each stack runs, and what is waiting to reach it.

pub mod packages;
mod table;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

pub use self::table::text;
use crate::config::Stack;
use crate::deploy::artifacts::is_used;
use crate::deploy::{RunContext, StackContext, commits};
use crate::digest::Sha256;
use crate::error::Result;
use crate::name::Name;
use crate::records::entry::HistoryEntry;
use crate::records::release::ReleaseState;
use crate::release::served::{self, Served};
use crate::ui;

/// One stack, as `status --json` prints it. What is of its last apply is None before the first.
#[derive(Default, Serialize)]
pub struct StackStatus {
    /// The commit that was checked out for the last apply.
    commit: Option<String>,
    pr: Option<u64>,
    time: Option<Timestamp>,
    /// `applied`, `unhealthy`, `failed`, `verified` or `unfinished`.
    outcome: Option<&'static str>,
    actor: Option<String>,
    run_url: Option<String>,
    plan_id: Option<Sha256>,
    /// The newest commit that the stack was found to match, also where that took no apply.
    settled_commit: Option<String>,
    environment: Option<String>,
    /// The stack whose code this one should come to run.
    follows: Option<Name>,
    artifacts: BTreeMap<Name, Live>,
    /// What each alias serves, as Lambda says now.
    aliases: Vec<Served>,
    /// The functions whose newest version has not been released: `pending`, `failed`, `held_back` or `pinned`.
    unreleased: BTreeMap<Name, &'static str>,
    waiting: WaitingChanges,
}

/// An artifact that the last successful apply left in use, or that a release has kept in its place.
#[derive(Serialize)]
struct Live {
    sha256: Sha256,
    pinned: bool,
    key: Option<String>,
    image_uri: Option<String>,
}

#[derive(Default, Serialize)]
struct WaitingChanges {
    /// The artifacts for which the stack that this one follows runs other code.
    artifacts: Vec<Name>,
    /// The pull requests merged since the settled commit, oldest first. None without GitHub.
    prs: Option<Vec<u64>>,
}

/// Reads a stack's history. [`note_waiting`] fills in which code is waiting.
pub async fn read(run: &RunContext, stack: &Stack) -> Result<StackStatus> {
    let cx = StackContext::open(run, stack).await?;
    let history = &cx.history;
    let aliases = history
        .last()
        .await?
        .map(|last| last.aliases)
        .unwrap_or_default();
    let reading = served::read(cx.store.access(), &aliases, &history.deployed().await?).await;
    reading.errors.iter().for_each(ui::warn);
    let unreleased = cx
        .releases
        .standings()
        .into_iter()
        .filter_map(|(name, standing)| {
            let state = match standing.state {
                ReleaseState::Released => return None,
                ReleaseState::Pending { .. } => "pending",
                ReleaseState::Failed { .. } => "failed",
                ReleaseState::HeldBack { .. } => "held_back",
                ReleaseState::Pinned => "pinned",
            };
            Some((name, state))
        });
    let settled_commit = history.progress().await?.settled.map(|mark| mark.commit);
    let last = history.last_apply().await?;
    Ok(StackStatus {
        waiting: WaitingChanges {
            prs: merged_since(run, settled_commit.as_deref()).await,
            artifacts: Vec::new(),
        },
        artifacts: live(&cx).await?,
        aliases: reading.aliases,
        unreleased: unreleased.collect(),
        environment: stack.environment.clone(),
        settled_commit,
        ..last.map(of_apply).unwrap_or_default()
    })
}

async fn live(cx: &StackContext<'_>) -> Result<BTreeMap<Name, Live>> {
    let deployed = cx
        .releases
        .served(&cx.history, cx.history.deployed().await?)
        .await?
        .into_iter();
    let artifacts = deployed
        .filter(|(_, code)| is_used(code))
        .map(|(name, code)| {
            let live = Live {
                sha256: code.sha256,
                pinned: code.pinned,
                key: code.key().map(str::to_owned),
                image_uri: code.image_uri().map(str::to_owned),
            };
            (name, live)
        });
    Ok(artifacts.collect())
}

fn of_apply(entry: HistoryEntry) -> StackStatus {
    StackStatus {
        commit: entry.checkout.or(entry.commit),
        pr: entry.pull,
        time: Some(entry.time),
        outcome: Some(entry.event.outcome()),
        actor: entry.actor,
        run_url: entry.run_url,
        plan_id: entry.plan_id,
        ..StackStatus::default()
    }
}

/// The rest of the status is worth having even if GitHub does not answer.
async fn merged_since(run: &RunContext, settled: Option<&str>) -> Option<Vec<u64>> {
    let range = commits::merged_between(run, settled?, run.commit()?).await;
    let range = range.map_err(|error| ui::warn(error.within("cannot list what is waiting")));
    Some(range.ok()??.pulls().rev().collect())
}

/// Notes for each of `stacks` which code is waiting to reach it. The stacks just before them are
/// read for that, if they are not among them.
pub async fn note_waiting(
    run: &RunContext,
    stacks: &[Stack],
    all: &mut BTreeMap<Name, StackStatus>,
) {
    let is_listed = |name: &Name| stacks.iter().any(|stack| stack.name == *name);
    let is_earlier = |name: &Name| stacks.iter().any(|stack| stack.after.contains(name));
    let others = run.project.stacks.iter();
    for other in others.filter(|stack| is_earlier(&stack.name) && !is_listed(&stack.name)) {
        let read = async { live(&StackContext::open(run, other).await?).await };
        match read.await {
            Ok(artifacts) => all.entry(other.name.clone()).or_default().artifacts = artifacts,
            Err(error) => ui::warn(error.within(format!("cannot compare with `{}`", other.name))),
        }
    }
    compare(stacks, all);
    all.retain(|name, _| is_listed(name));
}

/// Notes for each stack which code differs from that of the stack it follows: the one that it
/// promotes from, or else the last in its `after` that runs any of the same functions.
fn compare(stacks: &[Stack], all: &mut BTreeMap<Name, StackStatus>) {
    for stack in stacks {
        let Some(own) = all.get(&stack.name) else {
            continue;
        };
        let mut earlier = stack.after.iter().rev();
        let sharing =
            earlier.find(|name| all.get(*name).is_some_and(|other| own.shares_with(other)));
        let follows = stack.promote_from.as_ref().or(sharing);
        let theirs = follows.and_then(|name| all.get(name));
        let differing = theirs.iter().flat_map(|theirs| &theirs.artifacts);
        let differing = differing.filter(|(name, theirs)| match own.artifacts.get(*name) {
            Some(own) => own.sha256 != theirs.sha256,
            None => stack.promote_from.is_some(),
        });
        let differing = differing.map(|(name, _)| name.clone()).collect();
        all.entry(stack.name.clone()).and_modify(|own| {
            (own.follows, own.waiting.artifacts) = (follows.cloned(), differing);
        });
    }
}

impl StackStatus {
    fn shares_with(&self, other: &Self) -> bool {
        let mut names = self.artifacts.keys();
        names.any(|name| other.artifacts.contains_key(name))
    }
}
