//! Plans that set or end pins. They change that code and what follows from it, and nothing else.

use std::collections::HashMap;

use tracing::debug;

use super::StackContext;
use super::artifacts::{self, PinChanges};
use super::plan::{self, Locking, PlanOutcome};
use super::worktree::Worktree;
use crate::config::Stack;
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::records::history::HistoryEntry;
use crate::records::record::Record;
use crate::records::stored_artifact::{self, Role, StoredArtifacts};
use crate::terraform::plan::{Plan, ResourceChange};
use crate::ui;

/// Where a rollback's Terraform files come from, and what it is limited to.
#[derive(Default)]
pub struct Rollback {
    /// None if they are the checkout's, whatever that is.
    pub commit: Option<String>,
    /// None if the checkout has them.
    tree: Option<Worktree>,
    targets: Vec<String>,
}

impl Rollback {
    fn at(cx: &StackContext<'_>, commit: &str) -> Result<Self> {
        let mut rollback = Self {
            commit: Some(commit.to_owned()),
            ..Self::default()
        };
        if cx.run.commit() != Some(commit) {
            let tree = Worktree::at(cx.run, commit).and_then(|tree| {
                match tree.locate(cx.stack).dir.is_dir() {
                    true => Ok(tree),
                    false => Err(Error::new("The stack was in another folder then.")),
                }
            });
            rollback.tree = Some(tree.map_err(|error| {
                error.within(format!(
                    "cannot use the Terraform files of commit {commit:.7}"
                ))
            })?);
        }
        Ok(rollback)
    }

    /// The stack as the tool is to see it.
    pub fn applied_to(&self, stack: &Stack) -> Stack {
        let mut stack = self
            .tree
            .as_ref()
            .map_or_else(|| stack.clone(), |tree| tree.locate(stack));
        stack.plan_args.extend(
            self.targets
                .iter()
                .map(|address| format!("-target={address}")),
        );
        stack
    }
}

/// Plans a change of pins, from the Terraform files that the stack last matched.
pub async fn plan(cx: &mut StackContext<'_>, changes: &PinChanges<'_>) -> Result<PlanOutcome> {
    let mut current = cx.history.deployed().await?;
    changes.check(cx, &current)?;
    let is_deployed = |name| {
        current
            .get(name)
            .is_some_and(|one| one.role != Role::Unused)
    };
    let has_them_all = changes.names().all(is_deployed);
    if current.is_empty() {
        current = artifacts::from_package_step(cx)?;
    }
    begin(cx, has_them_all, &mut current).await?;
    let chosen = changes.artifacts(cx, &current).await?;
    plan_only(cx, current, chosen, Locking::NoLock).await
}

/// Plans a refused rollback again, over whatever has been deployed since.
pub(super) async fn plan_again(
    cx: &mut StackContext<'_>,
    record: &Record,
    locking: Locking,
) -> Result<PlanOutcome> {
    let (mut current, mut chosen) = (cx.history.deployed().await?, record.artifacts.clone());
    for (name, artifact) in &record.artifacts {
        current
            .entry(name.clone())
            .or_insert_with(|| artifact.clone());
    }
    chosen.retain(|_, one| one.role == Role::Deployed);
    begin(cx, record.planned_at.is_some(), &mut current).await?;
    plan_only(cx, current, chosen, locking).await
}

/// Makes the plans that follow use the same Terraform files as a recorded rollback did.
pub(super) fn repeat(cx: &mut StackContext<'_>, record: &Record) -> Result<()> {
    if record.rollback {
        let at = record
            .planned_at
            .as_ref()
            .map(|commit| Rollback::at(cx, commit));
        let help = "give the job the repository's `origin` and a token, or plan the rollback again";
        let rollback = at
            .transpose()
            .map_err(|error| error.help(help))?
            .unwrap_or_default();
        cx.rollback = Some(rollback);
    }
    Ok(())
}

