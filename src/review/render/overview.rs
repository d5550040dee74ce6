//! The part of a comment that is not folded away.

use super::entry::{Entry, Kind};
use super::{alert, fit, join, wording};
use crate::markdown::code;
use crate::terraform::plan::Plan;
use crate::terraform::secrets::Secrets;
use crate::text::count;

const MOST_DANGERS: usize = 20;
const MOST_OTHERS: usize = 10;
const MOST_CHECKS: usize = 5;

/// Such as `1 to add, 2 to change`.
pub fn tally(plan: &Plan) -> String {
    let counts = plan.counts();
    let numbers = [
        (counts.import, "to import"),
        (counts.add, "to add"),
        (counts.change, "to change"),
        (counts.destroy, "to destroy"),
        (counts.moves, "to move"),
        (counts.forget, "to forget"),
        (counts.invoke, "to invoke"),
        (counts.read, "to read"),
        (counts.deferred, "deferred"),
        (counts.unknown, "unknown"),
    ];
    let numbers = numbers.into_iter().filter(|(number, _)| *number > 0);
    let mut parts: Vec<_> = numbers.map(|(n, words)| format!("{n} {words}")).collect();
    if parts.is_empty() && counts.outputs > 0 {
        parts.push(format!("{} to change", count(counts.outputs, "output")));
    }
    if plan.errored {
        "the plan failed".into()
    } else if parts.is_empty() {
        "no changes".into()
    } else {
        parts.join(", ")
    }
}

/// The box of what cannot be undone.
pub fn dangers(plan: &Plan, entries: &[Entry], bytes: usize) -> String {
    let failed = "Planning stopped with an error, so this plan is partial and cannot be applied. \
                  The run log has the error.";
    let dangers = &entries[..entries.partition_point(Entry::is_danger)];
    let list = match dangers {
        [only] => fit::markdown(&wording::sentence(only), bytes),
        _ => list(dangers, MOST_DANGERS, bytes),
    };
    let failed = plan.errored.then(|| failed.to_owned());
    alert("CAUTION", &join(failed.into_iter().chain([list])))
}

pub fn others(entries: &[Entry], bytes: usize) -> String {
    let others = &entries[entries.partition_point(Entry::is_danger)..];
    // Outputs and reads follow from the rest, so they are listed only when they are all there is.
    let leading = others.partition_point(|entry| entry.kind < Kind::Output);
    let is_all = entries.first().is_some_and(|e| e.kind >= Kind::Output);
    list(
        if is_all { others } else { &others[..leading] },
        MOST_OTHERS,
        bytes,
    )
}

pub fn warnings(plan: &Plan, secrets: &Secrets) -> Vec<String> {
    let mut warnings = Vec::new();
    if plan.incomplete && !plan.errored {
        let why = "it was made with `-target`, or some changes are deferred";
        warnings.push(format!("This plan does not cover everything: {why}."));
    }
    for check in plan.failed_checks.iter().take(MOST_CHECKS) {
        let check = code(&fit::text(&secrets.scrub(check), 300));
        warnings.push(format!("A check fails: {check}"));
    }
    if let Some(more @ 1..) = plan.failed_checks.len().checked_sub(MOST_CHECKS) {
        warnings.push(format!(
            "The run log has {}.",
            count(more, "more failed check")
        ));
    }
    warnings
}

fn list(entries: &[Entry], most: usize, bytes: usize) -> String {
    let mut text = String::new();
    for (shown, entry) in entries.iter().enumerate() {
        let line = format!("- {}\n", wording::sentence(entry));
        if shown == most || text.len() + line.len() > bytes {
            return format!("{text}- … and {}", remainder(&entries[shown..]));
        }
        text.push_str(&line);
    }
    text
}

/// Such as `3 more to destroy, 40 more to create`.
pub fn remainder(entries: &[Entry]) -> String {
    let groups = entries.chunk_by(|a, b| a.kind == b.kind).map(|group| {
        let words = match group[0].kind {
            Kind::Unknown => "unknown",
            Kind::Destroy => "to destroy",
            Kind::Replace => "to replace",
            Kind::Forget => "to forget",
            Kind::Invoke => "to invoke",
            Kind::Update => "to change",
            Kind::Create => "to add",
            Kind::Import => "to import",
            Kind::Move => "to move",
            Kind::Output => "in outputs",
            Kind::Deferred => "deferred",
            Kind::Read => "to read",
            Kind::Drift => "changed outside Terraform",
        };
        format!("{} more {words}", group.len())
    });
    groups.collect::<Vec<_>>().join(", ")
}
