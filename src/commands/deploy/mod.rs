//! The steps that `plan`, `comment`, `verify`, `apply` and `drift` share, on one stack at a time.

mod admit;
mod checkout;
mod execute;
mod follow_up;
mod lookup;
mod other_stacks;
mod pin;
mod propose;
mod push;
mod refusal;
mod verify;

pub use admit::Request;
pub use checkout::{Checkout, handed_on};
pub use execute::Applied;
pub use lookup::stack_of_record;
pub use pin::Pin;
pub use propose::Occasion;

use std::path::PathBuf;

use crate::config::{Project, Stack};
use crate::error::Result;
use crate::github::Context;
use crate::package::handoff;
use crate::review::history::History;
use crate::review::stored_artifact::{self, StoredArtifacts};
use crate::store::Store;
use crate::terraform::tool::{PlanOptions, SavedPlan, Terraform};

pub struct Session<'a> {
    pub project: &'a Project,
    pub stack: &'a Stack,
    pub context: &'a Context,
    pub store: Store,
    pub history: History,
}

/// An initialised stack, with artifacts ready to be passed to it.
pub struct Workbench {
    pub terraform: Terraform,
    pub artifacts: StoredArtifacts,
    pub artifacts_file: PathBuf,
}

impl<'a> Session<'a> {
    pub async fn open(
        project: &'a Project,
        stack: &'a Stack,
        context: &'a Context,
    ) -> Result<Self> {
        if stack.storage.bucket.is_none() {
            handoff::make_dir(project, "store")?;
        }
        let store = Store::of(project, &stack.storage).await?;
        Ok(Self {
            history: History::open(&store, &stack.name).await?,
            project,
            stack,
            context,
            store,
        })
    }

    pub async fn init(&self, artifacts: StoredArtifacts) -> Result<Workbench> {
        let mut terraform = Terraform::new(self.stack)?;
        // First, because Terragrunt reads the module inputs even to initialise.
        let plain = stored_artifact::artifacts(&artifacts);
        let artifacts_file = handoff::write(self.project, Some(self.stack), &plain)?;
        terraform.init().await?;
        Ok(Workbench {
            terraform,
            artifacts,
            artifacts_file,
        })
    }
}

impl Workbench {
    pub fn options(&self) -> PlanOptions {
        PlanOptions {
            artifacts_file: Some(self.artifacts_file.clone()),
            lock: true,
            targets: Vec::new(),
        }
    }

    pub async fn plan(&self) -> Result<SavedPlan> {
        self.terraform.plan(&self.options()).await
    }
}
