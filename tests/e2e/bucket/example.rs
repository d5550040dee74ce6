//! examples/bucket, applied to moto. Moto does not evaluate IAM, so the policies are read back and
//! matched against the calls that each command makes.

use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::BUCKET;
use crate::rig;
use crate::support::s3::{FakeS3, sha256_hex};
use crate::support::sandbox::Sandbox;

const READ_BACK: &str = r#"
import json
s3, iam = boto3.client("s3"), boto3.client("iam")
at = {"Bucket": "artifacts"}
found = {
    "versioning": s3.get_bucket_versioning(**at)["Status"],
    "blocks": list(s3.get_public_access_block(**at)["PublicAccessBlockConfiguration"].values()),
    "encryption": s3.get_bucket_encryption(**at)["ServerSideEncryptionConfiguration"]["Rules"][0],
    "policy": {s["Sid"]: s for s in json.loads(s3.get_bucket_policy(**at)["Policy"])["Statement"]},
    "europe": [s3.get_bucket_location(Bucket="europe")["LocationConstraint"], s3.get_bucket_policy(Bucket="europe")["Policy"]],
}
for role in ["plan", "apply", "prune"]:
    name = {"RoleName": "lambdaseal-" + role}
    found[role] = iam.get_role_policy(PolicyName="lambdaseal", **name)["PolicyDocument"]["Statement"]
    found[role + " trust"] = json.dumps(iam.get_role(**name)["Role"]["AssumeRolePolicyDocument"])
print(json.dumps(found))
"#;

const LIFECYCLE: &str = "aws_s3_bucket_lifecycle_configuration";

const CONFIG: &str = r#"
bucket = "artifacts"
prefix = "team/"
[functions.orders]
source = "code"
[stacks.prod]
dir = "prod"
"#;

const STACK: &str = r#"
variable "lambda_artifacts" { type = any }
resource "terraform_data" "code" { input = var.lambda_artifacts.orders.key }
"#;

/// Calls to Lambda are matched by action alone.
fn allows(statements: &Value, action: &str, key: &str) -> bool {
    let resource = match action {
        "s3:ListBucket" => format!("arn:aws:s3:::{BUCKET}"),
        _ => format!("arn:aws:s3:::{BUCKET}/{key}"),
    };
    let covers = |patterns: &Value, text: &str| {
        let mut patterns = patterns.as_array().unwrap().iter();
        patterns.any(|pattern| WildMatch::new(pattern.as_str().unwrap()).matches(text))
    };
    let has = |effect: &str| {
        statements.as_array().unwrap().iter().any(|statement| {
            statement["Effect"] == effect
                && covers(&statement["Action"], action)
                && (action.starts_with("lambda:") || covers(&statement["Resource"], &resource))
        })
    };
    has("Allow") && !has("Deny")
}

