//! `plan` and `apply`, for a pull request, a push and a manual run.

use serde_json::json;

use super::act::Repository;

#[tokio::test]
async fn merges_deploy_what_was_reviewed_and_a_manual_run_rolls_back() {
    let mut repository = Repository::with_workflow("deploy.yml").await;

    let mut deployed = None;
    for (max_quantity, counts) in [(10, "3 to add"), (20, "1 to change")] {
        let pull = repository.github.open_pull(&repository.edit(max_quantity));
        let planned = repository.pull_request(pull);
        let review = repository.github.comment(pull);
        assert!(review.contains(counts), "{review}");
        assert!(review.contains(&planned.output("plan-id")), "{review}");
        assert_eq!(repository.live_edit(), deployed);

        repository.merge(pull);
        deployed = Some(max_quantity);
        assert_eq!(repository.live_edit(), deployed);
        let outcome = repository.github.comment(pull);
        assert!(outcome.contains("Applied"), "{outcome}");
    }

    let pin = json!({"command": "plan", "pin": "order_verification=previous"});
    let id = repository.dispatch(pin).output("plan-id");
    assert_eq!(repository.live_edit(), Some(20));
    repository.dispatch(json!({"command": "apply", "plan-id": id}));
    assert_eq!(repository.live_edit(), Some(10));
}
