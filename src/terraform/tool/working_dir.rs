//! The folder in which Terraform itself runs. Under Terragrunt it is a copy in the cache.

use std::path::PathBuf;

use super::{SavedPlan, Terraform};
use crate::error::Result;
use crate::terraform::source::PlannedModules;

impl Terraform {
    /// For a stack that something else has initialised.
    pub async fn find_working_dir(&self) -> Result<PathBuf> {
        let info = self.terragrunt_info().await?;
        Ok(info.map_or(self.working_dir.clone(), |info| info.working_dir))
    }

    /// The configuration of a plan that this has just made.
    pub fn source_of(&self, saved: &SavedPlan) -> Result<PlannedModules> {
        PlannedModules::of_plan_file(saved.file(), &self.working_dir)
    }
}
