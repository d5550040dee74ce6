//! Zips for functions outside the bucket's region.

use crate::support::s3::FakeS3;
use crate::support::sandbox::Sandbox;

const CONFIG: &str = "bucket = 'artifacts'\nregional_buckets = { eu-west-1 = 'europe' }\n\
    [functions]\nnear.source = 'code'\nfar = { source = 'code', region = 'eu-west-1' }";

async fn project() -> (FakeS3, Sandbox) {
    let (s3, mut sandbox) = (FakeS3::start().await, Sandbox::new());
    sandbox.set_all(s3.env());
    sandbox
        .write("lambdaseal.toml", CONFIG)
        .write("code/app.py", "");
    (s3, sandbox)
}

#[tokio::test]
async fn an_artifact_names_the_bucket_of_its_region_and_the_main_one_has_every_zip() {
    let (s3, sandbox) = project().await;
    let artifacts = &sandbox.run(&["package", "--json"]).success().json()["artifacts"];
    assert_eq!(artifacts["near"]["bucket"], "artifacts");
    assert_eq!(artifacts["far"]["bucket"], "europe");
    assert_eq!(s3.keys("").len(), 2);
    assert_eq!(
        s3.bucket("europe").keys(""),
        [artifacts["far"]["key"].as_str().unwrap()]
    );
    let calls = s3.calls();
    let mut to_europe = calls.iter().filter(|call| call.bucket == "europe");
    assert!(to_europe.all(|call| call.region() == "eu-west-1"));
}

#[tokio::test]
async fn a_bucket_in_another_region_than_its_entry_and_a_misspelt_region_are_refused() {
    let (s3, sandbox) = project().await;
    s3.configure(|options| options.region = Some("us-east-1"));
    sandbox
        .run(&["package"])
        .exits(2)
        .says("the bucket `europe` is in us-east-1, not in eu-west-1");
    for (right, wrong, error) in [
        ("{ eu-west-1", "{ Ireland", "`Ireland` is not a region"),
        (
            "'eu-west-1'",
            "'eu-west-1a'",
            "`eu-west-1a` is not a region",
        ),
        ("'europe'", "'s3://europe/zips'", "has a prefix"),
    ] {
        sandbox.write("lambdaseal.toml", CONFIG.replace(right, wrong));
        sandbox.run(&["package"]).exits(2).says(error);
    }
}
