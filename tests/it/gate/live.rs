//! The checks of the code that Lambda runs, with a script in the place of Terraform.

use std::os::unix::fs::PermissionsExt as _;

use serde_json::{Value, json};

use super::{Scene, plan};
use crate::support::s3::{ACCOUNT, sha256_base64};

const TERRAFORM: &str = r#"#!/bin/sh
case $1 in
show) echo '{"format_version":"1.2","planned_values":{},"resource_changes":[]}' ;;
state) cat state.json ;;
esac
"#;

/// Also returns the attributes that deploy its one function.
async fn with_function(code: &str) -> (Scene, Value) {
    let scene = Scene::new().await;
    let settings = "runtime = 'python3.13'\nhandler = 'app.handler'";
    let config = format!("[functions.orders]\n{settings}\n{code}");
    scene.repo.write("lambdaseal.toml", config);
    scene
        .repo
        .write("orders/app.py", "def handler(event, context): pass\n");
    let built = scene.repo.run(&["package", "--json"]).success().json();
    let arn = format!("arn:aws:lambda:us-east-1:{ACCOUNT}:function:orders");
    (
        scene,
        json!({"arn": arn, "s3_key": built["artifacts"]["orders"]["key"]}),
    )
}

#[tokio::test]
async fn other_live_code_fails_an_apply_and_a_denied_check_is_said_to_be() {
    let (mut scene, attributes) = with_function("source = 'orders'").await;
    let function = json!({
        "mode": "managed", "type": "aws_lambda_function", "name": "orders",
        "instances": [{"attributes": attributes}],
    });
    let state = json!({"lineage": "l", "serial": 1, "resources": [function]});
    scene
        .repo
        .write("state.json", state.to_string())
        .write("main.tf", "");
    scene.repo.write("bin/terraform", TERRAFORM);
    let executable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(scene.repo.path("bin/terraform"), executable).unwrap();
    let path = format!("{}:/usr/bin:/bin", scene.repo.path("bin").display());
    scene.repo.set("PATH", path);
    let pr = scene.github.open_pull(&"a".repeat(40));
    scene.github.on_pull_request(&mut scene.repo, pr);
    scene.repo.run(&["plan"]).success();
    scene.merge(pr);

    scene.s3.set_live_code("orders", &sha256_base64("hotfix"));
    scene
        .repo
        .run(&["apply"])
        .exits(1)
        .says("the live code is not the artifact");
    assert!(scene.repo.summary().contains("Puts `orders` back"));

    scene
        .s3
        .configure(|s3| s3.denied = vec!["lambda:GetFunctionConfiguration"]);
    scene
        .repo
        .run(&["apply"])
        .success()
        .says("cannot read the live code");
    let comment = scene.github.comment(pr);
    assert!(
        comment.contains("The live code of 1 function was not checked"),
        "{comment}"
    );
}

#[tokio::test]
async fn replacing_a_function_sends_its_placeholder_too() {
    let (mut scene, attributes) = with_function("placeholder = true").await;
    let replace = plan(&["delete", "create"], attributes.clone(), attributes);
    let replace = replace.replace("aws_sqs_queue", "aws_lambda_function");
    let pr = scene.review(&replace);
    scene.merge(pr);
    scene
        .s3
        .set_live_code("orders", &sha256_base64("another pipeline's"));
    scene
        .run("verify", &replace, &[])
        .exits(3)
        .says("would send a placeholder over live code");
    scene
        .s3
        .configure(|s3| s3.denied = vec!["lambda:GetFunctionConfiguration"]);
    scene
        .run("verify", &replace, &[])
        .exits(1)
        .says("--overwrite-with-placeholder");
    scene
        .run("verify", &replace, &["--overwrite-with-placeholder"])
        .success();
}
