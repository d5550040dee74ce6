//! examples/environments under act: three accounts, a role for each stack, approval and promotion.

mod accounts;
mod one_approval;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::contracts;
use crate::rig::{self, Repository};
use crate::support::oidc::FakeOidc;
use crate::support::sandbox::{Run, Sandbox};
use accounts::{ACCOUNTS, Accounts, Call, role};

const EXAMPLE: &str = "examples/environments";
const DEPLOY: &str = ".github/workflows/lambdaseal.yml";

/// As a repository that was made recently has them, with ids.
const PULL: &str = "repo:acme@1/shop@2:pull_request";
const MAIN: &str = "repo:acme@1/shop@2:ref:refs/heads/main";
const PRODUCTION: &str = "repo:acme@1/shop@2:environment:production";
const QUEUE: &str = "repo:acme@1/shop@2:ref:refs/heads/gh-readonly-queue/main/pr-1-0a1b";
const OLDER_FORM: &str = "repo:acme/shop:ref:refs/heads/main";
const STRANGERS: [&str; 3] = [
    "repo:acme@1/shop@2:ref:refs/heads/other",
    "repo:acme@1/shop-fork@3:ref:refs/heads/main",
    "repo:other@4/shop@5:pull_request",
];

struct Company {
    accounts: Accounts,
    oidc: FakeOidc,
    repo: Repository,
}

impl Company {
    async fn new() -> Self {
        let (accounts, oidc) = (Accounts::set_up(), FakeOidc::start().await);
        let subjects = [&[PULL, MAIN, PRODUCTION, QUEUE, OLDER_FORM][..], &STRANGERS].concat();
        for (name, id) in ACCOUNTS {
            let may_apply = if name == "prod" {
                &[PRODUCTION][..]
            } else {
                &[MAIN, OLDER_FORM]
            };
            let may_plan = if name == "staging" {
                &[PULL, MAIN, PRODUCTION, QUEUE, OLDER_FORM][..]
            } else {
                &[PULL, MAIN, QUEUE, OLDER_FORM]
            };
            for (job, expected) in [("plan", may_plan), ("apply", may_apply)] {
                let trusted = accounts.trusted(&role(id, job), &subjects);
                assert_eq!(trusted, expected, "{name} {job}");
                oidc.trust(&role(id, job), &trusted);
            }
        }
        let roles = accounts.roles.clone();
        oidc.issue_with(move |role| serde_json::from_value(roles[role]["keys"].clone()).unwrap());
        let mut repo = Repository::new().await;
        repo.env
            .insert("AWS_ENDPOINT_URL".into(), accounts.moto.endpoint().into());
        Self {
            accounts,
            oidc,
            repo,
        }
    }

    /// Runs the workflow. act knows no environments, so a step stands in for GitHub: in a job that
    /// has one, it stops unless the reviewers approve, and then changes the token's subject.
    fn run(&self, mut job: Sandbox, subject: &str, is_approved: bool) -> Run {
        self.oidc.job(&mut job, PRODUCTION);
        let token = job.env["ACTIONS_ID_TOKEN_REQUEST_TOKEN"].clone();
        self.oidc.job(&mut job, subject);
        let workflow: Value = serde_saphyr::from_str(&job.read(DEPLOY)).unwrap();
        let jobs = workflow["jobs"].as_object().unwrap().iter();
        let gated: Vec<_> = jobs
            .filter(|(_, job)| job["environment"] == "production")
            .collect();
        let [(id, _)] = gated[..] else {
            panic!("{gated:?}")
        };
        let reviewers = format!(
            "if [ $GITHUB_JOB = {id} ]; then echo Waiting for review; {is_approved}; \
             echo ACTIONS_ID_TOKEN_REQUEST_TOKEN={token} >> $GITHUB_ENV; fi"
        );
        let run = rig::act(&job, DEPLOY, &reviewers, &[("AWS_REGION", "us-east-1")]);
        self.repo.github.complete_runs();
        let may_fail = (!is_approved).then_some("Apply prod");
        if let Some(lines) = log_of_failed_job(&run, may_fail) {
            panic!("a job failed:\n{lines}");
        }
        run
    }

    /// Opens, plans and merges a pull request, and runs the workflow for the merge.
    fn ship(&self, change: impl FnOnce(&Sandbox), is_approved: bool) -> Run {
        let pr = self.repo.open(change);
        self.run(self.repo.pull_job(pr), PULL, false).success();
        assert_eq!(self.repo.status(pr).unwrap().state, "success");
        let sha = self.repo.merge(pr);
        self.run(self.repo.push_job(&sha), MAIN, is_approved)
    }

    fn by_hand(&self, subject: &str, args: &[&str]) -> Run {
        let mut job = self.repo.manual_job();
        self.oidc.job(&mut job, subject);
        job.run(args)
    }
}

/// The end of the log of the first job that failed, other than the one that may.
fn log_of_failed_job(run: &Run, may_fail: Option<&str>) -> Option<String> {
    let log = run.log();
    let mut failures = log.lines().filter(|line| line.ends_with("Job failed"));
    let failure = failures.find(|line| may_fail.is_none_or(|job| !line.contains(job)))?;
    let (job, _) = failure.split_once(']')?;
    let lines = Vec::from_iter(log.lines().filter(|line| line.starts_with(job)));
    Some(lines[lines.len().saturating_sub(40)..].join("\n"))
}

