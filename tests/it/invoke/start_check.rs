use serde_json::{Value, json};

use super::{in_both_ways, project, write_bootstrap, write_program};
use crate::support::github::FakeGitHub;
use crate::support::sandbox::Sandbox;

fn manifest(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read(".lambdaseal/manifest.json")).unwrap()
}

#[test]
fn the_check_calls_nothing_has_no_secrets_and_says_how_it_was_isolated() {
    let script = r#"[ -z "$AWS_ACCESS_KEY_ID$GITHUB_TOKEN" ] && next; exit 9"#;
    let [isolated, mut plain] = in_both_ways(script, "");
    let run = isolated.run(&["package"]).success();
    run.says("Start checks run with no credentials, in a")
        .says("`api` starts, in ");
    let run = plain
        .set("GITHUB_TOKEN", "a-token")
        .run(&["package"])
        .success();
    run.says("the network and this machine's files are within reach")
        .says("`api` starts, in ");
}

#[test]
fn the_keys_change_no_hash_and_no_sources_digest() {
    let sandboxes = ["start_check = false", "env = { A = 'b' }"].map(|keys| project("next", keys));
    sandboxes[0].run(&["package"]).success().never_says("start");
    sandboxes[1].run(&["package"]).success().says("starts");
    assert_eq!(manifest(&sandboxes[0]), manifest(&sandboxes[1]));
}

#[test]
fn a_zip_that_fails_is_not_stored() {
    let sandbox = project("", "start_check = true\nskip_checks = ['bootstrap']");
    std::fs::rename(sandbox.path("api/bootstrap"), sandbox.path("api/main")).unwrap();
    let run = sandbox
        .run(&["package"])
        .exits(1)
        .says("`api` fails to start");
    run.says("there is no `bootstrap`")
        .says("Nothing was uploaded for it.");
    assert!(!sandbox.path(".lambdaseal/store/api").exists());
}

#[test]
fn a_layer_that_was_not_asked_for_is_built_for_the_check_and_not_stored() {
    let settings = "layers = ['tools']\n[layers.tools]\nsource = 'tools'";
    let sandbox = project("helper && next", settings);
    write_program(&sandbox, "tools", "helper", "true");
    sandbox
        .run(&["package", "--only", "api"])
        .success()
        .says("`api` starts");
    assert_eq!(
        manifest(&sandbox)["artifacts"].as_object().unwrap().len(),
        1
    );
    assert!(!sandbox.path(".lambdaseal/store/tools").exists());

    std::fs::remove_dir_all(sandbox.path("tools")).unwrap();
    sandbox
        .run(&["package"])
        .exits(1)
        .says("`tools`")
        .never_says("`api` starts");
}

#[test]
fn a_function_whose_start_is_said_to_be_elsewhere_is_not_checked_unasked() {
    let sandbox = project("", "skip_checks = ['bootstrap']");
    std::fs::rename(sandbox.path("api/bootstrap"), sandbox.path("api/main")).unwrap();
    sandbox.run(&["package"]).success().never_says("start");
}

#[test]
fn a_layers_functions_are_checked_with_it_and_not_stored() {
    let settings = "layers = ['runtime']\n[layers.runtime]\nsource = 'runtime'";
    let sandbox = project("next", settings);
    std::fs::rename(sandbox.path("api"), sandbox.path("runtime")).unwrap();
    sandbox.write("api/main.sh", "true");
    let package = || sandbox.run(&["package", "--only", "runtime"]);
    package().success().says("`api` starts");
    assert!(!sandbox.path(".lambdaseal/store/api").exists());

    std::fs::rename(sandbox.path("runtime/bootstrap"), sandbox.path("runtime/b")).unwrap();
    package().exits(1).says("`api` fails to start");

    // Its code may come from another job.
    std::fs::remove_dir_all(sandbox.path("api")).unwrap();
    let run = package().success();
    run.says("not proved to start with its new layer")
        .says("`api`");
}

