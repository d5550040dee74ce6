//! Pull requests that are planned or merged while an earlier merge still waits for its apply.

use super::{
    assert_applies, assert_comment_has, assert_comment_lacks, assert_red_or_applies,
    assert_refused, deployed_with, remove, table_size, table_with_separate_size,
};
use crate::rig::Repository;
use crate::support::github::Fault;
use crate::support::s3::FakeS3;
use crate::team::shop::{self, code, file, resource};

#[tokio::test]
async fn the_comment_marks_a_change_that_belongs_to_a_waiting_merge() {
    let repo = shop::deployed().await;
    let waiting = repo.review(file("infra/queue.tf", &resource("queue", "orders")));
    let merged = repo.merge(waiting);
    let pr = repo.review(shop::table("large"));
    let mark = format!("from #{waiting}, which is merged and not applied yet");
    assert_comment_has(&repo, pr, &mark);

    repo.apply(&merged).success();
    assert_applies(&repo, pr);
}

#[tokio::test]
async fn the_comment_names_the_destroy_of_what_a_waiting_merge_creates() {
    let repo = shop::deployed().await;
    let creates = repo.review(file("infra/ledger.tf", &resource("ledger", "new")));
    let waiting = repo.merge(creates);
    let removes = repo.review(|tree| {
        remove("infra/ledger.tf")(tree);
        shop::table("large")(tree);
    });
    let warning =
        format!("destroys `terraform_data.ledger`, if #{creates} has been applied by then");
    assert_comment_has(&repo, removes, &warning);

    repo.apply(&waiting).success();
    assert_eq!(repo.inputs("prod")["ledger"], "new");
    assert_applies(&repo, removes);
    assert!(!repo.inputs("prod").contains_key("ledger"));
    assert_eq!(repo.inputs("prod")["table"], "large");
}

/// A new table has a new id, so an equal id shows that it was never destroyed.
fn table_id(repo: &Repository) -> Option<String> {
    let table = repo.objects("prod").remove("terraform_data.table");
    table.map(|table| table.id)
}

#[tokio::test]
async fn a_destroy_whose_revert_is_merged_never_happens_when_the_runs_go_in_order() {
    let repo = shop::deployed().await;
    let id = table_id(&repo);
    let destroy = repo.merge(repo.review(remove("infra/table.tf")));
    let revert = repo.merge(shop::revert(&repo, &destroy));

    let older = repo.push_job(&destroy);
    older.run(&["apply"]).exits(3);
    assert_eq!(older.outputs()["outcome"], "superseded");
    assert_eq!(table_id(&repo), id);
    repo.apply(&revert).success();
    assert_eq!(table_id(&repo), id);
}

#[tokio::test]
async fn a_destroy_whose_revert_is_merged_never_happens_when_its_failed_run_is_started_again() {
    let repo = shop::deployed().await;
    let id = table_id(&repo);
    let destroy = repo.merge(repo.review(remove("infra/table.tf")));
    let mut older = repo.push_job(&destroy);
    let outage = Fault::Refuse(401, "Bad credentials");
    repo.github.fail("GET", "/", outage, usize::MAX);
    older.run(&["apply"]).exits(1);
    repo.github.clear_faults();
    let revert = repo.merge(shop::revert(&repo, &destroy));

    // Once before the revert's own run, and once after it.
    for _ in 0..2 {
        repo.github.rerun(&mut older);
        older.run(&["apply"]).exits(3);
        assert_eq!(table_id(&repo), id);
        repo.apply(&revert).success();
        assert_eq!(table_id(&repo), id);
    }
}

#[tokio::test]
async fn an_update_of_what_a_waiting_merge_destroys_is_refused() {
    let repo = deployed_with(table_with_separate_size).await;
    let destroys = repo.review(remove("infra/table.tf"));
    let updates = repo.review(table_size("large"));
    repo.merge(destroys);

    assert_refused(&repo, &repo.push_job(&repo.merge(updates))).says("terraform_data.table");
    assert_comment_lacks(&repo, updates, "**Applied**");
}

const WITH_A_PROVISIONER: &str = r#"
resource "terraform_data" "seed" {
  input = "catalogue"

  provisioner "local-exec" {
    command = "echo seeded"
  }
}
"#;

#[tokio::test]
async fn the_revert_of_a_waiting_create_with_a_provisioner_applies_after_the_create() {
    let repo = shop::deployed().await;
    let create = repo.merge(repo.review(file("infra/seed.tf", WITH_A_PROVISIONER)));
    let revert = shop::revert(&repo, &create);
    repo.apply(&create).success();
    assert_eq!(repo.inputs("prod")["seed"], "catalogue");

    assert_applies(&repo, revert);
    assert!(!repo.inputs("prod").contains_key("seed"));
}

#[tokio::test]
async fn the_revert_of_a_waiting_destroy_with_a_provisioner_is_red_or_applies() {
    let repo = deployed_with(file("infra/seed.tf", WITH_A_PROVISIONER)).await;
    let destroy = repo.merge(repo.review(remove("infra/seed.tf")));
    let revert = shop::revert(&repo, &destroy);
    repo.apply(&destroy).success();
    assert!(!repo.inputs("prod").contains_key("seed"));

    assert_red_or_applies(&repo, revert);
    assert_eq!(repo.inputs("prod")["seed"], "catalogue");
}

#[tokio::test]
async fn a_plan_that_was_made_on_a_waiting_merge_outlives_the_pruning_of_that_merge() {
    let repo = shop::deployed().await;
    let waiting = repo.merge(repo.review(shop::table("medium")));
    let pr = repo.review(shop::table("large"));
    repo.apply(&waiting).success();
    repo.ship(code("billing", "new"));

    let lambda = FakeS3::start().await;
    let mut job = repo.manual_job();
    job.set("AWS_ENDPOINT_URL_LAMBDA", lambda.url());
    let stored = repo.aws.keys("artifacts").len();
    job.run(&["prune", "--grace-days", "0", "--yes"]).success();
    assert!(
        repo.aws.keys("artifacts").len() < stored,
        "nothing was pruned"
    );

    assert_applies(&repo, pr);
    assert_eq!(repo.inputs("prod")["table"], "large");
}
