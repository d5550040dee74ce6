//! Rolling back in an incident, while the team goes on merging.

use std::io::Write as _;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use wiremock::matchers::{any, header};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use super::shop::{self, code, file, live, resource};
use crate::rig::Repository;
use crate::support::github::TOKEN;
use crate::support::sandbox::Run;

/// The service with bad code in `orders`, and the keys of the good and the bad zip.
async fn incident() -> (Repository, String, String) {
    let repo = shop::deployed().await;
    let good = live(&repo, "orders");
    repo.ship(code("orders", "bad"));
    let bad = live(&repo, "orders");
    (repo, good, bad)
}

/// Plans in one manual run and applies the id in another. Returns the run that planned.
#[track_caller]
fn by_hand(repo: &Repository, flags: &[&str]) -> Run {
    let job = repo.manual_job();
    let planned = job.run(&[&["plan"], flags].concat()).success();
    assert_eq!(job.tool("git", &["status", "--short"]).stdout, "");
    assert_eq!(
        job.tool("git", &["worktree", "list"])
            .stdout
            .lines()
            .count(),
        1
    );
    let id = &job.outputs()["plan-id"];
    repo.manual_job().run(&["apply", "--plan-id", id]).success();
    planned
}

const ROLL_BACK: &[&str] = &["--pin", "orders=previous"];

#[tokio::test]
async fn a_pin_holds_through_other_merges_until_a_fix_ends_it() {
    let (repo, good, bad) = incident().await;
    let planned_before = repo.review(code("billing", "early"));
    let fix = repo.review(code("orders", "fix"));
    by_hand(&repo, ROLL_BACK);
    assert_eq!(live(&repo, "orders"), good);
    assert!(
        repo.status(fix)
            .unwrap()
            .description
            .contains("a rollback also changed `orders`")
    );

    assert_eq!(repo.status(planned_before).unwrap().state, "success");
    repo.apply(&repo.merge(planned_before)).success();
    let (readme, _) = repo.ship(file("README.md", "Words."));
    assert_eq!(live(&repo, "orders"), good);
    let comment = repo.github.comment(readme);
    assert!(
        comment.contains("The pin of `orders`") && comment.contains("is in force"),
        "{comment}"
    );
    repo.manual_job().run(&["drift"]).success();

    repo.update_branch(fix);
    repo.github.add_label(fix, "lambdaseal:unpin");
    repo.plan(fix).success();
    assert!(
        repo.github
            .comment(fix)
            .contains("ends the rollback of `orders`")
    );
    repo.apply(&repo.merge(fix)).success();
    assert!(![good, bad].contains(&live(&repo, "orders")));
}

#[tokio::test]
async fn unpin_deploys_the_code_that_main_has() {
    let (repo, good, bad) = incident().await;
    repo.manual_job()
        .run(&["plan", "--unpin", "orders"])
        .exits(2)
        .says("is not pinned");
    by_hand(&repo, ROLL_BACK);
    let planned_under_the_pin = repo.review(code("billing", "new"));
    assert_eq!(live(&repo, "orders"), good);

    by_hand(&repo, &["--unpin", "orders"]).says("ends the rollback");
    assert_eq!(live(&repo, "orders"), bad);
    repo.apply(&repo.merge(planned_under_the_pin)).success();
    assert_eq!(live(&repo, "orders"), bad);
}

#[tokio::test]
async fn a_revert_to_the_pinned_code_ends_the_pin() {
    let repo = shop::deployed().await;
    let (_, bad_commit) = repo.ship(code("orders", "suspect"));
    let suspect = live(&repo, "orders");
    by_hand(&repo, ROLL_BACK);
    let revert = repo.revert(&bad_commit);
    repo.plan(revert).success();
    repo.apply(&repo.merge(revert)).success();

    repo.ship(code("orders", "suspect"));
    assert_eq!(live(&repo, "orders"), suspect);
}

