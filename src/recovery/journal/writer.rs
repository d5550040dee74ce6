//! Keeps one run's journal, and stops Terraform when it cannot.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use nix::unistd::{Uid, User, gethostname};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::{
    End, Journal, JournalEntry, JournalEvent, JournalIntent, PlannedStep, Runs, VERSION, Workflow,
};
use crate::digest::Sha256;
use crate::error::{Error, Result};
use crate::github::WorkflowContext;
use crate::recovery::lease::Lease;
use crate::terraform::tool::{CommandOrder, Terraform, cancel};
use crate::ui;

/// The pause between writes, so that a burst of events shares one, and between checks of the lease.
const PAUSE: Duration = Duration::from_millis(100);
/// The runner kills a cancelled step after ten seconds.
const LIMIT_WHEN_CANCELLED: Duration = Duration::from_secs(4);

pub struct JournalWriter {
    pub number: u64,
    pub lease: Lease,
    pub orders: watch::Receiver<CommandOrder>,
    news: mpsc::UnboundedSender<News>,
    appending: JoinHandle<bool>,
    guarding: JoinHandle<()>,
}

enum News {
    Event(JournalEvent),
    End(End),
}

/// A moment by both the monotonic and the wall clock, since the first stands still while the
/// machine sleeps.
#[derive(Clone, Copy)]
struct Moment(Instant, SystemTime);

impl Moment {
    fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

/// What the two tasks share.
struct JournalWriterState {
    renewed: Mutex<Moment>,
    orders: watch::Sender<CommandOrder>,
}

impl JournalWriter {
    /// Writes the intent of the run that follows `runs`. Fails if another run did so first.
    pub async fn begin(
        journal: &Journal,
        runs: &Runs,
        terraform: &Terraform,
        context: &WorkflowContext,
        plan_id: Option<Sha256>,
        changes: Vec<PlannedStep>,
    ) -> Result<Self> {
        let lease = Lease::from_env()?;
        let number = runs.last().map_or(1, |run| run.number + 1);
        let intent = JournalIntent {
            version: VERSION,
            nonce: nonce(),
            started: Timestamp::now(),
            lease_seconds: lease.seconds,
            who: who(),
            state: terraform.state_location(),
            workflow: workflow(context),
            commit: context.sha.clone(),
            plan_id,
            changes,
        };
        let renewed = Mutex::new(Moment::now());
        let claimed = journal
            .store
            .claim(&journal.intent_key(number), json(&intent))
            .await;
        let unwritten = |e: Error| e.within("cannot write the journal, so nothing was started");
        if !claimed.map_err(unwritten)? {
            return Err(Error::unsettled("another run has just begun on this stack")
                .detail("This one changed nothing.")
                .help("run this again once that one has ended"));
        }
        let (orders, receiver) = watch::channel(CommandOrder::Run);
        let standing = Arc::new(JournalWriterState { renewed, orders });
        let (news, inbox) = mpsc::unbounded_channel();
        Ok(Self {
            number,
            lease,
            orders: receiver,
            news,
            appending: tokio::spawn(append(
                journal.clone(),
                number,
                lease,
                inbox,
                standing.clone(),
            )),
            guarding: tokio::spawn(guard(lease, standing)),
        })
    }

    pub fn record(&self, event: JournalEvent) {
        let _ = self.news.send(News::Event(event));
    }

    pub fn lapsed(&self) -> bool {
        *self.orders.borrow() != CommandOrder::Run
    }

    /// Call it once Terraform has stopped.
    pub async fn finish(mut self, end: End) {
        self.guarding.abort();
        let _ = self.news.send(News::End(end));
        let written = with_time_limit(self.lease.length(), &mut self.appending).await;
        if !matches!(written, Some(Ok(true))) {
            ui::warn(
                "the end of this run is not in the journal; `lambdaseal recover --yes` closes it",
            );
        }
    }
}

impl Drop for JournalWriter {
    fn drop(&mut self) {
        self.appending.abort();
        self.guarding.abort();
    }
}

/// Gives work a limited time, and far less once the run is cancelled.
pub async fn with_time_limit<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    let cancelled = async {
        cancel::requested().await;
        sleep(LIMIT_WHEN_CANCELLED).await;
    };
    tokio::select! {
        done = timeout(limit, work) => done.ok(),
        () = cancelled => None,
    }
}

