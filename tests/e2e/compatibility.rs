//! A team upgrades: what the release stored still works, and its JSON fields are still printed.

mod busy_team;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::rig::{self, Aws};
use crate::support::github::{BOT, FakeGitHub};
use crate::support::sandbox::{Sandbox, project_root};

const RELEASE: &str = "tests/fixtures/releases/0.1.0";
const BUCKET: &str = "artifacts";

/// A repository as the release left it: two pull requests applied, and a third one planned.
struct Upgraded {
    aws: Aws,
    github: FakeGitHub,
    repo: Sandbox,
}

impl Upgraded {
    async fn new() -> Self {
        let aws = rig::moto();
        aws.create_bucket(BUCKET);
        let mut repo = aws.sandbox();
        repo.set("LAMBDASEAL_TOOL", "terraform");
        // The records name commits, so these must get the ids that they had.
        repo.set("GIT_AUTHOR_DATE", "2026-01-01T00:00:00Z");
        repo.set("GIT_COMMITTER_DATE", "2026-01-01T00:00:00Z");
        repo.write(".gitignore", ".terraform*\n");
        let github = FakeGitHub::start().await;
        let mut team = Self { aws, github, repo };

        let release = project_root().join(RELEASE);
        for number in 1..=3 {
            team.open(number);
            let comment = release.join(format!("pull-requests/{number}.md"));
            let comment = std::fs::read_to_string(comment).unwrap();
            team.github.comment_as(number, BOT, &comment);
            team.github.on_pull_request(&mut team.repo, number);
            if number < 3 {
                team.merge(number);
            }
        }
        team.aws.put_folder(BUCKET, &release.join("bucket"));
        team
    }

    fn open(&self, number: u64) {
        let files = format!("{RELEASE}/pull-requests/{number}");
        let head = self.repo.copy(&files, "").commit();
        assert_eq!(self.github.open_pull(&head), number);
    }

    fn merge(&mut self, number: u64) -> String {
        let sha = self.repo.commit();
        self.github.merge_pull(number, &sha);
        self.github.on_push(&mut self.repo, &sha);
        sha
    }

    /// What a function's handler returns, read from the zip that the state names.
    fn live(&self, function: &str) -> String {
        let state: Value = serde_json::from_slice(&self.aws.get(BUCKET, "prod.tfstate")).unwrap();
        let key = state["outputs"]["keys"]["value"][function].as_str();
        let zip = std::io::Cursor::new(self.aws.get(BUCKET, key.unwrap()));
        let mut zip = zip::ZipArchive::new(zip).unwrap();
        let code = std::io::read_to_string(zip.by_name("app.py").unwrap()).unwrap();
        code.split('"').nth(1).unwrap().to_owned()
    }
}

#[tokio::test]
async fn a_pull_request_that_the_release_planned_is_deployed_and_its_history_rolls_back() {
    let mut team = Upgraded::new().await;
    let sha = team.merge(3);
    // The plan has an unknown value and a provisioner. Where those can no longer be compared, the
    // run must change nothing and offer a fresh plan.
    let run = team.repo.run(&["apply"]);
    if run.code != Some(0) {
        run.exits(3);
        assert_eq!(team.live("billing"), "billing 1");
        let id = team.repo.outputs()["plan-id"].clone();
        team.github.on_workflow_dispatch(&mut team.repo, &sha);
        team.repo.run(&["apply", "--plan-id", &id]).success();
    }
    assert_eq!(team.live("billing"), "billing 2");
    assert_eq!(team.live("orders"), "orders 2");
    assert!(team.github.comment(3).contains("Applied"));

    team.github.on_workflow_dispatch(&mut team.repo, &sha);
    team.repo
        .run(&["plan", "--pin", "orders=previous"])
        .success();
    let id = team.repo.outputs()["plan-id"].clone();
    team.repo.run(&["apply", "--plan-id", &id]).success();
    assert_eq!(team.live("orders"), "orders 1");
    assert_eq!(team.live("billing"), "billing 2");
}

#[tokio::test]
async fn a_record_of_the_release_still_refuses_what_it_did_not_show() {
    let mut team = Upgraded::new().await;
    let queue = team.repo.read("infra/queue.tf");
    (team.repo).write("infra/queue.tf", queue.replace("sqs:SendMessage", "sqs:*"));
    team.merge(3);
    team.repo.run(&["apply"]).exits(3);
    assert_eq!(team.live("billing"), "billing 1");
}

/// Adds a line for each field under `value`, with its type. A null has no type to keep.
fn fields(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    lines.insert(path.to_owned());
    let kind = match value {
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            (items.iter()).for_each(|item| fields(&format!("{path}[]"), item, lines));
            "array"
        }
        Value::Object(object) => {
            (object.iter()).for_each(|(key, item)| fields(&format!("{path}.{key}"), item, lines));
            "object"
        }
    };
    lines.insert(format!("{path}: {kind}"));
}

#[tokio::test]
async fn every_json_field_of_the_release_is_still_printed() {
    let mut team = Upgraded::new().await;
    let mut current = BTreeSet::new();
    let mut print = |repo: &Sandbox, args: &[&str], code: i32| {
        let json = repo.run(&[args, &["--json"]].concat()).exits(code).json();
        fields(&format!("{} ", args[0]), &json, &mut current);
        json
    };
    let key = |packaged: &Value| {
        let key = packaged["artifacts"]["billing"]["key"].as_str().unwrap();
        format!("s3://{BUCKET}/{key}")
    };

    let old = key(&print(&team.repo, &["package"], 0));
    print(&team.repo, &["plan"], 0);
    let sha = team.merge(3);
    print(&team.repo, &["apply"], 0);
    print(&team.repo, &["history"], 0);
    print(&team.repo, &["recover"], 0);
    print(&team.repo, &["prune"], 0);

    team.repo
        .write("billing/app.py", "def handler(event, context):\n    pass\n");
    team.repo
        .write("infra/new.tf", "resource \"terraform_data\" \"new\" {}\n");
    team.github.on_schedule(&mut team.repo, &sha);
    print(&team.repo, &["drift"], 4);
    let new = key(&print(&team.repo, &["package"], 0));
    print(&team.repo, &["diff", &old, &new], 0);

    let fresh = rig::sandbox();
    fresh.copy("tests/fixtures/init/shop", "").commit();
    print(&fresh, &["init", "--dry-run"], 0);

    assert_fields_are_kept(RELEASE, &current);
}

#[track_caller]
fn assert_fields_are_kept(release: &str, current: &BTreeSet<String>) {
    let released = project_root().join(release).join("json-fields.txt");
    let released = std::fs::read_to_string(released).unwrap();
    assert!(released.contains("history .history[].plan_id: string\n"));
    let lost: Vec<_> = released
        .lines()
        .filter(|line| !current.contains(*line))
        .collect();
    assert_eq!(lost, [""; 0]);
}
