//! `apply`: plan each stack afresh, and apply it if every change was reviewed.

use std::collections::BTreeMap;

use super::deploy::{self, Applied, Checkout, Request, Session};
use super::flags::{ProjectFlags, StackFlags};
use super::plan_outputs;
use crate::config::{Project, Stack};
use crate::error::{Error, Result};
use crate::github::Context;
use crate::name::Name;
use crate::terraform::tool::cancel;
use crate::{text, ui};

#[derive(clap::Args)]
pub struct Args {
    /// Repair an interrupted apply first, as `recover --yes` does
    #[arg(long)]
    recover: bool,
    #[command(flatten)]
    gate: GateFlags,
}

/// What `apply` and `verify` have in common.
#[derive(clap::Args)]
pub struct GateFlags {
    /// The record to hold the plan to [default: the one on the merged pull request]
    #[arg(long, value_name = "ID")]
    plan_id: Option<String>,
    /// The pull request that was reviewed [default: the one that this run or commit belongs to]
    #[arg(long, value_name = "NUMBER")]
    pr: Option<u64>,
    /// Only say whether the gate passes
    #[arg(long)]
    dry_run: bool,
    /// Let a placeholder replace code that another pipeline has deployed
    #[arg(long)]
    overwrite_with_placeholder: bool,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub project: ProjectFlags,
    #[command(flatten)]
    pub stack: StackFlags,
}

impl GateFlags {
    /// Also narrows the stacks to the one that `--plan-id` is for.
    pub async fn request(&self, project: &Project, stacks: &mut Vec<Stack>) -> Result<Request> {
        let mut plan_id = None;
        if let Some(typed) = &self.plan_id {
            let (stack, id) = deploy::stack_of_record(project, stacks, typed).await?;
            (*stacks, plan_id) = (vec![stack.clone()], Some(id));
        }
        Ok(Request {
            plan_id,
            pr: self.pr,
            dry_run: self.dry_run,
            overwrite_with_placeholder: self.overwrite_with_placeholder,
            recover: false,
        })
    }
}

pub async fn run(Args { recover, gate }: Args) -> Result<()> {
    let project = gate.project.load()?;
    let mut stacks = gate.stack.select(&project)?;
    let context = Context::from_env()?;
    let request = Request {
        recover,
        ..gate.request(&project, &mut stacks).await?
    };
    let mut checkout = Checkout::default();
    let (mut outputs, mut errors) = (BTreeMap::new(), Vec::new());
    let mut stopped: Vec<&Name> = Vec::new();
    for stack in &stacks {
        let name = &stack.name;
        let blocker = stack.after.iter().find(|one| stopped.contains(one));
        if let Some(blocker) =
            blocker.or(stopped.first().copied().filter(|_| cancel::is_requested()))
        {
            ui::warn(format!(
                "`{name}` was not applied, because `{blocker}` was not"
            ));
            stopped.push(name);
            continue;
        }
        let Applied { output, result } = match Session::open(&project, stack, &context).await {
            Ok(mut session) => session.apply(&request, &mut checkout).await,
            Err(error) => error.into(),
        };
        outputs.extend(output.map(|output| (name.clone(), output)));
        if let Err(error) = result {
            stopped.push(name);
            errors.push(match stacks.len() {
                1 => error,
                _ => error.within(format!("`{name}` was not applied")),
            });
        }
    }
    if !outputs.is_empty() {
        plan_outputs::publish(&outputs, stacks.len(), gate.json)?;
    }
    Error::gather(errors, |failed| {
        format!("{} could not be applied", text::count(failed, "stack"))
    })
}
