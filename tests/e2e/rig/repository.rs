//! A repository on GitHub that several people work in: a bare origin with real branches and
//! merges, and a fresh shallow checkout for each job.

mod recorded;
mod state;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use serde_json::Value;

pub use self::state::Object;
use super::{Aws, minio};
use crate::support::github::{FakeGitHub, Status};
use crate::support::sandbox::{Run, Sandbox};

/// The three merge buttons.
#[derive(Clone, Copy, Debug)]
pub enum Merge {
    Squash,
    Commit,
    Rebase,
}

pub struct Repository {
    /// MinIO, with the bucket `artifacts`.
    pub aws: Aws,
    pub github: FakeGitHub,
    /// Variables that every job gets.
    pub env: BTreeMap<String, String>,
    /// The full clone in which changes are written and merged.
    clone: Sandbox,
    /// The commits of each push to main, oldest first, by the last of them.
    pushes: Mutex<BTreeMap<String, Vec<String>>>,
}

impl Repository {
    /// Main has one commit, with nothing but a `.gitignore`.
    pub async fn new() -> Self {
        let aws = minio();
        aws.create_bucket("artifacts");
        let mut clone = Sandbox::new();
        for role in ["AUTHOR", "COMMITTER"] {
            clone.set(format!("GIT_{role}_NAME"), "test");
            clone.set(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        let repository = Self {
            aws,
            github: FakeGitHub::start().await,
            env: BTreeMap::from([("LAMBDASEAL_TOOL".into(), "terraform".into())]),
            clone,
            pushes: Mutex::default(),
        };
        let origin = repository.origin();
        repository.git(&["init", "-q", "--bare", "-b", "main", &origin]);
        repository.git(&[
            "-C",
            &origin,
            "config",
            "uploadpack.allowAnySHA1InWant",
            "true",
        ]);
        repository.git(&["-C", &origin, "config", "receive.autoGc", "false"]);
        repository.github.serve_repository(origin.as_ref());
        repository.git(&["init", "-q", "-b", "main"]);
        repository.git(&["config", "gc.auto", "0"]);
        repository.git(&["remote", "add", "origin", &origin]);
        repository
            .clone
            .write(".gitignore", ".terraform*\n.lambdaseal\n");
        repository.commit("Begin");
        repository.git(&["push", "-q", "origin", "main"]);
        repository
    }

    fn origin(&self) -> String {
        self.clone.outside("origin.git").display().to_string()
    }

    /// Runs git in the full clone, and returns what it printed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.clone.tool("git", args).stdout.trim().into()
    }

    fn commit(&self, message: &str) -> String {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// The commit that main is at.
    pub fn main(&self) -> String {
        self.git(&["rev-parse", "main"])
    }

    /// A `backend` block for a state file that outlives the jobs. It starts faster than S3's.
    pub fn backend(&self, name: &str) -> String {
        let path = self.state_file(name);
        format!("terraform {{\n  backend \"local\" {{\n    path = {path:?}\n  }}\n}}\n")
    }

    pub fn state_file(&self, name: &str) -> PathBuf {
        self.clone.outside(&format!("{name}.tfstate"))
    }

    /// The `input` of each `terraform_data` in a state, by `name` or `name.key`.
    pub fn inputs(&self, state: &str) -> BTreeMap<String, Value> {
        let path = self.state_file(state);
        if !path.exists() {
            return BTreeMap::new();
        }
        let state: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let mut inputs = BTreeMap::new();
        for resource in state["resources"].as_array().unwrap() {
            let name = resource["name"].as_str().unwrap();
            for instance in resource["instances"].as_array().unwrap() {
                let key = instance["index_key"].as_str();
                let name = key.map_or(name.to_owned(), |key| format!("{name}.{key}"));
                inputs.insert(name, instance["attributes"]["input"]["value"].clone());
            }
        }
        inputs
    }

    /// The text of a file in a stored zip. None if the zip lacks it.
    pub fn file_in_zip(&self, key: &str, path: &str) -> Option<String> {
        let bytes = std::io::Cursor::new(self.aws.get("artifacts", key));
        let mut zip = zip::ZipArchive::new(bytes).unwrap();
        let file = zip.by_name(path).ok()?;
        Some(std::io::read_to_string(file).unwrap())
    }

    /// Opens a pull request with a change to main as it now is, and returns its number.
    pub fn open(&self, change: impl FnOnce(&Sandbox)) -> u64 {
        self.open_on("main", change)
    }

    /// Opens a pull request into the branch of another, and makes a stack of the two.
    pub fn open_stacked_on(&self, lower: u64, change: impl FnOnce(&Sandbox)) -> u64 {
        let upper = self.open_on(&self.github.head(lower), change);
        self.github.stack_pulls(&[lower, upper], &self.main());
        upper
    }

    fn open_on(&self, base: &str, change: impl FnOnce(&Sandbox)) -> u64 {
        self.git(&["checkout", "-q", "--detach", base]);
        change(&self.clone);
        let head = self.commit("Change");
        let pr = self.github.open_pull(&head);
        self.publish(&head, &format!("refs/pull/{pr}/head"));
        pr
    }

    /// Opens a pull request that reverts a squashed commit.
    pub fn revert(&self, sha: &str) -> u64 {
        self.open(|clone| drop(clone.tool("git", &["revert", "--no-commit", sha])))
    }

    /// Adds a commit to a pull request.
    pub fn push_to(&self, pr: u64, change: impl FnOnce(&Sandbox)) {
        self.push_on(&self.github.head(pr), pr, change);
    }

    /// Replaces a pull request's commits with one change to main as it now is.
    pub fn force_push_to(&self, pr: u64, change: impl FnOnce(&Sandbox)) {
        self.push_on("main", pr, change);
    }

    fn push_on(&self, base: &str, pr: u64, change: impl FnOnce(&Sandbox)) {
        self.git(&["checkout", "-q", "--detach", base]);
        change(&self.clone);
        let head = self.commit("Change more");
        self.github.push_to_pull(pr, &head);
        self.publish(&head, &format!("refs/pull/{pr}/head"));
    }

    /// GitHub's "Update branch" button.
    pub fn update_branch(&self, pr: u64) {
        let merge = ["merge", "-q", "--no-ff", "--no-commit", "main"];
        self.push_to(pr, |clone| drop(clone.tool("git", &merge)));
    }

    fn publish(&self, sha: &str, reference: &str) {
        self.git(&["push", "-q", "-f", "origin", &format!("{sha}:{reference}")]);
    }

    /// Squashes a pull request into main, and returns the new commit.
    pub fn merge(&self, pr: u64) -> String {
        self.merge_by(pr, Merge::Squash)
    }

    pub fn merge_by(&self, pr: u64, method: Merge) -> String {
        let mut tip = self.merged_onto(&self.main(), pr, method);
        // A rebase drops the commits that main has already, which may leave none to push.
        if tip == self.main() {
            tip = self.merged_onto(&tip, pr, Merge::Commit);
        }
        let commits = self.move_main(&tip);
        self.github.rebase_pull(pr, &commits);
        tip
    }

    /// Makes the commit that merging a pull request into `base` gives. It moves no branch.
    fn merged_onto(&self, base: &str, pr: u64, method: Merge) -> String {
        let (head, message) = (self.github.head(pr), format!("Change (#{pr})"));
        self.git(&["checkout", "-q", "--detach", base]);
        match method {
            Merge::Commit => self.git(&["merge", "-q", "--no-ff", "-m", &message, &head]),
            Merge::Rebase => self.git(&["rebase", "-q", "--force-rebase", base, &head]),
            Merge::Squash => {
                self.git(&["merge", "-q", "--squash", &head]);
                return self.commit(&message);
            }
        };
        self.git(&["rev-parse", "HEAD"])
    }

    /// Pushes a change to main with no pull request, and returns the new commit.
    pub fn push_to_main(&self, change: impl FnOnce(&Sandbox)) -> String {
        self.git(&["checkout", "-q", "--detach", "main"]);
        change(&self.clone);
        let sha = self.commit("Change directly");
        self.move_main(&sha);
        sha
    }

    /// Returns the commits that main gains, oldest first.
    fn move_main(&self, tip: &str) -> Vec<String> {
        let commits = self.git(&["rev-list", "--reverse", &format!("main..{tip}")]);
        let commits: Vec<String> = commits.lines().map(Into::into).collect();
        self.git(&["update-ref", "refs/heads/main", tip]);
        self.publish(tip, "refs/heads/main");
        self.pushes
            .lock()
            .unwrap()
            .insert(tip.into(), commits.clone());
        commits
    }

    /// Puts pull requests in the merge queue. Returns each one's commit, and the job that checks it.
    pub fn enqueue(&self, prs: &[u64]) -> Vec<(String, Sandbox)> {
        self.enqueue_by(prs, Merge::Squash)
    }

    pub fn enqueue_by(&self, prs: &[u64], method: Merge) -> Vec<(String, Sandbox)> {
        let mut base = self.main();
        let entry = |&pr| {
            let sha = self.merged_onto(&base, pr, method);
            self.publish(
                &sha,
                &format!("refs/heads/gh-readonly-queue/main/pr-{pr}-{base}"),
            );
            let mut job = self.checkout(&sha);
            self.github.on_merge_group_after(&mut job, pr, &sha, &base);
            base = sha.clone();
            (sha, job)
        };
        prs.iter().map(entry).collect()
    }

    /// Merges the queue's pull requests, each as its commit, in one push. The queue is then empty.
    pub fn merge_queued(&self, entries: &[(u64, &str)]) {
        let mut base = self.main();
        self.move_main(entries.last().unwrap().1);
        for (pr, sha) in entries {
            let own = self.git(&["rev-list", "--reverse", &format!("{base}..{sha}")]);
            let own: Vec<String> = own.lines().map(Into::into).collect();
            self.github.rebase_pull(*pr, &own);
            base = (*sha).to_owned();
        }
        self.empty_queue();
    }

    pub fn empty_queue(&self) {
        let origin = self.origin();
        let list = [
            "for-each-ref",
            "--format=%(refname)",
            "refs/heads/gh-readonly-queue",
        ];
        for branch in self.git(&[&["-C", &origin], &list[..]].concat()).lines() {
            self.git(&["-C", &origin, "update-ref", "-d", branch]);
        }
    }

    /// What `actions/checkout` leaves on a new runner: one commit, and the remote.
    pub fn checkout(&self, sha: &str) -> Sandbox {
        let mut job = self.aws.sandbox();
        job.set_all(&self.env);
        let origin = format!("file://{}", self.origin());
        job.tool("git", &["init", "-q", "--template=", "-b", "main"]);
        job.tool("git", &["remote", "add", "origin", &origin]);
        job.tool(
            "git",
            &["fetch", "-q", "--no-auto-gc", "--depth=1", "origin", sha],
        );
        job.tool("git", &["checkout", "-q", "--detach", sha]);
        job
    }

    /// The job for a pull request's present head, in its test merge with main as it now is.
    /// In a stack, the test merge is with the pull request below.
    pub fn pull_job(&self, pr: u64) -> Sandbox {
        let base = match self.github.pull_below(pr) {
            Some(lower) => self.github.head(lower),
            None => self.main(),
        };
        let merge = self.merged_onto(&base, pr, Merge::Commit);
        self.publish(&merge, &format!("refs/pull/{pr}/merge"));
        self.github.set_merge_ref(pr, &base, &merge);
        let mut job = self.checkout(&merge);
        self.github.on_pull_request(&mut job, pr);
        job
    }

    /// The job for the push that took main to this commit.
    pub fn push_job(&self, sha: &str) -> Sandbox {
        let commits = self.pushes.lock().unwrap()[sha].clone();
        let commits: Vec<&str> = commits.iter().map(String::as_str).collect();
        let mut job = self.checkout(sha);
        self.github.on_push_of(&mut job, &commits);
        job
    }

    /// A run that someone starts by hand, on main.
    pub fn manual_job(&self) -> Sandbox {
        let sha = self.main();
        let mut job = self.checkout(&sha);
        self.github.on_workflow_dispatch(&mut job, &sha);
        job
    }

    pub fn plan(&self, pr: u64) -> Run {
        self.pull_job(pr).run(&["plan"])
    }

    pub fn apply(&self, sha: &str) -> Run {
        self.push_job(sha).run(&["apply"])
    }

    /// Opens a pull request and plans it.
    #[track_caller]
    pub fn review(&self, change: impl FnOnce(&Sandbox)) -> u64 {
        let pr = self.open(change);
        self.plan(pr).success();
        pr
    }

    /// Reviews, merges and applies a change. Returns its pull request and its commit on main.
    #[track_caller]
    pub fn ship(&self, change: impl FnOnce(&Sandbox)) -> (u64, String) {
        let pr = self.review(change);
        let sha = self.merge(pr);
        self.apply(&sha).success();
        (pr, sha)
    }

    /// The status `lambdaseal` on a pull request's head.
    pub fn status(&self, pr: u64) -> Option<Status> {
        self.github.status(&self.github.head(pr), "lambdaseal")
    }
}
