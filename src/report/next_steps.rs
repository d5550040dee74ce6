//! What a reader can do after a refusal: where to apply the offered plan, and what is left then.

use serde_json::Value;

use crate::deploy::{RunContext, StackContext, later_stacks};
use crate::log::OrLog;
use crate::name::Name;
use crate::{markdown, text};

const WORKFLOW_LIMIT: u64 = 1_000_000;

/// Markdown that says how this repository's workflows apply an id. Empty if none of them does.
pub fn ways_to_apply(run: &RunContext, id: &str) -> String {
    let (mut manual, mut has_command) = (None, false);
    for (file, source) in workflows(run) {
        let workflow: Value = serde_saphyr::from_str(&source)
            .or_log("read a workflow")
            .unwrap_or_default();
        // YAML 1.1 reads the key `on` as true.
        let events = workflow.get("on").unwrap_or(&workflow["true"]);
        has_command |=
            events.get("issue_comment").is_some() && source.contains("/lambdaseal apply");
        let takes_id = events["workflow_dispatch"]["inputs"]
            .get("plan-id")
            .is_some();
        // Of several, the one that is running is the one for this config.
        let is_running = std::env::var("GITHUB_WORKFLOW_REF")
            .is_ok_and(|own| own.contains(&format!("/{file}@")));
        if takes_id && (manual.is_none() || is_running) {
            manual = run.workflow.workflow_url(&file);
        }
    }
    let command = has_command.then(|| {
        format!(
            "comment {}",
            markdown::code(&format!("/lambdaseal apply {id}"))
        )
    });
    let manual = manual.map(|url| {
        format!(
            "[run the workflow]({url}) to apply the `plan-id` {}",
            markdown::code(id)
        )
    });
    match Vec::from_iter(command.into_iter().chain(manual))
        .join(", or ")
        .as_str()
    {
        "" => String::new(),
        ways => format!("If the fresh plan is right, {ways}."),
    }
}

/// The name and text of each workflow file, in order of name.
fn workflows(run: &RunContext) -> Vec<(String, String)> {
    let folder = run.project.repository().join(".github/workflows");
    let listed = fs_err::read_dir(folder)
        .or_log("list the workflows")
        .into_iter()
        .flatten();
    let files = listed.filter_map(|entry| {
        let path = entry.or_log("list the workflows")?.path();
        let name = path
            .file_name()?
            .to_str()
            .filter(|name| name.ends_with(".yml") || name.ends_with(".yaml"))?;
        Some((
            name.to_owned(),
            text::read(&path, WORKFLOW_LIMIT).or_log("read a workflow")?,
        ))
    });
    let mut files = Vec::from_iter(files);
    files.sort();
    files
}

/// A sentence that names the stacks which wait for this one. Empty if there are none.
pub fn waiting(cx: &StackContext<'_>) -> String {
    let later = later_stacks::after(&cx.run.project.stacks, &cx.stack.name);
    let names: Vec<Name> = later.iter().map(|stack| stack.name.clone()).collect();
    left_to_do(&names).unwrap_or_default()
}

/// A sentence that says how to go on with these stacks. None if there are none.
pub fn left_to_do(stacks: &[Name]) -> Option<String> {
    let names: Vec<String> = stacks
        .iter()
        .map(|name| markdown::code(name.as_str()))
        .collect();
    let verb = match names.len() {
        0 => return None,
        1 => "is",
        _ => "are",
    };
    let names = names.join(", ");
    Some(format!(
        "{names} {verb} left to do after this stack: run the newest commit's workflow again, or `lambdaseal apply`."
    ))
}
