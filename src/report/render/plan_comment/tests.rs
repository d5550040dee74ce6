use serde_json::{Value, json};

use super::*;
use crate::gate::Inherited;
use crate::records::marker;
use crate::report::code_diff::CodeRow;
use crate::report::render::PlanView;
use crate::report::render::comment::LIMIT;
use crate::terraform::plan::Plan;
use crate::terraform::secrets::Secrets;

fn name(text: &str) -> Name {
    Name::new(text).unwrap()
}

/// A plan that destroys one resource and updates `updates` others.
fn section(stack: &Name, updates: usize) -> CommentSection {
    section_for(&shared(), stack, &plan(stack, updates), &[], &[])
}

fn shared() -> Marker {
    Marker::Config(String::new())
}

fn read(comments: &[&str]) -> PlanComment {
    PlanComment::read(shared(), comments)
}

fn plan(stack: &Name, updates: usize) -> Value {
    let change = |name: String, action: &str, after: Value| {
        json!({"address": format!("aws_thing.{name}"), "mode": "managed", "type": "aws_thing",
            "name": name, "change": {"actions": [action], "before": {"size": 1}, "after": after}})
    };
    let updates = (0..updates).map(|n| change(format!("n{n}"), "update", json!({"size": 2})));
    let destroy = change(format!("old_{stack}"), "delete", Value::Null);
    let changes = Value::from_iter(updates.chain([destroy]));
    json!({"format_version": "1.2", "resource_changes": changes})
}

fn section_for(
    marker: &Marker,
    stack: &Name,
    plan: &Value,
    inherited: &[Inherited],
    takes_back: &[String],
) -> CommentSection {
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
        inherited,
        takes_back,
    };
    CommentSection::of_plan(&report, None, marker)
}

fn with_code(mut section: CommentSection, function: &str, package: &str) -> CommentSection {
    section.code.push(CodeRow {
        name: format!("`{function}`"),
        cells: format!("`0000000` → `{package}` | 1 kB | 1 file changed"),
        files: format!("<details><summary>Files of {package}</summary>\n\napp.py\n</details>"),
    });
    section
}

fn written(sections: impl IntoIterator<Item = CommentSection>) -> String {
    let sections = sections.into_iter().collect();
    PlanComment {
        marker: shared(),
        sections,
    }
    .write()
}

