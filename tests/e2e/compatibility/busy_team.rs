//! A team upgrades in the middle of its work, with a pin, open pull requests and a failed apply.
//!
//! `tests/fixtures/releases/README.md` tells what each pull request did.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{BUCKET, assert_fields_are_kept, fields};
use crate::rig::{self, Repository};
use crate::support::s3::FakeS3;
use crate::support::sandbox::{Sandbox, project_root};
use crate::team::shop::file;

const RELEASE: &str = "tests/fixtures/releases/6ab4be3";

const ENLARGES_THE_TABLE: u64 = 4;
const CHANGES_BILLING: u64 = 6;
const HAS_AN_UNKNOWN_VALUE: u64 = 7;
const PLANNED_ON_A_WAITING_MERGE: u64 = 9;
const REVERTS_A_WAITING_MERGE: u64 = 10;
const FAILED_TO_APPLY: u64 = 11;

async fn upgraded() -> Repository {
    Repository::recorded(&project_root().join(RELEASE)).await
}

fn state(repo: &Repository, stack: &str) -> Value {
    serde_json::from_slice(&repo.aws.get(BUCKET, &format!("{stack}.tfstate"))).unwrap()
}

/// The `input` of a resource. None if the state lacks it.
fn input(repo: &Repository, stack: &str, name: &str) -> Option<String> {
    let state = state(repo, stack);
    let mut resources = state["resources"].as_array().unwrap().iter();
    let resource = resources.find(|resource| resource["name"] == name)?;
    let input = &resource["instances"][0]["attributes"]["input"]["value"];
    input.as_str().map(str::to_owned)
}

/// What a function's handler returns, read from the zip that the state names.
fn live(repo: &Repository, function: &str) -> String {
    let state = state(repo, "prod");
    let key = state["outputs"]["keys"]["value"][function].as_str();
    let code = repo.file_in_zip(key.unwrap(), "app.py").unwrap();
    code.split('"').nth(1).unwrap().to_owned()
}

fn apply_by_id(repo: &Repository, planned_in: &Sandbox) {
    let id = &planned_in.outputs()["plan-id"];
    repo.manual_job().run(&["apply", "--plan-id", id]).success();
}

/// Merges a pull request whose stored plan may not be comparable any more. Its run must apply it,
/// or else change nothing and offer a fresh plan that does.
fn merge_or_accept_a_fresh_plan(repo: &Repository, pr: u64) {
    let before = state(repo, "prod");
    let job = repo.push_job(&repo.merge(pr));
    let run = job.run(&["apply", "--stack", "prod"]);
    if run.code != Some(0) {
        run.exits(3);
        assert_eq!(state(repo, "prod"), before);
        apply_by_id(repo, &job);
    }
    assert_eq!(live(repo, "orders"), "orders 1", "the pin was lost");
}

#[tokio::test]
async fn plans_that_were_made_on_a_settled_stack_apply_and_leave_the_pin_in_force() {
    let repo = upgraded().await;
    for pr in [ENLARGES_THE_TABLE, CHANGES_BILLING] {
        let job = repo.push_job(&repo.merge(pr));
        job.run(&["apply", "--stack", "prod"]).success();
        let comments = repo.github.comments(pr);
        let is_told = comments.iter().any(|note| note.body.contains("Applied"));
        assert!(is_told, "{comments:#?}");
    }
    assert_eq!(input(&repo, "prod", "table").unwrap(), "large");
    assert_eq!(live(&repo, "billing"), "billing 3");
    assert_eq!(live(&repo, "orders"), "orders 1");
}

#[tokio::test]
async fn a_stored_plan_does_not_pass_a_change_that_it_did_not_show() {
    let repo = upgraded().await;
    let before = state(&repo, "prod");
    repo.push_to_main(file("infra/queue.tf", ""));
    for pr in [CHANGES_BILLING, PLANNED_ON_A_WAITING_MERGE] {
        let job = repo.push_job(&repo.merge(pr));
        job.run(&["apply", "--stack", "prod"]).exits(3);
        assert_eq!(state(&repo, "prod"), before);
    }
}

#[tokio::test]
async fn a_plan_with_an_unknown_value_and_a_provisioner_has_a_way_forward() {
    let repo = upgraded().await;
    merge_or_accept_a_fresh_plan(&repo, HAS_AN_UNKNOWN_VALUE);
    let policy = input(&repo, "prod", "policy").unwrap();
    assert!(policy.starts_with("sns:Publish on "), "{policy}");
}

#[tokio::test]
async fn plans_that_were_made_while_a_merge_was_waiting_have_a_way_forward() {
    let repo = upgraded().await;
    merge_or_accept_a_fresh_plan(&repo, PLANNED_ON_A_WAITING_MERGE);
    assert_eq!(live(&repo, "mail"), "mail 2");
    assert_eq!(input(&repo, "prod", "queue").unwrap(), "fifo");

    merge_or_accept_a_fresh_plan(&repo, REVERTS_A_WAITING_MERGE);
    assert_eq!(input(&repo, "prod", "queue"), None);
}

#[tokio::test]
async fn an_open_pull_request_that_is_planned_again_keeps_one_comment_and_applies() {
    let repo = upgraded().await;
    for pr in [ENLARGES_THE_TABLE, HAS_AN_UNKNOWN_VALUE] {
        repo.plan(pr).success();
        assert_eq!(repo.github.comments(pr).len(), 1);
        assert_eq!(repo.status(pr).unwrap().state, "success");
        let job = repo.push_job(&repo.merge(pr));
        job.run(&["apply", "--stack", "prod"]).success();
    }
    assert_eq!(input(&repo, "prod", "table").unwrap(), "large");
    assert!(input(&repo, "prod", "policy").is_some());
}

