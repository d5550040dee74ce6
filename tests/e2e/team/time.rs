//! No run takes a stack back to an older commit.

use serde_json::json;

use super::shop::{self, code, file, live, resource};
use crate::rig::Repository;
use crate::support::github::Fault;
use crate::support::sandbox::Sandbox;

#[tokio::test]
async fn a_destroy_that_was_reverted_is_not_run_later() {
    let repo = shop::deployed().await;
    let destroy = repo.review(file("infra/table.tf", ""));
    let cancelled = repo.merge(destroy);
    let revert = repo.revert(&cancelled);
    repo.plan(revert).success();
    let job = repo.push_job(&repo.merge(revert));
    job.run(&["apply"]).success();
    assert_eq!(job.outputs()["outcome"], "unchanged");

    let job = repo.push_job(&cancelled);
    (job.run(&["apply"]).exits(3))
        .says("superseded")
        .says(&format!("#{revert}"))
        .never_says("--plan-id");
    assert_eq!(job.outputs()["outcome"], "superseded");
    assert_eq!(repo.inputs("prod")["table"], "small");
    let comment = repo.github.comment(destroy);
    assert!(
        comment.contains(&format!("#{revert}")) && !comment.contains("Destroys"),
        "{comment}"
    );

    let history = job.run(&["history", "--json"]).success().json();
    assert_eq!(history["history"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_revert_counts_also_where_an_unchanged_stack_is_skipped_and_gets_no_comment() {
    let repo = shop::deployed().await;
    let config = format!(
        "skip_unchanged = true\ncomments = \"one\"\n{}",
        shop::CONFIG
    );
    repo.ship(file("lambdaseal.toml", &config));
    let destroy = repo.review(file("infra/table.tf", ""));
    let cancelled = repo.merge(destroy);
    let revert = repo.revert(&cancelled);
    repo.plan(revert).success();
    let comment = repo.github.comment(revert);
    assert!(comment.contains("not yet applied"), "{comment}");

    repo.apply(&repo.merge(revert)).success();
    repo.apply(&cancelled).exits(3).says("superseded");
    assert_eq!(repo.inputs("prod")["table"], "small");
}

#[tokio::test]
async fn the_older_of_two_waiting_runs_is_superseded_if_it_goes_last() {
    let repo = shop::deployed().await;
    let pulls = ["orders", "billing"].map(|function| repo.review(code(function, "new")));
    let [older, newer] = pulls.map(|pr| repo.merge(pr));
    repo.apply(&newer).success();
    let deployed = repo.inputs("prod");
    repo.apply(&older)
        .exits(3)
        .says("superseded")
        .never_says("--plan-id");
    assert_eq!(repo.inputs("prod"), deployed);
    assert!(repo.github.comment(pulls[0]).contains("**Applied**"));
}

#[tokio::test]
async fn an_id_that_was_offered_for_an_older_commit_is_superseded() {
    let repo = shop::deployed().await;
    let orders = live(&repo, "orders");
    let direct = repo.push_to_main(code("orders", "unreviewed"));
    let job = repo.push_job(&direct);
    job.run(&["apply"]).exits(3);
    let revert = repo.revert(&direct);
    repo.plan(revert).success();
    repo.apply(&repo.merge(revert)).success();

    let id = &job.outputs()["plan-id"];
    repo.manual_job()
        .run(&["apply", "--plan-id", id])
        .exits(3)
        .says("superseded");
    assert_eq!(live(&repo, "orders"), orders);
}

#[tokio::test]
async fn without_a_token_git_tells_the_order() {
    let repo = shop::deployed().await;
    let old = repo.main();
    repo.ship(file("infra/table.tf", &resource("table", "large")));
    let clone = repo.checkout(&repo.main());
    clone.tool("git", &["fetch", "-q", "--unshallow", "origin", "main"]);
    clone.tool("git", &["checkout", "-q", &old]);
    clone.run(&["apply"]).exits(3).says("superseded");
}

#[tokio::test]
async fn a_revert_that_has_no_plan_still_stops_the_reverted_merge() {
    for also_changes_code in [false, true] {
        let repo = shop::deployed().await;
        let cancelled = repo.merge(repo.review(file("infra/table.tf", "")));
        let revert = repo.push_to_main(|tree| {
            tree.write("infra/table.tf", resource("table", "small"));
            if also_changes_code {
                code("mail", "unreviewed")(tree);
            }
        });
        let job = repo.push_job(&revert);
        job.run(&["apply"]).exits(3);
        (repo.apply(&cancelled).exits(3))
            .says("superseded")
            .says(&revert[..7])
            .never_says("--plan-id");

        let id = &job.outputs()["plan-id"];
        let by_hand = repo.manual_job();
        by_hand.run(&["apply", "--plan-id", id]).success();
        repo.apply(&cancelled).exits(3).says("superseded");
        assert_eq!(repo.inputs("prod")["table"], "small");
    }
}

#[tokio::test]
async fn a_refused_push_that_takes_nothing_back_lets_the_merge_before_it_apply() {
    let repo = shop::deployed().await;
    let late = repo.merge(repo.review(file("infra/table.tf", &resource("table", "large"))));
    let direct = repo.push_to_main(code("mail", "unreviewed"));
    repo.apply(&direct).exits(3);
    repo.apply(&late).success();
    assert_eq!(repo.inputs("prod")["table"], "large");
}

#[tokio::test]
async fn a_plan_that_waits_for_approval_is_superseded_by_a_merged_revert_alone() {
    for settings in ["", "skip_unchanged = true"] {
        let repo = Repository::new().await;
        let plan = |job: Sandbox| {
            job.run(&["plan"]).success();
            job.outputs().get("plan-id").cloned().unwrap_or_default()
        };
        let approve = |sha: &str, id: &str, flags: &[&str]| {
            let args = [&["apply", "--plan-id", id], flags].concat();
            repo.push_job(sha).run(&args)
        };
        let first = repo.push_to_main(|tree| {
            shop::write(&repo, tree, ".");
            let gated = shop::CONFIG.replace("\"infra\"", "'infra'\nenvironment = 'live'");
            tree.write("lambdaseal.toml", format!("{settings}{gated}"));
        });
        approve(&first, &plan(repo.push_job(&first)), &[]).success();
        let destroy = repo.push_to_main(file("infra/table.tf", ""));
        let waiting = plan(repo.push_job(&destroy));

        let revert = repo.revert(&destroy);
        plan(repo.checkout(&repo.github.head(revert)));
        approve(&destroy, &waiting, &["--dry-run"]).success();

        plan(repo.push_job(&repo.merge(revert)));
        approve(&destroy, &waiting, &[]).exits(3).says("superseded");
        assert_eq!(repo.inputs("prod")["table"], "small");
    }
}

#[tokio::test]
async fn a_hotfix_from_a_branch_does_not_open_the_way_for_older_runs() {
    let repo = shop::deployed().await;
    let hotfix = repo.github.head(repo.open(code("mail", "hotfix")));
    let cancelled = repo.merge(repo.review(file("infra/table.tf", "")));
    let revert = repo.revert(&cancelled);
    repo.plan(revert).success();
    repo.apply(&repo.merge(revert)).success();

    let mut job = repo.checkout(&hotfix);
    repo.github.on_workflow_dispatch(&mut job, &hotfix);
    job.run(&["plan"]).success();
    let id = job.outputs()["plan-id"].clone();
    job.run(&["apply", "--plan-id", &id]).success();
    repo.apply(&cancelled).exits(3).says("superseded");
}

#[tokio::test]
async fn the_commit_that_counts_is_the_one_that_the_job_checked_out() {
    let repo = shop::deployed().await;
    let old = repo.main();
    let (_, new) = repo.ship(file("infra/table.tf", &resource("table", "large")));
    let mut job = repo.checkout(&old);
    repo.github.on_workflow_dispatch(&mut job, &new);
    job.run(&["apply"]).exits(3).says("superseded");
}

#[tokio::test]
async fn a_plan_made_after_the_merge_is_one_of_the_checkout() {
    let repo = shop::deployed().await;
    let pr = repo.open(file("infra/table.tf", &resource("table", "large")));
    let sha = repo.merge(pr);
    let job = repo.manual_job();
    job.run(&["plan", "--pr", &pr.to_string()]).success();
    let id = job.outputs()["plan-id"].clone();
    job.run(&["apply", "--plan-id", &id]).success();
    let history = repo.aws.get("artifacts", "_history/prod/00000004.json");
    let entry: serde_json::Value = serde_json::from_slice(&history).unwrap();
    assert_eq!(entry["progress"]["settled"]["commit"], sha);
}

#[tokio::test]
async fn a_plan_fails_if_github_cannot_say_whether_its_pull_request_is_merged() {
    let repo = shop::deployed().await;
    let pr = repo.open(file("infra/table.tf", ""));
    let records = || repo.aws.keys("artifacts");
    let before = records();
    let fault = Fault::Refuse(403, "Resource not accessible by integration");
    (repo.github).fail("GET", &format!("pulls/{pr}"), fault, usize::MAX);
    (repo.plan(pr).exits(1)).says(&format!("read pull request #{pr}"));
    assert_eq!(records(), before);
}

#[tokio::test]
async fn a_reviewed_revert_stops_the_reverted_merge_though_its_own_run_is_refused() {
    let repo = shop::deployed().await;
    let cancelled = repo.merge(repo.review(file("infra/table.tf", "")));
    let revert = repo.revert(&cancelled);
    repo.plan(revert).success();
    repo.push_to_main(code("mail", "unreviewed"));
    repo.apply(&repo.merge(revert)).exits(3);
    repo.apply(&cancelled).exits(3).says("superseded");
    assert_eq!(repo.inputs("prod")["table"], "small");
}

/// Merges a change to `orders` whose apply fails while `BROKEN` is set, before it changes the code.
/// Returns its commit and its plan's id.
fn failed_apply(repo: &Repository) -> (String, String) {
    let guard = "resource \"terraform_data\" \"guard\" {\n  provisioner \"local-exec\" {\n    \
                 when = destroy\n    command = \"test -z \\\"$BROKEN\\\"\"\n  }\n  \
                 input = \"x\"\n  triggers_replace = var.lambda_artifacts.orders.key\n}\n";
    repo.ship(|tree| {
        tree.write("infra/guard.tf", guard);
        let waiting = "  depends_on = [terraform_data.guard]\n  input ";
        let functions = tree.read("infra/functions.tf");
        tree.write("infra/functions.tf", functions.replace("  input ", waiting));
    });
    let pr = repo.open(code("orders", "new"));
    let job = repo.pull_job(pr);
    job.run(&["plan"]).success();
    let sha = repo.merge(pr);
    let mut broken = repo.push_job(&sha);
    broken.set("BROKEN", "1").run(&["apply"]).exits(1);
    (sha, job.outputs()["plan-id"].clone())
}

#[tokio::test]
async fn a_failed_apply_is_not_resumed_after_its_revert() {
    let repo = shop::deployed().await;
    let orders = live(&repo, "orders");
    let (sha, id) = failed_apply(&repo);
    let revert = repo.revert(&sha);
    repo.plan(revert).success();
    repo.apply(&repo.merge(revert)).success();

    let job = repo.manual_job();
    // The revert's apply covered both merges.
    (job.run(&["apply", "--plan-id", &id]).exits(3)).says("An apply that covered it");
    assert_eq!(live(&repo, "orders"), orders);
}

#[tokio::test]
async fn an_apply_that_is_resumed_twice_from_a_newer_commit_settles_only_its_own() {
    let repo = shop::deployed().await;
    let billing = live(&repo, "billing");
    let [waiting, next] = ["billing", "mail"].map(|function| repo.review(code(function, "new")));
    let (_, id) = failed_apply(&repo);
    repo.merge(waiting);
    let (mut job, resume) = (repo.manual_job(), ["apply", "--plan-id", &id]);
    job.set("BROKEN", "1").run(&resume).exits(1);
    job.set("BROKEN", "").run(&resume).success();

    repo.apply(&repo.merge(next)).success();
    assert_ne!(live(&repo, "billing"), billing);
}

#[tokio::test]
async fn a_hotfix_that_github_has_never_seen_does_not_open_the_way_for_older_runs() {
    let repo = shop::deployed().await;
    let old = repo.main();
    let laptop = repo.checkout(&old);
    repo.ship(file("README.md", "Words."));
    code("mail", "hotfix")(&laptop);
    laptop.commit();
    let planned = laptop.run(&["plan", "--json"]).success().json();
    let id = planned["plans"]["prod"]["plan_id"].as_str().unwrap();
    laptop.run(&["apply", "--plan-id", id]).success();
    repo.apply(&old).exits(3).says("superseded");
}

#[tokio::test]
async fn an_older_id_is_superseded_also_if_it_puts_live_code_back() {
    let repo = shop::deployed().await;
    let reverted = repo.push_to_main(code("orders", "reverted"));
    let job = repo.manual_job();
    job.run(&["plan"]).success();
    // What `drift` records where `mail` also runs other code than its state says.
    let mut record = shop::record(&repo, &job.outputs()["plan-id"]);
    let restore = json!({"function": "mail", "artifact": "mail", "live": "0".repeat(64)});
    record["restores"] = json!([restore]);
    let id = shop::store_record(&repo, &record);
    repo.apply(&repo.merge(repo.revert(&reverted))).success();

    let job = repo.manual_job();
    (job.run(&["apply", "--plan-id", &id]).exits(3)).says("superseded");
}

#[tokio::test]
async fn a_history_that_the_release_wrote_supersedes_older_runs() {
    let repo = shop::deployed().await;
    let old = repo.main();
    let (pr, new) = repo.ship(file("infra/table.tf", &resource("table", "large")));
    shop::downgrade_history(&repo);
    (repo.apply(&old).exits(3))
        .says("superseded")
        .says(&format!("#{pr}"))
        .never_says("--plan-id");
    repo.apply(&new).success();
}
