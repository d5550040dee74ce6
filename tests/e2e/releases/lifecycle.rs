//! A team's ordinary days: good and bad versions, rollbacks, promotion and pruning.

use serde_json::json;

use super::{ALARMS, ALWAYS_FAILS, CANARY, CONFIG, FAILS_A_FIFTH, GOOD, MAIN, Shop, assert_has};
use crate::gate::team::BUCKET;
use crate::rig;

#[tokio::test]
async fn a_bad_version_never_gets_the_traffic_and_its_fix_does() {
    let mut shop = Shop::deployed().await;
    let (pr, run) = shop.ship(GOOD);
    run.success().says("Watching version 2 of `orders`");
    assert_eq!(shop.events(), ["invoked 2", "routed 1 2=0.1", "routed 2"]);
    let comment = shop.team.github.comment(pr);
    assert_has(
        &comment,
        "It gets 10% of the calls of `live` for 5 minutes, and then all of them.",
    );
    assert_has(
        &comment,
        "`live` now serves version 2 of `orders`. It answered its smoke event.",
    );
    shop.plan_is_empty();

    let secret = "environment {\n variables = { KEY = \"hunter2-hunter2\" }\n }\n publish";
    shop.team.edit(MAIN, "publish", secret);
    let (pr, run) =
        shop.ship("import os; print('logged', os.environ['KEY']); raise ValueError('oops')");
    let run = run.exits(5).says("logged (sensitive value)").says("oops");
    assert!(
        !run.log()
            .split("smoke event")
            .skip(1)
            .any(|rest| rest.contains("hunter2"))
    );
    assert_eq!(
        (shop.events(), shop.alias()),
        (vec!["invoked 3".into()], "2".into())
    );
    assert_eq!(shop.team.repo.outputs()["outcome"], "unhealthy");
    let comment = shop.team.github.comment(pr);
    let (outcome, _plan) = comment.split_once("<details").unwrap();
    assert_has(outcome, "Release failed");
    assert_has(outcome, "`orders:live` serves version 2.");
    assert!(!outcome.contains("oops") && !shop.team.repo.summary().contains("oops"));
    shop.plan_is_empty();
    shop.team
        .apply()
        .exits(5)
        .says("the release of `orders` failed");

    shop.team.repo.write("README.md", "Unrelated");
    shop.merged();
    shop.team
        .apply()
        .success()
        .says("`orders:live` serves version 2.");
    assert_eq!(shop.events(), [""; 0]);

    shop.ship(FAILS_A_FIFTH)
        .1
        .exits(5)
        .says("and the old version 0 of");
    assert_eq!(shop.events(), ["invoked 4", "routed 2 4=0.1", "routed 2"]);
    shop.plan_is_empty();
    shop.team.edit(MAIN, "= 50", "= 60");
    shop.merged();
    shop.team.apply().success();
    assert_eq!(shop.events(), [""; 0]);
    let status = shop.team.by_hand(&["status", "--json"]).success().json();
    let status = &status["stacks"]["prod"];
    assert_eq!(status["unreleased"], json!({"orders": "failed"}));
    assert_eq!(
        status["aliases"][0]["sha256"],
        status["artifacts"]["orders"]["sha256"]
    );
    assert_ne!(
        status["aliases"][0]["sha256"],
        status["aliases"][0]["applied"]
    );
    shop.team
        .by_hand(&["drift"])
        .exits(4)
        .says("Applied but not released");

    shop.ship(GOOD).1.success();
    assert_eq!(shop.events(), ["invoked 5", "routed 2 5=0.1", "routed 5"]);
    shop.plan_is_empty();
}

