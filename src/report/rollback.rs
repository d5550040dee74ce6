//! Tells why a rollback has stopped, and tells the pull requests that one has undone.

use std::collections::BTreeMap;

use super::render::Outcome;
use super::{comment, next_steps};
use crate::deploy::outcome::{ApplyOutcome, Ending};
use crate::deploy::propose::Proposal;
use crate::deploy::{RunContext, StackContext};
use crate::error::Error;
use crate::github::summary;
use crate::markdown::{self, code};
use crate::records::stored_artifact::Role;
use crate::ui;

/// Reports why a rollback is not applied without a review, and returns that as an error. None if
/// nothing is in its way.
pub fn obstacle(run: &RunContext, proposal: &Proposal, goes_beyond: &[String]) -> Option<Error> {
    if let Some(refusal) = &proposal.obstacle {
        return Some(refusal.error().detail("Nothing was changed."));
    }
    if goes_beyond.is_empty() {
        return None;
    }
    let (id, command) = proposal.id.zip(proposal.command.as_ref())?;
    let details = goes_beyond.iter().map(|address| {
        format!("`{address}` also has a change that does not follow from the code.")
    });
    let error = Error::refused("the rollback would do more than change the code");
    let error = details.fold(error, Error::detail);
    let error = error.detail("Nothing was changed.");
    let error = error.help(format!("review the plan; if it is right, run `{command}`"));
    let ways = next_steps::ways_to_apply(run, &id.to_string());
    summary::append(&format!("{}\n{ways}", markdown::error(&error))).unwrap_or_else(ui::warn);
    Some(error)
}

/// If the apply was a rollback, says so on each pull request whose code it took out.
pub async fn tell_undone(cx: &StackContext<'_>, outcome: &ApplyOutcome) {
    let (Ending::Applied(_), Some(planned)) = (&outcome.ending, &outcome.planned) else {
        return;
    };
    if !planned.stack.source.is_rollback {
        return;
    }
    let mut sentences = BTreeMap::<u64, Vec<String>>::new();
    for (name, artifact) in planned.artifacts() {
        let (Some(undone), Role::Deployed) = (&artifact.undoes, artifact.role) else {
            continue;
        };
        let (name, hash) = (code(name.as_str()), code(&artifact.short()));
        for pull in &undone.pulls {
            let sentence = format!("{name} is back at {hash}, without this pull request's change.");
            sentences.entry(*pull).or_default().push(sentence);
        }
    }
    for (pull, sentences) in sentences {
        let text = format!(
            "{} Its Terraform changes stay. To go on, merge a revert, or a fix with the label `lambdaseal:unpin`.",
            sentences.join(" ")
        );
        let stack = &cx.identity.label;
        if let Err(error) =
            comment::post_outcome(cx.run, stack, Outcome::RolledBack, &text, pull).await
        {
            ui::warn(error.within(format!("cannot tell #{pull} of the rollback")));
        }
    }
}
