//! Records a plan, and gathers what its reviewer should know.

mod explain;

use std::collections::BTreeMap;

use futures_util::future::try_join4;
use tracing::debug;

use super::lacked::{self, Lacked};
use super::merges::{self, Merges, PullPlan};
use super::plan::MadePlan;
use super::timeline::Timeline;
use super::{
    RunContext, StackContext, artifacts, facts, matching, policy, read_comments, release, traces,
};
use crate::digest::Sha256;
use crate::error::Result;
use crate::gate::{self, Base, Inherited, Refusal, ReviewedPlan};
use crate::invoke::StartVerdict;
use crate::log::OrLog as _;
use crate::markdown::code;
use crate::name::Name;
use crate::records::place::DEFAULT_WORKSPACE;
use crate::records::record::{self, Changes, Record, Restore};
use crate::records::stored_artifact::StoredArtifacts;
use crate::records::{roles, storage};

/// What a plan is made for.
#[derive(Default)]
pub struct Purpose {
    /// The pull request whose merge applies the plan. Without one, only the plan's id does.
    pub pull: Option<u64>,
    /// Live code to put back, which Terraform cannot see.
    pub restores: Vec<Restore>,
    /// The functions to release in spite of a pin or a failure.
    pub releases: Vec<Name>,
    /// Whether the command says itself how to go on, so that the plan need not.
    pub has_own_advice: bool,
}

/// A recorded plan, with what its comment says besides the changes. Its texts are Markdown.
#[derive(Default)]
pub struct Proposal {
    /// None for a plan that failed, which gets no record.
    pub id: Option<Sha256>,
    pub(super) plan: Option<ReviewedPlan>,
    pub commit: Option<String>,
    /// Each with its role in the plan.
    pub artifacts: StoredArtifacts,
    /// Set if no review could make the plan pass.
    pub obstacle: Option<Refusal>,
    /// The command line that applies it by its id.
    pub command: Option<String>,
    /// Whether applying it ends a pin or releases a version, which even an empty plan may do.
    pub has_other_work: bool,
    pub alerts: Vec<String>,
    pub notes: Vec<String>,
    pub takes_back: Vec<String>,
    /// The verdicts of the start checks that ran with the plan's settings.
    pub starts: BTreeMap<Name, StartVerdict>,
    pub inherited: Vec<Inherited>,
    /// The plans of the merges in its base that the stack may lack, oldest first.
    pub(super) waiting: Vec<ReviewedPlan>,
}

impl Proposal {
    /// A plan that has been applied, which leaves its reader nothing to decide.
    pub(super) fn of_applied(id: Sha256, timeline: &Timeline, artifacts: &StoredArtifacts) -> Self {
        let destination = timeline.destination.as_ref().map(|to| to.commit.clone());
        Self {
            id: Some(id),
            commit: destination.or(timeline.checkout.clone()),
            artifacts: artifacts.clone(),
            ..Self::default()
        }
    }
}

/// Reads what [`run`] is going to need for the plan of a pull request, while Terraform makes that plan.
/// A failure is met again there.
pub async fn read_ahead(cx: &StackContext<'_>, pull: Option<u64>) {
    let head = cx
        .run
        .workflow
        .pull
        .as_ref()
        .and_then(|event| event.head_sha.as_deref());
    let (Some(number), Some(head)) = (pull, head) else {
        return;
    };
    let waiting = async {
        match (cx.run.base_of(head), &cx.stack.environment) {
            (Some(base), None) => merges::waiting_in(cx, &base).await.map(drop),
            _ => Ok(()),
        }
    };
    let read = try_join4(
        cx.run.pull(number),
        read_comments::plan_on(cx, number),
        cx.salt(),
        waiting,
    );
    read.await.or_log("read ahead");
}

