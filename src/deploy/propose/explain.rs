//! Words what a reviewer must know, besides Terraform's plan, to tell what a merge will do.

use super::Proposal;
use crate::deploy::lacked::Lacked;
use crate::deploy::{StackContext, later_stacks, matching};
use crate::gate::{Effect, OwnChanges, ReviewedPlan, TakenBack};
use crate::markdown::code;
use crate::records::record::planned::is_output;
use crate::records::record::{Edit, RecordedChange};
use crate::terraform::plan::Plan;
use crate::text;

/// A note names this many things and counts the rest.
const NAMED: usize = 12;

/// Says whose each change is, and what the merge takes back.
pub(super) fn other_merges(proposal: &mut Proposal, own: &OwnChanges, lacked: &Lacked) {
    proposal.inherited.clone_from(&own.inherited);
    proposal.takes_back = own.taken_back.iter().map(taken_back).collect();
    if own.replaces_waiting {
        proposal.alerts.push(format!(
            "What is merged and not applied yet ({}) no longer applies as it was reviewed. This plan shows all that the merge will do, and takes its place.",
            listed(&changing_pulls(&proposal.waiting))
        ));
    }
    let pulls = changing_pulls(&lacked.plans);
    if !pulls.is_empty() && !lacked.has_gap {
        proposal.alerts.push(format!(
            "This plan was made on a commit that lacks {}, so it may show that being undone. The merge will leave it as it is.",
            listed(&pulls)
        ));
    }
}

/// A warning for each later stack that may read an output which the pull request changes.
pub(super) fn second_steps(cx: &StackContext<'_>, own: &OwnChanges) -> Vec<String> {
    let mut changes = own.changes.objects.values();
    if !changes.any(|change| is_output(&change.address)) {
        return Vec::new();
    }
    let stack = code(cx.stack.name.as_str());
    let alerts = later_stacks::readers(cx).into_iter().map(|reader| {
        format!(
            "{} needs a second step if it reads an output of {stack} that changes here. Its plan was made with the old value, so after the merge it is refused with a fresh plan. Read that plan, and apply it by its id.",
            code(reader.name.as_str())
        )
    });
    alerts.collect()
}

/// Notes about what the plan leaves open: unknown values, provisioners and ignored attributes.
pub(super) fn left_open(cx: &StackContext<'_>, plan: &Plan, own: &OwnChanges) -> Vec<String> {
    let is_unknown = |edit: &Edit| edit.to.iter().any(|to| to.unknown_input().is_some());
    let is_resource = |change: &&RecordedChange| !is_output(&change.address);
    let (mut unknown, mut provisioned) = (Vec::new(), Vec::new());
    for change in own.changes.objects.values().filter(is_resource) {
        for (name, edit) in &change.attributes {
            if is_unknown(edit) {
                unknown.push(format!("{}.{name}", change.address));
            }
        }
        if change.provisioners.is_some() {
            provisioned.push(change.address.clone());
        }
    }
    let versions = matching::version_attributes(plan);
    unknown.retain(|attribute| !versions.contains(attribute));
    unknown.sort();
    provisioned.sort();
    let notes = [
        note("Not known until apply, so not fully reviewed:", &unknown),
        note(
            "Provisioners, which a plan does not show, may run for",
            &provisioned,
        ),
        note("Apply will accept any value for", &cx.stack.ignore),
    ];
    notes.into_iter().flatten().collect()
}

fn taken_back(change: &TakenBack) -> String {
    let verb = match change.effect {
        Effect::Destroys => "destroys",
        Effect::Creates => "creates",
        Effect::Replaces => "replaces",
        Effect::MayReplace => "changes or replaces",
        Effect::Changes => "changes",
        Effect::Overwrites => "overwrites",
        Effect::MayChange => "leaves or changes",
        Effect::MayChangeOrReplace => "leaves, changes or replaces",
    };
    let pulls = listed(&change.pulls);
    let condition = match change.pulls.len() {
        0 => "if the stack has lost that change by then".to_owned(),
        _ if change.effect == Effect::Overwrites => {
            format!("with all that {pulls} put there. The plan shows what stays")
        }
        1 => format!("if {pulls} has been applied by then"),
        _ => format!("if {pulls} have been applied by then"),
    };
    format!(
        "Merging this {verb} {}, {condition}.",
        code(&change.address)
    )
}

fn changing_pulls(plans: &[ReviewedPlan]) -> Vec<u64> {
    let changing = plans.iter().filter(|plan| !plan.record.changes.is_empty());
    changing.filter_map(|plan| plan.record.about.pull).collect()
}

/// Such as "#41, #42 and #45".
fn listed(pulls: &[u64]) -> String {
    let mut names: Vec<String> = pulls.iter().map(|number| format!("#{number}")).collect();
    let last = names.pop().unwrap_or_default();
    if names.is_empty() {
        return last;
    }
    format!("{} and {last}", names.join(", "))
}

fn note(start: &str, items: &[String]) -> Option<String> {
    let mut named: Vec<String> = items.iter().take(NAMED).map(|item| code(item)).collect();
    if items.len() > NAMED {
        named.push(text::count(items.len() - NAMED, "other"));
    }
    (!named.is_empty()).then(|| format!("{start} {}.", named.join(", ")))
}
