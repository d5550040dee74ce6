//! What would fail or leak after the merge is caught before it, with the AWS provider.

use super::{CONFIG, never_posted, never_shown, shows, stack};
use crate::rig::{self, Repository};
use crate::support::s3::sha256_base64;
use crate::support::sandbox::Sandbox;

const PROJECT: &str = r#"
bucket = "artifacts"
[functions.orders]
source = "orders"
runtime = "python3.12"
handler = "app.run"
[stacks.prod]
dir = "infra"
"#;

const TERRAFORM: &str = r#"
variable "lambda_artifacts" {}
variable "db_password" {}
locals { runtime = "python3.12" }

resource "aws_lambda_function" "orders" {
  function_name = "orders"
  role          = "arn:aws:iam::123456789012:role/orders"
  runtime       = local.runtime
  handler       = "app.run"
  s3_bucket     = var.lambda_artifacts.orders.bucket
  s3_key        = var.lambda_artifacts.orders.key
  description   = "as app:${var.db_password}@db"
  environment {
    variables = { DSN = "set in the console" }
  }
  lifecycle { ignore_changes = [environment] }
}
"#;

/// Two more functions: one through the registry module, and one through a provider for another region.
const MISMATCHED: &str = r#"
provider "aws" {
  alias  = "europe"
  region = "eu-west-1"
}

module "functions" {
  source = "./module/wrappers"
  items = {
    billing = {
      function_name       = "billing"
      runtime             = "nodejs22.x"
      handler             = "index.handler"
      create_package      = false
      s3_existing_package = var.lambda_artifacts.orders
    }
  }
}

resource "aws_lambda_function" "far" {
  provider      = aws.europe
  function_name = "far"
  role          = "arn:aws:iam::123456789012:role/orders"
  runtime       = local.runtime
  handler       = "app.run"
  s3_bucket     = var.lambda_artifacts.orders.bucket
  s3_key        = var.lambda_artifacts.orders.key
}
"#;

#[tokio::test]
async fn a_plan_is_held_to_its_artifacts_and_posts_no_old_secret() {
    let mut repo = Repository::new().await;
    repo.aws = rig::moto();
    repo.aws.create_bucket("artifacts");
    repo.aws
        .boto("boto3.client('iam').create_role(RoleName='orders', AssumeRolePolicyDocument='{}')");
    repo.env
        .insert("TF_VAR_db_password".into(), "PLANTED-first-password".into());
    let version = |repo: &Repository, runtime: &'static str| {
        let backend = repo.backend("prod");
        move |tree: &Sandbox| {
            tree.write("lambdaseal.toml", PROJECT.replace("python3.12", runtime))
                .write(
                    "orders/app.py",
                    format!("def run(event, context): return '{runtime}'"),
                )
                .write("infra/backend.tf", backend + rig::PROVIDER)
                .write("infra/main.tf", TERRAFORM.replace("python3.12", runtime));
        }
    };
    repo.ship(version(&repo, "python3.12"));
    repo.aws.boto(
        "boto3.client('lambda').update_function_configuration(FunctionName='orders', \
         Environment={'Variables': {'DSN': 'PLANTED-by-hand'}})",
    );
    // This apply copies the value from the console into the state.
    repo.ship(version(&repo, "python3.13"));

    let rollback = repo
        .manual_job()
        .run(&["plan", "--pin", "orders=previous"])
        .exits(1);
    rollback.says("has the runtime `python3.13`, and `orders` was built for `python3.12`.");

    repo.env.insert(
        "TF_VAR_db_password".into(),
        "PLANTED-second-password".into(),
    );
    let pr = repo.open(|tree| {
        let renamed = tree
            .read("infra/main.tf")
            .replace("name = \"orders\"", "name = \"shop\"");
        tree.write("infra/main.tf", renamed);
    });
    let job = repo.pull_job(pr);
    let run = job.run(&["plan"]).success();
    never_shown(&repo, pr, (&job, &run), "PLANTED");
    let hidden = [
        "as app:(sensitive value)@db",
        "(sensitive value) -> \"set in the console\"",
    ];
    shows(&repo.github.comment(pr), &hidden);

    let pr = repo.open(|tree| {
        tree.copy("tests/e2e/examples/lambda-module", "infra/module")
            .write("infra/more.tf", MISMATCHED);
    });
    repo.plan(pr).exits(1);
    let named = [
        "has the runtime `nodejs22.x`, and `orders` was built for `python3.13`.",
        "has the handler `index.handler`, and `orders` was built for `app.run`.",
        "`aws_lambda_function.far` is in `eu-west-1`, and the bucket `artifacts` is in `us-east-1`.",
        "`regional_buckets`",
    ];
    shows(&repo.github.comment(pr), &named);
    assert!(
        repo.status(pr)
            .unwrap()
            .description
            .contains("the plan failed")
    );

    repo.aws.boto(
        "boto3.client('s3', 'eu-west-1').create_bucket(Bucket='europe', \
         CreateBucketConfiguration={'LocationConstraint': 'eu-west-1'})",
    );
    repo.force_push_to(pr, |tree| {
        let far = "[functions.far]\nsource = 'orders'\nruntime = 'python3.13'\nhandler = 'app.run'\nregion = 'eu-west-1'";
        let config = tree.read("lambdaseal.toml");
        let (provider, rest) = MISMATCHED.split_once("module ").unwrap();
        let function = &rest[rest.find("resource ").unwrap()..];
        tree.write("lambdaseal.toml", format!("regional_buckets.eu-west-1 = 'europe'{config}{far}"))
            .write("infra/more.tf", provider.to_owned() + &function.replace("artifacts.orders", "artifacts.far"));
    });
    repo.plan(pr).success();
    repo.apply(&repo.merge(pr)).success();
    let live = "print(boto3.client('lambda', 'eu-west-1').get_function(FunctionName='far')['Configuration']['CodeSha256'])";
    let zip = repo.aws.get("europe", &repo.aws.keys("europe")[0]);
    assert_eq!(repo.aws.boto(live), sha256_base64(zip));
    repo.aws.delete("europe", &repo.aws.keys("europe")[0]);
    repo.manual_job().run(&["drift"]).says("s3://europe/far/");
}

