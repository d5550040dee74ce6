//! What a deploy asks of the user's repository: commits, their parents and their order.

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tracing::debug;

use crate::error::{Context as _, Result};
use crate::git;
use crate::github::{self, Commit, Comparison, Order};
use crate::log::OrLog as _;

/// A repository, with the job's token for fetching from it.
#[derive(Clone)]
pub struct Git {
    pub root: PathBuf,
    credentials: Option<[(&'static str, String); 3]>,
}

impl Git {
    pub fn new(root: PathBuf, workflow: &github::WorkflowContext) -> Self {
        let credentials = workflow.git_credentials();
        Self { root, credentials }
    }

    /// What a command prints, without the last line's end.
    pub fn run(&self, args: &[&str]) -> Result<String> {
        git::text(git::command(&self.root).args(args))
    }

    /// Like [`Self::run`], for a question that may have no answer.
    pub fn ask(&self, args: &[&str]) -> Option<String> {
        self.run(args)
            .or_log(format_args!("run `git {}`", args.join(" ")))
    }

    /// A commit's parents. Its own text is read, because a shallow clone hides them.
    pub fn parents(&self, commit: &str) -> Vec<String> {
        let text = self
            .ask(&["cat-file", "commit", commit])
            .unwrap_or_default();
        let header = text.lines().take_while(|line| !line.is_empty());
        let parents = header.filter_map(|line| line.strip_prefix("parent "));
        parents.map(str::to_owned).collect()
    }

    /// Fetches a commit from `origin`, unless the checkout has it.
    pub fn fetch(&self, commit: &str) -> Result<()> {
        if self.ask(&["cat-file", "-e", commit]).is_some() {
            return Ok(());
        }
        // With `--depth`, a full clone would become a shallow one.
        let is_shallow = self
            .ask(&["rev-parse", "--is-shallow-repository"])
            .as_deref()
            == Some("true");
        let depth = if is_shallow { &["--depth=1"][..] } else { &[] };
        self.fetch_with(&[depth, &["origin", commit]].concat())
    }

    /// Compares two commits or branches of `origin`. The checkout may be shallow, so the commits are
    /// fetched into a repository of their own, without their files.
    pub fn compare(&self, base: &str, head: &str) -> Result<Comparison> {
        let origin = self.run(&["remote", "get-url", "origin"])?;
        let folder =
            TempDir::with_prefix("lambdaseal-").context(|| "cannot make a temporary folder")?;
        let copy = self.at(folder.path());
        copy.run(&["init", "--quiet", "--bare"])?;
        copy.run(&["remote", "add", "origin", &origin])?;
        let (base, head) = (format!("+{base}:refs/base"), format!("+{head}:refs/head"));
        copy.fetch_with(&["--filter=tree:0", "origin", &base, &head])?;
        let listed = copy.run(&["rev-list", "--reverse", "--parents", "refs/base..refs/head"])?;
        let commit = |line: &str| {
            let mut ids = line.split(' ').map(str::to_owned);
            Some(Commit {
                sha: ids.next()?,
                parents: ids.collect(),
            })
        };
        let commits: Vec<Commit> = listed.lines().filter_map(commit).collect();
        let is_behind = copy.run(&["rev-list", "--count", "refs/head..refs/base"])? != "0";
        let order = match (commits.is_empty(), is_behind) {
            (true, false) => Order::Identical,
            (false, false) => Order::Ahead,
            (true, true) => Order::Behind,
            (false, true) => Order::Diverged,
        };
        Ok(Comparison { order, commits })
    }

    fn at(&self, root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            ..self.clone()
        }
    }

    fn fetch_with(&self, args: &[&str]) -> Result<()> {
        let fetch = || {
            let mut git = git::command(&self.root);
            git.args(["fetch", "--no-tags", "--no-recurse-submodules"])
                .args(args);
            git
        };
        match (git::text(&mut fetch()), &self.credentials) {
            // A careful workflow leaves no credentials in its checkout.
            (Err(error), Some(credentials)) => {
                debug!("fetching again with the job's token: {error}");
                git::text(fetch().envs(credentials.clone())).map(drop)
            }
            (fetched, _) => fetched.map(drop),
        }
    }
}
