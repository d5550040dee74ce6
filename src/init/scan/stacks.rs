//! Which folders are Terraform roots or Terragrunt units, and what runs them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::configuration::{ScannedModules, has_partial_backend};
use super::found::{FoundStack, unique_name};
use super::loaded::LoadedStack;
use super::scope::ScanScope;
use super::state;
use super::tree::RepositoryFiles;
use super::{environments, provider, tools, var_files};
use crate::config::{Project, Stack, Tool};
use crate::terraform::config::Module;

/// Folders that group stacks, and add nothing to their names.
const GROUPING: &[&str] = &[
    "deploy",
    "env",
    "environments",
    "envs",
    "infra",
    "infrastructure",
    "live",
    "stacks",
    "terraform",
    "terragrunt",
    "tf",
    "tofu",
];

/// The stacks: every Terragrunt unit, and every module that nothing calls. Where an existing config
/// has stacks in such a folder, they are taken as it has them.
pub fn find(
    tree: &RepositoryFiles,
    configurations: &ScannedModules,
    existing: Option<&Project>,
    notes: &mut Vec<String>,
) -> Vec<FoundStack> {
    let configured: &[Stack] = existing.map_or(&[], |project| &project.stacks);
    let dirs = configurations
        .units
        .keys()
        .chain(roots(tree, configurations));
    let dirs: BTreeSet<&PathBuf> = dirs.collect();
    let mut stacks: Vec<FoundStack> = Vec::new();
    for &dir in &dirs {
        let is_unit = configurations.units.contains_key(dir);
        let tool = if is_unit {
            Tool::Terragrunt
        } else {
            tools::engine(tree, dir)
        };
        let known = configured.iter().filter(|stack| stack.dir == *dir);
        let known: Vec<FoundStack> = known
            .map(|stack| FoundStack::configured(stack, tool))
            .collect();
        if !known.is_empty() {
            stacks.extend(known);
            continue;
        }
        let name = name_of(tree, dir);
        let root = FoundStack::new(unique_name(&name, |_| false), dir.clone(), tool);
        let found = if is_unit {
            vec![(None, root)]
        } else {
            var_files::stacks_of(tree, configurations, root)
        };
        for (environment, mut stack) in found {
            let wanted = match environment {
                Some(environment) if dirs.len() == 1 => environment,
                Some(environment) => format!("{}-{environment}", stack.name),
                None => name.clone(),
            };
            stack.name = unique_name(&wanted, |name| {
                stacks.iter().any(|other| other.name == *name)
                    || configured.iter().any(|other| other.name == *name)
            });
            stacks.push(stack);
        }
    }
    notes.extend(backend_notes(tree, configurations, &stacks));
    read_settings(tree, configurations, &mut stacks);
    // In one account, the job's own credentials serve every stack.
    let accounts: BTreeSet<&String> = stacks.iter().flat_map(|stack| &stack.account).collect();
    if accounts.len() < 2 {
        stacks.iter_mut().for_each(|stack| stack.account = None);
    }
    environments::chain(&mut stacks);
    stacks.sort_by_key(|stack| environments::stage_of(stack.name.as_str()));
    stacks
}

/// Fills in each stack's account, region and state, and puts it after those whose state it reads.
fn read_settings(
    tree: &RepositoryFiles,
    configurations: &ScannedModules,
    stacks: &mut [FoundStack],
) {
    let (mut own, mut read) = (Vec::new(), Vec::new());
    for stack in stacks.iter_mut() {
        // The scan for functions loads it again, and names the files that cannot be read.
        let loaded = LoadedStack::new(tree, configurations, stack, &mut Vec::new());
        let evaluator = loaded.evaluator();
        let top = ScanScope::top(&loaded, &evaluator);
        let backend = state::backend(tree, &top, stack);
        stack.state = backend.as_ref().and_then(state::location);
        (stack.account, stack.region) = (provider::account(&top), provider::region(&top));
        own.push(backend);
        read.push(state::read_by(&top));
    }
    for (reader, states) in read.iter().enumerate() {
        let unit = configurations.unit_settings.get(&stacks[reader].dir);
        let is_dependency = |other: &usize| {
            unit.is_some_and(|unit| unit.dependencies.contains(&stacks[*other].dir))
        };
        let mut needed: BTreeSet<usize> = (0..stacks.len()).filter(is_dependency).collect();
        for state in states {
            let holds = |other: &usize| {
                own[*other]
                    .as_ref()
                    .is_some_and(|backend| backend.is_same_as(state))
            };
            let holders: Vec<usize> = (0..stacks.len()).filter(holds).collect();
            // Several fit where only their computed buckets differ, and then none is certain.
            if let [holder] = holders[..] {
                needed.insert(holder);
            }
        }
        for other in needed {
            if other != reader && !environments::waits_for(stacks, other, &stacks[reader].name) {
                let name = stacks[other].name.clone();
                stacks[reader].after.push(name);
            }
        }
    }
}

