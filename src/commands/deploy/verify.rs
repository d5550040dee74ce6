//! Passing a plan that the user's own step will apply.

use super::refusal::Fresh;
use super::{Applied, Occasion, Request, Session, handed_on};
use crate::error::{Error, Exit, Result};
use crate::github::Pull;
use crate::review::gate::{self, Ticket};
use crate::review::history::Event;
use crate::review::record::seal::Subject;
use crate::review::roles;
use crate::review::stored_artifact::{Role, StoredArtifacts};

impl Session<'_> {
    /// The gate alone. A pass counts as the start of an apply.
    pub async fn verify(&mut self, subject: Subject<'_>, request: &Request) -> Applied {
        let prepared = async {
            self.settle(request, None).await?;
            if subject.plan.is_empty() {
                return Ok(None);
            }
            let artifacts = handed_on(self.project, self.stack)?;
            Ok::<_, Error>(Some((self.pull(request).await?, artifacts)))
        };
        let (pull, artifacts) = match prepared.await {
            Ok(Some(prepared)) => prepared,
            Ok(None) => return self.idle(subject.plan),
            Err(error) => return error.into(),
        };
        let error = match self.pass(subject, request, pull.as_ref(), &artifacts).await {
            Ok(ticket) => return self.passed(&ticket, subject.plan),
            Err(error) if error.exit() == Exit::Refused => error,
            Err(error) => return error.into(),
        };
        let pr = pull.map(|pull| pull.number).filter(|_| !request.dry_run);
        let fresh = Fresh::of(self, subject, artifacts, Occasion::default()).await;
        let error = error.detail("For your own apply, pass the new id to `verify --plan-id`.");
        self.refused(error, fresh, pr).await
    }

    async fn pass(
        &mut self,
        subject: Subject<'_>,
        request: &Request,
        pull: Option<&Pull>,
        handed: &StoredArtifacts,
    ) -> Result<Ticket> {
        gate::check_alone(subject, &self.stack.protect)?;
        let check = |ticket: Ticket| {
            gate::check(&ticket, subject, &self.stack.protect, ticket.rule()).map(|()| ticket)
        };
        let ticket = match self.ticket(request, pull).await.and_then(check) {
            Err(refusal) if refusal.exit() == Exit::Refused && self.may_hold_several(request) => {
                check(self.ticket_of_push(request, pull).await?.ok_or(refusal)?)?
            }
            alone => alone?,
        };
        // What the plan uses came from this job's `package` step, or else from the record.
        let (mut artifacts, mut handed) = (ticket.record().artifacts.clone(), handed.clone());
        roles::assign(subject.plan, &mut handed)?;
        handed.retain(|name, one| {
            one.role != Role::Unused
                && artifacts
                    .get(name)
                    .is_none_or(|old| old.sha256 != one.sha256)
        });
        artifacts.extend(handed);
        roles::assign(subject.plan, &mut artifacts)?;
        self.check_live(subject.plan, &ticket, &artifacts, request)
            .await?;
        if !request.dry_run {
            self.begin(&self.entry(Event::Verified, &ticket, &artifacts))
                .await?;
        }
        Ok(ticket)
    }
}
