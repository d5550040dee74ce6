//! From a pushed commit, or a plan id, to the reviewed plans that may be applied.

use tracing::debug;

use super::commits::{self, Merge};
use super::{ApplyRequest, RunContext, StackContext, catch_up, shown};
use crate::config::{MergedCode, Project, Stack};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::gate::{Claim, Refusal, Review, ReviewedPlan, Stop, Unreviewed};
use crate::github::{self, Client, Pull, State};
use crate::records::history::{Event, HistoryEntry};
use crate::records::record::{self, Loaded, Record, mode};
use crate::store::Store;
use crate::ui;

/// Finds the stack that a typed id is for, and the id in full. If it is for none of the stacks,
/// gives the one in whose store it lies, so that the gate says what is wrong.
pub async fn stack_of_record(
    project: &Project,
    stacks: &[Stack],
    typed: &str,
) -> Result<(Stack, Sha256)> {
    let mut searched = Vec::new();
    let mut failure = None;
    for stack in stacks {
        if searched.contains(&&stack.storage) {
            continue;
        }
        searched.push(&stack.storage);
        let store = Store::of_stack(project, stack).await?;
        match record::resolve(&store, typed).await {
            Ok(Some(id)) => {
                let record = load(&store, &id).await?;
                let named = stacks.iter().find(|one| one.name == record.stack);
                return Ok((for_record(named.unwrap_or(stack), &record), id));
            }
            Ok(None) => {}
            // Another stack's bucket may be in an account that this role cannot read.
            Err(error) => {
                debug!("cannot search the store of `{}`: {error}", stack.name);
                failure = failure.or(Some(error));
            }
        }
    }
    Err(failure.unwrap_or_else(|| {
        Error::refused(format!("there is no plan `{}`", typed.trim()))
            .detail("Nothing was changed.")
            .help("check the id and the bucket, or make a new plan with `lambdaseal plan`")
    }))
}

/// The stack with the arguments that repeat a record's kind of plan, such as `-destroy`.
fn for_record(stack: &Stack, record: &Record) -> Stack {
    let (mut stack, given) = (stack.clone(), mode::of_arguments(&stack.plan_args));
    let repeated = record.mode.iter().filter(|flag| !given.contains(flag));
    stack.plan_args.extend(repeated.cloned());
    stack
}

/// The stack as the apply of a record needs it.
pub async fn stack_for(cx: &StackContext<'_>, id: &Sha256) -> Result<Stack> {
    Ok(for_record(cx.stack, &load(&cx.store, id).await?))
}

/// The pull request that this run is about: the one named, or the one that was merged.
pub async fn pull_of_run(run: &RunContext, request: &ApplyRequest) -> Result<Option<Pull>> {
    if let Some(number) = request.pr.or(run.event_pull()).or(run.workflow.queued_pull) {
        return run.pull(number).await;
    }
    match run.commit() {
        Some(commit) if request.plan_id.is_none() => commits::merged_as(run, commit).await,
        _ => Ok(None),
    }
}

/// Finds what was reviewed for this run: the record that was named, or else those of every pull
/// request that was merged since the stack was last settled.
pub async fn run(
    cx: &StackContext<'_>,
    request: &ApplyRequest,
    pull: Option<&Pull>,
) -> Result<Review, Stop> {
    match request.plan_id {
        Some(id) => by_id(cx, id, pull).await,
        None => by_commit(cx, pull).await,
    }
}

async fn by_commit(cx: &StackContext<'_>, pull: Option<&Pull>) -> Result<Review, Stop> {
    let unreviewed = |why| Refusal::NotReviewed {
        stack: cx.stack.name.clone(),
        why,
    };
    let client = cx.run.github()?;
    let client = client.ok_or_else(|| unreviewed(Unreviewed::TokenMissing))?;
    let mut found = Found::default();
    let mut refusal = unreviewed(pull.map_or(Unreviewed::DirectPush, |own| {
        Unreviewed::NoComment(own.number)
    }));
    let is_on_branch = pull.is_none_or(|own| own.merged) || cx.run.workflow.queued_pull.is_some();
    let head = cx.run.commit().filter(|_| is_on_branch);
    if let Some(own) = pull {
        refusal = found.add(cx, client, own, head).await?.unwrap_or(refusal);
    }

    let mut is_whole = false;
    if let Some(head) = head {
        let base = found.plans.first().and_then(|own| own.record.base.clone());
        let backlog = catch_up::backlog(cx, head, base.as_deref()).await?;
        for Merge {
            pull: other,
            commit,
        } in &backlog.range.merges
        {
            if pull.is_none_or(|own| own.number != other.number) {
                found.add(cx, client, other, Some(commit)).await?;
            }
        }
        found.gaps.extend(backlog.gaps());
        is_whole = backlog.is_whole;
    }
    if found.plans.is_empty() {
        return Err(refusal.into());
    }
    found.add_begun_together(cx).await?;
    let mut review = catch_up::relate(cx, found.plans).await?;
    review.accepts_merged_code =
        cx.stack.merged_code == MergedCode::Build && is_whole && found.gaps.is_empty();
    debug!(
        "`{}` accepts merged code: {}",
        cx.stack.name, review.accepts_merged_code
    );
    review.gaps = found.gaps;
    Ok(review)
}

