//! Which Terraform files a plan is made from: the checkout's, or an earlier commit's for a rollback.

use std::sync::Arc;

use super::StackContext;
use super::worktree::Worktree;
use crate::config::Stack;
use crate::error::{Error, Result};
use crate::records::record::{PlanSubject, mode};

#[derive(Clone)]
pub struct PlanSource {
    /// The stack as the tool is to see it.
    pub stack: Stack,
    /// Whether the plan sets or ends pins, and so has chosen its own code.
    pub is_rollback: bool,
    /// For a rollback, the commit whose files are used. None if they are the checkout's, whatever
    /// that is.
    pub commit: Option<String>,
    _tree: Option<Arc<Worktree>>,
}

impl PlanSource {
    pub fn checkout(cx: &StackContext<'_>) -> Self {
        Self {
            stack: cx.stack.clone(),
            is_rollback: false,
            commit: None,
            _tree: None,
        }
    }

    /// The files of a commit, or else the checkout's, for a rollback.
    pub(super) fn for_rollback(cx: &StackContext<'_>, commit: Option<&str>) -> Result<Self> {
        let mut source = Self {
            is_rollback: true,
            commit: commit.map(str::to_owned),
            ..Self::checkout(cx)
        };
        if let Some(commit) = commit.filter(|commit| cx.run.commit() != Some(commit)) {
            let unusable = |error: Error| {
                error.within(format!(
                    "cannot use the Terraform files of commit {commit:.7}"
                ))
            };
            let tree = Worktree::at(cx.run, commit).map_err(unusable)?;
            source.stack = tree.locate(cx.run, cx.stack);
            if !source.stack.dir.is_dir() {
                return Err(unusable(Error::new(
                    "The stack was in another folder then.",
                )));
            }
            source._tree = Some(tree.into());
        }
        Ok(source)
    }

    /// The same files as a record was planned from, as far as that is a choice.
    pub(super) fn of_record(cx: &StackContext<'_>, record: &PlanSubject) -> Result<Self> {
        if !record.has_chosen_code {
            return Ok(Self::checkout(cx));
        }
        Self::for_rollback(cx, record.planned_at.as_deref()).map_err(|error| {
            error.help(
                "give the job the repository's `origin` and a token, or plan the rollback again",
            )
        })
    }

    /// The same files, planned only for these addresses.
    pub(super) fn limited_to(mut self, addresses: &[String]) -> Self {
        let targets = addresses.iter().map(|address| format!("-target={address}"));
        self.stack.plan_args.extend(targets);
        self
    }

    /// The arguments that make the plan one of a special kind, such as `-destroy`.
    pub fn mode(&self) -> Vec<String> {
        // The tool reads more arguments from these variables.
        let texts = ["TF_CLI_ARGS", "TF_CLI_ARGS_plan"].map(std::env::var);
        let words = texts.iter().flatten().filter_map(|text| shlex::split(text));
        let mut arguments: Vec<String> = words.flatten().collect();
        arguments.extend_from_slice(&self.stack.plan_args);
        mode::of_arguments(&arguments)
    }

    /// Whether the plan only destroys.
    pub fn destroys(&self) -> bool {
        mode::destroys(&self.mode())
    }
}
