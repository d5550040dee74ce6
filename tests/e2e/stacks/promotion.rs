//! A stack that waits for its environment's reviewers, and takes the zips of the one before it.

use serde_json::json;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::{DEFAULTS, code, file, functions, live, write_stack};
use crate::rig::Repository;
use crate::support::sandbox::{Run, Sandbox};

/// No two builds of `api` give the same zip, and each leaves a mark.
const CONFIG: &str = r#"
[functions.api]
source = "api"
command = 'cp app.py "$LAMBDASEAL_OUT"; date +%N > "$LAMBDASEAL_OUT/stamp"; touch ../built'
inputs = []

[functions.worker]
source = "worker"

[stacks.staging]
dir = "staging"

[stacks.prod]
dir = "prod"
bucket = "prod-artifacts"
environment = "production"
promote_from = "staging"
"#;

/// Staging is applied, and prod is not.
async fn chain(settings: &str) -> Repository {
    let repo = Repository::new().await;
    repo.aws.create_bucket("prod-artifacts");
    repo.ship(|tree| {
        let config = format!("bucket = 'artifacts'\n{settings}\n{DEFAULTS}{CONFIG}");
        tree.write("lambdaseal.toml", config);
        code("api", 1)(tree);
        code("worker", 1)(tree);
        for stack in ["staging", "prod"] {
            write_stack(&repo, tree, stack, &functions(&["api", "worker"]));
        }
    });
    repo
}

/// The job that plans prod for its reviewers.
#[track_caller]
fn plan_prod(repo: &Repository) -> Sandbox {
    let job = repo.push_job(&repo.main());
    job.run(&["plan", "--stack", "prod"]).success();
    assert!(!job.path("built").exists());
    job
}

/// The job that runs once they have approved.
fn approve(repo: &Repository, planned: &Sandbox) -> Run {
    let (id, sha) = (&planned.outputs()["plan-id"], &planned.env["GITHUB_SHA"]);
    let job = repo.push_job(sha);
    let run = job.run(&["apply", "--stack", "prod", "--plan-id", id]);
    assert!(!job.path("built").exists());
    run
}

#[tokio::test]
async fn prod_waits_through_two_merges_and_then_runs_stagings_zips() {
    let repo = chain("comments = 'one'\nskip_unchanged = true").await;
    assert!(repo.inputs("prod").is_empty());
    approve(&repo, &plan_prod(&repo)).success();
    let first = live(&repo, "prod", "api");
    assert_eq!(first.1, live(&repo, "staging", "api").1);

    let pr = repo.review(code("api", 2));
    let comment = repo.github.comment(pr);
    assert!(comment.contains("| prod | 1 to change | Needs approval in `production` |"));
    let sha = repo.merge(pr);
    let waits = "`prod` is not applied by this run: its plan must be approved";
    repo.apply(&sha).success().says(waits);
    let by_name = repo.push_job(&sha).run(&["apply", "--stack", "prod"]);
    by_name.exits(3).says("only by the id of a plan");
    let (second, sha) = repo.ship(code("worker", 2));
    assert_eq!(live(&repo, "prod", "api"), first);

    let drift = repo.manual_job().run(&["drift", "--stack", "prod"]);
    drift
        .success()
        .says("has no drift")
        .says("Awaiting approval");
    assert!(repo.github.issues().is_empty());

    let status = repo.manual_job().run(&["status", "--json"]).success();
    let status = &status.json()["stacks"];
    assert_eq!(status["staging"]["commit"], sha);
    assert_eq!(status["staging"]["pr"], second);
    assert_eq!(status["prod"]["waiting"]["prs"], json!([pr, second]));
    assert_eq!(status["prod"]["waiting"]["artifacts"][0], "api");
    let hash = status["prod"]["artifacts"]["api"]["sha256"]
        .as_str()
        .unwrap();
    assert_eq!(first.1, format!("api/{hash}.zip"));
    for args in [&["status"][..], &["status", "--stack", "prod"]] {
        let table = repo.manual_job().run(args).success();
        table.says(&format!("{} *", &hash[..7]));
    }

    let planned = plan_prod(&repo);
    let summary = planned.summary();
    assert!(summary.contains(&format!("#{pr}, #{second}")), "{summary}");
    approve(&repo, &planned).success();
    for brought in [pr, second] {
        let comment = repo.github.comment(brought);
        assert!(comment.contains("was applied in `production`"), "{comment}");
    }
    for function in ["api", "worker"] {
        let (bucket, key) = live(&repo, "prod", function);
        assert_eq!(bucket, "prod-artifacts");
        assert_eq!(key, live(&repo, "staging", function).1);
        assert_eq!(repo.aws.get(&bucket, &key), repo.aws.get("artifacts", &key));
    }

    repo.ship(file("README.md", "Words"));
    assert_eq!(plan_prod(&repo).outputs()["has-changes"], "false");
}

