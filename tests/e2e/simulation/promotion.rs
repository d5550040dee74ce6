//! A seeded mix of merges, promotions, rollbacks, pins and force pushes, on staging and prod.
//!
//! After each approval, prod must have one commit's Terraform and the code that staging ran at that
//! commit. At the end, a plan at the head and its id must bring each stack to that commit.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::number;
use crate::rig::Repository;
use crate::support::sandbox::{Run, Sandbox};

const STACKS: [&str; 2] = ["staging", "prod"];

const CONFIG: &str = "[functions.api]
source = 'api'
runtime = 'python3.13'
handler = 'app.handler'
start_check = false

[stacks]
staging.dir = 'staging'
prod = { dir = 'prod', environment = 'production', promote_from = 'staging' }
";

const TERRAFORM: &str = r#"
variable "lambda_artifacts" {}
resource "terraform_data" "function" { input = var.lambda_artifacts.api.key }
resource "terraform_data" "size" { input = file("../size.txt") }
"#;

#[derive(Clone, Copy, Debug)]
enum Step {
    /// Its workflow applies staging and plans prod.
    Merge,
    /// Its workflow has not run.
    MergeWithoutRun,
    /// The workflow of any commit runs, late or again.
    RunLate,
    ApproveNewest,
    ApproveAny,
    RollBack(&'static str),
    Unpin(&'static str),
    /// Takes the last commit off main.
    ForcePush,
}

/// A round plays each of these once, in an order that its seed decides.
const ROUND: [Step; 13] = [
    Step::Merge,
    Step::Merge,
    Step::Merge,
    Step::MergeWithoutRun,
    Step::RunLate,
    Step::ApproveNewest,
    Step::ApproveNewest,
    Step::ApproveAny,
    Step::ApproveAny,
    Step::RollBack("staging"),
    Step::RollBack("prod"),
    Step::Unpin("staging"),
    Step::ForcePush,
];

/// What a commit describes, or a stack holds.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Service {
    code: String,
    size: String,
}

struct Team {
    repo: Repository,
    rng: Rng,
    /// The commits of main, oldest first.
    main: Vec<String>,
    /// The commit and the id of each plan of prod that waits for approval, oldest first.
    waiting: Vec<(String, String)>,
    /// The commits at which prod has been planned.
    planned: Vec<String>,
    /// By stack, the code that it was rolled back to, until someone ends that pin.
    pins: BTreeMap<&'static str, String>,
}

impl Team {
    /// Begins with two versions deployed, so that there is one to go back to.
    async fn new(seed: u64) -> Self {
        let repo = Repository::new().await;
        let first = repo.push_to_main(|tree| {
            let skips = seed.is_multiple_of(2);
            let config = format!("bucket = 'artifacts'\nskip_unchanged = {skips}\n{CONFIG}");
            tree.write("lambdaseal.toml", config);
            for stack in STACKS {
                tree.write(&format!("{stack}/main.tf"), repo.backend(stack) + TERRAFORM);
            }
            write(tree, Some(0), Some(0));
        });
        let mut team = Self {
            repo,
            rng: Rng::with_seed(seed),
            main: vec![first],
            waiting: Vec::new(),
            planned: Vec::new(),
            pins: BTreeMap::new(),
        };
        team.converge();
        let second = team.repo.push_to_main(|tree| write(tree, Some(1), None));
        team.main.push(second);
        team.converge();
        team
    }

    fn take(&mut self, step: Step) {
        println!("{step:?}");
        match step {
            Step::Merge => {
                self.merge();
                self.run_workflow(self.repo.main());
            }
            Step::MergeWithoutRun => self.merge(),
            Step::RunLate => {
                let commit = self.rng.choice(&self.main).unwrap().clone();
                self.run_workflow(commit);
            }
            Step::ApproveNewest | Step::ApproveAny if self.waiting.is_empty() => {}
            Step::ApproveNewest => self.approve(self.waiting.len() - 1),
            Step::ApproveAny => {
                let index = self.rng.usize(..self.waiting.len());
                self.approve(index);
            }
            Step::RollBack(stack) => {
                let before = self.live(stack);
                assert!(self.plan_and_apply(stack, &["--pin", "api=previous"]));
                let after = self.live(stack);
                assert!(after.code != before.code && after.size == before.size);
                self.pins.insert(stack, after.code);
            }
            Step::Unpin(stack) => self.unpin(stack),
            Step::ForcePush if self.main.len() == 1 => {}
            Step::ForcePush => {
                self.main.pop();
                let head = self.main.last().unwrap();
                self.repo.git(&["update-ref", "refs/heads/main", head]);
                self.repo.git(&["push", "-q", "-f", "origin", "main"]);
            }
        }
    }

    /// Changes the code, the Terraform or both. There are few values, so that some changes are reverts.
    fn merge(&mut self) {
        let (code, size) = (self.rng.u8(..5), self.rng.u8(..3));
        let choices = [
            (Some(code), None),
            (None, Some(size)),
            (Some(code), Some(size)),
        ];
        let (code, size) = self.rng.choice(choices).unwrap();
        let pr = self.repo.review(|tree| write(tree, code, size));
        self.main.push(self.repo.merge(pr));
    }

