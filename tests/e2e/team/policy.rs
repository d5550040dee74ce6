//! The recipes of docs/guides/audit.md with the real tools, and the packages that a stack runs.

use serde_json::json;

use super::shop::{self, code, file, live, state};
use crate::rig::{Repository, scanners};

const MANUAL: &str = include_str!("../../../docs/guides/audit.md");

/// The manual's `policy` setting for a tool.
fn recipe(tool: &str) -> &'static str {
    let start = format!("policy = ['{tool} ");
    MANUAL
        .lines()
        .find(|line| line.starts_with(&start))
        .unwrap()
}

async fn repository() -> Repository {
    let mut repo = Repository::new().await;
    repo.env.insert("PATH".into(), scanners::path());
    repo
}

#[tokio::test]
async fn conftest_refuses_two_merges_that_each_passed() {
    let repo = repository().await;
    let rules = MANUAL.split("```rego\n").nth(1).unwrap();
    let rules = rules.split("```").next().unwrap();
    let rules = rules
        .replace("aws_lambda_function", "terraform_data")
        .replace("reserved_concurrent_executions", "input");
    let reserve = |name: &str, executions: u32| {
        let resource =
            format!("resource \"terraform_data\" \"{name}\" {{ input = {executions} }}\n");
        file(&format!("infra/{name}.tf"), &resource)
    };
    repo.push_to_main(|tree| {
        let config = format!(
            "bucket = 'artifacts'\n[stacks.prod]\ndir = 'infra'\n{}",
            recipe("conftest")
        );
        tree.write("lambdaseal.toml", config)
            .write("policy/concurrency.rego", &rules);
        tree.write("infra/backend.tf", repo.backend("prod"));
    });
    repo.ship(reserve("mail", 10));
    let [first, second] = ["orders", "billing"].map(|name| repo.review(reserve(name, 60)));
    assert_eq!([state(&repo, first), state(&repo, second)], ["success"; 2]);

    let queue = repo.enqueue(&[first, second]);
    let (commit, job) = &queue[1];
    job.run(&["apply", "--dry-run"])
        .exits(3)
        .says("reserve 130");
    assert_eq!(
        repo.github.status(commit, "lambdaseal").unwrap().state,
        "failure"
    );
    repo.empty_queue();

    repo.apply(&repo.merge(first)).success();
    let refused = repo.apply(&repo.merge(second)).exits(3);
    refused
        .says("reserve 130, and the limit is 100")
        .never_says("apply --plan-id");
    assert!(!repo.inputs("prod").contains_key("billing"));
    let comment = repo.github.comment(second);
    assert!(
        comment.contains(
            "It names `terraform_data.billing`, `terraform_data.mail`, `terraform_data.orders`."
        ),
        "{comment}"
    );

    let mend = repo.review(reserve("billing", 40));
    let status = repo.status(mend).unwrap();
    assert_eq!(
        (&*status.state, &*status.description),
        ("failure", "prod: the plan fails the stack's policy.")
    );
    repo.push_to(mend, reserve("billing", 30));
    repo.plan(mend).success();
    shop::applies(&repo, mend);
    assert_eq!(repo.inputs("prod")["billing"], 30);
}