/// Stores the record of a plan.
pub async fn run(
    cx: &StackContext<'_>,
    subject: MadePlan<'_>,
    purpose: Purpose,
) -> Result<Proposal> {
    let (full_plan, mut artifacts) = (subject.full_plan, subject.artifacts.clone());
    roles::assign(full_plan.plan, &mut artifacts)?;
    let matched = matching::check(cx, full_plan, &artifacts).await?;
    let unkept = artifacts::keep_live_code(cx, full_plan.plan, &mut artifacts).await?;
    let with_roles = MadePlan {
        artifacts: &artifacts,
        ..subject
    };
    let releases = release::for_plan(cx, with_roles, purpose.pull, &purpose.releases).await?;
    let releases_any = releases.recorded.values().any(|release| release.shown);
    let head = head_of(cx.run, purpose.pull).await?;
    let (stack, position) = (facts::of_stack(cx).await?, cx.history.position());
    let deployed = cx.history.deployed().await?;
    let is_unpinned = |name| artifacts.get(name).is_some_and(|code| !code.pinned);
    let mut proposal = Proposal {
        has_other_work: releases_any
            || deployed
                .iter()
                .any(|(name, code)| code.pinned && is_unpinned(name)),
        commit: head.commit,
        obstacle: gate::check_alone(full_plan, &stack).err(),
        alerts: artifacts::pin_alerts(&artifacts, &deployed),
        artifacts,
        starts: matched.starts,
        ..Proposal::default()
    };
    proposal.alerts.extend(releases.alerts);
    proposal.notes.extend(releases.notes);
    proposal.alerts.extend(matched.alerts);
    proposal
        .alerts
        .extend(purpose.restores.iter().map(restore_alert));
    proposal.alerts.extend(unkept);
    if let Some(Refusal::Protected(addresses)) = &proposal.obstacle {
        let alert = |address: &String| {
            format!(
                "Apply will refuse this plan: {} is protected.",
                code(address)
            )
        };
        proposal.alerts.extend(addresses.iter().map(alert));
    }
    if full_plan.plan.errored {
        return Ok(proposal);
    }
    let verdict = policy::run(
        cx,
        full_plan,
        &proposal.artifacts,
        subject.source.is_rollback,
    )
    .await?;
    proposal.alerts.extend(verdict.alerts());
    proposal.obstacle = proposal.obstacle.or(verdict.refusal());

    let is_idle = full_plan.plan.is_empty() && purpose.restores.is_empty() && !releases_any;
    let mut pull = purpose.pull;
    // Otherwise, running the plan again would be a way to make a plain re-run apply anything.
    if let Some(number) = pull.take_if(|_number| head.is_merged) {
        debug!("#{number} is merged, so the record does not belong to it");
        let alert = format!("#{number} was merged before this plan, so only its id applies it.");
        proposal.alerts.extend((!is_idle).then_some(alert));
    }
    let base = pull.and_then(|_number| cx.run.base_of(proposal.commit.as_deref()?));
    let (mut waiting, mut behind) = (Merges::default(), Lacked::default());
    // A stack with an environment is planned afresh after the merge, so this is only a preview.
    if pull.is_some() && cx.stack.environment.is_none() {
        if let Some(base) = &base {
            waiting = merges::waiting_in(cx, base).await?;
            let is_below = |merge: &PullPlan| {
                merge
                    .counting()
                    .is_some_and(|plan| plan.is_below(Some(base)))
            };
            waiting.pulls.retain(|merge| !is_below(merge));
        }
        behind = lacked::since(cx, base.as_ref().or(proposal.commit.as_ref()), position).await?;
    }
    let salt = cx.salt().await?;
    let mut own = gate::own_changes(
        full_plan,
        &facts::planned_code(cx, &proposal.artifacts),
        &Base {
            waiting: gate::steps(waiting.plans()),
            lacked: gate::steps(&behind.plans),
            accepts_merged_code: waiting.accept_merged_code(cx).await?,
        },
        &stack,
        Changes::none(salt, &cx.stack.ignore, full_plan.source.is_some()),
        &|name: &Name| traces::may_use(cx.run, cx.stack, name),
    )?;
    artifacts::note_kept_out(&proposal.artifacts, &mut own.changes);
    proposal.waiting = waiting.plans().cloned().collect();
    explain::other_merges(&mut proposal, &own, &behind);
    if pull.is_some() {
        proposal.alerts.extend(explain::second_steps(cx, &own));
    }
    let left_open = explain::left_open(cx, full_plan.plan, &own);
    proposal.notes.extend(left_open);

    let lineage = || full_plan.plan.lineage.known().map(str::to_owned);
    let lineage = cx
        .run
        .known
        .lineages
        .get_now(cx.stack.name.clone(), lineage);
    let workflow = &cx.run.workflow;
    let mut replaces = Vec::new();
    if own.replaces_waiting {
        replaces.extend(waiting.plans().map(|plan| plan.id));
    }
    let record = Record {
        about: record::PlanSubject {
            repository: workflow.repository.clone(),
            repository_id: workflow.repository_id,
            commit: proposal.commit.clone(),
            pull,
            stack: cx.stack.name.clone(),
            workspace: cx.stack.workspace.clone(),
            place: Some(cx.identity.place.clone()),
            lineage,
            base,
            tree: cx.run.tree(),
            mode: subject.source.mode(),
            variables: full_plan.variables(&salt, &cx.stack.ignore),
            has_chosen_code: subject.source.is_rollback,
            planned_at: subject.source.commit.clone(),
            history_of: Some(cx.identity.key.clone()).filter(|key| *key != cx.stack.name),
            history: position,
            artifacts: proposal.artifacts.clone(),
            restores: purpose.restores,
            releases: releases.recorded,
        },
        replaces,
        changes: own.changes,
        caveat: None,
    };
    let id = storage::save(&cx.store, &record).await?;
    let command = format!("lambdaseal apply --plan-id {id}{}", workspace_flags(cx));
    let has_work = !is_idle || proposal.has_other_work;
    if pull.is_none() && has_work && proposal.obstacle.is_none() && !purpose.has_own_advice {
        proposal
            .notes
            .push(format!("To apply this plan: {}", code(&command)));
    }
    (proposal.id, proposal.command) = (Some(id), Some(command));
    proposal.plan = Some(ReviewedPlan {
        id,
        record: record.into(),
        has_begun: false,
    });
    Ok(proposal)
}

