//! Telling how an apply ended: in the log, the summary and the pull requests.

use super::outputs::{OutcomeName, PlanOutput};
use super::{comment, next_steps, shown_plan};
use crate::config::Stack;
use crate::deploy::live::Mismatch;
use crate::deploy::offer::Offer;
use crate::deploy::outcome::{Applied, ApplyOutcome, Ending};
use crate::deploy::plan_size::PlanSize;
use crate::deploy::schedule::StackResult;
use crate::deploy::{ApplyRequest, RunContext, StackContext, find_review};
use crate::error::Error;
use crate::gate::{Refusal, Review, ReviewedPlan};
use crate::github::summary;
use crate::log::OrLog;
use crate::name::Name;
use crate::report::render::Outcome;
use crate::terraform::plan::Plan;
use crate::{markdown, text, ui};

/// Who applies a plan that passes, which decides the advice after a refusal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Applier {
    Lambdaseal,
    UsersOwnStep,
}

/// Reports an outcome, and turns it into the stack's outputs and its error, if any.
pub async fn post(
    cx: &StackContext<'_>,
    outcome: ApplyOutcome,
    applier: Applier,
) -> StackResult<PlanOutput> {
    let stack = &cx.stack.name;
    let audience = Audience {
        cx,
        pull: outcome.pull,
        review: outcome.review.as_ref(),
        is_dry_run: outcome.is_dry_run,
    };
    let output = |size: &PlanSize, id, name| PlanOutput::new(size, id, None).ending(name);
    match outcome.ending {
        Ending::Applied(done) => Ok(audience.applied(&done).await).into(),
        Ending::Passed { plan_id, size } => {
            let short = plan_id.short();
            ui::note(format!(
                "Every change on `{stack}` was reviewed in plan {short}"
            ));
            Ok(output(
                &size,
                Some(plan_id.to_string()),
                OutcomeName::Passed,
            ))
            .into()
        }
        Ending::NothingToDo { size, moot } => {
            if let Some(refusal) = moot {
                ui::note(format!("{refusal}, but nothing needs it"));
            }
            ui::note(format!("Nothing to apply on `{stack}`"));
            Ok(output(&size, None, OutcomeName::Unchanged)).into()
        }
        // The newer run has told the pull request, and what it said stands.
        Ending::Superseded(newer) => {
            let error = newer.error(stack);
            audience
                .tell(None, Outcome::Refused, &markdown::error(&error))
                .await;
            StackResult {
                output: Some(output(
                    &PlanSize::of(&Plan::default()),
                    None,
                    OutcomeName::Superseded,
                )),
                result: Err(error),
            }
        }
        Ending::Refused { refusal, offer } => audience.refused(&refusal, offer, applier).await,
        Ending::WrongLiveCode { mismatches, offer } => {
            show(&offer);
            audience
                .failed(with_way_forward(wrong_live_code(&mismatches), None, &offer))
                .await
        }
        Ending::Failed(error) => audience.failed(error).await,
    }
}

/// Names the stacks that did not run, each with the one that held it back, also on the pull request.
pub async fn held_back(
    run: &RunContext,
    request: &ApplyRequest,
    stacks: &[Stack],
    held: &[(Name, Name)],
) {
    let mut pull = None;
    if !held.is_empty() && !request.dry_run {
        pull = find_review::pull_of_run(run, request)
            .await
            .or_log("find the pull request")
            .flatten();
    }
    for (name, blocker) in held {
        let fact = format!("`{name}` was not applied, because `{blocker}` was not");
        ui::warn(&fact);
        let stack = stacks.iter().find(|stack| stack.name == *name);
        let (Some(stack), Some(pull)) = (stack, &pull) else {
            continue;
        };
        // A late or repeated run must not overwrite what the run that applied the stack has said.
        let Some(cx) = StackContext::open(run, stack)
            .await
            .or_log("open a waiting stack")
        else {
            continue;
        };
        if !next_steps::has_reached(&cx, run.commit()).await {
            let text = format!("{fact}. Once that is applied, run this workflow again.");
            comment::outcome(
                run,
                &cx.identity.label,
                Outcome::Refused,
                &text,
                Some(pull.number),
            )
            .await;
        }
    }
}

