//! Records and journals.

use serde_json::json;

use super::{Scene, artifacts, key};
use crate::support::github::{FakeGitHub, Fault};
use crate::support::s3::sha256_hex;

const HEAD: &str = "1111111111111111111111111111111111111111";
const EARLIER: &str = "2222222222222222222222222222222222222222";

impl Scene {
    /// Stores an old zip and a record that deploys it. Returns the record's id.
    fn record(&self, label: &str, pull: Option<u64>, commit: &str, age: i64) -> String {
        let record = json!({
            "version": 1, "repository": self.sandbox.env.get("GITHUB_REPOSITORY"), "commit": commit,
            "pull": pull, "stack": "prod", "history": 0, "artifacts": artifacts(label), "restores": [],
            "reviewed": {"salt": sha256_hex("salt"), "ignore": [], "changes": {}, "function_parts": {}},
        });
        let id = sha256_hex(record.to_string());
        self.put(&format!("team/_plans/{id}.json"), record.to_string(), age);
        self.put(&key(label), label, 5000);
        id
    }

    fn run(&self, number: u32, end: Option<&str>, age: i64) {
        let at = "2020-01-01T00:00:00Z";
        let intent = json!({
            "version": 1, "nonce": "n", "started": at, "lease_seconds": 60, "who": "runner@vm",
            "state": "", "plan_id": sha256_hex("plan"), "changes": [],
        });
        let entry = json!({"version": 1, "at": at, "end": end});
        self.put(
            &format!("team/_runs/prod/intents/{number:08}.json"),
            intent.to_string(),
            age,
        );
        self.put(
            &format!("team/_runs/prod/{number:08}/00000001.json"),
            entry.to_string(),
            age,
        );
    }
}

#[tokio::test]
async fn old_pull_requests_are_looked_up_by_the_page() {
    let mut scene = Scene::new().await;
    let github = FakeGitHub::start().await;
    scene.sandbox.set_all(github.env());
    scene.record("open-1", Some(github.open_pull(HEAD)), HEAD, 100);
    for number in 0..300 {
        let pull = github.open_pull(HEAD);
        github.close_pull(pull);
        scene.record(&format!("closed-{number}"), Some(pull), HEAD, 100);
    }
    scene.history("prod", "applied", &sha256_hex("plan"), "other-1", 99);
    scene.prune(&[]).success();
    assert_eq!(scene.zips(), ["open-1"]);
    assert!(github.requests().len() <= 20, "{:?}", github.requests());
}

#[tokio::test]
async fn a_record_and_its_zips_stay_while_it_could_be_applied() {
    let mut scene = Scene::new().await;
    let github = FakeGitHub::start().await;
    let [open, merged, closed, applied] = [(); 4].map(|()| github.open_pull(HEAD));
    github.merge_pull(merged, HEAD);
    github.merge_pull(applied, HEAD);
    github.close_pull(closed);
    scene.sandbox.set("GITHUB_REPOSITORY", "another/repository");
    let foreign = scene.record("foreign-1", Some(closed), HEAD, 100);
    scene.sandbox.set_all(github.env());

    let last = scene.record("last-1", None, HEAD, 100);
    let spent = scene.record("spent-1", Some(applied), HEAD, 100);
    scene.history("prod", "applied", &spent, "other-1", 99);
    scene.history("prod", "applied", &last, "last-1", 98);
    scene.record("closed-1", Some(closed), HEAD, 100);
    scene.record("stale-1", Some(merged), EARLIER, 100);
    scene.record("manual-1", None, HEAD, 100);
    let mut kept = [
        foreign,
        last,
        scene.record("open-1", Some(open), HEAD, 100),
        scene.record("merged-1", Some(merged), HEAD, 100),
        scene.record("young-1", Some(closed), HEAD, 1),
    ]
    .map(|id| format!("team/_plans/{id}.json"));
    kept.sort();

    scene.prune(&[]).success().says("4 zips, 4 plan records");
    assert_eq!(scene.s3.keys("team/_plans/"), kept);
    assert_eq!(
        scene.zips(),
        ["foreign-1", "last-1", "merged-1", "open-1", "young-1"]
    );
}

