//! Monorepos.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::Duration;

use super::{package, project, read_json, unzip};
use crate::support::s3::{ALWAYS, BUCKET, FakeS3, Fault};
use crate::support::sandbox::{Sandbox, binary};

fn monorepo(functions: usize) -> Sandbox {
    let sandbox = project("", &["shared/util.py"]);
    let mut config = "[defaults]\ninclude = [{ from = 'shared' }]\n".to_owned();
    for number in 0..functions {
        config += &format!("[functions.f{number}]\nsource = 'f{number}'\n");
        sandbox.write(&format!("f{number}/app.py"), number.to_string());
    }
    sandbox.write("lambdaseal.toml", config);
    sandbox
}

#[tokio::test]
async fn a_second_run_makes_one_request_an_artifact_and_no_put() {
    let s3 = FakeS3::start().await;
    let mut sandbox = monorepo(30);
    sandbox.set_all(s3.env());
    let artifacts = package(&sandbox, &["--bucket", BUCKET]);
    assert_eq!(s3.count("PUT"), 30);
    for number in 0..30 {
        let files = unzip(&artifacts[format!("f{number}")]);
        assert_eq!(files["app.py"], number.to_string());
        assert_eq!(files["shared/util.py"], "shared/util.py");
    }
    s3.take_calls();
    package(&sandbox, &["--bucket", BUCKET]);
    assert_eq!((s3.count("PUT"), s3.calls().len()), (0, 30));
}

#[tokio::test]
async fn no_ninth_upload_begins_while_eight_are_under_way() {
    let s3 = FakeS3::start().await;
    s3.fail("PUT", "", ALWAYS, Fault::Hang);
    let mut sandbox = monorepo(30);
    sandbox.set_all(s3.env());
    sandbox.set("AWS_MAX_ATTEMPTS", 1);
    sandbox.set("LAMBDASEAL_AWS_TIMEOUT_SECONDS", 1);
    // No upload begins once one has failed, so all that the server saw were under way together.
    sandbox.run(&["package", "--bucket", BUCKET]).exits(1);
    let begun: BTreeSet<_> = s3.calls().into_iter().map(|call| call.key).collect();
    assert!((1..=8).contains(&begun.len()), "{begun:#?}");
}

#[tokio::test]
async fn seven_stalled_uploads_do_not_hold_up_the_rest() {
    let s3 = FakeS3::start().await;
    s3.fail("PUT", "", 7, Fault::Hang);
    let mut sandbox = monorepo(30);
    sandbox.set_all(s3.env());
    sandbox.set("LAMBDASEAL_AWS_TIMEOUT_SECONDS", 600);
    let mut command = sandbox.program(binary());
    command.args(["package", "--bucket", BUCKET]);
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    for _ in 0..600 {
        if s3.keys("").len() >= 23 {
            break;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!((s3.count("PUT"), s3.keys("").len()), (30, 23));
}

#[test]
fn a_zip_is_stored_while_another_is_still_being_built() {
    let config = "[functions.quick]\nsource = 'quick'\n\
                  [functions.patient]\nsource = 'patient'\ncommand = 'sh build.sh'";
    let sandbox = project(config, &["quick/app.py"]);
    let script = "for _ in $(seq 600); do\n\
                  cp ../.lambdaseal/store/quick/*.zip \"$LAMBDASEAL_OUT/seen\" && touch \"$LAMBDASEAL_OUT/a\" && exit\n\
                  sleep 0.1; done; exit 1";
    sandbox.write("patient/build.sh", script);
    assert_eq!(package(&sandbox, &[])["patient"]["uploaded"], true);
}

#[test]
fn a_thousand_functions_point_to_the_file_and_stay_within_githubs_limits() {
    let mut sandbox = monorepo(1000);
    let run = sandbox.in_actions().run(&["package"]).success();
    run.says("::warning::the output `artifacts` is not set");
    let outputs = sandbox.outputs();
    assert!(outputs.keys().eq(["tfvars-file"]));
    let tfvars = read_json(&sandbox, &outputs["tfvars-file"]);
    assert_eq!(tfvars["lambda_artifacts"].as_object().unwrap().len(), 1000);
    assert!(sandbox.summary().contains("The run log lists 800 more."));
}
