//! Code for a function that has none yet: it starts, and fails every invocation.
//!
//! A new key would overwrite code that another pipeline has deployed since. So these bytes must
//! never change, and they depend only on the language and on where the handler is looked for.

use super::runtime::{Family, Runtime};
use crate::config::Target;

const MESSAGE: &str = "This is a lambdaseal placeholder. No code has been deployed yet.";

/// Each file's path and bytes.
pub fn placeholder(target: &Target) -> Vec<(String, Vec<u8>)> {
    let family = Runtime::of(target).family;
    let handler = target.handler.as_deref().unwrap_or_default();
    let is_path = |file: &String| file.split('/').all(|part| !matches!(part, "" | "." | ".."));
    let file = |default: &str, extension: &str| {
        let file = family.handler_file(handler).filter(is_path);
        format!("{}.{extension}", file.as_deref().unwrap_or(default))
    };
    let (path, text) = match family {
        _ if target.is_layer => note(),
        Family::Python => (file("lambda_function", "py"), python()),
        Family::Node => (file("index", "js"), node()),
        Family::Ruby => (file("lambda_function", "rb"), ruby(handler)),
        // These runtimes report the class that they cannot find.
        Family::Java | Family::Dotnet => note(),
        Family::Provided | Family::Other => {
            let script = format!("#!/bin/sh\necho '{MESSAGE}' >&2\nexit 1\n");
            ("bootstrap".to_owned(), script)
        }
    };
    vec![(path, text.into_bytes())]
}

fn note() -> (String, String) {
    ("PLACEHOLDER.txt".to_owned(), format!("{MESSAGE}\n"))
}

fn python() -> String {
    format!(
        r#"def _fail(*args, **kwargs):
    raise RuntimeError("{MESSAGE}")


def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return _fail
"#
    )
}

/// Every property, at any depth, is the failing function. `then` would make it pass for a promise.
/// The module itself is an object, because `nodejs24.x` looks for a handler in nothing else.
fn node() -> String {
    format!(
        r#"const traps = {{
  get: (target, name) => (name in target || name === "then" || typeof name === "symbol" ? target[name] : fail),
}};
const fail = new Proxy(async () => {{ throw new Error("{MESSAGE}"); }}, traps);
module.exports = new Proxy({{}}, traps);
"#
    )
}

/// For `file.method` or `file.Module::Class.method`.
fn ruby(handler: &str) -> String {
    let name = handler.rsplit('/').next().unwrap_or_default();
    let (owner, method) = match name.split('.').collect::<Vec<_>>()[..] {
        [_, owner, method] => (owner, format!("self.{method}")),
        [_, method] => ("", method.to_owned()),
        _ => ("", "lambda_handler".to_owned()),
    };
    let definition = format!("def {method}(**)\n  raise \"{MESSAGE}\"\nend\n");
    let modules = owner.rsplit("::").filter(|module| !module.is_empty());
    modules.fold(definition, |body, module| {
        format!("module {module}\n{body}end\n")
    })
}
