//! From a pushed commit, or an id, to the record that may be applied.

use super::{Request, Session};
use crate::config::{Project, Stack};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::github::{Client, Pull};
use crate::review::gate::{Claim, Ticket};
use crate::review::record::{self, Record};
use crate::review::{post, render};
use crate::store::Store;

/// Which of the stacks a typed id is for, and the id in full. If it is for none of them, the stack
/// in whose store it lies, so that the gate says what is wrong.
pub async fn stack_of_record<'a>(
    project: &Project,
    stacks: &'a [Stack],
    typed: &str,
) -> Result<(&'a Stack, Sha256)> {
    let mut searched = Vec::new();
    let mut failure = None;
    for stack in stacks {
        if searched.contains(&&stack.storage) {
            continue;
        }
        searched.push(&stack.storage);
        let store = Store::of(project, &stack.storage).await?;
        match record::resolve(&store, typed).await {
            Ok(Some(id)) => {
                let record = record::load(&store, &id).await?;
                let named = |one: &&Stack| record.as_ref().is_some_and(|r| r.stack == one.name);
                return Ok((stacks.iter().find(named).unwrap_or(stack), id));
            }
            Ok(None) => {}
            // Another stack's bucket may be in an account that this role cannot read.
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    Err(failure.unwrap_or_else(|| {
        Error::refused(format!("there is no plan `{}`", typed.trim()))
            .detail("Nothing was changed.")
            .help("check the id and the bucket, or make a new plan with `lambdaseal plan`")
    }))
}

impl Session<'_> {
    /// The pull request that this run is about: the one named, or the one that was merged.
    pub(super) async fn pull(&self, request: &Request) -> Result<Option<Pull>> {
        let Some(client) = Client::new(self.context)? else {
            return Ok(None);
        };
        let context = self.context;
        let event = context.pull.as_ref().map(|pull| pull.number);
        if let Some(number) = request.pr.or(event).or(context.queued_pull) {
            return client.pull(number).await.map(Some);
        }
        match self.checked_out_commit() {
            Some(commit) if request.plan_id.is_none() => self.merged_as(&client, &commit).await,
            _ => Ok(None),
        }
    }

    pub(super) async fn merged_as(&self, client: &Client, commit: &str) -> Result<Option<Pull>> {
        let base = self.context.base_branch.as_ref();
        let pulls = client.pulls_of_commit(commit).await?.into_iter();
        let merged = pulls.filter(|one| one.merged && base.is_none_or(|b| *b == one.base_ref));
        Ok(merged.max_by_key(|one| one.merge_commit_sha.as_deref() == Some(commit)))
    }

    pub(super) async fn ticket(&self, request: &Request, pull: Option<&Pull>) -> Result<Ticket> {
        let id = match request.plan_id {
            Some(id) => id,
            None => self.reviewed_on(pull).await?,
        };
        self.ticket_for(id, request, pull).await
    }

    pub(super) async fn ticket_for(
        &self,
        id: Sha256,
        request: &Request,
        pull: Option<&Pull>,
    ) -> Result<Ticket> {
        let record = self.record(&id).await?;
        let own = match request.plan_id {
            Some(_) => self.own_pull(&id, &record).await?,
            None => None,
        };
        // A record that belongs to no pull request may be applied by its id from any of them.
        let pull = pull.filter(|_| request.plan_id.is_none() || record.pull.is_some());
        let pull = pull.or(own.as_ref());
        if let Some(closed) = pull.filter(|pull| !pull.open && !pull.merged) {
            let number = closed.number;
            return Err(Error::refused(format!(
                "#{number} was closed without being merged"
            )));
        }
        let claim = Claim {
            stack: self.stack,
            repository: self.context.repository.as_deref(),
            pull: pull.map(|pull| (pull.number, pull.head_sha.as_str())),
        };
        let since = self.history.since(record.history).await?;
        let mut ticket = Ticket::issue(id, record, &claim, &since)?;
        // The checks of an open pull request run alongside the applies of others.
        if pull.is_some_and(|pull| pull.merged) {
            let commit = self.checked_out_commit();
            ticket.check_not_overtaken(&since, self.context.run_id, commit.as_deref())?;
        }
        // What began under several records is resumed under them all.
        let began = since.iter().rfind(|entry| entry.plan_id == id);
        for other in began.iter().flat_map(|entry| &entry.with) {
            ticket.absorb(*other, self.record(other).await?);
        }
        Ok(ticket)
    }

    pub async fn record(&self, id: &Sha256) -> Result<Record> {
        record::load(&self.store, id).await?.ok_or_else(|| {
            let folder = self.store.locate(&self.store.key(record::FOLDER));
            Error::refused(format!(
                "the record of plan {} is not in `{folder}`",
                id.short()
            ))
        })
    }

    async fn reviewed_on(&self, pull: Option<&Pull>) -> Result<Sha256> {
        let stack = &self.stack.name;
        let none =
            |why: String| Error::refused(format!("no plan of `{stack}` was reviewed")).detail(why);
        let Some(client) = Client::new(self.context)? else {
            let why = "Finding its pull request needs `GITHUB_TOKEN` and `GITHUB_REPOSITORY`.";
            return Err(none(why.into()));
        };
        let pull = pull.ok_or_else(|| none("No merged pull request has this commit.".into()))?;
        self.shown_on(&client, pull).await?.ok_or_else(|| {
            let number = pull.number;
            none(format!(
                "#{number} has no comment by this token's user that shows a plan."
            ))
        })
    }

    pub(super) async fn shown_on(&self, client: &Client, pull: &Pull) -> Result<Option<Sha256>> {
        let id = post::reviewed_plan_id(client, &self.stack.name, pull.number).await?;
        Ok(id.as_deref().and_then(Sha256::from_hex))
    }

    /// The pull request of a record that was named by id, whose comment must not have moved on.
    async fn own_pull(&self, id: &Sha256, record: &Record) -> Result<Option<Pull>> {
        let (Some(number), Some(client)) = (record.pull, Client::new(self.context)?) else {
            return Ok(None);
        };
        let (pull, stack) = (client.pull(number).await?, &self.stack.name);
        let comment = client
            .find_comment(number, &render::marker_prefix(stack))
            .await?;
        let shown = comment
            .as_ref()
            .map(|one| render::plan_id(stack, &one.body));
        let is_last_head = record.commit.as_ref() == Some(&pull.head_sha);
        if is_last_head && shown.is_some_and(|shown| shown != Some(&id.to_string())) {
            let message = format!("plan {} is no longer the one on #{number}", id.short());
            return Err(Error::refused(message).detail("A later plan replaced it, or failed."));
        }
        Ok(Some(pull))
    }

    /// The merged pull request on which a refusal offered this record.
    pub(super) async fn offered_on(&self, ticket: &Ticket) -> Option<u64> {
        let client = Client::new(self.context).ok()??;
        let commit = ticket.record().commit.as_ref()?;
        let pull = self.merged_as(&client, commit).await.ok()??;
        let marker = render::marker_prefix(&self.stack.name);
        let comment = client.find_comment(pull.number, &marker).await.ok()??;
        comment
            .body
            .contains(&ticket.id().to_string())
            .then_some(pull.number)
    }
}
