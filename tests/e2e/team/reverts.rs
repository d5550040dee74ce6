//! Reverts, most of them planned before the merge that they take back was applied, and so empty.

use super::shop::{self, applies, code, file, live, resource, revert, roll_back, state};
use crate::rig::Repository;
use crate::support::sandbox::Sandbox;

/// Applies a change, and merges a revert that was planned before that. Its run is left waiting.
fn waiting_empty_revert(repo: &Repository, change: impl FnOnce(&Sandbox)) -> String {
    let merged = repo.merge(repo.review(change));
    let pr = revert(repo, &merged);
    repo.apply(&merged).success();
    repo.merge(pr)
}

#[tokio::test]
async fn the_empty_plan_of_a_revert_goes_stale_when_its_function_changes_again() {
    let repo = shop::deployed().await;
    let waiting = repo.merge(repo.review(code("orders", "first")));
    let revert = repo.revert(&waiting);
    repo.plan(revert).success();
    repo.apply(&waiting).success();
    repo.ship(code("billing", "unrelated"));
    assert_eq!(state(&repo, revert), "success");

    let (other, _) = repo.ship(code("orders", "second"));
    let status = repo.status(revert).unwrap();
    assert_eq!(status.state, "failure");
    assert!(
        status
            .description
            .contains(&format!("#{other} also changed `orders`"))
    );
}

#[tokio::test]
async fn what_a_waiting_revert_takes_back_is_not_a_later_plans_own() {
    let repo = shop::deployed().await;
    let waiting = repo.merge(repo.review(|tree| {
        code("mail", "first")(tree);
        tree.write("infra/queue.tf", resource("queue", "new"));
    }));
    let revert = repo.revert(&waiting);
    repo.plan(revert).success();
    repo.apply(&waiting).success();
    let waiting = repo.merge(revert);
    let unrelated = repo.review(code("billing", "new"));
    let second_try = repo.review(code("mail", "second"));
    repo.apply(&waiting).success();
    repo.ship(|tree| {
        code("mail", "third")(tree);
        tree.write("infra/queue.tf", resource("queue", "other"));
    });
    assert_eq!(state(&repo, second_try), "failure");
    assert_eq!(state(&repo, unrelated), "success");
    repo.apply(&repo.merge(unrelated)).success();
}

#[tokio::test]
async fn a_revert_of_code_that_was_built_after_its_merge_applies() {
    let repo = shop::building_merged_code().await;
    let pulls = ["one", "two", "three"].map(|module| repo.review(code("orders", module)));
    repo.merge(pulls[0]);
    repo.apply(&repo.merge(pulls[1])).success();
    let before = repo.inputs("prod");
    let waiting = repo.merge(pulls[2]);
    let revert = repo.revert(&waiting);
    repo.plan(revert).success();
    repo.apply(&waiting).success();
    let meanwhile = repo.review(code("orders", "four"));
    repo.apply(&repo.merge(revert)).success();
    assert_eq!(repo.inputs("prod"), before);
    repo.apply(&repo.merge(meanwhile)).success();
}

#[tokio::test]
async fn a_direct_push_cannot_redo_what_an_empty_revert_took_back() {
    let repo = shop::deployed().await;
    let good = live(&repo, "orders");
    let change = |tree: &Sandbox| {
        code("orders", "bad")(tree);
        tree.write("infra/table.tf", "");
    };
    let reverted = waiting_empty_revert(&repo, change);
    let repeats_it = repo.review(code("mail", "new"));
    repo.apply(&reverted).success();
    let waiting = repo.merge(repeats_it);
    let on_top = repo.review(code("billing", "new"));
    repo.apply(&waiting).success();
    repo.apply(&repo.push_to_main(change)).exits(3);
    repo.apply(&repo.merge(on_top)).exits(3);
    let has_table = repo.inputs("prod").contains_key("table");
    assert_eq!((live(&repo, "orders"), has_table), (good, true));
}

#[tokio::test]
async fn a_fix_that_was_planned_while_an_empty_revert_waited_applies() {
    let repo = shop::deployed().await;
    let reverted = waiting_empty_revert(&repo, code("orders", "bad"));
    let fix = repo.review(code("orders", "fix"));
    repo.apply(&reverted).success();
    applies(&repo, fix);
}

#[tokio::test]
async fn an_empty_revert_stays_good_after_a_rollback_to_the_same_code() {
    let repo = shop::deployed().await;
    let bad = repo.merge(repo.review(code("orders", "bad")));
    let pr = revert(&repo, &bad);
    repo.apply(&bad).success();
    roll_back(&repo);
    applies(&repo, pr);
}

#[tokio::test]
async fn a_late_plan_that_lacks_an_empty_revert_does_not_undo_it() {
    let repo = shop::deployed().await;
    let merged = repo.merge(repo.review(code("orders", "bad")));
    let reverts = revert(&repo, &merged);
    repo.apply(&merged).success();
    let pr = repo.open(code("billing", "new"));
    let late = repo.pull_job(pr);
    repo.apply(&repo.merge(reverts)).success();
    let reverted = shop::live(&repo, "orders");
    late.run(&["plan"]).success();
    applies(&repo, pr);
    assert_eq!(shop::live(&repo, "orders"), reverted);
}

#[tokio::test]
async fn an_empty_revert_brings_back_a_value_that_is_not_known_until_apply() {
    let repo = shop::deployed().await;
    let pair = resource("queue", "q") + &resource("reader", "${terraform_data.queue.id}");
    repo.ship(file("infra/queue.tf", &pair));
    let removed = repo.merge(repo.review(file("infra/queue.tf", "")));
    let pr = revert(&repo, &removed);
    repo.apply(&removed).success();
    applies(&repo, pr);
    assert!(repo.inputs("prod").contains_key("reader"));
}

#[tokio::test]
async fn a_direct_push_cannot_bring_back_what_a_reviewed_revert_removed() {
    for was_applied in [true, false] {
        let repo = shop::deployed().await;
        let before = repo.inputs("prod");
        let change = |tree: &Sandbox| {
            code("orders", "bad")(tree);
            tree.write("infra/queue.tf", resource("queue", "new"));
        };
        let bad = repo.merge(repo.review(change));
        let repeats_it = repo.review(code("billing", "new"));
        if was_applied {
            repo.apply(&bad).success();
        }
        repo.apply(&repo.merge(revert(&repo, &bad))).success();
        repo.push_to_main(change);
        let run = repo.apply(&repo.merge(repeats_it)).exits(3);
        run.says("`terraform_data.queue`: its create was not reviewed")
            .says("`input`");
        assert_eq!(repo.inputs("prod"), before);
    }
}
