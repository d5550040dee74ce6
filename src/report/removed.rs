//! Telling a pull request about the stacks that it takes out of the config.

use super::plan_comments::PlanComments;
use crate::deploy::removed::{self, Left, RemovedStack};
use crate::error::Result;
use crate::github::summary;
use crate::markdown::code;
use crate::report::render;
use crate::ui;

/// The plans stand whether or not this works, so a failure is only a warning.
pub async fn find_and_post(comments: &PlanComments<'_>) {
    let posted = async { post(comments, &removed::find(comments.run).await?).await };
    if let Err(error) = posted.await {
        ui::warn(error.within("cannot tell whether a stack leaves the config"));
    }
}

/// Gives each stack a comment that names no plan, in place of any that it had.
async fn post(comments: &PlanComments<'_>, stacks: &[RemovedStack]) -> Result<()> {
    for stack in stacks {
        let text = consequence(stack);
        ui::warn(&text);
        let run_url = comments.run.workflow.run_url();
        let markdown = render::removal(&stack.label, &text, run_url.as_deref());
        summary::append(&markdown)?;
        comments.add_removal(&stack.label, &text).await?;
    }
    Ok(())
}

fn consequence(stack: &RemovedStack) -> String {
    let name = code(stack.name.as_str());
    let plan = code(&format!("lambdaseal plan --stack {} --destroy", stack.name));
    let destroy = format!(
        "To destroy them, run {plan} on a commit that still has the stack, and apply the id that it prints."
    );
    let rest = match &stack.left {
        Left::Resources => format!(
            "Merging destroys nothing: its resources keep running, and nothing will plan them or \
             check them for drift. {destroy}"
        ),
        Left::Unknown => format!(
            "No apply of it was found. If it was deployed by other means, its resources keep \
             running. {destroy}"
        ),
        Left::Nothing => "Its last apply destroyed its resources.".to_owned(),
        Left::RenamedTo(new) => format!(
            "{} has the same state and takes over its resources, but not its history or its pins.",
            code(new.as_str())
        ),
    };
    format!("{name} is no longer in the config. {rest}")
}
