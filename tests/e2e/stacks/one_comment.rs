//! `comments = "one"` from a pull request's first plan to its apply.

use super::{DEFAULTS, code, file, functions, live, write_stack};
use crate::rig::Repository;
use crate::support::github::BOT;

fn network(size: u32) -> String {
    format!("resource \"terraform_data\" \"vpc\" {{ input = \"size-{size}\" }}\n")
}

#[tokio::test]
async fn a_stale_plan_gives_way_to_the_one_that_is_applied_and_other_stacks_keep_theirs() {
    let repo = Repository::new().await;
    let first = repo.review(|tree| {
        let config = format!(
            "bucket = 'artifacts'\ncomments = 'one'\nskip_unchanged = true\n{DEFAULTS}\
             [functions.api]\nsource = 'api'\n[stacks]\nnetwork.dir = 'network'\nshop.dir = 'shop'"
        );
        tree.write("lambdaseal.toml", config);
        code("api", 1)(tree);
        write_stack(&repo, tree, "network", &network(1));
        write_stack(&repo, tree, "shop", &functions(&["api"]));
    });
    // This gives `network` an artifact that it does not use, which is no reason to plan it later.
    let job = repo.push_job(&repo.merge(first));
    job.run(&["apply", "--all"]).success();

    let pr = repo.review(|tree| {
        tree.write("api/late.py", "VALUE = 1\n");
        tree.write("network/main.tf", network(2));
    });
    let shown_key = || {
        let new_key = regex::Regex::new(r#"\+ +input += "artifacts/(api/\w+\.zip)""#).unwrap();
        let comment = repo.github.comment(pr);
        assert_eq!(new_key.find_iter(&comment).count(), 1, "{comment}");
        new_key.captures(&comment).unwrap()[1].to_owned()
    };
    let shows = |text: &str| {
        let comment = repo.github.comment(pr);
        assert!(comment.contains(text), "no {text} in {comment}");
    };
    let stale = shown_key();

    let (other, _) = repo.ship(file("api/early.py", "VALUE = 1\n"));
    let comment = repo.github.comment(other);
    assert!(comment.contains("with unchanged inputs: network."));
    shows("| shop | 1 to change | **Stale plan** |");
    shows("| network | 1 to change | Not applied yet |");

    let job = repo.push_job(&repo.merge(pr));
    let refused = job.run(&["apply", "--json"]).exits(3).json();
    let id = refused["plans"]["shop"]["plan_id"].as_str().unwrap();
    shows("| shop | 1 to change | **Apply refused** |");
    shows(&format!("<sub>plan `{id:.7}`"));
    let offered = shown_key();
    assert!(!repo.github.comment(pr).contains(&stale[4..11]));

    let by_id = repo.manual_job().run(&["apply", "--plan-id", id]);
    by_id.success();
    assert_eq!(live(&repo, "shop", "api").1, offered);
    assert_eq!(shown_key(), offered);
    shows("| shop | 1 to change | Applied |");
    shows("| network | 1 to change | Applied |");
    shows("size-2");
}

#[tokio::test]
async fn going_back_to_a_comment_for_each_stack_removes_the_shared_one() {
    let repo = Repository::new().await;
    let config = |comments: &str| {
        let text = format!("bucket = 'artifacts'\ncomments = '{comments}'\nstacks.net.dir = 'net'");
        file("lambdaseal.toml", &text)
    };
    let pr = repo.review(|tree| {
        config("one")(tree);
        write_stack(&repo, tree, "net", &network(1));
    });
    repo.push_to(pr, config("each"));
    repo.plan(pr).success();
    let comments = repo.github.comments(pr);
    assert_eq!(comments.len(), 1);
    assert!(
        comments[0]
            .body
            .starts_with("<!-- lambdaseal:v1 stack=net ")
    );
}

#[tokio::test]
async fn the_plan_of_a_stack_that_a_later_push_takes_out_is_withdrawn() {
    for comments in ["each", "one"] {
        let repo = Repository::new().await;
        let config = |stacks: &str| {
            let text = format!("bucket = 'artifacts'\ncomments = '{comments}'\n[stacks]\n{stacks}");
            file("lambdaseal.toml", &text)
        };
        let pr = repo.review(|tree| {
            config("net.dir = 'net'\nextra.dir = 'extra'")(tree);
            write_stack(&repo, tree, "net", &network(1));
            write_stack(&repo, tree, "extra", &network(2));
        });
        // Another config's stack, which was planned for the same push.
        let foreign = format!(
            "<!-- lambdaseal:v1 stack=shop.extra plan=abc -->\n### shop.extra: 1 to add\n\n\
             <sub>lambdaseal · plan `abc` · commit {:.7}</sub>",
            repo.github.head(pr)
        );
        repo.github.comment_as(pr, BOT, &foreign);
        let all = || {
            let bodies = repo
                .github
                .comments(pr)
                .into_iter()
                .map(|comment| comment.body);
            bodies.collect::<Vec<_>>().join("\n")
        };
        assert!(all().contains("size-2"));

        repo.push_to(pr, config("net.dir = 'net'"));
        repo.plan(pr).success();
        let all = all();
        assert!(all.contains("size-1") && !all.contains("size-2"), "{all}");
        assert!(
            !all.contains("=extra plan=") && !all.contains(" extra="),
            "{all}"
        );
        assert_eq!(
            all.contains("### extra: plan withdrawn"),
            comments == "each"
        );
        assert!(all.contains(&foreign), "{all}");
    }
}
