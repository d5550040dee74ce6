//! From an existing repository to a first plan comment, doing only what `init` says.

use hcl_edit::structure::{Block, Body};
use serde_json::Value;

use crate::rig;
use crate::support::github::FakeGitHub;
use crate::support::sandbox::Sandbox;

#[tokio::test]
async fn the_printed_lines_lead_to_a_plan_comment() {
    let aws = rig::moto();
    aws.create_bucket("state");
    aws.create_bucket("artifacts");
    let mut sandbox = aws.sandbox();
    let backend = rig::backend("state", "shop") + rig::PROVIDER;
    sandbox
        .copy("tests/fixtures/init/shop", ".")
        .write("infra/prod/backend.tf", backend);

    let init = [
        "init",
        "--json",
        "--bucket",
        "artifacts",
        "--bucket-stack",
        "infra/bucket",
    ];
    rewire(&sandbox, &sandbox.run(&init).success().json()["wiring"]);
    sandbox.tool("terraform", &["fmt", "-check", "infra/bucket"]);

    let github = FakeGitHub::start().await;
    let pull = github.open_pull(&sandbox.commit());
    github.on_pull_request(&mut sandbox, pull);
    sandbox.run(&["plan"]).success();

    // Four functions and a layer, with none of the blocks that used to package them.
    assert_eq!(sandbox.outputs()["to-add"], "5");
    let comment = github.comment(pull);
    let zips = aws.keys("artifacts");
    for name in ["mailer", "orders", "refunds", "shared", "thumbnails"] {
        let key = zips.iter().find(|key| key.starts_with(name)).unwrap();
        assert!(comment.contains(key), "no {key} in\n{comment}");
    }
    let again = sandbox.run(&["init", "--json"]).success().json();
    assert_eq!(again["wiring"]["edits"], serde_json::json!([]));
}

fn rewire(sandbox: &Sandbox, wiring: &Value) {
    for folder in items(&wiring["declare_in"]) {
        let variable = "variable \"lambda_artifacts\" {\n  type = any\n}\n";
        sandbox.write(&format!("{}/artifacts.tf", text(folder)), variable);
    }
    for edit in items(&wiring["edits"]) {
        change(sandbox, &edit["block"], |mut block| {
            for name in items(&edit["remove"]) {
                block.body.remove_attribute(text(name)).unwrap();
            }
            for line in items(&edit["add"]) {
                let line = format!("{} = {}\n", text(&line[0]), text(&line[1]));
                block.body.extend(line.parse::<Body>().unwrap());
            }
            Some(block)
        });
        for replaced in items(&edit["replaces"]) {
            change(sandbox, replaced, |_| None);
        }
    }
}

/// Replaces or deletes the block at a place that `init` named.
fn change(sandbox: &Sandbox, place: &Value, edit: impl FnOnce(Block) -> Option<Block>) {
    let (file, address) = (text(&place["file"]), text(&place["address"]));
    let mut body: Body = sandbox.read(file).parse().unwrap();
    let is_meant = |block: &Block| {
        let labels = block.labels.iter().map(|label| label.as_str());
        let parts: Vec<_> = [block.ident.as_str()].into_iter().chain(labels).collect();
        parts.join(".").trim_start_matches("resource.") == address
    };
    let at = body
        .iter()
        .position(|item| item.as_block().is_some_and(is_meant));
    let block = body.remove(at.unwrap()).into_block().unwrap();
    body.extend(edit(block));
    sandbox.write(file, body.to_string());
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