#[tokio::test]
async fn code_that_staging_has_not_applied_is_not_promoted() {
    let repo = chain("").await;
    let pr = repo.review(code("api", 2));
    let preview = repo.pull_job(pr);
    preview.run(&["plan", "--stack", "prod"]).success();
    let sha = repo.merge(pr);
    let id = &preview.outputs()["plan-id"];
    let by_id = repo.push_job(&sha).run(&["apply", "--plan-id", id]);
    by_id.exits(3).says("`staging` does not run");
    assert!(repo.inputs("prod").is_empty());
    let early = repo.manual_job().run(&["plan", "--stack", "prod"]);
    early.exits(3).says("nothing to promote to `prod` yet");

    repo.apply(&sha).success();
    approve(&repo, &plan_prod(&repo)).success();
    assert_eq!(
        live(&repo, "prod", "api").1,
        live(&repo, "staging", "api").1
    );
}

#[tokio::test]
async fn a_hotfix_goes_ahead_alone_and_ending_its_pin_gives_what_staging_runs() {
    let repo = chain("").await;
    approve(&repo, &plan_prod(&repo)).success();
    let by_hand = |flag: &str, value: &str| {
        let job = repo.manual_job();
        job.run(&["plan", "--stack", "prod", flag, value]).success();
        assert!(!job.path("built").exists());
        approve(&repo, &job).success();
        live(&repo, "prod", "api").1
    };
    let worker = live(&repo, "prod", "worker");
    repo.ship(|tree| {
        code("api", 2)(tree);
        code("worker", 2)(tree);
    });
    let hotfix = live(&repo, "staging", "api").1;
    repo.ship(code("api", 3));
    assert_eq!(by_hand("--pin", &format!("api={hotfix}")), hotfix);
    assert_eq!(by_hand("--unpin", "api"), live(&repo, "staging", "api").1);
    assert_eq!(live(&repo, "prod", "worker"), worker);
}

#[tokio::test]
async fn a_merge_that_staging_has_not_applied_is_refused_on_a_stack_that_needs_no_approval() {
    let repo = Repository::new().await;
    repo.ship(|tree| {
        let config = format!(
            "bucket = 'artifacts'\n{DEFAULTS}[functions.api]\nsource = 'api'\n[stacks]\n\
             staging.dir = 'staging'\nprod = {{ dir = 'prod', promote_from = 'staging' }}"
        );
        tree.write("lambdaseal.toml", config);
        code("api", 1)(tree);
        for stack in ["staging", "prod"] {
            write_stack(&repo, tree, stack, &functions(&["api"]));
        }
    });
    let old = live(&repo, "prod", "api");
    let job = repo.push_job(&repo.merge(repo.review(code("api", 2))));
    let early = job.run(&["apply", "--stack", "prod"]);
    early.exits(3).says("`staging` does not run");
    job.run(&["apply"]).success();
    assert_ne!(live(&repo, "prod", "api"), old);
}

