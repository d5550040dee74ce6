//! docs/reference/permissions.md, against the calls in the source and the calls that commands make.

use std::collections::BTreeSet;

use regex::Regex;

use super::{PACKAGE, Scene};
use crate::support::sandbox::project_root;

const NEEDS: [(&str, &str); 24] = [
    ("delete_function", "lambda:DeleteFunction"),
    ("describe_alarms", "cloudwatch:DescribeAlarms"),
    ("get_alias", "lambda:GetAlias"),
    ("get_metric_data", "cloudwatch:GetMetricData"),
    ("get_policy", "lambda:GetPolicy"),
    (
        "get_provisioned_concurrency_config",
        "lambda:GetProvisionedConcurrencyConfig",
    ),
    ("invoke", "lambda:InvokeFunction"),
    ("list_aliases", "lambda:ListAliases"),
    (
        "list_event_source_mappings",
        "lambda:ListEventSourceMappings",
    ),
    (
        "list_provisioned_concurrency_configs",
        "lambda:ListProvisionedConcurrencyConfigs",
    ),
    ("update_alias", "lambda:UpdateAlias"),
    ("batch_get_image", "ecr:BatchGetImage"),
    ("delete_object", "s3:DeleteObject"),
    (
        "get_function_configuration",
        "lambda:GetFunctionConfiguration",
    ),
    ("get_function", "lambda:GetFunction"),
    ("get_layer_version", "lambda:GetLayerVersion"),
    ("get_object", "s3:GetObject s3:GetObjectVersion"),
    ("head_bucket", "s3:ListBucket"),
    ("head_object", "s3:GetObject"),
    ("list_functions", "lambda:ListFunctions"),
    ("list_objects_v2", "s3:ListBucket"),
    ("list_versions_by_function", "lambda:ListVersionsByFunction"),
    ("put_object", "s3:PutObject"),
    ("update_function_code", "lambda:UpdateFunctionCode"),
];

fn read(path: &str) -> String {
    std::fs::read_to_string(project_root().join(path)).unwrap()
}

fn found(pattern: &str, text: &str) -> BTreeSet<String> {
    let pattern = Regex::new(pattern).unwrap();
    pattern
        .captures_iter(text)
        .map(|hit| hit[1].to_owned())
        .collect()
}

fn actions(text: &str) -> BTreeSet<String> {
    found(r"\b((?:s3|lambda|ecr|cloudwatch):[A-Z]\w+)", text)
}

/// The source files that have this text, joined.
fn sources_with(text: &str) -> String {
    let entries = walkdir::WalkDir::new(project_root().join("src")).into_iter();
    let files = entries.filter_map(|entry| std::fs::read_to_string(entry.unwrap().path()).ok());
    files.filter(|source| source.contains(text)).collect()
}

#[test]
fn the_page_and_the_example_name_the_calls_in_the_source_and_no_others() {
    let verbs = "batch|copy|create|delete|describe|get|head|list|publish|put|restore|update|upload";
    let calls = found(
        &format!(r"\.((?:{verbs})_\w+|invoke)\(\)"),
        &sources_with("aws_sdk_"),
    );
    assert_eq!(calls, NEEDS.map(|(call, _)| call.to_owned()).into());

    let needed = actions(&NEEDS.map(|(_, actions)| actions).join(" "));
    let page = read("docs/reference/permissions.md");
    let (by_command, by_action) = page.split_once("## When each is used").unwrap();
    assert_eq!(actions(by_command), needed);
    assert_eq!(actions(by_action), needed);
    assert_eq!(actions(&read("examples/bucket/roles.tf")), needed);

    let scopes = r"((?:pull-requests|issues|actions): (?:read|write))";
    // The workflow itself cancels the runs that wait for an older approval.
    let users = sources_with(".explain(") + "actions: write";
    assert_eq!(found(scopes, by_command), found(scopes, &users));
}

#[tokio::test]
async fn commands_make_only_the_calls_in_their_rows() {
    let scene = Scene::new().await;
    let plan = serde_json::json!({
        "format_version": "1.2", "terraform_version": "1.15.5", "planned_values": {},
        "resource_changes": [{
            "address": "aws_lambda_function.orders", "mode": "managed", "type": "aws_lambda_function",
            "change": {"actions": ["create"], "after": {"s3_bucket": "artifacts", "s3_key": scene.key}},
        }],
    });
    scene.sandbox.write("plan.json", plan.to_string());
    let page = read("docs/reference/permissions.md");
    let check = |args: &[&str]| {
        let run = scene.sandbox.run(args).success();
        let row = page
            .lines()
            .find(|line| line.starts_with(&format!("| `{}` |", args[0])));
        let calls = scene.s3.take_calls();
        let made: BTreeSet<_> = calls.iter().map(|call| call.action.to_owned()).collect();
        assert!(
            !made.is_empty() && made.is_subset(&actions(row.unwrap())),
            "{args:?}: {made:?}"
        );
        run
    };
    check(&PACKAGE);
    check(&["diff", &scene.key, &scene.key]);
    let recorded = check(&["comment", "plan.json", "--json"]).json();
    check(&[
        "verify",
        "plan.json",
        "--plan-id",
        recorded["plan_id"].as_str().unwrap(),
    ]);
    check(&["history"]);
    check(&["prune", "--without-state", "default"]);
}