/// The commit that a plan is for, and whether its pull request has been merged.
struct Head {
    commit: Option<String>,
    is_merged: bool,
}

/// If GitHub cannot say whether the pull request is merged, this fails rather than guesses.
async fn head_of(run: &RunContext, number: Option<u64>) -> Result<Head> {
    let pull = match number {
        Some(number) => run.pull(number).await?,
        None => None,
    };
    // The event's head is the one that was checked out; the pull request may have moved on.
    let event = run.workflow.pull.as_ref();
    let event = event.filter(|event| Some(event.number) == number);
    let commit = event.and_then(|event| event.head_sha.as_deref());
    let commit = commit.or(pull.as_ref().map(|pull| pull.head_sha.as_str()));
    // A plan that is made after the merge is one of the checkout.
    let is_merged = pull.as_ref().is_some_and(|pull| pull.merged);
    let commit = if is_merged {
        run.commit().or(commit)
    } else {
        commit.or(run.commit())
    };
    Ok(Head {
        commit: commit.map(str::to_owned),
        is_merged,
    })
}

fn restore_alert(restore: &Restore) -> String {
    let (function, live) = (code(&restore.function), code(&restore.live.short()));
    let name = code(restore.artifact.as_str());
    format!("Puts {name} back on {function}, over the code {live} that runs there now.")
}

/// The flags that lead to the stack's workspace, where its config gives it another.
fn workspace_flags(cx: &StackContext<'_>) -> String {
    let (name, workspace) = (&cx.stack.name, cx.identity.place.workspace.as_str());
    let configured = cx
        .run
        .project
        .stacks
        .iter()
        .find(|stack| stack.name == *name);
    let own = configured.map(|stack| stack.workspace.as_deref().unwrap_or(DEFAULT_WORKSPACE));
    match shlex::try_quote(workspace) {
        Ok(quoted) if own.is_some_and(|own| own != workspace) => {
            format!(" --stack {name} --workspace {quoted}")
        }
        _ => String::new(),
    }
}
