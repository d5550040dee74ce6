//! Which records count for a run, among other merges and other runs.

use serde_json::{Value, json};

use super::{Scene, update};

/// Sets each of these queues' delay from 1 to a value.
fn queues(delays: &[(&str, u32)]) -> String {
    let mut plan: Value = serde_json::from_str(&update(1, 2)).unwrap();
    let template = plan["resource_changes"][0].take();
    let changes = delays.iter().map(|(name, delay)| {
        let mut change = template.clone();
        change["address"] = json!(format!("aws_sqs_queue.{name}"));
        change["change"]["after"]["delay"] = json!(delay);
        change
    });
    plan["resource_changes"] = changes.collect();
    plan.to_string()
}

impl Scene {
    fn merge_in_one_push(&mut self, pulls: &[u64]) {
        let shas: Vec<String> = pulls.iter().map(|pr| format!("{pr:040}")).collect();
        for (pr, sha) in pulls.iter().zip(&shas) {
            self.github.merge_pull(*pr, sha);
        }
        let shas: Vec<&str> = shas.iter().map(String::as_str).collect();
        self.github.on_push_of(&mut self.repo, &shas);
    }
}

#[tokio::test]
async fn a_push_passes_what_its_own_pull_requests_were_shown() {
    let mut scene = Scene::new().await;
    let outside = scene.review(&queues(&[("c", 2)]));
    scene.merge(outside);
    let first = scene.review(&queues(&[("a", 2)]));
    let second = scene.review(&queues(&[("b", 2)]));
    let never_planned = scene.github.open_pull(&"b".repeat(40));
    scene.merge_in_one_push(&[first, second, never_planned]);
    for (plan, reason) in [
        (queues(&[("a", 3), ("b", 2)]), "`aws_sqs_queue.a`: `delay`"),
        (
            queues(&[("a", 2), ("c", 2)]),
            "`aws_sqs_queue.c`: its update",
        ),
    ] {
        scene.run("verify", &plan, &[]).exits(3).says(reason);
    }
    scene
        .run("verify", &queues(&[("a", 2), ("b", 2)]), &[])
        .success();
}

#[tokio::test]
async fn each_pull_request_of_a_push_may_change_its_entry_of_an_output() {
    let output = |[a, b, c]: [u32; 3]| {
        let mut plan: Value = serde_json::from_str(&queues(&[])).unwrap();
        plan["output_changes"] = json!({"delays": {
            "actions": ["update"], "after_unknown": false,
            "before": {"a": 1, "b": 1, "c": 1}, "after": {"a": a, "b": b, "c": c},
        }});
        plan.to_string()
    };
    let mut scene = Scene::new().await;
    let pulls = [[2, 1, 1], [1, 2, 1]].map(|delays| scene.review(&output(delays)));
    scene.merge_in_one_push(&pulls);
    for delays in [[3, 2, 1], [2, 2, 2]] {
        scene
            .run("verify", &output(delays), &[])
            .exits(3)
            .says("`output.delays`");
    }
    scene.run("verify", &output([2, 2, 1]), &[]).success();
}

#[tokio::test]
async fn a_stale_record_in_a_push_adds_nothing() {
    let mut scene = Scene::new().await;
    let stale = scene.review(&queues(&[("a", 2)]));
    scene.github.push_to_pull(stale, &"c".repeat(40));
    let last = scene.review(&queues(&[("b", 2)]));
    scene.merge_in_one_push(&[stale, last]);
    scene
        .run("verify", &queues(&[("a", 2), ("b", 2)]), &[])
        .exits(3)
        .says(&format!("the plan on #{stale} does not count"))
        .says("`aws_sqs_queue.a`: its update was not reviewed");
}

#[tokio::test]
async fn a_later_run_overtakes_a_merged_pull_request_and_not_a_queued_one() {
    let mut scene = Scene::new().await;
    let [old, queued, new] = ["a", "b", "c"].map(|name| scene.review(&queues(&[(name, 2)])));
    scene.merge(old);
    let old_run = scene.repo.env.clone();
    scene
        .github
        .on_merge_group(&mut scene.repo, queued, &"d".repeat(40));
    let queue_run = scene.repo.env.clone();
    scene.merge(new);
    scene.run("verify", &queues(&[("c", 2)]), &[]).success();

    scene.repo.env = queue_run;
    scene
        .run("verify", &queues(&[("b", 2)]), &["--dry-run"])
        .success();
    scene.repo.env = old_run;
    scene
        .run("verify", &queues(&[("a", 2)]), &[])
        .exits(3)
        .says("is out of date");
}

#[tokio::test]
async fn the_plan_that_a_refusal_offered_replaces_the_reviewed_one() {
    let mut scene = Scene::new().await;
    let pr = scene.review(&update(1, 2));
    scene.merge(pr);
    scene.run("verify", &update(1, 3), &[]).exits(3);
    let id = scene.plan_id();
    scene
        .run("verify", &update(1, 3), &["--plan-id", &id])
        .success();
    scene
        .run("verify", &update(3, 2), &[])
        .exits(3)
        .says("has changed since the review");
}

#[tokio::test]
async fn a_plan_made_after_the_merge_is_applied_only_by_its_id() {
    let mut scene = Scene::new().await;
    let pr = scene.review(&update(1, 2));
    scene.merge(pr);
    scene.github.on_pull_request(&mut scene.repo, pr);
    let reviewed = scene.github.comment(pr);
    let late = scene.run("comment", &update(1, 3), &[]);
    late.success().says("only its id applies it");
    let id = scene.plan_id();
    assert_eq!(scene.github.comment(pr), reviewed);
    scene.merge(pr);
    scene.run("verify", &update(1, 3), &[]).exits(3);
    scene
        .run("verify", &update(1, 3), &["--plan-id", &id])
        .success();
}

#[tokio::test]
async fn a_rebase_pushes_several_commits_of_one_pull_request() {
    let mut scene = Scene::new().await;
    let pr = scene.review(&update(1, 2));
    let (first, tip) = ("a".repeat(40), "e".repeat(40));
    scene.github.merge_pull(pr, &tip);
    scene.github.on_push_of(&mut scene.repo, &[&first, &tip]);
    scene
        .run("verify", &update(1, 3), &[])
        .exits(3)
        .says("`delay`");
    scene.run("verify", &update(1, 2), &[]).success();
}
