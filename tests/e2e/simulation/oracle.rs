//! Checks the promises after each job. It reads git, the state, the zips and what people were
//! shown, and never the records that lambdaseal keeps for itself.

use std::collections::BTreeMap;

use super::branch::{Branch, Settled};
use super::live::{Change, Live, Zips};
use super::review::{self, Plan, Unshown};
use super::service::{self, SCRATCH, STACKS};
use super::shown::{self, Action, Shown};
use crate::rig::Repository;

#[derive(Debug)]
#[expect(dead_code, reason = "the fields are for the failure's message")]
pub enum Violation {
    /// An apply made a change that no plan which it covers had shown.
    Unshown(Unshown, Box<Change>),
    /// An apply succeeded without making a change that a merged pull request showed to this object.
    EditLost(String),
    /// A job reported success, and left these objects unlike its commit.
    NotAsDescribed(Vec<String>),
    /// This pull request's comment says "Applied" of a stack that has not come to its merge.
    ToldAppliedTooEarly(u64),
    /// A run changed this stack after the stack had come to a newer commit.
    WentBackInTime(&'static str),
    /// A run for an older commit destroyed this object, which the branch's head has.
    DestroyedWhatTheHeadKeeps(String),
    ChangedByAPlan(&'static str),
    /// A run was refused, with this message, for none of the accepted causes.
    NeedlessRefusal(String),
    /// The run of the branch's head was superseded, so nothing can deploy it.
    HeadSuperseded,
    /// This pull request is red, though it was planned on the head and every stack is settled.
    StaysRed(u64),
}

impl Violation {
    /// Whether a team was told "Applied" of something other than what it had reviewed.
    pub fn is_false_applied(&self) -> bool {
        matches!(
            self,
            Self::Unshown(..)
                | Self::EditLost(_)
                | Self::NotAsDescribed(_)
                | Self::ToldAppliedTooEarly(_)
                | Self::WentBackInTime(_)
        )
    }
}

/// What allows a job to change a stack.
pub enum Authority<'a> {
    /// The pull requests that were merged since the stack was settled.
    Merges,
    /// The plan whose id was given.
    PlanId(&'a Shown),
}

/// A job that may have applied something.
pub struct Job<'a> {
    pub position: usize,
    pub authority: Authority<'a>,
    /// The stacks for which it reported success.
    pub succeeded: Vec<&'static str>,
}

pub struct Oracle {
    allows_merged_code: bool,
    allows_skipping: bool,
    pub live: BTreeMap<&'static str, Live>,
    pub settled: Settled,
    zips: Zips,
}

impl Oracle {
    /// Begins where every stack matches the branch's only commit.
    pub fn new(
        repo: &Repository,
        branch: &Branch,
        allows_merged_code: bool,
        allows_skipping: bool,
    ) -> Self {
        let mut oracle = Self {
            allows_merged_code,
            allows_skipping,
            live: STACKS.map(|stack| (stack, Live::default())).into(),
            settled: STACKS.map(|stack| (stack, 0)).into(),
            zips: Zips::new(),
        };
        for stack in STACKS {
            oracle.look_at(repo, stack);
            let described = service::describe(branch.tree(0), stack);
            assert_eq!(oracle.live[stack].unlike(&described), [""; 0]);
        }
        oracle
    }

    /// Reads a stack again, and returns what has changed since it was last read.
    pub fn look_at(&mut self, repo: &Repository, stack: &'static str) -> Vec<Change> {
        let live = Live::read(repo, stack, &mut self.zips);
        let changes = live.changes_since(&self.live[stack]);
        self.live.insert(stack, live);
        changes
    }

    pub fn after_plan(&mut self, repo: &Repository) -> Vec<Violation> {
        let changed = STACKS
            .into_iter()
            .filter(|stack| !self.look_at(repo, stack).is_empty());
        changed.map(Violation::ChangedByAPlan).collect()
    }

