//! `verify`: the gate alone, before the user's own `terraform apply`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::apply::GateFlags;
use super::plan_file::PlanFile;
use crate::deploy::{RunContext, StackContext, verify};
use crate::error::Result;
use crate::report;
use crate::report::apply::Applier;

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// A saved plan file or its `show -json` form; `-` reads standard input
    plan: PathBuf,
    #[command(flatten)]
    gate: GateFlags,
}

pub async fn run(VerifyArgs { plan: path, gate }: VerifyArgs) -> Result<()> {
    let project = gate.project.load()?;
    let mut stacks = vec![gate.work().give_role(gate.stack.select_one(&project)?)];
    let run = RunContext::new(project).await?;
    let file = PlanFile::load(&path, &stacks[0]).await?;
    let request = gate.request(&run.project, &mut stacks).await?;

    let cx = StackContext::open_to_write(&run, &stacks[0]).await?;
    let outcome = verify::run(&cx, &request, file.full_plan()).await?;
    let reported =
        report::apply::post(&cx, &outcome, Applier::UsersOwnStep(file.full_plan())).await;
    report::stale::after_apply(&cx, &outcome.stale).await;
    let output = reported
        .output
        .map(|output| (cx.stack.name.clone(), output));
    report::outputs::publish(&BTreeMap::from_iter(output), 1, gate.json)?;
    reported.result
}
