//! The commits of main, each with what its reviewer saw. A position counts these commits.

use std::collections::{BTreeMap, BTreeSet};

use super::service::{self, Tree};
use super::shown::Shown;

/// By stack, the position of the newest commit that the stack was found to match.
pub type Settled = BTreeMap<&'static str, usize>;

pub struct Commit {
    pub sha: String,
    pub tree: Tree,
    /// None for a direct push.
    pub review: Option<Review>,
}

/// A pull request as it stood when it was merged.
pub struct Review {
    pub number: u64,
    pub shown: Shown,
    /// The position of the commit that it was planned on.
    pub base: usize,
    /// The test merge that was planned.
    pub planned: Tree,
    pub was_green: bool,
    /// How far the stacks had come.
    pub settled: Settled,
    /// The same, when it was planned.
    pub settled_at_plan: Settled,
}

#[derive(Default)]
pub struct Branch {
    pub commits: Vec<Commit>,
}

impl Branch {
    pub fn head(&self) -> usize {
        self.commits.len() - 1
    }

    pub fn tree(&self, position: usize) -> &Tree {
        &self.commits[position].tree
    }

    /// The merges after `settled` and up to `position`, with their positions.
    pub fn merges(&self, settled: usize, position: usize) -> Vec<(usize, &Review)> {
        let merge = |at: usize| Some((at, self.commits[at].review.as_ref()?));
        (settled + 1..=position).filter_map(merge).collect()
    }

    /// The objects of a stack that a commit changes, or that its plan showed being changed.
    pub fn touched_by(&self, position: usize, stack: &str) -> BTreeSet<String> {
        let described = |tree: &Tree| service::describe(tree, stack);
        let (parent, commit) = (
            described(self.tree(position - 1)),
            described(self.tree(position)),
        );
        let mut touched: BTreeSet<String> =
            service::differences(&parent, &commit).into_iter().collect();
        if let Some(review) = &self.commits[position].review {
            let (base, planned) = (
                described(self.tree(review.base)),
                described(&review.planned),
            );
            touched.extend(service::differences(&base, &planned));
            let in_stack = base.into_keys().chain(planned.into_keys());
            touched.extend(in_stack.filter(|address| review.shown.mentions(address)));
        }
        touched
    }
}