#[tokio::test]
async fn without_an_answer_from_github_nothing_is_deleted() {
    let mut scene = Scene::new().await;
    let github = FakeGitHub::start().await;
    let pull = github.open_pull(HEAD);
    scene.record("a-1", Some(pull), HEAD, 100);
    scene.old_zips(&["b-1"]);
    scene.prune(&[]).exits(3).says("GITHUB_TOKEN");

    scene.sandbox.set_all(github.env());
    github.fail("GET", "pulls", Fault::Refuse(404, "Not Found"), 10);
    scene.prune(&[]).exits(1).says("Nothing was deleted");
    assert_eq!(scene.s3.count("DELETE"), 0);
}

#[tokio::test]
async fn only_old_journals_that_a_later_apply_has_superseded_go() {
    let scene = Scene::new().await;
    scene.run(1, Some("succeeded"), 100);
    scene.run(2, Some("succeeded"), 1);
    scene.run(3, None, 100);
    scene.prune(&[]).success().says("2 journal files");
    let left = scene.s3.keys("team/_runs/");
    let runs = [
        "00000002/00000001",
        "00000003/00000001",
        "intents/00000002",
        "intents/00000003",
    ];
    assert_eq!(
        left,
        runs.map(|file| format!("team/_runs/prod/{file}.json"))
    );
}

#[tokio::test]
async fn an_unfinished_apply_keeps_the_records_of_every_pull_request_in_its_push() {
    let scene = Scene::new().await;
    let [first, last] = ["a-1", "b-1"].map(|label| scene.record(label, None, HEAD, 100));
    let entry = json!({
        "version": 1, "event": "started", "plan_id": last, "with": [first],
        "time": "2020-01-01T00:00:00Z", "artifacts": {},
    });
    scene.put("team/_history/prod/00000001.json", entry.to_string(), 100);
    scene
        .prune(&[])
        .success()
        .says("Nothing to delete; 2 zips kept");
}

#[tokio::test]
async fn a_pointer_goes_with_its_record() {
    let scene = Scene::new().await;
    let [_, young] = [("old-1", 100), ("young-1", 1)].map(|(label, age)| {
        let id = scene.record(label, None, HEAD, age);
        let pointer = format!("team/_plans/pulls/prod/00000007-{HEAD}-00000000-{id}");
        let keys = [pointer.clone(), pointer + ".stale"];
        keys.iter().for_each(|key| scene.put(key, "", age));
        keys
    });
    scene.prune(&[]).success().says("1 zip, 1 plan record");
    assert_eq!(scene.s3.keys("team/_plans/pulls/"), young);
}

#[tokio::test]
async fn the_zips_of_a_merge_that_had_nothing_to_apply_go() {
    let mut scene = Scene::new().await;
    let github = FakeGitHub::start().await;
    scene.sandbox.set_all(github.env());
    let [empty, skipped, waiting] = ["empty-1", "skipped-1", "waiting-1"].map(|label| {
        let pull = github.open_pull(HEAD);
        github.merge_pull(pull, HEAD);
        (pull, scene.record(label, Some(pull), HEAD, 100))
    });
    let entries = [
        json!({"version": 2, "event": "unchanged", "plan_id": empty.1}),
        json!({"version": 3, "event": "skipped", "plan_id": null, "pulls": [skipped.0]}),
    ];
    for (number, mut entry) in (1..).zip(entries) {
        (entry["time"], entry["artifacts"]) = (json!("2020-01-01T00:00:00Z"), json!({}));
        scene.put(
            &format!("team/_history/prod/{number:08}.json"),
            entry.to_string(),
            100,
        );
    }
    scene.prune(&[]).success().says("2 zips, 2 plan records");
    assert_eq!(
        scene.s3.keys("team/_plans/"),
        [format!("team/_plans/{}.json", waiting.1)]
    );
}

#[tokio::test]
async fn the_notes_of_reverts_go() {
    let scene = Scene::new().await;
    let time = "2020-01-01T00:00:00Z";
    let entry = json!({
        "version": 2, "event": "unchanged", "plan_id": null, "time": time, "artifacts": {},
        "progress": {"reached": {"commit": HEAD, "time": time}},
    });
    scene.put("team/_history/prod/00000001.json", entry.to_string(), 100);
    let keys = ["none", HEAD].map(|reached| format!("team/_plans/reverts/prod/{reached}/9fceb02"));
    keys.iter().for_each(|key| scene.put(key, "", 100));
    scene.prune(&[]).success();
    assert!(scene.s3.keys("team/_plans/reverts/").is_empty());
}
