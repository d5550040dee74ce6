//! A pull request whose merge would be refused turns red first.

use super::{
    assert_red_or_applies, assert_refused, configure, deployed_with, live_file, remove, table_size,
    table_with_separate_size,
};
use crate::support::github::Fault;
use crate::support::sandbox::Sandbox;
use crate::team::shop::{self, code, resource, state};

/// Gives the table another address, with a `moved` block.
fn rename_table(tree: &Sandbox, block: &str) {
    remove("infra/table.tf")(tree);
    let moved = "moved {\n  from = terraform_data.table\n  to   = terraform_data.ledger\n}\n";
    tree.write("infra/ledger.tf", format!("{moved}{block}"));
}

#[tokio::test]
async fn moving_a_protected_resource_and_replacing_it_is_red() {
    let protect = "protect = ['terraform_data.table']";
    let repo = deployed_with(|tree| configure(tree, "dir = \"infra\"", protect)).await;
    let replaced = "resource \"terraform_data\" \"ledger\" {\n  triggers_replace = 2\n}\n";
    let pr = repo.open(|tree| rename_table(tree, replaced));
    let plan = repo.plan(pr);
    assert_eq!(state(&repo, pr), "failure", "{}", plan.log());
    assert_refused(&repo, &repo.push_job(&repo.merge(pr))).says("protect");
}

#[tokio::test]
async fn an_update_of_an_address_that_has_since_been_moved_is_red() {
    let repo = deployed_with(table_with_separate_size).await;
    let update = repo.review(table_size("large"));
    repo.ship(|tree| rename_table(tree, &resource("ledger", "${local.size}")));
    assert_eq!(state(&repo, update), "failure");

    repo.update_branch(update);
    repo.plan(update).success();
    shop::applies(&repo, update);
    assert_eq!(repo.inputs("prod")["ledger"], "large");
}

#[tokio::test]
async fn a_revert_that_was_planned_before_a_rollback_and_another_change_is_red_or_applies() {
    let repo = shop::deployed().await;
    let (_, bad) = repo.ship(code("orders", "bad"));
    let revert = shop::revert(&repo, &bad);
    shop::roll_back(&repo);
    repo.ship(code("orders", "other"));

    assert_red_or_applies(&repo, revert);
    assert_eq!(live_file(&repo, "orders", "bad.py"), None);
}

#[tokio::test]
async fn a_stale_plan_that_github_failed_to_mark_is_marked_by_the_next_apply() {
    let repo = shop::deployed().await;
    let stale = repo.review(code("orders", "second"));
    let merged = repo.merge(repo.review(code("orders", "first")));
    let outage = Fault::Refuse(500, "Server Error");
    let its_status = format!("/statuses/{}", repo.github.head(stale));
    repo.github.fail("POST", &its_status, outage, usize::MAX);
    repo.apply(&merged).success();
    repo.github.clear_faults();
    assert_eq!(state(&repo, stale), "success");

    repo.ship(code("billing", "unrelated"));
    assert_eq!(state(&repo, stale), "failure");
}
