//! The store without a bucket.

use super::{PACKAGE, artifact, function};
use crate::support::s3::{FakeS3, sha256_hex};

#[tokio::test]
async fn it_has_the_same_layout_and_never_touches_aws_settings() {
    let s3 = FakeS3::start().await;
    let mut sandbox = function();
    sandbox.set_all(s3.env());
    // Loading the settings or setting up TLS would fail on these.
    sandbox.set_all([
        ("AWS_MAX_ATTEMPTS", "many"),
        ("AWS_CA_BUNDLE", "missing.pem"),
    ]);
    sandbox.set("LAMBDASEAL_PREFIX", "team");

    let first = artifact(sandbox.run(&PACKAGE));
    let key = first["key"].as_str().unwrap();
    let stored = std::fs::read(sandbox.path(".lambdaseal/store").join(key)).unwrap();
    assert_eq!(key, format!("team/orders/{}.zip", sha256_hex(stored)));
    assert_eq!(first["uploaded"], true);
    assert_eq!(artifact(sandbox.run(&PACKAGE))["uploaded"], false);
    assert_eq!(s3.calls().len(), 0);
}

#[test]
fn other_bytes_under_a_key_are_refused() {
    let sandbox = function();
    let built = artifact(sandbox.run(&PACKAGE));
    let path = format!(".lambdaseal/store/{}", built["key"].as_str().unwrap());
    sandbox.write(&path, "other");
    sandbox.run(&PACKAGE).exits(3).says("holds other bytes");
    assert_eq!(sandbox.read(&path), "other");
}

#[test]
fn a_prefix_cannot_lead_out_of_it() {
    let mut sandbox = function();
    sandbox.set("LAMBDASEAL_PREFIX", "../../out");
    sandbox.run(&PACKAGE).exits(2).says("..");
    assert!(!sandbox.path("out").exists());
}
