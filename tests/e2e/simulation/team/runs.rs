//! The jobs that apply: those of pushes, and those that someone starts with a plan's id.

use serde_json::Value;

use super::{Apply, Team};
use crate::simulation::oracle::{Authority, Job, Violation};
use crate::simulation::refusals::{self, Cause};
use crate::simulation::service::{self, OUTAGE, STACKS};
use crate::simulation::shown::Shown;
use crate::simulation::tally::Event;
use crate::support::github::APP_TOKEN;
use crate::support::sandbox::{Run, Sandbox};

/// How the run of a push ended.
pub enum Outcome {
    Succeeded,
    Superseded,
    Failed,
    Refused(Offer, Option<Cause>),
}

/// A plan that someone can apply by its id.
pub struct Offer {
    stack: &'static str,
    id: String,
    shown: Shown,
}

impl Team {
    /// Most runs start before the next push, and most of them in order.
    pub(super) fn run_some_waiting(&mut self) {
        while !self.waiting.is_empty() && self.chance(80) {
            let next = if self.chance(80) {
                0
            } else {
                self.rng.usize(..self.waiting.len())
            };
            let position = self.waiting.remove(next);
            if position < self.branch.head() {
                self.tally.add(Event::RunLate);
            }
            let has_outage = self.chance(20);
            let outcome = self.run_with(position, has_outage);
            self.follow_up(position, outcome);
        }
    }

    /// Someone runs the job of one of the last few commits again.
    pub(super) fn repeat_a_run(&mut self) {
        let position = self.branch.head().saturating_sub(self.rng.usize(..4));
        self.tally.add(Event::RunRepeated);
        let outcome = self.run(position);
        self.follow_up(position, outcome);
    }

    fn follow_up(&mut self, position: usize, outcome: Outcome) {
        match outcome {
            // Otherwise the next merge's run finishes it.
            Outcome::Failed if self.chance(60) => self.waiting.insert(0, position),
            // The refusal of a direct push may stand for a while.
            Outcome::Refused(_, Some(Cause::DirectPush)) if self.chance(40) => {}
            Outcome::Refused(offer, _) => {
                if position == self.branch.head() {
                    self.accept(&offer);
                }
                self.settle();
            }
            _ => {}
        }
    }

    /// Brings every stack to the head: runs its job, and accepts each plan that a refusal offers.
    pub(super) fn settle(&mut self) {
        let head = self.branch.head();
        for _ in STACKS {
            if self.is_settled() {
                return;
            }
            self.waiting.retain(|position| *position != head);
            if let Outcome::Refused(offer, _) = self.run(head) {
                self.accept(&offer);
            }
        }
        assert!(self.is_settled(), "there is no way to deploy {head}");
    }

    /// Runs the job of a push.
    pub fn run(&mut self, position: usize) -> Outcome {
        self.run_with(position, false)
    }

