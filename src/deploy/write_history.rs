//! Writes a run into its stack's history.

use jiff::Timestamp;
use tracing::debug;

use super::timeline::{Destination, Timeline};
use super::{StackContext, audit};
use crate::error::{Error, Result};
use crate::gate::Review;
use crate::records::entry::{HistoryEntry, HistoryEvent, Inputs, Mark, Progress};
use crate::records::record::mode;
use crate::records::stored_artifact::StoredArtifacts;
use crate::release::served;
use crate::terraform::plan::{Lineage, Plan};

/// What the history is told of a run.
pub struct RunFacts<'a> {
    pub timeline: &'a Timeline,
    /// None if no record was needed.
    pub review: Option<&'a Review>,
    pub artifacts: &'a StoredArtifacts,
    /// Empty for a stack that is skipped.
    pub plan: &'a Plan,
    /// The arguments that made the plan one of a special kind.
    pub mode: Vec<String>,
}

impl RunFacts<'_> {
    /// Whether it plans all of a commit of the branch, unlike with `-target` or `-destroy`.
    fn is_whole_commit(&self) -> bool {
        self.timeline.destination.is_some() && mode::is_whole(&self.mode) && !self.plan.incomplete
    }

    /// Notes that the stack matches the run's commit as it is, unless the history says so already.
    pub async fn note_settled(
        &self,
        cx: &StackContext<'_>,
        event: HistoryEvent,
        inputs: Option<Inputs>,
    ) -> Result<()> {
        let commit = self
            .timeline
            .destination
            .as_ref()
            .map(|to| to.commit.as_str());
        let is_known = cx.history.last().await?.is_some_and(|last| {
            last.is_deployment()
                && last.progress.settled_commit() == commit
                && last.inputs == inputs
        });
        if !self.is_whole_commit() || is_known {
            debug!("`{}` has no new commit to note", cx.stack.name);
            return Ok(());
        }
        begin(cx, &self.entry(cx, event, inputs).await?).await
    }

    /// The entry that comes next in the stack's history.
    pub async fn entry(
        &self,
        cx: &StackContext<'_>,
        event: HistoryEvent,
        inputs: Option<Inputs>,
    ) -> Result<HistoryEntry> {
        let (workflow, time) = (&cx.run.workflow, Timestamp::now());
        let about = self.review.map(|review| &review.record().about);
        let destination = self.timeline.destination.as_ref();
        let settles = self.is_whole_commit()
            && !matches!(event, HistoryEvent::Started | HistoryEvent::Failed);
        let plans = self
            .review
            .iter()
            .flat_map(|review| review.plans.iter().rev());
        let lineage = match &self.plan.lineage {
            Lineage::Unknown => self.timeline.lineage.clone(),
            lineage => lineage.known().map(str::to_owned),
        };
        let mut aliases = served::in_plan(self.plan, self.artifacts);
        if self.plan.resource_changes.is_empty() || !mode::is_whole(&self.mode) {
            aliases.extend(
                cx.history
                    .last()
                    .await?
                    .into_iter()
                    .flat_map(|last| last.aliases),
            );
        }
        let audit = match event {
            // Terraform may have written to the checkout since.
            HistoryEvent::Applied | HistoryEvent::Unhealthy | HistoryEvent::Failed
                if let Some(start) = cx.history.last().await?.filter(|last| {
                    last.event == HistoryEvent::Started
                        && last.run_id == workflow.run_id
                        && last.plan_id == self.review.map(Review::id)
                }) =>
            {
                start.audit
            }
            HistoryEvent::Unchanged | HistoryEvent::Skipped => {
                audit::of_run(cx, self.timeline, None, self.artifacts).await?
            }
            _ => audit::of_run(cx, self.timeline, self.review, self.artifacts).await?,
        };
        Ok(HistoryEntry {
            event,
            plan_id: self.review.map(Review::id),
            with: plans.skip(1).map(|plan| plan.id).collect(),
            time,
            commit: about.and_then(|about| about.commit.clone()),
            pull: about
                .and_then(|about| about.pull)
                .or(destination.and_then(|to| to.pull)),
            actor: audit::actor(cx),
            run_url: workflow.run_url(),
            run_id: workflow.run_id,
            artifacts: self.artifacts.clone(),
            place: Some(cx.identity.place.clone()),
            checkout: about
                .and_then(|about| about.planned_at.clone())
                .or(self.timeline.checkout.clone()),
            progress: advance(cx.history.progress().await?, destination, settles, time),
            lineage,
            resolved: self.timeline.stack.resolved.clone(),
            aliases,
            inputs: if settles { inputs } else { None },
            last_apply: None,
            late: false,
            audit,
        })
    }
}

/// Adds a run's first entry to the history. It fails if another run has added one since the history
/// was read, because the gate judged by that history.
pub async fn begin(cx: &StackContext<'_>, entry: &HistoryEntry) -> Result<()> {
    if cx.history.try_append(entry).await? {
        return Ok(());
    }
    let message = format!(
        "another apply of `{}` ran while this one planned",
        cx.stack.name
    );
    Err(Error::unsettled(message)
        .detail("Nothing was changed.")
        .help("run this again once that one has ended"))
}

fn advance(before: Progress, to: Option<&Destination>, settles: bool, time: Timestamp) -> Progress {
    let Some(to) = to else {
        return before;
    };
    let mark = Mark {
        commit: to.commit.clone(),
        pull: to.pull,
        time,
    };
    Progress {
        branch: to.branch.clone(),
        settled: if settles {
            Some(mark.clone())
        } else {
            before.settled
        },
        reached: Some(mark),
    }
}
