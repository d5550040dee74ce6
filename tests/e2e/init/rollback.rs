//! One manual run of the generated workflow, under act and with the AWS provider, undoes a first
//! deploy over code that lambdaseal did not store.

use serde_json::{Value, json};

use crate::rig::{self, Aws, Repository};
use crate::support::sandbox::Sandbox;
use crate::team::kinds::{Kind, plan_and_apply};

const CONFIG: &str = r#"
bucket = "artifacts"

[stacks.prod]
dir = "infra"

[functions.orders]
source = "orders"
runtime = "python3.13"
handler = "app.handler"
"#;

const FUNCTION: &str = r#"
resource "aws_lambda_function" "orders" {
  function_name = "orders"
  role          = "arn:aws:iam::123456789012:role/orders"
  runtime       = "python3.13"
  handler       = "app.handler"
  publish       = true
  s3_bucket     = local.code.bucket
  s3_key        = local.code.key
}

resource "aws_lambda_alias" "live" {
  name             = "live"
  function_name    = aws_lambda_function.orders.function_name
  function_version = aws_lambda_function.orders.version
}
"#;

const SET_UP: &str = r#"
import io, zipfile
data = io.BytesIO()
with zipfile.ZipFile(data, "w") as archive:
    archive.writestr("app.py", "def handler(event, context):\n    return 1\n")
    archive.writestr("legacy.py", "")
boto3.client("s3").put_object(Bucket="uploads", Key="orders.zip", Body=data.getvalue())
boto3.client("iam").create_role(RoleName="orders", AssumeRolePolicyDocument="{}")
"#;

const BEHIND_THE_ALIAS: &str = r#"
client = boto3.client("lambda")
version = client.get_alias(FunctionName="orders", Name="live")["FunctionVersion"]
print(client.get_function(FunctionName="orders", Qualifier=version)["Configuration"]["CodeSha256"])
"#;

/// Puts lambdaseal in charge of a function that runs other code. Also gives the hash of that code, and
/// the pull request.
async fn first_deploy(kind: Kind) -> (Aws, Repository, String, u64) {
    let (aws, mut repo) = (rig::moto(), Repository::new().await);
    repo.env
        .insert("AWS_ENDPOINT_URL".into(), aws.endpoint().into());
    aws.create_bucket("artifacts");
    aws.create_bucket("uploads");
    aws.boto(SET_UP);
    let write_terraform = |tree: &Sandbox, code: &str| {
        tree.write(
            "infra/main.tf",
            repo.backend("prod") + rig::PROVIDER + FUNCTION,
        );
        tree.write("infra/code.tf", code);
    };
    let laptop = aws.sandbox();
    write_terraform(
        &laptop,
        "locals {\n  code = { bucket = \"uploads\", key = \"orders.zip\" }\n}\n",
    );
    laptop.tool("terraform", &["-chdir=infra", "init"]);
    laptop.tool("terraform", &["-chdir=infra", "apply", "-auto-approve"]);
    let original = aws.boto(BEHIND_THE_ALIAS);

    let pr = repo.review(|tree| {
        let code =
            "variable \"lambda_artifacts\" {}\nlocals {\n  code = var.lambda_artifacts.orders\n}\n";
        write_terraform(tree, code);
        tree.write("lambdaseal.toml", kind.configure(CONFIG));
        tree.write(
            "orders/app.py",
            "def handler(event, context):\n    return 2\n",
        );
        tree.run(&["init"]).success();
    });
    let comment = repo.github.comment(pr);
    assert!(comment.contains("legacy.py"), "{comment}");
    aws.delete("uploads", "orders.zip");
    let sha = repo.merge(pr);
    if kind == Kind::Plain {
        repo.apply(&sha).success();
    } else {
        plan_and_apply(&repo, &[]);
    }
    assert_ne!(aws.boto(BEHIND_THE_ALIAS), original);
    (aws, repo, original, pr)
}

#[tokio::test]
async fn the_code_from_before_the_first_deploy_is_previous_in_an_environment_with_skipping() {
    let (aws, repo, original, _) = first_deploy(Kind::EnvironmentAndSkipping).await;
    plan_and_apply(&repo, &["--pin", "orders=previous"]);
    assert_eq!(aws.boto(BEHIND_THE_ALIAS), original);
}

#[tokio::test]
async fn one_manual_run_brings_back_the_code_from_before_the_first_deploy() {
    let (aws, repo, original, pr) = first_deploy(Kind::Plain).await;
    let job = repo.manual_job();
    let event_file = &job.env["GITHUB_EVENT_PATH"];
    let mut event: Value = serde_json::from_str(&job.read(event_file)).unwrap();
    event["inputs"] = json!({"command": "rollback"});
    job.write(event_file, event.to_string());
    let workflow = ".github/workflows/lambdaseal.yml";
    rig::act(&job, workflow, "true", &[("AWS_REGION", "us-east-1")]).success();
    assert_eq!(aws.boto(BEHIND_THE_ALIAS), original);
    assert!(repo.github.comment(pr).contains("**Rolled back**"));
}
