//! Terragrunt units.

use serde_json::json;

use super::{PYTHON, config, packaged, repository};

const INCLUDE: &str = "include \"root\" {\n  path = find_in_parent_folders()\n}\n";

#[test]
fn units_become_stacks_in_the_order_of_their_dependencies() {
    let api = r#"
        terraform {
          source = "${get_repo_root()}/catalog//function"
        }
        dependency "network" {
          config_path = "../network"
        }
        inputs = {
          code = "${get_terragrunt_dir()}/../../../src/api"
        }"#;
    let cron = r#"
        terraform {
          source = "tfr:///terraform-aws-modules/lambda/aws?version=8.1.0"
        }
        dependencies {
          paths = ["../api"]
        }
        inputs = {
          runtime     = "python3.13"
          handler     = "app.handler"
          source_path = "${get_repo_root()}/src/cron"
        }"#;
    let module = r#"
        data "archive_file" "this" { source_dir = var.code }
        resource "aws_lambda_function" "this" {
          runtime  = "python3.13"
          handler  = "app.handler"
          filename = data.archive_file.this.output_path
        }"#;
    let sandbox = repository(&[
        ("live/terragrunt.hcl", "remote_state {}"),
        ("live/prod/api/terragrunt.hcl", &format!("{INCLUDE}{api}")),
        ("live/prod/cron/terragrunt.hcl", &format!("{INCLUDE}{cron}")),
        ("live/prod/network/terragrunt.hcl", INCLUDE),
        ("live/prod/network/main.tf", ""),
        ("live/prod/api/.terragrunt-cache/x/terragrunt.hcl", INCLUDE),
        ("catalog/function/main.tf", module),
        ("src/api/app.py", PYTHON),
        ("src/cron/app.py", PYTHON),
        (".tool-versions", "terragrunt 0.99.1\nopentofu 1.10.2\n"),
    ]);
    let artifacts = "jsondecode(file(\"${get_terragrunt_dir()}/../../../.lambdaseal/artifacts.tfvars.json\")).lambda_artifacts";
    let run = sandbox.run(&["init"]).success().never_says("backend");
    let run = run.says("To the Terraform in `catalog/function`, add");
    run.says(&format!("lambda_artifacts = {artifacts}"))
        .says(&format!("{artifacts}[\"cron\"].key"));

    let expected = json!({
        "prod-api": {"dir": "live/prod/api", "after": ["prod-network"]},
        "prod-cron": {"dir": "live/prod/cron", "after": ["prod-api"]},
        "prod-network": {"dir": "live/prod/network"},
    });
    assert_eq!(config(&sandbox)["stacks"], expected);
    assert_eq!(packaged(&sandbox), ["api", "cron"]);

    let workflow = sandbox.read(".github/workflows/lambdaseal.yml");
    assert!(workflow.contains("terragrunt/releases/download/v0.99.1"));
    assert!(workflow.contains("tofu_version: \"1.10.2\""));
    assert!(!workflow.contains("setup-terraform"));
}
