//! The tools that a workflow must install, at the versions that the repository asks for.

use std::path::Path;

use super::Stack;
use super::stacks::Sources;
use super::tree::{self, Tree};
use crate::config::Tool;

#[derive(Default)]
pub struct Tools {
    pub terraform: Option<String>,
    pub tofu: Option<String>,
    pub terragrunt: Option<String>,
    pub pnpm: bool,
}

pub fn needed(tree: &Tree, sources: &Sources, stacks: &[Stack]) -> Tools {
    let mut files = tree.files_under(&tree.repository);
    let mut tools = Tools {
        pnpm: files.any(|file| tree::file_name(file) == "pnpm-lock.yaml"),
        ..Tools::default()
    };
    let (mut terraform, mut tofu, mut terragrunt) = (Vec::new(), Vec::new(), Vec::new());
    for stack in stacks {
        let dir = stack.dir.as_path();
        let required = sources.modules.get(dir).and_then(|module| {
            module
                .setting("terraform", "required_version")?
                .as_str()
                .and_then(range)
        });
        if stack.tool == Tool::Tofu || engine(tree, dir) == Tool::Tofu {
            tofu.push(pinned(tree, dir, "opentofu").or(required));
        } else {
            terraform.push(pinned(tree, dir, "terraform").or(required));
        }
        if stack.tool == Tool::Terragrunt {
            terragrunt.push(pinned(tree, dir, "terragrunt"));
        }
    }
    if stacks.is_empty() {
        terraform.push(None);
    }
    // The defaults are the versions that lambdaseal is tested with.
    let first = |wanted: Vec<Option<String>>, default: &str| {
        let is_used = !wanted.is_empty();
        is_used.then(|| {
            wanted
                .into_iter()
                .flatten()
                .next()
                .unwrap_or(default.into())
        })
    };
    tools.terraform = first(terraform, "1.15.5");
    tools.tofu = first(tofu, "1.11.5");
    tools.terragrunt = first(terragrunt, "1.0.6");
    tools
}

/// Terraform or OpenTofu, whether or not Terragrunt runs it.
pub fn engine(tree: &Tree, dir: &Path) -> Tool {
    let lock = tree::read(&dir.join(".terraform.lock.hcl")).unwrap_or_default();
    let is_tofu = lock.contains("registry.opentofu.org")
        || pinned(tree, dir, "opentofu").is_some()
        || tree
            .files_under(dir)
            .any(|file| tree::extension(file) == "tofu");
    if is_tofu { Tool::Tofu } else { Tool::Terraform }
}

/// The version in the nearest file of a version manager: tfenv, tenv, asdf or mise.
fn pinned(tree: &Tree, dir: &Path, tool: &str) -> Option<String> {
    tree.upward(dir).find_map(|folder| {
        let own = tree::read(&folder.join(format!(".{tool}-version"))).ok();
        let shared = tree::read(&folder.join(".tool-versions")).unwrap_or_default();
        let mut lines = shared.lines().map(str::split_whitespace);
        let listed = lines.find_map(|mut words| (words.next()? == tool).then(|| words.next())?);
        exact(own.as_deref().or(listed)?).map(str::to_owned)
    })
}

/// A constraint that sets an upper bound, in the syntax of the setup actions.
fn range(constraint: &str) -> Option<String> {
    match constraint.trim().strip_prefix("~>") {
        Some(lowest) => exact(lowest).map(|lowest| format!("~{lowest}")),
        None => exact(constraint.trim().trim_start_matches('=')).map(str::to_owned),
    }
}

fn exact(text: &str) -> Option<&str> {
    let version = text.trim().trim_start_matches('v');
    let numbers: Result<Vec<u32>, _> = version.split('.').map(str::parse).collect();
    (numbers.ok()?.len() == 3).then_some(version)
}
