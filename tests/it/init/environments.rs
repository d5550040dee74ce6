//! Dev, staging and prod: the config, the chain of jobs, the bucket stacks, and `--update`.

use serde_json::{Value, json};

use super::{BACKEND, PYTHON, config, repository, workflow};
use crate::support::sandbox::Sandbox;

const DEPLOY: &str = ".github/workflows/lambdaseal.yml";
const DRIFT: &str = ".github/workflows/lambdaseal-drift.yml";
const ACCOUNTS: [&str; 3] = [
    "--account=dev=111111111111",
    "--account=stage=222222222222",
    "--account=prod=333333333333",
];

fn three() -> Sandbox {
    let stacks = [
        "envs/dev/main.tf",
        "envs/prod/main.tf",
        "envs/staging/main.tf",
    ];
    let sandbox = repository(&stacks.map(|path| (path, BACKEND)));
    sandbox.write("fn/app.py", PYTHON).commit();
    sandbox
}

fn job_ids(workflow: &Value) -> Vec<&String> {
    workflow["jobs"].as_object().unwrap().keys().collect()
}

#[test]
fn environments_are_chained_and_prod_waits_for_approval() {
    let sandbox = three();
    sandbox
        .run(&["init"])
        .success()
        .says("environments/production");
    let expected = json!({
        "dev": {"dir": "envs/dev", "merged_code": "build"},
        "staging": {"dir": "envs/staging", "after": ["dev"]},
        "prod": {"dir": "envs/prod", "after": ["staging"], "environment": "production", "promote_from": "staging"},
    });
    assert_eq!(config(&sandbox)["stacks"], expected);
    let deploy = workflow(&sandbox, DEPLOY);
    assert_eq!(
        job_ids(&deploy),
        [
            "apply",
            "apply-dev",
            "apply-prod",
            "plan",
            "plan-prod",
            "queue"
        ]
    );
    assert_eq!(deploy["jobs"]["apply-prod"]["environment"], "production");
}

#[test]
fn each_account_gets_its_roles_its_jobs_and_its_bucket_stack() {
    let sandbox = three();
    let run = sandbox.run(&[&["init", "--bucket-stack=bootstrap"], &ACCOUNTS[..]].concat());
    run.success()
        .says("terraform -chdir=bootstrap/staging apply");
    let prod = &config(&sandbox)["stacks"]["prod"];
    assert_eq!(
        prod["apply_role"],
        "arn:aws:iam::333333333333:role/lambdaseal-apply"
    );
    assert_eq!(prod["bucket"], "lambdaseal-333333333333");

    let deploy = workflow(&sandbox, DEPLOY);
    for (job, needs) in [
        ("apply-staging", "apply-dev"),
        ("plan-prod", "apply-staging"),
        ("apply-prod", "plan-prod"),
    ] {
        assert_eq!(deploy["jobs"][job]["needs"], json!([needs]));
    }
    assert!(
        !deploy.to_string().contains("ROLE_ARN") && !deploy.to_string().contains("ARTIFACT_BUCKET")
    );
    assert_eq!(
        job_ids(&workflow(&sandbox, DRIFT)),
        ["drift-dev", "drift-prod", "drift-staging", "forward"]
    );
    let trust =
        "  environments              = [\"production\"]\n  apply_without_environment = false\n";
    assert!(sandbox.read("bootstrap/prod/main.tf").contains(trust));
    assert!(
        !sandbox
            .read("bootstrap/dev/main.tf")
            .contains("environment")
    );

    let again = sandbox.run(&["init", "--bucket-stack=bootstrap"]).success();
    again.never_says("Wrote").never_says("[stacks.");
}

#[test]
fn with_a_bucket_in_each_account_no_step_needs_another_bucket_or_two_accounts() {
    let sandbox = three();
    let run = sandbox.run(&[&["init", "--bucket=never-made"], &ACCOUNTS[..]].concat());
    run.success()
        .says("`--bucket` was not used")
        .says("lambdaseal package --stack dev\n");
    assert_eq!(config(&sandbox)["bucket"], Value::Null);
}

#[test]
fn the_steps_for_opentofu_stacks_run_tofu() {
    let sandbox = repository(&[("infra/main.tofu", BACKEND)]);
    let run = sandbox.run(&["init", "--bucket-stack=bootstrap"]).success();
    run.says("tofu -chdir=bootstrap apply")
        .never_says("terraform -chdir");
}

#[test]
fn accounts_are_read_from_the_providers_and_a_wrong_one_is_refused() {
    let sandbox = three();
    sandbox
        .run(&["init", "--account=prod=33"])
        .exits(2)
        .says("12 digits");
    sandbox
        .run(&["init", "--account=qa=333333333333"])
        .exits(2)
        .says("`dev`, `staging`, `prod`");
    for (stack, digit) in [("dev", "1"), ("prod", "3")] {
        let provider = format!(
            "provider \"aws\" {{ allowed_account_ids = [\"{}\"] }}",
            digit.repeat(12)
        );
        sandbox.write(&format!("envs/{stack}/provider.tf"), provider);
    }
    sandbox.run(&["init"]).success();
    let stacks = &config(&sandbox)["stacks"];
    assert_eq!(stacks["dev"]["expected_bucket_owner"], "111111111111");
    assert_eq!(stacks["staging"]["plan_role"], Value::Null);
    assert!(sandbox.read(DEPLOY).contains("vars.PLAN_ROLE_ARN"));
}

