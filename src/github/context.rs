//! What the runner's variables and event file say about this run.

use std::fmt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Deserialize;

use super::pulls::{Pull, PullRef};
use crate::error::{Context as _, Error, Result};
use crate::text;

/// GitHub sends no event over 25 MB.
const EVENT_LIMIT: u64 = 32_000_000;

/// Outside Actions, only what the user has set is here.
#[derive(Clone, Debug, Default)]
pub struct WorkflowContext {
    /// `owner/name`.
    pub repository: Option<String>,
    pub repository_id: Option<u64>,
    pub is_push: bool,
    /// On `pull_request` this is a test merge; the head is in `pull`.
    pub sha: Option<String>,
    /// The branch that the change goes to: the base of a pull request or merge group, or the
    /// branch of a push, a manual run or a schedule.
    pub base_branch: Option<String>,
    pub actor: Option<String>,
    pub run_id: Option<u64>,
    pub run_attempt: Option<u64>,
    /// The pull request that the event is about. A merge group has `queued_pull` instead, because
    /// its commit holds other people's changes too.
    pub pull: Option<PullRef>,
    pub queued_pull: Option<u64>,
    /// What a push brought, oldest first.
    pub pushed_commits: Vec<String>,
    pub(super) server_url: String,
    pub(super) api_url: String,
    pub(super) graphql_url: String,
    pub(super) token: Option<Token>,
}

/// A token that cannot be printed by accident.
#[derive(Clone)]
pub(super) struct Token(String);

impl Token {
    pub(super) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

#[derive(Default, Deserialize)]
struct WorkflowEvent {
    pull_request: Option<Pull>,
    issue: Option<EventIssue>,
    merge_group: Option<MergeGroup>,
    commits: Option<Vec<EventCommit>>,
}

#[derive(Deserialize)]
struct EventCommit {
    id: String,
}

#[derive(Deserialize)]
struct EventIssue {
    number: u64,
    pull_request: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct MergeGroup {
    base_ref: Option<String>,
}

impl WorkflowContext {
    pub fn from_env() -> Result<Self> {
        let event = match super::runner_file("GITHUB_EVENT_PATH") {
            Some(file) => read_event(&file)?,
            None => WorkflowEvent::default(),
        };
        Self::of(super::variable, event)
    }

    fn of(variable: impl Fn(&str) -> Option<String>, event: WorkflowEvent) -> Result<Self> {
        let url = |name| variable(name).map(|url| url.trim_end_matches('/').to_owned());
        let number = |name| variable(name).and_then(|text| text.parse().ok());
        let server_url = url("GITHUB_SERVER_URL").unwrap_or_else(|| "https://github.com".into());
        let api_url = url("GITHUB_API_URL").unwrap_or_else(|| api_of(&server_url));
        let git_ref = variable("GITHUB_REF");
        let token = ["LAMBDASEAL_GITHUB_TOKEN", "GITHUB_TOKEN", "GH_TOKEN"]
            .into_iter()
            .find_map(&variable);
        Ok(Self {
            repository: variable("GITHUB_REPOSITORY").map(repository).transpose()?,
            repository_id: number("GITHUB_REPOSITORY_ID"),
            is_push: variable("GITHUB_EVENT_NAME").as_deref() == Some("push"),
            sha: variable("GITHUB_SHA"),
            base_branch: event.base_branch(git_ref.as_deref()),
            actor: variable("GITHUB_TRIGGERING_ACTOR").or_else(|| variable("GITHUB_ACTOR")),
            run_id: number("GITHUB_RUN_ID"),
            run_attempt: number("GITHUB_RUN_ATTEMPT"),
            pull: event.pull(git_ref.as_deref()),
            queued_pull: git_ref.as_deref().and_then(queued_pull),
            pushed_commits: event.commits.into_iter().flatten().map(|c| c.id).collect(),
            graphql_url: url("GITHUB_GRAPHQL_URL").unwrap_or_else(|| graphql_of(&api_url)),
            token: token.map(Token),
            server_url,
            api_url,
        })
    }

