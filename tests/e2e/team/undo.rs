//! `rollback` and the rules of pins: on a plain stack, with skipping, and in an environment.

use std::fs;

use super::kinds::{Kind, Shop, on_each_kind, plan_and_apply};
use super::shop::{self, code, file, live, resource};
use crate::rig::Repository;

on_each_kind![
    a_pin_holds_until_a_revert_or_the_label,
    a_hotfix_that_was_sent_ahead_by_its_hash_is_reverted_with_main,
    a_renamed_function_takes_a_zip_that_is_stored_under_its_old_name,
];

fn has_module(repo: &Repository, function: &str, module: &str) -> bool {
    let file = format!("{module}.py");
    repo.file_in_zip(&live(repo, function), &file).is_some()
}

async fn a_pin_holds_until_a_revert_or_the_label(kind: Kind) {
    let shop = Shop::deployed(kind).await;
    let (good, billing) = (live(&shop, "orders"), live(&shop, "billing"));
    let bad = shop.release(|tree| {
        code("orders", "bad")(tree);
        code("billing", "bad")(tree);
    });
    shop.roll_back(&[]).success();
    assert_eq!(
        [live(&shop, "orders"), live(&shop, "billing")],
        [&*good, &billing]
    );
    let comment = shop.github.comment(bad);
    assert!(comment.contains("**Rolled back**"), "{comment}");

    let bump = shop.review(code("orders", "bump"));
    let comment = shop.github.comment(bump);
    shop.deploy(bump);
    if kind != Kind::Environment {
        let outcome = shop.github.comment(bump);
        assert!(
            outcome.contains("The change to `orders` was not deployed"),
            "{outcome}"
        );
    }
    assert_eq!(live(&shop, "orders"), good);
    let top: String = comment.lines().take(14).collect();
    assert!(
        top.contains("This change to `orders` is not deployed"),
        "{comment}"
    );
    assert!(top.contains("`lambdaseal:unpin`"), "{comment}");

    // The label ends the pin of what its pull request changes, and no other.
    let fix = shop.open(code("billing", "fix"));
    shop.github.add_label(fix, "lambdaseal:unpin");
    shop.plan(fix).success();
    shop.deploy(fix);
    assert!(has_module(&shop, "billing", "fix"));
    assert_eq!(live(&shop, "orders"), good);

    shop.release(|tree| {
        for module in ["orders/bad.py", "orders/bump.py"] {
            fs::remove_file(tree.path(module)).unwrap();
        }
    });
    shop.release(code("orders", "bad"));
    assert!(has_module(&shop, "orders", "bad"));
}

async fn each_rollback_goes_further_back_whatever_main_holds(kind: Kind) {
    let shop = Shop::deployed(kind).await;
    let first = live(&shop, "orders");
    let older = shop.release(code("orders", "older"));
    let second = live(&shop, "orders");
    let newer = shop.release(|tree| {
        code("orders", "newer")(tree);
        shop::table("renamed")(tree);
    });
    shop.push_to_main(|tree| {
        let with_variable = "\"infra\"\nvars = { size = 1 }";
        tree.write(
            "lambdaseal.toml",
            shop.config.replace("\"infra\"", with_variable),
        );
        tree.write("infra/size.tf", "variable \"size\" {}\n");
        fs::remove_dir_all(tree.path("orders")).unwrap();
    });

    let before = shop.inputs("prod");
    (shop.manual_job().run(&["rollback"]).success())
        .says(&format!("(#{newer}, deployed on 20"))
        .says(&format!("(#{older}, deployed on 20"))
        .says("stay as they are: `terraform_data.table.input`.");
    assert_eq!(shop.inputs("prod"), before);

    shop.roll_back(&["orders"]).success();
    assert_eq!(live(&shop, "orders"), second);
    shop.roll_back(&[]).success();
    assert_eq!(live(&shop, "orders"), first);
    shop.roll_back(&[]).exits(1).says("no earlier code");
    assert_eq!(shop.inputs("prod")["table"], "renamed");
}

#[tokio::test]
async fn each_rollback_goes_further_back_on_a_plain_stack() {
    each_rollback_goes_further_back_whatever_main_holds(Kind::Plain).await;
}

#[tokio::test]
async fn each_rollback_goes_further_back_in_an_environment_with_skipping() {
    each_rollback_goes_further_back_whatever_main_holds(Kind::EnvironmentAndSkipping).await;
}

#[tokio::test]
async fn a_rollback_that_fails_halfway_keeps_the_bad_code_out() {
    let shop = Shop::deployed(Kind::Plain).await;
    let alias = r#"
resource "terraform_data" "alias" {
  triggers_replace = terraform_data.function["orders"].output
  provisioner "local-exec" { command = "test -z \"$BROKEN\"" }
}"#;
    let oldest = live(&shop, "orders");
    shop.release(|tree| {
        code("orders", "good")(tree);
        tree.write("infra/alias.tf", alias);
    });
    let good = live(&shop, "orders");
    shop.release(code("orders", "bad"));
    shop.manual_job()
        .set("BROKEN", "1")
        .run(&["rollback", "--yes"])
        .exits(1);
    assert_eq!(live(&shop, "orders"), good);

    shop.manual_job()
        .run(&["rollback"])
        .never_says(&oldest[7..14])
        .says(&good[7..14]);
    shop.release(shop::file("README.md", "Words.\n"));
    assert_eq!(live(&shop, "orders"), good);
}

