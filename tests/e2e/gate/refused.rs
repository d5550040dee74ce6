//! What the gate stops, with nothing changed.

use super::team::{BUCKET, STAND_INS, Team, offered_id};

const SECRET: &str = "planted-hunter2-secret";

const SETTINGS: &str = r#"
variable "size" { default = 1 }
variable "action" { default = "sqs:SendMessage" }
variable "unrelated" { default = "a" }
variable "password" { sensitive = true }

locals { actions = [var.action] }

resource "terraform_data" "sized" { input = var.size }
resource "terraform_data" "login" { input = var.password }
resource "terraform_data" "copy" { input = "db://${terraform_data.login.output}" }

resource "terraform_data" "policy" {
  input = jsonencode({ Effect = "Allow", Action = local.actions, Resource = terraform_data.sized.id })
}

resource "terraform_data" "hook" {
  provisioner "local-exec" { command = "echo ${var.size}" }
}
"#;

#[tokio::test]
async fn anything_that_differs_from_the_review() {
    let mut team = Team::new(&format!("{STAND_INS}{SETTINGS}")).await;
    team.repo.set("TF_VAR_password", SECRET);
    let pr = team.review();
    assert!(
        team.github
            .comment(pr)
            .contains("`terraform_data.policy.input`")
    );
    assert!(
        team.github
            .comment(pr)
            .contains("may run for `terraform_data.hook`")
    );
    team.merge(pr);

    team.code("orders", 2);
    team.refuses("the sources of `orders` are not the ones that were reviewed");
    team.code("orders", 1);

    for (variable, value, reason) in [
        ("size", "2", "`terraform_data.sized`: `input`"),
        (
            "action",
            "sqs:*",
            "`terraform_data.policy`: variable `action` has changed",
        ),
        (
            "password",
            "another-secret",
            "`terraform_data.login`: `input`",
        ),
    ] {
        let before = team.repo.env.clone();
        team.repo.set(format!("TF_VAR_{variable}"), value);
        team.refuses(reason)
            .never_says(SECRET)
            .never_says("another-secret");
        team.repo.env = before;
    }

    let extra = "resource \"terraform_data\" \"extra\" {}\nlocals {";
    for (from, to, reason) in [
        (
            "locals {",
            extra,
            "`terraform_data.extra`: its create was not reviewed",
        ),
        (
            "echo $",
            "rm $",
            "`terraform_data.hook`: its provisioners differ",
        ),
        (
            "[var.action]",
            "[var.action, \"*\"]",
            "the source of `input` was edited",
        ),
    ] {
        team.edit("infra/main.tf", from, to);
        team.refuses(reason);
        team.edit("infra/main.tf", to, from);
    }

    team.repo.set("TF_VAR_unrelated", "b");
    team.apply().success();
}

#[tokio::test]
async fn planted_secrets_reach_no_comment_summary_log_or_record() {
    let mut team = Team::new(SETTINGS).await;
    let mut seen = String::new();
    for password in [SECRET.to_owned(), format!("{SECRET}-rotated")] {
        team.repo.set("TF_VAR_password", &password);
        let pr = team.open();
        seen += &(team.repo.run(&["plan"]).success().log() + &team.repo.summary());
        team.merge(pr);
        team.repo.set("TF_VAR_password", format!("{password}-late"));
        seen += &(team.refuses("terraform_data.login").log() + &team.repo.summary());
        seen += &team.github.comment(pr);
        team.repo.set("TF_VAR_password", &password);
        seen += &(team.apply().success().log() + &team.repo.summary());
        seen += &team.github.comment(pr);
    }
    let ours = team
        .aws
        .keys(BUCKET)
        .into_iter()
        .filter(|key| key.starts_with('_'));
    seen.extend(ours.map(|key| String::from_utf8(team.aws.get(BUCKET, &key)).unwrap()));
    assert!(seen.contains("(sensitive value)") && seen.contains("\"salt\""));
    assert!(!seen.contains("hunter2"), "{seen}");
}

