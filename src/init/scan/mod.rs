//! What a repository deploys, read from its files. Nothing is run and nothing is written.

mod archive;
mod code;
mod commands;
mod configuration;
mod declared;
mod dependencies;
mod doubts;
mod environments;
mod found;
mod handlers;
mod layer_arns;
mod layers;
mod lists;
mod loaded;
mod names;
mod outside;
mod packaging;
mod projects;
mod provider;
mod scope;
mod script;
mod source_path;
mod stacks;
mod state;
mod tools;
mod tree;
mod understood;
mod var_files;
mod versions;
mod wiring;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use configuration::INPUTS;
pub use declared::VARIABLE;
pub use environments::set_accounts;
pub use found::{FoundFunction, FoundStack, StateLocation};
pub use lists::FunctionList;
pub use packaging::{is_off, is_script};
pub use stacks::region_notes;
pub use tools::Tools;
pub use tree::{RepositoryFiles, is_archive, relative};
pub use wiring::{BlockLocation, BlockMigration, VARIABLE_BLOCK, Wiring, WiringEdit};

use self::declared::FunctionDeclaration;
use self::doubts::Doubts;
use self::loaded::LoadedStack;
use self::names::{ArtifactKey, Names};
use self::scope::ScanScope;
use crate::config::{Code, Project, Target};
use crate::name::Name;

/// All that `init` found in a repository.
pub struct RepositoryScan {
    /// Those that neither the list nor an existing config has.
    pub functions: BTreeMap<Name, FoundFunction>,
    /// Those of them that were found in the code alone.
    pub undeclared: Vec<Name>,
    pub list: Option<FunctionList>,
    pub stacks: Vec<FoundStack>,
    pub configurations: configuration::ScannedModules,
    pub tools: Tools,
    pub wiring: Wiring,
    /// What the user should know or decide.
    pub notes: Vec<String>,
}

/// Finds the stacks, the functions and the Terraform changes that an existing config still lacks.
pub fn scan(tree: &RepositoryFiles, existing: Option<&Project>) -> RepositoryScan {
    let mut notes = Vec::new();
    let configurations = configuration::ScannedModules::read(tree, &mut notes);
    let stacks = stacks::find(tree, &configurations, existing, &mut notes);
    let handlers = handlers::scan(tree);
    let list = existing
        .is_none()
        .then(|| lists::find(tree, &mut notes))
        .flatten();
    let listed = list.iter().flat_map(|list| &list.targets);
    let known: Vec<&Target> = listed
        .chain(existing.iter().flat_map(|project| project.targets.values()))
        .collect();

    let load = |stack| LoadedStack::new(tree, &configurations, stack, &mut notes);
    let loaded: Vec<LoadedStack> = stacks.iter().map(load).collect();
    let mut doubts = Doubts::default();
    if existing.is_none() {
        let alone =
            |stack: LoadedStack| wire(tree, &[stack], &handlers, &known, &Doubts::default()).1;
        doubts = Doubts::find(tree, &configurations, &stacks, alone);
    }
    let (mut names, wiring) = wire(tree, &loaded, &handlers, &known, &doubts);

    // A block whose keys are unknown gets no table, so its functions are looked for in the code.
    let named = wiring
        .moves
        .iter()
        .filter(|migration| migration.names.is_some() || migration.functions.len() > 1);
    let declared: Vec<&FoundFunction> = named.flat_map(|migration| &migration.functions).collect();
    let sources = known.iter().filter_map(|target| source_of(target));
    let mut claimed: Vec<PathBuf> = sources.cloned().collect();
    for function in &declared {
        claimed.extend(function.include.iter().map(|(path, _)| path.clone()));
        claimed.extend(function.source.clone());
    }
    let is_free = |found: &&handlers::Handler| {
        !claimed.iter().any(|source| found.file.starts_with(source))
            && !declared
                .iter()
                .any(|function| may_be_built_from(tree, function, found))
    };
    let mut undeclared = Vec::new();
    for found in handlers.iter().filter(is_free) {
        let neighbours = handlers.iter().filter(|other| other.home == found.home);
        undeclared.push(names.add_found(found, neighbours.count() > 1));
    }
    // Where Terraform names all its functions, other handlers are not deployed, and need not build.
    if !declared.is_empty()
        && wiring
            .moves
            .iter()
            .all(|migration| migration.names.is_some())
    {
        for (_, function) in names
            .0
            .iter_mut()
            .filter(|(name, _)| undeclared.contains(name))
        {
            function.unresolved(
                "no Terraform deploys it. If some will, check the runtime, which is a guess",
            );
        }
    }
    let is_new = |name: &Name| known.iter().all(|target| target.name != *name);
    names.0.retain(|name, _| is_new(name));
    let files = || {
        configurations
            .modules
            .values()
            .flat_map(|module| &module.files)
    };
    let is_wired =
        |name: &Name| files().any(|file| file.text.contains(&format!("{VARIABLE}[\"{name}\"]")));
    undeclared.retain(|name| is_new(name) && !is_wired(name));
    let tools = tools::needed(tree, &configurations.modules, &stacks, &mut notes);

    drop(loaded);
    // Stacks that share a folder share its files' faults.
    let mut seen = std::collections::BTreeSet::new();
    notes.retain(|note| seen.insert(note.clone()));

    RepositoryScan {
        functions: names.0,
        undeclared,
        tools,
        configurations,
        list,
        stacks,
        wiring,
        notes,
    }
}

