//! Functions in several regions of one stack.

use super::{DEFAULTS, code, functions, live, write_stack};
use crate::rig::Repository;
use crate::support::s3::FakeS3;

const CONFIG: &str = "[functions.api]
source = 'api'
[functions.viewer]
source = 'viewer'
region = 'us-east-1'

[stacks.staging]
dir = 'staging'
[stacks.prod]
dir = 'prod'
promote_from = 'staging'
bucket = 'prod'
regional_buckets = { us-east-1 = 'prod-edge' }
";

#[tokio::test]
async fn promotion_rollback_drift_and_prune_follow_a_function_to_its_region() {
    let repo = Repository::new().await;
    for bucket in ["edge", "prod", "prod-edge"] {
        repo.aws.create_bucket(bucket);
    }
    repo.ship(|tree| {
        let top =
            "bucket = 'artifacts'\nskip_unchanged = true\nregional_buckets.us-east-1 = 'edge'";
        tree.write("lambdaseal.toml", format!("{top}\n{DEFAULTS}{CONFIG}"));
        code("api", 1)(tree);
        code("viewer", 1)(tree);
        for stack in ["staging", "prod"] {
            write_stack(&repo, tree, stack, &functions(&["api", "viewer"]));
        }
    });
    // Checks that the state names a zip which is there, and gives its key.
    let viewer = |stack, bucket: &str| {
        let (named, key) = live(&repo, stack, "viewer");
        assert_eq!(named, bucket);
        assert!(repo.aws.keys(bucket).contains(&key));
        key
    };
    assert_eq!(live(&repo, "staging", "api").0, "artifacts");
    assert_eq!(live(&repo, "prod", "api").0, "prod");
    let first = viewer("staging", "edge");
    assert_eq!(viewer("prod", "prod-edge"), first);

    repo.ship(code("viewer", 2));
    let second = viewer("prod", "prod-edge");
    // A copy that is lost between the plan and the apply is made again.
    let pr = repo.review(code("viewer", 3));
    for key in repo.aws.keys("edge") {
        if key != first && key != second {
            repo.aws.delete("edge", &key);
        }
    }
    repo.apply(&repo.merge(pr)).success();
    let third = viewer("staging", "edge");
    let (mut job, lambda) = (repo.manual_job(), FakeS3::start().await);
    job.set("AWS_ENDPOINT_URL_LAMBDA", lambda.url());
    job.run(&["prune", "--grace-days=0", "--keep=0", "--yes"])
        .success();
    let mut needed = vec![second.clone(), third.clone()];
    needed.sort();
    for bucket in ["edge", "prod-edge"] {
        assert_eq!(repo.aws.keys(bucket), needed);
    }

    repo.aws.delete("prod-edge", &second);
    job.run(&["rollback", "--stack", "prod", "--yes"]).success();
    assert_eq!(viewer("prod", "prod-edge"), second);
    job.run(&["drift"]).success();
}
