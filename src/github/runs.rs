//! Workflow runs.

use serde::Deserialize;

use super::Client;
use crate::error::Result;

#[derive(Deserialize)]
struct Attempt {
    status: Option<String>,
}

impl Client {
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
