//! Goes through every block of every instance of a stack's modules.

use std::collections::BTreeMap;
use std::path::Path;

use super::variables::UnitInputs;
use super::{Tracer, remote};
use crate::config::Tool;
use crate::log::OrLog as _;
use crate::terraform::config::{
    Block, Dialect, ModuleTree, SourceFile, local_source, module_files, read_tree,
};
use crate::terraform::evaluate::{Evaluator, ModuleInstance, Scope as _, Value, is_handoff_file};

/// Nested blocks that act at apply, and change no plan.
const AT_APPLY: [&str; 2] = ["connection", "provisioner"];

/// Blocks whose plan changes with time, or with what a program prints.
const UNREPEATABLE: [&str; 2] = ["data.external.", "time_rotating."];

/// Arguments that are certain to be paths which are read, so that they must be known.
const PATHS: [(&str, &str); 7] = [
    ("archive_file", "source_dir"),
    ("archive_file", "source_file"),
    ("aws_s3_bucket_object", "source"),
    ("aws_s3_object", "source"),
    ("local_file", "filename"),
    ("local_file", "source"),
    ("local_sensitive_file", "filename"),
];

impl Tracer<'_> {
    /// `dir` is where Terraform runs, or what Terragrunt copies there.
    pub(super) fn root_module(&mut self, dir: &Path, unit: Option<&UnitInputs>) {
        let is_copied = dir != self.stack.dir;
        // Terraform's `..` starts from where a link leads.
        let dir = &dir
            .canonicalize()
            .or_log("find the root module")
            .unwrap_or(dir.into());
        let read = |dialect| read_tree(dir, dialect, &BTreeMap::new());
        let mut trees = Vec::new();
        if self.stack.tool != Some(Tool::Terraform) {
            trees.push(read(Dialect::OpenTofu));
        }
        // Where either tool may run and they read different files, both ways are followed.
        if self.stack.tool != Some(Tool::Tofu) && trees.iter().all(has_tofu_files) {
            trees.push(read(Dialect::Terraform));
        }
        for mut modules in trees {
            if is_copied {
                self.add_files_of_unit(&mut modules);
            }
            self.modules(dir, &modules, unit);
        }
    }

    /// Terragrunt copies a unit's own files in among those of its module.
    fn add_files_of_unit(&mut self, modules: &mut ModuleTree) {
        let root = std::sync::Arc::make_mut(modules.entry(String::new()).or_default());
        let paths = module_files(&self.stack.dir).unwrap_or_else(|unreadable| {
            root.unreadable.push(unreadable);
            Vec::new()
        });
        for path in paths {
            match SourceFile::read(&path).and_then(|source| source.parse()) {
                Ok(file) => {
                    root.files.push(file.source.clone());
                    root.add_file(file);
                }
                Err(unreadable) => root.unreadable.push(unreadable),
            }
        }
    }

    fn modules(&mut self, dir: &Path, modules: &ModuleTree, unit: Option<&UnitInputs>) {
        let disk = self.disk(dir);
        for module in modules.values() {
            module.files.iter().for_each(|file| self.found.saw(file));
            let folder = disk.absolute(&module.dir);
            if !folder.starts_with(&self.stack.dir) && self.found.named.insert(folder.clone()) {
                self.path(&format!("the module `{}`", self.show(&folder)), &folder);
            }
        }
        let variables = self.variables(dir, &modules[""], unit);
        let mut evaluator = Evaluator::new(modules, disk, variables).without_remote_modules();
        if let Some(name) = self.workspace() {
            evaluator = evaluator.in_workspace(name);
        }
        let ((), findings) = evaluator.log.watch(|| {
            if let Some(root) = evaluator.root() {
                if unit.is_none() {
                    self.module_backend(&root);
                }
                self.module(&root, true);
            }
        });
        self.evaluated(&evaluator.disk, &evaluator.log, findings);
    }

    /// Locals, variables and the outputs of inner modules are evaluated where they are used.
    fn module(&mut self, module: &ModuleInstance<'_>, is_root: bool) {
        // An unused one can only fail, but a plan that fails is a change too.
        for local in module.module.locals.values() {
            module.value(local);
        }
        for block in module.module.blocks() {
            let repetition = module.repetition(block);
            self.found.uses_all_artifacts |= repetition.is_some_and(|all| all.has_artifacts);
            for instance in module.instances(block) {
                // An evaluation's limits bound this as well.
                if instance
                    .log()
                    .step(|| self.block(&instance, block, is_root))
                    .is_none()
                {
                    return;
                }
            }
        }
    }

    fn block(&mut self, instance: &ModuleInstance<'_>, block: &Block, is_root: bool) {
        let evaluate =
            |is_wanted: &dyn Fn(&str) -> bool| instance.evaluation().body(&block.body, is_wanted);
        let is_argument = |name: &str| !matches!(name, "count" | "for_each" | "source" | "version");
        let used = match block.keyword.as_str() {
            "module" if local_source(block).is_some() => {
                evaluate(&is_argument);
                return instance
                    .callee()
                    .into_iter()
                    .for_each(|child| self.module(&child, false));
            }
            "module" => {
                let text = |name| {
                    block
                        .get(name)
                        .map(|written| written.as_str().unwrap_or_default())
                };
                if !remote::is_pinned(text("source").unwrap_or_default(), text("version")) {
                    let call = &block.address;
                    self.found
                        .untraced(format!("the source of `{call}` is not pinned"));
                }
                let arguments = evaluate(&is_argument);
                self.paths_in(&arguments, instance.disk(), &block.address);
                arguments
            }
            "variable" => evaluate(&|name| name == "validation"),
            "output" if !is_root => {
                instance.output(block);
                evaluate(&|name| name != "value")
            }
            "output" | "terraform" => evaluate(&|_| true),
            _ => {
                let arguments = evaluate(&|name| !AT_APPLY.contains(&name) && name != "for_each");
                self.provided(instance, block, &arguments);
                Value::list(vec![arguments, evaluate(&|name| AT_APPLY.contains(&name))])
            }
        };
        self.found.uses_all_artifacts |= used.has_artifacts;
    }

    /// A block whose arguments go to a provider.
    fn provided(&mut self, instance: &ModuleInstance<'_>, block: &Block, arguments: &Value) {
        let address = &block.address;
        self.remote_state(block, arguments);
        if UNREPEATABLE.iter().any(|start| address.starts_with(start)) {
            self.found
                .untraced(format!("`{address}` can change by itself"));
        }
        self.paths_in(arguments, instance.disk(), address);
        for (_, name) in PATHS.iter().filter(|(kind, _)| *kind == block.kind()) {
            let is_written_there = *name == "filename" && block.keyword == "resource";
            let path = arguments.as_map().and_then(|all| all.get(*name));
            let Some(path) = path.filter(|path| !path.is_null() && !is_written_there) else {
                continue;
            };
            // What an `archive_file` writes follows from its own arguments.
            let made_from = block
                .get(name)
                .map(|written| instance.module.references(written));
            if made_from
                .iter()
                .flatten()
                .any(|reference| reference.contains("archive_file."))
            {
                continue;
            }
            let located = instance.disk().locate(address, path, instance.log());
            self.found.uses_all_artifacts |= located.is_some_and(|path| is_handoff_file(&path));
        }
    }
}

fn has_tofu_files(modules: &ModuleTree) -> bool {
    let mut files = modules.values().flat_map(|module| &module.files);
    files.any(|file| {
        file.path
            .file_name()
            .is_some_and(|name| name.to_string_lossy().contains(".tofu"))
    })
}
