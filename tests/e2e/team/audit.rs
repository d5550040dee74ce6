//! What the history tells an auditor.

use serde_json::{Value, json};

use super::shop::{self, code, file, live, table};
use crate::rig::Repository;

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

#[tokio::test]
async fn uncommitted_edits_and_unmerged_code_are_marked() {
    let repo = shop::deployed().await;
    repo.ship(code("orders", "second"));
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
