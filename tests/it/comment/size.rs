//! A plan of any size posts, and what it destroys is the last thing to go.

use serde_json::{Value, json};

use super::hostile::outside_code;
use super::{change, plan_of, render};
use crate::support::github::FakeGitHub;
use crate::support::sandbox::Sandbox;

const SHRUNK: &str = "Some detail is left out";

/// Creates with this many attributes each, and at the very end one destroy.
fn plan(creates: usize, attributes: usize) -> Value {
    let values: Value = (0..attributes).map(|n| (format!("a{n:03}"), "é")).collect();
    let create = |n| change(&format!("n{n}"), "create", Value::Null, values.clone());
    let destroy = change("old", "delete", json!({"arn": "last-words"}), Value::Null);
    plan_of((0..creates).map(create).chain([destroy]))
}

#[track_caller]
fn assert_whole(markdown: &str, limit: usize) {
    assert!(markdown.len() <= limit, "{} bytes", markdown.len());
    let live = outside_code(markdown);
    assert!(live.contains("</details>") && live.ends_with("</sub>"));
}

#[test]
fn detail_goes_in_stages() {
    let stage = |creates, attributes| {
        let comment = render(plan(creates, attributes));
        assert_whole(&comment, 65_536);
        assert!(comment.contains(&format!(": {creates} to add, 1 to destroy\n")));
        assert!(comment.contains("> Destroys `aws_thing.old`"));
        assert!(comment.contains("# aws_thing.old will be destroyed"));
        let headlines = comment.matches(" will be created\n").count();
        (comment.matches("+ resource").count(), headlines, comment)
    };

    let (diffs, _, whole) = stage(10, 200);
    assert!(diffs == 10 && whole.contains("a199") && !whole.contains(SHRUNK));

    let (diffs, _, cut) = stage(25, 200);
    assert!(diffs == 25 && cut.contains("# … 102 more lines") && cut.contains(SHRUNK));

    let (diffs, headlines, some) = stage(400, 20);
    assert!((1..400).contains(&diffs) && headlines == 400 && some.contains("last-words"));

    let (_, headlines, counted) = stage(10_000, 1);
    assert!(counted.contains(&format!("# … and {} more to add", 10_000 - headlines)));
    assert!(counted.contains("last-words"));
}

#[test]
fn text_that_grows_when_escaped_still_fits() {
    for text in ["`".repeat(900), "\u{202e}".repeat(900), "<!--".repeat(200)] {
        let destroy = |n| {
            change(
                &format!("{n}{text}"),
                "delete",
                json!({"x": text}),
                Value::Null,
            )
        };
        for count in [3, 20, 300] {
            assert_whole(&render(plan_of((0..count).map(destroy))), 65_536);
        }
    }
}

#[test]
fn two_long_texts_with_nothing_in_common_are_compared() {
    let text = |side| json!({"x": (0..50_000).map(|n| format!("{side}{n}\n")).collect::<String>()});
    let comment = render(plan_of([change("a", "update", text("old"), text("new"))]));
    assert_whole(&comment, 65_536);
    assert!(comment.contains("old0\n") && comment.contains("more lines"));
}

#[tokio::test]
async fn the_summary_has_the_long_form() {
    let github = FakeGitHub::start().await;
    let pr = github.open_pull(&"a".repeat(40));
    let mut sandbox = Sandbox::new();
    github.on_pull_request(&mut sandbox, pr);
    sandbox.write("plan.json", plan(400, 20).to_string());
    sandbox.run(&["comment", "plan.json"]).success();
    assert!(github.comment(pr).contains("summary has the long form"));
    assert_eq!(sandbox.summary().matches("+ resource").count(), 400);

    sandbox.write("plan.json", plan(4_000, 20).to_string());
    sandbox.run(&["comment", "plan.json"]).success();
    assert_whole(&github.comment(pr), 65_536);
    assert_whole(&sandbox.summary(), 1024 * 1024);
    assert!(sandbox.summary().contains(SHRUNK));
}
