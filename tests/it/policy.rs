//! A stack's `policy`, under `comment` and `verify`, with commands that behave badly.

use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::support::github::FakeGitHub;
use crate::support::sandbox::{Run, Sandbox, binary};

const SECRET: &str = "correct-horse-battery";

struct Scene {
    repo: Sandbox,
    github: FakeGitHub,
    pull: u64,
}

fn plan(name: &str, action: &str) -> String {
    let after = if action == "no-op" { "old" } else { SECRET };
    let change = json!({
        "actions": [action], "before": {"password": "old"}, "after": {"password": after},
        "after_unknown": {}, "after_sensitive": {"password": true},
    });
    let resource = json!({
        "address": format!("aws_db_instance.{name}"), "mode": "managed", "type": "aws_db_instance",
        "name": name, "change": change,
    });
    json!({"format_version": "1.2", "planned_values": {}, "resource_changes": [resource]})
        .to_string()
}

impl Scene {
    /// An open pull request, whose stack has this policy and these other settings.
    async fn new(policy: &[&str], settings: &str) -> Self {
        let (github, mut repo) = (FakeGitHub::start().await, Sandbox::new());
        let config = format!(
            "[stacks.prod]\ndir = 'infra'\npolicy = {}\n{settings}",
            json!(policy)
        );
        repo.write("lambdaseal.toml", config)
            .write("infra/main.tf", "");
        repo.write("plan.json", plan("main", "update"));
        std::fs::create_dir(repo.outside("tmp")).unwrap();
        repo.set("TMPDIR", repo.outside("tmp").display());
        let pull = github.open_pull(&"a".repeat(40));
        github.on_pull_request(&mut repo, pull);
        Self { repo, github, pull }
    }

    fn temporary_files(&self) -> usize {
        std::fs::read_dir(self.repo.outside("tmp")).unwrap().count()
    }

    #[track_caller]
    fn run(&self, command: &str) -> Run {
        let run = self.repo.run(&[command, "plan.json"]);
        assert_eq!(self.temporary_files(), 0, "{}", run.log());
        run
    }

    fn state(&self) -> String {
        self.github
            .status(&"a".repeat(40), "lambdaseal")
            .unwrap()
            .state
    }

    fn merge(&mut self) {
        let sha = "b".repeat(40);
        self.github.merge_pull(self.pull, &sha);
        self.github.on_push(&mut self.repo, &sha);
    }

    /// Checks that the plan is red with these words, and refused after the merge.
    #[track_caller]
    fn fails_with(&mut self, words: &str) -> Run {
        let planned = self.run("comment").success().says(words);
        assert_eq!(self.state(), "failure");
        let comment = self.github.comment(self.pull);
        assert!(
            comment.contains(words) && comment.contains("Apply will refuse"),
            "{comment}"
        );
        self.merge();
        self.run("verify")
            .exits(3)
            .says(words)
            .never_says("apply --plan-id")
            .never_says(SECRET);
        planned
    }