#[test]
fn an_update_follows_the_config_keeps_the_flags_and_spares_an_edited_workflow() {
    let sandbox = three();
    sandbox
        .run(&[
            "init",
            "--branch=live",
            "--action=fork/lambdaseal@next",
            "--comments",
        ])
        .success();
    sandbox
        .run(&["init", "--update"])
        .success()
        .never_says("Changed")
        .never_says("Write Terraform for the bucket")
        .never_says("gh ");

    let edited = sandbox.read(DRIFT).replace("17 6", "0 4");
    sandbox.write(DRIFT, &edited);
    sandbox.write(
        "lambdaseal.toml",
        sandbox
            .read("lambdaseal.toml")
            .replace("\"production\"", "\"approved\""),
    );
    let before = sandbox.read(DEPLOY);
    sandbox.run(&["init"]).success();
    sandbox
        .run(&["init", "--update", "--dry-run"])
        .success()
        .says("+    environment: \"approved\"")
        .says("Make the environment `approved`");
    assert_eq!(sandbox.read(DEPLOY), before);

    let run = sandbox
        .run(&["init", "--update", "--json"])
        .success()
        .says("has been edited");
    assert_eq!(run.json()["changed_files"], json!([DEPLOY]));
    assert_eq!(sandbox.read(DRIFT), edited);
    let deploy = workflow(&sandbox, DEPLOY);
    assert_eq!(deploy["jobs"]["apply-prod"]["environment"], "approved");
    assert_eq!(deploy["on"]["push"]["branches"], json!(["live"]));
    assert!(deploy.to_string().contains("fork/lambdaseal/cache@next"));
}

#[test]
fn the_checkout_fetches_what_git_keeps_elsewhere_and_drift_runs_on_the_branch_that_deploys() {
    let sandbox = three();
    sandbox
        .write(".gitattributes", "*.onnx filter=lfs\n")
        .write("fn/model.onnx", "");
    sandbox.write(".gitmodules", "").commit();
    sandbox.run(&["init", "--branch=it's"]).success();
    let checkout = &workflow(&sandbox, DEPLOY)["jobs"]["plan"]["steps"][0]["with"];
    assert_eq!(
        checkout,
        &json!({"persist-credentials": false, "lfs": true, "submodules": "recursive"})
    );
    let jobs = &workflow(&sandbox, DRIFT)["jobs"];
    assert_eq!(jobs["drift"]["if"], "github.ref_name == 'it''s'");
    assert_eq!(jobs["forward"]["steps"][0]["env"]["BRANCH"], "it's");
}

#[test]
fn the_build_is_checked_while_the_user_has_the_credentials_for_its_bucket() {
    let only_dev = ["--account=dev=111111111111", "--bucket=shared"];
    for (flags, stack) in [(&ACCOUNTS[..], "dev"), (&only_dev, "staging")] {
        let run = three().run(&[&["init", "--bucket-stack=bootstrap"], flags].concat());
        let steps = run.success().stdout;
        let (_, rest) = steps
            .split_once(&format!("bootstrap/{stack} apply\n"))
            .unwrap();
        let command = rest.lines().nth(1).unwrap().trim();
        assert_eq!(command, format!("lambdaseal package --stack {stack}"));
    }
}

#[test]
fn each_bucket_is_made_in_the_region_of_its_stacks() {
    let sandbox = three();
    // A variable file may override what the provider seems to say.
    sandbox.write("envs/staging/north.tfvars", "region = \"eu-north-1\"");
    for (stack, region) in [
        ("dev", "eu-west-1"),
        ("staging", "us-east-1"),
        ("prod", "us-east-2"),
    ] {
        let provider = format!("provider \"aws\" {{ region = \"{region}\" }}");
        sandbox.write(&format!("envs/{stack}/provider.tf"), provider);
    }
    sandbox
        .run(&[&["init", "--bucket-stack=bootstrap"], &ACCOUNTS[..]].concat())
        .success()
        .says("export AWS_REGION=eu-west-1\n       terraform -chdir=bootstrap/dev ")
        .says("functions' region:\n       terraform -chdir=bootstrap/staging ")
        .says("export AWS_REGION=us-east-2\n       terraform -chdir=bootstrap/prod ");
}

#[test]
fn stacks_that_would_share_a_bucket_across_regions_are_named() {
    let sandbox = three();
    for (stack, region) in [
        ("dev", "eu-west-1"),
        ("staging", "eu-west-1"),
        ("prod", "us-east-2"),
    ] {
        let providers = format!(
            "provider \"aws\" {{\n alias = \"edge\"\n region = \"us-east-1\"\n}}\n\
             provider \"aws\" {{ region = \"{region}\" }}"
        );
        sandbox.write(&format!("envs/{stack}/provider.tf"), providers);
    }
    let preview = |flags: &[&str]| {
        sandbox
            .run(&[&["init", "--dry-run"], flags].concat())
            .success()
    };
    preview(&[])
        .says("`prod` is in us-east-2 and `dev` in eu-west-1")
        .never_says("`staging` is in");
    preview(&ACCOUNTS).never_says("its own region");
}