#[tokio::test]
async fn osv_scanner_stops_new_code_and_only_warns_of_a_rollback() {
    let mut repo = repository().await;
    let folder = tempfile::tempdir().unwrap();
    let advise = |name| scanners::database(folder.path(), &[["PyPI", name, "0"]]);
    repo.env.extend([advise("other")]);
    let policy = recipe("osv-scanner");
    assert!(policy.contains("--offline"));
    repo.ship(|tree| {
        shop::write(&repo, tree, ".");
        let config = shop::CONFIG.replace("\"infra\"", &format!("'infra'\n{policy}"));
        tree.write("lambdaseal.toml", config);
    });
    let with_six = || file("orders/requirements.txt", "six==1.17.0\n");
    repo.ship(with_six());
    let vulnerable = live(&repo, "orders");
    repo.ship(|tree| std::fs::remove_file(tree.path("orders/requirements.txt")).unwrap());

    advise("six");
    let again = repo.open(with_six());
    repo.plan(again).success().says("TEST-PyPI");
    assert_eq!(state(&repo, again), "failure");

    let job = repo.manual_job();
    job.run(&["plan", "--pin", "orders=previous"]).success();
    assert!(job.summary().contains("A policy does not stop a rollback."));
    let id = &job.outputs()["plan-id"];
    repo.manual_job()
        .run(&["apply", "--plan-id", id])
        .success()
        .says("TEST-PyPI");
    assert_eq!(live(&repo, "orders"), vulnerable);

    // Ending a pin is no rollback.
    repo.push_to_main(|tree| _ = tree.write("orders/requirements.txt", "six==1.16.0\n"));
    let job = repo.manual_job();
    job.run(&["plan", "--unpin", "orders"]).success();
    job.run(&["apply", "--plan-id", &job.outputs()["plan-id"]])
        .exits(3)
        .says("fails the stack's policy");

    // Nor is a pin on the code that was refused.
    let built = job.run(&["package", "--json"]).success().json();
    let pin = format!(
        "orders={}",
        built["artifacts"]["orders"]["sha256"].as_str().unwrap()
    );
    let job = repo.manual_job();
    job.run(&["plan", "--pin", &pin]).success();
    job.run(&["apply", "--plan-id", &job.outputs()["plan-id"]])
        .exits(3)
        .says("fails the stack's policy");
    assert_eq!(live(&repo, "orders"), vulnerable);
}

#[tokio::test]
async fn status_and_sbom_tell_the_packages_of_what_is_live() {
    let repo = Repository::new().await;
    repo.ship(|tree| {
        shop::write(&repo, tree, ".");
        tree.write("orders/requirements.txt", "six==1.17.0\n");
    });
    let hash = |key: &str| key.rsplit('/').next().unwrap()[..7].to_owned();
    let (orders, job) = (live(&repo, "orders"), repo.manual_job());
    assert_eq!(
        job.run(&["status", "--package", "Six"]).success().stdout,
        format!(
            "STACK  FUNCTION  PACKAGE  VERSION  CODE\nprod   orders    six      1.17.0   {}\n\n\
             Unknown for prod/billing, prod/mail:\n  \
             No package names itself in it. It has none, or they were bundled or stripped.\n",
            hash(&orders)
        )
    );

    // An apply that fails may have deployed some of its code.
    let failing = "resource \"terraform_data\" \"fails\" {\n  provisioner \"local-exec\" { command = \"false\" }\n}\n";
    let pull = repo.review(|tree| {
        tree.write("orders/requirements.txt", "six==1.16.0\n")
            .write("infra/fails.tf", failing);
        code("mail", "more")(tree);
    });
    repo.apply(&repo.merge(pull)).exits(1);
    let search = || job.run(&["status", "--package", "six", "--json"]);
    let found = search().success().json()["found"].take();
    let found = found.as_array().unwrap().iter();
    let found: Vec<_> = found
        .map(|row| json!([row["version"], row["unconfirmed"]]))
        .collect();
    assert_eq!(found, [json!(["1.17.0", false]), json!(["1.16.0", true])]);

    job.run(&["sbom", "--stack", "prod", "--output", "prod.cdx.json"])
        .success();
    scanners::validate(&job, &["prod.cdx.json"]);
    let sbom: serde_json::Value = serde_json::from_str(&job.read("prod.cdx.json")).unwrap();
    let own = json!({"ref": format!("code:{}", orders.trim_end_matches(".zip")), "dependsOn": ["pkg:pypi/six@1.17.0"]});
    assert!(
        sbom["dependencies"].as_array().unwrap().contains(&own),
        "{sbom:#}"
    );

    repo.aws.delete("artifacts", &orders);
    let partial = search()
        .exits(1)
        .says("cannot read the zip of `orders`")
        .json();
    assert_eq!(partial["found"][0]["version"], "1.16.0");
    let unknown =
        json!({"stack": "prod", "artifact": "orders", "reason": "Its zip could not be read."});
    assert!(partial["unknown"].as_array().unwrap().contains(&unknown));
}
