//! What the stages read: made once for the run, and once for each stack. No stage changes it, other
//! than to remember what it has read or built.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use tokio::sync::Mutex;
use tracing::debug;

use super::git::Git;
use super::handover::SharedFiles;
use super::identity::Identity;
use crate::config::{Project, Stack, Storage};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::github::{self, Client, Comment, Comparison, Pull};
use crate::memo::Memo;
use crate::name::Name;
use crate::package::{Artifacts, handoff};
use crate::records::entry::HistoryEntry;
use crate::records::history::History;
use crate::records::record::{Record, Salt};
use crate::records::release_log::ReleaseLog;
use crate::records::storage::{self, Loaded};
use crate::records::stored_artifact::StoredArtifacts;
use crate::recovery::Journal;
use crate::store::Store;
use crate::terraform::tool::{ProviderCache, ToolVersions};
use crate::terraform::trace::Trace;

const HEAD: [&str; 4] = ["rev-parse", "--verify", "--quiet", "HEAD"];

/// What all the stacks of one run share.
pub struct RunContext {
    pub project: Project,
    /// The workflow run and its event. Outside Actions it is nearly empty.
    pub workflow: github::WorkflowContext,
    /// Whether `--all` overrides `skip_unchanged`.
    pub plans_all: bool,
    /// The pull request that `plan` is making its plans for.
    pub planned_pull: Option<u64>,
    /// The pull requests that this run has told of a stale plan, once for each stack.
    pub warned: Mutex<Vec<u64>>,
    /// By pull request, the stacks that have been applied and what their shared comment is yet to say of
    /// them. None if each outcome is posted at once.
    pub unposted: Option<Mutex<BTreeMap<u64, Outcomes>>>,
    pub(super) git: Git,
    pub(super) known: RunCache,
}

/// Some stacks, each with the Markdown of its outcome.
type Outcomes = Vec<(Name, String)>;

/// What a run has read or built so far.
#[derive(Default)]
pub(super) struct RunCache {
    client: OnceLock<Result<Option<Client>>>,
    commit: OnceLock<Option<String>>,
    tree: OnceLock<Option<String>>,
    parents: OnceLock<Vec<String>>,
    pub pulls: Memo<u64, Pull>,
    histories: Memo<StackKey, (Identity, History)>,
    /// By store and stack.
    salts: Memo<(String, Name), Salt>,
    /// By store and id.
    records: Memo<(String, Sha256), Loaded>,
    /// The places in the config of the stacks that each one follows directly.
    pub followed: Memo<Name, Arc<[usize]>>,
    labels: Memo<Name, Name>,
    pub open_pulls: Memo<(), Arc<[Pull]>>,
    pub comments: Memo<u64, Arc<[Comment]>>,
    /// As they were before this run edited any.
    pub first_comments: Memo<u64, Arc<[Comment]>>,
    /// By base and head.
    pub comparisons: Memo<[String; 2], Option<Arc<Comparison>>>,
    /// What each stack's configuration reads.
    pub traces: Memo<Name, Arc<Trace>>,
    /// What each stack ran when it was first looked at, if that could be read.
    pub deployed: Memo<Name, Option<Arc<StoredArtifacts>>>,
    /// The lineage of the state of each stack that has been planned.
    pub lineages: Memo<Name, Option<String>>,
    /// The digest of each function's sources.
    pub sources: Memo<Name, Result<String>>,
    /// Why a stack's policy failed the plan with this hash. Empty if it passed.
    pub policies: Memo<(Name, Sha256), Vec<String>>,
    pub builds: Mutex<Builds>,
    pub versions: ToolVersions,
    pub providers: ProviderCache,
    pub shared_files: SharedFiles,
}

/// A stack's name, folder and workspace, and its store's bucket and prefix.
type StackKey = (Name, PathBuf, Option<String>, Option<String>, String);

