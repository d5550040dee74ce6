//! What the double remembers, and its shape on the wire.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Fault, REPOSITORY, REPOSITORY_ID, Status};

/// Only ever shown in links, never requested.
pub const WEB: &str = "https://github.example";
pub const TIME: &str = "2026-01-02T03:04:05Z";

#[derive(Default)]
pub struct State {
    pub repository: Repository,
    pub enterprise: bool,
    pub drops_merge_commit_sha: bool,
    pub link_origin: String,
    pub pulls: BTreeMap<u64, Pull>,
    /// Each with the number of its pull request.
    pub labels: Vec<(u64, String)>,
    /// The git repository that is served.
    pub origin: Option<PathBuf>,
    /// Served when there is no origin: the repository of the latest run.
    pub checkout: Option<PathBuf>,
    /// Commits that no comparison can hold.
    pub huge_commits: Vec<String>,
    pub statuses: Vec<Status>,
    /// Permissions that no token has, such as `statuses: write`.
    pub withheld: Vec<&'static str>,
    /// How many more lookups of a commit's pull requests find none.
    pub lagging_lookups: usize,
    pub comments: Vec<Note>,
    /// The id of each reaction, by its comment, its author and its content.
    pub reactions: BTreeMap<(u64, String, String), u64>,
    pub issues: Vec<Note>,
    /// The reviews of deployments, which every run has.
    pub approvals: Vec<Value>,
    pub attempts: BTreeMap<(u64, u64), String>,
    /// The latest `pull_request` run of each head commit.
    pub pull_runs: BTreeMap<String, u64>,
    pub dispatches: Vec<(String, Value)>,
    pub faults: Vec<Planned>,
    pub requests: Vec<String>,
    pub exchanges: Vec<Value>,
    pub last_id: u64,
}

#[derive(Clone)]
pub struct Repository {
    pub id: u64,
    pub name: String,
}

impl Default for Repository {
    fn default() -> Self {
        Self {
            id: REPOSITORY_ID,
            name: REPOSITORY.into(),
        }
    }
}

impl Repository {
    pub fn json(&self) -> Value {
        json!({"id": self.id, "full_name": self.name, "default_branch": "main"})
    }
}

pub struct Planned {
    pub method: String,
    pub path: String,
    pub fault: Fault,
    pub times: usize,
}

pub struct Pull {
    pub number: u64,
    /// The last is the head.
    pub commits: Vec<String>,
    pub base: String,
    pub open: bool,
    pub merged_as: Option<String>,
    /// What a merge by rebase put on the base branch before `merged_as`.
    pub rebased: Vec<String>,
    pub from_fork: bool,
    /// The base commit and the test merge, where they are real commits.
    pub merge_ref: Option<(String, String)>,
    pub stack: Option<PullStack>,
}

/// Pull requests that build on each other, and all merge into main.
pub struct PullStack {
    /// The lowest first.
    pub members: Vec<u64>,
    pub main_sha: String,
}

/// A comment or an issue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub id: u64,
    /// The issue's own number, or that of the pull request which the comment is on.
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub open: bool,
    pub url: String,
}

impl State {
    /// Where REST and GraphQL are.
    pub fn api_paths(&self) -> (&'static str, &'static str) {
        if self.enterprise {
            ("/api/v3", "/api/graphql")
        } else {
            ("", "/graphql")
        }
    }

    /// Issues and pull requests share one sequence.
    pub fn next_number(&self) -> u64 {
        (self.pulls.len() + self.issues.len()) as u64 + 1
    }

    pub fn pull(&mut self, number: u64) -> &mut Pull {
        self.pulls.get_mut(&number).expect("an opened pull request")
    }

    pub fn add_comment(&mut self, number: u64, author: &str, body: &str) -> Note {
        let mut note = self.note(number, author, body);
        note.url = format!("{WEB}/{REPOSITORY}/pull/{number}#issuecomment-{}", note.id);
        self.comments.push(note.clone());
        note
    }

