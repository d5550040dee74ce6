//! Which program runs a stack, and where it is.

use std::path::{Path, PathBuf};

use crate::config::{Stack, Tool};
use crate::error::{Error, Result};
use crate::log::OrLog as _;
use crate::text;

const LOCK_FILE_LIMIT: u64 = 4_000_000;

#[derive(Clone, Debug)]
pub struct TerraformProgram {
    pub tool: Tool,
    pub path: PathBuf,
}

impl TerraformProgram {
    pub fn find(stack: &Stack) -> Result<Self> {
        let wanted = stack.tool.or_else(|| detect(&stack.dir));
        let candidates = wanted.map_or(vec![Tool::Terraform, Tool::Tofu], |tool| vec![tool]);
        let found = candidates.iter().find_map(|&tool| {
            let path = locate(command_name(tool))?;
            Some(Self { tool, path })
        });
        if let Some(Self { path, .. }) = &found {
            let why = match (stack.tool, wanted) {
                (Some(_), _) => "its settings name it",
                (None, Some(_)) => "its files ask for it",
                (None, None) => "it is the first that was found",
            };
            tracing::debug!("`{}` is run by {}: {why}", stack.name, path.display());
        }
        found.ok_or_else(|| {
            let names: Vec<_> = candidates.into_iter().map(command_name).collect();
            Error::new(format!("cannot run the stack `{}`", stack.name))
                .detail(format!("There is no `{}` on PATH.", names.join("` or `")))
                .help("install it in an earlier step, or choose another with `--tool`")
        })
    }

    pub fn name(&self) -> &'static str {
        command_name(self.tool)
    }
}

fn command_name(tool: Tool) -> &'static str {
    match tool {
        Tool::Terraform => "terraform",
        Tool::Tofu => "tofu",
        Tool::Terragrunt => "terragrunt",
    }
}

/// The tool that the directory's own files ask for, if they say.
fn detect(dir: &Path) -> Option<Tool> {
    let has = |file: &str| dir.join(file).is_file();
    let files = fs_err::read_dir(dir)
        .or_log("list the stack's files")
        .into_iter()
        .flatten()
        .flatten();
    let mut names = files.map(|file| file.file_name().to_string_lossy().into_owned());
    let locks = text::read(&dir.join(".terraform.lock.hcl"), LOCK_FILE_LIMIT);
    let locks = locks.or_log("read the provider locks").unwrap_or_default();
    if has("terragrunt.hcl") || has("terragrunt.hcl.json") {
        Some(Tool::Terragrunt)
    } else if has(".opentofu-version")
        || names.any(|name| name.ends_with(".tofu") || name.ends_with(".tofu.json"))
        || locks.contains("\"registry.opentofu.org/")
    {
        Some(Tool::Tofu)
    } else {
        None
    }
}

pub fn locate(name: &str) -> Option<PathBuf> {
    let path = which::which(name).ok()?;
    Some(behind_wrapper(&path).unwrap_or(path))
}

/// Finds the real program behind a setup action's wrapper script.
///
/// setup-terraform and setup-opentofu put a script in the program's place and rename it `*-bin`.
/// The script passes no signal on, changes exit codes, and copies all output to `$GITHUB_OUTPUT`.
pub fn behind_wrapper(path: &Path) -> Option<PathBuf> {
    let mut name = path.file_name()?.to_owned();
    name.push("-bin");
    Some(path.with_file_name(name)).filter(|real| real.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_of_a_stack_choose_its_tool() {
        let tofu_lock = "provider \"registry.opentofu.org/hashicorp/aws\" {}";
        for (file, content, tool) in [
            ("main.tf", "", None),
            ("terragrunt.hcl", "", Some(Tool::Terragrunt)),
            ("main.tofu", "", Some(Tool::Tofu)),
            (".opentofu-version", "1.11.5", Some(Tool::Tofu)),
            (".terraform.lock.hcl", tofu_lock, Some(Tool::Tofu)),
        ] {
            let dir = tempfile::tempdir().unwrap();
            std::fs::write(dir.path().join(file), content).unwrap();
            assert_eq!(detect(dir.path()), tool, "{file}");
        }
    }
}
