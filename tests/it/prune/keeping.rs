//! Each reason for which a zip stays.

use serde_json::json;

use super::{CONFIG, Scene, days, key};
use crate::support::s3::{BUCKET, sha256_base64, sha256_hex};

#[tokio::test]
async fn it_lists_first_and_keeps_the_young_and_the_newest_of_each_name() {
    let scene = Scene::new().await;
    scene.old_zips(&["a-1", "a-2", "a-3", "b-1"]);
    for (label, age) in [("c-1", 31), ("c-2", 29), ("c-3", 28), ("c-4", 27)] {
        scene.put(&key(label), label, age);
    }
    let prune = |flags: &[&str]| {
        scene
            .sandbox
            .run(&[&["prune", "--keep", "2"], flags].concat())
            .success()
    };

    prune(&[])
        .says(&key("a-1"))
        .says("Would delete 2 zips")
        .says("keep 6 zips");
    let listed = prune(&["--json"]).json();
    assert_eq!(
        (&listed["version"], &listed["deleted"]),
        (&json!(1), &json!(false))
    );
    assert_eq!(listed["objects"][0]["kind"], "artifact");
    assert_eq!(
        listed["objects"][0]["location"],
        format!("s3://{BUCKET}/{}", key("a-1"))
    );
    assert_eq!(scene.s3.count("DELETE"), 0);

    prune(&["--yes"])
        .says("Deleted 2 zips")
        .never_says("versioned");
    assert_eq!(scene.zips(), ["a-2", "a-3", "b-1", "c-2", "c-3", "c-4"]);
    prune(&["--yes"]).says("Nothing to delete");
    prune(&["--yes", "--grace-days", "7"]).says("Deleted 1 zip,");
}

#[tokio::test]
async fn only_keys_of_our_own_shape_are_touched() {
    let scene = Scene::new().await;
    let hash = sha256_hex("x");
    let mut foreign = vec![
        format!("orders/{hash}.zip"),
        format!("team/other/orders/{hash}.zip"),
        format!("team/orders/{hash}.zip.sig"),
        "team/orders/v1.zip".to_owned(),
        "team/_plans/notes.json".to_owned(),
        "team/_runs/readme".to_owned(),
        "team/_salt/prod.json".to_owned(),
    ];
    foreign.iter().for_each(|key| scene.put(key, "x", 5000));
    scene.old_zips(&["orders-1"]);
    scene.prune(&[]).success();
    foreign.sort();
    assert_eq!(scene.s3.keys(""), foreign);
}

#[tokio::test]
async fn any_stacks_state_keeps_a_zip_even_if_another_stack_is_selected() {
    let scene = Scene::new().await;
    scene.sandbox.write(
        "lambdaseal.toml",
        format!("{CONFIG}[stacks.test]\ndir = \"test\"\n"),
    );
    scene.old_zips(&["a-1", "a-2", "a-3"]);
    scene.set_state(
        "prod",
        &[("aws_lambda_function", json!({"s3_key": key("a-1")}))],
    );
    let template = json!({"template_body": json!({"S3Key": key("a-2")}).to_string()});
    scene.set_state("test", &[("aws_cloudformation_stack", template)]);
    scene.prune(&["--stack", "prod"]).success();
    assert_eq!(scene.zips(), ["a-1", "a-2"]);
}

#[tokio::test]
async fn a_stack_with_its_own_bucket_is_pruned_by_its_own_state() {
    let scene = Scene::new().await;
    let config = format!("{CONFIG}[stacks.far]\ndir = \"far\"\nbucket = \"far\"\n");
    scene.sandbox.write("lambdaseal.toml", config);
    scene.old_zips(&["a-1"]);
    let far = scene.s3.bucket("far");
    ["a-1", "a-2"]
        .iter()
        .for_each(|label| far.put(&key(label), *label));
    far.age("", days(100));
    scene.set_state(
        "far",
        &[("aws_lambda_function", json!({"s3_key": key("a-2")}))],
    );

    scene.prune(&["--stack", "far"]).success();
    assert_eq!(
        (far.keys(""), scene.zips()),
        (vec![key("a-2")], vec!["a-1".to_owned()])
    );
    scene.prune(&[]).success();
    assert_eq!((far.keys(""), scene.zips()), (vec![key("a-2")], vec![]));
}

#[tokio::test]
async fn a_stack_with_its_own_bucket_keeps_what_it_still_runs_from_the_shared_one() {
    let scene = Scene::new().await;
    let config = format!("{CONFIG}[stacks.far]\ndir = \"far\"\nbucket = \"far\"\n");
    scene.sandbox.write("lambdaseal.toml", config);
    scene.s3.bucket("far");
    scene.old_zips(&["a-1", "a-2"]);
    scene.set_state(
        "far",
        &[("aws_lambda_function", json!({"s3_key": key("a-1")}))],
    );
    scene.prune(&[]).success();
    assert_eq!(scene.zips(), ["a-1"]);

    // It is read for having planned here, even though its own bucket is not being pruned.
    scene.put("team/_salt/far.json", "{}", 1);
    scene.prune(&["--stack", "prod"]).success();
    assert_eq!(scene.zips(), ["a-1"]);
}

