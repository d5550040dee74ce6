//! `skip_unchanged`: what is built and planned, and how many requests that takes.

use super::{DEFAULTS, code, file, functions, live, write_stack};
use crate::rig::Repository;
use crate::support::sandbox::{Run, Sandbox};

const CONFIG: &str = r#"
[functions.orders]
source = "orders"

[functions.billing]
source = "billing"

[stacks.network]
dir = "network"
watch = ["policies/"]

[stacks.shop]
dir = "shop"
after = ["network"]

[stacks.books]
dir = "books"
"#;

fn network(size: u32, zone: &str) -> String {
    format!(
        "resource \"terraform_data\" \"vpc\" {{ input = {size} }}\n\
         output \"zone\" {{ value = \"{zone}\" }}\n"
    )
}

async fn deployed(comments: &str) -> Repository {
    let repo = Repository::new().await;
    repo.ship(|tree| {
        let head = format!("bucket = 'artifacts'\nskip_unchanged = true\ncomments = '{comments}'");
        tree.write("lambdaseal.toml", format!("{head}\n{DEFAULTS}{CONFIG}"));
        tree.write("policies/read.json", "{}");
        code("orders", 1)(tree);
        code("billing", 1)(tree);
        write_stack(&repo, tree, "network", &network(1, "a"));
        write_stack(&repo, tree, "shop", &functions(&["orders"]));
        write_stack(&repo, tree, "books", &functions(&["billing"]));
    });
    repo
}

/// The stacks that a run planned, then `/`, then the functions that it built.
fn work(run: &Run) -> String {
    let names = |pattern: &str| {
        let pattern = regex::Regex::new(pattern).unwrap();
        let found = pattern.captures_iter(&run.stderr);
        let mut names = Vec::from_iter(found.map(|one| one[1].to_owned()));
        names.sort();
        names.join(" ")
    };
    let planned = names(r"::group::(\w+): terraform plan");
    format!("{planned}/{}", names(r"(?m)^(\w+): .* stored$"))
}

#[tokio::test]
async fn only_what_changed_is_built_planned_and_applied() {
    let repo = deployed("one").await;
    let pr = repo.open(code("orders", 2));
    let plan = repo.plan(pr).success();
    assert_eq!(work(&plan), "shop/orders");
    plan.says("`shop` is planned: the code of `orders` changed")
        .says("`books` is skipped: its inputs are those of its last apply");
    let comment = repo.github.comment(pr);
    assert!(comment.contains("with unchanged inputs: books, network."));
    let before = live(&repo, "shop", "orders");
    assert_eq!(work(&repo.apply(&repo.merge(pr)).success()), "shop/");
    assert_ne!(live(&repo, "shop", "orders"), before);
    let comment = repo.github.comment(pr);
    assert!(comment.contains("| shop | 1 to change | Applied |"));

    let pr = repo.open(file("README.md", "Words"));
    assert_eq!(work(&repo.plan(pr).success()), "/");
    assert!(repo.github.comments(pr).is_empty());
    assert_eq!(repo.status(pr).unwrap().state, "success");
    assert_eq!(work(&repo.apply(&repo.merge(pr)).success()), "/");

    let all = repo.manual_job().run(&["plan", "--all"]).success();
    assert_eq!(work(&all), "books network shop/billing orders");
    assert_eq!(all.stdout.matches(": no changes").count(), 3);
    let drift = repo.manual_job().run(&["drift"]).success();
    assert_eq!(work(&drift), "books network shop/");

    let pr = repo.open(file("policies/read.json", "[]"));
    let plan = repo.plan(pr).success();
    assert_eq!(work(&plan), "network/");
    plan.says("a file in its `watch` changed");
}

#[tokio::test]
async fn a_broken_handler_fails_only_the_stack_that_uses_it() {
    let repo = deployed("each").await;
    let pr = repo.open(|tree| {
        std::fs::rename(tree.path("orders/app.py"), tree.path("orders/main.py")).unwrap();
        tree.write("network/main.tf", network(2, "a"));
        code("billing", 2)(tree);
    });
    let job = repo.pull_job(pr);
    let plans = &job.run(&["plan", "--json"]).exits(1).json()["plans"];
    assert_eq!(plans["network"]["to_change"], 1);
    assert_eq!(plans["books"]["to_change"], 1);
    assert!(plans["shop"].is_null());

    repo.push_to(pr, |tree| {
        tree.tool("git", &["checkout", "main", "billing"]);
    });
    repo.plan(pr).exits(1);
    let comments = repo.github.comments(pr);
    let books = comments.iter().find(|one| one.body.contains("stack=books"));
    assert!(books.unwrap().body.contains("stack=books -->"));
    repo.apply(&repo.merge(pr)).exits(3);
    assert_eq!(repo.inputs("network")["vpc"], 2);
}

