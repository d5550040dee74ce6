//! The causes for which a run may be refused. A refusal with none of them is a fault.

use super::branch::{Branch, Review};
use super::live::Live;
use super::service::{self, SERVER};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// A pull request was merged though its status was not green.
    RedMerge,
    /// A comment said that this stack would need a second step.
    SecondStep,
    /// A pull request was merged before the apply of another had ended, which it was not planned on
    /// and which changes one of the same objects.
    Race,
    // The rest reach a stack through no pull request, so no status can warn of them.
    DirectPush,
    ChangeByHand,
    /// Someone applied a plan with a variable that the branch does not set.
    ChangeById,
}

impl Cause {
    pub const ALL: [Self; 6] = [
        Self::Race,
        Self::SecondStep,
        Self::DirectPush,
        Self::ChangeByHand,
        Self::ChangeById,
        Self::RedMerge,
    ];

    pub fn words(self) -> &'static str {
        match self {
            Self::Race => "in a race with an apply that had not ended",
            Self::SecondStep => "where a comment announced a second step",
            Self::DirectPush => "behind a direct push",
            Self::ChangeByHand => "after a change by hand",
            Self::ChangeById => "after a change by id that no commit has",
            Self::RedMerge => "behind a merge that was red",
        }
    }
}

/// Why the run at `position` may be refused on a stack that last matched `settled`.
///
/// Where several causes fit, a second step or a race is blamed before those that no status can see.
/// The rates of those two are therefore upper bounds.
pub fn cause(
    branch: &Branch,
    stack: &str,
    live: &Live,
    settled: usize,
    position: usize,
) -> Option<Cause> {
    let merges = branch.merges(settled, position);
    let unlike = live.unlike(&service::describe(branch.tree(position), stack));
    let rivals = merges
        .iter()
        .flat_map(|(at, review)| rivals_of(branch, stack, *at, review));
    let rivals: Vec<usize> = rivals.collect();
    let is_direct = |at: &usize| branch.commits[*at].review.is_none();
    let mut direct_pushes = (settled + 1..=position)
        .chain(rivals.clone())
        // A plan that is made on a direct push shows that push's change as its own.
        .chain(
            merges
                .iter()
                .flat_map(|(_, review)| review.settled_at_plan[stack] + 1..=review.base),
        )
        .filter(is_direct);
    let is_announced = merges
        .iter()
        .any(|(_, review)| review.shown.announces_a_second_step);

    if merges.iter().any(|(_, review)| !review.was_green) {
        Some(Cause::RedMerge)
    } else if is_announced && unlike.iter().any(|address| address == SERVER) {
        Some(Cause::SecondStep)
    } else if rivals.iter().any(|at| !is_direct(at)) {
        Some(Cause::Race)
    } else if direct_pushes.any(|at| !branch.touched_by(at, stack).is_empty()) {
        Some(Cause::DirectPush)
    } else if unlike
        .iter()
        .any(|address| live.was_changed_by_hand(address))
    {
        Some(Cause::ChangeByHand)
    } else if live.has_scratch() {
        Some(Cause::ChangeById)
    } else {
        None
    }
}

/// The commits that a merge's status could not know of, and that touch what it touches.
fn rivals_of(branch: &Branch, stack: &str, position: usize, review: &Review) -> Vec<usize> {
    let own = branch.touched_by(position, stack);
    let unseen = review.base.max(review.settled[stack]) + 1..position;
    unseen
        .filter(|at| !branch.touched_by(*at, stack).is_disjoint(&own))
        .collect()
}
