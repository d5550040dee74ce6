//! An entry in words: a sentence for the top of the comment, and a headline for its diff.

use super::entry::{Entry, Kind, Subject};
use super::fit;
use super::place::PathStep;
use crate::markdown;
use crate::terraform::plan::Action;

/// The most characters of an address or other name that are shown.
const NAME_WIDTH: usize = 300;
/// The most attributes that one sentence names.
const MOST_NAMED: usize = 5;

/// Sets a name from the plan apart from our own words.
type Quote = fn(&str) -> String;

fn as_code(name: &str) -> String {
    markdown::code(&fit::text(name, NAME_WIDTH))
}

/// For a line that is already in a code block.
fn as_is(name: &str) -> String {
    fit::text(name, NAME_WIDTH).replace('\n', "\\n")
}

/// Markdown, such as ``Replaces `a.b`, forced by `name` ``.
pub fn sentence(entry: &Entry) -> String {
    let verb = match entry.kind {
        Kind::Unknown => "Does something unknown to",
        Kind::Destroy => "Destroys",
        Kind::Replace => "Replaces",
        Kind::Forget => "Stops managing",
        Kind::Invoke => "Invokes",
        Kind::Update => "Updates",
        Kind::Create => "Creates",
        Kind::Import => "Imports",
        Kind::Move => "Moves",
        Kind::Output => match entry.action() {
            Some(Action::Create) => "Adds output",
            Some(Action::Delete) => "Removes output",
            _ => "Changes output",
        },
        Kind::Deferred => "Defers",
        Kind::Read => "Reads",
        Kind::Drift => "Changed outside Terraform:",
    };
    let mut text = format!("{verb} {}", name(entry, as_code));
    if entry.kind == Kind::Update {
        text.extend(listed(entry.changed_names(), as_code).map(|names| format!(": {names}")));
    }
    with_remarks(text, entry, as_code)
}

/// A line for a code block, in Terraform's words.
pub fn headline(entry: &Entry) -> String {
    let action = entry.action();
    let fate = match entry.kind {
        Kind::Unknown => "has an action that lambdaseal does not know",
        Kind::Destroy => "will be destroyed",
        Kind::Replace => "must be replaced",
        Kind::Forget => "will no longer be managed, but will not be destroyed",
        Kind::Invoke => "will be invoked",
        Kind::Update => "will be updated in-place",
        Kind::Create => "will be created",
        Kind::Import => "will be imported",
        Kind::Move => "has moved",
        Kind::Output if action == Some(Action::Create) => "will be added",
        Kind::Output if action == Some(Action::Delete) => "will be removed",
        Kind::Output => "will change",
        Kind::Deferred => "is deferred to a later plan",
        Kind::Read => "will be read during apply",
        Kind::Drift if action == Some(Action::Delete) => "was deleted outside Terraform",
        Kind::Drift => "was changed outside Terraform",
    };
    let prefix = if entry.kind == Kind::Output {
        "output."
    } else {
        ""
    };
    let text = format!("# {prefix}{} {fate}", name(entry, as_is));
    with_remarks(text, entry, as_is)
}

fn with_remarks(mut text: String, entry: &Entry, quote: Quote) -> String {
    for remark in remarks(entry, quote) {
        text.push_str(if remark.starts_with("from ") {
            " "
        } else {
            ", "
        });
        text.push_str(&remark);
    }
    text
}

fn name(entry: &Entry, quote: Quote) -> String {
    let address = match entry.subject {
        Subject::Resource(resource) => &resource.address,
        Subject::Deferred(deferred) => &deferred.resource_change.address,
        Subject::Output(output) => &output.name,
        Subject::Invocation(action) => &action.address,
    };
    let mut name = quote(&entry.secrets.scrub_address(address));
    let deposed = entry.resource().and_then(|r| r.deposed.as_deref());
    name.extend(deposed.map(|key| format!(" (deposed object {})", quote(key))));
    name.extend(entry.unit.map(|unit| format!(" in unit {unit}")));
    name
}