fn key_of(stack: &Stack) -> StackKey {
    let (stack, storage) = (stack.clone(), stack.storage.clone());
    (
        stack.name,
        stack.dir,
        stack.workspace,
        storage.bucket,
        storage.prefix,
    )
}

/// The builds of one run.
#[derive(Default)]
pub(super) struct Builds {
    /// What each store has been given.
    pub stored: Vec<(Storage, Store, Artifacts)>,
    /// What stacks are going to ask for.
    pub expected: BTreeSet<Name>,
    pub failed: BTreeMap<Vec<Name>, Error>,
}

impl RunContext {
    pub async fn new(project: Project) -> Result<Self> {
        let run = Self::of(project, github::WorkflowContext::from_env()?);
        if let Some(head) = run.other_checkout().await? {
            debug!("the job has checked out {head:.7}, which is not the event's commit");
            run.known.commit.get_or_init(|| Some(head));
        }
        Ok(run)
    }

    /// For a command that only reads the store, and so must not depend on the runner's files.
    pub fn without_github(project: Project) -> Self {
        Self::of(project, github::WorkflowContext::default())
    }

    fn of(project: Project, workflow: github::WorkflowContext) -> Self {
        Self {
            git: Git::new(project.repository(), &workflow),
            plans_all: false,
            planned_pull: None,
            warned: Mutex::default(),
            unposted: None,
            known: RunCache::default(),
            project,
            workflow,
        }
    }

    /// The commit that the job has checked out in place of its event's, as with a `ref`. None if
    /// GitHub cannot compare the two, as when the checkout is of another repository.
    async fn other_checkout(&self) -> Result<Option<String>> {
        let Some(event) = &self.workflow.sha else {
            return Ok(None);
        };
        let Some(head) = self.git.ask(&HEAD).filter(|head| head != event) else {
            return Ok(None);
        };
        Ok(self.compare(event, &head).await?.map(|_comparison| head))
    }

    /// The run's one GitHub client. None without a token or a repository.
    pub fn github(&self) -> Result<Option<&Client>> {
        let client = self
            .known
            .client
            .get_or_init(|| Client::new(&self.workflow));
        client.as_ref().map(Option::as_ref).map_err(Clone::clone)
    }

    /// A pull request, fetched at most once in the run. None without a GitHub client.
    pub async fn pull(&self, number: u64) -> Result<Option<Pull>> {
        let Some(client) = self.github()? else {
            return Ok(None);
        };
        let read = async || client.pull(number).await;
        self.known.pulls.get(number, read).await.map(Some)
    }

    /// Compares two commits or branches. None without a GitHub client, or if GitHub lacks one.
    pub(super) async fn compare(&self, base: &str, head: &str) -> Result<Option<Arc<Comparison>>> {
        let Some(client) = self.github()? else {
            return Ok(None);
        };
        let read = async || {
            let ask_git = || self.git.compare(base, head);
            Ok(client.compare(base, head, ask_git).await?.map(Arc::new))
        };
        self.known
            .comparisons
            .get([base, head].map(String::from), read)
            .await
    }

    /// A stack's history, which is read once in a run.
    pub(super) async fn history_of(&self, stack: &Stack) -> Result<History> {
        match self.known.histories.peek(&key_of(stack)) {
            Some((_, history)) => Ok(history),
            None => Ok(StackContext::open(self, stack).await?.history),
        }
    }

    /// Whether this run has seen that a pull request is merged.
    pub fn knows_merged(&self, number: u64) -> bool {
        self.known
            .pulls
            .peek(&number)
            .is_some_and(|pull| pull.merged)
    }

    /// What comments call a stack, also if its store could not be opened.
    pub fn label(&self, stack: &Stack) -> Name {
        let known = self.known.labels.peek(&stack.name);
        known.unwrap_or_else(|| Identity::expected(&self.project, stack).label)
    }

    /// Whether this run builds and plans only what has changed.
    pub fn skips_unchanged(&self) -> bool {
        self.project.skip_unchanged && !self.plans_all
    }

