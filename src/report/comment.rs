//! Writing to the comment that shows a stack.

use std::cell::RefCell;
use std::sync::Arc;

use futures_util::future::join;

use crate::config::Comments;
use crate::deploy::{RunContext, read_comments};
use crate::error::Result;
use crate::github::{Client, Comment, Upsert, Writers, summary};
use crate::log::OrLog as _;
use crate::name::Name;
use crate::records::marker::{self, Marker};
use crate::report::render::plan_comment::{CommentSection, PlanComment};
use crate::report::render::{self, Outcome};
use crate::ui;

/// What an edit puts in a comment.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Plan,
    Outcome,
}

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
    if let (Outcome::Applied, Some(unposted), Some(client)) =
        (outcome, &run.unposted, run.github()?)
        && let Some((Marker::Config(_), comment)) =
            read_comments::find(run, client, stack, pr).await?
    {
        let mut unposted = unposted.lock().await;
        unposted
            .entry(pr)
            .or_default()
            .push((stack.clone(), markdown.to_owned()));
        return Ok(Some(comment.url));
    }
    let url = run.workflow.run_url();
    let change =
        |comment: &mut PlanComment| comment.set_outcome(stack, outcome, markdown, url.as_deref());
    let write = async |client: &Client, pr| {
        let marker = match read_comments::find(run, client, stack, pr).await? {
            Some((marker, _)) => marker,
            None => configured_marker(run, stack),
        };
        edit(run, client, pr, &marker, change).await
    };
    post(
        run,
        &format!("`{stack}`"),
        Some(pr),
        Content::Outcome,
        write,
    )
    .await
}

/// Says in the shared comment that these stacks have been applied, each with its text.
pub(super) async fn post_applied(
    run: &RunContext,
    pr: u64,
    applied: &[(Name, String)],
) -> Result<()> {
    let (url, marker) = (run.workflow.run_url(), read_comments::shared_marker(run));
    let change = |comment: &mut PlanComment| {
        let mut has_changed = false;
        for (stack, markdown) in applied {
            has_changed |= comment.set_outcome(stack, Outcome::Applied, markdown, url.as_deref());
        }
        has_changed
    };
    let write = async |client: &Client, pr| edit(run, client, pr, &marker, change).await;
    post(run, &subject(&marker), Some(pr), Content::Outcome, write)
        .await
        .map(drop)
}

/// The marker of the comment that the config's `comments` gives a stack.
pub fn configured_marker(run: &RunContext, stack: &Name) -> Marker {
    if run.project.comments == Comments::One {
        read_comments::shared_marker(run)
    } else {
        Marker::Stack(stack.clone())
    }
}

/// Puts plans that were made at `commit` in the comment with this marker. Returns its URL, or says
/// why there is no comment.
pub async fn post_plans(
    run: &RunContext,
    pr: Option<u64>,
    marker: &Marker,
    sections: &[CommentSection],
    commit: Option<&str>,
) -> Result<Option<String>> {
    let order = labels(run);
    let change = |comment: &mut PlanComment| {
        let mut has_changed = false;
        for section in sections {
            has_changed |= comment.set_plan(section);
        }
        comment.arrange(&order, commit) || has_changed
    };
    let earlier = tokio::sync::OnceCell::new();
    let read = async |client: &Client, pr| {
        let read = || read_to_edit(run, client, pr, marker);
        earlier.get_or_init(read).await.clone()
    };
    let write = async |client: &Client, pr| {
        let earlier = read(client, pr).await?;
        let done = edit_as_read(run, client, pr, marker, &earlier, change).await?;
        let has_moved = |comment: &Comment| is_left_behind(run, comment, marker, sections);
        if done != Some(Upsert::ReadOnly) && earlier.iter().any(has_moved) {
            remove_left_behind(run, client, pr, marker, sections).await?;
        }
        Ok(done)
    };
    // The comments are read while `post` asks whether the pull request has moved on.
    let read_ahead = async {
        if let (Some(pr), Ok(Some(client))) = (pr, run.github()) {
            read(client, pr).await.or_log("read the comments");
        }
    };
    join(
        read_ahead,
        post(run, &subject(marker), pr, Content::Plan, write),
    )
    .await
    .1
}

/// Takes a stack and its plan out of the comment with this marker.
pub async fn withdraw(run: &RunContext, pr: u64, marker: &Marker, stack: &Name) -> Result<()> {
    let change = |comment: &mut PlanComment| comment.withdraw(stack);
    let write = async |client: &Client, pr| edit(run, client, pr, marker, change).await;
    post(run, &format!("`{stack}`"), Some(pr), Content::Plan, write).await?;
    Ok(())
}

/// What comments call the config's stacks, in its order.
pub fn labels(run: &RunContext) -> Vec<Name> {
    let stacks = run.project.stacks.iter();
    stacks.map(|stack| run.label(stack)).collect()
}

fn subject(marker: &Marker) -> String {
    match marker {
        Marker::Stack(stack) => format!("`{stack}`"),
        Marker::Config(_) => "these stacks".to_owned(),
    }
}

