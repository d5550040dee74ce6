//! Tells how an apply ended: in the log, the summary and the pull requests.

use tokio::sync::OnceCell;

use super::outputs::{OutcomeName, PlanOutput};
use super::proposal::{ProposalReport, ShownOffer};
use super::render::{self, Outcome};
use super::{comment, next_steps, shown_plan};
use crate::config::Stack;
use crate::deploy::live::LiveMismatch;
use crate::deploy::outcome::{Applied, ApplyEnding, ApplyOutcome, Audience, CoveredPull};
use crate::deploy::propose::Proposal;
use crate::deploy::schedule::StackResult;
use crate::deploy::skip::SkipVerdict;
use crate::deploy::{RunContext, StackContext};
use crate::error::Error;
use crate::gate::{Author, Refusal};
use crate::github::summary;
use crate::log::OrLog as _;
use crate::markdown::{self, code};
use crate::name::Name;
use crate::records::record::FullPlan;
use crate::terraform::plan::Plan;
use crate::{text, ui};

/// How many pull requests hear of an apply in an environment, to spare the token's requests.
const MOST_TOLD: usize = 30;

/// Who applies a plan that passes, which decides the advice after a refusal.
#[derive(Clone, Copy)]
pub enum Applier<'a> {
    Lambdaseal,
    /// The user's own step, which made this plan.
    UsersOwnStep(FullPlan<'a>),
}

/// Reports an outcome, and turns it into the stack's outputs and its error, if any.
pub async fn post(
    cx: &StackContext<'_>,
    outcome: &ApplyOutcome,
    applier: Applier<'_>,
) -> StackResult<PlanOutput> {
    let (stack, none) = (&cx.stack.name, Plan::default());
    let full_plan = match applier {
        Applier::Lambdaseal => outcome.planned.as_ref().map(|planned| planned.full_plan()),
        Applier::UsersOwnStep(full_plan) => Some(full_plan),
    };
    let teller = Teller {
        cx,
        audience: &outcome.audience,
        plan: full_plan.map_or(&none, |full_plan| full_plan.plan),
        full_plan,
    };
    match &outcome.ending {
        ApplyEnding::Applied(done) => Ok(teller.applied(done).await).into(),
        ApplyEnding::Passed(id) => {
            ui::note(format!(
                "Every change on `{stack}` was reviewed in plan {}",
                id.short()
            ));
            Ok(PlanOutput::new(teller.plan, Some(*id), None).ending(OutcomeName::Passed)).into()
        }
        ApplyEnding::NothingToDo(moot) => {
            if let Some(refusal) = moot {
                tracing::debug!("{refusal}, which does not matter since nothing changes");
            }
            Ok(unchanged(stack, teller.plan)).into()
        }
        // The newer run tells the pull request.
        ApplyEnding::Superseded(later) => {
            let error = later.error(stack);
            comment::outcome(
                cx.run,
                &cx.identity.label,
                Outcome::Refused,
                &markdown::error(&error),
                None,
            )
            .await;
            StackResult {
                output: Some(PlanOutput::new(&none, None, None).ending(OutcomeName::Superseded)),
                result: Err(error),
            }
        }
        ApplyEnding::Refused {
            refusal,
            causes,
            offer,
        } => {
            teller
                .refused(refusal, causes, offer.as_ref(), applier)
                .await
        }
        ApplyEnding::WrongLiveCode { mismatches, offer } => {
            let whole = teller.render(offer).await.whole;
            ui::note(whole.text());
            summary::append(&whole.summary).unwrap_or_else(ui::warn);
            teller
                .failed(with_way_forward(wrong_live_code(mismatches), None, offer))
                .await
        }
        ApplyEnding::Unhealthy(error) => teller.unhealthy(error).await,
        ApplyEnding::Failed(error) => teller.failed(error.clone()).await,
    }
}

/// Reports a stack that was settled without a plan.
pub fn skipped(stack: &Name) -> PlanOutput {
    SkipVerdict::Skip.announce(stack);
    unchanged(stack, &Plan::default())
}

fn unchanged(stack: &Name, plan: &Plan) -> PlanOutput {
    ui::note(format!("Nothing to apply on `{stack}`"));
    PlanOutput::new(plan, None, None).ending(OutcomeName::Unchanged)
}

/// Says that a stack did not run because `blocker` was not applied, also on the pull request.
pub async fn held_back(run: &RunContext, stack: &Stack, blocker: &Name, pull: Option<u64>) {
    let fact = format!(
        "`{}` was not applied, because `{blocker}` did not succeed",
        stack.name
    );
    ui::warn(&fact);
    if pull.is_some() {
        let text = format!("{fact}. Once that is mended, run this workflow again.");
        comment::outcome(run, &run.label(stack), Outcome::Refused, &text, pull).await;
    }
}

