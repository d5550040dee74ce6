//! The gate alone, for a plan that the user's own step will apply.

use super::outcome::{ApplyEnding, ApplyOutcome, Audience, CoveredPull};
use super::plan::MadePlan;
use super::plan_source::PlanSource;
use super::propose::{self, Purpose};
use super::release::{self, PlannedReleases};
use super::timeline::{self, Timeline};
use super::{
    ApplyRequest, StackContext, artifacts, blame, decide, facts, policy, preflight, repair, status,
    write_history,
};
use crate::error::{Error, Result};
use crate::gate::{self, Refusal, Review, Stop, Unknowns};
use crate::records::entry::HistoryEvent;
use crate::records::record::FullPlan;
use crate::records::roles;
use crate::records::stored_artifact::{ArtifactRole, StoredArtifacts};

/// Holds a plan to its review. A pass counts as the start of an apply.
pub async fn run(
    cx: &StackContext<'_>,
    request: &ApplyRequest,
    full_plan: FullPlan<'_>,
) -> Result<ApplyOutcome> {
    repair::require_none(cx).await?;
    let pull = timeline::pull_of_run(cx.run, request).await?;
    let timeline = match timeline::load(cx, request, pull.as_ref()).await? {
        Ok(timeline) => timeline,
        Err(later) => return Ok(ApplyOutcome::new(ApplyEnding::Superseded(later))),
    };
    let verify = Verify {
        cx,
        request,
        full_plan,
        timeline: &timeline,
        packaged: artifacts::from_package_step(cx)?,
        source: PlanSource::checkout(cx),
    };
    let ending = match Stop::split(verify.check().await)? {
        Ok((review, artifacts, unknowns)) => verify.pass(review, &artifacts, &unknowns).await?,
        Err(refusal) => verify.refuse(refusal).await?,
    };
    let mut outcome = ApplyOutcome::new(ending);
    if matches!(
        outcome.ending,
        ApplyEnding::Passed(_) | ApplyEnding::NothingToDo(_)
    ) {
        outcome.stale = status::after_plan_of_branch(cx, &timeline, full_plan.plan).await;
    }
    if !request.dry_run {
        outcome.audience = Audience {
            pull: pull.map(|pull| pull.number),
            covered: timeline.review.iter().flat_map(CoveredPull::by).collect(),
        };
    }
    Ok(outcome)
}

struct Verify<'a> {
    cx: &'a StackContext<'a>,
    request: &'a ApplyRequest,
    full_plan: FullPlan<'a>,
    timeline: &'a Timeline,
    /// What this job's `package` step has made.
    packaged: StoredArtifacts,
    source: PlanSource,
}

impl<'a> Verify<'a> {
    async fn check(&self) -> Result<(&'a Review, StoredArtifacts, Unknowns), Stop> {
        let (cx, stack) = (self.cx, &self.timeline.stack);
        gate::check_alone(self.full_plan, stack)?;
        let review = self.timeline.review.as_ref().map_err(Refusal::clone)?;
        let artifacts = self.with_packaged(artifacts::combined(review))?;
        let unknowns = gate::check(
            review,
            self.full_plan,
            &facts::planned_code(cx, &artifacts),
            stack,
        )?;
        preflight::check_code(cx, self.request, review, self.full_plan.plan, &artifacts).await?;
        policy::check(cx, review, self.full_plan, &artifacts).await?;
        let subject = MadePlan {
            full_plan: self.full_plan,
            artifacts: &artifacts,
            source: &self.source,
        };
        let intent = PlannedReleases::of_apply(cx, subject, review)??;
        if let Some(name) = intent.first_released() {
            return Err(Error::usage(format!("`verify` cannot release `{name}`"))
                .detail("Your own apply would publish its version, and nothing would check it.")
                .help("deploy this stack with `lambdaseal apply`, or remove its `release` tables")
                .into());
        }
        release::require_no_failure(cx, subject, &intent).await?;
        Ok((review, artifacts, unknowns))
    }

    async fn pass(
        &self,
        review: &Review,
        artifacts: &StoredArtifacts,
        unknowns: &Unknowns,
    ) -> Result<ApplyEnding> {
        let (cx, plan) = (self.cx, self.full_plan.plan);
        if let Some(later) = preflight::check_later_merges(cx, self.timeline, plan).await? {
            return Ok(ApplyEnding::Superseded(later));
        }
        let run = self.history_run(Some(review), artifacts);
        if plan.is_empty() {
            run.note_settled(cx, HistoryEvent::Unchanged, None).await?;
            return Ok(ApplyEnding::NothingToDo(None));
        }
        if !self.request.dry_run {
            let mut entry = run.entry(cx, HistoryEvent::Verified, None).await?;
            unknowns.resolve(None, false, &mut entry.resolved);
            write_history::begin(cx, &entry).await?;
        }
        Ok(ApplyEnding::Passed(review.id()))
    }

    async fn refuse(&self, refusal: Refusal) -> Result<ApplyEnding> {
        let (cx, timeline, plan) = (self.cx, self.timeline, self.full_plan.plan);
        // The user's own plan has the code that was asked for, whatever a named record had.
        let asked = timeline
            .named
            .as_ref()
            .map_or(&self.packaged, |named| &named.about.artifacts);
        let Some(refusal) =
            decide::standing_refusal(cx.stack, self.request, timeline, &refusal, plan, asked)
        else {
            let artifacts = self.with_packaged(cx.history.deployed().await?)?;
            self.history_run(None, &artifacts)
                .note_settled(cx, HistoryEvent::Unchanged, None)
                .await?;
            return Ok(ApplyEnding::NothingToDo(Some(refusal)));
        };
        let subject = MadePlan {
            full_plan: self.full_plan,
            artifacts: &self.packaged,
            source: &self.source,
        };
        Ok(ApplyEnding::Refused {
            causes: blame::causes(cx, timeline, &refusal).await,
            offer: propose::run(cx, subject, Purpose::default()).await,
            refusal,
        })
    }

    fn history_run<'r>(
        &'r self,
        review: Option<&'r Review>,
        artifacts: &'r StoredArtifacts,
    ) -> write_history::RunFacts<'r> {
        write_history::RunFacts {
            timeline: self.timeline,
            review,
            artifacts,
            plan: self.full_plan.plan,
            mode: self.source.mode(),
        }
    }

    /// Adds what the plan uses from this job's `package` step, and gives each artifact its role.
    fn with_packaged(&self, mut artifacts: StoredArtifacts) -> Result<StoredArtifacts> {
        let mut packaged = self.packaged.clone();
        roles::assign(self.full_plan.plan, &mut packaged)?;
        // What no known value shows may be in an unknown one, so that is taken from this job too.
        packaged.retain(|name, new| {
            let old = artifacts.get(name);
            (new.role != ArtifactRole::Unused
                || old.is_some_and(|old| old.role == ArtifactRole::Unused))
                && old.is_none_or(|old| old.sha256 != new.sha256)
        });
        artifacts.extend(packaged);
        roles::assign(self.full_plan.plan, &mut artifacts)?;
        Ok(artifacts)
    }
}
