//! A name for each function, and the expression by which its block looks that name up.

use std::collections::{BTreeMap, BTreeSet};

use hcl_edit::Decorate;
use hcl_edit::expr::Expression;

use super::declared::{FunctionDeclaration, FunctionInstance};
use super::environments::stage_of;
use super::found::{FoundFunction, unique_name};
use super::handlers::Handler;
use super::tree;
use crate::name::Name;

/// Labels and file names that say nothing about a function.
const GENERIC: &[&str] = &[
    "app",
    "default",
    "function",
    "handler",
    "index",
    "lambda",
    "lambda_function",
    "lambda_layer",
    "layer",
    "main",
    "src",
    "this",
];

/// The index into `lambda_artifacts`.
pub enum ArtifactKey {
    /// A quoted name, or an expression such as `each.key`.
    Expression(String),
    /// The block serves several functions, and nothing in it tells their names.
    OneOf(Vec<Name>),
}

impl ArtifactKey {
    /// The name of one instance of the block.
    pub fn name_of(&self, instance: &FunctionInstance) -> Option<Name> {
        let Self::Expression(text) = self else {
            return None;
        };
        let index = hcl_edit::parser::parse_expr(text).ok()?;
        Name::new(instance.scope.value(&index).as_str()?).ok()
    }
}

#[derive(Default)]
pub struct Names(pub BTreeMap<Name, FoundFunction>);

impl Names {
    pub fn add_declaration(&mut self, declaration: &FunctionDeclaration) -> ArtifactKey {
        let first = &declaration.instances[0];
        let has_each = declaration.block.get("for_each").is_some();
        if has_each
            && declaration
                .instances
                .iter()
                .all(|instance| instance.scope.each_key().is_none())
            && first.function.missing.is_some()
        {
            // Its keys cannot be known here; the functions may still be found in the code or a list.
            return ArtifactKey::Expression("each.key".into());
        }
        // Where the code is unknown, instances in one stack may well be different functions.
        let stacks = declaration
            .instances
            .iter()
            .map(|instance| &instance.scope.stack.name);
        let is_once_a_stack = stacks.collect::<BTreeSet<_>>().len() == declaration.instances.len();
        let is_one = declaration
            .instances
            .iter()
            .all(|instance| instance.function == first.function)
            && (first.function.missing.is_none() || is_once_a_stack);
        if is_one && !has_each {
            let name = self.add(&label(declaration, first), &first.function);
            return ArtifactKey::Expression(format!("\"{name}\""));
        }
        for candidate in candidates(declaration) {
            if self.add_by(declaration, &candidate).is_some() {
                return ArtifactKey::Expression(candidate);
            }
        }
        let each = declaration.instances.iter();
        let mut names: Vec<Name> = each
            .map(|instance| self.add(&label(declaration, instance), &instance.function))
            .collect();
        names.sort();
        names.dedup();
        match &names[..] {
            [name] => ArtifactKey::Expression(format!("\"{name}\"")),
            _ => ArtifactKey::OneOf(names),
        }
    }

    /// A function takes its folder's name, unless it shares the folder with others.
    pub fn add_found(&mut self, found: &Handler, shares_home: bool) -> Name {
        let (folder, file) = (tree::file_name(found.home), tree::stem(found.file));
        let is_one_file = found.function.source.as_deref() == Some(found.file);
        let choices = if shares_home || is_one_file || found.function.main.is_some() {
            [file, folder]
        } else {
            [folder, file]
        };
        let outer = found.home.ancestors().map(tree::file_name);
        let name = choices
            .into_iter()
            .chain(outer)
            .find(|name| !GENERIC.contains(name));
        self.add(name.unwrap_or(folder), &found.function)
    }

    /// The same code under the same name, as in two stacks, is one function.
    fn add(&mut self, wanted: &str, function: &FoundFunction) -> Name {
        let name = unique_name(wanted, |name| {
            self.0.get(name).is_some_and(|other| other != function)
        });
        self.0.insert(name.clone(), function.clone());
        name
    }

    /// Names every instance by an expression's value, if that gives no name to two functions.
    fn add_by(&mut self, declaration: &FunctionDeclaration, expression: &str) -> Option<()> {
        let expression = hcl_edit::parser::parse_expr(expression).ok()?;
        let mut added = BTreeMap::new();
        for FunctionInstance {
            scope, function, ..
        } in &declaration.instances
        {
            let name = Name::new(scope.value(&expression).as_str()?).ok()?;
            if self
                .0
                .get(&name)
                .or(added.get(&name))
                .is_some_and(|other| other != function)
            {
                return None;
            }
            added.insert(name, function.clone());
        }
        if splits_a_function(declaration, &expression) {
            return None;
        }
        self.0.extend(added);
        Some(())
    }
}

/// Whether a key gives the same code other names in two environments, such as `api-dev` and `api-prod`.
/// A promotion goes by name, so prod would then never get what dev has run.
fn splits_a_function(declaration: &FunctionDeclaration, key: &Expression) -> bool {
    let mut named = Vec::new();
    for instance in &declaration.instances {
        let stack = &instance.scope.stack.name;
        if stage_of(stack.as_str()).is_some() {
            named.push((stack, &instance.function, instance.scope.value(key)));
        }
    }
    named.iter().any(|(stack, function, name)| {
        let elsewhere = || {
            named
                .iter()
                .filter(|other| other.0 != *stack && other.1 == *function)
        };
        elsewhere().next().is_some() && elsewhere().all(|other| other.2 != *name)
    })
}

/// Expressions that may tell a block's instances apart, the plainest first.
fn candidates(declaration: &FunctionDeclaration) -> Vec<String> {
    let mut candidates = vec!["each.key".to_owned()];
    if let Some(name) = declaration
        .block
        .get("function_name")
        .or(declaration.block.get("layer_name"))
    {
        let references = declaration.module.references(name).into_iter();
        candidates.extend(
            references
                .filter(|reference| reference.starts_with("var.") && reference.ends_with("name")),
        );
        let mut whole = name.clone();
        whole.decor_mut().clear();
        candidates.push(whole.to_string());
    }
    // What tells their code apart, such as a variable for the folder that is zipped.
    let settings = declaration
        .replaces
        .iter()
        .flat_map(|block| block.body.attributes());
    let references = settings.flat_map(|setting| declaration.module.references(&setting.value));
    for variable in references.filter(|address| address.starts_with("var.")) {
        candidates.extend([variable.clone(), format!("basename({variable})")]);
    }
    candidates
}

fn label(declaration: &FunctionDeclaration, instance: &FunctionInstance) -> String {
    let key = instance.scope.each_key();
    let calls = instance.calls.iter().rev().map(|(_, call)| call.name());
    let deployed = ["function_name", "layer_name"]
        .iter()
        .find_map(|name| instance.scope.text(declaration.block, name));
    let source = instance.function.source.as_deref().map(tree::stem);
    let labels = key
        .as_deref()
        .into_iter()
        .chain([declaration.block.name()])
        .chain(calls);
    let mut choices = labels.chain(deployed.as_deref()).chain(source);
    choices
        .find(|name| !GENERIC.contains(name))
        .unwrap_or(declaration.block.name())
        .to_owned()
}
