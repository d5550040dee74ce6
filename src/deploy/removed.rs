//! The stacks that a pull request takes out of the config. No plan covers them, so without a word
//! from here a reviewer would not learn that their resources keep running.

use tracing::debug;

use super::RunContext;
use super::identity::Identity;
use crate::config::{self, Project, Stack};
use crate::error::Result;
use crate::log::OrLog as _;
use crate::name::Name;
use crate::records::history::History;
use crate::records::storage::{self, Loaded};
use crate::store::Store;

pub struct RemovedStack {
    pub name: Name,
    /// What its comment is found by.
    pub label: Name,
    pub left: Left,
}

/// What a removed stack leaves behind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Left {
    /// It was applied, and not destroyed since.
    Resources,
    /// Its last apply destroyed it.
    Nothing,
    /// Its history is empty or cannot be read. It may have been applied by other means.
    Unknown,
    /// This stack has the same state, so it is only the name that changes.
    RenamedTo(Name),
}

/// Compares the config with that of the pull request's base. Where that cannot be had, finds the
/// deployed stacks in the project's store that the config lacks.
pub async fn find(run: &RunContext) -> Result<Vec<RemovedStack>> {
    let project = &run.project;
    if project.file.is_none() {
        return Ok(Vec::new());
    }
    let is_gone = |stack: &Stack| project.stacks.iter().all(|other| other.name != stack.name);
    let mut removed = Vec::new();
    if let Some(base) = base_config(run).await {
        for stack in base.stacks.iter().filter(|stack| is_gone(stack)) {
            let mut stack = stack.clone();
            // Flags and variables may have named the bucket.
            if stack.storage == base.storage {
                stack.storage = project.storage.clone();
            }
            removed.push(describe(run, &base, &stack).await);
        }
    } else if !project.stacks.is_empty() {
        let store = Store::of_project(project).await?;
        for name in storage::salted_stacks(&store).await? {
            let stack = Stack::new(name, project.root.clone(), project.storage.clone());
            if is_gone(&stack) && is_ours(project, &store, &stack).await? {
                let found = describe(run, project, &stack).await;
                removed.extend(Some(found).filter(|found| found.left == Left::Resources));
            }
        }
    }
    Ok(removed)
}

/// The config before the pull request. None unless GitHub's test merge is checked out, since only
/// that tells what the pull request itself changes.
async fn base_config(run: &RunContext) -> Option<Project> {
    let head = run.workflow.pull.as_ref()?.head_sha.as_deref()?;
    config_at(run, &run.base_of(head)?).await
}

/// The labels of the stacks that the config had at a commit, and has no longer.
pub async fn since(run: &RunContext, commit: &str) -> Vec<Name> {
    let Some(earlier) = config_at(run, commit).await else {
        return Vec::new();
    };
    let is_gone = |old: &&Stack| run.project.stacks.iter().all(|now| now.name != old.name);
    let gone = earlier.stacks.iter().filter(is_gone);
    gone.map(|stack| Identity::expected(&earlier, stack).label)
        .collect()
}

async fn config_at(run: &RunContext, commit: &str) -> Option<Project> {
    let file = run.project.file.as_ref()?;
    let path = file.strip_prefix(run.project.repository()).ok()?.to_str()?;
    let text = match run.git.ask(&["show", &format!("{commit}:{path}")]) {
        Some(text) => text,
        None => {
            let client = run.github().or_log("ask GitHub")??;
            let read = client.file(path, commit).await;
            read.or_log("read an earlier config")??
        }
    };
    config::from_text(file, text).or_log("use an earlier config")
}

/// Whether a name in the store is a stack of this config, and not of another folder or workspace.
async fn is_ours(project: &Project, store: &Store, stack: &Stack) -> Result<bool> {
    let last = History::open(store, &stack.name).await?.last().await?;
    let here = Identity::expected(project, stack).place;
    Ok(last.is_some_and(|last| last.place.is_none_or(|place| place == here)))
}

async fn describe(run: &RunContext, base: &Project, stack: &Stack) -> RemovedStack {
    let read = async {
        let store = Store::of_stack(base, stack).await?;
        let (identity, history) = Identity::find(base, stack, &store).await?;
        let (left, lineage) = left_by(&store, &history).await?;
        Result::<_>::Ok((identity.label, left, lineage))
    };
    let read = read.await.or_log("read the history of a removed stack");
    let (label, left, lineage) =
        read.unwrap_or((Identity::expected(base, stack).label, Left::Unknown, None));
    let has_its_lineage =
        |new: &Stack| lineage.is_some() && run.known.lineages.peek(&new.name).flatten() == lineage;
    let is_new = |other: &&Stack| base.stacks.iter().all(|old| old.name != other.name);
    let mut added = run.project.stacks.iter().filter(is_new);
    let successor = added.find(|other| has_same_state(other, stack) || has_its_lineage(other));
    let left = successor.map_or(left, |other| Left::RenamedTo(other.name.clone()));
    debug!("`{}` leaves the config, with {left:?}", stack.name);
    let name = stack.name.clone();
    RemovedStack { name, label, left }
}

fn has_same_state(one: &Stack, other: &Stack) -> bool {
    let backend = |stack: &Stack| (stack.workspace.clone(), stack.backend_config.clone());
    one.dir == other.dir && backend(one) == backend(other) && one.plan_role == other.plan_role
}

/// Also gives the lineage of its state, if that is known.
async fn left_by(store: &Store, history: &History) -> Result<(Left, Option<String>)> {
    let Some(last) = history
        .latest(|entry| entry.is_apply().then_some(entry))
        .await?
    else {
        return Ok((Left::Unknown, None));
    };
    let applied = if last.is_deployment() {
        last.plan_id
    } else {
        None
    };
    let record = match applied {
        Some(id) => storage::load(store, &id).await?,
        None => Loaded::Missing,
    };
    Ok(match record {
        Loaded::Found(record) if record.about.mode == ["-destroy"] => (Left::Nothing, None),
        Loaded::Found(record) => (
            Left::Resources,
            last.lineage.or(record.about.lineage.clone()),
        ),
        _ => (Left::Resources, last.lineage),
    })
}