    /// The variables that make git send the job's token to this run's server, and to no other.
    pub fn git_credentials(&self) -> Option<[(&'static str, String); 3]> {
        let login = format!("x-access-token:{}", self.token.as_ref()?.expose());
        let header = format!("Authorization: Basic {}", BASE64_STANDARD.encode(login));
        Some([
            ("GIT_CONFIG_COUNT", "1".into()),
            (
                "GIT_CONFIG_KEY_0",
                format!("http.{}/.extraheader", self.server_url),
            ),
            ("GIT_CONFIG_VALUE_0", header),
        ])
    }

    /// The page of a workflow, from which it can be started by hand.
    pub fn workflow_url(&self, file: &str) -> Option<String> {
        let (server, repository) = (&self.server_url, self.repository.as_ref()?);
        let file: String = url::form_urlencoded::byte_serialize(file.as_bytes()).collect();
        Some(format!(
            "{server}/{repository}/actions/workflows/{}",
            file.replace('+', "%20")
        ))
    }

    /// The page of this attempt of this run.
    pub fn run_url(&self) -> Option<String> {
        let (server, repository) = (&self.server_url, self.repository.as_ref()?);
        let run = format!("{server}/{repository}/actions/runs/{}", self.run_id?);
        Some(match self.run_attempt {
            Some(attempt @ 2..) => format!("{run}/attempts/{attempt}"),
            _ => run,
        })
    }
}

impl WorkflowEvent {
    fn pull(&self, git_ref: Option<&str>) -> Option<PullRef> {
        if let Some(pull) = &self.pull_request {
            return Some(PullRef {
                number: pull.number,
                head_sha: Some(pull.head_sha.clone()).filter(|sha| !sha.is_empty()),
                from_fork: pull.from_fork,
            });
        }
        let number = match &self.issue {
            Some(issue) => issue.pull_request.map(|_| issue.number)?,
            None => {
                let rest = git_ref?.strip_prefix("refs/pull/")?;
                rest.split('/').next()?.parse().ok()?
            }
        };
        Some(PullRef {
            number,
            head_sha: None,
            from_fork: false,
        })
    }

