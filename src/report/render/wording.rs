//! One item of a plan in words: a sentence for the top of the comment, and a headline for its diff.

use super::fit;
use super::item::{ItemKind, PlanItem, PlanItemOrigin};
use super::node::Text;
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
pub fn sentence(item: &PlanItem) -> String {
    let verb = match item.kind {
        ItemKind::Unknown => "Does something unknown to",
        ItemKind::Destroy => "Destroys",
        ItemKind::Replace => "Replaces",
        ItemKind::Forget => "Stops managing",
        ItemKind::Invoke => "Invokes",
        ItemKind::Publish => "Publishes a new version of",
        ItemKind::Update => "Updates",
        ItemKind::Create => "Creates",
        ItemKind::Import => "Imports",
        ItemKind::Move => "Moves",
        ItemKind::Output => match item.action() {
            Some(Action::Create) => "Adds output",
            Some(Action::Delete) => "Removes output",
            _ => "Changes output",
        },
        ItemKind::Deferred => "Defers",
        ItemKind::Read => "Reads",
        ItemKind::Drift => "Changed outside Terraform:",
    };
    let mut text = format!("{verb} {}", name(item, as_code));
    if item.kind == ItemKind::Update {
        text.extend(listed(item.changed_names(), as_code).map(|names| format!(": {names}")));
    }
    with_remarks(text, item, as_code)
}

/// A line for a code block, in Terraform's words.
pub fn headline(item: &PlanItem) -> String {
    let action = item.action();
    let fate = match item.kind {
        ItemKind::Unknown => "has an action that lambdaseal does not know",
        ItemKind::Destroy => "will be destroyed",
        ItemKind::Replace | ItemKind::Publish => "must be replaced",
        ItemKind::Forget => "will no longer be managed, but will not be destroyed",
        ItemKind::Invoke => "will be invoked",
        ItemKind::Update => "will be updated in-place",
        ItemKind::Create => "will be created",
        ItemKind::Import => "will be imported",
        ItemKind::Move => "has moved",
        ItemKind::Output if action == Some(Action::Create) => "will be added",
        ItemKind::Output if action == Some(Action::Delete) => "will be removed",
        ItemKind::Output => "will change",
        ItemKind::Deferred => "is deferred to a later plan",
        ItemKind::Read => "will be read during apply",
        ItemKind::Drift if action == Some(Action::Delete) => "was deleted outside Terraform",
        ItemKind::Drift => "was changed outside Terraform",
    };
    let prefix = if item.kind == ItemKind::Output {
        "output."
    } else {
        ""
    };
    let text = format!("# {prefix}{} {fate}", name(item, as_is));
    with_remarks(text, item, as_is)
}

fn with_remarks(mut text: String, item: &PlanItem, quote: Quote) -> String {
    for remark in remarks(item, quote) {
        text.push_str(if remark.starts_with("from ") {
            " "
        } else {
            ", "
        });
        text.push_str(&remark);
    }
    text.extend(waiting_merges(item, quote).map(|words| format!(", {words}")));
    text
}

/// Says whose change it is, if not the pull request's: `from #41, which is merged and not applied yet`.
fn waiting_merges(item: &PlanItem, quote: Quote) -> Option<String> {
    let inherited = item.inherited?;
    let pulls: Vec<String> = inherited
        .pulls
        .iter()
        .map(|pull| format!("#{pull}"))
        .collect();
    let source = match pulls.split_last()? {
        (only, []) => format!("from {only}, which is"),
        (last, others) => format!("from {} and {last}, which are", others.join(", ")),
    };
    let names = inherited.attributes.iter();
    let names = names.map(|name| Text::attribute(name, item.secrets).shown);
    let part = listed(names.collect(), quote).map(|names| format!("with {names} "));
    Some(format!(
        "{}{source} merged and not applied yet",
        part.unwrap_or_default()
    ))
}