async fn by_id(cx: &StackContext<'_>, id: Sha256, pull: Option<&Pull>) -> Result<Review, Stop> {
    let record = load(&cx.store, &id).await?;
    let mut found = Found::default();
    if let (Some(number), Some(client)) = (record.pull, cx.run.github()?) {
        let own = cx.run.pull(number).await?;
        let is_last_head = own.as_ref().map(|own| &own.head_sha) == record.commit.as_ref();
        let mut plan = admit(cx, id, record, pull.or(own.as_ref())).await?;
        let shown = comment_on(cx, client, number).await?;
        if is_last_head && shown.is_some_and(|body| plan_in(cx, &body) != Some(id)) {
            return Err(Refusal::Replaced { id, pull: number }.into());
        }
        plan.merged_as = own.and_then(|own| own.merge_commit_sha);
        found.plans.push(plan);
    } else {
        // A record that belongs to no pull request may be applied by its id from any of them.
        let mut plan = admit(cx, id, record, None).await?;
        let record = &plan.record;
        let is_whole =
            record.pull.is_none() && !record.is_rollback() && mode::is_whole(&record.mode);
        plan.merged_as = record.commit.clone().filter(|_| is_whole);
        found.plans.push(plan);
        if let Err(error) = found.add_those_shown_again(cx).await {
            ui::warn(error.within("the pull requests that this plan deploys will not be told"));
        }
    }
    let resumes = found.add_begun_together(cx).await?;
    let mut review = catch_up::relate(cx, found.plans).await?;
    // The first try was held to the same rule, and this one deploys the same code.
    review.accepts_merged_code = cx.stack.merged_code == MergedCode::Build && resumes.is_some();
    review.resumes = resumes;
    Ok(review)
}

/// The plans that have been found so far, newest first.
#[derive(Default)]
struct Found {
    plans: Vec<ReviewedPlan>,
    /// Sentences about what reached the branch with no plan that counts.
    gaps: Vec<String>,
}

impl Found {
    /// Adds the plan that a pull request shows. Returns the refusal if that does not count.
    async fn add(
        &mut self,
        cx: &StackContext<'_>,
        client: &Client,
        pull: &Pull,
        commit: Option<&str>,
    ) -> Result<Option<Refusal>> {
        let number = pull.number;
        match shown_on(cx, client, pull).await {
            Ok(Some(mut plan)) => {
                plan.merged_as = commit.map(str::to_owned);
                self.plans.push(plan);
            }
            Ok(None) if was_planned(cx, client, pull).await? => {}
            Ok(None) => self
                .gaps
                .push(format!("#{number} shows no plan of `{}`.", cx.stack.name)),
            Err(Stop::Refused(refusal)) => {
                if !matches!(refusal, Refusal::AlreadyApplied { .. }) {
                    self.gaps.push(format!(
                        "Besides, the plan on #{number} does not count: {refusal}."
                    ));
                }
                return Ok(Some(refusal));
            }
            Err(Stop::Failed(error)) => return Err(error),
        }
        Ok(None)
    }

    /// Adds the plans of the waiting pull requests that the first plan, made at a commit, shows again.
    async fn add_those_shown_again(&mut self, cx: &StackContext<'_>) -> Result<()> {
        let (Some(client), Some(commit)) = (cx.run.github()?, self.plans[0].merged_as.clone())
        else {
            return Ok(());
        };
        let backlog = catch_up::backlog(cx, &commit, None).await?;
        for merge in backlog.range.merges.iter().filter(|_| backlog.is_whole) {
            self.add(cx, client, &merge.pull, Some(&merge.commit))
                .await?;
        }
        Ok(())
    }

    /// What began under several records is resumed under them all. Returns that start.
    async fn add_begun_together(
        &mut self,
        cx: &StackContext<'_>,
    ) -> Result<Option<HistoryEntry>, Stop> {
        let (first, since) = (
            self.plans[0].id,
            cx.history.since(self.plans[0].position).await?,
        );
        let is_start =
            |entry: &HistoryEntry| entry.event == Event::Started && entry.is_under(first);
        let Some(start) = since.into_iter().rfind(is_start) else {
            return Ok(None);
        };
        let known = Vec::from_iter(self.plans.iter().map(|plan| plan.id));
        for id in start.records().filter(|id| !known.contains(id)) {
            let mut plan = admit(cx, id, load(&cx.store, &id).await?, None).await?;
            plan.merged_as = start.merged_as.get(&id).cloned();
            self.plans.push(plan);
        }
        Ok(Some(start).filter(|start| start.plan_id == Some(first)))
    }
}

