//! Resolving an image, against a double of ECR.

use serde_json::{Value, json};
use wiremock::matchers::method;
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::*;

const REPOSITORY: &str = "111122223333.dkr.ecr.eu-west-1.amazonaws.com/shop/api";

fn digest(digit: char) -> String {
    format!("sha256:{}", digit.to_string().repeat(64))
}

async fn resolve(architecture: &str, manifest: Option<Value>) -> Run {
    let image = |manifest: Value| json!({ "imageId": { "imageDigest": digest('0') }, "imageManifest": manifest.to_string() });
    let reply = json!({ "images": Vec::from_iter(manifest.map(image)) });
    let ecr = MockServer::start().await;
    Mock::given(method("POST"))
        .respond_with(ResponseTemplate::new(200).set_body_json(reply))
        .mount(&ecr)
        .await;
    let mut sandbox = Sandbox::new();
    sandbox.set("AWS_ENDPOINT_URL", ecr.uri());
    let config =
        format!("[functions.api]\nimage = '{REPOSITORY}:v1'\narchitecture = '{architecture}'");
    package(sandbox.write("lambdaseal.toml", config))
}

fn index(platforms: &[(&str, &str, char)]) -> Option<Value> {
    let entry = |&(os, architecture, digit): &(&str, &str, char)| json!({ "digest": digest(digit), "platform": { "os": os, "architecture": architecture } });
    Some(json!({ "manifests": Vec::from_iter(platforms.iter().map(entry)) }))
}

#[tokio::test]
async fn a_tag_becomes_the_digest_of_the_functions_platform() {
    let platforms = [
        ("unknown", "unknown", '1'),
        ("windows", "amd64", '2'),
        ("linux", "amd64", '3'),
        ("linux", "arm64", '4'),
    ];
    for (architecture, manifest, digit) in [
        ("x86_64", Some(json!({ "layers": [] })), '0'),
        ("x86_64", index(&platforms), '3'),
        ("arm64", index(&platforms), '4'),
    ] {
        let api = &resolve(architecture, manifest).await.success().json()["artifacts"]["api"];
        assert_eq!(api["image_uri"], format!("{REPOSITORY}@{}", digest(digit)));
        assert_eq!((&api["kind"], &api["key"]), (&json!("image"), &Value::Null));
    }
}

#[tokio::test]
async fn an_unknown_tag_or_a_missing_platform_is_an_error() {
    let unknown = resolve("arm64", None)
        .await
        .exits(1)
        .says("the image of `api`");
    unknown.says(&format!("ECR has no image `{REPOSITORY}:v1`"));
    let other = resolve(
        "arm64",
        index(&[("linux", "amd64", '1'), ("unknown", "unknown", '2')]),
    )
    .await;
    other
        .exits(1)
        .says("not built for linux/arm64")
        .says("lists: linux/amd64.");
}
