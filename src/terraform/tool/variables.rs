//! The root variables that a stack declares, and the secrets given to them.
//!
//! A file that cannot be read is logged and passed over: Terraform will say what is wrong with it.

use std::collections::BTreeMap;
use std::path::Path;

use hcl_edit::expr::Expression;
use serde_json::Value;

use crate::config::Stack;
use crate::terraform::config::{self, Block, SourceFile};

/// The declarations of each variable: an override file may declare one again. They come from every
/// file that either tool may read, since it is better to mask too much than too little.
#[derive(Default)]
pub struct Variables(BTreeMap<String, Vec<VariableDeclaration>>);

#[derive(Default)]
struct VariableDeclaration {
    is_sensitive: bool,
    is_ephemeral: bool,
    is_const: bool,
    default: Option<Expression>,
}

impl Variables {
    pub fn declared_in(dir: &Path) -> Self {
        let files = config::module_files(dir).unwrap_or_default();
        let files = files.iter().flat_map(|file| SourceFile::read(file));
        let mut declared = BTreeMap::<String, Vec<VariableDeclaration>>::new();
        for file in files {
            let found = match file.parse() {
                Ok(parsed) => parsed.blocks.iter().filter_map(declaration).collect(),
                Err(_) => scan(&file.text),
            };
            for (name, declaration) in found {
                declared.entry(name).or_default().push(declaration);
            }
        }
        Self(declared)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// A saved plan does not hold these, so apply must be given them again.
    pub fn any_ephemeral(&self) -> bool {
        self.0
            .values()
            .flatten()
            .any(|declaration| declaration.is_ephemeral)
    }

    /// Terraform needs these even to read the configuration.
    pub fn any_const(&self) -> bool {
        self.0
            .values()
            .flatten()
            .any(|declaration| declaration.is_const)
    }

    /// Every text given to a sensitive variable, for masking when there is no plan to learn from.
    pub fn secret_texts(&self, stack: &Stack, dir: &Path) -> Vec<String> {
        let mut files = config::automatic_variable_files(dir).unwrap_or_default();
        files.extend_from_slice(&stack.var_files);
        let mut vars: Vec<(&str, &str)> = stack.vars.iter().map(|(k, v)| (&**k, &**v)).collect();
        for (flag, value) in variable_args(&stack.plan_args) {
            match flag {
                "var" => vars.extend(value.split_once('=')),
                _ => files.push(dir.join(value)),
            }
        }
        let files = files.iter().flat_map(|file| SourceFile::read(file));
        let assignments: Vec<_> = files
            .flat_map(|file| file.parse_variables())
            .flatten()
            .collect();
        let mut texts = Vec::new();
        for (name, declarations) in &self.0 {
            if !declarations
                .iter()
                .any(|declaration| declaration.is_sensitive || declaration.is_ephemeral)
            {
                continue;
            }
            let given = std::env::var(format!("TF_VAR_{name}")).ok();
            let passed = vars.iter().filter(|(key, _)| key == name);
            for raw in passed.map(|(_, raw)| *raw).chain(given.as_deref()) {
                texts.push(raw.to_owned());
                if raw.trim_start().starts_with(['{', '[']) {
                    match raw.parse() {
                        Ok(value) => collect_literals(&value, &mut texts),
                        Err(_) => {
                            tracing::debug!("`{name}` is no expression; it is masked as text")
                        }
                    }
                }
            }
            let defaults = declarations
                .iter()
                .filter_map(|declaration| declaration.default.as_ref());
            let assigned = assignments.iter().filter(|(key, _)| key == name);
            for value in defaults.chain(assigned.map(|(_, value)| value)) {
                collect_literals(value, &mut texts);
            }
        }
        texts
    }
}

/// Each `var` and `var-file` among a tool's arguments, with its value.
pub fn variable_args(args: &[String]) -> Vec<(&str, &str)> {
    flag_values(args, &["var", "var-file"])
}

/// Each use of the flags among a tool's arguments, with its value.
pub fn flag_values<'a>(args: &'a [String], flags: &[&str]) -> Vec<(&'a str, &'a str)> {
    let (mut args, mut found) = (args.iter().map(String::as_str), Vec::new());
    while let Some(arg) = args.next() {
        let arg = arg.trim_start_matches('-');
        let (flag, value) = arg.split_once('=').unzip();
        let flag = flag.unwrap_or(arg);
        if flags.contains(&flag) {
            found.extend(value.or_else(|| args.next()).map(|value| (flag, value)));
        }
    }
    found
}

