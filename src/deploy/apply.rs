//! One apply on one stack: load, decide, act. The outcome is for `report`.

use super::artifacts::promoted;
use super::outcome::{self, Applied, ApplyEnding, ApplyOutcome, Audience, CoveredPull};
use super::plan::{self, Locking, PlanOutcome};
use super::plan_source::PlanSource;
use super::propose::{self, Proposal, Purpose};
use super::release::{self, PlannedReleases, Released};
use super::skip::{self, SkipDecision, SkipVerdict};
use super::timeline::{self, Timeline};
use super::{
    ApplyRequest, StackContext, arrivals, artifacts, blame, commits, decide, execute, facts,
    follow_up, idle, later_stacks, matching, policy, preflight, read_comments, repair, rollback,
    waiting_plans,
};
use crate::error::Result;
use crate::gate::{self, Refusal, Review, Stop};
use crate::log::OrLog as _;
use crate::records::entry::Inputs;
use crate::records::stored_artifact;
use crate::terraform::tool::cancel::Hold;

/// Plans the stack afresh, and applies that plan if it is the one that was reviewed.
pub async fn run(cx: &StackContext<'_>, request: &ApplyRequest) -> ApplyOutcome {
    let failed = |error| ApplyOutcome::new(ApplyEnding::Failed(error));
    let pull = match timeline::pull_of_run(cx.run, request).await {
        Ok(pull) => pull,
        Err(error) => return failed(error),
    };
    let mut audience = Audience {
        pull: pull.as_ref().map(|pull| pull.number),
        covered: Vec::new(),
    };
    let outcome = match timeline::load(cx, request, pull.as_ref()).await {
        Err(error) => failed(error),
        Ok(Err(later)) => ApplyOutcome::new(ApplyEnding::Superseded(later)),
        Ok(Ok(timeline)) if let Some(error) = request.obstacle_for(timeline.named.as_deref()) => {
            failed(error)
        }
        Ok(Ok(timeline)) => match skip::before_apply(cx, request, &timeline).await {
            SkipDecision::Skip { artifacts, inputs } => {
                SkipVerdict::Skip.announce(&cx.stack.name);
                let noted = idle::note(cx, &timeline, artifacts, inputs).await;
                return noted.map_or_else(failed, |()| {
                    ApplyOutcome::new(ApplyEnding::NothingToDo(None))
                });
            }
            SkipDecision::Plan { inputs, reason } => {
                if let Some(reason) = reason {
                    SkipVerdict::Plan(reason).announce(&cx.stack.name);
                }
                if let Ok(review) = &timeline.review {
                    audience.covered = CoveredPull::by(review);
                    if audience.pull.is_none() {
                        audience.pull = pull_of_review(cx, review).await;
                    }
                }
                let apply = StackApply {
                    cx,
                    request,
                    timeline: &timeline,
                    inputs,
                };
                let outcome = apply.run().await.unwrap_or_else(failed);
                if let (
                    ApplyEnding::Applied(_) | ApplyEnding::Unhealthy(_),
                    Ok(review),
                    Some(planned),
                ) = (&outcome.ending, &timeline.review, &outcome.planned)
                {
                    audience.covered = arrivals::to_tell(cx, review, planned.artifacts()).await;
                }
                outcome
            }
        },
    };
    if request.dry_run {
        return outcome;
    }
    ApplyOutcome {
        audience,
        ..outcome
    }
}

/// The pull request that a review belongs to, or the merged one on which a refusal offered it.
async fn pull_of_review(cx: &StackContext<'_>, review: &Review) -> Option<u64> {
    let about = &review.record().about;
    let offered_on = async {
        let merged = commits::merged_as(cx.run, about.commit.as_ref()?).await;
        let pull = merged.or_log("find the pull request")??;
        let offers = read_comments::mentions(cx, pull.number, review.id()).await;
        offers.or_log("read its comment")?.then_some(pull.number)
    };
    match about.pull {
        Some(number) => Some(number),
        None => offered_on.await,
    }
}

/// A stack that is not skipped.
struct StackApply<'a> {
    cx: &'a StackContext<'a>,
    request: &'a ApplyRequest,
    timeline: &'a Timeline,
    /// The digests of what the stack is planned from, for the entry that settles it.
    inputs: Option<Inputs>,
}

