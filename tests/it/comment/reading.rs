//! What is accepted as a plan, and what is said about the rest.

use std::fs::File;
use std::os::unix::fs::PermissionsExt as _;

use serde_json::{Value, json};

use super::{change, dry_run, fixture, plan_of, render};
use crate::support::sandbox::{Run, Sandbox, binary};

#[test]
fn a_plan_reads_the_same_however_it_was_saved() {
    let plan = fixture("mixed.json");
    let line = plan.trim();
    let pretty = format!("{:#}", serde_json::from_str::<Value>(&plan).unwrap());
    let windows = format!("\u{feff}{}\r\n", pretty.replace('\n', "\r\n"));
    let wrapped = format!(
        "[command]/home/runner/work/_temp/terraform-bin show -json tfplan\n{line}\n\
         ::debug::Terraform exited with code 0.\n::debug::stdout: {line}%0A\n\
         ::set-output name=stdout::{line}%0A\n"
    );
    let logged = format!("{{\"level\":\"info\",\"msg\":\"x\"}}\n12:00:00 STDOUT tofu: {line}\n");
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = render(&plan);
    for saved in [utf16, windows.into_bytes(), wrapped.into(), logged.into()] {
        assert_eq!(dry_run(saved, &[]).success().stdout, expected);
    }
}

#[test]
fn every_document_from_terragrunt_counts() {
    let unit = plan_of([change("a", "delete", json!({"id": "1"}), Value::Null)]);
    for between in ["\n", "", "\r\n12:00:00 INFO next unit\r\n"] {
        let comment = render(format!("{unit}{between}{unit}"));
        assert!(comment.contains("### default: 2 to destroy"), "{comment}");
        assert!(comment.contains("`aws_thing.a` in unit 1"), "{comment}");
        assert!(comment.contains("`aws_thing.a` in unit 2"), "{comment}");
    }
    let one_failed = format!("{}{unit}", fixture("errored.json"));
    assert!(render(one_failed).contains("### default: the plan failed"));
}

#[test]
fn what_is_not_a_whole_plan_is_refused_with_the_cause_and_no_output() {
    let plan = fixture("secrets.json");
    let half = &plan[..plan.len() / 2];
    let mistyped = json!({"resource_changes": [{"address": "a.b", "change": "PLANTED"}]});
    let printed =
        "OpenTofu will perform the following actions:\n  policy = jsonencode(\n    {\n + a";
    for (text, cause) in [
        (fixture("not-plans/state.json"), "it is a state file"),
        (fixture("not-plans/raw-state.json"), "it is a state file"),
        (r#"{"format_version":"1.0"}"#.into(), "it is a state file"),
        (fixture("not-plans/events.jsonl"), "the event stream"),
        (half.into(), "truncated"),
        (format!("{plan}{half}"), "truncated"),
        (format!("{half}\n{plan}"), "truncated"),
        (format!("{}\n{plan}", &plan[half.len()..]), "truncated"),
        (
            format!("{plan}{}", fixture("not-plans/state.json")),
            "a state file",
        ),
        (" \n".into(), "the plan is empty"),
        ("Plan: 1 to add, 0 to change".into(), "no plan JSON"),
        (printed.into(), "the text that `plan` prints"),
        (r#"{"name":"package"}"#.into(), "not a plan"),
        (plan.replacen("\"1.2\"", "\"2.0\"", 1), "upgrade lambdaseal"),
        (mistyped.to_string(), "shape of a plan"),
    ] {
        let mut sandbox = Sandbox::new();
        sandbox.in_actions().write("plan.json", text);
        let run = sandbox.run(&["comment", "plan.json"]).exits(1);
        let run = run.says("cannot read the plan `plan.json`").says(cause);
        assert_eq!(run.says("help: ").never_says("PLANTED").stdout, "");
        assert!(sandbox.outputs().is_empty());
    }
}

#[test]
fn a_missing_plan_is_named() {
    let run = Sandbox::new().run(&["comment", "tfplan", "--dry-run"]);
    run.exits(1).says("`tfplan`").says("plan -out");
}

#[test]
fn depth_and_size_have_stated_limits() {
    let nested = |depth: usize| {
        let plan = plan_of([change("a", "create", Value::Null, json!({"x": "HERE"}))]);
        let value = format!("{}\"core\"{}", "[".repeat(depth), "]".repeat(depth));
        dry_run(plan.to_string().replace("\"HERE\"", &value), &[])
    };
    // The value starts five levels down.
    nested(95).success().says("\"core\"");
    nested(96).exits(1).says("limit of 100 levels");
    nested(1_000_000).exits(1).says("limit of 100 levels");

    let sandbox = Sandbox::new();
    let sparse = File::create(sandbox.path("plan.json")).unwrap();
    sparse.set_len(500_000_001).unwrap();
    let run = sandbox.run(&["comment", "plan.json", "--dry-run"]);
    run.exits(1).says("over the limit of 500.0 MB");
}

#[test]
fn a_saved_plan_goes_through_the_tool_from_a_file_or_standard_input() {
    let mut sandbox = Sandbox::new();
    let json = sandbox.path("plan.json");
    let tool = format!(
        "#!/bin/sh\nfor last; do :; done\n[ \"$1\" = show ] && grep -q saved \"$last\" && cat '{}'\n",
        json.display()
    );
    sandbox.write("bin/terraform", tool).write("main.tf", "");
    let executable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(sandbox.path("bin/terraform"), executable).unwrap();
    let path = format!("{}:{}", sandbox.path("bin").display(), sandbox.env["PATH"]);
    sandbox
        .set("PATH", path)
        .set("LAMBDASEAL_TOOL", "terraform");
    sandbox.write("plan.json", fixture("mixed.json"));
    sandbox.write("tfplan", "PK\x03\x04saved");
    let encrypted = r#"{"meta":{},"encrypted_data":"saved","encryption_version":"v0"}"#;
    sandbox.write("encrypted", encrypted);

    let expected = render(fixture("mixed.json"));
    for file in ["plan.json", "tfplan", "encrypted"] {
        let named = sandbox.run(&["comment", file, "--dry-run"]);
        assert_eq!(named.success().stdout, expected);
        let mut piped = sandbox.program(binary());
        piped.args(["comment", "-", "--dry-run"]);
        piped.stdin(File::open(sandbox.path(file)).unwrap());
        assert_eq!(Run::of(&mut piped).success().stdout, expected);
    }

    sandbox.write("infra/.terraform/providers", "");
    for (file, help) in [
        ("infra/tfplan", "pass `--stack-dir infra`"),
        ("tfplan", "help: run `init` in"),
    ] {
        sandbox.write(file, "PK\x03\x04unreadable here");
        let run = sandbox.run(&["comment", file, "--dry-run"]);
        run.exits(1).says(help);
    }
}
