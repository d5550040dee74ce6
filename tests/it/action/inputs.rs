//! How inputs reach the binary, and outputs the workflow.

use std::collections::BTreeSet;
use std::process::Stdio;

use super::{REPORTER, run, runner, step, write_program};
use crate::project::interface;
use crate::support::github::FakeGitHub;
use crate::support::sandbox::{Run, Sandbox, binary};

fn reporting() -> Sandbox {
    let mut sandbox = runner();
    write_program(&sandbox, "bin/reporter", REPORTER);
    sandbox.set("LAMBDASEAL_BINARY", "bin/reporter");
    sandbox
}

#[test]
fn the_binary_takes_the_steps_place_so_that_it_hears_a_cancel() {
    let sandbox = reporting();
    let child = step(&sandbox, &[]).stdout(Stdio::piped()).spawn().unwrap();
    let started = format!("ran package as {} in ", child.id());
    Run::from(child.wait_with_output().unwrap()).says(&started);
}

#[test]
fn the_binarys_exit_code_is_the_steps() {
    let sandbox = runner();
    write_program(&sandbox, "refuses", "#!/bin/sh\nexit 3\n");
    run(&sandbox, &[("binary", "./refuses")]).exits(3);
}

#[test]
fn an_input_beats_the_workflows_variable_and_one_left_out_keeps_it() {
    let mut sandbox = reporting();
    sandbox.set_all([("LAMBDASEAL_BUCKET", "old"), ("LAMBDASEAL_PREFIX", "kept")]);
    run(&sandbox, &[("bucket", "new"), ("kms-key-id", "key")])
        .says("\nLAMBDASEAL_BUCKET=new\n")
        .says("\nLAMBDASEAL_PREFIX=kept\n")
        .says("\nLAMBDASEAL_KMS_KEY_ID=key\n")
        .never_says("LAMBDASEAL_REGION")
        .never_says("ACTION_INPUT");
}

#[test]
fn an_input_stays_text() {
    let sandbox = reporting();
    let text = "a=$(touch made) `touch made` \"'; touch made\nb=* \\n";
    run(&sandbox, &[("prefix", text), ("command", text)])
        .says(&format!("LAMBDASEAL_PREFIX={text}\n"))
        .says(&format!("ran {}", text.trim_end_matches("\\n")));
    assert!(!sandbox.path("made").exists());
}

#[test]
fn the_token_is_the_input_else_the_workflows_else_the_jobs() {
    let mut sandbox = reporting();
    run(&sandbox, &[]).says("GITHUB_TOKEN=the-jobs-token\n");
    sandbox.set("GITHUB_TOKEN", "from-env");
    let kept = run(&sandbox, &[]).says("GITHUB_TOKEN=from-env\n");
    kept.never_says("the-jobs-token");
    // Terraform's GitHub provider keeps the workflow's token.
    run(&sandbox, &[("github-token", "given")])
        .says("LAMBDASEAL_GITHUB_TOKEN=given\n")
        .says("\nGITHUB_TOKEN=from-env\n");
}

#[test]
fn the_working_directory_does_not_move_the_binary() {
    let sandbox = reporting();
    sandbox.write("my service/file", "");
    let inside = format!(" in {}\n", sandbox.path("my service").display());
    run(&sandbox, &[("working-directory", "my service")]).says(&inside);
    run(&sandbox, &[("working-directory", "absent")])
        .exits(2)
        .says("::error::The input working-directory must be a folder");
}

#[test]
fn a_switch_takes_true_or_false() {
    let mut sandbox = runner();
    sandbox.set("LAMBDASEAL_BINARY", binary().display());
    sandbox.write("code/app.py", "");
    let package = |json| run(&sandbox, &[("dir", "code"), ("json", json)]);
    assert!(package("true").success().json()["artifacts"]["code"].is_object());
    package("false").success().never_says("\"artifacts\"");
    package("perhaps").exits(2).says("perhaps");
}

#[test]
fn an_input_that_the_command_does_not_take_gets_a_warning() {
    let mut sandbox = runner();
    sandbox.write("code/app.py", "def handler(event, context): pass\n");
    sandbox.set("LAMBDASEAL_BINARY", binary().display());
    // A variable is meant for many steps, so it is no mistake.
    sandbox.set("LAMBDASEAL_STACK", "prod");
    let taken = [("dir", "code"), ("name", "orders"), ("verbose", "true")];
    let others = [("plan-id", "abc1234"), ("recover", "false")];
    let run = run(&sandbox, &[&taken[..], &others].concat()).success();
    let warnings: Vec<_> = run.stderr.matches("does not take").collect();
    assert_eq!(warnings.len(), 1, "{}", run.stderr);
    run.says("::warning::`package` does not take the input `plan-id`");
}

#[tokio::test]
async fn the_action_declares_exactly_the_outputs_that_the_binary_sets() {
    let github = FakeGitHub::start().await;
    let mut sandbox = runner();
    sandbox.write("code/app.py", "def handler(event, context): pass\n");
    let plan = r#"{"format_version": "1.2", "terraform_version": "1.15.5", "planned_values": {},
        "resource_changes": [{"address": "terraform_data.a", "mode": "managed", "name": "a",
        "type": "terraform_data", "change": {"actions": ["create"], "after": {}}}]}"#;
    sandbox.write("plan.json", plan);
    let pull = github.open_pull(&sandbox.commit());
    github.on_pull_request(&mut sandbox, pull);
    sandbox.set("LAMBDASEAL_BINARY", binary().display());

    run(&sandbox, &[("dir", "code"), ("name", "orders")]).success();
    run(&sandbox, &[("command", "comment"), ("plan", "plan.json")]).success();
    run(
        &sandbox,
        &[
            ("command", "verify"),
            ("plan", "plan.json"),
            ("dry-run", "true"),
        ],
    )
    .success();

    let action = interface::action();
    let mut set: BTreeSet<_> = sandbox.outputs().into_keys().collect();
    // Only the rollback of a released function sets this one, so the end-to-end suite reads it.
    set.insert("move-id".to_owned());
    assert_eq!(set, action.outputs.keys().cloned().collect());
    for (name, output) in action.outputs {
        let id = &action.runs.steps[0].id;
        let value = format!("${{{{ steps.{id}.outputs.{name} }}}}");
        assert_eq!(output.value, Some(value));
    }
}
