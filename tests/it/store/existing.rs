//! A key that is already there is compared, never trusted.

use super::Scene;
use crate::support::s3::{Fault, sha256_base64, sha256_hex};

#[tokio::test]
async fn other_bytes_are_refused_by_checksum_or_by_download() {
    let scene = Scene::new().await;
    let mut other = scene.zip.clone();
    other[40] ^= 1;
    scene.s3.put(&scene.key, other.clone());
    for (no_checksums, methods) in [(false, "HEAD"), (true, "HEAD GET")] {
        scene.s3.configure(|s3| s3.no_checksums = no_checksums);
        let run = scene.fails(3, &[]).says("holds other bytes");
        run.says(&scene.key).says(&sha256_hex(&other));
        assert_eq!(scene.methods(), methods);
    }
    assert_eq!(scene.s3.get(&scene.key), Some(other));
}

#[tokio::test]
async fn an_object_without_a_whole_sha256_is_downloaded() {
    let scene = Scene::new().await;
    let of_parts = sha256_base64("hashes of the parts");
    for (checksum, headers) in [
        (None, vec![("x-amz-checksum-crc64nvme", "AAAAAAAAAAA=")]),
        (Some(format!("{of_parts}-2")), vec![]),
        (Some(of_parts), vec![("x-amz-checksum-type", "COMPOSITE")]),
    ] {
        scene.s3.put(&scene.key, scene.zip.clone());
        scene.s3.edit(&scene.key, |object| {
            object.checksum = checksum;
            object.headers = headers;
        });
        assert_eq!(scene.stores()["uploaded"], false);
        assert_eq!(scene.methods(), "HEAD GET");
    }
}

#[tokio::test]
async fn an_object_that_cannot_be_read_is_not_used() {
    let scene = Scene::new().await;
    scene.s3.put(&scene.key, scene.zip.clone());
    scene.s3.configure(|s3| s3.denied = vec!["s3:GetObject"]);
    let run = scene.fails(1, &[]).says("allow s3:GetObject");
    run.says("kms:Decrypt").says("The key exists");
    assert_eq!(scene.methods(), "HEAD PUT HEAD GET");
}

#[tokio::test]
async fn an_archived_object_is_refused_until_it_is_restored() {
    let scene = Scene::new().await;
    scene.s3.put(&scene.key, scene.zip.clone());
    let class = |name| ("x-amz-storage-class", name);
    let set = |headers: &[_]| scene.s3.edit(&scene.key, |o| o.headers = headers.to_vec());
    for headers in [
        &[class("GLACIER")][..],
        &[
            class("DEEP_ARCHIVE"),
            ("x-amz-restore", r#"ongoing-request="true""#),
        ],
        &[
            class("INTELLIGENT_TIERING"),
            ("x-amz-archive-status", "ARCHIVE_ACCESS"),
        ],
    ] {
        set(headers);
        scene
            .fails(1, &[])
            .says("is archived")
            .says("restore-object");
    }

    set(&[]);
    scene.s3.configure(|s3| s3.no_checksums = true);
    scene
        .s3
        .fail("GET", "", 1, Fault::Error(403, "InvalidObjectState"));
    scene.fails(1, &[]).says("is archived");

    set(&[class("GLACIER_IR")]);
    scene.stores();
    set(&[
        class("GLACIER"),
        ("x-amz-restore", r#"ongoing-request="false""#),
    ]);
    scene.stores();
}

#[tokio::test]
async fn an_object_that_will_expire_gets_a_warning() {
    let scene = Scene::new().await;
    scene.package(&[]).success().never_says("lifecycle");
    let rule = ("x-amz-expiration", r#"expiry-date="soon", rule-id="tidy""#);
    scene
        .s3
        .edit(&scene.key, |object| object.headers = vec![rule]);
    let run = scene.package(&[]).success();
    run.says("warning: a lifecycle rule will delete")
        .says("tidy");
}

#[tokio::test]
async fn the_version_of_an_object_from_before_versioning_is_null() {
    let scene = Scene::new().await;
    scene.stores();
    scene.s3.edit(&scene.key, |object| {
        object.headers = vec![("x-amz-version-id", "null")]
    });
    assert!(scene.stores()["version_id"].is_null());
}