/// A note for each stack that would share a bucket with an earlier one in another region.
pub fn region_notes(stacks: &[FoundStack]) -> Vec<String> {
    let note = |stack: &FoundStack| {
        let mut sharing = stacks.iter().filter(|other| other.account == stack.account);
        let (first, region) =
            sharing.find_map(|other| Some((&other.name, other.region.as_ref()?)))?;
        let own = stack.region.as_ref().filter(|own| *own != region)?;
        Some(format!(
            "`{}` is in {own} and `{first}` in {region}, but Lambda reads a zip only from its own region: add its region to the bucket stack's `regional_buckets`, and then set that bucket as the stack's `bucket`",
            stack.name
        ))
    };
    stacks.iter().filter_map(note).collect()
}

fn roots<'a>(tree: &RepositoryFiles, configurations: &'a ScannedModules) -> Vec<&'a PathBuf> {
    let calls = configurations.calls();
    let calls =
        calls.filter(|(caller, ..)| caller.backend().is_some() || !tree.is_sample(&caller.dir));
    let called: BTreeSet<&PathBuf> = calls.map(|(.., callee)| &callee.dir).collect();
    let has_terragrunt = !configurations.units.is_empty() || !configurations.stack_files.is_empty();
    let is_root = |module: &&Module| {
        let dir = &module.dir;
        let is_shared = tree.passes_through(dir, "modules") || tree.is_sample(dir);
        let stands_alone = module.backend().is_some() || (!is_shared && !has_terragrunt);
        stands_alone
            && dir.starts_with(&tree.root)
            && !called.contains(dir)
            && !crate::init::bucket_folder::is_bucket_stack(dir)
    };
    configurations
        .modules
        .values()
        .filter(is_root)
        .map(|module| &module.dir)
        .collect()
}

fn name_of(tree: &RepositoryFiles, dir: &Path) -> String {
    let path = tree.show(dir);
    let own: Vec<&str> = path
        .split('/')
        .skip_while(|part| GROUPING.contains(part))
        .collect();
    if own.is_empty() { path } else { own.join("-") }
}

/// One note for the roots that have no remote backend, and one for each whose backend is partial.
fn backend_notes(
    tree: &RepositoryFiles,
    configurations: &ScannedModules,
    stacks: &[FoundStack],
) -> Vec<String> {
    let (mut local, mut partial) = (BTreeSet::new(), BTreeSet::new());
    for stack in stacks
        .iter()
        .filter(|stack| !configurations.units.contains_key(&stack.dir))
    {
        let root = &configurations.modules[&stack.dir];
        if root
            .backend()
            .is_none_or(|block| block.has_labels(&["local"]))
        {
            local.insert(tree.show(&stack.dir));
        } else if has_partial_backend(root) && stack.backend_config.is_empty() {
            partial.insert(tree.show(&stack.dir));
        }
    }
    let mut notes = Vec::new();
    if !local.is_empty() {
        let (verb, owner) = if local.len() == 1 {
            ("has", "its")
        } else {
            ("have", "their")
        };
        let dirs: Vec<String> = local.into_iter().collect();
        notes.push(format!(
            "`{}` {verb} no remote backend, so {owner} state would be lost with the runner: add one before the first apply",
            dirs.join("`, `")
        ));
    }
    notes.extend(partial.iter().map(|dir| {
        format!("the backend of `{dir}` is partial: give the rest in its stack's `backend_config`")
    }));
    notes
}
