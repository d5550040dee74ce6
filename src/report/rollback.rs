//! Tells why a rollback has stopped, and tells the pull requests that one has undone.

use std::collections::BTreeMap;

use super::render::Outcome;
use super::{comment, next_steps};
use crate::aws::aliases::Routing;
use crate::deploy::outcome::{ApplyEnding, ApplyOutcome};
use crate::deploy::propose::Proposal;
use crate::deploy::{RunContext, StackContext};
use crate::error::Error;
use crate::github::summary;
use crate::markdown::{self, code};
use crate::records::stored_artifact::ArtifactRole;
use crate::release::way_back::Retreat;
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

/// If the apply was a rollback, says so in the log and on each pull request whose code it took out.
pub async fn tell_undone(cx: &StackContext<'_>, outcome: &ApplyOutcome) {
    let (ApplyEnding::Applied(_), Some(planned)) = (&outcome.ending, &outcome.planned) else {
        return;
    };
    if !planned.stack.source.is_rollback {
        return;
    }
    let mut sentences = BTreeMap::<u64, Vec<String>>::new();
    for (name, artifact) in planned.artifacts() {
        let (Some(undone), ArtifactRole::Deployed) = (&artifact.undoes, artifact.role) else {
            continue;
        };
        let (name, hash) = (code(name.as_str()), code(&artifact.short()));
        let pin = if artifact.pinned {
            ", and is pinned there"
        } else {
            ""
        };
        ui::note(format!("{name} is back at {hash}{pin}."));
        for pull in &undone.pulls {
            let sentence = format!("{name} is back at {hash}, without this pull request's change.");
            sentences.entry(*pull).or_default().push(sentence);
        }
    }
    tell(cx, sentences, "Its Terraform changes stay.").await;
}

/// Says where a rollback takes these aliases. Once that is done, it tells the pull requests too.
pub async fn aliases(cx: &StackContext<'_>, retreats: &[Retreat], is_done: bool) {
    let (mut all, mut by_pull) = (Vec::new(), BTreeMap::<u64, Vec<String>>::new());
    for Retreat {
        label,
        from,
        to,
        pulls,
        ..
    } in retreats
    {
        let (label, version, hash) = (code(label), &to.version, code(&to.change.sha256.short()));
        let target =
            format!("version {version}, with the code {hash} and the settings that it had");
        let sentence = match (is_done, *from == Routing::to(version)) {
            (true, true) => format!("{label} was on {target}, and is now pinned there."),
            (true, false) => format!("{label} is back on {target}, and is pinned there."),
            (false, true) => format!("{label} is on {target}, and would be pinned there."),
            (false, false) => format!("{label} would go from {from} back to {target}."),
        };
        ui::note(&sentence);
        for pull in pulls {
            by_pull.entry(*pull).or_default().push(sentence.clone());
        }
        all.push(sentence);
    }
    summary::append(&all.join("\n\n")).unwrap_or_else(ui::warn);
    if is_done {
        tell(cx, by_pull, "Its changes to other resources stay.").await;
    }
}

/// `stays` says what the rollback has left of each pull request.
async fn tell(cx: &StackContext<'_>, sentences: BTreeMap<u64, Vec<String>>, stays: &str) {
    for (pull, sentences) in sentences {
        let text = format!(
            "{} {stays} To go on, merge a revert, or a fix with the label `lambdaseal:unpin`.",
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