    fn base_branch(&self, git_ref: Option<&str>) -> Option<String> {
        let full = match self {
            Self {
                pull_request: Some(pull),
                ..
            } => return Some(pull.base_ref.clone()).filter(|branch| !branch.is_empty()),
            Self {
                merge_group: Some(group),
                ..
            } => group.base_ref.as_deref(),
            // A comment's run is on the default branch, wherever its pull request goes.
            Self { issue: Some(_), .. } => None,
            _ => git_ref,
        };
        full?.strip_prefix("refs/heads/").map(str::to_owned)
    }
}

fn read_event(file: &Path) -> Result<WorkflowEvent> {
    let read = text::read(file, EVENT_LIMIT).and_then(|json| {
        serde_json::from_str(&json).context(|| format!("`{}` is not an event", file.display()))
    });
    read.map_err(|error| {
        error
            .within("cannot read the event that started this run")
            .help("in a container, mount the file that GITHUB_EVENT_PATH names, or unset it")
    })
}

/// The name goes into URLs, so it must be exactly two plain parts.
fn repository(text: String) -> Result<String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    let plain = |part: &str| !matches!(part, "" | "." | "..") && part.chars().all(allowed);
    match text.split_once('/') {
        Some((owner, name)) if plain(owner) && plain(name) => Ok(text),
        _ => Err(Error::usage(format!(
            "GITHUB_REPOSITORY is `{text}`, which is not a repository"
        ))
        .help("write it as `owner/name`")),
    }
}

/// A merge queue's branch is `gh-readonly-queue/<base>/pr-<number>-<sha>`.
pub(super) fn queued_pull(git_ref: &str) -> Option<u64> {
    let branch = git_ref.strip_prefix("refs/heads/gh-readonly-queue/")?;
    let last = branch.rsplit('/').next()?.strip_prefix("pr-")?;
    last.split('-').next()?.parse().ok()
}

/// Keeps an Enterprise token away from github.com when only the server's URL is set.
fn api_of(server_url: &str) -> String {
    match server_url.strip_prefix("https://") {
        Some(host) if host == "github.com" || host.ends_with(".ghe.com") => {
            format!("https://api.{host}")
        }
        _ => format!("{server_url}/api/v3"),
    }
}

fn graphql_of(api_url: &str) -> String {
    format!("{}/graphql", api_url.strip_suffix("/v3").unwrap_or(api_url))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn context(variables: &[(&str, &str)], event: Value) -> WorkflowContext {
        let variable = |name: &str| {
            let found = variables.iter().find(|(key, _)| *key == name);
            found.map(|(_, value)| value.to_string())
        };
        WorkflowContext::of(variable, serde_json::from_str(&event.to_string()).unwrap()).unwrap()
    }

    #[test]
    fn a_pull_request_gives_its_head_and_base() {
        let side = |sha, repo| json!({"sha": sha, "ref": "release/1", "repo": repo});
        let ours = json!({"full_name": "acme/shop"});
        for (head_repo, from_fork) in [
            (ours.clone(), false),
            (json!({"full_name": "someone/shop"}), true),
            (Value::Null, true),
        ] {
            let (head, base) = (side("abc", head_repo), side("def", ours.clone()));
            let event = json!({"pull_request": {"number": 7, "head": head, "base": base}});
            let context = context(&[("GITHUB_REF", "refs/heads/main")], event);
            let expected = PullRef {
                number: 7,
                head_sha: Some("abc".into()),
                from_fork,
            };
            assert_eq!(context.pull, Some(expected));
            assert_eq!(context.base_branch.as_deref(), Some("release/1"));
        }
    }

    #[test]
    fn other_events_give_what_they_know() {
        let main = "refs/heads/main";
        let queue = "refs/heads/gh-readonly-queue/main/pr-12-abc";
        let group = json!({"merge_group": {"base_ref": main}});
        let on_pull = json!({"issue": {"number": 3, "pull_request": {"url": "x"}}});
        for (git_ref, event, pull, queued, base) in [
            (main, json!({"after": "abc"}), None, None, Some("main")),
            (main, json!({"inputs": null}), None, None, Some("main")),
            ("refs/tags/v1", json!({}), None, None, None),
            ("refs/pull/5/merge", json!({}), Some(5), None, None),
            (queue, group, None, Some(12), Some("main")),
            (main, on_pull, Some(3), None, None),
            (main, json!({"issue": {"number": 3}}), None, None, None),
        ] {
            let context = context(&[("GITHUB_REF", git_ref)], event);
            assert_eq!(context.pull.map(|pull| pull.number), pull, "{git_ref}");
            assert_eq!(context.queued_pull, queued, "{git_ref}");
            assert_eq!(context.base_branch.as_deref(), base, "{git_ref}");
        }
    }

    #[test]
    fn the_api_follows_the_server() {
        for (server, graphql) in [
            ("https://github.com", "https://api.github.com/graphql"),
            ("https://acme.ghe.com", "https://api.acme.ghe.com/graphql"),
            ("https://git.example/", "https://git.example/api/graphql"),
        ] {
            let context = context(&[("GITHUB_SERVER_URL", server)], json!({}));
            assert_eq!(context.graphql_url, graphql);
        }
    }

    #[test]
    fn the_token_is_not_printed() {
        let context = context(&[("GITHUB_TOKEN", "ghs_secret")], json!({}));
        assert_eq!(context.token.as_ref().unwrap().expose(), "ghs_secret");
        assert!(!format!("{context:?}").contains("ghs_secret"));
    }
}