#[tokio::test]
async fn an_error_names_a_missing_function_and_keeps_a_message_that_is_written_out() {
    let repo = Repository::new().await;
    let terraform = r#"
variable "lambda_artifacts" {}
resource "terraform_data" "by_key" { input = var.lambda_artifacts["billing"].key }
resource "terraform_data" "by_name" { input = var.lambda_artifacts.refunds.key }
resource "terraform_data" "each" {
  for_each = toset(["orders", "mailer"])
  input    = var.lambda_artifacts[each.key].key
}
resource "terraform_data" "conditions" {
  lifecycle {
    precondition {
      condition     = terraform.workspace == "prod"
      error_message = "Select the workspace first."
    }
    precondition {
      condition     = terraform.workspace == "prod"
      error_message = "Got ${upper("planted")}."
    }
  }
}"#;
    let pr = repo.open(|tree| {
        stack(&repo, terraform)(tree);
        tree.write(
            "lambdaseal.toml",
            format!("{CONFIG}[functions.orders]\nplaceholder = true"),
        );
    });
    let job = repo.pull_job(pr);
    job.run(&["plan"]).exits(1).says("Got PLANTED.");
    never_posted(&repo, pr, &job, "PLANTED");
    let said = [
        "Terraform looks up `billing` in `lambda_artifacts`",
        "looks up `mailer`",
        "add `[functions.refunds]`",
        "The given key does not identify an element",
        "Select the workspace first.",
    ];
    shows(&repo.github.comment(pr), &said);
}

#[tokio::test]
async fn a_missing_module_is_judged_with_the_plans_variables_and_layers() {
    let mut repo = Repository::new().await;
    repo.aws = rig::moto();
    repo.aws.create_bucket("artifacts");
    let terraform = r#"
variable "lambda_artifacts" {}
resource "aws_lambda_function" "function" {
  for_each      = var.lambda_artifacts
  function_name = each.key
  role          = "arn:aws:iam::123456789012:role/orders"
  runtime       = each.value.runtime
  handler       = each.value.handler
  s3_bucket     = each.value.bucket
  s3_key        = each.value.key
  layers        = each.key == "traced" ? ["arn:aws:lambda:us-east-1:444455556666:layer:tracer:7"] : []
  environment {
    variables = { PYTHONPATH = "/var/task/lib" }
  }
}"#;
    let pr = repo.open(|tree| {
        let traced =
            "[functions.traced]\nsource = 'traced'\nruntime = 'python3.12'\nhandler = 'app.run'";
        stack(&repo, &format!("{}{terraform}", rig::PROVIDER))(tree);
        tree.write("lambdaseal.toml", format!("{PROJECT}{traced}"))
            .write("orders/app.py", "from prices import total as run")
            .write("orders/lib/prices.py", "total = print")
            .write("traced/app.py", "from tracer import wrap as run");
    });
    repo.plan(pr).success();
    let verdicts = [
        "| starts in ",
        "it needs tracer, which may be in a layer that Terraform attaches",
    ];
    shows(&repo.github.comment(pr), &verdicts);
}
