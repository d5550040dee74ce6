//! Warning open pull requests that an apply has made their plans stale.

use tracing::debug;

use super::{comment, status};
use crate::deploy::status::{Cause, Stale, StatusVerdict};
use crate::deploy::{StackContext, read_comments};
use crate::error::Result;
use crate::gate::Refusal;
use crate::gate::{Author, Difference, Fault};
use crate::markdown::code;
use crate::records::pointer;
use crate::report::render::Outcome;
use crate::{text, ui};

/// How many comments one run edits for this. The status alone says the same in brief.
const MOST_COMMENTS: usize = 60;
/// How many conflicts a comment names.
const NAMED: usize = 5;

/// Words what the gate has said of a stack's new plan. A stale one is told so in its comment too.
pub async fn of_plan(cx: &StackContext<'_>, verdict: Result<StatusVerdict>) -> Option<String> {
    let fault = async {
        Result::<_>::Ok(match verdict? {
            StatusVerdict::Holds => None,
            StatusVerdict::Failed => Some(status::FAILED.into()),
            StatusVerdict::Refused(Refusal::Protected(addresses)) => Some(format!(
                "`{}` is protected, and the plan destroys it.",
                addresses[0]
            )),
            StatusVerdict::Refused(refusal) => Some(format!("{refusal}.")),
            StatusVerdict::Stale(found) => {
                explain(cx, &found).await?;
                Some(headline(&found))
            }
        })
    };
    fault.await.unwrap_or_else(|error| {
        ui::warn(error.within(format!(
            "cannot tell whether the plan of `{}` is up to date",
            cx.stack.name
        )));
        Some("the plan could not be checked. Run it again.".into())
    })
}

/// Warns the pull requests whose plans do not fit the stack. False if some may not have been warned.
///
/// What happened to the stack decides the exit code, so a failure here is only a warning.
pub async fn after_apply(cx: &StackContext<'_>, stale: &Result<Vec<Stale>>) -> bool {
    let warned = async { warn(cx, stale.as_ref().map_err(Clone::clone)?).await };
    let unwarned = warned.await.err();
    let unwarned = unwarned.map(|error| {
        error.within("cannot tell every open pull request whether its plan is still up to date")
    });
    unwarned.inspect(|error| ui::warn(error)).is_none()
}

async fn warn(cx: &StackContext<'_>, all: &[Stale]) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    let numbers: Vec<_> = all
        .iter()
        .map(|stale| format!("#{}", stale.plan.pull))
        .collect();
    ui::note(format!(
        "Plans of `{}` that are now stale: {}",
        cx.stack.name,
        numbers.join(", ")
    ));

    // Statuses come first, because they are what holds a merge back.
    let mut warned = cx.run.warned.lock().await;
    let comments_left = MOST_COMMENTS.saturating_sub(warned.len());
    for stale in all {
        if !warned.contains(&stale.plan.pull) {
            let verdict = (cx.identity.label.to_string(), Some(headline(stale)));
            status::fail(cx.run, &stale.plan.head, verdict).await?;
        }
        warned.push(stale.plan.pull);
    }
    let (explained, others) = all.split_at(comments_left.min(all.len()));
    for stale in others {
        pointer::mark(&cx.store, &cx.identity.key, &stale.plan).await?;
    }
    if !others.is_empty() {
        let pulls = text::count(others.len(), "pull request");
        ui::note(format!(
            "To spare the token's requests, {pulls} got the status and no comment"
        ));
    }
    for stale in explained {
        explain(cx, stale).await.unwrap_or_else(ui::warn);
    }
    Ok(())
}

/// Says in a pull request's comment why its plan is stale, unless a newer plan is there by now.
pub(super) async fn explain(cx: &StackContext<'_>, stale: &Stale) -> Result<()> {
    let (label, pr) = (&cx.identity.label, stale.plan.pull);
    if read_comments::mentions(cx, pr, stale.plan.id).await? {
        comment::post_outcome(cx.run, label, Outcome::Stale, &explanation(stale), pr).await?;
    } else {
        debug!("#{pr} no longer shows plan {}", stale.plan.id.short());
    }
    pointer::mark(&cx.store, &cx.identity.key, &stale.plan).await
}

/// Short enough for a status.
pub(super) fn headline(stale: &Stale) -> String {
    match &stale.cause {
        Cause::Changed { by, differences } => {
            format!("{}. Update the branch.", clash(*by, &differences[..1]))
        }
        Cause::Behind => "the stack has changes that this plan lacks. Update the branch.".into(),
        Cause::Outdated => "an earlier release made this plan. Run it again.".into(),
    }
}

fn explanation(stale: &Stale) -> String {
    let (fact, remedy) = match &stale.cause {
        Cause::Changed {
            by: by @ Some(Author::Pull(_)),
            differences,
        } => (clash(*by, differences), "Update the branch"),
        Cause::Changed { by, differences } => (
            clash(*by, differences),
            "Update the branch, or run its plan again,",
        ),
        Cause::Behind => (
            "the stack has changes that this branch lacks".into(),
            "Update the branch",
        ),
        Cause::Outdated => ("an earlier release made it".into(), "Run its plan again"),
    };
    format!("This plan no longer shows what a merge would do: {fact}. {remedy} to get a new plan.")
}

/// Such as "#7 also changed `orders`". There is at least one difference.
fn clash(by: Option<Author>, differences: &[Difference]) -> String {
    let mut places: Vec<String> = differences.iter().take(NAMED).map(place).collect();
    if differences.len() > NAMED {
        places.push(text::count(differences.len() - NAMED, "other value"));
    }
    let places = places.join(", ");
    match by {
        _ if differences[0].fault == Fault::Protected => {
            format!("it would destroy {places}, which is protected")
        }
        Some(Author::Pull(number)) => format!("#{number} also changed {places}"),
        Some(Author::Rollback) => format!("a rollback also changed {places}"),
        Some(Author::Plan(id)) => format!("plan {} also changed {places}", id.short()),
        None => format!("something else changed {places}"),
    }
}

fn place(difference: &Difference) -> String {
    match difference.spot.names() {
        (address, Some(name)) => format!("{} of {}", code(name), code(address)),
        (name, None) => code(name),
    }
}