/// Who is told how the apply of one stack ended.
struct Audience<'a> {
    cx: &'a StackContext<'a>,
    /// The run's own pull request.
    pull: Option<u64>,
    review: Option<&'a Review>,
    is_dry_run: bool,
}

impl Audience<'_> {
    async fn tell(&self, pr: Option<u64>, outcome: Outcome, text: &str) -> Option<String> {
        self.post(pr, outcome, [text; 2]).await
    }

    /// The summary has the text already, so there it only names the pull request.
    async fn tell_other(&self, pr: u64, outcome: Outcome, text: &str) {
        let named = format!("#{pr} was part of this run.");
        self.post(Some(pr), outcome, [text, &named]).await;
    }

    /// `forms` are the texts for the comment and for the summary.
    async fn post(&self, pr: Option<u64>, outcome: Outcome, forms: [&str; 2]) -> Option<String> {
        comment::long_outcome(self.cx.run, &self.cx.identity.label, outcome, forms, pr).await
    }

    /// The other pull requests that the run covered, each with its plan.
    fn others(&self) -> impl Iterator<Item = (u64, &ReviewedPlan)> {
        let plans = self
            .review
            .filter(|_| !self.is_dry_run)
            .into_iter()
            .flat_map(Review::plans);
        let pulls = plans.filter_map(|plan| Some((plan.record.pull?, plan)));
        pulls.filter(|(number, _)| Some(*number) != self.pull)
    }

    async fn applied(&self, done: &Applied) -> PlanOutput {
        let (id, stack) = (done.plan_id.short(), &self.cx.stack.name);
        let restored = done
            .restored
            .iter()
            .map(|name| format!("; `{name}` restored"));
        let changes = done.size.tally.clone() + &restored.collect::<String>();
        ui::note(format!("Applied plan {id} on `{stack}`: {changes}"));
        let mut text = format!("Plan {}: {changes}.", markdown::code(&id));
        for (name, hash) in &done.merged_code {
            let sentence = format!(
                "The merged code of `{name}`, which no plan showed, was built and deployed as `{hash}`."
            );
            ui::note(&sentence);
            text += &format!(" {sentence}");
        }
        if done.unchecked > 0 {
            let functions = text::count(done.unchecked, "function");
            text += &format!(" The live code of {functions} was not checked: access was denied.");
        }
        if done.is_alone {
            text += &format!(" {}", next_steps::still_waiting(self.cx).await);
        }

        let current = self.review.iter().flat_map(|review| &review.current);
        let current = Vec::from_iter(current.filter(|_| done.merged_code.is_empty()));
        let show_applied = async |pr| {
            let own = current
                .iter()
                .find(|plan| plan.record.pull.is_none_or(|own| own == pr));
            let still_holds = own.map(|plan| plan.id.short());
            shown_plan::replace(self.cx, pr, &done.markdown, still_holds.as_deref()).await
        };
        if let Some(pr) = self.pull {
            show_applied(pr).await;
        }
        let url = self.tell(self.pull, Outcome::Applied, &text).await;
        for (other, plan) in self.others() {
            show_applied(other).await;
            let text = format!("{} {text}", self.relation(plan));
            self.tell_other(other, Outcome::Applied, &text).await;
        }
        let name = match done.size.has_changes || !done.restored.is_empty() {
            true => OutcomeName::Applied,
            false => OutcomeName::Unchanged,
        };
        PlanOutput::new(&done.size, Some(done.plan_id.to_string()), url).ending(name)
    }

    /// Says how another pull request's plan came to be part of this apply.
    fn relation(&self, plan: &ReviewedPlan) -> String {
        let mut current = self.review.iter().flat_map(|review| &review.current);
        match current
            .find(|newer| newer.holds.contains(&plan.id))
            .map(|newer| newer.record.pull)
        {
            Some(Some(newer)) => format!(
                "The plan of #{newer}, which was made on top of this pull request, took the place of its own."
            ),
            Some(None) => "A plan of the branch took the place of this pull request's own.".into(),
            None => {
                "This was applied together with the other pull requests that were waiting.".into()
            }
        }
    }

    async fn refused(
        &self,
        refusal: &Refusal,
        offer: Result<Offer, Error>,
        applier: Applier,
    ) -> StackResult<PlanOutput> {
        let causes = self
            .review
            .into_iter()
            .flat_map(|review| review.causes(refusal));
        let mut error = causes.fold(refusal.error(), Error::detail);
        if applier == Applier::UsersOwnStep {
            error = error.detail("For your own apply, pass the new id to `verify --plan-id`.");
        }
        let error = error.detail("Nothing was changed.");
        let error = match &offer {
            Ok(offer) => with_way_forward(error, Some(refusal), offer),
            Err(cause) => error.caused_by("No fresh plan could be made:", cause),
        };
        let offer = offer.ok();
        ui::note(offer.as_ref().map_or("", |offer| offer.whole.text()));

        let usable = offer
            .iter()
            .filter(|offer| offer.obstacle.is_none() && applier == Applier::Lambdaseal);
        let ways: String = usable
            .flat_map(|offer| &offer.id)
            .map(|id| next_steps::ways_to_apply(self.cx.run, id))
            .collect();
        let text = format!(
            "{}\n{ways}\n\n{}",
            markdown::error(&error),
            next_steps::waiting(self.cx)
        );
        // The fresh plan takes the place of one that no longer holds. That of an open pull request does.
        let with_offer = async |pr: Option<u64>| {
            let (Some(offer), Some(pr)) = (&offer, pr) else {
                return text.clone();
            };
            let pull = self
                .cx
                .run
                .pull(pr)
                .await
                .or_log("read the pull request")
                .flatten();
            match pull.is_some_and(|pull| pull.open)
                || shown_plan::replace(self.cx, pr, &offer.markdown, None).await
            {
                true => text.clone(),
                false => format!("{text}\n\n{}", offer.markdown),
            }
        };
        let whole = offer.as_ref().map_or("", |offer| &offer.whole.summary);
        let forms = [with_offer(self.pull).await, format!("{text}\n\n{whole}")];
        let url = self
            .post(self.pull, Outcome::Refused, [&forms[0], &forms[1]])
            .await;
        for (other, _) in self.others() {
            self.tell_other(other, Outcome::Refused, &with_offer(Some(other)).await)
                .await;
        }
        StackResult {
            output: offer.map(|offer| {
                PlanOutput::new(&offer.size, offer.id, url).ending(OutcomeName::Refused)
            }),
            result: Err(error),
        }
    }

    async fn failed(&self, error: Error) -> StackResult<PlanOutput> {
        let heading = match OutcomeName::of(&error) {
            OutcomeName::Refused => Outcome::Refused,
            _ => Outcome::Failed,
        };
        let text = format!(
            "{}\n{}",
            markdown::error(&error),
            next_steps::waiting(self.cx)
        );
        self.tell(self.pull, heading, &text).await;
        for (other, _) in self.others() {
            self.tell_other(other, heading, &text).await;
        }
        Err(error).into()
    }
}

/// Puts an offered plan in the log and the summary.
fn show(offer: &Offer) {
    ui::note(offer.whole.text());
    if let Err(error) = summary::append(&offer.whole.summary) {
        ui::warn(error);
    }
}

fn wrong_live_code(mismatches: &[Mismatch]) -> Error {
    let error =
        Error::new("Terraform has nothing left to do, but the live code is not the artifact");
    let described = mismatches.iter().map(Mismatch::describe);
    let error = described.fold(error, Error::detail);
    error.detail("An update failed unseen, or the code was changed by hand.")
}

/// Adds the command that applies the offered plan, or the reason why none would.
fn with_way_forward(error: Error, refusal: Option<&Refusal>, offer: &Offer) -> Error {
    match (&offer.obstacle, &offer.command) {
        (Some(obstacle), _) if Some(obstacle) == refusal => error,
        (Some(obstacle), _) => error.detail(format!("Besides, {}", obstacle.error())),
        (None, Some(command)) => {
            let earlier = error.report().help.clone();
            let earlier = earlier.map(|help| help + "\n").unwrap_or_default();
            error.help(format!(
                "{earlier}review the fresh plan; if it is right, run `{command}`"
            ))
        }
        (None, None) => error,
    }
}
