//! What the team and its runners do, step by step, as a seed decides.

mod pulls;
mod runs;

use std::collections::BTreeSet;

use fastrand::Rng;

use self::pulls::Pull;
use super::branch::{Branch, Commit, Review};
use super::edits::{self, Edit};
use super::live::BY_HAND;
use super::oracle::{Oracle, Violation};
use super::service::{self, STACKS, Tree};
use super::tally::{Event, Tally};
use crate::rig::Repository;

const OPEN_AT_ONCE: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub policy: Policy,
    pub apply: Apply,
    /// An even seed has `skip_unchanged = true`.
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// A merge needs the commit status, and no run is dropped.
    StatusRequired,
    /// `merged_code = "build"`. Nobody looks at the status, and a quarter of the runs are dropped.
    Careless,
}

/// What a push's job runs. All but the first are broken on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Apply {
    Real,
    /// Runs Terraform on the job's commit, and asks nothing.
    WithoutTheGate,
    /// Runs the gate and applies nothing.
    OnlyChecks,
    /// Has another identity than the plan job, so it believes none of the comments.
    BelievesNoComment,
}

/// One thing that someone does.
type Step = fn(&mut Team);

/// Each step with its share of a hundred.
const STEPS: [(u8, Step); 5] = [
    (83, Team::merge_any),
    (4, Team::push_anything_directly),
    (4, Team::change_anything_by_hand),
    (3, Team::create_scratch_by_id),
    (6, Team::repeat_a_run),
];

pub struct Team {
    pub settings: Settings,
    pub tally: Tally,
    rng: Rng,
    repo: Repository,
    oracle: Oracle,
    branch: Branch,
    open: Vec<Pull>,
    /// That of the pull request which was planned or merged last.
    last_edit: Edit,
    /// The positions whose runs have not begun, oldest first.
    waiting: Vec<usize>,
    /// The positions of the merges that have been counted as refused.
    refused: BTreeSet<usize>,
}

impl Team {
    /// Begins with the service deployed.
    pub async fn new(settings: Settings) -> Self {
        let repo = Repository::new().await;
        let builds = settings.policy == Policy::Careless;
        let merged_code = if builds { "build" } else { "refuse" };
        let skips = settings.seed.is_multiple_of(2);
        let skipping = format!("skip_unchanged = {skips}");
        let sha =
            repo.push_to_main(|checkout| service::write(&repo, checkout, &skipping, merged_code));
        // `shop` cannot be planned until `network` has a state.
        for stack in STACKS {
            let job = repo.manual_job();
            job.run(&["plan", "--stack", stack]).success();
            job.run(&["apply", "--plan-id", &job.outputs()["plan-id"]])
                .success();
        }
        let tree = service::tree_at(&repo, &sha);
        let branch = Branch {
            commits: vec![Commit {
                sha,
                tree,
                review: None,
            }],
        };
        Self {
            settings,
            tally: Tally::default(),
            rng: Rng::with_seed(settings.seed),
            oracle: Oracle::new(&repo, &branch, builds, skips),
            repo,
            branch,
            open: Vec::new(),
            last_edit: Edit::new(),
            waiting: Vec::new(),
            refused: BTreeSet::new(),
        }
    }

    /// Works until this many pull requests are merged and deployed.
    pub fn play(mut self, merges: u64) -> Tally {
        while self.tally.count(Event::Merge) < merges {
            // Half of the new pull requests are planned before the latest run has had its chance.
            let plans_first = self.chance(50);
            if !plans_first {
                self.run_some_waiting();
            }
            self.finish_late_plans();
            let left = (merges - self.tally.count(Event::Merge)) as usize;
            while self.open.len() < OPEN_AT_ONCE.min(left) {
                self.open_any();
            }
            if plans_first {
                self.run_some_waiting();
            }
            self.choose_step()(&mut self);
        }
        self.settle();
        // Last, the oldest job of all.
        self.run(1);
        self.tally
    }

    fn choose_step(&mut self) -> Step {
        let mut roll = self.rng.u8(..100);
        for (share, step) in STEPS {
            if roll < share {
                return step;
            }
            roll -= share;
        }
        unreachable!("the shares add up to a hundred");
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn main(&self) -> &Tree {
        self.branch.tree(self.branch.head())
    }

    fn is_settled(&self) -> bool {
        let mut positions = self.oracle.settled.values();
        positions.all(|position| *position == self.branch.head())
    }

    /// Prints a line of the story that a failing test shows.
    fn tell(&self, what: &str) {
        println!("seed {}: {what}", self.settings.seed);
    }

    fn report(&mut self, job: &str, violations: Vec<Violation>) {
        if violations.iter().any(Violation::is_false_applied) {
            self.tally.add(Event::FalseApplied);
        }
        for violation in violations {
            self.tell(&format!("VIOLATION {violation:?}"));
            let place = format!("seed {}, {job}", self.settings.seed);
            self.tally.violations.push((place, violation));
        }
    }

    /// An edit of main: a revert of one of its last commits, one near the last edit, or any other.
    fn next_edit(&mut self) -> Edit {
        let head = self.branch.head();
        if head > 0 && self.chance(20) {
            // Mostly the latest, whose own run may not have happened.
            let back = if self.chance(60) {
                0
            } else {
                self.rng.usize(..head.min(5))
            };
            let (parent, commit) = (
                self.branch.tree(head - back - 1),
                self.branch.tree(head - back),
            );
            let revert = edits::revert(parent, commit, self.main());
            if edits::is_worth_making(&revert, self.main()) {
                self.tally.add(Event::Revert);
                return revert;
            }
        }
        if self.chance(30) {
            return edits::near(&mut self.rng, self.branch.tree(head), &self.last_edit);
        }
        edits::random(&mut self.rng, self.branch.tree(head))
    }

    fn push_anything_directly(&mut self) {
        let edit = self.next_edit();
        self.push_directly(&edit);
    }

    /// Returns the new commit's position.
    pub fn push_directly(&mut self, edit: &Edit) -> usize {
        self.tell(&format!(
            "push {edit:?} directly as {}",
            self.branch.head() + 1
        ));
        self.tally.add(Event::DirectPush);
        let sha = self
            .repo
            .push_to_main(|checkout| service::write_files(checkout, edit));
        self.note_push(sha, None)
    }

    fn note_push(&mut self, sha: String, review: Option<Review>) -> usize {
        let tree = service::tree_at(&self.repo, &sha);
        self.branch.commits.push(Commit { sha, tree, review });
        let position = self.branch.head();
        if self.settings.policy == Policy::Careless && self.chance(25) {
            self.tell(&format!("drop the run of {position}"));
            self.tally.add(Event::RunDropped);
        } else {
            self.waiting.push(position);
        }
        position
    }

    fn change_anything_by_hand(&mut self) {
        let has_plain_input =
            |address: &&String| !service::is_function(address) && !address.ends_with(".key");
        let addresses = self.oracle.live["shop"].addresses().filter(has_plain_input);
        let addresses: Vec<String> = addresses.cloned().collect();
        let address = self.rng.choice(addresses).unwrap();
        self.change_by_hand(&address);
    }

    pub fn change_by_hand(&mut self, address: &str) {
        self.tell(&format!("change {address} by hand"));
        self.tally.add(Event::ChangeByHand);
        let input = format!("{BY_HAND} {}", self.tally.count(Event::ChangeByHand));
        self.repo.change_by_hand("shop", address, &input);
        self.oracle.look_at(&self.repo, "shop");
    }
}
