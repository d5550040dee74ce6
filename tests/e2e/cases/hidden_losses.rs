//! Ways to lose an object or a reviewed change that Terraform's own plan does not show.

use crate::rig::Repository;
use crate::team::shop::{self, applies, code, file, resource, table};

fn id(repo: &Repository, name: &str) -> Option<String> {
    let object = repo
        .objects("prod")
        .remove(&format!("terraform_data.{name}"));
    object.map(|object| object.id)
}

#[tokio::test]
async fn a_revert_that_takes_the_place_of_conflicting_merges_stops_an_older_destroy() {
    let repo = shop::deployed().await;
    let before = id(&repo, "table");
    let changes = [
        repo.review(file("infra/table.tf", "")),
        repo.review(code("mail", "a")),
        repo.review(code("mail", "b")),
    ];
    let [destroy, ..] = changes.map(|pr| repo.merge(pr));
    let restores = repo.review(table("small"));
    let head = repo.merge(restores);
    repo.apply(&destroy).exits(3).says("superseded");
    repo.apply(&head).success();
    assert_eq!(id(&repo, "table"), before);
}

#[tokio::test]
async fn a_revert_that_was_planned_on_its_head_stops_an_older_destroy() {
    let repo = shop::deployed().await;
    let destroy = repo.merge(repo.review(file("infra/table.tf", "")));
    let revert = repo.revert(&destroy);
    let mut job = repo.checkout(&repo.github.head(revert));
    repo.github.on_pull_request(&mut job, revert);
    job.run(&["plan"]).success();
    repo.merge(revert);
    repo.apply(&destroy).exits(3).says("superseded");
    assert!(id(&repo, "table").is_some());
}

#[tokio::test]
async fn the_comment_says_that_an_entry_of_a_waiting_merge_may_be_lost() {
    let repo = shop::deployed().await;
    let map = |entries: &str| {
        file(
            "infra/table.tf",
            &format!("resource \"terraform_data\" \"table\" {{\n  input = {{ {entries} }}\n}}\n"),
        )
    };
    let adds = repo.review(map("A = 1, DENY = 1"));
    repo.merge(adds);
    let comment = repo.github.comment(repo.review(map("A = 2")));
    let warning =
        format!("overwrites `terraform_data.table.input`, with all that #{adds} put there");
    assert!(comment.contains(&warning), "{comment}");
}

#[tokio::test]
async fn a_replacement_that_a_failed_apply_never_reached_is_not_taken_for_done() {
    let repo = shop::deployed().await;
    let chain = |version: &str| {
        let rest = r#"
resource "terraform_data" "step" {
  triggers_replace = terraform_data.trigger.output
  provisioner "local-exec" { command = "test -z \"$BROKEN\"" }
}
resource "terraform_data" "last" {
  depends_on = [terraform_data.step]
  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [terraform_data.trigger]
  }
}"#;
        file("infra/chain.tf", &(resource("trigger", version) + rest))
    };
    repo.ship(chain("1"));
    let old = id(&repo, "last");
    let merged = repo.merge(repo.review(chain("2")));
    repo.push_job(&merged)
        .set("BROKEN", "1")
        .run(&["apply"])
        .exits(1);
    assert_eq!(id(&repo, "last"), old);
    repo.apply(&merged)
        .exits(3)
        .says("`terraform_data.last`: its replacement was reviewed");
}

#[tokio::test]
async fn a_reviewed_unknown_value_is_not_dropped_by_ignoring_it() {
    let repo = shop::deployed().await;
    let reader = resource("table", "${terraform_data.queue.id}");
    let pr = repo.review(file(
        "infra/table.tf",
        &(reader.clone() + &resource("queue", "q")),
    ));
    repo.merge(pr);
    let ignoring = reader.replace("\n}", "\n  lifecycle { ignore_changes = [input] }\n}");
    let pushed = repo.push_to_main(file(
        "infra/table.tf",
        &(ignoring + &resource("queue", "q")),
    ));
    repo.apply(&pushed).exits(3).says("terraform_data.table");
}

#[tokio::test]
async fn what_a_waiting_merge_creates_from_an_unknown_value_may_be_replaced_by_the_next() {
    let repo = shop::deployed().await;
    let follower = "resource \"terraform_data\" \"follower\" {\n  triggers_replace = terraform_data.table.output\n}\n";
    let first = repo.merge(repo.review(|tree| {
        table("medium")(tree);
        tree.write("infra/follower.tf", follower);
    }));
    let second = repo.review(table("large"));
    assert!(
        repo.github
            .comment(second)
            .contains("or replaces `terraform_data.follower`")
    );
    repo.apply(&first).success();
    applies(&repo, second);
}
