//! The examples, and each kind of artifact, deployed to moto with the real tools.

use serde_json::Value;

use crate::builders::{package, unzip};
use crate::rig::{self, Aws};
use crate::support::sandbox::{Run, Sandbox};

const BUCKET: &str = "artifacts";
const ARTIFACTS: &str = "-var-file=.lambdaseal/artifacts.tfvars.json";

fn account() -> (Aws, Sandbox) {
    let aws = rig::moto();
    aws.create_bucket(BUCKET);
    let mut sandbox = aws.sandbox();
    sandbox.set("LAMBDASEAL_BUCKET", BUCKET);
    (aws, sandbox)
}

fn edit(sandbox: &Sandbox, path: &str, from: &str, to: &str) {
    let text = sandbox.read(path);
    assert!(text.contains(from), "no {from:?} in {path}");
    sandbox.write(path, text.replacen(from, to, 1));
}

fn function(aws: &Aws, name: &str) -> Value {
    let call = format!("boto3.client('lambda').get_function(FunctionName='{name}')");
    serde_json::from_str(&aws.boto(&format!("import json; print(json.dumps({call}))"))).unwrap()
}

#[test]
fn terragrunt_creates_a_function_with_no_code_and_later_updates_it_in_place() {
    const UNIT: &str = "dev/dev4/use1/lambda/terragrunt.hcl";
    const MERGE: &str = "local.packages[lambda.function_name],";
    let (aws, mut sandbox) = account();
    sandbox
        .set("STATE_BUCKET", BUCKET)
        .set("TG_TF_PATH", "terraform");
    sandbox
        .copy("examples/terragrunt", "")
        .copy("tests/e2e/examples/lambda-module", "module");
    let registry = "tfr:///terraform-aws-modules/lambda/aws//wrappers?version=8.8.1";
    edit(&sandbox, UNIT, registry, "${local.root}/module//wrappers");
    let terragrunt = |args: &[&str]| {
        let mut command = sandbox.program("terragrunt");
        command.current_dir(sandbox.path(UNIT).parent().unwrap());
        Run::of(
            command
                .args(args)
                .args(["-no-color", "--tf-forward-stdout"]),
        )
    };
    let artifacts = package(&sandbox);

    edit(&sandbox, UNIT, MERGE, "# merge");
    terragrunt(&["plan"])
        .exits(1)
        .says("Could not locate source_path \"null\"");
    edit(&sandbox, UNIT, "# merge", MERGE);
    terragrunt(&["apply", "-auto-approve"]).success();
    for name in ["test-function", "orders"] {
        let live = aws.live_code(&format!("dev4-use1-{name}"));
        assert_eq!(
            live.as_deref(),
            artifacts[name]["source_code_hash"].as_str()
        );
    }
    let orders = &function(&aws, "dev4-use1-orders")["Configuration"];
    assert_eq!(orders["Architectures"][0], "arm64");
    assert_eq!(orders["Timeout"], 10);

    let code = "handler: app.handler\n    source_path: functions/orders";
    edit(
        &sandbox,
        "_common/lambdas.yaml",
        "handler: lambda_handler",
        code,
    );
    let with_code = &package(&sandbox)["test-function"]["source_code_hash"];
    assert_ne!(*with_code, artifacts["test-function"]["source_code_hash"]);
    let applied = terragrunt(&["apply", "-auto-approve"]).success();
    applied.says("0 added, 1 changed, 0 destroyed");
    let live = aws.live_code("dev4-use1-test-function");
    assert_eq!(live.as_deref(), with_code.as_str());
}

