//! `package`, the user's own Terraform steps, and `comment` or `verify`.

use serde_json::json;

use super::ARTIFACTS;
use super::act::Repository;

fn uploads(repository: &Repository) -> usize {
    let request = format!("PUT /{ARTIFACTS}/order_verification/");
    repository.aws.log().matches(&request).count()
}

#[tokio::test]
async fn one_apply_creates_the_function_one_updates_it_and_no_edit_changes_nothing() {
    let mut repository = Repository::with_workflow("own-terraform-steps.yml").await;

    let first = repository.github.open_pull(&repository.edit(10));
    assert_eq!(repository.pull_request(first).output("to-add"), "3");
    let outdated = repository.github.comment(first);
    repository.github.push_to_pull(first, &repository.edit(20));
    let reviewed = repository.pull_request(first);
    assert_ne!(repository.github.comment(first), outdated);
    assert_eq!(repository.live_code(), None);

    let created = repository.merge(first).output("source-code-hash");
    assert_eq!(created, reviewed.output("source-code-hash"));
    assert_eq!(repository.live_code().as_ref(), Some(&created));
    assert_eq!(repository.github.comments(first).len(), 1);

    let second = repository.github.open_pull(&repository.edit(30));
    assert_eq!(repository.pull_request(second).output("to-change"), "1");
    let updated = repository.merge(second).output("source-code-hash");
    assert_ne!(updated, created);
    assert_eq!(repository.live_code(), Some(updated));
    assert!(repository.github.comment(second).contains("1 to change"));

    assert_eq!(uploads(&repository), 3);
    let unchanged = repository.dispatch(json!({}));
    assert_eq!(unchanged.output("has-changes"), "false");
    assert_eq!(uploads(&repository), 3);
}