    /// Whether the process whose id a command wrote to the file `pid` still runs.
    fn has_process(&self) -> bool {
        let pid = self.repo.read("pid");
        let state = Run::of(
            self.repo
                .program("ps")
                .args(["-o", "stat=", "-p", pid.trim()]),
        )
        .stdout;
        !state.trim().is_empty() && !state.trim().starts_with('Z')
    }
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    for _ in 0..3000 {
        if condition() {
            return;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    panic!("it never came true");
}

#[tokio::test]
async fn each_command_gets_its_own_private_copy_of_each_units_plan() {
    let spoil = r#"ls -ld "$LAMBDASEAL_PLAN_JSON" "${LAMBDASEAL_PLAN_JSON%/*}" >modes; echo >"$LAMBDASEAL_PLAN_JSON""#;
    let keep = r#"{ echo "$LAMBDASEAL_STACK"; cat "$LAMBDASEAL_PLAN_JSON"; echo; } >>seen"#;
    let mut scene = Scene::new(&[spoil, keep], "").await;
    let [first, second] = [plan("a", "update"), plan("b", "update")];
    scene.repo.write(
        "plan.json",
        format!("a wrapper's line\n{first}\n{second}\n"),
    );
    scene.run("comment").success();
    assert_eq!(scene.state(), "success");
    assert_eq!(
        scene.repo.read("seen"),
        format!("prod\n{first}\nprod\n{second}\n")
    );
    let modes = scene.repo.read("modes");
    let modes: Vec<_> = modes.lines().map(|line| &line[..10]).collect();
    assert_eq!(modes, ["drwx------", "-rw-------"]);
    scene.merge();
    scene.run("verify").success();
}

#[tokio::test]
async fn a_plan_that_passed_is_checked_again_and_no_id_gets_round_a_failure() {
    let mut scene = Scene::new(&["echo >>runs; test ! -e freeze"], "").await;
    scene.run("comment").success();
    scene.merge();
    scene.repo.write("freeze", "");
    scene
        .run("verify")
        .exits(3)
        .says("the plan fails the stack's policy");
    assert_eq!(
        scene.repo.read("runs"),
        "\n\n",
        "once for each of the two runs"
    );
    let offered = &scene.repo.outputs()["plan-id"];
    let by_id = ["verify", "plan.json", "--plan-id", offered];
    scene
        .repo
        .run(&by_id)
        .exits(3)
        .says("the plan fails the stack's policy");
    std::fs::remove_file(scene.repo.path("freeze")).unwrap();
    scene.repo.run(&by_id).success();
}

#[tokio::test]
async fn a_command_that_hangs_is_stopped_with_its_children() {
    let mut scene = Scene::new(&["sleep 600 & echo $! >pid; wait"], "policy_timeout = '1s'").await;
    scene.fails_with("was stopped after 1s");
    wait_until(|| !scene.has_process());
}

#[tokio::test]
async fn a_command_that_floods_is_stopped_and_the_log_stays_short() {
    let mut scene = Scene::new(&[r#"yes "$(cat "$LAMBDASEAL_PLAN_JSON")""#], "").await;
    let run = scene
        .fails_with("printed over 1.0 MB")
        .never_says(&SECRET[..7]);
    assert!(run.log().len() < 20_000);
}

#[tokio::test]
async fn a_command_that_is_missing_fails() {
    let mut scene = Scene::new(&["true", "no-such-checker"], "").await;
    scene.fails_with(
        "The policy `no-such-checker` failed with exit code 127, so a program may be missing",
    );
}

#[tokio::test]
async fn a_secret_is_masked_in_the_log_and_only_addresses_are_posted() {
    let script = r#"cat "$LAMBDASEAL_PLAN_JSON" >&2; echo "$API_TOKEN"; tr a-z A-Z <"$LAMBDASEAL_PLAN_JSON"; exit 1"#;
    let mut scene = Scene::new(&[script], "").await;
    scene.repo.set("API_TOKEN", "a-token-of-the-job");
    let run = scene.fails_with("failed with exit code 1. It names `aws_db_instance.main`.");
    run.says(r#""password":"(sensitive value)""#)
        .never_says(SECRET)
        .never_says("a-token-of-the-job");
    let posted = scene.github.comment(scene.pull) + &scene.repo.summary();
    assert!(!posted.to_lowercase().contains(SECRET), "{posted}");
}

#[tokio::test]
async fn a_run_that_is_killed_leaves_no_plan_file_and_no_process() {
    let scene = Scene::new(&["echo $$ >new; mv new pid; exec sleep 600"], "").await;
    let mut command = scene.repo.program(binary());
    command
        .args(["comment", "plan.json"])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    wait_until(|| scene.repo.path("pid").exists());
    assert!(scene.temporary_files() > 0 && scene.has_process());
    child.kill().unwrap();
    child.wait().unwrap();
    wait_until(|| scene.temporary_files() == 0 && !scene.has_process());
}

#[tokio::test]
async fn a_plan_that_changes_nothing_only_gets_a_warning() {
    let mut scene = Scene::new(&["false"], "").await;
    scene.repo.write("plan.json", plan("main", "no-op"));
    scene.run("comment").success();
    assert_eq!(scene.state(), "success");
    let comment = scene.github.comment(scene.pull);
    assert!(comment.contains("The policy `false` failed"), "{comment}");
    scene.merge();
    scene.run("verify").success();
}

#[tokio::test]
async fn a_function_that_this_job_did_not_package_is_unknown_in_the_sbom() {
    let scene = Scene::new(&[r#"cp "$LAMBDASEAL_SBOM" sbom.json"#], "").await;
    let function = plan("main", "update").replace("aws_db_instance", "aws_lambda_function");
    scene.repo.write("plan.json", function);
    scene
        .run("comment")
        .success()
        .says("cannot say all that `aws_lambda_function.main` holds");
    let sbom: serde_json::Value = serde_json::from_str(&scene.repo.read("sbom.json")).unwrap();
    let unknown =
        json!([{"aggregate": "unknown", "dependencies": ["code:aws_lambda_function.main"]}]);
    assert_eq!(sbom["compositions"], unknown);
}

#[tokio::test]
async fn an_empty_command_or_a_limit_without_a_unit_is_wrong_usage() {
    Scene::new(&[" "], "")
        .await
        .run("comment")
        .exits(2)
        .says("would pass any plan");
    for limit in ["30", "0s", "-1m"] {
        let scene = Scene::new(&["true"], &format!("policy_timeout = '{limit}'")).await;
        scene
            .run("comment")
            .exits(2)
            .says("cannot be a `policy_timeout`");
    }
}
