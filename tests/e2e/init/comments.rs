//! The script of the workflow that obeys comments, with real bash, curl and jq.

use serde_json::{Value, json};
use wiremock::matchers::path_regex;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::rig;
use crate::support::github::{BOT, FakeGitHub, TOKEN, WRITER};
use crate::support::sandbox::Run;

const HEAD: &str = "1111111111111111111111111111111111111111";

#[tokio::test]
async fn only_a_writer_can_plan_again_or_apply_a_plan_that_was_offered() {
    let mut sandbox = rig::sandbox();
    sandbox.run(&["init", "--comments"]).success();
    let workflow = sandbox.read(".github/workflows/lambdaseal-comments.yml");
    let workflow: Value = serde_saphyr::from_str(&workflow).unwrap();
    let step = &workflow["jobs"]["command"]["steps"][0];
    let literal = |value: &Value| value.as_str().unwrap().to_owned();

    let github = FakeGitHub::start().await;
    let pull = github.open_pull(HEAD);
    sandbox.set_all(github.env());
    sandbox.set_all(["BRANCH", "WORKFLOW"].map(|name| (name, literal(&step["env"][name]))));
    sandbox.set("TOKEN", TOKEN).set("PULL", pull);
    let command = |author: &str, body: &str| {
        let mut bash = sandbox.program("bash");
        bash.args(["-eo", "pipefail", "-c", &literal(&step["run"])]);
        Run::of(bash.env("AUTHOR", author).env("BODY", body))
    };
    let refused = |body: &str, reason: &str| {
        command(WRITER, body).exits(1);
        let answer = github.comments(pull).pop().unwrap().body;
        assert!(answer.contains(reason), "{body}: {answer}");
    };

    command("stranger", "/lambdaseal plan")
        .exits(1)
        .says("write access");
    assert_eq!(github.writes(), [""; 0]);
    refused("/lambdaseal destroy", "The commands are");
    refused("/lambdaseal apply $(touch marker)", "The commands are");
    assert!(!sandbox.path("marker").exists());

    refused("/lambdaseal plan", "no plan to run again");
    let run = github.on_pull_request(&mut rig::sandbox(), pull);
    refused("/lambdaseal plan", "still running");
    github.complete_runs();
    command(WRITER, "/lambdaseal plan\r\nThe state has changed.").success();
    assert!(
        github
            .writes()
            .contains(&format!("POST /repos/acme/shop/actions/runs/{run}/rerun"))
    );

    github.comment_as(pull, "stranger", "lambdaseal apply --plan-id bad0bad");
    for _ in 0..100 {
        github.comment_as(pull, "colleague", "Hm");
    }
    github.comment_as(pull, BOT, "`lambdaseal apply --plan-id abc1234`");
    refused("/lambdaseal apply abc1234", "Merge the pull request first");
    github.merge_pull(pull, &"2".repeat(40));
    refused("/lambdaseal apply bad0bad", "not offered");
    refused("/lambdaseal apply abc", "not offered");
    assert_eq!(github.dispatches(), []);

    command(WRITER, "/lambdaseal apply abc1234").success();
    let request = json!({"ref": "main", "inputs": {"command": "apply", "plan-id": "abc1234"}});
    assert_eq!(github.dispatches(), [("lambdaseal.yml".into(), request)]);
    crate::contracts::assert_github_would_agree(&github);
}

#[tokio::test]
async fn the_skipped_run_of_an_edited_title_is_not_the_one_that_is_repeated() {
    let sandbox = rig::sandbox();
    sandbox.run(&["init", "--comments"]).success();
    let workflow = sandbox.read(".github/workflows/lambdaseal-comments.yml");
    let workflow: Value = serde_saphyr::from_str(&workflow).unwrap();
    let script = workflow["jobs"]["command"]["steps"][0]["run"].as_str();

    let github = MockServer::start().await;
    let runs = json!([{"id": 8, "conclusion": "skipped"}, {"id": 7, "conclusion": "failure"}]);
    for (route, reply) in [
        ("/permission$", json!({"permission": "write"})),
        ("/pulls/1$", json!({"head": {"sha": HEAD}})),
        ("/runs$", json!({"workflow_runs": runs})),
        ("/runs/7/rerun$", json!({})),
        ("/issues/1/comments$", json!({})),
    ] {
        let reply = ResponseTemplate::new(200).set_body_json(reply);
        let mock = Mock::given(path_regex(route)).respond_with(reply);
        mock.expect(1).mount(&github).await;
    }
    let mut bash = sandbox.program("bash");
    bash.args(["-eo", "pipefail", "-c", script.unwrap()]);
    bash.env("GITHUB_API_URL", github.uri()).envs([
        ("GITHUB_REPOSITORY", "acme/shop"),
        ("WORKFLOW", "lambdaseal.yml"),
        ("AUTHOR", WRITER),
        ("PULL", "1"),
        ("BODY", "/lambdaseal plan"),
    ]);
    Run::of(&mut bash).success();
}
