//! The store on real servers, and the example bucket.

mod example;
mod limits;

use std::process::Stdio;

use futures_util::{StreamExt as _, stream};

use crate::rig::{self, block_on};
use crate::support::s3::{FakeS3, sha256_hex};
use crate::support::sandbox::{Run, Sandbox, binary};

const BUCKET: &str = "artifacts";
const PACKAGE: [&str; 7] = [
    "package", "code", "--name", "orders", "--bucket", BUCKET, "--json",
];
const PRUNE: [&str; 6] = [
    "prune",
    "--bucket",
    BUCKET,
    "--grace-days=0",
    "--keep=0",
    "--yes",
];

#[test]
fn eight_racing_uploads_all_succeed_and_leave_one_correct_object() {
    let minio = rig::minio();
    minio.create_bucket(BUCKET);
    // Large enough, and incompressible, for the uploads to overlap.
    let mut noise = vec![0; 8_000_000];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let sandboxes: [Sandbox; 8] = std::array::from_fn(|_| minio.sandbox());
    for sandbox in &sandboxes {
        sandbox.write("code/model.bin", &noise);
    }

    let racers = sandboxes.each_ref().map(|sandbox| {
        let mut command = sandbox.program(binary());
        command
            .args(PACKAGE)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.spawn().unwrap()
    });
    let runs = racers.map(|racer| Run::from(racer.wait_with_output().unwrap()));
    let results = runs.map(|run| run.success().json()["artifacts"]["orders"].clone());

    let keys = minio.keys(BUCKET);
    let stored = minio.get(BUCKET, &keys[0]);
    assert_eq!(keys, [format!("orders/{}.zip", sha256_hex(stored))]);
    assert!(results.iter().all(|result| result["key"] == keys[0]));
    assert_eq!(
        results
            .iter()
            .filter(|result| result["uploaded"] == true)
            .count(),
        1
    );

    // Stored by another tool, it has no SHA-256 and is compared by download.
    minio.put(BUCKET, &keys[0], "other bytes");
    sandboxes[0]
        .run(&PACKAGE)
        .exits(3)
        .says("holds other bytes");
}

#[tokio::test]
async fn prune_pages_through_a_versioned_bucket_and_keeps_what_real_state_names() {
    use aws_sdk_s3::types::{BucketVersioningStatus, VersioningConfiguration};

    let minio = rig::minio();
    let s3 = minio.s3();
    minio.create_bucket(BUCKET);
    let versioning = VersioningConfiguration::builder().status(BucketVersioningStatus::Enabled);
    let request = s3.put_bucket_versioning().bucket(BUCKET);
    block_on(request.versioning_configuration(versioning.build()).send()).unwrap();
    let keys = (0..1010).map(|number| format!("old/{}.zip", sha256_hex(number.to_string())));
    let put = |key| s3.put_object().bucket(BUCKET).key(key).send();
    let puts: Vec<_> = keys.map(put).collect();
    block_on(stream::iter(puts).buffered(8).map(Result::unwrap).count());

    let lambda = FakeS3::start().await;
    let mut sandbox = minio.sandbox();
    sandbox.set("AWS_ENDPOINT_URL_LAMBDA", lambda.url());
    sandbox.write("code/app.py", "");
    let built = sandbox.run(&PACKAGE).success().json()["artifacts"]["orders"].clone();
    assert!(built["version_id"].is_string());
    let resource = format!(
        "resource \"terraform_data\" \"code\" {{ input = {} }}",
        built["key"]
    );
    sandbox.write("main.tf", resource);
    sandbox.tool("terraform", &["apply", "-auto-approve"]);

    sandbox
        .run(&PRUNE)
        .success()
        .says("Deleted 1010 zips")
        .says("The bucket is versioned");
    assert_eq!(minio.keys(BUCKET), [built["key"].as_str().unwrap()]);
    let pruned = format!("old/{}.zip", sha256_hex("0"));
    let versions = block_on(
        s3.list_object_versions()
            .bucket(BUCKET)
            .prefix(pruned)
            .send(),
    )
    .unwrap();
    assert_eq!(
        (versions.versions().len(), versions.delete_markers().len()),
        (1, 1)
    );
}

#[test]
fn prune_keeps_the_code_of_a_published_version() {
    let moto = rig::moto();
    moto.create_bucket(BUCKET);
    let sandbox = moto.sandbox();
    let [published, unused, live] = ["1", "2", "3"].map(|text| {
        let built = sandbox
            .write("code/app.py", text)
            .run(&PACKAGE)
            .success()
            .json();
        built["artifacts"]["orders"]["key"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    let again = sandbox.run(&PACKAGE).success().json();
    assert_eq!(again["artifacts"]["orders"]["uploaded"], false);
    moto.boto(&format!(
        r#"
role = boto3.client("iam").create_role(RoleName="r", AssumeRolePolicyDocument="{{}}")["Role"]["Arn"]
client = boto3.client("lambda")
client.create_function(FunctionName="orders", Role=role, Runtime="python3.13", Handler="app.handler",
                       Code={{"S3Bucket": "{BUCKET}", "S3Key": "{published}"}})
client.publish_version(FunctionName="orders")
client.update_function_code(FunctionName="orders", S3Bucket="{BUCKET}", S3Key="{live}")
"#
    ));

    sandbox.run(&PRUNE).exits(3).says("has no state");
    sandbox
        .run(&[&PRUNE[..], &["--without-state", "default"]].concat())
        .success()
        .says(&unused);
    let mut kept = [published, live];
    kept.sort();
    assert_eq!(moto.keys(BUCKET), kept);
}
