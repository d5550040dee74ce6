//! The GitHub client, driven through `comment`.

mod comments;
mod faults;
mod issues;
mod settings;

use serde_json::json;

use crate::support::github::FakeGitHub;
use crate::support::sandbox::{Run, Sandbox};

const HEAD: &str = "1111111111111111111111111111111111111111";
const MARKER: &str = "<!-- lambdaseal:v1 stack=default plan=0 -->";

/// A workflow run for an open pull request.
struct Job {
    github: FakeGitHub,
    sandbox: Sandbox,
    pull: u64,
}

impl Job {
    async fn start() -> Self {
        Self::on(FakeGitHub::start().await)
    }

    fn on(github: FakeGitHub) -> Self {
        let mut sandbox = Sandbox::new();
        let pull = github.open_pull(HEAD);
        github.on_pull_request(&mut sandbox, pull);
        Self {
            github,
            sandbox,
            pull,
        }
    }

    /// Posts a plan that creates `terraform_data.<name>`.
    fn post(&self, name: &str) -> Run {
        self.write_plan(name);
        self.sandbox.run(&["comment", "plan.json"])
    }

    fn write_plan(&self, name: &str) {
        let plan = json!({
            "format_version": "1.2",
            "terraform_version": "1.15.5",
            "planned_values": {},
            "resource_changes": [{
                "address": format!("terraform_data.{name}"),
                "mode": "managed",
                "type": "terraform_data",
                "name": name,
                "change": {"actions": ["create"], "before": null, "after": {"input": "x"}},
            }],
        });
        self.sandbox.write("plan.json", plan.to_string());
    }

    #[track_caller]
    fn assert_only_comment_shows(&self, name: &str) {
        let body = self.github.comment(self.pull);
        assert!(body.contains(&format!("terraform_data.{name}")), "{body}");
    }

    fn count(&self, method: &str, path: &str) -> usize {
        let requests = self.github.requests().into_iter();
        requests
            .filter(|line| line.starts_with(method) && line.contains(path))
            .count()
    }
}