    fn run_workflow(&mut self, commit: String) {
        let prod = self.repo.state("prod");
        let staging = passes(self.repo.apply(&commit));
        if staging {
            self.assert_matches("staging", &commit);
        }
        // Its plan is tried even if staging was refused, as by someone in a hurry.
        let job = self.repo.push_job(&commit);
        if passes(job.run(&["plan", "--stack", "prod"])) {
            if job.outputs()["has-changes"] == "true" {
                let id = job.outputs()["plan-id"].clone();
                self.waiting.push((commit.clone(), id));
            }
            self.planned.push(commit);
        } else {
            assert!(!staging, "staging is at {commit}, and prod is not planned");
        }
        assert_eq!(self.repo.state("prod"), prod);
    }

    fn approve(&mut self, index: usize) {
        let (commit, id) = self.waiting.remove(index);
        let before = self.repo.state("prod");
        let job = self.repo.push_job(&commit);
        if !passes(job.run(&["apply", "--stack", "prod", "--plan-id", &id])) {
            assert_eq!(self.repo.state("prod"), before);
            return;
        }
        let position = self.main.iter().position(|known| *known == commit);
        let later = &self.main[position.expect("the commit is on main") + 1..];
        assert!(!later.iter().any(|later| self.planned.contains(later)));
        self.assert_matches("prod", &commit);
    }

    /// Plans a stack by hand at the head, and applies that id. False if the plan has no id.
    fn plan_and_apply(&self, stack: &str, flags: &[&str]) -> bool {
        let job = self.repo.manual_job();
        job.run(&[&["plan", "--stack", stack], flags].concat())
            .success();
        let id = job.outputs()["plan-id"].clone();
        let apply = ["apply", "--stack", stack, "--plan-id", &id];
        if !id.is_empty() {
            self.repo.manual_job().run(&apply).success();
        }
        !id.is_empty()
    }

    fn unpin(&mut self, stack: &'static str) {
        let status = self.repo.manual_job().run(&["status", "--json"]).success();
        if status.json()["stacks"][stack]["artifacts"]["api"]["pinned"] == true {
            self.plan_and_apply(stack, &["--unpin", "api"]);
        }
        self.pins.remove(stack);
    }

    /// The way out of any state: each stack in turn is planned at the head and applied by its id.
    fn converge(&mut self) {
        let head = self.repo.main();
        for stack in STACKS {
            self.plan_and_apply(stack, &["--all"]);
            self.assert_matches(stack, &head);
            if self.pins.contains_key(stack) {
                self.unpin(stack);
            }
            assert_eq!(self.live(stack), self.described(&head), "{stack}");
        }
    }

    /// A stack has a commit's Terraform, and its code unless a pin keeps that out.
    #[track_caller]
    fn assert_matches(&self, stack: &str, commit: &str) {
        let (live, described) = (self.live(stack), self.described(commit));
        assert_eq!(live.size, described.size, "{stack}");
        if self.pins.get(stack) == Some(&live.code) {
            return;
        }
        if stack == "prod" {
            assert_eq!(live.code, self.live("staging").code);
        }
        let is_promoted_pin = stack == "prod" && self.pins.get("staging") == Some(&live.code);
        assert!(
            live.code == described.code || is_promoted_pin,
            "{stack} has {live:?}, and its commit {described:?}"
        );
    }

    fn described(&self, commit: &str) -> Service {
        let read = |path| self.repo.git(&["show", &format!("{commit}:{path}")]);
        Service {
            code: read("api/app.py"),
            size: read("size.txt"),
        }
    }

    fn live(&self, stack: &str) -> Service {
        let inputs = self.repo.inputs(stack);
        let [key, size] = ["function", "size"].map(|name| inputs[name].as_str().unwrap());
        Service {
            code: self.repo.file_in_zip(key, "app.py").unwrap(),
            size: size.into(),
        }
    }
}

fn write(tree: &Sandbox, code: Option<u8>, size: Option<u8>) {
    if let Some(version) = code {
        let handler = format!("def handler(event, context):\n    return {version}");
        tree.write("api/app.py", handler);
    }
    if let Some(size) = size {
        tree.write("size.txt", size.to_string());
    }
}

/// Whether a run succeeded. The only other end that it may have is a refusal.
#[track_caller]
fn passes(run: Run) -> bool {
    if run.code == Some(0) {
        return true;
    }
    run.exits(3);
    false
}

/// An even seed has `skip_unchanged = true`.
async fn play(default_seed: u64) {
    let mut team = Team::new(number("SIMULATION_SEED", default_seed)).await;
    let mut steps = ROUND;
    team.rng.shuffle(&mut steps);
    for step in steps {
        team.take(step);
    }
    team.converge();
}

#[tokio::test]
async fn prod_only_ever_gets_one_commit_and_a_plan_at_the_head_converges() {
    play(1).await;
}

#[tokio::test]
async fn the_same_holds_with_skipping() {
    play(2).await;
}
