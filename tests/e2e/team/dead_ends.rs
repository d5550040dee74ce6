//! From any state, a plan at the branch's head and its id bring the stack to that commit.

use super::kinds::{Kind, Shop, on_each_kind};
use super::shop::{self, applies, code, file, live, table};
use crate::rig::Repository;

/// The service with each of the settings that change how a run goes, at the commit that has them.
async fn with_each_setting() -> Vec<Repository> {
    let gated = shop::CONFIG.replace("\"infra\"", "'infra'\nenvironment = 'live'");
    let mut all = Vec::new();
    for config in [
        shop::CONFIG.to_owned(),
        format!("skip_unchanged = true\n{}", shop::CONFIG),
        gated,
    ] {
        let repo = Repository::new().await;
        repo.push_to_main(|tree| {
            shop::write(&repo, tree, ".");
            tree.write("lambdaseal.toml", config);
        });
        apply_head(&repo);
        all.push(repo);
    }
    all
}

#[track_caller]
fn apply_head(repo: &Repository) {
    let job = repo.push_job(&repo.main());
    job.run(&["plan"]).success();
    job.run(&["apply", "--plan-id", &job.outputs()["plan-id"]])
        .success();
}

#[tokio::test]
async fn main_can_be_pushed_back_over_an_applied_merge() {
    for repo in with_each_setting().await {
        let old = repo.main();
        repo.merge(repo.review(table("large")));
        apply_head(&repo);
        repo.git(&["update-ref", "refs/heads/main", &old]);
        repo.git(&["push", "-q", "-f", "origin", "main"]);

        apply_head(&repo);
        assert_eq!(repo.inputs("prod")["table"], "small");
        assert_eq!(
            shop::state(&repo, repo.review(code("mail", "next"))),
            "success"
        );
    }
}

#[tokio::test]
async fn the_run_of_a_push_back_is_refused_with_a_plan_that_applies() {
    let repo = shop::deployed().await;
    let old = repo.main();
    repo.ship(table("large"));
    repo.git(&["update-ref", "refs/heads/main", &old]);
    repo.git(&["push", "-q", "-f", "origin", "main"]);
    let job = repo.push_job(&old);
    job.run(&["apply"]).exits(3).never_says("superseded");
    repo.manual_job()
        .run(&["apply", "--plan-id", &job.outputs()["plan-id"]])
        .success();
    assert_eq!(repo.inputs("prod")["table"], "small");
    applies(&repo, repo.review(code("mail", "next")));
}

#[tokio::test]
async fn the_proper_fix_is_green_after_a_hotfix_from_a_branch() {
    for repo in with_each_setting().await {
        let fix = repo.review(code("mail", "proper"));
        let hotfix = repo.github.head(repo.open(code("mail", "hotfix")));
        let mut job = repo.checkout(&hotfix);
        repo.github.on_workflow_dispatch(&mut job, &hotfix);
        job.run(&["plan"]).success();
        job.run(&["apply", "--plan-id", &job.outputs()["plan-id"]])
            .success();

        repo.push_to(fix, file("README.md", "Planned again.\n"));
        repo.plan(fix).success();
        assert_eq!(shop::state(&repo, fix), "success");
        let merged = repo.push_job(&repo.merge(fix));
        if merged.read("lambdaseal.toml").contains("environment") {
            apply_head(&repo);
        } else {
            merged.run(&["apply"]).success();
        }
        assert!(
            repo.file_in_zip(&live(&repo, "mail"), "proper.py")
                .is_some()
        );
    }
}

/// With `KILL` set, its provisioner kills Terraform and the process that started it.
const KILLER: &str = r#"
resource "terraform_data" "killer" {
  provisioner "local-exec" {
    command = "test -z \"$KILL\" || kill -9 $(cut -d' ' -f4 /proc/$PPID/stat) $PPID"
  }
}
"#;

#[tokio::test]
async fn a_killed_apply_is_recovered_at_a_head_that_has_a_new_function() {
    for repo in with_each_setting().await {
        let mut job = repo.push_job(&repo.push_to_main(file("infra/killer.tf", KILLER)));
        job.run(&["plan"]).success();
        let id = job.outputs()["plan-id"].clone();
        job.set("LAMBDASEAL_LEASE_SECONDS", "12");
        job.set("KILL", "1").run(&["apply", "--plan-id", &id]);
        assert!(!repo.inputs("prod").contains_key("killer"));
        repo.github.complete_runs();
        repo.push_to_main(|tree| {
            let config = tree.read("lambdaseal.toml") + "[functions.audit]\nsource = 'mail'\n";
            let functions = tree
                .read("infra/functions.tf")
                .replace("\"mail\"", "\"mail\", \"audit\"");
            tree.write("lambdaseal.toml", config)
                .write("infra/functions.tf", functions);
        });

        repo.manual_job().run(&["recover", "--yes"]).success();
        apply_head(&repo);
        assert!(live(&repo, "audit").starts_with("audit/"));
    }
}

on_each_kind![a_stack_with_a_new_name_and_folder_and_the_same_backend_is_said_to_be_renamed];

async fn a_stack_with_a_new_name_and_folder_and_the_same_backend_is_said_to_be_renamed(kind: Kind) {
    let repo = Shop::deployed(kind).await;
    let pr = repo.review(|tree| {
        tree.tool("git", &["mv", "infra", "live"]);
        tree.write(
            "lambdaseal.toml",
            repo.config.replace("prod", "live").replace("infra", "live"),
        );
    });
    let comments: String = repo
        .github
        .comments(pr)
        .iter()
        .map(|comment| comment.body.as_str())
        .collect();
    assert!(comments.contains("`live` has the same state"), "{comments}");
    assert!(!comments.contains("--destroy"), "{comments}");
}
