//! Where a function finds code besides its own zip: in layers, and on paths that variables add.

use std::collections::BTreeMap;

use super::declared::FunctionDeclaration;
use super::dependencies::doubt_about_layers;
use super::found::{FoundFunction, Loading};
use super::scope::{ScanScope, to_json};
use super::tree::{self, RepositoryFiles};
use crate::name::Name;
use crate::package::runtimes::{Family, Runtime};
use crate::terraform::config::{Block, attribute};
use crate::terraform::evaluate::Value;

/// The variables that change how a runtime loads code. Others may be secrets, and are not copied.
const LOADING_VARIABLES: [&str; 9] = [
    "AWS_LAMBDA_EXEC_WRAPPER",
    "CLASSPATH",
    "GEM_PATH",
    "JAVA_TOOL_OPTIONS",
    "LD_LIBRARY_PATH",
    "NODE_OPTIONS",
    "NODE_PATH",
    "PYTHONPATH",
    "RUBYLIB",
];

/// The name in the config of each layer, by its stack and the stand-in for its ARN.
pub type LayerNames = BTreeMap<(Name, String), Name>;

/// Fills in how each instance of a function loads its code.
pub fn link(tree: &RepositoryFiles, declaration: &mut FunctionDeclaration, names: &LayerNames) {
    for instance in &mut declaration.instances {
        let function = &mut instance.function;
        if !function.is_layer && !function.is_image {
            function.loading = loading(&instance.scope, declaration.block, names);
            let loading = &function.loading;
            if loading.has_more || !loading.env.is_empty() {
                function.loading.skipped_check = check_of_missing_entry(tree, function);
            }
        }
    }
    // A layer that only production has must not make two functions of one.
    let without_loading = |function: &FoundFunction| FoundFunction {
        loading: Loading::default(),
        ..function.clone()
    };
    let all: Vec<FoundFunction> = declaration
        .instances
        .iter()
        .map(|instance| instance.function.clone())
        .collect();
    for instance in &mut declaration.instances {
        let own = without_loading(&instance.function);
        let same: Vec<&Loading> = all
            .iter()
            .filter(|other| other.source == own.source && without_loading(other) == own)
            .map(|other| &other.loading)
            .collect();
        if same
            .iter()
            .any(|other| **other != instance.function.loading)
        {
            instance.function.loading = Loading {
                has_more: true,
                skipped_check: check_of_missing_entry(tree, &own),
                ..Loading::default()
            };
        }
        let function = &mut instance.function;
        if function.counts_on_layers && function.loading.has_more {
            let arns = super::scope::strings(&instance.scope.get(declaration.block, "layers"));
            if let Some(doubt) = doubt_about_layers(tree, function, &arns) {
                function.unresolved(doubt);
            }
        }
    }
}

fn loading(scope: &ScanScope, block: &Block, names: &LayerNames) -> Loading {
    let mut loading = Loading {
        has_more: scope.is_unknown(block, "layers"),
        ..Loading::default()
    };
    for arn in super::scope::strings(&scope.get(block, "layers")) {
        match names.get(&(scope.stack.name.clone(), arn)) {
            Some(name) => loading.layers.push(name.clone()),
            None => loading.has_more = true,
        }
    }
    match variables(scope, block) {
        Some(variables) => {
            for name in LOADING_VARIABLES {
                match variables.get(name).map(|value| value.as_str()) {
                    Some(Some(text)) => loading.env.extend([(name.to_owned(), text.to_owned())]),
                    Some(None) => loading.has_more = true,
                    None => {}
                }
            }
        }
        None => {
            let modules = std::iter::successors(Some(scope), |inner| inner.caller.as_deref());
            let mut files = modules.flat_map(|scope| &scope.module.files);
            loading.has_more |= files.any(|file| {
                LOADING_VARIABLES
                    .iter()
                    .any(|name| file.text.contains(name))
            });
        }
    }
    loading
}

/// The function's environment variables. None if even their names are unknown.
fn variables(
    scope: &ScanScope,
    block: &Block,
) -> Option<serde_json::Map<String, serde_json::Value>> {
    let value = if let Some(environment) = block.body.get_blocks("environment").next() {
        attribute(&environment.body, "variables").map(|written| scope.instance.value(written))
    } else if let Some(dynamic) = block
        .body
        .get_blocks("dynamic")
        .find(|inner| inner.has_labels(&["environment"]))
    {
        let made = scope.instance.evaluation().blocks(dynamic);
        let path = ["content", "0", "variables"].map(Value::text);
        made.first().map(|first| {
            path.iter()
                .fold(first.clone(), |value, key| value.index(key))
        })
    } else {
        scope.setting(block, "environment_variables")
    };
    match value.filter(|value| !value.is_null()) {
        Some(value) => to_json(&value).as_object().cloned(),
        None => Some(serde_json::Map::new()),
    }
}

/// The check that looks for the function's entry point, if its source does not have that.
fn check_of_missing_entry(
    tree: &RepositoryFiles,
    function: &FoundFunction,
) -> Option<&'static str> {
    let source = function
        .shipped_source()
        .filter(|source| !tree::is_archive(source))?;
    let family = Runtime::parse(function.runtime.as_deref()?).family;
    if family == Family::Provided {
        return (!tree.has(&source.join("bootstrap")) && !source.ends_with("bootstrap"))
            .then_some("bootstrap");
    }
    (!function.has_handler_in(tree, &source)).then_some("handler")
}
