//! How many requests a run makes, as stacks and waiting merges grow in number.

use super::{DEFAULTS, code, file, functions, live, write_stack};
use crate::rig::Repository;
use crate::support::github::Fault;
use crate::support::sandbox::Sandbox;

/// Stacks with two functions each. In a chain, each comes `after` the one before it.
async fn monorepo(stacks: usize, is_chain: bool) -> Repository {
    let repo = Repository::new().await;
    repo.ship(|tree| {
        let mut config =
            "bucket = 'artifacts'\nskip_unchanged = true\ncomments = 'one'\n".to_owned();
        config += DEFAULTS;
        for number in 0..stacks {
            let stack = format!("s{number}");
            let names = ["a", "b"].map(|letter| format!("{stack}{letter}"));
            for name in &names {
                config += &format!("[functions.{name}]\nsource = '{name}'\n");
                code(name, 1)(tree);
            }
            config += &format!("[stacks.{stack}]\ndir = '{stack}'\n");
            if is_chain && number > 0 {
                config += &format!("after = ['s{}']\n", number - 1);
            }
            write_stack(&repo, tree, &stack, &functions(&names));
        }
        tree.write("lambdaseal.toml", config);
    });
    repo
}

/// How many requests a command makes to GitHub and to S3, by its debug log.
fn requests(repo: &Repository, job: &Sandbox, args: &[&str]) -> (usize, usize) {
    let before = repo.github.requests().len();
    let run = job.run(&[args, &["--verbose"]].concat()).success();
    let s3 = format!(" {}/", repo.aws.endpoint());
    let to_github = repo.github.requests().len() - before;
    (to_github, run.stderr.matches(&s3).count())
}

#[tokio::test]
async fn requests_do_not_grow_as_functions_times_stacks() {
    const STACKS: usize = 20;
    let repo = monorepo(STACKS, true).await;
    let pr = repo.open(code("s19a", 2));
    let first = requests(&repo, &repo.pull_job(pr), &["plan"]);
    repo.push_to(pr, code("s19a", 3));
    let again = requests(&repo, &repo.pull_job(pr), &["plan"]);
    let apply = requests(&repo, &repo.push_job(&repo.merge(pr)), &["apply"]);
    let pr = repo.open(file("README.md", "Words"));
    let docs = requests(&repo, &repo.pull_job(pr), &["plan"]);
    let all = requests(&repo, &repo.pull_job(pr), &["plan", "--all"]);
    repo.plan(pr).success();
    let docs_merged = requests(&repo, &repo.push_job(&repo.merge(pr)), &["apply"]);
    let pr = repo.review(|tree| (0..STACKS).for_each(|stack| code(&format!("s{stack}a"), 4)(tree)));
    let everything = requests(&repo, &repo.push_job(&repo.merge(pr)), &["apply"]);
    println!("{first:?} {again:?} {all:?} {apply:?} {docs:?} {docs_merged:?} {everything:?}");
    // One request for each function of each stack would be 40 a stack.
    for ((_, s3), a_stack) in [
        (first, 8),
        (again, 8),
        (all, 15),
        (apply, 18),
        (docs, 6),
        (docs_merged, 6),
    ] {
        assert!((STACKS..=a_stack * STACKS).contains(&s3), "{s3}");
    }
    for (github, _) in [first, again, all, apply, docs, docs_merged] {
        assert!(github <= 15, "{github}");
    }
    assert!(everything.0 <= 40, "{everything:?}");
}

#[tokio::test]
async fn an_apply_goes_on_when_it_has_no_requests_left_to_report_with() {
    let repo = monorepo(3, true).await;
    let names = ["s0a", "s1a", "s2a"];
    let keys = || names.map(|name| live(&repo, &name[..2], name).1);
    let before = keys();
    let pr = repo.review(|tree| names.iter().for_each(|name| code(name, 2)(tree)));
    let merge = repo.merge(pr);
    for (method, path) in [("PATCH", ""), ("POST", "/comments"), ("POST", "/statuses")] {
        let limit = Fault::RateLimit(vec![("retry-after", "3600".to_owned())]);
        repo.github.fail(method, path, limit, 999);
    }
    repo.apply(&merge).says("lifts in 3600 s");
    assert!(
        keys()
            .iter()
            .zip(&before)
            .all(|(now, before)| now != before)
    );
}

#[tokio::test]
async fn a_promotion_asks_about_waiting_merges_by_the_page() {
    let repo = Repository::new().await;
    repo.ship(|tree| {
        let stacks = "[stacks]\nstaging.dir = 'staging'\n\
            prod = { dir = 'prod', environment = 'production', promote_from = 'staging' }";
        let config =
            format!("bucket = 'artifacts'\n{DEFAULTS}[functions.api]\nsource = 'api'\n{stacks}");
        tree.write("lambdaseal.toml", config);
        code("api", 0)(tree);
        for stack in ["staging", "prod"] {
            write_stack(&repo, tree, stack, &functions(&["api"]));
        }
    });
    let promote = || {
        let job = repo.push_job(&repo.main());
        let planned = requests(&repo, &job, &["plan", "--stack", "prod"]).0;
        let apply = [
            "apply",
            "--stack",
            "prod",
            "--plan-id",
            &job.outputs()["plan-id"],
        ];
        [
            planned,
            requests(&repo, &repo.push_job(&repo.main()), &apply).0,
        ]
    };
    promote();
    for number in 0..120 {
        repo.merge(repo.open(file("README.md", &number.to_string())));
    }
    let pr = repo.review(code("api", 1));
    repo.merge(pr);
    let job = repo.manual_job();
    job.run(&["plan", "--stack", "staging"]).success();
    let apply = [
        "apply",
        "--stack",
        "staging",
        "--plan-id",
        &job.outputs()["plan-id"],
    ];
    repo.manual_job().run(&apply).success();

    let [planned, applied] = promote();
    assert_eq!(live(&repo, "prod", "api"), live(&repo, "staging", "api"));
    assert!(planned <= 20, "{planned}");
    // The apply then looks for each pull request's comment, to say there that it has arrived.
    assert!(applied <= 120 + 20, "{applied}");
}
