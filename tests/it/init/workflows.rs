//! What the workflows install, what a team adds to them, and the platforms that they run on.

use std::os::unix::fs::PermissionsExt as _;

use serde_json::{Value, json};

use super::{BACKEND, PYTHON, config, repository, workflow};
use crate::support::sandbox::Sandbox;

const DEPLOY: &str = ".github/workflows/lambdaseal.yml";
const DRIFT: &str = ".github/workflows/lambdaseal-drift.yml";
const OWN: &str = ".github/lambdaseal-jobs.yml";

const ADDITIONS: &str = "\
runs-on: [self-hosted, linux]
permissions:
  packages: read

# Our index.
steps:
    - name: Sign in # every day
      run: |
        echo %NAME%

        echo two
env:
  UV_INDEX_PASSWORD: ${{ secrets.INDEX }}
";

fn two_stacks() -> Sandbox {
    let sandbox = repository(&[
        ("dev/main.tf", BACKEND),
        ("prod/main.tf", BACKEND),
        ("fn/app.py", PYTHON),
    ]);
    sandbox.commit();
    sandbox
}

fn steps_of_plan(sandbox: &Sandbox) -> Vec<Value> {
    let deploy = workflow(sandbox, DEPLOY);
    deploy["jobs"]["plan"]["steps"].as_array().unwrap().clone()
}

#[test]
fn a_teams_steps_and_secrets_reach_every_job_and_survive_an_update() {
    for ending in ["\n", "\r\n", "\r"] {
        let sandbox = two_stacks();
        sandbox.run(&["init"]).success();
        sandbox.write(OWN, format!("\u{feff}{}", ADDITIONS.replace('\n', ending)));
        sandbox.run(&["init", "--update"]).success();
        let renamed = sandbox
            .read("lambdaseal.toml")
            .replace("production", "live");
        sandbox.write("lambdaseal.toml", renamed);
        sandbox
            .run(&["init", "--update"])
            .success()
            .never_says("has been edited");

        let [deploy, drift] = [DEPLOY, DRIFT].map(|path| workflow(&sandbox, path));
        assert_eq!(deploy["jobs"]["apply-prod"]["environment"], "live");
        let jobs = deploy["jobs"].as_object().unwrap().values();
        for job in jobs.chain([&drift["jobs"]["drift"]]) {
            assert_eq!(job["runs-on"], json!(["self-hosted", "linux"]));
            assert_eq!(job["permissions"]["packages"], "read");
            let steps = job["steps"].as_array().unwrap();
            let is_action = |step: &Value| step["with"]["command"].is_string();
            let action = steps.iter().position(is_action).unwrap();
            assert_eq!(steps[action - 1]["run"], "echo %NAME%\n\necho two\n");
            let secret = json!({"UV_INDEX_PASSWORD": "${{ secrets.INDEX }}"});
            assert_eq!(steps[action]["env"], secret);
        }
        assert!(sandbox.read(DEPLOY).contains("Sign in # every day"));
    }
}

#[test]
fn additions_that_would_break_a_workflow_are_refused() {
    let sandbox = two_stacks();
    for (text, reason) in [
        ("step:\n  - run: x\n", "step"),
        ("steps: [{run: x}]\n", "one item a line"),
        ("permissions:\n  contents: write\n", "`contents` itself"),
        (
            "env: &all\n  A: b\nsteps:\n  - env: *all\n",
            "another section",
        ),
    ] {
        sandbox.write(OWN, text);
        sandbox.run(&["init"]).exits(2).says(OWN).says(reason);
        assert!(!sandbox.path("lambdaseal.toml").exists());
    }
    sandbox.write(OWN, "# Nothing yet.\n");
    sandbox.run(&["init"]).success();
}

