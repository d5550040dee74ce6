//! The routes about commits: comparisons and references, from a real git repository, and statuses.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::REPOSITORY;
use super::api::{error, not_found, parameter, reply};
use super::state::{State, TIME, WEB, user};

const DESCRIPTION_LIMIT: usize = 140;

/// How many commits a comparison lists when it is not asked for pages.
const UNPAGED_COMMITS: usize = 250;

/// A commit status. A later one with the same context takes its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub sha: String,
    pub context: String,
    pub state: String,
    pub description: String,
    pub target_url: Option<String>,
    pub creator: String,
}

impl State {
    /// What git prints in the repository. None if it fails, or if there is no repository.
    fn git(&self, args: &[&str]) -> Option<String> {
        let repository: &Path = self.origin.as_ref().or(self.checkout.as_ref())?;
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH")?);
        git.env("GIT_CEILING_DIRECTORIES", repository.parent()?);
        let output = git.arg("-C").arg(repository).args(args).output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        output.status.success().then(|| text.trim().to_owned())
    }

    pub(super) fn contents(&self, path: &str, request: &Request) -> ResponseTemplate {
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        let commit = parameter(request, "ref").unwrap_or("HEAD".into());
        let Some(text) = self.git(&["show", &format!("{commit}:{path}")]) else {
            return not_found();
        };
        let content = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, &text) + "\n";
        let file = json!({"type": "file", "encoding": "base64", "path": path, "content": content});
        reply(200, file)
    }

    /// `range` is `BASE...HEAD`.
    pub(super) fn compare(&self, range: &str, request: &Request) -> ResponseTemplate {
        let found = range.split_once("...").and_then(|(base, head)| {
            let merge_base = self.git(&["merge-base", base, head])?;
            let behind = self.git(&["rev-list", "--count", &format!("{head}..{base}")])?;
            let ahead = self.commits(&["--reverse", "--topo-order", &format!("{base}..{head}")])?;
            let ends = [base, &merge_base].map(|sha| self.commits(&["-1", sha]).unwrap().remove(0));
            Some((ends, ahead, behind.parse::<usize>().unwrap()))
        });
        let Some(([base, merge_base], ahead, behind)) = found else {
            return not_found();
        };
        let is_huge = |commit: &Value| self.huge_commits.iter().any(|sha| commit["sha"] == **sha);
        if ahead.iter().any(is_huge) {
            return error(
                422,
                "Server Error: Sorry, this diff is taking too long to generate.",
            );
        }
        let paged = parameter(request, "per_page").or(parameter(request, "page"));
        let (commits, links) = match paged {
            Some(_) => self.page_of(&ahead, request),
            None => (&ahead[ahead.len().saturating_sub(UNPAGED_COMMITS)..], None),
        };
        let page = format!("{WEB}/{REPOSITORY}/compare/{range}");
        let comparison = json!({
            "url": self.api_url(&format!("compare/{range}")),
            "html_url": page,
            "permalink_url": page,
            "diff_url": format!("{page}.diff"),
            "patch_url": format!("{page}.patch"),
            "base_commit": base,
            "merge_base_commit": merge_base,
            "status": match (ahead.len(), behind) {
                (0, 0) => "identical",
                (_, 0) => "ahead",
                (0, _) => "behind",
                _ => "diverged",
            },
            "ahead_by": ahead.len(),
            "behind_by": behind,
            "total_commits": ahead.len(),
            "commits": commits,
        });
        reply(200, comparison).append_headers(links)
    }

    fn commits(&self, selection: &[&str]) -> Option<Vec<Value>> {
        let log = self.git(&[&["log", "--format=%H|%T|%P|%s"], selection, &["--"]].concat())?;
        Some(log.lines().map(|line| self.commit_json(line)).collect())
    }

    fn commit_json(&self, line: &str) -> Value {
        let [sha, tree, parents, subject] = line.splitn(4, '|').collect::<Vec<_>>()[..] else {
            panic!("git printed {line:?}");
        };
        let url = |sha| self.api_url(&format!("commits/{sha}"));
        let parents = parents.split_whitespace();
        let parents = Vec::from_iter(parents.map(|sha| json!({"sha": sha, "url": url(sha)})));
        let signature = json!({"name": "test", "email": "test@example.com", "date": TIME});
        json!({
            "sha": sha,
            "node_id": format!("C_{sha}"),
            "url": url(sha),
            "html_url": format!("{WEB}/{REPOSITORY}/commit/{sha}"),
            "comments_url": format!("{}/comments", url(sha)),
            "author": null,
            "committer": null,
            "parents": parents,
            "commit": {
                "url": self.api_url(&format!("git/commits/{sha}")),
                "author": signature,
                "committer": signature,
                "message": subject,
                "comment_count": 0,
                "tree": {"sha": tree, "url": self.api_url(&format!("git/trees/{tree}"))},
            },
        })
    }

    /// The references that begin with `refs/<prefix>`.
    pub(super) fn matching_refs(&self, prefix: &str) -> ResponseTemplate {
        let all = self.git(&["show-ref"]).unwrap_or_default();
        let all = all.lines().filter_map(|line| line.split_once(' '));
        let matching = all.filter(|(_, name)| name.starts_with(&format!("refs/{prefix}")));
        let references = matching.map(|(sha, name)| {
            let commit = self.api_url(&format!("git/commits/{sha}"));
            json!({
                "ref": name,
                "node_id": format!("REF_{sha}"),
                "url": self.api_url(&format!("git/{name}")),
                "object": {"type": "commit", "sha": sha, "url": commit},
            })
        });
        reply(200, references.collect())
    }

    /// Newest first.
    pub(super) fn statuses_of(&self, sha: &str) -> Vec<Value> {
        let all = (0..self.statuses.len()).rev();
        all.filter(|at| self.statuses[*at].sha == sha)
            .map(|at| self.status_json(at))
            .collect()
    }

    pub(super) fn add_status(&mut self, sha: &str, sent: &Value, login: &str) -> ResponseTemplate {
        let text = |name: &str| sent[name].as_str().map(str::to_owned);
        let status = Status {
            sha: sha.into(),
            context: text("context").unwrap_or_else(|| "default".into()),
            state: text("state").unwrap_or_default(),
            description: text("description").unwrap_or_default(),
            target_url: text("target_url"),
            creator: login.into(),
        };
        if !matches!(&*status.state, "error" | "failure" | "pending" | "success") {
            return error(422, "Validation Failed: state is not included in the list");
        }
        if status.description.chars().count() > DESCRIPTION_LIMIT {
            return error(422, "Validation Failed: description is too long");
        }
        if self.origin.is_some() && self.git(&["cat-file", "-e", sha]).is_none() {
            return error(422, &format!("No commit found for SHA: {sha}"));
        }
        self.statuses.push(status);
        reply(201, self.status_json(self.statuses.len() - 1))
    }

    fn status_json(&self, at: usize) -> Value {
        let status = &self.statuses[at];
        json!({
            "id": 7_000_000_000 + at,
            "node_id": format!("SC_{at}"),
            "url": self.api_url(&format!("statuses/{}", status.sha)),
            "avatar_url": null,
            "context": status.context,
            "state": status.state,
            "description": status.description,
            "target_url": status.target_url,
            "created_at": TIME,
            "updated_at": TIME,
            "creator": user(&status.creator),
        })
    }

    fn api_url(&self, path: &str) -> String {
        let (origin, (rest, _)) = (&self.link_origin, self.api_paths());
        format!("{origin}{rest}/repos/{REPOSITORY}/{path}")
    }
}