/// Merges a new function and the removal of the table. Their run has not begun.
fn merge_more(repo: &Repository) -> String {
    repo.merge(repo.review(|tree| {
        tree.write(
            "lambdaseal.toml",
            format!("{}[functions.search]\nsource = 'search'\n", shop::CONFIG),
        );
        tree.write(
            "search/app.py",
            "def handler(event, context):\n    return 2\n",
        );
        tree.write(
            "infra/search.tf",
            resource("search", "${var.lambda_artifacts.search.key}"),
        );
        tree.write("infra/table.tf", "");
    }))
}

#[tokio::test]
async fn a_rollback_changes_only_that_code_also_where_nothing_can_be_fetched() {
    let (repo, good, _) = incident().await;
    merge_more(&repo);
    let mut expected = repo.inputs("prod");
    expected.insert("function.orders".into(), good.into());
    let job = repo.manual_job();
    job.tool("git", &["remote", "remove", "origin"]);
    job.run(&["plan", "--pin", "orders=previous"])
        .success()
        .says("The checkout's own files are planned");
    repo.manual_job()
        .run(&["apply", "--plan-id", &job.outputs()["plan-id"]])
        .success();
    assert_eq!(repo.inputs("prod"), expected);
}

#[tokio::test]
async fn terragrunt_finds_the_module_inputs_from_the_earlier_commit() {
    let mut repo = Repository::new().await;
    repo.env
        .insert("LAMBDASEAL_TOOL".into(), "terragrunt".into());
    repo.env.insert("TG_TF_PATH".into(), "terraform".into());
    repo.ship(|tree| {
        shop::write(&repo, tree, ".");
        let inputs = r#"jsondecode(file("${get_repo_root()}/.lambdaseal/module-inputs.json"))"#;
        tree.write(
            "infra/terragrunt.hcl",
            format!("inputs = {{ packages = {inputs} }}\n"),
        );
        tree.write("infra/.gitignore", ".terragrunt-cache\n");
    });
    let good = live(&repo, "orders");
    repo.ship(code("orders", "bad"));
    repo.push_to_main(file("infra/terragrunt.hcl", "not HCL"));
    by_hand(&repo, ROLL_BACK);
    assert_eq!(live(&repo, "orders"), good);
}

#[tokio::test]
async fn a_rollback_changes_only_that_code_whatever_main_holds() {
    let (repo, good, _) = incident().await;
    let unapplied = merge_more(&repo);
    let mut expected = repo.inputs("prod");
    expected.insert("function.orders".into(), good.clone().into());
    by_hand(&repo, ROLL_BACK);
    assert_eq!(repo.inputs("prod"), expected);

    repo.apply(&unapplied).success();
    let inputs = repo.inputs("prod");
    assert!(inputs.contains_key("search") && !inputs.contains_key("table"));
    assert_eq!(live(&repo, "orders"), good);
}

#[tokio::test]
async fn a_rollback_takes_what_follows_from_the_code_and_leaves_what_a_failed_apply_did() {
    let (repo, good, _) = incident().await;
    let alias = resource("alias", "${terraform_data.function[\"orders\"].output}");
    repo.ship(file("infra/alias.tf", &alias));
    let failing = "resource \"terraform_data\" \"last\" {\n  depends_on = [terraform_data.table]\n  provisioner \"local-exec\" { command = \"false\" }\n}\n";
    let pr = repo.review(file(
        "infra/table.tf",
        &(resource("table", "large") + failing),
    ));
    repo.apply(&repo.merge(pr)).exits(1);

    let mut expected = repo.inputs("prod");
    assert_eq!(expected["table"], "large");
    expected.extend(["function.orders", "alias"].map(|name| (name.into(), good.clone().into())));
    by_hand(&repo, ROLL_BACK);
    assert_eq!(repo.inputs("prod"), expected);
}

