//! Text from a plan stays text.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use super::{fixture, plan_of, render};
use crate::support::github::FakeGitHub;
use crate::support::sandbox::Sandbox;

/// What a Markdown parser finds outside code, where GitHub would act on it.
pub fn outside_code(markdown: &str) -> String {
    let mut in_block = false;
    let mut found = String::new();
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_GFM) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                found.push_str(&dest_url);
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) if !in_block => {
                found.push_str(&text);
            }
            _ => {}
        }
    }
    found
}

#[track_caller]
fn assert_inert(markdown: &str) {
    assert!(markdown.contains("HOSTILE"), "the text is not shown");
    let live = outside_code(markdown);
    for text in ["HOSTILE", "@", "<img", "<script", "example.com"] {
        assert!(!live.contains(text), "{text} escaped:\n{markdown}");
    }
    assert_eq!(live.matches("</details>").count(), 1, "{markdown}");
    assert!(live.ends_with("</sub>"), "{markdown}");
    assert!(
        markdown.rfind("<!--").is_none_or(|at| at == 0),
        "{markdown}"
    );
    assert!(!markdown.contains(['\r', '\u{1b}', '\u{202e}']));
}

#[tokio::test]
async fn hostile_text_changes_no_comment_summary_output_or_log() {
    let github = FakeGitHub::start().await;
    let pr = github.open_pull(&"a".repeat(40));
    let mut sandbox = Sandbox::new();
    github.on_pull_request(&mut sandbox, pr);
    sandbox.write("plan.json", fixture("hostile.json"));

    let posted = sandbox.run(&["comment", "plan.json"]).success();
    assert_inert(&github.comment(pr));
    assert_inert(&sandbox.summary());
    assert!(!format!("{:?}", sandbox.outputs()).contains("HOSTILE"));

    let printed = sandbox.run(&["comment", "plan.json", "--dry-run"]);
    let printed = printed.success().says("add-mask");
    for line in (posted.log() + &printed.log()).split(['\n', '\r']) {
        let is_command = line.trim_start().starts_with("::") || line.contains("##[");
        assert!(!(is_command && line.contains("HOSTILE")), "{line}");
    }
}

/// Terraform would never write some of these fields so, but a plan file can come from anywhere.
fn plan_with(text: &str) -> Value {
    let resource = |actions: Value| {
        json!({
            "address": text, "previous_address": format!("{text}."), "deposed": text,
            "type": text, "name": text, "action_reason": text,
            "change": {
                "actions": actions, "before": {text: text}, "after": {text: [{text: text}]},
                "replace_paths": [[text, text]], "importing": {"id": text},
            },
        })
    };
    let actions = [
        json!([text]),
        json!(["update"]),
        json!(["delete", "create"]),
    ];
    let mut plan = plan_of(actions.map(resource));
    plan["output_changes"] = json!({text: {"actions": ["create"], "after": text}});
    plan["action_invocations"] = json!([{"address": text, "config_values": {text: text}}]);
    plan["checks"] = json!([{"status": "fail", "address": {"to_display": text}}]);
    plan["deferred_changes"] = json!([{"reason": text, "resource_change": resource(json!([]))}]);
    plan
}

const PIECES: [&str; 16] = [
    "`",
    "```",
    "\n",
    "\n\n",
    "\r",
    "~~~",
    " ",
    "\\",
    "|",
    "> ",
    "</details>",
    "<img src=x>",
    "<!--",
    "@octocat",
    "[a](https://example.com)",
    "\u{2028}",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(2), ..Default::default() })]

    #[test]
    fn no_field_of_a_plan_can_leave_its_code(
        before in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..8),
        after in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..8),
    ) {
        let text = format!("{}HOSTILE{}", before.concat(), after.concat());
        assert_inert(&render(plan_with(&text)));
    }
}
