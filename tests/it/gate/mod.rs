//! `comment` records a plan and `verify` holds another to it, with plans given as JSON.

mod formats;
mod live;
mod runs;

use serde_json::{Value, json};

use crate::support::github::{FakeGitHub, Fault};
use crate::support::s3::{self, BUCKET, FakeS3};
use crate::support::sandbox::{Run, Sandbox};

struct Scene {
    repo: Sandbox,
    github: FakeGitHub,
    s3: FakeS3,
}

fn plan(actions: &[&str], before: Value, after: Value) -> String {
    let change = json!({"actions": actions, "before": before, "after": after, "after_unknown": {}});
    let resource = json!({
        "address": "aws_sqs_queue.orders", "mode": "managed", "type": "aws_sqs_queue",
        "name": "orders", "change": change,
    });
    json!({"format_version": "1.2", "planned_values": {}, "resource_changes": [resource]})
        .to_string()
}

fn update(from: u32, to: u32) -> String {
    plan(&["update"], json!({"delay": from}), json!({"delay": to}))
}

impl Scene {
    async fn new() -> Self {
        let (github, s3) = (FakeGitHub::start().await, FakeS3::start().await);
        let mut repo = Sandbox::new();
        repo.set_all(s3.env());
        repo.set("LAMBDASEAL_BUCKET", BUCKET);
        Self { repo, github, s3 }
    }

    fn run(&self, command: &str, plan: &str, more: &[&str]) -> Run {
        self.repo.write("plan.json", plan);
        self.repo.run(&[&[command, "plan.json"], more].concat())
    }

    fn review(&mut self, plan: &str) -> u64 {
        let pr = self.github.open_pull(&"a".repeat(40));
        self.github.on_pull_request(&mut self.repo, pr);
        self.run("comment", plan, &[]).success();
        pr
    }

    fn merge(&mut self, pr: u64) {
        let sha = format!("{pr:040}");
        self.github.merge_pull(pr, &sha);
        self.github.on_push(&mut self.repo, &sha);
    }

    fn plan_id(&self) -> String {
        self.repo.outputs()["plan-id"].clone()
    }
}

#[tokio::test]
async fn a_record_is_named_by_its_hash_and_reused_while_the_plan_is_the_same() {
    let mut scene = Scene::new().await;
    let pr = scene.review(&update(1, 2));
    let id = scene.plan_id();
    let key = format!("_plans/{id}.json");
    assert_eq!(s3::sha256_hex(scene.s3.get(&key).unwrap()), id);
    assert!(
        scene
            .github
            .comment(pr)
            .lines()
            .next()
            .unwrap()
            .contains(&id)
    );

    scene.github.rerun(&mut scene.repo);
    scene.run("comment", &update(1, 2), &[]).success();
    let mut records = scene.s3.keys("_plans/");
    records.retain(|key| !key.starts_with("_plans/pulls/"));
    assert_eq!(records, [key]);
    assert_eq!(scene.github.comment_writes().len(), 1);
}

#[tokio::test]
async fn the_same_plan_has_another_id_under_another_salt() {
    let (mut one, mut other) = (Scene::new().await, Scene::new().await);
    one.review(&update(1, 2));
    other.review(&update(1, 2));
    assert_ne!(one.plan_id(), other.plan_id());
}

#[tokio::test]
async fn a_refusal_offers_an_id_and_only_that_id_passes() {
    let mut scene = Scene::new().await;
    let pr = scene.review(&update(1, 2));
    scene.merge(pr);
    let refusal = scene.run("verify", &update(1, 3), &[]).exits(3);
    let id = scene.plan_id();
    refusal
        .says("`aws_sqs_queue.orders`: `delay`")
        .says(&format!("apply --plan-id {id}"));
    scene.run("verify", &update(1, 3), &[]).exits(3);
    scene
        .run("verify", &update(1, 4), &["--plan-id", &id])
        .exits(3);
    scene
        .run("verify", &update(1, 3), &["--plan-id", &id])
        .success();
}

#[tokio::test]
async fn the_pull_request_is_found_without_its_merge_commit_and_only_on_its_base() {
    let mut scene = Scene::new().await;
    scene.github.drop_merge_commit_sha();
    let pr = scene.review(&update(1, 2));
    scene.merge(pr);
    scene.github.set_base(pr, "staging");
    scene
        .run("verify", &update(1, 2), &[])
        .exits(3)
        .says("No merged pull request");
    scene.github.set_base(pr, "main");
    scene.run("verify", &update(1, 2), &[]).success();
}

#[tokio::test]
async fn a_pull_request_that_is_not_merged_approves_no_push() {
    let mut scene = Scene::new().await;
    let pr = scene.review(&update(1, 2));
    scene.github.on_push(&mut scene.repo, &"a".repeat(40));
    scene
        .run("verify", &update(1, 2), &[])
        .exits(3)
        .says("No merged pull request");
    scene.github.close_pull(pr);
    let named = ["--pr", &pr.to_string()];
    scene
        .run("verify", &update(1, 2), &named)
        .exits(3)
        .says("closed without being merged");
}