#[tokio::test]
async fn a_revert_with_no_pull_request_ends_the_pin_of_an_environment() {
    let shop = Shop::deployed(Kind::Environment).await;
    shop.release(code("orders", "bad"));
    shop.roll_back(&[]).success();
    shop.push_to_main(|tree| drop(tree.tool("git", &["rm", "-q", "orders/bad.py"])));
    plan_and_apply(&shop, &[]);
    shop.release(code("orders", "fix"));
    assert!(has_module(&shop, "orders", "fix"));
}

#[tokio::test]
async fn a_rollback_that_would_do_more_stops_with_an_id() {
    let shop = Shop::deployed(Kind::Plain).await;
    let good = live(&shop, "orders");
    let bad = shop.release(code("orders", "bad"));
    shop.change_by_hand("prod", "terraform_data.function[\"orders\"]", "by hand");
    shop.roll_back(&["order"])
        .exits(2)
        .says("did you mean `orders`?");

    let job = shop.manual_job();
    let stopped = job.run(&["rollback", "--yes"]).exits(3);
    let id = &job.outputs()["plan-id"];
    stopped
        .says("would do more")
        .says(&format!("--plan-id {id}"));
    assert_eq!(live(&shop, "orders"), "by hand");
    job.run(&["apply", "--plan-id", id]).success();
    assert_eq!(live(&shop, "orders"), good);
    assert!(shop.github.comment(bad).contains("**Rolled back**"));

    // Once the pin has ended, the merge would deploy what its plan did not show.
    let kept_out = shop.review(code("orders", "bump"));
    assert_eq!(shop::state(&shop, kept_out), "success");
    plan_and_apply(&shop, &["--unpin", "orders"]);
    assert_eq!(shop::state(&shop, kept_out), "failure");
}

async fn a_hotfix_that_was_sent_ahead_by_its_hash_is_reverted_with_main(kind: Kind) {
    let repo = Repository::new().await;
    let stacks = "[stacks.staging]\ndir = 'staging'\n[stacks.prod]\npromote_from = 'staging'";
    let reach_staging = |pr| {
        let sha = repo.merge(pr);
        repo.push_job(&sha)
            .run(&["apply", "--stack", "staging"])
            .success();
        sha
    };
    let first = repo.review(|tree| {
        shop::write(&repo, tree, ".");
        tree.write(
            "lambdaseal.toml",
            kind.configure(&shop::CONFIG.replace("[stacks.prod]", stacks)),
        );
        tree.write(
            "staging/main.tf",
            repo.backend("staging") + &tree.read("infra/functions.tf"),
        );
    });
    reach_staging(first);
    plan_and_apply(&repo, &["--stack", "prod"]);
    let before = live(&repo, "orders");
    let hotfix = reach_staging(repo.review(code("orders", "hotfix")));
    let key = repo.inputs("staging")["function.orders"].clone();
    let pin = format!("orders={}", key.as_str().unwrap());
    plan_and_apply(&repo, &["--stack", "prod", "--pin", &pin]);
    assert!(has_module(&repo, "orders", "hotfix"));

    reach_staging(shop::revert(&repo, &hotfix));
    plan_and_apply(&repo, &["--stack", "prod"]);
    assert_eq!(live(&repo, "orders"), before);
}

async fn a_renamed_function_takes_a_zip_that_is_stored_under_its_old_name(kind: Kind) {
    let shop = Shop::deployed(kind).await;
    let old = live(&shop, "mail");
    shop.release(|tree| {
        let config = shop.config.replace("functions.mail", "functions.post");
        tree.write("lambdaseal.toml", config);
        let functions = tree.read("infra/functions.tf").replace("mail", "post");
        tree.write("infra/functions.tf", functions);
        file("infra/other.tf", &resource("other", "new"))(tree);
        code("mail", "bad")(tree);
    });
    plan_and_apply(&shop, &["--pin", &format!("post={}", &old[..12])]);
    assert_eq!(live(&shop, "post"), old.replace("mail/", "post/"));
    assert!(!has_module(&shop, "post", "bad"));
}

#[tokio::test]
async fn a_config_on_main_that_does_not_load_stops_all_but_a_rollback() {
    let shop = Shop::deployed(Kind::Environment).await;
    let good = live(&shop, "orders");
    shop.release(code("orders", "bad"));
    let deployed = shop.main();
    shop.push_to_main(shop::table("large"));
    let other = shop.manual_job();
    other.run(&["plan"]).success();
    shop.push_to_main(file("lambdaseal.toml", "<<<<<<< HEAD"));
    let apply = |id: &str| shop.manual_job().run(&["apply", "--plan-id", id]);
    apply(&other.outputs()["plan-id"])
        .exits(2)
        .says("lambdaseal.toml");

    let job = shop.manual_job();
    job.run(&["rollback"]).success().says("does not load");
    apply(&job.outputs()["plan-id"]).success();
    assert_eq!(live(&shop, "orders"), good);
    assert_eq!(shop.inputs("prod")["table"], "small");
    let history = shop.checkout(&deployed).run(&["history", "--json"]).json();
    assert_eq!(history["history"][0]["checkout"], deployed);
}
