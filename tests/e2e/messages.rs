//! The main messages, each as a whole, so that a change to their wording is read as a reviewer reads it.

use regex::Regex;

use crate::rig::Repository;
use crate::support::sandbox::Sandbox;

const CONFIG: &str = r#"
bucket = "artifacts"

[functions.orders]
source = "orders"
runtime = "python3.13"
handler = "app.handler"
start_check = false

[stacks.prod]
dir = "infra"
"#;

fn write(clone: &Sandbox, code: &str, memory: u32) {
    let main = format!(
        "variable \"lambda_artifacts\" {{}}\n\
         resource \"terraform_data\" \"orders\" {{ input = var.lambda_artifacts.orders.key }}\n\
         resource \"terraform_data\" \"memory\" {{ input = \"{memory}\" }}\n"
    );
    clone.write("infra/main.tf", main);
    clone.write(
        "orders/app.py",
        format!("def handler(event, context):\n    return {code:?}\n"),
    );
}

/// The text without what differs from run to run.
fn steady(text: &str) -> String {
    let mut text = text.to_owned();
    for (pattern, stand_in) in [
        (r"<!--.*-->\n?", ""),
        (r"\b[0-9a-f]{8}-[0-9a-f-]{27}\b", "UUID"),
        (r"(runs|issuecomment)([/-])\d+", "${1}${2}N"),
        (r"\b[0-9a-f]{7,64}\b", "HASH"),
        (r"\d{4}-\d\d-\d\d(T[\d:]+Z)?", "TIME"),
        (r"\b[\d.]+ ?m?s\b", "N s"),
        (r"/tmp/\S+", "PATH"),
        (r"%0A", "\n"),
        // What a folded part of the log holds is Terraform's own wording.
        (r"(?s)::group::([^\n]*)\n.*?::endgroup::", "[folded: $1]"),
    ] {
        text = Regex::new(pattern)
            .unwrap()
            .replace_all(&text, stand_in)
            .into_owned();
    }
    text
}

#[tokio::test]
async fn the_main_messages_read_as_they_should() {
    let repo = Repository::new().await;
    repo.ship(|clone| {
        clone
            .write("lambdaseal.toml", CONFIG)
            .write("infra/backend.tf", repo.backend("prod"));
        write(clone, "first", 128);
    });
    let status = |pr| {
        repo.status(pr)
            .map(|status| format!("{}: {}", status.state, status.description))
            .unwrap()
    };

    let pr = repo.open(|clone| write(clone, "second", 128));
    let log = repo.plan(pr).success().log();
    insta::assert_snapshot!(
        "a_plan",
        steady(&[log, status(pr), repo.github.comment(pr)].join("\n-----\n"))
    );

    let late = repo.review(|clone| _ = clone.write("orders/more.py", ""));
    let log = repo.apply(&repo.merge(pr)).success().log();
    insta::assert_snapshot!(
        "an_apply",
        steady(&[log, repo.github.comment(pr)].join("\n-----\n"))
    );
    insta::assert_snapshot!(
        "a_stale_plan",
        steady(&[status(late), repo.github.comment(late)].join("\n-----\n"))
    );

    let log = repo.apply(&repo.merge(late)).exits(3).log();
    insta::assert_snapshot!(
        "a_refused_merge",
        steady(&[log, repo.github.comment(late)].join("\n-----\n"))
    );

    let pushed = repo.push_to_main(|clone| write(clone, "second", 256));
    insta::assert_snapshot!("a_direct_push", steady(&repo.apply(&pushed).exits(3).log()));

    let log = repo
        .manual_job()
        .run(&["rollback", "--yes"])
        .success()
        .log();
    insta::assert_snapshot!(
        "a_rollback",
        steady(&[log, repo.github.comment(pr)].join("\n-----\n"))
    );

    let pinned = repo.review(|clone| write(clone, "third", 256));
    insta::assert_snapshot!("a_pinned_change", steady(&repo.github.comment(pinned)));
}

#[tokio::test]
async fn a_refusal_names_the_merges_that_it_covers_and_blames_none_for_a_change_by_hand() {
    let repo = Repository::new().await;
    repo.ship(|clone| {
        clone
            .write("lambdaseal.toml", CONFIG)
            .write("infra/backend.tf", repo.backend("prod"));
        write(clone, "first", 128);
    });
    let dropped = repo.review(|clone| write(clone, "first", 256));
    repo.merge(dropped);
    let last = repo.review(|clone| write(clone, "second", 256));

    let by_hand = repo.manual_job();
    by_hand.run(&["package", "--deployed"]).success();
    write(&by_hand, "first", 1024);
    let terraform = |args: &[&str]| by_hand.tool("terraform", &[&["-chdir=infra"], args].concat());
    terraform(&["init"]);
    terraform(&[
        "apply",
        "-auto-approve",
        "-var-file=../.lambdaseal/artifacts.tfvars.json",
    ]);

    repo.apply(&repo.merge(last)).exits(3);
    insta::assert_snapshot!("a_change_by_hand", steady(&repo.github.comment(dropped)));
}
