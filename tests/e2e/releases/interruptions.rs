//! A runner that dies or is cancelled, and another person at the same alias.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::{ALARMS, ALIAS_WRITE, CONFIG, GOOD, Shop};
use crate::support::sandbox::Run;

const LOG_WRITE: &str = "^PUT .*/releases/";

#[tokio::test]
async fn a_kill_at_any_write_leaves_a_reviewed_version_and_a_way_on() {
    let mut shop = Shop::deployed().await;
    shop.team.edit(CONFIG, ALARMS, "");
    shop.team.edit(CONFIG, "minutes = 5", "minutes = 1");
    shop.code(GOOD);
    shop.merged();
    // Between two writes nothing changes, so a kill after one is also a kill before the next.
    for (write, nth, when, left) in [
        (LOG_WRITE, 1, "stall after", "1"),
        (LOG_WRITE, 2, "stall after", "1"),
        (ALIAS_WRITE, 1, "stall before", "1"),
        (ALIAS_WRITE, 1, "stall after", "1 2=0.1"),
        (ALIAS_WRITE, 2, "stall before", "1 2=0.1"),
        (ALIAS_WRITE, 2, "stall after", "2"),
        (LOG_WRITE, 3, "stall after", "2"),
    ] {
        shop.fault(write, nth, json!(when));
        let mut apply = shop.stalled_apply();
        apply.kill().unwrap();
        apply.wait().unwrap();
        assert_eq!(shop.alias(), left, "{when} write {nth} of {write}");
        shop.team.github.complete_runs();
        if (write, nth, when) == (ALIAS_WRITE, 1, "stall after") {
            shop.team
                .repo
                .run(&["drift"])
                .exits(4)
                .says("with 10% of the calls going to version 2");
            shop.team.apply().exits(4).says("has an unfinished apply");
        }
        if write == ALIAS_WRITE || nth == 3 {
            shop.team.repo.run(&["recover", "--yes"]).success();
        }
        assert_eq!(shop.alias(), &left[..1]);
    }
    shop.team.apply().success();
    assert_eq!(shop.alias(), "2");
    shop.plan_is_empty();
}

#[tokio::test]
async fn a_cancel_clears_the_weights_and_another_persons_change_stands() {
    let mut shop = Shop::deployed().await;
    shop.ship(GOOD).1.success();
    shop.code(GOOD);
    shop.merged();
    shop.fault("GetMetricData", 2, json!("stall before"));
    let apply = shop.stalled_apply();
    assert_eq!(shop.alias(), "2 3=0.1");
    kill(Pid::from_raw(apply.id().cast_signed()), Signal::SIGINT).unwrap();
    Run::from(apply.wait_with_output().unwrap())
        .exits(1)
        .says("the release did not finish");
    assert_eq!(shop.alias(), "2");

    // Someone goes back to version 1 between this run's last read and its call forward.
    shop.fault(ALIAS_WRITE, 2, json!({"FunctionVersion": "1"}));
    shop.team
        .apply()
        .exits(5)
        .says("someone else has moved `orders:live`");
    assert_eq!(shop.alias(), "1");

    let route = "boto3.client('lambda').update_alias(FunctionName='orders', Name='live', FunctionVersion='1', RoutingConfig={'AdditionalVersionWeights': ";
    shop.team.aws.boto(&format!("{route}{{'2': 0.5}}}})"));
    shop.plan_and_apply(&["--release", "orders"])
        .exits(3)
        .says("of the calls going to version 2");
    shop.team.aws.boto(&format!("{route}{{}}}})"));
    shop.plan_and_apply(&["--release", "orders"]).success();
    assert_eq!(shop.alias(), "3");
}
