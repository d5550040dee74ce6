//! Running the tool's `init` and `plan` with a set of artifacts.

use futures_util::future::join;

use super::handover::{self, Handover};
use super::plan_source::PlanSource;
use super::{StackContext, artifacts};
use crate::error::Result;
use crate::package::handoff;
use crate::records::record::FullPlan;
use crate::records::roles;
use crate::records::stored_artifact::{self, StoredArtifacts};
use crate::terraform::source::PlannedModules;
use crate::terraform::tool::{PlanOptions, SavedPlan, Terraform};
use crate::ui;

/// A stack after `init`, with artifacts ready to be passed to it.
pub struct InitializedStack {
    pub terraform: Terraform,
    pub artifacts: StoredArtifacts,
    pub handover: Handover,
    pub source: PlanSource,
}

/// A saved plan, with the tool that made it. Each artifact has its role in that plan.
pub struct PlanOutcome {
    pub stack: InitializedStack,
    pub saved: SavedPlan,
    /// The configuration's text, as the plan file holds it.
    pub source: PlannedModules,
}

/// A plan, and what it was made with.
#[derive(Clone, Copy)]
pub struct MadePlan<'a> {
    pub full_plan: FullPlan<'a>,
    pub artifacts: &'a StoredArtifacts,
    pub source: &'a PlanSource,
}

/// Whether a plan takes the state lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Locking {
    Lock,
    NoLock,
}

pub async fn init(
    cx: &StackContext<'_>,
    source: &PlanSource,
    artifacts: StoredArtifacts,
) -> Result<InitializedStack> {
    init_while(cx, source, async { Ok(artifacts) }).await
}

/// Initialises the stack while `artifacts` are being built.
pub async fn init_while(
    cx: &StackContext<'_>,
    source: &PlanSource,
    artifacts: impl Future<Output = Result<StoredArtifacts>>,
) -> Result<InitializedStack> {
    let mut terraform = Terraform::new(&source.stack)?;
    // Terragrunt reads the module inputs even to initialise.
    if terraform.is_terragrunt() {
        let mut stack =
            InitializedStack::new(cx, source.clone(), terraform, artifacts.await?).await?;
        init_tool(cx, &mut stack.terraform).await?;
        return Ok(stack);
    }
    let (artifacts, initialised) = join(artifacts, ui::held(init_tool(cx, &mut terraform))).await;
    let artifacts = artifacts?;
    initialised?;
    InitializedStack::new(cx, source.clone(), terraform, artifacts).await
}

/// Names a folder of providers that outlives the run.
const PROVIDER_CACHE: &str = "LAMBDASEAL_PROVIDER_CACHE";

async fn init_tool(cx: &StackContext<'_>, terraform: &mut Terraform) -> Result<()> {
    let dir = match std::env::var_os(PROVIDER_CACHE).filter(|dir| !dir.is_empty()) {
        Some(dir) => {
            fs_err::create_dir_all(&dir)?;
            fs_err::canonicalize(dir)?
        }
        None if cx.run.project.stacks.len() < 2 => return terraform.init().await,
        None => handoff::make_dir(&cx.run.project, "providers")?,
    };
    cx.run.known.providers.init(terraform, &dir).await
}

/// Initialises the stack and plans it.
pub async fn run(
    cx: &StackContext<'_>,
    source: &PlanSource,
    artifacts: StoredArtifacts,
    locking: Locking,
) -> Result<PlanOutcome> {
    init(cx, source, artifacts).await?.plan(locking).await
}

impl InitializedStack {
    async fn new(
        cx: &StackContext<'_>,
        source: PlanSource,
        terraform: Terraform,
        mut artifacts: StoredArtifacts,
    ) -> Result<Self> {
        if !source.is_rollback {
            artifacts::hold_pins(cx, &mut artifacts).await?;
        }
        artifacts::place_in_regions(cx, &mut artifacts, source.is_rollback).await?;
        let plain = stored_artifact::artifacts(&artifacts);
        let (shared, reads_shared) = (&cx.run.known.shared_files, !terraform.takes_artifacts());
        Ok(Self {
            handover: handover::write(shared, &cx.run.project, cx.stack, plain, reads_shared)
                .await?,
            source,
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
        Self::new(cx, self.source, self.terraform, artifacts).await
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
            source: self.terraform.source_of(&saved)?,
            stack: self,
            saved,
        })
    }
}

impl PlanOutcome {
    pub fn full_plan(&self) -> FullPlan<'_> {
        FullPlan {
            plan: &self.saved.plan,
            secrets: &self.saved.secrets,
            source: Some(&self.source),
        }
    }

    pub fn subject(&self) -> MadePlan<'_> {
        MadePlan {
            full_plan: self.full_plan(),
            artifacts: self.artifacts(),
            source: &self.stack.source,
        }
    }

    pub fn artifacts(&self) -> &StoredArtifacts {
        &self.stack.artifacts
    }
}
