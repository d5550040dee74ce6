//! The state that Terraform could not save: kept private, and pushed only where it is newer.

use std::io::Write as _;
use std::os::unix::fs::{OpenOptionsExt as _, PermissionsExt as _};
use std::path::Path;
use std::time::Duration;

use super::journal::{Journal, JournalStage, JournalWriter, JournalledRun, with_time_limit};
use crate::error::Result;
use crate::log::OrLog as _;
use crate::terraform::tool::{State, Terraform};
use crate::{text, ui};

pub const FILE: &str = "errored.tfstate";
const STATE_LIMIT: u64 = 1_000_000_000;
const LEASES_TO_WAIT: u32 = 3;

pub struct Rescued {
    pub state: State,
    pub place: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Push {
    Newer,
    /// The backend has the same serial or a later one.
    Superseded,
    /// It is the state of something else.
    Foreign,
    /// The backend has no lineage to compare, and no run on this stack can have left it.
    Stray,
}

impl Rescued {
    pub fn describe(&self, push: Push) -> String {
        let verdict = match push {
            Push::Newer => "is newer than the backend's",
            Push::Superseded => "is no newer than the backend's, so it is not pushed",
            Push::Foreign => "is of another lineage, so it is never pushed",
            Push::Stray => "is not from an apply of this stack, so it is never pushed",
        };
        format!("The unsaved state in {} {verdict}.", self.place)
    }
}

/// Decides whether a rescued state may be pushed to the backend. `apply` is the stack's last, if
/// that still needs repair.
pub fn judge(rescued: &State, current: Option<&State>, apply: Option<&JournalledRun>) -> Push {
    match current {
        Some(current) if current.lineage != rescued.lineage => Push::Foreign,
        Some(current) if current.serial >= rescued.serial => Push::Superseded,
        None if !apply.is_some_and(|run| may_have_left(run, rescued)) => Push::Stray,
        _ => Push::Newer,
    }
}

/// Whether this run may have written the state. Stacks that share a directory share its
/// `errored.tfstate` too.
fn may_have_left(run: &JournalledRun, state: &State) -> bool {
    let journalled = |address| run.reached(address, JournalStage::Completed)?.id.as_deref();
    let mut ids = state
        .instances
        .iter()
        .filter_map(|instance| journalled(&instance.address).zip(instance.text("id")));
    !run.ended_in_order() && ids.all(|(theirs, ours)| theirs == ours)
}

/// Copies unsaved state to the store, and returns a plain statement of where it now is.
pub async fn save(
    journal: &Journal,
    writer: &JournalWriter,
    state: Vec<u8>,
    file: &Path,
) -> String {
    let on_disk = keep_private(file, &state).is_ok();
    let key = journal.key(writer.number, FILE);
    let upload = async {
        let mut pause = Duration::from_millis(500);
        while let Err(error) = journal.store.put_bytes(&key, state.clone()).await {
            ui::note(format!(
                "Still trying to rescue the state: {}",
                error.one_line()
            ));
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(writer.lease.heartbeat());
        }
    };
    let limit = writer.lease.length() * LEASES_TO_WAIT;
    let (place, file_name) = (journal.store.locate(&key), file.display());
    match (with_time_limit(limit, upload).await, on_disk) {
        (Some(()), _) => {
            fs_err::remove_file(file).or_log("remove the rescued state's file");
            format!("Terraform could not save its state. It was rescued to {place}.")
        }
        (None, true) => format!(
            "The state could NOT be saved or rescued. Its only copy is {file_name}, which holds \
             secrets and is lost with this machine."
        ),
        (None, false) => "The state could NOT be saved or rescued, and is lost.".to_owned(),
    }
}

fn keep_private(file: &Path, state: &[u8]) -> std::io::Result<()> {
    if file.exists() {
        std::fs::set_permissions(file, std::fs::Permissions::from_mode(0o600))?;
    }
    if std::fs::read(file).is_ok_and(|found| found == state) {
        return Ok(());
    }
    let mut options = std::fs::File::options();
    options.write(true).create(true).truncate(true).mode(0o600);
    options.open(file)?.write_all(state)
}

/// Looks for unsaved state: first a file in the working directory, then what the apply put in the
/// store.
pub async fn find(
    terraform: &Terraform,
    journal: &Journal,
    apply: Option<&JournalledRun>,
) -> Result<Option<Rescued>> {
    let file = terraform.errored_state_file();
    let (text, place) = if file.exists() {
        (text::read(&file, STATE_LIMIT)?, file.display().to_string())
    } else if let Some(key) = apply.map(|run| journal.key(run.number, FILE))
        && let Some(bytes) = journal.store.get(&key, STATE_LIMIT).await?
    {
        (text::decode(bytes), journal.store.locate(&key))
    } else {
        return Ok(None);
    };
    let state = State::parse(text).map_err(|error| {
        error
            .within(format!("cannot use {place}"))
            .help("move it away, and run this again")
    })?;
    Ok(Some(Rescued { state, place }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::journal::samples::apply;
    use super::super::journal::{End, JournalEvent};
    use super::*;
    use crate::terraform::tool::StepAction;

    fn state(lineage: &str, serial: u64) -> State {
        let vpc = json!({"mode": "managed", "type": "aws_vpc", "name": "v",
            "instances": [{"attributes": {"id": "vpc-1"}}]});
        let state = json!({"lineage": lineage, "serial": serial, "resources": [vpc]});
        State::parse(state.to_string()).unwrap()
    }

    #[test]
    fn only_newer_state_of_the_same_lineage_is_pushed() {
        let onto = |current| judge(&state("a", 5), Some(&current), None);
        assert_eq!(onto(state("a", 4)), Push::Newer);
        assert_eq!(onto(state("a", 5)), Push::Superseded);
        assert_eq!(onto(state("a", 6)), Push::Superseded);
        assert_eq!(onto(state("b", 1)), Push::Foreign);
    }

    #[test]
    fn an_empty_backend_takes_only_what_its_own_apply_left() {
        let made = |id: &str, end| {
            let mut run = apply(Some(end));
            run.entries[0].events.push(JournalEvent {
                address: "aws_vpc.v".into(),
                action: StepAction::Create,
                stage: JournalStage::Completed,
                id: Some(id.into()),
            });
            Some(run)
        };
        let after = |run: Option<JournalledRun>| judge(&state("a", 1), None, run.as_ref());
        assert_eq!(after(made("vpc-1", End::Interrupted)), Push::Newer);
        assert_eq!(after(made("vpc-2", End::Interrupted)), Push::Stray);
        assert_eq!(after(made("vpc-1", End::Failed)), Push::Stray);
        assert_eq!(after(None), Push::Stray);
    }
}
