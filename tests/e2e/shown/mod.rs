//! What a reviewer is shown: everything that they approve, and no secret.

mod before_the_merge;
mod complete;
mod scripts;
mod secrets;

use crate::rig::Repository;
use crate::support::sandbox::{Run, Sandbox};

const CONFIG: &str = "bucket = 'artifacts'\n[stacks.prod]\ndir = 'infra'\n";

/// A change that makes this the whole of the stack `prod`.
fn stack<'a>(repo: &'a Repository, terraform: &'a str) -> impl FnOnce(&Sandbox) + 'a {
    move |tree| {
        tree.write("lambdaseal.toml", CONFIG);
        tree.write("infra/backend.tf", repo.backend("prod"));
        tree.write("infra/main.tf", terraform);
    }
}

/// Asserts that the text is in no comment of the pull request, and not in the job's summary.
#[track_caller]
fn never_posted(repo: &Repository, pr: u64, job: &Sandbox, secret: &str) {
    let comments = repo.github.comments(pr).into_iter().map(|one| one.body);
    for posted in comments.chain([job.summary()]) {
        assert!(!posted.contains(secret), "{secret} in\n{posted}");
    }
}

#[track_caller]
fn never_shown(repo: &Repository, pr: u64, (job, run): (&Sandbox, &Run), secret: &str) {
    never_posted(repo, pr, job, secret);
    assert!(!run.log().contains(secret), "{secret} in\n{}", run.log());
}

#[track_caller]
fn shows(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in\n{text}");
    }
}
