//! Restores a repository as a release left it: its commits, pull requests, comments and bucket.

use std::fs::{self, File};
use std::path::Path;

use serde::Deserialize;

use super::Repository;
use crate::support::github::BOT;
use crate::support::sandbox::Run;

/// What GitHub knew, besides the commits and the comments.
#[derive(Deserialize)]
struct RecordedGitHub {
    /// The ids of the workflow runs, all of which had ended.
    runs: Vec<u64>,
    pulls: Vec<RecordedPull>,
}

#[derive(Deserialize)]
struct RecordedPull {
    number: u64,
    head: String,
    base: String,
    test_merge: String,
    merged_as: Option<String>,
    status: String,
    status_description: String,
}

impl Repository {
    /// Opens a folder of `tests/fixtures/releases`. Every commit gets the id that it had.
    pub async fn recorded(folder: &Path) -> Self {
        let repo = Self::new().await;
        repo.restore_commits(folder);
        repo.restore_github(folder);
        repo.aws.put_folder("artifacts", &folder.join("bucket"));
        repo
    }

    fn restore_commits(&self, folder: &Path) {
        self.git(&["checkout", "-q", "--detach"]);
        let commits = File::open(folder.join("commits.fast-export")).unwrap();
        let mut import = self.clone.program("git");
        import.args(["fast-import", "--quiet", "--force"]);
        Run::of(import.stdin(commits)).success();
        let pulls = "refs/pull/*:refs/pull/*";
        self.git(&["push", "-q", "-f", "origin", "main", pulls]);

        let mut pushes = self.pushes.lock().unwrap();
        for sha in self.git(&["rev-list", "main"]).lines() {
            pushes.insert(sha.into(), vec![sha.into()]);
        }
    }

    fn restore_github(&self, folder: &Path) {
        let read = |path: &str| fs::read_to_string(folder.join(path)).unwrap();
        let recorded: RecordedGitHub = serde_json::from_str(&read("github.json")).unwrap();
        let github = &self.github;
        for run in recorded.runs {
            github.set_attempt(run, 1, "completed");
        }
        for pull in recorded.pulls {
            let number = github.open_pull(&pull.head);
            assert_eq!(number, pull.number);
            github.set_merge_ref(number, &pull.base, &pull.test_merge);
            github.set_status(&pull.head, &pull.status, &pull.status_description);
            let comments = fs::read_dir(folder.join(format!("comments/{number}"))).unwrap();
            let mut comments: Vec<_> = comments.map(|entry| entry.unwrap().path()).collect();
            comments.sort();
            for comment in comments {
                github.comment_as(number, BOT, &fs::read_to_string(comment).unwrap());
            }
            if let Some(sha) = pull.merged_as {
                github.merge_pull(number, &sha);
            }
        }
    }
}
