//! Recording a plan, and gathering what its reviewer should know.

use tracing::debug;

use super::{RunContext, StackContext, artifacts, catch_up};
use crate::error::Result;
use crate::gate;
use crate::markdown::code;
use crate::records::place::DEFAULT_WORKSPACE;
use crate::records::record::seal::{self, FullPlan, Unseen};
use crate::records::record::{self, Record, Restore};
use crate::records::roles;
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::report::code_diff::{self, Built, CodeReport};
use crate::report::render::PlanView;
use crate::{text, ui};

/// A note names this many things and counts the rest.
const NAMED: usize = 12;

/// What a plan is made for.
#[derive(Default)]
pub struct Purpose {
    /// The pull request whose merge applies the plan. Without one, only the plan's id does.
    pub pull: Option<u64>,
    /// Live code to put back, which Terraform cannot see.
    pub restores: Vec<Restore>,
}

/// A recorded plan's id, with what its comment says besides the changes.
#[derive(Default)]
pub struct Proposal {
    /// None for a plan that failed, which gets no record.
    pub id: Option<String>,
    pub commit: Option<String>,
    pub alerts: Vec<String>,
    pub notes: Vec<String>,
    pub code: CodeReport,
}

impl Proposal {
    pub fn report<'a>(&'a self, cx: &'a StackContext<'_>, full_plan: FullPlan<'a>) -> PlanView<'a> {
        PlanView {
            stack: &cx.identity.label,
            plan: full_plan.plan,
            secrets: full_plan.secrets,
            plan_id: self.id.as_deref(),
            commit: self.commit.as_deref(),
            run_url: cx.run.workflow.run_url(),
            alerts: self.alerts.clone(),
            notes: self.notes.clone(),
            code: Some(&self.code),
            inherited: &[],
        }
    }
}

/// Stores the record of a plan.
pub async fn run(
    cx: &StackContext<'_>,
    full_plan: FullPlan<'_>,
    mut artifacts: StoredArtifacts,
    purpose: Purpose,
) -> Result<Proposal> {
    roles::assign(full_plan.plan, &mut artifacts)?;
    let head = head_of(cx.run, purpose.pull).await?;
    let mut alerts = artifacts::pin_alerts(&artifacts, &cx.history.deployed().await?);
    alerts.extend(purpose.restores.iter().map(restore_alert));
    let protected = gate::protected(full_plan, &cx.stack.protect).into_iter();
    alerts.extend(protected.map(|address| {
        format!(
            "Apply will refuse this plan: {} is protected.",
            code(&address)
        )
    }));
    let mut proposal = Proposal {
        id: None,
        commit: head.commit,
        alerts,
        notes: Vec::new(),
        code: code_report(cx, full_plan, &artifacts).await,
    };
    if full_plan.plan.errored {
        return Ok(proposal);
    }

    let (record, unseen) = seal(cx, full_plan, artifacts).await?;
    let is_idle = full_plan.plan.is_empty() && purpose.restores.is_empty();
    let mut pull = purpose.pull;
    // Otherwise, running the plan again would be a way to make a plain re-run apply anything.
    if let Some(number) = pull.take_if(|_| head.is_merged) {
        debug!("#{number} is merged, so the record does not belong to it");
        let alert = format!("#{number} was merged before this plan, so only its id applies it.");
        proposal.alerts.extend((!is_idle).then_some(alert));
    }
    let record = Record {
        commit: proposal.commit.clone(),
        pull,
        base: pull.and_then(|_| base_of(cx.run, proposal.commit.as_deref()?)),
        restores: purpose.restores,
        ..record
    };
    let id = record::save(&cx.store, &record).await?.to_string();
    if let Some(base) = record.base.as_deref().filter(|_| is_idle) {
        proposal.alerts.extend(waiting_alert(cx, base).await);
    }

    let notes = [
        note(
            "Not known until apply, so not fully reviewed:",
            &unseen.values,
        ),
        note(
            "Provisioners, which a plan does not show, may run for",
            &unseen.provisioned,
        ),
        note("Apply will accept any value for", &cx.stack.ignore),
    ];
    proposal.notes.extend(notes.into_iter().flatten());
    if record.pull.is_none() && !is_idle {
        let command = code(&apply_command(cx, &id));
        proposal
            .notes
            .push(format!("To apply this plan: {command}"));
    }
    proposal.id = Some(id);
    Ok(proposal)
}

