//! Things that GitHub does, none of which should cost a reviewed merge its apply.

use super::{assert_applies, assert_comment_has, assert_refused, live_file};
use crate::rig::Merge;
use crate::team::shop::{self, code, file, resource, state};

#[tokio::test]
async fn a_second_plan_of_the_same_head_that_ends_after_the_merge_leaves_the_reviewed_one() {
    let repo = shop::deployed().await;
    let pr = repo.review(shop::table("large"));
    let second = repo.pull_job(pr);
    let merged = repo.merge(pr);
    let late = second.run(&["plan"]);

    let run = repo.apply(&merged);
    assert_eq!(run.code, Some(0), "{}\n{}", late.log(), run.log());
    assert_eq!(repo.inputs("prod")["table"], "large");
    assert_comment_has(&repo, pr, "Applied");
}

#[tokio::test]
async fn an_open_plan_applies_after_the_repository_is_renamed() {
    let repo = shop::deployed().await;
    let pr = repo.review(shop::table("large"));
    repo.github.rename_repository("acme/store");
    assert_applies(&repo, pr);
    assert_eq!(repo.inputs("prod")["table"], "large");
}

#[tokio::test]
async fn a_plan_does_not_apply_in_another_repository_that_has_taken_the_name() {
    let repo = shop::deployed().await;
    let pr = repo.review(shop::table("large"));
    repo.github.replace_repository();
    assert_refused(&repo, &repo.push_job(&repo.merge(pr)));
}

#[tokio::test]
async fn stacked_pull_requests_apply_when_they_are_merged_together() {
    let repo = shop::deployed().await;
    let lower = repo.open(file("infra/queue.tf", &resource("queue", "orders")));
    let upper = repo.open_stacked_on(lower, shop::table("large"));
    for pr in [lower, upper] {
        repo.plan(pr).success();
        assert_eq!(state(&repo, pr), "success");
    }
    let merges = [lower, upper].map(|pr| repo.merge(pr));
    for sha in &merges {
        repo.apply(sha).success();
    }
    assert_eq!(repo.inputs("prod")["queue"], "orders");
    assert_eq!(repo.inputs("prod")["table"], "large");
    for pr in [lower, upper] {
        assert_comment_has(&repo, pr, "Applied");
    }
}

#[tokio::test]
async fn one_run_applies_stacked_pull_requests_that_change_the_same_function() {
    let repo = shop::deployed().await;
    let lower = repo.open(code("orders", "lower"));
    let upper = repo.open_stacked_on(lower, code("orders", "upper"));
    for pr in [lower, upper] {
        repo.plan(pr).success();
    }
    repo.merge(lower);
    assert_applies(&repo, upper);
    for module in ["lower.py", "upper.py"] {
        assert!(live_file(&repo, "orders", module).is_some(), "no {module}");
    }
}

#[tokio::test]
async fn a_merge_queue_that_rebases_two_commits_passes_with_merged_code_built() {
    let repo = shop::building_merged_code().await;
    let pr = repo.open(code("orders", "first"));
    repo.push_to(pr, code("orders", "second"));
    repo.plan(pr).success();
    repo.ship(code("orders", "other"));

    let (sha, job) = repo.enqueue_by(&[pr], Merge::Rebase).remove(0);
    job.run(&["apply", "--dry-run"]).success();
    let status = repo.github.status(&sha, "lambdaseal");
    assert_eq!(status.unwrap().state, "success");

    repo.merge_queued(&[(pr, &sha)]);
    repo.apply(&sha).success();
    for module in ["first.py", "second.py", "other.py"] {
        assert!(live_file(&repo, "orders", module).is_some(), "no {module}");
    }
}

#[tokio::test]
async fn a_direct_push_below_a_rebasing_merge_queue_is_not_taken_for_one_of_its_commits() {
    let repo = shop::building_merged_code().await;
    let pr = repo.open(code("orders", "first"));
    repo.push_to(pr, code("orders", "second"));
    repo.plan(pr).success();
    repo.push_to_main(code("orders", "unreviewed"));

    let (_, job) = repo.enqueue_by(&[pr], Merge::Rebase).remove(0);
    job.run(&["apply", "--dry-run"]).exits(3);
}

#[tokio::test]
async fn git_answers_for_a_range_of_commits_that_github_cannot_compare() {
    let repo = shop::deployed().await;
    let (_, older) = repo.ship(code("billing", "new"));
    let huge = repo.review(file("infra/queue.tf", &resource("queue", "orders")));
    repo.github.refuse_to_compare(&repo.merge(huge));

    assert_applies(&repo, repo.review(shop::table("large")));
    assert_eq!(repo.inputs("prod")["queue"], "orders");
    assert_eq!(repo.inputs("prod")["table"], "large");
    assert_comment_has(&repo, huge, "Applied");

    // The order of commits across that range is still known.
    let late = repo.push_job(&older);
    late.run(&["apply"]).exits(3);
    assert_eq!(late.outputs()["outcome"], "superseded");
}
