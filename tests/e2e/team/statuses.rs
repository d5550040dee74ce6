//! The commit status, which says before a merge whether its plan will apply.

use super::shop::{self, code, file, live, resource, state};
use crate::rig::Repository;
use crate::support::github::BOT;
use crate::support::sandbox::Sandbox;

/// A resource whose input is the list of files in a folder, so that git can merge two changes to it.
const QUEUE: &str = r#"
resource "terraform_data" "queue" {
  input = join(" ", fileset(path.module, "queue/*"))
}
"#;

#[tokio::test]
async fn an_apply_fails_the_status_of_exactly_the_pull_requests_that_it_makes_stale() {
    let repo = shop::deployed().await;
    repo.ship(file("infra/queue.tf", QUEUE));
    let same_function = repo.review(code("orders", "theirs"));
    let same_attribute = repo.review(file("infra/queue/theirs", ""));
    let same_change = repo.review(code("orders", "ours"));
    let unrelated = repo.review(code("billing", "theirs"));
    let untouched = repo.github.comment(unrelated);
    assert_eq!(state(&repo, same_function), "success");

    let (merged, _) = repo.ship(|tree| {
        code("orders", "ours")(tree);
        tree.write("infra/queue/ours", "");
    });
    insta::assert_snapshot!(
        repo.status(same_function).unwrap().description,
        @"prod: #7 also changed `orders`. Update the branch."
    );
    for (pr, what) in [
        (same_function, "`orders`"),
        (same_attribute, "`input` of `terraform_data.queue`"),
    ] {
        assert_eq!(state(&repo, pr), "failure");
        let comment = repo.github.comment(pr);
        assert!(
            comment.contains(&format!("#{merged} also changed {what}")),
            "{comment}"
        );
    }
    assert_eq!(repo.github.comment(unrelated), untouched);
    for pr in [unrelated, same_change] {
        assert_eq!(state(&repo, pr), "success");
        repo.apply(&repo.merge(pr)).success();
    }

    repo.update_branch(same_function);
    repo.plan(same_function).success();
    assert_eq!(state(&repo, same_function), "success");
    assert!(!repo.github.comment(same_function).contains("also changed"));
    repo.apply(&repo.merge(same_function)).success();
    repo.apply(&repo.merge(same_attribute)).exits(3);
}

#[tokio::test]
async fn a_plan_is_judged_by_what_its_branch_holds_whenever_it_runs() {
    let repo = shop::deployed().await;
    let slow = repo.open(code("billing", "slow"));
    let checked_out_early = repo.pull_job(slow);
    let first = repo.review(code("orders", "first"));
    let waiting = repo.merge(first);
    let on_top = repo.review(code("orders", "second"));

    repo.apply(&waiting).success();
    assert_eq!(state(&repo, on_top), "success");
    // Its checkout lacks the first change, so its plan shows that being undone.
    checked_out_early.run(&["plan"]).success();
    assert_eq!(state(&repo, slow), "success");
    let comment = repo.github.comment(slow);
    assert!(comment.contains(&format!("lacks #{first}")), "{comment}");
    let orders = shop::live(&repo, "orders");
    repo.apply(&repo.merge(slow)).success();
    assert_eq!(shop::live(&repo, "orders"), orders);
}

#[tokio::test]
async fn a_plan_that_fails_or_destroys_what_is_protected_fails_the_status() {
    let repo = shop::deployed().await;
    let pr = repo.open(file("infra/table.tf", "not HCL"));
    repo.plan(pr).exits(1);
    assert_eq!(
        repo.status(pr).unwrap().description,
        "prod: the plan failed."
    );

    let protecting = "dir = \"infra\"\nprotect = [\"terraform_data.table\"]";
    repo.push_to(pr, |tree| {
        tree.write(
            "lambdaseal.toml",
            shop::CONFIG.replace("dir = \"infra\"", protecting),
        );
        tree.write("infra/table.tf", "");
    });
    repo.plan(pr).success();
    assert!(
        repo.status(pr)
            .unwrap()
            .description
            .contains("is protected")
    );
}

#[tokio::test]
async fn a_config_in_a_folder_has_a_status_of_its_own() {
    let repo = Repository::new().await;
    let pr = repo.open(|tree| shop::write(&repo, tree, "apps/shop"));
    repo.pull_job(pr)
        .run(&["plan", "--config", "apps/shop"])
        .success();
    let contexts = repo
        .github
        .statuses()
        .into_iter()
        .map(|status| status.context);
    assert_eq!(Vec::from_iter(contexts), ["lambdaseal/apps/shop"]);
}

#[tokio::test]
async fn without_the_permission_a_run_says_so_once_and_still_comments() {
    let repo = shop::deployed().await;
    repo.github.withhold("statuses: write");
    let others = ["one", "two"].map(|module| repo.review(code("orders", module)));
    let pr = repo.open(code("orders", "merged"));
    for run in [repo.plan(pr), repo.apply(&repo.merge(pr))] {
        assert_eq!(run.success().log().matches("`statuses: write`").count(), 1);
    }
    for other in others {
        assert!(repo.github.comment(other).contains("also changed `orders`"));
    }
}

