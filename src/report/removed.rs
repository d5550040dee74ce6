//! Telling a pull request about the stacks that it takes out of the config.

use std::collections::BTreeMap;

use super::comment;
use super::plan_comments::PlanComments;
use crate::deploy::read_comments;
use crate::deploy::removed::{self, Left, RemovedStack};
use crate::error::Result;
use crate::github::summary;
use crate::markdown::code;
use crate::records::marker::Marker;
use crate::report::render;
use crate::report::render::plan_comment::CommentSection;
use crate::ui;

/// The plans stand whether or not this works, so a failure is only a warning.
pub async fn find_and_post(comments: &PlanComments<'_>) {
    let posted = async {
        let stacks = removed::find(comments.run).await?;
        post(comments, &stacks).await?;
        withdraw_taken_out(comments, &stacks).await
    };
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

/// Withdraws the plan of each stack that an earlier push added and this one has taken out again.
///
/// A name that the config lacks may be a stack of another config or workspace, whose plan must
/// stand. So a plan is withdrawn only if this config had the stack at the commit that it was for.
async fn withdraw_taken_out(comments: &PlanComments<'_>, removed: &[RemovedStack]) -> Result<()> {
    let run = comments.run;
    let (Some(pull), Some(client), Some(head)) = (comments.pull, run.github()?, comments.head())
    else {
        return Ok(());
    };
    let mut current = comment::labels(run);
    current.extend(removed.iter().map(|stack| stack.label.clone()));
    let shared = read_comments::shared_marker(run);
    let mut gone_since = BTreeMap::new();
    for posted in read_comments::comments(run, client, pull).await?.iter() {
        for section in CommentSection::all_in(&posted.body) {
            let label = section.label();
            let markers = [Marker::Stack(label.clone()), shared.clone()];
            let marker = markers.iter().find(|marker| marker.begins(&posted.body));
            let (Some(marker), Some(commit)) = (marker, section.commit()) else {
                continue;
            };
            if current.contains(label) || head.starts_with(commit) {
                continue;
            }
            if !gone_since.contains_key(commit) {
                gone_since.insert(commit.to_owned(), removed::since(run, commit).await);
            }
            if gone_since[commit].contains(label) {
                comment::withdraw(run, pull, marker, label).await?;
            }
        }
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
