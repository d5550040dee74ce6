//! When an apply does not go ahead: saying why, and leaving a way forward.

use super::execute::Attempt;
use super::propose::apply_command;
use super::{Applied, Checkout, Occasion, Request, Session, Workbench};
use crate::commands::plan_outputs::PlanOutput;
use crate::error::{Error, Exit, Result};
use crate::review::gate;
use crate::review::history::Entry;
use crate::review::post::Outcome;
use crate::review::record::Record;
use crate::review::record::seal::Subject;
use crate::review::render::{self, Medium};
use crate::review::stored_artifact::{self, Role, StoredArtifacts};
use crate::terraform::plan::Plan;
use crate::terraform::source::Source;
use crate::terraform::tool::SavedPlan;
use crate::{markdown, ui};

/// Leaves room in the comment for the plan that was reviewed.
const SHOWN_BYTES: usize = 24_000;

/// A plan that was recorded against the commit. Only its id applies it.
pub struct Fresh {
    pub id: Option<String>,
    pub markdown: String,
    /// Why no id could apply it, if so.
    hopeless: Option<Error>,
    output: PlanOutput,
}

impl Fresh {
    pub async fn of(
        session: &Session<'_>,
        subject: Subject<'_>,
        artifacts: StoredArtifacts,
        occasion: Occasion,
    ) -> Result<Self> {
        let proposal = session.propose(subject, artifacts, occasion).await?;
        let medium = Medium::Comment { bytes: SHOWN_BYTES };
        Ok(Self {
            markdown: render::plan(&proposal.report(session, subject), medium),
            hopeless: gate::check_alone(subject, &session.stack.protect).err(),
            output: PlanOutput::new(subject.plan, proposal.id.clone(), None),
            id: proposal.id,
        })
    }

    /// Adds the way forward to an error.
    pub fn offer(&self, error: Error) -> Error {
        let earlier = error.report().help.clone();
        match (&self.hopeless, &self.id) {
            (Some(hopeless), _) if hopeless.report().message == error.report().message => error,
            (Some(hopeless), _) => error.detail(format!("Besides, {hopeless}")),
            (None, Some(id)) => {
                let earlier = earlier.map(|help| help + "\n").unwrap_or_default();
                let command = apply_command(id);
                error.help(format!(
                    "{earlier}review the fresh plan; if it is right, run `{command}`"
                ))
            }
            (None, None) => error,
        }
    }
}

impl Session<'_> {
    pub async fn record_afresh(
        &self,
        saved: &SavedPlan,
        artifacts: StoredArtifacts,
        occasion: Occasion,
    ) -> Result<Fresh> {
        let source = Source::of_plan_file(saved.file());
        Fresh::of(
            self,
            Subject::of_saved(saved, source.as_ref()),
            artifacts,
            occasion,
        )
        .await
    }

    /// Plans the checkout as it is. If that plan is empty, there was nothing to refuse.
    pub(super) async fn offer_afresh(
        &self,
        refusal: Error,
        request: &Request,
        attempt: Option<Attempt>,
        checkout: &mut Checkout,
        pr: Option<u64>,
    ) -> Applied {
        let named = match &request.plan_id {
            Some(id) => self.record(id).await.ok(),
            None => None,
        };
        let named = named.filter(|record| record.stack == self.stack.name);
        let (bench, saved) = match self.plan_afresh(named.as_ref(), attempt, checkout).await {
            Ok(planned) => planned,
            Err(error) => return self.refused(refusal, Err(error), pr).await,
        };
        // Someone who named a record must not be told that all is well while other code runs.
        let is_as_asked = request.plan_id.is_none()
            || named.is_some_and(|record| same_code(&record.artifacts, &bench.artifacts));
        if saved.plan.is_empty() && is_as_asked {
            ui::note(format!(
                "{}, but nothing needs it",
                refusal.report().message
            ));
            return match self.confirm_live(&bench).await {
                Ok(_) => self.idle(&saved.plan),
                Err(error) => self.failed(error, pr).await,
            };
        }
        let fresh = self.record_afresh(&saved, bench.artifacts, Occasion::default());
        self.refused(refusal, fresh.await, pr).await
    }

    async fn plan_afresh(
        &self,
        named: Option<&Record>,
        attempt: Option<Attempt>,
        checkout: &mut Checkout,
    ) -> Result<(Workbench, SavedPlan)> {
        let artifacts = match named.filter(|record| record.is_rollback()) {
            // A rollback stays one: the checkout is what it is meant to get away from.
            Some(record) => self.rolled_back_now(record).await?,
            None => checkout.package(self).await?,
        };
        if let Some(attempt) = attempt.filter(|one| same_code(&one.bench.artifacts, &artifacts)) {
            return Ok((attempt.bench, attempt.saved));
        }
        let bench = self.init(artifacts).await?;
        bench.plan().await.map(|saved| (bench, saved))
    }

    /// A rollback's own pins, over whatever has been deployed since it was planned.
    async fn rolled_back_now(&self, record: &Record) -> Result<StoredArtifacts> {
        let since = self.history.since(record.history).await?;
        let Some(mut last) = since.into_iter().rfind(Entry::is_deployment) else {
            return Ok(record.artifacts.clone());
        };
        let mut pins = record.artifacts.clone();
        pins.retain(|_, one| one.pinned && one.role == Role::Deployed);
        last.artifacts.extend(pins);
        Ok(last.artifacts)
    }

    pub(super) async fn refused(
        &self,
        refusal: Error,
        fresh: Result<Fresh>,
        pr: Option<u64>,
    ) -> Applied {
        let refusal = refusal.detail("Nothing was changed.");
        let (error, fresh) = match fresh {
            Ok(fresh) => (fresh.offer(refusal), Some(fresh)),
            Err(cause) => {
                let error = refusal.detail(format!("No fresh plan could be made: {cause}"));
                (error, None)
            }
        };
        let shown = fresh.as_ref().map_or("", |fresh| &fresh.markdown);
        ui::note(shown);
        let text = format!("{}\n{shown}", markdown::fenced("text", &error.to_string()));
        let url = self.announce(Outcome::Refused, &text, pr).await;
        Applied {
            output: fresh.map(|fresh| fresh.output.with_comment(url)),
            result: Err(error),
        }
    }

    pub(super) async fn failed(&self, error: Error, pr: Option<u64>) -> Applied {
        let outcome = match error.exit() {
            Exit::Refused | Exit::Unsettled => Outcome::Refused,
            Exit::Failed | Exit::Usage => Outcome::Failed,
        };
        let text = markdown::fenced("text", &error.to_string());
        self.announce(outcome, &text, pr).await;
        error.into()
    }

    pub(super) fn idle(&self, plan: &Plan) -> Applied {
        ui::note(format!("Nothing to apply on `{}`", self.stack.name));
        Applied {
            output: Some(PlanOutput::new(plan, None, None)),
            result: Ok(()),
        }
    }
}

fn same_code(one: &StoredArtifacts, other: &StoredArtifacts) -> bool {
    stored_artifact::artifacts(one) == stored_artifact::artifacts(other)
}
