//! An apply covers every pull request that was merged since the stack was last settled.

use super::shop::{self, code, file, live, resource};
use crate::rig::{Merge, Repository};

#[tokio::test]
async fn dropped_runs_are_caught_up_and_each_pull_request_is_told() {
    let repo = shop::deployed().await;
    let functions = ["orders", "billing", "mail"];
    let before = functions.map(|function| live(&repo, function));
    let pulls = functions.map(|function| repo.review(code(function, "new")));
    repo.merge_by(pulls[0], Merge::Commit);
    repo.merge_by(pulls[1], Merge::Rebase);
    repo.apply(&repo.merge(pulls[2])).success();
    for ((function, old), pr) in functions.into_iter().zip(before).zip(pulls) {
        assert_ne!(live(&repo, function), old);
        assert!(repo.github.comment(pr).contains("**Applied**"));
    }
}

#[tokio::test]
async fn merges_that_were_planned_on_top_of_each_other_apply_in_order() {
    let repo = shop::deployed().await;
    let first = repo.merge(repo.review(|tree| {
        code("orders", "first")(tree);
        tree.write("infra/queue.tf", resource("queue", "one"));
    }));
    let second = repo.merge(repo.review(code("billing", "second")));
    let third = repo.merge(repo.review(|tree| {
        code("orders", "third")(tree);
        tree.write("infra/queue.tf", resource("queue", "two"));
    }));
    let revert = repo.revert(&second);
    repo.plan(revert).success();
    let (fourth, billing) = (repo.merge(revert), live(&repo, "billing"));
    for sha in [first, second, third, fourth] {
        repo.apply(&sha).success();
    }
    assert_eq!(repo.inputs("prod")["queue"], "two");
    assert_eq!(live(&repo, "billing"), billing);
}

#[tokio::test]
async fn a_plan_whose_run_started_late_still_applies() {
    let repo = shop::deployed().await;
    let pr = repo.open(code("orders", "new"));
    let late = repo.pull_job(pr);
    repo.ship(file("infra/queue.tf", &resource("queue", "kept")));
    late.run(&["plan"]).success();
    repo.apply(&repo.merge(pr)).success();
    assert_eq!(repo.inputs("prod")["queue"], "kept");
}

#[tokio::test]
async fn a_failed_apply_is_finished_by_the_next_merge() {
    let mut repo = shop::deployed().await;
    let flaky = "resource \"terraform_data\" \"flaky\" {\n  input = \"x\"\n  \
                 provisioner \"local-exec\" { command = \"test -n \\\"$HEALTHY\\\"\" }\n}\n";
    let failed = repo.review(file("infra/flaky.tf", flaky));
    let next = repo.review(code("orders", "new"));
    repo.apply(&repo.merge(failed)).exits(1);
    repo.env.insert("HEALTHY".into(), "1".into());
    repo.apply(&repo.merge(next)).success();
    assert!(repo.github.comment(failed).contains("**Applied**"));
}

#[tokio::test]
async fn a_direct_push_is_not_carried_in_by_a_later_merge() {
    let repo = shop::deployed().await;
    let pr = repo.review(code("orders", "new"));
    let direct = repo.push_to_main(file("infra/table.tf", &resource("table", "huge")));
    (repo.apply(&repo.merge(pr)).exits(3))
        .says("`terraform_data.table`: its update was not reviewed")
        .says(&format!("{direct:.7} came through no pull request"));
    assert_eq!(repo.inputs("prod")["table"], "small");
}

#[tokio::test]
async fn a_merge_queues_check_passes_with_members_ahead_unless_they_collide() {
    let repo = shop::deployed().await;
    let changes = [("orders", "a"), ("billing", "b"), ("orders", "c")];
    let pulls = changes.map(|(function, module)| repo.review(code(function, module)));
    let queue = repo.enqueue(&pulls);
    let check = |at: usize| queue[at].1.run(&["apply", "--dry-run"]);
    check(1).success();
    check(2)
        .exits(3)
        .says(&format!("#{} changed `orders`", pulls[0]));

    repo.merge_queued(&[(pulls[0], &queue[0].0), (pulls[1], &queue[1].0)]);
    repo.apply(&queue[1].0).success().says("2 to change");
}

#[tokio::test]
async fn a_refusal_shows_one_plan_how_to_apply_it_and_what_is_left() {
    let repo = Repository::new().await;
    repo.ship(|tree| {
        shop::write(&repo, tree, ".");
        let edge = "[stacks.edge]\ndir = 'edge'\nafter = ['prod']\n";
        tree.write("lambdaseal.toml", format!("{}{edge}", shop::CONFIG));
        tree.write(
            "edge/main.tf",
            repo.backend("edge") + &resource("cache", "short"),
        );
        let workflow = "on:\n  workflow_dispatch:\n    inputs:\n      plan-id: {}\n";
        tree.write(".github/workflows/deploy.yml", workflow);
    });
    let pr = repo.review(|tree| {
        code("orders", "second")(tree);
        tree.write(
            "edge/main.tf",
            repo.backend("edge") + &resource("cache", "long"),
        );
    });
    let (first, _) = repo.ship(code("orders", "first"));
    let sha = repo.merge(pr);
    let job = repo.push_job(&sha);
    let id = &job.run(&["apply", "--json"]).exits(3).json()["plans"]["prod"]["plan_id"];
    let id = id.as_str().unwrap();

    let comment = |stack: &str| {
        let mut all = repo.github.comments(pr).into_iter();
        all.find(|one| one.body.contains(&format!("stack={stack} ")))
            .unwrap()
            .body
    };
    let shown = comment("prod");
    for part in [
        &format!("#{first} changed `orders` after #{pr} was planned"),
        "/actions/workflows/deploy.yml",
        "`edge` is left to do",
        id,
    ] {
        assert!(shown.contains(part), "no {part:?} in {shown}");
    }
    assert_eq!(shown.matches("### prod").count(), 1, "{shown}");
    assert!(comment("edge").contains("because `prod` did not succeed"));

    repo.manual_job().run(&["apply", "--plan-id", id]).success();
    assert!(
        comment("prod").contains("**Applied**") && comment("prod").contains("`edge` is left to do")
    );
    repo.apply(&sha).success();
    assert_eq!(repo.inputs("edge")["cache"], "long");
}