#[tokio::test]
async fn the_bucket_is_locked_down_and_each_role_can_do_its_job_and_not_the_others() {
    let moto = rig::moto();
    let mut sandbox = moto.sandbox();
    // The provider reads a bucket's tags from ACCOUNT.HOST, a name that only a proxy can serve.
    sandbox.set("HTTP_PROXY", moto.endpoint());
    sandbox
        .copy("examples/bucket", ".")
        .write("provider.tf", rig::PROVIDER);
    let variables = json!({"bucket": BUCKET, "repository": "acme/shop", "prefix": "team/",
        "regional_buckets": {"eu-west-1": "europe"}});
    sandbox.write("terraform.tfvars.json", variables.to_string());
    sandbox.tool("terraform", &["init"]);
    only_pruned_objects_expire_and_the_options_plan(&sandbox);
    // The provider would watch a new lifecycle rule for a minute.
    let without_rule = format!(
        "resource \"{LIFECYCLE}\" \"artifacts\" {{ count = 0 }}\nresource \"{LIFECYCLE}\" \"regional\" {{ for_each = {{}} }}"
    );
    sandbox.write("test_override.tf", without_rule);
    sandbox
        .tool("terraform", &["apply", "-auto-approve"])
        .says("PLAN_ROLE_ARN");
    let found: Value = serde_json::from_str(&moto.boto(READ_BACK)).unwrap();

    assert_eq!(found["versioning"], "Enabled");
    assert_eq!(found["blocks"], json!([true, true, true, true]));
    assert_eq!(
        found["encryption"]["ApplyServerSideEncryptionByDefault"]["SSEAlgorithm"],
        "AES256"
    );
    assert_eq!(found["europe"][0], "eu-west-1");
    let regional = found["europe"][1].as_str().unwrap();
    assert!(regional.contains("RequireConditionalWrites") && regional.contains("europe/team/*"));
    for role in ["plan", "apply", "prune"] {
        assert!(
            found[role]
                .to_string()
                .contains("arn:aws:s3:::europe/team/*/*.zip")
        );
    }
    let [writes, deletes] =
        ["RequireConditionalWrites", "OnlyPruneDeletes"].map(|sid| &found["policy"][sid]);
    for statement in [writes, deletes] {
        assert_eq!(statement["Effect"], "Deny");
        assert_eq!(statement["Resource"], "arn:aws:s3:::artifacts/team/*");
    }
    assert_eq!(writes["Condition"]["Null"]["s3:if-none-match"], "true");
    let exempt = deletes["Condition"]["ArnNotEquals"]["aws:PrincipalArn"].as_str();
    assert!(exempt.unwrap().ends_with(":role/lambdaseal-prune"));
    let trusts_pulls = |role| {
        found[format!("{role} trust")]
            .to_string()
            .contains("pull_request")
    };
    assert_eq!(
        ["plan", "apply", "prune"].map(trusts_pulls),
        [true, false, false]
    );

    let zip = format!("team/orders/{}.zip", sha256_hex(""));
    for (role, action, key) in [
        ("plan", "s3:PutObject", "team/_history/prod/00000001.json"),
        ("plan", "s3:PutObject", "team/_runs/prod/x.zip"),
        ("plan", "lambda:UpdateFunctionCode", ""),
        ("apply", "s3:DeleteObject", &zip),
        ("prune", "s3:PutObject", &zip),
        (
            "prune",
            "s3:DeleteObject",
            "team/_history/prod/00000001.json",
        ),
        ("prune", "s3:DeleteObject", "team/_salt/prod.json"),
    ] {
        assert!(
            !allows(&found[role], action, key),
            "{role} may {action} {key}"
        );
    }
    each_role_can_do_its_job(&found).await;
}

fn only_pruned_objects_expire_and_the_options_plan(sandbox: &Sandbox) {
    let key = "-var=kms_key_arn=arn:aws:kms:us-east-1:111122223333:key/1";
    let extra = r#"-var=extra_policy_arns={plan=["arn:aws:iam::aws:policy/ReadOnlyAccess"]}"#;
    sandbox.tool("terraform", &["plan", "-out=plan", key, extra]);
    let plan = sandbox.tool("terraform", &["show", "-json", "plan"]).json();
    let planned = |kind: &str| {
        let mut changes = plan["resource_changes"].as_array().unwrap().iter();
        &changes.find(|change| change["type"] == kind).expect(kind)["change"]["after"]
    };
    let rule = &planned(LIFECYCLE)["rule"][0];
    assert_eq!(
        rule["noncurrent_version_expiration"][0]["noncurrent_days"],
        30
    );
    assert_eq!(rule["expiration"][0]["days"], 0);
    let encryption = planned("aws_s3_bucket_server_side_encryption_configuration");
    assert!(encryption.to_string().contains(r#""aws:kms""#));
    assert!(
        planned("aws_iam_role_policy_attachment")
            .to_string()
            .contains("ReadOnlyAccess")
    );
}

async fn each_role_can_do_its_job(policies: &Value) {
    let s3 = FakeS3::start().await;
    let mut sandbox = rig::sandbox();
    sandbox.set_all(s3.env());
    sandbox
        .write("lambdaseal.toml", CONFIG)
        .write("prod/main.tf", STACK);
    let run_as = |role: &str, args: &[&str]| {
        let run = sandbox.run(args).success();
        let calls = s3.take_calls();
        assert!(!calls.is_empty());
        for call in calls {
            let allowed = allows(&policies[role], call.action, &call.key);
            assert!(allowed, "{role} may not {} {}", call.action, call.key);
        }
        run
    };
    for text in ["1", "2", "3"] {
        sandbox.write("code/app.py", text);
        let planned = run_as("plan", &["plan", "--json"]).json();
        run_as(
            "apply",
            &["apply", "--plan-id", planned["plan_id"].as_str().unwrap()],
        );
    }
    s3.age("", jiff::SignedDuration::from_hours(1));
    let prune = run_as(
        "prune",
        &["prune", "--grace-days", "0", "--keep", "0", "--yes"],
    );
    prune
        .says("Deleted 1 zip, 2 plan records")
        .never_says(" 0 journal files");
    run_as("plan", &["drift"]);
    run_as("plan", &["plan", "--pin", "orders=previous"]);
}