/// Chooses the Terraform files, and completes `current` for them.
async fn begin(
    cx: &mut StackContext<'_>,
    goes_back: bool,
    current: &mut StoredArtifacts,
) -> Result<()> {
    let commit = match goes_back {
        true => last_matched(cx).await?,
        false => None,
    };
    let earlier = commit.and_then(|commit| {
        let found = Rollback::at(cx, &commit).inspect_err(|error| {
            ui::warn(
                error
                    .clone()
                    .detail("The checkout's own files are planned instead."),
            );
        });
        found.ok()
    });
    if earlier.is_none() && goes_back {
        // The checkout's files may name functions that the stack does not have yet.
        let new = cx
            .run
            .project
            .targets
            .keys()
            .filter(|name| !current.contains_key(*name));
        let built = artifacts::build(cx, &Vec::from_iter(new.cloned())).await;
        current.extend(stored_artifact::stored(
            built
                .inspect_err(|error| ui::warn(error))
                .unwrap_or_default(),
        ));
    }
    cx.rollback = Some(earlier.unwrap_or_default());
    let stack = plan::init(cx, current.clone()).await?;
    match stack.terraform.state().await? {
        Some(state) => artifacts::follow_state(cx, &state, current).await,
        None => Ok(()),
    }
}

/// The last commit that the stack was made to match.
async fn last_matched(cx: &StackContext<'_>) -> Result<Option<String>> {
    if let Some(settled) = cx.history.progress().await?.settled {
        return Ok(Some(settled.commit));
    }
    // An entry of version 1 has the pull request's head, and not the commit that it was merged as.
    let applied = |entry: HistoryEntry| entry.is_deployment().then_some((entry.pull, entry.commit));
    let Some((pull, commit)) = cx.history.latest(applied).await? else {
        return Ok(None);
    };
    let pull = match pull {
        Some(number) => cx
            .run
            .pull(number)
            .await
            .or_log("find the last merge")
            .flatten(),
        None => None,
    };
    Ok(pull.and_then(|pull| pull.merge_commit_sha).or(commit))
}

/// Plans `chosen` in the place of `current`, without the changes that would be planned anyway.
async fn plan_only(
    cx: &mut StackContext<'_>,
    current: StoredArtifacts,
    chosen: StoredArtifacts,
    locking: Locking,
) -> Result<PlanOutcome> {
    let mut wanted = current.clone();
    wanted.extend(chosen);
    let mut planned = plan::run(cx, wanted.clone(), locking).await?;
    if planned.saved.plan.effective().nth(1).is_none()
        && planned
            .artifacts()
            .values()
            .any(|one| one.role == Role::Deployed)
    {
        return Ok(planned);
    }
    debug!("planning without the pins, to see which changes are theirs");
    let anyway = plan::run(cx, current, locking).await?;
    let (own, others) = caused_by_pins(&planned.saved.plan, &anyway.saved.plan);
    if own.is_empty() && others > 0 {
        return Err(
            Error::new(format!("that code changes nothing on `{}`", cx.stack.name))
                .detail("The stack runs it already, or does not use it.")
                .help("`lambdaseal history` lists the hashes that were applied"),
        );
    }
    if others == 0 {
        planned.stack = plan::init(cx, planned.artifacts().clone()).await?;
        return Ok(planned);
    }
    ui::note(format!(
        "The plan is limited with `-target`, because {others} of its changes are not the rollback's"
    ));
    cx.rollback.get_or_insert_default().targets = own;
    plan::run(cx, wanted, locking).await
}

/// The addresses whose change is not the one in `anyway`, and how many other changes there are.
fn caused_by_pins(planned: &Plan, anyway: &Plan) -> (Vec<String>, usize) {
    fn result(one: &ResourceChange) -> (&[String], &str, &str) {
        let change = &one.change;
        (
            &change.actions,
            change.after.text(),
            change.after_unknown.text(),
        )
    }
    let anyway: HashMap<_, _> = anyway
        .effective()
        .map(|one| ((&one.address, &one.deposed), result(one)))
        .collect();
    let resources = planned.effective().filter(|one| one.mode != "data");
    let (others, own): (Vec<_>, Vec<_>) =
        resources.partition(|one| anyway.get(&(&one.address, &one.deposed)) == Some(&result(one)));
    (
        own.iter().map(|one| one.address.clone()).collect(),
        others.len(),
    )
}
