//! A stack's modules and variables, put together for Terraform's evaluator.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::configuration::{self, CALL, ScannedModules};
use super::found::FoundStack;
use super::tree::RepositoryFiles;
use super::{layer_arns, var_files};
use crate::name::Name;
use crate::terraform::config::{Module, ModuleTree, child_key};
use crate::terraform::evaluate::{Disk, Evaluator, Value};
use crate::terraform::trace::UnitSettings;

/// These bound the work on modules that call themselves.
const MOST_NESTED: usize = 8;
const MOST_MODULES: usize = 2_000;

pub struct LoadedStack<'a> {
    pub name: Name,
    pub dir: PathBuf,
    /// Its Terragrunt unit, if it is one.
    pub unit: Option<(&'a Module, &'a UnitSettings)>,
    /// False for a unit whose module is remote.
    pub has_local_module: bool,
    repository: &'a Path,
    modules: ModuleTree,
    variables: HashMap<String, Value>,
    workspace: Option<String>,
}

impl<'a> LoadedStack<'a> {
    pub fn new(
        tree: &'a RepositoryFiles,
        configurations: &'a ScannedModules,
        stack: &FoundStack,
        notes: &mut Vec<String>,
    ) -> Self {
        let dir = &stack.dir;
        let unit = configurations.units.get(dir);
        let unit = unit.zip(configurations.unit_settings.get(dir));
        let root = match unit {
            Some(_) => configurations.module_of_unit(dir),
            None => configurations.modules.get(dir),
        };
        // Terragrunt gives its inputs as environment variables, which any file beats.
        let inputs = unit
            .into_iter()
            .flat_map(|(_, settings)| settings.inputs.clone());
        let mut variables: HashMap<String, Value> = inputs.collect();
        let given = stack.var_files.iter().map(PathBuf::as_path);
        for file in var_files::automatic(tree, dir).into_iter().chain(given) {
            variables.extend(values_in(tree, file, notes));
        }
        for (name, text) in &stack.vars {
            let structured = serde_json::from_str::<serde_json::Value>(text).ok();
            let value = match structured {
                Some(json) if json.is_array() || json.is_object() => Value::of_json(&json),
                _ => Value::text(text),
            };
            variables.insert(name.clone(), value);
        }
        Self {
            name: stack.name.clone(),
            dir: dir.clone(),
            unit,
            has_local_module: root.is_some(),
            repository: &tree.repository,
            modules: with_callees(configurations, root.cloned().unwrap_or_default()),
            variables,
            workspace: stack.workspace.clone(),
        }
    }

    pub fn evaluator(&self) -> Evaluator<'_> {
        let disk = Disk::new(self.dir.clone(), vec![self.repository.to_owned()]);
        let evaluator = Evaluator::new(&self.modules, disk, self.variables.clone())
            .without_remote_modules()
            .extended_by(layer_arns::resolve_arn);
        match &self.workspace {
            Some(name) => evaluator.in_workspace(name),
            None => evaluator,
        }
    }
}

/// The values in a variable file or a file of backend settings.
pub fn values_in(
    tree: &RepositoryFiles,
    file: &Path,
    notes: &mut Vec<String>,
) -> BTreeMap<String, Value> {
    let modules = ModuleTree::from([(String::new(), Arc::default())]);
    let disk = Disk::new(tree.root.clone(), Vec::new());
    let evaluator = Evaluator::new(&modules, disk, HashMap::new()).extended_by(|_, _, _| None);
    let root = evaluator.root().expect("the tree has a root");
    let written = configuration::variables(tree, file, notes).into_iter();
    written
        .map(|(name, expression)| (name, root.value(&expression)))
        .collect()
}

/// The root with the local modules that it calls, the nearest first.
fn with_callees(configurations: &ScannedModules, root: Module) -> ModuleTree {
    let mut modules = ModuleTree::from([(String::new(), Arc::new(root))]);
    let mut shared = HashMap::new();
    let mut level = vec![String::new()];
    for _ in 0..MOST_NESTED {
        let mut callees = Vec::new();
        for key in &level {
            let caller = &modules[key];
            for call in caller.blocks_of(CALL) {
                let callee = configurations.callee(caller, call);
                callees.extend(callee.map(|module| (child_key(key, call.name()), module)));
            }
        }
        callees.truncate(MOST_MODULES.saturating_sub(modules.len()));
        level = callees.iter().map(|(key, _)| key.clone()).collect();
        for (key, module) in callees {
            let copy = shared
                .entry(&module.dir)
                .or_insert_with(|| Arc::new(module.clone()));
            modules.insert(key, Arc::clone(copy));
        }
    }
    modules
}
