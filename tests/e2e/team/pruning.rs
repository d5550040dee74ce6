//! What `prune` leaves of a team's work.

use super::kinds::{Kind, Shop, on_each_kind};
use super::shop::{code, file, live};
use crate::support::s3::FakeS3;

on_each_kind![the_zips_of_merges_with_empty_plans_go];

async fn the_zips_of_merges_with_empty_plans_go(kind: Kind) {
    let shop = Shop::deployed(kind).await;
    let mut keys = Vec::new();
    for module in ["first", "second", "third"] {
        shop.release(code("orders", module));
        keys.push(live(&shop, "orders"));
        if module == "first" {
            shop.release(file("README.md", "Words.\n"));
        }
    }
    let (mut job, lambda) = (shop.manual_job(), FakeS3::start().await);
    job.set("AWS_ENDPOINT_URL_LAMBDA", lambda.url());
    job.run(&["prune", "--grace-days=0", "--keep=0", "--yes"])
        .success();

    let mut left = shop.aws.keys("artifacts");
    assert!(!left.iter().any(|key| key.starts_with("_plans/commits/")));
    left.retain(|key| keys.contains(key));
    let mut needed = keys.split_off(1);
    needed.sort();
    assert_eq!(left, needed);
}