impl StackApply<'_> {
    async fn run(&self) -> Result<ApplyOutcome> {
        let (cx, timeline) = (self.cx, self.timeline);
        if let Some(later) = waiting_plans::superseded(cx, timeline).await? {
            return Ok(ApplyOutcome::new(ApplyEnding::Superseded(later)));
        }
        // A merge queue's check runs alongside the applies of those ahead of it.
        if !(self.request.dry_run && cx.run.workflow.queued_pull.is_some()) {
            repair::require_none(cx).await?;
        }
        let review = match &timeline.review {
            Ok(review) => review,
            Err(refusal) => return self.refuse(refusal.clone(), None).await,
        };
        let source = PlanSource::of_record(cx, &review.record().about)?;
        let artifacts =
            match Stop::split(artifacts::reviewed(cx, review, timeline.resumes.as_ref()).await)? {
                Ok(artifacts) => artifacts,
                Err(refusal) => return self.refuse(refusal, None).await,
            };
        let mut planned = plan::run(cx, &source, artifacts, self.locking()).await?;
        artifacts::keep_live_code(cx, &planned.saved.plan, &mut planned.stack.artifacts).await?;
        let decided = async {
            let code = facts::planned_code(cx, planned.artifacts());
            let approved = gate::approve(
                review,
                &planned.saved,
                &planned.source,
                &code,
                &timeline.stack,
            )?;
            preflight::check_code(
                cx,
                self.request,
                review,
                &planned.saved.plan,
                planned.artifacts(),
            )
            .await?;
            policy::check(cx, review, planned.full_plan(), planned.artifacts()).await?;
            Ok((
                approved,
                PlannedReleases::of_apply(cx, planned.subject(), review)??,
            ))
        };
        let (approved, releases) = match Stop::split(decided.await)? {
            Ok(decided) => decided,
            Err(refusal) => return self.refuse(refusal, Some(planned)).await,
        };
        if let Some(later) =
            preflight::check_later_merges(cx, timeline, &planned.saved.plan).await?
        {
            return Ok(ApplyOutcome::new(ApplyEnding::Superseded(later)));
        }
        matching::check_failed_starts(cx, planned.full_plan(), planned.artifacts()).await?;
        release::require_no_failure(cx, planned.subject(), &releases).await?;
        if self.request.dry_run {
            return Ok(with_plan(ApplyEnding::Passed(review.id()), planned));
        }
        let releases = release::prepare(cx, timeline, review, &planned, releases).await?;

        let hold = Hold::new()?;
        let done = execute::run(
            cx,
            timeline,
            review,
            &planned,
            approved,
            releases,
            self.inputs.clone(),
        )
        .await?;
        let outcome = match done.result {
            Ok(released) => self.confirm(Some((review, released)), planned, None).await,
            Err(error) => with_plan(ApplyEnding::Failed(error), planned),
        };
        Ok(ApplyOutcome {
            stale: done.stale,
            _hold: Some(hold),
            ..outcome
        })
    }

    /// A dry run is a plan: it may have only the plan role, and it must not hold up an apply.
    fn locking(&self) -> Locking {
        if self.request.dry_run {
            Locking::NoLock
        } else {
            Locking::Lock
        }
    }

    /// Checks the live code of a stack that Terraform has nothing left to do on. `applied` has the
    /// review that was applied, and `moot` is the refusal that did not matter.
    async fn confirm(
        &self,
        applied: Option<(&Review, Released)>,
        planned: PlanOutcome,
        moot: Option<Refusal>,
    ) -> ApplyOutcome {
        let confirmed = async {
            let plan_id = applied
                .as_ref()
                .map(|(review, _)| review.id())
                .or(self.request.plan_id);
            // A workflow that is run again stays red, though it has nothing left to apply.
            let checkout = match self.request.plan_id {
                Some(_) => None,
                None => self.timeline.checkout.as_deref(),
            };
            if let Some(error) = release::failure(self.cx, plan_id, checkout) {
                return Ok(with_plan(ApplyEnding::Unhealthy(error), planned));
            }
            let checked = follow_up::check_live(&planned.stack).await?;
            if !checked.mismatches.is_empty() {
                let (planned, offer) =
                    follow_up::offer_restore(self.cx, planned.stack, &checked.mismatches).await?;
                return Ok(with_plan(
                    ApplyEnding::WrongLiveCode {
                        mismatches: checked.mismatches,
                        offer,
                    },
                    planned,
                ));
            }
            let served = release::served(self.cx, &planned).await?;
            let ending = match applied {
                Some((review, mut released)) => {
                    released.sentences.extend(served);
                    let done = self.applied(review, &planned, checked.denied.len(), released);
                    ApplyEnding::Applied(done.await.into())
                }
                None => ApplyEnding::NothingToDo(moot),
            };
            Ok(with_plan(ending, planned))
        };
        let outcome = confirmed
            .await
            .unwrap_or_else(|error| ApplyOutcome::new(ApplyEnding::Failed(error)));
        if matches!(
            outcome.ending,
            ApplyEnding::WrongLiveCode { .. } | ApplyEnding::Unhealthy(_) | ApplyEnding::Failed(_)
        ) && !self.request.dry_run
        {
            skip::plan_next_time(self.cx).await;
        }
        outcome
    }

    async fn applied(
        &self,
        review: &Review,
        planned: &PlanOutcome,
        unchecked: usize,
        released: Released,
    ) -> Applied {
        let restores = review.record().about.restores.iter();
        let left_to_do = match self.request.plan_id {
            Some(_) => later_stacks::left_behind(self.cx).await,
            None => Vec::new(),
        };
        Applied {
            plan_id: review.id(),
            shown: Proposal::of_applied(review.id(), self.timeline, planned.artifacts()),
            restored: restores.map(|restore| restore.artifact.clone()).collect(),
            kept_out: outcome::kept_out(review, planned.artifacts()),
            merged_code: outcome::merged_code(review, planned.artifacts()),
            unchecked,
            released,
            left_to_do,
        }
    }

    /// Plans the checkout as it is and offers that plan. An empty plan that only lacks a review is not
    /// refused.
    async fn refuse(&self, refusal: Refusal, refused: Option<PlanOutcome>) -> Result<ApplyOutcome> {
        let (cx, timeline) = (self.cx, self.timeline);
        // A plan of this place says nothing of the one that was meant, and must not offer to destroy it.
        let place = timeline
            .named
            .as_ref()
            .and_then(|record| record.about.place.as_ref());
        let is_elsewhere = place.is_some_and(|place| *place != cx.identity.place);
        let destroys = self.request.plan_id.is_some() && PlanSource::checkout(cx).destroys();
        if matches!(refusal, Refusal::Misplaced { .. } | Refusal::OtherState(_))
            && (is_elsewhere || destroys)
        {
            return Err(refusal.error().detail("Nothing was changed.").help(
                "apply it with the config, `--workspace` and backend settings that it was planned with",
            ));
        }
        let planned = match self.plan_checkout(refused).await {
            Ok(planned) => planned,
            Err(error) => {
                let causes = blame::causes(cx, timeline, &refusal).await;
                return Ok(ApplyOutcome::new(ApplyEnding::Refused {
                    refusal,
                    causes,
                    offer: Err(error),
                }));
            }
        };
        let standing = decide::standing_refusal(
            cx.stack,
            self.request,
            timeline,
            &refusal,
            &planned.saved.plan,
            planned.artifacts(),
        );
        // A release that was cut short is still to do, however empty the plan is.
        let has_release = PlannedReleases::unasked(cx, planned.subject())?
            .first_released()
            .is_some();
        let Some(refusal) = standing.or_else(|| has_release.then(|| refusal.clone())) else {
            let stale =
                execute::settle_unchanged(cx, timeline, None, &planned, self.inputs.clone())
                    .await?;
            return Ok(ApplyOutcome {
                stale,
                ..self.confirm(None, planned, Some(refusal)).await
            });
        };
        let causes = blame::causes(cx, timeline, &refusal).await;
        let offer = async {
            let source = &planned.stack.source;
            if !source.is_rollback && !source.destroys() {
                promoted::require_commit(cx).await?;
            }
            propose::run(cx, planned.subject(), Purpose::default()).await
        };
        let offer = offer.await;
        Ok(with_plan(
            ApplyEnding::Refused {
                refusal,
                causes,
                offer,
            },
            planned,
        ))
    }

    /// `refused` is the plan that was refused, which is used again if it has the same code.
    async fn plan_checkout(&self, refused: Option<PlanOutcome>) -> Result<PlanOutcome> {
        let (cx, source) = (self.cx, PlanSource::checkout(self.cx));
        let artifacts = match self.timeline.named.as_ref().map(|record| &record.about) {
            // A rollback stays one: the checkout is what it is meant to get away from.
            Some(named) if named.has_chosen_code => {
                drop(refused);
                return rollback::plan_again(cx, named, self.locking()).await;
            }
            _ if source.destroys() => artifacts::for_destroy(cx).await?,
            _ => artifacts::built(cx).await?,
        };
        match refused.filter(|refused| stored_artifact::same_code(refused.artifacts(), &artifacts))
        {
            Some(planned) => Ok(planned),
            None => plan::run(cx, &source, artifacts, self.locking()).await,
        }
    }
}

fn with_plan(ending: ApplyEnding, planned: PlanOutcome) -> ApplyOutcome {
    ApplyOutcome {
        planned: Some(planned),
        ..ApplyOutcome::new(ending)
    }
}
