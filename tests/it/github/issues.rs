//! Issues, through a `drift` that has something to report: its stack's folder is missing.

use super::{HEAD, Job};
use crate::support::github::{BOT, Fault, READ_ONLY_TOKEN};
use crate::support::sandbox::Run;

const MARKER: &str = "<!-- lambdaseal:v1 drift stack=prod -->";

fn drift(job: &Job) -> Run {
    job.sandbox
        .run(&["drift", "--stack", "prod", "--stack-dir", "missing"])
}

fn open_issues(job: &Job) -> Vec<u64> {
    let ours = job
        .github
        .issues()
        .into_iter()
        .filter(|issue| issue.author == BOT);
    let open = ours.filter(|issue| issue.open && issue.body.starts_with(MARKER));
    open.map(|issue| issue.number).collect()
}

async fn scheduled() -> Job {
    let mut job = Job::start().await;
    job.github.on_schedule(&mut job.sandbox, HEAD);
    job
}

#[tokio::test]
async fn one_issue_is_filed_despite_a_lost_reply_and_a_pasted_marker() {
    let job = scheduled().await;
    job.github.open_issue_as("stranger", "Mine", MARKER);
    job.github.fail_once("POST", "/issues", Fault::LoseReply);
    drift(&job);
    for _ in 0..100 {
        job.github.open_issue_as(BOT, "From another workflow", "");
    }
    drift(&job);
    assert_eq!(open_issues(&job), [3]);
    assert_eq!(job.github.writes(), ["POST /repos/acme/shop/issues"]);
}

#[tokio::test]
async fn a_race_to_file_leaves_the_older_issue_open_and_up_to_date() {
    let job = scheduled().await;
    job.github
        .fail_once("POST", "/issues", Fault::Rival(MARKER.into()));
    drift(&job);
    assert_eq!(open_issues(&job), [2]);
    let issues = job.github.issues();
    assert_eq!(
        (&issues[0].title, &issues[0].body),
        (&issues[1].title, &issues[1].body)
    );
}

#[tokio::test]
async fn a_token_that_cannot_file_is_told_which_permission_it_lacks() {
    let mut job = scheduled().await;
    job.sandbox.set("GITHUB_TOKEN", READ_ONLY_TOKEN);
    drift(&job).says("issues: write");
    assert_eq!(job.github.issues(), []);
}
