//! What the gate lets through.

use super::team::{BUCKET, STAND_INS, STATE_KEY, Team, offered_id};
use crate::rig;

#[tokio::test]
async fn the_reviewed_plan_also_after_an_unrelated_merge() {
    let mut team = Team::deployed(STAND_INS).await;
    assert!(team.github.comment(1).contains("**Applied**"));
    team.apply().success().says("Nothing to apply");

    team.code("orders", 2);
    let waiting = team.review();
    let reviewed = team.artifact("orders", "key");

    team.code("orders", 1);
    team.code("billing", 2);
    team.repo
        .write("infra/more.tf", r#"resource "terraform_data" "more" {}"#);
    team.ship();
    let billing = team.deployed_key("billing");

    team.code("orders", 2);
    team.merge(waiting);
    team.apply().success();
    assert_eq!(team.deployed_key("orders"), reviewed);
    assert_eq!(team.deployed_key("billing"), billing);
}

#[tokio::test]
async fn two_pull_requests_in_one_push_also_when_the_apply_stops_halfway() {
    let keys = r#"
output "keys" { value = { for name, one in terraform_data.function : name => one.output } }
"#;
    let flaky = r#"
resource "terraform_data" "flaky" {
  provisioner "local-exec" { command = "test -e $HOME/healthy" }
}"#;
    let mut team = Team::deployed(&format!("{STAND_INS}{keys}")).await;
    team.code("billing", 2);
    let last = team.review();
    let billing = team.artifact("billing", "key");
    team.code("billing", 1);
    team.code("orders", 2);
    team.repo.write("infra/flaky.tf", flaky);
    let first = team.review();
    let orders = team.artifact("orders", "key");

    let before = team.merge(first);
    team.code("billing", 2);
    let head = team.merge(last);
    team.github.on_push_of(&mut team.repo, &[&before, &head]);
    team.apply().exits(1);
    std::fs::write(team.repo.outside("home/healthy"), "").unwrap();
    team.github.rerun(&mut team.repo);
    team.apply().success();
    assert_eq!(team.deployed_key("orders"), orders);
    assert_eq!(team.deployed_key("billing"), billing);
    for pr in [first, last] {
        assert!(team.github.comment(pr).contains("**Applied**"));
    }
}

#[tokio::test]
async fn a_rerun_after_a_lock_error() {
    let mut team = Team::new(STAND_INS).await;
    let pr = team.review();
    team.merge(pr);
    let lock_key = format!("{STATE_KEY}.tflock");
    let lock = r#"{"ID":"5d0c7c1e","Operation":"OperationTypePlan","Who":"ci@other","Created":"2026-01-01T00:00:00Z"}"#;
    team.aws.put(BUCKET, &lock_key, lock);
    let run = team.apply().says("ci@other");
    assert_ne!(run.code, Some(0));

    let s3 = team.aws.s3();
    rig::block_on(s3.delete_object().bucket(BUCKET).key(lock_key).send()).unwrap();
    team.github.rerun(&mut team.repo);
    team.apply().success();
    assert_eq!(team.instances("function").len(), 2);
}

#[tokio::test]
async fn a_rerun_after_half_the_changes_were_made() {
    let flaky = r#"
resource "terraform_data" "flaky" {
  depends_on = [terraform_data.function]
  provisioner "local-exec" { command = "test -e $HOME/healthy" }
}
resource "terraform_data" "last" { input = terraform_data.flaky.id }
"#;
    let mut team = Team::new(&format!("{STAND_INS}{flaky}")).await;
    let pr = team.review();
    team.merge(pr);
    team.apply().exits(1);
    assert!(team.github.comment(pr).contains("**Apply failed**"));
    assert_eq!(team.instances("function").len(), 2);
    assert_eq!(team.instances("last").len(), 0);

    std::fs::write(team.repo.outside("home/healthy"), "").unwrap();
    team.github.rerun(&mut team.repo);
    team.apply().success();
    assert_eq!(team.instances("last").len(), 1);
    let history = team.repo.run(&["history", "--json"]).success().json();
    let outcomes = history["history"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| &one["outcome"]);
    assert_eq!(outcomes.collect::<Vec<_>>(), ["applied", "failed"]);
}

#[tokio::test]
async fn a_build_that_gives_other_bytes_each_time_is_not_run_again() {
    let mut team = Team::new(STAND_INS).await;
    let command = r#"source = "orders"
command = 'cp app.py "$LAMBDASEAL_OUT"; date +%N > "$LAMBDASEAL_OUT/stamp"'"#;
    team.edit("lambdaseal.toml", r#"source = "orders""#, command);
    let pr = team.review();
    let reviewed = team.artifact("orders", "key");
    team.merge(pr);
    team.apply().success();
    assert_eq!(team.deployed_key("orders"), reviewed);

    // Once its zip is lost, though, the reviewed code cannot be had again.
    let pr = team.review();
    let lost = team.artifact("orders", "key");
    assert_ne!(lost, reviewed);
    rig::block_on(
        team.aws
            .s3()
            .delete_object()
            .bucket(BUCKET)
            .key(lost)
            .send(),
    )
    .unwrap();
    team.merge(pr);
    team.refuses("has gone from the store");
}

#[tokio::test]
async fn a_lost_zip_is_built_again_to_the_same_hash() {
    let mut team = Team::new(STAND_INS).await;
    let pr = team.review();
    let key = team.artifact("orders", "key");
    rig::block_on(
        team.aws
            .s3()
            .delete_object()
            .bucket(BUCKET)
            .key(&key)
            .send(),
    )
    .unwrap();
    team.merge(pr);
    team.apply().success().says("building it again");
    assert!(team.aws.keys(BUCKET).contains(&key));
}

#[tokio::test]
async fn the_second_of_two_pull_requests_on_one_function_by_its_plan_id() {
    let mut team = Team::deployed(STAND_INS).await;
    team.repo.write("orders/second.py", "");
    let second = team.review();
    std::fs::remove_file(team.repo.path("orders/second.py")).unwrap();
    team.code("orders", 2);
    team.ship();

    team.repo.write("orders/second.py", "");
    team.merge(second);
    let id = offered_id(&team.refuses("plan"));
    assert_eq!(team.plan_id(), id);
    let both = team.artifact("orders", "key");
    for shown in [team.github.comment(second), team.repo.summary()] {
        assert!(
            shown.contains("Apply refused") && shown.contains(&id),
            "{shown}"
        );
    }

    team.github.rerun(&mut team.repo);
    assert_eq!(offered_id(&team.refuses("plan")), id);
    team.by_hand(&["apply", "--plan-id", &id[..12]]).success();
    assert_eq!(team.deployed_key("orders"), both);
    assert!(team.github.comment(second).contains("**Applied**"));
}

#[tokio::test]
async fn with_the_users_own_steps_and_in_a_merge_queue() {
    let mut team = Team::new(STAND_INS).await;
    let own_plan = |team: &Team| {
        team.repo.run(&["package"]).success();
        let variables = "-var-file=../.lambdaseal/artifacts.tfvars.json";
        team.repo.tool("terraform", &["-chdir=infra", "init"]);
        team.repo.tool(
            "terraform",
            &["-chdir=infra", "plan", "-out=tfplan", variables],
        );
    };
    let pr = team.open();
    own_plan(&team);
    team.repo.run(&["comment", "infra/tfplan"]).success();

    let queued = team.repo.commit();
    team.github.on_merge_group(&mut team.repo, pr, &queued);
    team.repo
        .run(&["apply", "--dry-run"])
        .success()
        .says("was reviewed");

    team.merge(pr);
    team.code("orders", 2);
    own_plan(&team);
    team.repo
        .run(&["verify", "infra/tfplan"])
        .exits(3)
        .says("the sources of `orders` are not the ones");
    team.code("orders", 1);
    own_plan(&team);
    team.repo.run(&["verify", "infra/tfplan"]).success();
    team.repo
        .tool("terraform", &["-chdir=infra", "apply", "tfplan"]);
    team.repo.run(&["history"]).success().says("verified");
}

#[tokio::test]
async fn ignored_attributes_may_differ() {
    let stamped = r#"
variable "run" {}
resource "terraform_data" "stamped" { input = { run = var.run, team = "a" } }
"#;
    let mut team = Team::new(stamped).await;
    team.edit(
        "lambdaseal.toml",
        "[stacks.prod]",
        "[stacks.prod]\nignore = ['*.input.run']",
    );
    team.repo.set("TF_VAR_run", "1");
    let pr = team.review();
    assert!(
        team.github
            .comment(pr)
            .contains("any value for `*.input.run`")
    );
    team.merge(pr);
    team.repo.set("TF_VAR_run", "2");
    team.apply().success();
    assert_eq!(team.instances("stamped")[0]["input"]["value"]["run"], "2");
}

#[tokio::test]
async fn the_main_path_with_opentofu_and_with_terragrunt() {
    for tool in ["tofu", "terragrunt"] {
        let mut team = Team::new(STAND_INS).await;
        team.repo.set("LAMBDASEAL_TOOL", tool);
        if tool == "terragrunt" {
            team.repo.write("infra/terragrunt.hcl", "");
        }
        team.ship();
        team.code("orders", 2);
        let pr = team.review();
        let reviewed = team.artifact("orders", "key");
        team.merge(pr);
        team.apply().success().says(&format!("{tool} apply"));
        assert_eq!(team.deployed_key("orders"), reviewed);
    }
}