/// Whether a pull request that shows no plan of the stack was planned all the same, and changed
/// nothing there. Only `merged_code = "build"` depends on it, so no other stack spends a request.
async fn was_planned(cx: &StackContext<'_>, client: &Client, pull: &Pull) -> Result<bool> {
    if cx.stack.merged_code != MergedCode::Build {
        return Ok(cx.run.project.skip_unchanged);
    }
    let context = github::status_context(&cx.identity.place.folder);
    let status = client.status(&pull.head_sha, &context).await?;
    Ok(status.is_some_and(|status| status.state == State::Success))
}

/// The record that `--plan-id` names, if it can be read and is this stack's.
pub async fn named_record(cx: &StackContext<'_>, request: &ApplyRequest) -> Option<Record> {
    match load(&cx.store, &request.plan_id?).await {
        Ok(record) => Some(record).filter(|record| record.stack == cx.stack.name),
        Err(stop) => {
            debug!("the named record is of no use: {}", Error::from(stop));
            None
        }
    }
}

/// The pull request that a review belongs to, or the merged one on which a refusal offered it.
pub async fn pull_of_review(cx: &StackContext<'_>, review: &Review) -> Option<u64> {
    let record = review.record();
    if record.pull.is_some() {
        return record.pull;
    }
    let offered_on = async {
        let (Some(client), Some(commit)) = (cx.run.github()?, &record.commit) else {
            return Result::<_>::Ok(None);
        };
        let Some(pull) = commits::merged_as(cx.run, commit).await? else {
            return Ok(None);
        };
        let comment = comment_on(cx, client, pull.number).await?;
        let offers = comment.is_some_and(|body| body.contains(&review.id().to_string()));
        Ok(offers.then_some(pull.number))
    };
    offered_on.await.unwrap_or_else(|error| {
        debug!("cannot tell which pull request offered the plan: {error}");
        None
    })
}

/// The plan that our comment on a pull request shows. None if it shows none.
async fn shown_on(
    cx: &StackContext<'_>,
    client: &Client,
    pull: &Pull,
) -> Result<Option<ReviewedPlan>, Stop> {
    let comment = comment_on(cx, client, pull.number).await?;
    let Some(id) = comment.and_then(|body| plan_in(cx, &body)) else {
        debug!("#{} shows no plan of `{}`", pull.number, cx.stack.name);
        return Ok(None);
    };
    debug!("#{} shows plan {}", pull.number, id.short());
    let record = load(&cx.store, &id).await?;
    admit(cx, id, record, Some(pull)).await.map(Some)
}

/// Checks that a record is for this stack and pull request, and has not been used.
async fn admit(
    cx: &StackContext<'_>,
    id: Sha256,
    record: Record,
    pull: Option<&Pull>,
) -> Result<ReviewedPlan, Stop> {
    if let Some(closed) = pull.filter(|pull| !pull.open && !pull.merged) {
        return Err(Refusal::ClosedUnmerged(closed.number).into());
    }
    let claim = Claim {
        stack: cx.stack,
        place: &cx.identity.place,
        history: &cx.identity.key,
        repository: cx.run.workflow.repository.as_deref(),
        pull: pull.map(|pull| (pull.number, pull.head_sha.as_str())),
    };
    let since = cx
        .history
        .since(record.position_in(&cx.identity.key))
        .await?;
    let plan = ReviewedPlan::admit(id, record, &claim, &since)?;
    // The checks of an open pull request run alongside the applies of others.
    if pull.is_some_and(|pull| pull.merged) {
        let run_id = match (cx.history.progress().await?.reached, cx.run.commit()) {
            (Some(reached), Some(commit)) => {
                let order = commits::order(cx.run, &reached.commit, commit).await?;
                // A run with no id cannot show that it is the later one.
                order.is_none().then(|| cx.run.workflow.run_id.unwrap_or(0))
            }
            _ => cx.run.workflow.run_id,
        };
        plan.check_not_overtaken(&since, run_id, cx.run.commit())?;
    }
    Ok(plan)
}

async fn load(store: &Store, id: &Sha256) -> Result<Record, Stop> {
    let (id, folder) = (*id, store.locate(&store.key(record::FOLDER)));
    match record::load(store, &id).await? {
        Loaded::Found(record) => Ok(*record),
        Loaded::Missing => Err(Refusal::RecordMissing { id, folder }.into()),
        Loaded::Altered { place } => Err(Refusal::RecordAltered { id, place }.into()),
    }
}

/// The text of our comment for this stack on a pull request.
async fn comment_on(cx: &StackContext<'_>, client: &Client, pull: u64) -> Result<Option<String>> {
    shown::comment(cx.run, client, &cx.identity.label, pull).await
}

fn plan_in(cx: &StackContext<'_>, comment: &str) -> Option<Sha256> {
    shown::plan_id(&cx.identity.label, comment)
}
