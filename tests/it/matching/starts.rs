//! The start check with the plan's variables and layers, on a `bootstrap` that is a bash script.

use std::os::unix::fs::PermissionsExt as _;

use serde_json::{Value, json};

use super::{FOREIGN_LAYER, Scene, variables};
use crate::support::sandbox::Run;

const CONFIG: &str = "[functions.api]\nsource = 'api'\nruntime = 'provided.al2023'\n";
/// Asks for an event, which is what counts as a start.
const START: &str = r#"exec 3<>"/dev/tcp/${AWS_LAMBDA_RUNTIME_API/://}"
printf 'GET /2018-06-01/runtime/invocation/next HTTP/1.0\r\n\r\n' >&3; cat <&3"#;
const TERRAFORM: &str = "#!/bin/sh\n[ $1 != show ] || cat plan.json\n";

#[tokio::test]
async fn the_check_gets_the_plans_variables_and_no_secret() {
    let script =
        format!("#!/bin/bash\n[ \"$TABLE\" = orders ] && [ -z \"$KEY\" ] || exit 9\n{START}");
    let scene = Scene::packaged(CONFIG, |sandbox| _ = sandbox.write("api/bootstrap", script)).await;
    scene
        .comment(&[scene.function("api", json!({}))])
        .success()
        .says("| not proved: ");

    let environment = variables(json!({"TABLE": "orders", "KEY": "PLANTED-key"}));
    let mut function = scene.function("api", json!({"environment": environment}));
    function["change"]["after_sensitive"] = json!({"environment": variables(json!({"KEY": true}))});
    scene
        .comment(&[function])
        .success()
        .says("| starts in ")
        .never_says("PLANTED");
}

/// Runs `plan` with a script in the place of Terraform, which gives these changes.
fn plan(scene: &Scene, changes: &[Value]) -> Run {
    let plan = json!({"format_version": "1.2", "resource_changes": changes});
    scene.sandbox.write("plan.json", plan.to_string());
    scene.sandbox.run(&["plan"])
}

#[tokio::test]
async fn a_start_that_fails_as_it_is_built_is_settled_by_the_plan() {
    let config = format!("{CONFIG}skip_checks = ['bootstrap']\n");
    let mut scene = Scene::packaged(&config, |sandbox| {
        sandbox.write("api/main.sh", "true").write("main.tf", "");
        sandbox.write("bin/terraform", TERRAFORM);
        let executable = std::fs::Permissions::from_mode(0o755);
        std::fs::set_permissions(sandbox.path("bin/terraform"), executable).unwrap();
    })
    .await;
    scene
        .sandbox
        .write("lambdaseal.toml", format!("{config}start_check = true"));
    let path = format!("{}:/usr/bin:/bin", scene.sandbox.path("bin").display());
    scene.sandbox.set("PATH", path);

    let alone = scene.function("api", json!({}));
    plan(&scene, &[alone]).exits(1).says("`api` fails to start");
    let with_layer = scene.function("api", json!({"layers": [FOREIGN_LAYER]}));
    plan(&scene, &[with_layer])
        .success()
        .says("may be in a layer that Terraform attaches");
    let stand_in = super::created(
        "terraform_data",
        "api",
        json!({"input": scene.artifacts["api"]["key"]}),
    );
    plan(&scene, &[stand_in])
        .exits(1)
        .says("`api` fails to start");
}

#[tokio::test]
async fn a_function_that_loses_a_layer_is_started_again_though_its_zip_is_the_same() {
    let script = format!("#!/bin/bash\n{START}");
    let scene = Scene::packaged(CONFIG, |sandbox| _ = sandbox.write("api/bootstrap", script)).await;
    let update = |before: Value| {
        let mut function = scene.function("api", json!({}));
        function["change"]["actions"] = json!(["update"]);
        function["change"]["before"] = scene.function("api", before)["change"]["after"].take();
        scene.comment(&[function]).success()
    };
    update(json!({"layers": [FOREIGN_LAYER]})).says("Checking the start of 1 function");
    update(json!({"timeout": 3})).never_says("Checking the start");
}

#[tokio::test]
async fn a_new_version_of_our_own_layer_excuses_no_failed_start() {
    let config = format!("layers.lay.source = 'lay'\n{CONFIG}skip_checks = ['bootstrap']\n");
    let scene = Scene::packaged(&config, |sandbox| {
        sandbox
            .write("api/main.sh", "true")
            .write("lay/notes.txt", "Words");
    })
    .await;
    scene
        .sandbox
        .write("lambdaseal.toml", format!("{config}start_check = true"));
    let old = "arn:aws:lambda:us-east-1:111122223333:layer:lay:1";
    let mut layer = scene.layer("lay");
    layer["change"]["actions"] = json!(["delete", "create"]);
    layer["change"]["before"] = json!({"layer_name": "lay", "arn": old});
    let with_old_layers = |arns: Value| {
        let mut function = scene.function("api", json!({}));
        let change = &mut function["change"];
        change["actions"] = json!(["update"]);
        change["before"] = change["after"].clone();
        change["before"]["layers"] = arns;
        change["after_unknown"] = json!({"layers": true});
        scene.comment(&[function, layer.clone()])
    };
    with_old_layers(json!([old]))
        .exits(1)
        .says("`api` fails to start");
    with_old_layers(json!([old, FOREIGN_LAYER])).success();
}