/// Whether a comment has one of these stacks from before the setting of `comments` changed.
fn is_left_behind(
    run: &RunContext,
    comment: &Comment,
    now: &Marker,
    sections: &[CommentSection],
) -> bool {
    let body = &comment.body;
    let is_in_it = |stack: &Name| {
        let markers = [
            Marker::Stack(stack.clone()),
            read_comments::shared_marker(run),
        ];
        markers.iter().any(|marker| marker.begins(body)) && marker::has_stack(body, stack)
    };
    !now.begins(body) && sections.iter().map(CommentSection::label).any(is_in_it)
}

/// Removes each comment that these stacks have left, once no other stack depends on it.
async fn remove_left_behind(
    run: &RunContext,
    client: &Client,
    pr: u64,
    now: &Marker,
    sections: &[CommentSection],
) -> Result<()> {
    let all = read_comments::comments(run, client, pr).await?;
    let has_moved = |stack: &Name| {
        let own = Marker::Stack(stack.clone());
        sections.iter().any(|section| section.label() == stack)
            || all.iter().any(|comment| own.begins(&comment.body))
    };
    for comment in all.iter() {
        let needs_it = |stack: &Name| marker::has_stack(&comment.body, stack) && !has_moved(stack);
        if is_left_behind(run, comment, now, sections) && !labels(run).iter().any(needs_it) {
            client.delete_comment(comment).await?;
            read_comments::forget(run, pr);
        }
    }
    Ok(())
}

/// Edits the comment with this marker, or begins it. `change` says whether it changed anything.
pub(super) async fn edit(
    run: &RunContext,
    client: &Client,
    pr: u64,
    marker: &Marker,
    change: impl Fn(&mut PlanComment) -> bool,
) -> Result<Option<Upsert>> {
    let comments = read_to_edit(run, client, pr, marker).await?;
    edit_as_read(run, client, pr, marker, &comments, change).await
}

fn writers(marker: &Marker) -> Writers {
    match marker {
        Marker::Stack(_) => Writers::One,
        Marker::Config(_) => Writers::Several,
    }
}

/// A comment with several writers is read again under its lock. Any other is written as it is read
/// here, so an earlier look will not do: a new push may have been planned since, unless it is merged.
async fn read_to_edit(
    run: &RunContext,
    client: &Client,
    pr: u64,
    marker: &Marker,
) -> Result<Arc<[Comment]>> {
    if writers(marker) == Writers::One && !run.knows_merged(pr) {
        read_comments::forget(run, pr);
    }
    read_comments::comments(run, client, pr).await
}

async fn edit_as_read(
    run: &RunContext,
    client: &Client,
    pr: u64,
    marker: &Marker,
    comments: &[Comment],
    change: impl Fn(&mut PlanComment) -> bool,
) -> Result<Option<Upsert>> {
    let written = RefCell::new(None);
    let new_text = |texts: &[&str]| {
        let mut comment = PlanComment::read(marker.clone(), texts);
        let has_changed = change(&mut comment);
        let text = match texts {
            [] => comment.is_worth_posting().then(|| comment.write()),
            [_] if !has_changed => None,
            [old] => Some(comment.write()).filter(|new| new != old),
            _ => Some(comment.write()),
        };
        written.replace(text.clone());
        text
    };
    let prefix = marker.prefix();
    let done = client
        .edit_comment(pr, &prefix, writers(marker), comments, new_text)
        .await;
    let edited: Vec<&Comment> = comments
        .iter()
        .filter(|comment| marker.begins(&comment.body))
        .collect();
    match (&done, &edited[..], written.take()) {
        (Ok(None | Some(Upsert::Unchanged(_))), ..) => {}
        (Ok(Some(Upsert::Updated(_))), [only], Some(text)) => {
            read_comments::note_edit(run, pr, only.id, &text)
        }
        _ => read_comments::forget(run, pr),
    }
    done
}

/// Runs `write` if there can be a comment, and says how it went. `subject` is whom it is for.
async fn post(
    run: &RunContext,
    subject: &str,
    pr: Option<u64>,
    content: Content,
    write: impl AsyncFnOnce(&Client, u64) -> Result<Option<Upsert>>,
) -> Result<Option<String>> {
    let why = match try_post(run, subject, pr, content, write).await? {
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
    content: Content,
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
    let event = run
        .workflow
        .pull
        .as_ref()
        .filter(|event| event.number == pr);
    let planned = event.and_then(|event| event.head_sha.as_ref());
    if planned.is_some() || content == Content::Plan {
        let now = client.pull(pr).await?;
        if planned.is_some_and(|planned| *planned != now.head_sha) {
            let why = "the pull request has a newer commit, whose own run writes the comment";
            return Ok(Delivery::Skipped(why));
        }
        if now.merged && content == Content::Plan {
            let why = "the pull request is merged, so its comment keeps the plan that was reviewed";
            return Ok(Delivery::Skipped(why));
        }
    }
    let is_fork = run
        .workflow
        .pull
        .as_ref()
        .is_some_and(|pull| pull.from_fork);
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
