//! What is written, and what is left alone.

use serde_json::{Value, json};

use super::{BACKEND, PYTHON, config, repository, workflow};
use crate::support::sandbox::{Run, Sandbox, binary, project_root};

const DEPLOY: &str = ".github/workflows/lambdaseal.yml";
const DRIFT: &str = ".github/workflows/lambdaseal-drift.yml";
const COMMENTS: &str = ".github/workflows/lambdaseal-comments.yml";

fn small() -> Sandbox {
    repository(&[("infra/main.tf", BACKEND), ("orders/app.py", PYTHON)])
}

fn last_step(job: &Value) -> &Value {
    job["steps"].as_array().unwrap().last().unwrap()
}

fn top_level(sandbox: &Sandbox) -> usize {
    std::fs::read_dir(sandbox.root()).unwrap().count()
}

#[test]
fn the_workflows_use_oidc_and_least_permissions_and_never_cancel() {
    let sandbox = small();
    sandbox.run(&["init"]).success();
    let (deploy, drift) = (workflow(&sandbox, DEPLOY), workflow(&sandbox, DRIFT));
    assert_eq!(deploy["on"]["push"], json!({"branches": ["main"]}));
    let types = [
        "opened",
        "synchronize",
        "reopened",
        "edited",
        "labeled",
        "unlabeled",
    ];
    assert_eq!(
        deploy["on"]["pull_request"],
        json!({"branches": ["main"], "types": types})
    );
    assert_eq!(deploy["on"]["merge_group"], deploy["on"]["push"]);
    assert_eq!(deploy["jobs"]["apply"]["concurrency"]["queue"], "max");
    assert!(deploy["on"]["workflow_dispatch"]["inputs"]["plan-id"].is_object());
    assert!(drift["on"]["schedule"][0]["cron"].is_string());

    let mut groups = std::collections::BTreeSet::new();
    for (file, command, role, writes) in [
        (&deploy, "plan", "PLAN", "id-token pull-requests statuses"),
        (&deploy, "apply", "APPLY", "id-token pull-requests statuses"),
        (&drift, "drift", "PLAN", "id-token issues"),
    ] {
        let job = &file["jobs"][command];
        assert_eq!(file["permissions"], json!({}));
        assert_eq!(
            file["env"]["LAMBDASEAL_BUCKET"],
            "${{ vars.ARTIFACT_BUCKET }}"
        );
        let mut permissions = job["permissions"].as_object().unwrap().clone();
        permissions.retain(|_, level| level == "write");
        assert_eq!(
            Vec::from_iter(permissions.keys()),
            Vec::from_iter(writes.split(' '))
        );
        assert!(job.to_string().contains(&format!("vars.{role}_ROLE_ARN")));
        assert_eq!(job["concurrency"]["cancel-in-progress"], false);
        assert!(groups.insert(job["concurrency"]["group"].to_string()));

        let mut help = sandbox.run(&[command, "--help"]).success().stdout;
        let inputs = last_step(job)["with"].as_object().unwrap();
        if command == "apply" {
            // The same job runs a manual rollback.
            assert_eq!(inputs["command"], "${{ inputs.command || 'apply' }}");
            help += &sandbox.run(&["rollback", "--help"]).success().stdout;
        } else {
            assert_eq!(inputs["command"], command);
        }
        let no_flags = ["command", "options", "names"];
        for input in inputs
            .keys()
            .filter(|name| !no_flags.contains(&name.as_str()))
        {
            assert!(
                help.contains(&format!("--{input}")),
                "`{command}` has no --{input}"
            );
        }
    }
    assert!(!sandbox.path(COMMENTS).exists());
}

#[test]
fn nothing_is_overwritten_and_a_second_run_offers_what_is_new() {
    let sandbox = small();
    let mine = "[functions.mine]\nsource = \"orders\"\nhandler = \"app.handler\"\n";
    sandbox
        .write("lambdaseal.toml", mine)
        .write(DEPLOY, "mine")
        .write("refunds/app.py", PYTHON);
    std::os::unix::fs::symlink(sandbox.outside("elsewhere"), sandbox.path(DRIFT)).unwrap();

    let run = sandbox
        .run(&["init"])
        .success()
        .says("Kept lambdaseal.toml");
    run.says("[functions.refunds]")
        .says("[stacks.infra]")
        .never_says("[functions.orders]")
        .never_says("Wrote");
    sandbox
        .run(&["init", "--bucket", "acme-code"])
        .success()
        .says("`--bucket` was not used");
    assert_eq!(sandbox.read("lambdaseal.toml"), mine);
    assert_eq!(sandbox.read(DEPLOY), "mine");
    assert!(!sandbox.outside("elsewhere").exists());

    sandbox.write(
        "lambdaseal.toml",
        format!("{mine}[stacks.own]\ndir = \"infra\"\n"),
    );
    sandbox.run(&["init"]).success().never_says("[stacks.");
}

#[test]
fn a_project_that_is_already_wired_needs_no_change() {
    let sandbox = Sandbox::new();
    sandbox.copy("examples/order-verification", ".");
    let result = sandbox.run(&["init", "--json"]).success().json();
    assert_eq!(result["wiring"], json!({"declare_in": [], "edits": []}));
    assert_eq!(result["kept_files"], json!(["lambdaseal.toml"]));
}

