//! A repository and a stack at one moment.

use super::terraform::{Config, ModelEdit, ModelState};
use crate::records::entry::Resolved;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct World {
    /// Oldest first. The stack starts out settled at the first.
    pub main: Vec<ModelCommit>,
    pub open: Vec<ModelPull>,
    pub settled: usize,
    /// The newest commit whose apply has begun.
    pub reached: usize,
    pub state: ModelState,
    pub resolved: Resolved,
    pub has_changed_by_hand: bool,
    pub has_failed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ModelCommit {
    pub config: Config,
    /// None for a direct push.
    pub pull: Option<ModelPull>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ModelPull {
    pub edit: ModelEdit,
    pub base: usize,
    /// Whether the stack had gone past its base when it was planned.
    pub was_behind: bool,
    /// The state that it was planned against.
    pub found: ModelState,
    pub comment: ModelComment,
    /// Which of the stored records is its own. Only the gate reads that.
    pub record: usize,
}

/// What a comment says besides Terraform's plan.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ModelComment {
    /// By field, whether it is marked as a waiting merge's.
    pub inherited: [bool; 4],
    pub takes_back: bool,
    /// Whether what it takes back is said to destroy or replace.
    pub warns_of_destroy: bool,
    pub replaces_waiting: bool,
    /// Whether it is stale from the start.
    pub is_stale: bool,
}

impl World {
    /// One commit, which has been applied.
    pub fn settled_at(config: Config) -> Self {
        Self {
            main: vec![ModelCommit { config, pull: None }],
            open: Vec::new(),
            settled: 0,
            reached: 0,
            state: super::terraform::applied(None, config, 0),
            resolved: Resolved::new(),
            has_changed_by_hand: false,
            has_failed: false,
        }
    }

    pub fn head(&self) -> usize {
        self.main.len() - 1
    }

    /// The pull requests that an apply of a commit covers, each with its own commit.
    pub fn covered(&self, commit: usize) -> Vec<(usize, ModelPull)> {
        let all = self.pulls(self.settled + 1, commit);
        let replacing = all.iter().filter(|(_, pull)| pull.comment.replaces_waiting);
        let replaced = replacing.map(|(_, pull)| pull.base).max().unwrap_or(0);
        all.into_iter().filter(|(at, _)| *at > replaced).collect()
    }

    pub fn pulls(&self, first: usize, last: usize) -> Vec<(usize, ModelPull)> {
        let commits = first..=last;
        commits
            .filter_map(|at| Some((at, self.main[at].pull?)))
            .collect()
    }

    /// The configuration that a pull request was planned with.
    pub fn planned(&self, pull: &ModelPull) -> Config {
        pull.edit.apply_to(self.main[pull.base].config).unwrap()
    }
}
