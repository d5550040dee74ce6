//! `package --deployed`: write Terraform's variables from what a stack runs.

use serde_json::json;

use super::flags::StackFlags;
use crate::config::Project;
use crate::deploy::{RunContext, StackContext};
use crate::error::{Error, Result};
use crate::package::handoff;
use crate::records::stored_artifact;
use crate::{text, ui};

/// It only reads the store, so read-only credentials are enough.
pub async fn run(project: Project, names: Vec<String>, as_json: bool) -> Result<()> {
    let flags = StackFlags {
        stack: names,
        ..StackFlags::default()
    };
    let stack = flags.select_one(&project)?;
    let run = RunContext::without_github(project);
    let history = StackContext::open(&run, &stack).await?.history;
    let Some(last) = history.last_deployment().await? else {
        let message = format!("`{}` has not been applied through lambdaseal", stack.name);
        return Err(Error::new(message)
            .help("check the stack and the bucket, or leave out `--deployed` to build the code"));
    };
    let artifacts = stored_artifact::artifacts(&last.artifacts);
    let tfvars = handoff::write(&run.project, Some(&stack), &artifacts)?;
    handoff::publish(&artifacts, &tfvars)?;
    for (name, artifact) in last
        .artifacts
        .iter()
        .filter(|(_, artifact)| artifact.pinned)
    {
        let hash = artifact.short();
        ui::note(format!(
            "`{name}` is pinned to {hash}, so the branch may have other code"
        ));
    }
    if as_json {
        return ui::print_json(&json!({ "artifacts": artifacts }));
    }
    let count = text::count(artifacts.len(), "artifact");
    ui::note(format!("`{}` was last applied with {count}", stack.name));
    ui::note(format!("Variables for Terraform: {}", tfvars.display()));
    Ok(())
}
