//! What a plan demands of a release, and what its reviewer is told.

use super::{CANARY, CONFIG, GOOD, MAIN, Shop, assert_has};

#[tokio::test]
async fn a_release_that_cannot_work_fails_its_plan_and_one_that_was_not_shown_is_refused() {
    let mut shop = Shop::deployed().await;
    shop.code(GOOD);
    let warm = r#"resource "aws_lambda_provisioned_concurrency_config" "warm" {
  function_name                     = "orders"
  qualifier                         = aws_lambda_function.orders.version
  provisioned_concurrent_executions = 1
}
output "#;
    for (file, from, to, expected) in [
        (MAIN, "= true", "= false", "add `publish = true`"),
        (
            MAIN,
            ", routing_config]",
            "]",
            "add `lifecycle { ignore_changes = [function_version, routing_config] }`",
        ),
        (MAIN, "output ", warm, "would take the warm capacity"),
        (CONFIG, "\"live\"", "\"prod\"", "has no such alias"),
        ("order.json", "}", "", "is not JSON"),
    ] {
        let before = shop.team.repo.read(file);
        shop.team.edit(file, from, to);
        shop.team.by_hand(&["plan"]).exits(1).says(expected);
        shop.team.repo.write(file, before);
    }

    let trigger = r#"resource "aws_lambda_permission" "topic" {
  function_name = "orders"
  action        = "lambda:InvokeFunction"
  principal     = "sns.amazonaws.com"
}
"#;
    shop.team.repo.write("infra/trigger.tf", trigger);
    let pr = shop.team.review();
    assert_has(
        &shop.team.github.comment(pr),
        "`aws_lambda_permission.topic` names the function and not `live`",
    );
    shop.team.edit(CONFIG, CANARY, "");
    shop.team.merge(pr);
    shop.team
        .refuses("the release of `orders` is not the one that was reviewed");
}
