//! The repository's Terraform modules and Terragrunt units.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hcl_edit::expr::Expression;
use hcl_edit::structure::{self, Attribute};
use hcl_edit::{Ident, Span};

use super::tree::{self, RepositoryFiles};
use crate::terraform::config::{
    self, Block, ConfigFile, Dialect, Module, SourceFile, Unreadable, local_source,
};
use crate::terraform::trace::UnitSettings;

/// The keyword of a module call.
pub const CALL: &str = "module";
/// The address of the call that a Terragrunt unit amounts to.
pub const INPUTS: &str = "inputs";

/// Every folder that has Terraform files. A file that cannot be read is left out, with a note.
pub fn modules(tree: &RepositoryFiles, notes: &mut Vec<String>) -> BTreeMap<PathBuf, Module> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    let files = tree.files_under(&tree.repository);
    for file in files.filter(|file| config::is_module_file(file)) {
        let paths = folders.entry(tree::folder(file)).or_default();
        paths.push(file.to_owned());
    }
    let modules = folders.into_iter().map(|(dir, paths)| {
        // A folder that has a `.tofu` file is run with OpenTofu, and for any other the rules agree.
        let module = Module::of(dir, &paths, Dialect::OpenTofu, read);
        notes.extend(
            module
                .unreadable
                .iter()
                .filter_map(|unreadable| note(tree, unreadable)),
        );
        (dir.to_owned(), module)
    });
    modules.collect()
}

/// Reads a Terragrunt unit as a module whose one call has the unit's source and inputs.
pub fn unit(tree: &RepositoryFiles, path: &Path, notes: &mut Vec<String>) -> Module {
    let mut module = Module::of(tree::folder(path), &[], Dialect::OpenTofu, read);
    match read(path).and_then(|source| source.parse()) {
        Ok(file) => {
            let call = call_of(&file);
            module.add_file(file);
            module.add_block(call);
        }
        Err(unreadable) => notes.extend(note(tree, &unreadable)),
    }
    module
}

fn call_of(unit: &ConfigFile) -> Block {
    let mut settings = unit
        .blocks
        .iter()
        .filter(|block| block.keyword == "terraform");
    let source = settings.find_map(|block| block.get("source")).cloned();
    let mut call = structure::Block::builder(Ident::new(CALL))
        .label(tree::file_name(tree::folder(&unit.source.path)))
        .attribute(Attribute::new(
            Ident::new("source"),
            source.unwrap_or("./".into()),
        ))
        .build();
    let inputs = unit.attributes.get_attribute(INPUTS);
    let object = inputs.and_then(|inputs| inputs.value.as_object());
    for (key, value) in object.into_iter().flatten() {
        if let Some(key) = config::plain_key(key).filter(|key| !call.body.has_attribute(key)) {
            let key = Ident::new_unchecked(key);
            call.body.push(Attribute::new(key, value.expr().clone()));
        }
    }
    let span = inputs.and_then(Span::span).unwrap_or_default();
    Block {
        address: INPUTS.into(),
        ..Block::new(call, &unit.source, span)
    }
}

/// The values that a variable file gives. One that cannot be read gives none, and a note.
pub fn variables(
    tree: &RepositoryFiles,
    path: &Path,
    notes: &mut Vec<String>,
) -> Vec<(String, Expression)> {
    let values = read(path).and_then(|source| source.parse_variables());
    values.unwrap_or_else(|unreadable| {
        notes.extend(note(tree, &unreadable));
        Vec::new()
    })
}

fn read(path: &Path) -> Result<Arc<SourceFile>, Unreadable> {
    SourceFile::read_up_to(path, tree::LARGEST_READ)
}

/// The note about a file that cannot be read. None if the file is no part of what is deployed.
fn note(tree: &RepositoryFiles, Unreadable { path, reason }: &Unreadable) -> Option<String> {
    (path.starts_with(&tree.root) && !tree.is_sample(path))
        .then(|| format!("`{}` was skipped: {reason}", tree.show(path)))
}

/// The file that declares a Terragrunt stack, whose units exist only once they are generated.
const STACK_FILE: &str = "terragrunt.stack.hcl";

