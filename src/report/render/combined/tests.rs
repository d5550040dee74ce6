use serde_json::{Value, json};

use super::*;
use crate::report::code_diff::CodeRow;
use crate::report::render::PlanView;
use crate::report::render::comment::LIMIT;
use crate::terraform::plan::Plan;
use crate::terraform::secrets::Secrets;

fn name(text: &str) -> Name {
    Name::new(text).unwrap()
}

/// A plan that destroys one resource and updates `updates` others.
fn section(stack: &Name, updates: usize) -> Section {
    let change = |name: String, action: &str, after: Value| {
        json!({"address": format!("aws_thing.{name}"), "mode": "managed", "type": "aws_thing",
            "name": name, "change": {"actions": [action], "before": {"size": 1}, "after": after}})
    };
    let updates = (0..updates).map(|n| change(format!("n{n}"), "update", json!({"size": 2})));
    let destroy = change(format!("old_{stack}"), "delete", Value::Null);
    let changes = Value::from_iter(updates.chain([destroy]));
    let plan = json!({"format_version": "1.2", "resource_changes": changes});
    let id = crate::digest::Sha256::of(stack.as_str()).to_string();
    let report = PlanView {
        stack,
        plan: &Plan::parse(plan.to_string()).unwrap(),
        secrets: &Secrets::default(),
        plan_id: Some(&id),
        commit: Some(&"c".repeat(40)),
        run_url: Some("https://github.example/acme/shop/actions/runs/12345678901".into()),
        alerts: Vec::new(),
        notes: Vec::new(),
        code: None,
        inherited: &[],
    };
    Section::of_plan(&report, None)
}

fn with_code(mut section: Section, function: &str, package: &str) -> Section {
    section.code.push(CodeRow {
        name: format!("`{function}`"),
        cells: format!("`0000000` → `{package}` | 1 kB | 1 file changed"),
        files: format!("<details><summary>Files of {package}</summary>\n\napp.py\n</details>"),
    });
    section
}

fn written(sections: impl IntoIterator<Item = Section>) -> String {
    let sections = sections.into_iter().collect();
    Combined { sections }.write(&marker_prefix(""))
}

#[test]
fn a_comment_reads_back_as_it_was_written() {
    let [dev, prod, idle] = ["dev", "prod_eu", "idle"].map(name);
    let mut all = Combined::default();
    all.set_plan(&with_code(section(&dev, 2), "api", "1111111"));
    all.set_plan(&section(&prod, 1));
    all.set_plan(&Section::of_skipped(&idle, None, None));
    assert!(all.set_outcome(&dev, Outcome::Refused, "why\n\n<!-- end -->\n\nmore", None));
    let comment = all.write(&marker_prefix("my app"));
    assert!(comment.starts_with("<!-- lambdaseal:v2 config=my%20app dev="));

    let mut again = Combined::read(&[&comment]);
    assert_eq!(again.write(&marker_prefix("my app")), comment);
    assert!(!again.set_plan(&section(&prod, 1)));
    assert!(again.set_plan(&section(&prod, 2)));
    let ids = [&prod, &idle, &name("prod")].map(|stack| plan_id(&comment, stack));
    let id = section(&prod, 1).plan_id;
    assert_eq!(ids, [Some(id.as_deref()), Some(None), None]);
}

#[test]
fn the_same_change_of_code_is_shown_once() {
    let stacks = [("dev", "1111111"), ("qa", "1111111"), ("prod", "2222222")];
    let comment = written(stacks.map(|(stack, package)| {
        with_code(section(&name(stack), 0), &format!("api-{stack}"), package)
    }));
    assert!(comment.contains("| `api-dev`, `api-qa` | dev, qa | `0000000` → `1111111` |"));
    assert_eq!(comment.matches("Files of 1111111").count(), 1);
    assert_eq!(comment.matches("Files of 2222222").count(), 1);
}

#[test]
fn a_hundred_stacks_fit_and_each_keeps_its_plan_and_its_row() {
    for (length, updates) in [(12, 1), (12, 60), (140, 3)] {
        let stacks = Vec::from_iter((0..100).map(|n| name(&format!("{n:s<length$}"))));
        let sections = stacks.iter().enumerate().map(|(n, stack)| {
            with_code(section(stack, updates), stack.as_str(), &format!("{n:07}"))
        });
        let mut all = Combined::read(&[&written(sections)]);
        for stack in &stacks {
            all.set_outcome(stack, Outcome::Failed, &"an error\n".repeat(500), None);
        }
        let comment = all.write(&marker_prefix(""));
        assert!(comment.len() <= LIMIT, "{length}: {}", comment.len());
        let folds = ["<details", "</details>"].map(|tag| comment.matches(tag).count());
        assert_eq!(folds[0], folds[1]);
        for stack in &stacks {
            assert_eq!(plan_id(&comment, stack).unwrap().unwrap().len(), 64);
            let row = format!("| {stack} | **{updates} to change, 1 to destroy** |");
            assert!(comment.contains(&row), "{row}");
            assert!(length > 12 || comment.contains(&format!("- **{stack}**: Destroys")));
        }
    }
}

#[test]
fn a_long_plan_does_not_crowd_out_a_short_one() {
    let comment = written([section(&name("long"), 2_000), section(&name("short"), 3)]);
    assert!((LIMIT / 3..=LIMIT).contains(&comment.len()));
    let (_, short) = comment.split_once("<b>short</b>").unwrap();
    assert_eq!(short.matches("size = 1 -> 2").count(), 3);
}

#[test]
fn a_stack_that_left_the_config_leaves_the_comment() {
    let [kept, gone] = ["kept", "gone"].map(name);
    let mut all = Combined::read(&[&written([section(&gone, 0), section(&kept, 0)])]);
    assert!(!all.arrange(std::slice::from_ref(&kept), Some(&"c".repeat(40))));
    assert!(all.arrange(&[kept], Some("newer")));
    assert_eq!(plan_id(&all.write(&marker_prefix("")), &gone), None);
}

#[test]
fn a_plan_that_no_longer_holds_gives_way_and_its_id_stays() {
    let dev = name("dev");
    let reviewed = section(&dev, 2);
    let (id, short) = (reviewed.plan_id.clone(), reviewed.displayed_id());
    let mut all = Combined::read(&[&written([reviewed])]);
    let fresh = "### dev: 1 to destroy\n\n> [!CAUTION]\n> Destroys `a.b`\n\nthe diff\n\n\
                 <sub>lambdaseal · plan `1234567`</sub>";
    assert!(!all.replace_plan(&dev, fresh, short.as_deref()));
    assert!(all.replace_plan(&dev, fresh, None));
    let comment = all.write(&marker_prefix(""));
    for shown in [
        "- **dev**: Destroys `a.b`",
        "| **1 to destroy** |",
        "plan `1234567`",
    ] {
        assert!(comment.contains(shown), "no {shown} in {comment}");
    }
    assert!(!comment.contains("aws_thing"));
    assert_eq!(plan_id(&comment, &dev), Some(id.as_deref()));
    assert!(!Combined::read(&[&comment]).replace_plan(&dev, "other", Some("1234567")));
}
