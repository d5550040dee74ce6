//! The tools that a workflow must install, at the versions that the repository asks for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::found::FoundStack;
use super::tree::{self, RepositoryFiles};
use super::versions;
use crate::config::Tool;
use crate::terraform::config::Module;
use crate::terraform::tool::ToolVersion;

/// A tool's name among version managers, and the releases to choose from. The first is the one
/// that lambdaseal is tested with, and the others end the older lines.
type Releases = (&'static str, &'static [&'static str], Tool);

const TERRAFORM: Releases = (
    "terraform",
    &[
        "1.15.5", "1.14.3", "1.13.5", "1.12.2", "1.11.4", "1.10.5", "1.9.8", "1.8.5", "1.7.5",
        "1.6.6", "1.5.7",
    ],
    Tool::Terraform,
);
const TOFU: Releases = ("opentofu", &["1.11.5", "1.10.6", "1.9.1"], Tool::Tofu);
const TERRAGRUNT: Releases = ("terragrunt", &["1.0.6"], Tool::Terragrunt);

pub struct Tools {
    pub terraform: Option<String>,
    pub tofu: Option<String>,
    pub terragrunt: Option<String>,
    /// The commands that install the package managers whose lock files are there.
    pub package_managers: Vec<&'static str>,
    pub lfs: bool,
    pub submodules: bool,
}

/// Each lock file, with the command that gives a runner its package manager. With pnpm and Yarn, a
/// `packageManager` in `package.json` still chooses the version. Node 25 and later have no corepack.
const PACKAGE_MANAGERS: [(&[&str], &str); 3] = [
    (
        &["yarn.lock"],
        "npm install --global --force corepack@0.34.0 && corepack install --global yarn@1.22.22",
    ),
    // corepack has a `pnpm` too, which would take the newest version.
    (
        &["pnpm-lock.yaml"],
        "npm install --global --force pnpm@10.33.0",
    ),
    (&["bun.lock", "bun.lockb"], "npm install --global bun@1.5.0"),
];

impl Tools {
    /// Whether the versions in use can take a resource out of the state and not destroy it.
    pub fn has_removed_blocks(&self) -> bool {
        let mut first_with_them =
            [(&self.terraform, [1, 7, 0]), (&self.tofu, [1, 10, 0])].into_iter();
        first_with_them.all(|(wanted, first)| {
            wanted
                .as_ref()
                .is_none_or(|release| versions::reaches(release, first))
        })
    }
}

pub fn needed(
    tree: &RepositoryFiles,
    modules: &BTreeMap<PathBuf, Module>,
    stacks: &[FoundStack],
    notes: &mut Vec<String>,
) -> Tools {
    let uses_tofu =
        |stack: &&FoundStack| stack.tool == Tool::Tofu || engine(tree, &stack.dir) == Tool::Tofu;
    let (tofu, terraform): (Vec<_>, Vec<_>) = stacks.iter().partition(uses_tofu);
    let units = stacks.iter().filter(|stack| stack.tool == Tool::Terragrunt);
    let mut version = |tool, users: &[&FoundStack]| version(tree, modules, tool, users, notes);
    let has_any = |names: &[&str]| {
        let mut files = tree.files_under(&tree.repository);
        files.any(|file| names.contains(&tree::file_name(file)))
    };
    let managers = PACKAGE_MANAGERS.iter().filter(|(locks, _)| has_any(locks));
    Tools {
        terraform: (stacks.is_empty() || !terraform.is_empty())
            .then(|| version(TERRAFORM, &terraform)),
        tofu: (!tofu.is_empty()).then(|| version(TOFU, &tofu)),
        terragrunt: Some(units.collect::<Vec<_>>())
            .filter(|units| !units.is_empty())
            .map(|units| version(TERRAGRUNT, &units)),
        package_managers: managers.map(|(_, command)| *command).collect(),
        lfs: crate::init::git::uses_lfs(&tree.repository),
        submodules: tree.repository.join(".gitmodules").is_file(),
    }
}

/// The version of a tool to install. A job installs only one, so the first stack that asks for a
/// version decides.
fn version(
    tree: &RepositoryFiles,
    modules: &BTreeMap<PathBuf, Module>,
    (tool, releases, kind): Releases,
    users: &[&FoundStack],
    notes: &mut Vec<String>,
) -> String {
    let default = releases[0];
    let mut wanted: Vec<String> = Vec::new();
    for FoundStack { dir, .. } in users {
        let pinned = pinned(tree, dir, tool).and_then(|(file, text)| {
            let version = versions::exact(&text).map(str::to_owned);
            let note = format!(
                "`{}` gives no exact version of {tool}: check the one in the workflows",
                tree.show(&file)
            );
            notes.extend((version.is_none() && !notes.contains(&note)).then_some(note));
            version
        });
        let module = if tool == TERRAGRUNT.0 {
            None
        } else {
            modules.get(dir)
        };
        let required =
            module.and_then(|module| module.setting("terraform", "required_version")?.as_str());
        let version = pinned.or_else(|| versions::choose(required?, releases));
        wanted.extend(version.filter(|version| !wanted.contains(version)));
    }
    if wanted.len() > 1 {
        notes.push(format!(
            "the stacks ask for {tool} `{}`, and the workflows install only the first",
            wanted.join("`, `")
        ));
    }
    let chosen = wanted.into_iter().next().unwrap_or(default.into());
    let oldest = ToolVersion::oldest(kind).number;
    let first = [oldest.major, oldest.minor, oldest.patch].map(|number| number as u32);
    if versions::reaches(&chosen, first) {
        return chosen;
    }
    notes.push(format!(
        "the stacks ask for {tool} `{chosen}`, but lambdaseal needs {oldest} or later, so the workflows install {default}: ask for that too"
    ));
    default.into()
}

/// Terraform or OpenTofu, whether or not Terragrunt runs it.
pub fn engine(tree: &RepositoryFiles, dir: &Path) -> Tool {
    let lock = tree::read(&dir.join(".terraform.lock.hcl")).unwrap_or_default();
    let is_tofu = lock.contains("registry.opentofu.org")
        || pinned(tree, dir, TOFU.0).is_some()
        || tree
            .files_under(dir)
            .any(|file| tree::language(file) == "tofu");
    if is_tofu { Tool::Tofu } else { Tool::Terraform }
}

/// The nearest file of a version manager (tfenv, tenv, asdf or mise), and what it asks for.
fn pinned(tree: &RepositoryFiles, dir: &Path, tool: &str) -> Option<(PathBuf, String)> {
    let asks = |file: PathBuf, start: &[&str]| {
        let text = tree::read(&file).ok()?;
        let version = text.lines().find_map(|line| {
            let words: Vec<&str> = line.split('#').next()?.split_whitespace().collect();
            words
                .strip_prefix(start)?
                .first()
                .map(|word| word.to_string())
        })?;
        Some((file, version))
    };
    tree.upward(dir).find_map(|folder| {
        asks(folder.join(format!(".{tool}-version")), &[])
            .or_else(|| asks(folder.join(".tool-versions"), &[tool]))
    })
}
