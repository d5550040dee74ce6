//! Reading live code, through the check that `verify` makes before a placeholder is sent.

use serde_json::json;

use crate::support::s3::{ACCOUNT, BUCKET, FakeS3, Fault};
use crate::support::sandbox::Sandbox;

const CONFIG: &str = r#"
[functions.later]
placeholder = true
runtime = "python3.13"
handler = "app.handler"
"#;

#[tokio::test]
async fn it_asks_the_arns_region_and_waits_out_throttling_and_an_update() {
    let s3 = FakeS3::start().await;
    let mut sandbox = Sandbox::new();
    sandbox.set_all(s3.env());
    sandbox
        .set("LAMBDASEAL_BUCKET", BUCKET)
        .write("lambdaseal.toml", CONFIG);
    let built = &sandbox.run(&["package", "--json"]).success().json()["artifacts"]["later"];
    s3.set_live_code("later", built["source_code_hash"].as_str().unwrap());
    let arn = format!("arn:aws:lambda:eu-west-1:{ACCOUNT}:function:later");
    let plan = json!({
        "format_version": "1.2", "terraform_version": "1.15.5", "planned_values": {},
        "resource_changes": [{
            "address": "aws_lambda_function.later", "mode": "managed", "type": "aws_lambda_function",
            "change": {
                "actions": ["update"],
                "before": {"arn": arn},
                "after": {"arn": arn, "s3_key": built["key"]},
            },
        }],
    });
    sandbox.write("plan.json", plan.to_string());
    let recorded = sandbox
        .run(&["comment", "plan.json", "--json"])
        .success()
        .json();

    s3.take_calls();
    s3.edit_function("later", |function| function.busy_for = 2);
    s3.fail(
        "GET",
        "configuration",
        1,
        Fault::Error(429, "TooManyRequestsException"),
    );
    let id = recorded["plan_id"].as_str().unwrap();
    sandbox
        .run(&["verify", "plan.json", "--plan-id", id])
        .success();
    let calls = s3.calls();
    let reads = calls
        .iter()
        .filter(|call| call.action.starts_with("lambda:"));
    assert_eq!(
        reads.map(|call| call.region()).collect::<Vec<_>>(),
        ["eu-west-1"; 4]
    );
}
