//! What is known about a stack's tool before `init` has run, such as its version.

use std::path::{Path, PathBuf};

use tokio::process::Command;

use super::program::{self, TerraformProgram};
use super::version::ToolVersion;
use super::{Terraform, process};
use crate::config::{Stack, Tool};
use crate::error::{Error, Result};
use crate::memo::Memo;
use crate::terraform::evaluate::ARTIFACTS_VARIABLE;

/// The files by which a version manager makes one program run different versions in different
/// folders.
const VERSION_FILES: [&str; 6] = [
    ".terraform-version",
    ".opentofu-version",
    ".terragrunt-version",
    ".tool-versions",
    "mise.toml",
    ".mise.toml",
];

impl Terraform {
    pub fn is_terragrunt(&self) -> bool {
        self.program.tool == Tool::Terragrunt
    }

    /// Whether the stack is given its artifacts in a variable. If not, it may read them from files.
    pub fn takes_artifacts(&self) -> bool {
        !self.is_terragrunt() && self.variables.has(ARTIFACTS_VARIABLE)
    }
}

/// Remembers what `--version` printed, by the program and the nearest folder with a version file.
#[derive(Default)]
pub struct ToolVersions(Memo<(PathBuf, Option<PathBuf>), String>);

impl ToolVersions {
    /// The version of the stack's tool. For Terragrunt, also those of the tools that it may run.
    pub async fn of(&self, stack: &Stack) -> Result<String> {
        let TerraformProgram { tool, path } = TerraformProgram::find(stack)?;
        let mut programs = vec![path];
        if tool == Tool::Terragrunt {
            let named = std::env::var("TG_TF_PATH").ok();
            let engines = named
                .as_deref()
                .map_or(vec!["tofu", "terraform"], |engine| vec![engine]);
            programs.extend(engines.into_iter().filter_map(program::locate));
        }
        let chooses = |dir: &&Path| VERSION_FILES.iter().any(|file| dir.join(file).exists());
        let folder = stack.dir.ancestors().find(chooses).map(Path::to_owned);
        let mut versions = Vec::new();
        for program in programs {
            let key = (program.clone(), folder.clone());
            versions.push(self.0.get(key, || version(&program, &stack.dir)).await?);
        }
        Ok(versions.join(", "))
    }
}

/// Such as `Terraform 1.15.5`.
async fn version(program: &Path, dir: &Path) -> Result<String> {
    let mut command = Command::new(program);
    command.arg("--version").current_dir(dir);
    // Otherwise Terraform asks the network for news of a later version.
    command.env("CHECKPOINT_DISABLE", "1");
    let mut lines = Vec::new();
    let ended = process::run(command, None, |line| lines.push(line)).await?;
    if !ended.succeeded() {
        let message = format!("`{}` did not give its version", program.display());
        return Err(Error::new(message));
    }
    Ok(match ToolVersion::parse(&lines.join("\n")) {
        Some(version) => version.to_string(),
        // Some builds call their version `latest`, and only their size tells them apart.
        None => format!("{} bytes", fs_err::metadata(program)?.len()),
    })
}