#[test]
fn a_dry_run_or_a_wrong_flag_writes_nothing() {
    let sandbox = small();
    sandbox
        .run(&["init", "--dry-run"])
        .success()
        .says("Would write")
        .says("[functions.orders]");
    for (flag, value, message) in [
        ("--bucket", "not a bucket", "not a bucket"),
        ("--bucket-stack", "infra", "has other files"),
        ("--bucket-stack", "infra/main.tf", "has other files"),
        ("--branch", "${{ secrets.KEY }}", "cannot name the branch"),
        ("--action", "lambdaseal", "OWNER/NAME@REF"),
    ] {
        sandbox.run(&["init", flag, value]).exits(2).says(message);
    }
    assert_eq!(top_level(&sandbox), 2);
}

#[test]
fn a_failed_write_leaves_no_file() {
    let sandbox = small();
    sandbox.write(".github", "a file");
    sandbox
        .run(&["init"])
        .exits(1)
        .says(".github")
        .says("Nothing was changed");
    assert_eq!(top_level(&sandbox), 3);
}

#[test]
fn the_bucket_is_offered_as_a_stack_that_the_workflows_do_not_apply() {
    let sandbox = small();
    sandbox.commit();
    sandbox.tool("git", &["branch", "-m", "master"]);
    sandbox.tool(
        "git",
        &[
            "remote",
            "add",
            "origin",
            "git@github.com-work:acme/shop.git",
        ],
    );
    let args = [
        "init",
        "--bucket",
        "s3://acme-code/shop",
        "--bucket-stack",
        "bootstrap",
    ];
    sandbox
        .run(&["init", "--dry-run"])
        .success()
        .says("init --bucket-stack bootstrap");
    sandbox
        .run(&args)
        .success()
        .says("terraform -chdir=bootstrap init && terraform -chdir=bootstrap apply");

    let values = "bucket     = \"acme-code\"\nprefix     = \"shop/\"\nrepository = \"acme/shop\"\nbranch     = \"master\"\n";
    let state = "\nstate = [\n  { bucket = \"state\", key = \"k\" },\n]\n";
    let written = sandbox.read("bootstrap/terraform.tfvars");
    assert!(
        written.starts_with(&format!("{values}{state}")),
        "{written}"
    );
    for file in std::fs::read_dir(project_root().join("examples/bucket")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        assert!(
            !name.ends_with(".tf") || sandbox.path("bootstrap").join(&name).exists(),
            "{name}"
        );
    }
    assert_eq!(workflow(&sandbox, DEPLOY)["env"], Value::Null);

    // The last step commits everything: that must take the settings, and not what the apply left.
    sandbox.write(".gitignore", "*.tfvars\n");
    for left in [
        "terraform.tfstate",
        "terraform.tfstate.backup",
        ".terraform/provider",
    ] {
        sandbox.write(&format!("bootstrap/{left}"), "x");
    }
    sandbox.commit();
    let committed = sandbox.tool("git", &["ls-files", "bootstrap/*terraform*"]);
    assert_eq!(committed.stdout, "bootstrap/terraform.tfvars\n");

    std::fs::remove_file(sandbox.path("lambdaseal.toml")).unwrap();
    sandbox.run(&args).success();
    assert_eq!(
        config(&sandbox)["stacks"],
        json!({"infra": {"dir": "infra"}})
    );
}

#[test]
fn in_a_subfolder_the_workflows_go_to_the_top_and_run_there() {
    let sandbox = repository(&[
        (
            "services/shop/main.tf",
            "terraform {\n required_version = \"~> 1.9.2\"\n}",
        ),
        ("services/shop/orders/app.py", PYTHON),
        ("services/other/main.tf", BACKEND),
        ("services/other/api/app.py", PYTHON),
        ("pnpm-lock.yaml", ""),
    ]);
    sandbox.commit();
    let trunk = [
        "symbolic-ref",
        "refs/remotes/origin/HEAD",
        "refs/remotes/origin/1.10",
    ];
    sandbox.tool("git", &trunk);
    let action = format!("mirror/lambdaseal@{}", "a".repeat(40));
    let mut init = sandbox.program(binary());
    init.args(["init", "--json", "--action", &action])
        .current_dir(sandbox.path("services/shop"));
    let result = Run::of(&mut init).success().json();
    assert_eq!(result["functions"], json!(["orders"]));
    assert_eq!(result["stacks"], json!(["default"]));

    let path = ".github/workflows/lambdaseal-services-shop.yml";
    let deploy = workflow(&sandbox, path);
    let job = &deploy["jobs"]["apply"];
    assert_eq!(deploy["on"]["push"]["branches"], json!(["1.10"]));
    assert_eq!(job["steps"][1]["with"]["terraform_version"], "1.9.8");
    assert_eq!(
        job["steps"][2]["run"],
        "npm install --global --force pnpm@10.33.0"
    );
    assert_eq!(last_step(job)["with"]["working-directory"], "services/shop");
    assert_eq!(last_step(job)["uses"], action);
    assert!(!sandbox.read(path).contains("unpinned-uses"));
}

#[test]
fn the_workflow_for_comments_runs_no_code_and_has_no_role() {
    let sandbox = small();
    sandbox.run(&["init", "--comments"]).success();
    let job = &workflow(&sandbox, COMMENTS)["jobs"]["command"];
    assert_eq!(
        job["permissions"],
        json!({"actions": "write", "pull-requests": "write"})
    );
    assert_eq!(job["steps"].as_array().unwrap().len(), 1);
    assert!(!last_step(job)["run"].as_str().unwrap().contains("${{"));
}