    fn run_with(&mut self, position: usize, has_outage: bool) -> Outcome {
        let mut job = self.repo.push_job(&self.branch.commits[position].sha);
        if has_outage {
            job.set(OUTAGE, "1");
        }
        let run = match self.settings.apply {
            Apply::Real => job.run(&["apply"]),
            Apply::WithoutTheGate => apply_with_terraform(&job),
            Apply::OnlyChecks => job.run(&["apply", "--dry-run"]),
            Apply::BelievesNoComment => job.set("GITHUB_TOKEN", APP_TOKEN).run(&["apply"]),
        };
        let name = format!("run of {position}");
        let outputs = job.outputs();
        let outcome = outputs.get("outcome").map_or("", String::as_str);
        self.tell(&format!("{name}: {outcome}"));

        let plans: Value = outputs
            .get("plans")
            .map_or(Value::Null, |text| text.parse().unwrap());
        let has_succeeded = |stack: &&str| {
            let outcome = plans[*stack]["outcome"].as_str();
            run.code == Some(0) || matches!(outcome, Some("applied" | "unchanged"))
        };
        let succeeded = STACKS.into_iter().filter(has_succeeded).collect();
        self.check(
            &name,
            &Job {
                position,
                authority: Authority::Merges,
                succeeded,
            },
        );

        let refused = STACKS
            .into_iter()
            .find(|stack| plans[*stack]["outcome"] == "refused");
        match (run.code, outcome, refused) {
            (Some(0), ..) => Outcome::Succeeded,
            (Some(1), ..) if has_outage && run.log().contains("local-exec provisioner error") => {
                self.tally.add(Event::RunFailed);
                Outcome::Failed
            }
            (Some(3), "superseded", _) => {
                self.tally.add(Event::RunSuperseded);
                if position == self.branch.head() {
                    self.report(&name, vec![Violation::HeadSuperseded]);
                }
                Outcome::Superseded
            }
            (Some(3), _, Some(stack)) => {
                let id = plans[stack]["plan-id"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned();
                let offer = Offer {
                    stack,
                    id,
                    shown: Shown::read(&job.summary()),
                };
                Outcome::Refused(offer, self.account_for_refusal(stack, position, &run))
            }
            _ => panic!("the {name} ended with {:?}:\n{}", run.code, run.log()),
        }
    }

    /// Finds a refusal's cause, and counts the green merges that it holds up.
    fn account_for_refusal(
        &mut self,
        stack: &'static str,
        position: usize,
        run: &Run,
    ) -> Option<Cause> {
        let (live, settled) = (&self.oracle.live[stack], self.oracle.settled[stack]);
        let cause = refusals::cause(&self.branch, stack, live, settled, position);
        self.tell(&format!("the refusal on {stack} is put down to {cause:?}"));
        self.tally.add(Event::RunRefused);
        for (at, review) in self.branch.merges(settled, position) {
            if review.was_green && self.refused.insert(at) {
                self.tally.add(Event::GreenMergeRefused(cause));
            }
        }
        if cause.is_none() {
            let log = run.log();
            let errors: Vec<&str> = log
                .lines()
                .filter(|line| line.starts_with("::error"))
                .collect();
            let violation = Violation::NeedlessRefusal(errors.join(" ").replace("%0A", " "));
            self.report(&format!("run of {position}"), vec![violation]);
        }
        cause
    }

    /// Someone reads a plan of the head, and applies it by its id.
    fn accept(&mut self, offer: &Offer) {
        self.tally.add(Event::OfferAccepted);
        self.apply_by_id(offer, &[]);
    }

    /// Someone plans the head with a variable of their own, and applies that.
    pub(super) fn create_scratch_by_id(&mut self) {
        // While `network` is behind the head, no plan of `shop` gives what the head describes.
        let network = service::describe(self.main(), "network");
        if self.oracle.live["shop"].has_scratch()
            || !self.oracle.live["network"].unlike(&network).is_empty()
        {
            return;
        }
        self.tally.add(Event::ChangeById);
        self.tally.add(Event::Job);
        let job = self.repo.manual_job();
        job.run(&["plan", "--stack", "shop", "--var", "scratch=true"])
            .success();
        let offer = Offer {
            stack: "shop",
            id: job.outputs()["plan-id"].clone(),
            shown: Shown::read(&job.summary()),
        };
        self.apply_by_id(&offer, &["--var", "scratch=true"]);
    }

    fn apply_by_id(&mut self, offer: &Offer, flags: &[&str]) {
        let position = self.branch.head();
        let name = format!("apply by id on {} at {position}", offer.stack);
        self.tell(&format!("{name} {}", flags.join(" ")));
        let command = [&["apply", "--plan-id", &offer.id], flags].concat();
        self.repo.manual_job().run(&command).success();
        let authority = Authority::PlanId(&offer.shown);
        self.check(
            &name,
            &Job {
                position,
                authority,
                succeeded: vec![offer.stack],
            },
        );
    }

    fn check(&mut self, name: &str, job: &Job) {
        self.tally.add(Event::Job);
        let before = self.oracle.live.clone();
        let violations = self.oracle.after_apply(&self.repo, &self.branch, job);
        for stack in STACKS {
            for change in self.oracle.live[stack].changes_since(&before[stack]) {
                let is_move = change.moved_from.is_some();
                self.tally.add(if is_move {
                    Event::AppliedMove
                } else {
                    Event::Applied(change.action())
                });
            }
        }
        self.report(name, violations);
    }
}

fn apply_with_terraform(job: &Sandbox) -> Run {
    job.run(&["package"]).success();
    let artifacts = "-var-file=../.lambdaseal/artifacts.tfvars.json";
    job.tool("terraform", &["-chdir=shop", "init"]);
    job.tool(
        "terraform",
        &["-chdir=shop", "apply", "-auto-approve", artifacts],
    )
}
