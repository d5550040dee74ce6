//! Whose token this is. Anyone can paste a marker, so only the author shows a comment to be ours.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Client;
use super::failure::{GitHubFailure, GitHubResult};
use crate::error::Error;
use crate::ui;

#[derive(Deserialize)]
pub struct User {
    pub login: String,
}

impl Client {
    /// Our login, as GitHub's REST API spells it.
    pub(super) async fn login(&self) -> GitHubResult<&str> {
        Ok(self.login.get_or_try_init(|| self.ask_login()).await?)
    }

    async fn ask_login(&self) -> GitHubResult<String> {
        let is_app = self.is_installation
            || match self.get::<User>(&format!("{}/user", self.api_url)).await {
                Ok(user) => return Ok(user.login),
                Err(failure) if failure.is(403) || failure.is(404) => failure.says("integration"),
                Err(failure) => return Err(failure),
            };
        match self.viewer().await? {
            // Without the suffix, the login could be that of a person with the app's name.
            Some(login) if is_app && !login.ends_with("[bot]") => Ok(format!("{login}[bot]")),
            Some(login) => Ok(login),
            None if ui::in_actions() => Ok("github-actions[bot]".to_owned()),
            None => Err(Error::new("GitHub would not say whose token this is.")
                .help("use a personal access token, an app's token or a workflow's GITHUB_TOKEN")
                .into()),
        }
    }

    /// None if GraphQL declines to say. An outage is an error, not a reason to guess.
    async fn viewer(&self) -> GitHubResult<Option<String>> {
        let query = json!({"query": "query { viewer { login } }"});
        let reply: Value = match self
            .send(Method::POST, &self.graphql_url, Some(&query))
            .await
        {
            Ok(reply) => reply.json()?,
            Err(GitHubFailure::Rejected { .. }) => return Ok(None),
            Err(failure) => return Err(failure),
        };
        Ok(reply["data"]["viewer"]["login"].as_str().map(str::to_owned))
    }
}