#[test]
fn a_comment_reads_back_as_it_was_written() {
    let [dev, prod, idle] = ["dev", "prod_eu", "idle"].map(name);
    let mut all = PlanComment::read(Marker::Config("my app".into()), &[]);
    all.set_plan(&with_code(section(&dev, 2), "api", "1111111"));
    all.set_plan(&section(&prod, 1));
    all.set_plan(&CommentSection::of_skipped(&idle, None, None));
    assert!(all.set_outcome(&dev, Outcome::Refused, "why\n\n<!-- end -->\n\nmore", None));
    let comment = all.write();
    assert!(comment.starts_with("<!-- lambdaseal:v2 config=my%20app dev="));

    let mut again = PlanComment::read(all.marker, &[&comment]);
    assert_eq!(again.write(), comment);
    assert!(!again.set_plan(&section(&prod, 1)));
    assert!(again.set_plan(&section(&prod, 2)));
    let ids = [&prod, &idle, &name("prod")].map(|stack| marker::plan_id(&comment, stack));
    let id = section(&prod, 1).plan_id;
    assert_eq!(ids, [id.as_deref(), None, None]);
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
        let stacks: Vec<_> = (0..100).map(|n| name(&format!("{n:s<length$}"))).collect();
        let sections = stacks.iter().enumerate().map(|(n, stack)| {
            with_code(section(stack, updates), stack.as_str(), &format!("{n:07}"))
        });
        let mut all = read(&[&written(sections)]);
        for stack in &stacks {
            all.set_outcome(stack, Outcome::Failed, &"an error\n".repeat(500), None);
        }
        let comment = all.write();
        assert!(comment.len() <= LIMIT, "{length}: {}", comment.len());
        let folds = ["<details", "</details>"].map(|tag| comment.matches(tag).count());
        assert_eq!(folds[0], folds[1]);
        for stack in &stacks {
            assert_eq!(marker::plan_id(&comment, stack).unwrap().len(), 64);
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
    let mut all = read(&[&written([section(&gone, 0), section(&kept, 0)])]);
    assert!(!all.arrange(std::slice::from_ref(&kept), Some(&"c".repeat(40))));
    assert!(all.arrange(&[kept], Some("newer")));
    assert!(!marker::has_stack(&all.write(), &gone));
}

#[test]
fn a_plan_that_no_longer_holds_gives_way_and_its_id_stays() {
    let dev = name("dev");
    let reviewed = section(&dev, 2);
    let (id, short) = (reviewed.plan_id.clone(), reviewed.displayed_id());
    let mut all = read(&[&written([reviewed])]);
    let fresh = "### dev: 1 to destroy\n\n> [!CAUTION]\n> Destroys `a.b`\n\nthe diff\n\n\
                 <sub>lambdaseal · plan `1234567`</sub>";
    assert_eq!(all.displayed_id(&dev), short);
    assert!(all.replace_plan(&dev, fresh));
    let comment = all.write();
    for shown in [
        "- **dev**: Destroys `a.b`",
        "| **1 to destroy** |",
        "plan `1234567`",
    ] {
        assert!(comment.contains(shown), "no {shown} in {comment}");
    }
    assert!(!comment.contains("aws_thing"));
    assert_eq!(marker::plan_id(&comment, &dev), id.as_deref());
    assert_eq!(read(&[&comment]).displayed_id(&dev).unwrap(), "1234567");
}

/// The comment of `prod` alone, as a later job reads it.
fn own_comment(text: &str) -> PlanComment {
    PlanComment::read(Marker::Stack(name("prod")), &[text])
}

fn written_for(
    marker: Marker,
    plan: &Value,
    inherited: &[Inherited],
    takes_back: &[String],
) -> String {
    let section = section_for(&marker, &name("prod"), plan, inherited, takes_back);
    let mut comment = PlanComment::read(marker, &[]);
    comment.set_plan(&section);
    assert!(comment.is_worth_posting());
    comment.write()
}

#[test]
fn the_comments_that_releases_posted_are_written_again_unchanged() {
    let fixtures = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    for file in [
        "formats/1/comment.md",
        "formats/2/comment.md",
        "releases/0.1.0/pull-requests/1.md",
        "releases/0.1.0/pull-requests/2.md",
        "releases/0.1.0/pull-requests/3.md",
    ] {
        let old = std::fs::read_to_string(fixtures.join(file)).unwrap();
        let stack = name(marker::stacks(&old)[0].0);
        let mut comment = PlanComment::read(Marker::Stack(stack.clone()), &[&old]);
        assert_eq!(comment.write(), old.trim_end(), "{file}");

        assert!(comment.set_outcome(&stack, Outcome::Failed, "It broke.", None));
        let new = comment.write();
        assert_eq!(marker::stacks(&new), marker::stacks(&old));
        let plan = &old[old.find("\n- ").unwrap()..];
        assert!(
            new.contains("It broke.") && new.ends_with(plan.trim_end()),
            "{new}"
        );
    }
}

#[test]
fn an_outcome_replaces_the_last_and_keeps_the_plan() {
    let prod = name("prod");
    let planned = written_for(Marker::Stack(prod.clone()), &plan(&prod, 1), &[], &[]);
    let with_outcome = |old: &str, outcome, text: &str| {
        let mut comment = own_comment(old);
        assert!(comment.set_outcome(&prod, outcome, text, Some("https://run.example")));
        comment.write()
    };
    let first = with_outcome(
        &planned,
        Outcome::Failed,
        "one <!-- /lambdaseal:outcome --> more",
    );
    let second = with_outcome(&first, Outcome::Applied, "two");
    let outcome = "<!-- lambdaseal:outcome -->\n\n> [!TIP]\n\
                   > **Applied** on prod · [run log](https://run.example)\n\ntwo\n\n\
                   <!-- /lambdaseal:outcome -->\n\n> [!CAUTION]";
    assert_eq!(second, planned.replace("> [!CAUTION]", outcome));
    assert!(!own_comment(&second).set_outcome(
        &prod,
        Outcome::Applied,
        "two",
        Some("https://run.example")
    ));
}

#[test]
fn a_long_outcome_on_a_long_plan_still_fits() {
    let prod = name("prod");
    let planned = written_for(Marker::Stack(prod.clone()), &plan(&prod, 2_000), &[], &[]);
    let long = crate::markdown::fenced("diff", &"+ a line\n".repeat(7_000));
    let mut comment = own_comment(&planned);
    comment.set_outcome(&prod, Outcome::Failed, &long, None);
    let both = comment.write();
    assert!((LIMIT - 500..=LIMIT).contains(&both.len()));
    assert_eq!(both.matches("```").count(), 4);
    assert!(both.contains("</details>") && both.ends_with("</sub>"));
    assert_eq!(marker::stacks(&both), marker::stacks(&planned));
}

#[test]
fn changes_of_waiting_merges_are_marked_and_come_after_the_own() {
    let prod = name("prod");
    let from = |address: &str, pulls: &[u64], attributes: &[&str]| Inherited {
        address: address.to_owned(),
        pulls: pulls.to_vec(),
        attributes: attributes.iter().map(|name| name.to_string()).collect(),
    };
    let inherited = [
        from("aws_thing.old_prod", &[41], &[]),
        from("aws_thing.n0", &[40, 41, 42], &[]),
        from("aws_thing.n1", &[41, 42], &["size"]),
        from("output.url", &[41], &[]),
    ];
    let takes_back = ["Destroys `aws_thing.new`, if #41 has been applied by then.".to_owned()];
    let mut plan = plan(&prod, 3);
    plan["output_changes"] = json!({"url": {"actions": ["create"], "after": "x"}});
    let own = written_for(Marker::Stack(prod.clone()), &plan, &inherited, &takes_back);
    let lines: Vec<&str> = own
        .lines()
        .filter(|line| line.starts_with(['#', '>']) || line.starts_with("- U"))
        .collect();
    assert_eq!(
        lines.join("\n"),
        "### prod: 3 to change, 1 to destroy
> [!CAUTION]
> - Destroys `aws_thing.new`, if #41 has been applied by then.
> - Destroys `aws_thing.old_prod`, from #41, which is merged and not applied yet
- Updates `aws_thing.n1`: `size`, with `size` from #41 and #42, which are merged and not applied yet
- Updates `aws_thing.n2`: `size`
- Updates `aws_thing.n0`: `size`, from #40, #41 and #42, which are merged and not applied yet
# aws_thing.old_prod will be destroyed, from #41, which is merged and not applied yet
# aws_thing.n1 will be updated in-place, with size from #41 and #42, which are merged and not applied yet
# aws_thing.n2 will be updated in-place
# aws_thing.n0 will be updated in-place, from #40, #41 and #42, which are merged and not applied yet
# output.url will be added, from #41, which is merged and not applied yet"
    );

    // Another job draws the top again from what the comment stores.
    let again = read(&[&written_for(shared(), &plan, &inherited, &takes_back)]).write();
    let caution = "> - **prod**: Destroys `aws_thing.new`, if #41 has been applied by then.\n\
                   > - **prod**: Destroys `aws_thing.old_prod`, from #41, which is merged";
    assert!(again.contains(caution), "{again}");
}

#[test]
fn an_empty_plan_that_takes_something_back_is_not_called_unchanged() {
    let empty = json!({"format_version": "1.2", "resource_changes": []});
    let takes_back = ["Destroys `a.b`, if #41 has been applied by then.".to_owned()];
    let own = written_for(Marker::Stack(name("prod")), &empty, &[], &takes_back);
    let top = "### prod: takes back merged changes\n\n> [!CAUTION]\n> Destroys `a.b`, if #41";
    assert!(own.contains(top), "{own}");

    let shared = written_for(shared(), &empty, &[], &takes_back);
    for shown in [
        "### Changes in 1 stack",
        "> - **prod**: Destroys `a.b`, if #41",
        "| prod | **takes back merged changes** | Not applied yet |",
    ] {
        assert!(shared.contains(shown), "no {shown} in {shared}");
    }
    assert!(!shared.to_lowercase().contains("no changes"));
}
