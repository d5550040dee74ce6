//! Applying a record.

use super::follow_up::{plan_lost_parts, restore};
use super::{Checkout, Request, Session, Workbench};
use crate::commands::plan_outputs::PlanOutput;
use crate::error::{Error, Exit, Result};
use crate::github::Pull;
use crate::recovery::Cleared;
use crate::review::gate::{self, Approved, Rule, Ticket};
use crate::review::history::Event;
use crate::review::post::{self, Outcome};
use crate::review::{render, roles};
use crate::terraform::plan::Plan;
use crate::terraform::tool::SavedPlan;
use crate::terraform::tool::cancel::Hold;
use crate::{markdown, recovery, text, ui};

/// How it went on one stack. A refusal has an output too: the fresh plan's.
pub struct Applied {
    pub output: Option<PlanOutput>,
    pub result: Result<()>,
}

impl From<Error> for Applied {
    fn from(error: Error) -> Self {
        let (output, result) = (None, Err(error));
        Self { output, result }
    }
}

/// A record with the plan that was made afresh for it.
pub(super) struct Attempt {
    pub ticket: Ticket,
    pub bench: Workbench,
    pub saved: SavedPlan,
}

impl Session<'_> {
    pub async fn apply(&mut self, request: &Request, checkout: &mut Checkout) -> Applied {
        let pull = match self.pull(request).await {
            Ok(pull) => pull,
            Err(error) => return error.into(),
        };
        let mut pr = pull.as_ref().map(|pull| pull.number);
        let attempt = self.best_attempt(request, pull.as_ref(), checkout).await;
        let verdict = match &attempt {
            Ok(attempt) => {
                let ticket = &attempt.ticket;
                pr = pr.or(ticket.record().pull);
                if pr.is_none() {
                    pr = self.offered_on(ticket).await;
                }
                let approved = self.judge(attempt, request).await;
                approved.map(|approved| (attempt, approved))
            }
            Err(error) => Err(error.clone()),
        };
        let pr = pr.filter(|_| !request.dry_run);
        match verdict {
            Ok((attempt, _)) if request.dry_run => {
                self.passed(&attempt.ticket, &attempt.saved.plan)
            }
            Ok((attempt, approved)) => self.carry_out(attempt, &approved, pr).await,
            Err(error) if error.exit() == Exit::Refused => {
                self.offer_afresh(error, request, attempt.ok(), checkout, pr)
                    .await
            }
            Err(error) => self.failed(error, pr).await,
        }
    }

    /// Under the pull request's record, or if that is refused, under those of the whole push.
    async fn best_attempt(
        &self,
        request: &Request,
        pull: Option<&Pull>,
        checkout: &mut Checkout,
    ) -> Result<Attempt> {
        self.settle(request, pull).await?;
        let alone = match self.ticket(request, pull).await {
            Ok(ticket) => self.attempt(ticket, request, checkout).await,
            Err(error) => Err(error),
        };
        let is_refused = || match &alone {
            Ok(Attempt { ticket, saved, .. }) => {
                gate::approve(ticket, saved, &self.stack.protect, ticket.rule()).is_err()
            }
            Err(error) => error.exit() == Exit::Refused,
        };
        if self.may_hold_several(request)
            && is_refused()
            && let Some(ticket) = self.ticket_of_push(request, pull).await?
        {
            return self.attempt(ticket, request, checkout).await;
        }
        alone
    }

    async fn attempt(
        &self,
        ticket: Ticket,
        request: &Request,
        checkout: &mut Checkout,
    ) -> Result<Attempt> {
        let artifacts = self.artifacts_for(&ticket, request, checkout).await?;
        let mut bench = self.init(artifacts).await?;
        let saved = bench.plan().await?;
        roles::assign(&saved.plan, &mut bench.artifacts)?;
        Ok(Attempt {
            ticket,
            bench,
            saved,
        })
    }

    async fn judge<'a>(&self, attempt: &'a Attempt, request: &Request) -> Result<Approved<'a>> {
        let Attempt {
            ticket,
            bench,
            saved,
        } = attempt;
        let approved = gate::approve(ticket, saved, &self.stack.protect, ticket.rule())?;
        self.check_live(&saved.plan, ticket, &bench.artifacts, request)
            .await?;
        Ok(approved)
    }

    async fn carry_out(
        &mut self,
        attempt: &Attempt,
        approved: &Approved<'_>,
        pr: Option<u64>,
    ) -> Applied {
        let Attempt {
            ticket,
            bench,
            saved,
        } = attempt;
        // So that a cancelled run still says how it ended.
        let _hold = Hold::new();
        let outcome = match self.change(attempt, approved).await {
            Ok(()) => self.confirm_live(bench).await,
            Err(error) => Err(error),
        };
        let unchecked = match outcome {
            Ok(unchecked) => unchecked,
            Err(error) => return self.failed(error, pr).await,
        };
        let (id, stack) = (ticket.id(), &self.stack.name);
        let restored = ticket.record().restores.iter();
        let restored = restored.map(|one| format!("; `{}` restored", one.artifact));
        let done = render::tally(&saved.plan) + &restored.collect::<String>();
        ui::note(format!("Applied plan {} on `{stack}`: {done}", id.short()));
        let mut text = format!("Plan {}: {done}.", markdown::code(&id.short()));
        if unchecked > 0 {
            let functions = text::count(unchecked, "function");
            text += &format!(" The live code of {functions} was not checked: access was denied.");
        }
        let url = self.announce(Outcome::Applied, &text, pr).await;
        let others = ticket.with().iter().map(|(_, pull)| *pull);
        let others = others.chain([ticket.record().pull]).flatten();
        for other in others.filter(|other| Some(*other) != pr) {
            let text = format!("#{other} was applied with the rest of its push. {text}");
            self.announce(Outcome::Applied, &text, Some(other)).await;
        }
        Applied {
            output: Some(PlanOutput::new(&saved.plan, Some(id.to_string()), url)),
            result: Ok(()),
        }
    }

    /// Makes the changes between two entries of the history.
    async fn change(&mut self, attempt: &Attempt, approved: &Approved<'_>) -> Result<()> {
        let Attempt {
            ticket,
            bench,
            saved,
        } = attempt;
        let record = ticket.record();
        let mut outcome = Ok(());
        if !saved.plan.is_empty() || !record.restores.is_empty() {
            // Once a record has begun it is judged as resumed, so what may stop it comes first.
            let mut cleared = None;
            if !saved.plan.is_empty() {
                let clear = recovery::clear(&bench.terraform, &self.store, self.stack, approved);
                cleared = Some(clear.await?);
            }
            self.begin(&self.entry(Event::Started, ticket, &bench.artifacts))
                .await?;
            outcome = self.run(attempt, cleared).await;
        } else if !record.reviewed.has_changes() && ticket.rule() == Rule::Exact {
            return Ok(());
        }
        let event = if outcome.is_ok() {
            Event::Applied
        } else {
            Event::Failed
        };
        let entry = self.entry(event, ticket, &bench.artifacts);
        let noted = self.history.append(&entry).await.map_err(|error| {
            error
                .within("the plan was applied, but the stack's history does not say so")
                .help("run the same apply again: it will change nothing, and write the entry")
        });
        outcome.and(noted)
    }

    async fn run(&self, attempt: &Attempt, cleared: Option<Cleared<'_>>) -> Result<()> {
        let Attempt {
            ticket,
            bench,
            saved,
        } = attempt;
        if let Some(cleared) = cleared {
            recovery::apply(cleared, self.stack, self.context).await?;
        }
        if let Some(second) = plan_lost_parts(bench, saved).await? {
            ui::note("A replaced function has lost its aliases or permissions; putting them back");
            let approved = gate::approve(ticket, &second, &self.stack.protect, Rule::Resumed);
            let approved = approved.map_err(|error| {
                error
                    .within("a function was replaced, and its aliases or permissions are not back")
                    .with_exit(Exit::Failed)
                    .help("run `lambdaseal plan`, then apply that plan by its id")
            })?;
            let cleared = recovery::clear(&bench.terraform, &self.store, self.stack, &approved);
            recovery::apply(cleared.await?, self.stack, self.context).await?;
        }
        restore(ticket, &bench.artifacts).await
    }

    pub(super) fn passed(&self, ticket: &Ticket, plan: &Plan) -> Applied {
        let (id, stack) = (ticket.id(), &self.stack.name);
        ui::note(format!(
            "Every change on `{stack}` was reviewed in plan {}",
            id.short()
        ));
        Applied {
            output: Some(PlanOutput::new(plan, Some(id.to_string()), None)),
            result: Ok(()),
        }
    }

    pub(super) async fn announce(
        &self,
        outcome: Outcome,
        text: &str,
        pr: Option<u64>,
    ) -> Option<String> {
        let posted = post::outcome(&self.stack.name, outcome, text, self.context, pr).await;
        // What happened to the stack decides the exit code, not whether it could be posted.
        posted.inspect_err(|error| ui::warn(error)).ok()?
    }
}
