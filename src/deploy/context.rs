//! What the stages read: made once for the run, and once for each stack.

use std::collections::HashMap;
use std::sync::{MutexGuard, OnceLock, PoisonError};

use tokio::sync::Mutex;
use tracing::debug;

use super::artifacts::Checkout;
use super::commits::Comparisons;
use super::identity::Identity;
use super::past_applies::RecordCache;
use super::rollback::Rollback;
use super::shown::CommentCache;
use super::skip::traces::Traces;
use crate::config::{Project, Stack};
use crate::error::Result;
use crate::github::{self, Client, Pull};
use crate::name::Name;
use crate::package::handoff;
use crate::records::history::{History, Inputs};
use crate::records::record::mode;
use crate::recovery::Journal;
use crate::store::Store;
use crate::terraform::tool::ProviderCache;

/// What all the stacks of one run share.
pub struct RunContext {
    pub project: Project,
    /// The workflow run and its event. Outside Actions it is nearly empty.
    pub workflow: github::Context,
    pub checkout: Checkout,
    /// The pull requests that this run has told of a stale plan, once for each stack.
    pub warned: Mutex<Vec<u64>>,
    pub(super) comparisons: Comparisons,
    labels: std::sync::Mutex<HashMap<Name, Name>>,
    pub(super) providers: ProviderCache,
    pub(super) comments: CommentCache,
    pub(super) traces: Traces,
    /// Whether `--all` overrides `skip_unchanged`.
    pub plans_all: bool,
    client: OnceLock<Result<Option<Client>>>,
    commit: OnceLock<Option<String>>,
    tree: OnceLock<Option<String>>,
    pulls: Mutex<HashMap<u64, Pull>>,
}

impl RunContext {
    pub async fn new(project: Project) -> Result<Self> {
        let run = Self::of(project, github::Context::from_env()?);
        if let Some(head) = run.other_checkout().await? {
            debug!("the job has checked out {head:.7}, which is not the event's commit");
            run.commit.get_or_init(|| Some(head));
        }
        Ok(run)
    }

    /// The commit that the job has checked out in place of its event's, as with a `ref`. None if
    /// GitHub cannot compare the two, as when the checkout is of another repository.
    async fn other_checkout(&self) -> Result<Option<String>> {
        let Some(event) = &self.workflow.sha else {
            return Ok(None);
        };
        let Some(head) = self.git(&HEAD).filter(|head| head != event) else {
            return Ok(None);
        };
        let is_known = match self.github()? {
            Some(client) => client.compare(event, &head).await?.is_some(),
            None => false,
        };
        Ok(is_known.then_some(head))
    }

    /// For a command that only reads the store, and so must not depend on the runner's files.
    pub fn without_github(project: Project) -> Self {
        Self::of(project, github::Context::default())
    }

    fn of(project: Project, workflow: github::Context) -> Self {
        Self {
            project,
            workflow,
            checkout: Checkout::default(),
            warned: Mutex::default(),
            comparisons: Comparisons::default(),
            labels: Default::default(),
            providers: ProviderCache::default(),
            comments: CommentCache::default(),
            traces: Traces::default(),
            plans_all: false,
            client: OnceLock::new(),
            commit: OnceLock::new(),
            tree: OnceLock::new(),
            pulls: Mutex::default(),
        }
    }

    /// The run's one GitHub client. None without a token or a repository.
    pub fn github(&self) -> Result<Option<&Client>> {
        let client = self.client.get_or_init(|| Client::new(&self.workflow));
        client.as_ref().map(Option::as_ref).map_err(Clone::clone)
    }

    /// A pull request, fetched at most once in the run. None without a GitHub client.
    pub async fn pull(&self, number: u64) -> Result<Option<Pull>> {
        let Some(client) = self.github()? else {
            return Ok(None);
        };
        let mut known = self.pulls.lock().await;
        if let Some(pull) = known.get(&number) {
            return Ok(Some(pull.clone()));
        }
        let pull = client.pull(number).await?;
        known.insert(number, pull.clone());
        Ok(Some(pull))
    }