#[tokio::test]
async fn a_record_that_is_not_this_pull_requests_last() {
    let mut team = Team::new(STAND_INS).await;
    let other = team.review();
    let genuine = team.github.comment(other);

    let direct_push = team.repo.commit();
    team.github.on_push(&mut team.repo, &direct_push);
    team.refuses("No merged pull request has this commit");

    let pasted = team.open();
    team.github.comment_as(pasted, "someone", &genuine);
    team.merge(pasted);
    team.refuses("no plan of `prod` was reviewed");

    let borrowed = team.review();
    team.github
        .edit_comment(team.github.comments(borrowed)[0].id, &genuine);
    team.merge(borrowed);
    team.refuses(&format!("is for pull request #{other}, not #{borrowed}"));

    let stale = team.review();
    team.github.push_to_pull(stale, &team.repo.commit());
    team.merge(stale);
    team.refuses("is for an older head");

    let altered = team.review();
    let key = format!("_plans/{}.json", team.plan_id());
    let record = String::from_utf8(team.aws.get(BUCKET, &key)).unwrap();
    team.aws
        .put(BUCKET, &key, record.replace("create", "delete"));
    team.merge(altered);
    team.refuses("was altered");

    team.by_hand(&["plan", "--stack-dir", "infra", "--stack", "dev"])
        .success();
    let id = team.plan_id();
    team.by_hand(&["apply", "--plan-id", &id])
        .exits(3)
        .says("is for the stack `dev`, not `prod`");
}

#[tokio::test]
async fn a_plan_that_failed_voids_the_one_before() {
    let checked = r#"
variable "healthy" { default = true }
resource "terraform_data" "checked" {
  lifecycle {
    precondition {
      condition     = var.healthy
      error_message = "It is not healthy."
    }
  }
}
"#;
    let mut team = Team::new(checked).await;
    let pr = team.review();
    let id = team.plan_id();
    team.repo.run(&["plan", "--var", "healthy=false"]).exits(1);
    let comment = team.github.comment(pr);
    assert!(
        comment.contains("Resource precondition failed") && !comment.contains(&id),
        "{comment}"
    );
    team.merge(pr);
    team.refuses("no plan of `prod` was reviewed");
    team.by_hand(&["apply", "--plan-id", &id])
        .exits(3)
        .says("no longer the one");

    let plan = [
        "-chdir=infra",
        "plan",
        "-out=tfplan",
        "-var=healthy=false",
        "-var=lambda_artifacts=1",
    ];
    let status = team
        .repo
        .program("terraform")
        .args(plan)
        .output()
        .unwrap()
        .status;
    assert!(!status.success());
    team.repo
        .run(&["verify", "infra/tfplan"])
        .exits(3)
        .says("the plan failed");
}

#[tokio::test]
async fn an_old_workflow_after_a_newer_deploy() {
    let mut team = Team::deployed(STAND_INS).await;
    team.code("orders", 2);
    let old = team.ship();
    team.code("orders", 3);
    team.ship();
    team.rerun_at(&old);
    team.refuses("has been applied already");
}

#[tokio::test]
async fn destroying_what_is_protected_even_by_plan_id() {
    let mut team = Team::deployed(STAND_INS).await;
    let protect = "[stacks.prod]\nprotect = ['terraform_data.function']";
    team.edit("lambdaseal.toml", "[stacks.prod]", protect);
    team.repo.write("infra/main.tf", "");
    let pr = team.review();
    let id = team.plan_id();
    assert!(team.github.comment(pr).contains("is protected"));
    team.merge(pr);
    team.refuses("destroys what the stack protects")
        .says("`protect`");
    team.by_hand(&["apply", "--plan-id", &id]).exits(3);
}

#[tokio::test]
async fn terragrunt_mock_outputs_that_have_become_real() {
    let unit = r#"
dependency "network" {
  config_path  = "../network"
  mock_outputs = { id = "mock" }
}
inputs = { network = dependency.network.outputs.id }
"#;
    let user =
        "variable \"network\" {}\nresource \"terraform_data\" \"user\" { input = var.network }";
    let mut team = Team::new(user).await;
    team.repo.set("LAMBDASEAL_TOOL", "terragrunt");
    team.repo
        .write("infra/terragrunt.hcl", unit)
        .write("network/terragrunt.hcl", "");
    team.repo
        .write("network/main.tf", "output \"id\" { value = \"vpc-1\" }");
    team.repo.write(
        "network/backend.tf",
        crate::rig::backend(BUCKET, "network.tfstate"),
    );
    let stacks = "[stacks.network]\ndir = 'network'\n[stacks.prod]\nafter = ['network']";
    team.edit("lambdaseal.toml", "[stacks.prod]", stacks);
    let pr = team.review();
    team.merge(pr);
    let id = offered_id(&team.refuses("`terraform_data.user`: `input`"));
    team.by_hand(&["apply", "--plan-id", &id]).success();
    assert_eq!(team.instances("user")[0]["input"]["value"], "vpc-1");
}
