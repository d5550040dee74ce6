//! A GitHub that remembers what it was told.

mod api;
mod commits;
mod events;
mod state;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request};

pub use commits::Status;
pub use state::Note;
use state::{Pull, PullStack, State};

pub const REPOSITORY: &str = "acme/shop";
/// Unlike the name, it survives a rename or a transfer.
pub const REPOSITORY_ID: u64 = 812_345_678;

/// A workflow's own token, and the author of what it writes.
pub const TOKEN: &str = "ghs_workflow";
pub const BOT: &str = "github-actions[bot]";
/// What a pull request from a fork gets.
pub const READ_ONLY_TOKEN: &str = "ghs_read_only";
/// Writes as `deployer[bot]`.
pub const APP_TOKEN: &str = "ghs_app";
/// Writes as `release-user`.
pub const PERSONAL_TOKEN: &str = "ghp_personal";

/// The one person with write access.
pub const WRITER: &str = "maintainer";

/// What happens to one request in place of the usual answer.
#[derive(Clone, Debug)]
pub enum Fault {
    /// This status and message, with nothing done.
    Refuse(u16, &'static str),
    /// A 403 about a rate limit with these headers, with nothing done.
    RateLimit(Vec<(&'static str, String)>),
    /// The work is done, but a gateway answers with this status and an HTML page.
    FailAfter(u16),
    /// The work is done, and the connection closes with no reply.
    LoseReply,
    /// The work is done, and the reply is held back this long.
    Delay(Duration),
    /// Another job with the same token posts this comment or issue first.
    Rival(String),
    /// Someone deletes the comment first.
    Deleted,
}

pub struct FakeGitHub {
    server: MockServer,
    state: Arc<Mutex<State>>,
}

impl FakeGitHub {
    pub async fn start() -> Self {
        Self::start_with(State::default()).await
    }

    /// Answers only under `/api/v3` and at `/api/graphql`, as Enterprise Server does.
    pub async fn enterprise() -> Self {
        Self::start_with(State {
            enterprise: true,
            ..State::default()
        })
        .await
    }

    async fn start_with(mut state: State) -> Self {
        let server = MockServer::builder().disable_request_recording();
        let server = server.start().await;
        state.link_origin = server.uri();
        let state = Arc::new(Mutex::new(state));

        let (peek, lose, answer) = (state.clone(), state.clone(), state.clone());
        Mock::given(move |request: &Request| peek.lock().unwrap().will_lose_reply(request))
            .respond_with_err(move |request: &Request| {
                lose.lock().unwrap().answer(request);
                std::io::Error::other("the reply was lost")
            })
            .mount(&server)
            .await;
        Mock::given(any())
            .respond_with(move |request: &Request| answer.lock().unwrap().answer(request))
            .mount(&server)
            .await;
        Self { server, state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn uri(&self) -> String {
        self.server.uri()
    }

    /// The variables that point a command here, with no event.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        let (rest, graphql) = self.state().api_paths();
        let repository = self.state().repository.clone();
        vec![
            ("GITHUB_API_URL", format!("{}{rest}", self.uri())),
            ("GITHUB_GRAPHQL_URL", format!("{}{graphql}", self.uri())),
            ("GITHUB_SERVER_URL", state::WEB.into()),
            ("GITHUB_REPOSITORY", repository.name),
            ("GITHUB_REPOSITORY_ID", repository.id.to_string()),
            ("GITHUB_TOKEN", TOKEN.into()),
        ]
    }

    /// Opens a pull request into `main` and returns its number. The first is 1.
    pub fn open_pull(&self, head_sha: &str) -> u64 {
        let mut state = self.state();
        let number = state.next_number();
        state.pulls.insert(number, Pull::new(number, head_sha));
        number
    }

    pub fn open_pull_from_fork(&self, head_sha: &str) -> u64 {
        let number = self.open_pull(head_sha);
        self.state().pull(number).from_fork = true;
        number
    }

    pub fn push_to_pull(&self, number: u64, head_sha: &str) {
        self.state().pull(number).commits.push(head_sha.into());
    }

    pub fn add_label(&self, number: u64, name: &str) {
        self.state().labels.push((number, name.into()));
    }

    pub fn set_base(&self, number: u64, branch: &str) {
        self.state().pull(number).base = branch.into();
    }

    /// Makes a stack of pull requests, the lowest first. Each of the others then has the branch
    /// below it as its base, and names main, which is at `main_sha`, only in its `stack`.
    pub fn stack_pulls(&self, numbers: &[u64], main_sha: &str) {
        let mut state = self.state();
        for pair in numbers.windows(2) {
            state.pull(pair[1]).base = state.pull(pair[0]).branch();
        }
        for number in numbers {
            state.pull(*number).stack = Some(PullStack {
                members: numbers.to_vec(),
                main_sha: main_sha.into(),
            });
        }
    }

    /// The pull request whose branch is the base of this one.
    pub fn pull_below(&self, number: u64) -> Option<u64> {
        let state = self.state();
        let base = &state.pulls[&number].base;
        let below = state.pulls.values().find(|pull| pull.branch() == *base);
        below.map(|pull| pull.number)
    }

    /// Later runs get the new name, and the same id.
    pub fn rename_repository(&self, name: &str) {
        self.state().repository.name = name.into();
    }

    /// Later runs are those of another repository, which has the same name.
    pub fn replace_repository(&self) {
        self.state().repository.id += 1;
    }

    /// Every comparison whose range holds this commit is a 422, as when its diff is too large.
    pub fn refuse_to_compare(&self, sha: &str) {
        self.state().huge_commits.push(sha.into());
    }

    /// `sha` is the merge commit, the squashed commit or the rebased tip.
    pub fn merge_pull(&self, number: u64, sha: &str) {
        self.close_pull(number);
        self.state().pull(number).merged_as = Some(sha.into());
    }

    /// `commits` are what the rebase put on the base branch, oldest first.
    pub fn rebase_pull(&self, number: u64, commits: &[String]) {
        let (tip, earlier) = commits.split_last().unwrap();
        self.merge_pull(number, tip);
        self.state().pull(number).rebased = earlier.to_vec();
    }

    /// Gives a pull request a real base commit and test merge, in place of made-up ones.
    pub fn set_merge_ref(&self, number: u64, base_sha: &str, test_merge: &str) {
        self.state().pull(number).merge_ref = Some((base_sha.into(), test_merge.into()));
    }

    /// Answers questions about commits from this git repository. Until then they are answered
    /// from the repository of the sandbox that last began a run.
    pub fn serve_repository(&self, origin: &Path) {
        self.state().origin = Some(origin.into());
    }

    /// The next lookups of a commit's pull requests find none, as can happen just after a merge.
    pub fn lag_behind_merges(&self, lookups: usize) {
        self.state().lagging_lookups = lookups;
    }

    /// Takes `statuses: write` or `statuses: read` from every token.
    pub fn withhold(&self, permission: &'static str) {
        self.state().withheld.push(permission);
    }

    /// Gives every run a reviewer's answer for an environment: `approved` or `rejected`.
    pub fn review_deployment(&self, environment: &str, login: &str, state: &str) {
        let review = serde_json::json!({
            "state": state, "comment": "", "user": state::user(login),
            "environments": [{"id": 1, "name": environment}],
        });
        self.state().approvals.push(review);
    }

    /// The latest status with this context on a commit.
    pub fn status(&self, sha: &str, context: &str) -> Option<Status> {
        let mut all = self.statuses().into_iter();
        all.rfind(|status| status.sha == sha && status.context == context)
    }

    /// Sets the status `lambdaseal` on a commit, as an earlier run did.
    pub fn set_status(&self, sha: &str, state: &str, description: &str) {
        self.state().statuses.push(Status {
            sha: sha.into(),
            context: "lambdaseal".into(),
            state: state.into(),
            description: description.into(),
            target_url: None,
            creator: BOT.into(),
        });
    }

    /// Every status that was set, oldest first.
    pub fn statuses(&self) -> Vec<Status> {
        self.state().statuses.clone()
    }

    pub fn head(&self, number: u64) -> String {
        self.state().pull(number).head().into()
    }

    pub fn close_pull(&self, number: u64) {
        self.state().pull(number).open = false;
    }

    /// Leaves `merge_commit_sha` out of replies, as newer versions of the API do.
    pub fn drop_merge_commit_sha(&self) {
        self.state().drops_merge_commit_sha = true;
    }

    pub fn comments(&self, pull: u64) -> Vec<Note> {
        let state = self.state();
        let comments = state.comments.iter().filter(|note| note.number == pull);
        comments.cloned().collect()
    }

    /// The body of a pull request's only comment.
    #[track_caller]
    pub fn comment(&self, pull: u64) -> String {
        let mut comments = self.comments(pull);
        assert_eq!(comments.len(), 1, "{comments:#?}");
        comments.remove(0).body
    }

    /// Adds a comment by anyone, and returns its id.
    pub fn comment_as(&self, pull: u64, author: &str, body: &str) -> u64 {
        self.state().add_comment(pull, author, body).id
    }

    pub fn edit_comment(&self, id: u64, body: &str) {
        let mut state = self.state();
        let comment = state.comments.iter_mut().find(|note| note.id == id);
        comment.expect("a comment with this id").body = body.into();
    }

    /// Open and closed, oldest first.
    pub fn issues(&self) -> Vec<Note> {
        self.state().issues.clone()
    }

    pub fn open_issue_as(&self, author: &str, title: &str, body: &str) -> u64 {
        self.state().add_issue(author, title, body).number
    }

    /// Such as `in_progress`, `waiting` or `completed`. An attempt with no status is a 404.
    pub fn set_attempt(&self, run_id: u64, attempt: u64, status: &str) {
        let attempts = &mut self.state().attempts;
        attempts.insert((run_id, attempt), status.into());
    }

    /// Ends every attempt that has begun.
    pub fn complete_runs(&self) {
        for status in self.state().attempts.values_mut() {
            *status = "completed".into();
        }
    }

    /// Each manual run that was asked for: the workflow's file and the request.
    pub fn dispatches(&self) -> Vec<(String, serde_json::Value)> {
        self.state().dispatches.clone()
    }

    /// Sets a fault for the next request with this method whose path holds `path`.
    pub fn fail_once(&self, method: &str, path: &str, fault: Fault) {
        self.fail(method, path, fault, 1);
    }

    pub fn fail(&self, method: &str, path: &str, fault: Fault, times: usize) {
        self.state().faults.push(state::Planned {
            method: method.into(),
            path: path.into(),
            fault,
            times,
        });
    }

    pub fn clear_faults(&self) {
        self.state().faults.clear();
    }

    /// Makes the links between pages name another server.
    pub fn link_pages_to(&self, origin: &str) {
        self.state().link_origin = origin.into();
    }

    /// Each request so far, as `METHOD /path`.
    pub fn requests(&self) -> Vec<String> {
        self.state().requests.clone()
    }

    /// Each request so far with its reply, as `tests/e2e/contracts/openapi.mjs` reads them.
    pub fn exchanges(&self) -> Vec<serde_json::Value> {
        self.state().exchanges.clone()
    }

    /// The requests that change a comment. Every plan also sets the commit's status.
    pub fn comment_writes(&self) -> Vec<String> {
        let mut writes = self.writes();
        writes.retain(|line| line.contains("/comments"));
        writes
    }

    /// The requests that ask for a change.
    pub fn writes(&self) -> Vec<String> {
        let mut requests = self.requests();
        requests.retain(|line| !line.starts_with("GET ") && !line.ends_with("/graphql"));
        requests
    }
}
