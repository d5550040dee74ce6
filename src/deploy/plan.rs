//! Running the tool's `init` and `plan` with a set of artifacts.

use futures_util::future::join;

use super::StackContext;
use super::artifacts::handover::{self, Handover};
use crate::error::Result;
use crate::package::handoff;
use crate::records::record::seal::FullPlan;
use crate::records::roles;
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::terraform::source::Source;
use crate::terraform::tool::{PlanOptions, SavedPlan, Terraform};
use crate::ui;

/// A stack after `init`, with artifacts ready to be passed to it.
pub struct InitializedStack {
    pub terraform: Terraform,
    pub artifacts: StoredArtifacts,
    pub handover: Handover,
}

/// A saved plan, with the tool that made it. Each artifact has its role in that plan.
pub struct PlanOutcome {
    pub stack: InitializedStack,
    pub saved: SavedPlan,
    /// The configuration's text, as the plan file holds it.
    pub source: Option<Source>,
}

/// Whether a plan takes the state lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Locking {
    Lock,
    NoLock,
}

pub async fn init(cx: &StackContext<'_>, artifacts: StoredArtifacts) -> Result<InitializedStack> {
    init_while(cx, async { Ok(artifacts) }).await
}

/// Initialises the stack while `artifacts` are being built.
pub async fn init_while(
    cx: &StackContext<'_>,
    artifacts: impl Future<Output = Result<StoredArtifacts>>,
) -> Result<InitializedStack> {
    let mut terraform = Terraform::new(&cx.stack_to_plan())?;
    // Terragrunt reads the module inputs even to initialise.
    if terraform.is_terragrunt() {
        let mut stack = InitializedStack::new(cx, terraform, artifacts.await?).await?;
        init_tool(cx, &mut stack.terraform).await?;
        return Ok(stack);
    }
    let (artifacts, initialised) = join(artifacts, ui::held(init_tool(cx, &mut terraform))).await;
    let artifacts = artifacts?;
    initialised?;
    InitializedStack::new(cx, terraform, artifacts).await
}

async fn init_tool(cx: &StackContext<'_>, terraform: &mut Terraform) -> Result<()> {
    if cx.run.project.stacks.len() < 2 {
        return terraform.init().await;
    }
    let dir = handoff::make_dir(&cx.run.project, "providers")?;
    cx.run.providers.init(terraform, &dir).await
}

/// Initialises the stack and plans it.
pub async fn run(
    cx: &StackContext<'_>,
    artifacts: StoredArtifacts,
    locking: Locking,
) -> Result<PlanOutcome> {
    init(cx, artifacts).await?.plan(locking).await
}

impl InitializedStack {
    async fn new(
        cx: &StackContext<'_>,
        terraform: Terraform,
        mut artifacts: StoredArtifacts,
    ) -> Result<Self> {
        super::artifacts::hold_pins(cx, &mut artifacts).await?;
        let plain = stored_artifact::artifacts(&artifacts);
        Ok(Self {
            handover: handover::write(cx, plain, !terraform.takes_artifacts()).await?,
            terraform,
            artifacts,
        })
    }

    /// The same stack, ready to be planned with other artifacts.
    pub async fn with_artifacts(
        self,
        cx: &StackContext<'_>,
        artifacts: StoredArtifacts,
    ) -> Result<Self> {
        Self::new(cx, self.terraform, artifacts).await
    }

    pub fn options(&self, locking: Locking) -> PlanOptions {
        PlanOptions {
            artifacts_file: Some(self.handover.file.clone()),
            lock: locking == Locking::Lock,
            targets: Vec::new(),
        }
    }

    pub async fn plan(mut self, locking: Locking) -> Result<PlanOutcome> {
        let saved = self.terraform.plan(&self.options(locking)).await?;
        roles::assign(&saved.plan, &mut self.artifacts)?;
        Ok(PlanOutcome {
            source: Some(self.terraform.source_of(&saved)?),
            stack: self,
            saved,
        })
    }
}

impl PlanOutcome {
    pub fn full_plan(&self) -> FullPlan<'_> {
        FullPlan::of_saved(&self.saved, self.source.as_ref())
    }

    pub fn artifacts(&self) -> &StoredArtifacts {
        &self.stack.artifacts
    }
}
