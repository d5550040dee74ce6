//! `verify`: the gate alone, before the user's own `terraform apply`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::apply::GateFlags;
use super::deploy::Session;
use super::plan_outputs;
use crate::error::Result;
use crate::github::Context;
use crate::review::record::seal::Subject;
use crate::terraform::plan::Plan;
use crate::terraform::secrets::Secrets;
use crate::terraform::source::Source;

#[derive(clap::Args)]
pub struct Args {
    /// A saved plan file or its `show -json` form; `-` reads standard input
    plan: PathBuf,
    #[command(flatten)]
    gate: GateFlags,
}

pub async fn run(Args { plan: path, gate }: Args) -> Result<()> {
    let project = gate.project.load()?;
    let mut stacks = vec![gate.stack.select_one(&project)?];
    let context = Context::from_env()?;
    let plan = Plan::load(&path, &stacks[0]).await?;
    let source = Source::of_plan_file(&path);
    let subject = Subject {
        plan: &plan,
        secrets: &Secrets::of(&plan),
        source: source.as_ref(),
    };
    let request = gate.request(&project, &mut stacks).await?;
    let mut session = Session::open(&project, &stacks[0], &context).await?;
    let verified = session.verify(subject, &request).await;
    if let Some(output) = verified.output {
        let outputs = BTreeMap::from([(stacks[0].name.clone(), output)]);
        plan_outputs::publish(&outputs, 1, gate.json)?;
    }
    verified.result
}
