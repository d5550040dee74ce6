//! A diagnosis in plain words, for the terminal, the step summary and the pull request.

use std::fmt::Write as _;

use serde_json::{Value, json};

use super::diagnosis::{ResourceDiagnosis, ResourceDoubt, ResourceStanding};
use super::journal::{End, JournalledRun};
use super::probe::import_block;
use super::verdict::{Life, Unlock};
use crate::terraform::secrets::Secrets;
use crate::terraform::tool::StateLock;
use crate::{markdown, text};

/// Leaves room for the plan in the same comment.
const ROWS_IN_MARKDOWN: usize = 60;

#[derive(Default)]
pub struct RecoveryReport {
    /// Sentences about the run, the lock and the state, and what was done to them.
    pub facts: Vec<String>,
    pub findings: Vec<ResourceDiagnosis>,
    pub secrets: Secrets,
    /// Something is left that `recover --yes`, or a person, must mend.
    pub unsettled: bool,
    pub next: String,
}

impl RecoveryReport {
    pub fn say(&mut self, fact: impl Into<String>) {
        self.facts.push(fact.into());
    }

    /// A row for each resource, with those that need attention first.
    fn rows(&self) -> Vec<(&str, &'static str, String)> {
        let mut findings: Vec<_> = self.findings.iter().collect();
        findings.sort_by_key(|found| {
            matches!(
                found.standing,
                ResourceStanding::Done | ResourceStanding::NotStarted
            )
        });
        let rows = findings.into_iter().map(|found| {
            let (status, note) = wording(&found.standing);
            (found.label.as_str(), status, self.secrets.scrub(&note))
        });
        rows.collect()
    }

    fn import_blocks(&self) -> String {
        let block = |found: &ResourceDiagnosis| {
            let id = match &found.standing {
                ResourceStanding::Foreign(id)
                | ResourceStanding::Unknown(ResourceDoubt::Unproved(id)) => id,
                ResourceStanding::Unknown(
                    ResourceDoubt::Nameless | ResourceDoubt::LookupFailed(_),
                ) => "FILL IN",
                _ => return None,
            };
            Some(import_block(&found.label, &self.secrets.scrub(id)))
        };
        let blocks: Vec<_> = self.findings.iter().filter_map(block).collect();
        blocks.join("\n")
    }

    pub fn text(&self) -> String {
        let mut text = self.facts.join("\n");
        let rows = self.rows();
        let width = rows.iter().map(|row| row.0.chars().count()).max();
        text.extend(width.map(|_| '\n'));
        for (address, status, note) in rows {
            let (width, colon) = (
                width.unwrap_or_default(),
                if note.is_empty() { "" } else { ": " },
            );
            let _ = write!(text, "\n  {address:width$}  {status}{colon}{note}");
        }
        let parts = [text, self.import_blocks(), self.next.clone()];
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        parts.join("\n\n")
    }

    pub fn markdown(&self) -> String {
        let mut text = markdown::fenced("text", &self.facts.join("\n"));
        let rows = self.rows();
        if !rows.is_empty() {
            text.push_str("\n| Resource | Status | |\n|---|---|---|\n");
        }
        for (address, status, note) in rows.iter().take(ROWS_IN_MARKDOWN) {
            let note = if note.is_empty() {
                String::new()
            } else {
                markdown::cell(note)
            };
            let _ = writeln!(text, "| {} | {status} | {note} |", markdown::cell(address));
        }
        if rows.len() > ROWS_IN_MARKDOWN {
            let rest = text::count(rows.len() - ROWS_IN_MARKDOWN, "more resource");
            let _ = writeln!(text, "\nThe run's log has {rest}.");
        }
        let blocks = self.import_blocks();
        if !blocks.is_empty() && rows.len() <= ROWS_IN_MARKDOWN {
            let _ = write!(text, "\n{}", markdown::fenced("hcl", &blocks));
        }
        format!("{text}\n{}\n", self.next)
    }

    pub fn json(&self) -> Value {
        let rows = self.rows().into_iter();
        let row =
            |(address, status, note)| json!({"address": address, "status": status, "note": note});
        let resources: Vec<_> = rows.map(row).collect();
        json!({"unsettled": self.unsettled, "facts": self.facts, "resources": resources})
    }
}

