//! Plans that were made while merges waited for their runs.

use super::shop::{
    self, OUTPUTS, applies, code, file, live, resource, revert, roll_back, state, table,
};

#[tokio::test]
async fn a_pin_holds_against_a_plan_that_only_repeated_the_bad_code() {
    let repo = shop::deployed().await;
    let good = live(&repo, "orders");
    let bad = repo.merge(repo.review(code("orders", "bad")));
    let unrelated = repo.review(code("billing", "new"));
    repo.apply(&bad).success();
    roll_back(&repo);
    applies(&repo, unrelated);
    assert_eq!(live(&repo, "orders"), good);
}

#[tokio::test]
async fn a_merge_in_the_base_does_not_excuse_a_value_that_is_missing() {
    let repo = shop::deployed().await;
    let waiting = repo.merge(repo.review(table("medium")));
    let sized = "variable \"size\" { default = \"medium\" }\n".to_owned()
        + &resource("table", "${var.size}");
    let pr = repo.open(file("infra/table.tf", &sized));
    let mut job = repo.pull_job(pr);
    job.set("TF_VAR_size", "large").run(&["plan"]).success();
    repo.apply(&waiting).success();
    repo.apply(&repo.merge(pr))
        .exits(3)
        .says("would not get the value that was reviewed");
}

#[tokio::test]
async fn a_plan_that_saw_an_apply_in_the_state_does_not_take_it_back() {
    let repo = shop::deployed().await;
    let history = || {
        let keys = repo.aws.keys("artifacts").into_iter();
        Vec::from_iter(keys.filter(|key| key.starts_with("_history/")))
    };
    let before = history().len();
    repo.ship(table("medium"));
    // As if both had read the history, and were building, when that apply began.
    let hidden = Vec::from_iter(history().split_off(before).into_iter().map(|key| {
        let entry = repo.aws.get("artifacts", &key);
        repo.aws.delete("artifacts", &key);
        (key, entry)
    }));
    let pulls = ["billing", "mail"].map(|name| repo.review(code(name, "new")));
    for (key, entry) in hidden {
        repo.aws.put("artifacts", &key, entry);
    }

    repo.push_to_main(table("small"));
    repo.apply(&repo.merge(pulls[0])).exits(3).says("table");
    repo.ship(table("large"));
    assert_eq!(state(&repo, pulls[1]), "success");
}

#[tokio::test]
async fn an_apply_of_several_merges_counts_against_a_plan_only_for_those_that_it_lacks() {
    let repo = shop::deployed().await;
    let first = repo.merge(repo.review(|tree| {
        code("orders", "first")(tree);
        code("billing", "first")(tree);
    }));
    let takes_it_back = revert(&repo, &first);
    let goes_further = repo.review(code("billing", "second"));
    let unrelated = repo.review(file("README.md", "Words"));
    let (later, _) = repo.ship(code("orders", "second"));

    let status = repo.status(takes_it_back).unwrap();
    assert_eq!(status.state, "failure");
    assert!(
        status
            .description
            .contains(&format!("#{later} also changed"))
    );
    applies(&repo, goes_further);
    applies(&repo, unrelated);
}

#[tokio::test]
async fn a_plan_on_top_of_a_merge_that_was_applied_by_id() {
    let repo = shop::deployed().await;
    repo.ship(file("infra/outputs.tf", OUTPUTS));
    repo.merge(repo.review(code("orders", "first")));
    let unrelated = repo.review(code("billing", "new"));
    let job = repo.push_job(&repo.push_to_main(table("medium")));
    job.run(&["apply"]).exits(3);
    let id = &job.outputs()["plan-id"];
    repo.manual_job().run(&["apply", "--plan-id", id]).success();
    repo.ship(code("orders", "second"));
    applies(&repo, unrelated);
}

#[tokio::test]
async fn built_code_is_not_the_own_change_of_a_plan_that_repeated_it() {
    let repo = shop::building_merged_code().await;
    repo.ship(file("infra/outputs.tf", OUTPUTS));
    let pulls = ["one", "two"].map(|module| repo.review(code("orders", module)));
    let waiting = repo.merge(pulls[0]);
    let takes_back = revert(&repo, &waiting);
    let unrelated = repo.review(code("billing", "new"));
    repo.apply(&repo.merge(pulls[1])).success();
    applies(&repo, unrelated);
    applies(&repo, takes_back);
}

#[tokio::test]
async fn outputs_with_an_entry_for_each_function_do_not_tie_unrelated_functions() {
    let repo = shop::deployed().await;
    repo.ship(file("infra/outputs.tf", OUTPUTS));
    let unrelated = repo.review(code("billing", "new"));
    repo.ship(code("orders", "first"));
    applies(&repo, unrelated);
}