#[tokio::test]
async fn a_change_goes_through_dev_and_staging_and_prod_waits_and_then_runs_stagings_zip() {
    let company = Company::new().await;
    let edit = |line: &'static str| {
        move |tree: &Sandbox| {
            let path = "functions/orders/app.py";
            tree.write(path, tree.read(path) + line);
        }
    };
    let mut seen = BTreeSet::new();
    let mut waits = |run: Run| {
        let run = run.exits(1).says("Waiting for review");
        let [dev, staging, prod] = company.accounts.live_code();
        assert_eq!((&dev, prod), (&staging, None), "{}", run.log());
        assert!(seen.insert(staging.unwrap()));
    };
    let begin = |tree: &Sandbox| {
        tree.copy(EXAMPLE, ".");
    };
    waits(company.ship(begin, false));
    waits(company.ship(edit("A = 1\n"), false));
    company
        .by_hand(MAIN, &["drift", "--stack", "prod"])
        .success();
    company
        .ship(edit("B = 2\n"), true)
        .success()
        .says("Waiting for review");
    let [dev, staging, prod] = company.accounts.live_code();
    assert_eq!([&dev, &prod], [&staging, &staging]);
    assert!(seen.insert(prod.clone().unwrap()));

    company.ship(edit("C = 3\n"), true).success();
    assert_ne!(company.accounts.live_code()[2], prod);
    let manual = company.repo.manual_job();
    let event_file = &manual.env["GITHUB_EVENT_PATH"];
    let mut event: Value = serde_json::from_str(&manual.read(event_file)).unwrap();
    event["inputs"] = serde_json::json!({ "command": "rollback", "stack": "prod" });
    manual.write(event_file, event.to_string());
    let rollback = company.run(manual, MAIN, true);
    rollback.success().says("Waiting for review");
    assert_eq!(company.accounts.live_code()[2], prod);

    company.by_hand(MAIN, &["drift"]).success();
    company.by_hand(PULL, &["status"]).success();
    let operations = contracts::assert_github_would_agree(&company.repo.github);
    assert!(
        operations.contains("repos/create-commit-status"),
        "{operations:?}"
    );
    the_policies_allow_every_call_and_keep_a_plan_from_writing(&company.accounts);
}

fn the_policies_allow_every_call_and_keep_a_plan_from_writing(accounts: &Accounts) {
    let calls = accounts.calls();
    assert_eq!(accounts.denied(&calls), BTreeSet::new());

    let (plan, apply) = (role(ACCOUNTS[2].1, "plan"), role(ACCOUNTS[2].1, "apply"));
    let of_apply = calls.iter().filter(|call| call.role == apply);
    let mut forbidden = BTreeSet::new();
    for part in [
        "/_history/",
        "/_runs/",
        ".tfstate",
        ".tflock",
        ":function:",
        ":role/",
    ] {
        let is_write = |call: &&Call| {
            [":Put", ":Delete", ":Create"]
                .iter()
                .any(|verb| call.action.contains(verb))
        };
        let writes: Vec<_> = of_apply
            .clone()
            .filter(is_write)
            .filter(|call| call.resource.contains(part))
            .collect();
        assert!(!writes.is_empty(), "no write to {part} in {calls:#?}");
        forbidden.extend(writes.into_iter().map(|call| Call {
            role: plan.clone(),
            uses_attached_policies: true,
            ..call.clone()
        }));
    }
    // Even an administrator may not overwrite or delete what is stored, nor another account read it.
    let stored = of_apply
        .clone()
        .find(|call| call.resource.contains("/_history/") && call.is_conditional);
    let stored = Call {
        uses_attached_policies: true,
        is_conditional: false,
        ..stored.unwrap().clone()
    };
    forbidden.extend([
        Call {
            action: "s3:DeleteObject".into(),
            ..stored.clone()
        },
        Call {
            action: "s3:GetObject".into(),
            role: role(ACCOUNTS[0].1, "apply"),
            ..stored.clone()
        },
        stored,
    ]);
    assert_eq!(accounts.denied(&forbidden), forbidden);
}

#[test]
fn the_example_is_what_init_writes() {
    let (example, sandbox) = (Sandbox::new(), rig::sandbox());
    example.copy(EXAMPLE, ".");
    for folder in ["envs", "functions", "modules"] {
        sandbox.copy(&format!("{EXAMPLE}/{folder}"), folder);
    }
    sandbox.commit();
    sandbox.tool(
        "git",
        &["remote", "add", "origin", "git@github.com:acme/shop.git"],
    );
    let written = sandbox
        .run(&["init", "--bucket-stack", "bootstrap", "--json"])
        .success()
        .json();
    let files = written["new_files"]
        .as_array()
        .unwrap()
        .iter()
        .map(|path| path.as_str().unwrap());
    // `init` cannot tell the function from Terraform that is wired already.
    let files: Vec<_> = files.filter(|path| *path != "lambdaseal.toml").collect();
    assert!(files.contains(&DEPLOY) && files.contains(&"bootstrap/prod/main.tf"));
    for path in files {
        assert_eq!(example.read(path), sandbox.read(path), "{path}");
    }
    let stacks = |sandbox: &Sandbox| {
        sandbox
            .read("lambdaseal.toml")
            .parse::<toml::Table>()
            .unwrap()["stacks"]
            .clone()
    };
    assert_eq!(stacks(&example), stacks(&sandbox));
}
