//! Workflow runs.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::Client;
use crate::error::Result;

#[derive(Deserialize)]
struct Attempt {
    status: Option<String>,
}

#[derive(Deserialize)]
struct Approval {
    state: String,
    user: RunActor,
    environments: Vec<Environment>,
}

#[derive(Deserialize)]
struct RunActor {
    login: String,
}

#[derive(Deserialize)]
struct Environment {
    name: String,
}

impl Client {
    /// Who has approved a run's deployment to an environment.
    pub async fn approvers(&self, run_id: u64, environment: &str) -> Result<Vec<String>> {
        let url = self.url(&format!("actions/runs/{run_id}/approvals"));
        let all: Vec<Approval> = self.get(&url).await.map_err(|failure| {
            failure.explain(
                &format!("read the approvals of run {run_id}"),
                "actions: read",
            )
        })?;
        let is_given = |approval: &Approval| {
            let mut names = approval.environments.iter().map(|named| &named.name);
            approval.state == "approved" && names.any(|name| name.eq_ignore_ascii_case(environment))
        };
        let logins: BTreeSet<String> = all
            .into_iter()
            .filter(is_given)
            .map(|approval| approval.user.login)
            .collect();
        Ok(logins.into_iter().collect())
    }

    /// True only if GitHub says that the attempt is over. A run that it does not show is an
    /// error: a token that may not see it gets the same 404.
    pub async fn attempt_completed(&self, run_id: u64, attempt: u64) -> Result<bool> {
        let url = self.url(&format!("actions/runs/{run_id}/attempts/{attempt}"));
        let found: Attempt = self.get(&url).await.map_err(|failure| {
            let task = format!("read the status of run {run_id}, attempt {attempt}");
            failure.explain(&task, "actions: read")
        })?;
        Ok(found.status.as_deref() == Some("completed"))
    }
}
