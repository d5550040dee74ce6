//! The deployed code is the merged code.

use super::shop::{self, code, file, live};
use crate::rig::Repository;
use crate::support::sandbox::Sandbox;

/// The service, with lines added to its config after another one.
async fn deployed_with(line: &str, more: &str, files: impl FnOnce(&Sandbox)) -> Repository {
    let repo = Repository::new().await;
    repo.ship(|tree| {
        shop::write(&repo, tree, ".");
        tree.write(
            "lambdaseal.toml",
            shop::CONFIG.replace(line, &format!("{line}\n{more}")),
        );
        files(tree);
    });
    repo
}

async fn with_command(command: &str) -> Repository {
    let library = file("libs/common.py", "VERSION = 1\n");
    deployed_with("source = \"orders\"", command, library).await
}

const BUNDLE: &str = r#"command = 'cp *.py ../libs/*.py "$LAMBDASEAL_OUT"'"#;

/// The key that a function's zip has when main is built.
fn merged(repo: &Repository, function: &str) -> String {
    let built = repo
        .manual_job()
        .run(&["package", "--json"])
        .success()
        .json();
    built["artifacts"][function]["key"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_library_that_a_command_reads_is_never_left_behind() {
    for inputs in ["", "inputs = ['libs']"] {
        let repo = with_command(&format!("{BUNDLE}\n{inputs}")).await;
        let older = repo.review(code("orders", "new"));
        let fix = repo.review(file("libs/common.py", "VERSION = 2\n"));
        repo.merge(fix);
        repo.manual_job()
            .run(&["drift"])
            .exits(4)
            .says("Merged but never applied");

        let job = repo.push_job(&repo.merge(older));
        job.run(&["apply"]).exits(3).says(&format!(
            "#{fix} changed `orders` after #{older} was planned"
        ));
        job.run(&["apply", "--plan-id", &job.outputs()["plan-id"]])
            .success();
        assert_eq!(live(&repo, "orders"), merged(&repo, "orders"));
        assert!(repo.github.comment(fix).contains("**Applied**"));
    }
}

#[tokio::test]
async fn a_command_that_cannot_run_in_the_apply_job_deploys_the_reviewed_zip() {
    let repo =
        with_command(r#"command = 'test -z "$NO_TOOLS" && cp *.py "$LAMBDASEAL_OUT"'"#).await;
    let (before, pr) = (live(&repo, "orders"), repo.review(code("orders", "new")));
    repo.push_to_main(file("README.md", "Another tree.\n"));
    let mut job = repo.push_job(&repo.merge(pr));
    job.set("NO_TOOLS", "1")
        .run(&["apply"])
        .success()
        .says("cannot run here")
        .says("`inputs`");
    assert_ne!(live(&repo, "orders"), before);
}

#[tokio::test]
async fn a_build_that_is_not_reproducible_refuses_no_unrelated_merge_once_it_lists_its_inputs() {
    let stamp = r#"command = 'cp *.py "$LAMBDASEAL_OUT"; date +%N > "$LAMBDASEAL_OUT/stamp"'"#;
    for (inputs, state, exit) in [("\ninputs = []", "success", 0), ("", "failure", 3)] {
        let repo = with_command(&format!("{stamp}{inputs}")).await;
        let pulls = ["billing", "mail"].map(|function| repo.review(code(function, "new")));
        repo.apply(&repo.merge(pulls[0])).success();
        assert_eq!(shop::state(&repo, pulls[1]), state);
        repo.manual_job().run(&["drift"]).success();
        repo.apply(&repo.merge(pulls[1])).exits(exit);
    }
}

#[tokio::test]
async fn a_shared_lock_file_whose_change_does_not_reach_a_function_does_not_refuse_it() {
    let project = |name: &str, version: u32| {
        format!("[project]\nname = '{name}'\nversion = '{version}'\nrequires-python = '>=3.9'\n")
    };
    let repo = Repository::new().await;
    let lock = |tree: &Sandbox| {
        let mut uv = crate::rig::sandbox();
        uv.set("UV_OFFLINE", "1");
        uv.tool("uv", &["lock", "--project", tree.root().to_str().unwrap()]);
    };
    repo.ship(|tree| {
        shop::write(&repo, tree, ".");
        tree.write(
            "pyproject.toml",
            "[tool.uv]\nworkspace.members = ['orders', 'billing', 'common']\nsources.common.workspace = true\n",
        );
        // The lock file counts only for a member that has a dependency.
        for (name, more) in [
            ("orders", ""),
            ("billing", "dependencies = ['common']\n"),
            ("common", "[tool.uv]\npackage = false\n"),
        ] {
            tree.write(&format!("{name}/pyproject.toml"), project(name, 1) + more);
        }
        lock(tree);
    });
    let edit = repo.review(code("billing", "new"));
    repo.ship(|tree| {
        tree.write("orders/pyproject.toml", project("orders", 2));
        lock(tree);
    });
    (repo
        .push_job(&repo.merge(edit))
        .run(&["apply", "--verbose"])
        .success())
    .says("`billing` is built, because no reviewed or deployed zip has its sources");
    assert_eq!(live(&repo, "billing"), merged(&repo, "billing"));
}

#[tokio::test]
async fn a_revert_to_code_that_another_plan_showed_is_built_like_any_merge() {
    let repo = deployed_with("dir = \"infra\"", "merged_code = \"build\"", |_| {}).await;
    let [bad, kept] = ["bad", "kept"].map(|name| repo.review(code("orders", name)));
    let bad = repo.merge(bad);
    repo.apply(&bad).success();
    let waiting = repo.merge(kept);
    let revert = shop::revert(&repo, &bad);
    repo.apply(&waiting).success();
    repo.ship(code("orders", "later"));
    repo.apply(&repo.merge(revert)).success();
    assert_eq!(live(&repo, "orders"), merged(&repo, "orders"));
}

#[tokio::test]
async fn merged_code_does_not_excuse_a_create_that_only_an_overruled_plan_showed() {
    let repo = shop::building_merged_code().await;
    let queue = || file("infra/queue.tf", &shop::resource("queue", "new"));
    let first = repo.review(queue());
    let twin = repo.open(queue());
    let bad = repo.merge(first);
    let repeats_it = repo.review(code("billing", "new"));
    repo.apply(&bad).success();
    // The queue exists by now, so this plan is empty.
    repo.plan(twin).success();
    repo.apply(&repo.merge(shop::revert(&repo, &bad))).success();
    repo.merge(twin);
    repo.apply(&repo.merge(repeats_it))
        .exits(3)
        .says("`terraform_data.queue`: its create was not reviewed");
    assert!(!repo.inputs("prod").contains_key("queue"));
}

#[tokio::test]
async fn a_stack_that_prefers_flow_builds_what_planned_pull_requests_merged() {
    let repo = deployed_with("dir = \"infra\"", "merged_code = \"build\"", |_| {}).await;
    let [first, dropped, last, late] =
        ["a", "b", "c", "d"].map(|name| repo.review(code("orders", name)));
    repo.apply(&repo.merge(first)).success();
    repo.merge(dropped);
    repo.apply(&repo.merge(last)).success();
    let key = merged(&repo, "orders");
    assert_eq!(live(&repo, "orders"), key);
    for pr in [dropped, last] {
        let comment = repo.github.comment(pr);
        assert!(
            comment.contains("merged code") && comment.contains(&key["orders/".len()..][..7]),
            "{comment}"
        );
    }

    let direct = repo.push_to_main(code("orders", "unreviewed"));
    repo.apply(&repo.merge(late))
        .exits(3)
        .says(&format!("{direct:.7} came through no pull request"));
    assert_eq!(live(&repo, "orders"), key);
}