#[tokio::test]
async fn the_failed_apply_is_finished_by_running_its_job_again() {
    let repo = upgraded().await;
    assert_eq!(input(&repo, "jobs", "archive").unwrap(), "cold");
    assert_eq!(input(&repo, "jobs", "export"), None);
    repo.apply(&repo.main()).success();
    assert_eq!(input(&repo, "jobs", "export").unwrap(), "nightly");
    assert!(repo.github.comment(FAILED_TO_APPLY).contains("Applied"));
}

#[tokio::test]
async fn the_history_is_whole_and_supersedes_an_older_run() {
    let repo = upgraded().await;
    let job = repo.manual_job();
    let applies = |stack| {
        let listed = job.run(&["history", "--stack", stack, "--json"]);
        let listed = listed.success().json();
        let entries = listed["history"].as_array().unwrap().iter();
        let summary =
            |entry: &Value| format!("{} {}", entry["pr"], entry["outcome"].as_str().unwrap());
        entries.map(summary).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(
        applies("prod"),
        "8 applied, null applied, 3 applied, 2 applied, 1 applied"
    );
    assert_eq!(applies("jobs"), "11 failed, 1 applied");

    let before = state(&repo, "prod");
    let older = repo.push_job(&repo.git(&["rev-parse", "main~3"]));
    older.run(&["apply", "--stack", "prod"]).exits(3);
    assert_eq!(older.outputs()["outcome"], "superseded");
    assert_eq!(state(&repo, "prod"), before);
}

#[tokio::test]
async fn the_pin_can_be_ended_and_the_history_rolls_another_function_back() {
    let repo = upgraded().await;
    let job = repo.manual_job();
    let status = job.run(&["status", "--json"]).success().json();
    assert_eq!(
        status["stacks"]["prod"]["artifacts"]["orders"]["pinned"],
        true
    );

    for change in [["--unpin", "orders"], ["--pin", "billing=previous"]] {
        job.run(&["plan", "--stack", "prod", change[0], change[1]])
            .success();
        apply_by_id(&repo, &job);
    }
    assert_eq!(live(&repo, "orders"), "orders 2");
    assert_eq!(live(&repo, "billing"), "billing 1");
}

#[tokio::test]
async fn pruning_reads_the_whole_store_and_keeps_what_an_open_pull_request_needs() {
    let repo = upgraded().await;
    let lambda = FakeS3::start().await;
    let mut job = repo.manual_job();
    job.set("AWS_ENDPOINT_URL_LAMBDA", lambda.url());
    job.run(&["prune", "--grace-days", "0", "--keep", "1", "--yes"])
        .success();

    let job = repo.push_job(&repo.merge(CHANGES_BILLING));
    job.run(&["apply", "--stack", "prod"]).success();
    assert_eq!(live(&repo, "billing"), "billing 3");
    assert_eq!(live(&repo, "orders"), "orders 1");
}

/// Runs each command that has `--json`, and lists the fields that it printed.
async fn printed_fields() -> BTreeSet<String> {
    let repo = upgraded().await;
    let lambda = FakeS3::start().await;
    let mut printed = BTreeSet::new();
    let mut print = |job: &Sandbox, args: &[&str], code: i32| {
        let json = job.run(&[args, &["--json"]].concat()).exits(code).json();
        fields(&format!("{} ", args[0]), &json, &mut printed);
        json
    };
    let billing_zip = |packaged: Value| {
        let key = packaged["artifacts"]["billing"]["key"].as_str().unwrap();
        format!("s3://{BUCKET}/{key}")
    };

    let mut main = repo.manual_job();
    main.set("AWS_ENDPOINT_URL_LAMBDA", lambda.url());
    let old = billing_zip(print(&main, &["package"], 0));
    print(&main, &["status"], 0);
    print(&main, &["history"], 0);
    print(&main, &["recover"], 0);
    print(&main, &["prune"], 0);
    print(&main, &["drift"], 4);

    let pull = repo.pull_job(CHANGES_BILLING);
    let new = billing_zip(print(&pull, &["package"], 0));
    print(&pull, &["diff", &old, &new], 0);
    print(&pull, &["plan"], 0);
    print(&repo.push_job(&repo.merge(CHANGES_BILLING)), &["apply"], 0);

    let own_steps = repo.open(file("jobs/schedule.tf", ""));
    let plan = |job: Sandbox| {
        job.tool("terraform", &["-chdir=jobs", "init"]);
        job.tool("terraform", &["-chdir=jobs", "plan", "-out=tfplan"]);
        job
    };
    let job = plan(repo.pull_job(own_steps));
    print(&job, &["comment", "jobs/tfplan", "--stack", "jobs"], 0);
    let job = plan(repo.push_job(&repo.merge(own_steps)));
    print(&job, &["verify", "jobs/tfplan", "--stack", "jobs"], 0);

    let fresh = rig::sandbox();
    fresh.copy("tests/fixtures/init/shop", "").commit();
    print(&fresh, &["init", "--dry-run"], 0);
    printed
}

#[tokio::test]
async fn every_json_field_of_the_release_is_still_printed() {
    assert_fields_are_kept(RELEASE, &printed_fields().await);
}
