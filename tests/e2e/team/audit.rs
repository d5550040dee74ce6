//! What the history tells an auditor.

use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::kinds::{Kind, Shop, on_each_kind};
use super::shop::{self, code, file, live, table};
use crate::rig::Repository;
use crate::support::s3::{FakeS3, Fault};
use crate::support::sandbox::{Run, binary};

fn history(repo: &Repository, flags: &[&str]) -> Vec<Value> {
    let listed = repo
        .manual_job()
        .run(&[&["history", "--json"], flags].concat());
    listed.success().json()["history"]
        .as_array()
        .unwrap()
        .clone()
}

fn marks(repo: &Repository) -> [bool; 2] {
    let newest = history(repo, &[]).remove(0);
    ["uncommitted", "unmerged"].map(|mark| newest[mark] == true)
}

on_each_kind![
    uncommitted_edits_and_unmerged_code_are_marked,
    an_entry_that_is_written_after_a_newer_apply_does_not_take_the_history_back,
];

async fn uncommitted_edits_and_unmerged_code_are_marked(kind: Kind) {
    let repo = Shop::deployed(kind).await;
    repo.release(code("orders", "second"));
    assert_eq!(marks(&repo), [false, false]);
    shop::roll_back(&repo);
    assert_eq!(marks(&repo), [false, false]);

    let laptop = repo.checkout(&repo.main());
    laptop.tool("git", &["config", "user.email", "dev@example.com"]);
    table("large")(&laptop);
    let plan = laptop.run(&["plan", "--json"]).success().json();
    laptop
        .run(&["apply", "--plan-id", plan["plan_id"].as_str().unwrap()])
        .success();
    assert!(marks(&repo)[0]);
    assert_eq!(history(&repo, &[])[0]["actor"], "dev@example.com");

    let known = repo.aws.keys("artifacts");
    repo.review(code("mail", "unmerged"));
    let mut keys = repo.aws.keys("artifacts").into_iter();
    let zip = keys
        .find(|key| key.starts_with("mail/") && !known.contains(key))
        .unwrap();
    let job = repo.manual_job();
    job.run(&["plan", "--pin", &format!("mail={}", &zip[5..17])])
        .success();
    job.run(&["apply", "--plan-id", &job.outputs()["plan-id"]])
        .success();
    assert_eq!(live(&repo, "mail"), zip);
    assert_eq!(marks(&repo), [false, true]);
}

#[tokio::test]
async fn an_approved_apply_names_its_commit_its_people_and_its_pull_requests() {
    let repo = shop::deployed().await;
    let (first, before) = (history(&repo, &[]).remove(0), live(&repo, "orders"));
    let gated = shop::CONFIG.replace("\"infra\"", "'infra'\nenvironment = 'live'");
    let pulls = [
        repo.review(file("lambdaseal.toml", &gated)),
        repo.open(code("orders", "new")),
    ];
    let [_, head] = pulls.map(|pr| repo.merge(pr));
    repo.github
        .review_deployment("staging", "other-reviewer", "approved");
    repo.github.review_deployment("live", "doubter", "rejected");
    repo.github
        .review_deployment("live", "reviewer", "approved");
    let job = repo.push_job(&head);
    job.run(&["plan"]).success();
    job.run(&["apply", "--plan-id", &job.outputs()["plan-id"]])
        .success();

    let newest = history(&repo, &[]).remove(0);
    assert_eq!(newest["checkout"], head);
    assert_eq!(newest["pulls"], json!(pulls));
    assert_eq!(newest["approved_by"], json!(["reviewer"]));
    assert_eq!(newest["actor"], job.env["GITHUB_ACTOR"].as_str());

    let then = history(&repo, &["--at", first["time"].as_str().unwrap()]);
    assert_eq!(then, [first]);
    assert_eq!(then[0]["artifacts"]["orders"]["key"], before);
    assert_eq!(history(&repo, &["--at", "2100-01-01"]), [newest]);
    assert!(history(&repo, &["--at", "2001-01-01T09:00-05:00"]).is_empty());
    job.run(&["history", "--at", "yesterday"])
        .exits(2)
        .says("such as 2027-01-31T14:00Z");
}

async fn an_entry_that_is_written_after_a_newer_apply_does_not_take_the_history_back(kind: Kind) {
    let (mut repo, s3) = (Repository::new().await, FakeS3::start().await);
    repo.env.insert("AWS_ENDPOINT_URL".into(), s3.url());
    let shop = Shop::in_repository(repo, kind);
    let mut older = shop.push_job(&shop.merge(shop.review(code("orders", "older"))));
    let mut args = vec!["apply".to_owned()];
    if kind == Kind::Environment {
        older.run(&["plan"]).success();
        args.push(format!("--plan-id={}", older.outputs()["plan-id"]));
    }
    let end = format!("_history/prod/{:08}", s3.keys("_history/").len() + 2);
    s3.fail("PUT", &end, 1, Fault::Hang);
    older.set("LAMBDASEAL_AWS_TIMEOUT_SECONDS", "5");
    let mut command = older.program(binary());
    command
        .args(args)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut stalled = command.spawn().unwrap();
    while !s3
        .calls()
        .iter()
        .any(|call| call.method == "PUT" && call.key.contains(&end))
    {
        assert!(stalled.try_wait().unwrap().is_none(), "the apply ended");
        std::thread::sleep(Duration::from_millis(20));
    }
    let pid = Pid::from_raw(stalled.id() as i32);
    kill(pid, Signal::SIGSTOP).unwrap();
    let before = live(&shop, "orders");
    let newer = std::panic::AssertUnwindSafe(|| shop.release(code("orders", "newer")));
    let newer = std::panic::catch_unwind(newer);
    kill(pid, Signal::SIGCONT).unwrap();
    Run::from(stalled.wait_with_output().unwrap()).success();
    newer.unwrap();

    let now = live(&shop, "orders");
    assert_ne!(now, before);
    let status = shop.manual_job().run(&["status", "--json"]).success();
    let hash = |key: &str| key["orders/".len()..][..64].to_owned();
    status.says(&hash(&now)).never_says(&hash(&before));
}