/// Makes every tag in the registry name this digest.
async fn tag(ecr: &MockServer, digest: &str) {
    let image = json!({"imageId": {"imageDigest": digest}, "imageManifest": r#"{"layers": []}"#});
    let reply = ResponseTemplate::new(200).set_body_json(json!({ "images": [image] }));
    ecr.reset().await;
    Mock::given(any()).respond_with(reply).mount(ecr).await;
}

#[tokio::test]
async fn an_image_is_promoted_by_digest_and_a_new_runtime_with_an_old_zip() {
    const IMAGE: &str = "111122223333.dkr.ecr.us-east-1.amazonaws.com/web";
    let (mut repo, ecr) = (Repository::new().await, MockServer::start().await);
    repo.env.insert("AWS_ENDPOINT_URL_ECR".into(), ecr.uri());
    repo.aws.create_bucket("prod-artifacts");
    let [tested, untested] = ["1", "2"].map(|digit| format!("sha256:{}", digit.repeat(64)));
    let config = |runtime: &str| {
        let (_, stacks) = CONFIG.split_once("[functions.worker]").unwrap();
        let text = format!(
            "bucket = 'artifacts'\nskip_unchanged = true\n[functions.web]\nimage = '{IMAGE}:main'\n\
             [functions.worker]\nruntime = '{runtime}'\nhandler = 'app.handler'{stacks}"
        );
        file("lambdaseal.toml", &text)
    };
    let terraform = functions(&["worker"])
        + r#"resource "terraform_data" "image" { input = var.lambda_artifacts.web.image_uri }
             resource "terraform_data" "runtime" { input = var.lambda_artifacts.worker.runtime }"#;
    tag(&ecr, &tested).await;
    repo.ship(|tree| {
        config("python3.12")(tree);
        code("worker", 1)(tree);
        for stack in ["staging", "prod"] {
            write_stack(&repo, tree, stack, &terraform);
        }
    });

    tag(&ecr, &untested).await;
    approve(&repo, &plan_prod(&repo)).success();
    assert_eq!(repo.inputs("prod")["image"], format!("{IMAGE}@{tested}"));
    assert!(ecr.received_requests().await.unwrap().is_empty());

    tag(&ecr, &tested).await;
    let zip = live(&repo, "prod", "worker");
    repo.ship(config("python3.13"));
    let planned = plan_prod(&repo);
    assert_eq!(planned.outputs()["has-changes"], "true");
    approve(&repo, &planned).success();
    assert_eq!(repo.inputs("prod")["runtime"], "python3.13");
    assert_eq!(live(&repo, "prod", "worker"), zip);
}

#[tokio::test]
async fn a_function_that_only_prod_has_is_built_and_said_to_be() {
    let repo = chain("").await;
    repo.ship(|tree| {
        let config = tree.read("lambdaseal.toml") + "[functions.audit]\nsource = 'audit'";
        tree.write("lambdaseal.toml", config);
        code("audit", 1)(tree);
        tree.write("prod/main.tf", functions(&["api", "worker", "audit"]));
    });
    let planned = plan_prod(&repo);
    assert!(planned.summary().contains("`staging` does not run `audit`"));
    approve(&repo, &planned).success();
    let (bucket, key) = live(&repo, "prod", "audit");
    assert!(bucket == "prod-artifacts" && repo.aws.keys(&bucket).contains(&key));
}

#[tokio::test]
async fn a_developer_plans_with_what_is_deployed_and_writes_nothing() {
    let repo = chain("").await;
    let laptop = repo.checkout(&repo.main());
    code("worker", 7)(&laptop);
    let deployed = |stack| laptop.run(&["package", "--deployed", "--stack", stack]);
    deployed("prod").exits(1).says("has not been applied");
    laptop.run(&["package", "--deployed"]).exits(2);

    let stored = repo.aws.keys("artifacts");
    deployed("staging").success();
    assert!(repo.aws.keys("artifacts") == stored && !laptop.path("built").exists());
    laptop.tool("terraform", &["-chdir=staging", "init"]);
    let variables = "-var-file=../.lambdaseal/artifacts.tfvars.json";
    let plan = ["-chdir=staging", "plan", "-detailed-exitcode", variables];
    laptop.tool("terraform", &plan);
}
