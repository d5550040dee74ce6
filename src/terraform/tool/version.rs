//! The tools' versions: the oldest that are supported, and what a version can do.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use semver::Version;

use super::{Terraform, program};
use crate::config::Tool;
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::ui;

/// A tool and its version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolVersion {
    pub tool: Tool,
    pub number: Version,
}

impl ToolVersion {
    /// The oldest that the tests run. docs/reference/configuration.md states them.
    pub fn oldest(tool: Tool) -> Self {
        let number = match tool {
            Tool::Terraform => Version::new(1, 5, 7),
            Tool::Tofu => Version::new(1, 9, 1),
            Tool::Terragrunt => Version::new(0, 79, 3),
        };
        Self { tool, number }
    }

    /// Reads a line such as `OpenTofu v1.9.1`. None for a build that has no number.
    pub fn parse(text: &str) -> Option<Self> {
        static LINE: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?m)^(Terraform|OpenTofu|terragrunt version) v?(\d+\.\d+\.\d+)";
            Regex::new(pattern).expect("a valid pattern")
        });
        let found = LINE.captures(text)?;
        let tool = match &found[1] {
            "Terraform" => Tool::Terraform,
            "OpenTofu" => Tool::Tofu,
            _ => Tool::Terragrunt,
        };
        let number = found[2].parse().or_log("read the tool's version")?;
        Some(Self { tool, number })
    }

    /// Says that the version is older than the oldest supported one, if it is.
    fn too_old(&self) -> Option<String> {
        let oldest = Self::oldest(self.tool);
        let why = || format!("{self} is older than {oldest}, the oldest that lambdaseal supports");
        (self.number < oldest.number).then(why)
    }

    /// Warns if the version is too old. It may well work, so it is not refused.
    pub(super) fn warn_if_too_old(&self) {
        if let Some(why) = self.too_old() {
            ui::warn(format!("{why}; upgrade it"));
        }
    }
}

impl std::fmt::Display for ToolVersion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = match self.tool {
            Tool::Terraform => "Terraform",
            Tool::Tofu => "OpenTofu",
            Tool::Terragrunt => "Terragrunt",
        };
        write!(f, "{name} {}", self.number)
    }
}

impl Terraform {
    /// Terraform or OpenTofu itself, also where Terragrunt runs the stack.
    pub(super) async fn engine_path(&self) -> Result<PathBuf> {
        Ok(match self.terragrunt_info().await? {
            Some(info) => program::locate(&info.terraform_binary)
                .unwrap_or_else(|| info.terraform_binary.into()),
            None => self.program.path.clone(),
        })
    }

    /// Asks Terraform or OpenTofu for its version, once. None if it does not say.
    pub(super) async fn engine_version(&self) -> Option<&ToolVersion> {
        let ask = async || {
            let path = self
                .engine_path()
                .await
                .or_log("find Terragrunt's engine")?;
            ToolVersion::parse(&self.ask(path, "--version").await?)
        };
        self.version.get_or_init(ask).await.as_ref()
    }

    /// Names the tool's age as the cause of a failure, if it is too old. Asking costs a process, so
    /// it is done only here; a plan's own output gives the version of a tool that works.
    pub(super) async fn blame_age(&self, error: Error) -> Error {
        let path = &self.program.path;
        let said = self.ask(path.clone(), "--version").await;
        let why = match said.as_deref().and_then(ToolVersion::parse) {
            Some(version) => version.too_old(),
            // Some builds call their version `latest`. Their help still shows what they lack.
            None if self.program.tool == Tool::Terragrunt => {
                let help = self.ask(path.clone(), "--help").await;
                let lacks_run = |help: &String| {
                    let mut lines = help.lines().map(str::trim_start);
                    help.contains("run-all") && !lines.any(|line| line.starts_with("run "))
                };
                let oldest = ToolVersion::oldest(Tool::Terragrunt);
                help.filter(lacks_run).map(|_| {
                    format!(
                        "This Terragrunt has no `run` command, so it is older than {oldest}, the \
                         oldest that lambdaseal supports"
                    )
                })
            }
            None => None,
        };
        match why {
            Some(why) => error
                .detail(why + ".")
                .help("upgrade it, and run this again"),
            None => error,
        }
    }

    async fn ask(&self, program: PathBuf, flag: &str) -> Option<String> {
        let mut command = self.command_of(&program);
        // Otherwise Terraform asks HashiCorp whether there is a newer one.
        command.arg(flag).env("CHECKPOINT_DISABLE", "1");
        let said = self.output(flag, command).await;
        said.or_log(format_args!("run `{} {flag}`", program.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_too_old_only_below_its_own_tools_oldest() {
        for (said, too_old) in [
            ("Terraform v1.5.7\non linux_amd64", Some(false)),
            ("Terraform 1.4.6", Some(true)),
            ("Terraform v1.16.0-beta1", Some(false)),
            ("Switching to it\nOpenTofu v1.8.0", Some(true)),
            ("terragrunt version v0.67.16", Some(true)),
            ("terragrunt version 1.0.6", Some(false)),
            ("terragrunt version latest", None),
        ] {
            let version = ToolVersion::parse(said);
            assert_eq!(
                version.map(|parsed| parsed.too_old().is_some()),
                too_old,
                "{said}"
            );
        }
    }
}
