//! What earlier releases stored still opens. The fixtures are never made again, only added to.

use crate::support::github::{BOT, FakeGitHub};
use crate::support::s3::{BUCKET, FakeS3};
use crate::support::sandbox::{Run, Sandbox};

const HEAD: &str = "1111111111111111111111111111111111111111";

#[tokio::test]
async fn version_1_of_the_record_history_journal_and_marker() {
    let mut repo = Sandbox::new();
    repo.copy("tests/fixtures/formats/1", "");
    repo.copy("tests/fixtures/formats/1/store", ".lambdaseal/store");
    let history = repo.run(&["history", "--json"]).success().json();
    assert_eq!(history["history"][0]["outcome"], "applied");
    assert_eq!(
        history["history"][0]["artifacts"]["orders"]["changed"],
        true
    );

    let github = FakeGitHub::start().await;
    let pr = github.open_pull(HEAD);
    github.comment_as(pr, BOT, &repo.read("comment.md"));
    github.merge_pull(pr, HEAD);
    github.on_push(&mut repo, HEAD);
    repo.run(&["verify", "plan.json", "--dry-run"])
        .success()
        .says("was reviewed");

    repo.write(
        "plan.json",
        repo.read("plan.json").replace("sqs:SendMessage", "sqs:*"),
    );
    repo.run(&["verify", "plan.json"])
        .exits(3)
        .says("variable `action` has changed");
}

/// A repository whose config is in `shop/`, with the store of a format's version.
fn in_a_folder(version: u32, stack: &str) -> Sandbox {
    let mut repo = Sandbox::new();
    let fixture = format!("tests/fixtures/formats/{version}");
    repo.write(
        "shop/lambdaseal.toml",
        format!("[stacks.{stack}]\ndir = '.'"),
    )
    .commit();
    repo.copy(&fixture, "");
    repo.copy(&format!("{fixture}/store"), "shop/.lambdaseal/store");
    repo.set("LAMBDASEAL_CONFIG", "shop/lambdaseal.toml");
    repo
}

fn applies(repo: &Sandbox, flags: &[&str]) -> usize {
    let history = repo.run(&[&["history", "--json"], flags].concat());
    history.success().json()["history"]
        .as_array()
        .unwrap()
        .len()
}

/// Runs `verify` for the merge of the pull request that the fixture's comment is on.
async fn verify_merge(repo: &mut Sandbox) -> Run {
    let github = FakeGitHub::start().await;
    let pr = github.open_pull(HEAD);
    github.comment_as(pr, BOT, &repo.read("comment.md"));
    github.merge_pull(pr, HEAD);
    github.on_push(repo, HEAD);
    repo.run(&["verify", "plan.json"])
}

#[tokio::test]
async fn a_stack_in_a_folder_keeps_its_history_and_comment_of_version_1() {
    let mut repo = in_a_folder(1, "default");
    assert_eq!(applies(&repo, &[]), 1);
    assert_eq!(applies(&repo, &["--workspace", "pr-2"]), 0);
    verify_merge(&mut repo).await.success().says("was reviewed");
    assert_eq!(applies(&repo, &[]), 2);
    assert_eq!(applies(&repo, &["--workspace", "pr-2"]), 0);
}

#[tokio::test]
async fn a_history_that_two_configs_may_have_shared_is_not_taken_without_proof() {
    let (mut repo, s3) = (in_a_folder(1, "default"), FakeS3::start().await);
    repo.set_all(s3.env());
    repo.set("LAMBDASEAL_BUCKET", BUCKET);
    for key in [
        "_history/default/00000001.json",
        "_history/default/00000002.json",
    ] {
        s3.put(key, repo.read(&format!("store/{key}")));
    }
    repo.write(
        "other/lambdaseal.toml",
        "prefix = 'other'\n[stacks.default]\ndir = '.'",
    );
    assert_eq!(applies(&repo, &[]), 1);
    repo.write("other/lambdaseal.toml", repo.read("shop/lambdaseal.toml"));
    assert_eq!(applies(&repo, &[]), 0);
}

#[tokio::test]
async fn versions_2_and_3_of_the_record_and_history() {
    for version in [2, 3] {
        let mut repo = in_a_folder(version, "prod");
        assert_eq!(applies(&repo, &[]), 1);
        verify_merge(&mut repo).await.success().says("was reviewed");

        let mut repo = in_a_folder(version, "prod");
        repo.write(
            "plan.json",
            repo.read("plan.json").replace("sqs:SendMessage", "sqs:*"),
        );
        verify_merge(&mut repo).await.exits(3).says("`action`");
    }
}
