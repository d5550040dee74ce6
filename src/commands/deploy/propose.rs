//! Recording a plan, and gathering what its reviewer should know.

use super::Session;
use crate::error::Result;
use crate::github::Client;
use crate::markdown::code;
use crate::review::code_diff::{self, Built, CodeReport};
use crate::review::record::seal::{self, Subject};
use crate::review::record::{self, Record, Restore};
use crate::review::render::Report;
use crate::review::stored_artifact::{self, Role, StoredArtifacts};
use crate::review::{gate, roles};
use crate::{text, ui};

/// A note names this many things and counts the rest.
const NAMED: usize = 12;

/// What a plan is made for.
#[derive(Default)]
pub struct Occasion {
    /// Its merge applies the plan. Without one, only the plan's id does.
    pub pull: Option<u64>,
    pub restores: Vec<Restore>,
}

pub struct Proposal {
    /// None for a plan that failed, which gets no record.
    pub id: Option<String>,
    commit: Option<String>,
    alerts: Vec<String>,
    notes: Vec<String>,
    code: CodeReport,
}

impl Proposal {
    pub fn report<'a>(&'a self, session: &'a Session<'_>, subject: Subject<'a>) -> Report<'a> {
        Report {
            stack: &session.stack.name,
            plan: subject.plan,
            secrets: subject.secrets,
            plan_id: self.id.as_deref(),
            commit: self.commit.as_deref(),
            run_url: session.context.run_url(),
            alerts: self.alerts.clone(),
            notes: self.notes.clone(),
            code: Some(&self.code),
        }
    }
}

impl Session<'_> {
    pub async fn propose(
        &self,
        subject: Subject<'_>,
        mut artifacts: StoredArtifacts,
        occasion: Occasion,
    ) -> Result<Proposal> {
        roles::assign(subject.plan, &mut artifacts)?;
        let plain = stored_artifact::artifacts(&artifacts);
        let built = Built {
            artifacts: &plain,
            targets: &self.project.targets,
            for_others: self.for_other_stacks(subject.plan, &artifacts).await,
        };
        let diff = code_diff::for_plan(subject.plan, subject.secrets, &built, &self.store);
        let mut proposal = Proposal {
            id: None,
            commit: self.commit(occasion.pull).await?,
            alerts: self.alerts(subject, &artifacts, &occasion).await?,
            notes: Vec::new(),
            code: diff.await,
        };
        if subject.plan.errored {
            return Ok(proposal);
        }
        let salt = record::salt(&self.store, &self.stack.name).await?;
        let (reviewed, unseen) = seal::seal(subject, salt, &self.stack.ignore)?;
        let is_idle = subject.plan.is_empty() && occasion.restores.is_empty();
        let mut pull = occasion.pull;
        // Otherwise, running the plan again would be a way to make a plain re-run apply anything.
        if let Some(number) = pull
            && self.is_merged(number).await
        {
            pull = None;
            let alert =
                format!("#{number} was merged before this plan, so only its id applies it.");
            proposal.alerts.extend((!is_idle).then_some(alert));
        }
        let record = Record {
            version: record::VERSION,
            repository: self.context.repository.clone(),
            commit: proposal.commit.clone(),
            pull,
            stack: self.stack.name.clone(),
            workspace: self.stack.workspace.clone(),
            history: self.history.position(),
            restores: occasion.restores,
            artifacts,
            reviewed,
        };
        let id = record::save(&self.store, &record).await?;
        let notes = [
            note(
                "Not known until apply, so not fully reviewed:",
                &unseen.values,
            ),
            note(
                "Provisioners, which a plan does not show, may run for",
                &unseen.provisioned,
            ),
            note("Apply will accept any value for", &self.stack.ignore),
        ];
        proposal.notes.extend(notes.into_iter().flatten());
        if record.pull.is_none() && !is_idle {
            let command = code(&apply_command(&id.to_string()));
            proposal
                .notes
                .push(format!("To apply this plan: {command}"));
        }
        proposal.id = Some(id.to_string());
        Ok(proposal)
    }

    /// If GitHub cannot be asked, the comment cannot be posted either, and that says why.
    async fn is_merged(&self, number: u64) -> bool {
        let Ok(Some(client)) = Client::new(self.context) else {
            return false;
        };
        client.pull(number).await.is_ok_and(|pull| pull.merged)
    }

    async fn commit(&self, pull: Option<u64>) -> Result<Option<String>> {
        let Some(number) = pull else {
            return Ok(self.checked_out_commit());
        };
        let event = self
            .context
            .pull
            .as_ref()
            .filter(|one| one.number == number);
        if let Some(head) = event.and_then(|pull| pull.head_sha.clone()) {
            return Ok(Some(head));
        }
        let Some(client) = Client::new(self.context)? else {
            return Ok(self.checked_out_commit());
        };
        // A wrong guess is safe: the gate refuses a record that is not for the last head.
        let pull = client
            .pull(number)
            .await
            .inspect_err(|error| ui::warn(error));
        Ok(pull.map_or_else(|_| self.checked_out_commit(), |pull| Some(pull.head_sha)))
    }

    pub(super) fn checked_out_commit(&self) -> Option<String> {
        self.context.sha.clone().or_else(|| {
            let mut git = std::process::Command::new("git");
            git.args(["rev-parse", "--verify", "--quiet", "HEAD"]);
            let output = git.current_dir(&self.project.root).output().ok()?;
            let commit = String::from_utf8(output.stdout).ok()?;
            output.status.success().then(|| commit.trim().to_owned())
        })
    }

    async fn alerts(
        &self,
        subject: Subject<'_>,
        artifacts: &StoredArtifacts,
        occasion: &Occasion,
    ) -> Result<Vec<String>> {
        let mut alerts = Vec::new();
        let deployed = self.history.deployed().await?;
        for (name, artifact) in artifacts
            .iter()
            .filter(|(_, one)| one.role == Role::Deployed)
        {
            let pin = deployed
                .get(name)
                .filter(|old| old.pinned && old.sha256 != artifact.sha256);
            let name = code(name.as_str());
            if artifact.pinned {
                alerts.push(format!("Pins {name} to {}.", code(&artifact.short())));
            } else if let Some(pin) = pin {
                let hash = code(&pin.short());
                alerts.push(format!("This plan undoes the pin of {name} to {hash}."));
            }
        }
        alerts.extend(occasion.restores.iter().map(|restore| {
            let (function, live) = (code(&restore.function), code(&restore.live.short()));
            let name = code(restore.artifact.as_str());
            format!("Puts {name} back on {function}, over the code {live} that runs there now.")
        }));
        let protected = gate::protected(subject, &self.stack.protect).into_iter();
        alerts.extend(protected.map(|address| {
            format!(
                "Apply will refuse this plan: {} is protected.",
                code(&address)
            )
        }));
        Ok(alerts)
    }
}

/// The record names its stack, so the command need not.
pub fn apply_command(id: &str) -> String {
    format!("lambdaseal apply --plan-id {id}")
}

fn note(start: &str, items: &[String]) -> Option<String> {
    let mut named: Vec<String> = items.iter().take(NAMED).map(|item| code(item)).collect();
    if items.len() > NAMED {
        named.push(text::count(items.len() - NAMED, "other"));
    }
    (!named.is_empty()).then(|| format!("{start} {}.", named.join(", ")))
}
