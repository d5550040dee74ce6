//! A push that holds several pull requests, as a merge queue's does.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Request, Session};
use crate::error::{Exit, Result};
use crate::github::{Client, Pull};
use crate::review::gate::Ticket;
use crate::ui;

/// Each costs a request to GitHub.
const COMMITS_LOOKED_UP: usize = 250;
const LOOKUPS_AT_ONCE: usize = 4;

impl Session<'_> {
    pub(super) fn may_hold_several(&self, request: &Request) -> bool {
        request.plan_id.is_none() && request.pr.is_none() && self.context.pushed_commits.len() > 1
    }

    /// One ticket for all the pull requests of the push. None if the earlier ones add no record.
    pub(super) async fn ticket_of_push(
        &self,
        request: &Request,
        last: Option<&Pull>,
    ) -> Result<Option<Ticket>> {
        let (Some(client), Some(last)) = (&Client::new(self.context)?, last) else {
            return Ok(None);
        };
        let mut earlier = Vec::new();
        for pull in self.merged_before(client, last).await? {
            match self.ticket_if_shown(client, request, &pull).await {
                Ok(ticket) => earlier.extend(ticket),
                Err(error) if error.exit() == Exit::Refused => {
                    ui::warn(error.within(format!("the plan on #{} does not count", pull.number)));
                }
                Err(error) => return Err(error),
            }
        }
        if earlier.is_empty() {
            return Ok(None);
        }
        let own = self.ticket_if_shown(client, request, last).await?;
        Ok(own.into_iter().chain(earlier).reduce(|mut all, one| {
            all.absorb(one.id(), one.into_record());
            all
        }))
    }

    /// The push's other pull requests, newest first.
    async fn merged_before(&self, client: &Client, last: &Pull) -> Result<Vec<Pull>> {
        let commits = self.context.pushed_commits.iter().rev().skip(1);
        let lookups = stream::iter(commits.take(COMMITS_LOOKED_UP));
        let lookups = lookups.map(|commit| self.merged_as(client, commit));
        let found: Vec<_> = lookups.buffered(LOOKUPS_AT_ONCE).try_collect().await?;
        let mut seen = BTreeSet::from([last.number]);
        let pulls = found.into_iter().flatten();
        Ok(pulls.filter(|one| seen.insert(one.number)).collect())
    }

    /// A pull request that leaves the stack alone may never have been planned.
    async fn ticket_if_shown(
        &self,
        client: &Client,
        request: &Request,
        pull: &Pull,
    ) -> Result<Option<Ticket>> {
        match self.shown_on(client, pull).await? {
            Some(id) => self.ticket_for(id, request, Some(pull)).await.map(Some),
            None => Ok(None),
        }
    }
}
