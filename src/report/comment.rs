//! Writing to the comment that shows a stack: its own, or the one that all stacks share.

use crate::config::Comments;
use crate::deploy::{RunContext, shown};
use crate::error::Result;
use crate::github::{Client, Comment, Upsert, summary};
use crate::name::Name;
use crate::report::render::combined::{self, Combined, Section};
use crate::report::render::{self, Outcome};
use crate::ui;

enum Delivery {
    Posted(String),
    /// There should be a comment and is none, for this reason.
    Skipped(&'static str),
    /// A comment would have nothing to say.
    Needless,
}

/// Says how an apply or a recovery went, in the summary and above the comment's plan. `markdown`
/// must hold no secret. Returns the comment's URL.
///
/// What happened to the stack decides the exit code, so a failure to post is only a warning.
pub async fn outcome(
    run: &RunContext,
    stack: &Name,
    outcome: Outcome,
    markdown: &str,
    pr: Option<u64>,
) -> Option<String> {
    long_outcome(run, stack, outcome, [markdown; 2], pr).await
}

/// Like [`outcome`], with a short form for the comment and a long one for the summary.
pub async fn long_outcome(
    run: &RunContext,
    stack: &Name,
    outcome: Outcome,
    forms: [&str; 2],
    pr: Option<u64>,
) -> Option<String> {
    let [markdown, long] = forms;
    let long = render::outcome(stack, outcome, long, run.workflow.run_url().as_deref());
    let posted = async {
        summary::append(&long)?;
        match pr {
            Some(pr) => post_outcome(run, stack, outcome, markdown, pr).await,
            None => Ok(None),
        }
    };
    posted.await.inspect_err(|error| ui::warn(error)).ok()?
}

/// Puts an outcome in the comment that shows the stack, or in a new one of the config's kind.
pub async fn post_outcome(
    run: &RunContext,
    stack: &Name,
    outcome: Outcome,
    markdown: &str,
    pr: u64,
) -> Result<Option<String>> {
    let (marker, url) = (render::marker_prefix(stack), run.workflow.run_url());
    let write = async |client: &Client, pr| {
        let is_combined = match shown::comment(run, client, stack, pr).await? {
            Some(body) => !body.starts_with(&marker),
            None => run.project.comments == Comments::One,
        };
        if is_combined {
            let edit =
                |all: &mut Combined| all.set_outcome(stack, outcome, markdown, url.as_deref());
            return edit_combined(run, client, pr, edit).await;
        }
        let old = client.find_comment(pr, &marker).await?;
        let old = old.as_ref().map(|comment| comment.body.as_str());
        let section = render::outcome(stack, outcome, markdown, url.as_deref());
        let body = render::with_outcome(stack, old, &section);
        write_own(run, client, stack, pr, &body).await
    };
    post(run, &format!("`{stack}`"), Some(pr), write).await
}

/// Makes `body` the stack's own comment and returns its URL, or says why there can be no comment.
pub async fn deliver(
    run: &RunContext,
    stack: &Name,
    pr: Option<u64>,
    body: &str,
) -> Result<Option<String>> {
    let write = async |client: &Client, pr| {
        let done = write_own(run, client, stack, pr, body).await?;
        if matches!(done, Some(Upsert::Created(_))) {
            let removed = remove_outdated_combined(run, client, pr).await;
            removed.unwrap_or_else(ui::warn);
        }
        Ok(done)
    };
    post(run, &format!("`{stack}`"), pr, write).await
}

/// Puts plans that were made at `commit` in the combined comment, and returns its URL. No comment
/// is begun for plans that change nothing.
pub async fn combined_plans(
    run: &RunContext,
    pr: u64,
    sections: &[Section],
    commit: Option<&str>,
) -> Result<Option<String>> {
    let order = Vec::from_iter(run.project.stacks.iter().map(|stack| run.label(stack)));
    let edit = |all: &mut Combined| {
        let news = sections.iter().filter(|one| all.set_plan(one)).count();
        all.arrange(&order, commit) || news > 0
    };
    let write = async |client: &Client, pr| {
        let earlier = shown::comments(run, client, pr).await?;
        let done = edit_combined(run, client, pr, edit).await?;
        if done != Some(Upsert::ReadOnly) {
            remove_own_comments(client, &earlier, sections).await?;
        }
        Ok(done)
    };
    post(run, "these stacks", Some(pr), write).await
}

/// Removes the comments that stacks had before they shared one, which show older plans.
async fn remove_own_comments(
    client: &Client,
    comments: &[Comment],
    sections: &[Section],
) -> Result<()> {
    let markers = sections
        .iter()
        .map(|one| render::marker_prefix(one.label()));
    let markers = Vec::from_iter(markers);
    for comment in comments {
        if markers.iter().any(|one| comment.body.starts_with(one)) {
            client.delete_comment(comment).await?;
        }
    }
    Ok(())
}

/// Removes the comment that the stacks shared before each got its own, once all of them have one.
async fn remove_outdated_combined(run: &RunContext, client: &Client, pr: u64) -> Result<()> {
    let (all, marker) = (
        shown::comments(run, client, pr).await?,
        shown::combined_marker(run),
    );
    let has_own = |stack: &Name| {
        let marker = render::marker_prefix(stack);
        all.iter().any(|one| one.body.starts_with(&marker))
    };
    for shared in all.iter().filter(|one| one.body.starts_with(&marker)) {
        let mut labels = run.project.stacks.iter().map(|stack| run.label(stack));
        if labels.all(|label| has_own(&label) || combined::plan_id(&shared.body, &label).is_none())
        {
            client.delete_comment(shared).await?;
        }
    }
    Ok(())
}

/// Edits the combined comment. `edit` says whether it changed anything.
pub(super) async fn edit_combined(
    run: &RunContext,
    client: &Client,
    pr: u64,
    edit: impl Fn(&mut Combined) -> bool,
) -> Result<Option<Upsert>> {
    let marker = shown::combined_marker(run);
    let mut found = shown::comments(run, client, pr).await?.to_vec();
    found.retain(|comment| comment.body.starts_with(&marker));
    let body = |comments: &[&str]| {
        let mut all = Combined::read(comments);
        let has_changed = edit(&mut all);
        let is_needed = match comments {
            [] => !all.says_nothing(),
            [_] => has_changed,
            _ => true,
        };
        is_needed.then(|| all.write(&marker))
    };
    let done = client.edit_shared_comment(pr, &marker, found, body).await;
    if !matches!(done, Ok(None | Some(Upsert::Unchanged(_)))) {
        shown::forget(run, pr).await;
    }
    done
}

pub(super) async fn write_own(
    run: &RunContext,
    client: &Client,
    stack: &Name,
    pr: u64,
    body: &str,
) -> Result<Option<Upsert>> {
    let same = |old: &str| render::same_but_for_run(old, body);
    let marker = render::marker_prefix(stack);
    let done = client.upsert_comment(pr, &marker, body, same).await;
    shown::forget(run, pr).await;
    done.map(Some)
}

/// Runs `write` if there can be a comment, and says how it went. `subject` is whom it is for.
async fn post(
    run: &RunContext,
    subject: &str,
    pr: Option<u64>,
    write: impl AsyncFnOnce(&Client, u64) -> Result<Option<Upsert>>,
) -> Result<Option<String>> {
    let why = match try_post(run, subject, pr, write).await? {
        Delivery::Posted(url) => return Ok(Some(url)),
        Delivery::Skipped(why) => format!("There is no comment for {subject}: {why}."),
        Delivery::Needless => {
            ui::note("Nothing changes, so there is no comment");
            return Ok(None);
        }
    };
    if pr.is_some() {
        ui::warn(&why);
    } else {
        ui::note(&why);
    }
    summary::append(&why)?;
    Ok(None)
}

async fn try_post(
    run: &RunContext,
    subject: &str,
    pr: Option<u64>,
    write: impl AsyncFnOnce(&Client, u64) -> Result<Option<Upsert>>,
) -> Result<Delivery> {
    let Some(pr) = pr else {
        let why = "this run is not for a pull request, and `--pr` names none";
        return Ok(Delivery::Skipped(why));
    };
    let Some(client) = run.github()? else {
        let why = "posting needs `GITHUB_TOKEN` and `GITHUB_REPOSITORY`";
        return Ok(Delivery::Skipped(why));
    };
    if client.newer_head(pr).await?.is_some() {
        let why = "the pull request has a newer commit, whose own run writes the comment";
        return Ok(Delivery::Skipped(why));
    }
    let is_fork = run.workflow.pull.as_ref().is_some_and(|one| one.from_fork);
    let (done, url) = match write(client, pr).await? {
        None => return Ok(Delivery::Needless),
        Some(Upsert::Created(url)) => ("Posted", url),
        Some(Upsert::Updated(url)) => ("Updated", url),
        Some(Upsert::Unchanged(url)) => ("Nothing to change in", url),
        Some(Upsert::ReadOnly) if is_fork => {
            let why = "the pull request comes from a fork, so its token is read-only";
            return Ok(Delivery::Skipped(why));
        }
        Some(Upsert::ReadOnly) => {
            let why = "the token is read-only; give the job `pull-requests: write`";
            return Ok(Delivery::Skipped(why));
        }
    };
    ui::note(format!("{done} the comment for {subject}: {url}"));
    Ok(Delivery::Posted(url))
}
