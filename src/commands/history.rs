//! `history`: what was applied on a stack, when, and with which artifacts.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::flags::{ProjectFlags, StackFlags, StackWork};
use crate::config::Stack;
use crate::deploy::schedule::{self, OnFailure};
use crate::deploy::{RunContext, StackContext};
use crate::digest::Sha256;
use crate::error::Result;
use crate::name::Name;
use crate::records::entry::{HistoryEntry, HistoryEvent};
use crate::records::release::{ReleaseState, Standing, Standings};
use crate::records::release_log::ReleaseEntry;
use crate::records::stored_artifact::ArtifactRole;
use crate::{text, ui};

/// A row of the table names this many artifacts; `--json` has them all.
const NAMED: usize = 6;

#[derive(clap::Args)]
pub struct HistoryArgs {
    /// How many applies to list for each stack, newest first
    #[arg(long, value_name = "NUMBER", default_value = "20")]
    limit: NonZeroUsize,
    /// List what was live at this time, such as 2027-01-31T14:00Z. Without an offset, it is in UTC
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Timestamp>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    stack: StackFlags,
}

fn time(text: &str) -> Result<Timestamp, String> {
    let in_utc = |_error| TimeZone::UTC.to_timestamp(text.parse()?);
    let time = text.parse().or_else(in_utc);
    time.map_err(|_error| "write a time such as 2027-01-31T14:00Z or 2027-01-31T09:00-05:00".into())
}

#[derive(Serialize)]
struct ApplyRow {
    stack: Name,
    time: Timestamp,
    /// `applied`, `unhealthy`, `failed`, `verified`, `unfinished` or `rolled_back`.
    outcome: &'static str,
    /// None for a rollback that only moved aliases.
    plan_id: Option<Sha256>,
    commit: Option<String>,
    checkout: Option<String>,
    pr: Option<u64>,
    pulls: Vec<u64>,
    actor: Option<String>,
    approved_by: Vec<String>,
    uncommitted: bool,
    unmerged: bool,
    run_url: Option<String>,
    artifacts: BTreeMap<Name, DeployedRow>,
}

#[derive(Serialize)]
struct DeployedRow {
    sha256: Sha256,
    key: Option<String>,
    image_uri: Option<String>,
    changed: bool,
    pinned: bool,
}

pub async fn run(args: HistoryArgs) -> Result<()> {
    let project = args.project.load()?;
    let stacks = args.stack.reachable(&project, StackWork::Plan).await?;
    let run = RunContext::without_github(project);
    let read = async |stack| rows_of(&run, stack, &args).await.into();
    let mut results = schedule::each_stack(&stacks, OnFailure::Continue, read).await;
    let applies = stacks
        .iter()
        .filter_map(|stack| results.outputs.remove(&stack.name));
    let applies: Vec<ApplyRow> = applies.flatten().collect();
    results.finish(|failed| format!("{} could not be read", text::count(failed, "stack")))?;
    if args.json {
        return ui::print_json(&BTreeMap::from([("history", applies)]));
    }
    if applies.is_empty() {
        ui::note(match args.at {
            Some(time) => format!("Nothing had been applied through lambdaseal at {time}"),
            None => "Nothing has been applied through lambdaseal yet".into(),
        });
    } else {
        let header = [
            "stack", "time", "outcome", "plan", "commit", "pr", "by", "code",
        ];
        ui::print_table(
            &header,
            &applies
                .iter()
                .map(|apply| apply.row(args.at.is_some()))
                .collect::<Vec<_>>(),
        );
    }
    Ok(())
}

/// The stack's last applies and the rollbacks of its aliases since the oldest of those, newest first.
async fn rows_of(run: &RunContext, stack: &Stack, args: &HistoryArgs) -> Result<Vec<ApplyRow>> {
    let cx = StackContext::open(run, stack).await?;
    let mut rows = applies_of(&cx, args).await?;
    let Some(oldest) = rows.last().map(|apply| apply.time) else {
        return Ok(rows);
    };
    let mut has_served = args.at.is_none();
    for number in (1..=cx.releases.position()).rev() {
        let entry = cx.releases.entry(number).await?;
        if args
            .at
            .is_some_and(|at| entry.time.as_second() > at.as_second())
        {
            continue;
        }
        // What was live is what the aliases served, where that is not what Terraform was given.
        if !std::mem::replace(&mut has_served, true) {
            rows.iter_mut()
                .filter(|row| row.went_live())
                .for_each(|row| row.show_served(&entry.standings));
        }
        if entry.time < oldest {
            break;
        }
        rows.extend(ApplyRow::of_rollback(&stack.name, entry));
    }
    rows.sort_by_key(|row| std::cmp::Reverse(row.time));
    rows.truncate(if args.at.is_some() {
        usize::MAX
    } else {
        args.limit.get()
    });
    Ok(rows)
}

/// The stack's last applies, newest first. With `--at`, they go back from that time to the last one
/// that ended well.
async fn applies_of(cx: &StackContext<'_>, args: &HistoryArgs) -> Result<Vec<ApplyRow>> {
    let (history, stack) = (&cx.history, cx.stack);
    let end = match args.at {
        Some(time) => history.position_at(time).await?,
        None => history.position(),
    };
    // An apply has an entry for its start and one for its end, and other runs leave entries too.
    let mut length = args.limit.get().saturating_mul(2);
    loop {
        let from = end.saturating_sub(length);
        let entries = without_ended_starts(history.between(from, end).await?).into_iter();
        let mut applies: Vec<ApplyRow> = entries
            .rev()
            .filter_map(|entry| ApplyRow::new(&stack.name, entry))
            .collect();
        let wanted = match args.at {
            Some(_) => applies
                .iter()
                .position(ApplyRow::went_live)
                .map_or(usize::MAX, |live| live + 1),
            None => args.limit.get(),
        };
        if applies.len() >= wanted || from == 0 {
            applies.truncate(wanted);
            return Ok(applies);
        }
        length = length.saturating_mul(2);
    }
}

