use super::{on, plan, sandbox};
use crate::support::sandbox::Sandbox;

fn error(summary: &str) -> String {
    let diagnostic = format!(r#"{{"severity":"error","summary":"{summary}"}}"#);
    format!(r#"echo '{{"@message":"","type":"diagnostic","diagnostic":{diagnostic}}}'"#)
}

fn stored(sandbox: &Sandbox, path: &str) -> String {
    sandbox.read(&format!(".lambdaseal/store/_runs/default/{path}"))
}

#[test]
fn an_ordinary_error_can_be_run_again_and_a_crash_cannot() {
    let sandbox = sandbox();
    let plan = plan(&sandbox);
    let apply = || sandbox.run(&["apply", "--plan-id", &plan]);
    on(
        &sandbox,
        "apply",
        &format!("{}; exit 1", error("Quota exceeded")),
    );
    apply().exits(1).says("Quota exceeded");
    sandbox.run(&["recover"]).success();

    on(&sandbox, "apply", "kill -s KILL $$");
    apply()
        .exits(1)
        .says("A signal killed it")
        .says("lambdaseal recover");
    on(&sandbox, "apply", "");
    apply().exits(4).says("was interrupted");
    let elsewhere = [
        "recover",
        "--yes",
        "--stack",
        "default",
        "--workspace",
        "blue",
    ];
    sandbox.run(&elsewhere).exits(3).says("on another state");
    let diagnosis = sandbox.run(&["recover", "--json"]).exits(4).json();
    assert_eq!(
        diagnosis["stacks"]["default"]["resources"][0]["status"],
        "not started"
    );
    sandbox
        .run(&["apply", "--plan-id", &plan, "--recover"])
        .success();
}

#[test]
fn state_that_terraform_dumps_is_rescued_and_never_printed() {
    let sandbox = sandbox();
    let state = r#"{"lineage":"l","serial":2,"password":"hunter2-hunter2"}"#;
    let dump =
        format!(r#"echo '{{"@message":"Emergency state dump","type":"log","state":{state}}}'"#);
    on(
        &sandbox,
        "apply",
        &format!(
            "{dump}; {}; exit 1",
            error("Failed to persist state to backend")
        ),
    );
    let apply = sandbox
        .run(&["apply", "--plan-id", &plan(&sandbox)])
        .exits(1);
    apply.says("It was rescued to").never_says("hunter2");
    assert_eq!(stored(&sandbox, "00000001/errored.tfstate"), state);
}

#[test]
fn a_journal_from_a_later_release_stops_an_apply() {
    let sandbox = sandbox();
    let plan = plan(&sandbox);
    sandbox.write(
        ".lambdaseal/store/_runs/default/intents/00000001.json",
        r#"{"version":2}"#,
    );
    sandbox
        .run(&["apply", "--plan-id", &plan])
        .exits(1)
        .says("upgrade lambdaseal");
}