#[tokio::test]
async fn a_stack_is_planned_when_one_before_it_changes_at_all() {
    let repo = deployed("one").await;
    let plan_and_apply = |text: String| {
        let pr = repo.open(file("network/main.tf", &text));
        let plan = repo.plan(pr).success();
        [plan, repo.apply(&repo.merge(pr)).success()].map(|run| work(&run))
    };
    assert_eq!(plan_and_apply(network(2, "a")), ["network shop/"; 2]);
    assert_eq!(plan_and_apply(network(2, "b")), ["network shop/"; 2]);
    assert_eq!(plan_and_apply(network(2, "b") + "# Big"), ["network/"; 2]);
}

#[tokio::test]
async fn a_stack_that_reads_a_state_is_skipped_only_if_that_states_stack_is_in_after() {
    let repo = Repository::new().await;
    let config = |after: &str| {
        let text = format!(
            "bucket = 'artifacts'\nskip_unchanged = true\n[stacks]\nnetwork.dir = 'network'\n\
             dev.dir = 'dev'\nstaging = {{ dir = 'staging', after = [{after}] }}"
        );
        file("lambdaseal.toml", &text)
    };
    let zone = "data.terraform_remote_state.network.outputs.zone";
    let server = format!("resource \"terraform_data\" \"server\" {{ input = {zone} }}");
    let reader = repo.remote_state("network") + &server;
    repo.push_to_main(|tree| {
        config("'dev'")(tree);
        write_stack(&repo, tree, "network", &network(1, "a"));
        write_stack(&repo, tree, "dev", &network(1, "dev"));
        write_stack(&repo, tree, "staging", &reader);
    });
    let accept = |stack| {
        let job = repo.manual_job();
        job.run(&["plan", "--stack", stack]).success();
        let id = &job.outputs()["plan-id"];
        job.run(&["apply", "--plan-id", id]).success();
    };
    for stack in ["network", "dev", "staging"] {
        accept(stack);
    }

    let pr = repo.open(file("network/main.tf", &network(1, "b")));
    let plan = repo.plan(pr).success();
    assert_eq!(work(&plan), "network staging/");
    plan.says("may read the state of a stack that is not in `after`");
    let job = repo.push_job(&repo.merge(pr));
    job.run(&["apply", "--stack", "network"]).success();
    job.run(&["apply", "--stack", "dev,staging"]).exits(3);
    accept("staging");
    assert_eq!(repo.inputs("staging")["server"], "b");

    repo.ship(config("'dev', 'network'"));
    let pr = repo.open(file("README.md", "Words"));
    assert_eq!(work(&repo.plan(pr).success()), "/");
}

#[tokio::test]
async fn a_module_that_a_step_copies_into_a_function_is_deployed_though_git_ignores_the_copy() {
    let repo = deployed("one").await;
    let after_step = |job: Sandbox, command: &str| {
        job.write("orders/shared.py", job.read("common/shared.py"));
        job.run(&[command])
    };
    for limit in ["LIMIT = 1\n", "LIMIT = 2\n"] {
        let pr = repo.open(|tree| {
            tree.write("orders/.gitignore", "shared.py\n");
            tree.write("common/shared.py", limit);
        });
        let plan = after_step(repo.pull_job(pr), "plan").success();
        assert_eq!(work(&plan), "shop/orders");
        after_step(repo.push_job(&repo.merge(pr)), "apply").success();
        let (_, key) = live(&repo, "shop", "orders");
        assert_eq!(repo.file_in_zip(&key, "shared.py").unwrap(), limit);
    }
    let pr = repo.open(file("README.md", "Words"));
    assert_eq!(work(&after_step(repo.pull_job(pr), "plan").success()), "/");

    repo.push_to_main(file("common/shared.py", "LIMIT = 3\n"));
    after_step(repo.manual_job(), "drift").exits(4);
}

#[tokio::test]
async fn a_stack_that_takes_up_another_function_gets_its_newest_code() {
    let repo = deployed("one").await;
    repo.ship(code("billing", 2));
    let pr = repo.open(file("shop/main.tf", &functions(&["orders", "billing"])));
    assert_eq!(work(&repo.plan(pr).success()), "shop/");
    repo.apply(&repo.merge(pr)).success();
    let newest = live(&repo, "books", "billing");
    assert_eq!(live(&repo, "shop", "billing"), newest);
}

#[tokio::test]
async fn what_cannot_be_traced_is_built_or_planned_and_a_direct_push_is_refused() {
    let repo = deployed("one").await;
    repo.ship(|tree| {
        let command = "source = \"orders\"\ncommand = 'cp app.py ../VERSION $LAMBDASEAL_OUT'";
        let config = tree.read("lambdaseal.toml");
        let config = config.replace("source = \"orders\"", command);
        tree.write("lambdaseal.toml", config).write("VERSION", "1");
    });
    let pr = repo.open(file("README.md", "Words"));
    assert_eq!(work(&repo.plan(pr).success()), "/orders");
    let pr = repo.open(file("VERSION", "2"));
    assert_eq!(work(&repo.plan(pr).success()), "shop/orders");

    let mut job = repo.pull_job(repo.open(|_| {}));
    job.set("LAMBDASEAL_PLAN_ARG", "-refresh=false");
    assert!(work(&job.run(&["plan"]).success()).starts_with("books network shop/"));

    let sha = repo.push_to_main(code("billing", 2));
    repo.apply(&sha).exits(3).says("`books` was not applied");
}
