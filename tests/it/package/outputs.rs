//! What `package` hands on.

use serde_json::{Value, json};

use super::{API, package, project, read_json};
use crate::support::s3::{FakeS3, sha256_base64, sha256_hex};

#[tokio::test]
async fn one_artifact_is_described_the_same_everywhere_and_on_every_run() {
    let s3 = FakeS3::start().await.bucket("acme");
    s3.configure(|options| options.versioned = true);
    let config =
        format!("bucket = 's3://acme/code'\n{API}runtime = 'python3.13'\nhandler = 'app.run'");
    let mut sandbox = project(&config, &[]);
    sandbox.write("api/app.py", "def run(event, context): pass\n");
    sandbox.in_actions().set_all(s3.env());
    let printed = package(&sandbox, &[])["api"].take();

    let [key] = &s3.keys("")[..] else {
        panic!("expected one object")
    };
    let zip = s3.get(key).unwrap();
    assert_eq!(*key, format!("code/api/{}.zip", sha256_hex(&zip)));
    assert_eq!(
        std::fs::read(printed["path"].as_str().unwrap()).unwrap(),
        zip
    );
    assert_eq!(printed["uploaded"], true);
    let version = printed["version_id"].as_str().unwrap();
    let map = json!({ "api": {
        "kind": "function", "bucket": "acme", "key": key, "sha256": sha256_hex(&zip),
        "source_code_hash": sha256_base64(&zip), "version_id": version, "image_uri": null,
        "runtime": "python3.13", "handler": "app.run", "architecture": "x86_64",
    }});
    let outputs = sandbox.outputs();
    assert_eq!(outputs["artifacts"].parse::<Value>().unwrap(), map);
    assert_eq!((&*outputs["bucket"], &outputs["key"]), ("acme", key));
    assert_eq!(outputs["sha256"], sha256_hex(&zip));
    assert_eq!(outputs["source-code-hash"], sha256_base64(&zip));
    assert_eq!(
        read_json(&sandbox, &outputs["tfvars-file"]),
        json!({ "lambda_artifacts": map })
    );
    assert_eq!(
        read_json(&sandbox, ".lambdaseal/module-inputs.json"),
        json!({ "api": {
            "create_package": false, "ignore_source_code_hash": true,
            "s3_existing_package": { "bucket": "acme", "key": key, "version_id": version },
            "local_existing_package": null,
            "runtime": "python3.13", "handler": "app.run", "architectures": ["x86_64"],
        }})
    );
    assert!(sandbox.summary().contains("### 1 artifact, 1 new"));
    assert!(sandbox.summary().contains("| `api` | function |"));

    let run = sandbox.run(&["package"]).success();
    let run = run
        .says("::group::Packaging 1 artifact")
        .says("::endgroup::");
    assert!(run.stdout.starts_with("NAME  KIND      HASH"));
    assert!(run.stdout.ends_with("already stored\n"));
    assert_eq!(sandbox.outputs(), outputs);
}

#[test]
fn layers_and_placeholders_get_their_own_module_inputs() {
    let config = "[defaults]\nruntime = 'python3.13'\nhandler = 'app.run'\n\
                  [layers.deps]\nsource = 'deps'\n[functions.later]\nplaceholder = true";
    let mut sandbox = project(config, &["deps/python/util.py"]);
    let artifacts = package(sandbox.in_actions(), &[]);
    assert!(sandbox.outputs().keys().eq(["artifacts", "tfvars-file"]));
    assert_eq!(artifacts["deps"]["kind"], "layer");
    assert_eq!(
        read_json(&sandbox, ".lambdaseal/module-inputs.json"),
        json!({
            "deps": {
                "create_package": false, "ignore_source_code_hash": true, "create_layer": true,
                "local_existing_package": artifacts["deps"]["path"],
                "compatible_runtimes": ["python3.13"], "compatible_architectures": ["x86_64"],
            },
            "later": {
                "create_package": false, "ignore_source_code_hash": true,
                "local_existing_package": artifacts["later"]["path"],
                "runtime": "python3.13", "handler": "app.run",
            },
        })
    );
}

#[test]
fn an_empty_setting_is_not_set_and_a_workflow_without_a_bucket_is_warned() {
    let config = format!("{API}runtime = ''\nhandler = ' '");
    let mut sandbox = project(&config, &["api/app.py"]);
    sandbox.in_actions().set("LAMBDASEAL_BUCKET", "");
    for flags in [&[][..], &["api", "--runtime", "", "--handler", ""]] {
        let run = sandbox.run(&[&["package", "--json"], flags].concat());
        let run = run.success().says("::warning::No bucket is set");
        for field in ["bucket", "runtime", "handler"] {
            assert_eq!(run.json()["artifacts"]["api"][field], Value::Null);
        }
    }
}

#[test]
fn the_output_folder_ignores_itself() {
    let sandbox = project(API, &["api/app.py"]);
    sandbox.commit();
    package(&sandbox, &[]);
    assert_eq!(sandbox.tool("git", &["status", "--porcelain"]).stdout, "");
}

#[tokio::test]
async fn a_stack_with_its_own_bucket_gets_a_copy_and_its_own_files() {
    let s3 = FakeS3::start().await;
    let config = format!(
        "bucket = 'main'\n{API}[stacks.dev]\ndir = '.'\n\
         [stacks.eu]\ndir = '.'\nbucket = 's3://eu/x'\n[stacks.us]\ndir = '.'\nbucket = 'us'"
    );
    let mut sandbox = project(&config, &["api/app.py"]);
    sandbox.in_actions().set_all(s3.env());

    let shown = package(&sandbox, &["--stack", "eu"]);
    assert_eq!(shown["api"]["bucket"], "eu");
    assert_eq!(sandbox.outputs()["bucket"], "eu");
    assert!(s3.bucket("us").keys("").is_empty());

    let main = package(&sandbox, &[])["api"].take();
    let key = main["key"].as_str().unwrap();
    let zip = s3.bucket("main").get(key).unwrap();
    assert_eq!(s3.bucket("eu").get(&format!("x/{key}")).unwrap(), zip);
    assert_eq!(s3.bucket("us").get(key).unwrap(), zip);
    let tfvars = read_json(&sandbox, ".lambdaseal/stacks/eu/artifacts.tfvars.json");
    assert_eq!(tfvars["lambda_artifacts"]["api"]["key"], format!("x/{key}"));
    let inputs = read_json(&sandbox, ".lambdaseal/stacks/us/module-inputs.json");
    assert_eq!(inputs["api"]["s3_existing_package"]["bucket"], "us");
    assert!(!sandbox.path(".lambdaseal/stacks/dev").exists());
}

#[tokio::test]
async fn other_bytes_under_the_key_give_no_outputs() {
    let s3 = FakeS3::start().await.bucket("acme");
    let mut sandbox = project(API, &["api/app.py"]);
    let key = package(&sandbox, &[])["api"]["key"].take();
    s3.put(key.as_str().unwrap(), "something else");
    sandbox.in_actions().set_all(s3.env());
    sandbox.run(&["package", "--bucket", "acme"]).exits(3);
    assert!(sandbox.outputs().is_empty());
    assert_eq!(s3.count("PUT"), 0);
}
