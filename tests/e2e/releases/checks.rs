//! What the checks make of missing, late and misleading evidence.

use serde_json::json;

use super::{ALIAS_WRITE, CANARY, CONFIG, FAILS_A_FIFTH, GOOD, MAIN, Shop, assert_has};

#[tokio::test]
async fn what_cannot_be_read_stops_the_run_before_the_apply_or_takes_the_version_back() {
    let mut shop = Shop::deployed().await;
    let deployed = shop.team.aws.live_code("orders");
    shop.team.edit(CONFIG, "orders-5xx", "orders-5xz");
    shop.ship(GOOD)
        .1
        .exits(1)
        .says("There is no alarm `orders-5xz`");

    shop.team.edit(CONFIG, "orders-5xz", "orders-5xx");
    shop.merged();
    for (request, permission) in [
        ("GetMetricData", "cloudwatch:GetMetricData"),
        ("/invocations", "lambda:InvokeFunction"),
    ] {
        shop.fault(request, 1, json!("deny"));
        shop.team
            .apply()
            .exits(1)
            .says(&format!("allow {permission}"));
    }
    assert_eq!(shop.team.aws.live_code("orders"), deployed);

    shop.fault("GetMetricData", 3, json!("deny"));
    shop.team.apply().exits(5).says("cannot read the metrics");
    assert_eq!(shop.events(), ["invoked 2", "routed 1 2=0.1", "routed 1"]);

    // The version is sound, and the first of its two writes gets no reply.
    shop.fault(ALIAS_WRITE, 1, json!("lose reply"));
    shop.plan_and_apply(&["--release", "orders"]).success();
    assert_eq!(shop.events(), ["invoked 2", "routed 1 2=0.1", "routed 2"]);
}

#[tokio::test]
async fn no_traffic_is_not_health_and_late_errors_still_count_and_a_red_alarm_lets_a_fix_ship() {
    let mut shop = Shop::deployed().await;
    shop.set("calls_a_minute", json!(0));
    shop.set("red", json!(true));
    let (pr, run) = shop.ship(GOOD);
    run.success();
    let comment = shop.team.github.comment(pr);
    assert_has(
        &comment,
        "The alarm `orders-5xx` was red before, so it did not count.",
    );
    assert_has(&comment, "The canary had too little traffic to judge by");
    assert_eq!(shop.alias(), "2");

    shop.set("calls_a_minute", json!(1000));
    shop.set("red", json!(false));
    shop.set("late", json!(6));
    shop.ship(FAILS_A_FIFTH).1.exits(5).says("5 min: 0 calls");
    assert_eq!(shop.alias(), "2");
}

#[tokio::test]
async fn where_lambda_allows_no_canary_the_release_is_all_at_once_and_is_still_watched() {
    let mut shop = Shop::deployed().await;
    shop.set("red", json!("on errors"));
    let role = "name = \"orders-2\"\n  assume_role_policy = aws_iam_role.orders.assume_role_policy";
    shop.team.repo.write(
        "infra/role.tf",
        format!("resource \"aws_iam_role\" \"second\" {{\n  {role}\n}}\n"),
    );
    shop.team
        .edit(MAIN, "aws_iam_role.orders.arn", "aws_iam_role.second.arn");
    let (pr, run) = shop.ship(FAILS_A_FIFTH);
    run.exits(5).says("The alarm `orders-5xx` went off.");
    assert_has(
        &shop.team.github.comment(pr),
        "is all at once, with no canary, because its role",
    );
    assert_eq!(shop.events(), ["invoked 2", "routed 2", "routed 1"]);

    shop.set("red", json!(false));
    shop.set("provisioned", json!("FAILED"));
    shop.team.edit(CONFIG, CANARY, "");
    shop.ship(GOOD)
        .1
        .exits(5)
        .says("provisioned concurrency did not become ready");
    assert_eq!(shop.events(), ["invoked 3", "routed 3", "routed 1"]);
}
