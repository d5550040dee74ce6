//! Runtime, architecture, handler, layers and region.

use serde_json::json;

use super::{FOREIGN_LAYER, MISMATCH, Scene, variables};
use crate::support::sandbox::Sandbox;

const CONFIG: &str = "[defaults]\nruntime = 'python3.12'\nhandler = 'app.run'\nstart_check = false\n\
                      [functions.api]\nsource = 'api'\n";

fn python(sandbox: &Sandbox) {
    sandbox.write(
        "api/app.py",
        "def run(event, context): pass\ndef sweep(event, context): pass\n",
    );
}

/// The header of a shared library for Linux on x86_64.
fn library() -> Vec<u8> {
    let mut header = b"\x7fELF\x02\x01\x01".to_vec();
    header.resize(64, 0);
    (header[16], header[18], header[20], header[52]) = (3, 62, 1, 64);
    header
}

#[tokio::test]
async fn another_runtime_fails_the_plan_unless_it_is_live_already_or_excused() {
    let scene = Scene::packaged(CONFIG, python).await;
    let both = "`aws_lambda_function.api` has the runtime `python3.13`, and `api` was built for `python3.12`.";
    let mut function = scene.function("api", json!({"runtime": "python3.13"}));
    let run = scene
        .comment(std::slice::from_ref(&function))
        .exits(1)
        .says(MISMATCH);
    assert!(run.stdout.contains(both), "{}", run.stdout);

    scene.sandbox.write(
        "lambdaseal.toml",
        format!("{CONFIG}skip_checks = ['runtime']"),
    );
    scene
        .comment(std::slice::from_ref(&function))
        .success()
        .says(both);

    scene.sandbox.write("lambdaseal.toml", CONFIG);
    function["change"]["before"] = function["change"]["after"].clone();
    function["change"]["after"]["memory_size"] = json!(512);
    function["change"]["actions"] = json!(["update"]);
    scene.comment(&[function]).success().says(both);
}

#[tokio::test]
async fn another_architecture_fails_only_with_a_binary_that_it_cannot_load() {
    let config =
        format!("{CONFIG}[functions.native]\nsource = 'native'\n[layers.fast]\nsource = 'fast'");
    let scene = Scene::packaged(&config, |sandbox| {
        python(sandbox);
        sandbox.write("native/app.py", sandbox.read("api/app.py"));
        sandbox.write("native/speed.abi3.so", library());
        sandbox.write("fast/python/speed.abi3.so", library());
    })
    .await;
    let on_arm = |name| scene.function(name, json!({"architectures": ["arm64"]}));
    let both = "has the architecture `arm64`, and `api` was built for `x86_64`.";
    scene.comment(&[on_arm("api")]).success().says(both);
    scene
        .comment(&[on_arm("native")])
        .exits(1)
        .says("`x86_64`. So `speed.abi3.so` cannot be loaded.");

    let mut with_layer = on_arm("api");
    with_layer["change"]["after"]["layers"] = json!([null]);
    with_layer["change"]["after_unknown"] = json!({"layers": [true]});
    let run = scene.comment(&[with_layer, scene.layer("fast")]).exits(1);
    run.says("on `arm64`, and its layer `fast` was built for `python3.12` on `x86_64`.");
}

#[tokio::test]
async fn a_new_function_that_names_no_architecture_gets_lambdas_default() {
    let scene = Scene::packaged(&format!("{CONFIG}architecture = 'arm64'"), python).await;
    let mut function = scene.function("api", json!({"architectures": null}));
    function["change"]["after_unknown"] = json!({"architectures": true});
    scene
        .comment(&[function])
        .success()
        .says("has the architecture `x86_64`, and `api` was built for `arm64`.");
}

#[tokio::test]
async fn another_handler_fails_only_if_nothing_can_provide_it() {
    let scene = Scene::packaged(CONFIG, python).await;
    let with = |overrides| scene.comment(&[scene.function("api", overrides)]);
    with(json!({"handler": "main.run"}))
        .exits(1)
        .says("has the handler `main.run`, and `api` was built for `app.run`.");
    with(json!({"handler": "app.main"}))
        .exits(1)
        .says("So `app.py` lacks the function.");
    with(json!({"handler": "app.sweep"})).success();
    with(json!({"handler": "vendor.wrap", "layers": [FOREIGN_LAYER]}))
        .success()
        .says("has the handler");
    let named = variables(json!({"VENDOR_HANDLER": "app.run"}));
    with(json!({"handler": "vendor.wrap", "layers": [FOREIGN_LAYER], "environment": named}))
        .success()
        .never_says("has the handler");
}