fn remarks(entry: &Entry, quote: Quote) -> Vec<String> {
    let address = |address: &str| quote(&entry.secrets.scrub_address(address));
    let resource = match entry.subject {
        Subject::Resource(resource) if entry.kind != Kind::Drift => resource,
        Subject::Deferred(deferred) => return vec![format!("for {}", quote(&deferred.reason))],
        Subject::Invocation(action) => {
            let trigger = action.lifecycle_action_trigger.value();
            let resource = trigger["triggering_resource_address"].as_str();
            return Vec::from_iter(resource.map(|by| format!("triggered by {}", address(by))));
        }
        _ => return Vec::new(),
    };
    let mut remarks = Vec::new();
    if entry.kind == Kind::Unknown {
        remarks
            .extend(listed(resource.change.actions.clone(), quote).map(|a| format!("namely {a}")));
    }
    let forcing = entry.forcing().iter().map(|path| dotted(path)).collect();
    remarks.extend(listed(forcing, quote).map(|paths| format!("forced by {paths}")));
    // A forgotten resource carries the reason for a delete, which would only mislead.
    let code = resource.action_reason.as_deref();
    let code = code.filter(|code| !(entry.kind == Kind::Forget && code.starts_with("delete_")));
    remarks.extend(code.and_then(|code| reason(code, quote)));
    match resource.action() {
        Action::CreateThenDelete => remarks.push("creating the new one first".into()),
        Action::CreateAndForget => remarks.push("and a new one is created".into()),
        _ => {}
    }
    if let Some(previous) = resource.moved_from() {
        let moved = if entry.kind == Kind::Move {
            ""
        } else {
            "moved "
        };
        remarks.push(format!("{moved}from {}", address(previous)));
    }
    if let Some(importing) = &resource.change.importing {
        let importing = importing.value();
        let source = match (importing["id"].as_str(), importing.get("identity")) {
            (Some(id), _) => quote(&entry.secrets.scrub(id)),
            (None, Some(identity)) => quote(&entry.secrets.scrub(&identity.to_string())),
            (None, None) => "an id that is not yet known".into(),
        };
        let imported = if entry.kind == Kind::Import {
            ""
        } else {
            "imported "
        };
        remarks.push(format!("{imported}from {source}"));
    }
    remarks
}

fn reason(code: &str, quote: Quote) -> Option<String> {
    let words = match code {
        // `replace_paths` says it better.
        "replace_because_cannot_update" => return None,
        "replace_because_tainted" => "because it is tainted",
        "replace_by_request" => "as requested",
        "replace_by_triggers" => "because of replace_triggered_by",
        "delete_because_no_resource_config" => "as it is not in the configuration",
        "delete_because_no_module" => "as its module is not in the configuration",
        "delete_because_wrong_repetition" => "as its use of count or for_each changed",
        "delete_because_count_index" => "as its index is out of range for count",
        "delete_because_each_key" => "as its key is not in for_each",
        "delete_because_no_move_target" => "as it moved to an address that is not configured",
        "delete_because_enabled_false" => "as it is no longer enabled",
        "forgot_because_lifecycle_destroy_in_state"
        | "forgot_because_lifecycle_destroy_in_config" => "as its lifecycle has destroy = false",
        "read_because_config_unknown" => "as its configuration is not yet known",
        "read_because_dependency_pending" => "as it depends on a pending change",
        other => return Some(format!("for {}", quote(other))),
    };
    Some(words.to_owned())
}

fn listed(names: Vec<String>, quote: Quote) -> Option<String> {
    let shown: Vec<String> = names.iter().take(MOST_NAMED).map(|n| quote(n)).collect();
    match names.len() - shown.len() {
        0 => (!shown.is_empty()).then(|| shown.join(", ")),
        more => Some(format!("{} and {more} more", shown.join(", "))),
    }
}

fn dotted(path: &[PathStep]) -> String {
    let steps = path.iter().enumerate().map(|(depth, step)| match step {
        PathStep::Key(key) if depth == 0 => key.shown.clone(),
        PathStep::Key(key) => format!(".{}", key.shown),
        PathStep::Index(index) => format!("[{index}]"),
    });
    steps.collect()
}
