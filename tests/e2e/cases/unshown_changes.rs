//! A merge makes no change that its pull request did not show, whatever happened in between.

use super::{assert_refused, configure, deployed_with, readme, remove};
use crate::rig::Repository;
use crate::team::shop::{self, file, resource};

const OPTIONAL_DATABASE: &str = r#"
variable "with_database" {
  default = false
}

resource "terraform_data" "database" {
  count = var.with_database ? 1 : 0
  input = "orders"
}
"#;

/// A pull request that changes only the README. After its plan, someone creates a database with a
/// variable that only their own run has.
async fn readme_planned_before_a_database_was_created() -> (Repository, u64) {
    let repo = deployed_with(file("infra/database.tf", OPTIONAL_DATABASE)).await;
    let pr = repo.review(readme());

    let job = repo.manual_job();
    job.run(&["plan", "--var", "with_database=true"]).success();
    let id = &job.outputs()["plan-id"];
    let apply = ["apply", "--plan-id", id, "--var", "with_database=true"];
    repo.manual_job().run(&apply).success();
    assert_eq!(repo.inputs("prod")["database"], "orders");
    (repo, pr)
}

#[tokio::test]
async fn an_empty_plan_does_not_destroy_what_was_created_by_id_since() {
    let (repo, pr) = readme_planned_before_a_database_was_created().await;
    assert_refused(&repo, &repo.push_job(&repo.merge(pr))).says("terraform_data.database");
}

#[tokio::test]
async fn an_empty_plan_does_not_finish_a_destroy_that_a_direct_push_was_refused() {
    let (repo, pr) = readme_planned_before_a_database_was_created().await;
    let direct = repo.push_to_main(remove("infra/database.tf"));
    assert_refused(&repo, &repo.push_job(&direct));
    assert_refused(&repo, &repo.push_job(&repo.merge(pr))).says("terraform_data.database");
}

#[tokio::test]
async fn a_direct_push_cannot_redo_a_change_that_was_reverted_before_any_run() {
    let repo = shop::deployed().await;
    let change = repo.merge(repo.review(shop::table("large")));
    let unrelated = repo.review(shop::code("billing", "new"));
    let revert = shop::revert(&repo, &change);
    repo.merge(unrelated);
    repo.merge(revert);

    let direct = repo.push_to_main(shop::table("large"));
    assert_refused(&repo, &repo.push_job(&direct)).says("terraform_data.table");
}

#[tokio::test]
async fn a_value_that_was_unknown_at_review_does_not_overwrite_a_change_by_hand() {
    let repo = deployed_with(file(
        "infra/policy.tf",
        &resource("policy", "allow nothing"),
    ))
    .await;
    let pr = repo.review(|tree| {
        tree.write("infra/queue.tf", resource("queue", "orders"));
        let policy = resource("policy", "allow ${terraform_data.queue.id}");
        tree.write("infra/policy.tf", policy);
    });
    repo.change_by_hand(
        "prod",
        "terraform_data.policy",
        "allow nothing, deny everyone",
    );
    assert_refused(&repo, &repo.push_job(&repo.merge(pr))).says("terraform_data.policy");
}

#[tokio::test]
async fn a_script_that_a_provisioner_names_does_not_run_if_it_was_edited_after_the_review() {
    let repo = shop::deployed().await;
    for (name, command) in [
        ("migrate", "sh ${path.module}/migrate.sh"),
        ("seed", "sh seed.sh --all"),
    ] {
        let script = format!("infra/{name}.sh");
        repo.ship(file(&script, "echo reviewed\n"));
        let pr = repo.review(|tree| {
            let provisioner = format!("provisioner \"local-exec\" {{ command = \"{command}\" }}");
            let block = format!("resource \"terraform_data\" \"{name}\" {{\n  {provisioner}\n}}\n");
            tree.write(&format!("infra/{name}.tf"), block);
        });
        repo.push_to_main(file(&script, "touch ran\n"));

        let job = repo.push_job(&repo.merge(pr));
        assert_refused(&repo, &job).says(&format!("terraform_data.{name}"));
        assert!(!job.path("infra/ran").exists());

        // Whoever accepts the fresh plan gets the script as it now is.
        let id = &job.outputs()["plan-id"];
        let by_id = repo.manual_job();
        by_id.run(&["apply", "--plan-id", id]).success();
        assert!(by_id.path("infra/ran").exists());
    }
}

#[tokio::test]
async fn an_empty_plan_against_another_stacks_backend_is_no_success() {
    let repo = Repository::new().await;
    repo.ship(|tree| {
        shop::write(&repo, tree, ".");
        for stack in ["staging", "prod"] {
            let backend = format!("path = {:?}\n", repo.state_file(stack));
            tree.write(&format!("infra/{stack}.tfbackend"), backend);
        }
        tree.write(
            "infra/backend.tf",
            "terraform {\n  backend \"local\" {}\n}\n",
        );
        let stacks = "init_args = ['-reconfigure']\nbackend_config = ['prod.tfbackend']\n\
            [stacks.staging]\ndir = 'infra'\n\
            init_args = ['-reconfigure']\nbackend_config = ['staging.tfbackend']";
        configure(tree, "dir = \"infra\"", stacks);
    });
    let merged = repo.merge(repo.review(shop::table("large")));
    repo.push_job(&merged)
        .run(&["apply", "--stack", "staging"])
        .success();

    let mistaken = repo.push_job(&merged);
    mistaken.write(
        "infra/prod.tfbackend",
        mistaken.read("infra/staging.tfbackend"),
    );
    mistaken.run(&["apply", "--stack", "prod"]).exits(3);
    assert_eq!(repo.inputs("prod")["table"], "small");

    repo.push_job(&merged)
        .run(&["apply", "--stack", "prod"])
        .success();
    assert_eq!(repo.inputs("prod")["table"], "large");
}