    /// What comments call a stack, also if its store could not be opened.
    pub fn label(&self, stack: &Stack) -> Name {
        let found = self.labels().get(&stack.name).cloned();
        found.unwrap_or_else(|| Identity::expected(&self.project, stack).label)
    }

    fn labels(&self) -> MutexGuard<'_, HashMap<Name, Name>> {
        self.labels.lock().unwrap_or_else(PoisonError::into_inner)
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
        let find = || self.workflow.sha.clone().or_else(|| self.git(&HEAD));
        self.commit.get_or_init(find).as_deref()
    }

    /// The git tree that is checked out. None if tracked files have been edited.
    pub fn tree(&self) -> Option<String> {
        let find = || {
            self.git(&["diff", "--quiet", "HEAD", "--"])?;
            self.git(&["rev-parse", "--verify", "--quiet", "HEAD^{tree}"])
        };
        self.tree.get_or_init(find).clone()
    }

    /// What a git command prints in the project's folder. None if it fails.
    pub fn git(&self, args: &[&str]) -> Option<String> {
        let mut git = std::process::Command::new("git");
        // In a container job the checkout belongs to another user.
        git.arg("-c").arg(format!(
            "safe.directory={}",
            self.project.repository().display()
        ));
        match git.args(args).current_dir(&self.project.root).output() {
            Ok(output) if output.status.success() => {
                Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
            }
            Ok(output) => {
                debug!("`git {}` ended with {}", args.join(" "), output.status);
                None
            }
            Err(error) => {
                debug!("cannot run git: {error}");
                None
            }
        }
    }
}

const HEAD: [&str; 4] = ["rev-parse", "--verify", "--quiet", "HEAD"];

/// One stack, with its store, its history and its journal.
pub struct StackContext<'a> {
    pub run: &'a RunContext,
    pub stack: &'a Stack,
    pub identity: Identity,
    pub store: Store,
    pub history: History,
    pub journal: Journal,
    /// The digests of what the stack is planned from, for the history entry that settles it.
    pub inputs: Option<Inputs>,
    /// Set while the run plans or applies a change of pins.
    pub rollback: Option<Rollback>,
    pub(super) records: RecordCache,
}

impl<'a> StackContext<'a> {
    pub async fn open(run: &'a RunContext, stack: &'a Stack) -> Result<Self> {
        let store = Store::of_stack(&run.project, stack).await?;
        let (identity, history) = Identity::find(&run.project, stack, &store).await?;
        run.labels()
            .insert(stack.name.clone(), identity.label.clone());
        Ok(Self {
            journal: Journal::of(&store, &identity.key),
            inputs: None,
            rollback: None,
            records: RecordCache::default(),
            identity,
            history,
            run,
            stack,
            store,
        })
    }

    /// The arguments that make this run's plans of a special kind, such as `-destroy`.
    pub fn mode(&self) -> Vec<String> {
        // The tool reads more arguments from these variables.
        let texts = ["TF_CLI_ARGS", "TF_CLI_ARGS_plan"].map(std::env::var);
        let words = texts.iter().flatten().filter_map(|text| shlex::split(text));
        let mut arguments: Vec<String> = words.flatten().collect();
        arguments.extend_from_slice(&self.stack_to_plan().plan_args);
        mode::of_arguments(&arguments)
    }

    /// The stack as the tool is to plan it, which differs for a rollback.
    pub fn stack_to_plan(&self) -> Stack {
        match &self.rollback {
            Some(rollback) => rollback.applied_to(self.stack),
            None => self.stack.clone(),
        }
    }

    /// Like [`Self::open`], for a command that may write to the store.
    pub async fn open_to_write(run: &'a RunContext, stack: &'a Stack) -> Result<Self> {
        if stack.storage.bucket.is_none() {
            handoff::make_dir(&run.project, "store")?;
        }
        Self::open(run, stack).await
    }
}