#[test]
fn the_runner_and_each_tool_are_pinned() {
    let functions = r#"
        [functions]
        ancient = { source = "code", runtime = "python3.6" }
        old = { source = "code", runtime = "python3.8" }
        gems = { source = "code", runtime = "ruby3.3" }
        newer-gems = { source = "code", runtime = "ruby3.4" }
        go = { source = "go", runtime = "provided.al2023" }
        rust = { source = "rust/api", runtime = "provided.al2023", architecture = "arm64" }
    "#;
    let empty = "code/app.py go/go.mod rust/api/Cargo.toml rust/rust-toolchain.toml \
                 a/pnpm-lock.yaml b/yarn.lock c/bun.lock";
    let sandbox = repository(&[("lambdaseal.toml", functions)]);
    for path in empty.split(' ') {
        sandbox.write(path, "");
    }
    sandbox.run(&["init", "--comments"]).success();
    for suffix in ["", "-drift", "-comments"] {
        let text = sandbox.read(&format!(".github/workflows/lambdaseal{suffix}.yml"));
        assert!(text.contains("runs-on: ubuntu-24.04") && !text.contains("latest"));
    }
    let steps = steps_of_plan(&sandbox);
    let place = |text: &str| {
        steps
            .iter()
            .position(|step| step.to_string().contains(text))
    };
    for pinned in [
        r#""python-version":"3.8""#,
        "pnpm@10.",
        "yarn@1.22.",
        "bun@1.",
        r#""go-version":"1."#,
        "cargo-zigbuild==",
    ] {
        assert!(place(pinned).is_some(), "{pinned}");
    }
    assert_eq!(place(r#""python-version":"3.6""#), None);
    let target = place("rustup target add aarch64-unknown-linux-gnu").unwrap();
    assert_eq!(steps[target]["working-directory"], "rust");
    let kept = place("versions/ruby3.3").unwrap();
    assert_eq!(steps[kept - 1]["with"]["ruby-version"], "3.3");
    assert_eq!(steps[kept + 1]["with"]["ruby-version"], "3.4");
}

#[test]
fn gems_are_installed_by_the_ruby_that_was_kept_under_its_version() {
    let table = "[functions.old]\nsource = 'old'\nruntime = 'ruby3.3'\nbuild = 'ruby'";
    let mut sandbox = repository(&[("lambdaseal.toml", table), ("old/Gemfile", "gem 'rake'")]);
    for (name, version) in [("ruby", "3.4.1"), ("ruby3.3", "3.3.9")] {
        let script = format!(
            "#!/bin/sh\n[ \"$1\" = -e ] && echo {version} && exit\necho Bundler of {version} >&2; exit 1"
        );
        let path = format!("bin/{name}");
        sandbox.write(&path, script);
        std::fs::set_permissions(sandbox.path(&path), std::fs::Permissions::from_mode(0o755))
            .unwrap();
    }
    sandbox.set("PATH", sandbox.path("bin").display());
    sandbox.run(&["package"]).exits(1).says("Bundler of 3.3.9");
}

#[test]
fn each_kind_of_github_gets_its_issuer_and_the_keys_that_it_knows() {
    for (url, issuer, is_server) in [
        ("https://user:secret@github.com/acme/shop.git", None, false),
        ("ssh://git@ssh.github.com:443/acme/shop", None, false),
        (
            "acme@acme.ghe.com:acme/shop.git",
            Some("token.actions.acme.ghe.com"),
            false,
        ),
        (
            "https://github.company.example/acme/shop/",
            Some("github.company.example/_services/token"),
            true,
        ),
    ] {
        let sandbox = repository(&[("infra/main.tf", BACKEND)]);
        sandbox.commit();
        sandbox.tool("git", &["remote", "add", "origin", url]);
        let run = sandbox.run(&["init", "--bucket-stack=bootstrap"]).success();
        assert_eq!(run.log().contains("no hosted runners"), is_server, "{url}");
        assert_eq!(sandbox.read(DEPLOY).contains("queue: max"), !is_server);
        let values = sandbox.read("bootstrap/terraform.tfvars");
        assert!(values.contains("= \"acme/shop\"") && !values.contains("secret"));
        let written = values
            .lines()
            .find_map(|line| line.strip_prefix("oidc_issuer = "));
        assert_eq!(written.map(|text| text.trim_matches('"')), issuer);
    }
}

#[test]
fn roles_are_in_the_partition_of_their_region() {
    for (region, partition) in [("cn-north-1", "aws-cn"), ("us-gov-west-1", "aws-us-gov")] {
        let sandbox = two_stacks();
        let provider = format!("provider \"aws\" {{ region = \"{region}\" }}");
        sandbox.write("prod/provider.tf", provider);
        let flags = [
            "init",
            "--account=prod=333333333333",
            "--bucket-stack=bootstrap",
        ];
        sandbox.run(&flags).success();
        let role = format!("arn:{partition}:iam::333333333333:role/lambdaseal-plan");
        assert_eq!(config(&sandbox)["stacks"]["prod"]["plan_role"], role);
        assert!(!sandbox.read("bootstrap/prod/main.tf").contains("arn:aws:"));
    }
}

#[test]
fn an_image_on_a_fips_host_is_refused_with_the_host_that_works() {
    let table =
        "[functions.box]\nimage = '111122223333.dkr.ecr-fips.us-gov-west-1.amazonaws.com/box:1'";
    let run = repository(&[("lambdaseal.toml", table)]).run(&["package"]);
    run.exits(2).says("write `ecr` in place of `ecr-fips`");
}

#[test]
fn another_branch_than_the_default_is_the_base_and_the_default_gets_the_workflows() {
    two_stacks()
        .run(&["init", "--branch=live"])
        .success()
        .says("gh pr create --fill --base live\n")
        .says("GitHub offers no manual run");
    two_stacks()
        .run(&["init"])
        .success()
        .never_says("no manual run");
}