    pub fn add_issue(&mut self, author: &str, title: &str, body: &str) -> Note {
        let mut note = self.note(self.next_number(), author, body);
        note.title = title.into();
        self.issues.push(note.clone());
        note
    }

    fn note(&mut self, number: u64, author: &str, body: &str) -> Note {
        self.last_id += 1;
        Note {
            // Real ids no longer fit in 32 bits.
            id: 5_000_000_000 + self.last_id,
            number,
            author: author.into(),
            title: String::new(),
            body: body.trim_end().into(),
            open: true,
            url: format!("{WEB}/{REPOSITORY}/issues/{number}"),
        }
    }

    /// As in a list, which has no `merged` field.
    pub fn pull_json(&self, pull: &Pull) -> Value {
        let head_repository = if pull.from_fork {
            json!({"id": 1, "full_name": "fork/shop"})
        } else {
            self.repository.json()
        };
        let mut json = json!({
            "id": 9_000 + pull.number,
            "number": pull.number,
            "state": state(pull.open),
            "html_url": format!("{WEB}/{REPOSITORY}/pull/{}", pull.number),
            "user": user("contributor"),
            "merged_at": pull.merged_as.as_ref().map(|_| TIME),
            "head": {
                "ref": pull.branch(),
                "sha": pull.head(),
                "repo": head_repository,
            },
            "base": {
                "ref": pull.base,
                "sha": pull.base_sha(),
                "repo": self.repository.json(),
            },
        });
        let labels = self.labels.iter();
        let labels = labels.filter(|(number, _)| *number == pull.number);
        json["labels"] = labels.map(|(_, name)| json!({"name": name})).collect();
        if let Some(stack) = &pull.stack {
            let below = stack
                .members
                .iter()
                .position(|member| *member == pull.number);
            json["stack"] = json!({
                "id": 8_000 + stack.members[0],
                "number": stack.members[0],
                "size": stack.members.len(),
                "position": below.unwrap() + 1,
                "base": {"ref": "main", "sha": stack.main_sha},
            });
        }
        if !self.drops_merge_commit_sha {
            let sha = pull.merged_as.clone();
            json["merge_commit_sha"] = sha.unwrap_or_else(|| pull.test_merge()).into();
        }
        json
    }
}

impl Pull {
    pub fn new(number: u64, head_sha: &str) -> Self {
        Self {
            number,
            commits: vec![head_sha.into()],
            base: "main".into(),
            open: true,
            merged_as: None,
            rebased: Vec::new(),
            from_fork: false,
            merge_ref: None,
            stack: None,
        }
    }

    pub fn head(&self) -> &str {
        self.commits.last().unwrap()
    }

    pub fn branch(&self) -> String {
        format!("change-{}", self.number)
    }

    pub fn test_merge(&self) -> String {
        let real = self.merge_ref.clone().map(|(_, merge)| merge);
        real.unwrap_or_else(|| made_up_sha(self.head()))
    }

    pub fn base_sha(&self) -> String {
        let real = self.merge_ref.clone().map(|(base, _)| base);
        real.unwrap_or_else(|| made_up_sha(&self.base))
    }

    pub fn holds(&self, sha: &str) -> bool {
        let landed = self.rebased.iter().chain(&self.merged_as);
        self.commits.iter().chain(landed).any(|one| one == sha)
    }
}

impl Note {
    pub(super) fn comment_json(&self) -> Value {
        json!({"id": self.id, "body": self.body, "html_url": self.url, "user": user(&self.author)})
    }

    pub(super) fn issue_json(&self) -> Value {
        let mut json = self.comment_json();
        json["number"] = self.number.into();
        json["title"] = self.title.as_str().into();
        json["state"] = state(self.open).into();
        json
    }
}

pub fn user(login: &str) -> Value {
    json!({"login": login, "type": if login.ends_with("[bot]") { "Bot" } else { "User" }})
}

pub fn made_up_sha(seed: &str) -> String {
    hex::encode(&Sha256::digest(seed)[..20])
}

fn state(open: bool) -> &'static str {
    if open { "open" } else { "closed" }
}
