//! Runs a workflow under act, with this checkout as the action and stand-ins for all others.

use regex::Regex;

use crate::support::github::{REPOSITORY, TOKEN};
use crate::support::sandbox::{Run, Sandbox, binary, project_root};

/// Runs the workflow for the event that the sandbox is in. Each action that sets up a tool or
/// credentials, which the sandbox has already, runs the `stand_in` script instead.
pub fn act(sandbox: &Sandbox, workflow: &str, stand_in: &str, variables: &[(&str, &str)]) -> Run {
    let action = std::fs::read(project_root().join("action.yml")).unwrap();
    sandbox.write("../action/action.yml", action);
    sandbox.copy("action", "../action/action");
    let scripts = [
        ("stand-in", stand_in),
        ("no-cache", "true"),
        ("no-cache/restore", "true"),
    ];
    for (folder, script) in scripts {
        let step = serde_json::json!({"run": script, "shell": "bash"});
        let action = format!("name: stand-in\nruns:\n  using: composite\n  steps: [{step}]\n");
        sandbox.write(&format!("../{folder}/action.yml"), action);
    }
    // act does not know `queue`.
    let text = sandbox.read(workflow).replace("      queue: max\n", "");
    sandbox.write("../workflow.yml", &text);
    let origin = format!("https://github.com/{REPOSITORY}");
    sandbox.tool("git", &["config", "remote.origin.url", &origin]);

    let env = &sandbox.env;
    let mut act = sandbox.program("act");
    act.env("LAMBDASEAL_BINARY", binary())
        .env("ACT_DISABLE_VERSION_CHECK", "1")
        .env("XDG_CACHE_HOME", sandbox.outside("cache"))
        // The remote is only a name, from which act takes the repository's.
        .env("GIT_ALLOW_PROTOCOL", "file");
    // act makes these for each step.
    for name in ["GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_WORKSPACE"] {
        act.env_remove(name);
    }
    // As on GitHub, the token is in the context and not in the environment.
    act.env_remove("GITHUB_TOKEN");
    act.args(["--secret", &format!("GITHUB_TOKEN={TOKEN}")]);
    act.args([
        &env["GITHUB_EVENT_NAME"],
        "--eventpath",
        &env["GITHUB_EVENT_PATH"],
    ]);
    act.arg("--workflows").arg(sandbox.outside("workflow.yml"));
    act.args(["--platform", "ubuntu-24.04=-self-hosted"]);
    act.args(["--action-offline-mode", "--no-cache-server"]);
    act.arg("--container-daemon-socket=-");
    for name in ["API_URL", "GRAPHQL_URL", "REPOSITORY", "RUN_ID"] {
        let name = format!("GITHUB_{name}");
        act.args(["--env", &format!("{name}={}", env[&name])]);
    }
    for (name, value) in variables {
        act.args(["--var", &format!("{name}={value}")]);
    }
    for used in Regex::new(r"uses: (([\w/-]+)@\S+)")
        .unwrap()
        .captures_iter(&text)
    {
        let folder = match &used[2] {
            "actions/checkout" => continue,
            "lambdaseal/lambdaseal" => sandbox.outside("action"),
            "actions/cache" | "actions/cache/restore" => sandbox.outside("no-cache"),
            _ => sandbox.outside("stand-in"),
        };
        let mapping = format!("{}={}", &used[1], folder.display());
        act.args(["--local-repository", &mapping]);
    }
    Run::of(&mut act)
}
