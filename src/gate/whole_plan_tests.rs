//! The gate in both directions, over several records.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::tests::{any_changes, change, plan, with};
use super::{CodeSwaps, Refusal, Review, ReviewedPlan};
use crate::digest::Sha256;
use crate::records::past_apply::{CoveredPlan, PastApply};
use crate::records::record::seal::{self, FullPlan};
use crate::records::record::{Record, Salt};
use crate::records::samples;
use crate::records::stored_artifact::Role;
use crate::terraform::plan::Plan;
use crate::terraform::secrets::Secrets;

fn with_full_plan<T>(document: &Value, work: impl FnOnce(FullPlan<'_>) -> T) -> T {
    let (plan, secrets) = (
        &Plan::parse(document.to_string()).unwrap(),
        &Secrets::default(),
    );
    let source = None;
    work(FullPlan {
        plan,
        secrets,
        source,
    })
}

fn record(changes: &[Value]) -> Record {
    let salt: Salt = serde_json::from_value(json!(Sha256::of("salt"))).unwrap();
    let sealed = with_full_plan(&plan(changes), |full_plan| seal::seal(full_plan, salt, &[]));
    Record {
        reviewed: sealed.unwrap().0,
        ..samples::record(Some(1))
    }
}

/// A plan that is known by `name`, and was made on top of those named in `holds`.
fn reviewed(name: &str, holds: &[&str], changes: &[Value]) -> ReviewedPlan {
    ReviewedPlan {
        id: Sha256::of(name),
        record: record(changes),
        position: 0,
        seen: 0,
        began: None,
        was_verified: false,
        merged_as: None,
        holds: holds.iter().map(Sha256::of).collect(),
    }
}

/// One plan, and one named `applied` that another run has applied since.
fn after_another(holds: &[&str], changes: &[Value], applied: &[Value]) -> Review {
    let mut review = Review::of(vec![reviewed("own", holds, changes)]);
    review.applied.push(PastApply {
        done: Some(record(applied).into()),
        covered: vec![CoveredPlan {
            id: Sha256::of("applied"),
            record: record(applied).into(),
            merged_as: None,
        }],
        position: 2,
        is_complete: true,
    });
    review
}

fn verdict_on(review: &Review, fresh: &Value, code: &CodeSwaps<'_>) -> &'static str {
    match with_full_plan(fresh, |full_plan| {
        super::check(review, full_plan, &[], code)
    }) {
        Ok(()) => "passes",
        Err(stop) => match stop.refusal().unwrap() {
            Refusal::Differs { .. } => "differs",
            Refusal::Incomplete { .. } => "incomplete",
            other => panic!("{other}"),
        },
    }
}

fn verdict(review: &Review, fresh: &[Value]) -> &'static str {
    verdict_on(review, &plan(fresh), &CodeSwaps::default())
}

fn alone(changes: &[Value]) -> Review {
    Review::of(vec![reviewed("own", &[], changes)])
}

fn update([x, y]: [u8; 2], [new_x, new_y]: [u8; 2]) -> Value {
    change(
        "q.a",
        "update",
        json!({"x": x, "y": y}),
        json!({"x": new_x, "y": new_y}),
    )
}

fn create([x, y]: [u8; 2]) -> Value {
    change("q.a", "create", json!(null), json!({"x": x, "y": y}))
}

fn delete([x, y]: [u8; 2]) -> Value {
    change("q.a", "delete", json!({"x": x, "y": y}), json!(null))
}

fn no_op([x, y]: [u8; 2]) -> Value {
    change(
        "q.a",
        "no-op",
        json!({"x": x, "y": y}),
        json!({"x": x, "y": y}),
    )
}

#[test]
fn half_an_update_needs_the_other_half_in_state() {
    let review = alone(&[update([1, 1], [2, 2])]);
    assert_eq!(verdict(&review, &[update([2, 1], [2, 2])]), "passes");
    assert_eq!(verdict(&review, &[update([1, 1], [1, 2])]), "incomplete");
}

#[test]
fn equal_values_do_not_prove_a_replacement() {
    let object = |id| json!({"id": id, "n": 1});
    let replace = change("q.a", "delete,create", object("old"), json!({"n": 1}));
    let review = alone(&[with(replace, "/change/after_unknown", "id", json!(true))]);
    let state = |id| [change("q.a", "no-op", object(id), object(id))];
    assert_eq!(verdict(&review, &state("old")), "incomplete");
    assert_eq!(verdict(&review, &state("new")), "passes");
}

#[test]
fn an_object_that_a_targeted_plan_leaves_out_is_not_destroyed() {
    let state = json!({"values": {"root_module": {"resources": [{"address": "q.a"}]}}});
    let targeted = with(plan(&[]), "", "prior_state", state);
    let review = alone(&[delete([1, 1])]);
    assert_eq!(
        verdict_on(&review, &targeted, &CodeSwaps::default()),
        "incomplete"
    );
    assert_eq!(verdict(&review, &[]), "passes");
}

#[test]
fn plans_combine_attribute_by_attribute() {
    let [first, second] = [[2, 1], [1, 2]].map(|end| [update([1, 1], end)]);
    let review = Review::of(vec![
        reviewed("b", &[], &second),
        reviewed("a", &[], &first),
    ]);
    assert_eq!(verdict(&review, &[update([1, 1], [2, 2])]), "passes");
    assert_eq!(verdict(&review, &[update([1, 1], [3, 2])]), "differs");
    assert_eq!(verdict(&review, &[update([1, 1], [1, 2])]), "incomplete");
}

/// A change of an object that has an `id`, which a replacement does not know yet.
fn with_id(action: &str, [x, y]: [u8; 2], [new_x, new_y]: [u8; 2]) -> Value {
    let before = json!({"id": "old", "x": x, "y": y});
    let after = json!({"x": new_x, "y": new_y});
    match action {
        "delete" => change("q.a", action, before, json!(null)),
        "delete,create" => {
            let replace = change("q.a", action, before, after);
            with(replace, "/change/after_unknown", "id", json!(true))
        }
        _ => change("q.a", action, before, with(after, "", "id", json!("old"))),
    }
}

#[test]
fn a_replacement_and_another_plans_change_must_both_be_made() {
    let replace = |end| [with_id("delete,create", [1, 1], end)];
    let update = [with_id("update", [1, 1], [2, 1])];
    let both = |other: &[Value], end| {
        let plans = [reviewed("a", &[], other), reviewed("b", &[], &replace(end))];
        Review::of(plans.into())
    };
    for other in [&update, &replace([2, 1])] {
        assert_eq!(verdict(&both(other, [1, 2]), &replace([2, 2])), "passes");
        assert_eq!(
            verdict(&both(other, [1, 2]), &replace([1, 2])),
            "incomplete"
        );
    }
    assert_eq!(verdict(&both(&update, [1, 1]), &update), "incomplete");
    let destroy = [with_id("delete", [1, 1], [1, 1])];
    assert_eq!(
        verdict(&both(&destroy, [1, 1]), &replace([1, 1])),
        "incomplete"
    );
}

#[test]
fn no_update_accounts_for_a_replacement_or_a_destroy() {
    let update = [with_id("update", [1, 1], [2, 1])];
    let state = |values| [with_id("no-op", values, values)];
    for action in ["delete,create", "delete"] {
        let own = [with_id(action, [1, 1], [1, 1])];
        let applied = after_another(&[], &own, &update);
        assert_eq!(verdict(&applied, &state([2, 1])), "incomplete");

        let reverted = Review::of(vec![
            reviewed("own", &["update"], &own),
            reviewed("revert", &["update"], &[]),
            reviewed("update", &[], &update),
        ]);
        assert_eq!(verdict(&reverted, &state([1, 1])), "incomplete");

        let mut begun = Review::of(vec![
            reviewed("own", &[], &own),
            reviewed("update", &[], &update),
        ]);
        begun.current[1].began = Some(1);
        assert_eq!(verdict(&begun, &update), "incomplete");
    }
    // A function's `id` is its name, so a replacement that was begun may be done.
    let mut resumed = alone(&[with_id("delete,create", [1, 1], [1, 1])]);
    resumed.current[0].began = Some(1);
    assert_eq!(verdict(&resumed, &state([1, 1])), "passes");
}

#[test]
fn a_plan_supersedes_those_that_it_was_made_on_top_of() {
    let destroy = || reviewed("destroy", &[], &[delete([1, 1])]);
    let revert = || reviewed("revert", &["destroy"], &[]);
    let review = Review::of(vec![revert(), destroy()]);
    assert_eq!(verdict(&review, &[no_op([1, 1])]), "passes");
    assert_eq!(verdict(&review, &[delete([1, 1])]), "differs");

    let bystander = reviewed("bystander", &["destroy"], &[delete([1, 1])]);
    let review = Review::of(vec![bystander, revert(), destroy()]);
    assert_eq!(verdict(&review, &[no_op([1, 1])]), "passes");
}

#[test]
fn a_start_may_be_what_a_pull_request_in_the_base_left() {
    let (earlier, own) = ([update([1, 1], [2, 1])], [update([1, 1], [3, 1])]);
    let review = after_another(&["applied"], &own, &earlier);
    assert_eq!(verdict(&review, &[update([2, 1], [3, 1])]), "passes");
    assert_eq!(verdict(&review, &[update([9, 1], [3, 1])]), "differs");
    assert_eq!(verdict(&review, &[update([2, 1], [4, 1])]), "differs");
    let unrelated = after_another(&[], &own, &earlier);
    assert_eq!(verdict(&unrelated, &[update([2, 1], [3, 1])]), "differs");

    let review = after_another(&["applied"], &[create([3, 1])], &[create([2, 1])]);
    assert_eq!(verdict(&review, &[update([2, 1], [3, 1])]), "passes");
    assert_eq!(verdict(&review, &[update([2, 1], [3, 2])]), "differs");
}

#[test]
fn a_revert_that_was_planned_first_takes_back_exactly_what_was_applied() {
    for (applied, back, elsewhere) in [
        (
            update([1, 1], [2, 1]),
            update([2, 1], [1, 1]),
            update([2, 1], [3, 1]),
        ),
        (create([2, 1]), delete([2, 1]), delete([9, 1])),
        (delete([1, 1]), create([1, 1]), create([1, 2])),
    ] {
        let (applied, back) = (&[applied], &[back]);
        let revert = after_another(&["applied"], &[], applied);
        assert_eq!(verdict(&revert, back), "passes", "{}", back[0]);
        assert_eq!(verdict(&revert, &[elsewhere]), "differs");
        assert_eq!(verdict(&after_another(&[], &[], applied), back), "differs");
    }
}

#[test]
fn merged_code_may_differ_and_nothing_else() {
    let code = |version| samples::artifacts(&[("f", version, Role::Deployed)]);
    let function = |version, memory: u32| {
        let zip = &code(version)["f"];
        json!({"key": zip.key(), "hash": zip.source_code_hash(), "memory": memory})
    };
    let deploy = |from, to, memory| {
        [change(
            "f.f",
            "update",
            function(from, 1),
            function(to, memory),
        )]
    };
    let mut review = after_another(&[], &deploy("old", "ours", 1), &deploy("old", "theirs", 1));
    review.current[0].record.artifacts = code("ours");
    let merged = code("merged");
    let verdict = |is_accepted, memory| {
        let swaps = CodeSwaps::new(&merged, &code("theirs"), is_accepted);
        verdict_on(&review, &plan(&deploy("theirs", "merged", memory)), &swaps)
    };
    assert_eq!(verdict(true, 1), "passes");
    assert_eq!(verdict(true, 2), "differs");
    assert_eq!(verdict(false, 1), "differs");
}

/// How a plan lists the object of a change, given which side of it state has.
fn settled(change: &Value, side: &str) -> Option<Value> {
    let values = &change["change"][side];
    let body = json!({"actions": ["no-op"], "before": values, "after": values});
    (!values.is_null()).then(|| with(change.clone(), "", "change", body))
}

proptest! {
    #![proptest_config(Config {
        cases: 96,
        rng_seed: RngSeed::Fixed(11),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_removed_change_is_refused_unless_it_is_done(mut changes in any_changes(), at: prop::sample::Index) {
        let at = at.index(changes.len());
        // A late read changes nothing, so it need not happen.
        prop_assume!(changes[at]["change"]["actions"] != json!(["read"]));
        for (side, id) in [("before", "old"), ("after", "new")] {
            if let Some(fields) = changes[at]["change"][side].as_object_mut() {
                fields.insert("id".into(), id.into());
            }
        }
        let with_state = |state: Option<Value>| {
            let mut fresh = changes.clone();
            fresh.splice(at..=at, state);
            fresh
        };
        let [undone, done] = ["before", "after"].map(|side| with_state(settled(&changes[at], side)));
        prop_assert_eq!(verdict(&alone(&changes), &undone), "incomplete");
        prop_assert_eq!(verdict(&alone(&changes), &done), "passes");

        // A later apply made the change, and may have overwritten it since.
        let later = after_another(&[], &changes, &changes[at..=at]);
        let overwritten = with(changes[at].clone(), "/change", "after", json!({"id": "other"}));
        prop_assert_eq!(verdict(&later, &done), "passes");
        prop_assert_eq!(verdict(&later, &with_state(settled(&overwritten, "after"))), "passes");
    }
}