    /// The number of the pull request that this run's event is about.
    pub fn event_pull(&self) -> Option<u64> {
        self.workflow.pull.as_ref().map(|pull| pull.number)
    }

    /// The commit that is checked out. None outside a repository.
    pub fn commit(&self) -> Option<&str> {
        let find = || self.workflow.sha.clone().or_else(|| self.git.ask(&HEAD));
        self.known.commit.get_or_init(find).as_deref()
    }

    /// The git tree that is checked out. None if tracked files have been edited.
    pub fn tree(&self) -> Option<String> {
        let find = || {
            self.git.ask(&["diff", "--quiet", "HEAD", "--"])?;
            self.git
                .ask(&["rev-parse", "--verify", "--quiet", "HEAD^{tree}"])
        };
        self.known.tree.get_or_init(find).clone()
    }

    /// The base branch's side of the test merge that is checked out. None if the checkout is no merge
    /// of this head.
    pub(super) fn base_of(&self, head: &str) -> Option<String> {
        let read = || self.git.parents("HEAD");
        match &self.known.parents.get_or_init(read)[..] {
            [base, merged] if merged == head => Some(base.clone()),
            _ => None,
        }
    }
}

/// One stack, with its store, its history, its journal and its release log.
pub struct StackContext<'a> {
    pub run: &'a RunContext,
    pub stack: &'a Stack,
    pub identity: Identity,
    pub store: Store,
    pub history: History,
    pub journal: Journal,
    pub releases: ReleaseLog,
}

impl<'a> StackContext<'a> {
    pub async fn open(run: &'a RunContext, stack: &'a Stack) -> Result<Self> {
        let store = Store::of_stack(&run.project, stack).await?;
        let read = async || Identity::find(&run.project, stack, &store).await;
        let (identity, history) = run.known.histories.get(key_of(stack), read).await?;
        run.known
            .labels
            .get_now(stack.name.clone(), || identity.label.clone());
        Ok(Self {
            journal: Journal::of(&store, &identity.key),
            releases: ReleaseLog::of_stack(stack, &store, &identity.key).await?,
            identity,
            history: history.through(&store),
            run,
            stack,
            store,
        })
    }

    /// Like [`Self::open`], for a command that may write to the store.
    pub async fn open_to_write(run: &'a RunContext, stack: &'a Stack) -> Result<Self> {
        if stack.storage.bucket.is_none() {
            handoff::make_dir(&run.project, "store")?;
        }
        Self::open(run, stack).await
    }

    /// Like [`Self::open_to_write`], with all that other runs have added to the history by now.
    pub async fn open_to_apply(run: &'a RunContext, stack: &'a Stack) -> Result<Self> {
        let was_read = run.known.histories.peek(&key_of(stack)).is_some();
        let cx = Self::open_to_write(run, stack).await?;
        if was_read {
            cx.history.refresh().await?;
        }
        Ok(cx)
    }

    /// The secret that is mixed into the digests of the stack's records. The first plan makes it.
    pub(super) async fn salt(&self) -> Result<Salt> {
        let read = async || storage::salt(&self.store, &self.identity.key).await;
        let key = (self.store_location(), self.identity.key.clone());
        self.run.known.salts.get(key, read).await
    }

    fn store_location(&self) -> String {
        self.store.locate(&self.store.key(""))
    }

    /// The entries that the history has gained since a plan was made, oldest first.
    pub(super) async fn history_since(&self, plan: &Record) -> Result<Vec<HistoryEntry>> {
        let position = plan.about.position_in(&self.identity.key);
        self.history.since(position).await
    }

    /// What the store has under a record's id, read at most once.
    pub(super) async fn record(&self, id: Sha256) -> Result<Loaded> {
        let read = async || storage::load(&self.store, &id).await;
        self.run
            .known
            .records
            .get((self.store_location(), id), read)
            .await
    }
}
