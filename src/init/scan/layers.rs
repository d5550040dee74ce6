//! Where a function finds code besides its own zip: in layers, and on paths that variables add.

use std::collections::BTreeMap;

use super::declared::Declaration;
use super::dependencies::doubt_about_layers;
use super::found::FoundFunction;
use super::scope::{Scope, to_json};
use super::tree::{self, RepositoryFiles};
use crate::name::Name;
use crate::package::runtimes::{Family, Runtime};
use crate::terraform::config::{Block, attribute};
use crate::terraform::evaluate::{Instance, Value};

const LAYER: &str = "aws_lambda_layer_version";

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

/// What the checks must know to load a function as Lambda does.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Loading {
    /// Its layers that the config has.
    pub layers: Vec<Name>,
    pub env: BTreeMap<String, String>,
    /// Whether it may load code from a layer or a path that the config does not have.
    pub has_more: bool,
    /// The check that would refuse it because its entry point is not at the top of its zip.
    pub skipped_check: Option<&'static str>,
}

/// The name in the config of each layer, by its stack and the stand-in for its ARN.
pub type LayerNames = BTreeMap<(Name, String), Name>;

/// Text that stands for the ARN of one instance of a layer, wherever Terraform passes that.
pub fn stand_in(module: &Instance, layer: &Block, key: Option<&str>) -> String {
    format!(
        "layer:{}{}:{}",
        module.id(),
        layer.address,
        key.unwrap_or_default()
    )
}

/// Makes a reference to a layer's ARN give its [`stand_in`].
pub fn resolve_arn(module: &Instance, root: &str, steps: &[Value]) -> Option<(Value, usize)> {
    let output = match root {
        LAYER => "arn",
        "module" => "lambda_layer_arn",
        _ => return None,
    };
    let block = module
        .module
        .block(&format!("{root}.{}", steps.first()?.as_str()?))?;
    if root != LAYER && block.get("create_layer").is_none() {
        return None;
    }
    let is_repeated = block.get("for_each").or(block.get("count")).is_some();
    let key = if is_repeated {
        Some(steps.get(1)?.to_text()?)
    } else {
        None
    };
    let arn = Value::text(&stand_in(module, block, key.as_deref()));
    Some((
        Value::map([(output.to_owned(), arn)].into()),
        1 + usize::from(is_repeated),
    ))
}

/// Fills in how each instance of a function loads its code.
pub fn link(tree: &RepositoryFiles, declaration: &mut Declaration, names: &LayerNames) {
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

fn loading(scope: &Scope, block: &Block, names: &LayerNames) -> Loading {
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
fn variables(scope: &Scope, block: &Block) -> Option<serde_json::Map<String, serde_json::Value>> {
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
