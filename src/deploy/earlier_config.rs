//! Finds the stacks for a rollback when the checkout's config does not load.

use std::path::Path;

use super::git::Git;
use crate::config::{self, Project, StorageSettings};
use crate::github;
use crate::log::OrLog as _;
use crate::ui;

/// How many commits are searched, from the checkout's backwards.
const MOST_COMMITS: usize = 20;

/// The stacks and stores of the newest commit in whose config those load. It has no functions, which
/// a rollback takes from the history.
pub fn find(file: &Path, flags: &StorageSettings) -> Option<Project> {
    let root = config::repository_root(file.parent()?)?;
    let path = file.strip_prefix(&root).ok()?.to_str()?.to_owned();
    let git = Git::new(
        root,
        &github::WorkflowContext::from_env().or_log("read the event")?,
    );
    let mut commit = git.ask(&["rev-parse", "HEAD"])?;
    for _ in 0..MOST_COMMITS {
        git.fetch(&commit).or_log("fetch an earlier commit")?;
        let text = git.ask(&["show", &format!("{commit}:{path}")])?;
        if let Some(project) = config::stacks_alone(file, text, flags).or_log("load a config") {
            ui::warn(format!(
                "`{path}` does not load, so the stacks are those of commit {commit:.7}"
            ));
            return Some(project);
        }
        commit = git.parents(&commit).into_iter().next()?;
    }
    None
}
