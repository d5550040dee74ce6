//! What earlier releases stored still opens. The fixtures are never made again, only added to.

use crate::support::github::{BOT, FakeGitHub};
use crate::support::sandbox::Sandbox;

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
