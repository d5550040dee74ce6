//! Plans that wait for an environment's reviewers while merges and rollbacks go on.
//!
//! Each sequence is played with and without skipping, and judged by the state and the zips.

use super::{DEFAULTS, code, file, functions, live, write_stack};
use crate::rig::Repository;
use crate::support::sandbox::{Run, Sandbox};

const STACKS: &str = "[functions.api]
source = 'api'
start_check = false

[stacks]
staging.dir = 'staging'
prod = { dir = 'prod', environment = 'production', promote_from = 'staging' }
";

const APPLIED: &str = "was applied in `production`";

/// Makes a test of each sequence in both settings.
macro_rules! with_and_without_skipping {
    ($($sequence:ident),* $(,)?) => {$(
        mod $sequence {
            #[tokio::test]
            async fn without_skipping() {
                super::$sequence(&super::deployed(false, super::STACKS).await);
            }

            #[tokio::test]
            async fn with_skipping() {
                super::$sequence(&super::deployed(true, super::STACKS).await);
            }
        }
    )*};
}

with_and_without_skipping![
    a_plan_is_of_one_commit_and_only_the_newest_applies,
    code_that_staging_has_rolled_back_is_refused,
    a_destroy_that_was_reverted_while_it_waited_is_never_applied,
    an_update_that_was_reverted_or_force_pushed_away_is_superseded,
];

/// Both stacks run version 1 of `api`, and prod has a small table.
async fn deployed(skips: bool, stacks: &str) -> Repository {
    let repo = Repository::new().await;
    repo.push_to_main(|tree| {
        let config = format!("bucket = 'artifacts'\nskip_unchanged = {skips}\n{DEFAULTS}{stacks}");
        tree.write("lambdaseal.toml", config);
        code("api", 1)(tree);
        table("small")(tree);
        for stack in ["staging", "prod"] {
            write_stack(&repo, tree, stack, &functions(&["api"]));
        }
    });
    for stack in ["staging", "prod"] {
        approve(&repo, &plan(&repo, stack)).success();
    }
    repo
}

fn table(size: &str) -> impl FnOnce(&Sandbox) + use<> {
    let resource = format!("resource \"terraform_data\" \"table\" {{ input = \"{size}\" }}\n");
    file("prod/table.tf", &resource)
}

/// The job that has planned a stack at the head of main.
#[track_caller]
fn plan(repo: &Repository, stack: &str) -> Sandbox {
    let job = repo.push_job(&repo.main());
    job.run(&["plan", "--stack", stack]).success();
    job
}

fn approve(repo: &Repository, planned: &Sandbox) -> Run {
    let job = repo.push_job(&planned.env["GITHUB_SHA"]);
    job.run(&["apply", "--plan-id", &planned.outputs()["plan-id"]])
}

#[track_caller]
fn assert_superseded(repo: &Repository, planned: &Sandbox) {
    let before = repo.state("prod");
    approve(repo, planned).exits(3).says("is superseded");
    assert_eq!(repo.state("prod"), before);
}

#[track_caller]
fn assert_runs(repo: &Repository, stack: &str, version: u32) {
    let (_, key) = live(repo, stack, "api");
    let text = repo.file_in_zip(&key, "app.py").unwrap();
    assert!(text.contains(&format!("'api {version}'")), "{text}");
}

fn is_told(repo: &Repository, pr: u64) -> bool {
    let comments = repo.github.comments(pr);
    comments.iter().any(|note| note.body.contains(APPLIED))
}

fn a_plan_is_of_one_commit_and_only_the_newest_applies(repo: &Repository) {
    let (second, old) = repo.ship(code("api", 2));
    let older = plan(repo, "prod");
    let third = repo.review(|tree| {
        code("api", 3)(tree);
        table("large")(tree);
    });
    let new = repo.merge(third);
    let plan_at = |sha| repo.push_job(sha).run(&["plan", "--stack", "prod"]);
    plan_at(&new).exits(3).says("nothing to promote");
    // A commit that could not be planned has not ended the older plan.
    let id = &older.outputs()["plan-id"];
    let check = ["apply", "--dry-run", "--plan-id", id];
    repo.push_job(&old).run(&check).success();

    repo.apply(&new).success();
    plan_at(&old).exits(3).says("is superseded");
    let newer = plan(repo, "prod");
    assert_superseded(repo, &older);
    assert!(!is_told(repo, second) && !is_told(repo, third));

    approve(repo, &newer).success();
    assert_runs(repo, "prod", 3);
    assert_eq!(repo.inputs("prod")["table"], "large");
    assert!(is_told(repo, second) && is_told(repo, third));
}