#[tokio::test]
async fn what_the_config_leaves_open_and_a_placeholder_are_held_to_nothing() {
    let config = "[functions.api]\nsource = 'api'\n[functions.later]\nplaceholder = true\nruntime = 'nodejs22.x'";
    let scene = Scene::packaged(config, python).await;
    let settings = json!({"runtime": "python3.13", "handler": "app.run"});
    let functions = ["api", "later"].map(|name| scene.function(name, settings.clone()));
    scene
        .comment(&functions)
        .success()
        .never_says("was built for");
}

#[tokio::test]
async fn a_layer_of_the_config_must_be_attached() {
    let config = format!("{CONFIG}layers = ['shared']\n[layers.shared]\nsource = 'shared'");
    let scene = Scene::packaged(&config, |sandbox| {
        python(sandbox);
        sandbox.write("shared/python/prices.py", "total = print");
    })
    .await;
    let with = |layers| scene.function("api", json!({"layers": layers}));
    let lacks = "`aws_lambda_function.api` lacks the layer `shared`, which the config gives `api`.";
    scene.comment(&[with(json!(null))]).exits(1).says(lacks);
    scene
        .comment(&[with(json!([FOREIGN_LAYER])), scene.layer("shared")])
        .exits(1)
        .says(lacks);
    // As another stack publishes it, and as an earlier version.
    scene.comment(&[with(json!([FOREIGN_LAYER]))]).success();
    let earlier = FOREIGN_LAYER.replace("vendor", "shared");
    scene
        .comment(&[with(json!([earlier])), scene.layer("shared")])
        .success();

    let mut attached = with(json!([null]));
    attached["change"]["after_unknown"] = json!({"layers": [true]});
    scene
        .comment(&[attached, scene.layer("shared")])
        .success()
        .never_says("not fully reviewed");
}

#[tokio::test]
async fn code_from_another_region_fails_the_plan_with_either_provider() {
    let scene = Scene::packaged(CONFIG, python).await;
    let both = "`aws_lambda_function.api` is in `eu-west-1`, and the bucket";
    let run = scene.comment(&[scene.function("api", json!({"region": "eu-west-1"}))]);
    run.exits(1)
        .says(both)
        .says("name a bucket there in `regional_buckets`");

    let block = json!({"address": "aws_lambda_function.api", "provider_config_key": "aws.europe"});
    let plan = json!({
        "resource_changes": [scene.function("api", json!({"region": null}))],
        "configuration": {
            "provider_config": {"aws.europe": {"expressions": {"region": {"constant_value": "eu-west-1"}}}},
            "root_module": {"resources": [block]},
        },
    });
    scene.comment_on(plan).exits(1).says(both);
}

#[tokio::test]
async fn a_deprecated_runtime_and_code_signing_are_warned_of() {
    let scene = Scene::packaged("[functions.api]\nsource = 'api'", python).await;
    let settings =
        json!({"runtime": "python3.9", "code_signing_config_arn": "arn:aws:lambda:::csc"});
    (scene.comment(&[scene.function("api", settings)]).success())
        .says("`python3.9` is deprecated since 2025-12-15")
        .says("and updates from 2027-08-31. It is the runtime of `aws_lambda_function.api`.")
        .says("Code signing is configured for `aws_lambda_function.api`");
}

#[tokio::test]
async fn functions_that_share_a_zip_share_a_row() {
    let scene = Scene::packaged(CONFIG, python).await;
    let mut second = scene.function("api", json!({"function_name": "sweeper"}));
    second["address"] = json!("aws_lambda_function.sweeper");
    let run = scene
        .comment(&[scene.function("api", json!({})), second])
        .success();
    assert_eq!(run.stdout.matches("Files in").count(), 1, "{}", run.stdout);
    run.says("| `api`, `sweeper` | new → ");
}