/// True once the end is written; false if a repair has sealed the journal.
async fn append(
    journal: Journal,
    run: u64,
    lease: Lease,
    mut inbox: mpsc::UnboundedReceiver<News>,
    standing: Arc<JournalWriterState>,
) -> bool {
    let mut due = tokio::time::Instant::now() + lease.heartbeat();
    for index in 1.. {
        let mut news = Vec::new();
        let _ = tokio::time::timeout_at(due, inbox.recv_many(&mut news, usize::MAX)).await;
        let (mut events, mut end) = (Vec::new(), None);
        for item in news {
            match item {
                News::Event(event) => events.push(event),
                News::End(how) => end = Some(how),
            }
        }
        // Any try may be the one that lands, so the lease counts from before the first.
        let (began, bytes) = (Moment::now(), entry(events, end));
        due = tokio::time::Instant::now() + lease.heartbeat();
        let key = journal.entry_key(run, index);
        let ours = loop {
            match timeout(lease.length() / 2, journal.store.claim(&key, bytes.clone())).await {
                Ok(Ok(ours)) => break ours,
                Ok(Err(error)) => ui::note(format!("Still trying: {}", error.one_line())),
                Err(_) => tracing::debug!("the write of {key} timed out"),
            }
            sleep(lease.heartbeat().min(Duration::from_secs(2))).await;
        };
        if !ours {
            standing.orders.send_replace(CommandOrder::Kill);
            break;
        }
        if end.is_some() {
            return true;
        }
        *standing.renewed.lock().expect("no holder panics") = began;
        sleep(PAUSE).await;
    }
    false
}

async fn guard(lease: Lease, standing: Arc<JournalWriterState>) {
    let mut lapsed = false;
    while *standing.orders.borrow() != CommandOrder::Kill {
        let renewed = *standing.renewed.lock().expect("no holder panics");
        // A heartbeat that gets through later cannot take back an interrupt, but it does give
        // Terraform the time to save state.
        let order = lease.order(renewed.elapsed());
        if order != CommandOrder::Run {
            if !std::mem::replace(&mut lapsed, true) {
                let seconds = lease.seconds;
                ui::warn(format!(
                    "no heartbeat could be written for {seconds}s; stopping Terraform"
                ));
            }
            if order == CommandOrder::Kill {
                ui::note("Killing Terraform if it still runs: another run may soon take over.");
            }
            standing.orders.send_if_modified(|now| {
                *now != CommandOrder::Kill && std::mem::replace(now, order) != order
            });
        }
        sleep(PAUSE).await;
    }
}

pub(super) fn entry(events: Vec<JournalEvent>, end: Option<End>) -> Vec<u8> {
    json(&JournalEntry {
        version: VERSION,
        at: Timestamp::now(),
        events,
        end,
    })
}

fn json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("a journal has only text keys")
}

pub(super) fn nonce() -> String {
    let random = Sha256::random().unwrap_or_else(|_| Sha256::of(fastrand::u64(..).to_le_bytes()));
    random.to_string()[..16].to_owned()
}

fn who() -> String {
    let user = User::from_uid(Uid::current())
        .ok()
        .flatten()
        .map(|user| user.name);
    let user = user
        .or_else(|| std::env::var("USER").ok())
        .unwrap_or_default();
    format!("{user}@{}", gethostname().unwrap_or_default().display())
}

fn workflow(context: &WorkflowContext) -> Option<Workflow> {
    Some(Workflow {
        repository: context.repository.clone()?,
        run_id: context.run_id?,
        attempt: context.run_attempt.unwrap_or(1),
    })
}
