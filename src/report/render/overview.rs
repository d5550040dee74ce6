//! The part of a comment that is not folded away.

use super::item::{ItemKind, PlanItem};
use super::{alert, details, fit, join, wording};
use crate::markdown::code;
use crate::terraform::plan::Plan;
use crate::terraform::secrets::Secrets;
use crate::text::count;

const MOST_DANGERS: usize = 20;
const MOST_OTHERS: usize = 10;
const MOST_CHECKS: usize = 5;
const MOST_WARNINGS: usize = 10;

/// Counts the plan's changes, such as `1 to add, 2 to change`.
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

/// Writes the box of what the pull request takes back, and of destroys and replacements, which
/// cannot be undone. Each of the two lists may take `bytes`.
pub fn dangers(plan: &Plan, taken_back: &[String], items: &[PlanItem], bytes: usize) -> String {
    let failed = "Planning stopped with an error, so this plan is partial and cannot be applied. \
                  The run log has the error.";
    let dangers: Vec<&PlanItem> = items.iter().take_while(|item| item.is_danger()).collect();
    let list = match (taken_back, &dangers[..]) {
        ([only], []) => fit::markdown(only, bytes),
        ([], [only]) => fit::markdown(&wording::sentence(only), bytes),
        _ => list_taken_back(taken_back, bytes) + &list(&dangers, MOST_DANGERS, bytes),
    };
    let failed = plan.errored.then(|| failed.to_owned());
    alert("CAUTION", &join(failed.into_iter().chain([list])))
}

/// No diff repeats these sentences, so only a lack of room cuts the list.
fn list_taken_back(sentences: &[String], bytes: usize) -> String {
    let mut text = String::new();
    for (shown, sentence) in sentences.iter().enumerate() {
        if text.len() + sentence.len() > bytes {
            let more = sentences.len() - shown;
            return format!(
                "{text}- … and {more} more taken back. {}_\n",
                details::LEFT_OUT
            );
        }
        text += &format!("- {sentence}\n");
    }
    text
}

/// Lists the first of the other changes.
pub fn others(items: &[PlanItem], bytes: usize) -> String {
    // Outputs and reads follow from the rest, so they are listed only when they are all that the
    // plan has, or all that is the pull request's own.
    let leads = |item: &PlanItem| item.kind < ItemKind::Output;
    let has_leading = items.iter().any(leads);
    let has_own_leading = items.iter().any(|item| leads(item) && item.is_own());
    let listed: Vec<&PlanItem> = items
        .iter()
        .filter(|item| !item.is_danger())
        .filter(|item| leads(item) || !has_leading || (item.is_own() && !has_own_leading))
        .collect();
    list(&listed, MOST_OTHERS, bytes)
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
    for warning in plan.warnings.iter().take(MOST_WARNINGS) {
        let warning = code(&fit::text(warning.trim_start_matches("Warning: "), 400));
        warnings.push(format!("Terraform warns: {warning}"));
    }
    if let Some(more @ 1..) = plan.warnings.len().checked_sub(MOST_WARNINGS) {
        warnings.push(format!("The run log has {}.", count(more, "more warning")));
    }
    warnings
}

pub fn count_of_failed_checks(plan: &Plan) -> Option<String> {
    let failed = Some(plan.failed_checks.len()).filter(|failed| *failed > 0)?;
    Some(format!(
        "The run's summary has {}.",
        count(failed, "failed check")
    ))
}

fn list(items: &[&PlanItem], most: usize, bytes: usize) -> String {
    let mut text = String::new();
    for (shown, item) in items.iter().enumerate() {
        let line = format!("- {}\n", wording::sentence(item));
        if shown == most || text.len() + line.len() > bytes {
            return format!(
                "{text}- … and {}",
                wording::remainder(items[shown..].iter().copied())
            );
        }
        text.push_str(&line);
    }
    text
}
