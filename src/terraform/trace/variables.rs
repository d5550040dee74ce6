//! The values of a stack's root variables, from each place that Terraform takes them, in its order.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value as Json;

use super::{ENVIRONMENT, Tracer, VARIABLE_FILE};
use crate::log::OrLog as _;
use crate::terraform::config::{Module, SourceFile, automatic_variable_files};
use crate::terraform::evaluate::{Disk, Evaluation, Log, Scope, Value, is_handoff_file, to_json};
use crate::terraform::tool::flag_values;

/// What a Terragrunt unit gives its module.
pub struct UnitInputs {
    /// A map of the `inputs`, or one unknown value if they cannot be told apart.
    pub values: Value,
    /// The unit passes variables in other ways too, which win over all that is known here.
    pub is_overridden: bool,
}

/// The scope of a variable file, which has no names and no functions that read anything.
struct Constants {
    log: Log,
    disk: Disk,
}

impl Scope for Constants {
    fn log(&self) -> &Log {
        &self.log
    }

    fn disk(&self) -> &Disk {
        &self.disk
    }

    fn reference(&self, root: &str, _: &[Value]) -> (Value, usize) {
        (Value::named(root), 0)
    }
}

impl Tracer<'_> {
    pub(super) fn variables(
        &mut self,
        dir: &Path,
        root: &Module,
        unit: Option<&UnitInputs>,
    ) -> HashMap<String, Value> {
        let constants = Constants {
            log: Log::default(),
            disk: self.disk(dir),
        };
        let declared = || {
            root.blocks_of("variable")
                .map(|block| block.name().to_owned())
        };
        let mut given = HashMap::new();
        match unit.map(|unit| (unit.values.as_map(), &unit.values)) {
            Some((Some(inputs), _)) => {
                // Terragrunt leaves out a null.
                let inputs = inputs.iter().filter(|(_, value)| !value.is_null());
                let passed = |(name, value): (&String, _)| {
                    (name.clone(), from_input(root, name, value, &constants))
                };
                given.extend(inputs.map(passed));
            }
            Some((None, whole)) => given.extend(declared().map(|name| (name, whole.clone()))),
            None => {}
        }
        for (full_name, text) in self.environment {
            let name = full_name.strip_prefix("TF_VAR_");
            if let Some(name) = name.filter(|name| root.variable(name).is_some()) {
                self.found.add(ENVIRONMENT, full_name, text);
                given.insert(name.to_owned(), from_text(root, name, text, &constants));
            }
        }
        let mut files = Vec::new();
        for folder in [dir, &self.stack.dir] {
            files.extend(
                automatic_variable_files(folder).unwrap_or_else(|unreadable| {
                    self.found
                        .unseen(self.without_checkout(&unreadable.to_string()));
                    Vec::new()
                }),
            );
        }
        // Terragrunt puts both folders' files in one, where the tool takes them by name.
        files.sort_by_key(|file| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            (name.contains(".auto."), name.into_owned())
        });
        files.dedup();
        for file in files.iter().chain(&self.stack.var_files) {
            given.extend(self.variable_file(file, &constants));
        }
        for (name, text) in &self.stack.vars {
            given.insert(name.clone(), from_text(root, name, text, &constants));
        }
        for (flag, value) in flag_values(&self.stack.plan_args, &["var", "var-file"]) {
            match (flag, value.split_once('=')) {
                ("var", Some((name, text))) => {
                    given.insert(name.to_owned(), from_text(root, name, text, &constants));
                }
                _ => given.extend(self.variable_file(&dir.join(value), &constants)),
            }
        }
        if unit.is_some_and(|unit| unit.is_overridden) {
            for name in declared() {
                let unknown = Value::derived("overridden", given.get(&name));
                given.insert(name, unknown);
            }
        }
        given
    }

    /// The settings in a file that is written as a variable file is. None if it cannot be read.
    pub(super) fn settings_in(&self, path: &Path) -> Option<Vec<(String, Json)>> {
        let constants = Constants {
            log: Log::default(),
            disk: self.disk(&self.stack.dir),
        };
        let pairs = SourceFile::read(path).and_then(|file| file.parse_variables());
        let setting =
            |(name, written)| (name, to_json(&Evaluation::new(&constants).value(&written)));
        Some(
            pairs
                .or_log("read a backend file")?
                .into_iter()
                .map(setting)
                .collect(),
        )
    }

    fn variable_file(&mut self, path: &Path, constants: &Constants) -> Vec<(String, Value)> {
        if is_handoff_file(path) {
            return Vec::new();
        }
        if !path.starts_with(&self.stack.dir) || path.iter().any(|part| part == "..") {
            self.path(VARIABLE_FILE, path);
        }
        let pairs = SourceFile::read(path).and_then(|file| file.parse_variables());
        let pairs = pairs.unwrap_or_else(|unreadable| {
            self.found
                .unseen(self.without_checkout(&unreadable.to_string()));
            Vec::new()
        });
        let value = |(name, written)| (name, Evaluation::new(constants).value(&written));
        pairs.into_iter().map(value).collect()
    }
}

/// Whether a variable takes text from the command line as it is, and not as an expression.
fn takes_text(root: &Module, name: &str) -> bool {
    let kind = root.variable(name).and_then(|block| block.get("type"));
    kind.is_none_or(|kind| {
        kind.as_variable()
            .is_some_and(|word| word.as_str() != "any")
    })
}

/// Terragrunt passes an input through the environment: a text as it is, and anything else as JSON.
fn from_input(root: &Module, name: &str, value: &Value, constants: &Constants) -> Value {
    match (value.as_str(), takes_text(root, name)) {
        (Some(text), false) => from_text(root, name, text, constants),
        (None, true) if value.to_text().is_none() => Value::derived("json", [value]),
        _ => value.clone(),
    }
}

fn from_text(root: &Module, name: &str, text: &str, constants: &Constants) -> Value {
    if takes_text(root, name) {
        return Value::text(text);
    }
    match text.trim().parse() {
        Ok(written) => Evaluation::new(constants).value(&written),
        Err(_) => {
            tracing::debug!("the value of the variable `{name}` cannot be parsed");
            Value::derived("unparsed", [&Value::text(text)])
        }
    }
}
