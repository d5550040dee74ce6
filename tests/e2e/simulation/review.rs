//! Holds what an apply did against the plans that people were shown for it.

use super::live::{Change, OLD_ID, Object};
use super::service::{self, Described, ID};
use super::shown::{Action, Shown, Step, Value};

/// A plan of one stack that someone accepted: by merging its pull request, or by giving its id.
pub struct Plan<'a> {
    pub shown: &'a Shown,
    /// What the commit that it was made on describes.
    pub base: Described,
    /// What the checkout that was planned describes.
    pub planned: Described,
    /// The positions of its base and of its merge. They are the same for a plan that is given by id.
    pub made_on: usize,
    pub merged_at: usize,
}

/// The part of a change that no plan showed.
#[derive(Debug, PartialEq, Eq)]
pub enum Unshown {
    Action(Action),
    Move,
    /// The new value of this attribute.
    Value(String),
    /// The old value of this attribute, which has now been overwritten.
    Overwritten(String),
}

fn value_in<'a>(described: &'a Described, address: &str, attribute: &str) -> Option<&'a String> {
    described.get(address)?.get(attribute)
}

/// None if the plans show all of the change between them.
pub fn unshown_part(change: &Change, plans: &[Plan]) -> Option<Unshown> {
    let mut steps: Vec<(&Plan, &Step)> = Vec::new();
    for plan in plans {
        let is_about_it = |step: &&Step| change.addresses().any(|address| step.is_about(address));
        steps.extend(
            plan.shown
                .steps
                .iter()
                .filter(is_about_it)
                .map(|step| (plan, step)),
        );
    }
    if !steps.iter().any(|(_, step)| shows_action(step, change)) {
        return Some(Unshown::Action(change.action()));
    }
    let shows_move =
        |(_, step): &(&Plan, &Step)| step.is_conditional || step.moved_from == change.moved_from;
    if change.moved_from.is_some() && !steps.iter().any(shows_move) {
        return Some(Unshown::Move);
    }
    for attribute in change.attributes() {
        if let Some(after) = &change.after
            && !steps
                .iter()
                .any(|(plan, step)| shows_new_value(plan, step, after, attribute))
        {
            return Some(Unshown::Value(attribute.clone()));
        }
        if let Some(before) = &change.before
            && !steps
                .iter()
                .any(|(plan, step)| knew_old_value(plan, step, before, attribute))
        {
            return Some(Unshown::Overwritten(attribute.clone()));
        }
    }
    None
}

fn shows_action(step: &Step, change: &Change) -> bool {
    let is_here = step.address == change.address;
    let was_tainted = change
        .before
        .as_ref()
        .is_some_and(|before| before.is_tainted);
    match (change.action(), step.action) {
        // An update may be what is left of a create, once a waiting merge has made the object.
        (Action::Update, _) => step.action != Action::Destroy || step.is_conditional,
        (Action::Create, Action::Create)
        | (Action::Destroy, Action::Destroy)
        | (Action::Replace, Action::Replace) => is_here,
        // In the state, a move with a replacement looks like a destroy and a create.
        (Action::Create, Action::Replace) => is_here,
        (Action::Destroy, Action::Replace) => !is_here,
        (Action::Replace, Action::Create) => was_tainted,
        (Action::Replace, Action::Destroy) => step.is_conditional,
        _ => false,
    }
}

/// Where a step could not spell the value out, it must be the one that the planned files describe.
fn shows_new_value(plan: &Plan, step: &Step, after: &Object, attribute: &str) -> bool {
    let is_as_planned =
        value_in(&plan.planned, &step.address, attribute) == after.meaning.get(attribute);
    match step.after.get(attribute) {
        Some(Value::Known(shown)) => *shown == after.values[attribute],
        Some(Value::Unknown) => is_as_planned,
        None => is_as_planned && (step.is_conditional || step.action == Action::Replace),
    }
}