#[tokio::test]
async fn live_functions_their_versions_and_their_layers_keep_a_zip() {
    let scene = Scene::new().await;
    scene.old_zips(&["a-1", "a-2", "a-3", "deps-1", "deps-2", "far-1"]);
    for number in 0..60 {
        scene
            .s3
            .set_live_code(&format!("first-page-{number}"), &sha256_hex("image"));
    }
    scene.s3.set_live_code("orders", &sha256_base64("a-3"));
    scene.s3.set_live_code("orders:1", &sha256_base64("a-1"));
    let layer = scene.s3.publish_layer("deps", &sha256_base64("deps-1"));
    let deleted = layer.replace("deps:1", "deps:9");
    scene
        .s3
        .edit_function("orders:1", |version| version.layers = vec![layer, deleted]);
    scene.s3.set_live_code("far", &sha256_base64("far-1"));
    scene
        .s3
        .edit_function("far", |function| function.in_other_account = true);
    let function = |name| {
        let arn = format!("arn:aws:lambda:eu-west-1:999999999999:function:{name}");
        ("aws_lambda_function", json!({"arn": arn}))
    };
    scene.set_state("prod", &[function("far"), function("deleted")]);

    scene.prune(&[]).success();
    assert_eq!(scene.zips(), ["a-1", "a-3", "deps-1", "far-1"]);
    let calls = scene.s3.calls();
    let lists = calls
        .iter()
        .filter(|call| call.action == "lambda:ListFunctions");
    let regions: Vec<&str> = lists.map(|call| call.region()).collect();
    assert_eq!(
        regions,
        ["eu-west-1", "eu-west-1", "us-east-1", "us-east-1"]
    );
}

#[tokio::test]
async fn history_keeps_the_way_back_and_all_that_is_recent_or_unfinished() {
    let scene = Scene::new().await;
    scene.old_zips(&["a-1", "a-2", "a-3", "a-4", "a-5", "b-1", "b-2", "b-3"]);
    let plan = sha256_hex("plan");
    for (stack, event, label, age) in [
        ("prod", "applied", "a-1", 900),
        ("prod", "verified", "a-2", 800),
        ("prod", "failed", "a-3", 700),
        ("prod", "applied", "a-4", 600),
        ("prod", "applied", "a-4", 500),
        ("prod", "started", "a-5", 400),
        ("gone", "applied", "b-1", 3),
        ("gone", "applied", "b-2", 2),
        ("gone", "applied", "b-3", 1),
    ] {
        scene.history(stack, event, &plan, label, age);
    }
    scene.prune(&["--without-state", "gone"]).success();
    assert_eq!(scene.zips(), ["a-2", "a-4", "a-5", "b-1", "b-2", "b-3"]);
    assert_eq!(scene.s3.keys("team/_history/").len(), 9);
}

#[tokio::test]
async fn it_sees_past_a_thousand_keys_and_leaves_versions_behind_markers() {
    let scene = Scene::new().await;
    scene.s3.configure(|s3| s3.versioned = true);
    for number in 0..1100 {
        let label = format!("a-{number}");
        scene.put(&key(&label), label, 1);
    }
    scene.old_zips(&["z-1", "z-2"]);
    scene.set_state(
        "prod",
        &[("aws_lambda_function", json!({"s3_key": key("z-2")}))],
    );
    scene
        .prune(&[])
        .success()
        .says("1101 zips kept")
        .says("The bucket is versioned");
    assert_eq!(scene.s3.keys("team/z/"), [key("z-2")]);
    assert_eq!(scene.s3.version_count(&key("z-1")), 1);
}

#[tokio::test]
async fn the_local_store_is_pruned_without_aws() {
    let scene = Scene::new().await;
    scene.sandbox.write(
        "lambdaseal.toml",
        CONFIG.replace("bucket = \"artifacts\"", ""),
    );
    let [used, unused] = ["a-1", "a-2"].map(|label| format!(".lambdaseal/store/{}", key(label)));
    scene.sandbox.write(&used, "a-1").write(&unused, "a-2");
    scene.set_state("prod", &[("terraform_data", json!({"input": key("a-1")}))]);
    scene.prune(&["--grace-days", "0"]).success();
    assert!(scene.sandbox.path(&used).exists() && !scene.sandbox.path(&unused).exists());
    assert_eq!(scene.s3.calls().len(), 0);
}