#[tokio::test]
async fn previous_is_found_behind_any_number_of_applies() {
    let (repo, good, _) = incident().await;
    repo.ship(code("billing", "other"));
    // The last apply's two entries, repeated: 600 more applies that left `orders` alone.
    let keys = repo.aws.keys("artifacts");
    let entries = Vec::from_iter(keys.iter().filter(|key| key.starts_with("_history/prod/")));
    let last_apply = [2, 1].map(|back| repo.aws.get("artifacts", entries[entries.len() - back]));
    for (number, entry) in (entries.len() + 1..).zip(last_apply.iter().cycle().take(1200)) {
        repo.aws.put(
            "artifacts",
            &format!("_history/prod/{number:08}.json"),
            entry.clone(),
        );
    }

    let pr = repo.open(code("mail", "everyday"));
    let planned = repo.pull_job(pr).run(&["plan", "--verbose"]).success();
    let applied = repo
        .push_job(&repo.merge(pr))
        .run(&["apply", "--verbose"])
        .success();
    for run in [planned, applied] {
        let reads = run.log().matches("_history/prod/0").count();
        assert!((1..30).contains(&reads), "{}", run.log());
    }

    by_hand(&repo, ROLL_BACK);
    assert_eq!(live(&repo, "orders"), good);
}

#[tokio::test]
async fn a_pin_that_the_release_set_holds_until_it_is_ended() {
    let (repo, good, bad) = incident().await;
    by_hand(&repo, ROLL_BACK);
    shop::downgrade_history(&repo);
    repo.manual_job().run(&["drift"]).success();
    let (other, _) = repo.ship(code("billing", "new"));
    assert!(repo.github.comment(other).contains("is in force"));
    assert_eq!(live(&repo, "orders"), good);

    by_hand(&repo, &["--unpin", "orders"]);
    assert_eq!(live(&repo, "orders"), bad);
}

/// Serves the repository over HTTP, as a private one: only to a request with this login.
async fn private_origin(repo: &Repository, login: &str) -> MockServer {
    let origin = repo.git(&["remote", "get-url", "origin"]);
    let upload_pack = move |request: &Request| {
        let (kind, flag) = match request.method.as_str() {
            "GET" => ("advertisement", Some("--advertise-refs")),
            _ => ("result", None),
        };
        let mut git = Command::new("git");
        git.args(["upload-pack", "--stateless-rpc"]).args(flag);
        git.arg(&origin).env("GIT_PROTOCOL", "version=2");
        git.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut git = git.spawn().unwrap();
        git.stdin.take().unwrap().write_all(&request.body).unwrap();
        let body = git.wait_with_output().unwrap().stdout;
        let kind = format!("application/x-git-upload-pack-{kind}");
        ResponseTemplate::new(200).set_body_raw(body, &kind)
    };
    let server = MockServer::builder().start().await;
    let has_login = Mock::given(header("authorization", format!("Basic {login}")));
    has_login.respond_with(upload_pack).mount(&server).await;
    let refusal = Mock::given(any()).respond_with(ResponseTemplate::new(401));
    refusal.mount(&server).await;
    server
}

#[tokio::test]
async fn the_earlier_commit_is_fetched_with_the_jobs_token_from_its_own_server_alone() {
    let (repo, good, _) = incident().await;
    repo.push_to_main(file("infra/table.tf", "not HCL"));
    let login = BASE64_STANDARD.encode(format!("x-access-token:{TOKEN}"));
    let server = private_origin(&repo, &login).await;
    let job_on = |own_server: &str| {
        let (mut job, origin) = (repo.manual_job(), server.uri() + "/acme/shop");
        job.set("GITHUB_SERVER_URL", own_server);
        job.tool("git", &["remote", "set-url", "origin", &origin]);
        job
    };
    let roll_back = [&["plan", "--verbose"], ROLL_BACK].concat();
    (job_on(&repo.github.uri()).run(&roll_back).exits(1))
        .says("The checkout's own files are planned");

    let job = job_on(&server.uri());
    job.run(&roll_back).success().never_says(&login);
    assert!(!job.read(".git/config").contains(&login));
    let apply = ["apply", "--plan-id", &job.outputs()["plan-id"]];
    job_on(&server.uri()).run(&apply).success();
    assert_eq!(live(&repo, "orders"), good);
}