/// Puts each end of an apply in the place of its start, so that one that was written late is in order.
fn without_ended_starts(entries: Vec<HistoryEntry>) -> Vec<HistoryEntry> {
    let mut kept: Vec<HistoryEntry> = Vec::new();
    for entry in entries {
        let ends = entry.event.is_end();
        let is_its_start = |start: &&mut HistoryEntry| {
            ends && start.event == HistoryEvent::Started && start.plan_id == entry.plan_id
        };
        let reach = if entry.late { usize::MAX } else { 1 };
        match kept.iter_mut().rev().take(reach).find(is_its_start) {
            Some(start) => *start = entry,
            None if entry.late => {}
            None => kept.push(entry),
        }
    }
    kept
}

impl DeployedRow {
    /// The code that an alias serves. None if the function has no alias.
    fn served(standing: &Standing) -> Option<Self> {
        standing.alias.as_ref()?;
        Some(Self {
            sha256: standing.released_code()?,
            key: None,
            image_uri: None,
            changed: true,
            pinned: standing.state == ReleaseState::Pinned,
        })
    }
}

impl ApplyRow {
    /// None for a run that applied nothing.
    fn new(stack: &Name, entry: HistoryEntry) -> Option<Self> {
        if !entry.is_apply() {
            return None;
        }
        let used = entry
            .artifacts
            .into_iter()
            .filter(|(_, artifact)| artifact.role != ArtifactRole::Unused);
        let artifacts = used.map(|(name, artifact)| {
            let deployed = DeployedRow {
                sha256: artifact.sha256,
                key: artifact.key().map(str::to_owned),
                image_uri: artifact.image_uri().map(str::to_owned),
                changed: artifact.role == ArtifactRole::Deployed,
                pinned: artifact.pinned,
            };
            (name, deployed)
        });
        Some(Self {
            stack: stack.clone(),
            time: entry.time,
            outcome: entry.event.outcome(),
            plan_id: Some(entry.plan_id?),
            commit: entry.commit,
            checkout: entry.checkout,
            pr: entry.pull,
            pulls: entry.audit.pulls,
            actor: entry.actor,
            approved_by: entry.audit.approved_by,
            uncommitted: entry.audit.uncommitted,
            unmerged: entry.audit.unmerged,
            run_url: entry.run_url,
            artifacts: artifacts.collect(),
        })
    }

    /// None for an entry of the release log that is no rollback's.
    fn of_rollback(stack: &Name, entry: ReleaseEntry) -> Option<Self> {
        let moved = entry.rolled_back.iter().filter_map(|name| {
            Some((
                name.clone(),
                DeployedRow::served(entry.standings.get(name)?)?,
            ))
        });
        let artifacts: BTreeMap<Name, DeployedRow> = moved.collect();
        (!artifacts.is_empty()).then(|| Self {
            stack: stack.clone(),
            time: entry.time,
            outcome: "rolled_back",
            plan_id: None,
            commit: None,
            checkout: None,
            pr: None,
            pulls: Vec::new(),
            actor: entry.actor,
            approved_by: Vec::new(),
            uncommitted: false,
            unmerged: false,
            run_url: entry.run_url,
            artifacts,
        })
    }

    fn show_served(&mut self, standings: &Standings) {
        for (name, deployed) in &mut self.artifacts {
            let served = standings.get(name).and_then(DeployedRow::served);
            if let Some(served) = served.filter(|served| served.sha256 != deployed.sha256) {
                *deployed = served;
            }
        }
    }

    fn went_live(&self) -> bool {
        matches!(self.outcome, "applied" | "unhealthy" | "verified")
    }

    /// With `all`, it names the code that the apply left alone too.
    fn row(&self, all: bool) -> Vec<String> {
        let changed = self
            .artifacts
            .iter()
            .filter(|(_, artifact)| all || artifact.changed);
        let mut code: Vec<String> = changed
            .map(|(name, artifact)| {
                let hash = artifact.sha256.short();
                format!(
                    "{name}={hash}{}",
                    if artifact.pinned { " (pinned)" } else { "" }
                )
            })
            .collect();
        if code.len() > NAMED && !all {
            let more = code.split_off(NAMED).len();
            code.push(format!("{more} more"));
        }
        let commit = self.checkout.as_ref().or(self.commit.as_ref());
        let mut commit = commit.map(|id| format!("{id:.7}")).unwrap_or_default();
        commit.extend(self.uncommitted.then_some(" (uncommitted)"));
        commit.extend(self.unmerged.then_some(" (unmerged)"));
        let pulls = if self.pulls.is_empty() {
            self.pr.as_slice()
        } else {
            &self.pulls
        };
        let pulls: Vec<String> = pulls.iter().map(|number| format!("#{number}")).collect();
        let approvers = self
            .approved_by
            .iter()
            .map(|login| format!("approved by {login}"));
        let people: Vec<String> = self.actor.iter().cloned().chain(approvers).collect();
        vec![
            self.stack.to_string(),
            format!("{:.0}", self.time),
            self.outcome.to_owned(),
            self.plan_id.map(|id| id.short()).unwrap_or_default(),
            commit,
            pulls.join(" "),
            people.join(", "),
            code.join(", "),
        ]
    }
}
