//! The cases that need the real AWS provider.

use super::team::{Team, offered_id};
use crate::rig;

const FUNCTIONS: &str = r#"
variable "memory" { default = 128 }

resource "aws_iam_role" "role" {
  name               = "functions"
  assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }] })
}

resource "aws_lambda_function" "function" {
  for_each      = var.lambda_artifacts
  function_name = each.key
  role          = aws_iam_role.role.arn
  s3_bucket     = each.value.bucket
  s3_key        = each.value.key
  runtime       = each.value.runtime
  handler       = each.value.handler
  memory_size   = var.memory
}
"#;

/// Deploys other code, as the console or another pipeline would.
fn deploy_by_hand(team: &Team, function: &str) -> String {
    team.aws.boto(&format!(
        "import io, zipfile
code = io.BytesIO()
with zipfile.ZipFile(code, 'w') as z: z.writestr('app.py', 'hotfix')
boto3.client('lambda').update_function_code(FunctionName='{function}', ZipFile=code.getvalue())"
    ));
    team.aws.live_code(function).unwrap()
}

#[tokio::test]
async fn live_code_is_checked_and_console_edits_are_noticed() {
    let mut team = Team::deployed(&format!("{}{FUNCTIONS}", rig::PROVIDER)).await;
    team.code("orders", 2);
    let pr = team.review();
    let comment = team.github.comment(pr);
    assert!(
        comment.contains("app.py") && comment.contains("of the limit"),
        "{comment}"
    );
    team.merge(pr);

    // Terraform cannot see this, so only the check after apply can.
    deploy_by_hand(&team, "billing");
    let run = team
        .apply()
        .exits(1)
        .says("the live code is not the artifact");
    let expected = |team: &Team, name| Some(team.artifact(name, "source_code_hash"));
    assert_eq!(team.aws.live_code("orders"), expected(&team, "orders"));
    team.by_hand(&["apply", "--plan-id", &offered_id(&run)])
        .success();
    assert_eq!(team.aws.live_code("billing"), expected(&team, "billing"));

    team.repo.set("TF_VAR_memory", "256");
    let pr = team.review();
    team.merge(pr);
    team.aws.boto("boto3.client('lambda').update_function_configuration(FunctionName='orders', MemorySize=512)");
    team.refuses("`memory_size` has changed since the review");
}

#[tokio::test]
async fn a_placeholder_never_goes_over_live_code_unasked() {
    let mut team = Team::new(&format!("{}{FUNCTIONS}", rig::PROVIDER)).await;
    team.edit(
        "lambdaseal.toml",
        r#"source = "billing""#,
        "placeholder = true",
    );
    team.ship();
    let theirs = deploy_by_hand(&team, "billing");

    let other = "placeholder = true\nruntime = 'nodejs22.x'\nhandler = 'index.handler'";
    team.edit("lambdaseal.toml", "placeholder = true", other);
    let pr = team.review();
    team.merge(pr);
    let run = team.refuses("would send a placeholder over live code");
    assert_eq!(team.aws.live_code("billing"), Some(theirs));
    let id = offered_id(&run);
    team.by_hand(&["apply", "--plan-id", &id, "--overwrite-with-placeholder"])
        .success();
    let placeholder = team.artifact("billing", "source_code_hash");
    assert_eq!(team.aws.live_code("billing"), Some(placeholder));
}

#[tokio::test]
async fn a_replaced_function_gets_its_alias_and_permission_back() {
    let parts = r#"
resource "aws_lambda_alias" "live" {
  name             = "live"
  function_name    = aws_lambda_function.function["orders"].function_name
  function_version = "$LATEST"
}

resource "aws_lambda_permission" "events" {
  statement_id  = "events"
  action        = "lambda:InvokeFunction"
  function_name = aws_lambda_function.function["orders"].function_name
  principal     = "events.amazonaws.com"
}

output "alias" { value = aws_lambda_alias.live.arn }
"#;
    let mut team = Team::deployed(&format!("{}{FUNCTIONS}{parts}", rig::PROVIDER)).await;
    team.repo.set(
        "LAMBDASEAL_PLAN_ARG",
        r#"-replace=aws_lambda_function.function["orders"]"#,
    );
    let pr = team.review();
    team.merge(pr);
    team.apply().success().says("putting them back");
    let live = team.aws.boto(
        "aws = boto3.client('lambda')
print(aws.get_alias(FunctionName='orders', Name='live')['Name'], aws.get_policy(FunctionName='orders')['Policy'])",
    );
    assert!(
        live.starts_with("live ") && live.contains("events.amazonaws.com"),
        "{live}"
    );
}

#[tokio::test]
async fn security_group_rules_may_reorder_once_known() {
    let groups = r#"
resource "aws_security_group" "client" { name = "client" }

resource "aws_security_group" "server" {
  name = "server"
  dynamic "ingress" {
    for_each = [22, 80, 443]
    content {
      from_port       = ingress.value
      to_port         = ingress.value
      protocol        = "tcp"
      security_groups = ingress.value == 80 ? [] : [aws_security_group.client.id]
      cidr_blocks     = ingress.value == 80 ? ["10.0.0.0/8"] : []
    }
  }
}
"#;
    let mut team = Team::new(&format!("{}{groups}", rig::PROVIDER)).await;
    let pr = team.review();
    let first = [
        "-chdir=infra",
        "apply",
        "-auto-approve",
        "-var=lambda_artifacts=1",
        "-target=aws_security_group.client",
    ];
    team.repo.tool("terraform", &first);
    team.merge(pr);
    team.apply().success();
    assert_eq!(
        team.instances("server")[0]["ingress"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}
