//! Outages, rate limits and refusals.

use std::time::Duration;

use super::Job;
use crate::support::github::{Fault, READ_ONLY_TOKEN, TOKEN};

#[tokio::test]
async fn a_create_that_worked_without_saying_so_is_not_repeated() {
    for fault in [Fault::LoseReply, Fault::FailAfter(502)] {
        let job = Job::start().await;
        job.github.fail_once("POST", "/comments", fault);
        job.post("first").success().says("Posted");
        job.assert_only_comment_shows("first");
        assert_eq!(job.github.comment_writes().len(), 1);
    }
}

#[tokio::test]
async fn a_reply_that_never_comes_times_out_and_doubles_nothing() {
    let mut job = Job::start().await;
    job.sandbox.set("LAMBDASEAL_GITHUB_TIMEOUT_SECONDS", 1);
    job.github
        .fail_once("POST", "/comments", Fault::Delay(Duration::from_secs(3600)));
    job.post("first").success();
    job.assert_only_comment_shows("first");
}

#[tokio::test]
async fn passing_server_errors_are_retried_on_every_call() {
    let job = Job::start().await;
    let down = Fault::Refuse(503, "Service Unavailable");
    job.github.fail_once("POST", "/comments", down.clone());
    job.github.fail_once("GET", "/comments", Fault::LoseReply);
    job.post("first").success();
    job.github.fail_once("PATCH", "", down);
    job.post("second").success();
    job.assert_only_comment_shows("second");
}

#[tokio::test]
async fn an_outage_ends_after_four_tries_and_no_identity_is_guessed() {
    let job = Job::start().await;
    job.github
        .fail("POST", "/graphql", Fault::FailAfter(502), 99);
    let run = job.post("first").exits(1).says("502 Bad Gateway");
    run.says("run this again").never_says("<html>");
    assert_eq!(job.count("POST", "/graphql"), 4);
    assert_eq!(job.github.writes(), [""; 0]);
    assert!(job.sandbox.summary().contains("terraform_data.first"));
}

#[tokio::test]
async fn a_short_rate_limit_is_waited_out() {
    let job = Job::start().await;
    let secondary = vec![("retry-after", "1".into())];
    let primary = vec![
        ("x-ratelimit-remaining", "0".into()),
        ("x-ratelimit-reset", "1".into()),
    ];
    job.github
        .fail_once("POST", "/comments", Fault::RateLimit(secondary));
    job.github
        .fail_once("GET", "/comments", Fault::RateLimit(primary));
    let run = job.post("first").success();
    assert_eq!(
        run.stderr
            .matches("Waiting 1 s for GitHub's rate limit")
            .count(),
        2
    );
    job.assert_only_comment_shows("first");
}

#[tokio::test]
async fn a_long_or_endless_rate_limit_fails_and_says_when_it_lifts() {
    for (seconds, tries) in [(3600, 1), (0, 4)] {
        let job = Job::start().await;
        let limit = Fault::RateLimit(vec![("retry-after", seconds.to_string())]);
        job.github.fail("POST", "/comments", limit, 99);
        job.post("first")
            .exits(1)
            .says(&format!("lifts in {seconds} s"));
        assert_eq!(job.count("POST", "/comments"), tries);
    }
}

#[tokio::test]
async fn a_read_only_token_is_no_failure_but_other_refusals_are() {
    let mut job = Job::start().await;
    let locked = "Unable to create comment because issue is locked.";
    job.github
        .fail_once("POST", "/comments", Fault::Refuse(403, locked));
    job.post("first")
        .exits(1)
        .says(locked)
        .never_says("read-only");
    assert_eq!(job.count("POST", "/comments"), 1);

    job.sandbox.set("GITHUB_TOKEN", READ_ONLY_TOKEN);
    job.post("first").success().says("pull-requests: write");

    let fork = job.github.open_pull_from_fork(super::HEAD);
    job.github.on_pull_request(&mut job.sandbox, fork);
    job.post("first").success().says("from a fork");
    assert_eq!(job.github.comments(fork), []);
}

#[tokio::test]
async fn a_bad_token_or_number_is_named_without_showing_the_token() {
    let mut job = Job::start().await;
    job.write_plan("first");
    let run = job.sandbox.run(&["comment", "plan.json", "--pr", "404"]);
    run.exits(1)
        .says("pull request #404")
        .says("check the number");

    job.sandbox.set("GITHUB_TOKEN", "ghp_expired");
    job.post("first")
        .exits(1)
        .says("Bad credentials")
        .never_says("ghp_expired");
    job.sandbox.set("GITHUB_TOKEN", "ghp_two\nlines");
    job.post("first")
        .exits(2)
        .says("line break")
        .never_says("ghp_two");
}

#[tokio::test]
async fn the_actions_own_token_wins_over_the_one_that_is_meant_for_terraform() {
    let mut job = Job::start().await;
    job.sandbox.set("GITHUB_TOKEN", "ghp_for_terraform");
    job.sandbox.set("LAMBDASEAL_GITHUB_TOKEN", TOKEN);
    job.post("first").success().says("Posted");
}