/// An apply may start from a value that the plan shows, or that a merge in its base has set.
fn knew_old_value(plan: &Plan, step: &Step, before: &Object, attribute: &str) -> bool {
    let value = Value::Known(before.values[attribute].clone());
    let meaning = before.meaning[attribute].replace(OLD_ID, ID);
    let is_shown = [&step.before, &step.after]
        .iter()
        .any(|side| side.get(attribute) == Some(&value));
    let mut addresses = [&step.address].into_iter().chain(&step.moved_from);
    // A replacement hides the values that it keeps.
    let is_kept = step.action == Action::Replace
        && !step.before.contains_key(attribute)
        && value_in(&plan.planned, &step.address, attribute) == Some(&meaning);
    is_shown
        || is_kept
        || addresses.any(|address| value_in(&plan.base, address, attribute) == Some(&meaning))
}

/// With `merged_code = "build"`, a function may run a mix of modules that were planned apart.
pub fn is_merged_code(change: &Change, plans: &[Plan]) -> bool {
    let (Some(before), Some(after)) = (&change.before, &change.after) else {
        return false;
    };
    if !service::is_function(&change.address) || change.action() != Action::Update {
        return false;
    }
    let planned = plans
        .iter()
        .filter_map(|plan| value_in(&plan.planned, &change.address, "input"));
    let known = planned.chain([&before.meaning["input"]]);
    let known: Vec<&str> = known.flat_map(|code| code.split(' ')).collect();
    after.meaning["input"]
        .split(' ')
        .all(|module| known.contains(&module))
}

/// The objects to which a plan showed an edit of its own that `result` lacks, though no later plan
/// went on from that edit. An example is an update of a table that another merge destroys.
pub fn lost_edits(plans: &[Plan], result: &Described) -> Vec<String> {
    let mut lost = Vec::new();
    for (index, plan) in plans.iter().enumerate() {
        let edited = service::differences(&plan.base, &plan.planned);
        for address in edited
            .into_iter()
            .filter(|address| plan.shown.mentions(address))
        {
            // A move is no edit of the values that it carries along.
            let mut steps = plan
                .shown
                .steps
                .iter()
                .filter(|step| step.address == address);
            let old_address = steps.find_map(|step| step.moved_from.as_ref());
            let is_lost = |attribute: &str| {
                let value = |described| value_in(described, &address, attribute);
                let wanted = value(&plan.planned);
                let old_here = value(&plan.base);
                let old = old_here.or_else(|| value_in(&plan.base, old_address?, attribute));
                let is_taken_further = plans[index + 1..].iter().any(|later| {
                    let saw_it = later.made_on >= plan.merged_at || value(&later.base) == wanted;
                    saw_it && value(&later.planned) != wanted
                });
                // A later move carries the edit along.
                let later_steps = plans[index + 1..]
                    .iter()
                    .flat_map(|later| &later.shown.steps);
                let at = later_steps.fold(&address, |at, step| {
                    if step.moved_from.as_ref() == Some(at) {
                        &step.address
                    } else {
                        at
                    }
                });
                let is_there = value(result) == wanted || value_in(result, at, attribute) == wanted;
                old != wanted && !is_there && !is_taken_further
            };
            if is_lost("input") || is_lost("triggers_replace") {
                lost.push(address);
            }
        }
    }
    lost
}

#[test]
fn a_change_that_is_taken_back_covers_only_the_planned_value_and_the_named_action() {
    let attributes = |input: &str| service::Attributes::from([("input".into(), input.into())]);
    let address = "terraform_data.vpc";
    let shown = Shown::read("Changes `terraform_data.vpc`, if #1 has been applied by then");
    let revert = [Plan {
        shown: &shown,
        base: [(address.into(), attributes("large"))].into(),
        planned: [(address.into(), attributes("small"))].into(),
        made_on: 1,
        merged_at: 2,
    }];
    let object = |input: &str| Object {
        id: "same".into(),
        is_tainted: false,
        values: attributes(input),
        meaning: attributes(input),
    };
    let judge = |before, after: Option<&str>| {
        let change = Change {
            address: address.into(),
            moved_from: None,
            before: Some(object(before)),
            after: after.map(object),
        };
        unshown_part(&change, &revert)
    };
    assert_eq!(judge("large", Some("small")), None);
    assert_eq!(
        judge("large", Some("tiny")),
        Some(Unshown::Value("input".into()))
    );
    assert_eq!(
        judge("huge", Some("small")),
        Some(Unshown::Overwritten("input".into()))
    );
    assert_eq!(judge("large", None), Some(Unshown::Action(Action::Destroy)));
}
