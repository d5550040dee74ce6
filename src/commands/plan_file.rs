//! A plan that the user's own Terraform step made.

use std::path::Path;

use crate::config::Stack;
use crate::error::Result;
use crate::log::OrLog as _;
use crate::records::record::FullPlan;
use crate::terraform::plan::Plan;
use crate::terraform::secrets::{RemoteStateOutputs, Secrets};
use crate::terraform::source::PlannedModules;
use crate::terraform::tool::Terraform;

pub struct PlanFile {
    plan: Plan,
    secrets: Secrets,
    source: Option<PlannedModules>,
}

impl PlanFile {
    pub async fn load(path: &Path, stack: &Stack) -> Result<Self> {
        let plan = Plan::load(path, stack).await?;
        // Only the tool can tell which outputs of another stack are sensitive.
        let states = RemoteStateOutputs::then_and_now(&plan, path);
        let reads_others = !states.is_empty();
        let tool = reads_others.then(|| Terraform::new(stack).or_log("run the stack's tool"));
        let secrets = match tool.flatten() {
            Some(tool) => tool.secrets_of(&plan, states).await,
            None => Secrets::of(&plan, &states),
        };
        Ok(Self {
            secrets,
            source: PlannedModules::load(path, stack).await?,
            plan,
        })
    }

    pub fn full_plan(&self) -> FullPlan<'_> {
        FullPlan {
            plan: &self.plan,
            secrets: &self.secrets,
            source: self.source.as_ref(),
        }
    }
}