#[test]
fn what_cannot_run_here_is_not_proved_and_a_placeholder_is_not_checked() {
    let sandbox = Sandbox::new();
    sandbox.write("src/app.py", "").write(
        "lambdaseal.toml",
        "[functions]\n\
         future = { source = 'src', runtime = 'python3.99', handler = 'app.run' }\n\
         bare = { source = 'src' }\n\
         unnamed = { source = 'src', runtime = 'python3.13' }\n\
         later = { placeholder = true, runtime = 'provided.al2023' }\n",
    );
    (sandbox.run(&["package"]).success())
        .says("`future` is not proved to start: this machine has no Python 3.99")
        .says("`bare` is not proved to start: the config names no runtime")
        .says("`unnamed` is not proved to start: the config has no handler")
        .never_says("`later`");
    let run = sandbox.run(&["invoke", "future"]).exits(1);
    run.says("cannot call `future`\n  this machine has no Python 3.99");
}

/// Packages, and posts the comment for a plan that creates every function.
fn comment(sandbox: &Sandbox) -> String {
    let packaged = sandbox.run(&["package", "--json"]).success().json();
    let reason = "it ended while it loaded (exit status: 2)";
    let verdicts = &packaged["start_checks"];
    assert_eq!(
        verdicts["quits"],
        json!({"verdict": "not_proved", "reason": reason})
    );
    assert!(verdicts["api"]["milliseconds"].is_u64());
    let create = |(name, artifact): (&String, &Value)| {
        let after = json!({"function_name": name, "s3_key": artifact["key"]});
        json!({
            "address": format!("aws_lambda_function.{name}"), "mode": "managed",
            "type": "aws_lambda_function", "name": name,
            "change": {"actions": ["create"], "before": null, "after": after},
        })
    };
    let changes = Vec::from_iter(
        packaged["artifacts"]
            .as_object()
            .unwrap()
            .iter()
            .map(create),
    );
    let plan = json!({
        "format_version": "1.2", "terraform_version": "1.15.5",
        "planned_values": {}, "resource_changes": changes,
    });
    std::fs::write(sandbox.outside("plan.json"), plan.to_string()).unwrap();
    sandbox.run(&["comment", "../plan.json"]).success().stderr
}

#[tokio::test]
async fn the_comment_shows_each_verdict_and_a_new_timing_does_not_rewrite_it() {
    let others = "[functions.quits]\nsource = 'quits'\n\
                  [functions.unchecked]\nsource = 'quits'\nstart_check = false\n";
    let mut sandbox = project("", others);
    // The time must change while the checkout does not.
    let pause = sandbox.outside("pause");
    write_bootstrap(&sandbox, &format!("[ -e {pause:?} ] && sleep 1; next"));
    sandbox.set("LAMBDASEAL_NO_NAMESPACES", "1");
    sandbox.write("quits/bootstrap", "#!/bin/sh\nexit 2\n");
    let github = FakeGitHub::start().await;
    let pull = github.open_pull(&sandbox.commit());
    github.on_pull_request(&mut sandbox, pull);
    comment(&sandbox);
    let (first, first_output) = (github.comment(pull), sandbox.outputs()["plan-id"].clone());
    let table = first.lines().filter(|line| line.starts_with("| "));
    let table = Vec::from_iter(table).join("\n");
    let varying = regex::Regex::new(r"`[0-9a-f]{7}` \| [^|]* \||\d+ ms").unwrap();
    insta::assert_snapshot!(varying.replace_all(&table, "…"), @r"
    | Function | Package | Size | Code | Start, on the runner |
    | `api` | new → … 1 file added | starts in … |
    | `quits` | new → … 1 file added | not proved: `it ended while it loaded (exit status: 2)` |
    | `unchecked` | new → … 1 file added |  |
    ");

    let timing = sandbox.read(".lambdaseal/start-checks.json");
    std::fs::write(pause, "").unwrap();
    let log = comment(&sandbox);
    assert_ne!(sandbox.read(".lambdaseal/start-checks.json"), timing);
    assert!(log.contains("Nothing to change in the comment"), "{log}");
    assert_eq!(github.comment(pull), first);
    assert_eq!(sandbox.outputs()["plan-id"], first_output);
}

#[test]
fn a_machine_without_a_temporary_folder_packages_and_proves_no_start() {
    let mut sandbox = Sandbox::new();
    sandbox.set("TMPDIR", sandbox.outside("missing").display());
    let config = "[functions.api]\nsource = 'api'\nruntime = 'python3.13'\nhandler = 'app.run'";
    sandbox
        .write("lambdaseal.toml", config)
        .write("api/requirements.txt", "")
        .write("api/app.py", "run = print");
    let run = sandbox.run(&["package"]).success();
    run.says("`api` is not proved to start");
}
