//! If anything that could need a zip cannot be read, nothing is deleted.

use serde_json::json;

use super::{Scene, key};
use crate::support::s3::{ALWAYS, Fault, sha256_base64, sha256_hex};
use crate::support::sandbox::Run;

async fn with_garbage() -> Scene {
    let scene = Scene::new().await;
    scene.old_zips(&["a-1"]);
    scene
}

#[track_caller]
fn refuses(scene: &Scene, code: i32) -> Run {
    let run = scene.prune(&[]).exits(code).says("Nothing was deleted");
    assert_eq!(scene.s3.count("DELETE"), 0);
    run
}

#[tokio::test]
async fn a_state_that_is_unreadable_or_missing() {
    let scene = with_garbage().await;
    std::fs::remove_file(scene.sandbox.path("prod/state")).unwrap();
    refuses(&scene, 1).says("cannot read the state of `prod`");
    scene.sandbox.write("prod/state", "{\"lineage\": \"cut off");
    refuses(&scene, 1).says("cannot read the state of `prod`");
    scene.sandbox.write("prod/state", "");
    refuses(&scene, 3).says("--without-state prod");
    // The S3 backend makes this for a workspace that does not exist.
    scene.set_state("prod", &[]);
    refuses(&scene, 3).says("--without-state prod");

    scene.prune(&["--without-state", "prod"]).success();
    assert_eq!(scene.zips(), [""; 0]);
}

#[tokio::test]
async fn a_stack_that_uses_the_bucket_and_is_not_in_the_config() {
    let scene = with_garbage().await;
    scene.put("team/_salt/edge.json", "{}", 1);
    scene.history("legacy", "applied", &sha256_hex("plan"), "b-1", 1);
    refuses(&scene, 3).says("--without-state edge,legacy");
}

#[tokio::test]
async fn lambda_or_the_bucket_denying_a_read() {
    let scene = with_garbage().await;
    let layer = scene.s3.publish_layer("deps", &sha256_base64("deps"));
    scene.s3.set_live_code("orders", &sha256_base64("orders"));
    scene
        .s3
        .edit_function("orders", |function| function.layers = vec![layer]);
    let arn = "arn:aws:lambda:us-east-1:999999999999:function:far";
    scene.set_state("prod", &[("aws_lambda_function", json!({"arn": arn}))]);
    scene.history("prod", "applied", &sha256_hex("plan"), "b-1", 1);
    for action in [
        "s3:ListBucket",
        "s3:GetObject",
        "lambda:ListFunctions",
        "lambda:ListVersionsByFunction",
        "lambda:GetLayerVersion",
    ] {
        scene.s3.configure(|aws| aws.denied = vec![action]);
        refuses(&scene, 1).says(&format!("allow {action} "));
    }
}

#[tokio::test]
async fn a_history_record_or_journal_that_cannot_be_understood() {
    let scene = with_garbage().await;
    let later = r#"{"version": 99}"#;
    for (path, code) in [
        ("_history/prod/00000001.json".to_owned(), 1),
        ("_history/prod/00000002.json".to_owned(), 1),
        (format!("_plans/{}.json", sha256_hex(later)), 1),
        (format!("_plans/{}.json", sha256_hex("other bytes")), 3),
        ("_runs/prod/intents/00000001.json".to_owned(), 1),
    ] {
        let key = format!("team/{path}");
        scene.put(&key, later, 100);
        refuses(&scene, code);
        scene.s3.delete(&key);
    }
}

#[tokio::test]
async fn a_delete_that_fails_says_how_far_it_got() {
    let scene = with_garbage().await;
    scene.old_zips(&["b-1"]);
    scene.s3.fail(
        "DELETE",
        &key("b-1"),
        ALWAYS,
        Fault::Error(403, "AccessDenied"),
    );
    let run = scene.prune(&[]).exits(1);
    run.says("At least 1 object had been deleted")
        .says("allow s3:DeleteObject");
    assert_eq!(scene.zips(), ["b-1"]);
}
