//! Puts a sandbox into a workflow run. Each `on_` method starts a new run and returns its id.

use serde_json::{Value, json};

use super::state::{made_up_sha, user};
use super::{FakeGitHub, READ_ONLY_TOKEN, WRITER};
use crate::support::sandbox::Sandbox;

const MAIN: &str = "refs/heads/main";

impl FakeGitHub {
    /// The payload of a `pull_request` event, also for `act -e`.
    pub fn pull_request_event(&self, number: u64) -> Value {
        let state = self.state();
        json!({
            "action": "synchronize",
            "number": number,
            "pull_request": state.pull_json(&state.pulls[&number]),
            "repository": state.repository.json(),
        })
    }

    /// As on GitHub, the run's commit is a test merge, and a fork gets a read-only token.
    pub fn on_pull_request(&self, sandbox: &mut Sandbox, number: u64) -> u64 {
        let sha = self.state().pull(number).test_merge();
        let git_ref = format!("refs/pull/{number}/merge");
        let event = self.pull_request_event(number);
        let run = self.begin(sandbox, "pull_request", &git_ref, &sha, event);
        let head = self.state().pull(number).head().to_owned();
        self.state().pull_runs.insert(head, run);
        if self.state().pull(number).from_fork {
            sandbox.set("GITHUB_TOKEN", READ_ONLY_TOKEN);
        }
        run
    }

    pub fn on_pull_request_target(&self, sandbox: &mut Sandbox, number: u64) -> u64 {
        let (sha, event) = (made_up_sha("main"), self.pull_request_event(number));
        self.begin(sandbox, "pull_request_target", MAIN, &sha, event)
    }

    /// Someone has written `body` on a pull request or an issue.
    pub fn on_issue_comment(&self, sandbox: &mut Sandbox, number: u64, body: &str) -> u64 {
        let comment = json!({"body": body, "user": user(WRITER)});
        let mut event =
            json!({"action": "created", "issue": {"number": number}, "comment": comment});
        if self.state().pulls.contains_key(&number) {
            event["issue"]["pull_request"] = json!({"merged_at": null});
        }
        self.begin(sandbox, "issue_comment", MAIN, &made_up_sha("main"), event)
    }

    /// A pull request is in the merge queue, whose branch is at `sha`.
    pub fn on_merge_group(&self, sandbox: &mut Sandbox, number: u64, sha: &str) -> u64 {
        let base_sha = self.state().pull(number).base_sha();
        self.on_merge_group_after(sandbox, number, sha, &base_sha)
    }

    /// `base_sha` is the commit of the member ahead, or the branch's for the first in the queue.
    pub fn on_merge_group_after(
        &self,
        sandbox: &mut Sandbox,
        number: u64,
        sha: &str,
        base_sha: &str,
    ) -> u64 {
        let base = self.state().pull(number).base.clone();
        let git_ref = format!("refs/heads/gh-readonly-queue/{base}/pr-{number}-{base_sha}");
        let group = json!({
            "head_sha": sha,
            "head_ref": git_ref,
            "base_sha": base_sha,
            "base_ref": format!("refs/heads/{base}"),
        });
        let event = json!({"action": "checks_requested", "merge_group": group});
        self.begin(sandbox, "merge_group", &git_ref, sha, event)
    }

    pub fn on_push(&self, sandbox: &mut Sandbox, sha: &str) -> u64 {
        self.on_push_of(sandbox, &[sha])
    }

    /// Several commits in one push, oldest first.
    pub fn on_push_of(&self, sandbox: &mut Sandbox, shas: &[&str]) -> u64 {
        let head = shas.last().unwrap();
        let commits: Vec<Value> = shas.iter().map(|sha| json!({"id": sha})).collect();
        let event = json!({"ref": MAIN, "after": head, "commits": commits});
        self.begin(sandbox, "push", MAIN, head, event)
    }

    pub fn on_workflow_dispatch(&self, sandbox: &mut Sandbox, sha: &str) -> u64 {
        let event = json!({"ref": MAIN, "inputs": null});
        self.begin(sandbox, "workflow_dispatch", MAIN, sha, event)
    }

    pub fn on_schedule(&self, sandbox: &mut Sandbox, sha: &str) -> u64 {
        self.begin(
            sandbox,
            "schedule",
            MAIN,
            sha,
            json!({"schedule": "0 6 * * *"}),
        )
    }

    /// Ends the sandbox's attempt and starts the next one of the same run.
    pub fn rerun(&self, sandbox: &mut Sandbox) {
        let number = |name: &str| sandbox.env[name].parse::<u64>().unwrap();
        let (run, attempt) = (number("GITHUB_RUN_ID"), number("GITHUB_RUN_ATTEMPT"));
        self.set_attempt(run, attempt, "completed");
        self.set_attempt(run, attempt + 1, "in_progress");
        sandbox.set("GITHUB_RUN_ATTEMPT", attempt + 1);
    }

    fn begin(
        &self,
        sandbox: &mut Sandbox,
        name: &str,
        git_ref: &str,
        sha: &str,
        mut event: Value,
    ) -> u64 {
        let run = 1001 + self.state().attempts.len() as u64;
        self.set_attempt(run, 1, "in_progress");
        self.state().checkout = Some(sandbox.root());
        event["repository"] = self.state().repository.json();
        let file = sandbox.outside("event.json");
        std::fs::write(&file, event.to_string()).unwrap();
        sandbox.in_actions().set_all(self.env());
        sandbox.set_all([
            ("GITHUB_EVENT_NAME", name),
            ("GITHUB_EVENT_PATH", file.to_str().unwrap()),
            ("GITHUB_REF", git_ref),
            ("GITHUB_SHA", sha),
            ("GITHUB_ACTOR", WRITER),
            ("GITHUB_RUN_ID", &run.to_string()),
            ("GITHUB_RUN_ATTEMPT", "1"),
        ]);
        run
    }
}
