//! Rendering plans that real tools made.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::rig;
use crate::support::sandbox::{Sandbox, binary, project_root};

/// The plans under `PLAN_CORPUS`, or else the project's own.
fn corpus() -> Vec<PathBuf> {
    let named = std::env::var_os("PLAN_CORPUS").filter(|dir| !dir.is_empty());
    let dir = project_root().join(named.unwrap_or("tests/fixtures/plans".into()));
    let entries = walkdir::WalkDir::new(&dir).into_iter();
    let entries = entries.filter_entry(|entry| entry.file_name() != "not-plans");
    let paths = entries.map(|entry| entry.unwrap().into_path());
    let plans: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|ending| ending == "json"))
        .collect();
    assert!(!plans.is_empty(), "no plans in {}", dir.display());
    plans
}

#[test]
fn every_plan_renders_with_the_counts_of_its_json() {
    let sandbox = Sandbox::new();
    for path in corpus() {
        let text = std::fs::read_to_string(&path).unwrap();
        // One plan has a key that serde_json reserves for numbers, which only lambdaseal has to survive.
        let text = text.replace("$serde_json::private", "reserved");
        let documents = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
        let documents: Vec<Value> = documents.map(Result::unwrap).collect();
        let lists = documents.iter().map(|plan| &plan["resource_changes"]);
        let changes = lists.filter_map(Value::as_array).flatten();
        let managed: Vec<&Value> = changes.filter(|c| c["mode"] == "managed").collect();

        let args = ["comment", path.to_str().unwrap(), "--dry-run", "--json"];
        let result = sandbox.run(&args).success().json();
        let comment = sandbox.run(&args[..3]).success().stdout;
        let heading = comment.lines().nth(1).unwrap();
        for (action, words) in [
            ("create", "add"),
            ("update", "change"),
            ("delete", "destroy"),
        ] {
            let actions = managed
                .iter()
                .map(|c| c["change"]["actions"].as_array().unwrap());
            let count = actions.filter(|all| all.contains(&json!(action))).count();
            assert_eq!(result[format!("to_{words}")], count, "{path:?}");
            let says = heading.contains(&format!(" {count} to {words}"));
            assert_eq!(says, count > 0, "{path:?}: {heading}");
        }
        let acting = managed
            .iter()
            .filter(|c| c["change"]["actions"] != json!(["no-op"]));
        for change in acting {
            let (kind, name) = (change["type"].as_str(), change["name"].as_str());
            let address = format!("{}.{}", kind.unwrap(), name.unwrap());
            assert!(comment.contains(&address), "{path:?} lacks {address}");
        }
    }
}

#[test]
fn a_saved_plan_of_each_tool_renders_without_its_secret() {
    let source = r#"resource "terraform_data" "a" { input = sensitive("PLANTED") }"#;
    for tool in ["terraform", "tofu"] {
        let sandbox = rig::sandbox();
        sandbox.write("infra/main.tf", source);
        sandbox.tool(tool, &["-chdir=infra", "init"]);
        sandbox.tool(tool, &["-chdir=infra", "plan", "-out=tfplan"]);
        let stack = ["--stack-dir", "infra", "--tool", tool];
        let run = sandbox.run(&[&["comment", "infra/tfplan", "--dry-run"], &stack[..]].concat());
        let run = run.success().says("### infra: 1 to add");
        run.says("(sensitive value)").never_says("PLANTED");
    }
}

#[test]
fn ten_thousand_changes_take_at_most_five_times_the_plan_in_memory() {
    let sandbox = Sandbox::new();
    let peak = |count: usize| {
        let changes = (0..count).map(|n| {
            let side = |password| json!({"name": format!("db-{n}"), "password": password});
            json!({
                "address": format!("aws_db_instance.all[{n}]"), "mode": "managed",
                "type": "aws_db_instance", "name": "all", "index": n,
                "provider_name": "registry.terraform.io/hashicorp/aws",
                "change": {
                    "actions": ["update"], "after_unknown": {},
                    "before": side(format!("old-{n:028}")), "after": side(format!("new-{n:028}")),
                    "before_sensitive": {"password": true}, "after_sensitive": {"password": true},
                },
            })
        });
        let plan = json!({"resource_changes": Value::from_iter(changes)}).to_string();
        sandbox.write("plan.json", &plan);
        let measure = "import resource, subprocess, sys
subprocess.run([sys.argv[1], 'comment', 'plan.json', '--dry-run'], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)";
        let run = sandbox.tool("python3", &["-c", measure, binary().to_str().unwrap()]);
        (run.stdout.trim().parse::<usize>().unwrap(), plan.len())
    };
    // The program's own code is resident whatever the plan.
    let ((base, _), (used, size)) = (peak(1), peak(10_000));
    assert!(used - base <= 5 * size, "{used} - {base} for {size} bytes");
}
