//! The root variables that a stack declares, and the secrets given to them.
//!
//! A file that cannot be read is passed over: Terraform will say what is wrong with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body};
use serde_json::{Map, Value, json};

use crate::config::Stack;
use crate::text;

const FILE_LIMIT: u64 = 16_000_000;

/// Each with its blocks: an override file may declare a variable again.
#[derive(Debug, Default)]
pub struct Variables(BTreeMap<String, Vec<Value>>);

impl Variables {
    pub fn declared_in(dir: &Path) -> Self {
        let files = files(dir, &[".tf", ".tofu", ".tf.json", ".tofu.json"]);
        let mut declared = BTreeMap::<String, Vec<Value>>::new();
        for (name, block) in files.iter().flat_map(|file| declarations(file)) {
            declared.entry(name).or_default().push(block);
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
            .any(|block| block["ephemeral"] == true)
    }

    /// Every text given to a sensitive variable, for masking when there is no plan to learn from.
    pub fn secret_texts(&self, stack: &Stack, dir: &Path) -> Vec<String> {
        let automatic = [
            "terraform.tfvars",
            "terraform.tfvars.json",
            ".auto.tfvars",
            ".auto.tfvars.json",
        ];
        let mut files = [files(dir, &automatic), stack.var_files.clone()].concat();
        let mut vars: Vec<(&str, &str)> = stack.vars.iter().map(|(k, v)| (&**k, &**v)).collect();
        for (flag, value) in variable_args(&stack.plan_args) {
            match flag {
                "var" => vars.extend(value.split_once('=')),
                _ => files.push(dir.join(value)),
            }
        }
        let files: Vec<Value> = files.iter().map(|file| assignments(file)).collect();
        let mut texts = Vec::new();
        let is_secret = |block: &Value| block["sensitive"] == true || block["ephemeral"] == true;
        for (name, blocks) in &self.0 {
            if !blocks.iter().any(is_secret) {
                continue;
            }
            let given = std::env::var(format!("TF_VAR_{name}")).ok();
            let passed = vars.iter().filter(|(key, _)| key == name);
            for raw in passed.map(|(_, raw)| *raw).chain(given.as_deref()) {
                texts.push(raw.to_owned());
                if raw.trim_start().starts_with(['{', '[']) {
                    let parsed = raw.parse().map(|value| literal(&value));
                    collect_texts(&parsed.unwrap_or_default(), &mut texts);
                }
            }
            for block in blocks {
                collect_texts(&block["default"], &mut texts);
            }
            for file in &files {
                collect_texts(&file[name], &mut texts);
            }
        }
        texts
    }
}

/// Each `var` and `var-file` among a tool's arguments, with its value.
pub fn variable_args(args: &[String]) -> Vec<(&str, &str)> {
    let (mut args, mut found) = (args.iter().map(String::as_str), Vec::new());
    while let Some(arg) = args.next() {
        let arg = arg.trim_start_matches('-');
        let (flag, value) = arg.split_once('=').unzip();
        let flag = flag.unwrap_or(arg);
        if matches!(flag, "var" | "var-file") {
            found.extend(value.or_else(|| args.next()).map(|value| (flag, value)));
        }
    }
    found
}

fn files(dir: &Path, endings: &[&str]) -> Vec<PathBuf> {
    let entries = fs_err::read_dir(dir).into_iter().flatten().flatten();
    let wanted = |name: &str| !name.starts_with('.') && endings.iter().any(|e| name.ends_with(e));
    let entries = entries.filter(|entry| wanted(&entry.file_name().to_string_lossy()));
    entries.map(|entry| entry.path()).collect()
}

fn is_json(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "json")
}

fn declarations(file: &Path) -> Map<String, Value> {
    let text = text::read(file, FILE_LIMIT).unwrap_or_default();
    if is_json(file) {
        let document: Value = serde_json::from_str(&text).unwrap_or_default();
        let groups = match &document["variable"] {
            Value::Array(groups) => groups.clone(),
            group => vec![group.clone()],
        };
        let groups = groups.iter().filter_map(Value::as_object).cloned();
        let block = |value: Value| value.get(0).cloned().unwrap_or(value);
        return groups
            .flatten()
            .map(|(name, value)| (name, block(value)))
            .collect();
    }
    let Ok(body) = text.parse::<Body>() else {
        return scan(&text);
    };
    let entry = |block: &Block| {
        let name = block.labels.first()?.as_str().to_owned();
        Some((name, attributes(&block.body)))
    };
    body.get_blocks("variable").filter_map(entry).collect()
}

/// For syntax that Terraform knows and our parser does not. In doubt a variable is sensitive.
fn scan(text: &str) -> Map<String, Value> {
    let names = text.lines().filter_map(|line| {
        let mut words = line.split([' ', '\t', '"', '{']).filter(|w| !w.is_empty());
        (words.next()? == "variable").then(|| words.next())?
    });
    let block = json!({ "sensitive": text.contains("sensitive") });
    names.map(|name| (name.to_owned(), block.clone())).collect()
}

fn assignments(file: &Path) -> Value {
    let text = text::read(file, FILE_LIMIT).unwrap_or_default();
    if is_json(file) {
        serde_json::from_str(&text).unwrap_or_default()
    } else {
        text.parse().map_or(Value::Null, |body| attributes(&body))
    }
}

fn attributes(body: &Body) -> Value {
    let pairs = body.attributes();
    let pairs = pairs.map(|pair| (pair.key.as_str().to_owned(), literal(&pair.value)));
    Value::Object(pairs.collect())
}

/// The literals in an expression. An object becomes the list of its values.
fn literal(expression: &Expression) -> Value {
    match expression {
        Expression::Bool(flag) => json!(*flag.value()),
        Expression::String(text) => json!(text.value()),
        Expression::Number(number) => json!(number.value().to_string()),
        Expression::HeredocTemplate(heredoc) => json!(heredoc.template.to_string().trim()),
        Expression::Array(items) => items.iter().map(literal).collect(),
        Expression::Object(pairs) => pairs.iter().map(|(_, v)| literal(v.expr())).collect(),
        _ => Value::Null,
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