/// Names the functions and layers that the stacks declare, and works out the changes to their blocks.
fn wire(
    tree: &RepositoryFiles,
    stacks: &[LoadedStack],
    handlers: &[handlers::Handler],
    known: &[&Target],
    doubts: &Doubts,
) -> (Names, Wiring) {
    let evaluators: Vec<_> = stacks.iter().map(LoadedStack::evaluator).collect();
    let mut search = declared::DeclarationSearch::new(tree, handlers);
    for (stack, evaluator) in stacks.iter().zip(&evaluators) {
        search.visit(&ScanScope::top(stack, evaluator), &[]);
    }
    let mut declarations = search.into_declarations();
    for declaration in &mut declarations {
        if let Some(doubt) = doubts.about(declaration.block) {
            for instance in &mut declaration.instances {
                instance.function.unresolved(&doubt);
            }
        }
    }
    let key_of = |declaration: &FunctionDeclaration, names: &mut Names| {
        let functions = || {
            declaration
                .instances
                .iter()
                .map(|instance| &instance.function)
        };
        match known
            .iter()
            .find(|target| functions().all(|function| is_target(function, target)))
        {
            Some(target) => ArtifactKey::Expression(format!("\"{}\"", target.name)),
            None => names.add_declaration(declaration),
        }
    };

    // The layers come first, since the functions' tables name them.
    let (mut names, mut layer_names, mut layer_keys) =
        (Names::default(), layers::LayerNames::new(), Vec::new());
    for declaration in &declarations {
        let is_layer = declaration.instances[0].function.is_layer;
        let key = is_layer.then(|| key_of(declaration, &mut names));
        for instance in declaration
            .instances
            .iter()
            .filter(|instance| instance.function.missing.is_none())
        {
            if let Some(name) = key.as_ref().and_then(|key| key.name_of(instance)) {
                let scope = &instance.scope;
                let arn = layer_arns::stand_in(
                    &scope.instance,
                    declaration.block,
                    scope.key().as_deref(),
                );
                layer_names.insert((scope.stack.name.clone(), arn), name);
            }
        }
        layer_keys.push(key);
    }
    let mut wiring = Wiring::default();
    for (declaration, key) in declarations.iter_mut().zip(layer_keys) {
        layers::link(tree, declaration, &layer_names);
        let key = key.unwrap_or_else(|| key_of(declaration, &mut names));
        wiring.add(tree, declaration, &key);
    }
    (names, wiring)
}

/// Whether a handler may be the code of a function that Terraform is given in another form, as a
/// zip or an image. A second table for it would be a function that does not exist.
fn may_be_built_from(
    tree: &RepositoryFiles,
    function: &FoundFunction,
    found: &handlers::Handler,
) -> bool {
    match &function.source {
        _ if function.is_image => tree
            .upward(found.home)
            .any(|dir| tree.has(&dir.join("Dockerfile"))),
        Some(source) => tree::is_archive(source) && found.suits(function),
        None => found.suits(function),
    }
}

fn source_of(target: &Target) -> Option<&PathBuf> {
    match &target.code {
        Code::Source(source) => Some(&source.path),
        _ => None,
    }
}

fn is_target(function: &FoundFunction, target: &Target) -> bool {
    function.source.is_some()
        && function.source.as_ref() == source_of(target)
        && function.handler == target.handler
}