fn name(item: &PlanItem, quote: Quote) -> String {
    let address = match item.origin {
        PlanItemOrigin::Resource(resource) => &resource.address,
        PlanItemOrigin::Deferred(deferred) => &deferred.resource_change.address,
        PlanItemOrigin::Output(output) => &output.name,
        PlanItemOrigin::Invocation(action) => &action.address,
    };
    let mut name = quote(&item.secrets.scrub_address(address));
    let deposed = item.resource().and_then(|r| r.deposed.as_deref());
    name.extend(deposed.map(|key| format!(" (deposed object {})", quote(key))));
    name.extend(item.unit.map(|unit| format!(" in unit {unit}")));
    name
}

fn remarks(item: &PlanItem, quote: Quote) -> Vec<String> {
    let address = |address: &str| quote(&item.secrets.scrub_address(address));
    let resource = match item.origin {
        PlanItemOrigin::Resource(resource) if item.kind != ItemKind::Drift => resource,
        PlanItemOrigin::Deferred(deferred) => {
            return vec![format!("for {}", quote(&deferred.reason))];
        }
        PlanItemOrigin::Invocation(action) => {
            let trigger = action.lifecycle_action_trigger.value();
            let resource = trigger["triggering_resource_address"].as_str();
            return resource
                .map(|by| format!("triggered by {}", address(by)))
                .into_iter()
                .collect();
        }
        _ => return Vec::new(),
    };
    let mut remarks = Vec::new();
    if item.kind == ItemKind::Unknown {
        remarks
            .extend(listed(resource.change.actions.clone(), quote).map(|a| format!("namely {a}")));
    }
    let forcing = item.forcing().iter().map(|path| dotted(path)).collect();
    remarks.extend(listed(forcing, quote).map(|paths| format!("forced by {paths}")));
    // A forgotten resource carries the reason for a delete, which would only mislead.
    let code = resource.action_reason.as_deref();
    let code = code.filter(|code| !(item.kind == ItemKind::Forget && code.starts_with("delete_")));
    remarks.extend(code.and_then(|code| reason(code, quote)));
    match resource.action() {
        Action::CreateThenDelete => remarks.push("creating the new one first".into()),
        Action::CreateAndForget => remarks.push("and a new one is created".into()),
        _ => {}
    }
    if let Some(previous) = resource.moved_from() {
        let moved = if item.kind == ItemKind::Move {
            ""
        } else {
            "moved "
        };
        remarks.push(format!("{moved}from {}", address(previous)));
    }
    if let Some(importing) = &resource.change.importing {
        let importing = importing.value();
        let source = match (importing["id"].as_str(), importing.get("identity")) {
            (Some(id), _) => quote(&item.secrets.scrub(id)),
            (None, Some(identity)) => quote(&item.secrets.scrub(&identity.to_string())),
            (None, None) => "an id that is not yet known".into(),
        };
        let imported = if item.kind == ItemKind::Import {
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

/// Counts the items that were left out, such as `3 more to destroy, 40 more to create`.
pub fn remainder<'a>(items: impl Iterator<Item = &'a PlanItem<'a>>) -> String {
    let mut kinds: Vec<ItemKind> = items.map(|item| item.kind).collect();
    kinds.sort();
    let groups = kinds.chunk_by(|a, b| a == b).map(|group| {
        let words = match group[0] {
            ItemKind::Unknown => "unknown",
            ItemKind::Destroy => "to destroy",
            ItemKind::Replace => "to replace",
            ItemKind::Forget => "to forget",
            ItemKind::Invoke => "to invoke",
            ItemKind::Publish => "to publish",
            ItemKind::Update => "to change",
            ItemKind::Create => "to add",
            ItemKind::Import => "to import",
            ItemKind::Move => "to move",
            ItemKind::Output => "in outputs",
            ItemKind::Deferred => "deferred",
            ItemKind::Read => "to read",
            ItemKind::Drift => "changed outside Terraform",
        };
        format!("{} more {words}", group.len())
    });
    groups.collect::<Vec<_>>().join(", ")
}
