//! `history`: what was applied on a stack, when, and with which artifacts.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use jiff::Timestamp;
use serde::Serialize;

use super::flags::{ProjectFlags, StackFlags, Work};
use crate::config::Stack;
use crate::deploy::schedule::{self, OnFailure};
use crate::deploy::{RunContext, StackContext};
use crate::digest::Sha256;
use crate::error::Result;
use crate::name::Name;
use crate::records::entry::{Event, HistoryEntry};
use crate::records::stored_artifact::Role;
use crate::{text, ui};

/// A row of the table names this many artifacts; `--json` has them all.
const NAMED: usize = 6;

#[derive(clap::Args)]
pub struct Args {
    /// How many applies to list for each stack, newest first
    #[arg(long, value_name = "NUMBER", default_value = "20")]
    limit: NonZeroUsize,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    stack: StackFlags,
}

#[derive(Serialize)]
struct Apply {
    stack: Name,
    time: Timestamp,
    /// `applied`, `failed`, `verified`, or `unfinished`.
    outcome: &'static str,
    plan_id: Sha256,
    commit: Option<String>,
    pr: Option<u64>,
    actor: Option<String>,
    run_url: Option<String>,
    artifacts: BTreeMap<Name, Deployed>,
}

#[derive(Serialize)]
struct Deployed {
    sha256: Sha256,
    key: Option<String>,
    image_uri: Option<String>,
    changed: bool,
    pinned: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let project = args.project.load()?;
    let stacks = args.stack.reachable(&project, Work::Plan).await?;
    let run = RunContext::without_github(project);
    let read = async |stack| applies_of(&run, stack, args.limit.get()).await.into();
    let mut results = schedule::each_stack(&stacks, OnFailure::Continue, read).await;
    let applies = stacks
        .iter()
        .filter_map(|one| results.outputs.remove(&one.name));
    let applies: Vec<Apply> = applies.flatten().collect();
    results.finish(|failed| format!("{} could not be read", text::count(failed, "stack")))?;
    if args.json {
        return ui::print_json(&BTreeMap::from([("history", applies)]));
    }
    if applies.is_empty() {
        ui::note("Nothing has been applied through lambdaseal yet");
    } else {
        let header = ["stack", "time", "outcome", "plan", "commit", "pr", "code"];
        ui::print_table(&header, &applies.iter().map(Apply::row).collect::<Vec<_>>());
    }
    Ok(())
}

/// The stack's last applies, newest first.
async fn applies_of(run: &RunContext, stack: &Stack, limit: usize) -> Result<Vec<Apply>> {
    let history = StackContext::open(run, stack).await?.history;
    // An apply has an entry for its start and one for its end, and other runs leave entries too.
    let mut length = limit.saturating_mul(2);
    loop {
        let from = history.position().saturating_sub(length);
        let entries = without_ended_starts(history.since(from).await?).into_iter();
        let applies = entries
            .rev()
            .filter_map(|entry| Apply::new(&stack.name, entry));
        let applies: Vec<Apply> = applies.take(limit).collect();
        if applies.len() == limit || from == 0 {
            return Ok(applies);
        }
        length = length.saturating_mul(2);
    }
}

fn without_ended_starts(entries: Vec<HistoryEntry>) -> Vec<HistoryEntry> {
    let mut kept: Vec<HistoryEntry> = Vec::new();
    for entry in entries {
        let ends = matches!(entry.event, Event::Applied | Event::Failed);
        kept.pop_if(|last| ends && last.event == Event::Started && last.plan_id == entry.plan_id);
        kept.push(entry);
    }
    kept
}

impl Apply {
    /// None for a run that applied nothing.
    fn new(stack: &Name, entry: HistoryEntry) -> Option<Self> {
        let used = entry
            .artifacts
            .into_iter()
            .filter(|(_, one)| one.role != Role::Unused);
        let artifacts = used.map(|(name, one)| {
            let deployed = Deployed {
                sha256: one.sha256,
                key: one.key().map(str::to_owned),
                image_uri: one.image_uri().map(str::to_owned),
                changed: one.role == Role::Deployed,
                pinned: one.pinned,
            };
            (name, deployed)
        });
        Some(Self {
            stack: stack.clone(),
            time: entry.time,
            outcome: match entry.event {
                Event::Started => "unfinished",
                Event::Applied => "applied",
                Event::Failed => "failed",
                Event::Verified => "verified",
                Event::Unchanged | Event::Skipped => return None,
            },
            plan_id: entry.plan_id?,
            commit: entry.commit,
            pr: entry.pull,
            actor: entry.actor,
            run_url: entry.run_url,
            artifacts: artifacts.collect(),
        })
    }

    fn row(&self) -> Vec<String> {
        let changed = self.artifacts.iter().filter(|(_, one)| one.changed);
        let mut code: Vec<String> = changed
            .map(|(name, one)| {
                let hash = one.sha256.short();
                format!("{name}={hash}{}", if one.pinned { " (pinned)" } else { "" })
            })
            .collect();
        if code.len() > NAMED {
            let more = code.split_off(NAMED).len();
            code.push(format!("{more} more"));
        }
        vec![
            self.stack.to_string(),
            format!("{:.0}", self.time),
            self.outcome.to_owned(),
            self.plan_id.short(),
            self.commit
                .iter()
                .flat_map(|id| id.chars().take(7))
                .collect(),
            self.pr
                .map(|number| format!("#{number}"))
                .unwrap_or_default(),
            code.join(", "),
        ]
    }
}