/// The record of a plan of the checkout that belongs to no pull request.
pub(super) async fn seal(
    cx: &StackContext<'_>,
    full_plan: FullPlan<'_>,
    artifacts: StoredArtifacts,
) -> Result<(Record, Unseen)> {
    let salt = record::salt(&cx.store, &cx.identity.key).await?;
    let (reviewed, unseen) = seal::seal(full_plan, salt, &cx.stack.ignore)?;
    let record = Record {
        version: record::VERSION,
        repository: cx.run.workflow.repository.clone(),
        commit: cx.run.commit().map(str::to_owned),
        pull: None,
        stack: cx.stack.name.clone(),
        workspace: cx.stack.workspace.clone(),
        place: Some(cx.identity.place.clone()),
        lineage: full_plan.plan.lineage.known().map(str::to_owned),
        serial: full_plan.plan.serial,
        base: None,
        tree: cx.run.tree(),
        mode: cx.mode(),
        variables: record::variables(full_plan, &salt, &cx.stack.ignore),
        rollback: cx.rollback.is_some(),
        planned_at: cx.rollback.as_ref().and_then(|one| one.commit.clone()),
        history_of: Some(cx.identity.key.clone()).filter(|key| *key != cx.stack.name),
        history: cx.history.position(),
        restores: Vec::new(),
        artifacts,
        reviewed,
    };
    Ok((record, unseen))
}

/// How the plan's code differs from what is deployed.
pub async fn code_report(
    cx: &StackContext<'_>,
    full_plan: FullPlan<'_>,
    artifacts: &StoredArtifacts,
) -> CodeReport {
    let plain = stored_artifact::artifacts(artifacts);
    let built = Built {
        artifacts: &plain,
        starts: crate::package::start_check::verdicts(&cx.run.project, &plain),
        warnings: crate::package::ZipWarnings::of(&cx.run.project, &plain),
        targets: &cx.run.project.targets,
        for_others: artifacts::for_other_stacks(cx, full_plan.plan, artifacts).await,
    };
    code_diff::for_plan(full_plan.plan, full_plan.secrets, &built, &cx.store).await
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
    let event = event.filter(|one| Some(one.number) == number);
    let commit = event.and_then(|one| one.head_sha.as_deref());
    let commit = commit.or(pull.as_ref().map(|pull| pull.head_sha.as_str()));
    // A plan that is made after the merge is one of the checkout.
    let is_merged = pull.as_ref().is_some_and(|pull| pull.merged);
    let commit = match is_merged {
        true => run.commit().or(commit),
        false => commit.or(run.commit()),
    };
    Ok(Head {
        commit: commit.map(str::to_owned),
        is_merged,
    })
}

/// The base branch's side of the test merge that is checked out. None if the checkout is no merge
/// of this head. The commit's own text is read, because a shallow clone hides its parents.
pub(super) fn base_of(run: &RunContext, head: &str) -> Option<String> {
    let commit = run.git(&["cat-file", "commit", "HEAD"])?;
    let header = commit.lines().take_while(|line| !line.is_empty());
    let parents: Vec<&str> = header
        .filter_map(|line| line.strip_prefix("parent "))
        .collect();
    match parents[..] {
        [base, merged] if merged == head => Some(base.to_owned()),
        _ => None,
    }
}

/// Says that an empty plan stands in for a merge's that has changes. The alert also gets it a
/// comment where an empty plan has none, and the apply finds the record only through a comment.
async fn waiting_alert(cx: &StackContext<'_>, base: &str) -> Option<String> {
    let waiting = catch_up::waiting_in(cx, base).await;
    let number = waiting.unwrap_or_else(|error| {
        ui::warn(error.within("cannot tell whether this plan takes back a waiting merge"));
        None
    })?;
    Some(format!(
        "#{number} is merged, and not yet applied. This plan, which has none of its changes, takes the place of its own."
    ))
}

fn restore_alert(restore: &Restore) -> String {
    let (function, live) = (code(&restore.function), code(&restore.live.short()));
    let name = code(restore.artifact.as_str());
    format!("Puts {name} back on {function}, over the code {live} that runs there now.")
}

/// The command that applies a record. The record names its stack, so the command need not.
pub(super) fn apply_command(cx: &StackContext<'_>, id: &str) -> String {
    format!("lambdaseal apply --plan-id {id}{}", workspace_flags(cx))
}

/// The flags that lead to the stack's workspace, where its config gives it another.
fn workspace_flags(cx: &StackContext<'_>) -> String {
    let (name, workspace) = (&cx.stack.name, cx.identity.place.workspace.as_str());
    let configured = cx.run.project.stacks.iter().find(|one| one.name == *name);
    let own = configured.map(|one| one.workspace.as_deref().unwrap_or(DEFAULT_WORKSPACE));
    match shlex::try_quote(workspace) {
        Ok(quoted) if own.is_some_and(|own| own != workspace) => {
            format!(" --stack {name} --workspace {quoted}")
        }
        _ => String::new(),
    }
}

fn note(start: &str, items: &[String]) -> Option<String> {
    let mut named: Vec<String> = items.iter().take(NAMED).map(|item| code(item)).collect();
    if items.len() > NAMED {
        named.push(text::count(items.len() - NAMED, "other"));
    }
    (!named.is_empty()).then(|| format!("{start} {}.", named.join(", ")))
}