#[test]
fn terraform_publishes_a_layer() {
    let (aws, sandbox) = account();
    let config = "[layers.deps]\nsource = 'deps'\nruntime = 'python3.12'\n";
    let layer = r#"
        variable "lambda_artifacts" {}
        resource "aws_lambda_layer_version" "deps" {
          layer_name               = "deps"
          s3_bucket                = var.lambda_artifacts.deps.bucket
          s3_key                   = var.lambda_artifacts.deps.key
          compatible_runtimes      = [var.lambda_artifacts.deps.runtime]
          compatible_architectures = [var.lambda_artifacts.deps.architecture]
        }
        output "live" { value = aws_lambda_layer_version.deps.code_sha256 }
    "#;
    sandbox
        .write("lambdaseal.toml", config)
        .write("deps/requirements.txt", "six==1.17.0\n");
    sandbox.write("main.tf", format!("{}{layer}", rig::PROVIDER));
    let deps = &package(&sandbox)["deps"];
    assert!(unzip(&sandbox, deps).join("python/six.py").is_file());

    sandbox.tool("terraform", &["init"]);
    sandbox.tool("terraform", &["apply", "-auto-approve", ARTIFACTS]);
    let live = sandbox
        .tool("terraform", &["output", "-raw", "live"])
        .stdout;
    assert_eq!(deps["source_code_hash"], live);
    assert_eq!(aws.keys(BUCKET), [deps["key"].as_str().unwrap()]);
}

/// Pushes an image and an index of it under the tag `v1`, as buildx does. Returns its digest.
fn push(aws: &Aws, layer: char) -> String {
    let digest = format!("sha256:{}", layer.to_string().repeat(64));
    aws.boto(&format!(
        r#"
import json
ecr = boto3.client('ecr')
if not ecr.describe_repositories()['repositories']:
    ecr.create_repository(repositoryName='order-verification')
def put(manifest, **tag):
    image = ecr.put_image(repositoryName='order-verification', imageManifest=json.dumps(manifest), **tag)
    return image['image']['imageId']['imageDigest']
kind = 'application/vnd.oci.image.manifest.v1+json'
blob = {{'size': 1, 'digest': '{digest}'}}
image = put({{'schemaVersion': 2, 'mediaType': kind, 'config': blob, 'layers': [blob]}})
entry = {{'mediaType': kind, 'size': 1, 'digest': image, 'platform': {{'os': 'linux', 'architecture': 'amd64'}}}}
put({{'schemaVersion': 2, 'mediaType': 'application/vnd.oci.image.index.v1+json', 'manifests': [entry]}}, imageTag='v1')
print(image)
"#
    ))
}

#[test]
fn terraform_deploys_the_image_that_a_tag_named_when_it_was_packaged() {
    let (aws, sandbox) = account();
    sandbox.copy("examples/order-verification", "");
    // moto's account.
    edit(&sandbox, "image.toml", "111122223333", "123456789012");
    let packaged = push(&aws, 'a');
    sandbox
        .run(&["package", "--config", "image.toml"])
        .success();
    assert_ne!(push(&aws, 'b'), packaged);

    sandbox.tool(
        "terraform",
        &["init", &format!("-backend-config=bucket={BUCKET}")],
    );
    let apply = [
        "apply",
        "-auto-approve",
        ARTIFACTS,
        "-var=containerization=true",
    ];
    sandbox.tool("terraform", &apply);
    let live = function(&aws, "order-verification");
    let repository = "123456789012.dkr.ecr.us-east-1.amazonaws.com/order-verification";
    assert_eq!(live["Configuration"]["PackageType"], "Image");
    assert_eq!(live["Code"]["ImageUri"], format!("{repository}@{packaged}"));
}

#[test]
fn the_typescript_example_runs_and_is_the_same_from_two_places() {
    let [sandbox, elsewhere] = [rig::sandbox(), rig::sandbox()];
    let [quote, again] = [&sandbox, &elsewhere]
        .map(|sandbox| package(sandbox.copy("examples/typescript", ""))["quote"].clone());
    assert_eq!(quote["sha256"], again["sha256"]);
    let script = "require('./index').handler({ quantity: 3, unitCents: 250 }).then(console.log)";
    let mut node = sandbox.program("node");
    node.current_dir(unzip(&sandbox, &quote))
        .args(["-e", script]);
    Run::of(&mut node).success().says("totalCents: 750");
}
