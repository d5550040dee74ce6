//! A pull request's life: it is opened, planned, perhaps updated, and merged or given up.

use super::{Policy, Team};
use crate::rig::Merge;
use crate::simulation::branch::Review;
use crate::simulation::edits::{self, Edit};
use crate::simulation::oracle::Violation;
use crate::simulation::service::{self, Tree};
use crate::simulation::shown::Shown;
use crate::simulation::tally::Event;
use crate::support::sandbox::Sandbox;

pub struct Pull {
    number: u64,
    edit: Edit,
    /// The position of the commit that it was last made and planned on.
    base: usize,
    /// Its test merge with that commit.
    planned: Tree,
    is_planned_on_waiting: bool,
    settled: crate::simulation::branch::Settled,
    /// A plan job that has its checkout, and has not run yet.
    late_job: Option<Sandbox>,
}

impl Team {
    pub(super) fn open_any(&mut self) {
        let mut edit = self.next_edit();
        if self.chance(20) {
            let more = edits::random(&mut self.rng, self.branch.tree(self.branch.head()));
            let both = edits::with_edit(&more, &edit);
            if edits::is_worth_making(&both, self.main()) {
                edit = both;
            }
        }
        let mut pull = self.start_pull(edit);
        if self.chance(10) {
            self.tally.add(Event::PlanLate);
        } else {
            self.finish_plan(&mut pull);
        }
        self.open.push(pull);
    }

    /// Opens a pull request and plans it.
    pub fn review(&mut self, edit: Edit) -> Pull {
        let mut pull = self.start_pull(edit);
        self.finish_plan(&mut pull);
        pull
    }

    fn start_pull(&mut self, edit: Edit) -> Pull {
        let number = self
            .repo
            .open(|checkout| service::write_files(checkout, &edit));
        self.start_plan(number, edit)
    }

    fn start_plan(&mut self, number: u64, edit: Edit) -> Pull {
        let job = self.repo.pull_job(number);
        self.last_edit = edit.clone();
        Pull {
            number,
            edit,
            base: self.branch.head(),
            planned: service::tree_at(&self.repo, &job.env["GITHUB_SHA"]),
            is_planned_on_waiting: !self.is_settled(),
            settled: self.oracle.settled.clone(),
            late_job: Some(job),
        }
    }

    fn finish_plan(&mut self, pull: &mut Pull) {
        let Some(job) = pull.late_job.take() else {
            return;
        };
        job.run(&["plan"]).success();
        self.tally.add(Event::Job);
        let (number, base) = (pull.number, pull.base);
        let colour = if self.is_green(number) {
            "green"
        } else {
            "red"
        };
        self.tell(&format!(
            "plan #{number} {:?} on {base}: {colour}",
            pull.edit
        ));
        let violations = self.oracle.after_plan(&self.repo);
        self.report(&format!("plan of #{number}"), violations);
    }

    pub(super) fn finish_late_plans(&mut self) {
        for mut pull in std::mem::take(&mut self.open) {
            self.finish_plan(&mut pull);
            self.open.push(pull);
        }
    }

    fn is_green(&self, number: u64) -> bool {
        let status = self.repo.status(number);
        status.is_some_and(|status| status.state == "success")
    }

    pub(super) fn merge_any(&mut self) {
        let mut pull = self.open.remove(self.rng.usize(..self.open.len()));
        self.finish_plan(&mut pull);
        if let Some(pull) = self.make_mergeable(pull) {
            self.merge(pull);
        }
    }

    /// Updates a pull request as far as git and the policy demand. None if its author gives it up.
    fn make_mergeable(&mut self, mut pull: Pull) -> Option<Pull> {
        let number = pull.number;
        let is_blocked =
            |team: &Self| team.settings.policy == Policy::StatusRequired && !team.is_green(number);
        if edits::conflicts(&pull.edit, self.branch.tree(pull.base), self.main()) {
            self.tally.add(Event::BranchUpdatedForAConflict);
            pull = self.update(pull)?;
        } else if is_blocked(self) {
            self.tally.add(Event::BranchUpdatedForItsStatus);
            pull = self.update(pull)?;
        }
        if is_blocked(self) {
            self.tally.add(Event::MergeWaitedForAnApply);
            self.settle();
            pull = self.update(pull)?;
        }
        if is_blocked(self) {
            self.report("an update", vec![Violation::StaysRed(number)]);
        }
        Some(pull)
    }

    /// Makes the edit again on main and plans it, or closes the pull request if that has no point.
    fn update(&mut self, pull: Pull) -> Option<Pull> {
        if !edits::is_worth_making(&pull.edit, self.main()) {
            self.tell(&format!("close #{}", pull.number));
            self.repo.github.close_pull(pull.number);
            return None;
        }
        self.repo.force_push_to(pull.number, |checkout| {
            service::write_files(checkout, &pull.edit)
        });
        let mut pull = self.start_plan(pull.number, pull.edit);
        self.finish_plan(&mut pull);
        Some(pull)
    }

    /// Returns the new commit's position.
    pub fn merge(&mut self, pull: Pull) -> usize {
        let comments = self.repo.github.comments(pull.number).into_iter();
        let comments: String = comments.map(|note| note.body + "\n").collect();
        let review = Review {
            number: pull.number,
            shown: Shown::read(&comments),
            base: pull.base,
            planned: pull.planned,
            was_green: self.is_green(pull.number),
            settled_at_plan: pull.settled,
            settled: self.oracle.settled.clone(),
        };
        self.tally.add(Event::Merge);
        if review.was_green {
            self.tally.add(Event::GreenMerge);
        }
        if pull.is_planned_on_waiting {
            self.tally.add(Event::MergePlannedOnWaiting);
        }

        let mut methods = vec![Merge::Squash, Merge::Commit];
        // A rebase drops a commit whose change main has already.
        if edits::with_edit(self.main(), &pull.edit) != *self.main() {
            methods.push(Merge::Rebase);
        }
        let method = self.rng.choice(methods).unwrap();
        let colour = if review.was_green { "green" } else { "red" };
        let position = self.branch.head() + 1;
        self.tell(&format!(
            "merge #{} as {position} by {method:?}: {colour}",
            pull.number
        ));
        let sha = self.repo.merge_by(pull.number, method);
        self.last_edit = pull.edit;
        self.note_push(sha, Some(review))
    }
}