fn code_that_staging_has_rolled_back_is_refused(repo: &Repository) {
    let (good, _) = repo.ship(code("api", 2));
    let (bad, _) = repo.ship(code("api", 3));
    let waiting = plan(repo, "prod");
    let rollback = repo.manual_job();
    let pin = ["plan", "--stack", "staging", "--pin", "api=previous"];
    rollback.run(&pin).success();
    approve(repo, &rollback).success();
    assert_runs(repo, "staging", 2);

    let job = repo.push_job(&repo.main());
    let refused = job.run(&["apply", "--plan-id", &waiting.outputs()["plan-id"]]);
    refused.exits(3).says("`staging` does not run the code");
    assert_runs(repo, "prod", 1);

    // The plan that is offered has what staging runs now.
    approve(repo, &job).success();
    assert_runs(repo, "prod", 2);
    assert!(is_told(repo, good) && !is_told(repo, bad));
}

fn a_destroy_that_was_reverted_while_it_waited_is_never_applied(repo: &Repository) {
    let table = || repo.objects("prod").remove("terraform_data.table");
    let before = table();
    let (destroy, sha) = repo.ship(file("prod/table.tf", ""));
    let oldest = plan(repo, "prod");
    let revert = repo.revert(&sha);
    repo.plan(revert).success();
    repo.apply(&repo.merge(revert)).success();
    let (other, _) = repo.ship(code("api", 2));
    let newest = plan(repo, "prod");

    assert_superseded(repo, &oldest);
    approve(repo, &newest).success();
    assert_runs(repo, "prod", 2);
    assert!(before.is_some() && table() == before);
    assert!(is_told(repo, other) && !is_told(repo, destroy));
}

fn an_update_that_was_reverted_or_force_pushed_away_is_superseded(repo: &Repository) {
    repo.ship(table("large"));
    let reverted = plan(repo, "prod");
    let (_, kept) = repo.ship(table("small"));
    assert_eq!(plan(repo, "prod").outputs()["has-changes"], "false");
    assert_superseded(repo, &reverted);

    repo.ship(table("huge"));
    let removed = plan(repo, "prod");
    repo.git(&["update-ref", "refs/heads/main", &kept]);
    repo.git(&["push", "-q", "-f", "origin", "main"]);
    assert_superseded(repo, &removed);
}

#[tokio::test]
async fn a_source_that_needs_approval_is_at_a_commit_whose_plan_was_empty() {
    let both = STACKS.replace(
        "staging.dir = 'staging'",
        "staging = { dir = 'staging', environment = 'stage' }",
    );
    for skips in [false, true] {
        let repo = deployed(skips, &both).await;
        let sha = repo.push_to_main(table("large"));
        let early = repo.push_job(&sha).run(&["plan", "--stack", "prod"]);
        early.exits(3).says("nothing to promote");
        assert_eq!(plan(&repo, "staging").outputs()["has-changes"], "false");
        approve(&repo, &plan(&repo, "prod")).success();
        assert_eq!(repo.inputs("prod")["table"], "large");
    }
}

#[tokio::test]
async fn code_that_staging_was_given_from_another_branch_is_not_promoted() {
    let repo = deployed(false, STACKS).await;
    repo.ship(table("large"));
    let hotfix = repo.github.head(repo.open(code("api", 9)));
    let mut job = repo.checkout(&hotfix);
    repo.github.on_workflow_dispatch(&mut job, &hotfix);
    job.run(&["plan", "--stack", "staging"]).success();
    let id = &job.outputs()["plan-id"];
    job.run(&["apply", "--plan-id", id]).success();
    assert_runs(&repo, "staging", 9);

    let refused = repo.manual_job().run(&["plan", "--stack", "prod"]);
    refused.exits(3).says("neither that commit's nor pinned");
}