fn declaration(block: &Block) -> Option<(String, VariableDeclaration)> {
    (block.keyword == "variable").then(|| {
        let declaration = VariableDeclaration {
            is_sensitive: block.is_set("sensitive"),
            is_const: block.is_set("const"),
            is_ephemeral: block.is_set("ephemeral"),
            default: block.get("default").cloned(),
        };
        (block.name().to_owned(), declaration)
    })
}

/// Finds declarations in a file whose syntax Terraform knows and the parser does not. In doubt a
/// variable is sensitive.
fn scan(text: &str) -> Vec<(String, VariableDeclaration)> {
    let names = text.lines().filter_map(|line| {
        let mut words = line.split([' ', '\t', '"', '{']).filter(|w| !w.is_empty());
        (words.next()? == "variable").then(|| words.next())?
    });
    let is_sensitive = text.contains("sensitive");
    let declaration = || VariableDeclaration {
        is_sensitive,
        ..VariableDeclaration::default()
    };
    names.map(|name| (name.to_owned(), declaration())).collect()
}

/// Adds the strings and numbers that are written in a value, without the keys of its objects.
fn collect_literals(expression: &Expression, texts: &mut Vec<String>) {
    match expression {
        Expression::String(text) => texts.push(text.value().clone()),
        Expression::Number(number) => {
            // The parsed value may be rounded or lose zeros, and either form may be printed.
            let parsed = number.value().to_string();
            let written = number.as_repr().filter(|written| ***written != parsed);
            texts.extend(written.map(|written| written.to_string()));
            texts.push(parsed);
        }
        Expression::HeredocTemplate(heredoc) => {
            texts.push(heredoc.template.to_string().trim().to_owned());
        }
        Expression::Array(items) => items.iter().for_each(|item| collect_literals(item, texts)),
        Expression::Object(pairs) => {
            for (_, value) in pairs {
                collect_literals(value.expr(), texts);
            }
        }
        _ => {}
    }
}

pub fn collect_texts(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::String(text) => texts.push(text.clone()),
        Value::Number(number) => texts.push(number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Value::Object(pairs) => pairs.values().for_each(|item| collect_texts(item, texts)),
        Value::Null | Value::Bool(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declaration_is_found_in_any_syntax_and_not_in_a_comment() {
        for (file, content, declared) in [
            ("a.tf", "variable \"x\" {}", true),
            (
                "a.tf",
                "\u{feff}variable x {\r\n  type = any\r\n}\r\n",
                true,
            ),
            ("a.tofu", "variable \"x\" {}\n@@ newer syntax", true),
            ("a.tf.json", r#"{"variable": {"x": {}}}"#, true),
            ("a.tf.json", r#"{"variable": [{"x": [{}]}]}"#, true),
            ("a.tf", "/*\nvariable \"x\" {}\n*/", false),
            ("a.tf.bak", "variable \"x\" {}", false),
        ] {
            let dir = tempfile::tempdir().unwrap();
            std::fs::write(dir.path().join(file), content).unwrap();
            assert_eq!(
                Variables::declared_in(dir.path()).has("x"),
                declared,
                "{content}"
            );
        }
    }

    #[test]
    fn a_secret_is_known_through_an_override_file_and_plan_arguments() {
        let dir = tempfile::tempdir().unwrap();
        let dir = dir.path();
        for (file, content) in [
            ("main.tf", "variable \"key\" { sensitive = true }"),
            ("override.tf", "variable \"key\" { default = \"one\" }"),
            ("extra.tfvars", "key = \"two\""),
        ] {
            std::fs::write(dir.join(file), content).unwrap();
        }
        let name = crate::name::Name::new("prod").unwrap();
        let mut stack = Stack::new(name, dir.into(), Default::default());
        let args = "-var-file extra.tfvars -var=key=three --var key=four -var=other=five";
        stack.plan_args = args.split(' ').map(String::from).collect();
        let mut texts = Variables::declared_in(dir).secret_texts(&stack, dir);
        texts.sort();
        assert_eq!(texts, ["four", "one", "three", "two"]);
    }
}
