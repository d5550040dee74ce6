//! What a pull request's comment says about stacks other than those that it changes.

use super::{assert_comment_has, assert_comment_lacks, comments};
use crate::rig::Repository;
use crate::support::sandbox::Sandbox;
use crate::team::shop::{file, resource, state};

const SECOND_STEP: &str = "needs a second step";

fn subnet(name: &str) -> impl FnOnce(&Sandbox) + use<> {
    let output = format!("output \"subnet\" {{\n  value = \"{name}\"\n}}\n");
    file("network/outputs.tf", &output)
}

/// Two stacks, of which `shop` reads the output `subnet` from the state of `network`.
async fn shop_that_reads_the_network(settings: &str) -> Repository {
    let repo = Repository::new().await;
    let config = format!("bucket = 'artifacts'\n{settings}\n[stacks.network]\ndir = 'network'\n");
    repo.ship(|tree| {
        tree.write("lambdaseal.toml", &config);
        tree.write("network/backend.tf", repo.backend("network"));
        tree.write("network/vpc.tf", resource("vpc", "small"));
        subnet("a")(tree);
    });
    repo.ship(|tree| {
        let shop = "[stacks.shop]\ndir = 'shop'\nafter = ['network']\n";
        tree.write("lambdaseal.toml", config + shop);
        tree.write("shop/backend.tf", repo.backend("shop"));
        tree.write("shop/network.tf", repo.remote_state("network"));
        let subnet = "${data.terraform_remote_state.network.outputs.subnet}";
        tree.write("shop/server.tf", resource("server", subnet));
    });
    repo
}

async fn a_changed_output_announces_a_second_step(settings: &str) {
    let repo = shop_that_reads_the_network(settings).await;
    let (unrelated, _) = repo.ship(file("network/vpc.tf", &resource("vpc", "large")));
    assert_comment_lacks(&repo, unrelated, SECOND_STEP);

    let pr = repo.review(subnet("b"));
    assert_comment_has(&repo, pr, SECOND_STEP);
    let shown = comments(&repo, pr);
    let names_the_stack = |line: &str| line.contains(SECOND_STEP) && line.contains("shop");
    assert!(shown.lines().any(names_the_stack), "{shown}");
    assert_eq!(state(&repo, pr), "success");

    let job = repo.push_job(&repo.merge(pr));
    let refused = job.run(&["apply", "--json"]).exits(3).json();
    assert_eq!(repo.inputs("shop")["server"], "a");
    let id = refused["plans"]["shop"]["plan_id"].as_str().unwrap();
    repo.manual_job().run(&["apply", "--plan-id", id]).success();
    assert_eq!(repo.inputs("shop")["server"], "b");
}

#[tokio::test]
async fn a_stack_that_reads_a_changed_output_is_said_to_need_a_second_step() {
    a_changed_output_announces_a_second_step("").await;
}

#[tokio::test]
async fn the_second_step_is_announced_in_a_shared_comment_and_with_skipping() {
    a_changed_output_announces_a_second_step("comments = 'one'\nskip_unchanged = true").await;
}

#[tokio::test]
async fn the_plan_of_a_stack_that_a_later_push_takes_out_again_is_withdrawn() {
    for comments in ["one", "each"] {
        let repo = Repository::new().await;
        let config =
            format!("bucket = 'artifacts'\ncomments = '{comments}'\nstacks.shop.dir = 'shop'\n");
        repo.ship(|tree| {
            tree.write("lambdaseal.toml", &config);
            tree.write(
                "shop/main.tf",
                repo.backend("shop") + &resource("server", "small"),
            );
        });
        let pr = repo.review(|tree| {
            tree.write(
                "lambdaseal.toml",
                format!("{config}stacks.cache.dir = 'cache'\n"),
            );
            tree.write(
                "cache/main.tf",
                repo.backend("cache") + &resource("cluster", "small"),
            );
            tree.write("shop/queue.tf", resource("queue", "orders"));
        });
        assert_comment_has(&repo, pr, "terraform_data.cluster");

        repo.push_to(pr, |tree| {
            tree.write("lambdaseal.toml", &config);
            std::fs::remove_dir_all(tree.path("cache")).unwrap();
        });
        repo.plan(pr).success();
        assert_comment_lacks(&repo, pr, "terraform_data.cluster");
        assert_comment_has(&repo, pr, "terraform_data.queue");
    }
}
