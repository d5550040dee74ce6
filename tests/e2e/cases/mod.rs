//! Sequences of merges, pushes and runs in which a gate can go wrong, each with its right end.
//!
//! These tests judge by git, the state, the zips and what GitHub was told. They never read the
//! records that lambdaseal keeps for itself.

mod code;
mod github;
mod hidden_losses;
mod later_stacks;
mod statuses;
mod unshown_changes;
mod waiting_merges;

use std::fs;

use crate::rig::Repository;
use crate::support::sandbox::{Run, Sandbox};
use crate::team::shop::{self, file};

/// Runs `apply` in a job, and checks that it is refused and leaves the state of `prod` as it was.
#[track_caller]
fn assert_refused(repo: &Repository, job: &Sandbox) -> Run {
    let state = || fs::read_to_string(repo.state_file("prod")).unwrap();
    let before = state();
    let run = job.run(&["apply"]).exits(3);
    assert_eq!(job.outputs()["outcome"], "refused", "{}", run.log());
    assert_eq!(state(), before);
    run
}

/// Checks that a pull request is green, that its merge is applied, and that its comment says so.
#[track_caller]
fn assert_applies(repo: &Repository, pr: u64) {
    shop::applies(repo, pr);
    assert_comment_has(repo, pr, "Applied");
}

/// Checks that a pull request applies, if need be after its red status has made its author update it.
#[track_caller]
fn assert_red_or_applies(repo: &Repository, pr: u64) {
    if shop::state(repo, pr) == "failure" {
        repo.update_branch(pr);
        repo.plan(pr).success();
    }
    assert_applies(repo, pr);
}

/// All the comments on a pull request, as one text.
fn comments(repo: &Repository, pr: u64) -> String {
    let notes = repo.github.comments(pr).into_iter();
    notes.map(|note| note.body + "\n").collect()
}

/// The text may begin a sentence, so its first letter may be a capital.
#[track_caller]
fn assert_comment_has(repo: &Repository, pr: u64, text: &str) {
    let shown = comments(repo, pr);
    let capitalised = text[..1].to_uppercase() + &text[1..];
    let is_there = shown.contains(text) || shown.contains(&capitalised);
    assert!(is_there, "no {text:?} on #{pr}:\n{shown}");
}

#[track_caller]
fn assert_comment_lacks(repo: &Repository, pr: u64, text: &str) {
    let shown = comments(repo, pr);
    assert!(!shown.contains(text), "{text:?} on #{pr}:\n{shown}");
}

/// The service, merged and applied together with some changes to its files.
async fn deployed_with(change: impl FnOnce(&Sandbox)) -> Repository {
    let repo = Repository::new().await;
    repo.ship(|tree| {
        shop::write(&repo, tree, ".");
        change(tree);
    });
    repo
}

/// Adds settings to the config, below one of its lines.
#[track_caller]
fn configure(tree: &Sandbox, below: &str, settings: &str) {
    let config = tree.read("lambdaseal.toml");
    assert!(config.contains(below), "no {below:?} in\n{config}");
    let config = config.replacen(below, &format!("{below}\n{settings}"), 1);
    tree.write("lambdaseal.toml", config);
}

fn remove(path: &str) -> impl FnOnce(&Sandbox) + use<> {
    let path = path.to_owned();
    move |tree| fs::remove_file(tree.path(&path)).unwrap()
}

/// A change that deploys nothing.
fn readme() -> impl FnOnce(&Sandbox) {
    file("README.md", "The shop's functions.\n")
}

/// Moves the table's size into a file of its own, so that git can merge a change to the size with
/// any change to the resource.
fn table_with_separate_size(tree: &Sandbox) {
    shop::table("${local.size}")(tree);
    table_size("small")(tree);
}

fn table_size(size: &str) -> impl FnOnce(&Sandbox) + use<> {
    let locals = format!("locals {{\n  size = \"{size}\"\n}}\n");
    file("infra/size.tf", &locals)
}

/// The text of a file in the zip that a function runs.
fn live_file(repo: &Repository, function: &str, path: &str) -> Option<String> {
    repo.file_in_zip(&shop::live(repo, function), path)
}