#[tokio::test]
async fn a_pass_counts_as_a_start_and_is_spent_by_the_next() {
    let mut scene = Scene::new().await;
    let first = scene.review(&update(1, 2));
    scene.merge(first);
    scene.run("verify", &update(1, 2), &["--dry-run"]).success();
    assert_eq!(scene.s3.keys("_history/"), [""; 0]);
    scene.run("verify", &update(1, 2), &[]).success();
    scene.run("verify", &update(1, 2), &[]).success();

    let rollback = scene.review(&update(2, 1));
    scene.merge(rollback);
    scene.run("verify", &update(2, 1), &[]).success();
    scene.merge(first);
    scene
        .run("verify", &update(1, 2), &[])
        .exits(3)
        .says("is out of date");
}

#[tokio::test]
async fn an_unknown_action_is_refused_though_it_was_shown() {
    let mut scene = Scene::new().await;
    let strange = plan(&["transmute"], json!({"delay": 1}), json!({"delay": 2}));
    let pr = scene.review(&strange);
    scene.merge(pr);
    let refusal = scene.run("verify", &strange, &[]).exits(3);
    refusal
        .says("`aws_sqs_queue.orders`: transmute")
        .says("upgrade lambdaseal");
}

#[tokio::test]
async fn an_empty_plan_needs_no_record() {
    let scene = Scene::new().await;
    let empty = plan(&["no-op"], json!({"delay": 1}), json!({"delay": 1}));
    scene.run("verify", &empty, &[]).success();
    scene
        .run("verify", &update(1, 2), &[])
        .exits(3)
        .says("GITHUB_TOKEN");
}

#[tokio::test]
async fn a_record_is_for_one_workspace_and_one_repository() {
    let mut scene = Scene::new().await;
    scene.review(&update(1, 2));
    let id = scene.plan_id();
    let blue = [
        "--plan-id",
        &id,
        "--stack",
        "default",
        "--workspace",
        "blue",
    ];
    scene
        .run("verify", &update(1, 2), &blue)
        .exits(3)
        .says("is for the workspace `default`");
    scene.repo.set("GITHUB_REPOSITORY", "acme/other");
    scene.repo.set("GITHUB_REPOSITORY_ID", "2");
    scene
        .run("verify", &update(1, 2), &["--plan-id", &id])
        .exits(3)
        .says("is for the repository");
}

#[tokio::test]
async fn a_mistyped_id_says_what_to_pass() {
    let scene = Scene::new().await;
    let verify = |id| scene.run("verify", &update(1, 2), &["--plan-id", id]);
    verify("../state").exits(2).says("is not a plan id");
    verify("0123456")
        .exits(3)
        .says("there is no plan `0123456`");
}

#[tokio::test]
async fn an_outage_is_a_failure_and_not_a_refusal() {
    let mut scene = Scene::new().await;
    let pr = scene.review(&update(1, 2));
    scene.merge(pr);
    scene
        .github
        .fail_once("GET", "/pulls", Fault::Refuse(401, "Bad credentials"));
    scene
        .run("verify", &update(1, 2), &[])
        .exits(1)
        .never_says("--plan-id");
}

#[tokio::test]
async fn a_plan_that_cannot_be_recorded_is_shown_and_voids_the_last() {
    let mut scene = Scene::new().await;
    let pr = scene.review(&update(1, 2));
    let id = scene.plan_id();
    scene.s3.fail(
        "PUT",
        "_plans/",
        s3::ALWAYS,
        s3::Fault::Error(403, "AccessDenied"),
    );
    scene
        .run("comment", &update(1, 3), &[])
        .exits(1)
        .says("cannot record the plan");
    let comment = scene.github.comment(pr);
    assert!(
        comment.contains("could not be recorded") && !comment.contains(&id),
        "{comment}"
    );
}

#[tokio::test]
async fn a_record_from_a_later_release_is_not_guessed_at() {
    let scene = Scene::new().await;
    let id = s3::sha256_hex(r#"{"version":99}"#);
    scene
        .s3
        .put(&format!("_plans/{id}.json"), r#"{"version":99}"#);
    scene
        .run("verify", &update(1, 2), &["--plan-id", &id])
        .exits(1)
        .says("upgrade lambdaseal");
}

#[test]
fn a_mistyped_pin_or_limit_is_wrong_usage() {
    let repo = Sandbox::new();
    repo.write("lambdaseal.toml", "[functions.orders]\nsource = 'orders'");
    repo.write("orders/app.py", "");
    for (pins, reason) in [
        ("ordrs=previous", "no function or layer `ordrs`"),
        ("orders=previous,orders=3f9a", "`orders` is pinned twice"),
    ] {
        repo.run(&["plan", "--pin", pins]).exits(2).says(reason);
    }
    repo.run(&["history", "--limit", "0"])
        .exits(2)
        .says("--limit");
}