/// The Terraform modules and Terragrunt units of a repository, by folder.
pub struct ScannedModules {
    pub modules: BTreeMap<PathBuf, Module>,
    pub units: BTreeMap<PathBuf, Module>,
    pub unit_settings: BTreeMap<PathBuf, UnitSettings>,
    /// Each `terragrunt.stack.hcl`.
    pub stack_files: Vec<PathBuf>,
}

impl ScannedModules {
    pub fn read(tree: &RepositoryFiles, notes: &mut Vec<String>) -> Self {
        let is_unit = |file: &&Path| {
            tree::file_name(file) == "terragrunt.hcl"
                && !["examples", "fixtures"]
                    .iter()
                    .any(|name| tree.passes_through(file, name))
        };
        let files: Vec<&Path> = tree.files_under(&tree.root).filter(is_unit).collect();
        // In older layouts, the config that units include has the same name as theirs.
        let is_parent = |file: &Path| {
            let dir = tree::folder(file);
            files
                .iter()
                .any(|other| *other != file && other.starts_with(dir))
        };
        let stack_files = tree
            .files_under(&tree.root)
            .filter(|file| file.ends_with(STACK_FILE) && !tree.is_sample(file));
        let stack_files: Vec<PathBuf> = stack_files.map(Path::to_owned).collect();
        let stack_texts: String = stack_files
            .iter()
            .flat_map(|file| tree::read(file))
            .collect();
        // A unit of a stack's catalogue is a template, and is never run where it lies.
        let is_template = |unit: &Module| {
            let parts: Vec<&str> = unit
                .dir
                .iter()
                .rev()
                .take(2)
                .filter_map(|part| part.to_str())
                .collect();
            let is_named = matches!(parts[..], [name, folder] if stack_texts.contains(&format!("{folder}/{name}")));
            let reads_values = unit
                .blocks()
                .iter()
                .any(|block| block.file.text.contains("values."));
            !stack_files.is_empty()
                && (is_named || reads_values)
                && !tree.has(&unit.dir.join("terragrunt.values.hcl"))
        };
        let units = files.iter().filter_map(|file| {
            let unit = unit(tree, file, notes);
            let is_unit = unit.blocks_of("include").next().is_some() || !is_parent(file);
            (is_unit && !is_template(&unit)).then(|| (unit.dir.clone(), unit))
        });
        let units: BTreeMap<PathBuf, Module> = units.collect();
        let settings = |dir: &PathBuf| (dir.clone(), UnitSettings::read(dir, &tree.repository));
        Self {
            unit_settings: units.keys().map(settings).collect(),
            units,
            stack_files,
            modules: modules(tree, notes),
        }
    }

    /// The module that a call names by its path. The caller may be a unit.
    pub fn callee(&self, caller: &Module, call: &Block) -> Option<&Module> {
        if call.address == INPUTS {
            return self.module_of_unit(&caller.dir);
        }
        self.modules
            .get(&crate::config::absolute(&caller.dir, local_source(call)?))
    }

    /// The module that a unit runs, if the repository has it.
    pub fn module_of_unit(&self, dir: &Path) -> Option<&Module> {
        let source = self.unit_settings.get(dir)?.source.as_ref()?;
        let dir = source
            .starts_with(['.', '/'])
            .then(|| crate::config::absolute(dir, source))?;
        self.modules.get(&dir)
    }

    /// Every call in the repository that leads to one of its modules, with its caller and that module.
    pub fn calls(&self) -> impl Iterator<Item = (&Module, &Block, &Module)> {
        let callers = self.modules.values().chain(self.units.values());
        callers.flat_map(move |caller| {
            let calls = caller.blocks_of(CALL);
            calls.filter_map(move |call| Some((caller, call, self.callee(caller, call)?)))
        })
    }

    /// Every call of the module in a folder, from any module or unit of the repository.
    pub fn calls_of<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = &'a Block> {
        let calls = self.calls().filter(move |(_, _, callee)| callee.dir == dir);
        calls.map(|(_, call, _)| call)
    }
}

/// Whether the root's S3 backend leaves its bucket or its key to `init`.
pub fn has_partial_backend(root: &Module) -> bool {
    let backend = root.backend().filter(|block| block.has_labels(&["s3"]));
    backend.is_some_and(|block| {
        !block.body.has_attribute("bucket") || !block.body.has_attribute("key")
    })
}