fn wording(standing: &ResourceStanding) -> (&'static str, String) {
    let (status, note) = match standing {
        ResourceStanding::Done => ("done", ""),
        ResourceStanding::NotStarted => ("not started", ""),
        ResourceStanding::Repeatable => ("begun", "the next apply does it again, which is safe"),
        ResourceStanding::Tainted => (
            "tainted",
            "the next apply destroys it and makes it again, unless you pass --untaint",
        ),
        ResourceStanding::Rescued => ("in the cloud but not in state", "the rescued state has it"),
        ResourceStanding::Orphan(id) => {
            return ("in the cloud but not in state", format!("id {id}"));
        }
        ResourceStanding::Adopted => ("adopted", "it was in the cloud but not in state"),
        ResourceStanding::Foreign(_) => (
            "not started",
            "something that this run did not make has its name",
        ),
        ResourceStanding::Pending => (
            "unknown",
            "it is looked for once what it belongs to is in state",
        ),
        ResourceStanding::Unknown(ResourceDoubt::Nameless) => (
            "unknown",
            "it may exist, and has no name to look for; a retry could make a duplicate",
        ),
        ResourceStanding::Unknown(ResourceDoubt::LookupFailed(reason)) => {
            return ("unknown", format!("it could not be looked for: {reason}"));
        }
        ResourceStanding::Unknown(ResourceDoubt::Unproved(_)) => (
            "unknown",
            "its name is taken, and nothing proves that this run took it",
        ),
        ResourceStanding::Unknown(ResourceDoubt::Reconfigured) => (
            "unknown",
            "this checkout no longer describes it; check out the run's commit",
        ),
        ResourceStanding::Unknown(ResourceDoubt::Beside) => (
            "unknown",
            "its replacement exists beside it, outside state; delete the new one",
        ),
    };
    (status, note.to_owned())
}

/// Who ran what, and how it ended.
pub fn describe(run: &JournalledRun) -> String {
    let intent = &run.intent;
    let what = intent.plan_id.map_or("A repair".to_owned(), |id| {
        format!("The apply of plan {}", id.short())
    });
    let workflow = intent.workflow.as_ref().map_or(String::new(), |workflow| {
        format!(
            ", in workflow run {} (attempt {})",
            workflow.run_id, workflow.attempt
        )
    });
    let commit = intent
        .commit
        .as_ref()
        .map_or(String::new(), |commit| format!(" at commit {commit:.7}"));
    let end = match run.end() {
        None => format!("has not ended, and was last heard at {:.0}", run.last_heard),
        Some(End::Succeeded) => "succeeded".to_owned(),
        Some(End::Failed) => "failed with an error".to_owned(),
        Some(End::Interrupted) => "was interrupted".to_owned(),
        Some(End::Sealed) => "died".to_owned(),
    };
    format!(
        "{what}{commit}, begun at {:.0} by {}{workflow}, {end}.",
        intent.started, intent.who
    )
}

pub fn describe_life(life: &Life) -> String {
    match life {
        Life::Dead => "That run is dead.".to_owned(),
        Life::Leased(left) => {
            format!(
                "That run may be alive: its lease has {}s to run.",
                left.as_secs() + 1
            )
        }
        Life::InWorkflow => {
            "That run may be alive: GitHub says that it has not completed.".to_owned()
        }
        Life::Unproved(reason) => format!("That run is not proved dead: {reason}."),
    }
}

pub fn describe_lock(lock: &StateLock, verdict: &Unlock) -> String {
    let verdict = match verdict {
        Unlock::Accounted => "It belongs to a run that is dead.",
        Unlock::Named => "You named it with --lock-id.",
        Unlock::HolderMayLive => "It belongs to a run that is not proved dead.",
        Unlock::Unaccounted => "No journal accounts for it, so its holder may be alive.",
        Unlock::OtherId => "That is not the lock that --lock-id names.",
    };
    format!("{}. {verdict}", lock.describe())
}