/// Tells the audience of one stack's apply.
struct Teller<'a> {
    cx: &'a StackContext<'a>,
    audience: &'a Audience,
    /// Empty if the run ended before it had one.
    plan: &'a Plan,
    full_plan: Option<FullPlan<'a>>,
}

impl Teller<'_> {
    /// Tells the run's own pull request. `forms` are the texts for the comment and for the summary.
    async fn tell(&self, outcome: Outcome, forms: [&str; 2]) -> Option<String> {
        comment::long_outcome(
            self.cx.run,
            &self.cx.identity.label,
            outcome,
            forms,
            self.audience.pull,
        )
        .await
    }

    /// The summary has the text already, so there it only names the pull request.
    async fn tell_other(&self, pull: u64, outcome: Outcome, text: &str) {
        let forms = [text, &format!("#{pull} was part of this run.")];
        comment::long_outcome(
            self.cx.run,
            &self.cx.identity.label,
            outcome,
            forms,
            Some(pull),
        )
        .await;
    }

    /// The other pull requests that the run covered.
    fn others(&self) -> impl Iterator<Item = &CoveredPull> {
        let covered = self.audience.covered.iter();
        covered.filter(|other| Some(other.pull) != self.audience.pull)
    }

    /// The others that hear of a run which did not apply. Their previews of an environment's stack
    /// promised nothing.
    fn others_let_down(&self) -> Vec<u64> {
        if self.cx.stack.environment.is_some() {
            return Vec::new();
        }
        self.others().map(|other| other.pull).collect()
    }

    async fn render(&self, proposal: &Proposal) -> ShownOffer {
        match self.full_plan {
            Some(full_plan) => ProposalReport::new(self.cx, proposal, full_plan)
                .await
                .for_comment(),
            None => ShownOffer::default(),
        }
    }

    async fn applied(&self, done: &Applied) -> PlanOutput {
        let (text, markdown) = (self.describe(done), OnceCell::new());
        // A comment keeps its plan if that shows what was done.
        let show_applied = async |pull: u64| {
            let own = self
                .audience
                .covered
                .iter()
                .find(|covered| covered.pull == pull);
            let holding =
                own.filter(|own| own.overruled_by.is_none() && done.merged_code.is_empty());
            let is_reviewed_whole =
                own.is_none_or(|own| matches!(own.overruled_by, Some(Author::Plan(_))));
            let kept = holding
                .map(|own| own.plan_id)
                .or(is_reviewed_whole.then_some(done.plan_id));
            if shown_plan::is_other_than(self.cx, pull, kept).await {
                let applied = markdown.get_or_init(|| self.render(&done.shown)).await;
                shown_plan::replace(self.cx, pull, &applied.markdown).await;
            }
        };
        if let Some(pull) = self.audience.pull {
            show_applied(pull).await;
        }
        let url = self.tell(Outcome::Applied, [&text; 2]).await;
        if let Some(environment) = &self.cx.stack.environment {
            let (id, commit) = (
                code(&done.plan_id.short()),
                done.shown.commit.as_deref().unwrap_or("?"),
            );
            let mut sentences = vec![format!(
                "Plan {id} of commit {commit:.7} was applied in {}.",
                code(environment)
            )];
            sentences.extend_from_slice(&done.released.sentences);
            let text = sentences.join(" ");
            for other in self.others().take(MOST_TOLD) {
                self.tell_other(other.pull, Outcome::Applied, &text).await;
            }
        } else {
            for other in self.others() {
                show_applied(other.pull).await;
                self.tell_other(
                    other.pull,
                    Outcome::Applied,
                    &format!("{} {text}", relation(other)),
                )
                .await;
            }
        }
        let is_idle =
            self.plan.is_empty() && done.restored.is_empty() && !done.released.has_checked;
        let name = if is_idle {
            OutcomeName::Unchanged
        } else {
            OutcomeName::Applied
        };
        PlanOutput::new(self.plan, Some(done.plan_id), url).ending(name)
    }

    /// Logs what was applied, and returns it as Markdown.
    fn describe(&self, done: &Applied) -> String {
        let (id, stack) = (done.plan_id.short(), &self.cx.stack.name);
        let restored = done
            .restored
            .iter()
            .map(|name| format!("; `{name}` restored"));
        let changes = render::tally(self.plan) + &restored.collect::<String>();
        ui::note(format!("Applied plan {id} on `{stack}`: {changes}"));
        let mut sentences = vec![format!("Plan {}: {changes}.", code(&id))];
        for (name, hash) in &done.merged_code {
            let hash = hash.short();
            let sentence = format!(
                "The merged code of `{name}`, which no plan showed, was built and deployed as `{hash}`."
            );
            ui::note(&sentence);
            sentences.push(sentence);
        }
        for name in &done.kept_out {
            let sentence =
                format!("The change to `{name}` was not deployed, because it is pinned.");
            ui::note(&sentence);
            sentences.push(sentence);
        }
        for name in &done.released.kept_out {
            let sentence = format!(
                "The new version of `{name}` was not released, because its alias is pinned."
            );
            ui::note(&sentence);
            sentences.push(sentence);
        }
        sentences.extend_from_slice(&done.released.sentences);
        if done.unchecked > 0 {
            let functions = text::count(done.unchecked, "function");
            sentences.push(format!(
                "The live code of {functions} was not checked: access was denied."
            ));
        }
        sentences.extend(next_steps::left_to_do(&done.left_to_do));
        sentences.join(" ")
    }

    async fn refused(
        &self,
        refusal: &Refusal,
        causes: &[String],
        offer: Result<&Proposal, &Error>,
        applier: Applier<'_>,
    ) -> StackResult<PlanOutput> {
        let is_ours = matches!(applier, Applier::Lambdaseal);
        let mut error = causes.iter().fold(refusal.error(), Error::detail);
        if !is_ours {
            error = error.detail("For your own apply, pass the new id to `verify --plan-id`.");
        }
        let error = error.detail("Nothing was changed.");
        let (error, shown) = match offer {
            Ok(offer) => (
                with_way_forward(error, Some(refusal), offer),
                self.render(offer).await,
            ),
            Err(cause) => (
                error.caused_by("No fresh plan could be made:", cause),
                ShownOffer::default(),
            ),
        };
        if offer.is_ok() {
            ui::note(
                "The apply is refused, for the reason at the end. This is what it would do now:",
            );
        }
        ui::note(shown.whole.text());

        let usable = offer
            .ok()
            .filter(|offer| offer.obstacle.is_none() && is_ours);
        let ways = usable
            .and_then(|offer| offer.id)
            .map(|id| next_steps::ways_to_apply(self.cx.run, &id.to_string()));
        let text = format!(
            "{}\n{}\n\n{}",
            markdown::error(&error),
            ways.unwrap_or_default(),
            next_steps::waiting(self.cx)
        );
        // A merged pull request shows the offer in place of its reviewed plan. An open one keeps its plan.
        let with_offer = async |pull: Option<u64>| {
            let (Some(number), Ok(_)) = (pull, offer) else {
                return text.clone();
            };
            let pull = self
                .cx
                .run
                .pull(number)
                .await
                .or_log("read the pull request")
                .flatten();
            if pull.is_some_and(|pull| pull.open)
                || shown_plan::replace(self.cx, number, &shown.markdown).await
            {
                return text.clone();
            }
            format!("{text}\n\n{}", shown.markdown)
        };
        let forms = [
            with_offer(self.audience.pull).await,
            format!("{text}\n\n{}", shown.whole.summary),
        ];
        let url = self.tell(Outcome::Refused, [&forms[0], &forms[1]]).await;
        for other in self.others_let_down() {
            self.tell_other(other, Outcome::Refused, &with_offer(Some(other)).await)
                .await;
        }
        StackResult {
            output: offer.ok().map(|offer| {
                PlanOutput::new(self.plan, offer.id, url).ending(OutcomeName::Refused)
            }),
            result: Err(error),
        }
    }

    async fn unhealthy(&self, error: &Error) -> StackResult<PlanOutput> {
        let text = markdown::error(error);
        let url = self.tell(Outcome::Unhealthy, [&text; 2]).await;
        for other in self.others().take(MOST_TOLD) {
            self.tell_other(other.pull, Outcome::Unhealthy, &text).await;
        }
        StackResult {
            output: Some(PlanOutput::new(self.plan, None, url).ending(OutcomeName::Unhealthy)),
            result: Err(error.clone()),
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
        self.tell(heading, [&text; 2]).await;
        for other in self.others_let_down() {
            self.tell_other(other, heading, &text).await;
        }
        Err(error).into()
    }
}

/// Says how another pull request's plan came to be part of an apply.
fn relation(covered: &CoveredPull) -> String {
    match covered.overruled_by {
        Some(Author::Pull(later)) => format!(
            "#{later} was merged later and changes the same things, so the two were applied as one."
        ),
        Some(_) => "A plan of the branch took the place of this pull request's own.".into(),
        None => "This was applied together with the other pull requests that were waiting.".into(),
    }
}

fn wrong_live_code(mismatches: &[LiveMismatch]) -> Error {
    let error =
        Error::new("Terraform has nothing left to do, but the live code is not the artifact");
    let described = mismatches.iter().map(LiveMismatch::describe);
    let error = described.fold(error, Error::detail);
    error.detail("An update failed unseen, or the code was changed by hand.")
}

/// Adds the command that applies the offered plan, or the reason why none would.
fn with_way_forward(error: Error, refusal: Option<&Refusal>, offer: &Proposal) -> Error {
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
