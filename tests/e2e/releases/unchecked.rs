//! Ways in which a version could get the traffic, or count as good, without having passed its checks.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::{
    ALARMS, ALIAS_WRITE, ALWAYS_FAILS, CANARY, CONFIG, FAILS_A_FIFTH, GOOD, MAIN, Shop, assert_has,
};

#[tokio::test]
async fn a_version_with_no_verdict_is_neither_released_by_a_rollback_nor_gone_back_to() {
    let mut shop = Shop::new().await;
    let billing =
        "[functions.billing]\nsource = 'billing'\nruntime = 'python3.13'\nstart_check = false\n";
    shop.team
        .edit(CONFIG, "[stacks.prod]", &format!("{billing}[stacks.prod]"));
    shop.team.edit(CONFIG, ALARMS, "");
    let resource =
        "resource \"terraform_data\" \"billing\" { input = var.lambda_artifacts.billing.key }";
    shop.team.repo.write("infra/billing.tf", resource);
    shop.team.repo.write("billing/app.py", "A = 1");
    shop.team.ship();

    shop.team.repo.write("billing/app.py", "A = 2");
    shop.code(FAILS_A_FIFTH);
    shop.merged();
    shop.fault("GetMetricData", 2, json!("stall before"));
    let mut apply = shop.stalled_apply();
    kill(Pid::from_raw(apply.id().cast_signed()), Signal::SIGINT).unwrap();
    apply.wait().unwrap();
    shop.events();
    shop.team
        .by_hand(&["rollback", "billing", "--yes"])
        .success();
    assert_eq!((shop.events(), shop.alias()), (vec![], "1".into()));

    shop.team.edit(CONFIG, CANARY, "");
    shop.code(FAILS_A_FIFTH);
    shop.merged();
    shop.fault(ALIAS_WRITE, 1, json!("stall after"));
    let mut apply = shop.stalled_apply();
    apply.kill().unwrap();
    apply.wait().unwrap();
    shop.team.github.complete_runs();
    shop.team.repo.run(&["recover", "--yes"]).success();
    shop.ship(ALWAYS_FAILS).1.exits(5);
    assert_eq!(shop.alias(), "3");
    shop.team
        .by_hand(&["rollback", "orders", "--yes"])
        .success();
    assert_eq!(shop.alias(), "1");
}

#[tokio::test]
async fn an_alias_that_terraform_makes_is_watched_and_never_starts_on_a_failed_version() {
    let mut shop = Shop::deployed().await;
    shop.set("red", json!("on errors"));
    shop.ship(ALWAYS_FAILS).1.exits(5);

    let main = shop.team.repo.read(MAIN);
    let renamed = main
        .replace("\"live\" {", "\"main\" {")
        .replace("alias.live", "alias.main");
    shop.team.repo.write(MAIN, &renamed);
    shop.team
        .by_hand(&["plan"])
        .exits(1)
        .says("`function_version = \"1\"`");
    let on_released = renamed.replace("aws_lambda_function.orders.version", "\"1\"");
    shop.team.repo.write(MAIN, on_released);
    shop.team.by_hand(&["plan"]).success();

    shop.team.repo.write(MAIN, main);
    shop.team
        .aws
        .boto("boto3.client('lambda').delete_alias(FunctionName='orders', Name='live')");
    let (pr, run) = shop.ship(FAILS_A_FIFTH);
    run.exits(5).says("The alarm `orders-5xx` went off.");
    assert_has(
        &shop.team.github.comment(pr),
        "that version is live before it is checked",
    );
    shop.plan_and_apply(&["--release", "orders"])
        .exits(3)
        .says("The alarm `orders-5xx` is red");
}

#[tokio::test]
async fn an_alias_that_has_fallen_behind_is_released_on_request() {
    let mut shop = Shop::new().await;
    let config = shop.team.repo.read(CONFIG);
    let (without_release, _) = config.split_once("[stacks.prod.release").unwrap();
    shop.team.repo.write(CONFIG, without_release);
    let trigger = r#"resource "aws_lambda_permission" "topic" {
  function_name = "orders"
  qualifier     = aws_lambda_function.orders.version
  action        = "lambda:InvokeFunction"
  principal     = "sns.amazonaws.com"
}"#;
    shop.team.repo.write("infra/trigger.tf", trigger);
    shop.team.ship();
    shop.ship(GOOD).1.success();
    shop.team
        .by_hand(&["plan", "--release", "orders"])
        .exits(2)
        .says("has no release");

    shop.team
        .repo
        .write(CONFIG, config.replace(ALARMS, "").replace(CANARY, ""));
    shop.merged();
    shop.team.apply().success();
    shop.plan_and_apply(&["--release", "orders"]).success();
    assert_eq!(shop.events(), ["invoked 2", "routed 2"]);

    shop.code(GOOD);
    let pr = shop.team.review();
    assert_has(
        &shop.team.github.comment(pr),
        "names the newest version and not `live`",
    );
}