#[tokio::test]
async fn a_rollback_is_one_call_and_holds_as_a_pin_and_prune_keeps_what_it_needs() {
    let mut shop = Shop::new().await;
    shop.team.edit(CONFIG, CANARY, "");
    shop.team.edit(CONFIG, ALARMS, "");
    shop.team.ship();
    shop.ship(ALWAYS_FAILS).1.exits(5);
    let failed_key = shop.team.artifact("orders", "key");
    shop.ship(GOOD).1.success();
    shop.team.edit(MAIN, "128", "256");
    let (bad, run) = shop.ship(GOOD);
    run.success();
    shop.events();

    let path = shop.team.repo.env["PATH"].clone();
    shop.team.repo.set("PATH", "/usr/bin");
    shop.team
        .by_hand(&["rollback"])
        .success()
        .says("would go from version 4 back to version 3");
    assert_eq!(shop.events(), [""; 0]);
    shop.team.by_hand(&["rollback", "--yes"]).success();
    assert_eq!(shop.events(), ["routed 3"]);
    assert_has(&shop.team.github.comment(bad), "Rolled back");
    shop.team
        .by_hand(&["history"])
        .success()
        .says("rolled_back");
    shop.team.repo.set("PATH", path);
    shop.plan_is_empty();
    shop.team
        .by_hand(&["drift"])
        .success()
        .says("Kept on older code");

    let (pr, run) = shop.ship(GOOD);
    run.success()
        .says("was not released, because its alias is pinned");
    assert_has(
        &shop.team.github.comment(pr),
        "add the label `lambdaseal:unpin`",
    );
    shop.team
        .by_hand(&["rollback", "orders", "--yes"])
        .success();
    assert_eq!(shop.events(), ["routed 1"]);
    shop.team
        .by_hand(&["rollback", "--yes"])
        .exits(1)
        .says("no earlier released version");

    shop.code(GOOD);
    let pr = shop.team.open();
    shop.team.github.add_label(pr, "lambdaseal:unpin");
    shop.team.repo.run(&["plan"]).success();
    shop.team.merge(pr);
    shop.team.apply().success();
    assert_eq!(shop.events(), ["invoked 6", "routed 6"]);

    shop.team.aws.boto(
        "aws = boto3.client('lambda')
aws.create_alias(FunctionName='orders', Name='stable', FunctionVersion='3')
aws.add_permission(FunctionName='orders', Qualifier='4', StatementId='s', Action='lambda:InvokeFunction', Principal='sns.amazonaws.com')",
    );
    let prune = ["prune", "--grace-days", "0", "--keep", "0", "--yes"];
    let versions = "print(*[v['Version'] for v in boto3.client('lambda').list_versions_by_function(FunctionName='orders')['Versions']])";
    shop.team.by_hand(&prune).success();
    assert!(shop.team.aws.keys(BUCKET).contains(&failed_key));
    shop.team
        .by_hand(&[&prune[..], &["--versions"]].concat())
        .success();
    assert_eq!(shop.team.aws.boto(versions), "$LATEST 1 3 4 6");
    assert!(!shop.team.aws.keys(BUCKET).contains(&failed_key));
}

#[tokio::test]
async fn a_rollback_that_waited_for_approval_moves_the_alias_only_as_it_showed() {
    let mut shop = Shop::new().await;
    shop.team.edit(CONFIG, CANARY, "");
    shop.team.edit(CONFIG, ALARMS, "");
    shop.team.ship();
    shop.ship(GOOD).1.success();
    let show = |shop: &mut Shop| {
        let shown = shop.team.by_hand(&["rollback", "--json"]).success().json();
        assert_eq!(shown["has_changes"], true);
        let id = shown["move_id"].as_str().unwrap().to_owned();
        assert_eq!(shop.team.repo.outputs()["move-id"], id);
        id
    };
    let before_the_fix = show(&mut shop);
    shop.ship(GOOD).1.success();
    shop.events();

    let late = ["rollback", "--yes", "--move-id", &before_the_fix];
    shop.team.by_hand(&late).exits(3).says("no longer move");
    assert_eq!(shop.events(), [""; 0]);

    let fresh = show(&mut shop);
    let approved = ["rollback", "--yes", "--move-id", &fresh];
    shop.team.by_hand(&approved).success();
    assert_eq!(shop.events(), ["routed 2"]);
    // A job that is run again must not go further back.
    shop.team.by_hand(&approved).exits(3);
    assert_eq!(shop.events(), [""; 0]);
}

#[tokio::test]
async fn without_an_alias_a_failure_holds_back_later_stacks_and_names_the_rollback() {
    let mut shop = Shop::new().await;
    for setting in [CANARY, ALARMS] {
        shop.team.edit(CONFIG, setting, "");
    }
    let later = "[stacks.later]\ndir = 'later'\npromote_from = 'prod'";
    shop.team.edit(CONFIG, "alias = \"live\"", later);
    let main = shop.team.repo.read(MAIN);
    let function = main
        .split("resource \"aws_lambda_alias\"")
        .next()
        .unwrap()
        .replace("\"orders\"\n", "\"later\"\n");
    shop.team.repo.write(
        "later/main.tf",
        function + rig::PROVIDER + &rig::backend(BUCKET, "later.tfstate"),
    );
    shop.team.ship();
    let good = shop.team.aws.live_code("later");

    let (pr, run) = shop.ship(ALWAYS_FAILS);
    run.exits(5)
        .says("lambdaseal rollback orders --stack prod --yes")
        .says("`later` was not applied");
    assert_has(
        &shop.team.github.comments(pr)[0].body,
        "has no alias, so the new version is live",
    );

    shop.team.repo.write("README.md", "Unrelated");
    shop.merged();
    // The alias has no part in the release, and so has stayed where Terraform made it.
    shop.team
        .apply()
        .exits(3)
        .says("`orders:live` serves version 1. Version 1 has the code");
    shop.plan_and_apply(&["--stack", "later"]).success();
    assert_eq!(shop.team.aws.live_code("later"), good);

    shop.team
        .by_hand(&["rollback", "orders", "--stack", "prod", "--yes"])
        .success();
    assert_eq!(shop.team.aws.live_code("orders"), good);

    // A stack that builds its own code has no source to hold it back.
    shop.team
        .edit(CONFIG, "promote_from = 'prod'", "after = ['prod']");
    shop.plan_and_apply(&["--stack", "later"])
        .exits(3)
        .says("has failed its release on `prod`");
    assert_eq!(shop.team.aws.live_code("later"), good);
}