    pub fn after_apply(&mut self, repo: &Repository, branch: &Branch, job: &Job) -> Vec<Violation> {
        let mut violations = Vec::new();
        for stack in STACKS {
            let changes = self.look_at(repo, stack);
            let plans = self.plans_for(branch, job, stack);
            if !changes.is_empty() && job.position < self.settled[stack] {
                violations.push(Violation::WentBackInTime(stack));
            }
            violations.extend(self.unshown(&changes, &plans, job));
            violations.extend(early_destroys(&changes, branch, job, stack));
            if job.succeeded.contains(&stack) {
                violations.extend(self.unfinished(branch, job, stack, &plans, changes.is_empty()));
                self.settled
                    .insert(stack, job.position.max(self.settled[stack]));
            }
            for (_, review) in branch.merges(self.settled[stack], branch.head()) {
                let comments = repo.github.comments(review.number);
                if comments
                    .iter()
                    .any(|note| shown::says_applied(&note.body, stack))
                {
                    violations.push(Violation::ToldAppliedTooEarly(review.number));
                }
            }
        }
        violations
    }

    /// The plans that a job covers, oldest first.
    fn plans_for<'a>(&self, branch: &'a Branch, job: &Job<'a>, stack: &str) -> Vec<Plan<'a>> {
        let described = |position| service::describe(branch.tree(position), stack);
        match job.authority {
            Authority::PlanId(shown) => vec![Plan {
                shown,
                base: service::Described::new(),
                planned: described(job.position),
                made_on: job.position,
                merged_at: job.position,
            }],
            Authority::Merges => {
                let merges = branch.merges(self.settled[stack], job.position).into_iter();
                let plans = merges.map(|(merged_at, review)| Plan {
                    shown: &review.shown,
                    base: described(review.base),
                    planned: service::describe(&review.planned, stack),
                    made_on: review.base,
                    merged_at,
                });
                plans.collect()
            }
        }
    }

    fn unshown(&self, changes: &[Change], plans: &[Plan], job: &Job) -> Vec<Violation> {
        let may_mix_code = self.allows_merged_code && matches!(job.authority, Authority::Merges);
        let mut violations = Vec::new();
        for change in changes {
            if may_mix_code && review::is_merged_code(change, plans) {
                continue;
            }
            if let Some(part) = review::unshown_part(change, plans) {
                violations.push(Violation::Unshown(part, Box::new(change.clone())));
            }
        }
        violations
    }

    /// What a job that reported success on a stack has left undone.
    fn unfinished(
        &self,
        branch: &Branch,
        job: &Job,
        stack: &str,
        plans: &[Plan],
        changed_nothing: bool,
    ) -> Vec<Violation> {
        let live = &self.live[stack];
        let described = service::describe(branch.tree(job.position), stack);
        let mut unlike = live.unlike(&described);
        let mut lost = Vec::new();
        match job.authority {
            Authority::Merges => lost = review::lost_edits(plans, &described),
            // The plan may have been made with a variable that no commit has.
            Authority::PlanId(shown) => {
                let is_asked_for =
                    |step: &shown::Step| step.address == SCRATCH && step.action == Action::Create;
                if shown.steps.iter().any(is_asked_for) {
                    unlike.retain(|address| address != SCRATCH);
                }
            }
        }
        if self.allows_skipping && changed_nothing {
            // A skipped stack is not refreshed, so only `drift` finds these.
            unlike.retain(|address| !live.was_changed_by_hand(address));
        }
        if self.allows_merged_code {
            lost.retain(|address| !service::is_function(address));
        }
        let mut violations: Vec<_> = lost.into_iter().map(Violation::EditLost).collect();
        if !unlike.is_empty() {
            violations.push(Violation::NotAsDescribed(unlike));
        }
        violations
    }
}

fn early_destroys(changes: &[Change], branch: &Branch, job: &Job, stack: &str) -> Vec<Violation> {
    let at_head = service::describe(branch.tree(branch.head()), stack);
    let is_early = |change: &&Change| {
        job.position < branch.head()
            && change.action() == Action::Destroy
            && at_head.contains_key(&change.address)
    };
    let early = changes.iter().filter(is_early);
    early
        .map(|change| Violation::DestroyedWhatTheHeadKeeps(change.address.clone()))
        .collect()
}