#[tokio::test]
async fn requests_grow_with_the_stale_pull_requests_and_not_with_the_open_ones() {
    let repo = shop::deployed().await;
    let requests_to_ship = |module| {
        let merged = repo.merge(repo.review(code("orders", module)));
        let before = repo.github.requests().len();
        repo.apply(&merged).success();
        repo.github.requests().split_off(before)
    };
    let alone = requests_to_ship("first");
    assert!(alone.len() <= 9, "{alone:#?}");

    let stale = repo.review(code("orders", "stale"));
    repo.review(code("billing", "unrelated"));
    for _ in 2..200 {
        repo.github.open_pull(&repo.main());
    }
    let busy = requests_to_ship("second");
    assert_eq!(state(&repo, stale), "failure");
    assert!(busy.len() <= alone.len() + 6, "{busy:#?}");
    // One more page of pull requests, the merges that wait, and nothing for the one that has been told.
    let again = requests_to_ship("third");
    assert_eq!(again.len(), alone.len() + 2, "{again:#?}");
}

#[tokio::test]
async fn two_hundred_plans_that_go_stale_at_once_fit_in_the_tokens_hourly_requests() {
    let repo = shop::deployed().await;
    let first = repo.open(code("orders", "stale"));
    let job = repo.pull_job(first);
    job.run(&["plan"]).success();
    let (id, comment) = (&job.outputs()["plan-id"], repo.github.comment(first));
    let (mut record, head) = (shop::record(&repo, id), repo.github.head(first));
    // Copies of that plan. Each is made on a base of its own, which is the most costly case.
    for _ in 1..200 {
        let pr = repo.github.open_pull(&head);
        (record["pull"], record["base"]) = (pr.into(), format!("{pr:040x}").into());
        let copy = shop::store_record(&repo, &record);
        let history = record["history"].as_u64().unwrap();
        let pointer = format!("_plans/pulls/prod/{pr:08}-{head}-{history:08}-{copy}");
        repo.aws.put("artifacts", &pointer, "");
        repo.github.comment_as(pr, BOT, &comment.replace(id, &copy));
    }
    let ship = |module| {
        let merged = repo.merge(repo.review(code("orders", module)));
        let before = repo.github.requests().len();
        repo.apply(&merged).success();
        repo.github.requests().len() - before
    };
    let requests = ship("first");
    // A comparison and a status for each, and four requests for each of 60 comments.
    assert!(requests <= 10 + 200 * 2 + 60 * 4, "{requests}");
    let statuses = repo.github.statuses().into_iter();
    assert_eq!(statuses.filter(|one| one.state == "failure").count(), 200);
    let told = (first..first + 200).filter(|pr| repo.github.comment(*pr).contains("also changed"));
    assert_eq!(told.count(), 60);
    let again = ship("second");
    assert!(again <= 12, "{again}");
}

#[tokio::test]
async fn with_merged_code_built_only_a_shared_attribute_makes_a_plan_stale() {
    let repo = shop::deployed().await;
    repo.ship(|tree| {
        let building = "dir = \"infra\"\nmerged_code = \"build\"";
        tree.write(
            "lambdaseal.toml",
            shop::CONFIG.replace("dir = \"infra\"", building),
        );
        tree.write("infra/queue.tf", QUEUE);
    });
    let both = |name: &'static str| {
        move |tree: &Sandbox| {
            code("orders", name)(tree);
            tree.write(&format!("infra/queue/{name}"), "");
        }
    };
    let (code_only, with_attribute) =
        (repo.review(code("orders", "one")), repo.review(both("two")));
    repo.ship(both("three"));
    assert_eq!(state(&repo, code_only), "success");
    assert!(
        repo.status(with_attribute)
            .unwrap()
            .description
            .contains("terraform_data.queue")
    );
    repo.apply(&repo.merge(code_only)).success();
}

#[tokio::test]
async fn a_merge_group_passes_if_it_and_those_ahead_of_it_will_apply() {
    let repo = shop::deployed().await;
    let before = live(&repo, "orders");
    let pulls = [
        repo.review(code("orders", "first")),
        repo.review(file("infra/table.tf", &resource("table", "large"))),
        repo.review(code("orders", "second")),
    ];
    let queue = repo.enqueue(&pulls);
    for ((sha, job), (exit, state)) in
        queue
            .iter()
            .zip([(0, "success"), (0, "success"), (3, "failure")])
    {
        job.run(&["apply", "--dry-run"]).exits(exit);
        assert_eq!(repo.github.status(sha, "lambdaseal").unwrap().state, state);
    }
    assert_eq!(live(&repo, "orders"), before);

    repo.merge_queued(&[(pulls[0], &queue[0].0), (pulls[1], &queue[1].0)]);
    repo.apply(&queue[1].0).success();
    assert_ne!(live(&repo, "orders"), before);
    assert_eq!(repo.inputs("prod")["table"], "large");
    assert_eq!(state(&repo, pulls[2]), "failure");
}
