//! Whether a run is dead, and whether a lock may be removed.

use std::time::Duration;

use jiff::Timestamp;

use super::journal::{End, JournalledRun, Runs};
use crate::terraform::tool::StateLock;

/// The commands that a repair runs, as a lock names them. The first is `import`.
const REPAIR_OPERATIONS: [&str; 4] = ["OperationTypeInvalid", "state-push", "state-rm", "untaint"];

/// What GitHub says of a run's attempt.
#[derive(Clone, Debug)]
pub enum WorkflowAttemptStatus {
    /// The run was not part of a workflow.
    None,
    Completed,
    Unfinished,
    /// With the reason why GitHub could not be asked.
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Life {
    Dead,
    /// Its lease has this long to run.
    Leased(Duration),
    /// GitHub says that its attempt has not completed.
    InWorkflow,
    Unproved(String),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unlock {
    /// A dead run's journal accounts for it.
    Accounted,
    /// The user named it.
    Named,
    HolderMayLive,
    Unaccounted,
    /// The user named another.
    OtherId,
}

pub fn silence(run: &JournalledRun, now: Timestamp) -> Duration {
    now.duration_since(run.last_heard)
        .try_into()
        .unwrap_or_default()
}

pub fn life(run: &JournalledRun, now: Timestamp, attempt: &WorkflowAttemptStatus) -> Life {
    let remaining = run.lease().remaining(silence(run, now));
    match (run.end(), attempt) {
        (Some(End::Sealed), _) => Life::Dead,
        (None, _) if !remaining.is_zero() => Life::Leased(remaining),
        (_, WorkflowAttemptStatus::None | WorkflowAttemptStatus::Completed) => Life::Dead,
        (_, WorkflowAttemptStatus::Unfinished) => Life::InWorkflow,
        (_, WorkflowAttemptStatus::Unknown(reason)) => Life::Unproved(reason.clone()),
    }
}

/// The run whose journal accounts for a lock.
pub fn holder<'a>(lock: &StateLock, runs: &'a Runs) -> Option<&'a JournalledRun> {
    runs.0.iter().rev().find(|run| accounts_for(run, lock))
}

/// Whether this run took the lock. Hosted runners share one `user@host`, so the time must fit as
/// closely as the journal allows.
fn accounts_for(run: &JournalledRun, lock: &StateLock) -> bool {
    let operation = if run.is_apply() {
        !run.ended_in_order() && lock.operation == "OperationTypeApply"
    } else {
        REPAIR_OPERATIONS.contains(&&*lock.operation)
    };
    let own = || {
        run.entries
            .iter()
            .filter(|entry| entry.end != Some(End::Sealed))
    };
    // Terraform has its lock before it touches a resource, and takes none once it has ended.
    let bound = own().find(|entry| !entry.events.is_empty() || entry.end.is_some());
    let last = own()
        .next_back()
        .map_or(run.intent.started, |entry| entry.at);
    let latest = bound.map_or(last + run.lease().heartbeat() * 2, |entry| entry.at);
    let in_time = |created| (run.intent.started..=latest).contains(&created);
    operation && lock.who == run.intent.who && lock.created.is_some_and(in_time)
}

pub fn unlock(lock: &StateLock, holder: Option<&Life>, named: Option<&str>) -> Unlock {
    match (holder, named) {
        (Some(Life::Leased(_) | Life::InWorkflow), _) => Unlock::HolderMayLive,
        (_, Some(id)) if id != lock.id => Unlock::OtherId,
        (Some(Life::Dead), _) => Unlock::Accounted,
        (_, Some(_)) => Unlock::Named,
        (Some(Life::Unproved(_)), None) => Unlock::HolderMayLive,
        (None, None) => Unlock::Unaccounted,
    }
}

#[cfg(test)]
mod tests {
    use super::super::journal::samples::{apply, at, repair};
    use super::super::journal::{JournalEvent, JournalStage};
    use super::*;
    use crate::terraform::tool::StepAction;

    fn lock(who: &str, operation: &str, second: i64) -> StateLock {
        StateLock {
            id: "l1".into(),
            operation: operation.into(),
            who: who.into(),
            created: Some(at(second)),
        }
    }

    #[test]
    fn death_needs_the_lease_with_its_margin_and_githubs_word() {
        let run = apply(None);
        let leased = Life::Leased(Duration::from_secs(1));
        assert_eq!(
            life(&run, at(140), &WorkflowAttemptStatus::Completed),
            leased
        );
        assert_eq!(
            life(&run, at(141), &WorkflowAttemptStatus::Completed),
            Life::Dead
        );
        assert_eq!(
            life(&run, at(141), &WorkflowAttemptStatus::None),
            Life::Dead
        );
        assert_eq!(
            life(&run, at(9999), &WorkflowAttemptStatus::Unfinished),
            Life::InWorkflow
        );
        let unknown = WorkflowAttemptStatus::Unknown("no token".into());
        assert_eq!(
            life(&run, at(9999), &unknown),
            Life::Unproved("no token".into())
        );
        assert!(matches!(
            life(&run, at(-500), &WorkflowAttemptStatus::None),
            Life::Leased(_)
        ));
    }

    #[test]
    fn a_journal_accounts_only_for_a_lock_of_its_holder_operation_and_time() {
        let mut busy = apply(None);
        busy.entries[0].events.push(JournalEvent {
            address: "a.b".into(),
            action: StepAction::Create,
            stage: JournalStage::Started,
            id: None,
        });
        let (us, applying) = ("runner@vm", "OperationTypeApply");
        for (run, lock, accounted) in [
            (apply(None), lock(us, applying, 1), true),
            (apply(None), lock(us, applying, 40), true),
            (apply(None), lock(us, applying, 41), false),
            (apply(None), lock(us, applying, -1), false),
            (apply(None), lock("ann@laptop", applying, 1), false),
            (apply(None), lock(us, "OperationTypePlan", 1), false),
            (apply(Some(End::Failed)), lock(us, applying, 1), false),
            (apply(Some(End::Interrupted)), lock(us, applying, 21), false),
            (busy, lock(us, applying, 21), false),
            (repair(None), lock(us, "OperationTypeInvalid", 30), true),
            (repair(None), lock(us, applying, 1), false),
        ] {
            assert_eq!(
                accounts_for(&run, &lock),
                accounted,
                "{lock:?} {:?}",
                run.end()
            );
        }
    }

    #[test]
    fn naming_a_lock_never_takes_it_from_a_living_run() {
        let (leased, unproved) = (Life::Leased(Duration::MAX), Life::Unproved(String::new()));
        for (holder, named, expected) in [
            (Some(&Life::Dead), None, Unlock::Accounted),
            (Some(&Life::Dead), Some("l2"), Unlock::OtherId),
            (Some(&leased), Some("l1"), Unlock::HolderMayLive),
            (Some(&Life::InWorkflow), Some("l1"), Unlock::HolderMayLive),
            (Some(&unproved), None, Unlock::HolderMayLive),
            (Some(&unproved), Some("l1"), Unlock::Named),
            (None, None, Unlock::Unaccounted),
            (None, Some("l1"), Unlock::Named),
        ] {
            assert_eq!(unlock(&lock("", "", 0), holder, named), expected);
        }
    }
}
